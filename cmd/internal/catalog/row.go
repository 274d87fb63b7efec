package catalog

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// role says which catalog a heap is, or what else its rows show it to be.
type role uint8

const (
	noRole role = iota
	classRole
	namespaceRole
	indexRole
	inheritsRole
	databaseRole
	toastRole
)

// roleOfOID maps the catalogs' OIDs, which are also their first file nodes.
func roleOfOID(oid xlog.OID) role {
	switch oid {
	case 1259:
		return classRole
	case 2615:
		return namespaceRole
	case 2610:
		return indexRole
	case 2611:
		return inheritsRole
	case 1262:
		return databaseRole
	}
	return noRole
}

// roleOfWidth returns the one role that a row with so many columns could have in
// a file. A catalog that was rewritten has an ordinary file node, so only its
// rows give it away.
func roleOfWidth(v xlog.Version, rel xlog.Relation, n int) role {
	switch {
	case rel.Database == 0:
		if v.HasPayloads() && n == [...]int{14, 14, 16, 17, 18, 18}[v-xlog.OldestVersion] {
			return databaseRole
		}
	case rel.FileNode < xlog.FirstUserOID:
		return roleOfOID(rel.FileNode)
	case n == 3:
		return toastRole
	case n == 4:
		return namespaceRole
	case n == 20 && v < 15, n == 21 && v >= 15:
		return indexRole
	case n == 33 && v < 18, n == 34 && v >= 18:
		return classRole
	}
	return noRole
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
	if len(r) < nameEnd+4 || r.oid() == 0 || r[nameOffset] == 0 || r[nameEnd-1] != 0 {
		return false
	}
	padding := r[nameOffset:nameEnd]
	padding = padding[bytes.IndexByte(padding, 0):]
	return bytes.Count(padding, []byte{0}) == len(padding)
}

// fits reports whether the row is well formed for a catalog. The other methods
// assume so.
func (r row) fits(v xlog.Version, as role) bool {
	switch as {
	case classRole:
		flags := classFlagsOffset(v)
		return len(r) >= flags+classTailSize && r.hasName() && r[flags]|r[flags+1] <= 1 &&
			strings.IndexByte("put", r[flags+2]) >= 0 && strings.IndexByte("riStvmcfpI", r[flags+3]) >= 0
	case namespaceRole:
		return r.hasName()
	case databaseRole:
		return len(r) >= connectionLimitOffset(v)+4 && r.hasName()
	case indexRole:
		// indkey follows the flags: an array of one dimension, no nulls and type int2.
		return len(r) >= 48 && r.oidAt(28) == 1 && r.oidAt(32) == 0 && r.oidAt(36) == 21
	case inheritsRole:
		return len(r) >= 12
	}
	return false
}

// fitsNamespace reports whether a row of pg_namespace can have a size. Many
// tables have four columns, and an update may show no more of a row than this.
// The last column is null, an empty array, a TOAST pointer or a list of grants.
func fitsNamespace(size int) bool {
	const fixed = nameEnd + 4
	return size == fixed || size == fixed+13 || size == fixed+18 || size >= fixed+33
}

// classFlagsOffset is that of relhasindex. 18 put relallfrozen before it.
func classFlagsOffset(v xlog.Version) int {
	if v >= 18 {
		return 116
	}
	return 112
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
	flags := r[classFlagsOffset(v):]
	c := classRow{
		version:   version{name: r.name(), schema: r.oidAt(68), kind: kindOf(flags[3]), unlogged: flags[2] == 'u'},
		key:       objectKey{classRole, in.Database, r.oid()},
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

// connectionLimitOffset is that of datconnlimit. 15 moved the locale names
// behind it.
func connectionLimitOffset(v xlog.Version) int {
	if v >= 15 {
		return 80
	}
	return 208
}

// invalidDatabase reports whether a row of pg_database bears the mark with which
// DROP DATABASE begins.
func (r row) invalidDatabase(v xlog.Version) bool {
	return int32(r.oidAt(connectionLimitOffset(v))) == -2
}

const (
	toastChunkSize = 1996 // TOAST_MAX_CHUNK_SIZE
	shortValueSize = 126  // the most that fits behind a one-byte length
)

// chunk reports whether a row of three columns could be a TOAST chunk, and
// whether it can be little else. A table of (int, int, text) has the same layout,
// but gives a short value a one-byte length, and has no reason to hold values of
// exactly a chunk's size.
func (r row) chunk() (could, sure bool) {
	if len(r) <= 12 || r.oid() < xlog.FirstUserOID || int(r.oidAt(8)) != (len(r)-8)<<2 {
		return false, false
	}
	size := len(r) - 12
	return size <= toastChunkSize, size == toastChunkSize || size <= shortValueSize
}
