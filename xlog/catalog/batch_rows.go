package catalog

import (
	"cmp"
	"encoding/binary"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// addImages keeps the record's images of catalog pages, and returns which catalog
// they are of. An image that cannot be restored names nothing.
func (b *Batch) addImages(r *xlog.Record) (found catalogKind) {
	for i := range r.Blocks {
		block := &r.Blocks[i]
		rel := block.Relation
		if !block.HasImage || block.Fork != xlog.MainFork && block.Fork != xlog.InitFork {
			continue
		}
		otherSystemFile := rel.FileNode < xlog.FirstUserOID && b.catalogOfOID(rel.FileNode) == notCatalog
		if _, done := b.classified[rel]; done || otherSystemFile {
			continue
		}
		if b.page == nil {
			b.page = new(page.Page)
		}
		if b.restorer.Restore(b.page, &block.Image) != nil {
			continue
		}
		switch kind, final := b.classifyPage(b.page, r.Version, rel); {
		case kind == toastTable:
			b.keepFileKind(r, opChunkSeen, rel)
		case kind != notCatalog:
			slots, _ := catalogTuples(b.page, r.Version, kind, block.Number)
			ch := b.keep(r, opImage)
			ch.catalog, ch.rel, ch.new.Block, ch.detail = kind, rel, block.Number, &detail{slots: slots}
			b.detailBytes += 2 * xlog.BlockSize
			found = kind
		case isIndexPage(b.page):
			b.keepFileKind(r, opIndexSeen, rel)
		case final:
			b.keepFileKind(r, opOtherSeen, rel)
		}
	}
	return found
}

// keepFileKind notes what a file's contents say of its kind. Of mere appearances only
// the first counts, here as in the catalog, so it does not matter where a batch starts.
func (b *Batch) keepFileKind(r *xlog.Record, op operation, rel xlog.Relation) {
	before, seen := b.classified[rel]
	if certain := op == opToastSeen || op == opSequenceSeen; seen && (op == before || !certain) {
		return
	}
	if b.classified == nil {
		b.classified = map[xlog.Relation]operation{}
	}
	b.keep(r, op).rel, b.classified[rel] = rel, op
}

func (b *Batch) addHeap(r *xlog.Record) error {
	imaged := notCatalog
	if len(r.Blocks) != 1 || r.Blocks[0].HasImage {
		imaged = b.addImages(r)
	}
	block := r.Block(0)
	if block == nil {
		return nil
	}
	userTable := &b.userTables[block.Relation.FileNode%xlog.OID(len(b.userTables))]
	switch rmgr.OpOf(r) {
	case rmgr.OpHeapUpdate, rmgr.OpHeapUpdateInit, rmgr.OpHeapHotUpdate, rmgr.OpHeapHotUpdateInit:
		if *userTable == block.Relation && imaged == notCatalog && !changesKey(r) {
			return nil
		}
	case rmgr.OpHeapInsert, rmgr.OpHeapInsertInit:
		if imaged == notCatalog && b.isUsersInsert(r, block) {
			return nil
		}
	case rmgr.OpHeapMultiInsert, rmgr.OpHeapMultiInsertInit, rmgr.OpHeapDelete, rmgr.OpHeapInplace:
	default:
		return nil
	}
	payload, err := b.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.HeapInsert:
		if p.Flags&rmgr.InsertOnToastRelation != 0 && block.Relation.FileNode >= xlog.FirstUserOID {
			b.keepFileKind(r, opToastSeen, block.Relation)
		}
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
			ch.old, ch.prefix, ch.suffix = oldPlace(r, p), p.Prefix, p.Suffix
		} else if p.Tuple.Data != nil && block.Relation.FileNode >= xlog.FirstUserOID {
			*userTable = block.Relation
		}
		b.addColumnDrop(r, block, p)
	case *rmgr.HeapDelete:
		// Every delete is kept, since nothing in the record tells a rewritten catalog
		// from a user's table.
		ch := b.keep(r, opDelete)
		ch.rel, ch.old = block.Relation, xlog.TID{Block: block.Number, Offset: p.Offset}
	case *rmgr.HeapInplace:
		// Only pg_class and pg_database are updated in place.
		kind := pgClass
		if block.Relation.Database == 0 {
			kind = pgDatabase
		}
		if imaged == kind || row(p.Columns).isValid(r.Version, kind) {
			ch := b.keep(r, opInplace)
			ch.catalog, ch.rel, ch.new, ch.row = kind, block.Relation, xlog.TID{Block: block.Number, Offset: p.Offset}, b.copyRow(p.Columns)
		}
	}
	return err
}

// oldPlace returns where the version that an update replaces lies.
func oldPlace(r *xlog.Record, p *rmgr.HeapUpdate) xlog.TID {
	return xlog.TID{Block: cmp.Or(r.Block(1), r.Block(0)).Number, Offset: p.OldOffset}
}

// isUsersInsert spares most inserts their decoding: those that are well formed, and whose
// number of columns no catalog or TOAST table has.
func (b *Batch) isUsersInsert(r *xlog.Record, block *xlog.Block) bool {
	const mainSize, flagsAt, tupleHeaderSize = 3, 2, 5
	if len(r.Main) != mainSize || len(block.Data) < tupleHeaderSize || rmgr.InsertFlags(r.Main[flagsAt])&rmgr.InsertOnToastRelation != 0 {
		return false
	}
	header := rmgr.HeapTuple{InfoMask2: binary.LittleEndian.Uint16(block.Data)}
	if b.columns {
		size := len(block.Data) - tupleHeaderSize - (int(block.Data[4]) - rmgr.TupleHeaderSize)
		return b.catalogOfShape(r.Version, block.Relation, header.ColumnCount(), size) == notCatalog
	}
	return catalogOfWidth(r.Version, block.Relation, header.ColumnCount()) == notCatalog
}

// addRow keeps a new row if it may be a catalog's. shared is how many of its bytes
// an update left out because the old version has them. imaged is the catalog that
// the record's page image is of, which stands in for a row that was not logged.
func (b *Batch) addRow(r *xlog.Record, op operation, block *xlog.Block, offset uint16, t *rmgr.HeapTuple, shared int, imaged catalogKind) *change {
	kind, columns := imaged, row(nil)
	if columns = t.Columns(); columns != nil {
		kind = b.catalogOfShape(r.Version, block.Relation, t.ColumnCount(), shared+len(columns))
		if kind == toastTable {
			switch could, likely := columns.chunk(t.InfoMask); {
			case op != opInsert:
			case likely:
				b.keepFileKind(r, opChunkSeen, block.Relation)
			case !could:
				b.keepFileKind(r, opOtherSeen, block.Relation)
			}
			return nil
		}
		if shared == 0 && !columns.isValid(r.Version, kind) {
			return nil
		}
		if kind == pgNamespace && !fitsNamespace(shared+len(columns)) {
			return nil
		}
	}
	if kind == notCatalog {
		return nil
	}
	ch := b.keep(r, op)
	ch.catalog, ch.rel, ch.new, ch.row = kind, block.Relation, xlog.TID{Block: block.Number, Offset: offset}, b.copyRow(columns)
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
