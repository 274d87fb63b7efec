package catalog

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
)

// Definition is what it takes to read a table's rows at one time. It is never
// changed once it has been returned, so goroutines may share it.
//
// Its names and labels are the bytes that the catalogs hold, in the database's
// encoding, except for DisplayName.
type Definition struct {
	File xlog.Relation
	OID  xlog.OID // zero if it is not known
	Kind Kind
	Name Name // either part is empty if it is not known
	// DisplayName is the name that [Catalog.Lookup] gives, unless another is certain, as
	// when the transaction has itself renamed the table.
	DisplayName Name

	// Encoding is PostgreSQL's name for the database's encoding, such as LATIN1, or
	// "" if that is not known.
	Encoding string

	// Doubt is empty if Columns is certain. Otherwise Columns is nil, and Doubt says
	// why, in words that can follow "because".
	Doubt string
	// Columns has attribute number n at index n-1, dropped columns too. A tuple may
	// have fewer.
	Columns []Column

	// Key lists the primary key's columns, as indexes into Columns. It is nil if the
	// table has none, or if none is known.
	Key           []int
	KeyDeferrable bool

	// Toast is the file of the table's TOAST table. It is zero if there is none, or
	// if it is not known.
	Toast xlog.Relation

	// Copying means that a rewrite, such as ALTER COLUMN TYPE, is still filling the
	// file. What it inserts are copies of rows, and no changes.
	Copying bool

	// Dropped is set by [Catalog.Latest] if the table does not exist any more.
	Dropped bool

	at          xlog.LSN // what it was asked for
	from, until xlog.LSN // the second is excluded
	// commits is set while a transaction that has altered the table sees it otherwise
	// than the rest. The definition is then for those that have own in it.
	commits map[xlog.XID]xlog.LSN
	own     xlog.LSN
}

// Holds reports whether [Catalog.Definition] would say the same of the file for
// another record. It is cheap enough to call for each one.
func (d *Definition) Holds(at xlog.LSN, xid xlog.XID) bool {
	return d.from <= at && at < d.until && (d.commits == nil || d.commits[xid] == d.own)
}

// Column is a column of a table, or a field of a composite type.
type Column struct {
	Name     string
	Type     *Type // never nil; a dropped column's is an UnknownType
	Modifier int32 // atttypmod, such as the length of a varchar; -1 for none

	Length int // in bytes; -1 if the value starts with its length, and -2 if it ends with a zero
	Align  int // 1, 2, 4 or 8

	Dropped   bool
	Generated Generated
	Identity  Identity
	// Retyped is set by [Catalog.Latest] if ALTER COLUMN TYPE has been run since, even
	// if that only computed new values of the same type.
	Retyped bool

	// HasMissing says that a tuple which is too short to have the column takes a
	// value, and not NULL. A catalog's row gives that value as Missing, and a schema
	// file as MissingText. If both are nil, it is not known.
	HasMissing bool
	// Missing is attmissingval as it is stored, from its length header on: an array
	// of one element. It may be compressed, but is never out of line.
	Missing []byte
	// MissingText is the value itself as the server prints it, in the database's encoding.
	MissingText []byte
}

// Generated says whether a column is computed from others (attgenerated).
type Generated uint8

// The ways to generate a column.
const (
	NotGenerated     Generated = iota
	GeneratedStored            // tuples hold the value
	GeneratedVirtual           // tuples hold NULL in its place
)

// Identity says whether a column is an identity column (attidentity).
type Identity uint8

// The kinds of identity column.
const (
	NotIdentity Identity = iota
	IdentityByDefault
	IdentityAlways
)

// Type is a data type at one time. Following Element and Fields always comes to an end.
type Type struct {
	OID  xlog.OID
	Name string // typname, such as int4 or hstore
	Kind TypeKind

	Length    int  // as in a Column
	Align     int  // as in a Column
	Delimiter byte // what separates values of this type in the text of an array

	// Element is an array's element, a domain's base type, a range's subtype or a
	// multirange's range. It is nil for the other kinds.
	Element *Type
	// Fields holds a composite type's attributes, dropped ones too.
	Fields []Column
	// Labels holds an enum's labels, by the OID that a tuple stores. One that is
	// not known is absent.
	Labels map[xlog.OID]string
}

// TypeKind says how a type is built.
type TypeKind uint8

// The kinds of type.
const (
	UnknownType TypeKind = iota // no source describes it, and only its OID is certain
	BaseType                    // built in if its OID is below 10000, and otherwise an extension's
	ArrayType                   // but int2vector, oidvector, name and point are base types
	DomainType
	EnumType
	CompositeType
	RangeType
	MultirangeType
)

// Definition describes a table's file as the transaction xid saw it when it wrote
// the record at an LSN. xid is the record's own, and may be a subtransaction's. The
// answer is meant for records that went on to commit.
//
// It needs [Options.Columns], and comes after [Catalog.Finish]. The result is never
// nil. Keep it for as long as it [Definition.Holds], since a call takes some work.
func (c *Catalog) Definition(file xlog.Relation, at xlog.LSN, xid xlog.XID) *Definition {
	v := c.view(file.Database, at)
	d := &Definition{File: file, Encoding: v.encoding(), at: at}
	var l fileLifetime
	if known := c.lifetimeAt(file, at); known != nil {
		l = *known
	}
	for _, other := range c.lifetimes[file] {
		v.bound(other.from)
		v.bound(other.until + 1)
	}
	if l.object = cmp.Or(l.object, builtinObject(file)); l.object != nil {
		o := l.object
		d.DisplayName = c.lookup(&l, file.Database, at).Name
		v.boundByVersions(o)
		row := o.rowAt(at, l.provisional)
		d.OID, d.Kind, d.Name = o.key.oid, row.kind, Name{v.schemaName(row.schema), row.name}
	}
	d.Kind = cmp.Or(d.Kind, l.apparentKind)

	switch {
	case c.columns == nil:
		d.Doubt = "the catalog does not follow columns"
	case d.OID != 0 && d.OID < xlog.FirstUserOID:
		d.Doubt = "it is a system catalog"
	default:
		v.own = c.columns.commits[xid]
		if s := c.columns.stretchBefore(at + 1); s != nil {
			v.bound(s.first)
			v.bound(s.end)
		}
		if class, later, doubted := v.classOfFile(file); class != nil {
			committed := d.Name
			if v.describe(d, class, later); !later && !d.Copying && d.Name != committed {
				d.DisplayName = Name{c.schemaName(file.Database, class.schema, at, ""), c.text(class.name, "", file.Database, at)}
			}
		} else {
			d.Doubt = v.doubt(doubted)
		}
	}
	if d.from, d.until = v.from, v.until; v.private {
		d.commits, d.own = c.columns.commits, v.own
	}
	return d
}
