package page

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Page is one data page. Bytes from a relation's file convert to it without a
// copy: (*page.Page)(data).
type Page [xlog.BlockSize]byte

const (
	headerSize      = 24
	linePointerSize = 4

	// MaxTuples is the most line pointers that a table's page can have
	// (MaxHeapTuplesPerPage).
	MaxTuples = 291
)

var le = binary.LittleEndian

// Header is the start of a page (PageHeaderData). It is all zeros in a page that
// was added to a file but never used.
type Header struct {
	// LSN is the end of the last record that changed the page. A full-page image
	// is taken before its own record's LSN is known, so it has an earlier one.
	LSN      xlog.LSN
	Checksum uint16 // set only when the page is written to its file
	Flags    uint16 // pd_flags

	Lower, Upper uint16 // the start and the end of the free space
	Special      uint16 // the start of the special space

	PruneXID xlog.XID // the oldest transaction whose deletes may be ready for pruning
}

// Header returns the page's header.
func (p *Page) Header() Header {
	return Header{
		LSN:      xlog.LSN(le.Uint32(p[0:]))<<32 | xlog.LSN(le.Uint32(p[4:])),
		Checksum: le.Uint16(p[8:]), Flags: le.Uint16(p[10:]),
		Lower: le.Uint16(p[12:]), Upper: le.Uint16(p[14:]), Special: le.Uint16(p[16:]),
		PruneXID: xlog.XID(le.Uint32(p[20:])),
	}
}

// IsHeap reports whether the header is that of a table's page: its offsets are in
// order, and there is no special space. A TOAST table's pages are such pages too.
// So are those of the free space map and the visibility map, which have no line
// pointers.
func (p *Page) IsHeap() bool {
	h := p.Header()
	inOrder := headerSize <= h.Lower && h.Lower <= h.Upper && h.Upper <= h.Special
	return inOrder && h.Special == xlog.BlockSize && h.Lower <= headerSize+MaxTuples*linePointerSize
}

// LinePointer says where a tuple lies in its page (ItemIdData).
type LinePointer struct {
	State State
	// Offset is where the tuple starts, in bytes from the start of the page. In a
	// Redirect it is the number of another line pointer.
	Offset uint16
	Length uint16
}

// State says what a line pointer is used for (lp_flags).
type State uint8

// The states of a line pointer.
const (
	Unused   State = iota
	Normal         // it points to a tuple, which need not be a live one
	Redirect       // it points to a later version of the row, after a HOT update
	Dead           // the tuple was pruned, but an index may still point here
)

// String returns unused, normal, redirect or dead.
func (s State) String() string { return [...]string{"unused", "normal", "redirect", "dead"}[s&3] }

// LinePointers iterates over the page's line pointers. Each comes with its number,
// which counts from 1 and is the second half of a ctid. The result means nothing
// for a page that has none, such as an index's metapage.
func (p *Page) LinePointers() iter.Seq2[uint16, LinePointer] {
	return func(yield func(uint16, LinePointer) bool) {
		end := min(int(p.Header().Lower), len(p))
		for n, at := uint16(1), headerSize; at+linePointerSize <= end; n, at = n+1, at+linePointerSize {
			bits := le.Uint32(p[at:])
			if !yield(n, LinePointer{State: State(bits >> 15 & 3), Offset: uint16(bits & 0x7FFF), Length: uint16(bits >> 17)}) {
				return
			}
		}
	}
}

// Tuple is one version of a row, with its header (HeapTupleHeaderData).
type Tuple struct {
	Xmin      xlog.XID // the transaction that inserted it
	Xmax      xlog.XID // the one that deleted, updated or locked it; InfoMask says which
	CommandID uint32   // of the inserting or the deleting command, within its transaction
	CTID      xlog.TID // the next version of the row, or else this tuple's own position

	// The rest is as in a record that inserts the tuple. Data points into the page.
	rmgr.HeapTuple
}

// Tuple returns the tuple that one of a table's line pointers points to. It is an
// error if the line pointer is not Normal, or if it points to no possible tuple.
func (p *Page) Tuple(lp LinePointer) (Tuple, error) {
	start, end := int(lp.Offset), int(lp.Offset)+int(lp.Length)
	switch {
	case lp.State != Normal:
		return Tuple{}, fmt.Errorf("the line pointer is %v, and has no tuple", lp.State)
	case lp.Length < rmgr.TupleHeaderSize || end > len(p):
		return Tuple{}, fmt.Errorf("a page cannot hold a tuple of %d bytes at offset %d", lp.Length, lp.Offset)
	}
	b := p[start:end:end]
	t := Tuple{
		Xmin: xlog.XID(le.Uint32(b)), Xmax: xlog.XID(le.Uint32(b[4:])), CommandID: le.Uint32(b[8:]),
		CTID:      xlog.TID{Block: xlog.BlockNumber(le.Uint16(b[12:]))<<16 | xlog.BlockNumber(le.Uint16(b[14:])), Offset: le.Uint16(b[16:])},
		HeapTuple: rmgr.HeapTuple{InfoMask2: le.Uint16(b[18:]), InfoMask: le.Uint16(b[20:]), HeaderSize: b[22], Data: b[rmgr.TupleHeaderSize:]},
	}
	if t.Columns() == nil {
		return Tuple{}, fmt.Errorf("the tuple at offset %d has %d bytes, so its header cannot have %d", lp.Offset, lp.Length, t.HeaderSize)
	}
	return t, nil
}
