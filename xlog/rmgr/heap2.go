package rmgr

import "github.com/walsift/walsift/xlog"

var heap2Ops = []opSpec{
	{0x00, "REWRITE", always, payloadOf[HeapRewrite]},
	{0x10, "CLEAN", through(13), payloadOf[HeapPrune]},
	{0x10, "PRUNE", between(14, 16), payloadOf[HeapPrune]},
	{0x10, "PRUNE_ON_ACCESS", from(17), payloadOf[HeapPruneFreeze]},
	{0x20, "FREEZE_PAGE", through(13), payloadOf[HeapFreeze]},
	{0x20, "VACUUM", between(14, 16), payloadOf[HeapVacuum]},
	{0x20, "PRUNE_VACUUM_SCAN", from(17), payloadOf[HeapPruneFreeze]},
	{0x30, "CLEANUP_INFO", through(13), payloadOf[HeapCleanupInfo]},
	{0x30, "FREEZE_PAGE", between(14, 16), payloadOf[HeapFreeze]},
	{0x30, "PRUNE_VACUUM_CLEANUP", from(17), payloadOf[HeapPruneFreeze]},
	{0x40, "VISIBLE", through(18), payloadOf[HeapVisible]},
	{0x50, "MULTI_INSERT", always, payloadOf[HeapMultiInsert]},
	{0x60, "LOCK_UPDATED", always, payloadOf[HeapLock]},
	{0x70, "NEW_CID", always, payloadOf[HeapNewCID]},
	{0xD0, "MULTI_INSERT+INIT", always, payloadOf[HeapMultiInsert]},
}

// HeapMultiInsert adds several tuples to the page of block 0, as COPY does
// (xl_heap_multi_insert).
type HeapMultiInsert struct {
	Flags   InsertFlags `wal:"flags"`
	Offsets []uint16    `wal:"offsets"` // one for each tuple added
	Tuples  []HeapTuple `wal:"tuples"`  // the same, or none if a page image stands in

	Count  uint16 `wal:"tuple_count"`
	listed bool   // pg_waldump prints the offsets
}

// maxOffset is the highest line pointer number, on the largest page of 32 kB.
const maxOffset = 32 << 10 / 4

func (p *HeapMultiInsert) decode(c *cursor) {
	p.Flags = InsertFlags(c.u8())
	c.pad(1)
	p.Count, p.Offsets, p.Tuples, p.listed = c.u16(), p.Offsets[:0], p.Tuples[:0], false
	newPage := c.op()&initPage != 0
	if newPage { // The offsets count from 1, and are not logged.
		for i := range min(p.Count, maxOffset) {
			p.Offsets = append(p.Offsets, i+1)
		}
	} else {
		p.Offsets = appendOffsets(p.Offsets, c, p.Count)
	}
	if !c.enter(0) {
		return
	}
	p.listed = !newPage
	for range fit(c, p.Count, 7) {
		c.align(2)
		var t HeapTuple
		length := c.u16()
		t.readHeader(c)
		t.Data = c.userData(int(length))
		p.Tuples = append(p.Tuples, t)
	}
}

func (p *HeapMultiInsert) text(w *textWriter) {
	if w.v < 16 {
		w.u16(p.Count).str(" tuples flags 0x").hex2(uint8(p.Flags))
		return
	}
	w.str("ntuples: ").u16(p.Count).str(", flags: 0x").hex2(uint8(p.Flags))
	if w.v >= 19 && p.Flags&InsertAllFrozenSet != 0 {
		w.visibilityFlags(VisibleAllVisible | VisibleAllFrozen)
	}
	if p.listed {
		writeArray(w.str(", offsets:"), p.Offsets)
	}
}

// HeapVisible sets a page's bits in the visibility map, through 18 (xl_heap_visible).
// From 19 a [HeapPruneFreeze] or a [HeapMultiInsert] does that, and has the map's page as block 1.
type HeapVisible struct {
	ConflictHorizon xlog.XID     `wal:"conflict_horizon"`
	Flags           VisibleFlags `wal:"flags"`
}

// VisibleFlags are the flags of a [HeapVisible] (VISIBILITYMAP_*).
type VisibleFlags uint8

// The bits that are set in the visibility map, and one about the table.
const (
	VisibleAllVisible VisibleFlags = 1 << iota
	VisibleAllFrozen
	VisibleIsCatalog // from 16
)

func (p *HeapVisible) decode(c *cursor) { *p = HeapVisible{c.xid(), VisibleFlags(c.u8())} }

func (p *HeapVisible) text(w *textWriter) {
	w.key("cutoff xid ", "snapshotConflictHorizon: ").xid(p.ConflictHorizon).key(" flags 0x", ", flags: 0x").hex2(uint8(p.Flags))
}

// visibilityFlags appends the bits that a record of 19 or later sets in the visibility map.
func (w *textWriter) visibilityFlags(flags VisibleFlags) { w.str(", vm_flags: 0x").hex2(uint8(flags)) }

// HeapNewCID gives logical decoding a catalog row's command ids (xl_heap_new_cid).
type HeapNewCID struct {
	TopXID   xlog.XID      `wal:"top_xid"`
	Cmin     uint32        `wal:"cmin"`
	Cmax     uint32        `wal:"cmax"`
	ComboCID uint32        `wal:"combo_cid"`
	Relation xlog.Relation `wal:"relation"`
	TID      xlog.TID      `wal:"tid"`
}

func (p *HeapNewCID) decode(c *cursor) {
	*p = HeapNewCID{c.xid(), c.u32(), c.u32(), c.u32(), c.relation(), c.tid()}
}

func (p *HeapNewCID) text(w *textWriter) {
	w.key("rel ", "rel: ").relation(p.Relation).key("; tid ", ", tid: ").tid(p.TID)
	w.key("; cmin: ", ", cmin: ").u32(p.Cmin).str(", cmax: ").u32(p.Cmax).str(", combo: ").u32(p.ComboCID)
}

// HeapRewrite tells logical decoding where a rewrite moved a catalog's rows
// (xl_heap_rewrite_mapping).
type HeapRewrite struct {
	MappedXID  xlog.XID `wal:"mapped_xid"`
	Database   xlog.OID `wal:"database"`
	Relation   xlog.OID `wal:"relation_oid"` // the OID, not the relfilenode
	FileOffset int64    `wal:"file_offset"`
	Count      uint32   `wal:"mapping_count"`
	Start      xlog.LSN `wal:"start_lsn"`
}

func (p *HeapRewrite) decode(c *cursor) {
	p.MappedXID, p.Database, p.Relation = c.xid(), c.oid(), c.oid()
	c.align(8)
	p.FileOffset, p.Count = int64(c.u64()), c.u32()
	c.align(8)
	p.Start = c.lsn()
}

func (*HeapRewrite) text(*textWriter) {}
