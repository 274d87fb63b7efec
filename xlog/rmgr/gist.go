package rmgr

import "github.com/walsift/walsift/xlog"

var gistOps = []opSpec{
	{0x00, "PAGE_UPDATE", always, payloadOf[gistUpdate]},
	{0x10, "DELETE", always, payloadOf[gistDelete]},
	{0x20, "PAGE_REUSE", always, payloadOf[gistReuse]},
	{0x30, "PAGE_SPLIT", always, payloadOf[gistSplit]},
	{0x60, "PAGE_DELETE", always, payloadOf[gistPageDelete]},
	{0x70, "ASSIGN_LSN", through(18), payloadOf[empty]},
}

// gistUpdate removes and adds tuples on a page (gistxlogPageUpdate).
type gistUpdate struct {
	deleted  uint16 `wal:"deleted_count"`
	inserted uint16 `wal:"inserted_count"`
}

func (p *gistUpdate) decode(c *cursor) { *p = gistUpdate{c.u16(), c.u16()} }
func (*gistUpdate) text(*textWriter)   {}

// gistDelete removes dead tuples to make room for an insert (gistxlogDelete).
type gistDelete struct {
	horizon xlog.XID `wal:"conflict_horizon"`
	catalog bool     `wal:"is_catalog" if:"w.v >= 16"`
	deleted []uint16 `wal:"deleted"`
}

func (p *gistDelete) decode(c *cursor) {
	p.horizon = c.xid()
	n := c.u16()
	p.catalog = c.v >= 16 && c.bool()
	c.align(2)
	p.deleted = appendOffsets(p.deleted[:0], c, n)
}

func (p *gistDelete) text(w *textWriter) {
	w.key("delete: latestRemovedXid ", "delete: snapshotConflictHorizon ").xid(p.horizon)
	w.str(", nitems: ").count(len(p.deleted)).catalogFlag(", isCatalogRel ", p.catalog)
}

// gistReuse warns standbys that a deleted page is to be used again (gistxlogPageReuse).
type gistReuse struct {
	relation    xlog.Relation    `wal:"relation"`
	block       xlog.BlockNumber `wal:"block"`
	horizon     xlog.XID         `wal:"conflict_horizon"`
	fullHorizon FullXID          `wal:"conflict_horizon_full_xid"`
	catalog     bool             `wal:"is_catalog" if:"w.v >= 16"`
}

func (p *gistReuse) decode(c *cursor) {
	p.relation, p.block, p.fullHorizon, p.catalog = c.relation(), c.blockNumber(), c.fullXID(), c.v >= 16 && c.bool()
	p.horizon = xlog.XID(p.fullHorizon)
}

func (p *gistReuse) text(w *textWriter) {
	w.str("rel ").relation(p.relation).str("; blk ").blockNumber(p.block)
	w.key("; latestRemovedXid ", "; snapshotConflictHorizon ").fullXID(p.fullHorizon).catalogFlag(", isCatalogRel ", p.catalog)
}

// gistSplit divides a page in two or more (gistxlogPageSplit).
type gistSplit struct {
	right       xlog.BlockNumber `wal:"right"`
	nsn         xlog.LSN         `wal:"nsn"`
	leaf        bool             `wal:"is_leaf"`
	pages       uint16           `wal:"page_count"`
	followRight bool             `wal:"follow_right"`
}

func (p *gistSplit) decode(c *cursor) {
	p.right = c.blockNumber()
	c.align(8)
	p.nsn, p.leaf = c.lsn(), c.bool()
	c.align(2)
	p.pages, p.followRight = c.u16(), c.bool()
}

func (p *gistSplit) text(w *textWriter) { w.str("page_split: splits to ").u16(p.pages).str(" pages") }

// gistPageDelete takes an empty leaf out of its parent (gistxlogPageDelete).
type gistPageDelete struct {
	xid      FullXID `wal:"safe_full_xid"`
	downlink uint16  `wal:"parent_offset"`
}

func (p *gistPageDelete) decode(c *cursor) { *p = gistPageDelete{c.fullXID(), c.u16()} }

func (p *gistPageDelete) text(w *textWriter) {
	w.str("deleteXid ").fullXID(p.xid).str("; downlink ").u16(p.downlink)
}
