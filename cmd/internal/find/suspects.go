package find

import (
	"cmp"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// transaction is what a transaction or a subtransaction has done so far.
type transaction struct {
	commitsBefore int64 // how many commits came before its first record
	// pending is its latest run in the current batch, which is not yet in rows. Most
	// transactions end in the batch where they begin, and never need rows at all.
	pending run
	rows    []fileRows
	index   map[xlog.Relation]int // into rows, once they are many
	logical bool                  // as in any of its runs
}

type fileRows struct {
	rel xlog.Relation
	rowCounts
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

// dropRepeated forgets the updates that REPACK (CONCURRENTLY) repeated in its copy of a
// table. [rmgr.HeapUpdate] says how they are known. A catalog's updates look the same.
func (x *transaction) dropRepeated() {
	for i := 0; x.logical && i < len(x.rows); i++ {
		if r := &x.rows[i]; r.rel.FileNode != largeObjects {
			r.updated, r.undecodable = r.updated-r.undecodable, 0
		}
	}
}

// suspect is a committed transaction that may hold events. Which they are is
// decided at the end, when all names are known.
type suspect struct {
	transaction
	xid           xlog.XID
	first, commit xlog.LSN
	time          time.Time
	others        int64 // commits from first to commit
	partial       bool  // it may have begun before the WAL that was read
	storage       catalog.Commit
	dropsColumn   bool
	columns       []catalog.DroppedColumn // those that it dropped, once nameColumns has run
	small         []Event                 // its deletes and updates of too few rows, which rowEvents sets aside
}

// collector takes the batches in order, and keeps the suspects.
type collector struct {
	options     *Options
	tracker     txn.Tracker[transaction]
	batch       *batch                      // the current one
	storage     map[xlog.LSN]catalog.Commit // what the commits in it did to files
	columnDrops map[xlog.LSN]bool           // those of them that dropped a column
	suspects    []*suspect
	excluded    int // how many suspects the options exclude; see maxExcluded
	small       smallChanges
	hazards     hazards
	fate        *Fate // nil without Options.XID

	// The oldest transaction that committed in the time asked for, and one that is no newer
	// than any that is open at the end.
	oldestInTime, oldestOpen xlog.XID

	commits                 int64
	firstCommit, lastCommit time.Time
	databaseChanges         []position // the latest ones
}

type position struct {
	lsn           xlog.LSN
	commitsBefore int64
}

const keptDatabaseChanges = 1024

// maxExcluded is how many suspects are kept only to count the events that their time or
// kind excludes. Past that, a narrower search saves memory.
const maxExcluded = 10_000

func newCollector(o *Options) *collector {
	c := &collector{options: o, storage: map[xlog.LSN]catalog.Commit{}, columnDrops: map[xlog.LSN]bool{}}
	c.tracker.OnEnd, c.small.byFile = c.end, map[xlog.Relation]*smallFile{}
	if o.XID != 0 {
		c.fate = &Fate{XID: o.XID, Status: notSeen}
	}
	return c
}

func (c *collector) noteStorage(commit catalog.Commit) { c.storage[commit.LSN] = commit }

func (c *collector) noteDropColumn(commit xlog.LSN) {
	c.columnDrops[commit] = true
	c.storage[commit] = catalog.Commit{LSN: commit} // noteStorage follows if it changed files too
}

// apply takes a batch that the catalog has already learnt from.
func (c *collector) apply(b *batch) {
	c.batch = b
	c.hazards.apply(&b.server)
	changes := b.databaseChanges
	noteChangesBefore := func(event int) {
		for ; len(changes) > 0 && changes[0].before <= event; changes = changes[1:] {
			c.noteDatabaseChange(changes[0].lsn)
		}
	}
	var firstCommit, lastCommit rmgr.Timestamp
	c.tracker.Apply(&b.log, func(i int, e *txn.Event) {
		noteChangesBefore(i)
		switch {
		case e.Kind == txn.Begin:
			c.begin(c.tracker.Open(e.XID), b.runAt(i))
		case e.Kind == txn.Running:
			c.oldestOpen = e.XID
		case e.Outcome == txn.Committed && e.Time != 0:
			firstCommit, lastCommit = cmp.Or(firstCommit, e.Time), e.Time
		}
	})
	events := b.log.Events()
	noteChangesBefore(len(events))
	for i, r := range b.runs { // the batch is about to be reused
		if r.rows == 0 {
			continue
		}
		if tx := c.tracker.Find(events[i].XID); tx != nil {
			c.countPending(&tx.Value)
		}
	}
	if lastCommit != 0 {
		c.firstCommit, c.lastCommit = cmp.Or(c.firstCommit, firstCommit.Time()), lastCommit.Time()
	}
	clear(c.storage)
	clear(c.columnDrops)
}

func (c *collector) noteDatabaseChange(at xlog.LSN) {
	if len(c.databaseChanges) == keptDatabaseChanges {
		c.databaseChanges = slices.Delete(c.databaseChanges, 0, keptDatabaseChanges/2)
	}
	c.databaseChanges = append(c.databaseChanges, position{at, c.commits})
}

func (c *collector) begin(tx *txn.Transaction[transaction], r run) {
	if tx.First == 0 {
		tx.Value.commitsBefore = c.commits
	}
	c.countPending(&tx.Value)
	tx.Value.pending, tx.Value.logical = r, tx.Value.logical || r.logical
}

func (c *collector) countPending(x *transaction) {
	for i := x.pending.newest; i != 0; i = c.batch.tallies[i-1].older {
		x.count(c.batch.tallies[i-1].rel, c.batch.tallies[i-1].rowCounts)
	}
	x.pending = run{}
}

func (c *collector) end(e *txn.Ending[transaction]) {
	asked := c.fate == nil || c.fate.noteEnd(e)
	if e.Outcome != txn.Committed {
		return
	}
	if c.options.hasWindow() && subset.Older(c.oldestInTime, e.XID) != c.oldestInTime && c.options.covers(e.Time.Time()) {
		c.oldestInTime = e.XID
	}
	if storage, changedStorage := c.storage[e.LSN]; asked && (changedStorage || !c.addIfSmall(e)) {
		c.examine(e, storage)
	}
	c.commits++
}

// addIfSmall is a short cut for the usual transaction, which changes a few rows within one
// batch. It reports whether this is one.
func (c *collector) addIfSmall(e *txn.Ending[transaction]) bool {
	own, tallies := e.Value.pending, c.batch.tallies
	if own.rows >= c.options.MinRows || len(e.Value.rows)+len(e.Subtransactions) > 0 {
		return false
	}
	if own.rows > tallySearch { // a file may have two tallies, and must count once
		n := 0
		for i := own.newest; i != 0; i = tallies[i-1].older {
			if n++; n > tallySearch {
				return false
			}
		}
	}
	if o := c.options; !o.hasWindow() || o.covers(e.Time.Time()) {
		for i := own.newest; i != 0; i = tallies[i-1].older {
			c.small.add(tallies[i-1].rel, tallies[i-1].rowCounts, e.XID, e.LSN)
		}
	}
	return true
}

// finish returns, oldest first, the open transactions that have changed many rows.
func (c *collector) finish() (unfinished []xlog.XID) {
	for tx := range c.tracker.All() {
		c.oldestOpen = subset.Older(c.oldestOpen, tx.XID)
		if c.fate != nil {
			c.fate.noteOpen(tx)
		} else if tx.Value.dropRepeated(); c.isMassive(tx.Value.rows) {
			unfinished = append(unfinished, tx.XID)
		}
	}
	slices.SortFunc(unfinished, xlog.XID.Compare)
	return unfinished
}

// examine keeps a transaction that has just committed, if it may hold an event.
func (c *collector) examine(e *txn.Ending[transaction], storage catalog.Commit) {
	x := suspect{xid: e.XID, first: e.LSN, commit: e.LSN, time: e.Time.Time(), partial: e.MayBeginEarlier, storage: storage}
	x.commitsBefore, x.dropsColumn = c.commits, c.columnDrops[e.LSN]
	c.include(&x, &e.Transaction)
	for _, sub := range e.Subtransactions {
		c.include(&x, sub)
	}
	x.dropTransient()
	if x.logical = e.Value.logical; len(storage.Dropped) > 0 {
		x.dropRepeated()
	}
	inTime := c.options.covers(x.time)
	if !c.mayHoldEvent(&x) {
		for i := 0; inTime && i < len(x.rows); i++ {
			c.small.add(x.rows[i].rel, x.rows[i].rowCounts, x.xid, x.commit)
		}
		return
	}
	if !inTime || !c.mayBeWanted(&x) {
		if c.excluded++; c.excluded > maxExcluded {
			return
		}
	}
	for _, d := range storage.Databases {
		c.reachBack(&x, d.Invalidated)
	}
	x.others, x.index = c.commits-x.commitsBefore, nil
	kept := x // only a suspect is put on the heap
	c.suspects = append(c.suspects, &kept)
}

func (c *collector) include(x *suspect, tx *txn.Transaction[transaction]) {
	if tx.First != 0 && tx.First < x.first {
		x.first, x.commitsBefore = tx.First, tx.Value.commitsBefore
	}
	for _, r := range tx.Value.rows {
		x.count(r.rel, r.rowCounts)
	}
	x.pending = tx.Value.pending
	c.countPending(&x.transaction)
}

// dropTransient forgets the files that the transaction both created and deleted.
func (x *suspect) dropTransient() {
	if s := &x.storage; len(s.Created) > 0 && len(s.Dropped) > 0 {
		created, dropped := setOf(s.Created), setOf(s.Dropped)
		transient := func(rel xlog.Relation) bool { return created[rel] && dropped[rel] }
		s.Created = slices.DeleteFunc(slices.Clone(s.Created), transient)
		s.Dropped = slices.DeleteFunc(slices.Clone(s.Dropped), transient)
		x.rows = slices.DeleteFunc(x.rows, func(r fileRows) bool { return transient(r.rel) })
	}
}

// mayHoldEvent also keeps a transaction that changed rows and created files, since only
// rowEvents can tell whether those rows were there before it.
func (c *collector) mayHoldEvent(x *suspect) bool {
	s := &x.storage
	destroyed := len(s.Dropped)+len(s.Databases) > 0 || x.dropsColumn
	return destroyed || c.isMassive(x.rows) || len(x.rows) > 0 && len(s.Created) > 0
}

// isMassive reports whether the deletes or the updates reach the threshold.
func (c *collector) isMassive(rows []fileRows) bool {
	total := sumOf(rows)
	return max(total.deleted, total.updated) >= c.options.MinRows
}

// mayBeWanted reports whether a suspect may hold an event of a kind that was asked for.
func (c *collector) mayBeWanted(x *suspect) bool {
	o, total := c.options, sumOf(x.rows)
	lostRows := total.deleted > 0 && o.wants(Delete) || total.updated > 0 && o.wants(Update)
	lostFiles := len(x.storage.Dropped) > 0 && slices.ContainsFunc([]Kind{Drop, Truncate, Rewrite}, o.wants)
	lostColumn := x.dropsColumn && o.wants(DropColumn)
	return lostRows || lostFiles || lostColumn || len(x.storage.Databases) > 0
}

func sumOf(rows []fileRows) (total rowCounts) {
	for _, r := range rows {
		total.add(r.rowCounts)
	}
	return total
}

func setOf(files []xlog.Relation) map[xlog.Relation]bool {
	set := make(map[xlog.Relation]bool, len(files))
	for _, rel := range files {
		set[rel] = true
	}
	return set
}

// reachBack moves a suspect's start back to where DROP DATABASE marked the database
// invalid. A recovery that stopped after that mark could not connect to it.
func (c *collector) reachBack(x *suspect, invalidated xlog.LSN) {
	if invalidated == 0 || invalidated >= x.first {
		return
	}
	x.first = invalidated
	if i := slices.IndexFunc(c.databaseChanges, func(p position) bool { return p.lsn >= invalidated }); i >= 0 {
		x.commitsBefore = min(x.commitsBefore, c.databaseChanges[i].commitsBefore)
	}
}
