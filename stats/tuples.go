package stats

import (
	"encoding/binary"

	"github.com/walsift/walsift/xlog"
)

// Tuples counts the changes to the rows of one file, whether or not they commit. As in
// pg_stat_all_tables, a row that moves to another partition is a delete and an insert.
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

// firstInserts counts the inserts of the first transaction to make any, until another does.
type firstInserts struct {
	xid   xlog.XID
	over  bool
	count int64
}

func (f *firstInserts) add(xid xlog.XID, n int64) {
	switch {
	case f.over:
	case f.count == 0 || f.xid == xid:
		f.xid = xid
		f.count += n
	default:
		f.over = true
	}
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
	case update:
		t.Updates++
		t.SinceHOT++
	case deletion:
		t.Deletes++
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
