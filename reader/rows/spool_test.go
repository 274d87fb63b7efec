package rows

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Transactions of every size write in turns, merge, commit and roll back. Each must get its own
// entries back in order, whatever has been spilled and freed meanwhile.
func TestSpoolGivesEachTransactionItsEntries(t *testing.T) {
	type open struct {
		transaction
		xids    []xlog.XID
		entries []entry
	}
	for seed := range uint64(3) {
		random, opens := rand.New(rand.NewPCG(seed, 0)), map[int]*open{}
		s := &spool{limit: 1 + 3*int(seed), open: func(yield func(*holding) bool) {
			for o := range maps.Values(opens) {
				if !yield(&o.holding) {
					return
				}
			}
		}}
		var next xlog.XID
		pick := func() (int, *open) {
			session := int(random.ExpFloat64() * 2) // some write seldom, and so stay open for long
			if opens[session] == nil {
				next++
				opens[session] = &open{xids: []xlog.XID{next}}
			}
			return session, opens[session]
		}
		for lsn := range xlog.LSN(20_000) {
			session, o := pick()
			switch n := random.IntN(400); n {
			case 0:
				delete(opens, session)
			case 1:
				if other, sub := pick(); other != session {
					o.merge(&sub.transaction)
					o.xids, o.entries = append(o.xids, sub.xids...), append(o.entries, sub.entries...)
					delete(opens, other)
				}
			case 2, 3:
				delete(opens, session)
				slices.SortFunc(o.entries, func(a, b entry) int { return int(a.lsn()) - int(b.lsn()) })
				var c cursor
				var got []entry
				c.reset(s)
				o.tidy()
				for in := range o.all {
					if err := c.entries(in, func(xid xlog.XID) bool { return slices.Contains(o.xids, xid) }, func(e entry, _ extent) error {
						got = append(got, slices.Clone(e))
						return nil
					}); err != nil {
						t.Fatal(err)
					}
				}
				if !slices.EqualFunc(got, o.entries, func(a, b entry) bool { return bytes.Equal(a, b) }) {
					t.Fatalf("seed %d: a commit at %d gets %d entries, which are not its %d", seed, lsn, len(got), len(o.entries))
				}
			default:
				size := random.IntN(1500)
				if n == 4 {
					size *= 200 // several chunks
				}
				change := &redo.Change{Op: redo.Insert, New: rmgr.HeapTuple{Data: bytes.Repeat([]byte{byte(lsn)}, size)}}
				e := makeEntry(nil, &xlog.Record{LSN: lsn, XID: o.xids[random.IntN(len(o.xids))]}, 0, change)
				if err := s.append(e, &o.holding); err != nil {
					t.Fatal(err)
				}
				o.entries = append(o.entries, e)
			}
			if s.inMemory > s.limit {
				t.Fatalf("seed %d: %d chunks are in memory", seed, s.inMemory)
			}
		}
		if written := int(s.end / chunkSize); s.disk.Used() == 0 || s.disk.Used()+s.limit >= written {
			t.Errorf("seed %d: of %d chunks, the temporary file has room for %d", seed, written, s.disk.Used())
		}
		s.disk.Close()
	}
}
