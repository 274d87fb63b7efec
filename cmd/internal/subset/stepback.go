package subset

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// This file finds where transactions begin. WAL has no record for BEGIN, but xids are
// assigned in order, and checkpoints and lists of running transactions give the next one.
// If that is not newer than some xid, the transaction had written nothing yet.

// mark is a checkpoint or a list of running transactions.
type mark struct {
	lsn  xlog.LSN
	next xlog.XID
	redo xlog.LSN // zero for a list
	// complete is set for a shutdown checkpoint, and for a list that has not overflowed.
	complete bool
	running  []xlog.XID // the top-level transactions of a list
}

// xidSummary is what some records show of the xids that had been assigned.
type xidSummary struct {
	oldest, newest xlog.XID // that wrote a record; zero if none did
	commits        bool
	marks          []mark
	decoder        rmgr.Decoder
}

func (s *xidSummary) Size() int { return 64 * len(s.marks) }
func (s *xidSummary) Reset()    { s.oldest, s.newest, s.commits, s.marks = 0, 0, false, nil }

func (s *xidSummary) Add(r *xlog.Record) error {
	s.note(r.XID)
	switch rmgr.OpOf(r) {
	case rmgr.OpCommit, rmgr.OpCommitPrepared:
		s.commits = true
	case rmgr.OpCheckpointOnline, rmgr.OpCheckpointShutdown, rmgr.OpRunningXacts:
		payload, _ := s.decoder.Decode(r) // a malformed one shows nothing
		switch p := payload.(type) {
		case *rmgr.Checkpoint:
			s.marks = append(s.marks, mark{lsn: r.LSN, next: xlog.XID(p.NextXID), redo: p.Redo, complete: p.Shutdown})
		case *rmgr.RunningXacts:
			running := append(slices.Clone(p.XIDs), p.OldestRunning)
			s.marks = append(s.marks, mark{lsn: r.LSN, next: p.Next, complete: !p.Overflowed, running: running})
		}
	}
	return nil
}

func (s *xidSummary) note(xid xlog.XID) {
	if s.oldest = Older(s.oldest, xid); xid != 0 && (s.newest == 0 || s.newest.Precedes(xid)) {
		s.newest = xid
	}
}

// Older returns the older of two xids, of which zero stands for none.
func Older(x, y xlog.XID) xlog.XID {
	if x == 0 || y != 0 && y.Precedes(x) {
		return y
	}
	return x
}

func (x *Index) summarize(in reader.Range) *xidSummary {
	all := new(xidSummary)
	look(x, reader.ScanOptions{Range: in, Workers: x.Workers}, func(s *xidSummary) {
		all.note(s.oldest)
		all.note(s.newest)
		all.commits, all.marks = all.commits || s.commits, append(all.marks, s.marks...)
	})
	return all
}

func (x *Index) xidsOf(i int) *xidSummary {
	if s := &x.segments[i]; s.xids == nil {
		s.xids = x.summarize(x.rangeOf(i))
	}
	return x.segments[i].xids
}

// lastMark returns the last mark before an LSN that passes a test, or a zero one.
func (x *Index) lastMark(before xlog.LSN, passes func(mark) bool) mark {
	for i := x.countBefore(before) - 1; i >= 0 && x.Err() == nil; i-- {
		for _, m := range slices.Backward(x.xidsOf(i).marks) {
			if m.lsn < before && passes(m) {
				return m
			}
		}
	}
	return mark{}
}

// assignedBy returns the end of an early segment by which an xid had been assigned, or else
// before. It saves stepping through the whole life of a long transaction.
func (x *Index) assignedBy(xid xlog.XID, before xlog.LSN) xlog.LSN {
	end := x.countBefore(before)
	if _, first := x.bisect(end, func(c commit) bool { return c.xid.Precedes(xid) }); first < end {
		return min(before, x.archive.Format().SegmentEnd(x.segments[first].start))
	}
	return before
}

// Evidence is what it takes to believe that a transaction had not yet begun.
type Evidence bool

const (
	// Proof is a shutdown checkpoint or a complete list of running transactions, whose next
	// xid is not newer. A [txn.Tracker] that reads it knows that it has the whole transaction.
	Proof Evidence = true
	// Order also takes quietSegments segments with commits, in and between which only older
	// transactions wrote. Otherwise WAL that has no such lists would always be read whole.
	Order Evidence = false
)

const quietSegments = 5

// BeforeXID returns an LSN from which a scan meets every record of a transaction, and of all
// newer ones. It steps back from an LSN by which that one had begun.
func (x *Index) BeforeXID(xid xlog.XID, from xlog.LSN, needs Evidence) xlog.LSN {
	if len(x.segments) <= FewSegments {
		return x.whole.Start
	}
	quiet := 0
	for i := x.countBefore(x.assignedBy(xid, from)) - 1; i >= 0 && x.Err() == nil; i-- {
		s := x.xidsOf(i)
		assigned := s.newest != 0 && !s.newest.Precedes(xid)
		for _, m := range s.marks {
			if xid.Precedes(m.next) {
				assigned = true
			} else if m.complete || needs == Order && m.redo == 0 {
				return x.startOf(i - 1) // a list is made a moment before it is logged
			}
		}
		if assigned {
			quiet = 0
		} else if s.commits {
			quiet++
		}
		if quiet == quietSegments && needs == Order {
			return x.startOf(i)
		}
	}
	return x.whole.Start
}

// RedoBeforeXID returns the redo point of the last checkpoint that began before a
// transaction got its xid. Each page that the transaction changed has an image between there
// and the change, if full_page_writes is on. If the range does not hold such a checkpoint with
// its redo point, the result is the range's Start. The search steps back from an LSN.
func (x *Index) RedoBeforeXID(xid xlog.XID, from xlog.LSN) xlog.LSN {
	return x.redoOf(x.lastMark(x.assignedBy(xid, from), func(m mark) bool { return m.redo != 0 && !xid.Precedes(m.next) }))
}

func (x *Index) redoOf(checkpoint mark) xlog.LSN {
	if first, _ := x.archive.Bounds(); checkpoint.redo < max(first, x.whole.Start) {
		return x.whole.Start
	}
	if _, present := x.archive.SegmentAt(checkpoint.redo); !present {
		return x.startOf(x.countBefore(checkpoint.redo) - 1) // so that the scan tells of the gap
	}
	return checkpoint.redo
}

// RedoBefore returns the redo point of the last checkpoint before the oldest transaction
// that was open at a time. A scan from there meets all of each transaction that commits at that
// time or later. It is whole.Start if the range shows no such checkpoint.
func RedoBefore(ctx context.Context, a *reader.Archive, whole reader.Range, t time.Time) (xlog.LSN, error) {
	x, w := NewIndex(ctx, a, whole), Window{Since: t}
	var at xlog.LSN // the commit before the first one of that time
	for i, found := x.firstOf(x.Locate(w)), false; i < len(x.segments) && !found; i++ {
		look(x, reader.ScanOptions{Range: x.rangeOf(i)}, func(batch *commits) {
			for _, c := range *batch {
				if found = found || w.holds(c.time); !found {
					at = c.start
				}
			}
		})
	}
	list := x.lastMark(at, func(m mark) bool { return m.redo == 0 })
	if list.lsn == 0 {
		return whole.Start, x.Err()
	}
	open := txn.Tracker[struct{}]{}
	for _, xid := range list.running {
		open.Open(xid)
	}
	look(x, reader.ScanOptions{Range: reader.Range{Start: list.lsn, Before: at + 1}}, func(l *txn.Log) { open.Apply(l, nil) })
	oldest := list.next // one that has since got its xid may not have written yet
	for tx := range open.All() {
		oldest = Older(oldest, tx.XID)
	}
	return x.RedoBeforeXID(oldest, at), x.Err()
}

// Place is where a top-level transaction lies in the WAL.
type Place struct {
	// First is its first record, or that of a subtransaction that ends with it. It is zero if
	// there is none.
	First xlog.LSN
	// End is its commit or abort, or the record that shows it to be lost. It and Outcome are
	// zero if the WAL does not show its end.
	End     xlog.LSN
	Outcome txn.Outcome
	// Redo is what [Index.RedoBeforeXID] returns for it.
	Redo xlog.LSN
	// MayBeginEarlier is as in [txn.Ending].
	MayBeginEarlier bool
}

// PlaceOf finds a top-level transaction. It reads from the list of running transactions
// before it to its end. The range must span fewer than 2³¹ xids.
func PlaceOf(ctx context.Context, a *reader.Archive, whole reader.Range, xid xlog.XID) (p Place, err error) {
	x := NewIndex(ctx, a, whole)
	over := false // a list of running transactions has only newer ones
	tracker := txn.Tracker[struct{}]{OnEnd: func(e *txn.Ending[struct{}]) {
		if e.XID != xid || p.End != 0 {
			return
		}
		p = Place{First: cmp.Or(e.First, e.LSN), End: e.LSN, Outcome: e.Outcome, MayBeginEarlier: e.MayBeginEarlier}
		for _, sub := range e.Subtransactions {
			p.First = min(p.First, cmp.Or(sub.First, p.First))
		}
	}}
	for i := x.firstOf(reader.Range{Start: x.BeforeXID(xid, endless, Proof)}); i < len(x.segments) && p.End == 0 && !over; i++ {
		look(x, reader.ScanOptions{Range: x.rangeOf(i)}, func(l *txn.Log) {
			tracker.Apply(l, func(_ int, e *txn.Event) { over = over || e.Kind == txn.Running && xid.Precedes(e.XID) })
		})
	}
	if tx := tracker.Find(xid); tx != nil && p.End == 0 {
		p.First = tx.First
	}
	if p.First != 0 {
		p.Redo = x.RedoBeforeXID(xid, p.First+1)
	}
	return p, x.Err()
}
