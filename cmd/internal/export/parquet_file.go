package export

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	parquetMagic = "PAR1"
	// Engines parse this, and distrust a file whose writer has no version. It is that of the layout
	// here, so that every build gives the same bytes.
	createdBy = "walsift version 1"
)

var errTooManyGroups = errors.New("a Parquet file holds at most 32,767 row groups; divide the input with --shard")

// parquetFile writes the magic, the row groups, the page index and the footer, in that order.
type parquetFile struct {
	out     *bufio.Writer
	written int64
	err     error // the first

	columns []column
	chunks  []chunk // of the open row group
	rows    int64   // in it

	footer format.FileMetaData
	// The two halves of the page index. Until they are written, the footer's offsets count from their starts.
	columnIndexes, offsetIndexes []byte
}

// A chunk is the pages of one column in one row group.
type chunk struct {
	data      []byte
	plainSize int
	places    []format.PageLocation // within data
	pages     []summary
}

func newParquetFile(w io.Writer, columns []column) *parquetFile {
	f := &parquetFile{
		out: bufio.NewWriterSize(w, 64<<10), columns: columns, chunks: make([]chunk, len(columns)),
		footer: format.FileMetaData{Version: 2, Schema: schemaOf(columns), CreatedBy: createdBy},
	}
	for range columns {
		f.footer.ColumnOrders = append(f.footer.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
	}
	f.write([]byte(parquetMagic))
	return f
}

func (f *parquetFile) write(data []byte) {
	n, err := f.out.Write(data)
	f.written, f.err = f.written+int64(n), cmp.Or(f.err, err)
}

func (f *parquetFile) marshal(metadata any) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	f.err = cmp.Or(f.err, err)
	return data
}

// add takes the pages of a stripe.
func (f *parquetFile) add(pages []page, rows int) {
	for _, p := range pages {
		c := &f.chunks[p.column]
		c.places = append(c.places, format.PageLocation{Offset: int64(len(c.data)), CompressedPageSize: int32(len(p.data)), FirstRowIndex: f.rows + int64(p.firstRow)})
		c.data, c.plainSize, c.pages = append(c.data, p.data...), c.plainSize+p.plainSize, append(c.pages, p.summary)
	}
	f.rows += int64(rows)
}

// endGroup writes the open row group, unless it is empty.
func (f *parquetFile) endGroup(dictionaryPage func(column) (data []byte, plainSize int, err error)) error {
	if f.rows == 0 {
		return f.err
	}
	if len(f.footer.RowGroups) == math.MaxInt16 {
		return errTooManyGroups
	}
	group := format.RowGroup{
		NumRows: f.rows, FileOffset: f.written, Ordinal: int16(len(f.footer.RowGroups)), Columns: make([]format.ColumnChunk, len(f.columns)),
	}
	for i, c := range f.columns {
		start, chunk, described := f.written, &f.chunks[i], &group.Columns[i]
		m := &described.MetaData
		*m = chunk.describe(c)
		if c.kind == label {
			data, plainSize, err := dictionaryPage(c)
			if err != nil {
				return err
			}
			f.write(data)
			m.DictionaryPageOffset, m.TotalUncompressedSize = start, m.TotalUncompressedSize+int64(plainSize)
		}
		m.DataPageOffset = f.written
		f.write(chunk.data)
		m.TotalCompressedSize = f.written - start
		group.TotalByteSize += m.TotalUncompressedSize
		f.index(described, chunk, c.kind)
		chunk.reset()
	}
	group.TotalCompressedSize = f.written - group.FileOffset
	f.footer.RowGroups, f.footer.NumRows, f.rows = append(f.footer.RowGroups, group), f.footer.NumRows+f.rows, 0
	return f.err
}

// index adds a chunk that has been written to the page index.
func (f *parquetFile) index(described *format.ColumnChunk, c *chunk, k kind) {
	add := func(to *[]byte, index any) (offset int64, length int32) {
		data := f.marshal(index)
		offset, *to = int64(len(*to)), append(*to, data...)
		return offset, int32(len(data))
	}
	for i := range c.places {
		c.places[i].Offset += described.MetaData.DataPageOffset
	}
	described.OffsetIndexOffset, described.OffsetIndexLength = add(&f.offsetIndexes, &format.OffsetIndex{PageLocations: c.places})
	if k.hasBounds() {
		described.ColumnIndexOffset, described.ColumnIndexLength = add(&f.columnIndexes, c.columnIndex(k))
	}
}

func (f *parquetFile) close() error {
	for _, group := range f.footer.RowGroups {
		for i := range group.Columns {
			c := &group.Columns[i]
			if c.OffsetIndexOffset += f.written + int64(len(f.columnIndexes)); c.ColumnIndexLength > 0 {
				c.ColumnIndexOffset += f.written
			}
		}
	}
	f.write(f.columnIndexes)
	f.write(f.offsetIndexes)
	footer := f.marshal(&f.footer)
	f.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), parquetMagic...))
	return cmp.Or(f.err, f.out.Flush())
}

func (c *chunk) reset() {
	if cap(c.data) > defaultGroupSize {
		c.data = nil // one huge record must not pin its memory
	}
	*c = chunk{data: c.data[:0], places: c.places[:0], pages: c.pages[:0]}
}

// describe returns a chunk's metadata, less its dictionary and its place in the file.
func (c *chunk) describe(of column) format.ColumnMetaData {
	var all summary
	for _, p := range c.pages {
		first := all.onlyNulls()
		if !p.onlyNulls() && (first || p.low.compare(all.low) < 0) {
			all.low = p.low
		}
		if !p.onlyNulls() && (first || p.high.compare(all.high) > 0) {
			all.high = p.high
		}
		all.values, all.nulls = all.values+p.values, all.nulls+p.nulls
	}
	m := format.ColumnMetaData{
		Type: of.element().Type.V, PathInSchema: of.path(), Codec: format.Zstd, Encoding: []format.Encoding{format.RLE, of.kind.encoding()},
		NumValues: all.values, TotalUncompressedSize: int64(c.plainSize), Statistics: format.Statistics{NullCount: all.nulls},
	}
	if of.kind.hasBounds() && !all.onlyNulls() {
		m.Statistics.MinValue, m.Statistics.MaxValue = all.low.plain(of.kind), all.high.plain(of.kind)
	}
	if of.kind == label {
		// These counts tell an engine that every page uses the dictionary, so that it can filter by that alone.
		m.Encoding = slices.Insert(m.Encoding, 0, format.Plain)
		m.EncodingStats = []format.PageEncodingStats{
			{PageType: format.DataPage, Encoding: format.RLEDictionary, Count: int32(len(c.pages))},
			{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1},
		}
	}
	return m
}

func (c *chunk) columnIndex(k kind) *format.ColumnIndex {
	index := &format.ColumnIndex{BoundaryOrder: format.Ascending}
	var before *summary
	for i, p := range c.pages {
		low, high := []byte{}, []byte{}
		if !p.onlyNulls() {
			if before != nil && (p.low.compare(before.low) < 0 || p.high.compare(before.high) < 0) {
				index.BoundaryOrder = format.Unordered
			}
			low, high, before = p.low.plain(k), p.high.plain(k), &c.pages[i]
		}
		index.MinValues, index.MaxValues = append(index.MinValues, low), append(index.MaxValues, high)
		index.NullPages, index.NullCounts = append(index.NullPages, p.onlyNulls()), append(index.NullCounts, p.nulls)
	}
	return index
}

// plain returns a bound as the metadata holds it.
func (b bound) plain(k kind) []byte {
	switch {
	case k.isText():
		return []byte(b.text)
	case k == integer32:
		return binary.LittleEndian.AppendUint32(nil, uint32(b.number))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(b.number))
}
