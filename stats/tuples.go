package stats

import (
	"encoding/binary"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Tuples counts the changes to the rows of one file, whether or not they commit. As in
// pg_stat_all_tables, a row that moves to another partition is a delete and an insert.
// The updates and deletes that REPACK (CONCURRENTLY) repeats in its copy are not counted.
type Tuples struct {
	Inserts, Deletes int64
	Updates          int64 // HOT or not
	HOTUpdates       int64

	// CreatorInserts are those of Inserts that the transaction which created the file made.
	// If the file is a rewrite of a table, they are its copied rows.
	CreatorInserts int64
	// LastHOT is where the last HOT update starts, or zero, and SinceHOT counts the
	// updates after it.
	LastHOT  xlog.LSN
	SinceHOT int64
}

// Plus returns the counts of t and of the records that follow t's.
func (t Tuples) Plus(later Tuples) Tuples {
	t.Inserts += later.Inserts
	t.Deletes += later.Deletes
	t.Updates += later.Updates
	t.HOTUpdates += later.HOTUpdates
	t.CreatorInserts += later.CreatorInserts
	if later.LastHOT != 0 {
		t.LastHOT, t.SinceHOT = later.LastHOT, 0
	}
	t.SinceHOT += later.SinceHOT
	return t
}

// without returns t less some of its updates, which must come before the others.
func (t Tuples) without(updates, hot int64) Tuples {
	t.Updates -= updates
	if t.HOTUpdates -= hot; t.HOTUpdates == 0 {
		t.LastHOT, t.SinceHOT = 0, t.Updates
	}
	return t
}

// firstChanges counts the changes of the first transaction to make any, until another does.
type firstChanges struct {
	xid   xlog.XID
	over  bool
	count int64
}

func (f *firstChanges) add(xid xlog.XID, n int64) {
	switch {
	case f.over:
	case f.count == 0 || f.xid == xid:
		f.xid = xid
		f.count += n
	default:
		f.over = true
	}
}

func (f *firstChanges) append(later firstChanges) {
	if later.count > 0 {
		f.add(later.xid, later.count)
		f.over = f.over || later.over
	}
}

// by returns the count if it is that of a transaction, and else zero.
func (f *firstChanges) by(xid xlog.XID) int64 {
	if f.xid != xid || xid == 0 {
		return 0
	}
	return f.count
}

// heapFlags returns the flags of an update or a delete, which decoding would give only
// with the tuples.
func heapFlags(r *xlog.Record) uint8 {
	const flagsAt = 7
	if len(r.Main) <= flagsAt {
		return 0
	}
	return r.Main[flagsAt]
}

// mayBeRepeated reports whether an update may be the work of REPACK (CONCURRENTLY).
// [rmgr.HeapUpdate] says what else it takes.
func mayBeRepeated(r *xlog.Record) bool {
	return r.Version >= 19 && rmgr.UpdateFlags(heapFlags(r))&rmgr.UpdateContainsNewTuple == 0
}

type tupleChange uint8

const (
	noChange tupleChange = iota
	insert
	multiInsert
	update
	hotUpdate
	deletion
)

// tupleChanges is indexed by resource manager and by opcode, less the flag for a new page.
// These opcodes are the same in every major.
var tupleChanges = [32][8]tupleChange{
	xlog.RmgrHeap:  {0: insert, 1: deletion, 2: update, 4: hotUpdate},
	xlog.RmgrHeap2: {5: multiInsert},
}

// countTuples takes a record whose first block is in the file.
func (l *fileLifetime) countTuples(r *xlog.Record, change tupleChange) {
	t, inserted := &l.Tuples, int64(1)
	switch change {
	case hotUpdate:
		t.Updates++
		t.HOTUpdates++
		t.LastHOT, t.SinceHOT = r.LSN, 0
		if mayBeRepeated(r) {
			l.firstHOTUpdates.add(r.XID, 1)
		}
	case update:
		t.Updates++
		t.SinceHOT++
		if mayBeRepeated(r) {
			l.firstOtherUpdates.add(r.XID, 1)
		}
	case deletion:
		if heapFlags(r)&rmgr.DeleteNoLogical == 0 {
			t.Deletes++
		}
	case multiInsert:
		if len(r.Main) < 4 {
			return
		}
		inserted = int64(binary.LittleEndian.Uint16(r.Main[2:])) // decoding would visit every tuple
		fallthrough
	default:
		t.Inserts += inserted
		l.firstInserts.add(r.XID, inserted)
	}
}
