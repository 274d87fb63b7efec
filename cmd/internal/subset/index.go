package subset

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Index finds places in a range of WAL while reading little of it. It bisects on the
// first commit of each segment, and remembers what it has read.
//
// It passes over faults in the WAL, which are left for the scan that gives the answer.
// After any other error its answers mean nothing, and Err returns that error.
type Index struct {
	Workers int // as in reader.ScanOptions

	ctx      context.Context
	archive  *reader.Archive
	whole    reader.Range
	segments []segment // those of the range that are on the archive's route
	err      error
}

type segment struct {
	start  xlog.LSN
	probed bool
	first  commit // zero if it has none
	xids   *xidSummary
}

// FewSegments are read whole, since a bisection would open most of them anyway. Only a test
// changes it, to get the answers of reading everything.
var FewSegments = 16

const (
	// margin is how many segments are added on each side of a window, because commits
	// are not logged quite in order of time.
	margin = 2
	// clockSlack is the most that commits may be out of order before the clock counts
	// as having been set back.
	clockSlack = time.Second
)

// NewIndex returns an Index of a range. It reads nothing yet.
func NewIndex(ctx context.Context, a *reader.Archive, whole reader.Range) *Index {
	x := &Index{ctx: ctx, archive: a, whole: whole}
	start, _ := a.Bounds()
	start = a.Format().SegmentStart(max(start, whole.Start))
	for _, s := range a.Segments() {
		isNew := len(x.segments) == 0 || x.segments[len(x.segments)-1].start < s.Start
		if _, onRoute := a.SegmentAt(s.Start); isNew && onRoute && s.Start >= start && s.Start < limitOf(whole) {
			x.segments = append(x.segments, segment{start: s.Start})
		}
	}
	return x
}

// Err returns the error that stopped the Index from reading, if there was one.
func (x *Index) Err() error { return cmp.Or(x.err, x.ctx.Err()) }

// limitOf returns the LSN before which the records of a range start.
func limitOf(in reader.Range) xlog.LSN {
	return min(cmp.Or(in.End, endless), cmp.Or(in.Before, endless))
}

// Locate returns the part of the range that holds a window's records, with a margin.
// Where that cuts the range, it starts with a commit from before the window, and ends with
// one from after it. It is the whole range if the clock is seen to have been set back.
func (x *Index) Locate(w Window) reader.Range {
	part, n := x.whole, len(x.segments)
	if n <= FewSegments {
		return part
	}
	x.probe(0)
	x.probe(n - 1)
	if !w.Since.IsZero() {
		early := func(c commit) bool { return c.time.Before(w.Since) }
		last, _ := x.bisect(n, early)
		part.Start = cmp.Or(x.pastMargin(last, -1, early), part.Start)
	}
	if !w.Until.IsZero() {
		late := func(c commit) bool { return c.time.After(w.Until) }
		_, first := x.bisect(n, func(c commit) bool { return !late(c) })
		if at := x.pastMargin(first, +1, late); at != 0 {
			part.Before = at + 1
		}
	}
	if x.clockWentBack() || part.Start >= limitOf(part) {
		return x.whole
	}
	return part
}

// bisect searches the segments before end. It returns the last one whose first commit is
// early, or -1, and the next one that has a commit, or end.
func (x *Index) bisect(end int, early func(commit) bool) (lo, hi int) {
	for lo, hi = end-1, end; lo >= 0; lo-- { // start from what is known
		if c := x.segments[lo].first; c.start != 0 && early(c) {
			break
		} else if c.start != 0 {
			hi = lo
		}
	}
	for x.Err() == nil {
		i, ok := x.nextProbe(lo, hi)
		if !ok {
			break
		}
		if c := x.probe(i); c.start != 0 && early(c) {
			lo = i
		} else if c.start != 0 {
			hi = i
		}
	}
	return lo, hi
}

// nextProbe chooses a segment between two others. Those that were probed there have no
// commit, and are likely to be part of one long run. So the stretches at the two ends come
// first, and the run is searched only if the place lies in it or next to it.
func (x *Index) nextProbe(lo, hi int) (int, bool) {
	var best, bestLength int
	bestAtEnd := false
	for from := lo + 1; from < hi; from++ {
		to := from
		for to < hi && !x.segments[to].probed {
			to++
		}
		atEnd := from == lo+1 || to == hi
		if better := atEnd && !bestAtEnd || atEnd == bestAtEnd && to-from > bestLength; better && to > from {
			best, bestLength, bestAtEnd = (from+to)/2, to-from, atEnd
		}
		from = to
	}
	return best, bestLength > 0
}

// pastMargin walks away from a window, from the nearest segment whose first commit is
// outside it, and returns the furthest such commit in the margin. A commit that is not
// outside makes the margin start again. The result is zero if the walk leaves the range.
func (x *Index) pastMargin(from, step int, outside func(commit) bool) (at xlog.LSN) {
	for i, passed := from, 0; i >= 0 && i < len(x.segments) && x.Err() == nil; i += step {
		if c := x.probe(i); c.start != 0 && outside(c) {
			at = c.start
		} else if c.start != 0 {
			at, passed = 0, 0
		}
		if at == 0 {
			continue
		}
		if passed++; passed <= margin {
			continue
		}
		if step < 0 || x.segments[i].first.start == at {
			return at
		}
		// The margin ends in segments with no commit, so it takes all those of the one before.
		if last := x.lastCommit(x.countBefore(at+1) - 1); outside(last) {
			return last.start
		}
		at, passed = 0, 0
	}
	return 0
}

func (x *Index) lastCommit(i int) (last commit) {
	o := reader.ScanOptions{Range: x.rangeOf(i), Workers: x.Workers}
	look(x, o, func(batch *commits) {
		if n := len(*batch); n > 0 {
			last = (*batch)[n-1]
		}
	})
	return last
}

func (x *Index) clockWentBack() bool {
	var latest time.Time
	for _, s := range x.segments {
		switch t := s.first.time; {
		case s.first.start == 0:
		case t.Add(clockSlack).Before(latest):
			return true
		case t.After(latest):
			latest = t
		}
	}
	return false
}

// probe returns the first commit of a segment.
func (x *Index) probe(i int) commit {
	s := &x.segments[i]
	if s.probed {
		return s.first
	}
	s.probed = true
	isCommit := func(r *xlog.Record) bool {
		_, ok := rmgr.CommitTime(r)
		return ok
	}
	o := reader.ScanOptions{Range: x.rangeOf(i), Filter: reader.Filter{Func: isCommit}, Limit: 1, Workers: 1}
	resume := look(x, o, func(batch *commits) { s.first = (*batch)[0] })
	// The reader has searched these for a valid record. A pg_wal may end in thousands of
	// recycled files, and each probe there would search the rest again.
	for j := i + 1; j < len(x.segments) && x.archive.Format().SegmentEnd(x.segments[j].start) <= resume; j++ {
		x.segments[j].probed = true
	}
	return s.first
}

// look scans past faults. It returns where the WAL goes on after the last one, which is
// endless if it does not, and zero if there was none.
func look[T any, B interface {
	*T
	reader.Batch
}](x *Index, o reader.ScanOptions, take func(B)) (resume xlog.LSN) {
	if x.Err() != nil || o.Range.Start >= limitOf(o.Range) {
		return 0
	}
	o.OnError = func(fault *reader.Error) error {
		resume = cmp.Or(fault.Resume, endless)
		return nil
	}
	read, err := reader.Scan(x.ctx, x.archive, o, func() B { return new(T) }, func(b B) error {
		take(b)
		return nil
	})
	if x.err = err; read.Ending != nil {
		return endless
	}
	return resume
}

// rangeOf returns the records of the whole range that start in a segment.
func (x *Index) rangeOf(i int) reader.Range {
	start := x.segments[i].start
	first, _ := x.archive.Bounds()
	return reader.Range{Start: max(start, first, x.whole.Start), Before: min(x.archive.Format().SegmentEnd(start), limitOf(x.whole))}
}

// countBefore returns how many segments start before an LSN.
func (x *Index) countBefore(at xlog.LSN) int {
	return sort.Search(len(x.segments), func(i int) bool { return x.segments[i].start >= at })
}

// startOf returns where a scan can start so as to read all of a segment.
func (x *Index) startOf(i int) xlog.LSN {
	if i <= 0 {
		return x.whole.Start
	}
	return pastSwitch(x.archive, x.segments[i].start)
}

// lastCommitSegment returns the first commit of the last segment that has one.
func (x *Index) lastCommitSegment() xlog.LSN {
	for i := range slices.Backward(x.segments) {
		if c := x.probe(i); c.start != 0 {
			return c.start
		}
	}
	return 0
}
