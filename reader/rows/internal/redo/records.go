package redo

import (
	"unsafe"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// Records holds copies of records, so that a scan's workers can pick them out and
// decompress their images, and one goroutine can replay them. The zero value is ready.
type Records struct {
	List []xlog.Record // without Raw

	blocks   []xlog.Block
	bytes    []byte
	restorer page.Restorer
	page     *page.Page
}

// Add copies a record. It leaves out the images that are only for checking.
func (s *Records) Add(r *xlog.Record) {
	first := len(s.blocks)
	s.blocks = append(s.blocks, r.Blocks...)
	blocks := s.blocks[first:]
	for i := range blocks {
		b := &blocks[i]
		if b.Data = s.keep(b.Data); b.HasImage {
			s.keepImage(b)
		}
	}
	s.List = append(s.List, *r)
	kept := &s.List[len(s.List)-1]
	kept.Blocks, kept.Main, kept.Raw = blocks, s.keep(r.Main), nil
}

func (s *Records) keepImage(b *xlog.Block) {
	im := &b.Image
	if !im.Apply || !isOfTable(b) {
		im.Data = nil
		return
	}
	if im.Compression != xlog.Uncompressed {
		if s.page == nil {
			s.page = new(page.Page)
		}
		if s.restorer.Restore(s.page, im) == nil { // or else replay fails likewise
			*im = xlog.Image{Data: s.page[:], Apply: true}
		}
	}
	im.Data = s.keep(im.Data)
}

// keep copies bytes. When the buffer grows, earlier copies stay in the old one.
func (s *Records) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	at := len(s.bytes)
	s.bytes = append(s.bytes, data...)
	return s.bytes[at:len(s.bytes):len(s.bytes)]
}

// Size returns about how many bytes are held.
func (s *Records) Size() int {
	return len(s.bytes) + len(s.List)*int(unsafe.Sizeof(xlog.Record{})) + len(s.blocks)*int(unsafe.Sizeof(xlog.Block{}))
}

// Reset forgets the records.
func (s *Records) Reset() { s.List, s.blocks, s.bytes = s.List[:0], s.blocks[:0], s.bytes[:0] }
