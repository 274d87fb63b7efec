package find

import (
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// batch counts the deleted and updated rows in a run of records, by transaction and
// by file. That leaves only a few steps for each transaction to the part of the
// work that cannot be shared among cores.
type batch struct {
	names  catalog.Batch
	log    txn.Log
	server serverLog

	runs    []run // each at the index of its Begin event in the log
	tallies []tally
	// databaseChanges are the in-place updates of pg_database, one of which starts
	// every DROP DATABASE.
	databaseChanges []databaseChange
	decoder         rmgr.Decoder
}

// run counts the rows of a transaction's records from one Begin event on.
type run struct {
	newest  int32 // the index of its newest tally, plus one
	rows    int64
	logical bool // it logs for logical decoding; see dropRepeated
}

// tally counts a run's rows in one file.
type tally struct {
	rel   xlog.Relation
	older int32 // the index of the run's previous tally, plus one
	rowCounts
}

type rowCounts struct {
	deleted, updated int64
	undecodable      int64 // those of updated that logical decoding would pass over, from 19
}

type databaseChange struct {
	lsn    xlog.LSN
	before int // the index of the first event that comes after it
}

func (b *batch) Size() int {
	return b.names.Size() + b.log.Size() + len(b.runs)*int(unsafe.Sizeof(run{})) +
		len(b.tallies)*int(unsafe.Sizeof(tally{})) + len(b.databaseChanges)*int(unsafe.Sizeof(databaseChange{})) +
		len(b.server.records)*int(unsafe.Sizeof(serverRecord{}))
}

func (b *batch) Reset() {
	b.names.Reset()
	b.log.Reset()
	b.server.records = b.server.records[:0]
	b.runs, b.tallies, b.databaseChanges = b.runs[:0], b.tallies[:0], b.databaseChanges[:0]
}

func (b *batch) Add(r *xlog.Record) error {
	err := b.names.Add(r)
	_ = b.log.Add(r) // the catalog has returned any error
	if r.Rmgr != xlog.RmgrHeap {
		if mayBeServerRecord(r) {
			b.server.add(r)
		} else if r.Rmgr == xlog.RmgrTransaction && r.Version >= 19 && rmgr.OpOf(r) == rmgr.OpCommandInvalidations {
			b.runUnder(b.log.BeginOf(r)).logical = true
		}
		return err
	}
	switch rmgr.OpOf(r) {
	case rmgr.OpHeapUpdate, rmgr.OpHeapUpdateInit, rmgr.OpHeapHotUpdate, rmgr.OpHeapHotUpdateInit:
		b.count(r, rowCounts{updated: 1, undecodable: undecodable(r)})
	case rmgr.OpHeapDelete:
		b.addDelete(r)
	case rmgr.OpHeapInplace:
		if block := r.Block(0); block != nil && block.Relation.Database == 0 {
			b.databaseChanges = append(b.databaseChanges, databaseChange{r.LSN, len(b.log.Events())})
		}
	}
	return err
}

// undecodable returns 1 for an update that may be the work of REPACK (CONCURRENTLY).
func undecodable(r *xlog.Record) int64 {
	const flagsAt = 7 // decoding would read the tuples too
	if r.Version < 19 || len(r.Main) <= flagsAt || rmgr.UpdateFlags(r.Main[flagsAt])&rmgr.UpdateContainsNewTuple != 0 {
		return 0
	}
	return 1
}

func (b *batch) addDelete(r *xlog.Record) {
	payload, _ := b.decoder.Decode(r) // the catalog has returned any error
	switch p, ok := payload.(*rmgr.HeapDelete); {
	case !ok:
	case p.Flags&rmgr.DeleteIsPartitionMove != 0:
		b.count(r, rowCounts{updated: 1})
	case p.Flags&(rmgr.DeleteIsSuper|rmgr.DeleteNoLogical) == 0:
		b.count(r, rowCounts{deleted: 1})
	}
}

// largeObjects is the first file of pg_largeobject_metadata, the one system
// catalog whose rows are users' data.
const largeObjects xlog.OID = 2995

// tallySearch is how many of a run's tallies are searched for a file. If it is not
// among them it gets a second tally, which keeps the cost of a record bounded.
const tallySearch = 8

func (b *batch) count(r *xlog.Record, n rowCounts) {
	block, begin := r.Block(0), b.log.BeginOf(r)
	if block == nil || begin == 0 {
		return
	}
	if node := block.Relation.FileNode; node < xlog.FirstUserOID && node != largeObjects {
		return
	}
	own := b.runUnder(begin)
	own.rows++
	for i, left := own.newest, tallySearch; i != 0 && left > 0; i, left = b.tallies[i-1].older, left-1 {
		if t := &b.tallies[i-1]; t.rel == block.Relation {
			t.add(n)
			return
		}
	}
	b.tallies = append(b.tallies, tally{})
	t := &b.tallies[len(b.tallies)-1] // filling it in place is faster than copying one there
	t.rel, t.older, own.newest = block.Relation, own.newest, int32(len(b.tallies))
	t.add(n)
}

// runUnder returns where to count under a Begin event.
func (b *batch) runUnder(begin int) *run {
	for len(b.runs) <= begin {
		b.runs = append(b.runs, run{})
	}
	return &b.runs[begin]
}

// runAt returns what was counted under a Begin event.
func (b *batch) runAt(begin int) run {
	if begin < len(b.runs) {
		return b.runs[begin]
	}
	return run{}
}

func (n *rowCounts) add(more rowCounts) {
	n.deleted += more.deleted
	n.updated += more.updated
	n.undecodable += more.undecodable
}
