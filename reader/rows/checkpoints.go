package rows

import (
	"slices"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// mark is a record that bears on which pages get images: a checkpoint, or a
// record that takes away the promise of the checkpoints before it.
type mark struct {
	at      xlog.LSN
	redo    xlog.LSN // zero if it is no checkpoint
	nextXID xlog.XID
	// unsure means that pages may have changed without images since the last redo point.
	unsure bool
}

func markOf(r *xlog.Record, d *rmgr.Decoder) (mark, bool) {
	const fullPageWritesChange = 0x80
	switch op := rmgr.OpOf(r); {
	case op == rmgr.OpCheckpointOnline || op == rmgr.OpCheckpointShutdown:
		payload, _ := d.Decode(r)
		if c, ok := payload.(*rmgr.Checkpoint); ok && c.Redo <= r.LSN {
			return mark{at: r.LSN, redo: c.Redo, nextXID: c.NextXID.XID(), unsure: !c.FullPageWrites}, true
		}
	// A promoted standby goes by its last restartpoint, which may be older than the last checkpoint.
	case op == rmgr.OpEndOfRecovery || r.Info&0xF0 == fullPageWritesChange:
	default:
		return mark{}, false
	}
	return mark{at: r.LSN, unsure: true}, true
}

// checkpoints finds the WAL and the pages that the second pass can do without. After a
// redo point, the first change to each page logs its image. So no earlier record is
// needed by a transaction that began later, and no page need be kept across one.
type checkpoints struct {
	list   []mark   // those whose redo point was read
	first  xlog.LSN // the first record read
	unsure xlog.LSN // the last mark that was

	needed       int      // how many of list began before every selected transaction
	neededUnsure xlog.LSN // unsure, as of the last selected commit
}

func (c *checkpoints) add(m mark) {
	if m.unsure {
		c.unsure = m.at
	}
	if m.redo >= c.first && m.redo != 0 {
		c.list = append(c.list, m)
	}
}

// need notes the commit of a selected transaction.
func (c *checkpoints) need(xid xlog.XID, isFirst bool) {
	if isFirst {
		c.needed = len(c.list)
	}
	for c.needed > 0 && xid.Precedes(c.list[c.needed-1].nextXID) {
		c.needed--
	}
	c.neededUnsure = c.unsure
}

// start returns where the second pass may begin.
func (c *checkpoints) start() xlog.LSN {
	if c.needed > 0 && c.list[c.needed-1].redo > c.neededUnsure {
		return c.list[c.needed-1].redo
	}
	return c.first
}

// renewals returns the redo points at which all pages may be forgotten.
func (c *checkpoints) renewals() (points []xlog.LSN) {
	for _, m := range c.list {
		if m.redo > c.neededUnsure {
			points = append(points, m.redo)
		}
	}
	return points
}

// beganWithin reports whether a checkpoint shows that a transaction got its xid in the
// stretch of WAL from one LSN to its commit.
func (c *checkpoints) beganWithin(xid xlog.XID, from, commit xlog.LSN) bool {
	i := slices.IndexFunc(c.list, func(m mark) bool { return m.redo >= from })
	return i >= 0 && c.list[i].at < commit && !xid.Precedes(c.list[i].nextXID)
}
