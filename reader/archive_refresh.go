package reader

import (
	"slices"
	"time"

	"github.com/walsift/walsift/reader/internal/layout"
)

// listed remembers a listing well enough to tell that it still holds.
type listed struct {
	at   time.Time
	dirs []string
}

// clockSlack covers coarse directory times, and a file server's clock.
const clockSlack = 5 * time.Second

func (a *Archive) addListing(list func() (*layout.Listing, error)) error {
	a.input.list = list
	files, err := a.list()
	a.input.files = files
	return err
}

func (a *Archive) list() ([]*file, error) {
	began := time.Now()
	l, err := a.input.list()
	if err != nil {
		return nil, err
	}
	a.input.listed = listed{at: began, dirs: l.Dirs}
	if a.options.ExactNames {
		l.Files = slices.DeleteFunc(l.Files, func(f layout.File) bool {
			dir, _ := a.tree.Split(f.Path)
			return !f.Name.Exact || len(l.Dirs) > 1 && dir != a.tree.Join(l.Dirs[0], ".")
		})
	}
	return a.filesOf(l), nil
}

// filesOf returns the files of a listing that the archive was opened for.
func (a *Archive) filesOf(l *layout.Listing) []*file {
	all, files := make([]file, len(l.Files)), make([]*file, 0, len(l.Files))
	for i, f := range l.Files {
		name, isSegment := f.Name.Segment, f.Name.Kind == layout.Segment
		if a.options.OneTimeline && isSegment && name.Timeline != max(a.options.Timeline, 1) {
			continue
		}
		if span := a.input.between; span != nil && (!isSegment || layout.ComparePositions(name, span.first) < 0 || layout.ComparePositions(name, span.last) > 0) {
			continue
		}
		all[i].File = f
		files = append(files, &all[i])
	}
	return files
}

// refresh looks for files that have appeared or gone since the last listing.
func (a *Archive) refresh() error {
	if a.input.list == nil {
		return nil
	}
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	if a.isCurrent() {
		return nil
	}
	files, err := a.list()
	if err != nil {
		return err
	}
	// With no segment left there is no path, and the old one fails where it is read.
	if r, err := a.newRoute(files); err == nil {
		a.route.Store(r)
	}
	return nil
}

// isCurrent reports that no directory has changed since a recent listing, which
// spares a follower from listing a large archive at every poll.
func (a *Archive) isCurrent() bool {
	last := a.input.listed
	if time.Since(last.at) > clockSlack || a.route.Load().guess != "" {
		return false
	}
	return !slices.ContainsFunc(last.dirs, func(dir string) bool {
		info, err := a.tree.Stat(dir)
		return err != nil || info.ModTime().IsZero() || info.ModTime().After(last.at.Add(-clockSlack))
	})
}
