// Package readpath reads a file by one of several read methods: pread, lseek and
// read, mmap, direct I/O, or io_uring. A [Queue] keeps several reads in flight.
//
// The methods exist to be compared, so none of them buffers or reads ahead. Each
// request costs one read call, or one copy, into the caller's buffer.
package readpath

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
)

// File is a regular file open for reading. ReadAt may be called from several
// goroutines at once, but not during Close.
type File interface {
	// ReadAt returns what there is and io.EOF where the file has no more. A
	// mapping ends at Size; open the file again to see what was added since.
	io.ReaderAt
	io.Closer
	// Size returns the length that the file had when it was opened.
	Size() int64
}

// ErrNotRegular refuses a directory, a FIFO, a socket or a device.
var ErrNotRegular = errors.New("not a regular file")

// Open opens a regular file. If the system or the file system lacks the method,
// the error matches [errors.ErrUnsupported]. Open never falls back on another
// method, because that would falsify a benchmark.
func Open(path string, m Method) (File, error) {
	// Check the type first, since merely opening a FIFO or a device has effects.
	// If Stat fails, the open below fails too, and its error is the one returned.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	open := m.spec().open
	if open == nil {
		return nil, fmt.Errorf("open %s: unknown read method %d", path, m)
	}
	return open(path, m&NoReadahead == 0)
}

func openPread(path string, readahead bool) (File, error) {
	f, err := openBuffered(path, readahead)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func openSeek(path string, readahead bool) (File, error) {
	f, err := openBuffered(path, readahead)
	if err != nil {
		return nil, err
	}
	return &seekFile{file: f}, nil
}

func openBuffered(path string, readahead bool) (*file, error) {
	f, err := openRegular(path, 0)
	if err != nil || readahead {
		return f, err
	}
	if err := f.disableReadahead(); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// unsupported is an error that matches [errors.ErrUnsupported], but has a
// message of its own.
type unsupported string

func (u unsupported) Error() string      { return string(u) }
func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// file reads at an offset.
type file struct {
	f    *os.File
	info fs.FileInfo
	read func(f *os.File, p []byte, off int64) (int, error) // pread, or the same through io_uring
}

func openRegular(path string, flags int) (*file, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|nonblock|flags, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &file{f: f, info: info, read: pread}, nil
}

func (f *file) Size() int64  { return f.info.Size() }
func (f *file) Close() error { return f.f.Close() }

func (f *file) ReadAt(p []byte, off int64) (n int, err error) {
	for more := len(p) > 0; more; {
		var got int
		got, err = f.read(f.f, p[n:], off+int64(n))
		n += got
		more = err == nil && got > 0 && f.wantsMore(p, off, n)
	}
	return n, readError(p, n, err)
}

// wantsMore reports whether to call again after n bytes of a request. A short
// read at the known end needs no second call to confirm it, but network and
// FUSE file systems may also stop short in the middle.
func (f *file) wantsMore(p []byte, off int64, n int) bool {
	return n < len(p) && off+int64(n) < f.Size()
}

// readError returns the error that [io.ReaderAt] requires after n bytes of p.
func readError(p []byte, n int, err error) error {
	if err == nil && n < len(p) {
		return io.EOF
	}
	return err
}

// seekFile reads with lseek, then read.
type seekFile struct {
	*file
	mu sync.Mutex // a descriptor has one file position, so reads take turns
}

func (f *seekFile) ReadAt(p []byte, off int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err = f.f.Seek(off, io.SeekStart); err != nil {
		return 0, err
	}
	for more := len(p) > 0; more; {
		var got int
		got, err = f.f.Read(p[n:])
		n += got
		more = err == nil && f.wantsMore(p, off, n)
	}
	return n, readError(p, n, err)
}
