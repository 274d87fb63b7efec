package redo

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// maintain replays the records that change a page but no row: locks, pruning and freezing.
func (p *Pages) maintain(v *visit, payload rmgr.Payload) (fits bool) {
	switch m := payload.(type) {
	case *rmgr.HeapLock:
		return lock(v, m)
	case *rmgr.HeapConfirm:
		t := v.tuple(m.Offset)
		if t != nil {
			t.setCTID(v.tid(m.Offset))
		}
		return t != nil
	case *rmgr.HeapInplace:
		t := v.tuple(m.Offset)
		if t == nil || len(t.columns()) != len(m.Columns) {
			return false
		}
		copy(t.columns(), m.Columns)
		return true
	case *rmgr.HeapPrune:
		return p.prune(v.page, m.Redirected, m.Dead, m.Unused)
	case *rmgr.HeapVacuum:
		return vacuum(v.page, m.Unused)
	case *rmgr.HeapFreeze:
		return freeze(v.page, m.Plans)
	case *rmgr.HeapPruneFreeze:
		return p.pruneAndFreeze(v.page, m)
	}
	return false
}

func lock(v *visit, l *rmgr.HeapLock) bool {
	t := v.tuple(l.Offset)
	if t == nil {
		return false
	}
	switch {
	case l.Updated:
		t.setHolder(l.Xmax, l.InfoBits)
	case l.InfoBits&rmgr.InfoXmaxLockOnly != 0: // any successor was rolled back
		t.supersede(l.Xmax, l.InfoBits, v.tid(l.Offset), false)
	default:
		t.setHolder(l.Xmax, l.InfoBits)
		t.clearCommand()
	}
	return true
}

func (p *Pages) prune(of *heapPage, redirects []rmgr.Redirect, dead, unused []uint16) bool {
	var hole linePointer
	if p.AnyOrder {
		hole = of.onlyStored(redirects, dead, unused)
	}
	if !of.redirect(redirects) || !of.mark(dead, page.Dead) || !of.mark(unused, page.Unused) {
		return false
	}
	return hole != 0 && of.fill(p.record.Version, hole) || of.compact(p.record.Version, &p.spare)
}

// vacuum is VACUUM's second pass, from 14. It moves no tuple.
func vacuum(of *heapPage, unused []uint16) bool {
	if !of.mark(unused, page.Unused) {
		return false
	}
	of.trim(1)
	of.setFlag(hasFreePointers, true) // only a hint, which the server corrects when it finds none
	return true
}

func freeze(of *heapPage, plans []rmgr.FreezePlan) bool {
	for i := range plans {
		for _, n := range plans[i].Offsets {
			t := of.tuple(n)
			if t == nil {
				return false
			}
			t.freeze(&plans[i])
		}
	}
	return true
}

func (p *Pages) pruneAndFreeze(of *heapPage, m *rmgr.HeapPruneFreeze) (fits bool) {
	switch {
	case len(m.Redirected)+len(m.Dead)+len(m.Unused) == 0:
		fits = true
	case m.Flags&rmgr.PruneCleanupLock != 0:
		fits = p.prune(of, m.Redirected, m.Dead, m.Unused)
	default:
		fits = vacuum(of, m.Unused)
	}
	if m.Flags&rmgr.PruneAllVisible != 0 {
		of.setFlag(allVisible, true)
		le.PutUint32(of[pruneXIDAt:], 0)
	}
	return fits && freeze(of, m.Plans)
}

// onlySetsAllVisible reports whether a prune does what VISIBLE did before 19, and no more.
func onlySetsAllVisible(m *rmgr.HeapPruneFreeze, b *xlog.Block) bool {
	const work = rmgr.PruneHasPlans | rmgr.PruneHasRedirects | rmgr.PruneHasDead | rmgr.PruneHasUnused
	return m.Flags&rmgr.PruneAllVisible != 0 && m.Flags&work == 0 && !b.WillInit
}

// setAllVisible leaves the page's LSN alone, as a server does that logs no hints. Whether
// this one does, the record does not say, so the effect is reported as MarkedVisible.
func (p *Pages) setAllVisible(b *xlog.Block) {
	v := p.visit(b)
	if v.effect != Replayed {
		p.leave(&v, false)
		return
	}
	v.page.setFlag(allVisible, true)
	if p.OnPage != nil {
		p.OnPage(b, MarkedVisible)
	}
}
