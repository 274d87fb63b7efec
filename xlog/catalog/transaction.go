package catalog

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// transaction is what an open transaction or subtransaction has done to names.
type transaction struct {
	// active means that one of its records was read. Otherwise it is known only from
	// a tuple's header, and may have ended before the WAL starts.
	active      bool
	dropsColumn bool
	tuples      []*tuple // to look at again when it ends
	created     []xlog.Relation
	locked      map[objectKey]struct{}
	databases   []xlog.OID // that it dropped
}

func (t *transaction) touch(tp *tuple) { t.tuples = append(t.tuples, tp) }

func (t *transaction) include(sub *transaction) {
	t.tuples = append(t.tuples, sub.tuples...)
	t.created = append(t.created, sub.created...)
	t.dropsColumn = t.dropsColumn || sub.dropsColumn
	t.databases = append(t.databases, sub.databases...)
	for key := range sub.locked {
		t.lock(key)
	}
}

func (t *transaction) lock(key objectKey) {
	if t.locked == nil {
		t.locked = map[objectKey]struct{}{}
	}
	t.locked[key] = struct{}{}
}

func (c *Catalog) transaction(xid xlog.XID) *transaction {
	tx := c.tracker.Open(xid)
	if tx.Value == nil {
		tx.Value = new(transaction)
	}
	return tx.Value
}

// writer returns the transaction that wrote the current record.
func (c *Catalog) writer(xid xlog.XID) *transaction {
	t := c.transaction(xid)
	t.active = true
	return t
}

// await arranges for a tuple to be looked at again when the transactions in its
// header end.
func (c *Catalog) await(t *tuple) {
	for _, a := range [...]headerXID{t.inserter, t.deleter} {
		status, _ := c.statusOf(a)
		ended := status == committed || status == aborted
		if a.xid != 0 && !ended && !t.awaits(a.xid) {
			c.transaction(a.xid).touch(t)
		}
	}
	t.awaited = [2]xlog.XID{t.inserter.xid, t.deleter.xid}
}

func (t *tuple) awaits(xid xlog.XID) bool { return t.awaited[0] == xid || t.awaited[1] == xid }

// end records the names that a transaction has made true, and deletes the files
// that its commit or abort lists.
func (c *Catalog) end(e *txn.Ending[*transaction]) {
	deleted := c.deleting
	if c.columns != nil {
		changedCatalog := c.invalidating || e.Value != nil || len(e.Subtransactions) > 0
		if c.invalidating = false; changedCatalog && e.Outcome == txn.Committed {
			c.columns.noteCommit(e.LSN, e.XID, e.Subxacts)
		}
	}
	if e.Value == nil && len(e.Subtransactions)+len(deleted) == 0 {
		return // as nearly all do
	}
	c.now, c.deleting = e.LSN, nil
	t := cmp.Or(e.Value, new(transaction))
	if e.Outcome == txn.Lost {
		c.closeCreations(t) // It may have committed in a gap, so its rows stay in doubt.
		return
	}
	for _, sub := range e.Subtransactions {
		t.include(sub.Value)
	}
	var commit xlog.LSN
	if e.Outcome == txn.Committed {
		commit = e.LSN
	}
	c.endings.add(e.XID, commit)
	for _, xid := range e.Subxacts {
		c.endings.add(xid, commit)
	}
	isDeleted := make(map[xlog.Relation]bool, len(deleted))
	for _, rel := range deleted {
		isDeleted[rel] = true
	}

	if commit != 0 {
		c.confirmByDrops(t, isDeleted)
	}
	for _, tp := range t.tuples {
		// VACUUM FULL of a catalog does not wait for its writers, which go on with the copies of their rows.
		if tp.mirror.ended == 0 {
			c.recordIfCommitted(tp)
			c.prune(tp)
		}
	}
	c.closeCreations(t)
	if commit != 0 {
		c.confirmRewritten(t)
		c.bindByLocks(t, deleted)
		c.report(t, deleted)
	}
	for _, rel := range deleted {
		c.deleteFile(rel)
	}
	if c.options.OnForget != nil {
		c.forgetDeleted(deleted)
	}
	for _, rel := range t.created {
		if c.options.ForgetTransient && isDeleted[rel] {
			c.forget(rel)
		}
	}
}

// closeCreations notes that the creator of some files is not running any more.
func (c *Catalog) closeCreations(t *transaction) {
	for _, rel := range t.created {
		if l := c.lifetimeAt(rel, c.now); l != nil {
			l.uncommitted = false
		}
	}
}

// confirmByDrops recognises a rewritten pg_class: if a transaction changes a row
// and also deletes the file that the row names, the row is no mere copy.
func (c *Catalog) confirmByDrops(t *transaction, dropped map[xlog.Relation]bool) {
	for _, tp := range t.tuples {
		h := tp.mirror
		candidate := !h.confirmed && tp.row != nil && c.couldBeClass(h)
		if candidate && dropped[tp.row.class(c.version, h.rel).file] {
			c.confirm(h)
		}
	}
}

// confirmRewritten recognises the new file of a catalog by the row of the rewrite's copy. The
// update of the catalog's own row cannot be read if there is no image of its page.
func (c *Catalog) confirmRewritten(t *transaction) {
	for _, rel := range t.created {
		if l := c.lifetimeAt(rel, c.now); l != nil && l.object != nil {
			c.mirrorIfCatalog(rel, l.object)
		}
	}
}

// bindByLocks finds the owner of a deleted file that no row has named. A
// relation's first relfilenode equals its OID, and whoever deletes the file has
// locked that OID.
func (c *Catalog) bindByLocks(t *transaction, dropped []xlog.Relation) {
	for _, rel := range dropped {
		key := objectKey{pgClass, rel.Database, rel.FileNode}
		if _, ok := t.locked[key]; !ok {
			continue
		}
		if l := c.ensureLifetime(rel, c.now); l.object == nil && !slices.Contains(t.created, rel) {
			l.object = c.object(key, c.now)
		}
	}
}

func (c *Catalog) report(t *transaction, dropped []xlog.Relation) {
	if t.dropsColumn && c.options.OnDropColumn != nil {
		c.options.OnDropColumn(c.now)
	}
	if c.options.OnCommit == nil || len(t.created)+len(dropped)+len(t.databases) == 0 {
		return
	}
	commit := Commit{LSN: c.now, Created: t.created, Dropped: dropped}
	for _, oid := range t.databases {
		o := c.object(objectKey{pgDatabase, 0, oid}, c.now)
		commit.Databases = append(commit.Databases, DroppedDatabase{oid, o.database.invalidated})
	}
	c.options.OnCommit(commit)
}
