package reader

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"

	"github.com/walsift/walsift/xlog"
)

// Chunks iterates over the raw bytes of the pages from start to end. It fetches them
// as a [Reader] would, but checks nothing. Zero sets no bound. Each chunk begins
// where the last one ended, and is valid only until the next iteration.
//
// If a byte cannot be read, Chunks yields an [*Error] and ends. The exception is the
// end of the last file when end is zero, where it ends silently.
func (a *Archive) Chunks(start, end xlog.LSN) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		first, last := a.Bounds()
		w := newWindow(a)
		defer w.drop()
		horizon := cmp.Or(end, last)
		w.prefetch = a.newPrefetcher(horizon)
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
			} else if listed, ok := a.route.Load().At(at); ok {
				e.File = listed.Path
			}
			if missing, ok := errors.AsType[*MissingError](err); ok && missing.Short {
				if end == 0 && w.format.SegmentEnd(at) == last {
					return
				}
				e.Cause = Damage
			} else if ok && pos >= last {
				e.Cause, e.LastEnd = EndOfWAL, last
			} else if ok || errors.Is(err, fs.ErrNotExist) {
				e.Cause, e.removed = Gap, a.wasRemoved(err)
			}
			yield(nil, e)
			return
		}
	}
}
