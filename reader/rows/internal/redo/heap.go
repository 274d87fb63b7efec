package redo

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Change is what a record does to one row.
type Change struct {
	Op             Op
	File           xlog.Relation
	OldTID, NewTID xlog.TID
	// A tuple's Data is nil if it is not known.
	Old, New rmgr.HeapTuple
	// Flattened means that Old is the record's own, as with REPLICA IDENTITY FULL. It has
	// every value in line.
	Flattened bool
	// Malformed means that the record cannot be decoded, so that only Op and File are known.
	Malformed bool
}

// Op is a kind of change.
type Op uint8

// The kinds of change.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Speculate is the insert of INSERT ... ON CONFLICT. It stands unless a Cancel follows.
	Speculate
	Cancel
)

// OpOf returns what a record does to rows, by its type alone, or zero.
func OpOf(r *xlog.Record) Op {
	if r.Rmgr != xlog.RmgrHeap && r.Rmgr != xlog.RmgrHeap2 {
		return 0
	}
	switch rmgr.OpOf(r) {
	case rmgr.OpHeapInsert, rmgr.OpHeapInsertInit, rmgr.OpHeapMultiInsert, rmgr.OpHeapMultiInsertInit:
		return Insert
	case rmgr.OpHeapUpdate, rmgr.OpHeapUpdateInit, rmgr.OpHeapHotUpdate, rmgr.OpHeapHotUpdateInit:
		return Update
	case rmgr.OpHeapDelete:
		return Delete
	}
	return 0
}

func (p *Pages) applyHeap(r *xlog.Record) {
	payload, err := p.decoder.Decode(r)
	if _, isVisible := payload.(*rmgr.HeapVisible); isVisible {
		p.setAllVisible(r.Block(1)) // block 0 is the visibility map
		return
	}
	first := r.Block(0)
	if err != nil || !isOfTable(first) {
		p.takeImages(r)
		if op := OpOf(r); op != 0 && isOfTable(first) {
			p.report(Change{Op: op, File: first.Relation, Malformed: true})
		}
		return
	}
	if update, ok := payload.(*rmgr.HeapUpdate); ok {
		p.update(update)
		return
	}
	if prune, ok := payload.(*rmgr.HeapPruneFreeze); ok && onlySetsAllVisible(prune, first) {
		p.setAllVisible(first)
		return
	}
	v := p.visit(first)
	var fits bool
	switch payload := payload.(type) {
	case *rmgr.HeapInsert:
		fits = p.insert(&v, payload.Offset, &payload.Tuple, payload.Flags)
	case *rmgr.HeapMultiInsert:
		fits = p.multiInsert(&v, payload)
	case *rmgr.HeapDelete:
		fits = p.delete(&v, payload)
	default:
		fits = v.replays() && p.maintain(&v, payload)
	}
	p.leave(&v, fits)
}

func (p *Pages) report(c Change) {
	if p.OnChange != nil {
		p.change = c
		p.OnChange(&p.change)
	}
}

// sound returns a record's tuple, or zero if its header's size is impossible.
func sound(t *rmgr.HeapTuple) rmgr.HeapTuple {
	if t.Columns() == nil {
		return rmgr.HeapTuple{}
	}
	return *t
}

func (p *Pages) insert(v *visit, offset uint16, logged *rmgr.HeapTuple, flags rmgr.InsertFlags) (fits bool) {
	c := Change{Op: Insert, File: v.block.Relation, NewTID: v.tid(offset), New: sound(logged)}
	if flags&rmgr.InsertIsSpeculative != 0 {
		c.Op = Speculate
	}
	if v.effect == Imaged && c.New.Data == nil {
		c.New = v.tuple(offset).logged()
	}
	c.Malformed = c.New.Data == nil
	p.report(c)
	if !v.replays() || c.Malformed {
		return false
	}
	t := v.page.add(offset, rmgr.TupleHeaderSize+len(logged.Data))
	if t == nil {
		return false
	}
	t.setHeader(logged, p.record.XID, 0, c.NewTID)
	copy(t[rmgr.TupleHeaderSize:], logged.Data)
	if flags&(rmgr.InsertAllVisibleCleared|rmgr.InsertAllFrozenSet) != 0 {
		v.page.setFlag(allVisible, flags&rmgr.InsertAllFrozenSet != 0)
	}
	return true
}

func (p *Pages) multiInsert(v *visit, m *rmgr.HeapMultiInsert) (fits bool) {
	if len(m.Offsets) > page.MaxTuples {
		p.report(Change{Op: Insert, File: v.block.Relation, Malformed: true})
		return false
	}
	fits = true
	for i, offset := range m.Offsets {
		var logged rmgr.HeapTuple
		if i < len(m.Tuples) {
			logged = m.Tuples[i]
		}
		fits = p.insert(v, offset, &logged, m.Flags&^rmgr.InsertIsSpeculative) && fits
	}
	return fits
}

func (p *Pages) delete(v *visit, d *rmgr.HeapDelete) (fits bool) {
	t := v.tuple(d.Offset)
	c := Change{Op: Delete, File: v.block.Relation, OldTID: v.tid(d.Offset), Old: t.logged()}
	if t == nil && d.Flags&rmgr.DeleteContainsOldTuple != 0 {
		c.Old, c.Flattened = sound(&d.OldTuple), true
	}
	if d.Flags&rmgr.DeleteIsSuper != 0 {
		c.Op = Cancel
	}
	p.report(c)
	if !v.replays() || t == nil {
		return false
	}
	switch {
	case c.Op == Cancel:
		t.supersede(xlog.XID(le.Uint32(t[xmaxAt:])), d.InfoBits, c.OldTID, false)
		t.setXID(xminAt, 0)
	case d.Flags&rmgr.DeleteIsPartitionMove != 0:
		t.supersede(d.Xmax, d.InfoBits, movedPartition, false)
	default:
		t.supersede(d.Xmax, d.InfoBits, c.OldTID, false)
	}
	v.page.setPrunable(p.record.XID)
	if d.Flags&rmgr.DeleteAllVisibleCleared != 0 {
		v.page.setFlag(allVisible, false)
	}
	return true
}

func (p *Pages) update(u *rmgr.HeapUpdate) {
	r := p.record
	newBlock, oldBlock := r.Block(0), r.Block(1)
	samePage := !isOfTable(oldBlock) || oldBlock.Number == newBlock.Number && oldBlock.Relation == newBlock.Relation
	to := p.visit(newBlock)
	from := to
	if !samePage {
		from = p.visit(oldBlock)
	}
	c := Change{Op: Update, File: newBlock.Relation, OldTID: from.tid(u.OldOffset), NewTID: to.tid(u.NewOffset)}

	old := from.tuple(u.OldOffset)
	if c.Old = old.logged(); old == nil && u.Flags&rmgr.UpdateContainsOldTuple != 0 {
		c.Old, c.Flattened = sound(&u.OldTuple), true
	}
	if old != nil && from.replays() {
		op := rmgr.OpOf(r)
		old.supersede(u.OldXmax, u.OldInfoBits, c.NewTID, op == rmgr.OpHeapHotUpdate || op == rmgr.OpHeapHotUpdateInit)
		from.page.setPrunable(r.XID)
		if u.Flags&rmgr.UpdateOldAllVisibleCleared != 0 {
			from.page.setFlag(allVisible, false)
		}
	}

	var added tuple
	if to.replays() {
		added = p.addVersion(&to, u, old)
	} else {
		added = to.tuple(u.NewOffset)
	}
	if c.New = added.logged(); added == nil && u.Prefix == 0 && u.Suffix == 0 {
		c.New = sound(&u.Tuple)
	}
	if samePage && to.replays() && (old == nil || added == nil) {
		// The page is not what the server had, so nothing that was read from it counts.
		c.Old = rmgr.HeapTuple{}
		if u.Prefix != 0 || u.Suffix != 0 {
			c.New = rmgr.HeapTuple{}
		}
	}
	p.report(c)

	if !samePage {
		p.leave(&from, old != nil)
	}
	p.leave(&to, added != nil && (old != nil || !samePage))
}

// addVersion adds an update's new tuple. The record leaves out the bytes with which
// the columns of the old one begin and end too.
func (p *Pages) addVersion(v *visit, u *rmgr.HeapUpdate, old tuple) tuple {
	middle := u.Tuple.Columns()
	if middle == nil {
		return nil
	}
	var prefix, suffix []byte
	if shared := int(u.Prefix) + int(u.Suffix); shared > 0 {
		if old == nil || shared > len(old.columns()) {
			return nil
		}
		prefix, suffix = old.columns()[:u.Prefix], old[len(old)-int(u.Suffix):]
	}
	t := v.page.add(u.NewOffset, int(u.Tuple.HeaderSize)+len(prefix)+len(middle)+len(suffix))
	if t == nil {
		return nil
	}
	t.setHeader(&u.Tuple, p.record.XID, u.NewXmax, v.tid(u.NewOffset))
	copy(t[rmgr.TupleHeaderSize:u.Tuple.HeaderSize], u.Tuple.Data)
	rest := t.columns()
	rest = rest[copy(rest, prefix):]
	rest = rest[copy(rest, middle):]
	copy(rest, suffix)
	if u.Flags&rmgr.UpdateNewAllVisibleCleared != 0 {
		v.page.setFlag(allVisible, false)
	}
	return t
}
