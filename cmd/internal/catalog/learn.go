package catalog

import (
	"maps"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Learn applies a batch. Batches must come in the order of their records; a gap
// between them is noticed.
func (c *Catalog) Learn(b *Batch) {
	if b.first == 0 {
		return
	}
	c.version = b.version
	if b.prev != c.last || c.last == 0 {
		c.apply(&change{op: opGap, lsn: b.first})
	}
	for i := range b.changes {
		ch := &b.changes[i]
		if len(c.snapshot) > 0 && ch.op != opGap {
			c.applySnapshot(ch.lsn + 1)
		}
		c.apply(ch)
	}
	c.last = b.last
}

// Finish ends the learning.
func (c *Catalog) Finish() {
	c.apply(&change{op: opGap, lsn: c.last + 1})
	c.applySnapshot(^xlog.LSN(0))
	c.applyListings()
	clear(c.heaps)
}

// applySnapshot brings in what a data directory held before an LSN.
func (c *Catalog) applySnapshot(before xlog.LSN) {
	for len(c.snapshot) > 0 && c.snapshot[0].lsn < before {
		c.apply(&c.snapshot[0])
		c.snapshot[0], c.snapshot = change{}, c.snapshot[1:]
	}
}

func (c *Catalog) apply(ch *change) {
	if ch.op == opGap {
		c.applySnapshot(ch.lsn)
	}
	c.now = ch.lsn
	switch ch.op {
	case opGap:
		// Any slot may hold another row by now.
		c.abandon(func(xlog.XID) bool { return true })
		for _, h := range c.heaps {
			c.dropPages(h)
		}
	case opImage:
		c.applyImage(ch)
	case opInsert, opUpdate:
		c.applyWrite(ch)
	case opDelete:
		if h := c.heaps[ch.rel]; h != nil {
			c.retire(h, ch, true)
		}
	case opInplace:
		c.applyInplace(ch)
	case opToastSeen:
		c.needLife(ch.rel, c.now).looks = Toast
	case opSequenceSeen:
		c.needLife(ch.rel, c.now).looks = Sequence
	case opIndexSeen:
		// Only a new file's kind is needed: it tells REINDEX from TRUNCATE.
		if l := c.lifeAt(ch.rel, c.now); l != nil && l.uncommitted && l.looks == Unknown {
			l.looks = Index
		}
	case opCommit, opAbort:
		c.end(ch)
	case opOldestRunning:
		c.abandon(func(xid xlog.XID) bool { return xid.Precedes(ch.xid) })
	case opLock:
		c.applyLock(ch)
	case opCreateFile:
		c.createFile(ch.rel, ch.xid)
	case opEmptyFile:
		// TRUNCATE cuts a file in place if its own transaction made it.
		if l := c.lifeAt(ch.rel, c.now); l != nil && l.uncommitted && l.origin == Rewritten {
			l.origin = Emptied
		}
	case opMap:
		c.applyMap(ch)
	case opCopyDatabase:
		c.copyDatabase(ch.detail.files[0], ch.rel)
	case opDropDatabase:
		c.dropDatabase(ch.rel, ch.xid)
	}
}

func (c *Catalog) applyMap(ch *change) {
	rel := ch.rel
	for _, m := range ch.detail.mappings {
		rel.FileNode = m.FileNode
		c.assign(rel, c.now, c.object(objectKey{classRole, rel.Database, m.OID}, c.now))
	}
}

// assign is bind, and starts following the file if the object is a catalog.
func (c *Catalog) assign(rel xlog.Relation, at xlog.LSN, o *object) {
	c.bind(rel, at, o)
	if as := roleOfOID(o.key.oid); as != noRole && at == c.now {
		c.confirm(c.heap(rel, as))
	}
}

func inDirectory(rel, directory xlog.Relation) bool {
	return rel.Database == directory.Database && rel.Tablespace == directory.Tablespace
}

// copyDatabase follows a copy of a database's directory, which logs no pages.
func (c *Catalog) copyDatabase(from, to xlog.Relation) {
	for _, rel := range slices.SortedFunc(maps.Keys(c.heaps), compareFiles) {
		source := c.heaps[rel]
		if !inDirectory(rel, from) || !source.confirmed || from == to {
			continue
		}
		to.FileNode = rel.FileNode
		for _, number := range slices.Sorted(maps.Keys(source.pages)) {
			slots := make([]*tuple, len(source.pages[number]))
			for i, t := range source.pages[number] {
				if t != nil && c.standing(t).live {
					slots[i] = &tuple{row: t.row, inserter: actor{t.inserter.xid, committed}}
				}
			}
			c.applyImage(&change{role: source.role, rel: to, new: place{block: number}, detail: &detail{slots: slots, trusted: true}})
		}
	}
}

// dropDatabase follows the removal of a database's directory. Without an xid it
// is the end of a move to another tablespace.
func (c *Catalog) dropDatabase(directory xlog.Relation, xid xlog.XID) {
	for rel := range c.heaps {
		if inDirectory(rel, directory) {
			c.dropHeap(rel)
		}
	}
	for rel := range c.lives {
		if inDirectory(rel, directory) && c.lifeAt(rel, c.now) != nil {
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
