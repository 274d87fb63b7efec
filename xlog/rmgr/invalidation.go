package rmgr

import "github.com/walsift/walsift/xlog"

// Invalidation tells other backends to drop something cached
// (SharedInvalidationMessage).
type Invalidation struct {
	Kind     InvalidationKind `wal:"kind"`
	ID       int8             `wal:"id" if:"p.Kind == InvalidateCatcache || p.Kind == InvalidateUnknown"`
	Database xlog.OID         `wal:"database" if:"p.Kind != InvalidateSmgr && p.Kind != InvalidateUnknown"`
	Object   xlog.OID         `wal:"relation_oid,omitzero"` // the OID of a relation or a catalog
	Relation xlog.Relation    `wal:"relation" if:"p.Kind == InvalidateSmgr"`
}

// InvalidationKind says which cache an [Invalidation] is for. It is the negated
// id of the message, whose ids from zero up number the catalog caches.
type InvalidationKind uint8

// The kinds of invalidation.
const (
	InvalidateCatcache InvalidationKind = iota
	InvalidateCatalog
	InvalidateRelcache
	InvalidateSmgr
	InvalidateRelMap
	InvalidateSnapshot
	InvalidateRelSync // from 18
	InvalidateUnknown
)

func (k InvalidationKind) String() string {
	return nameOf(k, "unknown", "catcache", "catalog", "relcache", "smgr", "relmap", "snapshot", "relsync")
}

func appendInvalidations(dst []Invalidation, c *cursor, n uint32) []Invalidation {
	const size = 16
	for range fit(c, n, size) {
		end := c.at + size
		m := Invalidation{ID: int8(c.u8())}
		m.Kind = InvalidationKind(min(max(-int(m.ID), 0), int(InvalidateUnknown)))
		if m.Kind == InvalidateRelSync && c.v < 18 {
			m.Kind = InvalidateUnknown
		}
		c.pad(3)
		switch m.Kind {
		case InvalidateCatcache, InvalidateRelMap: // A catcache's hash is of a key, such as a name: not kept.
			m.Database = c.oid()
		case InvalidateCatalog, InvalidateRelcache, InvalidateSnapshot, InvalidateRelSync:
			m.Database, m.Object = c.oid(), c.oid()
		case InvalidateSmgr:
			m.Relation = c.relation()
		case InvalidateUnknown:
		}
		c.pad(end - c.at)
		dst = append(dst, m)
	}
	return dst
}

func (w *textWriter) invalidations(messages []Invalidation, initFile bool, database, tablespace xlog.OID) {
	if len(messages) == 0 {
		return
	}
	if initFile {
		w.str("; relcache init file inval dbid ").oid(database).str(" tsid ").oid(tablespace)
	}
	w.str("; inval msgs:")
	for i := range messages {
		switch m := &messages[i]; m.Kind {
		case InvalidateCatcache:
			w.str(" catcache ").u8(uint8(m.ID))
		case InvalidateCatalog, InvalidateRelcache, InvalidateSnapshot, InvalidateRelSync:
			w.char(' ').str(m.Kind.String()).char(' ').oid(m.Object)
		case InvalidateSmgr:
			w.str(" smgr")
		case InvalidateRelMap:
			w.str(" relmap db ").oid(m.Database)
		case InvalidateUnknown:
			w.str(" unrecognized id ").i32(int32(m.ID))
		}
	}
}

// InvalidationSet is the invalidations of a transaction that has no commit
// record (xl_invalidations), or of an update in place.
type InvalidationSet struct {
	Database        xlog.OID       `wal:"database"`
	Tablespace      xlog.OID       `wal:"tablespace"`
	InitFileInvalid bool           `wal:"relcache_init_file_invalid"`
	Messages        []Invalidation `wal:"invalidations"`
}

func (p *InvalidationSet) decode(c *cursor) {
	p.Database, p.Tablespace, p.InitFileInvalid = c.oid(), c.oid(), c.bool()
	c.align(4)
	p.Messages = appendInvalidations(p.Messages[:0], c, c.u32())
}

func (p *InvalidationSet) text(w *textWriter) {
	w.invalidations(p.Messages, p.InitFileInvalid, p.Database, p.Tablespace)
}
