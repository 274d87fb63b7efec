package reader

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"time"

	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/xlog"
)

// Follower reads WAL that is still being written. Get one from [Archive.Follow].
type Follower struct {
	ctx     context.Context
	archive *Archive
}

// Follow returns a Follower of the archive, which reads until ctx is done.
func (a *Archive) Follow(ctx context.Context) Follower { return Follower{ctx, a} }

// Records iterates over the records in a range as [Archive.Records] does, but at the
// end of the WAL it waits for more, by the rules of ScanOptions.Follow. It notices
// new records, new segments and new timelines, and waits for a missing segment.
// New files are looked for only if the archive was opened on a directory of segments.
//
// The iteration ends silently at the range's End or Before, once the WAL has got
// that far. Otherwise it ends after yielding one error: the context's when that is
// done, or an [*Error] for a fault that waiting cannot cure, such as damage or a
// segment that was removed before it was read.
func (f Follower) Records(in Range) iter.Seq2[*xlog.Record, error] {
	return func(yield func(*xlog.Record, error) bool) {
		if err := f.yieldRecords(in, yield); err != nil {
			yield(nil, err)
		}
	}
}

// yieldRecords returns nil at a bound of the range, and when yield returns false.
func (f Follower) yieldRecords(in Range, yield func(*xlog.Record, error) bool) error {
	r, err := f.archive.NewReader(in)
	if err != nil {
		return err
	}
	defer r.forget()
	w := waiter{ctx: f.ctx, reader: r}
	for f.ctx.Err() == nil {
		switch fault := r.read(); {
		case fault == nil:
			if !yield(&r.record, nil) {
				return nil
			}
		case errors.Is(fault, errBound):
			return nil
		default:
			lasting, err := w.waitOut(fault)
			if err != nil {
				return err
			}
			if lasting != nil {
				return lasting
			}
		}
	}
	return f.ctx.Err()
}

const (
	pollInterval = 100 * time.Millisecond
	// remotePollInterval is longer, since each listing of a bucket is paid for.
	remotePollInterval = time.Second

	// Diagnosing a fault can read whole segments, in search of valid WAL after it.
	// Nearly every fault that a follower meets is just the present end of the WAL. So
	// it diagnoses only after it has stood still for a while, and then seldom.
	firstDiagnosisAfter = time.Second
	nextDiagnosisAfter  = 10 * time.Second
)

// waiter has the rules for following WAL as it grows, for [Scan] and [Follower].
type waiter struct {
	ctx    context.Context
	reader *Reader
	onWait func(*Error) error // ScanOptions.OnWait, or nil

	stuckAt       xlog.LSN // where the reader met its last fault
	nextDiagnosis time.Time
	listingTook   time.Duration // the last time that the archive was refreshed

	listed     *route.Route // as it was at the last fault in a segment that was on it
	lackedFile bool         // the last fault was a file that is not there
}

// waitOut deals with a fault that the reader has just met. If more WAL could cure it,
// waitOut pauses and returns neither result, and the caller should read again.
// Otherwise it returns the fault as lasting. err is what interrupted the pause.
func (w *waiter) waitOut(fault error) (lasting *Error, err error) {
	if e := w.reader.failure(fault); e != nil {
		return e, nil
	}
	missing, absent := errors.AsType[*MissingError](fault)
	if absent = absent && !missing.Short; !absent || w.listed == nil {
		w.listed = w.reader.archive.route.Load()
	}
	lackedFile := w.lackedFile
	w.lackedFile = absent || errors.Is(fault, fs.ErrNotExist)
	if !w.diagnosisIsDue() {
		return nil, w.pause(w.reader.locate(fault))
	}
	e := w.reader.diagnose(fault)
	if e == nil {
		return nil, nil
	}
	if absent && e.Cause == Gap {
		w.blameRemoval(e, missing.LSN)
	}
	// A gap may yet be filled, since archivers can deliver segments out of order. But
	// no segment can lead up to the checkpoint of pg_resetwal, and one that was removed
	// does not come back, unless the next listing has it under another name.
	isLasting := e.afterReset || e.removed && lackedFile
	if e.AtEnd() || e.Cause == Gap && !isLasting {
		return nil, w.pause(e)
	}
	return e, nil
}

// blameRemoval amends a gap if an earlier listing had the segment that is missing at pos.
// A file of another timeline does not count, since a promotion removes those.
func (w *waiter) blameRemoval(e *Error, pos xlog.LSN) {
	a := w.reader.archive
	if s, ok := w.listed.At(pos); ok && s.Timeline == a.TimelineAt(pos) && a.hasLost(s) {
		e.File, e.removed = s.Path, true
	}
}

// diagnosisIsDue reports whether it is time to ask why the reader cannot go on.
func (w *waiter) diagnosisIsDue() bool {
	switch now := time.Now(); {
	case w.reader.next != w.stuckAt:
		w.stuckAt, w.nextDiagnosis = w.reader.next, now.Add(firstDiagnosisAfter)
	case now.After(w.nextDiagnosis):
		w.nextDiagnosis = now.Add(nextDiagnosisAfter)
		return true
	}
	return false
}

// pause forgets what was read of the files, sleeps, and then looks for new files.
func (w *waiter) pause(reason *Error) error {
	if w.onWait != nil {
		if err := w.onWait(reason); err != nil {
			return err
		}
	}
	w.reader.forget()
	// Listing a large archive is slow. Spend no more than a fifth of the time on it.
	interval := pollInterval
	if w.reader.archive.store.HasRemote() {
		interval = remotePollInterval
	}
	timer := time.NewTimer(max(interval, 4*w.listingTook))
	defer timer.Stop()
	select {
	case <-w.ctx.Done():
		return w.ctx.Err()
	case <-timer.C:
	}
	began := time.Now()
	err := w.reader.archive.refresh(w.reader.next)
	w.listingTook = time.Since(began)
	return err
}
