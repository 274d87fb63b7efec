package ring

import (
	"cmp"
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
	WriteBytes      int64 // of the whole pages that each flush touches
	Unflushed       int64 // bytes at the end that no flush reached, and so no reader

	Readers   []Outcome // in the order given
	Occupancy Occupancy // of a non-volatile ring, in the phase with the highest peak

	readers []Reader
	sides   []writeSide // the first is the one that the fields above describe
	flushes [phases]int64
}

// Outcome is what one reader does.
type Outcome struct {
	WithoutRing, WithRing Counts

	// The range of WithRing.Reads over the phases. It shows how much they
	// matter, and is not a confidence interval.
	MinReads, MaxReads int64

	MaxLag     int64 // the most bytes flushed but unread as a pass began, in any phase
	LateTables int64 // tables whose synchronisation began after the last commit

	// LoggedSlots is how many slots the WAL shows being made, if that is at least
	// half of Reader.Tables. Fresh slots are then placed there, whatever the number
	// of workers. Otherwise it is zero.
	LoggedSlots int64

	side  int // in Result.sides
	reads [phases]int64
}

// Simulate runs the readers against the server. They affect neither each other
// nor the ring, with two exceptions. Slots hold back what a checkpoint discards
// from a non-volatile ring. And table synchronisation forces flushes: each such
// reader meets only its own, while the other readers and the result have those of
// the first. The trace must not be added to while the result is in use.
func (t *Trace) Simulate(ctx context.Context, server Server, readers ...Reader) (*Result, error) {
	res, err := t.newResult(server, readers)
	if err != nil {
		return nil, err
	}
	for side := range res.sides {
		if err := res.simulate(ctx, side); err != nil {
			return nil, err
		}
	}
	for i := range res.Readers {
		o := &res.Readers[i]
		o.WithoutRing, o.WithRing, o.LateTables = o.WithoutRing.mean(), o.WithRing.mean(), mean(o.LateTables)
		o.MinReads, o.MaxReads = slices.Min(o.reads[:]), slices.Max(o.reads[:])
	}
	return res, nil
}

// simulate runs one write side in every phase, with the readers that it has.
func (r *Result) simulate(ctx context.Context, side int) error {
	s := r.sides[side].newSchedule()
	s.latency = s.chooseLatency(ctx)
	r.sides[side].latency = s.latency

	for k := range phases {
		if occupancy := r.write(ctx, s, k); side == 0 {
			r.addPhase(s, k, occupancy)
		}
		for i, reader := range r.readers {
			o := &r.Readers[i]
			if o.side != side {
				continue
			}
			run := session{schedule: s, ctx: ctx, reader: reader, budget: reader.maxRequests(s.Trace)}
			if run.run(readerPhase(k)); run.overBudget() {
				return reader.tooBusy(s.Trace)
			}
			o.WithoutRing.add(run.without)
			o.WithRing.add(run.with)
			o.reads[k], o.MaxLag = run.with.Reads, max(o.MaxLag, run.maxLag)
			o.LateTables += int64(run.lateTables)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}

	if side == 0 {
		r.FlushLatency = s.latency.duration()
		r.Flushes, r.Sweeps, r.Unflushed = mean(r.Flushes), mean(r.Sweeps), mean(r.Unflushed)
		r.writes(ctx, s, func(w Write) bool {
			r.WriteBytes += w.Length
			return true
		})
	}
	return ctx.Err()
}

// addPhase adds the write side of phase k to the sums.
func (r *Result) addPhase(s *schedule, k int, o Occupancy) {
	if o.Peak > r.Occupancy.Peak {
		r.Occupancy = o
	}
	r.flushes[k] = int64(s.flushes.count())
	r.Flushes += r.flushes[k]
	r.Sweeps += int64(s.sweeps.count())
	r.Unflushed += int64(s.end() - s.flushes.last())
}

func (t *Trace) newResult(server Server, readers []Reader) (*Result, error) {
	if t.invalid != nil {
		return nil, t.invalid
	}
	if err := server.check(t.format); err != nil {
		return nil, err
	}
	if t.total == 0 {
		return nil, errors.New("there is no record to replay")
	}
	r := &Result{
		Start: t.start(), End: t.end(), Commits: t.commits, Padding: t.padding,
		Readers: make([]Outcome, len(readers)), readers: slices.Clone(readers),
	}
	proposed, candidates := t.proposals(), t.findCandidates()
	addSide := func(sync Reader) error {
		timed, err := t.withTimes(server, sync)
		side := writeSide{Trace: timed, server: server, proposed: proposed, candidates: candidates}
		if err == nil && sync.Workers > 0 {
			side.flushSlotsOf(sync)
		}
		r.sides = append(r.sides, side)
		return err
	}
	for i := range r.readers {
		reader := &r.readers[i]
		reader.Start = cmp.Or(reader.Start, t.start())
		if err := reader.check(t); err != nil {
			return nil, err
		}
		if reader.Workers > 0 {
			if err := addSide(*reader); err != nil {
				return nil, err
			}
			side := len(r.sides) - 1
			r.Readers[i].side, r.Readers[i].LoggedSlots = side, int64(len(r.sides[side].loggedSlots(*reader)))
		}
	}
	if len(r.sides) == 0 {
		if err := addSide(Reader{}); err != nil {
			return nil, err
		}
	}
	r.Duration = r.sides[0].lastStamp().duration()
	return r, nil
}

// withTimes returns the trace with a time for each mark. WAL without commits
// is taken to last as long as its table synchronisation, if there is one.
func (t *Trace) withTimes(server Server, sync Reader) (*Trace, error) {
	switch {
	case server.Rate > 0:
		t = t.atRate(float64(server.Rate))
	case t.stamped > 0:
	case !t.format.Version.HasPayloads():
		return nil, fmt.Errorf("the records of PostgreSQL %v are not decoded, so %w", t.format.Version, ErrNoTimes)
	case sync.Workers > 0:
		t = t.atRate(1e6 * float64(t.end()-t.start()) / float64(micros(sync.Tables)*max(1, sync.pace())))
	default:
		return nil, ErrNoTimes
	}
	if t.lastStamp() > maxWindow {
		return nil, fmt.Errorf("the WAL from %v to %v spans more than ten years", t.start(), t.end())
	}
	return t, nil
}

// write fills s with the write side of phase k.
func (r *Result) write(ctx context.Context, s *schedule, k int) Occupancy {
	s.write(ctx, writerPhase(k))
	if !s.server.NonVolatile {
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
		s := r.sides[o.side].newSchedule()
		r.write(ctx, s, typical)
		run := session{schedule: s, ctx: ctx, reader: r.readers[i], visit: yield}
		run.run(readerPhase(typical))
	}
}
