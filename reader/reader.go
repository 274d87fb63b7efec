package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/walsift/walsift/xlog"
)

// Range selects records by LSN. A zero field sets no bound.
type Range struct {
	// Start need not be the LSN of a record: reading begins with the first record
	// at or after it.
	Start xlog.LSN
	// End is the LSN by which a record must finish, as in pg_waldump. It is an
	// error if the WAL ends before End.
	End xlog.LSN
	// Before is the LSN before which a record must start. If one range's Before is
	// another's Start, the two share no record and miss none between them.
	Before xlog.LSN
}

const noBound = xlog.LSN(math.MaxUint64)

// cursor is a place between two records. It has all that must be known of the
// earlier records to read and check the next.
type cursor struct {
	next     xlog.LSN      // where the next record starts, unless a page header comes first
	last     xlog.LSN      // where the previous record starts; zero if that is not known
	lastEnd  xlog.LSN      // where it ends: next, except after damage or an overwritten record
	timeline xlog.Timeline // of the last page read
	seeking  bool          // next is not a record, but a page from which to look for one
}

// Reader reads records in order. It is for use by one goroutine.
type Reader struct {
	cursor
	page      []byte // the current page, with its header checked, cut at end; or nil
	pageStart xlog.LSN
	record    xlog.Record

	start, end, before xlog.LSN // the Range, with noBound for zero

	archive *Archive
	format  xlog.Format
	window  *window
	header  xlog.PageHeader // of page
	reached xlog.LSN        // the last page that was asked for; a fault was met on this one
	joined  []byte          // holds a record that spans pages
	stop    *Error          // why the last call of Next returned no record

	passesForkRecords bool // see fork.go
}

// NewReader returns a Reader of the records in a range. It must be closed.
func (a *Archive) NewReader(in Range) (*Reader, error) {
	if in.End != 0 && in.End < in.Start {
		return nil, fmt.Errorf("the range ends at %v, before its start at %v", in.End, in.Start)
	}
	if in.Start == 0 {
		in.Start, _ = a.Bounds()
	}
	r := newReader(a, newWindow(a), in)
	r.window.prefetch = a.newPrefetcher(min(r.end, r.before))
	return r, nil
}

func newReader(a *Archive, w *window, in Range) *Reader {
	r := &Reader{archive: a, format: a.Format(), window: w}
	r.restart(in)
	return r
}

func (r *Reader) restart(in Range) {
	r.start, r.end, r.before = in.Start, cmp.Or(in.End, noBound), cmp.Or(in.Before, noBound)
	r.moveTo(cursor{next: r.format.PageStart(in.Start), seeking: true})
}

func (r *Reader) moveTo(c cursor) { r.cursor, r.page = c, nil }

// Next returns the next record, which is valid until the next call.
//
// The error is [io.EOF] at a bound of the range, and at the end of WAL if the
// range has no End; otherwise it is an [*Error]. After either, calling Next
// again reads the same place from the files once more.
func (r *Reader) Next() (*xlog.Record, error) {
	if r.stop != nil {
		r.stop = nil
		r.forget()
	}
	err := r.read()
	if err == nil {
		return &r.record, nil
	}
	if errors.Is(err, errBound) {
		return nil, io.EOF
	}
	switch r.stop = r.diagnose(err); {
	case r.stop == nil:
		return r.Next()
	case r.stop.AtEnd() && r.end == noBound:
		return nil, io.EOF
	}
	return nil, r.stop
}

// forget drops all that is cached of the files.
func (r *Reader) forget() {
	r.page = nil
	r.window.drop()
}

// Ending says how the WAL ended, once Next has come to its end. It is nil before
// that, and also if Next stopped at a bound of the range.
func (r *Reader) Ending() *Error {
	if r.stop != nil && r.stop.AtEnd() {
		return r.stop
	}
	return nil
}

// Resync moves past the fault that Next has just returned, to the next valid
// record, and returns its LSN. It returns [io.EOF] if there is none.
//
// If the fault is a record that only a fork of PostgreSQL writes, later records of
// that kind are left out from then on, and are no faults.
func (r *Reader) Resync() (xlog.LSN, error) {
	if r.stop == nil {
		return 0, errors.New("reader: Resync without an error from Next")
	}
	if r.stop.Resume == 0 {
		return 0, io.EOF
	}
	e := r.stop
	r.stop = nil
	r.resumeAfter(e)
	return e.Resume, nil
}

// resumeAfter makes reading go on past a fault that has a Resume.
func (r *Reader) resumeAfter(e *Error) {
	if e.forkOf != 0 {
		// Follow the links through the fork's records, so that no damage hides among them.
		r.passesForkRecords, r.page = true, nil
		return
	}
	r.skipTo(e.Resume)
}

// skipTo moves to a record that need not link to the last one read.
func (r *Reader) skipTo(at xlog.LSN) { r.moveTo(cursor{next: at, lastEnd: r.lastEnd}) }

// Close closes the file being read.
func (r *Reader) Close() error {
	r.forget()
	return nil
}

// Records iterates over the records in a range. Each is valid only until the next
// iteration. Where [Reader.Next] would return [io.EOF], the loop ends silently. Any
// other error is yielded, and then the loop ends.
func (a *Archive) Records(in Range) iter.Seq2[*xlog.Record, error] {
	return func(yield func(*xlog.Record, error) bool) {
		r, err := a.NewReader(in)
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.forget()
		for {
			record, err := r.Next()
			if record == nil {
				atBound := r.stop == nil
				if atBound || r.stop.AtEnd() && in.End == 0 {
					return
				}
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
