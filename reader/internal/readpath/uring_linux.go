package readpath

import (
	"io/fs"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// uringFile reads through io_uring: one read at a time by ReadAt, or many by a uringQueue.
type uringFile struct {
	File
	fd     int
	direct bool
}

func openUring(path string, readahead bool) (File, error) {
	f, err := openBuffered(path, readahead)
	if err != nil {
		return nil, err
	}
	return throughRing(f, &uringFile{File: f})
}

func openUringDirect(path string, _ bool) (File, error) {
	f, err := openUncached(path)
	if err != nil {
		return nil, err
	}
	return throughRing(f, &uringFile{File: &directFile{file: f}, direct: true})
}

// throughRing makes f, on which u is built, read through io_uring. It fails at once if that is refused.
func throughRing(f *file, u *uringFile) (File, error) {
	f.read, u.fd = ringRead, int(f.f.Fd())
	r, err := borrowRing()
	if err == nil {
		idleRings.Put(r)
		// Unlike pread, io_uring may honour O_NONBLOCK on a regular file.
		err = syscall.SetNonblock(u.fd, false)
	}
	if err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "open", Path: f.f.Name(), Err: err}
	}
	return u, nil
}

// idleRings holds the rings of single reads. Setting one up takes as long as dozens of
// reads, so they are shared among the files, and closed when the pool lets go of them.
var idleRings sync.Pool

type pooledRing struct {
	*ring
	buffer []byte // of the read in flight; being stored here keeps it off the stack, which moves
}

func borrowRing() (*pooledRing, error) {
	if p, ok := idleRings.Get().(*pooledRing); ok {
		return p, nil
	}
	r, err := newRing(1)
	if err != nil {
		return nil, err
	}
	p := &pooledRing{ring: r}
	runtime.AddCleanup(p, (*ring).close, r)
	return p, nil
}

// ringRead is pread through io_uring. It too makes one system call.
func ringRead(f *os.File, p []byte, off int64) (n int, err error) {
	defer runtime.KeepAlive(f)
	r, err := borrowRing()
	if err == nil {
		r.buffer = p
		n, err = r.read(int(f.Fd()), off)
		if r.buffer = nil; err == nil {
			idleRings.Put(r)
		}
	}
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	return n, nil
}

func (r *pooledRing) read(fd int, off int64) (int, error) {
	if off < 0 { // io_uring takes -1 for the file's position
		return 0, syscall.EINVAL
	}
	r.add(fd, r.buffer, off, 0)
	for {
		if err := r.enter(1); err != nil {
			return 0, err
		}
		switch c, ok := r.next(); {
		case !ok:
		case c.result >= 0:
			return int(c.result), nil
		case syscall.Errno(-c.result) == syscall.EINTR:
			r.add(fd, r.buffer, off, 0)
		default:
			return 0, syscall.Errno(-c.result)
		}
	}
}

// uringQueue has a ring of its own. It submits reads a quarter of its depth at a time, and
// waits for as many, so that it needs at most two system calls for each such batch.
//
// The ring takes only the ordinary read, which fills its buffer straight from the file. One
// that is misaligned, or meets a reader that is no [Layer], goes to ReadAt on a goroutine. One
// that fails or comes up short is made again by ReadAt. Either way, io_uring does the reading.
type uringQueue struct {
	ring  *ring
	err   error // if set, the ring is of no further use
	batch int

	slots    []*Request // the reads in the ring, by their tags
	free     []int      // the tags that are not in use
	unsent   []*Request // those that the next enter submits
	inFlight int        // the reads in the ring, the unsent ones included
}

// ringState is what a uringQueue keeps of a request.
type ringState struct {
	path     []Read // the request's own read, and those below it; empty if it is on a goroutine
	complete bool
	filled   bool
	sent     time.Time
	took     time.Duration
}

// openQueues keeps the buffers of a queue that is never closed from being collected while
// the kernel writes to them.
var openQueues sync.Map

func newUringQueue(depth int) Queue {
	q := new(uringQueue)
	if q.ring, q.err = newRing(depth); q.err == nil {
		depth = min(depth, len(q.ring.submissions)) // the kernel has a limit
	}
	q.batch, q.slots = max(1, depth/4), make([]*Request, depth)
	for tag := range depth {
		q.free = append(q.free, tag)
	}
	openQueues.Store(q, nil)
	return q
}

func (q *uringQueue) Close() {
	if q.ring != nil {
		q.ring.close()
	}
	openQueues.Delete(q)
}

func (q *uringQueue) Submit(r *Request) {
	s := &r.ring
	*s = ringState{path: descend(s.path[:0], r.Read)}
	bottom := s.path[len(s.path)-1]
	f, isRing := bottom.From.(*uringFile)
	if q.err != nil {
		return // Wait reports it
	}
	if !isRing || !f.takes(bottom) || len(q.free) == 0 {
		s.path = s.path[:0]
		threadQueue{}.Submit(r)
		return
	}
	tag := q.free[len(q.free)-1]
	q.free, q.slots[tag] = q.free[:len(q.free)-1], r
	q.ring.add(f.fd, bottom.Buffer, bottom.Offset, tag)
	q.inFlight++
	if q.unsent = append(q.unsent, r); len(q.unsent) >= q.batch {
		q.enter(0)
	}
}

// descend appends a read to path, and then those that its layers make of it.
func descend(path []Read, r Read) []Read {
	path = append(path, r)
	if layer, ok := r.From.(Layer); ok {
		return descend(path, layer.Below(r.Buffer, r.Offset))
	}
	return path
}

// takes reports whether the kernel can make a read as it stands.
func (f *uringFile) takes(r Read) bool {
	return r.Offset >= 0 && len(r.Buffer) > 0 && (!f.direct || isAligned(r.Buffer, r.Offset))
}

func (q *uringQueue) Wait(r *Request) {
	s := &r.ring
	if len(s.path) == 0 {
		threadQueue{}.Wait(r)
		return
	}
	for q.reap(); !s.complete && q.err == nil; {
		q.enter(min(q.batch, q.inFlight))
	}
	switch {
	case !s.complete:
		r.Result = Result{Err: q.err}
	case !s.filled:
		r.Result = r.do()
	default:
		last := len(s.path) - 1
		r.Result = Result{N: len(s.path[last].Buffer)}
		for i := last - 1; i >= 0; i-- {
			above := s.path[i]
			r.Result = above.From.(Layer).Finish(above.Buffer, above.Offset, r.Result, s.took)
		}
	}
}

// enter submits the unsent reads, waits for so many completions, and takes all that there are.
func (q *uringQueue) enter(complete int) {
	now := time.Now()
	for _, r := range q.unsent {
		r.ring.sent = now
	}
	q.unsent = q.unsent[:0]
	q.err = q.ring.enter(complete)
	// No request may fail, and so give up its buffer, while the kernel can still write to that.
	for q.reap(); q.err != nil && q.inFlight > q.ring.unsubmitted(); q.reap() {
		time.Sleep(time.Millisecond)
	}
}

func (q *uringQueue) reap() {
	var now time.Time
	for q.inFlight > 0 {
		c, ok := q.ring.next()
		if !ok {
			return
		}
		if now.IsZero() {
			now = time.Now()
		}
		s := &q.slots[c.tag].ring
		s.complete, s.filled, s.took = true, int(c.result) == len(s.path[len(s.path)-1].Buffer), now.Sub(s.sent)
		q.slots[c.tag], q.free = nil, append(q.free, int(c.tag))
		q.inFlight--
	}
}
