package page

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/walsift/walsift/xlog"
)

// maxZstdWindow is above the window that any zstd level declares for one page.
const maxZstdWindow = 1 << 20

// Restorer restores page images. The zero value is ready, and needs no closing.
// It is for one goroutine at a time.
type Restorer struct {
	zstd *zstd.Decoder // made for the first image that needs it
}

// Restore fills page from an image, whatever the value of wal_compression was.
// The hole becomes zeros. After an error the page's contents mean nothing.
func (r *Restorer) Restore(page *Page, im *xlog.Image) error {
	holeStart := int(im.HoleOffset)
	holeEnd := holeStart + int(im.HoleLength)
	if holeEnd > len(page) {
		return fmt.Errorf("the image's hole, %d bytes at offset %d, lies outside the page", im.HoleLength, im.HoleOffset)
	}
	size := len(page) - int(im.HoleLength)
	packed := page[:size:size]
	n, err := r.expand(packed, im)
	switch {
	case err != nil:
		return fmt.Errorf("the page image is not valid %v data: %w", im.Compression, err)
	case n != size:
		return fmt.Errorf("the page image holds %d bytes, not %d", n, size)
	}
	copy(page[holeEnd:], packed[holeStart:])
	clear(page[holeStart:holeEnd])
	return nil
}

// expand writes the image's plain bytes to dst, and returns how many there are.
func (r *Restorer) expand(dst []byte, im *xlog.Image) (int, error) {
	switch im.Compression {
	case xlog.Uncompressed:
		copy(dst, im.Data)
		return len(im.Data), nil
	case xlog.PGLZ:
		return ExpandPGLZ(dst, im.Data)
	case xlog.LZ4:
		return lz4.UncompressBlock(im.Data, dst)
	case xlog.Zstd:
		return r.expandZstd(dst, im.Data)
	}
	return 0, errors.New("no such method")
}

func (r *Restorer) expandZstd(dst, src []byte) (int, error) {
	if r.zstd == nil {
		d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxMemory(maxZstdWindow), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return 0, err
		}
		r.zstd = d
	}
	out, err := r.zstd.DecodeAll(src, dst[:0])
	copy(dst, out) // the decoder may have moved to a buffer of its own
	return len(out), err
}
