package stats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Timeseries adds up records by time. Few records hold a time, so each takes
// that of the first commit at or after it, whichever transaction's that is.
// Records after the last commit count with it.
type Timeseries struct {
	// Bucket is the width of a row, in whole microseconds; rows start at its
	// multiples since the Unix epoch. Zero takes the finest round width that
	// spans the records in 60 rows. Aggregates that are joined must agree on it.
	Bucket time.Duration

	buckets     map[int64]bucket // by start, as all times here in Unix microseconds
	rung        int              // of widths, if Bucket is zero
	first, last int64            // the times of the first and the last commit in LSN order
	least, most int64
	waiting     Sum // since the last commit
	start       xlog.LSN
	redos       []xlog.LSN
	decoder     rmgr.Decoder
}

type bucket struct {
	Sum
	lastCommit xlog.LSN
}

// Period is the WAL of one bucket of time.
type Period struct {
	Start time.Time // in UTC

	// Checkpoints holds the redo positions of the checkpoints that began in the
	// period. After one, the first change to each page logs its image.
	Checkpoints []xlog.LSN
	Sum
}

const (
	maxPeriods = 60
	day        = 24 * time.Hour
)

// Each width divides the next, so that buckets can be merged exactly.
var widths = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 500 * time.Millisecond, time.Second, 5 * time.Second, 10 * time.Second,
	30 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour,
	3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 5 * day, 10 * day, 50 * day, 500 * day, 50000 * day,
}

// Add counts a record.
func (t *Timeseries) Add(r *xlog.Record) error {
	t.waiting.add(r)
	t.Skip(r)
	return nil
}

// Skip notes what a record tells, and does not count it.
func (t *Timeseries) Skip(r *xlog.Record) {
	t.start = cmp.Or(t.start, r.LSN)
	if r.Rmgr > xlog.RmgrTransaction {
		return
	}
	if at, ok := rmgr.CommitTime(r); ok {
		t.commit(at.UnixMicro(), r.LSN)
		return
	}
	switch rmgr.OpOf(r) {
	case rmgr.OpCheckpointOnline, rmgr.OpCheckpointShutdown:
		p, _ := t.decoder.Decode(r) // a malformed payload tells nothing
		if c, ok := p.(*rmgr.Checkpoint); ok {
			t.redos = append(t.redos, c.Redo)
		}
	case rmgr.OpCheckpointRedo: // from 17; it shows one that has not finished
		t.redos = append(t.redos, r.LSN)
	}
}

func (t *Timeseries) commit(at int64, lsn xlog.LSN) {
	if len(t.buckets) == 0 {
		t.first, t.least, t.most = at, at, at
	}
	t.widen(at, at)
	t.fill(at, bucket{t.waiting, lsn})
	t.waiting, t.last = Sum{}, at
}

func (t *Timeseries) fill(at int64, b bucket) {
	if t.buckets == nil {
		t.buckets = map[int64]bucket{}
	}
	start := t.floor(at)
	old := t.buckets[start]
	t.buckets[start] = bucket{old.Plus(b.Sum), max(old.lastCommit, b.lastCommit)}
}

// widen extends the span of time, and merges buckets if it now has too many.
func (t *Timeseries) widen(least, most int64) {
	t.least, t.most = min(t.least, least), max(t.most, most)
	before := t.rung
	for t.Bucket <= 0 && t.rung < len(widths)-1 &&
		uint64(t.floor(t.most)-t.floor(t.least)) >= maxPeriods*uint64(t.Width().Microseconds()) {
		t.rung++
	}
	if t.rung != before {
		finer := t.buckets
		t.buckets = nil
		for start, b := range finer {
			t.fill(start, b)
		}
	}
}

func (t *Timeseries) floor(at int64) int64 {
	width := t.Width().Microseconds()
	over := at % width
	if over < 0 {
		over += width
	}
	return at - over
}

// Width returns the width of the rows: Bucket, or the one chosen.
func (t *Timeseries) Width() time.Duration {
	if t.Bucket > 0 {
		return max(t.Bucket.Truncate(time.Microsecond), time.Microsecond)
	}
	return widths[t.rung]
}

// Append adds the sums of the records that follow t's.
func (t *Timeseries) Append(later *Timeseries) {
	t.start, t.redos = cmp.Or(t.start, later.start), append(t.redos, later.redos...)
	if len(later.buckets) > 0 {
		t.commit(later.first, 0)
		t.widen(later.least, later.most)
		for start, b := range later.buckets {
			t.fill(start, b)
		}
		t.last = later.last
	}
	t.waiting = t.waiting.Plus(later.waiting)
}

// Reset empties t and keeps Bucket.
func (t *Timeseries) Reset() {
	clear(t.buckets)
	t.rung, t.waiting, t.start, t.redos = 0, Sum{}, 0, t.redos[:0]
}

// Size returns about how many bytes t holds.
func (t *Timeseries) Size() int { return 64*len(t.buckets) + 8*len(t.redos) }

// NoTime returns the sum of all records if there was no commit, and else nothing.
func (t *Timeseries) NoTime() Sum {
	if len(t.buckets) > 0 {
		return Sum{}
	}
	return t.waiting
}

// Rows returns the periods that have a commit, in order of time. With
// [Timeseries.NoTime] they add up to all that was counted.
func (t *Timeseries) Rows() []Period {
	if len(t.buckets) == 0 {
		return nil
	}
	starts := slices.Sorted(maps.Keys(t.buckets))
	rows, byLSN := make([]Period, len(starts)), make([]int, len(starts))
	for i, start := range starts {
		rows[i], byLSN[i] = Period{Start: time.UnixMicro(start).UTC(), Sum: t.buckets[start].Sum}, i
	}
	lastCommit := func(i int) xlog.LSN { return t.buckets[starts[i]].lastCommit }
	slices.SortFunc(byLSN, func(a, b int) int { return cmp.Compare(lastCommit(a), lastCommit(b)) })
	last := &rows[byLSN[len(byLSN)-1]]
	last.Sum = last.Plus(t.waiting)

	for _, redo := range slices.Compact(slices.Sorted(slices.Values(t.redos))) {
		if redo < t.start {
			continue
		}
		n, _ := slices.BinarySearchFunc(byLSN, redo, func(i int, redo xlog.LSN) int { return cmp.Compare(lastCommit(i), redo) })
		row := &rows[byLSN[min(n, len(byLSN)-1)]]
		row.Checkpoints = append(row.Checkpoints, redo)
	}
	return rows
}
