package reader

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/reader/internal/survey"
	"github.com/walsift/walsift/xlog"
)

// This file tells the WAL of one cluster from that of another.

// folder is the segments in one directory, or in one directory of a tar.
type folder struct {
	path     string // with slashes
	segments []*store.File
	stanza   string
	format   xlog.Format // zero if no segment tells it
}

// cluster is folders that make one archive.
type cluster struct {
	folders []*folder
	stanza  string
	format  xlog.Format
}

// separateClusters refuses directories and tars that hold several clusters' WAL. Files
// that were named one by one are not checked, since a reader reports a foreign one.
func (in *input) separateClusters() error {
	byOperand, count := make([][]*folder, len(in.operands)), 0
	for i, op := range in.operands {
		if !op.isFile {
			byOperand[i] = foldersOf(op.files)
			count += len(byOperand[i])
		}
	}
	var all []*folder
	for i, folders := range byOperand {
		for _, f := range folders {
			if count > 1 {
				f.format, _ = survey.ElectFormat(in.store, f.segments)
			}
		}
		clusters := clustersOf(folders)
		if len(clusters) == 0 {
			continue
		}
		op, own := in.operands[i], outermost(clusters)
		switch {
		case own == nil && op.source == nil:
			return fmt.Errorf("%w, once it is unpacked", errSeveral(op.path, clusters))
		case own == nil:
			return errSeveral(op.path, clusters)
		}
		in.keepOnly(op, own, clusters)
		all = append(all, own.folders...)
	}
	for _, f := range all {
		f.stanza = "" // the user has named each, so two repositories of one cluster may meet
	}
	if clusters := clustersOf(all); len(clusters) > 1 {
		return errSeveral("the input", clusters)
	}
	return nil
}

func foldersOf(files []*store.File) (folders []*folder) {
	byPath := map[string]*folder{}
	var lastDir string
	var current *folder
	for _, f := range files {
		if !f.IsSegment() {
			continue
		}
		// Neighbours are nearly always in one directory, which saves working out the folder.
		if dir, _ := filepath.Split(f.Path); current == nil || dir != lastDir {
			name := f.Folder()
			if lastDir, current = dir, byPath[name]; current == nil {
				current = &folder{path: name}
				byPath[name], folders = current, append(folders, current)
			}
			current.stanza = cmp.Or(current.stanza, f.Stanza())
		}
		current.segments = append(current.segments, f)
	}
	return folders
}

// clustersOf groups folders. One that says nothing of its cluster, as when it is
// encrypted, joins the first group, and its files are reported when they are read.
func clustersOf(folders []*folder) (clusters []*cluster) {
	var unknown xlog.Format
	anyKnown := slices.ContainsFunc(folders, func(f *folder) bool { return f.format != unknown })
	for _, f := range folders {
		i := slices.IndexFunc(clusters, func(c *cluster) bool {
			sameStanza := c.stanza == f.stanza || c.stanza == "" || f.stanza == ""
			sameFormat := c.format == f.format || c.format == unknown || f.format == unknown
			// Where nothing can be read, a name that comes twice is the only sign of two clusters.
			return sameStanza && sameFormat && (anyKnown || c.folders[0].segments[0].Name.Segment != f.segments[0].Name.Segment)
		})
		if i < 0 {
			i, clusters = len(clusters), append(clusters, new(cluster))
		}
		c := clusters[i]
		c.folders, c.stanza, c.format = append(c.folders, f), cmp.Or(c.stanza, f.stanza), cmp.Or(c.format, f.format)
	}
	return clusters
}

// outermost returns the cluster that has the others in its subdirectories, or nil. It is
// the one that was meant, for there is no other way to name it.
func outermost(clusters []*cluster) *cluster {
	if len(clusters) == 1 {
		return clusters[0]
	}
	for _, c := range clusters {
		for _, f := range c.folders {
			home := f.path
			if name := path.Base(home); name == "pg_wal" || name == "pg_xlog" {
				home = filepath.ToSlash(layout.Dir(home))
			}
			isOutside := func(other *folder) bool {
				return other.path == home || home != "." && !strings.HasPrefix(other.path, home+"/")
			}
			if !slices.ContainsFunc(clusters, func(other *cluster) bool { return other != c && slices.ContainsFunc(other.folders, isOutside) }) {
				return c
			}
		}
	}
	return nil
}

// keepOnly takes the files of other clusters and stanzas out of an operand.
func (in *input) keepOnly(op *operand, own *cluster, clusters []*cluster) {
	leaveOut := func(folder string) {
		if !in.otherFolders[folder] {
			in.otherFolders[folder] = true
			in.remarks.add(FindingSkipped, 0, layout.Clean(folder), "it belongs to another cluster or stanza, and is read only if you name it alone")
		}
	}
	for _, c := range clusters {
		for _, f := range c.folders {
			if c != own {
				leaveOut(f.path)
			}
		}
	}
	for _, f := range op.files {
		if f.Name.Kind != layout.History || own.stanza == "" {
			continue
		}
		if stanza := f.Stanza(); stanza != "" && stanza != own.stanza {
			leaveOut(f.Folder()) // all its segments have expired
		}
	}
	if len(in.otherFolders) > 0 {
		isOther := func(f *store.File) bool { return in.otherFolders[f.Folder()] }
		op.files, in.nearbyHistories = slices.DeleteFunc(op.files, isOther), slices.DeleteFunc(in.nearbyHistories, isOther)
	}
}

func errSeveral(root string, clusters []*cluster) error {
	several := &layout.SeveralError{Root: root}
	for _, c := range clusters {
		first := c.folders[0]
		name := layout.Clean(first.path)
		if more := len(c.folders) - 1; more > 0 {
			name += fmt.Sprintf(" (with %d more of the same cluster, up to %s)", more, layout.Clean(c.folders[more].path))
		}
		several.Dirs = append(several.Dirs, name)
	}
	return several
}

// otherCluster returns the format that a segment's first page declares, if that shows
// it to be the work of another cluster.
func otherCluster(st *store.Store, own xlog.Format, s route.Segment) (xlog.Format, bool) {
	if s.Loose != nil || own.SystemID == 0 {
		return xlog.Format{}, false
	}
	if format, _, err := survey.FirstPage(st, s.File); err == nil && format.SystemID != own.SystemID {
		return format, true
	}
	return xlog.Format{}, false
}

// describeOtherCluster says whose a file is, and how to read the WAL that it begins.
func describeOtherCluster(own, other xlog.Format, s route.Segment) string {
	whose := "another cluster"
	if other.Version != own.Version {
		whose += fmt.Sprintf(", of PostgreSQL %v", other.Version)
	}
	return fmt.Sprintf("the file is from %s: its system identifier is %d, not %d; to read that cluster's WAL, give --start %v --timeline %d, or move it to a directory of its own",
		whose, other.SystemID, own.SystemID, other.StartOf(s.Name.Segment), s.Timeline)
}
