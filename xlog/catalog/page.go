package catalog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// sequenceMagic is the special space of a sequence's page (SEQ_MAGIC).
const sequenceMagic = 0x1717

// isIndexPage reports whether the page ends in an index's special space.
func isIndexPage(p *page.Page) bool {
	h := p.Header()
	hasSpecial := h.Special != 0 && int(h.Special) <= len(p)-8
	return hasSpecial && binary.LittleEndian.Uint32(p[h.Special:]) != sequenceMagic
}

// classifyPage says which catalog the page's rows belong to. If they belong to
// none, final reports that the file's other pages need not be looked at either.
func (f followed) classifyPage(p *page.Page, v xlog.Version, rel xlog.Relation) (kind catalogKind, final bool) {
	if !p.IsHeap() {
		return notCatalog, p.Header().Special != 0 // an empty page says nothing
	}
	likelyChunk := false
	for _, pointer := range p.LinePointers() {
		if pointer.State != page.Normal {
			continue
		}
		t, err := p.Tuple(pointer)
		if err != nil {
			return notCatalog, false
		}
		if kind == notCatalog {
			kind = f.catalogOfShape(v, rel, t.ColumnCount(), len(t.Columns()))
		}
		isValid := false
		if kind == toastTable {
			could, likely := row(t.Columns()).chunk(t.InfoMask)
			isValid, likelyChunk = could, likelyChunk || likely
		} else {
			isValid = row(t.Columns()).isValid(v, kind)
		}
		if !isValid {
			return notCatalog, true
		}
	}
	if kind == toastTable && !likelyChunk {
		return notCatalog, false
	}
	return kind, false
}

// catalogTuples copies out the tuples of a catalog's page. The tuple of line
// pointer n goes to slots[n-1]. It reports whether all were well formed.
func catalogTuples(p *page.Page, v xlog.Version, kind catalogKind, block xlog.BlockNumber) (slots []*tuple, sound bool) {
	sound = true
	for n, pointer := range p.LinePointers() {
		if pointer.State != page.Normal {
			continue
		}
		t, err := p.Tuple(pointer)
		if err != nil || !row(t.Columns()).isValid(v, kind) {
			sound = false
			continue
		}
		slots = slices.Grow(slots, int(n)-len(slots))[:n]
		slots[n-1] = copyTuple(&t, xlog.TID{Block: block, Offset: n})
	}
	return slots, sound
}

// copyTuple keeps a tuple's row, and what its header says of the transactions
// that inserted and deleted it.
func copyTuple(t *page.Tuple, at xlog.TID) *tuple {
	has := func(bits uint16) bool { return t.InfoMask&bits != 0 }
	copied := &tuple{row: bytes.Clone(t.Columns()), inserter: headerXID{xid: t.Xmin}, original: !has(rmgr.TupleUpdated)}
	switch {
	case has(rmgr.TupleXminCommitted) || t.Xmin < xlog.FirstNormalXID:
		copied.inserter.hint = committed
	case has(rmgr.TupleXminInvalid):
		copied.inserter.hint = aborted
	}
	switch {
	case t.Xmax == 0 || has(rmgr.TupleXmaxInvalid|rmgr.TupleXmaxLockOnly):
	case has(rmgr.TupleXmaxIsMulti):
		copied.xmaxIsMulti = true
	default:
		copied.deleter.xid = t.Xmax
		if has(rmgr.TupleXmaxCommitted) {
			copied.deleter.hint = committed
		}
		copied.lastVersion = t.CTID == at // an update would point it at the next version
	}
	return copied
}
