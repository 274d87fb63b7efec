package catalog

import (
	"slices"
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// change is one thing that a record did.
type change struct {
	op   operation
	role role // that the rows suggest
	xid  xlog.XID
	lsn  xlog.LSN
	rel  xlog.Relation

	old, new       place
	prefix, suffix uint16 // bytes that an update shares with the old row
	row            row    // nil if a page image stands in
	detail         *detail
}

type place struct {
	block  xlog.BlockNumber
	offset uint16
}

// detail holds the parts of a change that few changes have.
type detail struct {
	slots    []*tuple
	trusted  bool // the slots are from a data directory
	subxacts []xlog.XID
	files    []xlog.Relation
	mappings []rmgr.RelMapping
}

type operation uint8

const (
	opGap operation = iota
	opImage
	opInsert
	opUpdate
	opDelete
	opInplace
	opToastSeen
	opSequenceSeen
	opIndexSeen
	opCommit
	opAbort
	opOldestRunning
	opLock
	opCreateFile
	opEmptyFile
	opMap
	opCopyDatabase
	opDropDatabase
)

// Batch keeps the little of a run of records that can bear on names. The zero
// value is ready. What it keeps does not depend on what has been learnt, so
// batches can be filled in parallel.
type Batch struct {
	changes           []change
	rows              []byte // backs the changes' rows
	detailBytes       int
	first, prev, last xlog.LSN // prev is the record before first
	version           xlog.Version

	// judged holds files whose images need no look: it saves decompressing them.
	judged   map[xlog.Relation]struct{}
	decoder  rmgr.Decoder
	restorer page.Restorer
	page     *page.Page
}

// Size returns roughly how many bytes the batch holds.
func (b *Batch) Size() int {
	return len(b.changes)*int(unsafe.Sizeof(change{})) + len(b.rows) + b.detailBytes
}

// Reset empties the batch.
func (b *Batch) Reset() {
	clear(b.changes)
	clear(b.judged)
	b.changes, b.rows, b.detailBytes, b.first, b.last = b.changes[:0], b.rows[:0], 0, 0, 0
}

// Add takes the next record. The error is that of a malformed payload.
func (b *Batch) Add(r *xlog.Record) error {
	if b.first == 0 {
		b.first, b.prev, b.version = r.LSN, r.Prev, r.Version
	} else if r.Prev != b.last {
		b.keep(r, opGap)
	}
	b.last = r.LSN
	if !r.Version.HasPayloads() {
		return nil
	}
	switch r.Rmgr {
	case xlog.RmgrXLOG:
		b.addImages(r)
	case xlog.RmgrSequence:
		if block := r.Block(0); block != nil {
			b.saw(r, opSequenceSeen, block.Relation)
		}
	case xlog.RmgrHeap, xlog.RmgrHeap2:
		return b.addHeap(r)
	case xlog.RmgrTransaction, xlog.RmgrStorage, xlog.RmgrDatabase, xlog.RmgrRelMap, xlog.RmgrStandby:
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
		ch := b.keep(r, opAbort)
		if p.Committed {
			ch.op = opCommit
		}
		if p.PreparedXID != 0 {
			ch.xid = p.PreparedXID
		}
		if len(p.Subxacts)+len(p.Dropped) > 0 {
			ch.detail = &detail{subxacts: slices.Clone(p.Subxacts), files: slices.Clone(p.Dropped)}
			b.detailBytes += int(unsafe.Sizeof(detail{})) + len(r.Main)
		}
	case *rmgr.RunningXacts:
		b.keep(r, opOldestRunning).xid = p.OldestRunning
	case *rmgr.StandbyLocks:
		for _, lock := range p.Locks {
			ch := b.keep(r, opLock)
			ch.xid, ch.rel = lock.XID, xlog.Relation{Database: lock.Database, FileNode: lock.Relation}
		}
	case *rmgr.StorageCreate:
		// Of an unlogged relation only the init fork is logged.
		if p.Fork == xlog.MainFork || p.Fork == xlog.InitFork {
			b.keep(r, opCreateFile).rel = p.Relation
			delete(b.judged, p.Relation)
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
		for _, tablespace := range p.Tablespaces {
			b.keep(r, opDropDatabase).rel = xlog.Relation{Tablespace: tablespace, Database: p.Database}
		}
	}
	return err
}

func (b *Batch) judge(rel xlog.Relation) {
	if b.judged == nil {
		b.judged = map[xlog.Relation]struct{}{}
	}
	b.judged[rel] = struct{}{}
}

// addImages keeps the record's images of catalog pages, and returns their role.
// An image that cannot be restored names nothing.
func (b *Batch) addImages(r *xlog.Record) (found role) {
	for i := range r.Blocks {
		block := &r.Blocks[i]
		rel := block.Relation
		if !block.HasImage || block.Fork != xlog.MainFork || rel.FileNode < xlog.FirstUserOID && roleOfOID(rel.FileNode) == noRole {
			continue
		}
		if _, done := b.judged[rel]; done {
			continue
		}
		if b.page == nil {
			b.page = new(page.Page)
		}
		if b.restorer.Restore(b.page, &block.Image) != nil {
			continue
		}
		switch as, final := classifyPage(b.page, r.Version, rel); {
		case as == toastRole:
			b.saw(r, opToastSeen, rel)
		case as != noRole:
			slots, _ := catalogTuples(b.page, r.Version, as, block.Number)
			ch := b.keep(r, opImage)
			ch.role, ch.rel, ch.new.block, ch.detail = as, rel, block.Number, &detail{slots: slots}
			b.detailBytes += 2 * xlog.BlockSize
			found = as
		case isIndexPage(b.page):
			b.saw(r, opIndexSeen, rel)
		case final:
			b.judge(rel)
		}
	}
	return found
}

// saw keeps, once for each file, what its contents show it to be.
func (b *Batch) saw(r *xlog.Record, op operation, rel xlog.Relation) {
	if _, done := b.judged[rel]; !done {
		b.keep(r, op).rel = rel
		b.judge(rel)
	}
}

func (b *Batch) addHeap(r *xlog.Record) error {
	imaged := b.addImages(r)
	switch rmgr.OpOf(r) {
	case rmgr.OpHeapInsert, rmgr.OpHeapInsertInit, rmgr.OpHeapMultiInsert, rmgr.OpHeapMultiInsertInit,
		rmgr.OpHeapUpdate, rmgr.OpHeapUpdateInit, rmgr.OpHeapHotUpdate, rmgr.OpHeapHotUpdateInit,
		rmgr.OpHeapDelete, rmgr.OpHeapInplace:
	default:
		return nil
	}
	block := r.Block(0)
	if block == nil {
		return nil
	}
	payload, err := b.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.HeapInsert:
		b.addRow(r, opInsert, block, p.Offset, &p.Tuple, 0, imaged)
	case *rmgr.HeapMultiInsert:
		for i, offset := range p.Offsets {
			t := &rmgr.HeapTuple{}
			if i < len(p.Tuples) {
				t = &p.Tuples[i]
			}
			b.addRow(r, opInsert, block, offset, t, 0, imaged)
		}
	case *rmgr.HeapUpdate:
		if ch := b.addRow(r, opUpdate, block, p.NewOffset, &p.Tuple, int(p.Prefix)+int(p.Suffix), imaged); ch != nil {
			ch.old, ch.prefix, ch.suffix = place{block.Number, p.OldOffset}, p.Prefix, p.Suffix
			if old := r.Block(1); old != nil {
				ch.old.block = old.Number
			}
		}
	case *rmgr.HeapDelete:
		// Nothing in the record tells a rewritten catalog from a user's table.
		ch := b.keep(r, opDelete)
		ch.rel, ch.old = block.Relation, place{block.Number, p.Offset}
	case *rmgr.HeapInplace:
		// No other catalogs are changed in place.
		as := classRole
		if block.Relation.Database == 0 {
			as = databaseRole
		}
		if imaged == as || row(p.Columns).fits(r.Version, as) {
			ch := b.keep(r, opInplace)
			ch.role, ch.rel, ch.new, ch.row = as, block.Relation, place{block.Number, p.Offset}, b.copyRow(p.Columns)
		}
	}
	return err
}

// addRow keeps a new row if it may be a catalog's. shared counts the bytes of it
// that were not logged.
func (b *Batch) addRow(r *xlog.Record, op operation, block *xlog.Block, offset uint16, t *rmgr.HeapTuple, shared int, imaged role) *change {
	as, columns := imaged, row(nil)
	if columns = t.Columns(); columns != nil {
		as = roleOfWidth(r.Version, block.Relation, t.ColumnCount())
		if as == toastRole {
			if _, sure := columns.chunk(); sure && op == opInsert {
				b.saw(r, opToastSeen, block.Relation)
			}
			return nil
		}
		if shared == 0 && !columns.fits(r.Version, as) || as == namespaceRole && !fitsNamespace(shared+len(columns)) {
			return nil
		}
	}
	if as == noRole {
		return nil
	}
	ch := b.keep(r, op)
	ch.role, ch.rel, ch.new, ch.row = as, block.Relation, place{block.Number, offset}, b.copyRow(columns)
	return ch
}

func (b *Batch) copyRow(r row) row {
	if r == nil {
		return nil
	}
	if b.rows == nil {
		b.rows = make([]byte, 0, 4096) // so that an empty row is not nil
	}
	start := len(b.rows)
	b.rows = append(b.rows, r...)
	return b.rows[start:]
}
