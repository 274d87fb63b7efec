package reader

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"

	"github.com/walsift/walsift/xlog"
)

// Batch gathers what a [Scan] makes of a run of consecutive records. It is
// filled on any goroutine and may be thrown away, so Add must have no effect
// outside the batch.
type Batch interface {
	// Add takes a record, which is valid only during the call. An error ends
	// the scan, once the batch has been committed as Add left it.
	Add(*xlog.Record) error
	// Size returns about how many bytes the batch holds. It is called after
	// every few records.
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
	// changes the result. Each needs 512 KiB of Memory, or is not started.
	Workers int
	// Memory bounds the finished batches that wait for their turn; 8 MiB if
	// zero. Compressed segments cannot be split, and may take 16 times that.
	Memory int

	// Follow waits for more WAL at its end, and for a missing segment.
	Follow bool

	// The hooks run on the caller's goroutine, in order with commit.

	// OnError is told of each fault but the end of WAL. If it returns nil, the
	// scan goes on at the fault's Resume, or ends well if there is none. If it
	// is not set, the scan returns the fault.
	OnError func(*Error) error
	// OnWait is told, before each pause of Follow, what is waited for. The Cause
	// is zero while it is not known. An error ends the scan.
	OnWait func(*Error) error
	// OnProgress is told now and then how far the scan has come.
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

	// batchSize is the Size at which a batch is handed on.
	batchSize = 256 << 10
	// weighEvery is how much WAL may be added before Size is asked again.
	weighEvery = 2 << 10
	// stride is the most WAL read between two looks at the context.
	stride = 4 << 20
	// prologue is read before any worker starts, so that a short job starts none.
	prologue = 32 << 10
)

// Scan reads a range on several cores. Workers add the records that pass the
// filter to batches from newBatch, which may be called from any goroutine.
// commit is given the batches in LSN order, on the caller's goroutine, and must
// not keep them.
//
// Whatever the number of workers, Scan commits the records and returns the
// error that a single [Reader] would, with nil for [io.EOF]. The Summary holds
// for what was committed, after an error too.
func Scan[B Batch](ctx context.Context, a *Archive, o ScanOptions, newBatch func() B, commit func(B) error) (Summary, error) {
	r, err := a.NewReader(o.Range)
	if err != nil {
		return Summary{}, err
	}
	defer r.forget()
	o.Memory = cmp.Or(max(o.Memory, 0), defaultMemory)
	o.Workers = min(o.workers(), o.Memory/memoryPerWorker)
	s := &scan{
		ctx: ctx, options: o, reader: r, before: r.before, room: math.MaxInt64, batch: newBatch(),
		waiter:   waiter{ctx: ctx, reader: r, onWait: o.OnWait},
		newBatch: func() Batch { return newBatch() },
		commit:   func(b Batch) error { return commit(b.(B)) },
	}
	if o.Limit > 0 {
		s.room = o.Limit
	}
	if o.Workers > 1 {
		if err = s.readTo(r.start + cmp.Or(o.taskSize, prologue)); err == nil {
			err = s.inParallel()
		}
	}
	if err == nil {
		err = s.readTo(noBound)
	}
	if errors.Is(err, errDone) {
		err = nil
	}
	return s.summary, err
}

// errDone ends a scan that has nothing more to do.
var errDone = errors.New("the scan is complete")

// scan is the coordinator. Its reader holds the true cursor.
type scan struct {
	ctx      context.Context
	options  ScanOptions
	newBatch func() Batch
	commit   func(Batch) error

	reader  *Reader
	before  xlog.LSN // the range's own; the reader's moves with the work
	batch   Batch
	room    int64 // records still to pass the filter
	summary Summary
	waiter  waiter // used only with Follow
}

// part is a batch, and what the coordinator must know of the records behind it.
type part struct {
	batch           Batch
	home            *batchPool // of a worker's batch
	records, passed int64
	first, prev     xlog.LSN      // of the first record read
	timeline        xlog.Timeline // of that record's first page; set by workers only
	end             cursor        // after the last
	refusal         error         // from Add
}

// fill adds records to the part until it is full, room of them have passed the
// filter, or Add refuses one. Otherwise it returns what stopped the reader.
func (p *part) fill(r *Reader, f *Filter, room int64) error {
	if f.passesAll() {
		f = nil
	}
	err := r.read()
	if err == nil {
		p.first, p.prev = r.record.LSN, r.record.Prev
	}
	for weigh := r.next; err == nil; err = r.read() {
		p.records++
		if f != nil && !f.Match(&r.record) {
			continue
		}
		p.passed++
		if refusal := p.batch.Add(&r.record); refusal != nil {
			p.refusal = refusal
			break
		}
		if p.passed == room {
			break
		}
		if r.next >= weigh {
			if p.batch.Size() >= batchSize {
				break
			}
			weigh = r.next + weighEvery
		}
	}
	p.end = r.cursor
	return err
}

// accept commits a part that is known to be true.
func (s *scan) accept(p *part) error {
	if p.records > 0 {
		sum := &s.summary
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
	if p.refusal != nil {
		return p.refusal
	}
	if s.room -= p.passed; s.room == 0 {
		return errDone
	}
	return s.ctx.Err()
}

// passed reports whether the true cursor has no record left before pos.
func (s *scan) passed(pos xlog.LSN) bool {
	r := s.reader
	return r.next >= pos || !r.seeking && r.recordStart(r.next) >= pos
}

// readTo reads the records that start before pos on the caller's goroutine. All
// faults are met here: a worker that finds one just stops.
func (s *scan) readTo(pos xlog.LSN) error {
	r := s.reader
	for !s.passed(min(pos, s.before)) {
		r.before = min(pos, s.before, cmp.Or(r.next&^(stride-1)+stride, noBound))
		p := part{batch: s.batch}
		fault := p.fill(r, &s.options.Filter, s.room)
		if err := s.accept(&p); err != nil {
			return err
		}
		if p.passed > 0 {
			s.batch.Reset()
		}
		switch {
		case fault == nil:
		case !errors.Is(fault, errBound):
			if err := s.meet(fault); err != nil {
				return err
			}
		case !s.passed(r.before):
			return errDone // the bound is the range's End
		}
	}
	if s.passed(s.before) {
		return errDone
	}
	return nil
}

// meet deals with a fault, and returns nil if reading is to go on.
func (s *scan) meet(fault error) error {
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
	r.skipTo(e.Resume)
	return nil
}
