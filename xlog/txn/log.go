package txn

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Log turns a run of consecutive records into events. It needs no knowledge of
// earlier records, so logs can be filled in parallel. The zero value is ready,
// and a *Log is a reader.Batch.
type Log struct {
	// NoBegins leaves out the Begin events. A tracker then holds only the
	// transactions that the caller asks it to, with [Tracker.Open].
	NoBegins bool

	events []Event
	lists  []xlog.XID // those of all the events
	prev   xlog.LSN   // the record before the first
	after  xlog.LSN   // one more than the last record's LSN, so that zero matches no record
	newest xlog.XID

	// begun finds a transaction's Begin by the low bits of its xid, which costs
	// far less than a map lookup for each record. If two transactions share a
	// slot, they only get more Begins.
	begun   [256]begin
	decoder rmgr.Decoder
}

type begin struct {
	xid   xlog.XID
	event int32
}

// Events returns the events so far, which are valid until Reset. The first is
// always a Gap, since a log cannot know what was read before it.
func (l *Log) Events() []Event { return l.events }

// BeginOf returns the index in Events of the Begin that covers a record that has
// just been added. It is zero if the record has no xid or ended its transaction.
// A caller can keep sums by this index, and add them to the transaction's value
// when [Tracker.Apply] comes to that event.
func (l *Log) BeginOf(r *xlog.Record) int {
	if slot := &l.begun[uint8(r.XID)]; slot.xid == r.XID {
		return int(slot.event)
	}
	return 0
}

// Newest returns the newest transaction that has a Begin, or zero.
func (l *Log) Newest() xlog.XID { return l.newest }

// Size returns about how many bytes the log holds.
func (l *Log) Size() int { return len(l.events)*int(unsafe.Sizeof(Event{})) + 4*len(l.lists) }

// Reset empties the log, and keeps NoBegins.
func (l *Log) Reset() { l.events, l.lists, l.after, l.newest = l.events[:0], l.lists[:0], 0, 0 }

// Add takes the next record. The only error is a [*rmgr.PayloadError], after
// which the log can still be used: a commit or an abort that cannot be decoded
// ends its transaction, but none of the subtransactions.
func (l *Log) Add(r *xlog.Record) error {
	if r.Prev+1 != l.after {
		l.addGap(r)
	}
	l.after = r.LSN + 1
	if slot := &l.begun[uint8(r.XID)]; !l.NoBegins && slot.xid != r.XID && r.XID != 0 {
		*slot = begin{r.XID, int32(len(l.events))}
		l.add(Begin, r, r.XID)
		if l.newest.Precedes(r.XID) || l.newest == 0 {
			l.newest = r.XID
		}
	}
	if r.Rmgr > xlog.RmgrStandby && r.TopXID == 0 {
		return nil // as for nearly every record
	}
	if at, plain := rmgr.PlainCommit(r); plain && r.TopXID == 0 {
		l.addLoneEnd(r, Committed).Time = at
		return nil
	}
	return l.addOther(r)
}

func (l *Log) addOther(r *xlog.Record) error {
	if r.TopXID != 0 {
		l.add(Assign, r, r.TopXID).list = l.keep(r.XID)
	}
	switch r.Rmgr {
	case xlog.RmgrTransaction:
		return l.addTransactionRecord(r)
	case xlog.RmgrXLOG, xlog.RmgrStandby:
		return l.addServerRecord(r)
	}
	return nil
}

// These opcodes of the Transaction resource manager have never changed.
const opcodeMask, opcodeCommit, opcodeAbort = 0x70, 0x00, 0x20

// add fills the event in where it lies, which is much faster than copying one there.
func (l *Log) add(kind Kind, r *xlog.Record, xid xlog.XID) *Event {
	n := len(l.events)
	if n == cap(l.events) {
		l.grow()
	}
	l.events = l.events[:n+1]
	e := &l.events[n]
	*e = Event{}
	e.Kind, e.XID, e.LSN = kind, xid, r.LSN
	return e
}

// grow reaches the size of a scan's batch in a few steps. Those of append are so small that
// they would leave five times as much garbage.
//
//go:noinline
func (l *Log) grow() { l.events = slices.Grow(l.events, min(3*len(l.events)+16, 1<<14)) }

// addBarrier adds an event after which each transaction needs a new Begin.
func (l *Log) addBarrier(kind Kind, r *xlog.Record, xid xlog.XID) *Event {
	clear(l.begun[:])
	return l.add(kind, r, xid)
}

// addGap is rare, and inlining it would cost every record some registers.
//
//go:noinline
func (l *Log) addGap(r *xlog.Record) {
	if len(l.events) == 0 {
		l.prev = r.Prev
	}
	l.addBarrier(Gap, r, 0)
}

// keep copies a list out of the decoder.
func (l *Log) keep(xids ...xlog.XID) listBounds {
	l.lists = append(l.lists, xids...)
	return listBounds{uint32(len(l.lists) - len(xids)), uint32(len(l.lists))}
}

func (l *Log) listOf(e *Event) []xlog.XID { return l.lists[e.list.start:e.list.end:e.list.end] }

func (l *Log) addTransactionRecord(r *xlog.Record) error {
	payload, err := l.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.TransactionEnd:
		if p.PreparedXID == 0 && len(p.Subxacts) == 0 {
			l.addLoneEnd(r, outcomeOf(p)).Time = p.Time
			break
		}
		e := l.add(End, r, cmp.Or(p.PreparedXID, r.XID))
		e.Outcome, e.Time, e.list = outcomeOf(p), p.Time, l.keep(p.Subxacts...)
		if p.PreparedXID != 0 {
			e.flags = endsPrepared
		}
		if slot := &l.begun[uint8(e.XID)]; slot.xid == e.XID {
			*slot = begin{}
		}
	case *rmgr.Assignment:
		l.add(Assign, r, p.Top).list = l.keep(p.Subxacts...)
	case *rmgr.Prepare:
		l.add(Prepare, r, p.XID).list = l.keep(p.Subxacts...)
	default:
		// The payload is malformed, or is that of a major that cannot be decoded. The
		// opcode must do, or every transaction of such a major would stay open.
		switch r.Info & opcodeMask {
		case opcodeCommit:
			l.addLoneEnd(r, Committed)
		case opcodeAbort:
			l.addLoneEnd(r, Aborted)
		}
	}
	return err
}

func outcomeOf(p *rmgr.TransactionEnd) Outcome {
	if p.Committed {
		return Committed
	}
	return Aborted
}

// addLoneEnd ends the record's own transaction, and no subtransaction with it.
func (l *Log) addLoneEnd(r *xlog.Record, outcome Outcome) *Event {
	var flags eventFlags
	if slot := &l.begun[uint8(r.XID)]; slot.xid == r.XID && r.XID != 0 {
		l.events[slot.event].flags, flags, *slot = paired, paired, begin{}
	}
	e := l.add(End, r, r.XID)
	e.Outcome, e.flags = outcome, flags
	return e
}

func (l *Log) addServerRecord(r *xlog.Record) error {
	switch rmgr.OpOf(r) {
	case rmgr.OpCheckpointShutdown: // which also ends crash recovery
		l.addBarrier(Restart, r, 0).flags = isShutdown
	case rmgr.OpEndOfRecovery:
		l.addBarrier(Restart, r, 0)
	case rmgr.OpRunningXacts:
		payload, err := l.decoder.Decode(r)
		if p, ok := payload.(*rmgr.RunningXacts); ok {
			l.addBarrier(Running, r, p.OldestRunning).list = l.keep(p.Next)
		}
		return err
	}
	return nil
}
