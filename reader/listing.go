package reader

import (
	"slices"
	"sync"
	"time"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// selection says which of the files in a directory the user wants.
type selection struct {
	target  route.Target
	between *segmentRange // nil for all LSNs
}

// segmentRange is the segments from first to last, both included.
type segmentRange struct{ first, last xlog.SegmentName }

func (r *segmentRange) contains(name xlog.SegmentName) bool {
	return layout.ComparePositions(name, r.first) >= 0 && layout.ComparePositions(name, r.last) <= 0
}

func (s selection) wants(name *layout.Name) bool {
	if name.Kind != layout.Segment {
		return s.between == nil
	}
	if sole, ok := s.target.Sole(); ok && name.Segment.Timeline != sole {
		return false
	}
	return s.between == nil || s.between.contains(name.Segment)
}

// filesOf returns the wanted files of a listing.
func (s selection) filesOf(l *layout.Listing) []*store.File {
	// One allocation serves all the files, of which there may be 100,000.
	all, files := make([]store.File, len(l.Files)), make([]*store.File, 0, len(l.Files))
	for i := range l.Files {
		if s.wants(&l.Files[i].Name) {
			all[i].File = l.Files[i]
			files = append(files, &all[i])
		}
	}
	return files
}

// finder lists the archive that a directory stands for.
type finder func(t layout.Tree, dir string) (*layout.Listing, error)

// findAsWaldump looks where pg_waldump does: in dir, and then in dir/pg_wal.
func findAsWaldump(t layout.Tree, dir string) (*layout.Listing, error) {
	l, err := layout.List(t, dir)
	if err == nil && !l.Has(layout.Segment) {
		if below, err := layout.List(t, t.Join(dir, "pg_wal")); err == nil {
			return below, nil
		}
	}
	return l, err
}

// lister lists an archive's directories: once to open it, and again whenever a
// follower waits for more WAL.
type lister struct {
	tree       store.Tree
	dir        string
	find       finder
	wanted     selection
	exactNames bool // Options.ExactNames

	mu         sync.Mutex // once the archive is open, held around list and isCurrent
	listedAt   time.Time  // when the last listing began
	listedDirs []string
}

// list returns the wanted files that are there now.
func (l *lister) list() ([]*store.File, error) {
	began := time.Now()
	listing, err := l.find(l.tree, l.dir)
	if err != nil {
		return nil, err
	}
	l.listedAt, l.listedDirs = began, listing.Dirs
	if l.exactNames {
		top := l.tree.Join(listing.Dirs[0], ".") // cleaned, as Split's results are
		listing.Files = slices.DeleteFunc(listing.Files, func(f layout.File) bool {
			dir, _ := l.tree.Split(f.Path)
			inSubdirectory := len(listing.Dirs) > 1 && dir != top
			return !f.Name.Exact || inSubdirectory
		})
	}
	return l.wanted.filesOf(listing), nil
}

// clockSlack is how far a directory's modification time may be off. File systems
// round it, and a file server has a clock of its own. No listing is trusted for
// longer than this either, in case the clock is off by more.
const clockSlack = 5 * time.Second

// isCurrent reports whether the last listing is recent, and no directory has
// changed since. That saves a follower from listing a large archive at every poll.
func (l *lister) isCurrent() bool {
	if time.Since(l.listedAt) > clockSlack {
		return false
	}
	return !slices.ContainsFunc(l.listedDirs, func(dir string) bool {
		info, err := l.tree.Stat(dir)
		return err != nil || info.ModTime().IsZero() || info.ModTime().After(l.listedAt.Add(-clockSlack))
	})
}
