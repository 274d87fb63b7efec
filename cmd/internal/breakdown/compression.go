package breakdown

import (
	"context"
	"math"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// Compression is what the page images take as stored, and what they would take under each
// value of wal_compression.
type Compression struct {
	ImageBytes        int64 `json:"image_bytes"`
	LZ4Bytes          int64 `json:"lz4_bytes"`
	ZstdBytes         int64 `json:"zstd_bytes"`
	UncompressedBytes int64 `json:"uncompressed_bytes"`
	// SampledBytes is how much of ImageBytes was really compressed.
	SampledBytes int64 `json:"sampled_bytes"`
}

// sampleSize is about how many bytes of images are compressed.
const sampleSize = 64 << 20

// sample compresses the images of some records.
type sample struct {
	Compression
	oneIn uint64

	restorer page.Restorer
	page     page.Page
	lz4      lz4.Compressor
	zstd     *zstd.Encoder
	out      []byte
}

func (s *sample) Size() int { return 0 }
func (s *sample) Reset()    { s.Compression = Compression{} }

func (s *sample) Add(r *xlog.Record) error {
	for i := range r.Blocks {
		// The choice goes by position, so that it is the same on any number of cores.
		const scatter = 0x9E3779B97F4A7C15
		if b := &r.Blocks[i]; b.HasImage && (uint64(r.LSN)+uint64(i))*scatter>>32%s.oneIn == 0 {
			s.compress(&b.Image)
		}
	}
	return nil
}

// compress does what a server does: it leaves the hole out, and keeps the page as it is
// unless compression saves more than the two bytes that then give the hole's length.
func (s *sample) compress(im *xlog.Image) {
	plain := im.Data
	if im.Compression != xlog.Uncompressed {
		if s.restorer.Restore(&s.page, im) != nil {
			return
		}
		plain = append(s.page[:im.HoleOffset], s.page[int(im.HoleOffset)+int(im.HoleLength):]...)
	}
	stored := func(compressed int) int64 {
		if compressed == 0 || compressed+min(2, int(im.HoleLength)) >= len(plain) {
			return int64(len(plain))
		}
		return int64(compressed)
	}
	if s.zstd == nil {
		s.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(xlog.BlockSize), zstd.WithSingleSegment(true))
		s.out = make([]byte, 2*xlog.BlockSize)
	}
	n, _ := s.lz4.CompressBlock(plain, s.out) // out is large enough for any page
	s.LZ4Bytes += stored(n)
	s.ZstdBytes += stored(len(s.zstd.EncodeAll(plain, s.out[:0])))
	s.UncompressedBytes += int64(len(plain))
	s.SampledBytes += int64(len(im.Data))
}

// estimateCompression reads again the records whose images have been counted.
func estimateCompression(ctx context.Context, a *reader.Archive, o checked.Options, imageBytes int64) *Compression {
	c := &Compression{ImageBytes: imageBytes}
	if imageBytes == 0 {
		return c
	}
	_, _ = reader.Scan(ctx, a, o.ScanOptions, func() *sample { return &sample{oneIn: uint64(imageBytes/sampleSize) + 1} }, func(s *sample) error {
		c.LZ4Bytes += s.LZ4Bytes
		c.ZstdBytes += s.ZstdBytes
		c.UncompressedBytes += s.UncompressedBytes
		c.SampledBytes += s.SampledBytes
		return nil
	})
	for _, n := range []*int64{&c.LZ4Bytes, &c.ZstdBytes, &c.UncompressedBytes} {
		*n = int64(math.Round(float64(*n) * float64(imageBytes) / float64(max(c.SampledBytes, 1))))
	}
	return c
}
