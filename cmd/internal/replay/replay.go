// Package replay is the engine of "walsift replay". It reads WAL into the model
// of package ring, runs the readers' requests against real files and a real
// ring buffer, makes the server's flushes for real, and says what the answer rests on.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/bench"
	"github.com/walsift/walsift/cmd/internal/breakdown"
	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// assumedLatency stands in when the user knows nothing of the flushes.
const assumedLatency = time.Millisecond

// endlessRing is a size that no WAL wraps around.
const endlessRing = 1 << 62

// Options describe an experiment.
type Options struct {
	Range   reader.Range
	Server  ring.Server // but for its WALBuffers
	Sizes   []int64     // of the ring; at least one
	Readers []ring.Reader
	Methods []reader.Method // to time; none for counts alone
	Cache   bench.Cache     // before each timed run of requests

	Writes   []WriteMethod // to time the flushes by
	WriteDir string        // where to; a temporary directory on a device if empty

	// Capture, if set, is what the server reported of this very range. Captured
	// are the server's readers for which the first of Readers stand.
	Capture  *capturefile.Capture
	Captured []*capturefile.Reader

	// Warnings are the caller's own, for the report to carry.
	Warnings []string
	// OnMalformed, if set, is told of each record whose payload is malformed.
	OnMalformed func(*rmgr.PayloadError)
	// OnProgress, if set, is told how far each stage has come.
	OnProgress func(stage string, done, total int64)
}

// experiment is the state of one Run.
type experiment struct {
	Options
	archive  *reader.Archive
	totals   stats.Totals
	results  []*ring.Result // one for each size
	ceiling  *ring.Result   // with an endless ring, if there are several sizes
	stock    *ring.Result   // whose flushes write files: the first result, unless its ring is non-volatile
	assumed  bool           // the flush latency is assumedLatency
	timed    bool           // some requests were made for real
	refused  error          // the first method that the system would not time
	copiedTo string         // the directory of the copies that were timed, if any
	wroteTo  string         // the directory of the flushes that were timed, if any
}

// Run replays the archive. It returns a report as well as an error if a
// [*reader.Error] follows some good records, or if a method is refused.
func Run(ctx context.Context, a *reader.Archive, o Options) (*Report, error) {
	e := &experiment{Options: o, archive: a}
	if e.OnProgress == nil {
		e.OnProgress = func(string, int64, int64) {}
	}
	if first := e.Readers[0]; first.Workers > 0 { // a subscription also has an apply worker
		e.Readers = append(slices.Clip(e.Readers), ring.Reader{Kind: ring.Logical, PauseAt: first.PauseAt, PauseFor: first.PauseFor})
	}

	trace, fault := e.read(ctx)
	if fault != nil {
		stop, ok := errors.AsType[*reader.Error](fault)
		if !ok || e.totals.Total().Records == 0 {
			return nil, fault
		}
		e.warn("The replay covers only the WAL before %v, where reading failed.", stop.LSN)
		e.dropMeasurements()
	}
	s := &e.Server
	canFitLatency := s.Flushes != 0 && !s.AsyncCommit
	if s.FlushLatency == 0 && !canFitLatency {
		s.FlushLatency, e.assumed = assumedLatency, true
	}
	err := e.simulate(ctx, trace)
	if errors.Is(err, ring.ErrNoTimes) && e.Capture != nil && e.Capture.Seconds > 0 {
		s.Rate = max(1, int64(float64(e.Capture.End-e.Capture.Start)/e.Capture.Seconds))
		err = e.simulate(ctx, trace)
	}
	if err != nil {
		return nil, firstOf(fault, err)
	}

	report := e.report()
	if err := e.time(ctx, report); err != nil {
		return nil, firstOf(fault, err)
	}
	report.Records = breakdown.ByRecord(&e.totals)
	report.Conclusions = e.conclusions(report)
	report.Assumptions = e.assumptions()
	report.Warnings = append(e.doubts(), e.Warnings...)
	return report, cmp.Or(fault, e.refused)
}

func (e *experiment) simulate(ctx context.Context, trace *ring.Trace) (err error) {
	with := func(size int64) (*ring.Result, error) {
		server := e.Server
		server.WALBuffers = size
		return trace.Simulate(ctx, server, e.Readers...)
	}
	e.results = make([]*ring.Result, len(e.Sizes))
	for i, size := range e.Sizes {
		e.OnProgress("simulating", int64(i), int64(len(e.Sizes)))
		if e.results[i], err = with(size); err != nil {
			return err
		}
	}
	if len(e.Sizes) > 1 {
		e.ceiling, err = with(endlessRing)
	}
	if e.stock = e.results[0]; err == nil && e.Server.NonVolatile {
		server := e.Server
		server.WALBuffers, server.NonVolatile, server.Archiving = e.Sizes[0], false, false
		e.stock, err = trace.Simulate(ctx, server, e.Readers[0]) // which may force flushes
	}
	return err
}

// firstOf prefers a fault in the WAL to the complaint that it led to.
func firstOf(fault, err error) error {
	if fault != nil && !errors.Is(err, context.Canceled) {
		return fault
	}
	return err
}

func (e *experiment) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

// read makes the trace and the totals of the range, as far as it can be read.
func (e *experiment) read(ctx context.Context) (*ring.Trace, error) {
	r, err := e.archive.NewReader(e.Range)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	start, end := e.archive.Bounds()
	if start = max(start, e.Range.Start); e.Range.End != 0 {
		end = e.Range.End
	}
	trace := ring.NewTrace(e.archive.Format(), e.Range.Start)
	var decoder rmgr.Decoder
	for poll := xlog.LSN(0); ; {
		record, err := r.Next()
		if err == io.EOF {
			return trace, nil
		} else if err != nil {
			return trace, err
		}
		if bad, ok := errors.AsType[*rmgr.PayloadError](decoder.Check(record)); ok && e.OnMalformed != nil {
			e.OnMalformed(bad)
		}
		trace.Add(record)
		_ = e.totals.Add(record) // counting cannot fail
		if record.End >= poll {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			e.OnProgress("reading", int64(record.End-start), int64(end-start))
			poll = record.End + 1<<20
		}
	}
}
