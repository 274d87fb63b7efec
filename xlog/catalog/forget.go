package catalog

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Forgotten is a deleted file that the catalog has dropped from its memory: see
// [Options.OnForget]. It can be compared, and be the key of a map.
type Forgotten struct {
	File        xlog.Relation
	From, Until xlog.LSN // the file's lifetime, both included

	catalog  *Catalog
	lifetime *fileLifetime // nil in a Part
	part     part
}

// part identifies a table's heap, its indexes or its TOAST, under one name.
type part struct {
	owner       *object // the table, if that has a name; nil once it is dropped
	dropped     version // what the dropped owner was
	renames     int32   // how many came before
	kind        Kind
	provisional bool
}

// Lookup is [Catalog.Lookup] for the file, at an LSN in its lifetime. As there, the
// answer may grow until [Catalog.Finish], when later WAL names a schema, say.
func (f Forgotten) Lookup(at xlog.LSN) Relation {
	if f.catalog == nil {
		return Relation{}
	}
	if f.lifetime != nil {
		return f.catalog.lookup(f.lifetime, f.File.Database, at)
	}
	o := f.part.owner
	if o == nil {
		o = &object{key: objectKey{pgClass, f.File.Database, 0}, versions: []version{f.part.dropped}}
	}
	r := f.catalog.lookup(&fileLifetime{object: o, provisional: f.part.provisional, apparentKind: f.part.kind}, f.File.Database, at)
	r.Kind = f.part.kind
	return r
}

// Part returns a value that stands for all the files that were the same part of a
// table: its heap, its indexes or its TOAST. It is equal for files that replaced
// each other, and for those of tables that were created and dropped under one name.
// So a caller that adds up by Part holds little, however many files come and go.
//
// The result's File has only the Database. If its Lookup gives a Table, the Name
// may be that table's too.
func (f Forgotten) Part() Forgotten {
	return Forgotten{File: xlog.Relation{Database: f.File.Database}, catalog: f.catalog, part: f.part}
}

// forgetDeleted forgets what it can of the files that a transaction has just deleted.
func (c *Catalog) forgetDeleted(files []xlog.Relation) {
	for _, rel := range files {
		l := c.lifetimeAt(rel, c.now)
		if l == nil || l.object == nil {
			continue
		}
		if _, listed := c.listed[rel]; listed { // A list can still name the relation, through this file.
			l.object.creationSeen = false
		} else if p, ok := c.partOf(l); ok {
			c.options.OnForget(Forgotten{File: rel, From: l.from, Until: l.until, catalog: c, lifetime: l, part: p})
			c.forget(rel)
		}
	}
}

// detailedDrops is how many dropped databases keep a name for each of their system
// files. Every database has some 300 of those, and a test suite drops thousands.
const detailedDrops = 20

// Condensed counts the dropped databases whose system files the catalog no longer
// holds one by one, which are all but the first 20. [Catalog.Files] leaves those files
// out, and their [Forgotten.Part] is that of one table, called "(system catalogs)".
func (c *Catalog) Condensed() int { return max(0, c.droppedDatabases-detailedDrops) }

// forgetSystemFile forgets a file that initdb made, in a database that has just been dropped.
func (c *Catalog) forgetSystemFile(rel xlog.Relation) {
	if c.options.OnForget != nil {
		l := c.lifetimeAt(rel, c.now)
		if l.object == nil {
			l.object = builtinObject(rel)
		}
		kind := cmp.Or(c.lookup(l, rel.Database, c.now).Kind, Table)
		p := part{dropped: version{name: "(system catalogs)", kind: Table}, kind: kind}
		c.options.OnForget(Forgotten{File: rel, From: l.from, Until: l.until, catalog: c, lifetime: l, part: p})
	}
	c.forget(rel)
}

// partOf reports false for a file that has no name yet, or has had several.
func (c *Catalog) partOf(l *fileLifetime) (p part, ok bool) {
	self := l.object.rowAt(c.now, l.provisional)
	if self.name == "" {
		return p, false
	}
	p = part{owner: l.object, kind: self.kind, provisional: l.provisional}
	if table := c.tableOf(l.object); self.kind.Dependent() && table != nil && table.versionOr(c.now, l.provisional).name != "" {
		p.owner = table
	}
	for _, history := range c.histories(p.owner) {
		if n := len(history); n > 1 && history[n-1].from > l.from {
			return p, false
		} else if n > 1 {
			p.renames += int32(n - 1)
		}
	}
	// An index whose table has no name may yet get one through that link.
	if p.owner.gone(c.now) && (p.owner != l.object || p.owner.table == nil) {
		p = part{dropped: p.owner.versionOr(c.now, l.provisional), kind: p.kind}
		p.dropped.from = 0
	}
	return p, true
}

// gone reports whether nothing more can be learnt of a relation: its creation was
// seen, and the transaction that ends at an LSN dropped it or never committed it.
func (o *object) gone(at xlog.LSN) bool {
	if !o.creationSeen {
		return false
	}
	neverCommitted := len(o.versions) == 0 && o.newest.origin == Fresh
	return o.dropped == at || neverCommitted
}

// forget removes the lifetime of a file that has just been deleted, and its object
// if that went with it.
func (c *Catalog) forget(rel xlog.Relation) {
	l := c.lifetimeAt(rel, c.now)
	if l == nil {
		return
	}
	if o := l.object; o != nil && o.gone(c.now) && c.objects[o.key] == o {
		c.removeObject(o.key)
	}
	if c.lifetimes[rel] = slices.DeleteFunc(c.lifetimes[rel], func(other *fileLifetime) bool { return other == l }); len(c.lifetimes[rel]) == 0 {
		delete(c.lifetimes, rel)
		delete(c.contentsOf(rel.Database).files, rel)
	}
	c.lastForgotten = c.now
}
