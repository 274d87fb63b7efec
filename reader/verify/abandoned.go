package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// AbandonedBranch is WAL with commits in it that the history which was followed leaves out.
// It is what an old primary wrote after a failover, or what a recovery to a target gave up.
type AbandonedBranch struct {
	Timeline xlog.Timeline
	Start    xlog.LSN // where the timeline's WAL stops being part of the history
	File     string   // that of the branch's [Note]

	Commits     int64
	First, Last time.Time  // the earliest and the latest time of one
	XIDs        []xlog.XID // of the first 10 commits
}

const mostAbandonedXIDs = 10

// countAbandoned counts the commits on each branch, and adds them to the branch's note.
func (j *judge) countAbandoned() error {
	followed, firstSegments := j.timelines.lineage(j.report.Timeline), map[xlog.Timeline]reader.Segment{}
	starts, timelineOfFile := map[xlog.Timeline]xlog.LSN{}, map[string]xlog.Timeline{}
	var timelines []xlog.Timeline
	for _, s := range j.archive.Segments() {
		if _, ok := starts[s.Timeline]; !ok {
			_, left, isAncestor := followed.Span(s.Timeline)
			if !isAncestor {
				left, _, _ = j.timelines.lineage(s.Timeline).Span(s.Timeline)
			}
			starts[s.Timeline] = left
		}
		if j.format.SegmentEnd(s.Start) <= max(starts[s.Timeline], j.bounds.Start) {
			continue
		}
		if timelineOfFile[s.Path] = s.Timeline; !slices.Contains(timelines, s.Timeline) {
			timelines, firstSegments[s.Timeline] = append(timelines, s.Timeline), s
		}
	}
	slices.Sort(timelines)
	for _, tli := range timelines {
		b := AbandonedBranch{Timeline: tli, Start: max(starts[tli], firstSegments[tli].Start), File: firstSegments[tli].Path}
		if err := j.countCommits(&b); err != nil {
			return err
		}
		if b.Commits == 0 {
			continue
		}
		commits := fmt.Sprintf("%d commits", b.Commits)
		if b.Commits == 1 {
			commits = "1 commit"
		}
		isItsNote := func(n Note) bool { return n.Kind == reader.FindingAbandonedBranch && timelineOfFile[n.File] == tli }
		if i := slices.IndexFunc(j.report.Notes, isItsNote); i >= 0 {
			b.File = j.report.Notes[i].File
			j.report.Notes[i].Message += fmt.Sprintf("; that branch has %s, which timeline %d lacks", commits, j.report.Timeline)
		} else {
			j.addNote(reader.FindingAbandonedBranch, b.Start, b.File,
				fmt.Sprintf("timeline %d goes on from %v with %s, which timeline %d lacks", tli, b.Start, commits, j.report.Timeline))
		}
		j.report.Abandoned = append(j.report.Abandoned, b)
	}
	return nil
}

// countCommits reads a branch. One that cannot be read has no commits to show.
func (j *judge) countCommits(b *AbandonedBranch) error {
	in := reader.Range{Start: max(b.Start, j.bounds.Start), End: j.bounds.End, Before: j.bounds.Before}
	view, unreachable := j.archive.Toward(b.Timeline)
	if unreachable != nil || in.Start >= j.limit() {
		return j.ctx.Err()
	}
	var first, last rmgr.Timestamp
	o := reader.ScanOptions{Range: in, Workers: j.workers, OnError: func(*reader.Error) error { return nil }}
	_, err := reader.Scan(j.ctx, view, o, batches(j.format), func(records *batch) error {
		for _, e := range records.log.Events() {
			if e.Kind != txn.End || e.Outcome != txn.Committed {
				continue
			}
			if b.Commits++; len(b.XIDs) < mostAbandonedXIDs {
				b.XIDs = append(b.XIDs, e.XID)
			}
			if e.Time != 0 {
				first, last = min(cmp.Or(first, e.Time), e.Time), max(last, e.Time)
			}
		}
		return nil
	})
	if b.First, b.Last = timeOf(first), timeOf(last); errors.As(err, new(*reader.Error)) {
		return nil
	}
	return err
}
