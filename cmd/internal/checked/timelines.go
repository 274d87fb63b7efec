package checked

import (
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// LeftBehind returns, in order, the timelines that have WAL which the archive's route
// leaves out: those that are not on it, and those that go on past the point where it
// leaves them. After a first attempt at recovery, the accident is on one of those.
func LeftBehind(a *reader.Archive) (timelines []xlog.Timeline) {
	history, _ := a.History()
	for _, s := range a.Segments() {
		if !slices.Contains(timelines, s.Timeline) && leavesRoute(a, history, s) {
			timelines = append(timelines, s.Timeline)
		}
	}
	slices.Sort(timelines)
	return timelines
}

// leavesRoute reports whether a segment has WAL that is not in the history.
func leavesRoute(a *reader.Archive, history []reader.Branch, s reader.Segment) bool {
	i := slices.IndexFunc(history, func(b reader.Branch) bool { return b.Timeline == s.Timeline })
	if i < 0 {
		return true
	}
	if i == len(history)-1 {
		return false
	}
	fork := history[i+1].Start
	if a.Format().SegmentEnd(s.Start) <= fork {
		return false
	}
	if s.Start > fork {
		return true
	}
	// Every promotion leaves a segment with the switch point in it, so only its
	// contents tell whether the old timeline went on.
	for _, err := range a.Through([]reader.Segment{s}).Records(reader.Range{Start: fork}) {
		return err == nil || !s.Partial
	}
	return false
}
