package find

import (
	"maps"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/catalog"
	"github.com/walsift/walsift/xlog"
)

// transaction is what has been seen of a transaction, or of a subtransaction
// until its parent ends.
type transaction struct {
	first   xlog.LSN
	commits int64 // before first
	rows    []fileRows
	index   map[xlog.Relation]int // into rows, once they are many
}

type fileRows struct {
	rel xlog.Relation
	rowCounts
}

// suspect is a committed transaction that may hold events. Which they are is
// decided at the end, when all names are known.
type suspect struct {
	transaction
	xid     xlog.XID
	commit  xlog.LSN
	time    time.Time
	others  int64 // commits from first to commit
	partial bool  // it may have begun before the WAL that was read
	storage catalog.Commit
}

// tracker follows transactions from batch to batch.
type tracker struct {
	options  *Options
	open     map[xlog.XID]*transaction
	storage  map[xlog.LSN]catalog.Commit // of the current batch
	suspects []*suspect

	commits                 int64
	firstCommit, lastCommit time.Time
	last                    xlog.LSN

	// Transactions from horizon on got their xid within the WAL that was read;
	// zero if none is known to. Once the older ones have ended, it is passed.
	horizon       xlog.XID
	horizonPassed bool

	databaseChanges []position // the latest in-place changes to pg_database
}

type position struct {
	lsn     xlog.LSN
	commits int64
}

const keptDatabaseChanges = 1024

func newTracker(o *Options) tracker {
	return tracker{options: o, open: map[xlog.XID]*transaction{}, storage: map[xlog.LSN]catalog.Commit{}}
}

func (t *tracker) noteStorage(c catalog.Commit) { t.storage[c.LSN] = c }

func (t *tracker) apply(b *batch) {
	if b.last == 0 {
		return
	}
	if b.prev != t.last {
		t.horizon, t.horizonPassed = 0, false
	}
	base, merged := t.commits, 0
	mergeUpTo := func(parts int) {
		for ; merged < parts; merged++ {
			if p := &b.parts[merged]; !p.ended {
				t.merge(b, p, base)
			}
		}
	}
	var lastCommit *mark
	for i := range b.marks {
		m := &b.marks[i]
		mergeUpTo(int(m.parts))
		if m.kind != markCommit {
			t.applyMark(m)
			continue
		}
		t.commit(b, m, base)
		if t.commits++; t.commits == 1 {
			t.firstCommit = m.time.Time()
		}
		lastCommit = m
	}
	mergeUpTo(len(b.parts))
	if lastCommit != nil {
		t.lastCommit = lastCommit.time.Time()
	}
	t.last = b.last
	clear(t.storage)
}

func (t *tracker) applyMark(m *mark) {
	switch m.kind {
	case markAbort:
		delete(t.open, m.xid)
		for _, xid := range m.subxacts {
			delete(t.open, xid)
		}
	case markRunning:
		if t.horizon == 0 {
			t.horizon = m.next
		}
		t.horizonPassed = t.horizonPassed || !m.xid.Precedes(t.horizon)
		// What a crash cut short has no abort record.
		maps.DeleteFunc(t.open, func(xid xlog.XID, _ *transaction) bool { return xid.Precedes(m.xid) })
	case markShutdown:
		t.horizonPassed = true
	case markGap:
		t.horizon, t.horizonPassed = 0, false
	case markDatabaseChange:
		if len(t.databaseChanges) == keptDatabaseChanges {
			t.databaseChanges = slices.Delete(t.databaseChanges, 0, keptDatabaseChanges/2)
		}
		t.databaseChanges = append(t.databaseChanges, position{m.lsn, t.commits})
	}
}

// merge adds a part to its transaction. base counts the commits before the batch.
func (t *tracker) merge(b *batch, p *part, base int64) {
	x := t.open[p.xid]
	if x == nil {
		x = &transaction{first: p.first, commits: base + p.commits}
		t.open[p.xid] = x
	}
	for i := p.tally; i != 0; i = b.tallies[i-1].older {
		x.count(b.tallies[i-1].rel, b.tallies[i-1].rowCounts)
	}
}

func (x *transaction) count(rel xlog.Relation, n rowCounts) {
	i, ok := x.index[rel]
	if x.index == nil {
		i = slices.IndexFunc(x.rows, func(r fileRows) bool { return r.rel == rel })
		ok = i >= 0
	}
	if ok {
		x.rows[i].add(n)
		return
	}
	x.rows = append(x.rows, fileRows{rel, n})
	if x.index != nil {
		x.index[rel] = len(x.rows) - 1
	} else if len(x.rows) > 2*tallySearch {
		x.index = map[xlog.Relation]int{}
		for i, r := range x.rows {
			x.index[r.rel] = i
		}
	}
}

func (t *tracker) commit(b *batch, m *mark, base int64) {
	storage, changedStorage := t.storage[m.lsn]
	if m.part != 0 {
		p := &b.parts[m.part-1]
		if !changedStorage && p.rows < t.options.MinRows && m.subxacts == nil && t.open[m.xid] == nil {
			return // as nearly all do
		}
		t.merge(b, p, base)
	}
	x := suspect{xid: m.xid, commit: m.lsn, time: m.time.Time(), storage: storage}
	x.first, x.commits = m.lsn, t.commits
	// Only a prepared transaction outlives a shutdown.
	x.partial = !t.horizonPassed && (t.horizon == 0 || m.xid.Precedes(t.horizon)) || m.prepared && t.open[m.xid] == nil
	t.absorb(&x.transaction, m.xid)
	for _, xid := range m.subxacts {
		t.absorb(&x.transaction, xid)
	}
	if !t.options.covers(x.time) || !t.trim(&x) {
		return
	}
	for _, d := range storage.Databases {
		t.reachBack(&x, d.Invalidated)
	}
	x.others, x.index = t.commits-x.commits, nil
	kept := x
	t.suspects = append(t.suspects, &kept)
}

// absorb ends an open transaction, and adds it to the one that commits.
func (t *tracker) absorb(whole *transaction, xid xlog.XID) {
	x := t.open[xid]
	if x == nil {
		return
	}
	delete(t.open, xid)
	if x.first < whole.first {
		whole.first, whole.commits = x.first, x.commits
	}
	for _, r := range x.rows {
		whole.count(r.rel, r.rowCounts)
	}
}

// trim takes out of a suspect what cannot be an event, and reports whether
// anything is left.
func (t *tracker) trim(x *suspect) bool {
	s, o := &x.storage, t.options
	if len(s.Created) > 0 && len(s.Dropped) > 0 {
		created, dropped := setOf(s.Created), setOf(s.Dropped)
		transient := func(rel xlog.Relation) bool { return created[rel] && dropped[rel] }
		s.Created = slices.DeleteFunc(slices.Clone(s.Created), transient)
		s.Dropped = slices.DeleteFunc(slices.Clone(s.Dropped), transient)
		x.rows = slices.DeleteFunc(x.rows, func(r fileRows) bool { return transient(r.rel) })
	}
	var total rowCounts
	for _, r := range x.rows {
		total.add(r.rowCounts)
	}
	if !(total.deleted >= o.MinRows && o.wants(Delete) || total.updated >= o.MinRows && o.wants(Update)) {
		x.rows = nil
	}
	return len(x.rows) > 0 || len(s.Databases) > 0 ||
		len(s.Dropped) > 0 && (o.wants(Drop) || o.wants(Truncate) || o.wants(Rewrite))
}

func setOf(files []xlog.Relation) map[xlog.Relation]bool {
	set := make(map[xlog.Relation]bool, len(files))
	for _, rel := range files {
		set[rel] = true
	}
	return set
}

// reachBack moves a suspect's start to where its database was marked invalid.
func (t *tracker) reachBack(x *suspect, invalidated xlog.LSN) {
	if invalidated == 0 || invalidated >= x.first {
		return
	}
	x.first = invalidated
	if i := slices.IndexFunc(t.databaseChanges, func(p position) bool { return p.lsn >= invalidated }); i >= 0 {
		x.commits = min(x.commits, t.databaseChanges[i].commits)
	}
}
