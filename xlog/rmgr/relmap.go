package rmgr

import "github.com/walsift/walsift/xlog"

var relMapOps = []opSpec{
	{0x00, "UPDATE", always, payloadOf[RelMapUpdate]},
}

// RelMapUpdate replaces a pg_filenode.map, which holds the file nodes of the
// catalogs that pg_class cannot (xl_relmap_update).
type RelMapUpdate struct {
	Database   xlog.OID     `wal:"database"` // zero for the shared catalogs
	Tablespace xlog.OID     `wal:"tablespace"`
	Mappings   []RelMapping `wal:"mappings"`

	Size int32 `wal:"size"` // of the file, in bytes
}

// RelMapping gives a catalog's file node.
type RelMapping struct {
	OID      xlog.OID `wal:"relation_oid"`
	FileNode xlog.OID `wal:"relfilenode"`
}

func (p *RelMapUpdate) decode(c *cursor) {
	p.Database, p.Tablespace, p.Size, p.Mappings = c.oid(), c.oid(), c.i32(), p.Mappings[:0]
	c.u32() // the file's magic number
	for range fit(c, c.u32(), 8) {
		p.Mappings = append(p.Mappings, RelMapping{c.oid(), c.oid()})
	}
}

func (p *RelMapUpdate) text(w *textWriter) {
	w.str("database ").oid(p.Database).str(" tablespace ").oid(p.Tablespace).str(" size ")
	if w.v < 15 {
		w.u32(uint32(p.Size))
	} else {
		w.i32(p.Size)
	}
}
