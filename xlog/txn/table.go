package txn

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
)

// table holds the open transactions. Nearly all of them are brief, and pass
// through a slot without the cost of a map or an allocation. A transaction never
// moves, so a pointer to it is good until it is removed.
type table[T any] struct {
	slots    [1024]Transaction[T]         // by the low bits of the xid
	overflow map[xlog.XID]*Transaction[T] // those whose slot was taken
	count    int
}

func (t *table[T]) slot(xid xlog.XID) *Transaction[T] { return &t.slots[xid%xlog.XID(len(t.slots))] }

func (t *table[T]) find(xid xlog.XID) *Transaction[T] {
	if tx := t.slot(xid); tx.XID == xid && tx.held {
		return tx
	}
	if len(t.overflow) == 0 {
		return nil
	}
	return t.overflow[xid]
}

// add makes a transaction that the table does not have.
func (t *table[T]) add(xid xlog.XID) *Transaction[T] {
	tx := t.slot(xid)
	if tx.held {
		if t.overflow == nil {
			t.overflow = map[xlog.XID]*Transaction[T]{}
		}
		tx = new(Transaction[T])
		t.overflow[xid] = tx
	}
	tx.XID, tx.held = xid, true
	t.count++
	return tx
}

// passing returns how many of the first events belong to transactions that the table does
// not have, and that begin and end within their log.
func (t *table[T]) passing(events []Event) int {
	if len(t.overflow) > 0 {
		return 0 // it is only a shortcut, and this is rare
	}
	for i := range events {
		if e := &events[i]; e.flags != paired || t.slot(e.XID).XID == e.XID {
			return i
		}
	}
	return len(events)
}

func (t *table[T]) remove(tx *Transaction[T]) {
	if tx != t.slot(tx.XID) {
		delete(t.overflow, tx.XID)
	}
	*tx = Transaction[T]{}
	t.count--
}

// release is remove, but returns the transaction as it was.
func (t *table[T]) release(tx *Transaction[T]) *Transaction[T] {
	if tx != t.slot(tx.XID) {
		delete(t.overflow, tx.XID)
		t.count--
		return tx
	}
	released := *tx
	t.remove(tx)
	return &released
}

func (t *table[T]) all(yield func(*Transaction[T]) bool) {
	for i := 0; i < len(t.slots) && t.count > 0; i++ {
		if tx := &t.slots[i]; tx.held && !yield(tx) {
			return
		}
	}
	for _, tx := range t.overflow {
		if !yield(tx) {
			return
		}
	}
}

// parentsPerGeneration is how many subtransactions' parents are sure to be
// remembered. A commit lists its subtransactions again, so only one that goes on
// writing or rolls back after so many newer ones needs an older entry.
const parentsPerGeneration = 1 << 16

// parents remembers the top-level transaction of recent subtransactions that were
// merged into it. When the newer map is full, the older is dropped.
type parents struct{ newer, older map[xlog.XID]xlog.XID }

func (p *parents) add(sub, top xlog.XID) {
	if p.newer == nil || len(p.newer) >= parentsPerGeneration {
		p.newer, p.older = map[xlog.XID]xlog.XID{}, p.newer
	}
	p.newer[sub] = top
}

func (p *parents) of(sub xlog.XID) xlog.XID { return cmp.Or(p.newer[sub], p.older[sub]) }
