package rmgr

import "github.com/walsift/walsift/xlog"

var hashOps = []opSpec{
	{0x00, "INIT_META_PAGE", always, payloadOf[hashInitMeta]},
	{0x10, "INIT_BITMAP_PAGE", always, payloadOf[hashInitBitmap]},
	{0x20, "INSERT", always, payloadOf[hashInsert]},
	{0x30, "ADD_OVFL_PAGE", always, payloadOf[hashAddOverflow]},
	{0x40, "SPLIT_ALLOCATE_PAGE", always, payloadOf[hashSplitAllocate]},
	{0x50, "SPLIT_PAGE", always, payloadOf[empty]},
	{0x60, "SPLIT_COMPLETE", always, payloadOf[hashSplitComplete]},
	{0x70, "MOVE_PAGE_CONTENTS", always, payloadOf[hashMove]},
	{0x80, "SQUEEZE_PAGE", always, payloadOf[hashSqueeze]},
	{0x90, "DELETE", always, payloadOf[hashDelete]},
	{0xA0, "SPLIT_CLEANUP", always, payloadOf[empty]},
	{0xB0, "UPDATE_META_PAGE", always, payloadOf[hashUpdateMeta]},
	{0xC0, "VACUUM_ONE_PAGE", always, payloadOf[hashVacuum]},
}

// hashInitMeta writes a new index's metapage (xl_hash_init_meta_page).
type hashInitMeta struct {
	tuples     float64  `wal:"index_tuples"`
	function   xlog.OID `wal:"hash_function"`
	fillFactor uint16   `wal:"fill_factor"`
}

func (p *hashInitMeta) decode(c *cursor) { *p = hashInitMeta{c.f64(), c.oid(), c.u16()} }

func (p *hashInitMeta) text(w *textWriter) {
	w.str("num_tuples ").float(p.tuples, 'g')
	if w.v >= 19 {
		w.str(", procid ").oid(p.function)
	}
	w.str(", fillfactor ").u16(p.fillFactor)
}

// hashInitBitmap writes its first bitmap page (xl_hash_init_bitmap_page).
type hashInitBitmap struct {
	size uint16 `wal:"bitmap_size"`
}

func (p *hashInitBitmap) decode(c *cursor)   { p.size = c.u16() }
func (p *hashInitBitmap) text(w *textWriter) { w.str("bmsize ").u16(p.size) }

// hashInsert adds an index tuple to a page (xl_hash_insert).
type hashInsert struct {
	offset uint16 `wal:"offset"`
}

func (p *hashInsert) decode(c *cursor)   { p.offset = c.u16() }
func (p *hashInsert) text(w *textWriter) { w.str("off ").u16(p.offset) }

// hashAddOverflow adds a page to a bucket (xl_hash_add_ovfl_page).
type hashAddOverflow struct {
	size  uint16 `wal:"bitmap_size"`
	found bool   `wal:"bitmap_page_found"`
}

func (p *hashAddOverflow) decode(c *cursor) { *p = hashAddOverflow{c.u16(), c.bool()} }

func (p *hashAddOverflow) text(w *textWriter) {
	w.str("bmsize ").u16(p.size).str(", bmpage_found ").flag(p.found)
}

// hashSplitAllocate starts to split a bucket (xl_hash_split_allocate_page).
type hashSplitAllocate struct {
	bucket            uint32            `wal:"new_bucket"`
	flags             hashSplitComplete `wal:",inline"`
	masksUpdated      bool              `wal:"masks_updated"`
	splitPointChanged bool              `wal:"split_point_changed"`
}

func (p *hashSplitAllocate) decode(c *cursor) {
	p.bucket = c.u32()
	p.flags.decode(c)
	flags := c.u8()
	p.masksUpdated, p.splitPointChanged = flags&1 != 0, flags&2 != 0
}

func (p *hashSplitAllocate) text(w *textWriter) {
	w.str("new_bucket ").u32(p.bucket)
	if w.v >= 19 {
		p.flags.text(w.str(", "))
	}
	w.str(", meta_page_masks_updated ").flag(p.masksUpdated)
	w.str(", issplitpoint_changed ").flag(p.splitPointChanged)
}

// hashSplitComplete ends the split (xl_hash_split_complete).
type hashSplitComplete struct {
	oldFlags uint16 `wal:"old_bucket_flags"`
	newFlags uint16 `wal:"new_bucket_flags"`
}

func (p *hashSplitComplete) decode(c *cursor) { *p = hashSplitComplete{c.u16(), c.u16()} }

func (p *hashSplitComplete) text(w *textWriter) {
	w.str("old_bucket_flag ").u16(p.oldFlags).str(", new_bucket_flag ").u16(p.newFlags)
}

// hashMove moves tuples to an earlier page of their bucket (xl_hash_move_page_contents).
type hashMove struct {
	tuples    uint16 `wal:"tuple_count"`
	toPrimary bool   `wal:"is_primary"`
}

func (p *hashMove) decode(c *cursor) { *p = hashMove{c.u16(), c.bool()} }

func (p *hashMove) text(w *textWriter) {
	w.str("ntups ").u16(p.tuples).str(", is_primary ").flag(p.toPrimary)
}

// hashSqueeze moves the last tuples off an overflow page and frees it (xl_hash_squeeze_page).
type hashSqueeze struct {
	prev   xlog.BlockNumber `wal:"prev"`
	next   xlog.BlockNumber `wal:"next"`
	move   hashMove         `wal:",inline"`
	toPrev bool             `wal:"is_prev"`
}

func (p *hashSqueeze) decode(c *cursor) {
	p.prev, p.next = c.blockNumber(), c.blockNumber()
	p.move.decode(c)
	p.toPrev = c.bool()
}

func (p *hashSqueeze) text(w *textWriter) {
	p.move.text(w.str("prevblkno ").blockNumber(p.prev).str(", nextblkno ").blockNumber(p.next).str(", "))
	if w.v >= 19 {
		w.str(", is_previous ").flag(p.toPrev)
	}
}

// hashDelete removes index tuples from a page (xl_hash_delete).
type hashDelete struct {
	clearDead bool `wal:"clear_dead_marking"`
	primary   bool `wal:"is_primary"`
}

func (p *hashDelete) decode(c *cursor) { *p = hashDelete{c.bool(), c.bool()} }

func (p *hashDelete) text(w *textWriter) {
	w.str("clear_dead_marking ").flag(p.clearDead).str(", is_primary ").flag(p.primary)
}

// hashUpdateMeta sets the count of tuples after VACUUM (xl_hash_update_meta_page).
type hashUpdateMeta struct {
	tuples float64 `wal:"index_tuples"`
}

func (p *hashUpdateMeta) decode(c *cursor)   { p.tuples = c.f64() }
func (p *hashUpdateMeta) text(w *textWriter) { w.str("ntuples ").float(p.tuples, 'g') }

// hashVacuum removes dead tuples to make room for an insert (xl_hash_vacuum_one_page).
type hashVacuum struct {
	horizon xlog.XID `wal:"conflict_horizon"`
	catalog bool     `wal:"is_catalog" if:"w.v >= 16"`
	deleted []uint16 `wal:"deleted"`
}

func (p *hashVacuum) decode(c *cursor) {
	p.horizon, p.catalog = c.xid(), false
	var n uint32
	if c.v < 16 {
		n = c.u32()
	} else {
		n, p.catalog = uint32(c.u16()), c.bool()
		c.pad(1)
	}
	p.deleted = appendOffsets(p.deleted[:0], c, n)
}

func (p *hashVacuum) text(w *textWriter) {
	w.str("ntuples ").count(len(p.deleted))
	if w.v < 14 {
		w.str(", latest removed xid ")
	} else {
		w.key(", latestRemovedXid ", ", snapshotConflictHorizon ")
	}
	w.xid(p.horizon).catalogFlag(", isCatalogRel ", p.catalog)
}
