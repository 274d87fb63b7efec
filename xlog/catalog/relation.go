package catalog

import (
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// Name is the name of a relation. Either part is empty if it is not known.
type Name struct{ Schema, Name string }

// String returns schema.name, or as much of it as is known.
func (n Name) String() string {
	if n.Schema == "" || n.Name == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Kind says what a relation is.
type Kind uint8

// The kinds of relation that have storage.
const (
	Unknown Kind = iota
	Table
	MaterializedView
	Sequence
	Index
	Toast
	ToastIndex

	partitioned // has no storage, and so is seen only as a parent
)

var kindNames = [...]string{"", "table", "materialized_view", "sequence", "index", "toast", "toast_index"}

// String returns a word such as toast_index, or nothing for Unknown.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return ""
	}
	return kindNames[k]
}

// ParseKind reads what [Kind.String] returns, in any letter case, or the letter
// that pg_class.relkind has for it. Anything else is Unknown.
func ParseKind(s string) Kind {
	if len(s) == 1 && kindOf(s[0]) != partitioned {
		return kindOf(s[0])
	}
	return Kind(max(0, slices.Index(kindNames[:], strings.ToLower(s))))
}

// Dependent reports whether a relation of the kind is part of a table: an index,
// a TOAST table, or a TOAST table's index.
func (k Kind) Dependent() bool { return k == Index || k == Toast || k == ToastIndex }

// Origin says why a relation's file was made.
type Origin uint8

// The origins. If a file was created within the WAL and its origin is still
// unknown, then it replaced another file: the pg_class row of a new relation is
// always logged whole, and would have been seen.
const (
	UnknownOrigin Origin = iota
	Fresh                // it is the first file of a new relation
	Emptied              // it replaced another file and started empty, as after TRUNCATE
	Rewritten            // it replaced another file with a copy of its rows, as after VACUUM FULL
)

// Relation is what is known of one file at one time. Whatever is not known
// is zero.
type Relation struct {
	Name     Name
	Kind     Kind
	Unlogged bool
	OID      xlog.OID
	Database string // its name

	// KindGuessed means that nothing states the Kind. Either the file's rows look like
	// TOAST chunks, as those of a user's table can, or a list without kinds gives it a
	// name that ends in _seq.
	KindGuessed bool

	// Table is the table that an index or TOAST relation belongs to. For any
	// other known kind it is the relation itself.
	Table       Name
	TableOID    xlog.OID
	TableSchema xlog.OID // the OID of the table's schema, which may be known when its name is not
	Parents     []Name   // the partitioned tables above Table, nearest first

	Origin  Origin   // of the file
	Created xlog.LSN // where the file was created
	Dropped xlog.LSN // the commit that dropped the relation, not just this file
}

// Span is a stretch of WAL in which a file has one name. A zero bound lies
// outside the WAL that was read.
type Span struct {
	Relation
	From, Until xlog.LSN
}
