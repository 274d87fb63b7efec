package catalog

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
)

// visibility says when a tuple was the committed version of its row. It is zero if
// the tuple never was, or if that is not known yet.
type visibility struct {
	live        bool
	from, until xlog.LSN // commits in the WAL; zero if not known, or still live
}

func (c *Catalog) visibility(t *tuple) (s visibility) {
	if t.row == nil || t.xmaxIsMulti {
		return s
	}
	inserted, from := c.statusOf(t.inserter)
	deleted, until := aborted, xlog.LSN(0)
	if t.deleter.xid != 0 {
		deleted, until = c.statusOf(t.deleter)
	}
	if inserted == statusUnknown {
		// The inserter ended before the WAL starts. If another transaction changed the
		// tuple and committed, then it could see it, so the insert had committed. And a
		// row's first version names its file correctly even if it was rolled back.
		witnessed, _ := c.statusOf(headerXID{xid: t.inplaceUpdater})
		if t.original || witnessed == committed || deleted == committed {
			inserted = committed
		}
	}
	switch {
	case inserted != committed || deleted == statusUnknown:
		return s
	case deleted != committed:
		return visibility{live: true, from: from}
	case until == from: // it died before the WAL starts, or with the transaction that made it
		return s
	}
	return visibility{from: from, until: until}
}

// recordIfCommitted records the name or the link that a tuple gives, if the tuple is
// known to have been committed. Calling it again for the same tuple does no harm.
func (c *Catalog) recordIfCommitted(t *tuple) {
	h := t.mirror
	if !h.confirmed || t.row == nil || h.catalog >= pgAttribute {
		return
	}
	if h.catalog == pgIndex {
		c.noteIndex(t)
		return
	}
	s := c.visibility(t)
	at := c.now // a time at which the tuple held
	if !s.live {
		if s.until == 0 {
			return
		}
		at = s.until - 1
	}
	from := cmp.Or(s.from, at)

	var o *object
	key := objectKey{h.catalog, h.rel.Database, t.row.oid()}
	switch h.catalog {
	case pgClass:
		r := t.row.class(c.version, h.rel)
		livedAndDiedInWAL := s.from != 0 && !s.live
		if livedAndDiedInWAL && s.until <= c.lastForgotten && c.lifetimeAt(r.file, at) == nil {
			return // A later image of the dead row must not bring a forgotten file back.
		}
		o = c.recordClassRow(r, from, at)
	case pgInherits:
		key.catalog = pgClass
		child := c.object(key, at)
		key.oid = t.row.oidAt(4)
		notOlder := child.parent.until <= s.until && child.parent.from <= at
		if s.live || notOlder {
			child.parent = parentLink{c.object(key, at), s.from, s.until}
		}
	default:
		o = c.object(key, at)
		o.record(version{from: from, name: t.row.name()})
		if o.database != nil {
			o.database.encoding = t.row.encoding()
		}
	}
	if o != nil && !s.live && t.lastVersion {
		o.dropped = s.until
	}
}

func (c *Catalog) recordClassRow(r classRow, from, at xlog.LSN) *object {
	if r.temporary || r.kind == Unknown {
		return nil
	}
	o := c.object(r.key, at)
	r.from = from
	o.record(r.version)
	c.linkToast(o, r, at)
	if r.file.FileNode != 0 {
		c.bindAndMirror(r.file, at, o)
	}
	return o
}

func (c *Catalog) linkToast(o *object, r classRow, at xlog.LSN) {
	if table, kind := parseToastName(r.name); kind != Unknown && r.schema == toastSchema {
		o.table = c.object(objectKey{pgClass, r.key.database, table}, at)
	}
}

// noteIndex links an index to its table. That never changes, so it does not
// matter what became of the transaction.
func (c *Catalog) noteIndex(t *tuple) {
	key := objectKey{pgClass, t.mirror.rel.Database, t.row.oid()}
	_, ended := c.endings.find(t.inserter.xid)
	createdInWAL := (t.written != 0 || ended) && t.original
	if createdInWAL && c.objects[key] == nil {
		return // Its pg_class row came first, so the index is temporary or has been forgotten.
	}
	if index := c.object(key, t.written); index.table == nil {
		key.oid = t.row.oidAt(4)
		index.table = c.object(key, t.written)
	}
}
