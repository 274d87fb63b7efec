package rmgr

import "github.com/walsift/walsift/xlog"

var btreeOps = []opSpec{
	{0x00, "INSERT_LEAF", always, payloadOf[btreeInsert]},
	{0x10, "INSERT_UPPER", always, payloadOf[btreeInsert]},
	{0x20, "INSERT_META", always, payloadOf[btreeInsert]},
	{0x30, "SPLIT_L", always, payloadOf[btreeSplit]},
	{0x40, "SPLIT_R", always, payloadOf[btreeSplit]},
	{0x50, "INSERT_POST", always, payloadOf[btreeInsert]},
	{0x60, "DEDUP", always, payloadOf[btreeDedup]},
	{0x70, "DELETE", always, payloadOf[btreeDelete]},
	{0x80, "UNLINK_PAGE", always, payloadOf[btreeUnlink]},
	{0x90, "UNLINK_PAGE_META", always, payloadOf[btreeUnlink]},
	{0xA0, "NEWROOT", always, payloadOf[btreeNewRoot]},
	{0xB0, "MARK_PAGE_HALFDEAD", always, payloadOf[btreeHalfDead]},
	{0xC0, "VACUUM", always, payloadOf[btreeVacuum]},
	{0xD0, "REUSE_PAGE", always, payloadOf[btreeReuse]},
	{0xE0, "META_CLEANUP", always, payloadOf[btreeMeta]},
}

// btreeInsert adds an index tuple to a page (xl_btree_insert).
type btreeInsert struct {
	offset uint16 `wal:"offset"`
}

func (p *btreeInsert) decode(c *cursor)   { p.offset = c.u16() }
func (p *btreeInsert) text(w *textWriter) { w.key("off ", "off: ").u16(p.offset) }

// btreeSplit divides a page in two (xl_btree_split).
type btreeSplit struct {
	level      uint32 `wal:"level"`
	firstRight uint16 `wal:"first_right_offset"`
	newItem    uint16 `wal:"new_item_offset"`
	posting    uint16 `wal:"posting_offset"`
}

func (p *btreeSplit) decode(c *cursor) { *p = btreeSplit{c.u32(), c.u16(), c.u16(), c.u16()} }

func (p *btreeSplit) text(w *textWriter) {
	w.key("level ", "level: ").u32(p.level).key(", firstrightoff ", ", firstrightoff: ").u16(p.firstRight)
	w.key(", newitemoff ", ", newitemoff: ").u16(p.newItem).key(", postingoff ", ", postingoff: ").u16(p.posting)
}

// btreeDedup merges runs of equal keys into posting lists (xl_btree_dedup).
type btreeDedup struct {
	intervals uint16 `wal:"interval_count"`
}

func (p *btreeDedup) decode(c *cursor)   { p.intervals = c.u16() }
func (p *btreeDedup) text(w *textWriter) { w.key("nintervals ", "nintervals: ").u16(p.intervals) }

// btreeVacuum removes index tuples, and heap TIDs from posting lists (xl_btree_vacuum).
type btreeVacuum struct {
	deletedCount uint32          `wal:"deleted_count"`
	updatedCount uint16          `wal:"updated_count"`
	deleted      []uint16        `wal:"deleted"`
	updated      []postingUpdate `wal:"updated"`
	listed       bool
}

// postingUpdate removes some of a posting list's TIDs (xl_btree_update).
type postingUpdate struct {
	offset  uint16   `wal:"offset"`
	removed []uint16 `wal:"removed"` // positions in the list
}

func (p *btreeVacuum) decode(c *cursor) {
	p.deletedCount, p.updatedCount = uint32(c.u16()), c.u16()
	p.readLists(c)
}

func (p *btreeVacuum) readLists(c *cursor) {
	p.deleted, p.updated = p.deleted[:0], p.updated[:0]
	if p.listed = c.enter(0); !p.listed {
		return
	}
	p.deleted = appendOffsets(p.deleted, c, p.deletedCount)
	p.updated = resize(p.updated, fit(c, p.updatedCount, 4))
	for i := range p.updated {
		p.updated[i].offset = c.u16()
	}
	for i := range p.updated {
		p.updated[i].removed = appendOffsets(p.updated[i].removed[:0], c, c.u16())
	}
}

func (p *btreeVacuum) text(w *textWriter) { p.lists(p.counts(w)) }

func (p *btreeVacuum) counts(w *textWriter) *textWriter {
	return w.key("ndeleted ", "ndeleted: ").u32(p.deletedCount).key("; nupdated ", ", nupdated: ").u16(p.updatedCount)
}

func (p *btreeVacuum) lists(w *textWriter) {
	if !p.listed || w.v < 16 {
		return
	}
	writeArray(w.str(", deleted:"), p.deleted)
	w.str(", updated: [")
	for _, u := range p.updated {
		writeArray(w.str("{ off: ").u16(u.offset).str(", nptids: ").count(len(u.removed)).str(", ptids:"), u.removed)
		w.str(" }, ")
	}
	w.closeList()
}

// btreeDelete is the same outside VACUUM, where standbys may still see the
// tuples (xl_btree_delete).
type btreeDelete struct {
	horizon xlog.XID    `wal:"conflict_horizon"`
	catalog bool        `wal:"is_catalog" if:"w.v >= 16"`
	items   btreeVacuum `wal:",inline"`
}

func (p *btreeDelete) decode(c *cursor) {
	p.horizon = c.xid()
	if c.v < 14 {
		p.items.deletedCount, p.items.updatedCount = c.u32(), 0
	} else {
		p.items.deletedCount, p.items.updatedCount = uint32(c.u16()), c.u16()
	}
	p.catalog = c.v >= 16 && c.bool()
	p.items.readLists(c)
}

func (p *btreeDelete) text(w *textWriter) {
	w.key("latestRemovedXid ", "snapshotConflictHorizon: ").xid(p.horizon).key("; ", ", ")
	if w.v < 14 {
		w.str("ndeleted ").u32(p.items.deletedCount)
		return
	}
	p.items.lists(p.items.counts(w).catalogFlag(", isCatalogRel: ", p.catalog))
}

// btreeHalfDead takes an empty leaf out of its parent (xl_btree_mark_page_halfdead).
type btreeHalfDead struct {
	parentOffset uint16           `wal:"parent_offset"`
	leaf         xlog.BlockNumber `wal:"leaf"`
	left         xlog.BlockNumber `wal:"left"`
	right        xlog.BlockNumber `wal:"right"`
	topParent    xlog.BlockNumber `wal:"top_parent"`
}

func (p *btreeHalfDead) decode(c *cursor) {
	p.parentOffset = c.u16()
	c.align(4)
	p.leaf, p.left, p.right, p.topParent = c.blockNumber(), c.blockNumber(), c.blockNumber(), c.blockNumber()
}

func (p *btreeHalfDead) text(w *textWriter) {
	w.key("topparent ", "topparent: ").blockNumber(p.topParent).key("; leaf ", ", leaf: ").blockNumber(p.leaf)
	w.key("; left ", ", left: ").blockNumber(p.left).key("; right ", ", right: ").blockNumber(p.right)
}

// btreeUnlink takes a half-dead page from between its siblings (xl_btree_unlink_page).
type btreeUnlink struct {
	left      xlog.BlockNumber `wal:"left"`
	right     xlog.BlockNumber `wal:"right"`
	level     uint32           `wal:"level" if:"w.v >= 14"`
	safeXID   xlog.XID         `wal:"safe_xid" if:"w.v < 14"`
	safeFull  FullXID          `wal:"safe_full_xid" if:"w.v >= 14"`
	leafLeft  xlog.BlockNumber `wal:"leaf_left"`
	leafRight xlog.BlockNumber `wal:"leaf_right"`
	topParent xlog.BlockNumber `wal:"top_parent"`
}

func (p *btreeUnlink) decode(c *cursor) {
	*p = btreeUnlink{left: c.blockNumber(), right: c.blockNumber()}
	if c.v >= 14 {
		p.level = c.u32()
		c.align(8)
		p.safeFull = c.fullXID()
	}
	p.leafLeft, p.leafRight, p.topParent = c.blockNumber(), c.blockNumber(), c.blockNumber()
	if c.v < 14 {
		p.safeXID = c.xid()
	}
}

func (p *btreeUnlink) text(w *textWriter) {
	w.key("left ", "left: ").blockNumber(p.left).key("; right ", ", right: ").blockNumber(p.right)
	if w.v < 14 {
		w.str("; btpo_xact ").xid(p.safeXID)
	} else {
		w.key("; level ", ", level: ").u32(p.level).key("; safexid ", ", safexid: ").fullXID(p.safeFull)
	}
	w.key("; leafleft ", ", leafleft: ").blockNumber(p.leafLeft).key("; leafright ", ", leafright: ").blockNumber(p.leafRight)
	w.key("; ", ", ").when(w.v >= 14, "leaf").key("topparent ", "topparent: ").blockNumber(p.topParent)
}

// btreeNewRoot adds a level to the tree (xl_btree_newroot).
type btreeNewRoot struct {
	root  xlog.BlockNumber `wal:"root"`
	level uint32           `wal:"level"`
}

func (p *btreeNewRoot) decode(c *cursor)   { *p = btreeNewRoot{c.blockNumber(), c.u32()} }
func (p *btreeNewRoot) text(w *textWriter) { w.key("lev ", "level: ").u32(p.level) }

// btreeReuse warns standbys that a deleted page is to be used again (xl_btree_reuse_page).
type btreeReuse struct {
	relation    xlog.Relation    `wal:"relation"`
	block       xlog.BlockNumber `wal:"block"`
	horizon     xlog.XID         `wal:"conflict_horizon"`
	fullHorizon FullXID          `wal:"conflict_horizon_full_xid" if:"w.v >= 14"`
	catalog     bool             `wal:"is_catalog" if:"w.v >= 16"`
}

func (p *btreeReuse) decode(c *cursor) {
	*p = btreeReuse{relation: c.relation(), block: c.blockNumber()}
	if c.v < 14 {
		p.horizon = c.xid()
		return
	}
	p.fullHorizon, p.catalog = c.fullXID(), c.v >= 16 && c.bool()
	p.horizon = xlog.XID(p.fullHorizon)
}

func (p *btreeReuse) text(w *textWriter) {
	w.key("rel ", "rel: ").relation(p.relation).key("; latestRemovedXid ", ", snapshotConflictHorizon: ")
	if w.v < 14 {
		w.xid(p.horizon)
		return
	}
	w.fullXID(p.fullHorizon).catalogFlag(", isCatalogRel: ", p.catalog)
}

// btreeMeta rewrites the metapage after VACUUM (xl_btree_metadata).
type btreeMeta struct {
	version       uint32           `wal:"version"`
	root          xlog.BlockNumber `wal:"root"`
	level         uint32           `wal:"level"`
	fastRoot      xlog.BlockNumber `wal:"fast_root"`
	fastLevel     uint32           `wal:"fast_level"`
	oldestXID     xlog.XID         `wal:"oldest_xid" if:"w.v < 14"`
	heapTuples    float64          `wal:"heap_tuples" if:"w.v < 14"`
	deletedPages  uint32           `wal:"deleted_pages" if:"w.v >= 14"`
	allEqualImage bool             `wal:"all_equal_image"`
}

func (p *btreeMeta) decode(c *cursor) {
	c.require(0)
	*p = btreeMeta{version: c.u32(), root: c.blockNumber(), level: c.u32(), fastRoot: c.blockNumber(), fastLevel: c.u32()}
	if c.v < 14 {
		p.oldestXID, p.heapTuples = c.xid(), c.f64()
	} else {
		p.deletedPages = c.u32()
	}
	p.allEqualImage = c.bool()
}

func (p *btreeMeta) text(w *textWriter) {
	if w.v < 14 {
		w.str("oldest_btpo_xact ").xid(p.oldestXID).str("; last_cleanup_num_heap_tuples: ").float(p.heapTuples, 'f')
		return
	}
	w.key("last_cleanup_num_delpages ", "last_cleanup_num_delpages: ").u32(p.deletedPages)
}
