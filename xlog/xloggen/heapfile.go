package xloggen

import (
	"fmt"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// heapFile is the file of a [Table] or of pg_class. It keeps every tuple, so that its
// page images are true, and so that a change to a row that is not there is an error.
type heapFile struct {
	relation xlog.Relation
	pages    []*heapPage
}

type heapPage struct {
	tuples  []*heapTuple // by line pointer, less one
	used    int          // by the line pointers and the tuples
	changed xlog.LSN     // the end of the last record that changed it
}

type heapTuple struct {
	rmgr.HeapTuple
	inserter, deleter *Tx
	self, next        xlog.TID // next is the newer version, or self
}

func (t *heapTuple) size() int { return rmgr.TupleHeaderSize + len(t.Data) }

// add puts a tuple on the last page, or on a new one.
func (f *heapFile) add(tuple rmgr.HeapTuple, inserter *Tx) *heapTuple {
	t := &heapTuple{HeapTuple: tuple, inserter: inserter}
	need := linePointerSize + (t.size()+7)&^7
	if n := len(f.pages); n == 0 || !f.pages[n-1].hasRoom(need) {
		f.pages = append(f.pages, new(heapPage))
	}
	p := f.pages[len(f.pages)-1]
	p.tuples, p.used = append(p.tuples, t), p.used+need
	t.self = xlog.TID{Block: xlog.BlockNumber(len(f.pages) - 1), Offset: uint16(len(p.tuples))}
	t.next = t.self
	return t
}

func (p *heapPage) hasRoom(size int) bool {
	return pageHeaderSize+p.used+size <= xlog.BlockSize && len(p.tuples) < page.MaxTuples
}

// changeable returns a row that a transaction may update or delete.
func (f *heapFile) changeable(row xlog.TID, by *Tx) (*heapTuple, error) {
	onAPage := int(row.Block) < len(f.pages) && row.Offset > 0
	if !onAPage || int(row.Offset) > len(f.pages[row.Block].tuples) {
		return nil, fmt.Errorf("%v has no row (%d,%d)", f.relation, row.Block, row.Offset)
	}
	t := f.pages[row.Block].tuples[row.Offset-1]
	switch {
	case !by.sees(t.inserter):
		return nil, fmt.Errorf("the row (%d,%d) of %v is from transaction %d, which has not committed", row.Block, row.Offset, f.relation, t.inserter.xid)
	case t.deleter != nil && !t.deleter.rolledBack():
		return nil, fmt.Errorf("the row (%d,%d) of %v was updated or deleted by transaction %d", row.Block, row.Offset, f.relation, t.deleter.xid)
	}
	return t, nil
}

// block refers to a page that has just been changed. It has an image if this is the
// page's first change since a checkpoint began, unless the change starts the page.
func (f *heapFile) block(g *Generator, id uint8, number xlog.BlockNumber) xlog.Block {
	p := f.pages[number]
	b := xlog.Block{ID: id, Relation: f.relation, Number: number, WillInit: p.changed == 0}
	if b.HasImage = !b.WillInit && p.changed <= g.redo; b.HasImage {
		b.Image = p.image()
	}
	return b
}

func (p *heapPage) image() xlog.Image {
	items := make([][]byte, len(p.tuples))
	for i, t := range p.tuples {
		var xmax xlog.XID
		if t.deleter != nil {
			xmax = t.deleter.xid
		}
		header := appendTID(appendUint32s(nil, uint32(t.inserter.xid), uint32(xmax), 0), t.next.Block, t.next.Offset)
		items[i] = appendTuple(header, &t.HeapTuple)
	}
	return pageImage(nil, p.changed, len(items), nil, func(i int) int { return len(items[i]) }, func(dst []byte, i int) {
		copy(dst[:cap(dst)], items[i])
	})
}

// isLogical reports whether the file's changes are logged for logical decoding. Those of
// a catalog are not, so its records have no old tuple, and no new one beside an image.
func (f *heapFile) isLogical() bool { return f.relation.FileNode >= xlog.FirstUserOID }

func (f *heapFile) insert(tx *Tx, tuple rmgr.HeapTuple) xlog.TID {
	t := f.add(tuple, tx)
	var flags rmgr.InsertFlags
	if f.isLogical() {
		flags = rmgr.InsertContainsNewTuple
	}
	f.log(tx, opInsert, append(le.AppendUint16(nil, t.self.Offset), byte(flags)), f.newTupleBlock(tx.g, t))
	return t.self
}

func (f *heapFile) update(tx *Tx, old *heapTuple, tuple rmgr.HeapTuple) xlog.TID {
	tuple.InfoMask |= rmgr.TupleUpdated
	t := f.add(tuple, tx)
	old.markDeleted(tx, t.self)
	var flags rmgr.UpdateFlags
	if f.isLogical() {
		flags = rmgr.UpdateContainsNewTuple | rmgr.UpdateContainsOldTuple
	}
	blocks := []xlog.Block{f.newTupleBlock(tx.g, t)}
	if old.self.Block != t.self.Block {
		blocks = append(blocks, f.block(tx.g, 1, old.self.Block))
	}
	main := le.AppendUint16(le.AppendUint32(old.appendDeletion(nil, byte(flags)), 0), t.self.Offset)
	f.log(tx, opUpdate, f.appendOldTuple(main, old), blocks...)
	return t.self
}

func (f *heapFile) delete(tx *Tx, old *heapTuple) {
	old.markDeleted(tx, old.self)
	var flags uint8
	if f.isLogical() {
		flags = rmgr.DeleteContainsOldTuple
	}
	f.log(tx, opDelete, f.appendOldTuple(old.appendDeletion(nil, flags), old), f.block(tx.g, 0, old.self.Block))
}

func (t *heapTuple) markDeleted(by *Tx, next xlog.TID) {
	t.deleter, t.next = by, next
	t.InfoMask &^= rmgr.TupleXmaxInvalid
	t.InfoMask2 |= rmgr.TupleKeysUpdated
}

// appendDeletion appends the fields with which a delete and an update begin.
func (t *heapTuple) appendDeletion(dst []byte, flags uint8) []byte {
	return append(le.AppendUint16(le.AppendUint32(dst, uint32(t.deleter.xid)), t.self.Offset), byte(rmgr.InfoKeysUpdated), flags)
}

func (f *heapFile) appendOldTuple(dst []byte, old *heapTuple) []byte {
	if !f.isLogical() {
		return dst
	}
	return appendTuple(dst, &old.HeapTuple)
}

func (f *heapFile) newTupleBlock(g *Generator, t *heapTuple) xlog.Block {
	b := f.block(g, 0, t.self.Block)
	if f.isLogical() || !b.HasImage {
		b.Data = appendTuple(nil, &t.HeapTuple)
	}
	return b
}

func (f *heapFile) log(tx *Tx, info uint8, main []byte, blocks ...xlog.Block) {
	if blocks[0].WillInit {
		info |= opInitPage
	}
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrHeap, Info: info, Main: main, Blocks: blocks})
	for _, b := range blocks {
		f.pages[b.Number].changed = tx.g.summary.End
	}
}
