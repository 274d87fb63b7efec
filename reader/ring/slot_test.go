package ring

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
)

// logSnapshot appends a running-xacts record with an empty list, and returns its start.
func logSnapshot(g *xloggen.Generator, oldest, next xlog.XID) xlog.LSN {
	main, start := make([]byte, 12), g.Position()
	for _, xid := range []xlog.XID{next, oldest, oldest - 1} {
		main = binary.LittleEndian.AppendUint32(main, uint32(xid))
	}
	g.Append(&xlog.Record{Rmgr: xlog.RmgrStandby, Info: 0x10, Main: main})
	return start
}

// pagesOf returns the number of each page that reader i asks for, counted from the origin.
func pagesOf(r *Result, i int) (pages []int) {
	for q := range r.Requests(i) {
		pages = append(pages, int((q.LSN-origin)/page))
	}
	return pages
}

// The rule is spelled out here as docs/ring-model.md has it, with no regard for speed.
func TestCandidatesFollowTheRule(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var trace Trace
		oldest := xlog.XID(1<<32 - 20) // so that the ids wrap around
		next := oldest
		for range 60 {
			next += xlog.XID(random.IntN(3))
			oldest += min(next-oldest, xlog.XID(random.IntN(3)))
			late := xlog.XID(random.IntN(10) / 9) // inserted out of order
			trace.snapshots = append(trace.snapshots, snapshot{oldest: oldest - late, next: next - late})
		}

		var want []candidate
		var owed []xlog.XID
		for i, s := range trace.snapshots {
			if slices.SortFunc(owed, xlog.XID.Compare); len(owed) > 0 && !s.oldest.Precedes(owed[0]) {
				owed = owed[1:]
				continue
			}
			var goals []xlog.XID
			for j := i; j < len(trace.snapshots); j++ {
				s := trace.snapshots[j]
				if len(goals) > 0 && s.oldest.Precedes(goals[len(goals)-1]) {
					continue
				}
				if s.oldest == s.next || len(goals) == 2 {
					want, owed = append(want, candidate{i, j}), append(owed, goals...)
					break
				}
				goals = append(goals, s.next)
			}
		}
		if got := trace.findCandidates(); len(want) == 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestFreshSlotsReadBetweenSnapshots(t *testing.T) {
	// The first slot waits for transaction 10, and owes the second snapshot.
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		for i, s := range []struct {
			page         xlog.LSN
			oldest, next xlog.XID
		}{{2, 10, 11}, {4, 11, 11}, {5, 11, 11}, {50, 11, 11}} {
			g.PadTo(origin + s.page*page + 1000)
			logSnapshot(g, s.oldest, s.next)
			commit(g, xlog.XID(20+i), time.Duration(i)*time.Second)
		}
	})
	const header = 0
	second := []int{header, 5, header}
	for p := 5; p < 5+maxStreamPages; p++ {
		second = append(second, p)
	}
	for latency, first := range map[time.Duration][]int{
		200 * time.Microsecond: {header, 2, 2, 3, 4, header, 2, 3, 4, 5},
		time.Millisecond:       {header, 2, 2, 3, 4, header, 2},
	} {
		s := stock()
		s.AsyncCommit, s.FlushLatency = true, latency
		r := simulate(t, trace, s, Reader{Kind: Logical, Workers: 2, Tables: 3})
		if got, want := pagesOf(r, 0), slices.Concat(first, second, []int{header, 50}); !slices.Equal(got, want) || r.Readers[0].LoggedSlots != 3 {
			t.Errorf("with %v: pages %v for %d slots, want %v", latency, got, r.Readers[0].LoggedSlots, want)
		}
	}
}

func TestTablesArePacedWhereTheWALShowsNoSlots(t *testing.T) {
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		for i := range 20 { // a page every 100 ms
			g.PadTo(origin + xlog.LSN(2+i)*page + 1000)
			commit(g, xlog.XID(10+i), time.Duration(i)*100*time.Millisecond)
		}
	})
	s := stock()
	s.AsyncCommit, s.WriterDelay = true, 10*time.Second
	sync := func(workers, tables int) Reader {
		return Reader{Kind: Logical, Workers: workers, Tables: tables, CopyTime: 420 * time.Millisecond}
	}
	r := simulate(t, trace, s, sync(2, 4), sync(1, 100))
	if got, want := pagesOf(r, 0), []int{0, 2, 0, 2, 3, 4, 0, 4, 0, 4, 5, 6, 0, 6, 0, 8, 0, 8, 9, 10}; !slices.Equal(got, want) {
		t.Errorf("pages %v, want %v", got, want)
	}
	if plain := simulate(t, trace, s); r.Flushes < plain.Flushes+3 || r.Flushes > plain.Flushes+4 {
		t.Errorf("%d flushes with four slots, and %d without", r.Flushes, plain.Flushes)
	}
	if r.Readers[0].LateTables != 0 || r.Readers[1].LateTables != 95 {
		t.Errorf("late tables: %d of 4 and %d of 100", r.Readers[0].LateTables, r.Readers[1].LateTables)
	}
	if alone := simulate(t, trace, s, sync(1, 100)).Readers[0]; alone.reads != r.Readers[1].reads {
		t.Errorf("one subscription changed another's reads from %v to %v", alone.reads, r.Readers[1].reads)
	}
}

func TestRestartLSNMovesOnlyAtSnapshots(t *testing.T) {
	const old, young = 1<<32 - 1, 3 // across wraparound
	var at [4]xlog.LSN
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		snapshotOn := func(n xlog.LSN, next xlog.XID) xlog.LSN {
			g.PadTo(origin + n*page + 1000)
			return logSnapshot(g, next, next) // the record's own word on what runs does not count
		}
		g.PadTo(origin + page + 1000)
		commit(g, old-1, 0)
		at[0], at[1] = snapshotOn(2, old), snapshotOn(3, old)
		at[2] = snapshotOn(4, young+1)
		commit(g, young, time.Millisecond)
		commit(g, old, 2*time.Millisecond)
		at[3] = snapshotOn(5, young+1)
		commit(g, young+1, 3*time.Millisecond)
		commit(g, young+2, 4*time.Second)
	})
	if got, want := trace.proposals(), []xlog.LSN{at[0], at[1], at[1], at[3]}; !slices.Equal(got, want) {
		t.Errorf("proposals %v, want %v", got, want)
	}

	// The first call takes only the first proposal, and the second all the others.
	want := []int{0, 1, 2, 3, 4, 5, 0, 2, 3, 4, 5, 0, 5, 0, 5}
	r := simulate(t, trace, stock(),
		Reader{Kind: SQL, Start: origin + page, ScanInterval: time.Second},
		Reader{Kind: Logical, Start: origin + page, Workers: 1, Tables: 4, CopyTime: time.Second, ReuseSlots: true})
	for i := range r.Readers {
		if got := pagesOf(r, i); !slices.Equal(got, want) {
			t.Errorf("reader %d: pages %v, want %v", i, got, want)
		}
	}
}

func TestRecoveryReadsAWalsendersPagesWhole(t *testing.T) {
	trace, _ := traceOf(t, messages(300*time.Millisecond))
	r := simulate(t, trace, stock(), Reader{Kind: Logical}, Reader{Kind: Recovery})
	reads, got := r.Readers[0].WithoutRing.Reads, r.Readers[1]
	if got.WithoutRing.Reads != reads || got.WithRing != got.WithoutRing {
		t.Errorf("got %+v, want %d reads and no hit", got, reads)
	}
	for q := range r.Requests(1) {
		if q.Length != page || q.LSN%page != 0 {
			t.Fatalf("%+v is not a whole page", q)
		}
	}
}

func TestWritesAreTheFlushesInWholePages(t *testing.T) {
	trace, _ := traceOf(t, messages(700*time.Millisecond), xloggen.SwitchAtPageEnd, xloggen.Commits(20))
	s := stock()
	for _, s.AsyncCommit = range []bool{false, true} {
		for _, readers := range [][]Reader{nil, {{Kind: Logical, Workers: 9, Tables: 90, CopyTime: 30 * time.Millisecond}}} {
			r := simulate(t, trace, s, readers...)
			var count, bytes int64
			end := origin
			for w := range r.Writes() {
				if w.LSN != end && w.LSN != end-page || w.Length <= 0 || w.Length%page != 0 {
					t.Fatalf("after the pages up to %v came %+v", end, w)
				}
				count, bytes, end = count+1, bytes+w.Length, w.LSN+xlog.LSN(w.Length)
			}
			if count != r.Flushes || bytes != r.WriteBytes || end < r.End {
				t.Errorf("%d writes of %d bytes up to %v, want %d of %d up to %v", count, bytes, end, r.Flushes, r.WriteBytes, r.End)
			}
		}
	}
}
