package catalog

import (
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// databaseFacts is what a database has that other objects lack.
type databaseFacts struct {
	encoding    string
	invalidated xlog.LSN // see DroppedDatabase
	earlier     *object  // the database that had the OID before
}

// databaseAt returns the database that had an OID at an LSN, or nil.
func (c *Catalog) databaseAt(oid xlog.OID, at xlog.LSN) *object {
	o := c.objects[objectKey{pgDatabase, 0, oid}]
	for o != nil && o.database.earlier != nil && at <= o.database.earlier.dropped {
		o = o.database.earlier
	}
	return o
}

// contents lists what the catalog holds of one database, so that the cost of copying
// or dropping it does not grow with the number of others.
type contents struct {
	files, mirrors map[xlog.Relation]struct{}
	objects        map[objectKey]struct{}
	notToast       map[xlog.Relation]bool // files in which something other than a chunk was seen
}

func (c *Catalog) contentsOf(database xlog.OID) *contents {
	in := c.contents[database]
	if in == nil {
		in = &contents{
			files: map[xlog.Relation]struct{}{}, mirrors: map[xlog.Relation]struct{}{},
			objects: map[objectKey]struct{}{}, notToast: map[xlog.Relation]bool{},
		}
		c.contents[database] = in
	}
	return in
}

// filesIn returns, in order, those of a database's files that are in one of its directories.
func filesIn(files map[xlog.Relation]struct{}, directory xlog.Relation) []xlog.Relation {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(files), compareFiles), func(rel xlog.Relation) bool {
		return rel.Tablespace != directory.Tablespace
	})
}

// copyDatabase follows a copy of a database's directory, which logs no pages.
func (c *Catalog) copyDatabase(from, to xlog.Relation) {
	for _, rel := range filesIn(c.contentsOf(from.Database).mirrors, from) {
		source := c.mirrors[rel]
		if source == nil || !source.confirmed || from == to {
			continue
		}
		to.FileNode = rel.FileNode
		for _, number := range slices.Sorted(maps.Keys(source.pages)) {
			slots := make([]*tuple, len(source.pages[number]))
			for i, t := range source.pages[number] {
				if t != nil && c.visibility(t).live {
					slots[i] = &tuple{row: t.row, inserter: headerXID{t.inserter.xid, committed}}
				}
			}
			c.applyImage(&change{catalog: source.catalog, rel: to, new: xlog.TID{Block: number}, detail: &detail{slots: slots, trusted: true}})
		}
	}
}

// dropDatabase follows the removal of a database's directory. Without an xid it
// is the end of a move to another tablespace.
func (c *Catalog) dropDatabase(directory xlog.Relation, xid xlog.XID) {
	in := c.contentsOf(directory.Database)
	for _, rel := range filesIn(in.mirrors, directory) {
		c.dropMirror(rel)
	}
	if xid == 0 {
		c.deleteDirectory(directory)
		return
	}
	if t := c.writer(xid); !slices.Contains(t.databases, directory.Database) {
		t.databases = append(t.databases, directory.Database)
		c.droppedDatabases++
	}
	condense := c.Condensed() > 0
	if condense && c.options.OnForget != nil {
		for oid := range builtins() { // The caller may have counted files that no row has named.
			c.ensureLifetime(xlog.Relation{Tablespace: directory.Tablespace, Database: directory.Database, FileNode: oid}, c.now)
		}
	}
	// The database's OID can be used again at once.
	for key := range in.objects {
		if o := c.objects[key]; o != nil && o.dropped == 0 {
			o.dropped = c.now
		}
	}
	var users []xlog.Relation
	for _, rel := range c.deleteDirectory(directory) {
		if rel.FileNode >= xlog.FirstUserOID {
			users = append(users, rel)
		} else if condense {
			c.forgetSystemFile(rel)
		}
	}
	if c.options.OnForget != nil {
		c.forgetDeleted(users)
	}
	for key := range in.objects {
		if condense && key.oid < xlog.FirstUserOID && key.oid != publicSchema {
			delete(c.objects, key)
		}
	}
	if clear(in.objects); len(in.files)+len(in.mirrors) == 0 { // or another tablespace follows
		delete(c.contents, directory.Database)
	}
}

// deleteDirectory deletes the files that exist in a directory, and returns them.
func (c *Catalog) deleteDirectory(directory xlog.Relation) (deleted []xlog.Relation) {
	in := c.contentsOf(directory.Database)
	for _, rel := range filesIn(in.files, directory) {
		if delete(in.files, rel); c.lifetimeAt(rel, c.now) != nil {
			c.deleteFile(rel)
			deleted = append(deleted, rel)
		}
	}
	maps.DeleteFunc(in.notToast, func(rel xlog.Relation, _ bool) bool { return rel.Tablespace == directory.Tablespace })
	return deleted
}
