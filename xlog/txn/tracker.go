package txn

import (
	"cmp"
	"iter"
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Transaction is an open transaction or subtransaction.
type Transaction[T any] struct {
	Value T // the caller's; it starts as zero

	XID      xlog.XID
	Top      xlog.XID // the top-level transaction of a subtransaction, once a record has named it
	First    xlog.LSN // its first record that was read; zero if none was
	Prepared bool

	held    bool   // the table has it
	partial bool   // it may have begun before the records read, and has outlived a restart
	stretch uint32 // the last one in which it wrote a record; see Tracker.stretch
}

// Ending is the end of a transaction.
type Ending[T any] struct {
	// Transaction is the one that ended. If the tracker did not hold it, it has
	// only its XID.
	Transaction[T]

	Outcome Outcome
	LSN     xlog.LSN       // of the commit or abort, or of the record that shows it to be Lost
	Time    rmgr.Timestamp // zero if it is Lost

	// Subxacts lists the subtransactions that end with it, and Subtransactions has
	// those of them that the tracker held. If a transaction is Lost, each of its
	// subtransactions has an ending of its own instead.
	Subxacts        []xlog.XID
	Subtransactions []*Transaction[T]

	// MayBeginEarlier says that some of the transaction's records may not have been
	// read. It is false only if a shutdown checkpoint or a list of running transactions
	// shows that it began after the first record read, and after the last gap.
	MayBeginEarlier bool
}

// Tracker follows transactions from their first record to their end. The zero
// value is ready. It is for one goroutine at a time, and must not be copied once
// it is in use. Its memory grows with the number of transactions and
// subtransactions that are open at once.
type Tracker[T any] struct {
	// OnEnd is called for each transaction that ends, after the tracker has let go
	// of it. The Ending and its slices are valid only during the call.
	OnEnd func(*Ending[T])

	// Merge, if set, adds a subtransaction's value to that of its top-level
	// transaction as soon as a record links the two. From then on the
	// subtransaction's xid stands for the top-level transaction, and if it is rolled
	// back there is no ending. This suits sums of what was written, whatever became
	// of it, and keeps memory level through a transaction with many savepoints.
	Merge func(top, sub *T)

	open    table[T]
	parents parents
	ending  Ending[T] // reused
	after   xlog.LSN  // as in the last log applied
	log     *Log      // for Add

	// stretch numbers the runs of records between gaps, from 1.
	stretch uint32
	// Every transaction from firstWhole on began within this stretch. It is zero
	// until a list of running transactions gives the next xid. allWhole is set once
	// the older ones are known to be over.
	firstWhole xlog.XID
	allWhole   bool
}

// Add applies the next record, and returns the open transaction that wrote it.
// That is nil if the record has no xid, or if it ended the transaction. The error
// is that of [Log.Add], and the tracker can still be used after it.
func (t *Tracker[T]) Add(r *xlog.Record) (*Transaction[T], error) {
	if t.log == nil {
		t.log = new(Log)
	}
	t.log.Reset()
	err := t.log.Add(r)
	t.Apply(t.log, nil)
	if r.XID == 0 {
		return nil, err
	}
	return t.Find(r.XID), err
}

// Apply applies a log's events. Logs must come in the order of their records. If
// before is not nil, it is called ahead of each event, with the event's index in
// [Log.Events]: that is the place for the caller to catch up with what else its
// batch holds. The Gap that opens a log is left out if no record is missing.
func (t *Tracker[T]) Apply(l *Log, before func(i int, e *Event)) {
	if len(l.events) == 0 {
		return
	}
	first := 0
	if t.stretch > 0 && l.prev+1 == t.after {
		first = 1
	}
	// If the caller only wants to know what is open, a transaction that began and ended
	// within the log need not pass through the table.
	unobserved := before == nil && t.OnEnd == nil && t.Merge == nil
	events := l.events
	for i := first; i < len(events); i++ {
		if unobserved {
			if i += t.open.passing(events[i:]); i == len(events) {
				break
			}
		}
		e := &events[i]
		if before != nil {
			before(i, e)
		}
		switch e.Kind {
		case Begin:
			tx := t.Open(e.XID)
			if tx.stretch = t.stretch; tx.First == 0 {
				tx.First = e.LSN
			}
		case End:
			t.end(e, l.listOf(e))
		default:
			t.applyOther(e, l.listOf(e))
		}
	}
	t.after = l.after
}

// Find returns an open transaction, or nil. The pointer is valid until the
// transaction ends.
func (t *Tracker[T]) Find(xid xlog.XID) *Transaction[T] {
	tx := t.open.find(xid)
	if tx == nil && t.parents.newer != nil {
		if top := t.parents.of(xid); top != 0 {
			return t.open.find(top)
		}
	}
	return tx
}

// Open is Find, but starts to hold a transaction that the tracker does not have.
func (t *Tracker[T]) Open(xid xlog.XID) *Transaction[T] {
	if tx := t.Find(xid); tx != nil {
		return tx
	}
	return t.open.add(xid)
}

// Forget lets go of a transaction without ending it. Should it write again, it
// starts afresh. Forget may be called while ranging over All.
func (t *Tracker[T]) Forget(xid xlog.XID) {
	if tx := t.open.find(xid); tx != nil {
		t.open.remove(tx)
	}
}

// Len returns how many transactions and subtransactions are open.
func (t *Tracker[T]) Len() int { return t.open.count }

// All iterates over the open transactions and subtransactions, in no fixed order.
func (t *Tracker[T]) All() iter.Seq[*Transaction[T]] { return t.open.all }

func (t *Tracker[T]) applyOther(e *Event, list []xlog.XID) {
	switch e.Kind {
	case Assign:
		t.assign(e.XID, list)
	case Prepare:
		t.prepare(e.XID, list)
	case Running:
		t.firstWhole = cmp.Or(t.firstWhole, list[0])
		t.allWhole = t.allWhole || !e.XID.Precedes(t.firstWhole)
		t.lose(e.LSN, func(tx *Transaction[T]) bool { return tx.XID.Precedes(e.XID) })
	case Restart:
		t.restart(e)
	case Gap:
		t.stretch++
		t.firstWhole, t.allWhole = 0, false
	}
}

// assign links subtransactions to their top-level transaction. An ASSIGNMENT
// record also lists those that have already rolled back, so it opens none.
func (t *Tracker[T]) assign(top xlog.XID, subxacts []xlog.XID) {
	if t.Merge != nil {
		t.merge(t.Open(top), subxacts)
		for _, xid := range subxacts {
			t.parents.add(xid, top)
		}
		return
	}
	for _, xid := range subxacts {
		if sub := t.open.find(xid); sub != nil {
			sub.Top = top
		}
	}
}

func (t *Tracker[T]) merge(top *Transaction[T], subxacts []xlog.XID) {
	for _, xid := range subxacts {
		if sub := t.open.find(xid); sub != nil && sub != top {
			t.Merge(&top.Value, &sub.Value)
			if top.First == 0 || sub.First != 0 && sub.First < top.First {
				top.First = sub.First
			}
			top.stretch = max(top.stretch, sub.stretch)
			t.open.remove(sub)
		}
	}
}

// prepare lets a transaction and its subtransactions outlive a restart.
func (t *Tracker[T]) prepare(top xlog.XID, subxacts []xlog.XID) {
	if tx := t.open.find(top); tx != nil {
		tx.Prepared = true
	}
	for _, xid := range subxacts {
		if sub := t.open.find(xid); sub != nil {
			sub.Top, sub.Prepared = top, true
		}
	}
}

func (t *Tracker[T]) end(e *Event, subxacts []xlog.XID) {
	if t.Merge != nil {
		top := t.Open(e.XID)
		if t.merge(top, subxacts); top.XID != e.XID {
			return // a subtransaction that was merged is rolled back
		}
	}
	ending := t.take(e.XID, e.Outcome, e.LSN)
	ending.Time, ending.Subxacts = e.Time, subxacts
	if e.flags&endsPrepared != 0 && ending.First == 0 { // not even its PREPARE was read
		ending.MayBeginEarlier = true
	}
	ending.Subtransactions = slices.Grow(ending.Subtransactions, min(len(subxacts), t.Len()))
	for _, xid := range subxacts {
		if sub := t.open.find(xid); sub != nil {
			sub.Top = e.XID
			ending.Subtransactions = append(ending.Subtransactions, t.open.release(sub))
		}
	}
	t.report(ending)
}

// restart ends what cannot outlive a restart. What does outlive it keeps the doubt
// about its beginning, which a shutdown checkpoint removes for all later transactions.
func (t *Tracker[T]) restart(e *Event) {
	t.lose(e.LSN, func(tx *Transaction[T]) bool { return !tx.Prepared && tx.stretch == t.stretch })
	for tx := range t.open.all {
		tx.partial = t.mayBeginEarlier(tx)
	}
	t.allWhole = t.allWhole || e.flags&isShutdown != 0
}

func (t *Tracker[T]) mayBeginEarlier(tx *Transaction[T]) bool {
	beganInStretch := t.firstWhole != 0 && !tx.XID.Precedes(t.firstWhole)
	return tx.partial || !t.allWhole && !beganInStretch
}

// lose ends the transactions that are over, oldest first.
func (t *Tracker[T]) lose(at xlog.LSN, isOver func(*Transaction[T]) bool) {
	var lost []xlog.XID
	for tx := range t.open.all {
		if isOver(tx) {
			lost = append(lost, tx.XID)
		}
	}
	slices.SortFunc(lost, xlog.XID.Compare)
	for _, xid := range lost {
		t.report(t.take(xid, Lost, at))
	}
}

// take moves a transaction from the table to the ending.
func (t *Tracker[T]) take(xid xlog.XID, outcome Outcome, at xlog.LSN) *Ending[T] {
	e := &t.ending
	if tx := t.open.find(xid); tx != nil {
		e.Transaction = *tx
		t.open.remove(tx)
	} else {
		e.Transaction = Transaction[T]{XID: xid}
	}
	e.Outcome, e.LSN, e.Time, e.Subxacts = outcome, at, 0, nil
	e.MayBeginEarlier = t.mayBeginEarlier(&e.Transaction)
	return e
}

func (t *Tracker[T]) report(e *Ending[T]) {
	if t.OnEnd != nil {
		t.OnEnd(e)
	}
	e.Subtransactions = nil // one huge list should not be kept for ever
}
