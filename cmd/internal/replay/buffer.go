package replay

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/exp/mmap"

	"github.com/walsift/walsift/cmd/internal/plaincopy"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// storage holds a ring's pages. The writer and the readers may reach them by
// different means.
type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

type memory []byte

func (m memory) ReadAt(p []byte, off int64) (int, error)  { return copy(p, m[off:]), nil }
func (m memory) WriteAt(p []byte, off int64) (int, error) { return copy(m[off:], p), nil }
func (memory) Close() error                               { return nil }

// mappedFile is a non-volatile ring: a temporary file that readers have mapped.
// The writer calls write instead, so that a full disk is an error and not SIGBUS.
type mappedFile struct {
	*mmap.ReaderAt
	file *os.File
}

func newMappedFile(size int64) (_ storage, err error) {
	dir, err := plaincopy.TempDir(true) // on a device, if there is one
	if err != nil {
		return nil, err
	}
	m := &mappedFile{}
	if m.file, err = os.Create(filepath.Join(dir, "wal.ring")); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err = m.file.Truncate(size); err == nil {
		m.ReaderAt, err = mmap.Open(m.file.Name())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("mapping the non-volatile ring: %w", err), m.remove())
	}
	return m, nil
}

func (m *mappedFile) WriteAt(p []byte, off int64) (int, error) { return m.file.WriteAt(p, off) }

func (m *mappedFile) Close() error { return errors.Join(m.ReaderAt.Close(), m.remove()) }

func (m *mappedFile) remove() error {
	return errors.Join(m.file.Close(), os.RemoveAll(filepath.Dir(m.file.Name())))
}

// A buffer is a real ring. As in PostgreSQL, each page has one slot, and each
// slot says which page it holds (xlblocks).
type buffer struct {
	storage
	format xlog.Format
	size   xlog.LSN
	tags   []xlog.LSN // the end of each slot's page; zero if it is blank

	source  *files // from which the writer takes the pages; if nil, it inserts zeros
	staging []byte
	filled  xlog.LSN // the next page to insert
	blanked xlog.LSN // and to blank
	highest xlog.LSN // that filled has been, since time can go back
}

const stagingSize = 256 << 10

// newBuffer returns an empty ring of some size, for at most span of WAL.
func newBuffer(format xlog.Format, source *files, size, span int64, mapped bool) (b *buffer, err error) {
	b = &buffer{format: format, size: xlog.LSN(size), source: source, staging: make([]byte, stagingSize)}
	// A ring that the WAL never wraps acts the same at any size.
	used := min(size, int64(b.format.PageStart(xlog.LSN(span)))+int64(b.format.PageSize))
	b.tags = make([]xlog.LSN, used/int64(b.format.PageSize))
	if mapped {
		b.storage, err = newMappedFile(size)
	} else {
		b.storage, b.size = make(memory, used), xlog.LSN(used)
	}
	return b, err
}

func (b *buffer) pageSize() xlog.LSN { return xlog.LSN(b.format.PageSize) }

func (b *buffer) tag(page xlog.LSN) *xlog.LSN {
	return &b.tags[page/b.pageSize()%xlog.LSN(len(b.tags))]
}

func (b *buffer) holds(page xlog.LSN) bool { return *b.tag(page) == page+b.pageSize() }

// top returns the end of the last page inserted when r is made.
func (b *buffer) top(r ring.Request) xlog.LSN {
	return b.format.PageStart(r.Inserted + b.pageSize() - 1)
}

// current reports whether the ring is as it was when r was made.
func (b *buffer) current(r ring.Request) bool { return b.filled == b.top(r) && b.blanked == r.Swept }

// write does the writer's work up to the moment of r, which may also be earlier
// than the last.
func (b *buffer) write(r ring.Request) error {
	top := b.top(r)
	if top < b.filled || r.Swept < b.blanked {
		b.filled, b.blanked = 0, r.Swept
	}
	for page := max(b.blanked, b.filled-min(b.filled, b.size)); page < min(r.Swept, b.highest); page += b.pageSize() {
		if b.holds(page) {
			*b.tag(page) = 0
		}
	}
	// Pages that would be gone again by now are left out.
	for page := max(b.filled, r.Swept, top-min(top, b.size)); page < top; {
		if b.holds(page) {
			page += b.pageSize()
			continue
		}
		end := min(top, page+stagingSize, b.format.SegmentEnd(page), (page/b.size+1)*b.size)
		if err := b.insert(page, end); err != nil {
			return err
		}
		page = end
	}
	b.filled, b.blanked, b.highest = top, r.Swept, max(b.highest, top)
	return nil
}

func (b *buffer) insert(page, end xlog.LSN) error {
	data := b.staging[:end-page]
	if b.source != nil {
		if err := b.source.read(data, page); err != nil {
			return err
		}
	}
	if _, err := b.WriteAt(data, int64(page%b.size)); err != nil {
		return err
	}
	for ; page < end; page += b.pageSize() {
		*b.tag(page) = page + b.pageSize()
	}
	return nil
}

// read copies the WAL at pos into p page by page, as WALReadFromBuffers does,
// and reports whether the ring held all of it.
func (b *buffer) read(p []byte, pos xlog.LSN) bool {
	for len(p) > 0 {
		page := b.format.PageStart(pos)
		if !b.holds(page) {
			return false
		}
		n, err := b.ReadAt(p[:min(xlog.LSN(len(p)), page+b.pageSize()-pos)], int64(pos%b.size))
		if err != nil {
			return false
		}
		p, pos = p[n:], pos+xlog.LSN(n)
	}
	return true
}
