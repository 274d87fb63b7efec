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

// Workers are ordinary Readers that guess where their first record starts. Only
// the coordinator knows: it takes a worker's parts if the first continues from
// its own cursor, and reads for itself whatever of the task is then left. So a
// wrong guess or a fault costs time, and never changes the result.

// The bounds of a task in a plain segment. Within them the size follows how
// much the records turn into: large tasks cost fewer hand-overs, but a worker
// must be able to finish one without waiting for its parts to be taken.
const (
	minTaskSize   = 64 << 10
	firstTaskSize = 256 << 10
	maxTaskSize   = 4 << 20
)

// compressedMemory is how many times Memory the parts of compressed segments
// may take. A task there is a whole segment, since none can start in the middle.
const compressedMemory = 16

// task is a page-aligned stretch of one segment. It owns the records that start
// in it.
type task struct {
	start, end xlog.LSN
	parts      chan part // its capacity is the task's share of the memory
	dropped    atomic.Bool
}

// planner cuts the rest of a range into tasks.
type planner struct {
	archive     *Archive
	next, limit xlog.LSN
	size        xlog.LSN
	share       int // parts that a task may hold

	segment    route.Segment // the one that next is in, once it has been looked at
	compressed bool
}

// plan returns the next task, or nil.
func (p *planner) plan() *task {
	f := p.archive.Format()
	segment, ok := p.archive.route.Load().From(p.next)
	if p.next = max(p.next, segment.Start); !ok || p.next >= p.limit {
		return nil
	}
	if segment != p.segment {
		p.segment, p.compressed = segment, true // a file that fails is not worth cutting
		if src, err := p.archive.openForReader(segment); err == nil {
			p.compressed = src.Compressed()
			_ = src.Close() // nothing was written to it
		}
	}
	t := &task{start: p.next, end: min(cmp.Or(f.SegmentEnd(p.next), noBound), p.limit)}
	if p.compressed {
		t.parts = make(chan part, p.share*compressedMemory)
	} else {
		t.parts = make(chan part, p.share)
		t.end = t.start + min(t.end-t.start, p.size-t.start%p.size)
	}
	p.next = t.end
	return t
}

// adapt sizes later tasks by the number of parts that one came to.
func (p *planner) adapt(t *task, parts int) {
	if t.end-t.start != p.size {
		return
	}
	if parts > p.share*3/4 {
		p.size = max(p.size/2, minTaskSize)
	} else if parts <= max(p.share/3, 1) {
		p.size = min(p.size*2, maxTaskSize)
	}
}

// inParallel reads on through the segments that the archive has now.
func (s *scan) inParallel() error {
	r, o := s.reader, &s.options
	ahead := 2 * o.Workers
	share := max(o.Memory/batchSize/ahead, 1)
	plans := planner{
		archive: r.archive, next: r.format.PageStart(r.next), limit: min(s.before, r.end),
		size: cmp.Or(o.taskSize, firstTaskSize), share: share,
	}
	var (
		work    = make(chan *task, ahead)
		queue   = make(chan *task, ahead) // the same tasks, for the coordinator
		spare   = &batchPool{newBatch: s.newBatch}
		workers sync.WaitGroup
	)
	for range o.Workers {
		workers.Go(func() { s.work(work, &batchPool{keep: share, shared: spare}) })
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
	for {
		for len(queue) < ahead {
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

// collect commits as many of a task's parts as are true and within the limit.
func (s *scan) collect(t *task) (parts int, err error) {
	defer t.drop()
	r := s.reader
	// Across a gap, or where an earlier worker stopped, the cursor is behind.
	if err := s.readTo(t.start); err != nil || s.passed(t.end) {
		return 0, err
	}
	for p := range t.parts {
		continues := parts > 0 || !r.seeking && p.first == r.recordStart(r.next) &&
			(r.last == 0 || p.prev == r.last) && p.timeline >= r.timeline
		if !continues || p.passed >= s.room {
			p.home.put(p.batch)
			break
		}
		parts++
		r.moveTo(p.end)
		err = s.accept(&p)
		p.home.put(p.batch)
		if err != nil {
			break
		}
	}
	return parts, err
}

// drop stops a task's worker, and takes back its batches.
func (t *task) drop() {
	t.dropped.Store(true)
	for p := range t.parts {
		p.home.put(p.batch)
	}
}

func (s *scan) work(tasks <-chan *task, spare *batchPool) {
	a := s.reader.archive
	r := newReader(a, newWindow(a), Range{})
	defer r.forget()
	for t := range tasks {
		r.restart(Range{Start: t.start, End: s.options.Range.End, Before: t.end})
		if !t.dropped.Load() && r.seek() == nil {
			s.perform(t, r, spare)
		}
		close(t.parts)
	}
}

func (s *scan) perform(t *task, r *Reader, spare *batchPool) {
	timeline, first := r.timeline, r.recordStart(r.next)
	for more := true; more && !t.dropped.Load() && s.ctx.Err() == nil; {
		r.before = min(t.end, cmp.Or(r.next&^(stride-1)+stride, noBound))
		p := part{batch: spare.get(), home: spare, timeline: timeline}
		fault := p.fill(r, &s.options.Filter, math.MaxInt64)
		// The coordinator meets a refusal for itself. So it does a record that
		// was overwritten, since it cannot tell that the worker saw the same.
		if p.refusal != nil || p.records == 0 || first != 0 && p.first != first {
			p.home.put(p.batch)
			return
		}
		t.parts <- p
		runtime.Gosched() // or the coordinator would wait for a core until the workers ran dry
		first = 0
		more = fault == nil || errors.Is(fault, errBound) && r.before < t.end
	}
}

// batchPool holds a worker's spare batches, and hands out the one that was used
// last, which is still in that core's cache. More than it may keep go to the pool
// that all workers share, or each would in time hold enough for every task.
type batchPool struct {
	keep     int
	shared   *batchPool   // nil in that pool itself
	newBatch func() Batch // set only in that pool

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
