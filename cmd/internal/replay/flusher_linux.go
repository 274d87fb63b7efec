package replay

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"
)

// alignedBuffer returns memory that O_DIRECT accepts.
func alignedBuffer(size int64) []byte {
	page := int64(os.Getpagesize())
	b := make([]byte, size+page)
	skip := page - int64(uintptr(unsafe.Pointer(&b[0]))%uintptr(page))
	return b[skip:][:size]
}

// openFlusher makes a temporary file in dir, and unlinks it at once.
func openFlusher(dir string, m WriteMethod, size int64) (flusher, error) {
	plain, err := os.CreateTemp(dir, "walsift-write-")
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	flags := map[WriteMethod]int{writeDsync: unix.O_DSYNC, writeDirect: unix.O_DIRECT}[m]
	f, err := os.OpenFile(plain.Name(), os.O_RDWR|flags, 0)
	if err = errors.Join(refusal(m, err), os.Remove(plain.Name())); err == nil {
		err = preallocate(plain, size)
	}

	var data []byte
	switch {
	case err != nil:
	case m == writeDirect: // or each write would first have to drop a cached page
		err = unix.Fadvise(int(plain.Fd()), 0, 0, unix.FADV_DONTNEED)
	case m == writeMmap:
		data, err = unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
		err = refusal(m, os.NewSyscallError("mmap", err))
	}
	switch {
	case err != nil:
		_ = f.Close() // it may be nil, and has no name
		return nil, err
	case m == writeMmap:
		return &mappedFlusher{data: data, low: len(data)}, f.Close()
	}
	return fileFlusher{f, m}, nil
}

// refusal marks the errors by which a file system turns a method down.
func refusal(m WriteMethod, err error) error {
	if m == writeDirect && errors.Is(err, unix.EINVAL) || m == writeMmap && errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

// preallocate writes zeros, as PostgreSQL does in a new segment: the first write
// to a block costs more than later ones. It writes a page at a time, since larger
// writes make the kernel cache larger units, all of which a flush would then dirty.
func preallocate(f *os.File, size int64) error {
	zeros := make([]byte, os.Getpagesize())
	for ; size > 0; size -= int64(len(zeros)) {
		if _, err := f.Write(zeros); err != nil {
			return err
		}
	}
	return f.Sync()
}

type fileFlusher struct {
	*os.File
	method WriteMethod
}

func (f fileFlusher) write(p []byte, offset int64) error {
	_, err := f.WriteAt(p, offset)
	return refusal(f.method, err)
}

func (f fileFlusher) sync() error {
	switch f.method {
	case writeDsync:
		return nil
	case writeFsync:
		return f.Sync()
	}
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(f.Fd())))
}

type mappedFlusher struct {
	data      []byte
	low, high int // the offsets between which it is dirty
}

func (f *mappedFlusher) write(p []byte, offset int64) (err error) {
	// A file system that copies on write can run out of room here, and says so by SIGBUS.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the mapped file could not be written: %v", r)
		}
	}()
	f.low, f.high = min(f.low, int(offset)), max(f.high, int(offset)+copy(f.data[offset:], p))
	return nil
}

func (f *mappedFlusher) sync() error {
	dirty := f.data[f.low-f.low%os.Getpagesize() : f.high]
	f.low, f.high = len(f.data), 0
	return os.NewSyscallError("msync", unix.Msync(dirty, unix.MS_SYNC))
}

func (f *mappedFlusher) Close() error { return unix.Munmap(f.data) }
