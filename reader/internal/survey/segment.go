package survey

import (
	"io"
	"sync"

	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// Segment is as much of one segment as files of loose pages hold. It does not
// change once [Place] has returned it.
type Segment struct {
	File       *store.File   // the file that has its first piece
	Timeline   xlog.Timeline // of its last page, as in a segment's name
	Start      xlog.LSN      // of the segment, even if its first pages are missing
	Compressed bool          // some piece is in a compressed file

	pieces []piece // in order, and not overlapping
}

// piece is a range of a segment that one file holds.
type piece struct {
	file              *store.File
	inSegment, inFile int64 // the offsets at which it starts
	size              int64
	endsFile          bool   // the file ends after it, or cannot be read further
	header            []byte // if set, it is read in place of the piece's first bytes
}

// end returns the offset in the segment at which the piece ends.
func (p piece) end() int64 { return p.inSegment + p.size }

// FirstPage returns the LSN of the first page that is there.
func (s *Segment) FirstPage() xlog.LSN { return s.Start + xlog.LSN(s.pieces[0].inSegment) }

// HasRebuiltHeader reports whether the first page had records but no header, and
// was given one.
func (s *Segment) HasRebuiltHeader() bool { return s.pieces[0].header != nil }

// IsWholeFile reports whether the segment is one file from its first byte to its
// last, of a size that segments can have. It then is a segment that was renamed.
func (s *Segment) IsWholeFile() bool {
	p := s.pieces[0]
	allOfFile := len(s.pieces) == 1 && p.inFile == 0 && p.endsFile
	segmentSized := p.size >= xlog.MinSegmentSize && p.size&(p.size-1) == 0
	return allOfFile && p.inSegment == 0 && segmentSized
}

// precedes reports whether next is a later part of the same segment.
func (s *Segment) precedes(next *Segment) bool {
	return s.Start == next.Start && s.Timeline <= next.Timeline && s.pieces[len(s.pieces)-1].end() <= next.pieces[0].inSegment
}

// rebuildFirstHeader gives the first page a header, if it lacks one and the next
// page shows what it must have been.
func (s *Segment) rebuildFirstHeader(st *store.Store, format xlog.Format) {
	p := &s.pieces[0]
	c, err := st.Open(p.file)
	if err != nil {
		return // a reader will meet the same error, and report it
	}
	defer c.Close()
	pages := make([]byte, format.PageSize+xlog.LongPageHeaderSize)
	if n, _ := c.ReadAt(pages, p.inFile); n == len(pages) {
		if next, ok := sniff.PageHeader(pages[format.PageSize:]); ok {
			p.header = rebuildHeader(pages[:format.PageSize], next, s.FirstPage(), format)
		}
	}
}

// Open returns a reader of the segment, which must be closed. It opens each file
// only when a read gets to it.
func (s *Segment) Open(st *store.Store) *SegmentReader {
	return &SegmentReader{store: st, pieces: s.pieces}
}

// SegmentReader reads a [Segment] as if it were one file. Before and between the
// pieces it reads zeros, and it ends with the last piece.
type SegmentReader struct {
	store  *store.Store
	pieces []piece

	mu       sync.Mutex
	file     *store.File // the one that is open, or nil
	contents *store.Contents
}

// ReadAt reads at an offset from the segment's start. Several goroutines may call
// it at once.
func (r *SegmentReader) ReadAt(p []byte, off int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, pc := range r.pieces {
		if gap := min(pc.inSegment-off, int64(len(p))) - int64(n); gap > 0 {
			clear(p[n : n+int(gap)])
			n += int(gap)
		}
		if n == len(p) {
			return n, nil
		}
		skip := off + int64(n) - pc.inSegment
		want := min(int64(len(p)-n), pc.size-skip)
		if pc.endsFile && i == len(r.pieces)-1 {
			want = int64(len(p) - n) // read past the end, so that the file's own error is returned
		}
		if want <= 0 {
			continue
		}
		if r.file != pc.file {
			_ = r.Close()
			if r.contents, err = r.store.Open(pc.file); err != nil {
				return n, err
			}
			r.file = pc.file
		}
		got, err := r.contents.ReadAt(p[n:n+int(want)], pc.inFile+skip)
		if skip < int64(len(pc.header)) {
			copy(p[n:n+got], pc.header[skip:])
		}
		if n += got; got < int(want) {
			return n, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Close closes the file that is open.
func (r *SegmentReader) Close() (err error) {
	if r.file != nil {
		err, r.file = r.contents.Close(), nil
	}
	return err
}
