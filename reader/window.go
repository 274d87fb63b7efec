package reader

import (
	"cmp"
	"errors"
	"io"

	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/xlog"
)

// defaultBlockSize is large enough to make system calls rare, and small enough to
// stay in a core's cache while it is decoded.
const defaultBlockSize = 256 << 10

// window is a Reader's view of the files. It holds one block of one segment, the one
// that was read last, and hands out its pages.
type window struct {
	archive *Archive
	format  xlog.Format
	size    int // of a full block, in bytes; a whole number of pages

	source   SegmentFile // nil if no segment is open
	segment  route.Segment
	ahead    readAhead
	prefetch prefetcher // does nothing in a scan's workers

	buffer []byte
	start  xlog.LSN // of data
	data   []byte
	asked  int   // bytes asked for; if data is shorter, err says why
	err    error // what the read returned
}

func newWindow(a *Archive) *window {
	f := a.Format()
	size := min(cmp.Or(max(a.options.BlockSize, 0), defaultBlockSize), f.SegmentSize)
	return &window{archive: a, format: f, size: (size + f.PageSize - 1) &^ (f.PageSize - 1)}
}

// page returns the page that starts at pos, or as much of it as the file has.
// It is valid until the next call. horizon is how far the caller expects to go.
// A read stops at the first page boundary from there, so that a worker does not
// fetch the bytes of another's task.
func (w *window) page(pos, horizon xlog.LSN) ([]byte, error) {
	if pos < w.start || pos-w.start >= xlog.LSN(w.asked) {
		if err := w.fill(pos, horizon); err != nil {
			return nil, err
		}
	}
	offset := min(int(pos-w.start), len(w.data))
	return w.data[offset:min(offset+w.format.PageSize, len(w.data))], nil
}

// shortage explains why the last page returned was not whole.
func (w *window) shortage() error {
	if w.err != nil && !errors.Is(w.err, io.EOF) {
		return w.err
	}
	return &MissingError{LSN: w.start + xlog.LSN(len(w.data)), Short: true}
}

// fill reads the block at pos. It fails only if the segment cannot be opened. An
// error of the read is kept in w.err, because the bytes before it are still good.
func (w *window) fill(pos, horizon xlog.LSN) error {
	w.data, w.asked = nil, 0
	if err := w.open(pos); err != nil {
		return err
	}
	if w.archive.options.Depth > 1 && !w.source.Compressed() && w.ahead.fill(w, pos, horizon) {
		return nil
	}
	offset, n := pos-w.segment.Start, w.length(pos, horizon)
	if len(w.buffer) < n {
		w.buffer = readpath.Buffer(w.size)
	}
	got, err := w.source.ReadAt(w.buffer[:n], int64(offset))
	w.start, w.data, w.asked, w.err = pos, w.buffer[:got], n, err
	return nil
}

// length returns how many bytes to read at pos.
func (w *window) length(pos, horizon xlog.LSN) int {
	if horizon <= pos {
		return w.format.PageSize
	}
	n := min(w.size, int(w.format.SegmentEnd(pos)-pos))
	if want := w.format.PageStart(horizon-1) - pos; want < xlog.LSN(n) {
		n = int(want) + w.format.PageSize
	}
	return n
}

// open makes the segment that holds pos the open one.
func (w *window) open(pos xlog.LSN) error {
	start := w.format.SegmentStart(pos)
	if w.source != nil && w.segment.Start == start {
		return nil
	}
	movesOn := w.source != nil && start > w.segment.Start
	if w.closeSegment(); movesOn && w.prefetch.archive != nil {
		w.archive.measureWhileCached(w.segment)
	}
	w.prefetch.enter(pos)
	segment, ok := w.archive.route.Load().At(pos)
	if !ok {
		return &MissingError{LSN: pos}
	}
	src, err := w.archive.openForReader(segment)
	if err != nil {
		return err
	}
	w.source, w.segment = src, segment
	return nil
}

// drop forgets the block and closes the file, so that the next read sees what
// has been written, renamed or replaced since.
func (w *window) drop() {
	w.ahead.stop()
	w.closeSegment()
}

func (w *window) closeSegment() {
	if w.source != nil {
		_ = w.source.Close() // nothing was written to it
	}
	w.source, w.data, w.asked = nil, nil, 0
}
