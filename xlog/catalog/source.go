package catalog

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
)

// A source is a data directory or a schema file: the catalogs' rows as they were at
// some point in the WAL.
type source struct {
	name     string   // for messages
	at       xlog.LSN // every change before it is in the source
	until    xlog.LSN // no change after it is; zero if that is the same
	timeline xlog.Timeline
	// fork is where the source's history parts from that of the WAL. It is endOfTime if
	// they do not part, and zero if that is not known.
	fork xlog.LSN
	// whole has the databases of which no table can be missing.
	whole map[xlog.OID]bool

	// A schema file is a snapshot. It shows the work of every transaction before
	// oldestRunning, and of none from next on. A data directory has zeros.
	oldestRunning, next xlog.XID
}

// CompareTimelines lets the catalog use a data directory or a schema file of another
// timeline than the WAL's, as after a failover. Without it, they are taken to have the
// same history. It matters only with [Options.Columns]. Call it before they are read.
//
// sharedUntil returns the position at which a timeline's history parts from that of the
// WAL: the highest LSN if it does not, and zero if that is not known.
func (c *Catalog) CompareTimelines(sharedUntil func(xlog.Timeline) xlog.LSN) {
	if c.columns != nil {
		c.columns.sharedUntil = sharedUntil
	}
}

// SourceRange returns the part of the WAL that the data directories and schema files date
// from, or zeros if there are none. What one says is certain at a later LSN only if the
// catalog is given all the WAL in between, and at an earlier one unless that WAL changes it.
func (c *Catalog) SourceRange() (from, until xlog.LSN) {
	if c.columns == nil {
		return 0, 0
	}
	for _, s := range c.columns.sources {
		if at := min(s.at, s.fork); at != 0 {
			from, until = min(cmp.Or(from, at), at), max(until, at, min(s.until, s.fork))
		}
	}
	return from, until
}

func (k *rowHistories) addSource(s *source) *source {
	s.fork, s.whole = endOfTime, map[xlog.OID]bool{}
	if k.sharedUntil != nil {
		s.fork = k.sharedUntil(s.timeline)
	}
	k.sources = append(k.sources, s)
	return s
}

// addRow keeps a source's row, and watches its place for the records that change it.
func (k *rowHistories) addRow(tid xlog.TID, r *rowVersion) bool {
	if !k.add(r.mirror.rel.Database, r) {
		return false
	}
	at := place{r.mirror.rel, tid}
	r.next, k.watched[at] = k.watched[at], r
	return true
}

// applyAt returns where the names are to learn what a source says of a position. What
// happened on another timeline must not mix with this WAL's pages, so it comes last.
func (s *source) applyAt(at xlog.LSN) xlog.LSN {
	if at > s.fork {
		return at | 1<<63
	}
	return at
}

// finish lets a source of a later timeline count in full, if the WAL ended before the fork.
func (k *rowHistories) finish() {
	for _, s := range k.sources {
		if n := len(k.stretches); n > 0 && k.stretches[n-1].last < s.fork {
			s.fork = endOfTime
		}
	}
	k.watched = nil
}

// addDirectory keeps the rows of a data directory's pages.
func (c *Catalog) addDirectory(d *directoryReader) {
	// A frozen tuple keeps its xmin, which after a wraparound can seem to lie in the
	// future. No running server is this far ahead of its last checkpoint.
	const ahead = 1 << 28
	s := c.columns.addSource(&source{name: "the data directory", at: d.redo, timeline: d.timeline})
	for _, classes := range []bool{true, false} { // pg_class says which of the other rows matter
		for i := range d.changes {
			ch := &d.changes[i]
			if ch.op != opImage || (ch.catalog == pgClass) != classes {
				continue
			}
			if classes {
				s.whole[ch.rel.Database] = !d.damaged[ch.rel.Database]
			}
			for n, t := range ch.detail.slots {
				if t == nil {
					continue
				}
				r := &rowVersion{
					value: t.row.value(d.version, ch.catalog, ch.rel), inserter: t.inserter, deleter: t.deleter,
					original: t.original, lastVersion: t.lastVersion, xmaxIsMulti: t.xmaxIsMulti,
					existed: cmp.Or(ch.detail.pageLSN, ch.lsn), seen: ch.lsn, mirror: c.mirrors[ch.rel], source: s,
				}
				if r.inserter.hint == committed && !r.inserter.xid.Precedes(d.nextXID+ahead) {
					r.inserter.xid = frozenXID
				}
				if r.deleter.xid != 0 && r.deleter.hint == statusUnknown {
					r.deleter.hint = d.statusOf(r.deleter.xid)
				}
				kept := c.columns.addRow(xlog.TID{Block: ch.new.Block, Offset: uint16(n + 1)}, r)
				if namesNeedIt := ch.catalog < pgAttribute; !kept && !namesNeedIt {
					ch.detail.slots[n] = nil
				}
			}
			ch.detail.source = s
		}
	}
	for i := range d.changes {
		s.until, d.changes[i].lsn = max(s.until, d.changes[i].lsn), s.applyAt(d.changes[i].lsn)
	}
}

// frozenXID is older than every transaction (FrozenTransactionId).
const frozenXID xlog.XID = 2
