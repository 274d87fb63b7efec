package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// Listing is the files at or under a directory.
type Listing struct {
	Files      []File
	Dirs       []string // every directory that was listed, the topmost first
	Unsearched []Unsearched
}

// Unsearched is a directory that may hold WAL, but was not listed.
type Unsearched struct {
	Path string
	Why  error
	// Lost says that it could not be read, and lies where a part of the archive might.
	Lost bool
}

// Has reports whether any file is of a kind.
func (l *Listing) Has(kind Kind) bool {
	return slices.ContainsFunc(l.Files, func(f File) bool { return f.Name.Kind == kind })
}

// maxDepth is how many levels of directories are searched. It is enough to find
// archive/STANZA/MAJOR-ID from well above the root of a pgBackRest repository.
const maxDepth = 6

// maxVisits limits how many directories without segments are searched, so that naming
// a home directory by mistake ends quickly.
const maxVisits = 10_000

// The reasons for not searching a directory.
var (
	errTooDeep   = fmt.Errorf("it is more than %d levels down, so it was not searched for WAL: name it to have it read", maxDepth)
	errTooMany   = errors.New("there are too many directories to search for WAL: name the archive itself")
	errSnapshots = errors.New("it holds snapshots of the file system, so it was not searched for WAL")
	// ErrBrokenLink describes a symbolic link whose target does not exist.
	ErrBrokenLink = errors.New("it is a symbolic link to something that is not there")
)

// Find lists every file at or under root, but for those in the directories that the
// server and the backup tools keep for other things than WAL.
func Find(t Tree, root string) (*Listing, error) {
	s := search{tree: t, everywhere: true, seen: map[int64][]fs.FileInfo{}}
	return &s.Listing, s.visit(root, area{walDir: isWALDir(filepath.Base(root))}, 0)
}

// List lists a directory, and the subdirectories for which [IsPrefixDir] holds.
func List(t Tree, dir string) (*Listing, error) {
	s := search{tree: t, seen: map[int64][]fs.FileInfo{}}
	return &s.Listing, s.visit(dir, area{walDir: isWALDir(filepath.Base(dir))}, 0)
}

// search is one walk through the directories under a root.
type search struct {
	Listing
	tree       Tree
	everywhere bool                    // not only in directories for which IsPrefixDir holds
	visits     int                     // to directories without segments
	seen       map[int64][]fs.FileInfo // the directories so far, by modification time
}

// visit lists a directory and those under it. It fails if it cannot list that one.
func (s *search) visit(dir string, a area, depth int) error {
	if s.wasSeen(dir) {
		return nil
	}
	entries, err := s.tree.ReadDir(dir)
	if err != nil {
		return err
	}
	s.Dirs = append(s.Dirs, dir)
	subdirs := s.addFiles(dir, a, entries)
	for _, name := range subdirs {
		path, below := s.tree.Join(dir, name), a.enter(name)
		below.pgBackRest = below.pgBackRest || name == "backup" && s.hasPgBackRestArchive(dir)
		root, _ := CutRoot(dir)
		var why error
		switch {
		case below.pgBackRest && root != "" && s.Has(Segment):
			// In a bucket, searching the base backups would take several requests for each.
		case IsPrefixDir(name) && depth <= maxDepth+1:
			// Without this part of the archive, a great many segments would seem to be missing.
			if err := s.visit(path, below, depth+1); err != nil {
				return partError{err}
			}
		case !s.everywhere, holdsNoWAL(name, subdirs):
		case name == ".zfs", strings.HasPrefix(name, ".snapshot"):
			why = errSnapshots
		case depth >= maxDepth && (depth > maxDepth || !below.walDir):
			why = errTooDeep
		case s.visits > maxVisits:
			why = errTooMany
		default:
			err := s.visit(path, below, depth+1)
			if _, ok := errors.AsType[partError](err); ok {
				return err
			}
			// A directory that is gone was removed during the search, as expired ones are.
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				lost := !below.backups && !below.apart && name != "lost+found"
				s.Unsearched = append(s.Unsearched, Unsearched{path, errUnlisted(err), lost})
			}
		}
		if why != nil {
			s.Unsearched = append(s.Unsearched, Unsearched{Path: path, Why: why})
		}
	}
	return nil
}

// hasPgBackRestArchive reports whether an archive.info has been found under dir/archive.
func (s *search) hasPgBackRestArchive(dir string) bool {
	archive := s.tree.Join(dir, "archive")
	return slices.ContainsFunc(s.Files, func(f File) bool {
		return f.Name.Kind == Ignored && filepath.Base(f.Path) == "archive.info" && Dir(Dir(f.Path)) == Clean(archive)
	})
}

// errUnlisted words a failure to list a directory, without the directory's path.
func errUnlisted(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return fmt.Errorf("the directory cannot be read: %w", err)
}

// partError is the failure to list a directory for which [IsPrefixDir] holds.
type partError struct{ error }

func (e partError) Unwrap() error { return e.error }

// wasSeen reports whether a directory has been listed under another path, as happens
// with a link such as "latest", or with one that leads back up.
func (s *search) wasSeen(dir string) bool {
	info, err := s.tree.Stat(dir)
	if err != nil {
		return false
	}
	key := info.ModTime().UnixNano()
	if slices.ContainsFunc(s.seen[key], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return true
	}
	s.seen[key] = append(s.seen[key], info)
	return false
}

// addFiles adds the files among a directory's entries, and returns the names of the
// subdirectories.
func (s *search) addFiles(dir string, a area, entries []fs.DirEntry) (subdirs []string) {
	var hasSegments, hasWALTar bool
	for _, e := range entries {
		// The directory may be a pg_wal under any name, such as ".".
		a.walDir = a.walDir || e.Name() == "archive_status"
		hasWALTar = hasWALTar || IsWALTar(e.Name())
	}
	s.Files = slices.Grow(s.Files, len(entries))
	for _, e := range entries {
		f, isDir := a.file(s.tree.Join(dir, e.Name()), e.Name()), e.IsDir()
		if f.IsLink = e.Type()&fs.ModeSymlink != 0; f.IsLink && f.Name.Kind != Segment {
			info, err := s.tree.Stat(f.Path)
			isDir = err == nil && info.IsDir()
		}
		switch {
		case isDir:
			subdirs = append(subdirs, e.Name())
		case a.pgBackRest && !a.walDir && f.Name.Kind != Segment && f.Name.Kind != Tar:
			// These are manifests and the server's other files, which may well be encrypted.
		case e.Name() == "page_header_map":
			// pg_probackup compresses this part of a backup in a format that would be reported.
		case hasWALTar && isBaseTar(e.Name()):
			// A base backup that has a pg_wal.tar has no WAL in its much larger base.tar.
		default:
			s.Files = append(s.Files, f)
			hasSegments = hasSegments || f.Name.Kind == Segment
		}
	}
	if !hasSegments {
		s.visits++
	}
	return subdirs
}

// serverDirs are the subdirectories of a data directory that never hold WAL.
var serverDirs = []string{
	"base", "global", "pg_commit_ts", "pg_dynshmem", "pg_logical", "pg_multixact", "pg_notify", "pg_replslot", "pg_serial",
	"pg_snapshots", "pg_stat", "pg_stat_tmp", "pg_subtrans", "pg_tblspc", "pg_twophase", "pg_xact",
}

var tablespaceDir = pattern(`^PG_[\d.]+_\d{9}(/|$)`)

// IsTablespace reports whether a path starts with the directory that a server makes in
// a tablespace.
func IsTablespace(path string) bool { return tablespaceDir().MatchString(path) }

// holdsNoWAL reports whether a directory is one in which the server or a backup tool
// keeps other things. Some of those have a great many files.
func holdsNoWAL(name string, siblings []string) bool {
	switch {
	case name == "archive_status", name == "basebackups_005", IsTablespace(name):
		return true
	case name == "base" && slices.Contains(siblings, barmanDirs[0]):
		return true // Barman leaves the WAL out of its base backups
	case strings.HasPrefix(name, "basebackup") && slices.Contains(siblings, "xlog"):
		return true // and so does PGHoard
	case name == "bundle" && slices.Contains(siblings, "pg_data"):
		return true // pgBackRest joins small data files there
	case slices.Contains(serverDirs, name):
		return slices.ContainsFunc(siblings, isWALDir) || slices.Contains(siblings, "global") && slices.Contains(siblings, "base")
	}
	return false
}
