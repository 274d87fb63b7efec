package catalog

import (
	"bytes"
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// A mirror is a copy of the rows of one catalog's file, as far as they have been
// seen. It is needed because a delete gives only the row's position, and an update
// only the bytes that changed.
type mirror struct {
	rel     xlog.Relation
	catalog catalogKind
	pages   map[xlog.BlockNumber][]*tuple // each by line pointer, less one

	// confirmed is false while the file only looks like a catalog, as a user's copy
	// of one does. Its rows name nothing until then.
	confirmed bool
	ended     xlog.LSN // where the file was deleted, if it was
}

// maxUnconfirmedPages bounds the memory spent on files that may be users' tables.
const maxUnconfirmedPages = 1024

// tuple is one version of a catalog row.
type tuple struct {
	mirror  *mirror
	tid     xlog.TID
	row     row         // nil if it was never logged whole
	version *rowVersion // only with Options.Columns

	inserter, deleter headerXID
	inplaceUpdater    xlog.XID    // it could see the tuple, which so was committed or its own
	written           xlog.LSN    // the record that made it; zero if it is known only from a page
	awaited           [2]xlog.XID // the transactions that already list it
	original          bool        // it is the row's first version
	lastVersion       bool        // it was deleted, not updated
	xmaxIsMulti       bool        // a member of the multixact may have deleted it, and WAL does not say
}

// mirror returns the mirror of a file, and starts one if need be.
func (c *Catalog) mirror(rel xlog.Relation, kind catalogKind) *mirror {
	h := c.mirrors[rel]
	if h == nil || h.catalog != kind {
		c.dropMirror(rel)
		h = &mirror{rel: rel, catalog: kind, pages: map[xlog.BlockNumber][]*tuple{}}
		c.mirrors[rel] = h
		c.contentsOf(rel.Database).mirrors[rel] = struct{}{}
	}
	if c.followed().catalogOfOID(rel.FileNode) == kind {
		c.confirm(h)
	}
	return h
}

func (c *Catalog) dropPages(h *mirror) {
	if !h.confirmed {
		c.unconfirmedPages -= len(h.pages)
	}
	clear(h.pages)
}

func (c *Catalog) dropMirror(rel xlog.Relation) {
	if h := c.mirrors[rel]; h != nil {
		c.dropPages(h)
		h.ended = max(c.now, 1)
		delete(c.mirrors, rel)
		delete(c.contentsOf(rel.Database).mirrors, rel)
	}
	if c.classOf[rel.Database] == rel {
		delete(c.classOf, rel.Database)
	}
}

// confirm accepts a file as the catalog that it looks like, and learns from the
// rows that were waiting for that.
func (c *Catalog) confirm(h *mirror) {
	if h.confirmed {
		return
	}
	h.confirmed = true
	if c.mirrors[h.rel] == h {
		c.unconfirmedPages -= len(h.pages)
	}
	if h.catalog == pgClass {
		c.classOf[h.rel.Database] = h.rel
	}
	for _, number := range slices.Sorted(maps.Keys(h.pages)) {
		for _, t := range h.pages[number] {
			if t != nil {
				c.keepVersion(t)
				c.noteWrite(t, nil)
				c.recordIfCommitted(t)
			}
		}
	}
}

// couldBeClass reports whether indirect evidence may confirm a file as pg_class.
// It may not if the database's pg_class is already known. Nor may it if the file was
// created within this WAL, for then the relation map would have said so.
func (c *Catalog) couldBeClass(h *mirror) bool {
	if _, taken := c.classOf[h.rel.Database]; taken || h.catalog != pgClass {
		return false
	}
	l := c.lifetimeAt(h.rel, c.now)
	return l == nil || l.created == 0
}

// hasRoom makes sure that the mirror has a page, and reports false if that would take
// too much memory.
func (c *Catalog) hasRoom(h *mirror, number xlog.BlockNumber) bool {
	if _, ok := h.pages[number]; ok {
		return true
	}
	if !h.confirmed {
		if c.unconfirmedPages >= maxUnconfirmedPages {
			return false
		}
		c.unconfirmedPages++
	}
	h.pages[number] = nil
	return true
}

func (h *mirror) at(p xlog.TID) *tuple {
	if slots := h.pages[p.Block]; p.Offset > 0 && int(p.Offset) <= len(slots) {
		return slots[p.Offset-1]
	}
	return nil
}

// put stores a new tuple, and returns nil if it cannot.
func (c *Catalog) put(h *mirror, p xlog.TID) *tuple {
	if p.Offset == 0 || p.Offset > page.MaxTuples || !c.hasRoom(h, p.Block) {
		return nil
	}
	slots := h.pages[p.Block]
	slots = append(slots, make([]*tuple, max(0, int(p.Offset)-len(slots)))...)
	slots[p.Offset-1] = &tuple{mirror: h, tid: p}
	h.pages[p.Block] = slots
	return slots[p.Offset-1]
}

func (c *Catalog) applyImage(ch *change) {
	h := c.mirror(ch.rel, ch.catalog)
	if ch.detail.trusted {
		c.confirm(h)
	}
	if !c.hasRoom(h, ch.new.Block) {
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
		// Reuse the tuple that is already there, because open transactions point to it.
		p := xlog.TID{Block: ch.new.Block, Offset: uint16(i + 1)}
		t := h.at(p)
		if t == nil || t.inserter.xid != seen.inserter.xid && t.inserter.xid != 0 {
			t = &tuple{mirror: h, tid: p}
		}
		t.row, t.inserter, t.original = seen.row, seen.inserter, seen.original
		if !seen.xmaxIsMulti || t.deleter.xid == 0 {
			t.deleter, t.lastVersion, t.xmaxIsMulti = seen.deleter, seen.lastVersion, seen.xmaxIsMulti
		}
		slots[i] = t
	}
	c.keepImage(h.pages[ch.new.Block], slots, ch.detail.source)
	h.pages[ch.new.Block] = slots
	for _, t := range slots {
		if t != nil {
			c.await(t)
			c.recordIfCommitted(t)
			c.prune(t)
		}
	}
}

// prune drops a tuple if it is dead, since no record will refer to it again. What
// it says must have been recorded first.
func (c *Catalog) prune(t *tuple) {
	inserted, _ := c.statusOf(t.inserter)
	deleted, _ := c.statusOf(t.deleter)
	h, dead := t.mirror, inserted == aborted || t.deleter.xid != 0 && deleted == committed
	if !dead || !h.confirmed || h.at(t.tid) != t {
		return
	}
	slots := h.pages[t.tid.Block]
	if slots[t.tid.Offset-1] = nil; !slices.ContainsFunc(slots, func(t *tuple) bool { return t != nil }) {
		delete(h.pages, t.tid.Block)
	}
}

// markDeleted marks the old version of a row that is updated or deleted.
func (c *Catalog) markDeleted(h *mirror, ch *change, lastVersion bool) *tuple {
	t := h.at(ch.old)
	if t == nil {
		if t = c.put(h, ch.old); t == nil {
			return nil
		}
	}
	t.deleter, t.lastVersion, t.xmaxIsMulti = headerXID{xid: ch.xid}, lastVersion, false
	c.writer(ch.xid).touch(t)
	c.keepDeletion(t, lastVersion)
	return t
}

func (c *Catalog) applyWrite(ch *change) {
	partial := ch.prefix > 0 || ch.suffix > 0
	h := c.mirrors[ch.rel]
	if h == nil && partial && ch.rel.FileNode >= xlog.FirstUserOID {
		return // most likely a user's table, and of no use without the old row
	}
	if h == nil || !partial {
		h = c.mirror(ch.rel, ch.catalog)
	}
	var old *tuple
	if ch.op == opUpdate {
		old = c.markDeleted(h, ch, false)
	}
	t := h.at(ch.new)
	if imaged := ch.row == nil; !imaged || t == nil {
		if t = c.put(h, ch.new); t == nil {
			return
		}
		t.row = c.assemble(ch, old, h.catalog)
	}
	renamesUnknownSchema := h.catalog == pgNamespace && h.confirmed && t.row == nil && ch.prefix < nameEnd
	if _, doubted := c.notPublic[h.rel.Database]; renamesUnknownSchema && !doubted {
		c.notPublic[h.rel.Database] = c.now
	}
	t.inserter, t.written, t.original = headerXID{xid: ch.xid}, c.now, ch.op == opInsert
	c.writer(ch.xid).touch(t)
	c.noteWrite(t, old)
	c.keepWrite(t)
}

// assemble returns the whole of a new row, taking from the old one what an update
// left out. It returns nil if that is not known.
func (c *Catalog) assemble(ch *change, old *tuple, kind catalogKind) row {
	var before row
	if old != nil {
		before = old.row
	}
	if int(ch.prefix)+int(ch.suffix) > len(before) {
		return nil
	}
	whole := slices.Concat(before[:ch.prefix], ch.row, before[len(before)-int(ch.suffix):])
	if !whole.isValid(c.version, kind) {
		return nil
	}
	return whole
}

// applyInplace takes the whole row that VACUUM, ANALYZE and CREATE INDEX log
// when they update its statistics.
func (c *Catalog) applyInplace(ch *change) {
	h := c.mirror(ch.rel, ch.catalog)
	c.confirm(h)
	t := h.at(ch.new)
	if t == nil {
		if t = c.put(h, ch.new); t == nil {
			return
		}
	}
	if ch.row.isValid(c.version, h.catalog) {
		t.row = bytes.Clone(ch.row)
	}
	if t.row == nil {
		return
	}
	if h.catalog == pgDatabase && t.row.invalidDatabase(c.version) {
		if o := c.object(objectKey{pgDatabase, 0, t.row.oid()}, c.now); o.database.invalidated == 0 {
			o.database.invalidated = c.now
		}
	}
	if ch.xid == 0 {
		t.inserter.hint = committed
	} else {
		t.inplaceUpdater = ch.xid
		c.writer(ch.xid).touch(t)
	}
	c.noteWrite(t, nil)
	c.recordIfCommitted(t)
}
