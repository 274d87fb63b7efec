package readpath

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/exp/mmap"
)

var (
	errShrunk   = errors.New("the file shrank while it was mapped")
	errFault    = errors.New("a mapped page could not be read")
	errReplaced = errors.New("the file was replaced while it was being mapped")
)

// mappedFile copies out of a mapping. It keeps a descriptor too, so that it can
// ask for the file's length even after the file was renamed or removed.
type mappedFile struct {
	f    *os.File
	data mapping
}

type mapping interface {
	io.ReaderAt
	io.Closer
	Len() int
}

func openMapped(path string, readahead bool) (File, error) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		// Package mmap would quietly use pread.
		return nil, &fs.PathError{Op: "open", Path: path, Err: unsupported("mmap is not supported on " + runtime.GOOS)}
	}
	f, err := openRegular(path, 0)
	if err != nil {
		return nil, err
	}
	var data mapping
	if readahead {
		data, err = mmap.Open(path)
	} else {
		data, err = mapWithoutReadahead(f)
	}
	if err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "mmap", Path: path, Err: err}
	}
	m := &mappedFile{f: f.f, data: data}
	if info, err := os.Stat(path); err == nil && !os.SameFile(info, f.info) {
		_ = m.Close()
		return nil, &fs.PathError{Op: "mmap", Path: path, Err: errReplaced}
	}
	return m, nil
}

func (m *mappedFile) Size() int64  { return int64(m.data.Len()) }
func (m *mappedFile) Close() error { return errors.Join(m.data.Close(), m.f.Close()) }

func (m *mappedFile) ReadAt(p []byte, off int64) (int, error) {
	if off >= m.Size() {
		return 0, readError(p, 0, nil)
	}
	n, err := m.copyAt(p, off)
	// If the file has been truncated, memory pages past its new end cause a fault,
	// but the rest of the page that holds the end reads as zeros. So the length
	// needs checking only after a fault, or after a copy that ends in a zero.
	if errors.Is(err, errFault) || n > 0 && p[n-1] == 0 {
		info, statErr := m.f.Stat()
		if statErr != nil {
			return 0, statErr
		}
		if info.Size() < min(off+int64(len(p)), m.Size()) {
			err = errShrunk
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, &fs.PathError{Op: "read", Path: m.f.Name(), Err: err}
	}
	return n, err
}

// copyAt turns SIGBUS, from a truncated file or a failing device, into errFault.
func (m *mappedFile) copyAt(p []byte, off int64) (n int, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			if _, fault := r.(interface{ Addr() uintptr }); !fault {
				panic(r)
			}
			n, err = 0, errFault
		}
	}()
	return m.data.ReadAt(p, off)
}
