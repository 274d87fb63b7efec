package reader

import (
	"cmp"
	"sync/atomic"

	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// Archive is a set of WAL segments, and a route through them: the choice of one
// file for each LSN that leads to the target timeline. It is safe for concurrent
// use.
type Archive struct {
	// The opener sets these fields, and nothing assigns to them afterwards.
	options      Options
	format       xlog.Format
	start        xlog.LSN      // the first page to read
	between      *segmentRange // the bounds that OpenBetween was given, or nil
	wholeArchive bool          // see input.wholeArchive
	remarks      []*remark     // about the files that were left out, or are unusual
	store        *store.Store
	timedStore   *store.Store // the same files, with reads reported to Options.OnRead
	router       *route.Router
	lister       *lister   // nil if no new files can appear
	observer     *observer // nil without Options.Audit

	// route is replaced when a follower finds that files have come or gone.
	route atomic.Pointer[route.Route]
}

// Close stops all fetching, and removes the archive's temporary files.
func (a *Archive) Close() error { return a.store.Close() }

// Err returns the first failure of a file system in Options.Remote, or nil. Such a failure
// tells nothing about the WAL, and it lasts. From then on a [Scan] or an audit returns it
// in place of any other result, and a [Reader] in place of any fault or end of WAL. A
// caller that passes over errors must ask here before it trusts what it has found.
func (a *Archive) Err() error { return a.store.Err() }

// Encrypted reports whether a segment's bytes are had only by decrypting them.
func (a *Archive) Encrypted(s Segment) bool {
	return s.source.File != nil && a.store.Encrypted(s.source.File)
}

// Format returns what the segments have in common.
func (a *Archive) Format() xlog.Format { return a.format }

// Bounds returns the first page on the archive's route, and the end of its last
// segment. The WAL itself usually ends before that segment does.
func (a *Archive) Bounds() (start, end xlog.LSN) {
	if a.between != nil {
		return a.start, a.format.SegmentEnd(a.format.StartOf(a.between.last))
	}
	return a.start, a.format.SegmentEnd(a.route.Load().Last().Start)
}

// TimelineAt returns the timeline in the name of the segment that holds pos,
// whether or not the archive has that segment.
func (a *Archive) TimelineAt(pos xlog.LSN) xlog.Timeline {
	return a.route.Load().NameAt(pos).Timeline
}

// Branch is one timeline on an archive's route.
type Branch struct {
	Timeline xlog.Timeline
	Start    xlog.LSN // the switch point; zero for the oldest timeline
}

// History returns the timelines on the archive's route, oldest first. If certain
// is false, no history file was read, and they are only those of the segments.
func (a *Archive) History() (branches []Branch, certain bool) {
	r := a.route.Load()
	for _, b := range r.Ancestry {
		branches = append(branches, Branch(b))
	}
	return branches, r.Certain
}

// Notes returns sentences that tell a user how unusual input was understood, such
// as a renamed file or a missing history file, and what was left out of it.
func (a *Archive) Notes() (notes []string) {
	for _, r := range a.remarks {
		notes = append(notes, r.note())
	}
	return append(notes, a.route.Load().Notes()...)
}

// Segments returns the segments of every timeline, second copies included, in
// order of LSN and then of timeline.
func (a *Archive) Segments() []Segment {
	all := a.route.Load().All
	segments := make([]Segment, len(all))
	for i, s := range all {
		segments[i] = exportSegment(s)
	}
	return segments
}

// SegmentAt returns the segment on the archive's route that holds pos.
func (a *Archive) SegmentAt(pos xlog.LSN) (Segment, bool) {
	if s, ok := a.route.Load().At(pos); ok {
		return exportSegment(s), true
	}
	return Segment{}, false
}

// refresh looks for files that have appeared or gone, and updates the route. In a
// bucket it looks only at the names from about pos on.
func (a *Archive) refresh(pos xlog.LSN) error {
	if a.lister == nil {
		return nil
	}
	a.lister.mu.Lock()
	defer a.lister.mu.Unlock()
	// A history file that could not be read may have been finished since, and that
	// does not change its directory's time.
	if !a.route.Load().Guessed() && a.lister.isCurrent() {
		return nil
	}
	a.store.Relist(a.firstNameToWatch(pos))
	files, err := a.lister.list()
	if err = cmp.Or(a.Err(), err); err != nil {
		return err
	}
	// If no segment is left, keep the old route. A reader then learns from its next
	// read that the file is gone.
	if r, err := a.router.Route(files); err == nil {
		a.route.Store(r)
	}
	return a.Err()
}

// firstNameToWatch returns a name that sorts before all that a follower at pos can need:
// its next segments, the folders that they are in, and the files of later timelines.
func (a *Archive) firstNameToWatch(pos xlog.LSN) string {
	r := a.route.Load()
	if r.Guessed() {
		return "" // the history file that it lacks sorts before the timeline's segments
	}
	const folderDigits = 16
	return r.NameAt(max(a.format.SegmentStart(pos), 1) - 1).String()[:folderDigits]
}
