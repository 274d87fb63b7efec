package rmgr

import "github.com/walsift/walsift/xlog"

var storageOps = []opSpec{
	{0x10, "CREATE", always, payloadOf[StorageCreate]},
	{0x20, "TRUNCATE", always, payloadOf[StorageTruncate]},
}

// StorageCreate makes a fork's file (xl_smgr_create).
type StorageCreate struct {
	Relation xlog.Relation `wal:"relation"`
	Fork     xlog.Fork     `wal:"fork"`
}

func (p *StorageCreate) decode(c *cursor) {
	// A number too large for a Fork must not wrap round to a real one.
	*p = StorageCreate{c.relation(), xlog.Fork(min(c.u32(), 0xFF))}
}

func (p *StorageCreate) text(w *textWriter) {
	w.path(p.Relation)
	if p.Fork != xlog.MainFork {
		w.char('_').str(p.Fork.String())
	}
}

// StorageTruncate shortens a relation's files, as VACUUM does (xl_smgr_truncate).
type StorageTruncate struct {
	Blocks   xlog.BlockNumber `wal:"blocks"` // how many are left
	Relation xlog.Relation    `wal:"relation"`
	Forks    TruncatedForks   `wal:"flags,number"`
}

// TruncatedForks says which forks a [StorageTruncate] shortens (SMGR_TRUNCATE_*).
type TruncatedForks int32

// The forks that can be shortened.
const (
	TruncateMain TruncatedForks = 1 << iota
	TruncateVisibilityMap
	TruncateFreeSpaceMap
)

func (p *StorageTruncate) decode(c *cursor) {
	*p = StorageTruncate{c.blockNumber(), c.relation(), TruncatedForks(c.i32())}
}

func (p *StorageTruncate) text(w *textWriter) {
	w.path(p.Relation).str(" to ").blockNumber(p.Blocks).str(" blocks flags ").i32(int32(p.Forks))
}

const (
	defaultTablespace xlog.OID = 1663
	globalTablespace  xlog.OID = 1664
)

// tablespaceDirs holds each major's TABLESPACE_VERSION_DIRECTORY.
var tablespaceDirs = [xlog.NewestVersion + 1]string{
	13: "PG_13_202007201", 14: "PG_14_202107181", 15: "PG_15_202209061",
	16: "PG_16_202307071", 17: "PG_17_202406281", 18: "PG_18_202506291",
	19: "PG_19_202610061",
}

// path appends where a relation's main fork lies in the data directory.
func (w *textWriter) path(r xlog.Relation) *textWriter {
	switch r.Tablespace {
	case globalTablespace:
		w.str("global")
	case defaultTablespace:
		w.str("base/").oid(r.Database)
	default:
		w.str("pg_tblspc/").oid(r.Tablespace).char('/').str(tablespaceDirs[w.v]).char('/').oid(r.Database)
	}
	return w.char('/').oid(r.FileNode)
}
