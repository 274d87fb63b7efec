package find

import (
	"fmt"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Recovery holds settings for postgresql.conf.
type Recovery struct {
	LSN       xlog.LSN `json:"recovery_target_lsn"`
	Inclusive string   `json:"recovery_target_inclusive"`
	Timeline  string   `json:"recovery_target_timeline,omitzero"`
	Action    string   `json:"recovery_target_action"`
}

// lines also turns archiving off. A copy that archives puts a new timeline into the
// archive, and every later restore then follows that one.
func (r Recovery) lines() render.Code {
	lines := render.Code{"recovery_target_lsn = '" + r.LSN.String() + "'", "recovery_target_inclusive = " + r.Inclusive}
	if r.Timeline != "" {
		lines = append(lines, "recovery_target_timeline = '"+r.Timeline+"'")
	}
	return append(lines, "recovery_target_action = '"+r.Action+"'", "archive_mode = off")
}

// route is the timelines that a search follows.
type route struct {
	branches []branch
	// hasChoice says that a server may follow another timeline unless it is told.
	hasChoice bool
}

type branch struct {
	reader.Branch
	// fetchAs is the timeline that a recovery must aim at to get the end of this
	// branch. It is a later one if the branch's own last segment was not archived, or
	// only as a .partial file.
	fetchAs xlog.Timeline
	// shared is where that segment starts.
	shared xlog.LSN
}

func routeOf(a *reader.Archive) (r route) {
	history, _ := a.History()
	segments := a.Segments()
	for i, b := range history {
		next := branch{Branch: b, fetchAs: b.Timeline}
		if i+1 < len(history) {
			last := history[i+1].Start - 1
			next.shared = a.Format().SegmentStart(last)
			isOwn := func(s reader.Segment) bool { return s.Timeline == b.Timeline && s.Start == next.shared && !s.Partial }
			if !slices.ContainsFunc(segments, isOwn) {
				next.fetchAs = a.TimelineAt(last)
			}
		}
		r.branches = append(r.branches, next)
	}
	r.hasChoice = a.Target() != 0 || len(history) > 1 ||
		slices.ContainsFunc(segments, func(s reader.Segment) bool { return s.Timeline != 1 }) ||
		slices.ContainsFunc(a.HistoryFiles(), func(h reader.HistoryFile) bool { return h.Timeline > 1 })
	return r
}

// at returns the branch that wrote the record at an LSN.
func (r *route) at(lsn xlog.LSN) branch {
	for _, b := range slices.Backward(r.branches) {
		if b.Start <= lsn {
			return b
		}
	}
	return r.branches[0]
}

// between returns the timelines that wrote the WAL from one LSN up to another.
func (r *route) between(first, end xlog.LSN) []xlog.Timeline {
	timelines := []xlog.Timeline{r.at(first).Timeline}
	for _, b := range r.branches {
		if b.Start > first && b.Start < end && r.at(b.Start) == b {
			timelines = append(timelines, b.Timeline)
		}
	}
	return timelines
}

// recovery returns settings that stop a recovery just before the record at target,
// on the way to the one at towards.
//
// It names the timeline that wrote the target wherever that works. A server that has
// fetched a segment under a later timeline's name dies if it must read a PREPARE
// record in it again.
func (r *route) recovery(target, towards xlog.LSN) Recovery {
	settings := Recovery{LSN: target, Inclusive: "off", Action: "pause"}
	if r.hasChoice {
		b := r.at(target)
		if towards >= b.shared {
			b.Timeline = b.fetchAs
		}
		settings.Timeline = fmt.Sprint(b.Timeline)
	}
	return settings
}
