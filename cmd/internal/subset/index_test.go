package subset

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var seeds = flag.Uint64("seeds", 2, "how many random histories to search")

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

// history writes a segment a minute, with runs that have no commit, transactions that stay
// open for many segments, and commits that are logged a segment late.
func history(random *rand.Rand, segments int) xloggen.Step {
	return func(g *xloggen.Generator) {
		g.SetNextXID(xlog.XID(1<<32 - 1 - random.Int64N(200)))
		var open []*xloggen.Tx
		for i, idle := 0, 0; i < segments; i++ {
			if idle = max(idle-1, 0); random.IntN(12) == 0 {
				idle = random.IntN(15)
			}
			if random.IntN(5) == 0 {
				g.Checkpoint()
			}
			if i == segments/2 {
				for _, tx := range open {
					tx.Commit()
				}
				open = nil
				xloggen.TimelineFork(g)
			}
			for n := range 3 {
				if random.IntN(3) == 0 {
					open = append(open, g.Begin(5))
					open[len(open)-1].Message("first", nil)
				}
				g.SetTime(minute(i).Add(time.Duration(n) * time.Second))
				if idle == 0 && len(open) > 0 && random.IntN(2) == 0 {
					k := random.IntN(len(open))
					open[k].Commit()
					open = slices.Delete(open, k, k+1)
				} else if idle == 0 {
					if n == 2 && random.IntN(4) == 0 {
						g.SetTime(minute(i - 1))
					}
					g.Commit()
				}
			}
			g.Switch()
		}
	}
}

// inWindow applies the rule to every record.
func inWindow(records []*xlog.Record, w Window) (want positions) {
	var at time.Time
	for _, r := range records {
		if t, ok := rmgr.CommitTime(r); ok {
			at = t.Add(time.Microsecond)
		}
	}
	for _, r := range slices.Backward(records) {
		if t, ok := rmgr.CommitTime(r); ok {
			at = t
		}
		if w.holds(at) {
			want = append(want, r.LSN)
		}
	}
	slices.Reverse(want)
	return want
}

func TestBisectionSelectsWhatReadingEverythingDoes(t *testing.T) {
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		wal := xlogtest.New(t, xloggen.Options{}, history(random, 70))
		a := open(t, wal)
		for range 25 {
			since := minute(random.IntN(76) - 3).Add(time.Duration(random.IntN(3)) * time.Second)
			until := since.Add(time.Duration(random.IntN(200)) * time.Second)
			w := []Window{{since, until}, {since, until}, {Since: since}, {Until: until}}[random.IntN(4)]
			shards := []uint64{1, 1, 3}[random.IntN(3)]
			got, faults := sharded(t, a, reader.Range{}, shards, w)
			if want := inWindow(wal.Records, w); !slices.Equal(got, want) || faults != nil {
				t.Fatalf("seed %d, %v in %d shards: got %d records and %v, want %d", seed, w, shards, len(got), faults, len(want))
			}
		}
	}
}

// steady writes two commits in each segment, at the minute that clock gives it.
func steady(segments int, clock func(int) int) xloggen.Step {
	return func(g *xloggen.Generator) {
		for i := range segments {
			g.SetTime(minute(clock(i)))
			xloggen.Commits(2)(g)
			g.Switch()
		}
	}
}

func TestOnlyFaultsNearAWindowAreMet(t *testing.T) {
	const size, first = xlog.MinSegmentSize, 0x1000000
	w := Window{minute(28), minute(29)}
	for _, kind := range []xloggen.DamageKind{xloggen.BadCRC, xloggen.ZeroedPage, xloggen.MissingSegment} {
		for segment, fails := range map[int]bool{1: false, 20: false, 28: true, 35: false} {
			o := xloggen.Options{Damage: []xloggen.Damage{{Kind: kind, LSN: xlog.LSN(first + segment*size)}}}
			wal := xlogtest.New(t, o, steady(40, func(i int) int { return i }))
			got, faults := sharded(t, open(t, wal), reader.Range{}, 1, w)
			if (faults != nil) != fails || !fails && !slices.Equal(got, inWindow(wal.Records, w)) {
				t.Errorf("%v in segment %d: got %v and %v", kind, segment, got, faults)
			}
		}
	}
}

func TestALateCommitBeforeSegmentsWithNone(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, steady(20, func(i int) int { return i }), func(g *xloggen.Generator) {
		for _, m := range []int{20, 19} {
			g.SetTime(minute(m))
			g.Commit()
		}
		for range 5 {
			g.Message(1)
			g.Switch()
		}
	}, steady(5, func(i int) int { return 30 + i }))
	w := Window{minute(18), minute(19).Add(time.Second)}
	if got, faults := sharded(t, open(t, wal), reader.Range{}, 1, w); !slices.Equal(got, inWindow(wal.Records, w)) || faults != nil {
		t.Errorf("got %v and %v", got, faults)
	}
}

func TestAClockSeenToGoBackHasEverythingRead(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, steady(60, func(i int) int { return i % 40 }))
	w := Window{minute(10), minute(11)}
	if got, faults := sharded(t, open(t, wal), reader.Range{}, 1, w); !slices.Equal(got, inWindow(wal.Records, w)) || faults != nil {
		t.Errorf("got %v and %v", got, faults)
	}
}

func TestSteppingBackFindsTransactionsAndCheckpoints(t *testing.T) {
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 2))
		wal := xlogtest.New(t, xloggen.Options{}, history(random, 70))
		a := open(t, wal)
		places, times := map[xlog.XID]Place{}, map[xlog.XID]time.Time{}
		var redo xlog.LSN
		for _, r := range wal.Records {
			payload, _ := new(rmgr.Decoder).Decode(r)
			if c, ok := payload.(*rmgr.Checkpoint); ok {
				redo = c.Redo
			}
			p, seen := places[r.XID]
			if !seen {
				p = Place{First: r.LSN, Redo: redo}
			}
			if at, ok := rmgr.CommitTime(r); ok {
				p.End, p.Outcome, times[r.XID] = r.LSN, txn.Committed, at
			}
			places[r.XID] = p
		}
		delete(places, 0)
		places[100_000] = Place{}
		for xid, want := range places {
			got, err := PlaceOf(t.Context(), a, reader.Range{}, xid)
			if want.MayBeginEarlier = want.Redo == 0 && want.End != 0; got != want || err != nil {
				t.Fatalf("seed %d, xid %d: got %+v and %v, want %+v", seed, xid, got, err, want)
			}
		}
		var found []string
		for m := 0; m < 70; m += 3 {
			got, err := RedoBefore(t.Context(), a, reader.Range{}, minute(m))
			for xid, p := range places {
				if err != nil || !times[xid].Before(minute(m)) && got > p.Redo {
					t.Fatalf("seed %d, minute %d: got %v and %v, but xid %d needs %v", seed, m, got, err, xid, p.Redo)
				}
			}
			found = append(found, fmt.Sprint(got))
		}
		if len(slices.Compact(found)) < 4 {
			t.Errorf("seed %d: the redo point does not move on with time: %v", seed, found)
		}
	}
}
