package readpath

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file is the kernel's interface to io_uring, as far as reads need it. The layouts
// and the constants are those of linux/io_uring.h.

const (
	opRead         = 22         // IORING_OP_READ, of Linux 5.6
	featureOfRead  = 1 << 3     // IORING_FEAT_RW_CUR_POS, which came with it
	setupClamp     = 1 << 4     // IORING_SETUP_CLAMP
	enterGetEvents = 1          // IORING_ENTER_GETEVENTS
	offsetOfRings  = 0          // IORING_OFF_SQ_RING; since 5.4 it maps both rings
	offsetOfSQEs   = 0x10000000 // IORING_OFF_SQES
)

// ringParams is io_uring_params. sq and cq hold offsets into the mapping of the rings.
type ringParams struct {
	sqEntries, cqEntries, flags uint32
	_                           [2]uint32
	features                    uint32
	_                           [4]uint32
	sq                          struct {
		head, tail, mask uint32
		_                [3]uint32
		array            uint32
		_                [3]uint32
	}
	cq struct {
		head, tail, mask uint32
		_                [2]uint32
		entries          uint32
		_                [4]uint32
	}
}

// submission is io_uring_sqe.
type submission struct {
	opcode          uint8
	_               [3]uint8
	fd              int32
	offset, address uint64
	length          uint32
	_               uint32
	tag             uint64
	_               [3]uint64
}

// completion is io_uring_cqe.
type completion struct {
	tag    uint64
	result int32 // the bytes read, or the error's number negated
	_      uint32
}

// ring is an instance of io_uring: two circular queues in memory that is shared with the
// kernel. Their heads and tails count up for ever, and their lengths are powers of two.
// It is for use by one goroutine at a time.
type ring struct {
	fd             int
	mappings       [][]byte
	submissions    []submission
	completions    []completion
	sqHead, sqTail *atomic.Uint32
	cqHead, cqTail *atomic.Uint32
}

func newRing(entries int) (*ring, error) {
	p := ringParams{flags: setupClamp}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(entries), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, ringRefusal(errno)
	}
	r := &ring{fd: int(fd)}
	if p.features&featureOfRead == 0 {
		r.close()
		return nil, ringRefusal(unix.ENOSYS)
	}
	ringsSize := max(p.sq.array+4*p.sqEntries, p.cq.entries+p.cqEntries*uint32(unsafe.Sizeof(completion{})))
	rings, err1 := r.mapPart(offsetOfRings, int(ringsSize))
	entriesPart, err2 := r.mapPart(offsetOfSQEs, int(p.sqEntries)*int(unsafe.Sizeof(submission{})))
	if err := errors.Join(err1, err2); err != nil {
		r.close()
		return nil, fmt.Errorf("cannot map the queues of io_uring: %w", err)
	}
	at := func(offset uint32) unsafe.Pointer { return unsafe.Pointer(&rings[offset]) }
	r.sqHead, r.sqTail = (*atomic.Uint32)(at(p.sq.head)), (*atomic.Uint32)(at(p.sq.tail))
	r.cqHead, r.cqTail = (*atomic.Uint32)(at(p.cq.head)), (*atomic.Uint32)(at(p.cq.tail))
	r.submissions = unsafe.Slice((*submission)(unsafe.Pointer(&entriesPart[0])), p.sqEntries)
	r.completions = unsafe.Slice((*completion)(at(p.cq.entries)), p.cqEntries)
	// The submission queue holds indexes into submissions, which are simply used in order.
	indexes := unsafe.Slice((*uint32)(at(p.sq.array)), p.sqEntries)
	for i := range indexes {
		indexes[i] = uint32(i)
	}
	return r, nil
}

func ringRefusal(errno unix.Errno) error {
	switch errno {
	case unix.ENOSYS, unix.EINVAL:
		return unsupported("io_uring is not available: it needs Linux 5.6 or later, and a container may hide it")
	case unix.EPERM, unix.EACCES:
		return unsupported("io_uring is refused, by a container's security profile or by the sysctl kernel.io_uring_disabled")
	}
	return fmt.Errorf("cannot set up io_uring: %w", errno)
}

func (r *ring) mapPart(offset int64, size int) ([]byte, error) {
	part, err := unix.Mmap(r.fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err == nil {
		r.mappings = append(r.mappings, part)
	}
	return part, err
}

func (r *ring) close() {
	for _, part := range r.mappings {
		_ = unix.Munmap(part) // it fails only for what is no mapping
	}
	_ = unix.Close(r.fd)
}

// add queues a read, which the next enter submits. The kernel is given only p's address,
// so the caller must keep p on the heap and alive until the read is complete.
func (r *ring) add(fd int, p []byte, off int64, tag int) {
	tail := r.sqTail.Load()
	r.submissions[tail&uint32(len(r.submissions)-1)] = submission{
		opcode: opRead, fd: int32(fd), offset: uint64(off), tag: uint64(tag),
		address: uint64(uintptr(unsafe.Pointer(unsafe.SliceData(p)))), length: uint32(min(len(p), 1<<30)),
	}
	r.sqTail.Store(tail + 1)
}

// unsubmitted returns how many reads have been added that the kernel has yet to see.
func (r *ring) unsubmitted() int { return int(r.sqTail.Load() - r.sqHead.Load()) }

// enter submits the reads that were added, and waits until so many are complete. A signal
// makes it return sooner. After an error, the ring must not be entered again.
func (r *ring) enter(complete int) error {
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.unsubmitted()), uintptr(complete), enterGetEvents, 0, 0)
	if errno == 0 || errno == unix.EINTR {
		return nil
	}
	return fmt.Errorf("io_uring_enter: %w", errno)
}

// next takes the oldest completion, if there is one.
func (r *ring) next() (c completion, ok bool) {
	head := r.cqHead.Load()
	if head == r.cqTail.Load() {
		return c, false
	}
	c = r.completions[head&uint32(len(r.completions)-1)]
	r.cqHead.Store(head + 1)
	return c, true
}
