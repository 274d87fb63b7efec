package txn

import (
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

	events     []Event
	subxacts   []xlog.XID // backs the events' lists
	prev, last xlog.LSN   // the record before the first, and the last record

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

// Size returns about how many bytes the log holds.
func (l *Log) Size() int { return len(l.events)*int(unsafe.Sizeof(Event{})) + 4*len(l.subxacts) }

// Reset empties the log, and keeps NoBegins.
func (l *Log) Reset() { l.events, l.subxacts = l.events[:0], l.subxacts[:0] }

// Add takes the next record. The only error is a [*rmgr.PayloadError], after
// which the log can still be used: a commit or an abort that cannot be decoded
// ends its transaction, but none of the subtransactions.
func (l *Log) Add(r *xlog.Record) error {
	if r.Prev != l.last || len(l.events) == 0 {
		l.addGap(r)
	}
	l.last = r.LSN
	if slot := &l.begun[uint8(r.XID)]; slot.xid != r.XID && r.XID != 0 && !l.NoBegins {
		*slot = begin{r.XID, int32(len(l.events))}
		l.add(Begin, r, r.XID)
	}
	if r.TopXID != 0 {
		l.add(Assign, r, r.TopXID).Subxacts = l.keep(r.XID)
	}
	switch r.Rmgr {
	case xlog.RmgrTransaction:
		return l.addTransactionRecord(r)
	case xlog.RmgrXLOG, xlog.RmgrStandby:
		return l.addServerRecord(r)
	}
	return nil
}

func (l *Log) add(kind Kind, r *xlog.Record, xid xlog.XID) *Event {
	l.events = append(l.events, Event{Kind: kind, XID: xid, LSN: r.LSN})
	return &l.events[len(l.events)-1]
}

// addBarrier adds an event after which each transaction needs a new Begin.
func (l *Log) addBarrier(kind Kind, r *xlog.Record, xid xlog.XID) *Event {
	clear(l.begun[:])
	return l.add(kind, r, xid)
}

func (l *Log) addGap(r *xlog.Record) {
	if len(l.events) == 0 {
		l.prev = r.Prev
	}
	l.addBarrier(Gap, r, 0)
}

// keep copies a list out of the decoder.
func (l *Log) keep(xids ...xlog.XID) []xlog.XID {
	if len(xids) == 0 {
		return nil
	}
	l.subxacts = append(l.subxacts, xids...)
	return slices.Clip(l.subxacts[len(l.subxacts)-len(xids):])
}

func (l *Log) addTransactionRecord(r *xlog.Record) error {
	payload, err := l.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.TransactionEnd:
		e := l.addEnd(r, p.Committed)
		e.Time, e.Subxacts = p.Time, l.keep(p.Subxacts...)
		if p.PreparedXID != 0 {
			e.XID, e.prepared = p.PreparedXID, true
		}
	case *rmgr.Assignment:
		l.add(Assign, r, p.Top).Subxacts = l.keep(p.Subxacts...)
	case *rmgr.Prepare:
		l.add(Prepare, r, p.XID).Subxacts = l.keep(p.Subxacts...)
	default:
		// The payload is malformed, or is that of a major that cannot be decoded.
		// These opcodes have never changed, and without them every transaction of
		// such a major would stay open.
		const opcodeMask, commit, abort = 0x70, 0x00, 0x20
		if opcode := r.Info & opcodeMask; opcode == commit || opcode == abort {
			l.addEnd(r, opcode == commit)
		}
	}
	return err
}

func (l *Log) addEnd(r *xlog.Record, committed bool) *Event {
	if slot := &l.begun[uint8(r.XID)]; slot.xid == r.XID {
		*slot = begin{}
	}
	e := l.add(End, r, r.XID)
	if e.Outcome = Aborted; committed {
		e.Outcome = Committed
	}
	return e
}

func (l *Log) addServerRecord(r *xlog.Record) error {
	switch op := rmgr.OpOf(r); op {
	case rmgr.OpCheckpointShutdown, rmgr.OpEndOfRecovery: // crash recovery ends with the first of these too
		l.addBarrier(Restart, r, 0).shutdown = op == rmgr.OpCheckpointShutdown
	case rmgr.OpRunningXacts:
		payload, err := l.decoder.Decode(r)
		if p, ok := payload.(*rmgr.RunningXacts); ok {
			l.addBarrier(Running, r, p.OldestRunning).next = p.Next
		}
		return err
	}
	return nil
}
