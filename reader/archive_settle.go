package reader

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/xlog"
)

// settle works out the format of the files that were gathered, and the path.
func (a *Archive) settle() error {
	files := a.input.files
	a.input.files = nil
	var named, others []*file
	for _, f := range files {
		switch f.Name.Kind {
		case layout.Segment:
			named = append(named, f)
		case layout.Unknown, layout.SetAside:
			others = append(others, f)
		}
	}
	if len(named)+len(others) == 0 {
		return a.noWAL()
	}

	var formatErr error
	if named != nil {
		a.format, formatErr = a.formatOfNamed(named)
	}
	switch {
	case a.options.ExactNames && named == nil:
		return a.noWAL()
	case a.options.ExactNames:
		if others = nil; formatErr != nil {
			return formatErr
		}
	case len(named) == 1 && a.input.between == nil && (formatErr != nil || len(others) == 0 || a.input.whole):
		if others = a.strays(others); formatErr != nil || a.isDoubtful(named[0]) {
			others = slices.Insert(others, 0, named[0])
			files = slices.DeleteFunc(files, (*file).isSegment)
			a.format, a.input.list = xlog.Format{}, nil
		}
	case formatErr != nil:
		// No file has a sound first page; later pages may still tell the format.
		s, err := a.survey(named[0])
		if err != nil {
			return formatErr
		}
		a.format = guessFormat([]*survey{s})
		fallthrough
	case named != nil:
		others = a.strays(others)
	}
	if err := a.addLoose(others); err != nil {
		return err
	}

	r, err := a.newRoute(files)
	if err != nil {
		return err
	}
	a.route.Store(r)
	a.start, err = a.findStart(r.path)
	return err
}

func (a *Archive) noWAL() error {
	if a.options.OneTimeline {
		return fmt.Errorf("%s: it holds no WAL segments of timeline %d", a.input.name, max(a.options.Timeline, 1))
	}
	return fmt.Errorf("%s: it holds no WAL segments", a.input.name)
}

func (a *Archive) formatOfNamed(named []*file) (xlog.Format, error) {
	slices.SortStableFunc(named, func(x, y *file) int {
		return cmp.Or(layout.ComparePositions(x.Name.Segment, y.Name.Segment), cmp.Compare(x.Name.Segment.Timeline, y.Name.Segment.Timeline))
	})
	if a.options.Start != 0 && len(named) > 1 {
		if format, ok := a.formatAtStart(named); ok {
			return format, nil
		}
	}
	if a.options.ExactNames && a.input.between != nil {
		named = named[:1]
	}
	return a.electFormat(named)
}

// isDoubtful reports whether the only segment file there is should be placed by
// its pages rather than by its name.
func (a *Archive) isDoubtful(f *file) bool {
	_, at, err := a.probe(f)
	return err != nil || !layout.Fits(f.Name.Segment, a.format) || at != a.format.StartOf(f.Name.Segment)
}

// strays picks the files with no segment name that count beside those that have
// one. In a directory, that is only what opens with a page, and was not plainly
// set aside.
func (a *Archive) strays(others []*file) []*file {
	const mostProbes = 32
	if !a.input.whole {
		return others
	}
	others = slices.DeleteFunc(others, func(f *file) bool { return f.Name.Kind == layout.SetAside })
	return slices.DeleteFunc(others[:min(len(others), mostProbes)], func(f *file) bool {
		head, _ := a.peek(f, xlog.LongPageHeaderSize)
		_, isWAL := pageHeaderOf(head)
		return !isWAL
	})
}
