package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Lookup says what a file was at an LSN, and reports whether it has a name. A
// relation without one may still have a kind, an OID or a table.
//
// For an LSN before the first name that is known of a file, Lookup gives that
// name, since the storage is the same.
func (c *Catalog) Lookup(rel xlog.Relation, at xlog.LSN) (r Relation, named bool) {
	var l fileLifetime
	if known := c.lifetimeAt(rel, at); known != nil {
		l = *known
	}
	if l.object == nil {
		l.object = builtinObject(rel)
	}
	r = c.lookup(&l, rel.Database, at)
	return r, r.Name.Name != ""
}

func (c *Catalog) lookup(l *fileLifetime, database xlog.OID, at xlog.LSN) Relation {
	r := Relation{Database: c.DatabaseName(database, at), Kind: l.apparentKind, KindGuessed: l.guessed, Origin: l.origin, Created: l.created}
	o := l.object
	if o == nil {
		return r
	}
	self := c.describe(o, at, l.provisional)
	r.Name, r.Unlogged, r.OID, r.Dropped = self.name, self.unlogged, o.key.oid, o.dropped
	shownByContents := r.Kind != Unknown && !r.KindGuessed
	if self.kind != Unknown && (!self.kindGuessed || !shownByContents) {
		r.Kind, r.KindGuessed = self.kind, self.kindGuessed
	}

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
	// The name is in the encoding of the session that gave it, which nothing records.
	return c.text(c.databaseAt(database, at).versionAt(at).name, "", 0, at)
}

// Files returns every file that may have a name, in numerical order.
func (c *Catalog) Files() []xlog.Relation {
	return slices.SortedFunc(maps.Keys(c.lifetimes), compareFiles)
}

func compareFiles(a, b xlog.Relation) int {
	return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.FileNode, b.FileNode), cmp.Compare(a.Tablespace, b.Tablespace))
}

// Spans returns each name that a file had, oldest first. There are several if the
// relation was renamed, or if its relfilenode was used again.
func (c *Catalog) Spans(rel xlog.Relation) (spans []Span) {
	for _, l := range c.lifetimes[rel] {
		first := len(spans)
		for _, at := range c.renamePoints(l) {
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

// renamePoints returns the start of a file's lifetime, and each LSN in it at which
// the name of the relation or of its table may change.
func (c *Catalog) renamePoints(l *fileLifetime) []xlog.LSN {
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
		all = append(all, c.objects[objectKey{pgNamespace, o.key.database, v.schema}].history())
	}
	return all
}

type description struct {
	name     Name
	schema   xlog.OID
	kind     Kind
	unlogged bool

	kindGuessed bool
}

// describe combines the sources. Catalog rows say when a name held and a list does
// not, so the rows come first, and the list fills in what they lack.
func (c *Catalog) describe(o *object, at xlog.LSN, provisional bool) description {
	v := o.rowAt(at, provisional)
	d := description{schema: v.schema, kind: v.kind, unlogged: v.unlogged}
	if o.listed != nil && v.name == "" {
		d.name, d.kind, d.kindGuessed = o.listed.name, o.listed.kind, o.listed.kindGuessed
		return d
	}
	var listed Name // the parts that cannot be of another time
	if o.listed != nil && !o.renamed() {
		listed.Name = o.listed.name.Name
	}
	if o.listed != nil && !o.changedSchema() {
		listed.Schema = o.listed.name.Schema
	}
	d.name = Name{c.schemaName(o.key.database, v.schema, at, listed.Schema), c.text(v.name, listed.Name, o.key.database, at)}
	return d
}

// schemaName takes a schema's name from its row, or else from a list, or else from its OID.
func (c *Catalog) schemaName(database, oid xlog.OID, at xlog.LSN, listed string) string {
	schema := c.objects[objectKey{pgNamespace, database, oid}]
	switch name := schema.versionAt(at).name; {
	case name != "" && schema.renamed():
		return c.text(name, "", database, at)
	case name != "":
		return c.text(name, listed, database, at)
	case oid != publicSchema:
		return cmp.Or(builtinSchema(oid), listed)
	}
	if from, doubted := c.notPublic[database]; listed != "" || doubted && at >= from {
		return listed
	}
	return builtinSchema(oid)
}

// checkPublic finds the databases whose original public schema has evidently been
// renamed: another schema has that name, or the lists put all its relations elsewhere.
func (c *Catalog) checkPublic() {
	public, confirmed := builtinSchema(publicSchema), map[xlog.OID]bool{}
	for key, o := range c.objects {
		switch v := o.versionAt(c.last); {
		case key.catalog == pgNamespace && key.oid != publicSchema && v.name == public:
			c.notPublic[key.database] = 0
		case v.schema == publicSchema && o.listed != nil && o.listed.name.Schema != "" && !o.changedSchema():
			confirmed[key.database] = confirmed[key.database] || o.listed.name.Schema == public
		}
	}
	for database, ok := range confirmed {
		if !ok {
			c.notPublic[database] = 0
		}
	}
}

// tableOf returns the table that an index or TOAST relation belongs to, or nil.
func (c *Catalog) tableOf(o *object) *object {
	if oid := builtinRelation(o.key.oid).table; oid != 0 {
		return &object{key: objectKey{pgClass, o.key.database, oid}}
	}
	if o.table != nil && o.table.table != nil { // its owner is a TOAST table, or the new copy in a rewrite
		return o.table.table
	}
	return o.table
}

// maxPartitionDepth stops the walk up a cycle, which only damaged rows can make.
const maxPartitionDepth = 32

func (c *Catalog) parentsOf(o *object, at xlog.LSN) (parents []Name) {
	for range maxPartitionDepth {
		link := o.parent
		if !link.holds(at) {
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
