package rmgr

import "github.com/walsift/walsift/xlog"

// Redirect points a line pointer at another, further along a HOT chain.
type Redirect struct {
	From uint16 `wal:"from"`
	To   uint16 `wal:"to"`
}

func appendRedirects(dst []Redirect, c *cursor, n uint16) []Redirect {
	for range fit(c, n, 4) {
		b := c.head(4)
		dst = append(dst, Redirect{le.Uint16(b), le.Uint16(b[2:])})
	}
	return dst
}

func (w *textWriter) redirects(redirects []Redirect) {
	l := w.b.str(", redirected: [")
	for _, r := range redirects {
		l = l.u16(r.From).str("->").u16(r.To).str(", ")
	}
	w.b = l
	w.closeList()
}

// HeapPrune removes dead tuples from the page of block 0, through 16
// (xl_heap_clean, xl_heap_prune). Its lists are of line pointers.
//
// Here and in [HeapVacuum], [HeapFreeze] and [HeapPruneFreeze], the lists are
// empty if a page image stands in for them. ConflictHorizon is the newest
// transaction whose rows are affected: a standby cancels older snapshots.
// IsCatalog is logged from 16.
type HeapPrune struct {
	ConflictHorizon xlog.XID   `wal:"conflict_horizon"`
	IsCatalog       bool       `wal:"is_catalog" if:"w.v >= 16"`
	RedirectedCount uint16     `wal:"redirected_count"`
	DeadCount       uint16     `wal:"dead_count"`
	Redirected      []Redirect `wal:"redirected"`
	Dead            []uint16   `wal:"dead"`
	Unused          []uint16   `wal:"unused"`
	listed          bool
}

func (p *HeapPrune) decode(c *cursor) {
	p.ConflictHorizon, p.RedirectedCount, p.DeadCount, p.IsCatalog = c.xid(), c.u16(), c.u16(), c.v >= 16 && c.bool()
	p.Redirected, p.Dead, p.Unused = p.Redirected[:0], p.Dead[:0], p.Unused[:0]
	if p.listed = c.enter(0); p.listed {
		p.Redirected = appendRedirects(p.Redirected, c, p.RedirectedCount)
		p.Dead = appendOffsets(p.Dead, c, p.DeadCount)
		p.Unused = appendOffsets(p.Unused, c, c.left()/2)
	}
}

func (p *HeapPrune) text(w *textWriter) {
	switch {
	case w.v < 14:
		w.str("remxid ").xid(p.ConflictHorizon)
	case w.v < 16:
		w.str("latestRemovedXid ").xid(p.ConflictHorizon).str(" nredirected ").u16(p.RedirectedCount).str(" ndead ").u16(p.DeadCount)
	default:
		w.str("snapshotConflictHorizon: ").xid(p.ConflictHorizon)
		w.str(", nredirected: ").u16(p.RedirectedCount).str(", ndead: ").u16(p.DeadCount)
		if p.listed {
			w.str(", nunused: ").count(len(p.Unused)).redirects(p.Redirected)
			writeArray(w.str(", dead:"), p.Dead)
			writeArray(w.str(", unused:"), p.Unused)
		}
	}
}

// HeapVacuum frees dead line pointers, from 14 through 16 (xl_heap_vacuum).
type HeapVacuum struct {
	Count  uint16   `wal:"unused_count"`
	Unused []uint16 `wal:"unused"`
	listed bool
}

func (p *HeapVacuum) decode(c *cursor) {
	p.Count, p.Unused = c.u16(), p.Unused[:0]
	if p.listed = c.enter(0); p.listed {
		p.Unused = appendOffsets(p.Unused, c, p.Count)
	}
}

func (p *HeapVacuum) text(w *textWriter) {
	w.key("nunused ", "nunused: ").u16(p.Count)
	if p.listed && w.v >= 16 {
		writeArray(w.str(", unused:"), p.Unused)
	}
}

// FreezePlan is the new header of some tuples (xlhp_freeze_plan). Through 15
// each tuple has its own (xl_heap_freeze_tuple).
type FreezePlan struct {
	Xmax      xlog.XID `wal:"xmax"`
	InfoMask2 uint16   `wal:"infomask2"`
	InfoMask  uint16   `wal:"infomask"`
	Flags     uint8    `wal:"flags"` // only for tuples that a VACUUM FULL before 9.0 moved
	count     uint16
	Offsets   []uint16 `wal:"offsets"`
}

// readPlans refills plans. From 16 their offsets come later: see readFrozen.
func readPlans(plans []FreezePlan, c *cursor, n uint16) []FreezePlan {
	plans = resize(plans, fit(c, n, 12))
	for i := range plans {
		p := &plans[i]
		p.Xmax, p.Offsets, p.count = c.xid(), p.Offsets[:0], 1
		if c.v < 16 {
			p.Offsets = append(p.Offsets, c.u16())
		}
		p.InfoMask2, p.InfoMask, p.Flags = c.u16(), c.u16(), c.u8()
		c.pad(1)
		if c.v >= 16 {
			p.count = c.u16()
		}
	}
	return plans
}

func readFrozen(plans []FreezePlan, c *cursor) {
	for i := range plans {
		plans[i].Offsets = appendOffsets(plans[i].Offsets, c, plans[i].count)
	}
}

func (w *textWriter) plans(plans []FreezePlan) {
	w.str(", plans: [")
	for i := range plans {
		p := &plans[i]
		w.str("{ xmax: ").xid(p.Xmax).str(", infomask: ").u16(p.InfoMask).str(", infomask2: ").u16(p.InfoMask2)
		writeArray(w.str(", ntuples: ").u16(p.count).str(", offsets:"), p.Offsets)
		w.str(" }, ")
	}
	w.closeList()
}

// HeapFreeze freezes tuples on a page, through 16 (xl_heap_freeze_page).
type HeapFreeze struct {
	ConflictHorizon xlog.XID     `wal:"conflict_horizon"`
	IsCatalog       bool         `wal:"is_catalog" if:"w.v >= 16"`
	Count           uint16       `wal:"plan_count"`
	Plans           []FreezePlan `wal:"plans"`
	listed          bool
}

func (p *HeapFreeze) decode(c *cursor) {
	p.ConflictHorizon, p.Count, p.IsCatalog, p.Plans = c.xid(), c.u16(), c.v >= 16 && c.bool(), p.Plans[:0]
	if p.listed = c.enter(0); p.listed {
		p.Plans = readPlans(p.Plans, c, p.Count)
		if c.v >= 16 {
			readFrozen(p.Plans, c)
		}
	}
}

func (p *HeapFreeze) text(w *textWriter) {
	w.key("cutoff xid ", "snapshotConflictHorizon: ").xid(p.ConflictHorizon).key(" ntuples ", ", nplans: ").u16(p.Count)
	if p.listed && w.v >= 16 {
		w.plans(p.Plans)
	}
}

// HeapPruneFreeze prunes, freezes and vacuums a page, from 17 (xl_heap_prune).
// From 19 it also sets the page's bits in the visibility map, and may do nothing else.
type HeapPruneFreeze struct {
	Flags           PruneFlags   `wal:"flags"`
	ConflictHorizon xlog.XID     `wal:"conflict_horizon" if:"p.Flags&PruneHasHorizon != 0"`
	IsCatalog       bool         `wal:"is_catalog"`
	Plans           []FreezePlan `wal:"plans"`
	Redirected      []Redirect   `wal:"redirected"`
	Dead            []uint16     `wal:"dead"`
	Unused          []uint16     `wal:"unused"`
	listed          bool
}

// PruneFlags are the flags of a [HeapPruneFreeze] (XLHP_*).
type PruneFlags uint16

// The flags of a prune. Those that begin with PruneHas say which parts it has.
const (
	PruneIsCatalog   PruneFlags = 2 << iota
	PruneCleanupLock            // tuples are moved within the page, so replay takes a cleanup lock
	PruneHasHorizon
	PruneHasPlans
	PruneHasRedirects
	PruneHasDead
	PruneHasUnused
	PruneAllVisible // the page's bit in the visibility map is set, from 19
	PruneAllFrozen  // and its all-frozen bit too
)

func (p *HeapPruneFreeze) decode(c *cursor) {
	if c.v >= 19 {
		p.Flags = PruneFlags(c.u16())
	} else {
		c.pad(1) // a field that the server never sets
		p.Flags = PruneFlags(c.u8())
	}
	p.ConflictHorizon, p.IsCatalog = 0, p.Flags&PruneIsCatalog != 0
	if p.Flags&PruneHasHorizon != 0 {
		p.ConflictHorizon = c.xid()
	}
	p.Plans, p.Redirected, p.Dead, p.Unused = p.Plans[:0], p.Redirected[:0], p.Dead[:0], p.Unused[:0]
	if p.listed = c.enter(0); !p.listed {
		return
	}
	if p.Flags&PruneHasPlans != 0 {
		n := c.u16()
		c.pad(2)
		p.Plans = readPlans(p.Plans, c, n)
	}
	if p.Flags&PruneHasRedirects != 0 {
		p.Redirected = appendRedirects(p.Redirected, c, c.u16())
	}
	if p.Flags&PruneHasDead != 0 {
		p.Dead = appendOffsets(p.Dead, c, c.u16())
	}
	if p.Flags&PruneHasUnused != 0 {
		p.Unused = appendOffsets(p.Unused, c, c.u16())
	}
	readFrozen(p.Plans, c)
}

func (p *HeapPruneFreeze) text(w *textWriter) {
	l := w.b
	if p.Flags&PruneHasHorizon != 0 {
		l = l.str("snapshotConflict").str("Horizon: ").recentXID(&w.xids, p.ConflictHorizon)
	}
	w.b = l.str(", isCatalogRel: ") // With no horizon, the text does start with a comma.
	w.flag(p.IsCatalog)
	switch p.Flags & (PruneAllVisible | PruneAllFrozen) {
	case PruneAllVisible:
		w.visibilityFlags(VisibleAllVisible)
	case PruneAllVisible | PruneAllFrozen:
		w.visibilityFlags(VisibleAllVisible | VisibleAllFrozen)
	}
	if !p.listed {
		return
	}
	w.b = w.b.str(", nplans: ").count(len(p.Plans)).str(", nredirected: ").count(len(p.Redirected)).
		str(", ndead: ").count(len(p.Dead)).str(", nunused: ").count(len(p.Unused))
	if len(p.Plans) > 0 {
		w.plans(p.Plans)
	}
	if len(p.Redirected) > 0 {
		w.redirects(p.Redirected)
	}
	if len(p.Dead) > 0 {
		writeArray(w.str(", dead:"), p.Dead)
	}
	if len(p.Unused) > 0 {
		writeArray(w.str(", unused:"), p.Unused)
	}
}

// HeapCleanupInfo warns standbys before indexes are vacuumed, in 13 (xl_heap_cleanup_info).
type HeapCleanupInfo struct {
	Relation        xlog.Relation `wal:"relation"`
	ConflictHorizon xlog.XID      `wal:"conflict_horizon"`
}

func (p *HeapCleanupInfo) decode(c *cursor)   { *p = HeapCleanupInfo{c.relation(), c.xid()} }
func (p *HeapCleanupInfo) text(w *textWriter) { w.str("remxid ").xid(p.ConflictHorizon) }
