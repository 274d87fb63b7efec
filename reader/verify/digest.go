package verify

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// digest is all that a recovery needs of the records that start in one file. Each file
// is read once, and any number of recoveries are then run on the digests.
type digest struct {
	runs []run // more than one only if the file is damaged
	// after has the files that the reading went on into, to finish the last record. A
	// nil entry is a segment that was missing. The digest holds only for a recovery
	// that gets the same files, so a file before a switch point may have two.
	after []*file
	next  *digest
}

// run is records that follow one another without a fault. It may have none.
type run struct {
	span
	lastCommit   commit
	newestCommit commit          // the one with the latest time
	controls     []controlRecord // those that a server acts on
	malformed    *rmgr.PayloadError
	fault        *reader.Error // what ended the run; nil if its segment did
}

// commit identifies a commit. Branches share their LSNs, but not their times too.
type commit struct {
	lsn  xlog.LSN // zero for none
	time rmgr.Timestamp
}

func (c commit) after(other commit) bool {
	return c.time > other.time || c.time == other.time && c.lsn > other.lsn
}

// digestIn returns the digest that holds for the i'th file of a chain, or nil.
func (c *fileChain) digestIn(i int) *digest {
next:
	for d := c.files[i].digests; d != nil; d = d.next {
		for j, f := range d.after {
			if c.fileAt(i+1+j) != f {
				continue next
			}
		}
		return d
	}
	return nil
}

// recorder makes digests of the files that one scan reads.
type recorder struct {
	*survey
	view *reader.Archive

	segment xlog.LSN // the start of the one being read
	runs    []run
	// doubtful says that the segment was entered at a fault. What was read of it then
	// depends on the file before it, so no digest is kept.
	doubtful bool
}

func (s *survey) newRecorder(view *reader.Archive, start xlog.LSN) *recorder {
	return &recorder{survey: s, view: view, segment: s.format.SegmentStart(start)}
}

// add takes the scan's next batch.
func (r *recorder) add(b *batch) {
	events, controls, malformed, points := b.log.Events(), b.controls, b.malformed, b.restorePoints
	for _, s := range append(b.spans, b.current) {
		run := r.extend(s)
		for ; len(controls) > 0 && controls[0].at <= s.last; controls = controls[1:] {
			if c := controls[0]; c.prepared != 0 {
				run.addTwoPhase(c)
				r.hasPrepared = true
			} else if c.isSwitch {
				r.markSwitch(c)
			} else if c.timeline != 0 || c.redo != 0 || c.setsMinimal {
				run.controls = append(run.controls, c)
			}
		}
		for ; len(malformed) > 0 && malformed[0].LSN <= s.last; malformed = malformed[1:] {
			if run.malformed == nil {
				run.malformed = malformed[0]
			}
		}
		n, _ := slices.BinarySearchFunc(events, s.last, func(e txn.Event, last xlog.LSN) int {
			if e.LSN <= last {
				return -1
			}
			return 1
		})
		r.addCommits(run, s, events[:n])
		events = events[n:]
		for ; len(points) > 0 && points[0].LSN <= s.last; points = points[1:] {
			r.addRestorePoint(sightedPoint{points[0], r.sight(points[0].LSN)})
		}
	}
}

func (r *recorder) markSwitch(c controlRecord) {
	page := r.format.PageStart(c.at + xlog.RecordHeaderSize - 1)
	if f, _ := r.files.on(r.view, page); f != nil {
		f.lastPage = page
	}
}

func (r *recorder) addCommits(run *run, s span, events []txn.Event) {
	own, _ := r.view.SegmentAt(s.first)
	if own.Partial {
		return
	}
	if next, _ := r.view.SegmentAt(s.end - 1); next.Partial {
		for len(events) > 0 && events[len(events)-1].LSN == s.last {
			events = events[:len(events)-1]
		}
	}
	if last, newest := lastAndNewestCommit(events); last.time != 0 {
		if run.lastCommit = last; newest.time >= run.newestCommit.time {
			run.newestCommit = newest
		}
	}
	if newest := run.newestCommit; newest.after(r.latest) {
		r.latest, r.latestSeen = newest, r.sight(newest.lsn)
	}
}

// lastAndNewestCommit goes backwards, so that the processor can predict that an event is not the newest.
func lastAndNewestCommit(events []txn.Event) (last, newest commit) {
	for i := len(events) - 1; i >= 0; i-- {
		if e := &events[i]; (e.Time > newest.time || last.time == 0) && e.Outcome == txn.Committed && e.Time != 0 {
			newest = commit{e.LSN, e.Time}
			last = cmp.Or(last, newest)
		}
	}
	return last, newest
}

// extend adds records to the run that they belong to, and returns it.
func (r *recorder) extend(s span) *run {
	if start := r.format.SegmentStart(s.first); start != r.segment {
		afterFault := r.endsInFault()
		r.moveTo(start)
		r.doubtful = afterFault && r.format.PageStart(s.first) != start
	}
	if len(r.runs) == 0 || r.endsInFault() {
		r.runs = append(r.runs, run{span: s})
	}
	last := &r.runs[len(r.runs)-1]
	last.last, last.end = s.last, s.end
	return last
}

func (r *recorder) endsInFault() bool { return len(r.runs) > 0 && r.runs[len(r.runs)-1].fault != nil }

// fault takes a fault that the scan has met, or the end of WAL.
func (r *recorder) fault(e *reader.Error) {
	if start := r.format.SegmentStart(e.LSN); start > r.segment {
		r.moveTo(start)
		r.doubtful = true
	}
	if len(r.runs) == 0 || r.endsInFault() {
		r.runs = append(r.runs, run{})
	}
	r.runs[len(r.runs)-1].fault = e
}

// moveTo finishes the segment being read, and goes on to a later one.
func (r *recorder) moveTo(start xlog.LSN) {
	r.keep(r.segment, r.runs, start)
	if !r.endsInFault() {
		// One record, whole or abandoned, has filled the segments between.
		r.doubtful = false
		for pos := r.format.SegmentEnd(r.segment); pos < start; pos = r.format.SegmentEnd(pos) {
			r.keep(pos, nil, pos)
		}
	}
	r.segment, r.runs = start, nil
}

// finish ends the recording, given how the scan ended.
func (r *recorder) finish(summary reader.Summary) {
	if summary.Ending != nil {
		r.fault(summary.Ending)
	}
	r.keep(r.segment, r.runs, noLimit)
}

// keep gives a file its digest. The reading went no further than the segment at reached.
func (r *recorder) keep(segment xlog.LSN, runs []run, reached xlog.LSN) {
	own, _ := r.files.on(r.view, segment)
	if own == nil || r.doubtful {
		return
	}
	if n := len(runs); n > 0 && runs[n-1].fault == nil && runs[n-1].end >= r.format.SegmentEnd(segment) {
		reached = runs[n-1].end - 1
	}
	d := &digest{runs: runs, next: own.digests}
	own.fetched = false // more is known of its pages now
	for pos := r.format.SegmentEnd(segment); pos <= reached; pos = r.format.SegmentEnd(pos) {
		f, whole := r.files.on(r.view, pos)
		if !whole {
			return
		}
		if d.after = append(d.after, f); f == nil {
			break
		}
		f.fetched = false
	}
	own.digests = d
}
