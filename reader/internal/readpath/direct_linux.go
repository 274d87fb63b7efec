package readpath

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"
)

const errRefused = unsupported("the file system refuses direct I/O (O_DIRECT)")

// directFile bypasses the page cache. The kernel wants the buffer, the offset and
// the length aligned, so other requests are read into bounce and copied.
type directFile struct {
	*file
	mu     sync.Mutex
	bounce []byte
}

func openDirect(path string, _ bool) (File, error) {
	f, err := openUncached(path)
	if err != nil {
		return nil, err
	}
	return &directFile{file: f}, nil
}

func openUncached(path string) (*file, error) {
	f, err := openRegular(path, syscall.O_DIRECT)
	if errors.Is(err, syscall.EINVAL) {
		err = &fs.PathError{Op: "open", Path: path, Err: errRefused}
	}
	return f, err
}

func isAligned(p []byte, off int64) bool {
	return off%alignment == 0 && len(p)%alignment == 0 && misalignment(p) == 0
}

func (f *directFile) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 || len(p) == 0 {
		return f.file.ReadAt(p, off)
	}
	if isAligned(p, off) {
		n, err := f.readAligned(p, off)
		return n, readError(p, n, err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	skip := int(off % alignment)
	length := (skip + len(p) + alignment - 1) &^ (alignment - 1)
	if len(f.bounce) < length {
		f.bounce = Buffer(length)
	}
	n, err := f.readAligned(f.bounce[:length], off-int64(skip))
	n = copy(p, f.bounce[min(skip, n):n])
	return n, readError(p, n, err)
}

func (f *directFile) readAligned(p []byte, off int64) (n int, err error) {
	for more := true; more; {
		var got int
		got, err = f.read(f.f, p[n:], off+int64(n))
		n += got
		// A read returns part of a sector only at the end of the file.
		wholeSectors := got > 0 && got%alignment == 0
		more = err == nil && wholeSectors && f.wantsMore(p, off, n)
	}
	if errors.Is(err, syscall.EINVAL) { // some file systems accept O_DIRECT, and then refuse the read
		err = &fs.PathError{Op: "read", Path: f.f.Name(), Err: errRefused}
	}
	return n, err
}
