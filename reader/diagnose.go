package reader

import (
	"errors"
	"io/fs"

	"github.com/walsift/walsift/xlog"
)

// locate says where a fault is that read has just returned, but not its Cause.
func (r *Reader) locate(fault error) *Error {
	e := &Error{LSN: r.recordStart(r.next), Last: r.last, LastEnd: r.lastEnd, Err: fault}
	if r.seeking {
		e.LSN = r.next
	}
	// A CRC may fail by any byte of the record, so its first file takes the blame.
	at := r.reached
	if bad := formatError(fault); bad != nil && bad.Kind != xlog.MissingContinuation && bad.Kind != xlog.BadContinuationLength {
		at = bad.LSN
	}
	// An older timeline's file stands in for a missing one only up to the switch.
	missing, absent := errors.AsType[*MissingError](fault)
	if absent = absent && !missing.Short; absent {
		at = missing.LSN
	}
	route := r.archive.route.Load()
	if segment, ok := route.At(at); ok && !absent {
		e.File, e.partial = segment.Path, segment.Name.Partial
	} else {
		e.File = route.NameAt(at).String()
	}
	return e
}

// diagnose finds out what a fault that read has just returned means. It returns
// nil if there is no fault after all, and reading can go on.
func (r *Reader) diagnose(fault error) *Error {
	e := r.locate(fault)
	s := search{probe: newReader(r.archive, r.window, Range{}), from: e.LSN + 8, floor: r.last, faultPage: r.reached}
	opening, isOpening := r.segmentOpening()
	live := r.window.source != nil && !r.window.source.Compressed()
	e.Resume = s.find()
	if e.Resume != 0 && (r.nothingLost(&s.probe.record, fault) || live && r.healed()) {
		return nil
	}

	var missing *MissingError
	bad := formatError(fault)
	follows := e.Resume != 0 || s.laterPages
	inRecord := !r.seeking && r.format.PageStart(e.LSN) != s.faultPage
	switch {
	case errors.As(fault, &missing) && !missing.Short:
		e.Cause = choose(follows || s.laterFiles, Gap, choose(inRecord, TornTail, EndOfWAL))
	case missing != nil:
		between := missing.LSN <= align(r.next) // the file ends between two records
		e.Cause = choose(follows || s.laterFiles, Damage, choose(between && e.partial, EndOfWAL, TornTail))
		if missing.LSN == r.format.SegmentStart(s.faultPage) {
			e.file = emptyFile
		}
	case errors.Is(fault, fs.ErrNotExist):
		e.Cause = Gap // removed since it was listed
	case bad == nil:
		e.Cause = Unreadable
	case isOpening && isForeign(r.format, &opening):
		e.Cause, e.stranger = Foreign, r.format.CheckPage(&opening, s.faultPage)
	default:
		if isOpening && bad.OnPage() {
			e.file = judgeFile(bad, s.written, r.format.SegmentStart(e.Resume) == s.faultPage)
		}
		e.Cause = choose(follows || e.file == strangeFile, Damage, ending(bad, inRecord))
	}
	return e
}

// segmentOpening returns the header of the page where the fault was met, if
// that is a segment's first.
func (r *Reader) segmentOpening() (xlog.PageHeader, bool) {
	if r.reached != r.format.SegmentStart(r.reached) {
		return xlog.PageHeader{}, false
	}
	page, _ := r.window.page(r.reached, 0) // a page that cannot be read has no header
	return xlog.ParsePageHeader(page)
}

// nothingLost moves on to found, and reports true, if that is the first record
// of the range. Such a fault was only in the way: the zeros after a switch, or
// damage before the start. pg_waldump gives up there.
func (r *Reader) nothingLost(found *xlog.Record, fault error) bool {
	if r.last >= r.start || found.Prev >= r.start || found.Prev == 0 || formatError(fault) == nil || r.archive.options.ExactNames {
		return false
	}
	r.skipTo(found.LSN)
	return true
}

// healed reads the record again, and reports whether it is sound now. A running
// server may have written it, and more, while the search went on.
func (r *Reader) healed() bool {
	before := r.cursor
	r.forget()
	err := r.readAnywhere()
	r.moveTo(before)
	return err == nil || errors.Is(err, errOverwritten) || errors.Is(err, errBound)
}

// ending names the end of WAL that a fault is, when nothing valid follows it.
func ending(bad *xlog.FormatError, inRecord bool) Cause {
	switch {
	case inRecord:
		return TornTail
	case bad.Got == 0 && (bad.Kind == xlog.BadLength || bad.Kind == xlog.BadMagic):
		return EndOfWAL
	case bad.Kind == xlog.BadPageAddress && bad.Got < bad.Want:
		return Recycled
	}
	return TornTail
}

// judgeFile says what a file is whose first page has a fault.
func judgeFile(bad *xlog.FormatError, written, holdsRecords bool) fileState {
	switch {
	case holdsRecords:
		return ordinaryFile
	case bad.Kind == xlog.BadMagic && bad.Got == 0 && !written:
		return zeroFile
	case bad.Kind == xlog.BadMagic && bad.Got != 0:
		return strangeFile
	case bad.Kind == xlog.BadPageAddress && bad.Got < bad.Want:
		return recycledFile
	case bad.Kind == xlog.BadPageAddress:
		return strangeFile
	}
	return ordinaryFile
}

func formatError(err error) *xlog.FormatError {
	bad, _ := errors.AsType[*xlog.FormatError](err)
	return bad
}

func choose(condition bool, yes, no Cause) Cause {
	if condition {
		return yes
	}
	return no
}
