package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
)

// Tree is a file system that an archive lies in.
type Tree interface {
	layout.Tree
	// Split returns the directory of a path, and its last element.
	Split(path string) (dir, name string)
	// Open opens a regular file, to be read by a method.
	Open(path string, m readpath.Method) (readpath.File, error)
}

// OS returns the operating system's own files as a Tree.
func OS() Tree { return osTree{} }

type osTree struct{}

func (osTree) ReadDir(dir string) ([]fs.DirEntry, error) { return os.ReadDir(dir) }
func (osTree) Stat(path string) (fs.FileInfo, error)     { return os.Stat(path) }
func (osTree) Join(dir, name string) string              { return layout.Join(dir, name) }
func (osTree) Split(path string) (dir, name string)      { return layout.Dir(path), filepath.Base(path) }

func (osTree) Open(path string, m readpath.Method) (readpath.File, error) {
	return readpath.Open(path, m)
}

// FS returns an [fs.FS] as a Tree. Its files have no descriptors, so the only read
// method is [readpath.Pread].
func FS(fsys fs.FS) Tree { return fsTree{fsys} }

type fsTree struct{ fsys fs.FS }

func (t fsTree) ReadDir(dir string) ([]fs.DirEntry, error) { return fs.ReadDir(t.fsys, dir) }
func (t fsTree) Stat(path string) (fs.FileInfo, error)     { return fs.Stat(t.fsys, path) }
func (fsTree) Join(dir, name string) string                { return path.Join(dir, name) }
func (fsTree) Split(p string) (dir, name string)           { return path.Dir(p), path.Base(p) }

func (t fsTree) Open(path string, m readpath.Method) (readpath.File, error) {
	if m != readpath.Pread {
		return nil, fmt.Errorf("an fs.FS has no read method %v: %w", m, errors.ErrUnsupported)
	}
	f, err := t.fsys.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if r, ok := f.(io.ReaderAt); ok && err == nil {
		return section{io.NewSectionReader(r, 0, info.Size()), f}, nil
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	// The file can be read only from its start, so going back means opening it again.
	s := &sequential{restart: func() (io.ReadCloser, error) { return t.fsys.Open(path) }}
	return section{io.NewSectionReader(s, 0, info.Size()), s}, nil
}
