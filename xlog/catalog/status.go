package catalog

import "github.com/walsift/walsift/xlog"

// xactStatus is what became of a transaction.
type xactStatus uint8

const (
	statusUnknown xactStatus = iota
	running
	committed
	aborted
)

// headerXID is a transaction as a tuple's header gives it: the xid, and what the
// hint bits say became of it.
type headerXID struct {
	xid  xlog.XID
	hint xactStatus
}

// statusOf returns what has become of a transaction so far, and where it committed
// if that is known. The WAL outranks a hint bit, because a data directory that is
// newer than the WAL has hints about transactions that have not ended yet.
func (c *Catalog) statusOf(a headerXID) (xactStatus, xlog.LSN) {
	if tx := c.tracker.Find(a.xid); tx != nil && tx.Value.active {
		return running, 0
	}
	switch at, ok := c.endings.find(a.xid); {
	case !ok:
		return a.hint, 0
	case at == 0:
		return aborted, 0
	default:
		return committed, at
	}
}

// endings remembers how the latest transactions that bear on names ended: the LSN
// of the commit, or zero for an abort. When recent is full, older is dropped.
type endings struct{ recent, older map[xlog.XID]xlog.LSN }

const endingsPerGeneration = 1 << 16

func (o *endings) add(xid xlog.XID, commit xlog.LSN) {
	if o.recent == nil || len(o.recent) >= endingsPerGeneration {
		o.older, o.recent = o.recent, map[xlog.XID]xlog.LSN{}
	}
	o.recent[xid] = commit
}

func (o *endings) find(xid xlog.XID) (commit xlog.LSN, ok bool) {
	if commit, ok = o.recent[xid]; !ok {
		commit, ok = o.older[xid]
	}
	return commit, ok
}
