package s3

import (
	"io"
	"io/fs"
	"strings"
	"time"
)

// entry is an object or a directory, as a listing gave it. It never changes.
type entry struct {
	name     string
	isDir    bool
	size     int64
	modified time.Time // zero for a directory
	etag     string
}

func (e *entry) Name() string               { return e.name }
func (e *entry) IsDir() bool                { return e.isDir }
func (e *entry) Size() int64                { return e.size }
func (e *entry) ModTime() time.Time         { return e.modified }
func (e *entry) Type() fs.FileMode          { return e.Mode().Type() }
func (e *entry) Info() (fs.FileInfo, error) { return e, nil }
func (e *entry) Sys() any                   { return nil }

func (e *entry) Mode() fs.FileMode {
	if e.isDir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

// A key such as wal//SEG has a part that no path can have. So that its objects are not
// lost, such a part goes by another name.
var oddParts = [...]struct{ inKey, inPath string }{{"", "%2F"}, {".", "%2E"}, {"..", "%2E%2E"}}

func nameOf(part string) string {
	for _, odd := range oddParts {
		if part == odd.inKey {
			return odd.inPath
		}
	}
	return part
}

func keyOf(path string) string {
	parts := strings.Split(path, "/")
	for i := range parts {
		for _, odd := range oddParts {
			if parts[i] == odd.inPath {
				parts[i] = odd.inKey
			}
		}
	}
	return strings.Join(parts, "/")
}

// prefixOf returns what the keys in a directory begin with.
func prefixOf(dir string) string {
	if dir == "." {
		return ""
	}
	return keyOf(dir) + "/"
}

// openDirectory is what Open returns for a directory.
type openDirectory struct {
	fsys  *FS
	path  string
	entry *entry
	rest  []fs.DirEntry // nil before the first ReadDir
}

func (d *openDirectory) Stat() (fs.FileInfo, error) { return d.entry, nil }
func (d *openDirectory) Close() error               { return nil }

func (d *openDirectory) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: fs.ErrInvalid}
}

func (d *openDirectory) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if d.rest == nil {
		if d.rest, err = d.fsys.ReadDir(d.path); err != nil {
			return nil, err
		}
	}
	if n > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.rest) {
		n = len(d.rest)
	}
	entries, d.rest = d.rest[:n:n], d.rest[n:]
	return entries, nil
}
