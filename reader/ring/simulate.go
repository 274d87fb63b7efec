package ring

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
)

// phases is how many runs a simulation makes. The WAL does not show where in
// their periods the timers stood, so each run starts them elsewhere.
const phases = 16

func writerPhase(k int) float64 { return (float64(k) + 0.5) / phases }

func readerPhase(k int) float64 { return (float64(2*k%phases) + 0.75) / phases }

// Counts are a reader's columns of pg_stat_io.
type Counts struct {
	Reads, ReadBytes int64 // of files
	Hits             int64 // pages copied from the ring, whole or in part
}

func (c *Counts) add(d Counts) {
	c.Reads, c.ReadBytes, c.Hits = c.Reads+d.Reads, c.ReadBytes+d.ReadBytes, c.Hits+d.Hits
}

func mean(sum int64) int64 { return (sum + phases/2) / phases }

func (c Counts) mean() Counts { return Counts{mean(c.Reads), mean(c.ReadBytes), mean(c.Hits)} }

// Result is a simulation's answer. Unless it says otherwise, a count is the
// mean over 16 phases of the timers.
type Result struct {
	// What the trace holds.
	Start, End xlog.LSN
	Duration   time.Duration // from the first commit to the last
	Commits    int64
	Padding    int64 // the bytes of the empty pages after segment switches

	FlushLatency    time.Duration // as given, or as needed for Server.Flushes
	Flushes, Sweeps int64
	Unflushed       int64 // bytes at the end that no flush reached, and so no reader

	Readers   []Outcome // in the order given
	Occupancy Occupancy // of a non-volatile ring, in the phase with the highest peak

	trace   *Trace
	server  Server
	latency micros
	readers []Reader
}

// Outcome is what one reader does.
type Outcome struct {
	WithoutRing, WithRing Counts

	// The range of WithRing.Reads over the phases. It shows how much they
	// matter, and is not a confidence interval.
	MinReads, MaxReads int64

	MaxLag     int64 // the most bytes flushed but unread as a pass began, in any phase
	LateTables int64 // tables whose synchronisation began after the last commit

	reads [phases]int64
}

// Simulate runs the readers against the server. They affect neither each other
// nor the ring, except that walsenders hold back what a checkpoint discards from
// a non-volatile one. The trace must not be added to while the result is in use.
func (t *Trace) Simulate(ctx context.Context, server Server, readers ...Reader) (*Result, error) {
	res, err := t.newResult(server, readers)
	if err != nil {
		return nil, err
	}
	s := &schedule{Trace: res.trace, server: server}
	res.latency = s.chooseLatency(ctx)
	res.FlushLatency = res.latency.duration()

	for k := range phases {
		if o := res.write(ctx, s, k); o.Peak > res.Occupancy.Peak {
			res.Occupancy = o
		}
		res.Flushes += int64(s.flushes.count())
		res.Sweeps += int64(s.sweeps.count())
		res.Unflushed += int64(t.end() - s.flushes.last())
		for i, r := range res.readers {
			run := session{schedule: s, ctx: ctx, reader: r, budget: r.maxRequests(t)}
			if run.run(readerPhase(k)); run.overBudget() {
				return nil, r.tooBusy(t)
			}
			o := &res.Readers[i]
			o.WithoutRing.add(run.without)
			o.WithRing.add(run.with)
			o.reads[k], o.MaxLag = run.with.Reads, max(o.MaxLag, run.maxLag)
			o.LateTables += int64(run.lateTables)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}

	res.Flushes, res.Sweeps, res.Unflushed = mean(res.Flushes), mean(res.Sweeps), mean(res.Unflushed)
	for i := range res.Readers {
		o := &res.Readers[i]
		o.WithoutRing, o.WithRing, o.LateTables = o.WithoutRing.mean(), o.WithRing.mean(), mean(o.LateTables)
		o.MinReads, o.MaxReads = slices.Min(o.reads[:]), slices.Max(o.reads[:])
	}
	return res, nil
}

func (t *Trace) newResult(server Server, readers []Reader) (*Result, error) {
	if t.invalid != nil {
		return nil, t.invalid
	}
	if err := server.check(t.format); err != nil {
		return nil, err
	}
	switch {
	case t.total == 0:
		return nil, errors.New("there is no record to replay")
	case server.Rate > 0:
		t = t.atRate(server.Rate)
	case t.stamped == 0 && !t.format.Version.HasPayloads():
		return nil, fmt.Errorf("the records of PostgreSQL %v are not decoded, so %w", t.format.Version, ErrNoTimes)
	case t.stamped == 0:
		return nil, ErrNoTimes
	}
	if t.lastStamp() > maxWindow {
		return nil, fmt.Errorf("the WAL from %v to %v spans more than ten years", t.start(), t.end())
	}
	readers = slices.Clone(readers)
	for i := range readers {
		if readers[i].Start == 0 {
			readers[i].Start = t.start()
		}
		if err := readers[i].check(t); err != nil {
			return nil, err
		}
	}
	return &Result{
		Start: t.start(), End: t.end(), Duration: t.lastStamp().duration(), Commits: t.commits, Padding: t.padding,
		Readers: make([]Outcome, len(readers)), trace: t, server: server, readers: readers,
	}, nil
}

// write fills s with the write side of phase k.
func (r *Result) write(ctx context.Context, s *schedule, k int) Occupancy {
	s.write(ctx, r.latency, writerPhase(k))
	if !r.server.NonVolatile {
		return Occupancy{}
	}
	return s.occupy(ctx, r.readers)
}

// Requests returns the requests of Readers[i], in the phase whose reads are
// nearest to the mean. They come in order of time; for table synchronisation,
// table by table.
func (r *Result) Requests(i int) iter.Seq[Request] {
	o := &r.Readers[i]
	typical, nearest := 0, int64(math.MaxInt64)
	for k, reads := range o.reads {
		if d := max(reads-o.WithRing.Reads, o.WithRing.Reads-reads); d < nearest {
			typical, nearest = k, d
		}
	}
	return func(yield func(Request) bool) {
		ctx := context.Background() // the caller stops it by leaving the loop
		s := &schedule{Trace: r.trace, server: r.server}
		r.write(ctx, s, typical)
		run := session{schedule: s, ctx: ctx, reader: r.readers[i], visit: yield}
		run.run(readerPhase(typical))
	}
}
