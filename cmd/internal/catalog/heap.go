package catalog

import (
	"bytes"
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// A heap mirrors the rows of one catalog's file, as far as they have been seen.
// Deletes name a row only by its place, and updates log only what changed.
type heap struct {
	rel   xlog.Relation
	role  role
	pages map[xlog.BlockNumber][]*tuple

	// confirmed is false while the heap only looks like a catalog, as a user's
	// copy of one does. Its rows name nothing until then.
	confirmed bool
}

// maxDoubtfulPages bounds what is held of heaps that are not confirmed.
const maxDoubtfulPages = 1024

// tuple is one version of a catalog row.
type tuple struct {
	heap  *heap
	place place
	row   row // nil if it was never logged whole

	inserter, deleter actor
	witness           xlog.XID    // changed it in place, and so could see it
	written           xlog.LSN    // where it was logged; zero if it was only come across
	awaited           [2]xlog.XID // the transactions already set to settle it
	original          bool        // it is the row's first version
	lastVersion       bool        // the deleter left no next version
	contested         bool        // it may be deleted, by a member of a multixact
}

// heap returns the mirror of a file, making it if need be.
func (c *Catalog) heap(rel xlog.Relation, as role) *heap {
	h := c.heaps[rel]
	if h == nil || h.role != as {
		c.dropHeap(rel)
		h = &heap{rel: rel, role: as, pages: map[xlog.BlockNumber][]*tuple{}}
		c.heaps[rel] = h
	}
	if roleOfOID(rel.FileNode) == as {
		c.confirm(h)
	}
	return h
}

func (c *Catalog) dropPages(h *heap) {
	if !h.confirmed {
		c.doubtful -= len(h.pages)
	}
	clear(h.pages)
}

func (c *Catalog) dropHeap(rel xlog.Relation) {
	if h := c.heaps[rel]; h != nil {
		c.dropPages(h)
		delete(c.heaps, rel)
	}
	if c.classOf[rel.Database] == rel {
		delete(c.classOf, rel.Database)
	}
}

// confirm accepts a heap as the catalog that it looks like.
func (c *Catalog) confirm(h *heap) {
	if h.confirmed {
		return
	}
	h.confirmed = true
	if c.heaps[h.rel] == h {
		c.doubtful -= len(h.pages)
	}
	if h.role == classRole {
		c.classOf[h.rel.Database] = h.rel
	}
	for _, number := range slices.Sorted(maps.Keys(h.pages)) {
		for _, t := range h.pages[number] {
			if t != nil {
				c.noteWrite(t, nil)
				c.settle(t)
			}
		}
	}
}

// couldBeClass reports whether circumstance may confirm a heap as pg_class: the
// database has no other, and a file made in this WAL would be in the relation map.
func (c *Catalog) couldBeClass(h *heap) bool {
	if _, taken := c.classOf[h.rel.Database]; taken || h.role != classRole {
		return false
	}
	l := c.lifeAt(h.rel, c.now)
	return l == nil || l.created == 0
}

// hasRoom makes sure that the heap has a page, unless that would hold too much.
func (c *Catalog) hasRoom(h *heap, number xlog.BlockNumber) bool {
	if _, ok := h.pages[number]; ok {
		return true
	}
	if !h.confirmed {
		if c.doubtful >= maxDoubtfulPages {
			return false
		}
		c.doubtful++
	}
	h.pages[number] = nil
	return true
}

func (h *heap) at(p place) *tuple {
	if slots := h.pages[p.block]; p.offset > 0 && int(p.offset) <= len(slots) {
		return slots[p.offset-1]
	}
	return nil
}

// put stores a new tuple, and returns nil if it cannot.
func (c *Catalog) put(h *heap, p place) *tuple {
	if p.offset == 0 || p.offset > page.MaxTuples || !c.hasRoom(h, p.block) {
		return nil
	}
	slots := h.pages[p.block]
	slots = append(slots, make([]*tuple, max(0, int(p.offset)-len(slots)))...)
	slots[p.offset-1] = &tuple{heap: h, place: p}
	h.pages[p.block] = slots
	return slots[p.offset-1]
}

func (c *Catalog) applyImage(ch *change) {
	h := c.heap(ch.rel, ch.role)
	if ch.detail.trusted {
		c.confirm(h)
	}
	if !c.hasRoom(h, ch.new.block) {
		return
	}
	if ch.xid != 0 {
		c.writer(ch.xid)
	}
	slots := slices.Clone(ch.detail.slots)
	for i, seen := range slots {
		if seen == nil {
			continue
		}
		// Open transactions point at the tuples that they touched.
		p := place{ch.new.block, uint16(i + 1)}
		t := h.at(p)
		if t == nil || t.inserter.xid != seen.inserter.xid && t.inserter.xid != 0 {
			t = &tuple{heap: h, place: p}
		}
		t.row, t.inserter, t.original = seen.row, seen.inserter, seen.original
		if !seen.contested || t.deleter.xid == 0 {
			t.deleter, t.lastVersion, t.contested = seen.deleter, seen.lastVersion, seen.contested
		}
		slots[i] = t
	}
	h.pages[ch.new.block] = slots
	for _, t := range slots {
		if t != nil {
			c.await(t)
			c.settle(t)
			c.prune(t)
		}
	}
}

// prune lets go of a tuple that has been settled, if it is dead: no record will
// refer to it again.
func (c *Catalog) prune(t *tuple) {
	inserted, _ := c.outcome(t.inserter)
	deleted, _ := c.outcome(t.deleter)
	h, dead := t.heap, inserted == aborted || t.deleter.xid != 0 && deleted == committed
	if !dead || !h.confirmed || h.at(t.place) != t {
		return
	}
	slots := h.pages[t.place.block]
	if slots[t.place.offset-1] = nil; !slices.ContainsFunc(slots, func(t *tuple) bool { return t != nil }) {
		delete(h.pages, t.place.block)
	}
}

// retire marks the old version of a row that is updated or deleted.
func (c *Catalog) retire(h *heap, ch *change, lastVersion bool) *tuple {
	t := h.at(ch.old)
	if t == nil {
		if t = c.put(h, ch.old); t == nil {
			return nil
		}
	}
	t.deleter, t.lastVersion, t.contested = actor{xid: ch.xid}, lastVersion, false
	c.writer(ch.xid).touch(t)
	return t
}

func (c *Catalog) applyWrite(ch *change) {
	partial := ch.prefix > 0 || ch.suffix > 0
	h := c.heaps[ch.rel]
	if h == nil && partial && ch.rel.FileNode >= xlog.FirstUserOID {
		return // most likely a user's table, and of no use without the old row
	}
	if h == nil || !partial {
		h = c.heap(ch.rel, ch.role)
	}
	var old *tuple
	if ch.op == opUpdate {
		old = c.retire(h, ch, false)
	}
	t := h.at(ch.new)
	if imaged := ch.row == nil; !imaged || t == nil {
		if t = c.put(h, ch.new); t == nil {
			return
		}
		t.row = c.assemble(ch, old, h.role)
	}
	t.inserter, t.written, t.original = actor{xid: ch.xid}, c.now, ch.op == opInsert
	c.writer(ch.xid).touch(t)
	c.noteWrite(t, old)
}

// assemble returns the whole of a new row, or nil.
func (c *Catalog) assemble(ch *change, old *tuple, as role) row {
	var before row
	if old != nil {
		before = old.row
	}
	if int(ch.prefix)+int(ch.suffix) > len(before) {
		return nil
	}
	whole := slices.Concat(before[:ch.prefix], ch.row, before[len(before)-int(ch.suffix):])
	if !whole.fits(c.version, as) {
		return nil
	}
	return whole
}

// applyInplace takes the whole row that VACUUM, ANALYZE and CREATE INDEX log
// when they update its statistics.
func (c *Catalog) applyInplace(ch *change) {
	h := c.heap(ch.rel, ch.role)
	c.confirm(h)
	t := h.at(ch.new)
	if t == nil {
		if t = c.put(h, ch.new); t == nil {
			return
		}
	}
	if ch.row.fits(c.version, h.role) {
		t.row = bytes.Clone(ch.row)
	}
	if t.row == nil {
		return
	}
	if h.role == databaseRole && t.row.invalidDatabase(c.version) {
		if o := c.object(objectKey{databaseRole, 0, t.row.oid()}, c.now); o.invalidated == 0 {
			o.invalidated = c.now
		}
	}
	if ch.xid == 0 {
		t.inserter.hint = committed
	} else {
		t.witness = ch.xid
		c.writer(ch.xid).touch(t)
	}
	c.noteWrite(t, nil)
	c.settle(t)
}
