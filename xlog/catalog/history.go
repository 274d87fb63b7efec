package catalog

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// rowHistories keeps every version of the catalogs' rows that describe users' columns.
// It only gathers what was seen. When each version was in force is worked out after
// the last record, in validity.go.
type rowHistories struct {
	rows map[rowKey]*rowHistory
	// members finds an enum's labels, a table's primary keys and a multirange's range.
	members map[rowKey][]*rowHistory
	byFile  map[xlog.Relation][]*rowHistory // the rows of pg_class that have named a file
	// ignored has what is not worth keeping: the attributes of indexes, TOAST tables and
	// temporary tables, each under attribute number 0, and the row types of the last.
	ignored map[rowKey]struct{}

	commits   map[xlog.XID]xlog.LSN // of the transactions that changed a catalog, and their subtransactions
	stretches []*stretch
	drops     []columnDrop

	sources     []*source
	watched     map[place]*rowVersion // the sources' rows
	sharedUntil func(xlog.Timeline) xlog.LSN
}

func newRowHistories() *rowHistories {
	return &rowHistories{
		rows: map[rowKey]*rowHistory{}, members: map[rowKey][]*rowHistory{}, byFile: map[xlog.Relation][]*rowHistory{},
		ignored: map[rowKey]struct{}{}, commits: map[xlog.XID]xlog.LSN{}, watched: map[place]*rowVersion{},
	}
}

type rowKey struct {
	database xlog.OID
	rowID
}

func keyOf(database xlog.OID, kind catalogKind, oid xlog.OID) rowKey {
	return rowKey{database, rowID{catalog: kind, oid: oid}}
}

// place is where a tuple lies, which is all that a delete says of it.
type place struct {
	file xlog.Relation
	tid  xlog.TID
}

// rowHistory is the known versions of one row. A version is there twice if two
// sources have it, or if it was seen on both sides of a gap.
type rowHistory struct {
	versions []*rowVersion
	timeline *rowTimeline // nil until it is needed
}

// rowVersion is one tuple of a catalog, as one source or one stretch of WAL showed it.
type rowVersion struct {
	value rowValue

	// The tuple's header, as it was at seen.
	inserter, deleter                  headerXID
	original, lastVersion, xmaxIsMulti bool
	existed                            xlog.LSN // it had been written by then
	seen                               xlog.LSN

	written   xlog.LSN   // the record that made it, if that was read
	deletions []deletion // the records that deleted or updated what was in its place

	mirror *mirror  // through which later changes to it were seen
	lost   xlog.LSN // from where its place may hold another tuple, if it may
	source *source  // nil for the WAL
	next   *rowVersion

	validity
}

type deletion struct {
	at          xlog.LSN
	xid         xlog.XID
	lastVersion bool
}

// notKept marks the tuples of a mirror that have no version of their own.
var notKept = new(rowVersion)

// add keeps a version, and reports false if it is of no use.
func (k *rowHistories) add(database xlog.OID, r *rowVersion) bool {
	if r.value == nil || k.ignores(database, r.value) {
		return false
	}
	key := rowKey{database, r.value.id()}
	h := k.rows[key]
	if h == nil {
		h = new(rowHistory)
		k.rows[key] = h
	}
	// Each image of a page shows its dead tuples again.
	const recent = 64
	isRepeat := func(o *rowVersion) bool { return o.inserter.xid == r.inserter.xid && o.deleter.xid == r.deleter.xid }
	if k.commits[r.deleter.xid] != 0 && slices.ContainsFunc(h.versions[max(0, len(h.versions)-recent):], isRepeat) {
		return false
	}
	h.versions = append(h.versions, r)

	var owner xlog.OID
	switch v := r.value.(type) {
	case *classValue:
		if v.file.FileNode != 0 && !slices.Contains(k.byFile[v.file], h) {
			k.byFile[v.file] = append(k.byFile[v.file], h)
		}
	case *labelValue:
		owner = v.enum
	case *keyValue:
		owner = v.table
	case *rangeValue:
		owner = v.multirange
	}
	if owner != 0 && len(h.versions) == 1 {
		key.oid = owner
		k.members[key] = append(k.members[key], h)
	}
	return true
}

// ignores reports whether a row is of no use, and learns from one of pg_class which others are not.
func (k *rowHistories) ignores(database xlog.OID, value rowValue) bool {
	isIgnored := func(kind catalogKind, oid xlog.OID) bool {
		_, ok := k.ignored[keyOf(database, kind, oid)]
		return ok
	}
	switch v := value.(type) {
	case *classValue:
		if attributes := keyOf(database, pgAttribute, v.oid); v.temporary || v.kind.Dependent() || v.kind == Sequence {
			k.ignored[attributes] = struct{}{}
		} else {
			delete(k.ignored, attributes)
		}
		if rowType := keyOf(database, pgType, v.rowType); v.temporary && v.rowType != 0 {
			if h := k.rows[rowType]; h != nil { // A table's types are written before its own row.
				delete(k.rows, keyOf(database, pgType, valueOf[*typeValue](h.versions[0]).array))
				delete(k.rows, rowType)
			}
			k.ignored[rowType] = struct{}{}
		}
		return v.temporary || v.kind == Index || v.kind == ToastIndex
	case *attributeValue:
		return isIgnored(pgAttribute, v.table)
	case *keyValue:
		return isIgnored(pgAttribute, v.table)
	case *typeValue:
		ofSystemRelation := v.kind == CompositeType && v.from < xlog.FirstUserOID
		return ofSystemRelation || isIgnored(pgType, v.oid) || v.kind == ArrayType && isIgnored(pgType, v.from)
	}
	return false
}

// valueOf returns what a version says. The row's catalog decides the type.
func valueOf[T rowValue](r *rowVersion) T {
	value, _ := r.value.(T)
	return value
}

// keepVersion brings the histories up to date with a tuple that the WAL has just shown or changed.
func (c *Catalog) keepVersion(t *tuple) {
	h, r := t.mirror, t.version
	if c.columns == nil || r == notKept || !h.confirmed || t.row == nil || t.inserter.xid == 0 {
		return
	}
	if r == nil {
		r = &rowVersion{value: t.row.value(c.version, h.catalog, h.rel), existed: c.now, mirror: h}
	}
	r.inserter, r.deleter, r.written, r.seen = t.inserter, t.deleter, t.written, c.now
	r.original, r.lastVersion, r.xmaxIsMulti = t.original, t.lastVersion, t.xmaxIsMulti
	if status, _ := c.statusOf(t.deleter); status == aborted {
		r.deleter.hint = aborted
	}
	if t.version == nil {
		if t.version = r; !c.columns.add(h.rel.Database, r) {
			t.version = notKept
		}
	}
}

// keepDeletion notes a record that deletes or updates a tuple, even if its row is not known.
func (c *Catalog) keepDeletion(t *tuple, lastVersion bool) {
	if c.columns == nil {
		return
	}
	d := deletion{c.now, t.deleter.xid, lastVersion}
	for r := c.columns.watched[place{t.mirror.rel, t.tid}]; r != nil; r = r.next {
		r.deletions = append(r.deletions, d)
	}
	if c.keepVersion(t); t.version != nil && t.version != notKept {
		t.version.deletions = append(t.version.deletions, d)
	}
}

// keepWrite notes a tuple that a record has just made, even if its row is not known.
func (c *Catalog) keepWrite(t *tuple) {
	if c.columns == nil {
		return
	}
	for r := c.columns.watched[place{t.mirror.rel, t.tid}]; r != nil; r = r.next {
		switch {
		case c.now >= min(r.existed, r.source.fork): // The source's tuple has been pruned, and its place is taken.
			r.lost = cmp.Or(r.lost, c.now)
		case r.inserter.xid == t.inserter.xid:
			r.written = c.now
		}
	}
	c.confirmByReference(t)
	c.keepVersion(t)
}

// keepImage takes a page's tuples after an image, and those that the mirror had before.
func (c *Catalog) keepImage(before, after []*tuple, of *source) {
	if c.columns == nil {
		return
	}
	for i, t := range before {
		displaced := t != nil && (i >= len(after) || after[i] != t)
		if displaced && t.version != nil && t.version != notKept {
			t.version.lost = c.now
		}
	}
	for _, t := range after {
		switch {
		case t == nil:
		case of == nil:
			c.keepVersion(t)
		case t.version == nil && t.written == 0:
			t.version = notKept // The source has its own.
		}
	}
}

// noteCommit keeps the commit of a transaction that may have changed a catalog. Its
// invalidation messages show that, even if the change itself was not read.
func (k *rowHistories) noteCommit(at xlog.LSN, top xlog.XID, subxacts []xlog.XID) {
	k.commits[top] = at
	for _, xid := range subxacts {
		k.commits[xid] = at
	}
	delete(k.commits, 0)
}

// confirmByReference recognises a rewritten pg_attribute, pg_type, pg_enum or pg_range.
// The server writes a new row there right beside the row that it belongs to, in another
// catalog, whereas a user's copy is made later.
func (c *Catalog) confirmByReference(t *tuple) {
	if !t.original || t.row == nil {
		return
	}
	var kind catalogKind // of the row that t refers to
	var oid xlog.OID
	switch t.mirror.catalog {
	case pgAttribute:
		kind, oid = pgClass, t.row.oid()
	case pgClass:
		kind, oid = pgType, t.row.oidAt(72)
	case pgEnum:
		kind, oid = pgType, t.row.oidAt(4)
	case pgRange:
		kind, oid = pgType, t.row.oid()
	default:
		return
	}
	const nearby = 8
	written := c.writer(t.inserter.xid).tuples
	for _, u := range written[max(0, len(written)-nearby):] {
		isNew := u.written != 0 && u.row != nil
		if isNew && u.mirror.catalog == kind && u.row.oid() == oid {
			c.confirmIfVacant(u.mirror)
			c.confirmIfVacant(t.mirror)
		}
	}
}

// confirmIfVacant confirms a file, unless the database's catalog of that kind is known
// to be another. Nor may the file have been created within this WAL, for then the
// relation map or pg_class would have said what it is.
func (c *Catalog) confirmIfVacant(h *mirror) {
	if h.confirmed || h.catalog == pgClass {
		return
	}
	if l := c.lifetimeAt(h.rel, c.now); l != nil && l.created != 0 {
		return
	}
	for rel := range c.contentsOf(h.rel.Database).mirrors {
		if other := c.mirrors[rel]; other != nil && other.confirmed && other.catalog == h.catalog {
			return
		}
	}
	c.confirm(h)
}
