package export

import (
	"cmp"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// Pages and row groups end by sizes that depend only on the rows, so the file is
// the same however the scan divided its batches.
const (
	valueSize = 8 // counted for each value, besides its text
	pageSize  = 128 << 10
	// A row group waits in memory, compressed, until its rows reach this size.
	defaultGroupSize = 32 << 20

	// Chunks are encoded when they take this much memory. A round needs several
	// pages' worth to keep the encoders busy.
	roundMemory = 3 << 20
	// More would wait for the longest column.
	maxEncoders = 6
)

// smallZstd is the library's codec without its window of many megabytes, which
// no page could fill.
type smallZstd struct {
	parquetzstd.Codec
	encoder *zstd.Encoder
}

func (z *smallZstd) Encode(dst, src []byte) ([]byte, error) {
	return z.encoder.EncodeAll(src, dst[:0]), nil
}

// parquetFile encodes chunks in rounds, in which several goroutines share out the columns.
type parquetFile struct {
	writer    *parquet.GenericWriter[any] // is given columns, never rows
	columns   []columnWriter
	encoders  int
	groupSize int

	waiting []rowRange
	memory  int // of the chunks in waiting
	spare   []*chunk
	filled  int // of the open row group, with what is waiting
}

// A rowRange is some of a chunk's rows.
type rowRange struct {
	*chunk
	from, to int
}

func newParquetFile(w io.Writer, o Options, workers int) (*parquetFile, error) {
	schema := schemaOf(o.PerBlock)
	f := &parquetFile{encoders: min(max(workers, 1), maxEncoders), groupSize: cmp.Or(o.groupSize, defaultGroupSize)}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageSize),
		zstd.WithEncoderConcurrency(f.encoders), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	options := []parquet.WriterOption{
		schema,
		parquet.Compression(&smallZstd{encoder: encoder}),
		parquet.PageBufferSize(3 * pageSize), // by its own count, the library must not end a page first
		parquet.DataPageVersion(1),
		parquet.DataPageStatistics(false),
	}
	for _, name := range longColumns {
		options = append(options, parquet.SkipPageBounds(name))
	}
	f.writer = parquet.NewGenericWriter[any](w, options...)
	for i, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		isText := leaf.Node.Type().Kind() == parquet.ByteArray
		f.columns = append(f.columns, columnWriter{ColumnWriter: f.writer.ColumnWriters()[i], index: i, isText: isText})
	}
	return f, nil
}

// exchange takes a chunk to write, and returns an empty one.
func (f *parquetFile) exchange(c *chunk) (*chunk, error) {
	from := 0
	for row, size := range c.sizes {
		if f.filled >= f.groupSize {
			f.waiting, from = append(f.waiting, rowRange{c, from, row}), row
			if err := f.endGroup(); err != nil {
				return c, err
			}
		}
		f.filled += size
	}
	f.waiting = append(f.waiting, rowRange{c, from, len(c.sizes)})
	f.memory += max(c.memory(), roundMemory/64)     // even an empty chunk has its buffers
	if f.memory >= roundMemory || f.encoders == 1 { // one alone does best while the chunk is in its cache
		if err := f.encode(); err != nil {
			return c, err
		}
	}
	if len(f.spare) == 0 {
		return newChunk(len(f.columns)), nil
	}
	c, f.spare = f.spare[len(f.spare)-1], f.spare[:len(f.spare)-1]
	return c, nil
}

// encode writes what is waiting into the columns' pages.
func (f *parquetFile) encode() error {
	// The longest go first, so that the encoders finish together.
	slices.SortFunc(f.columns, func(a, b columnWriter) int { return cmp.Compare(b.written, a.written) })
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(f.columns); i = int(taken.Add(1)) - 1 {
			f.columns[i].writeRanges(f.waiting)
		}
	}
	var helpers sync.WaitGroup
	for range f.encoders - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()

	for _, s := range f.waiting {
		if s.to == len(s.sizes) {
			s.reset()
			f.spare = append(f.spare, s.chunk)
		}
	}
	f.waiting, f.memory = f.waiting[:0], 0
	for i := range f.columns {
		if err := f.columns[i].err; err != nil {
			return err
		}
	}
	return nil
}

func (f *parquetFile) endGroup() error {
	if err := f.encode(); err != nil {
		return err
	}
	f.filled = 0
	for i := range f.columns {
		f.columns[i].filled = 0
	}
	return f.writer.Flush()
}

func (f *parquetFile) close() error {
	if err := f.encode(); err != nil {
		return err
	}
	return f.writer.Close()
}

type columnWriter struct {
	*parquet.ColumnWriter
	index   int // in the schema
	isText  bool
	filled  int   // of the open page
	written int64 // in the pages before it
	err     error
}

func (c *columnWriter) writeRanges(ranges []rowRange) {
	for _, s := range ranges {
		values := s.columns[c.index]
		if s.to < len(s.sizes) {
			values = values[:rowStart(values, s.to)]
		}
		if c.err = c.write(values[rowStart(values, s.from):]); c.err != nil {
			return
		}
	}
}

// rowStart returns where a row begins in a column, which may be part of a list.
func rowStart(values []parquet.Value, row int) int {
	for i, v := range values {
		if v.RepetitionLevel() == 0 {
			if row == 0 {
				return i
			}
			row--
		}
	}
	return len(values)
}

func (c *columnWriter) write(values []parquet.Value) error {
	if len(values) == 0 {
		return nil // the library would add an offset to a nil slice's address, which is no valid pointer
	}
	from, filled := 0, c.filled
	for i := range values {
		if filled >= pageSize && values[i].RepetitionLevel() == 0 {
			if _, err := c.WriteRowValues(values[from:i]); err != nil {
				return err
			}
			if err := c.Flush(); err != nil {
				return err
			}
			from, filled, c.written = i, 0, c.written+int64(filled)
		}
		if filled += valueSize; c.isText {
			filled += len(values[i].ByteArray())
		}
	}
	c.filled = filled
	_, err := c.WriteRowValues(values[from:])
	return err
}
