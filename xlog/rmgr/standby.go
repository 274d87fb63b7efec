package rmgr

import "github.com/walsift/walsift/xlog"

var standbyOps = []opSpec{
	{0x00, "LOCK", always, payloadOf[StandbyLocks]},
	{0x10, "RUNNING_XACTS", always, payloadOf[RunningXacts]},
	{0x20, "INVALIDATIONS", always, payloadOf[InvalidationSet]},
}

// StandbyLocks lists ACCESS EXCLUSIVE locks, just taken or still held (xl_standby_locks).
type StandbyLocks struct {
	Locks []StandbyLock `wal:"locks"`
}

// StandbyLock is a transaction's lock on a relation (xl_standby_lock).
type StandbyLock struct {
	XID      xlog.XID `wal:"xid"`
	Database xlog.OID `wal:"database"`
	Relation xlog.OID `wal:"relation_oid"` // the OID, not the file node
}

func (p *StandbyLocks) decode(c *cursor) {
	p.Locks = p.Locks[:0]
	for range fit(c, c.u32(), 12) {
		p.Locks = append(p.Locks, StandbyLock{c.xid(), c.oid(), c.oid()})
	}
}

func (p *StandbyLocks) text(w *textWriter) {
	for _, l := range p.Locks {
		w.str("xid ").xid(l.XID).str(" db ").oid(l.Database).str(" rel ").oid(l.Relation).char(' ')
	}
}

// RunningXacts lists the transactions in progress (xl_running_xacts). The list is
// made a moment before it is logged, so one of them may already have committed.
type RunningXacts struct {
	Next          xlog.XID   `wal:"next_xid"`
	OldestRunning xlog.XID   `wal:"oldest_running_xid"`
	XIDs          []xlog.XID `wal:"xids"` // top-level transactions

	LatestCompleted xlog.XID   `wal:"latest_completed_xid"`
	Subxacts        []xlog.XID `wal:"subxacts"`
	Overflowed      bool       `wal:"subxacts_overflowed"` // Subxacts is incomplete
}

func (p *RunningXacts) decode(c *cursor) {
	xids, subxacts := c.u32(), c.u32()
	p.Overflowed = c.bool()
	c.align(4)
	p.Next, p.OldestRunning, p.LatestCompleted = c.xid(), c.xid(), c.xid()
	p.XIDs = appendIDs(p.XIDs[:0], c, xids)
	p.Subxacts = appendIDs(p.Subxacts[:0], c, subxacts)
}

func (p *RunningXacts) text(w *textWriter) {
	w.str("nextXid ").xid(p.Next).str(" latestCompletedXid ").xid(p.LatestCompleted)
	w.str(" oldestRunningXid ").xid(p.OldestRunning)
	if len(p.XIDs) > 0 {
		writeEach(w.str("; ").count(len(p.XIDs)).str(" xacts:"), p.XIDs)
	}
	if p.Overflowed {
		w.key("; subxid ovf", "; subxid overflowed")
	}
	if len(p.Subxacts) > 0 && w.v >= 16 {
		writeEach(w.str("; ").count(len(p.Subxacts)).str(" subxacts:"), p.Subxacts)
	}
}
