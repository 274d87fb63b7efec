package layout

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Tree is a file system that can be listed. It joins paths itself, because the
// operating system and an [fs.FS] may use different separators.
type Tree interface {
	ReadDir(dir string) ([]fs.DirEntry, error)
	Stat(path string) (fs.FileInfo, error)
	Join(dir, name string) string
}

// File is the path of a file, and what its name says about it.
type File struct {
	Path string
	Name Name
}

// Listing is the files of one cluster's archive.
type Listing struct {
	Files []File
	Dirs  []string // every directory that was listed, the archive's own first
}

// Has reports whether any file is of a kind.
func (l *Listing) Has(kind Kind) bool {
	return slices.ContainsFunc(l.Files, func(f File) bool { return f.Name.Kind == kind })
}

// SeveralError reports that there is more than one archive under a directory.
// They may be of different clusters, so the user has to choose.
type SeveralError struct {
	Root string
	Dirs []string
}

func (e *SeveralError) Error() string {
	const most = 20
	list := strings.Join(e.Dirs[:min(len(e.Dirs), most)], ", ")
	if len(e.Dirs) > most {
		list += ", ..."
	}
	return fmt.Sprintf("%s holds the WAL of %d clusters or stanzas; name one of: %s", e.Root, len(e.Dirs), list)
}

// maxDepth is how many levels of directories are searched. It is enough to find
// archive/STANZA/MAJOR-ID from well above the root of a pgBackRest repository.
const maxDepth = 6

// maxVisits limits how many directories are searched, so that naming a home
// directory by mistake fails quickly.
const maxVisits = 10_000

// Find lists the one archive at or under root. If no file there is named like a
// segment, it lists root itself, which may hold tars or renamed WAL.
func Find(t Tree, root string) (*Listing, error) {
	// Base backups are searched only if there is no WAL elsewhere. Each has a
	// pg_wal of its own, which would otherwise count as a second archive.
	var s search
	for _, withBackups := range []bool{false, true} {
		s = search{tree: t, withBackups: withBackups}
		if err := s.visit(root, 0); err != nil {
			return nil, err
		}
		if len(s.found) > 0 || s.top.Has(Tar) {
			break
		}
	}
	switch {
	case len(s.found) == 1:
		return s.found[0], nil
	case len(s.found) > 1:
		several := &SeveralError{Root: root}
		for _, l := range s.found {
			several.Dirs = append(several.Dirs, l.Dirs[0])
		}
		return nil, several
	case s.denied != nil && !s.top.Has(Tar):
		return nil, s.denied
	}
	return s.top, nil
}

// search is one walk through the directories under a root.
type search struct {
	tree        Tree
	withBackups bool // also enter the directories that hold base backups
	visits      int
	top         *Listing   // of the root
	found       []*Listing // of each directory that has segments
	denied      error      // the first directory below the root that could not be read
}

func (s *search) visit(dir string, depth int) error {
	if s.visits++; s.visits > maxVisits {
		return fmt.Errorf("%s has too many directories to search for WAL: name the archive itself", s.top.Dirs[0])
	}
	l := new(Listing)
	subdirs, err := l.add(s.tree, dir)
	if err != nil {
		// A directory that cannot be read is passed over, unless it is the root or
		// a part of an archive. Then segments would seem to be missing.
		if depth == 0 || len(l.Dirs) > 0 {
			return err
		}
		if s.denied == nil {
			s.denied = err
		}
		return nil
	}
	if depth == 0 {
		s.top = l
	}
	if !l.Has(Segment) && slices.Contains(subdirs, "wals") { // the directory of a Barman server
		l = &Listing{Dirs: []string{dir}}
		for _, name := range barmanDirs {
			if slices.Contains(subdirs, name) {
				if _, err := l.add(s.tree, s.tree.Join(dir, name)); err != nil {
					return err
				}
			}
		}
	}
	if l.Has(Segment) {
		s.found = append(s.found, l)
		return nil
	}
	// In a data directory, no other subdirectory needs to be searched.
	for _, name := range []string{"pg_wal", "pg_xlog"} {
		if slices.Contains(subdirs, name) {
			return s.visit(s.tree.Join(dir, name), depth+1)
		}
	}
	for _, name := range subdirs {
		if depth < maxDepth && (s.withBackups || !holdsBackups(name)) {
			if err := s.visit(s.tree.Join(dir, name), depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// holdsBackups reports whether a backup tool keeps base backups, or the files
// that it rejected, in a directory of this name.
func holdsBackups(name string) bool {
	return slices.Contains([]string{"backup", "backups", "base", "basebackups_005", "errors"}, name)
}

// List lists a directory, and the subdirectories for which [IsPrefixDir] holds.
func List(t Tree, dir string) (*Listing, error) {
	l := new(Listing)
	_, err := l.add(t, dir)
	return l, err
}

// add lists a directory as [List] does, and returns its other subdirectories.
func (l *Listing) add(t Tree, dir string) (subdirs []string, err error) {
	entries, err := t.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l.Dirs = append(l.Dirs, dir)
	l.Files = slices.Grow(l.Files, len(entries))
	for _, e := range entries {
		name, path, isDir := Parse(e.Name()), t.Join(dir, e.Name()), e.IsDir()
		if name.Kind == Unknown && e.Type()&fs.ModeSymlink != 0 {
			info, err := t.Stat(path)
			isDir = err == nil && info.IsDir()
		}
		switch {
		case name.Kind == Ignored:
		case !isDir:
			l.Files = append(l.Files, File{path, name})
		case IsPrefixDir(e.Name()):
			if _, err := l.add(t, path); err != nil {
				return nil, err
			}
		default:
			subdirs = append(subdirs, e.Name())
		}
	}
	return subdirs, nil
}

// ArchiveDirOf returns the directory of the archive that a segment belongs to.
// The segment's path must be written with slashes, as it is in a tar.
func ArchiveDirOf(segment string) string {
	dir := path.Dir(segment)
	if IsPrefixDir(path.Base(dir)) {
		dir = path.Dir(dir)
	}
	if slices.Contains(barmanDirs[:], path.Base(dir)) {
		dir = path.Dir(dir)
	}
	return dir
}

// barmanDirs are Barman's archive, and the two directories in which segments wait
// until Barman moves them there.
var barmanDirs = [...]string{"wals", "streaming", "incoming"}
