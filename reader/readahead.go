package reader

import (
	"time"

	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/xlog"
)

// readAhead keeps Options.Depth reads in flight for the blocks that a window will
// want next, in later segments too. The window takes a finished block by swapping
// buffers with the request.
type readAhead struct {
	reads readpath.Queue // nil until the first read, and after stop
	queue []*request     // in flight or finished, in order of LSN
	idle  []*request     // kept for reuse
	next  xlog.LSN       // where the request after the last would start
	file  *aheadFile     // the file of the last request
}

// request is one read of one block.
type request struct {
	readpath.Request
	pos    xlog.LSN
	file   *aheadFile
	buffer []byte // a whole block, of which the read may ask for less
}

// aheadFile is an open segment that several requests share. It is closed when the
// last of its users releases it.
type aheadFile struct {
	start xlog.LSN
	// sources has one element, except with the Seek method. There, each read in flight
	// needs a descriptor of its own, since a descriptor has one file position.
	sources []SegmentFile
	issued  int // how many reads have been started
	users   int // the requests in the queue, and readAhead.file
}

// fill gives the window the block at pos. It reports false if the read could not
// be started. The window then reads for itself, and so learns the reason.
func (a *readAhead) fill(w *window, pos, horizon xlog.LSN) bool {
	for len(a.queue) > 0 && a.queue[0].pos != pos {
		a.take() // the reader has jumped, as after a segment switch
	}
	if len(a.queue) == 0 {
		if a.next = pos; !a.issue(w, horizon) {
			return false
		}
	}
	a.topUp(w, horizon)
	r := a.take()
	w.buffer, r.buffer = r.buffer, w.buffer
	w.start, w.data, w.asked, w.err = pos, w.buffer[:r.N], len(r.Buffer), r.Err
	a.topUp(w, horizon)
	return true
}

// topUp starts reads until Depth are in flight, or the horizon is reached.
func (a *readAhead) topUp(w *window, horizon xlog.LSN) {
	for len(a.queue) < w.archive.options.Depth && a.next < horizon {
		if !a.issue(w, horizon) {
			return
		}
	}
}

// issue starts the read at a.next, and reports whether it could.
func (a *readAhead) issue(w *window, horizon xlog.LSN) bool {
	src := a.sourceForNext(w)
	if src == nil {
		return false
	}
	var r *request
	if last := len(a.idle) - 1; last >= 0 {
		r, a.idle = a.idle[last], a.idle[:last]
	} else {
		r = new(request)
	}
	if r.buffer == nil {
		r.buffer = readpath.Buffer(w.size)
	}
	r.pos, r.file = a.next, a.file
	r.Read = readpath.Read{From: src, Buffer: r.buffer[:w.length(a.next, horizon)], Offset: int64(a.next - a.file.start)}
	a.queue, a.next = append(a.queue, r), a.next+xlog.LSN(len(r.Buffer))
	a.file.users++
	a.file.issued++
	if o := &w.archive.options; a.reads == nil {
		a.reads = readpath.NewQueue(readpath.Method(o.Method), o.Depth)
	}
	a.reads.Submit(&r.Request)
	return true
}

// sourceForNext returns the file to read at a.next. It returns nil if that cannot be
// opened, or is compressed and so cannot serve several reads at once.
func (a *readAhead) sourceForNext(w *window) SegmentFile {
	start := w.format.SegmentStart(a.next)
	if a.file == nil || a.file.start != start {
		a.file.release()
		a.file = &aheadFile{start: start, users: 1}
	}
	f, i := a.file, 0
	if w.archive.options.Method == Seek {
		i = f.issued % w.archive.options.Depth
	}
	if i == len(f.sources) {
		segment, ok := w.archive.route.Load().At(start)
		if !ok {
			return nil
		}
		src, err := w.archive.openForReader(segment)
		if err != nil {
			return nil
		}
		f.sources = append(f.sources, src)
	}
	if f.sources[i].Compressed() {
		return nil
	}
	return f.sources[i]
}

// take waits for the oldest request. The result is valid until the next issue.
func (a *readAhead) take() *request {
	r := a.queue[0]
	a.reads.Wait(&r.Request)
	r.file.release()
	a.queue, a.idle = append(a.queue[:0], a.queue[1:]...), append(a.idle, r)
	return r
}

// stop waits for the reads in flight, forgets their blocks and closes the files.
func (a *readAhead) stop() {
	for len(a.queue) > 0 {
		a.take()
	}
	a.file.release()
	a.file = nil
	if a.reads != nil {
		a.reads.Close()
		a.reads = nil
	}
}

func (f *aheadFile) release() {
	if f == nil {
		return
	}
	if f.users--; f.users == 0 {
		for _, src := range f.sources {
			_ = src.Close() // nothing was written to it
		}
	}
}

// Below and Finish make a segment a [readpath.Layer], for io_uring to read through.
func (f *segmentFile) Below(p []byte, off int64) readpath.Read {
	if off < 0 || int64(len(p)) > f.size-off {
		return readpath.Read{}
	}
	return readpath.Read{From: f.plain, Buffer: p, Offset: off}
}

func (f *segmentFile) Finish(p []byte, off int64, below readpath.Result, _ time.Duration) (r readpath.Result) {
	r.N, r.Err = f.checkRead(p, off, below.N, below.Err)
	return r
}
