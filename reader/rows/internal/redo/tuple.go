package redo

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// tuple is a tuple within its page. It is at least as long as its header says.
type tuple []byte

// The offsets of a tuple's header fields.
const (
	xminAt       = 0
	xmaxAt       = 4
	commandAt    = 8
	ctidAt       = 12
	infoMask2At  = 18
	infoMaskAt   = 20
	headerSizeAt = 22
)

const (
	// moved is set only by the VACUUM FULL of releases before 9.0.
	moved    uint16 = 0xC000
	xmaxBits        = rmgr.TupleXmaxCommitted | rmgr.TupleXmaxInvalid | rmgr.TupleXmaxIsMulti |
		rmgr.TupleXmaxExclLock | rmgr.TupleXmaxKeyShrLock | rmgr.TupleXmaxLockOnly
)

// movedPartition is the ctid of a row that an update has moved to another partition.
var movedPartition = xlog.TID{Block: 0xFFFFFFFF, Offset: 0xFFFD}

// logged returns the tuple in the form that records have. It is zero for nil.
func (t tuple) logged() rmgr.HeapTuple {
	if t == nil {
		return rmgr.HeapTuple{}
	}
	return rmgr.HeapTuple{
		InfoMask2: le.Uint16(t[infoMask2At:]), InfoMask: le.Uint16(t[infoMaskAt:]),
		HeaderSize: t[headerSizeAt], Data: t[rmgr.TupleHeaderSize:],
	}
}

func (t tuple) columns() []byte { return t[t[headerSizeAt]:] }

func (t tuple) setXID(at int, xid xlog.XID) { le.PutUint32(t[at:], uint32(xid)) }

func (t tuple) setCTID(tid xlog.TID) {
	le.PutUint16(t[ctidAt:], uint16(tid.Block>>16))
	le.PutUint16(t[ctidAt+2:], uint16(tid.Block))
	le.PutUint16(t[ctidAt+4:], tid.Offset)
}

func (t tuple) setBits(at int, bits uint16, on bool) {
	mask := le.Uint16(t[at:]) &^ bits
	if on {
		mask |= bits
	}
	le.PutUint16(t[at:], mask)
}

// clearCommand stands in for setting the command id, which WAL does not have.
func (t tuple) clearCommand() {
	le.PutUint32(t[commandAt:], 0)
	t.setBits(infoMaskAt, rmgr.TupleComboCID, false)
}

// setHeader writes the header of a tuple that has just been inserted.
func (t tuple) setHeader(from *rmgr.HeapTuple, xmin, xmax xlog.XID, self xlog.TID) {
	t.setXID(xminAt, xmin)
	t.setXID(xmaxAt, xmax)
	t.setCTID(self)
	le.PutUint16(t[infoMask2At:], from.InfoMask2)
	le.PutUint16(t[infoMaskAt:], from.InfoMask)
	t[headerSizeAt] = from.HeaderSize
	t.clearCommand()
}

// setHolder records who has deleted, updated or locked the tuple, and in what way.
func (t tuple) setHolder(xmax xlog.XID, how rmgr.InfoBits) {
	mask := le.Uint16(t[infoMaskAt:]) &^ (xmaxBits | moved)
	le.PutUint16(t[infoMaskAt:], mask|holderBits[how&15])
	t.setBits(infoMask2At, rmgr.TupleKeysUpdated, how&rmgr.InfoKeysUpdated != 0)
	t.setXID(xmaxAt, xmax)
}

// holderBits gives the bits of t_infomask for the lower four of rmgr.InfoBits.
var holderBits = func() (masks [16]uint16) {
	for how := range masks {
		for i, bit := range [...]uint16{rmgr.TupleXmaxIsMulti, rmgr.TupleXmaxLockOnly, rmgr.TupleXmaxExclLock, rmgr.TupleXmaxKeyShrLock} {
			if how>>i&1 != 0 {
				masks[how] |= bit
			}
		}
	}
	return masks
}()

// supersede ends a row version. next is its successor, or else its own position.
func (t tuple) supersede(xmax xlog.XID, how rmgr.InfoBits, next xlog.TID, hot bool) {
	t.setHolder(xmax, how)
	t.setBits(infoMask2At, rmgr.TupleHotUpdated, hot)
	t.setCTID(next)
	t.clearCommand()
}

func (t tuple) freeze(plan *rmgr.FreezePlan) {
	// In a moved tuple, the command id's place holds the xid of the VACUUM that moved it.
	const freezeMover, invalidateMover, frozenXID = 0x02, 0x04, 2
	if plan.Flags&freezeMover != 0 {
		t.setXID(commandAt, frozenXID)
	}
	if plan.Flags&invalidateMover != 0 {
		t.setXID(commandAt, 0)
	}
	t.setXID(xmaxAt, plan.Xmax)
	le.PutUint16(t[infoMask2At:], plan.InfoMask2)
	le.PutUint16(t[infoMaskAt:], plan.InfoMask)
}
