package stats

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/walsift/walsift/xlog"
)

const (
	commit         = 0x00
	abort          = 0x20
	commitPrepared = 0x30
)

func work(xid xlog.XID, length int) *xlog.Record {
	r := record(xlog.RmgrHeap, 0, length)
	r.XID = xid
	return r
}

// end returns a commit or an abort of 10 bytes, at a time since 2000.
func end(info uint8, xid xlog.XID, micros int64, subs ...xlog.XID) *xlog.Record {
	const hasInfo, hasSubxacts, hasTwoPhase = 0x80, 1 << 1, 1 << 4
	r := record(xlog.RmgrTransaction, info|hasInfo, 10)
	flags, tail := uint32(hasSubxacts), []byte(nil)
	if r.XID = xid; info == commitPrepared {
		r.XID, flags, tail = 0, flags|hasTwoPhase, words(xid)
	}
	r.Main = slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(micros)), words(flags, uint32(len(subs))), words(subs...), tail)
	return r
}

func assignment(top xlog.XID, subs ...xlog.XID) *xlog.Record {
	r := record(xlog.RmgrTransaction, 0x50, 10)
	r.XID, r.Main = subs[len(subs)-1], append(words(top, xlog.XID(len(subs))), words(subs...)...)
	return r
}

func TestSubtransactionsFold(t *testing.T) {
	logical := work(31, 3000)
	logical.TopXID = 30
	records := numbered(
		work(11, 1000), work(20, 2000), work(10, 100), end(commit, 10, 0, 11), // listed by the commit
		work(21, 200), assignment(20, 21), work(21, 20), end(abort, 21, 0), // assigned, then rolled back
		logical, end(abort, 31, 0), end(abort, 30, 0),
		work(41, 400), end(abort, 41, 0), // nothing tells whose this is
		work(0, 7), work(50, 500), work(51, 50), end(commitPrepared, 50, 0, 51),
	)
	want := []TransactionSum{
		{30, 9, 11, Aborted, Sum{3, 3020, 0}},
		{20, 2, 8, Unfinished, Sum{5, 2240, 0}},
		{10, 1, 4, Committed, Sum{3, 1110, 0}},
		{50, 15, 17, Committed, Sum{3, 560, 0}},
		{41, 12, 13, Aborted, Sum{2, 410, 0}},
	}
	for size := 1; size <= len(records); size++ {
		all := join(new(Transactions), new(Transactions), size, records)
		if got, other := all.Rows(); !slices.Equal(got, want) || other != (Sum{}) || all.NoTransaction() != (Sum{1, 7, 0}) {
			t.Errorf("batches of %d: got %v, %v and %v, want %v", size, got, other, all.NoTransaction(), want)
		}
	}
}

func TestSkippedCommitStillFolds(t *testing.T) {
	var all Transactions
	records := numbered(work(11, 1000), work(10, 100), end(commit, 10, 0, 11), end(commit, 12, 0))
	_, _ = all.Add(records[0]), all.Add(records[1])
	all.Skip(records[2])
	all.Skip(records[3])
	if got, _ := all.Rows(); !slices.Equal(got, []TransactionSum{{10, 1, 2, Committed, Sum{2, 1100, 0}}}) {
		t.Errorf("got %v", got)
	}
}

func TestTopIsExactAndBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []*xlog.Record
	for xid := xlog.XID(100); xid < 20000; xid++ {
		records = append(records, work(xid, random.IntN(300)), work(xid-7, random.IntN(300)), end(commit, xid-7, 0))
	}
	numbered(records...)
	want, _ := join(new(Transactions), new(Transactions), 999, records).Rows()
	var rest Sum
	for _, row := range want[5:] {
		rest = rest.Plus(row.Sum)
	}
	direct := &Transactions{Top: 5}
	for _, r := range records {
		_ = direct.Add(r)
	}
	for _, all := range []*Transactions{direct, join(&Transactions{Top: 5}, new(Transactions), 100, records)} {
		if all.Size() > 128<<10 {
			t.Errorf("%d bytes held", all.Size())
		}
		if got, other := all.Rows(); !slices.Equal(got, want[:5]) || other != rest || all.Unplaced() != (Sum{}) {
			t.Errorf("got %v and %v, want %v and %v", got, other, want[:5], rest)
		}
	}
}

func TestTooManyUnfinishedIsMarked(t *testing.T) {
	const n = 3 * maxOpen
	all, r := Transactions{Top: 1}, work(0, 30)
	_ = all.Add(work(n+1, 9000))
	for r.XID = 1; r.XID <= n; r.XID++ {
		_ = all.Add(r)
	}
	rows, other := all.Rows()
	if all.ledger.tracker.Len() > maxOpen || all.Unplaced().Records < n-maxOpen || rows[0].XID != n+1 || other != (Sum{n, 30 * n, 0}) {
		t.Errorf("%d open, %v unplaced, rows %v, other %v", all.ledger.tracker.Len(), all.Unplaced(), rows, other)
	}
}

func TestAssignedSubtransactionsStayExact(t *testing.T) {
	const n = 4 * maxOpen
	all, r := Transactions{Top: 1}, work(0, 30)
	var subs []xlog.XID
	for r.XID = 2; len(subs) < n; r.XID++ {
		_ = all.Add(r)
		if subs = append(subs, r.XID); len(subs)%64 == 0 {
			_ = all.Add(assignment(1, subs[len(subs)-64:]...))
		}
	}
	_ = all.Add(end(commit, 1, 0, subs...))
	if rows, other := all.Rows(); rows[0].Records != n+n/64+1 || other != (Sum{}) || all.ledger.tracker.Len() != 0 {
		t.Errorf("rows %v, other %v, %d open", rows, other, all.ledger.tracker.Len())
	}
}
