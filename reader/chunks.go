package reader

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"

	"github.com/walsift/walsift/xlog"
)

// Chunks iterates over the bytes of the pages from start to end, as a [Reader]
// would fetch them, without looking at them. Zero sets no bound. Each chunk
// follows on from the last, and is valid until the next turn.
//
// The iteration ends silently with the last file if end is zero, and otherwise
// after yielding an [*Error] for the first byte that cannot be had.
func (a *Archive) Chunks(start, end xlog.LSN) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		first, last := a.Bounds()
		w := newWindow(a)
		defer w.drop()
		horizon := cmp.Or(end, last)
		for pos := w.format.PageStart(cmp.Or(start, first)); pos < horizon; {
			err := w.fill(pos, horizon)
			if len(w.data) > 0 && !yield(w.data, nil) {
				return
			}
			at := pos
			if pos += xlog.LSN(len(w.data)); err == nil && len(w.data) < w.asked && pos < horizon {
				err = w.shortage()
			}
			if err == nil {
				continue
			}
			e := &Error{Cause: Unreadable, LSN: pos, File: a.route.Load().NameAt(at).String(), Err: err}
			if w.source != nil {
				e.File = w.segment.Path
			}
			if missing, ok := errors.AsType[*MissingError](err); ok && missing.Short {
				if end == 0 && w.format.SegmentEnd(at) == last {
					return
				}
				e.Cause = Damage
			} else if ok && pos >= last {
				e.Cause, e.LastEnd = EndOfWAL, last
			} else if ok || errors.Is(err, fs.ErrNotExist) {
				e.Cause = Gap
			}
			yield(nil, e)
			return
		}
	}
}
