package ring

import (
	"slices"
	"sort"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// A snapshot is a running-xacts record. Logical decoding can start only at one,
// so these decide what a new slot reads, and where an old one restarts.
type snapshot struct {
	span
	mark         int
	oldest, next xlog.XID // the oldest transaction that runs, and the first that has not begun

	// ended is the oldest transaction that ends between this snapshot and the
	// next, or zero if none does.
	ended xlog.XID
}

func (t *Trace) addSnapshot(mark int, r *xlog.Record) {
	var d rmgr.Decoder
	payload, _ := d.Decode(r) // no slot can use one that cannot be decoded
	if x, ok := payload.(*rmgr.RunningXacts); ok {
		t.snapshots = append(t.snapshots, snapshot{span: span{r.LSN, r.End}, mark: mark, oldest: x.OldestRunning, next: x.Next})
	}
}

// noteEnded tells the latest snapshot of a commit or an abort.
func (t *Trace) noteEnded(r *xlog.Record) {
	if len(t.snapshots) == 0 {
		return
	}
	xid := r.XID
	if xid == 0 { // a prepared transaction is named only in the payload
		var d rmgr.Decoder
		payload, _ := d.Decode(r)
		if end, ok := payload.(*rmgr.TransactionEnd); ok {
			xid = end.PreparedXID
		}
	}
	last := &t.snapshots[len(t.snapshots)-1]
	last.ended = older(last.ended, xid)
}

// older returns the older of two transactions, of which zero stands for none.
func older(a, b xlog.XID) xlog.XID {
	if a == 0 || b != 0 && b.Precedes(a) {
		return b
	}
	return a
}

// proposals returns the restart_lsn that each snapshot proposes to a slot that
// decodes it, or zero for none. The slot must be able to read again all of each
// transaction that is still open there.
func (t *Trace) proposals() []xlog.LSN {
	proposed := make([]xlog.LSN, len(t.snapshots))
	var open xlog.XID // the oldest transaction that ends after the snapshot
	for i, s := range slices.Backward(t.snapshots) {
		open = older(open, s.ended)
		// The snapshots before this one were all taken before that transaction began.
		tooLate := sort.Search(i+1, func(k int) bool { return open != 0 && open.Precedes(t.snapshots[k].next) })
		if tooLate > 0 {
			proposed[i] = t.snapshots[tooLate-1].start
		}
	}
	return proposed
}

// A candidate is a snapshot that the making of a slot may have logged, with the
// snapshot at which that slot became consistent. Both are indexes.
type candidate struct{ first, consistent int }

// findCandidates finds the slots that were made while the WAL was written.
//
// A new slot logs a snapshot. If transactions run at that moment, it sets itself a
// goal, that all of them end, and logs another snapshot once they have. It is
// consistent at a snapshot in which nothing runs, or after its second goal. The
// snapshots that a waiting slot owes in this way are not the start of a new one.
func (t *Trace) findCandidates() (found []candidate) {
	// Backends can insert their snapshots out of order, so oldest may fall a little.
	highest := make([]xlog.XID, len(t.snapshots))
	for i, s := range t.snapshots {
		if highest[i] = s.oldest; i > 0 && s.oldest.Precedes(highest[i-1]) {
			highest[i] = highest[i-1]
		}
	}
	// meeting returns the first snapshot after j by which a goal is met.
	meeting := func(goal xlog.XID, j int) int {
		earliest, _ := slices.BinarySearchFunc(highest, goal, xlog.XID.Compare)
		j = max(j+1, earliest)
		for j < len(t.snapshots) && t.snapshots[j].oldest.Precedes(goal) {
			j++
		}
		return j
	}

	var owed, goals []xlog.XID // the first is sorted
	for i, s := range t.snapshots {
		if len(owed) > 0 && !s.oldest.Precedes(owed[0]) {
			owed = owed[1:]
			continue
		}
		j := i
		for goals = goals[:0]; j < len(t.snapshots) && len(goals) < 2 && t.snapshots[j].oldest != t.snapshots[j].next; {
			goals = append(goals, t.snapshots[j].next)
			j = meeting(t.snapshots[j].next, j)
		}
		if j == len(t.snapshots) {
			continue
		}
		found = append(found, candidate{i, j})
		for _, goal := range goals {
			at, _ := slices.BinarySearchFunc(owed, goal+1, xlog.XID.Compare)
			owed = slices.Insert(owed, at, goal)
		}
	}
	return found
}
