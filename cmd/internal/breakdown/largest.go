package breakdown

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// This file finds the largest transaction. Every report does so, and stats.Transactions
// would halve the speed of most. Here a record costs one addition, and a transaction that
// ends in the batch where it began costs no map lookup.

// sizeBatch adds up the bytes of each xid in a run of records.
type sizeBatch struct {
	slots    [256]xidBytes // by the low bits of the xid
	events   []sizeEvent
	subxacts []xlog.XID // those of all the events
}

type xidBytes struct {
	xid   xlog.XID
	bytes int64
}

// sizeEvent is more bytes of an xid, and perhaps its end.
type sizeEvent struct {
	bytes    int64
	xid      xlog.XID
	subxacts int32 // how many end with it, or goesOn
}

const goesOn = -1

func (b *sizeBatch) size() int { return 16*len(b.events) + 4*len(b.subxacts) }

func (b *sizeBatch) reset() {
	clear(b.slots[:])
	b.events, b.subxacts = b.events[:0], b.subxacts[:0]
}

func (b *sizeBatch) add(r *xlog.Record) {
	slot := &b.slots[uint8(r.XID)]
	if slot.xid != r.XID {
		b.replace(slot, r.XID)
	}
	slot.bytes += int64(len(r.Raw))
}

func (b *sizeBatch) replace(slot *xidBytes, xid xlog.XID) {
	if slot.xid != 0 {
		b.events = append(b.events, sizeEvent{slot.bytes, slot.xid, goesOn})
	}
	*slot = xidBytes{xid: xid}
}

func (b *sizeBatch) take(xid xlog.XID) (bytes int64) {
	if slot := &b.slots[uint8(xid)]; slot.xid == xid {
		bytes, *slot = slot.bytes, xidBytes{}
	}
	return bytes
}

// end takes any record of the Transaction resource manager.
func (b *sizeBatch) end(r *xlog.Record, decoder *rmgr.Decoder) {
	if _, plain := rmgr.PlainCommit(r); plain {
		b.events = append(b.events, sizeEvent{b.take(r.XID), r.XID, 0})
		return
	}
	payload, _ := decoder.Decode(r) // the scan reports a malformed one
	if p, ok := payload.(*rmgr.TransactionEnd); ok {
		xid := cmp.Or(p.PreparedXID, r.XID)
		e := sizeEvent{b.take(xid), xid, int32(len(p.Subxacts))}
		for _, sub := range p.Subxacts {
			e.bytes += b.take(sub)
		}
		b.events, b.subxacts = append(b.events, e), append(b.subxacts, p.Subxacts...)
	}
}

// transactionSizes takes the batches in order.
type transactionSizes struct {
	open   map[xlog.XID]int64
	newest xlog.XID // that has been in open
	ended  xidBytes // the largest
}

func (t *transactionSizes) append(b *sizeBatch) {
	for i := range b.slots {
		b.replace(&b.slots[i], 0)
	}
	subxacts := b.subxacts
	for _, e := range b.events {
		if e.subxacts == goesOn {
			t.add(e.xid, e.bytes)
			continue
		}
		e.bytes += t.take(e.xid)
		for _, sub := range subxacts[:e.subxacts] {
			e.bytes += t.take(sub)
		}
		if subxacts = subxacts[e.subxacts:]; e.bytes > t.ended.bytes && e.xid != 0 {
			t.ended = xidBytes{e.xid, e.bytes}
		}
	}
}

func (t *transactionSizes) add(xid xlog.XID, bytes int64) {
	if t.open == nil {
		t.open = map[xlog.XID]int64{}
	}
	if len(t.open) == 0 || t.newest.Precedes(xid) {
		t.newest = xid
	}
	t.open[xid] += bytes
}

func (t *transactionSizes) take(xid xlog.XID) (bytes int64) {
	if !t.newest.Precedes(xid) {
		bytes = t.open[xid]
		delete(t.open, xid)
	}
	return bytes
}

// largest counts the subtransactions of a transaction only if it has ended.
func (t *transactionSizes) largest() xidBytes {
	var open xidBytes
	for xid, bytes := range t.open {
		if bytes > open.bytes || bytes == open.bytes && xid < open.xid {
			open = xidBytes{xid, bytes}
		}
	}
	if open.bytes > t.ended.bytes {
		return open
	}
	return t.ended
}
