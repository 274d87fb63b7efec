package subset

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// The histories have runs of segments with no commit, at either end too.
func TestClockGivesTheNextCommitInEveryShard(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
			for range 8 {
				if seed > 0 && random.IntN(3) == 0 {
					xloggen.Commits(1 + random.IntN(50))(g)
				}
				for range random.IntN(5) {
					g.Append(&xlog.Record{Rmgr: xlog.RmgrGeneric, Main: make([]byte, random.IntN(1<<random.IntN(22)))})
				}
				if random.IntN(2) == 0 {
					g.Switch()
				}
			}
		})
		want := map[xlog.LSN]time.Time{}
		var next time.Time
		for _, r := range wal.Records {
			if at, ok := rmgr.CommitTime(r); ok {
				next = at.Add(time.Microsecond)
			}
		}
		for _, r := range slices.Backward(wal.Records) {
			if at, ok := rmgr.CommitTime(r); ok {
				next = at
			}
			want[r.LSN] = next
		}
		a := open(t, wal)
		for _, n := range []uint64{1, 2, 9} {
			for k := range n {
				o := reader.ScanOptions{Range: Shard{k + 1, n}.Range(a, reader.Range{}), Workers: 1 + int(k%2)}
				records, _, err := scanned(t, a, o)
				if err != nil {
					t.Fatal(err)
				}
				clock := NewClock(t.Context(), a, o)
				for _, at := range records {
					if got, known, err := clock.At(at); err != nil || known == want[at].IsZero() || known && !got.Equal(want[at]) {
						t.Errorf("seed %d, shard %d/%d: %v has the time %v, %v, %v; want %v", seed, k+1, n, at, got, known, err, want[at])
					}
				}
				clock.Close()
			}
		}
	}
}
