package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/reader/internal/survey"
	"github.com/walsift/walsift/xlog"
)

// Segment is one segment file of an [Archive]. A file that was placed by its page
// addresses gives a Segment for each segment that it has pages of.
type Segment struct {
	Path     string // for a member of a tar, the tar's path and then its own
	Stored   string // the file that has the bytes: Path or the tar; "" for a temporary copy or a URL
	Timeline xlog.Timeline
	Start    xlog.LSN // of the segment, even if the file lacks its first pages
	Partial  bool     // the file's name has .partial in it

	source route.Segment
}

func exportSegment(s route.Segment) Segment {
	stored := s.StoredIn()
	if root, _ := layout.CutRoot(stored); root != "" {
		stored = ""
	}
	return Segment{Path: s.Path, Stored: stored, Timeline: s.Timeline, Start: s.Start, Partial: s.Name.Partial, source: s}
}

// isRecycled reports whether a segment's file holds only older WAL than its name
// says. Loose pages never do, since their own addresses placed them.
func isRecycled(st *store.Store, format xlog.Format, s route.Segment) bool {
	return s.Loose == nil && survey.IsRecycled(st, format, s.File, s.Start)
}

// firstUnrecycled returns the first page on a route that is not in a recycled file, or zero.
func firstUnrecycled(st *store.Store, format xlog.Format, r *route.Route) xlog.LSN {
	for _, s := range r.Chosen {
		if !isRecycled(st, format, s) {
			return s.FirstPage()
		}
	}
	return 0
}

// SegmentFile is an open segment. Unless it is compressed, several goroutines
// may read it at once.
type SegmentFile interface {
	// ReadAt reads the uncompressed bytes at an offset from the segment's start.
	// Where the file has no more, it returns what there is and io.EOF.
	io.ReaderAt
	io.Closer
	// Compressed reports whether reading at an offset means decompressing or decrypting
	// all the bytes before it.
	Compressed() bool
}

// OpenSegment opens one of the archive's segments, to be read by the method m.
func (a *Archive) OpenSegment(s Segment, m Method) (SegmentFile, error) {
	if s.source.File == nil {
		return nil, fmt.Errorf("%s is not a segment of this archive", s.Path)
	}
	return openSegment(a, s.source, a.timedStore.WithMethod(readpath.Method(m)))
}

// openForReader opens a segment for a [Reader], by the archive's own read method.
func (a *Archive) openForReader(s route.Segment) (SegmentFile, error) {
	f, err := openSegment(a, s, a.timedStore)
	if err == nil && s.Limit != 0 {
		f = standIn{f, s}
	}
	return f, err
}

// standIn is a parent timeline's file, read in place of its child's missing one. It
// ends at the switch point. A reader must learn that the WAL after that point is in
// a missing file, and not conclude that this one is cut short.
type standIn struct {
	SegmentFile
	segment route.Segment
}

func (f standIn) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.SegmentFile.ReadAt(p, off)
	if s := f.segment; err == io.EOF && s.Start+xlog.LSN(off)+xlog.LSN(n) >= s.Limit {
		err = &MissingError{LSN: s.Limit}
	}
	return n, err
}

// segmentFile holds a file's plain bytes to the rules for a segment, and shows
// them to the archive's observer.
type segmentFile struct {
	archive *Archive
	segment route.Segment
	size    int64 // how much of it may be read
	plain   interface {
		io.ReaderAt
		io.Closer
	}
	contents *store.Contents // the same as plain; nil for loose pages
}

func openSegment(a *Archive, s route.Segment, st *store.Store) (SegmentFile, error) {
	f := &segmentFile{archive: a, segment: s, size: int64(a.format.SegmentSize)}
	if s.Limit != 0 {
		f.size = int64(s.Limit - s.Start)
	}
	if s.Loose != nil {
		f.plain = s.Loose.Open(st)
		return f, nil
	}
	c, err := openOrCompleted(st, s.File)
	if err != nil {
		return nil, err
	}
	f.plain, f.contents = c, c
	if a.observer != nil {
		a.observer.opened(s, c)
	}
	// ReadAt notices an overlong file only at the segment's end, which a reader may
	// never reach. So a file that claims to be too long is checked at once.
	if !s.Name.Partial && c.ClaimedSize() > uint64(a.format.SegmentSize) && f.isOverlong() {
		err := cmp.Or(checkWrapping(c, a.format), f.errOverlong())
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// wrappingOf returns an error if the plain bytes of a segment's file, which start with
// head, are a tar or another compressed stream.
func wrappingOf(c *store.Contents, head []byte, format xlog.Format) error {
	err := sniff.Wrapped(head)
	if size := int64(format.SegmentSize); err == nil || c.Measure(size).Size != size {
		return err
	}
	// A file with a segment's plain name and size is not tested for compression.
	if kind := codec.Detect(head); kind != codec.None && !c.Compressed() {
		return fmt.Errorf("it is a %v stream that is padded to just the size of a segment: give its name the extension of that format", kind)
	}
	return nil // it is a segment, whatever damage has made of its first bytes
}

// checkWrapping is wrappingOf for a caller that has not read the first bytes.
func checkWrapping(c *store.Contents, format xlog.Format) error {
	head := make([]byte, sniff.HeadSize)
	n, _ := c.ReadAt(head, 0)
	return wrappingOf(c, head[:n], format)
}

// openOrCompleted opens a file. If it was a partial segment and is gone, then
// pg_receivewal may have completed and renamed it since the listing.
func openOrCompleted(st *store.Store, f *store.File) (*store.Contents, error) {
	c, err := st.Open(f)
	if errors.Is(err, fs.ErrNotExist) && f.Name.Partial {
		renamed := *f
		renamed.Path = strings.TrimSuffix(f.Path, ".partial")
		if completed, err := st.Open(&renamed); err == nil {
			return completed, nil
		}
	}
	return c, err
}

func (f *segmentFile) Compressed() bool {
	if loose := f.segment.Loose; loose != nil {
		return loose.Compressed
	}
	return f.contents.Compressed()
}

func (f *segmentFile) ReadAt(p []byte, off int64) (n int, err error) {
	if off < 0 {
		return 0, fs.ErrInvalid
	}
	if off >= f.size {
		return 0, io.EOF
	}
	n, err = f.plain.ReadAt(p[:min(int64(len(p)), f.size-off)], off)
	return f.checkRead(p, off, n, err)
}

// checkRead turns the result of reading the plain bytes into that of ReadAt.
func (f *segmentFile) checkRead(p []byte, off int64, n int, err error) (int, error) {
	format := f.archive.format
	if off == 0 && f.contents != nil && !f.archive.options.ExactNames {
		if wrapped := wrappingOf(f.contents, p[:n], format); wrapped != nil {
			return 0, wrapped
		}
	}
	if store.IsEnd(err) || err == nil && n < len(p) {
		err = io.EOF
		if end := off + int64(n); end < f.size && f.dropsShortPage() {
			err = &MissingError{LSN: f.segment.Start + xlog.LSN(end), Short: true}
			n = max(0, n-int(end)%format.PageSize)
		}
	}
	if off+int64(n) == int64(format.SegmentSize) {
		if endErr := f.checkEnd(); endErr != nil {
			// Hold back the last page. A reader that got all it asked for would not
			// look at the error.
			n, err = max(0, n-format.PageSize), endErr
		}
	}
	if observer := f.archive.observer; observer != nil {
		observer.read(f.segment, p[:n], f.segment.Start+xlog.LSN(off))
	}
	return n, err
}

// dropsShortPage reports whether Options.WholePages applies, which it does only to
// the kind of file that pg_waldump can read.
func (f *segmentFile) dropsShortPage() bool {
	ordinary := f.segment.Loose == nil && !f.segment.Name.Partial && !f.Compressed()
	return f.archive.options.WholePages && ordinary
}

// checkEnd judges what comes after the segment's last byte.
func (f *segmentFile) checkEnd() error {
	switch {
	case f.isOverlong():
		return f.errOverlong()
	case f.contents != nil:
		return f.contents.IntegrityErr()
	}
	return nil
}

// isOverlong reports whether a compressed file goes on past the segment's end.
func (f *segmentFile) isOverlong() bool {
	return f.contents != nil && f.contents.InflatesPast(int64(f.archive.format.SegmentSize))
}

func (f *segmentFile) errOverlong() error {
	return fmt.Errorf("it inflates past the segment size of %d MB", f.archive.format.SegmentSize>>20)
}

func (f *segmentFile) Close() error {
	if observer := f.archive.observer; observer != nil && f.contents != nil {
		observer.closing(f.segment, f.contents)
	}
	return f.plain.Close()
}
