package reader

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/xlog"
)

// route is an archive's segments at one moment, and the path through them. It
// never changes.
type route struct {
	all       []Segment // by position, then timeline, the best copy first
	path      []Segment
	histories map[xlog.Timeline]*file
	lineage   layout.Ancestry

	misfits []*file // named for segments that this archive cannot have

	certain bool          // the lineage is the history's own
	guess   string        // a note, if it had to be guessed
	orphan  xlog.Timeline // a newer one, which was passed over since no segment is on its path
}

// newRoute finds the path through the named files and the loose segments.
func (a *Archive) newRoute(files []*file) (*route, error) {
	r := &route{all: slices.Grow(slices.Clone(a.input.loose), len(files)), histories: map[xlog.Timeline]*file{}}
	for _, f := range files {
		switch name := f.Name.Segment; {
		case f.Name.Kind == layout.History:
			if r.histories[name.Timeline] == nil {
				r.histories[name.Timeline] = f
			}
		case f.Name.Kind == layout.Segment && layout.Fits(name, a.format):
			r.all = append(r.all, Segment{
				Path: f.Path, Stored: f.stored(), Timeline: name.Timeline, Start: a.format.StartOf(name), Partial: f.Name.Partial, file: f,
			})
		case f.Name.Kind == layout.Segment:
			r.misfits = append(r.misfits, f)
		}
	}
	slices.SortFunc(r.all, func(x, y Segment) int {
		if x.Start != y.Start {
			return cmp.Compare(x.Start, y.Start)
		}
		return cmp.Or(cmp.Compare(x.Timeline, y.Timeline), a.rank(x)-a.rank(y), strings.Compare(x.Path, y.Path))
	})
	a.trace(r, a.options.Timeline)
	r.path = a.pathAlong(r.lineage, r.all)
	if len(r.path) == 0 && len(r.all) > 0 && a.options.Timeline == 0 && !a.options.OneTimeline {
		// A trial restore has left its history, and the WAL around its switch has expired.
		r.orphan = r.lineage.Newest()
		a.trace(r, slices.MaxFunc(r.all, func(x, y Segment) int { return cmp.Compare(x.Timeline, y.Timeline) }).Timeline)
		r.path = a.pathAlong(r.lineage, r.all)
	}
	if len(r.path) == 0 {
		return nil, fmt.Errorf("%s: it has no segment on timeline %d", a.input.name, r.lineage.Newest())
	}
	if broken := a.input.brokenTar; broken != nil {
		// A reader must meet the fault, and not take it for the end of the WAL.
		start := a.format.SegmentEnd(r.path[len(r.path)-1].Start)
		r.path = append(r.path, Segment{Path: broken.Path, Timeline: r.lineage.At(start), Start: start, file: broken})
	}
	return r, nil
}

// pathAlong picks a segment for each position that has one.
func (a *Archive) pathAlong(lineage layout.Ancestry, all []Segment) []Segment {
	path, shared := all[:0], true // most archives have nothing else, and need no second list
	for rest := all; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Start == rest[0].Start {
			n++
		}
		switch s, ok := a.choose(rest[:n], lineage); {
		case ok && shared && s == all[len(path)]:
			path = path[:len(path)+1]
		case ok && shared:
			path, shared = append(slices.Clip(path), s), false
		case ok:
			path = append(path, s)
		}
		rest = rest[n:]
	}
	return slices.Clip(path)
}

// rank orders the copies of one segment: the lowest is read.
func (a *Archive) rank(s Segment) (rank int) {
	span := a.input.between
	for _, worse := range [...]bool{
		s.loose != nil,
		s.Partial,
		span != nil && s.Path != span.firstPath && s.Path != span.lastPath,
		!s.file.Name.Exact,
	} {
		if rank *= 2; worse {
			rank++
		}
	}
	return rank
}

// choose picks among the files for one position. A timeline's first file repeats
// its parent's WAL up to the switch, so the newest timeline is the one to read.
func (a *Archive) choose(files []Segment, lineage layout.Ancestry) (chosen Segment, ok bool) {
	segmentEnd := a.format.SegmentEnd(files[0].Start)
	for _, s := range files {
		start, end, inLineage := lineage.Span(s.Timeline)
		if !inLineage || start >= segmentEnd || end <= s.Start || s.Timeline == chosen.Timeline {
			continue
		}
		if end < segmentEnd {
			s.limit = end
		}
		chosen, ok = s, true
	}
	return chosen, ok
}

// trace finds the ancestors of a timeline, or of the newest if that is zero.
func (a *Archive) trace(r *route, target xlog.Timeline) {
	r.certain, r.guess = false, ""
	if a.options.OneTimeline {
		r.lineage = layout.Ancestry{{Timeline: max(target, 1)}}
		return
	}
	firsts := r.firsts()
	timelines := slices.Sorted(maps.Keys(firsts))
	if target == 0 {
		target = slices.Max(slices.AppendSeq(append([]xlog.Timeline{1}, timelines...), maps.Keys(r.histories)))
	}
	// The files that were named may be only some of those in their directory.
	for _, f := range a.input.nearby {
		if tli := f.Name.Segment.Timeline; r.histories[tli] == nil && tli <= target {
			r.histories[tli] = f
		}
	}
	var err error
	if r.lineage, err = a.readHistory(r, target); err == nil {
		r.certain = true
		return
	}

	// Take each timeline to be the child of the one before, from its first file on.
	if _, ok := firsts[target]; !ok && a.options.Timeline != 0 {
		timelines = nil
	}
	for _, tli := range slices.Backward(timelines) {
		if tli <= target && (r.lineage == nil || firsts[tli] < r.lineage[0].Start) {
			r.lineage = slices.Insert(r.lineage, 0, layout.Branch{Timeline: tli, Start: firsts[tli]})
		}
	}
	if r.lineage == nil {
		r.lineage = layout.Ancestry{{Timeline: target}}
	}
	r.lineage[0].Start = 0
	if len(r.lineage) > 1 && len(a.input.loose) == 0 || !errors.Is(err, fs.ErrNotExist) {
		r.guess = fmt.Sprintf("%v; each timeline is taken to begin with its first segment", err)
	}
}

// firsts returns where each timeline has its first segment.
func (r *route) firsts() map[xlog.Timeline]xlog.LSN {
	firsts := map[xlog.Timeline]xlog.LSN{}
	for _, s := range slices.Backward(r.all) {
		firsts[s.Timeline] = s.Start
	}
	return firsts
}

type noHistoryError struct{ tli xlog.Timeline }

func (e noHistoryError) Error() string      { return layout.HistoryName(e.tli) + " is missing" }
func (noHistoryError) Is(target error) bool { return target == fs.ErrNotExist }

func (a *Archive) readHistory(r *route, tli xlog.Timeline) (layout.Ancestry, error) {
	f := r.histories[tli]
	switch {
	case tli == 1:
		return layout.Ancestry{{Timeline: 1}}, nil
	case f == nil:
		return nil, noHistoryError{tli}
	}
	text, err := a.readSmall(f, layout.MaxHistorySize)
	if err != nil {
		return nil, inFile(f.Path, err)
	}
	lineage, err := layout.ParseHistory(tli, text)
	if err != nil {
		return nil, inFile(f.Path, fmt.Errorf("it is not a valid history: %w", err))
	}
	return lineage, nil
}

// findStart returns the first page of the path that is not in a recycled file.
func (a *Archive) findStart(path []Segment) (xlog.LSN, error) {
	if span := a.input.between; span != nil {
		return a.format.StartOf(span.first), nil
	}
	for _, s := range path {
		if a.options.ExactNames || !a.isRecycled(s) {
			return s.firstPage(), nil
		}
	}
	return 0, fmt.Errorf("%s: every segment is a recycled file, whose pages are older than its name; give one alone to read those", a.input.name)
}

// isRecycled reports whether a segment's file still holds an older segment. One
// damaged address must not pass for that, so the second page has to agree.
func (a *Archive) isRecycled(s Segment) bool {
	if s.loose != nil {
		return false
	}
	head, _ := a.peek(s.file, a.format.PageSize+xlog.PageHeaderSize)
	first, _ := xlog.ParsePageHeader(head)
	if len(head) <= a.format.PageSize || first.Address >= s.Start || first.Address != a.format.SegmentStart(first.Address) || a.format.CheckPage(&first, first.Address) != nil {
		return false
	}
	if second, _ := xlog.ParsePageHeader(head[a.format.PageSize:]); second.Magic != 0 {
		return second.Address < s.Start
	}
	// The segment was switched on its first page; its first record tells when.
	at := xlog.LongPageHeaderSize + (int(first.Remaining)+7)&^7 + 8
	return at+8 <= a.format.PageSize && xlog.LSN(binary.LittleEndian.Uint64(head[at:])) < first.Address
}
