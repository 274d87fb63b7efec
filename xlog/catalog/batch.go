package catalog

import (
	"slices"
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// Batch keeps what a run of consecutive records says about names, which is very
// little of them. What it keeps does not depend on what has been learnt so far, so
// batches can be filled in parallel. The zero value is ready, and a *Batch is a
// reader.Batch.
type Batch struct {
	log         txn.Log
	changes     []change
	rows        []byte // backs the changes' rows
	detailBytes int
	last        xlog.LSN // zero if the batch is empty
	version     xlog.Version
	followed
	runs []run // only with Options.Columns

	// classified holds the files that are known not to be catalogs, so that their
	// images need not be decompressed, and the last change that told each one's kind.
	classified map[xlog.Relation]operation
	// userTables holds recent files in which an update had a row that no catalog can have,
	// by the low bits of their relfilenodes. Their further updates need not be decoded.
	userTables [16]xlog.Relation
	decoder    rmgr.Decoder
	restorer   page.Restorer
	page       *page.Page
}

// NewBatch returns an empty batch that keeps all that the catalog's options call for.
// It may be called from any goroutine.
func (c *Catalog) NewBatch() *Batch { return &Batch{followed: c.followed()} }

// Size returns about how many bytes the batch holds.
func (b *Batch) Size() int {
	return b.log.Size() + len(b.changes)*int(unsafe.Sizeof(change{})) + len(b.rows) + b.detailBytes
}

// Reset empties the batch.
func (b *Batch) Reset() {
	b.log.Reset()
	clear(b.changes)
	clear(b.classified)
	clear(b.userTables[:])
	b.changes, b.rows, b.runs, b.detailBytes, b.last = b.changes[:0], b.rows[:0], b.runs[:0], 0, 0
}

// Add takes the next record. The only error is a [*rmgr.PayloadError], for a payload
// that may bear on names. Nothing is learnt from it, and the batch can still be used.
func (b *Batch) Add(r *xlog.Record) error {
	if b.last == 0 {
		// Few transactions touch a catalog, and only those are tracked.
		b.version, b.log.NoBegins = r.Version, true
	}
	if b.last = r.LSN; b.columns {
		b.addForColumns(r)
	}
	if err := b.log.Add(r); err != nil || !r.Version.HasPayloads() {
		return err
	}
	switch r.Rmgr {
	case xlog.RmgrHeap, xlog.RmgrHeap2:
		return b.addHeap(r)
	case xlog.RmgrXLOG:
		b.addImages(r)
	case xlog.RmgrSequence:
		if block := r.Block(0); block != nil {
			b.keepFileKind(r, opSequenceSeen, block.Relation)
		}
	case xlog.RmgrHash, xlog.RmgrBRIN: // The other kinds of index are built with page images.
		if block := r.Block(0); block != nil {
			b.keepFileKind(r, opIndexSeen, block.Relation)
		}
	case xlog.RmgrTransaction:
		if _, plain := rmgr.PlainCommit(r); !plain {
			return b.addOther(r)
		}
	case xlog.RmgrStorage, xlog.RmgrDatabase, xlog.RmgrRelMap, xlog.RmgrStandby:
		return b.addOther(r)
	}
	return nil
}

func (b *Batch) keep(r *xlog.Record, op operation) *change {
	b.changes = append(b.changes, change{op: op, xid: r.XID, lsn: r.LSN})
	return &b.changes[len(b.changes)-1]
}

func (b *Batch) addOther(r *xlog.Record) error {
	payload, err := b.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.TransactionEnd:
		if b.columns && len(p.Invalidations) > 0 {
			b.keep(r, opInvalidate)
		}
		if len(p.Dropped) > 0 {
			b.keep(r, opDeleteFiles).detail = &detail{files: slices.Clone(p.Dropped)}
			b.detailBytes += int(unsafe.Sizeof(detail{})) + len(r.Main)
		}
	case *rmgr.StandbyLocks:
		for _, lock := range p.Locks {
			ch := b.keep(r, opLock)
			ch.xid, ch.rel = lock.XID, xlog.Relation{Database: lock.Database, FileNode: lock.Relation}
		}
	case *rmgr.StorageCreate:
		// An unlogged relation logs the creation of its init fork, and of no other.
		if p.Fork == xlog.MainFork || p.Fork == xlog.InitFork {
			b.keep(r, opCreateFile).rel = p.Relation
			delete(b.classified, p.Relation)
			clear(b.userTables[:])
		}
	case *rmgr.StorageTruncate:
		if p.Blocks == 0 {
			b.keep(r, opEmptyFile).rel = p.Relation
		}
	case *rmgr.RelMapUpdate:
		ch := b.keep(r, opMap)
		ch.rel, ch.detail = xlog.Relation{Tablespace: p.Tablespace, Database: p.Database}, &detail{mappings: slices.Clone(p.Mappings)}
		b.detailBytes += len(r.Main)
	case *rmgr.DatabaseCreate:
		if p.SourceDatabase != 0 {
			ch := b.keep(r, opCopyDatabase)
			ch.rel = xlog.Relation{Tablespace: p.Tablespace, Database: p.Database}
			ch.detail = &detail{files: []xlog.Relation{{Tablespace: p.SourceTablespace, Database: p.SourceDatabase}}}
		}
	case *rmgr.DatabaseDrop:
		clear(b.classified)
		clear(b.userTables[:])
		for _, tablespace := range p.Tablespaces {
			b.keep(r, opDropDatabase).rel = xlog.Relation{Tablespace: tablespace, Database: p.Database}
		}
	}
	return err
}
