// Package catalog names the relations that WAL knows only by number.
//
// A [Catalog] learns from three sources: the rows of pg_class and its kin that
// the WAL holds, the same catalogs in a data directory, and a list in CSV. To
// learn from WAL, give every record to a [Batch], pass the batches to
// [Catalog.Learn] in order, and call [Catalog.Finish]. Later WAL can name
// earlier records, so answers are complete only then.
//
// Memory grows with the number of files seen, deleted ones too, unless
// [Catalog.ForgetDeleted] is called.
package catalog

import (
	"cmp"
	"maps"
	"slices"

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

var kindNames = [...]string{"", "table", "materialized_view", "sequence", "index", "toast", "toast_index", ""}

// String returns a word such as toast_index, or nothing for Unknown.
func (k Kind) String() string { return kindNames[k] }

// Dependent reports whether relations of the kind belong to a table.
func (k Kind) Dependent() bool { return k == Index || k == Toast || k == ToastIndex }

// Origin says why a relation's file was made.
type Origin uint8

// The origins. The row of a new relation or of a copy is always logged whole, so
// a file made in the WAL whose origin is not known took the place of another.
const (
	UnknownOrigin Origin = iota
	Fresh                // it is the first file of a new relation
	Emptied              // it replaced another file, and started empty
	Rewritten            // it replaced another file, as a copy of its rows
)

// Relation is what is known of one file node at one time. Whatever is not known
// is zero.
type Relation struct {
	Name     Name
	Kind     Kind
	Unlogged bool
	OID      xlog.OID
	Database string

	// Table is the table that an index or TOAST relation belongs to. For any
	// other known kind it is the relation itself.
	Table       Name
	TableOID    xlog.OID
	TableSchema xlog.OID // may be known when its name is not
	Parents     []Name   // the partitioned tables above Table, nearest first

	Origin  Origin   // of the file
	Created xlog.LSN // of the file
	Dropped xlog.LSN // the commit that dropped the relation, not just this file
}

// Span is a stretch of WAL in which a file node has one name. A zero bound lies
// outside the WAL that was read.
type Span struct {
	Relation
	From, Until xlog.LSN
}

// Commit lists what a committed transaction did to storage. The work of
// subtransactions that rolled back is not in it.
type Commit struct {
	LSN              xlog.LSN
	Created, Dropped []xlog.Relation
	Databases        []DroppedDatabase
}

// DroppedDatabase is a database that a transaction dropped.
type DroppedDatabase struct {
	OID xlog.OID
	// Invalidated is where DROP DATABASE marked it unusable, if it did. That is
	// never rolled back, and may come before the transaction has an xid.
	Invalidated xlog.LSN
}

// Options configure a [Catalog].
type Options struct {
	// ForgetTransient saves the memory of files that never outlived the
	// transaction that made them. They then have no name.
	ForgetTransient bool
	// OnCommit is called by Learn for each commit that made or dropped storage.
	OnCommit func(Commit)
}

// Catalog holds what has been learnt. It is not safe for concurrent use.
type Catalog struct {
	options Options
	notes   []string

	onForget  func(Forgotten)
	forgotten xlog.LSN // where a file was last forgotten

	// What the names are.
	lives   map[xlog.Relation][]*life
	objects map[objectKey]*object
	listed  map[xlog.Relation]*listing

	// What it takes to follow the catalogs through the WAL.
	version  xlog.Version
	now      xlog.LSN // of the change being applied
	last     xlog.LSN // the last record read
	heaps    map[xlog.Relation]*heap
	classOf  map[xlog.OID]xlog.Relation // each database's pg_class, once seen
	doubtful int                        // pages held of heaps that may be no catalogs
	open     map[xlog.XID]*transaction
	outcomes outcomes
	snapshot []change // from a data directory, in order, until the WAL reaches them
}

// New returns a catalog that knows only the system catalogs' original files.
func New(o Options) *Catalog {
	return &Catalog{
		options: o,
		lives:   map[xlog.Relation][]*life{},
		objects: map[objectKey]*object{},
		listed:  map[xlog.Relation]*listing{},
		heaps:   map[xlog.Relation]*heap{},
		classOf: map[xlog.OID]xlog.Relation{},
		open:    map[xlog.XID]*transaction{},
	}
}

// Notes returns, in sentences, what a user should know of the sources.
func (c *Catalog) Notes() []string { return c.notes }

// Lookup says what a file node was at an LSN, and reports whether it has a name.
// A relation without one may still have a kind, an OID or a table.
//
// Before its first known name, a file has that name: it is the same storage.
func (c *Catalog) Lookup(rel xlog.Relation, at xlog.LSN) (r Relation, named bool) {
	var l life
	if known := c.lifeAt(rel, at); known != nil {
		l = *known
	}
	if l.object == nil && rel.FileNode < firstUnpinnedOID {
		l.object = &object{key: objectKey{classRole, rel.Database, rel.FileNode}}
	}
	r = c.lookup(&l, rel.Database, at)
	return r, r.Name.Name != ""
}

func (c *Catalog) lookup(l *life, database xlog.OID, at xlog.LSN) Relation {
	r := Relation{Database: c.DatabaseName(database, at), Kind: l.looks, Origin: l.origin, Created: l.created}
	o := l.object
	if o == nil {
		return r
	}
	self := c.describe(o, at, l.provisional)
	r.Name, r.Kind, r.Unlogged, r.OID, r.Dropped = self.name, self.kind, self.unlogged, o.key.oid, o.dropped
	r.Kind = cmp.Or(r.Kind, l.looks)

	table := o
	switch {
	case r.Kind == Unknown:
		table = nil
	case r.Kind.Dependent():
		table = c.tableOf(o)
	}
	if table != nil {
		d := c.describe(table, at, l.provisional)
		r.Table, r.TableOID, r.TableSchema, r.Parents = d.name, table.key.oid, d.schema, c.parentsOf(table, at)
	}
	if r.Table.Name == "" && o.listed != nil {
		r.Table = o.listed.table
	}
	return r
}

// DatabaseName returns the name that a database had at an LSN, if it is known.
func (c *Catalog) DatabaseName(database xlog.OID, at xlog.LSN) string {
	return c.objects[objectKey{databaseRole, 0, database}].versionAt(at).name
}

// Files returns every file node that may have a name, in numerical order.
func (c *Catalog) Files() []xlog.Relation {
	return slices.SortedFunc(maps.Keys(c.lives), compareFiles)
}

func compareFiles(a, b xlog.Relation) int {
	return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.FileNode, b.FileNode), cmp.Compare(a.Tablespace, b.Tablespace))
}

// Spans returns each name that a file node had, oldest first. It has several if
// it was renamed or reused.
func (c *Catalog) Spans(rel xlog.Relation) (spans []Span) {
	for _, l := range c.lives[rel] {
		first := len(spans)
		for _, at := range c.turningPoints(l) {
			r, named := c.Lookup(rel, at)
			if !named {
				continue
			}
			if len(spans) == first {
				at = l.created
			} else if before := &spans[len(spans)-1]; before.Name != r.Name || before.Table != r.Table {
				before.Until = at
			} else {
				continue
			}
			spans = append(spans, Span{r, at, l.until})
		}
	}
	return spans
}

// turningPoints returns the start of a life, and each LSN in it at which its
// name or its table's may change.
func (c *Catalog) turningPoints(l *life) []xlog.LSN {
	points := []xlog.LSN{l.from}
	if l.object == nil {
		return points
	}
	for _, history := range append(c.histories(l.object), c.histories(c.tableOf(l.object))...) {
		for _, v := range history {
			if v.from > l.from && (l.until == 0 || v.from < l.until) {
				points = append(points, v.from)
			}
		}
	}
	slices.Sort(points)
	return points
}

// histories returns the versions of a relation, and those of each schema that it was in.
func (c *Catalog) histories(o *object) [][]version {
	all := [][]version{o.history()}
	for _, v := range o.history() {
		all = append(all, c.objects[objectKey{namespaceRole, o.key.database, v.schema}].history())
	}
	return all
}

type description struct {
	name     Name
	schema   xlog.OID
	kind     Kind
	unlogged bool
}

// describe joins the sources. Catalog rows know when a name held, so they come
// first, and the list fills in what they lack.
func (c *Catalog) describe(o *object, at xlog.LSN, provisional bool) description {
	v := o.versionOr(at, provisional)
	if v.name == "" {
		v = builtinRelation(o.key.oid).version
	}
	d := description{Name{c.schemaName(o.key.database, v.schema, at), v.name}, v.schema, v.kind, v.unlogged}
	switch {
	case o.listed == nil:
	case v.name == "":
		d.name, d.kind = o.listed.name, o.listed.kind
	case d.name.Schema == "" && !o.changedSchema():
		d.name.Schema = o.listed.name.Schema
	}
	return d
}

func (c *Catalog) schemaName(database, schema xlog.OID, at xlog.LSN) string {
	return cmp.Or(c.objects[objectKey{namespaceRole, database, schema}].versionAt(at).name, builtinSchema(schema))
}

// tableOf returns the table that an index or TOAST relation belongs to, or nil.
func (c *Catalog) tableOf(o *object) *object {
	if oid := builtinRelation(o.key.oid).table; oid != 0 {
		return &object{key: objectKey{classRole, o.key.database, oid}}
	}
	if o.table != nil && o.table.table != nil { // it belongs to a TOAST table, or to a copy
		return o.table.table
	}
	return o.table
}

// maxPartitionDepth stops the walk up a cycle, which only damaged rows can make.
const maxPartitionDepth = 32

func (c *Catalog) parentsOf(o *object, at xlog.LSN) (parents []Name) {
	for range maxPartitionDepth {
		link := o.parent
		if link.object == nil || at < link.from || link.until != 0 && at >= link.until {
			break
		}
		o = link.object
		d := c.describe(o, at, false)
		if d.kind != partitioned {
			break
		}
		parents = append(parents, d.name)
	}
	return parents
}
