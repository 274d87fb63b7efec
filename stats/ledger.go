package stats

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/xlog/txn"
)

// maxOpen is far above any max_connections. Only subtransactions that no record
// assigns, as with wal_level minimal, reach it.
const maxOpen = 1 << 16

// ledger adds up each transaction from its first record to its end. It sees every
// run and event in order, so no division into batches can change what it holds.
type ledger struct {
	top             int
	tracker         txn.Tracker[TransactionSum]
	ended           []TransactionSum
	floor           int64 // the least that can still be among the top
	other, unplaced Sum
}

func newLedger(top int) *ledger {
	l := &ledger{top: top}
	l.tracker.Merge = (*TransactionSum).absorb
	l.tracker.OnEnd = func(e *txn.Ending[TransactionSum]) {
		e.Value.XID = e.XID
		switch e.Outcome {
		case txn.Committed:
			e.Value.Outcome = Committed
		case txn.Aborted:
			e.Value.Outcome = Aborted
		}
		l.keep(&e.Value)
	}
	return l
}

func (l *ledger) apply(log *txn.Log, runs []run) {
	countBefore := func(event int, _ *txn.Event) {
		for ; len(runs) > 0 && runs[0].before <= event; runs = runs[1:] {
			l.count(&runs[0].TransactionSum)
		}
	}
	l.tracker.Apply(log, countBefore)
	countBefore(len(log.Events()), nil)
}

func (l *ledger) count(run *TransactionSum) {
	tx := l.tracker.Find(run.XID)
	if tx == nil {
		if l.top > 0 && l.tracker.Len() >= maxOpen {
			l.giveUpSmaller()
		}
		tx = l.tracker.Open(run.XID)
	}
	tx.Value.absorb(run)
}

func (l *ledger) keep(t *TransactionSum) {
	if t.Records == 0 || t.Bytes() < l.floor {
		l.other = l.other.Plus(t.Sum)
		return
	}
	l.ended = append(l.ended, *t)
	if l.top > 0 && len(l.ended)/2 >= max(l.top, 128) {
		l.ended, l.other = l.largest(l.ended)
		l.floor = l.ended[l.top-1].Bytes()
	}
}

// giveUpSmaller stops following the smaller half of the open transactions.
func (l *ledger) giveUpSmaller() {
	open := l.appendOpen(make([]TransactionSum, 0, l.tracker.Len()))
	slices.SortFunc(open, largerFirst)
	for _, t := range open[len(open)/2:] {
		l.other, l.unplaced = l.other.Plus(t.Sum), l.unplaced.Plus(t.Sum)
		l.tracker.Forget(t.XID)
	}
}

func (l *ledger) appendOpen(dst []TransactionSum) []TransactionSum {
	for tx := range l.tracker.All() {
		tx.Value.XID = tx.XID
		dst = append(dst, tx.Value)
	}
	return dst
}

// largest sorts rows, and returns the top of them and the other sum with the rest added.
func (l *ledger) largest(rows []TransactionSum) (top []TransactionSum, other Sum) {
	slices.SortFunc(rows, largerFirst)
	if other = l.other; l.top <= 0 || len(rows) <= l.top {
		return rows, other
	}
	for _, t := range rows[l.top:] {
		other = other.Plus(t.Sum)
	}
	return rows[:l.top], other
}

func largerFirst(a, b TransactionSum) int {
	return cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(a.First, b.First), cmp.Compare(a.XID, b.XID))
}

func (l *ledger) rows() ([]TransactionSum, Sum) {
	rows := l.appendOpen(slices.Clone(l.ended))
	rows = slices.DeleteFunc(rows, func(t TransactionSum) bool { return t.Records == 0 })
	return l.largest(rows)
}
