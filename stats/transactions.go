package stats

import (
	"cmp"
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// Transactions adds up records by top-level transaction. A subtransaction
// counts for its top transaction if a commit or abort lists it, or a record
// assigns it. One that was rolled back before either has a row of its own.
type Transactions struct {
	// Top, if positive, keeps only that many of the largest transactions, and so
	// bounds memory. Set it before the first record.
	Top int

	log    txn.Log // with runs, what has not yet been given to the ledger
	runs   []run
	none   Sum
	ledger *ledger // nil until it is first needed
}

// TransactionSum is the WAL of one transaction.
type TransactionSum struct {
	XID         xlog.XID
	First, Last xlog.LSN // where its first and last counted records start
	Outcome     Outcome
	Sum
}

func (t *TransactionSum) absorb(u *TransactionSum) {
	t.Sum = t.Plus(u.Sum)
	t.First, t.Last = min(cmp.Or(t.First, u.First), cmp.Or(u.First, t.First)), max(t.Last, u.Last)
}

// Outcome is how a transaction ended.
type Outcome uint8

// The outcomes of a transaction.
const (
	Unfinished Outcome = iota // still running where the records end, prepared, or lost in a crash
	Committed
	Aborted
)

func (o Outcome) String() string {
	switch o {
	case Committed:
		return "committed"
	case Aborted:
		return "aborted"
	default:
		return "unfinished"
	}
}

// run is the sum of consecutive records of one xid. Which transaction they count
// for may depend on earlier records, so a batch only lists its runs, and the
// ledger places them.
type run struct {
	TransactionSum
	before int // the index of the first event in the log that comes after it
}

// applyEvery bounds what waits for the ledger when Top is set.
const applyEvery = 1024

// Add counts a record.
func (t *Transactions) Add(r *xlog.Record) error {
	var s Sum
	s.add(r)
	t.note(r, s, r.LSN)
	return nil
}

// Skip notes what a record tells, and does not count it.
func (t *Transactions) Skip(r *xlog.Record) {
	if r.Rmgr == xlog.RmgrTransaction || r.Rmgr == xlog.RmgrStandby || r.TopXID != 0 {
		t.note(r, Sum{}, 0)
	}
}

func (t *Transactions) note(r *xlog.Record, s Sum, at xlog.LSN) {
	// Runs say when a transaction is at work, and unlike Begin events they do not
	// depend on where a batch starts.
	t.log.NoBegins = true
	before := len(t.log.Events())
	_ = t.log.Add(r) // a malformed payload still has its size
	sum := TransactionSum{XID: r.XID, First: at, Last: at, Sum: s}
	for _, e := range t.log.Events()[before:] {
		// COMMIT PREPARED and ASSIGNMENT count for the transaction that they name.
		if e.Kind == txn.End || e.Kind == txn.Assign {
			sum.XID = e.XID
		}
	}
	switch n := len(t.runs); {
	case sum.XID == 0:
		t.none = t.none.Plus(s)
	case n > 0 && t.runs[n-1].XID == sum.XID && t.runs[n-1].before == before:
		t.runs[n-1].absorb(&sum)
	default:
		t.runs = append(t.runs, run{sum, before})
	}
	if t.Top > 0 && t.waitingSize() >= applyEvery*runSize {
		t.applyEvents()
	}
}

const runSize = int(unsafe.Sizeof(run{}))

func (t *Transactions) waitingSize() int { return len(t.runs)*runSize + t.log.Size() }

// applyEvents gives the ledger all that is waiting.
func (t *Transactions) applyEvents() {
	if t.ledger == nil {
		t.ledger = newLedger(t.Top)
	}
	t.ledger.apply(&t.log, t.runs)
	t.log.Reset()
	t.runs = t.runs[:0]
}

// Append adds the sums of the records that follow t's. The later aggregate must
// be a plain batch: since its last Reset it has had only Add and Skip, with Top
// zero. Append panics on any other, which has forgotten what t needs.
func (t *Transactions) Append(later *Transactions) {
	if later.ledger != nil || later.Top > 0 {
		panic("stats: Transactions.Append of an aggregate that is not a plain batch")
	}
	t.applyEvents()
	t.ledger.apply(&later.log, later.runs)
	t.none = t.none.Plus(later.none)
}

// Reset empties t and keeps Top.
func (t *Transactions) Reset() {
	t.log.Reset()
	t.runs, t.none, t.ledger = t.runs[:0], Sum{}, nil
}

// Size returns about how many bytes t holds.
func (t *Transactions) Size() int {
	if t.ledger == nil {
		return t.waitingSize()
	}
	return t.waitingSize() + (t.ledger.tracker.Len()+len(t.ledger.ended))*runSize
}

// NoTransaction returns the sum of the records that belong to no transaction.
func (t *Transactions) NoTransaction() Sum { return t.none }

// Rows returns the transactions that have any WAL, largest first, and the sum
// of those that Top left out. With [Transactions.NoTransaction] they add up to
// all that was counted.
func (t *Transactions) Rows() (rows []TransactionSum, other Sum) {
	t.applyEvents()
	return t.ledger.rows()
}

// Unplaced returns how much of the other sum might belong to the rows. It is
// zero, and the rows are exact, unless Top is set and over 65,536 transactions
// were unfinished at once: then the smaller of those were given up.
func (t *Transactions) Unplaced() Sum {
	t.applyEvents()
	return t.ledger.unplaced
}
