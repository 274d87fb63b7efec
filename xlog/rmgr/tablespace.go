package rmgr

import "github.com/walsift/walsift/xlog"

var tablespaceOps = []opSpec{
	{0x00, "CREATE", always, payloadOf[TablespaceCreate]},
	{0x10, "DROP", always, payloadOf[TablespaceDrop]},
}

// TablespaceCreate links a directory into pg_tblspc (xl_tblspc_create_rec).
type TablespaceCreate struct {
	Tablespace xlog.OID `wal:"tablespace"`
	Path       []byte   `wal:"path,text"`
}

func (p *TablespaceCreate) decode(c *cursor) { *p = TablespaceCreate{c.oid(), c.userString()} }

func (p *TablespaceCreate) text(w *textWriter) {
	w.oid(p.Tablespace).str(` "`).bytes(p.Path).char('"')
}

// TablespaceDrop removes the link (xl_tblspc_drop_rec).
type TablespaceDrop struct {
	Tablespace xlog.OID `wal:"tablespace"`
}

func (p *TablespaceDrop) decode(c *cursor)   { p.Tablespace = c.oid() }
func (p *TablespaceDrop) text(w *textWriter) { w.oid(p.Tablespace) }
