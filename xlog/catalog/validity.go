package catalog

import (
	"cmp"
	"slices"
	"sort"

	"github.com/walsift/walsift/xlog"
)

// validity says when a version of a row is certain to have been in force. Outside that
// time it may have been in force too.
//
// A version is in force from the commit of its inserter to that of its deleter. Where the
// WAL has those commits, that is all. Where it has not, each is placed before or after a
// stretch, and the answer holds for that stretch.
type validity struct {
	from, until xlog.LSN // the second is excluded; from is endOfTime if it is not known to have committed
	born, died  xlog.LSN // the two commits, if they were read
	deletedAt   xlog.LSN // the deleter's own record, if it was read
	dead        bool     // a deleter has committed, at whatever time
}

// rowTimeline indexes the versions of a row, which are then in order of their start.
type rowTimeline struct {
	reach  []xlog.LSN // for each version, the latest until of it and those before it
	points []xlog.LSN // where the version in force may change
	// writers counts, from each point to the next, the transactions that have changed
	// the row and have yet to commit. Such a transaction sees another version than the rest.
	writers []int
}

// start is where the version is first in force for anyone.
func (r *rowVersion) start() xlog.LSN {
	switch {
	case r.born != 0 && r.written != 0:
		return r.written
	case r.born != 0 && r.source == nil: // An image had it before the commit, as when VACUUM FULL copies it.
		return min(r.existed, r.from)
	}
	return r.from
}

// inForce reports whether the version is certainly the one that a transaction sees. own is
// that transaction's commit, or zero if it changed no catalog.
func (r *rowVersion) inForce(at, own xlog.LSN) bool {
	from := r.from
	if own != 0 && own == r.born {
		from = r.start()
	}
	return from <= at && at < r.end(own)
}

// end is until for the transaction whose commit is own, which sees its own deletion at once.
func (r *rowVersion) end(own xlog.LSN) xlog.LSN {
	if own != 0 && own == r.died {
		return r.deletedAt
	}
	return r.until
}

func (r *rowVersion) fork() xlog.LSN {
	if r.source == nil {
		return endOfTime
	}
	return r.source.fork
}

// foreign reports whether the version was seen after its source's history parted from the WAL's.
func (r *rowVersion) foreign() bool { return r.seen > r.fork() }

// commitOf returns where a transaction in a version's header committed, or zero. Beyond
// a fork, the same xid is another transaction on each side.
func (k *rowHistories) commitOf(r *rowVersion, xid xlog.XID) xlog.LSN {
	if at := k.commits[xid]; at < r.fork() || r.existed <= r.fork() {
		return at
	}
	return 0
}

// resolve works out the validity of a row's versions, if that has not been done.
func (k *rowHistories) resolve(h *rowHistory) {
	if h.timeline != nil {
		return
	}
	committedXIDs := map[xlog.XID]bool{}
	for _, r := range h.versions {
		k.resolveEnd(r)
		seenByDeleter := r.dead && r.inserter.hint != aborted
		if (r.inserter.hint == committed || seenByDeleter) && !r.foreign() {
			committedXIDs[r.inserter.xid] = true
		}
	}
	for _, r := range h.versions {
		k.resolveStart(r, r.inserter.hint == committed || committedXIDs[r.inserter.xid])
	}
	// Of two that start together the later is used, and the WAL ranks above the sources.
	slices.SortStableFunc(h.versions, func(a, b *rowVersion) int { return cmp.Compare(a.start(), b.start()) })

	t := new(rowTimeline)
	var reach xlog.LSN
	var uncommitted [][2]xlog.LSN
	for _, r := range h.versions {
		reach = max(reach, r.until)
		t.reach, t.points = append(t.reach, reach), append(t.points, r.start(), r.from, r.deletedAt, r.until, r.died)
		uncommitted = append(uncommitted, [2]xlog.LSN{r.start(), r.from}, [2]xlog.LSN{r.deletedAt, r.died})
	}
	t.points = append(t.points, 0, endOfTime)
	slices.Sort(t.points)
	t.points = slices.Clone(slices.Compact(t.points))
	t.writers = make([]int, len(t.points))
	for _, span := range uncommitted {
		if span[0] < span[1] {
			t.writers[t.segment(span[0])]++
			t.writers[t.segment(span[1])]--
		}
	}
	for i := 1; i < len(t.writers); i++ {
		t.writers[i] += t.writers[i-1]
	}
	h.timeline = t
}

// segment returns the index of the last point at or before an LSN.
func (t *rowTimeline) segment(at xlog.LSN) int {
	return sort.Search(len(t.points), func(i int) bool { return t.points[i] > at }) - 1
}

// inForce returns the version that a transaction sees, or nil if none is certain.
func (h *rowHistory) inForce(at, own xlog.LSN) *rowVersion {
	started := sort.Search(len(h.versions), func(i int) bool { return h.versions[i].start() > at })
	for i := started - 1; i >= 0 && h.timeline.reach[i] > at; i-- {
		if h.versions[i].inForce(at, own) {
			return h.versions[i]
		}
	}
	return nil
}

func (k *rowHistories) resolveStart(r *rowVersion, hasCommitted bool) {
	xid := r.inserter.xid
	if xid < xlog.FirstNormalXID {
		return
	}
	if r.born = k.commitOf(r, xid); r.born != 0 {
		r.from = r.born
		return
	}
	if r.from = endOfTime; !hasCommitted {
		return
	}
	// It committed in WAL that was not read. Find the first stretch that is known to follow that.
	if !r.foreign() {
		r.from = r.seen
		if n := len(k.stretches); n > 0 {
			r.from = max(r.from, k.stretches[n-1].reach()+1)
		}
	}
	for _, s := range slices.Backward(k.stretches) {
		// A tuple that was there by the end, and whose writing was not read, is older.
		older := r.existed <= min(s.reach(), r.fork())
		switch {
		case s.first > r.fork():
		case r.written >= s.first, s.wasOpen(xid), !older && s.endsAfter(xid):
			return
		case older, s.runningAt < r.fork() && s.endedBefore(xid):
			r.from = s.first
		}
	}
}

// followedUntil returns the position up to which any change to a version would have been seen.
func (k *rowHistories) followedUntil(r *rowVersion) xlog.LSN {
	seen := min(r.seen, r.fork())
	s := k.stretchFrom(seen)
	if s == nil || seen == 0 || !s.holds(seen) && !r.quietBefore(s) {
		return seen
	}
	return max(seen, min(s.reach(), cmp.Or(r.lost, endOfTime), cmp.Or(r.mirror.ended, endOfTime)))
}

// quietBefore reports whether the version is from a snapshot after which no transaction
// ran until a stretch began.
func (r *rowVersion) quietBefore(s *stretch) bool {
	if r.source == nil || r.foreign() || s.running == nil {
		return false
	}
	return r.source.oldestRunning == r.source.next && r.source.next == s.running.Next
}

// concerns reports whether a deletion in the version's place was of this tuple, and not
// of one that had the place before.
func (r *rowVersion) concerns(d deletion) bool {
	switch s := r.source; {
	case s == nil || d.at >= s.fork:
		return true
	case s.next != 0:
		// The place cannot be used again while a snapshot may need the tuple in it.
		return !d.xid.Precedes(s.oldestRunning)
	}
	return d.at >= r.existed
}

// deleterCrashed reports whether a data directory's pg_xact has no outcome for a deleter that
// was over before the last checkpoint, which would have written its commit there.
func (k *rowHistories) deleterCrashed(r *rowVersion) bool {
	if r.source == nil || r.deleter.hint != running {
		return false
	}
	return slices.ContainsFunc(k.stretches, func(s *stretch) bool {
		return s.first <= r.source.at && s.runningAt < r.fork() && s.endedBefore(r.deleter.xid)
	})
}

func (k *rowHistories) resolveEnd(r *rowVersion) {
	r.until = k.followedUntil(r)
	header, witnessed := r.deleter, false
	r.dead = header.xid != 0 && header.hint == committed && !r.foreign()
	for _, d := range r.deletions {
		inHeader := d.xid == header.xid && d.at < r.fork()
		if !inHeader && (r.dead || d.at >= r.until || !r.concerns(d)) {
			continue
		}
		if at := k.commits[d.xid]; at != 0 {
			r.until, r.died, r.deletedAt, r.dead, r.lastVersion = at, at, d.at, true, d.lastVersion
			return
		}
		witnessed = true // It was alive then, and the deleter had not committed by the end of the stretch.
	}
	switch at := k.commits[header.xid]; {
	case at != 0 && at < r.fork():
		r.until, r.died, r.dead = at, at, true
		return
	case r.xmaxIsMulti && !witnessed:
		r.until = 0
		return
	case header.xid == 0, header.hint == aborted, k.deleterCrashed(r):
		return
	}
	// The deleter may have committed in WAL that was not read.
	for _, s := range slices.Backward(k.stretches) {
		sawDeletion := slices.ContainsFunc(r.deletions, func(d deletion) bool { return s.holds(d.at) && d.xid == header.xid })
		if sawDeletion || s.endsAfter(header.xid) {
			r.until = min(r.until, s.reach())
			return
		}
	}
	r.until = 0
}
