package catalog

import (
	"fmt"
	"strings"
)

// noteWrite links each file that a transaction creates to its relation, even if the
// transaction rolls back: the WAL that it wrote to the file needs a name too. t is
// a tuple that it has just written, and old the version that t replaces, if known.
func (c *Catalog) noteWrite(t, old *tuple) {
	h := t.mirror
	if t.row == nil || t.written == 0 {
		return
	}
	if h.catalog == pgIndex {
		// Only the real pg_index gets a row for an index that is still being created.
		o := c.objects[objectKey{pgClass, h.rel.Database, t.row.oid()}]
		if o != nil && o.table == nil && o.newest.beingCreatedBy(t.inserter.xid) {
			c.confirm(h)
		}
		c.recordIfCommitted(t)
	}
	if h.catalog != pgClass {
		return
	}
	r := t.row.class(c.version, h.rel)
	if r.temporary || r.file.FileNode == 0 {
		return
	}
	var before classRow
	if old != nil && old.row != nil {
		before = old.row.class(c.version, h.rel)
	}
	l := c.lifetimeAt(r.file, t.written)
	createdInWAL := l != nil && l.created != 0
	// A transaction may create a file before it has an xid. The file is then taken to
	// belong to the first row that starts to use it.
	movedToFile := r.rewriting == 0 && before.file.FileNode != 0 && before.file != r.file
	startsUsingFile := t.written == c.now && (t.original || movedToFile)
	orphan := createdInWAL && l.creator == 0 && startsUsingFile
	own := orphan || createdInWAL && l.creator == t.inserter.xid
	if !h.confirmed {
		if !own || !c.couldBeClass(h) {
			return
		}
		c.confirm(h)
	}
	if orphan && l.creator == 0 {
		c.setCreator(r.file, l, t.inserter.xid)
	}
	switch {
	case own && l.object == nil:
		c.noteNewFile(l, r, t, before)
	case !own && r.rewriting != 0:
		// A rewrite builds a copy of the table, swaps the two files, and drops the
		// copy. So this row of the copy gives the table's old file.
		r.key.oid = r.rewriting
		c.bind(r.file, t.written, c.object(r.key, t.written))
		c.ensureLifetime(r.file, t.written).setKind(r.kind)
	}
}

// noteNewFile works out why a file was created, from the first row that names it.
func (c *Catalog) noteNewFile(l *fileLifetime, r classRow, t *tuple, before classRow) {
	own := r.key
	l.setKind(r.kind)
	switch {
	case r.rewriting != 0:
		l.origin, r.key.oid = Rewritten, r.rewriting
	case t.original:
		l.origin = Fresh
	case before.file.FileNode == 0:
	case before.file.Tablespace != r.file.Tablespace:
		l.origin = Rewritten
	default:
		l.origin = Emptied
	}
	o := c.object(r.key, t.written)
	o.creationSeen = o.creationSeen || l.origin == Fresh
	if r.rewriting != 0 && !t.original && o.newest != nil {
		// The files have been swapped, so this is the old one. The same transaction
		// created it, in a TRUNCATE whose update of pg_class could not be read.
		l.object, l.provisional, l.origin, o.newest.origin = o, true, Emptied, Emptied
		return
	}
	if r.rewriting == 0 {
		o.provisional = r.version
	} else if r.kind != Toast {
		c.object(own, t.written).table = o // the copy's TOAST is named after the copy
	}
	if o.table == nil {
		c.linkToast(o, r, t.written)
	}
	if r.kind == ToastIndex && o.table != nil && o.table.table != nil {
		// It is named after a copy for now, and the update that ends this may be unreadable.
		o.provisional.name = fmt.Sprintf("pg_toast_%d_index", o.table.table.key.oid)
	}
	// If the transaction has already emptied the table, a copy of it is empty too.
	if was := o.newest; l.origin == Rewritten && was != nil && was.uncommitted {
		l.origin = was.origin
	}
	l.object, l.provisional, o.newest = o, true, l
}

// renameToastOfCopies mends the names that a rewrite gives its TOAST relations until it
// swaps the files. They outlast it here if the WAL begins in the middle of the rewrite. Such a
// name has the copy's OID, which no table has afterwards: it is the table's relfilenode.
func (c *Catalog) renameToastOfCopies() {
	tables := map[*object]*object{} // by copy
	for rel, lifetimes := range c.lifetimes {
		copied := c.objects[objectKey{pgClass, rel.Database, rel.FileNode}]
		if copied == nil || len(copied.versions) > 0 || len(lifetimes) != 1 {
			continue
		}
		if table := lifetimes[0].object; table != nil && table.key.oid != 0 && table.key.oid != rel.FileNode {
			tables[copied] = table
		}
	}
	for _, o := range c.objects {
		table := tables[o.table]
		for i := 0; table != nil && i < len(o.versions); i++ {
			v := &o.versions[i]
			if oid, kind := parseToastName(v.name); kind != Unknown && v.schema == toastSchema && oid != table.key.oid {
				v.name, o.table = strings.Replace(v.name, fmt.Sprint(oid), fmt.Sprint(table.key.oid), 1), table
			}
		}
	}
}
