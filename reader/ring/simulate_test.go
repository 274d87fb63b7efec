package ring

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func stock() Server {
	return Server{WALBuffers: 16 << 20, WriterDelay: 200 * time.Millisecond, WriterFlushAfter: 1 << 20, FlushLatency: time.Millisecond}
}

func everyReader() []Reader {
	return []Reader{{Kind: Physical}, {Kind: Logical}, {Kind: Local, ScanInterval: 100 * time.Millisecond}, {Kind: Summarizer}}
}

func messages(d time.Duration) xloggen.Step {
	return xloggen.Load{Workload: xloggen.Messages, Duration: d}.Run
}

func simulate(t *testing.T, trace *Trace, s Server, readers ...Reader) *Result {
	t.Helper()
	r, err := trace.Simulate(t.Context(), s, readers...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func saved(o Outcome) float64 {
	return 100 - 100*float64(o.WithRing.Reads)/float64(o.WithoutRing.Reads)
}

func within(t *testing.T, what string, got, want int64, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > tolerance*float64(want) {
		t.Errorf("%s: got %d, want %d within %g%%", what, got, want, 100*tolerance)
	}
}

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// The figures are those of "Use WALReadFromBuffers in more places" on pgsql-hackers.
func TestPublishedSavings(t *testing.T) {
	trace := NewTrace(xlog.Format{SegmentSize: xlog.DefaultSegmentSize, PageSize: page}, 0)
	create := func(string) (io.WriteCloser, error) { return discard{io.Discard}, nil }
	made, err := xloggen.Generate(create, xloggen.Options{Seed: 1, OnRecord: trace.Add}, messages(30*time.Second))
	if err != nil {
		t.Fatal(err)
	}
	s := stock()
	s.Flushes, s.FlushLatency = made.Flushes, 0
	r := simulate(t, trace, s, Reader{Kind: Logical}, Reader{Kind: Local, Scans: 13800}, Reader{Kind: Summarizer})
	for i, want := range []struct{ share, tolerance float64 }{{99.9, 0.4}, {65.5, 5}, {65.0, 5}} {
		if got := saved(r.Readers[i]); math.Abs(got-want.share) > want.tolerance {
			t.Errorf("%v saves %.2f%%, want %v", r.readers[i].Kind, got, want)
		}
	}
	within(t, "flushes", r.Flushes, made.Flushes, 0.01)
	within(t, "flush latency", int64(r.FlushLatency), int64(made.FlushLatency), 0.05)

	size := int64(r.End - r.Start)
	within(t, "walsender's reads", r.Readers[0].WithoutRing.Reads, size/page+r.Flushes, 0.01)
	within(t, "walsender's bytes", r.Readers[0].WithoutRing.ReadBytes, size+r.Flushes*page/2, 0.01)
}

func TestPhysicalWalsenderAsksForEachByteOnce(t *testing.T) {
	trace, _ := traceOf(t, messages(time.Second))
	s := stock()
	s.NoSweep = true
	r := simulate(t, trace, s, Reader{Kind: Physical, PauseAt: 100 * time.Millisecond, PauseFor: 500 * time.Millisecond})
	pos, longest := r.Start, 0
	for q := range r.Requests(0) {
		if q.LSN != pos || q.Hit != (pos != r.Start) {
			t.Fatalf("at %v came %+v; only the first request should miss", pos, q)
		}
		pos, longest = pos+xlog.LSN(q.Length), max(longest, q.Length)
	}
	if pos != r.End || longest != maxSendPages*page {
		t.Errorf("read to %v of %v, at most %d bytes at once", pos, r.End, longest)
	}
	within(t, "lag after half a second's pause", r.Readers[0].MaxLag, int64(r.End-r.Start)/2, 0.02)
}

func TestAsynchronousCommitsAreSweptAtOnce(t *testing.T) {
	trace, _ := traceOf(t, messages(2*time.Second))
	s := stock()
	s.AsyncCommit = true
	r := simulate(t, trace, s, everyReader()...)
	for i, o := range r.Readers {
		if saved(o) > 10 {
			t.Errorf("%v saves %.1f%%", Kind(i), saved(o))
		}
	}
	if r.Sweeps != r.Flushes || r.Unflushed != 0 {
		t.Errorf("%d sweeps for %d flushes, and %d bytes unflushed", r.Sweeps, r.Flushes, r.Unflushed)
	}
}

func TestLargerRingHelpsUntilSweepsDecide(t *testing.T) {
	trace, _ := traceOf(t, messages(3*time.Second))
	reads := func(size int64, noSweep bool) int64 {
		s := stock()
		s.WALBuffers, s.NoSweep = size, noSweep
		return simulate(t, trace, s, Reader{Kind: Summarizer}).Readers[0].WithRing.Reads
	}
	small, large, huge := reads(64<<10, false), reads(16<<20, false), reads(1<<30, false)
	if small < 3*large/2 || large != huge || huge == 0 || reads(16<<20, true) != 0 {
		t.Errorf("reads: %d, %d and %d; without sweeps %d", small, large, huge, reads(16<<20, true))
	}
}

func TestScanRewindsToACrossingRecord(t *testing.T) {
	const boundary = origin + segment
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		g.PadTo(boundary - 104)
		commit(g, 1, 0)
		noop(g, 2, 200)
		commit(g, 2, time.Second)
	})
	s := stock()
	s.WriterDelay = 10 * time.Second
	var got []xlog.LSN
	for q := range simulate(t, trace, s, Reader{Kind: Local, Start: boundary - 64, Scans: 1}).Requests(0) {
		got = append(got, q.LSN)
	}
	if want := []xlog.LSN{origin, boundary - page, boundary, origin, boundary - page, boundary}; !slices.Equal(got, want) {
		t.Errorf("requests at %v, want %v", got, want)
	}
}

func TestCheckpointWakesSummarizerWithANewReader(t *testing.T) {
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		commit(g, 1, 0)
		g.PadTo(origin + 4*page)
		commit(g, 2, 10*time.Minute)
		g.Checkpoint()
		commit(g, 3, 10*time.Minute+time.Millisecond)
	})
	requests := slices.Collect(simulate(t, trace, stock(), Reader{Kind: Summarizer}).Requests(0))
	header := slices.IndexFunc(requests[2:], func(q Request) bool { return q.LSN == origin })
	if header < 0 || requests[2+header].at > microsOf(10*time.Minute+10*time.Millisecond) {
		t.Errorf("no header request just after the checkpoint: %+v", requests)
	}
}

func TestYearsOfIdlenessAreSkipped(t *testing.T) {
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		for i := range 10 {
			noop(g, 0, 3*page)
			commit(g, xlog.XID(1+i), time.Duration(i)*365*24*time.Hour)
		}
	})
	s := stock()
	s.WriterDelay = time.Millisecond
	for _, s.AsyncCommit = range []bool{false, true} {
		r := simulate(t, trace, s, everyReader()...)
		for i, o := range r.Readers {
			if o.WithoutRing.ReadBytes < 27*page {
				t.Errorf("%v read only %d bytes", Kind(i), o.WithoutRing.ReadBytes)
			}
		}
	}
}

func TestWALWithoutTimesNeedsARate(t *testing.T) {
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		for range 2000 {
			noop(g, 0, 1000)
		}
	})
	s := stock()
	if _, err := trace.Simulate(t.Context(), s); !errors.Is(err, ErrNoTimes) {
		t.Errorf("got %v, want ErrNoTimes", err)
	}
	s.Rate = 1 << 20
	r := simulate(t, trace, s, Reader{Kind: Physical})
	within(t, "duration", int64(r.Duration), int64(2*time.Second), 0.02)
	within(t, "bytes read", r.Readers[0].WithoutRing.ReadBytes, int64(r.End-r.Start), 0.01)
}

func TestBacklogBeforeTheTraceComesFromFiles(t *testing.T) {
	trace, _ := traceOf(t, messages(200*time.Millisecond))
	s := stock()
	s.NoSweep = true
	r := simulate(t, trace, s, Reader{Kind: Logical, Start: origin - 2*segment})
	if got, want := r.Readers[0].WithRing, int64(2*segment/page); got.Reads != want || got.Hits == 0 {
		t.Errorf("got %+v, want %d reads and then hits", got, want)
	}
}

func TestNonVolatileRing(t *testing.T) {
	// Twelve segments and a bit, with a checkpoint at the start of the seventh.
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		for pos := origin + 4*page; pos < origin+12*segment+8*page; pos += 4 * page {
			g.PadTo(pos)
			if g.Commit(); pos == origin+6*segment {
				g.Checkpoint()
			}
		}
	})
	paused := Reader{Kind: Physical, PauseAt: time.Millisecond, PauseFor: time.Hour}
	for _, c := range []struct {
		name      string
		segments  int64
		archiving bool
		reader    Reader
		want      Occupancy // with Peak in whole segments
		misses    bool
	}{
		{"never full", 8, false, Reader{Kind: Physical}, Occupancy{0, 5, 7, 7, 8 * segment}, false},
		{"one short", 7, false, Reader{Kind: Physical}, Occupancy{1, 5, 6, 7, 8 * segment}, false},
		{"full before the checkpoint", 4, false, Reader{Kind: Logical}, Occupancy{7, 2, 3, 7, 8 * segment}, false},
		{"a slot holds it back", 8, false, paused, Occupancy{5, 0, 7, 12, 13 * segment}, true},
		{"archiving", 8, true, paused, Occupancy{12, 0, 0, 1, 2 * segment}, true},
	} {
		s := Server{WALBuffers: c.segments * segment, WriterDelay: 10 * time.Millisecond, NonVolatile: true, Archiving: c.archiving}
		r := simulate(t, trace, s, c.reader)
		got := r.Occupancy
		if got.Peak /= segment; got != c.want || (r.Readers[0].WithRing.Reads > 0) != c.misses {
			t.Errorf("%s: got %+v and %d reads, want %+v", c.name, got, r.Readers[0].WithRing.Reads, c.want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	trace, _ := traceOf(t, xloggen.Commits(3))
	for want, change := range map[string]func(*Server, *Reader){
		"8 kB pages":       func(s *Server, _ *Reader) { s.WALBuffers = 100000 },
		"1 MB segments":    func(s *Server, _ *Reader) { s.NonVolatile, s.WALBuffers = true, 3<<19 },
		"minimum of 1ms":   func(s *Server, _ *Reader) { s.WriterDelay = 0 },
		"latency is need":  func(s *Server, _ *Reader) { s.FlushLatency = 0 },
		"nothing to read":  func(_ *Server, r *Reader) { r.Start = origin + segment },
		"number of scans":  func(_ *Server, r *Reader) { r.Kind = Local },
		"logical readers":  func(_ *Server, r *Reader) { r.Workers, r.Tables = 1, 1 },
		"reader is negati": func(_ *Server, r *Reader) { r.PauseFor = -1 },
	} {
		s, r := stock(), Reader{}
		change(&s, &r)
		if _, err := trace.Simulate(t.Context(), s, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := NewTrace(trace.format, 0).Simulate(t.Context(), stock()); err == nil {
		t.Error("an empty trace was simulated")
	}
}

func TestFormatWithoutSizesIsAnError(t *testing.T) {
	trace := NewTrace(xlog.Format{}, 0)
	for _, r := range xlogtest.New(t, xloggen.Options{}, xloggen.SwitchAtPageEnd).Records {
		trace.Add(r)
	}
	if _, err := trace.Simulate(t.Context(), stock()); err == nil || !strings.Contains(err.Error(), "segment size of 0") {
		t.Errorf("got %v", err)
	}
}

func TestScansBeyondOneForEachFlushFindNothing(t *testing.T) {
	trace, _ := traceOf(t, xloggen.Commits(300))
	r := simulate(t, trace, stock(), Reader{Kind: Local, Scans: 1000}, Reader{Kind: Local, Scans: math.MaxInt64})
	if r.Readers[0].WithoutRing.Reads < r.Flushes {
		t.Errorf("%d reads for %d flushes", r.Readers[0].WithoutRing.Reads, r.Flushes)
	}
	within(t, "reads", r.Readers[1].WithoutRing.Reads, r.Readers[0].WithoutRing.Reads, 0.01)
}

func TestCancellation(t *testing.T) {
	trace, _ := traceOf(t, xloggen.Commits(3))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := trace.Simulate(ctx, stock(), everyReader()...); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
