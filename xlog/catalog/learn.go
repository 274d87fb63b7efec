package catalog

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// Add learns from the next record. The only error is a [*rmgr.PayloadError], after
// which the catalog can still be used.
func (c *Catalog) Add(r *xlog.Record) error {
	if c.single == nil {
		c.single = c.NewBatch()
	}
	err := c.single.Add(r)
	c.Learn(c.single)
	c.single.Reset()
	return err
}

// Learn applies a batch. Batches must come in the order of their records, and the
// catalog notices if records are missing between them.
func (c *Catalog) Learn(b *Batch) {
	if b.last == 0 {
		return
	}
	c.version, c.last = b.version, b.last
	if c.columns != nil {
		c.columns.addRuns(b.runs)
	}
	changes := b.changes
	applyBefore := func(end xlog.LSN) {
		for ; len(changes) > 0 && changes[0].lsn < end; changes = changes[1:] {
			c.applyDataDirectory(changes[0].lsn + 1)
			c.apply(&changes[0])
		}
		c.applyDataDirectory(end)
	}
	c.tracker.Apply(&b.log, func(_ int, e *txn.Event) {
		if e.Kind == txn.Gap {
			applyBefore(e.LSN)
			c.applyGap(e.LSN)
		} else {
			applyBefore(e.LSN + 1)
		}
	})
	applyBefore(b.last + 1)
}

// Finish says that there is no more WAL, and brings in the rest of the data
// directory and the lists. Nothing may be added afterwards.
func (c *Catalog) Finish() {
	c.applyDataDirectory(c.last + 1)
	c.applyGap(c.last + 1)
	c.applyDataDirectory(^xlog.LSN(0))
	c.renameToastOfCopies()
	c.applyListings()
	c.checkPublic()
	if c.columns != nil {
		c.columns.finish()
		for _, h := range c.mirrors {
			h.pages = nil // The rows' versions still point to the mirror.
		}
	}
	clear(c.mirrors)
}

// applyDataDirectory brings in the pages of a data directory that date from before
// an LSN.
func (c *Catalog) applyDataDirectory(before xlog.LSN) {
	for len(c.dataDirectory) > 0 && c.dataDirectory[0].lsn < before {
		c.apply(&c.dataDirectory[0])
		c.dataDirectory[0], c.dataDirectory = change{}, c.dataDirectory[1:]
	}
}

// applyGap drops the mirrored pages, since after a gap any line pointer may hold
// another row. The open transactions point into those pages, and go with them.
func (c *Catalog) applyGap(at xlog.LSN) {
	c.now = at
	for tx := range c.tracker.All() {
		if c.columns != nil && tx.Value.active {
			c.columns.noteOpen(at, tx.XID)
		}
		c.closeCreations(tx.Value)
		c.tracker.Forget(tx.XID)
	}
	for _, h := range c.mirrors {
		c.dropPages(h)
	}
}

func (c *Catalog) apply(ch *change) {
	c.now = ch.lsn
	switch ch.op {
	case opImage:
		c.applyImage(ch)
	case opInsert, opUpdate:
		c.applyWrite(ch)
	case opDelete:
		if h := c.mirrors[ch.rel]; h != nil {
			c.markDeleted(h, ch, true)
		}
	case opInplace:
		c.applyInplace(ch)
	case opChunkSeen:
		if c.contentsOf(ch.rel.Database).notToast[ch.rel] {
			break
		}
		if l := c.ensureLifetime(ch.rel, c.now); l.apparentKind == Unknown {
			l.apparentKind, l.guessed = Toast, true
		}
	case opOtherSeen:
		c.contentsOf(ch.rel.Database).notToast[ch.rel] = true
	case opToastSeen:
		c.ensureLifetime(ch.rel, c.now).setKind(Toast)
	case opSequenceSeen:
		c.ensureLifetime(ch.rel, c.now).setKind(Sequence)
	case opIndexSeen:
		// Only a new file's kind is needed: it tells REINDEX from TRUNCATE.
		if l := c.lifetimeAt(ch.rel, c.now); l != nil && l.created != 0 && l.apparentKind == Unknown {
			l.apparentKind = Index
		}
	case opDeleteFiles:
		c.deleting = ch.detail.files
	case opLock:
		c.writer(ch.xid).lock(objectKey{pgClass, ch.rel.Database, ch.rel.FileNode})
	case opCreateFile:
		c.createFile(ch.rel, ch.xid)
	case opEmptyFile:
		// TRUNCATE cuts a file in place if its own transaction made it.
		if l := c.lifetimeAt(ch.rel, c.now); l != nil && l.uncommitted && l.origin == Rewritten {
			l.origin = Emptied
		}
	case opMap:
		c.applyMap(ch)
	case opCopyDatabase:
		c.copyDatabase(ch.detail.files[0], ch.rel)
	case opDropDatabase:
		c.dropDatabase(ch.rel, ch.xid)
	case opDropColumn:
		c.applyColumnDrop(ch)
	case opSchemaFile:
		c.applySchemaFile(ch.detail.schema)
	case opRunning:
		if c.columns != nil {
			c.columns.noteRunning(c.now, ch.detail.running)
		}
	case opInvalidate:
		c.invalidating = c.columns != nil
	}
}

func (c *Catalog) applyMap(ch *change) {
	rel := ch.rel
	for _, m := range ch.detail.mappings {
		rel.FileNode = m.FileNode
		if c.lifetimeAt(rel, c.now) == nil {
			c.ensureLifetime(rel, c.now).creator = ch.xid // CREATE DATABASE logs the map before the files.
		}
		c.bindAndMirror(rel, c.now, c.object(objectKey{pgClass, rel.Database, m.OID}, c.now))
	}
}

// bindAndMirror is bind, and starts to mirror the file if the object is a catalog.
func (c *Catalog) bindAndMirror(rel xlog.Relation, at xlog.LSN, o *object) {
	if c.bind(rel, at, o); at == c.now {
		c.mirrorIfCatalog(rel, o)
	}
}

func (c *Catalog) mirrorIfCatalog(rel xlog.Relation, o *object) {
	if kind := c.followed().catalogOfOID(o.key.oid); kind != notCatalog {
		c.confirm(c.mirror(rel, kind))
	}
}
