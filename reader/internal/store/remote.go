package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
)

// Failure says that a remote file system did not answer, which tells nothing about the
// WAL. It wraps no error, so that it can never pass for a missing file or for a file's end.
type Failure struct {
	Path  string
	cause error
}

func (f *Failure) Error() string { return f.Path + ": " + f.cause.Error() }

// Is lets a caller recognise the end of its own context.
func (f *Failure) Is(target error) bool {
	return (target == context.Canceled || target == context.DeadlineExceeded) && errors.Is(f.cause, target)
}

// remoteTree is a tree with remote file systems added to it, each under the root of a URL.
// Every error that it returns for them either says that a file is absent, or is a Failure
// and has been recorded as one.
type remoteTree struct {
	Tree
	mounts  map[string]fs.FS
	cache   cache
	failure atomic.Pointer[Failure] // the first
}

// locate returns the file system of a URL, and the name within it. It returns nil for
// any other path.
func (t *remoteTree) locate(path string) (fsys fs.FS, name string) {
	root, _ := layout.CutRoot(path)
	if fsys = t.mounts[root]; fsys == nil || root == "" {
		return nil, ""
	}
	if name = strings.TrimPrefix(layout.Clean(path)[len(root):], "/"); name == "" {
		name = "."
	}
	return fsys, name
}

// judge turns an error of a remote file system into one of the two kinds.
func (t *remoteTree) judge(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok && error(named) == err {
		err = named.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		failure = &Failure{path, err}
	}
	t.failure.CompareAndSwap(nil, failure)
	return failure
}

// err returns the first failure, or nil. No request is begun after one, or a caller that
// passes over errors would wait out the retries for every file.
func (t *remoteTree) err() error {
	if f := t.failure.Load(); f != nil {
		return f
	}
	return nil
}

func (t *remoteTree) ReadDir(dir string) ([]fs.DirEntry, error) {
	fsys, name := t.locate(dir)
	if fsys == nil {
		return t.Tree.ReadDir(dir)
	}
	if err := t.err(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(fsys, name)
	return entries, t.judge("list", dir, err)
}

func (t *remoteTree) Stat(path string) (fs.FileInfo, error) {
	fsys, name := t.locate(path)
	if fsys == nil {
		return t.Tree.Stat(path)
	}
	// What has been fetched already stays readable, so a scan gets as far as the failure.
	if err := t.err(); err != nil {
		if info := t.cache.infoOf(path); info != nil {
			return info, nil
		}
		return nil, err
	}
	info, err := fs.Stat(fsys, name)
	return info, t.judge("stat", path, err)
}

// Open sends no request for a file that has been listed. The first read does.
func (t *remoteTree) Open(path string, m readpath.Method) (readpath.File, error) {
	fsys, name := t.locate(path)
	if fsys == nil {
		return t.Tree.Open(path, m)
	}
	if m != readpath.Pread {
		return nil, fmt.Errorf("object storage has no read method %v, but only pread: %w", m, errors.ErrUnsupported)
	}
	info, err := t.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, &fs.PathError{Op: "open", Path: path, Err: readpath.ErrNotRegular}
	}
	return &remoteFile{tree: t, origin: origin{path, info, fsys, name}}, nil
}

// origin is one version of a remote file, and where to get it.
type origin struct {
	path string
	info fs.FileInfo
	fsys fs.FS
	name string
}

// isSegment reports whether the name has that of a segment in it.
func (o origin) isSegment() bool {
	name := filepath.Base(o.path)
	claim, _ := layout.Claim(name)
	return layout.Parse(name).Kind == layout.Segment || claim.Kind == layout.Segment
}

func (o origin) isSmallTar() bool {
	return o.info.Size() <= maxCachedTar && layout.Parse(filepath.Base(o.path)).Kind == layout.Tar
}

// errShortBody is for a file system that ends a file too soon. Passed on as io.EOF, that
// would look like the end of the WAL.
var errShortBody = errors.New("it was not delivered in full")

// remoteFile reads through the cache.
type remoteFile struct {
	tree *remoteTree
	origin
	begin  sync.Once
	object *object
}

func (f *remoteFile) Size() int64 { return f.info.Size() }

func (f *remoteFile) ReadAt(p []byte, off int64) (int, error) {
	f.begin.Do(func() { f.object = f.tree.cache.acquire(f.origin, f.tree.err() == nil) })
	if f.object == nil {
		return 0, f.tree.err()
	}
	n, err := f.object.readAt(p, off)
	if err != io.EOF {
		err = f.tree.judge("read", f.path, err)
	}
	return n, err
}

func (f *remoteFile) Close() error {
	if f.object != nil {
		f.tree.cache.release(f.object)
		f.object = nil
	}
	return nil
}

// uncached returns the file as a stream that is kept nowhere.
func (f *remoteFile) uncached() readpath.File {
	s := &sequential{restart: func() (io.ReadCloser, error) {
		body, err := f.fsys.Open(f.name)
		return &remoteStream{body, f, f.Size()}, f.tree.judge("open", f.path, err)
	}}
	return section{io.NewSectionReader(s, 0, f.Size()), s}
}

type remoteStream struct {
	io.ReadCloser
	file *remoteFile
	left int64
}

func (s *remoteStream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if s.left -= int64(n); err == io.EOF && s.left <= 0 {
		return n, err
	} else if err == io.EOF {
		err = errShortBody
	}
	return n, s.file.tree.judge("read", s.file.path, err)
}

// Err returns the first [Failure] that any caller has been given, or nil. After one,
// nothing that was concluded from the lack of a file or a record can be trusted.
func (s *Store) Err() error {
	if s.remote == nil {
		return nil
	}
	return s.remote.err()
}

// HasRemote reports whether any file can be remote.
func (s *Store) HasRemote() bool { return s.remote != nil }

// IsRemote reports whether a path is in a remote file system.
func (s *Store) IsRemote(path string) bool {
	if s.remote == nil {
		return false
	}
	fsys, _ := s.remote.locate(path)
	return fsys != nil
}

// originOf returns false if a file is not remote. It records no failure, since the file
// may never be needed.
func (s *Store) originOf(f *File) (origin, bool) {
	if !f.InTree() || f.Err() != nil || !s.IsRemote(f.Path) || s.Err() != nil {
		return origin{}, false
	}
	fsys, name := s.remote.locate(f.Path)
	info, err := fs.Stat(fsys, name)
	return origin{f.Path, info, fsys, name}, err == nil && !info.IsDir()
}

// RemoteSize returns the stored size of a file, and false if the file is not remote.
func (s *Store) RemoteSize(f *File) (int64, bool) {
	if o, ok := s.originOf(f); ok {
		return o.info.Size(), true
	}
	return 0, false
}

// Prefetch begins to fetch a remote file, unless the cache has it, and does not wait.
func (s *Store) Prefetch(f *File) {
	if o, ok := s.originOf(f); ok {
		if object := s.remote.cache.acquire(o, true); object != nil {
			s.remote.cache.release(object)
		}
	}
}

// Relist tells the remote file systems that keep their listings to list again, in each
// directory, the names from this one on.
func (s *Store) Relist(from string) {
	if s.remote == nil {
		return
	}
	for _, fsys := range s.remote.mounts {
		if keeper, ok := fsys.(interface{ Relist(from string) }); ok {
			keeper.Relist(from)
		}
	}
}
