package redo

import (
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// compact moves the tuples together at the end of the page, as pruning does. In 13
// they keep their order in the page, and from 14 they take that of their line pointers.
func (p *heapPage) compact(v xlog.Version, spare *heapPage) bool {
	var room [page.MaxTuples]uint16
	count, firstUnused := 0, uint16(0)
	inOrder, above := true, len(p) // whether each tuple lies below the one before
	for n, pointers := uint16(1), p[pointersAt:p.get(lowerAt)]; len(pointers) >= pointerSize; n, pointers = n+1, pointers[pointerSize:] {
		if lp := linePointer(le.Uint32(pointers)); lp.length() != 0 {
			room[count] = n
			count++
			inOrder, above = inOrder && lp.offset()+aligned(lp.length()) <= above, lp.offset()
		} else if firstUnused == 0 && lp.state() == page.Unused {
			firstUnused = n
		}
	}
	stored := room[:count]
	if v < 14 {
		slices.SortFunc(stored, func(a, b uint16) int { return p.pointer(int(b)).offset() - p.pointer(int(a)).offset() })
	}
	lower, oldUpper, upper := p.get(lowerAt), p.get(upperAt), len(p)
	for ; len(stored) > 0; stored = stored[1:] { // those that are in place
		lp := p.pointer(int(stored[0]))
		if lp.offset() < oldUpper || lp.offset()+aligned(lp.length()) != upper {
			break
		}
		upper = lp.offset()
	}
	oldEnd, source := upper, p
	if !inOrder { // one tuple could be moved onto another that has yet to move
		source = spare
		copy(source[oldUpper:oldEnd], p[oldUpper:])
	}
	// Neighbours usually stay neighbours, so they are moved as one run.
	runFrom, runLength := upper, 0
	for _, n := range stored {
		lp := p.pointer(int(n))
		from, size := lp.offset(), aligned(lp.length())
		if from < oldUpper || from+size > oldEnd || upper-size < lower {
			return false
		}
		if from+size != runFrom {
			copy(p[upper:], source[runFrom:runFrom+runLength])
			runLength = 0
		}
		runFrom, runLength, upper = from, runLength+size, upper-size
		p.setPointer(int(n), pointerTo(lp.state(), upper, lp.length()))
	}
	copy(p[upper:], source[runFrom:runFrom+runLength])
	p.endCompaction(v, upper)
	p.setFlag(hasFreePointers, p.has(firstUnused))
	return true
}

func (p *heapPage) endCompaction(v xlog.Version, upper int) {
	if p.set(upperAt, upper); v >= 15 {
		p.trim(0)
	}
}

// onlyStored returns the line pointer of the one tuple that a prune removes, or zero if it
// removes more or none.
func (p *heapPage) onlyStored(redirects []rmgr.Redirect, dead, unused []uint16) (only linePointer) {
	count := 0
	look := func(n uint16) {
		if p.has(n) && p.pointer(int(n)).length() != 0 {
			only = p.pointer(int(n))
			count++
		}
	}
	for _, r := range redirects {
		look(r.From)
	}
	for _, list := range [...][]uint16{dead, unused} {
		for _, n := range list {
			look(n)
		}
	}
	if count != 1 {
		return 0
	}
	return only
}

// fill stands in for compact by moving just the lowest tuple, into the hole that another has left.
// It does nothing and returns false unless that fits exactly, and is the page's only hole.
func (p *heapPage) fill(v xlog.Version, hole linePointer) bool {
	upper, size, stored := p.get(upperAt), aligned(hole.length()), 0
	for pointers := p[pointersAt:p.get(lowerAt)]; len(pointers) >= pointerSize; pointers = pointers[pointerSize:] {
		stored += aligned(linePointer(le.Uint32(pointers)).length())
	}
	if upper+size+stored != len(p) || hole.offset() < upper+size || hole.offset()+size > len(p) {
		return false
	}
	for n := p.pointers(); n > 0; n-- { // the lowest tuple is the newest, and usually has the last line pointer
		if lp := p.pointer(n); lp.offset() == upper && aligned(lp.length()) == size {
			copy(p[hole.offset():], p[upper:upper+size])
			p.setPointer(n, pointerTo(lp.state(), hole.offset(), lp.length()))
			p.endCompaction(v, upper+size)
			return true
		}
	}
	return false
}
