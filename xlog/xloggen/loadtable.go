package xloggen

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
)

// zeros is for appending, which from a new slice allocates under the race detector.
var zeros [xlog.BlockSize]byte

// The operations of Heap, Heap2 and Btree.
const (
	opInsert     = 0x00
	opUpdate     = 0x20
	opHotUpdate  = 0x40
	opLock       = 0x60
	opInitPage   = 0x80
	opPrune      = 0x10 // CLEAN in 13, PRUNE to 16, then PRUNE_ON_ACCESS
	opInsertLeaf = 0x00
)

const (
	pageHeaderSize  = 24
	linePointerSize = 4
	tupleHeaderSize = 24
	xmaxInvalid     = 0x0800 // in t_infomask
)

// table is a heap whose rows are all of one size: an integer key, a number of
// other integers, and perhaps a string. It keeps no rows, only enough to make
// records that are plausible one by one.
type table struct {
	g        *Generator
	relation xlog.Relation
	integers int // after the key
	text     int // the length of the string, up to 126
	rows     int

	imaged []xlog.LSN // for the pages that get updates: the checkpoint of the last image
	data   []byte     // reused, as is page
	page   []byte
}

func (g *Generator) newTable(fileNode xlog.OID, rows, integers, text int) *table {
	t := &table{g: g, relation: xlog.Relation{Tablespace: tablespace, Database: database, FileNode: fileNode}}
	t.rows, t.integers, t.text = rows, integers, text
	t.imaged = make([]xlog.LSN, rows/t.rowsPerPage()+1)
	return t
}

func (t *table) tupleSize() int { return tupleHeaderSize + 4 + 4*t.integers + min(t.text, 1) + t.text }

func (t *table) rowsPerPage() int {
	return (xlog.BlockSize - pageHeaderSize) / (linePointerSize + (t.tupleSize()+7)&^7)
}

// place returns the page and the line pointer of a row, counted from zero.
func (t *table) place(row int) (xlog.BlockNumber, uint16) {
	n := t.rowsPerPage()
	return xlog.BlockNumber(row / n), uint16(row%n + 1)
}

// appendTuple appends a row from t_infomask2 on, which is all that WAL keeps.
func (t *table) appendTuple(dst []byte, row int) []byte {
	const hasVarWidth = 0x0002
	hasText := min(t.text, 1)
	dst = le.AppendUint16(le.AppendUint16(dst, uint16(1+t.integers+hasText)), uint16(xmaxInvalid|hasText*hasVarWidth))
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
func (t *table) block(id uint8, number xlog.BlockNumber) xlog.Block {
	b := xlog.Block{ID: id, Relation: t.relation, Number: number}
	// Only the last of the pages added since the start is ever changed.
	if imaged := &t.imaged[min(int(number), len(t.imaged)-1)]; *imaged != t.g.redo {
		*imaged, b.HasImage = t.g.redo, true
		first := int(number) * t.rowsPerPage()
		t.page, b.Image = t.g.pageImage(t.page, min(t.rowsPerPage(), t.rows-first), t.tupleSize(), nil, func(dst []byte, i int) {
			const frozenXID = 2
			dst = appendTID(appendUint32s(dst, frozenXID, 0, 0), number, uint16(i+1))
			t.appendTuple(dst, first+i)
		})
	}
	return b
}

// tail adds a row, and refers to its page. The flag is for the record's info.
func (t *table) tail() (b xlog.Block, offset uint16, flag uint8) {
	number, offset := t.place(t.rows)
	t.rows++
	if offset > 1 {
		return t.block(0, number), offset, 0
	}
	t.imaged[len(t.imaged)-1] = t.g.redo
	return xlog.Block{Relation: t.relation, Number: number, WillInit: true}, offset, opInitPage
}

func (t *table) insert() {
	const containsNewTuple = 0x08
	b, offset, flag := t.tail()
	t.data = t.appendTuple(t.data[:0], t.rows-1)
	b.Data = t.data
	t.g.emit(xlog.RmgrHeap, opInsert|flag, t.g.transaction(), append(le.AppendUint16(t.g.main, offset), containsNewTuple), b)
}

// hotUpdate replaces a row within its page.
func (t *table) hotUpdate(row int) {
	number, offset := t.place(row)
	b := t.block(0, number)
	t.data = t.appendTuple(t.data[:0], row)
	b.Data = t.data
	t.g.emit(xlog.RmgrHeap, opHotUpdate, t.g.transaction(), t.g.update(offset, t.spareOffset()), b)
}

// move replaces a row with one at the end of the table, and returns its place.
// The row must not be on the last page.
func (t *table) move(row int) (xlog.BlockNumber, uint16) {
	const lockOnlyExclusive = 0x06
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
	const containsNewTuple = 0x10
	m := append(le.AppendUint16(le.AppendUint32(g.main, uint32(g.transaction())), from), 0, containsNewTuple)
	return le.AppendUint16(le.AppendUint32(m, 0), to)
}

// spareOffset returns a line pointer beyond those of the page's own rows.
func (t *table) spareOffset() uint16 {
	return uint16(min(t.rows, t.rowsPerPage()) + 1 + int(t.g.random.Uint32()%32))
}

// prune redirects a row's line pointer to its latest version.
func (t *table) prune(row int) {
	g := t.g
	number, offset := t.place(row)
	horizon := uint32(cmp.Or(g.xid, g.nextXID) - 1)
	var m []byte
	t.data = t.data[:0]
	if g.format.Version >= 17 {
		const cleanupLock, hasHorizon, hasRedirections = 0x04, 0x08, 0x20
		m = le.AppendUint32(append(g.main, 0, cleanupLock|hasHorizon|hasRedirections), horizon)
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

func appendTID(dst []byte, number xlog.BlockNumber, offset uint16) []byte {
	return le.AppendUint16(le.AppendUint16(le.AppendUint16(dst, uint16(number>>16)), uint16(number)), offset)
}

// pageImage builds in buf a data page, less its hole, with n items of one size.
// The item function appends each to an empty slice that lies where it belongs.
func (g *Generator) pageImage(buf []byte, n, size int, special []byte, item func(dst []byte, i int)) ([]byte, xlog.Image) {
	const layoutVersion, inUse = 4, 1 << 15
	stride, end := (size+7)&^7, xlog.BlockSize-len(special)
	lower, upper := pageHeaderSize+n*linePointerSize, end-n*stride
	hole := upper - lower

	buf = appendUint32s(buf[:0], uint32(g.last>>32), uint32(g.last), 0) // pd_lsn; no checksum or flags
	buf = appendUint32s(buf, uint32(lower|upper<<16), uint32(end)|(xlog.BlockSize|layoutVersion)<<16, 0)
	for i := range n {
		buf = le.AppendUint32(buf, uint32((end-(i+1)*stride)|inUse|size<<17))
	}
	buf = append(append(buf, zeros[:n*stride]...), special...)
	for i := range n {
		at := end - (i+1)*stride - hole
		item(buf[at:at:at+size], i)
	}
	image := xlog.Image{Data: buf, Apply: true}
	if hole > 0 {
		image.HoleOffset, image.HoleLength = uint16(lower), uint16(hole)
	}
	return buf, image
}
