package find

import (
	"slices"
	"unsafe"

	"github.com/walsift/walsift/cmd/internal/catalog"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// batch sums up a run of records by transaction, so that the work that cannot be
// shared among cores is a few steps for each transaction.
type batch struct {
	names catalog.Batch

	parts   []part
	tallies []tally
	marks   []mark
	xids    []xlog.XID // backs the marks' subxacts
	commits int64

	// recent finds a part by its xid's low bits. After a collision the
	// transaction just gets another part.
	recent     [1024]int32 // index plus one
	prev, last xlog.LSN    // the record before the first, and the last
	decoder    rmgr.Decoder
}

// part is some of the records of one transaction or subtransaction.
type part struct {
	xid     xlog.XID
	tally   int32 // its newest, plus one
	first   xlog.LSN
	commits int64 // in the batch, before first
	rows    int64
	ended   bool // a mark in the batch ends it, and points to it
}

// tally counts a part's rows in one relation.
type tally struct {
	rel   xlog.Relation
	older int32 // the part's previous tally, plus one
	rowCounts
}

type rowCounts struct{ deleted, updated int64 }

// mark is a record that matters in its order.
type mark struct {
	kind     markKind
	prepared bool
	xid      xlog.XID // that ends, or the oldest running
	next     xlog.XID // of a list of running transactions
	part     int32    // of xid, plus one
	parts    int32    // how many began before the mark
	lsn      xlog.LSN
	time     rmgr.Timestamp
	subxacts []xlog.XID
}

type markKind uint8

const (
	markCommit markKind = iota
	markAbort
	markRunning
	markShutdown
	markDatabaseChange
	markGap
)

func (b *batch) Size() int {
	return b.names.Size() + len(b.parts)*int(unsafe.Sizeof(part{})) + len(b.tallies)*int(unsafe.Sizeof(tally{})) +
		len(b.marks)*int(unsafe.Sizeof(mark{})) + 4*len(b.xids)
}

func (b *batch) Reset() {
	b.names.Reset()
	clear(b.recent[:])
	clear(b.marks)
	b.parts, b.tallies, b.marks, b.xids = b.parts[:0], b.tallies[:0], b.marks[:0], b.xids[:0]
	b.commits, b.prev, b.last = 0, 0, 0
}

func (b *batch) Add(r *xlog.Record) error {
	if err := b.names.Add(r); err != nil {
		return err
	}
	if b.last == 0 {
		b.prev = r.Prev
	} else if r.Prev != b.last {
		b.mark(r, markGap)
	}
	b.last = r.LSN

	var p *part
	if r.XID != 0 {
		p = b.partOf(r)
	}
	switch rmgr.OpOf(r) {
	case rmgr.OpHeapUpdate, rmgr.OpHeapUpdateInit, rmgr.OpHeapHotUpdate, rmgr.OpHeapHotUpdateInit:
		b.count(p, r, rowCounts{updated: 1})
	case rmgr.OpHeapInplace:
		if block := r.Block(0); block != nil && block.Relation.Database == 0 {
			b.mark(r, markDatabaseChange)
		}
	case rmgr.OpCheckpointShutdown:
		b.mark(r, markShutdown)
	case rmgr.OpHeapDelete, rmgr.OpCommit, rmgr.OpAbort, rmgr.OpCommitPrepared, rmgr.OpAbortPrepared, rmgr.OpRunningXacts:
		return b.addPayload(p, r)
	}
	return nil
}

func (b *batch) addPayload(own *part, r *xlog.Record) error {
	payload, err := b.decoder.Decode(r)
	switch p := payload.(type) {
	case *rmgr.HeapDelete:
		if p.Flags&rmgr.DeleteIsPartitionMove != 0 {
			b.count(own, r, rowCounts{updated: 1})
		} else if p.Flags&rmgr.DeleteIsSuper == 0 {
			b.count(own, r, rowCounts{deleted: 1})
		}
	case *rmgr.RunningXacts:
		m := b.mark(r, markRunning)
		m.xid, m.next = p.OldestRunning, p.Next
	case *rmgr.TransactionEnd:
		m := b.mark(r, markAbort)
		m.time = p.Time
		if p.Committed {
			m.kind = markCommit
			b.commits++
		}
		if p.PreparedXID != 0 {
			m.xid, m.prepared = p.PreparedXID, true
		} else if own != nil {
			slot := b.slot(r.XID)
			own.ended, m.part, *slot = true, *slot, 0
		}
		if start := len(b.xids); len(p.Subxacts) > 0 {
			b.xids = append(b.xids, p.Subxacts...)
			m.subxacts = slices.Clip(b.xids[start:])
		}
	}
	return err
}

func (b *batch) mark(r *xlog.Record, kind markKind) *mark {
	b.marks = append(b.marks, mark{kind: kind, xid: r.XID, lsn: r.LSN, parts: int32(len(b.parts))})
	return &b.marks[len(b.marks)-1]
}

func (b *batch) slot(xid xlog.XID) *int32 { return &b.recent[xid%xlog.XID(len(b.recent))] }

func (b *batch) partOf(r *xlog.Record) *part {
	slot := b.slot(r.XID)
	if *slot == 0 || b.parts[*slot-1].xid != r.XID {
		b.parts = append(b.parts, part{xid: r.XID, first: r.LSN, commits: b.commits})
		*slot = int32(len(b.parts))
	}
	return &b.parts[*slot-1]
}

// largeObjects is the first file of pg_largeobject_metadata, the one system
// catalog whose rows are users' data.
const largeObjects xlog.OID = 2995

// tallySearch is how far back a part's tallies are searched before a relation
// gets a second one.
const tallySearch = 8

func (b *batch) count(p *part, r *xlog.Record, n rowCounts) {
	block := r.Block(0)
	if p == nil || block == nil || block.Relation.FileNode < xlog.FirstUserOID && block.Relation.FileNode != largeObjects {
		return
	}
	p.rows++
	for i, left := p.tally, tallySearch; i != 0 && left > 0; i, left = b.tallies[i-1].older, left-1 {
		if t := &b.tallies[i-1]; t.rel == block.Relation {
			t.add(n)
			return
		}
	}
	b.tallies = append(b.tallies, tally{block.Relation, p.tally, n})
	p.tally = int32(len(b.tallies))
}

func (n *rowCounts) add(more rowCounts) {
	n.deleted += more.deleted
	n.updated += more.updated
}
