package export

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
)

// zstdBlock is the most that one block of zstd holds. A page that fits in one is compressed an eighth faster.
const zstdBlock = 128 << 10

// A page is some values of one column, as they go into the file.
type page struct {
	column    int
	firstRow  int    // within its stripe
	data      []byte // with its header
	plainSize int    // of data, were it not compressed
	summary
}

// summary is what the metadata says of a page or a column chunk.
type summary struct {
	values, nulls int64 // the first includes the second
	low, high     bound // zero if there are only nulls
}

func (s summary) onlyNulls() bool { return s.values == s.nulls }

// A bound is a number or a string, by the kind of its column.
type bound struct {
	number int64
	text   string
}

func (b bound) compare(c bound) int {
	return cmp.Or(cmp.Compare(b.number, c.number), cmp.Compare(b.text, c.text))
}

// pageEncoder has the buffers with which a stripe makes its pages. It keeps its first error.
type pageEncoder struct {
	compressor *zstd.Encoder
	err        error

	listLevels []byte // which the columns of the blocks share
	emptyLists int64

	body, piece, packed []byte
	repeated, defined   []byte
	present             []int64
	narrow, shared      []int32
	used                []bool
}

// encode makes one page of each column, or several of long text.
func (t *stripe) encode(columns []column, compressor *zstd.Encoder) {
	e := &t.encoder
	e.compressor = compressor
	if t.pages, t.data = t.pages[:0], emptied(t.data); t.count() == 0 {
		return
	}
	for i, c := range columns {
		switch c.kind {
		case longText:
			t.addTextPages(i, c, t.descriptions)
		case jsonText:
			t.addTextPages(i, c, t.fields)
		default:
			s := e.putValues(t, c)
			t.addPage(page{column: i, summary: s}, c.kind, e.body)
		}
	}
}

func (t *stripe) addTextPages(i int, c column, text []byte) {
	sizes := t.numbers[c.slot]
	for from := 0; from < len(sizes); {
		to, size := from+1, sizes[from]
		for ; to < len(sizes) && size+sizes[to] <= zstdBlock; to++ {
			size += sizes[to]
		}
		t.addPage(page{column: i, firstRow: from, summary: summary{values: int64(to - from)}}, c.kind, text[:size])
		from, text = to, text[size:]
	}
}

func (t *stripe) addPage(p page, k kind, body []byte) {
	start := len(t.data)
	t.data, p.plainSize = t.encoder.finish(t.data, body, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(p.values), Encoding: k.encoding(), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})})
	p.data = t.data[start:]
	t.pages = append(t.pages, p)
}

// putValues makes the body of a page that has all of a stripe's rows.
func (e *pageEncoder) putValues(t *stripe, c column) (s summary) {
	values := t.numbers[c.slot]
	e.body = e.body[:0]
	switch {
	case c.inList:
		if c.slot == blockID {
			e.setListLevels(t.numbers[blockCount])
		}
		e.body, s.nulls = append(e.body, e.listLevels...), e.emptyLists
	case c.optional:
		values = e.putDefinedLevels(values)
		s.nulls = int64(t.count() - len(values))
	}
	s.values = int64(len(values)) + s.nulls
	switch c.kind {
	case lsnText:
		s.low, s.high = e.putLSNs(values)
	case label:
		s.low, s.high = e.putLabels(values, t.labels[c.slot])
	default:
		s.low, s.high = e.putIntegers(values, c.kind)
	}
	return s
}

// finish appends a page's header and its compressed body. It also returns their size without compression.
func (e *pageEncoder) finish(dst, body []byte, h format.PageHeader) (data []byte, plainSize int) {
	if h.DataPageHeader.V.Encoding != format.Plain && !repeats(body) {
		e.packed = appendStored(e.packed[:0], body)
	} else {
		e.packed = e.compressor.EncodeAll(body, e.packed[:0])
	}
	h.UncompressedPageSize, h.CompressedPageSize, h.CRC = int32(len(body)), int32(len(e.packed)), int32(crc32.ChecksumIEEE(e.packed))
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &h)
	data, plainSize = append(append(dst, header...), e.packed...), len(header)+len(body)
	e.packed, e.err = emptied(e.packed), cmp.Or(e.err, err)
	return data, plainSize
}

// repeats guesses whether packed numbers are worth compressing, by whether some bytes from their
// middle occur again. Those of a bulk load do. On those of many sessions at once, the compressor
// is slow and saves little.
func repeats(body []byte) bool {
	const sample = 12
	if len(body) < 2*sample || len(body) > zstdBlock {
		return len(body) > zstdBlock
	}
	middle := len(body) / 2
	some := body[middle : middle+sample]
	return bytes.Contains(body[middle+1:], some) || bytes.Contains(body[:middle], some)
}

// appendStored appends a zstd frame that holds data as it is, in one block.
func appendStored(dst, data []byte) []byte {
	const lastRawBlock = 1
	dst, _ = (&zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: uint64(len(data))}).AppendTo(dst) // only a skippable frame can fail
	block := len(data)<<3 | lastRawBlock
	return append(append(dst, byte(block), byte(block>>8), byte(block>>16)), data...)
}

func (e *pageEncoder) dictionaryPage(labels []string) (data []byte, plainSize int, _ error) {
	e.body = e.body[:0]
	for _, text := range labels {
		e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(text))), text...)
	}
	data, plainSize = e.finish(nil, e.body, format.PageHeader{
		Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(labels)), Encoding: format.Plain}),
	})
	return data, plainSize, e.err
}

// keep takes what one of the library's encoders has written over e.piece.
func (e *pageEncoder) keep(piece []byte, err error) []byte {
	e.piece, e.err = piece, cmp.Or(e.err, err)
	return piece
}

func (e *pageEncoder) appendLevels(dst, levels []byte) []byte {
	piece := e.keep((&rle.Encoding{BitWidth: 1}).EncodeLevels(e.piece, levels))
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(piece))), piece...)
}

// setListLevels encodes where lists of some lengths begin, and counts the empty ones. An element
// has definition level 1, and all but a list's first have repetition level 1. An empty list is a null.
func (e *pageEncoder) setListLevels(lengths []int64) {
	repeated, defined, empty := e.repeated[:0], e.defined[:0], int64(0)
	for _, n := range lengths {
		repeated, defined, empty = append(repeated, 0), append(defined, byte(min(n, 1))), empty+1-min(n, 1)
		for ; n > 1; n-- {
			repeated, defined = append(repeated, 1), append(defined, 1)
		}
	}
	e.repeated, e.defined, e.emptyLists = repeated, defined, empty
	e.listLevels = e.appendLevels(e.appendLevels(e.listLevels[:0], repeated), defined)
}

// putDefinedLevels encodes which values are null, and returns the others.
func (e *pageEncoder) putDefinedLevels(values []int64) []int64 {
	e.defined, e.present = e.defined[:0], e.present[:0]
	for _, n := range values {
		if n == null {
			e.defined = append(e.defined, 0)
		} else {
			e.defined, e.present = append(e.defined, 1), append(e.present, n)
		}
	}
	e.body = e.appendLevels(e.body, e.defined)
	return e.present
}

func (e *pageEncoder) narrowed(values []int64) []int32 {
	narrow := slices.Grow(e.narrow[:0], len(values))[:len(values)]
	for i, n := range values {
		narrow[i] = int32(n)
	}
	e.narrow = narrow
	return narrow
}

func (e *pageEncoder) putInt32s(values []int32) {
	e.body = append(e.body, e.keep(new(delta.BinaryPackedEncoding).EncodeInt32(e.piece, values))...)
}

func (e *pageEncoder) putIntegers(values []int64, k kind) (low, high bound) {
	if k == integer32 {
		e.putInt32s(e.narrowed(values))
	} else {
		e.body = append(e.body, e.keep(new(delta.BinaryPackedEncoding).EncodeInt64(e.piece, values))...)
	}
	if len(values) > 0 {
		low.number, high.number = extremes(values)
	}
	return low, high
}

func extremes(values []int64) (low, high int64) {
	low, high = values[0], values[0]
	for _, n := range values {
		low, high = min(low, n), max(high, n)
	}
	return low, high
}

func (e *pageEncoder) putLabels(indexes []int64, labels []string) (low, high bound) {
	e.body = append(e.body, e.keep(new(rle.DictionaryEncoding).EncodeInt32(e.piece, e.narrowed(indexes)))...)
	if len(indexes) == 0 {
		return low, high
	}
	e.used = append(e.used[:0], make([]bool, len(labels))...)
	for _, i := range indexes {
		e.used[i] = true
	}
	low.text, high.text = labels[indexes[0]], labels[indexes[0]]
	for i, text := range labels {
		if e.used[i] {
			low.text, high.text = min(low.text, text), max(high.text, text)
		}
	}
	return low, high
}

// putLSNs writes, for each LSN, how many bytes of its text the one before it has too, and the rest.
func (e *pageEncoder) putLSNs(values []int64) (low, high bound) {
	least, most := extremes(values)
	low.text, high.text = xlog.LSN(least).String(), xlog.LSN(most).String()
	if least>>32 != most>>32 || len(low.text) != len(high.text) {
		return e.putUnlikeLSNs(values)
	}
	// The texts have one length, so they sort as the numbers do, and their last digits are those of
	// the numbers' last bits. No more of them need be made.
	width := len(low.text)
	shared, own := slices.Grow(e.shared[:0], len(values))[:len(values)], slices.Grow(e.narrow[:0], len(values))[:len(values)]
	rest := xlog.LSN(values[0]).Append(e.repeated[:0])
	shared[0], own[0] = 0, int32(width)
	for i := 1; i < len(values); i++ {
		lower := uint32(values[i])
		digits := (bits.Len32(lower^uint32(values[i-1])) + 3) / 4
		shared[i], own[i] = int32(width-digits), int32(digits)
		rest = binary.LittleEndian.AppendUint64(rest, render.HexDigits(lower<<(32-4*digits)))[:len(rest)+digits]
	}
	e.shared, e.narrow, e.repeated = shared, own, rest
	e.putInt32s(shared)
	e.putInt32s(own)
	e.body = append(e.body, rest...)
	return low, high
}

// putUnlikeLSNs is putLSNs for the rare page in which the upper half or the number of digits changes.
func (e *pageEncoder) putUnlikeLSNs(values []int64) (low, high bound) {
	var texts []byte
	ends := []uint32{0}
	low.text = xlog.LSN(values[0]).String()
	for _, n := range values {
		text := xlog.LSN(n).String()
		texts = append(texts, text...)
		ends = append(ends, uint32(len(texts)))
		low.text, high.text = min(low.text, text), max(high.text, text)
	}
	e.body = append(e.body, e.keep(new(delta.ByteArrayEncoding).EncodeByteArray(e.piece, texts, ends))...)
	return low, high
}
