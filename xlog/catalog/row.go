package catalog

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// catalogKind says which catalog a file is. TOAST tables are among the kinds because
// they too are recognised by their rows.
type catalogKind uint8

const (
	notCatalog catalogKind = iota
	pgClass
	pgNamespace
	pgIndex
	pgInherits
	pgDatabase
	toastTable

	// The rest are followed only with Options.Columns.
	pgAttribute
	pgType
	pgEnum
	pgRange
)

// catalogOfOID maps the catalogs' OIDs, which are also their first relfilenodes.
func catalogOfOID(oid xlog.OID) catalogKind {
	switch oid {
	case 1259:
		return pgClass
	case 2615:
		return pgNamespace
	case 2610:
		return pgIndex
	case 2611:
		return pgInherits
	case 1262:
		return pgDatabase
	}
	return notCatalog
}

// catalogOfWidth returns the one catalog that a row of n columns in a file could
// belong to. A catalog that was rewritten has an ordinary relfilenode, so only its
// rows show what it is.
func catalogOfWidth(v xlog.Version, rel xlog.Relation, n int) catalogKind {
	switch l := layoutOf(v); {
	case rel.Database == 0:
		if n == l.databaseColumns {
			return pgDatabase
		}
	case rel.FileNode < xlog.FirstUserOID:
		return catalogOfOID(rel.FileNode)
	case n == 3:
		return toastTable
	case n == 4:
		return pgNamespace
	case n == l.indexColumns:
		return pgIndex
	case n == l.classColumns:
		return pgClass
	}
	return notCatalog
}

// row is a tuple's columns. Those read here come before any that can be null or
// vary in length, so their offsets are fixed.
type row []byte

const (
	nameOffset = 4 // after the OID, in pg_class, pg_namespace and pg_database
	nameSize   = 64
	nameEnd    = nameOffset + nameSize
)

func (r row) oidAt(offset int) xlog.OID { return xlog.OID(binary.LittleEndian.Uint32(r[offset:])) }

func (r row) oid() xlog.OID { return r.oidAt(0) }

func (r row) name() string { return string(bytes.TrimRight(r[nameOffset:nameEnd], "\x00")) }

// hasName reports whether the row starts with an OID and a zero-padded name.
func (r row) hasName() bool {
	if len(r) < nameEnd+4 || r.oid() == 0 {
		return false
	}
	if empty, unterminated := r[nameOffset] == 0, r[nameEnd-1] != 0; empty || unterminated {
		return false
	}
	padding := r[nameOffset:nameEnd]
	padding = padding[bytes.IndexByte(padding, 0):]
	return bytes.Count(padding, []byte{0}) == len(padding)
}

// isValid reports whether the row is well formed for a catalog. The other methods
// assume so.
func (r row) isValid(v xlog.Version, kind catalogKind) bool {
	switch kind {
	case pgClass:
		if len(r) < layoutOf(v).classFlags+classTailSize || !r.hasName() {
			return false
		}
		flags := r[layoutOf(v).classFlags:]
		booleans, persistence, relkind := flags[0]|flags[1], flags[2], flags[3]
		return booleans <= 1 && strings.IndexByte("put", persistence) >= 0 && strings.IndexByte(layoutOf(v).relkinds, relkind) >= 0
	case pgNamespace:
		return r.hasName()
	case pgDatabase:
		return len(r) >= layoutOf(v).connectionLimit+4 && r.hasName()
	case pgIndex:
		// indkey follows the flags: an array of one dimension, no nulls and type int2.
		const int2 = 21
		return len(r) >= 48 && [3]xlog.OID{r.oidAt(28), r.oidAt(32), r.oidAt(36)} == [3]xlog.OID{1, 0, int2}
	case pgInherits:
		return len(r) >= 12
	}
	return r.isValidForColumns(v, kind)
}

// fitsNamespace reports whether a row of pg_namespace can have a size. Many
// tables have four columns, and an update may show no more of a row than this.
// The last column is null, an empty array, a TOAST pointer or a list of grants.
func fitsNamespace(size int) bool {
	const null, emptyArray, toastPointer, oneGrant = 0, 13, 18, 33
	switch last := size - (nameEnd + 4); last {
	case null, emptyArray, toastPointer:
		return true
	default:
		return last >= oneGrant
	}
}

const classTailSize = 28 // from relhasindex to the end of relminmxid

// classRow is what matters here of a row of pg_class.
type classRow struct {
	version
	key       objectKey
	file      xlog.Relation // FileNode is zero if there is none, or the relation map has it
	rewriting xlog.OID      // the relation that this one is a new copy of (relrewrite)
	temporary bool
}

// class reads a row of the pg_class whose file is in. That file is always in
// the database's default tablespace.
func (r row) class(v xlog.Version, in xlog.Relation) classRow {
	flags := r[layoutOf(v).classFlags:]
	c := classRow{
		version:   version{name: r.name(), schema: r.oidAt(68), kind: kindOf(flags[3]), unlogged: flags[2] == 'u'},
		key:       objectKey{pgClass, in.Database, r.oid()},
		file:      xlog.Relation{Tablespace: r.oidAt(92), Database: in.Database, FileNode: r.oidAt(88)},
		rewriting: flags.oidAt(16),
		temporary: flags[2] == 't',
	}
	if c.file.Tablespace == 0 {
		c.file.Tablespace = in.Tablespace
	}
	if shared := flags[1] != 0; shared {
		c.key.database, c.file.Database = 0, 0
	}
	if c.kind == Index && c.schema == toastSchema {
		c.kind = ToastIndex
	}
	return c
}

func kindOf(relkind byte) Kind {
	switch relkind {
	case 'r':
		return Table
	case 'm':
		return MaterializedView
	case 'S':
		return Sequence
	case 'i':
		return Index
	case 't':
		return Toast
	case 'p':
		return partitioned
	}
	return Unknown
}

// invalidDatabase reports whether a row of pg_database has datconnlimit -2, which
// DROP DATABASE sets before it does anything else.
func (r row) invalidDatabase(v xlog.Version) bool {
	return int32(r.oidAt(layoutOf(v).connectionLimit)) == -2
}

const (
	toastChunkSize = 1996 // TOAST_MAX_CHUNK_SIZE
	shortValueSize = 126  // the most that fits behind a one-byte length
)

// chunk reports whether a row of three columns could be a TOAST chunk, and
// whether it is likely to be. A table of (int, int, text) has the same layout,
// but gives a short value a one-byte length, and has no reason to hold values of
// exactly a chunk's size.
func (r row) chunk(infoMask uint16) (could, likely bool) {
	if infoMask&(rmgr.TupleHasNull|rmgr.TupleHasVarWidth|rmgr.TupleHasExternal) != rmgr.TupleHasVarWidth {
		return false, false
	}
	if len(r) <= 12 || r.oid() < xlog.FirstUserOID || int(r.oidAt(8)) != (len(r)-8)<<2 {
		return false, false
	}
	size := len(r) - 12
	return size <= toastChunkSize, size == toastChunkSize || size <= shortValueSize
}
