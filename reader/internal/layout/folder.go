package layout

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// This file has what the directories in a file's path say about the file.

// File is the path of a file, and what its name and its place say about it.
type File struct {
	Path string
	Name Name
	// InWALDir says that it is in the pg_wal of a server or of a base backup. Unlike
	// an archived segment, it may be recycled or only partly written.
	InWALDir bool
	// Aside says that it is kept apart from the archive: with the base backups, among
	// the files that Barman has rejected, or in a hidden directory.
	Aside  bool
	IsLink bool
}

// FileAt returns the File for a path that the user named.
func FileAt(name string) File {
	slashed := filepath.ToSlash(name)
	return File{Path: name, Name: Parse(path.Base(slashed)), InWALDir: isWALDir(path.Base(path.Dir(slashed)))}
}

// Member returns the File for a member of a tar.
func Member(tarPath, name string) File {
	name = path.Clean("/" + name)
	dirs, base := path.Split(name)
	a := area{walDir: IsWALTar(filepath.Base(tarPath))}
	for dir := range strings.FieldsFuncSeq(dirs, func(r rune) bool { return r == '/' }) {
		a = a.enter(dir)
	}
	return a.file(tarPath+name, base)
}

// area is what the directories from an operand down to a file have said so far.
type area struct {
	walDir  bool // the last one is a pg_wal
	backups bool // one of them is named as a place for base backups
	apart   bool // one of them is hidden, or has the files that Barman rejected
	// pgBackRest says that one of them is where pgBackRest keeps its base backups.
	pgBackRest bool
}

func (a area) enter(dir string) area {
	return area{
		walDir:  isWALDir(dir),
		backups: a.backups || dir == "backup" || dir == "backups" || dir == "base",
		apart:   a.apart || dir == "errors" || strings.HasPrefix(dir, "."),

		pgBackRest: a.pgBackRest,
	}
}

func (a area) file(path, name string) File {
	f := File{Path: path, Name: Parse(name), InWALDir: a.walDir}
	// People keep their archives under "backup" too, so that name alone proves nothing.
	ofBaseBackup := a.backups && a.walDir || f.Name.Kind == Tar && (a.backups || isBaseTar(name))
	f.Aside = a.apart || ofBaseBackup
	return f
}

func isWALDir(name string) bool { return name == "pg_wal" || name == "pg_xlog" }

// IsWALTar reports whether a name is the one that pg_basebackup gives to its tar of WAL.
func IsWALTar(name string) bool { return strings.HasPrefix(name, "pg_wal.tar") }

func isBaseTar(name string) bool { return strings.HasPrefix(name, "base.tar") }

var relationPath = pattern(`(^|/)(global|base/\d+|PG_[^/]+/\d+)/[^/]+$`)

// IsRelation reports whether a member of a tar is among a cluster's data files.
func IsRelation(member string) bool { return relationPath().MatchString(member) }

// barmanDirs are Barman's archive, and the two directories in which segments wait
// until Barman moves them there. barman get-wal looks in them in this order.
var barmanDirs = []string{"wals", "incoming", "streaming"}

func slashedDir(name string) string { return filepath.ToSlash(Dir(name)) }

// parentOf returns a file's directory, or the one above if [IsPrefixDir] holds for it.
func parentOf(file string) (dir, prefix string) {
	dir = slashedDir(file)
	if name := path.Base(dir); IsPrefixDir(name) {
		return slashedDir(dir), name
	}
	return dir, ""
}

// Folder returns the directory of the archive, or of the part of it, that the file is
// in, with slashes. The directories of one Barman server count as one.
func (f *File) Folder() string {
	dir, _ := parentOf(f.Path)
	if slices.Contains(barmanDirs, path.Base(dir)) {
		return slashedDir(dir)
	}
	return dir
}

// SearchOrder is zero for a file in an archive, and higher the later Barman would come
// to the directory in which the file waits.
func (f *File) SearchOrder() int {
	dir, _ := parentOf(f.Path)
	return max(0, slices.Index(barmanDirs, path.Base(dir)))
}

var majorAndID = pattern(`^(9\.\d|\d\d)-\d+$`)

// IsWithinStanza reports whether a directory is named like those that pgBackRest makes
// under a stanza's own.
func IsWithinStanza(name string) bool { return IsPrefixDir(name) || majorAndID().MatchString(name) }

// Stanza returns the name under which pgBackRest or Barman keeps the file, or "". Two
// such names are two archives even if the cluster is the same, as after a clone.
func (f *File) Stanza() string {
	dir, prefix := parentOf(f.Path)
	switch above, name := path.Base(path.Dir(dir)), path.Base(dir); {
	case prefix == "" && f.Name.Kind != History:
	case name == barmanDirs[0]:
		return above
	case majorAndID().MatchString(name):
		return above + "/" + name
	}
	return ""
}

// IsMisplaced reports whether a segment is in a repository of pgBackRest or Barman,
// but where that tool does not look for it, or without the checksum that it expects.
func (f *File) IsMisplaced() bool {
	dir, prefix := parentOf(f.Path)
	if prefix != "" && !strings.EqualFold(prefix, filepath.Base(f.Path)[:len(prefix)]) {
		return true
	}
	// pgBackRest needs both the directory and the checksum.
	return (prefix == "") != (f.Name.SHA1 == "") && majorAndID().MatchString(path.Base(dir))
}

// HistoryDirs returns the other directories in which a backup tool keeps the history
// files for a directory of segments, given the parent and the name of that directory.
func HistoryDirs(t Tree, parent, name string) []string {
	switch {
	case IsPrefixDir(name):
		return []string{parent}
	case name == "xlog": // PGHoard's
		return []string{t.Join(parent, "timeline")}
	}
	return nil
}

// SeveralError reports that the input has the WAL of more than one cluster or stanza,
// so that the user has to choose.
type SeveralError struct {
	Root string
	Dirs []string // one for each
}

func (e *SeveralError) Error() string {
	const most = 20
	list := strings.Join(e.Dirs[:min(len(e.Dirs), most)], ", ")
	if len(e.Dirs) > most {
		list += ", ..."
	}
	return fmt.Sprintf("%s holds the WAL of %d clusters or stanzas; name one of: %s", e.Root, len(e.Dirs), list)
}
