package reader

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/walsift/walsift/reader/internal/store"
)

// A running server writes while a fault is being diagnosed, so the WAL that the search
// finds may be newer than the bytes that caused the fault. But the server writes in
// order. A place that is still bad when it is read after later WAL was seen is
// therefore damaged, and any other result means that the server was not done with it.

// maxRereads is how often a place is read again if it fails in a new way each time but
// gets no further. Without a limit, a failing disk could hold a reader for ever.
const maxRereads = 3

// diagnose finds out what a fault that read has just returned means. It returns
// nil if there is no fault after all, and reading can go on.
func (r *Reader) diagnose(fault error) *Error {
	if e := r.failure(fault); e != nil {
		return e
	}
	// The search takes a file that it cannot read for one without WAL.
	e := r.examineUntilSure(fault)
	return cmp.Or(r.failure(fault), e)
}

// failure returns what stands in for any fault once remote storage has failed, or nil.
func (r *Reader) failure(fault error) *Error {
	err := r.archive.Err()
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[*store.Failure](fault); ok {
		err = own // a worker may have met a later one first
	}
	e := r.locate(err)
	e.Cause, e.failed = Unreadable, true
	return e
}

func (r *Reader) examineUntilSure(fault error) *Error {
	for rereads := 0; ; {
		e, doubtful := r.examine(fault)
		if !doubtful || rereads == maxRereads {
			return e
		}
		faultPage := r.reached
		again := r.readAgain()
		if again == nil {
			return nil
		}
		unchanged := r.reached == faultPage && again.Error() == fault.Error()
		// pg_waldump keeps the file open, and so never learns that it has lost its name.
		if unchanged || r.archive.options.ExactNames && errors.Is(again, fs.ErrNotExist) {
			return e
		}
		// A long record may have got further and still be unfinished. What the search saw
		// says nothing of the new place, so that starts afresh.
		if fault = again; r.reached <= faultPage {
			rereads++
		}
	}
}

// readAgain reads the record at the cursor from the files once more, and returns its
// fault, if it still has one. It does not move past the record.
func (r *Reader) readAgain() error {
	before := r.cursor
	r.forget()
	err := r.readAnywhere()
	if err == nil || errors.Is(err, errOverwritten) || errors.Is(err, errBound) {
		r.moveTo(before)
		return nil
	}
	r.page = nil
	return err
}

// mayChange reports whether the open file is one that a server may be writing.
func (w *window) mayChange() bool { return w.source != nil && !w.source.Compressed() }
