package stats

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Relations adds up records by the storage that they change. A block's image
// and data count for its relation, and the rest of a record, with the record
// itself, for its first block's. Its memory grows with the number of relations.
type Relations struct {
	lifetimes []fileLifetime
	current   map[xlog.Relation]int // each relation's latest lifetime
	recent    [recentRelations]int  // guesses at current, plus one, by relfilenode
	none      Sum
	logical   map[xlog.XID]bool // transactions that change a catalog and log for logical decoding, from 19
	decoder   rmgr.Decoder
}

const recentRelations = 64

// RelationSum is the WAL of one relation file, from its creation on. A relfilenode
// that is reused has a RelationSum for each use.
type RelationSum struct {
	Relation    xlog.Relation
	First, Last xlog.LSN // where its first and last counted records start
	Sum
}

// RelationTuples is a [RelationSum] with the changes to the file's rows.
type RelationTuples struct {
	RelationSum
	Tuples Tuples
}

type fileLifetime struct {
	RelationTuples          // without Tuples.CreatorInserts
	created        xlog.LSN // zero unless it began here, and so continues nothing earlier
	creator        xlog.XID
	firstInserts   firstChanges

	firstHOTUpdates, firstOtherUpdates firstChanges // only those that mayBeRepeated
}

func (t *Relations) sum(l *fileLifetime) RelationTuples {
	s := l.RelationTuples
	s.Tuples.CreatorInserts = l.firstInserts.by(l.creator)
	if hot, other := l.firstHOTUpdates.by(l.creator), l.firstOtherUpdates.by(l.creator); hot+other > 0 && t.logical[l.creator] {
		s.Tuples = s.Tuples.without(hot+other, hot)
	}
	return s
}

// Add counts a record.
func (t *Relations) Add(r *xlog.Record) error {
	if len(r.Blocks) == 0 {
		t.Skip(r)
		t.none.add(r)
		return nil
	}
	rest := len(r.Raw)
	for i := len(r.Blocks) - 1; i >= 0; i-- {
		b := &r.Blocks[i]
		l := t.recentLifetime(&b.Relation)
		if l == nil {
			l = t.lifetimeOf(b.Relation)
		}
		rest -= len(b.Data) + len(b.Image.Data)
		l.RecordBytes += int64(len(b.Data))
		l.ImageBytes += int64(len(b.Image.Data))
		l.First, l.Last = cmp.Or(l.First, r.LSN), r.LSN
		if i == 0 {
			l.Records++
			l.RecordBytes += int64(rest)
			if change := tupleChanges[r.Rmgr&31][r.Info>>4&7]; change != noChange && r.Rmgr < 32 {
				l.countTuples(r, change)
			}
		}
	}
	return nil
}

// Skip notes what a record tells, and does not count it.
func (t *Relations) Skip(r *xlog.Record) {
	if r.Rmgr == xlog.RmgrTransaction && r.Version >= 19 && rmgr.OpOf(r) == rmgr.OpCommandInvalidations {
		t.noteLogical(r.XID)
	}
	if r.Rmgr != xlog.RmgrStorage {
		return
	}
	p, _ := t.decoder.Decode(r) // a malformed payload tells nothing
	if c, ok := p.(*rmgr.StorageCreate); ok && c.Fork == xlog.MainFork {
		t.begin(c.Relation, r.LSN, r.XID)
	}
}

func (t *Relations) noteLogical(xid xlog.XID) {
	if t.logical == nil {
		t.logical = map[xlog.XID]bool{}
	}
	t.logical[xid] = true
}

// recentLifetime is small enough to be inlined. It returns nil if its guess is wrong.
func (t *Relations) recentLifetime(rel *xlog.Relation) *fileLifetime {
	if guess := t.recent[rel.FileNode%recentRelations]; guess != 0 {
		if l := &t.lifetimes[guess-1]; l.Relation == *rel {
			return l
		}
	}
	return nil
}

func (t *Relations) lifetimeOf(rel xlog.Relation) *fileLifetime {
	guess := &t.recent[rel.FileNode%recentRelations]
	if i, ok := t.current[rel]; ok {
		*guess = i + 1
	} else {
		t.begin(rel, 0, 0)
	}
	return &t.lifetimes[*guess-1]
}

func (t *Relations) begin(rel xlog.Relation, created xlog.LSN, creator xlog.XID) {
	if t.current == nil {
		t.current = map[xlog.Relation]int{}
	}
	t.current[rel], t.recent[rel.FileNode%recentRelations] = len(t.lifetimes), len(t.lifetimes)+1
	t.lifetimes = append(t.lifetimes, fileLifetime{created: created, creator: creator})
	t.lifetimes[len(t.lifetimes)-1].Relation = rel
}

// Append adds the sums of the records that follow t's.
func (t *Relations) Append(later *Relations) {
	t.none = t.none.Plus(later.none)
	for xid := range later.logical {
		t.noteLogical(xid)
	}
	for i := range later.lifetimes {
		from := &later.lifetimes[i]
		if from.created != 0 {
			t.begin(from.Relation, from.created, from.creator)
		}
		to := t.lifetimeOf(from.Relation)
		to.Sum, to.Tuples = to.Plus(from.Sum), to.Tuples.Plus(from.Tuples)
		to.firstInserts.append(from.firstInserts)
		to.firstHOTUpdates.append(from.firstHOTUpdates)
		to.firstOtherUpdates.append(from.firstOtherUpdates)
		to.First, to.Last = cmp.Or(to.First, from.First), cmp.Or(from.Last, to.Last)
	}
}

// RemoveFunc takes out the rows for which remove returns true, so that a long scan
// need not hold the relations that have been dropped. It is for the aggregate that
// others are appended to: afterwards t must not itself be appended to another.
func (t *Relations) RemoveFunc(remove func(RelationSum) bool) {
	t.RemoveTuplesFunc(func(r RelationTuples) bool { return r.Sum == Sum{} || remove(r.RelationSum) })
}

// RemoveTuplesFunc is [Relations.RemoveFunc] for a caller that needs the changes to rows.
// It also asks about a file that was created and has no WAL yet, whose creator may still
// fill it. First and Last are then the place of the creation.
func (t *Relations) RemoveTuplesFunc(remove func(RelationTuples) bool) {
	clear(t.current)
	clear(t.recent[:])
	kept, logical := t.lifetimes[:0], map[xlog.XID]bool{}
	for _, l := range t.lifetimes {
		row, endsEarlier := t.sum(&l), false
		if l.Sum == (Sum{}) {
			row.First, row.Last = l.created, l.created
			_, endsEarlier = t.current[l.Relation]
		}
		if endsEarlier || !remove(row) {
			t.current[l.Relation] = len(kept)
			kept = append(kept, l)
			if t.logical[l.creator] {
				logical[l.creator] = true
			}
		}
	}
	t.lifetimes, t.logical = kept, logical
}

// Reset empties t and keeps its memory.
func (t *Relations) Reset() {
	t.lifetimes, t.none = t.lifetimes[:0], Sum{}
	clear(t.logical)
	clear(t.current)
	clear(t.recent[:])
}

// Size returns about how many bytes t holds.
func (t *Relations) Size() int {
	return len(t.lifetimes)*int(unsafe.Sizeof(fileLifetime{})+32) + 16*len(t.logical)
}

// NoRelation returns the sum of the records that have no block.
func (t *Relations) NoRelation() Sum { return t.none }

// Rows returns the relations that have any WAL, largest first. With
// [Relations.NoRelation] they add up to all that was counted.
func (t *Relations) Rows() []RelationSum {
	var rows []RelationSum
	for _, r := range t.TupleRows() {
		rows = append(rows, r.RelationSum)
	}
	return rows
}

// TupleRows is [Relations.Rows] with the changes to rows.
func (t *Relations) TupleRows() []RelationTuples {
	var rows []RelationTuples
	for _, l := range t.lifetimes {
		if l.Sum != (Sum{}) {
			rows = append(rows, t.sum(&l))
		}
	}
	slices.SortStableFunc(rows, func(a, b RelationTuples) int { return cmp.Compare(b.Bytes(), a.Bytes()) })
	return rows
}
