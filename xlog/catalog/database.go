package catalog

import (
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
)

func inDirectory(rel, directory xlog.Relation) bool {
	return rel.Database == directory.Database && rel.Tablespace == directory.Tablespace
}

// copyDatabase follows a copy of a database's directory, which logs no pages.
func (c *Catalog) copyDatabase(from, to xlog.Relation) {
	for _, rel := range slices.SortedFunc(maps.Keys(c.mirrors), compareFiles) {
		source := c.mirrors[rel]
		if !inDirectory(rel, from) || !source.confirmed || from == to {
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
	for rel := range c.mirrors {
		if inDirectory(rel, directory) {
			c.dropMirror(rel)
		}
	}
	for rel := range c.lifetimes {
		if inDirectory(rel, directory) && c.lifetimeAt(rel, c.now) != nil {
			c.deleteFile(rel)
		}
	}
	if xid == 0 {
		return
	}
	// The database's OID can be used again at once.
	for key, o := range c.objects {
		if key.database == directory.Database && o.dropped == 0 {
			o.dropped = c.now
		}
	}
	if t := c.writer(xid); !slices.Contains(t.databases, directory.Database) {
		t.databases = append(t.databases, directory.Database)
	}
}
