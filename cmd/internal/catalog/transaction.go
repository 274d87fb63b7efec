package catalog

import (
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// verdict is what became of a transaction.
type verdict uint8

const (
	unknown verdict = iota
	running
	committed
	aborted
)

// actor is a transaction as a tuple's header gives it.
type actor struct {
	xid  xlog.XID
	hint verdict
}

// transaction is an open transaction or subtransaction that bears on names.
type transaction struct {
	// active says that it was seen at work. Otherwise a tuple's header names it,
	// and it may have ended before the WAL starts.
	active    bool
	tuples    []*tuple
	created   []xlog.Relation
	locked    map[objectKey]struct{}
	databases []xlog.OID // that it dropped
}

func (t *transaction) touch(tp *tuple) { t.tuples = append(t.tuples, tp) }

func (c *Catalog) transaction(xid xlog.XID) *transaction {
	t := c.open[xid]
	if t == nil {
		t = &transaction{}
		c.open[xid] = t
	}
	return t
}

// writer returns the transaction that wrote the current record.
func (c *Catalog) writer(xid xlog.XID) *transaction {
	t := c.transaction(xid)
	t.active = true
	return t
}

// await has a tuple settled again when the transactions in its header end.
func (c *Catalog) await(t *tuple) {
	for _, a := range [...]actor{t.inserter, t.deleter} {
		if v, _ := c.outcome(a); a.xid != 0 && (v == unknown || v == running) && !t.awaits(a.xid) {
			c.transaction(a.xid).touch(t)
		}
	}
	t.awaited = [2]xlog.XID{t.inserter.xid, t.deleter.xid}
}

func (t *tuple) awaits(xid xlog.XID) bool { return t.awaited[0] == xid || t.awaited[1] == xid }

func (c *Catalog) applyLock(ch *change) {
	t := c.writer(ch.xid)
	if t.locked == nil {
		t.locked = map[objectKey]struct{}{}
	}
	t.locked[objectKey{classRole, ch.rel.Database, ch.rel.FileNode}] = struct{}{}
}

// outcome returns what has become of a transaction so far, and where it
// committed if that is known. The WAL comes before a hint, which in a data
// directory may tell of the future.
func (c *Catalog) outcome(a actor) (verdict, xlog.LSN) {
	if t := c.open[a.xid]; t != nil && t.active {
		return running, 0
	}
	switch at, ok := c.outcomes.find(a.xid); {
	case !ok:
		return a.hint, 0
	case at == 0:
		return aborted, 0
	default:
		return committed, at
	}
}

// outcomes remembers where the latest transactions that bear on names committed,
// and zero for those that aborted. It keeps two generations of them.
type outcomes struct{ recent, older map[xlog.XID]xlog.LSN }

const outcomeGeneration = 1 << 16

func (o *outcomes) add(xid xlog.XID, commit xlog.LSN) {
	if o.recent == nil || len(o.recent) >= outcomeGeneration {
		o.older, o.recent = o.recent, map[xlog.XID]xlog.LSN{}
	}
	o.recent[xid] = commit
}

func (o *outcomes) find(xid xlog.XID) (commit xlog.LSN, ok bool) {
	if commit, ok = o.recent[xid]; !ok {
		commit, ok = o.older[xid]
	}
	return commit, ok
}

// end applies a commit or abort record, which also ends the subtransactions that
// it lists. One that was rolled back to a savepoint has had its own.
func (c *Catalog) end(ch *change) {
	d := ch.detail
	if d == nil {
		if c.open[ch.xid] == nil {
			return
		}
		d = &detail{}
	}
	var commit xlog.LSN
	if ch.op == opCommit {
		commit = c.now
	}
	xids := append([]xlog.XID{ch.xid}, d.subxacts...)
	if len(d.files) == 0 && !slices.ContainsFunc(xids, func(xid xlog.XID) bool { return c.open[xid] != nil }) {
		return
	}
	whole := transaction{locked: map[objectKey]struct{}{}}
	for _, xid := range xids {
		if t := c.open[xid]; t != nil {
			whole.tuples = append(whole.tuples, t.tuples...)
			whole.created = append(whole.created, t.created...)
			whole.databases = append(whole.databases, t.databases...)
			maps.Copy(whole.locked, t.locked)
			delete(c.open, xid)
		}
		c.outcomes.add(xid, commit)
	}
	dropped := make(map[xlog.Relation]bool, len(d.files))
	for _, rel := range d.files {
		dropped[rel] = true
	}
	if commit != 0 {
		c.confirmByDrops(&whole, dropped)
	}
	c.settleAll(&whole)
	if commit != 0 {
		c.bindByLocks(&whole, d.files)
		c.report(&whole, d.files)
	}
	for _, rel := range d.files {
		c.deleteFile(rel)
	}
	if c.onForget != nil {
		c.forgetDeleted(d.files)
	}
	if c.options.ForgetTransient {
		for _, rel := range whole.created {
			if dropped[rel] {
				c.forget(rel)
			}
		}
	}
}

func (c *Catalog) settleAll(t *transaction) {
	for _, tp := range t.tuples {
		c.settle(tp)
		c.prune(tp)
	}
	for _, rel := range t.created {
		if l := c.lifeAt(rel, c.now); l != nil {
			l.uncommitted = false
		}
	}
}

// confirmByDrops recognises pg_class by a transaction that retires a row of it,
// and deletes the file that the row names.
func (c *Catalog) confirmByDrops(t *transaction, dropped map[xlog.Relation]bool) {
	for _, tp := range t.tuples {
		if h := tp.heap; !h.confirmed && tp.row != nil && c.couldBeClass(h) && dropped[tp.row.class(c.version, h.rel).file] {
			c.confirm(h)
		}
	}
}

// bindByLocks finds the owner of a deleted file that no row has named. A
// relation's first file is numbered as its OID, and the transaction locked that.
func (c *Catalog) bindByLocks(t *transaction, dropped []xlog.Relation) {
	for _, rel := range dropped {
		key := objectKey{classRole, rel.Database, rel.FileNode}
		if _, ok := t.locked[key]; !ok {
			continue
		}
		if l := c.needLife(rel, c.now); l.object == nil && !slices.Contains(t.created, rel) {
			l.object = c.object(key, c.now)
		}
	}
}

func (c *Catalog) report(t *transaction, dropped []xlog.Relation) {
	if c.options.OnCommit == nil || len(t.created)+len(dropped)+len(t.databases) == 0 {
		return
	}
	commit := Commit{LSN: c.now, Created: t.created, Dropped: dropped}
	for _, oid := range t.databases {
		o := c.object(objectKey{databaseRole, 0, oid}, c.now)
		commit.Databases = append(commit.Databases, DroppedDatabase{oid, o.invalidated})
	}
	c.options.OnCommit(commit)
}

// abandon gives up on open transactions whose end will not be seen: a crash
// leaves no abort record.
func (c *Catalog) abandon(over func(xlog.XID) bool) {
	for xid, t := range c.open {
		if !over(xid) {
			continue
		}
		delete(c.open, xid)
		for _, rel := range t.created {
			if l := c.lifeAt(rel, c.now); l != nil {
				l.uncommitted = false
			}
		}
	}
}
