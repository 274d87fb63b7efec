package reader

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"

	"github.com/walsift/walsift/xlog"
)

// Batch collects a [Scan]'s results for a series of consecutive records: their
// text, say, or their totals. A batch is filled on any goroutine and may be thrown
// away, so Add must have no effect outside the batch.
//
// A batch that only counts records may also have the method Tally() *[xlog.Tally]. A scan with no
// filter then counts most records there, and gives only the others to Add.
type Batch interface {
	// Add takes a record, which is valid only during the call. If Add returns an
	// error, the batch is committed as Add left it, and the scan returns that error.
	Add(*xlog.Record) error
	// Size returns about how many bytes the batch holds. It is called after
	// every few records, to decide when the batch is full.
	Size() int
	// Reset empties the batch for reuse.
	Reset()
}

// ScanOptions say what [Scan] reads, and with what resources.
type ScanOptions struct {
	Range  Range
	Filter Filter
	Limit  int64 // stop after this many records have passed Filter, if positive

	// Workers is how many goroutines decode; GOMAXPROCS if zero. It never
	// changes the result. At most one is started for each 512 KiB of Memory, and at
	// most 8 with Options.Remote.
	Workers int
	// Memory limits the bytes in finished batches that wait to be committed; 8 MiB if
	// zero. A compressed segment cannot be split among workers, so the batches of
	// compressed WAL may take 16 times that.
	Memory int

	// Follow waits for more WAL at its end, and for a missing segment. It notices new
	// segments and new timelines in the archive's directory. Damage is still a fault,
	// and so is a segment that is removed before it has been read.
	Follow bool

	// The three functions below run on the caller's goroutine, in LSN order with commit.

	// OnError is called for each fault other than the end of WAL. If it returns nil,
	// the scan goes on at the fault's Resume, or ends without an error if that is
	// zero. If OnError is not set, the scan returns the fault. Of the records that only
	// a fork of PostgreSQL writes, the first is a fault and the rest are left out.
	OnError func(*Error) error
	// OnWait is called before each pause of Follow, with the reason for waiting. The
	// Cause is zero while it is not known. If OnWait returns an error, the scan ends.
	OnWait func(*Error) error
	// OnProgress is called now and then with the LSN that the scan has reached.
	OnProgress func(xlog.LSN)

	taskSize xlog.LSN // fixes the size of tasks, for tests
}

// workers returns how many goroutines the options ask for.
func (o *ScanOptions) workers() int { return cmp.Or(max(o.Workers, 0), runtime.GOMAXPROCS(0)) }

// Summary describes the records that a [Scan] read, whether or not they passed
// the filter.
type Summary struct {
	First, Last xlog.LSN // where the first and the last record start
	End         xlog.LSN // where the last record ends
	Records     int64
	Ending      *Error // how the WAL ended; nil if the scan stopped before that
}

const (
	defaultMemory   = 8 << 20
	memoryPerWorker = 512 << 10

	// batchSize is the Size at which a batch counts as full.
	batchSize = 256 << 10
	// sizeCheckInterval is how much WAL may be added before Size is asked again.
	sizeCheckInterval = 2 << 10
	// contextCheckInterval is the most WAL that is read without checking whether
	// the context is done. It must be a power of two.
	contextCheckInterval = 4 << 20
	// serialStart is how much WAL is read before any worker is started, so that a
	// short scan starts none.
	serialStart = 32 << 10
)

// nextContextCheck returns the LSN at which a reader that is at pos must pause.
func nextContextCheck(pos xlog.LSN) xlog.LSN {
	return cmp.Or(pos&^(contextCheckInterval-1)+contextCheckInterval, noBound)
}

// Scan reads a range on several cores. Workers add the records that pass the
// filter to batches from newBatch, which may be called from any goroutine.
// commit is given the batches in LSN order, on the caller's goroutine, and must
// not keep them.
//
// Whatever the number of workers, Scan commits the records and returns the
// error that a single [Reader] would, with nil for [io.EOF]. The Summary
// describes what was committed, even after an error. A failure of remote storage is
// no fault in the WAL: it is returned as [Archive.Err] words it, and not given to OnError.
func Scan[B Batch](ctx context.Context, a *Archive, o ScanOptions, newBatch func() B, commit func(B) error) (Summary, error) {
	r, err := a.NewReader(o.Range)
	if err != nil {
		return Summary{}, err
	}
	defer r.forget()
	o.Memory = cmp.Or(max(o.Memory, 0), defaultMemory)
	o.Workers = min(o.workers(), o.Memory/memoryPerWorker)
	if a.store.HasRemote() {
		o.Workers = min(o.Workers, maxPrefetch) // more would only wait, each with a decompressor
	}
	s := &scan{
		ctx: ctx, options: o, reader: r, before: r.before, remaining: math.MaxInt64, batch: newBatch(),
		waiter:   waiter{ctx: ctx, reader: r, onWait: o.OnWait},
		newBatch: func() Batch { return newBatch() },
		commit:   func(b Batch) error { return commit(b.(B)) },
	}
	if o.Limit > 0 {
		s.remaining = o.Limit
	}
	if o.Workers > 1 {
		if err = s.readTo(r.start + cmp.Or(o.taskSize, serialStart)); err == nil {
			err = s.inParallel()
		}
	}
	if err == nil {
		err = s.readTo(noBound)
	}
	if err == nil || errors.Is(err, errDone) {
		err = a.Err()
	}
	return s.summary, err
}

// errDone ends a scan that has nothing more to do.
var errDone = errors.New("the scan is complete")

// scan is the coordinator, which runs on the caller's goroutine. Its reader's cursor
// marks how far records have been committed. See parallel.go for the workers.
type scan struct {
	ctx      context.Context
	options  ScanOptions
	newBatch func() Batch
	commit   func(Batch) error

	reader    *Reader
	before    xlog.LSN // the range's Before; the reader's own is moved as the scan goes
	batch     Batch
	remaining int64 // how many more records may pass the filter before Limit is reached
	summary   Summary
	waiter    waiter // used only with Follow
}

// part is a batch, and what the coordinator must know of the records read for it.
type part struct {
	batch           Batch
	pool            *batchPool    // to which a worker's batch goes back
	records, passed int64         // how many were read, and how many passed the filter
	first, prev     xlog.LSN      // the first record's LSN, and its link to the previous record
	timeline        xlog.Timeline // of that record's first page; set by workers only
	end             cursor        // after the last record
	addErr          error         // what Batch.Add returned
}

// fill adds records to the part. It returns nil when the batch is full, when remaining
// records have passed the filter, or when Add fails. Otherwise it returns the error
// that stopped the reader.
func (p *part) fill(r *Reader, f *Filter, remaining int64) error {
	if f.passesAll() {
		f = nil
	}
	err := r.read()
	if err == nil {
		p.first, p.prev = r.record.LSN, r.record.Prev
	}
	var (
		tally   *xlog.Tally
		tallied xlog.LSN
	)
	if b, ok := p.batch.(interface{ Tally() *xlog.Tally }); ok && f == nil {
		tally = b.Tally()
	}
	for ; err == nil; err = r.read() {
		// A tally gets each page once, or the records that it leaves would have the rest summed many times.
		if left := remaining - p.passed; tally == nil || r.pageStart == tallied || left <= int64(r.format.PageSize) {
			// The limit and the size are looked at only after each stretch of WAL. No record is
			// shorter than its header, so that is soon enough for the limit.
			stretch := xlog.LSN(min(left, sizeCheckInterval/xlog.RecordHeaderSize)) * xlog.RecordHeaderSize
			p.addUpTo(r.record.LSN+stretch, r, f)
		} else if p.addUpTo(0, r, nil); p.addErr == nil {
			p.passed, tallied = p.passed+r.countRestOfPage(tally), r.pageStart
		}
		if p.addErr != nil || p.passed == remaining || p.batch.Size() >= batchSize {
			break
		}
	}
	p.records += p.passed
	p.end = r.cursor
	return err
}

// addUpTo adds the record that r has read, and those that follow on its page and start before an LSN.
// It has the steps of r.read written out, since the compiler's profile inlines only one level deep.
//
//go:noinline
func (p *part) addUpTo(before xlog.LSN, r *Reader, f *Filter) {
	for {
		if f != nil && !f.Match(&r.record) {
			p.records++
		} else {
			p.passed++
			if err := p.batch.Add(&r.record); err != nil {
				p.addErr = err
				return
			}
		}
		if r.next >= before {
			return
		}
		if raw := r.nextOnPage(); raw == nil || r.record.Decode(r.format.Version, r.next, raw) != nil {
			return
		}
		r.passRecord()
	}
}

// accept commits a part that is known to follow the records committed before it.
func (s *scan) accept(p *part) error {
	// A fork's records count towards the end even in a part that has no others, or the
	// end would depend on how the WAL was cut into parts.
	if sum := &s.summary; p.records > 0 || s.reader.passesForkRecords && sum.Records > 0 && p.end.last != 0 {
		sum.First, sum.Last, sum.End = cmp.Or(sum.First, p.first), p.end.last, p.end.lastEnd
		sum.Records += p.records
	}
	if p.passed > 0 {
		if err := s.commit(p.batch); err != nil {
			return err
		}
	}
	if tell := s.options.OnProgress; tell != nil {
		tell(p.end.next)
	}
	if p.addErr != nil {
		return p.addErr
	}
	if s.remaining -= p.passed; s.remaining == 0 {
		return errDone
	}
	return s.ctx.Err()
}

// isPast reports whether the coordinator has dealt with every record that starts
// before pos.
func (s *scan) isPast(pos xlog.LSN) bool {
	r := s.reader
	return r.next >= pos || !r.seeking && r.recordStart(r.next) >= pos
}

// readTo reads the records that start before pos on the caller's goroutine. Every
// fault is handled here, since a worker that meets one just stops.
func (s *scan) readTo(pos xlog.LSN) error {
	r := s.reader
	for !s.isPast(min(pos, s.before)) {
		r.before = min(pos, s.before, nextContextCheck(r.next))
		p := part{batch: s.batch}
		fault := p.fill(r, &s.options.Filter, s.remaining)
		if err := s.accept(&p); err != nil {
			return err
		}
		if p.passed > 0 {
			s.batch.Reset()
		}
		switch {
		case fault == nil:
		case !errors.Is(fault, errBound):
			if err := s.handleFault(fault); err != nil {
				return err
			}
		case !s.isPast(r.before):
			return errDone // the bound is the range's End
		}
	}
	if s.isPast(s.before) {
		return errDone
	}
	return nil
}

// handleFault deals with a fault, and returns nil if reading is to go on.
func (s *scan) handleFault(fault error) error {
	r := s.reader
	var e *Error
	var err error
	if s.options.Follow {
		e, err = s.waiter.waitOut(fault)
	} else {
		e = r.diagnose(fault)
	}
	switch {
	case e == nil:
		return err
	case e.failed:
		return e.Err
	case e.AtEnd():
		if s.summary.Ending = e; r.end == noBound {
			return errDone
		}
		return e
	case s.options.OnError == nil:
		return e
	}
	if err := s.options.OnError(e); err != nil {
		return err
	}
	if e.Resume == 0 {
		return errDone
	}
	r.resumeAfter(e)
	return nil
}
