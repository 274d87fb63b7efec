package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// Entry is one relation in a list of names.
type Entry struct {
	File xlog.Relation
	Name Name

	// Table is optional. It is the table that an index or a TOAST relation belongs
	// to, as schema.name or as a regclass prints it.
	Table string
	// Kind is optional too. Without it, an entry whose Table is another relation is
	// taken for an index, or for a sequence if its name ends in _seq.
	Kind Kind
}

// listing is an Entry whose table has been looked up.
type listing struct {
	name, table Name
	kind        Kind
	kindGuessed bool
}

// AddList learns from a list of names. Call it before Finish, once for each list.
//
// A list does not say when it was true, so the catalogs' rows come first, and the
// list fills in what they lack. A file that the lists give two names gets neither,
// and [Catalog.Notes] says so.
func (c *Catalog) AddList(entries []Entry) {
	type key struct {
		database xlog.OID
		text     string
	}
	byText, unquote := map[key]Name{}, strings.NewReplacer(`""`, `"`, `"`, "")
	for _, e := range entries {
		bare := key{e.File.Database, e.Name.Name}
		if other, ok := byText[bare]; !ok || e.Name.Schema == "public" {
			byText[bare] = e.Name
		} else if other != e.Name && other.Schema != "public" {
			byText[bare] = Name{Name: e.Name.Name}
		}
		byText[key{e.File.Database, e.Name.String()}] = e.Name
	}
	for _, e := range entries {
		l := &listing{name: e.Name, kind: e.Kind}
		if _, kind := parseToastName(e.Name.Name); kind != Unknown && e.Name.Schema == "pg_toast" {
			l.kind = kind
		}
		// A regclass quotes its parts, and leaves out a schema that is on the search
		// path. An index is always in its table's schema, so that is tried first.
		plain := unquote.Replace(e.Table)
		for _, text := range []string{e.Name.Schema + "." + plain, e.Table, plain} {
			if l.table = byText[key{e.File.Database, text}]; l.table.Name != "" {
				break
			}
		}
		if l.table.Name == "" {
			l.table.Name = e.Table
		}
		switch {
		case l.kind != Unknown || e.Table == "":
		case l.table == l.name:
			l.kind = Table
		case strings.HasSuffix(l.name.Name, "_seq"):
			l.kind, l.kindGuessed = Sequence, true
		default:
			l.kind = Index
		}
		if before, ok := c.listed[e.File]; ok && (before == nil || before.name != l.name) {
			if before != nil {
				c.notes = append(c.notes, fmt.Sprintf("The list calls %v both %v and %v, so neither is used.", e.File, before.name, l.name))
			}
			l = nil
		}
		c.listed[e.File] = l
	}
}

// applyListings gives each listing to the lifetime that it must be about, and
// through that to the relation's other files too.
func (c *Catalog) applyListings() {
	files := slices.SortedFunc(maps.Keys(c.listed), compareFiles)
	firstFiles := map[objectKey]*listing{}
	var listed []listedObject
	for _, rel := range files {
		entry := c.listed[rel]
		l := c.listedLifetime(rel, entry)
		if l == nil {
			// The WAL calls the file otherwise. If it has had only one use, it is a relation that
			// was renamed, and still the table of the indexes that the list gives it.
			if all := c.lifetimes[rel]; entry != nil && len(all) == 1 && all[0].object != nil && !entry.kind.Dependent() {
				listed = append(listed, listedObject{all[0].object, entry})
			}
			continue
		}
		if l.object == nil {
			l.object = &object{key: objectKey{pgClass, rel.Database, 0}}
			if rel.FileNode < firstUnpinnedOID {
				l.object.key.oid = rel.FileNode
			}
		}
		o := l.object
		o.listed, listed = entry, append(listed, listedObject{o, entry})
		table, kind := parseToastName(entry.name.Name)
		isToast := kind != Unknown && kind == entry.kind
		if isToast && o.table == nil && entry.table.Name == "" {
			o.table = c.object(objectKey{pgClass, rel.Database, table}, 0)
		}
		if !entry.kind.Dependent() {
			firstFiles[objectKey{pgClass, rel.Database, rel.FileNode}] = entry
		}
	}
	// TOAST relations and indexes refer to their table by OID, which a list lacks.
	// But if a table is still in its first file, its OID equals its relfilenode.
	for key, entry := range firstFiles {
		if o := c.objects[key]; o != nil && o.listed == nil && len(o.versions) == 0 {
			o.listed = entry
		}
	}
	linkListed(listed)
}

type listedObject struct {
	*object
	entry *listing
}

// linkListed points each index and TOAST relation at the table that the list gives for
// it, so that they stay together if the WAL knows that table by another name.
func linkListed(listed []listedObject) {
	type key struct {
		database xlog.OID
		name     Name
	}
	tables := map[key]*object{} // nil if several have the name
	for _, o := range listed {
		k := key{o.key.database, o.entry.name}
		if other, ok := tables[k]; ok && other != o.object {
			tables[k] = nil
		} else if !o.entry.kind.Dependent() {
			tables[k] = o.object
		}
	}
	for _, o := range listed {
		if o.table == nil && o.entry.kind.Dependent() {
			o.table = tables[key{o.key.database, o.entry.table}]
		}
	}
}

// listedLifetime picks the use of a relfilenode that a listing is about: the one
// that has the same name in the WAL, or else the only one that the WAL does not name.
func (c *Catalog) listedLifetime(rel xlog.Relation, entry *listing) *fileLifetime {
	if entry == nil {
		return nil
	}
	if len(c.lifetimes[rel]) == 0 {
		return c.ensureLifetime(rel, 0)
	}
	var unnamed []*fileLifetime
	for _, l := range c.lifetimes[rel] {
		names := l.object.history()
		if len(names) == 0 && l.provisional && l.object.provisional.name != "" {
			names = []version{l.object.provisional}
		}
		if slices.ContainsFunc(names, func(v version) bool { return c.mayBe(v.name, entry.name.Name, rel.Database, l.from) }) {
			return l
		}
		if len(names) == 0 {
			unnamed = append(unnamed, l)
		}
	}
	if len(unnamed) == 1 {
		return unnamed[0]
	}
	return nil
}
