package redo

import (
	"encoding/binary"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// heapPage is a page that can be changed. Its header is always that of a table's
// page, but its line pointers may hold anything. A method that returns false may
// have left the page half changed.
type heapPage page.Page

var le = binary.LittleEndian

// The offsets of a page's header fields.
const (
	checksumAt = 8
	flagsAt    = 10
	lowerAt    = 12
	upperAt    = 14
	specialAt  = 16
	versionAt  = 18
	pruneXIDAt = 20
	pointersAt = 24

	pointerSize   = 4
	layoutVersion = 4
)

// The bits of pd_flags.
const (
	hasFreePointers uint16 = 0x1
	allVisible      uint16 = 0x4
)

func (p *heapPage) get(at int) int    { return int(le.Uint16(p[at:])) }
func (p *heapPage) set(at, value int) { le.PutUint16(p[at:], uint16(value)) }

func (p *heapPage) initialize() {
	clear(p[:])
	p.set(lowerAt, pointersAt)
	p.set(upperAt, len(p))
	p.set(specialAt, len(p))
	p.set(versionAt, len(p)|layoutVersion)
}

func (p *heapPage) setLSN(lsn xlog.LSN) {
	le.PutUint32(p[0:], uint32(lsn>>32))
	le.PutUint32(p[4:], uint32(lsn))
}

func (p *heapPage) setFlag(flag uint16, on bool) {
	flags := le.Uint16(p[flagsAt:]) &^ flag
	if on {
		flags |= flag
	}
	le.PutUint16(p[flagsAt:], flags)
}

// setPrunable notes that the page will have something to prune once xid is old enough.
func (p *heapPage) setPrunable(xid xlog.XID) {
	if oldest := xlog.XID(le.Uint32(p[pruneXIDAt:])); oldest == 0 || xid.Precedes(oldest) {
		le.PutUint32(p[pruneXIDAt:], uint32(xid))
	}
}

// linePointer is one as it is stored: 15 bits of offset, 2 of state and 15 of length.
type linePointer uint32

func pointerTo(state page.State, offset, length int) linePointer {
	return linePointer(offset) | linePointer(state)<<15 | linePointer(length)<<17
}

func (lp linePointer) offset() int       { return int(lp & 0x7FFF) }
func (lp linePointer) state() page.State { return page.State(lp >> 15 & 3) }
func (lp linePointer) length() int       { return int(lp >> 17) }

func (p *heapPage) pointers() int             { return (p.get(lowerAt) - pointersAt) / pointerSize }
func (p *heapPage) setPointers(n int)         { p.set(lowerAt, pointersAt+n*pointerSize) }
func (p *heapPage) has(n uint16) bool         { return n >= 1 && int(n) <= p.pointers() }
func pointerPlace(n int) int                  { return pointersAt + (n-1)*pointerSize }
func (p *heapPage) pointer(n int) linePointer { return linePointer(le.Uint32(p[pointerPlace(n):])) }

func (p *heapPage) setPointer(n int, lp linePointer) { le.PutUint32(p[pointerPlace(n):], uint32(lp)) }

func aligned(n int) int { return (n + 7) &^ 7 }

// tuple returns the tuple of a line pointer, or nil if it has no sound one.
func (p *heapPage) tuple(n uint16) tuple {
	if !p.has(n) {
		return nil
	}
	lp := p.pointer(int(n))
	start, end := lp.offset(), lp.offset()+lp.length()
	if lp.state() != page.Normal || start < p.get(upperAt) || end > len(p) || lp.length() < rmgr.TupleHeaderSize {
		return nil
	}
	t := tuple(p[start:end:end])
	if size := int(t[headerSizeAt]); size < rmgr.TupleHeaderSize || size > len(t) {
		return nil
	}
	return t
}

// add makes room for a tuple of some length at a free or a new line pointer. It
// returns nil if there is none.
func (p *heapPage) add(n uint16, length int) tuple {
	count := p.pointers()
	switch {
	case int(n) == count+1 && n <= page.MaxTuples:
		count++
	case !p.has(n) || p.pointer(int(n)).state() != page.Unused:
		return nil
	}
	end := p.get(upperAt)
	start := end - aligned(length)
	if start < pointersAt+count*pointerSize {
		return nil
	}
	p.setPointers(count)
	p.set(upperAt, start)
	p.setPointer(int(n), pointerTo(page.Normal, start, length))
	clear(p[start+length : end])
	return p[start : start+length]
}

// mark gives line pointers a state in which they have no tuple.
func (p *heapPage) mark(numbers []uint16, state page.State) bool {
	for _, n := range numbers {
		if !p.has(n) {
			return false
		}
		p.setPointer(int(n), pointerTo(state, 0, 0))
	}
	return true
}

func (p *heapPage) redirect(redirects []rmgr.Redirect) bool {
	for _, r := range redirects {
		if !p.has(r.From) || !p.has(r.To) {
			return false
		}
		p.setPointer(int(r.From), pointerTo(page.Redirect, int(r.To), 0))
	}
	return true
}

// trim removes the unused line pointers at the end, but keeps at least some.
func (p *heapPage) trim(keep int) {
	n := p.pointers()
	for n > keep && p.pointer(n).state() == page.Unused {
		n--
	}
	p.setPointers(n)
}

// Seal makes a page fit to be written as a block: it clears the free space, where
// pruned rows linger, and sets the checksum.
func Seal(p *page.Page, block xlog.BlockNumber) {
	h := p.Header()
	clear(p[h.Lower:h.Upper])
	le.PutUint16(p[checksumAt:], p.Checksum(block))
}

// SetLSN sets the LSN in a page's header.
func SetLSN(p *page.Page, lsn xlog.LSN) { (*heapPage)(p).setLSN(lsn) }
