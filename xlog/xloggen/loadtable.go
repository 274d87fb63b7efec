package xloggen

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// loadTable is a table of a [Load], whose rows are all of one size: an integer key, a number of
// other integers, and perhaps a string. It keeps no rows, only enough to make
// records that are plausible one by one.
type loadTable struct {
	g        *Generator
	relation xlog.Relation
	integers int // after the key
	text     int // the length of the string, up to 126
	rows     int

	imaged []xlog.LSN // for the pages that get updates: the checkpoint of the last image
	data   []byte     // reused, as is page
	page   []byte
}

func (g *Generator) newLoadTable(fileNode xlog.OID, rows, integers, text int) *loadTable {
	t := &loadTable{g: g, relation: xlog.Relation{Tablespace: tablespace, Database: database, FileNode: fileNode}}
	t.rows, t.integers, t.text = rows, integers, text
	t.imaged = make([]xlog.LSN, rows/t.rowsPerPage()+1)
	return t
}

func (t *loadTable) tupleSize() int {
	return tupleHeaderSize + 4 + 4*t.integers + min(t.text, 1) + t.text
}

func (t *loadTable) rowsPerPage() int {
	return (xlog.BlockSize - pageHeaderSize) / (linePointerSize + (t.tupleSize()+7)&^7)
}

// place returns the page and the line pointer of a row, counted from zero.
func (t *loadTable) place(row int) (xlog.BlockNumber, uint16) {
	n := t.rowsPerPage()
	return xlog.BlockNumber(row / n), uint16(row%n + 1)
}

// appendTuple appends a row from t_infomask2 on, which is all that WAL keeps.
func (t *loadTable) appendTuple(dst []byte, row int) []byte {
	hasText := min(t.text, 1)
	dst = le.AppendUint16(le.AppendUint16(dst, uint16(1+t.integers+hasText)), rmgr.TupleXmaxInvalid|uint16(hasText)*rmgr.TupleHasVarWidth)
	dst = le.AppendUint32(append(dst, tupleHeaderSize, 0), uint32(row+1))
	for range t.integers {
		dst = le.AppendUint32(dst, t.g.random.Uint32()%5000)
	}
	if t.text > 0 {
		dst = t.g.appendText(append(dst, byte(t.text+1)<<1|1), t.text) // a short varlena
	}
	return dst
}

// block refers to a page, with an image if this is the page's first change
// since a checkpoint began.
func (t *loadTable) block(id uint8, number xlog.BlockNumber) xlog.Block {
	b := xlog.Block{ID: id, Relation: t.relation, Number: number}
	// Only the last of the pages added since the start is ever changed.
	if imaged := &t.imaged[min(int(number), len(t.imaged)-1)]; *imaged != t.g.redo {
		*imaged, b.HasImage = t.g.redo, true
		first := int(number) * t.rowsPerPage()
		size := t.tupleSize()
		b.Image = pageImage(t.page, t.g.last, min(t.rowsPerPage(), t.rows-first), nil, func(int) int { return size }, func(dst []byte, i int) {
			const frozenXID = 2
			dst = appendTID(appendUint32s(dst, frozenXID, 0, 0), number, uint16(i+1))
			t.appendTuple(dst, first+i)
		})
		t.page = b.Image.Data
	}
	return b
}

// tail adds a row, and refers to its page. The flag is for the record's info.
func (t *loadTable) tail() (b xlog.Block, offset uint16, flag uint8) {
	number, offset := t.place(t.rows)
	t.rows++
	if offset > 1 {
		return t.block(0, number), offset, 0
	}
	t.imaged[len(t.imaged)-1] = t.g.redo
	return xlog.Block{Relation: t.relation, Number: number, WillInit: true}, offset, opInitPage
}

func (t *loadTable) insert() {
	b, offset, flag := t.tail()
	t.data = t.appendTuple(t.data[:0], t.rows-1)
	b.Data = t.data
	t.g.emit(xlog.RmgrHeap, opInsert|flag, t.g.transaction(), append(le.AppendUint16(t.g.main, offset), byte(rmgr.InsertContainsNewTuple)), b)
}

// hotUpdate replaces a row within its page.
func (t *loadTable) hotUpdate(row int) {
	number, offset := t.place(row)
	b := t.block(0, number)
	t.data = t.appendTuple(t.data[:0], row)
	b.Data = t.data
	t.g.emit(xlog.RmgrHeap, opHotUpdate, t.g.transaction(), t.g.update(offset, t.spareOffset()), b)
}

// move replaces a row with one at the end of the table, and returns its place.
// The row must not be on the last page.
func (t *loadTable) move(row int) (xlog.BlockNumber, uint16) {
	const lockOnlyExclusive = byte(rmgr.InfoXmaxLockOnly | rmgr.InfoXmaxExclLock)
	g := t.g
	number, offset := t.place(row)
	lock := append(le.AppendUint16(le.AppendUint32(g.main, uint32(g.transaction())), offset), lockOnlyExclusive, 0)
	g.emit(xlog.RmgrHeap, opLock, g.transaction(), lock, t.block(0, number))

	b, newOffset, flag := t.tail()
	t.data = t.appendTuple(t.data[:0], row)
	b.Data = t.data
	g.emit(xlog.RmgrHeap, opUpdate|flag, g.transaction(), g.update(offset, newOffset), b, t.block(1, number))
	return b.Number, newOffset
}

// update returns the main data of an update (xl_heap_update).
func (g *Generator) update(from, to uint16) []byte {
	m := append(le.AppendUint16(le.AppendUint32(g.main, uint32(g.transaction())), from), 0, byte(rmgr.UpdateContainsNewTuple))
	return le.AppendUint16(le.AppendUint32(m, 0), to)
}

// spareOffset returns a line pointer beyond those of the page's own rows.
func (t *loadTable) spareOffset() uint16 {
	return uint16(min(t.rows, t.rowsPerPage()) + 1 + int(t.g.random.Uint32()%32))
}

// prune redirects a row's line pointer to its latest version.
func (t *loadTable) prune(row int) {
	g := t.g
	number, offset := t.place(row)
	horizon := uint32(cmp.Or(g.xid, g.nextXID) - 1)
	var m []byte
	t.data = t.data[:0]
	if g.format.Version >= 17 {
		flags := uint16(rmgr.PruneCleanupLock | rmgr.PruneHasHorizon | rmgr.PruneHasRedirects)
		if g.format.Version < 19 { // they were the second byte, after one that is unused
			flags <<= 8
		}
		m = le.AppendUint32(le.AppendUint16(g.main, flags), horizon)
		t.data = le.AppendUint16(t.data, 1)
	} else {
		m = le.AppendUint16(le.AppendUint16(le.AppendUint32(g.main, horizon), 1), 0)
		if g.format.Version == 16 {
			m = append(m, 0) // isCatalogRel
		}
	}
	t.data = le.AppendUint16(le.AppendUint16(t.data, offset), t.spareOffset())
	b := t.block(0, number)
	if !b.HasImage {
		b.Data = t.data
	}
	g.emit(xlog.RmgrHeap2, opPrune, 0, m, b)
}
