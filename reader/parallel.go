package reader

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/xlog"
)

// This file shares a scan among workers. The range is cut into tasks, and a worker
// turns its task into parts, each of which is one batch.
//
// A worker is an ordinary Reader that starts in the middle of the WAL, so it has to
// take its first page header's word for where a record starts. The coordinator has
// read everything before, and can check that. It commits a worker's parts only if
// the first one continues from its own cursor, and then reads for itself whatever is
// left of the task. So a wrong guess or a fault costs time, but never changes the
// result.

// The sizes of a task in an uncompressed segment. The size adapts to how much output
// the records give. Large tasks need less coordination, but a worker must be able to
// finish one without waiting for the coordinator to take its parts.
const (
	minTaskSize   = 64 << 10
	firstTaskSize = 256 << 10
	maxTaskSize   = 4 << 20
)

// compressedMemoryFactor is how many times Memory the parts of compressed segments
// may take. There a task is a whole segment, since decompression cannot start in
// the middle.
const compressedMemoryFactor = 16

// task is a range of whole pages in one segment. It owns the records that start in
// it, wherever they end.
type task struct {
	start, end xlog.LSN
	parts      chan part   // its capacity is the task's share of the memory
	dropped    atomic.Bool // the coordinator wants no more parts
	// measures is set in the first task of a segment; see measureWhileCached.
	measures *route.Segment
}

// planner cuts the rest of a range into tasks.
type planner struct {
	archive      *Archive
	next, limit  xlog.LSN
	size         xlog.LSN
	partsPerTask int // how many finished parts a task may hold

	segment    route.Segment // the one that next is in, once it has been looked at
	compressed bool
}

// plan returns the next task, or nil if there is none.
func (p *planner) plan() *task {
	f := p.archive.Format()
	segment, ok := p.archive.route.Load().From(p.next)
	if p.next = max(p.next, segment.Start); !ok || p.next >= p.limit {
		return nil
	}
	t := &task{start: p.next, end: min(cmp.Or(f.SegmentEnd(p.next), noBound), p.limit)}
	if segment != p.segment {
		p.segment, p.compressed = segment, p.isCompressed(segment)
		if p.archive.store.HasRemote() {
			t.measures = &segment
		}
	}
	if p.compressed && p.archive.store.HasRemote() {
		t.parts = make(chan part, p.partsPerTask*compressedMemoryFactor/2) // the cache needs memory too
	} else if p.compressed {
		t.parts = make(chan part, p.partsPerTask*compressedMemoryFactor)
	} else {
		t.parts = make(chan part, p.partsPerTask)
		t.end = t.start + min(t.end-t.start, p.size-t.start%p.size)
	}
	p.next = t.end
	return t
}

func (p *planner) isCompressed(s route.Segment) bool {
	// Looking into a remote file would hold up the coordinator until the file arrives.
	if size, remote := p.archive.store.RemoteSize(s.File); remote && s.Loose == nil {
		return size != int64(p.archive.format.SegmentSize)
	}
	src, err := p.archive.openForReader(s)
	if err != nil {
		return true // a file that cannot be opened is one task too
	}
	defer src.Close()
	return src.Compressed()
}

// adapt sets the size of later tasks from the number of parts that t gave.
func (p *planner) adapt(t *task, parts int) {
	if t.end-t.start != p.size {
		return
	}
	if parts > p.partsPerTask*3/4 {
		p.size = max(p.size/2, minTaskSize)
	} else if parts <= max(p.partsPerTask/3, 1) {
		p.size = min(p.size*2, maxTaskSize)
	}
}

// inParallel runs workers over the segments that the archive has. The coordinator
// reads alone whatever comes after them.
func (s *scan) inParallel() error {
	r, o := s.reader, &s.options
	ahead := 2 * o.Workers
	partsPerTask := max(o.Memory/batchSize/ahead, 1)
	plans := planner{
		archive: r.archive, next: r.format.PageStart(r.next), limit: min(s.before, r.end),
		size: cmp.Or(o.taskSize, firstTaskSize), partsPerTask: partsPerTask,
	}
	var (
		work    = make(chan *task, ahead)
		queue   = make(chan *task, ahead) // the same tasks, for the coordinator
		spare   = &batchPool{newBatch: s.newBatch}
		workers sync.WaitGroup
	)
	for range o.Workers {
		workers.Go(func() { s.work(work, &batchPool{keep: partsPerTask, shared: spare}) })
	}
	defer func() {
		close(work)
		close(queue)
		var rest []*task
		for t := range queue {
			t.dropped.Store(true)
			rest = append(rest, t)
		}
		for _, t := range rest {
			t.drop()
		}
		workers.Wait()
	}()
	prefetch := &r.window.prefetch
	prefetch.widen(1)
	for {
		for len(queue) == 0 || len(queue) < ahead && prefetch.allows(plans.next) {
			plans.next = max(plans.next, r.format.PageStart(r.next))
			t := plans.plan()
			if t == nil {
				break
			}
			queue <- t
			work <- t
		}
		if len(queue) == 0 {
			return nil
		}
		t := <-queue
		prefetch.enter(t.start)
		parts, err := s.collect(t)
		if err == nil {
			err = s.readTo(t.end)
		}
		if err != nil {
			return err
		}
		if o.taskSize == 0 && parts > 0 {
			plans.adapt(t, parts)
		}
	}
}

// collect commits a task's parts, and returns how many. It stops at a part that does
// not continue from the cursor, or that would reach Limit. The coordinator reads that
// part's records again, so that it can stop at the exact one.
func (s *scan) collect(t *task) (parts int, err error) {
	defer t.drop()
	r := s.reader
	// After a gap, or where an earlier worker stopped, the cursor has to catch up.
	if err := s.readTo(t.start); err != nil || s.isPast(t.end) {
		return 0, err
	}
	for p := range t.parts {
		continues := parts > 0 || p.continuesFrom(r)
		if !continues || p.passed >= s.remaining {
			p.pool.put(p.batch)
			break
		}
		parts++
		r.moveTo(p.end)
		err = s.accept(&p)
		p.pool.put(p.batch)
		if err != nil {
			break
		}
	}
	return parts, err
}

// continuesFrom reports whether r would read the part's first record next. It makes
// the checks that the worker could not, for lack of the record before.
func (p *part) continuesFrom(r *Reader) bool {
	startsAtCursor := !r.seeking && p.first == r.recordStart(r.next)
	linksBack := r.last == 0 || p.prev == r.last
	return startsAtCursor && linksBack && p.timeline >= r.timeline
}

// drop stops a task's worker, and takes back its batches.
func (t *task) drop() {
	t.dropped.Store(true)
	for p := range t.parts {
		p.pool.put(p.batch)
	}
}

// work is the body of a worker's goroutine.
func (s *scan) work(tasks <-chan *task, spare *batchPool) {
	a := s.reader.archive
	r := newReader(a, newWindow(a), Range{})
	defer r.forget()
	for t := range tasks {
		r.restart(Range{Start: t.start, End: s.options.Range.End, Before: t.end})
		wanted := !t.dropped.Load()
		if wanted && r.seek() == nil {
			s.readTask(t, r, spare)
		}
		close(t.parts)
		if t.measures != nil && a.observer != nil && wanted {
			r.forget()
			a.measureWhileCached(*t.measures)
		}
	}
}

// readTask sends parts until the task ends, or until anything is unusual.
func (s *scan) readTask(t *task, r *Reader, spare *batchPool) {
	timeline, first := r.timeline, r.recordStart(r.next)
	for more := true; more && !t.dropped.Load() && s.ctx.Err() == nil; {
		r.before = min(t.end, nextContextCheck(r.next))
		p := part{batch: spare.get(), pool: spare, timeline: timeline}
		fault := p.fill(r, &s.options.Filter, math.MaxInt64)
		// An error from Add is left for the coordinator to meet. So is a first record
		// that was abandoned after a crash: the coordinator could not check the jump.
		skippedFirst := first != 0 && p.first != first
		if p.addErr != nil || p.records == 0 || skippedFirst {
			p.pool.put(p.batch)
			return
		}
		t.parts <- p
		runtime.Gosched() // give the coordinator a core, or it would wait until the workers ran out of tasks
		first = 0
		more = fault == nil || errors.Is(fault, errBound) && r.before < t.end
	}
}

// batchPool holds a worker's spare batches. It hands out the one that was used last,
// which is still in that core's cache. It keeps only a few, and passes the rest to a
// pool that all workers share. Otherwise each worker would in time collect enough
// batches for every task.
type batchPool struct {
	keep     int
	shared   *batchPool   // nil in the shared pool itself
	newBatch func() Batch // set only in the shared pool

	mu   sync.Mutex
	free []Batch
}

func (p *batchPool) get() Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := len(p.free) - 1; {
	case last >= 0:
		b := p.free[last]
		p.free = p.free[:last]
		return b
	case p.shared != nil:
		return p.shared.get()
	}
	return p.newBatch()
}

func (p *batchPool) put(b Batch) {
	if b.Size() > 4*batchSize {
		return // one huge record must not pin its memory
	}
	b.Reset()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared != nil && len(p.free) >= p.keep {
		p.shared.put(b)
		return
	}
	p.free = append(p.free, b)
}
