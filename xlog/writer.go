package xlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// writeSize is how much a Writer hands to a file at once. It is a multiple of
// every page size, and divides every segment size.
const writeSize = 256 << 10

var errWriterClosed = errors.New("the WAL writer is closed")

// Writer lays records out in pages and segment files, as a server does. It
// knows no payloads. After an error from a file, every call returns that error.
type Writer struct {
	format   Format
	timeline Timeline
	create   func(SegmentName) (io.WriteCloser, error)

	file      io.WriteCloser // of the segment that buf belongs to
	buf       []byte         // the bytes before pos that the file does not have yet
	pos       LSN            // of the next byte, which may be a page header's
	last      LSN            // where the latest record starts
	abandoned bool           // the next page stands where a record should have continued
	encoded   []byte
	err       error
}

// NewWriter returns a Writer whose first record will be at start, or just after
// the page header if start is within one. The space from the segment's
// beginning to there becomes the tail of a record from an earlier segment,
// which readers skip.
//
// The Writer calls create for each segment in turn, writes all of its bytes in
// order, and closes it. It never closes a file that is not whole: after an
// error, the caller discards the last one that create returned.
func NewWriter(create func(SegmentName) (io.WriteCloser, error), f Format, tli Timeline, start LSN) (*Writer, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	switch {
	case f.Version.Magic() == 0:
		return nil, fmt.Errorf("cannot write the WAL of PostgreSQL %v, only that of %v to %v", f.Version, oldestFraming, NewestVersion)
	case tli == 0:
		return nil, errors.New("timelines are numbered from 1")
	case start%8 != 0:
		return nil, fmt.Errorf("a record cannot start at %v, which is not a multiple of 8", start)
	}
	w := &Writer{format: f, timeline: tli, create: create, buf: make([]byte, 0, writeSize), pos: f.SegmentStart(start)}
	gap := f.Capacity(w.pos, start)
	w.flow(nil, gap, gap, true)
	if w.err != nil {
		return nil, w.err
	}
	return w, nil
}

// Capacity returns how many bytes of records fit from one position up to
// another: the distance between them, less the page headers.
func (f Format) Capacity(from, to LSN) int64 {
	if to <= from {
		return 0
	}
	return int64(f.recordBytesBefore(to) - f.recordBytesBefore(from))
}

func (f Format) recordBytesBefore(pos LSN) LSN {
	pos = max(pos, f.PageStart(pos)+LSN(f.HeaderSize(pos)))
	pages, segments := pos/LSN(f.PageSize)+1, pos/LSN(f.SegmentSize)+1
	return pos - pages*PageHeaderSize - segments*(LongPageHeaderSize-PageHeaderSize)
}

// Position returns where the next record will start.
func (w *Writer) Position() LSN {
	if w.pos == w.format.PageStart(w.pos) {
		return w.pos + LSN(w.format.HeaderSize(w.pos))
	}
	return w.pos
}

// SetTimeline sets the timeline of the pages and segments begun from now on.
func (w *Writer) SetTimeline(tli Timeline) { w.timeline = tli }

// Append encodes a record from its parts and writes it. It sets r.Version,
// r.LSN, r.End and r.Raw, which is valid until the next call, and links r.Prev
// to the record before; the first record keeps the link that it came with.
func (w *Writer) Append(r *Record) error {
	r.Version = w.format.Version
	if w.last != 0 {
		r.Prev = w.last
	}
	raw, err := r.Encode(w.encoded[:0])
	if err != nil {
		return err
	}
	w.encoded, r.Raw = raw, raw
	r.LSN, r.End, err = w.AppendRaw(raw)
	return err
}

// AppendRaw writes one whole record as it is, and returns where it starts and
// ends. It checks neither its length field, nor its link, nor its CRC. A switch
// record ends the segment.
func (w *Writer) AppendRaw(raw []byte) (start, end LSN, err error) {
	if len(raw) < RecordHeaderSize {
		return 0, 0, fmt.Errorf("%d bytes are too few for a record", len(raw))
	}
	w.last = w.Position()
	w.flow(raw, int64(len(raw)), int64(len(raw)), false)
	if header := (Record{Info: raw[16], Rmgr: RmgrID(raw[17])}); header.IsSwitch() {
		w.finishSegment()
	}
	return w.last, w.pos, w.err
}

// Abandon writes the beginning of a record that a crash cut off at page, the
// start of a page after [Writer.Position]. That page is flagged as overwriting
// the rest, and takes the next record, which from a server is
// OVERWRITE_CONTRECORD.
func (w *Writer) Abandon(page LSN) error {
	if page != w.format.PageStart(page) || page <= w.Position() {
		return fmt.Errorf("a record at %v cannot be cut off at %v, which is not the start of a later page", w.Position(), page)
	}
	written := w.format.Capacity(w.pos, page)
	length := written + RecordHeaderSize
	if length > maxRecordSize {
		return fmt.Errorf("a record at %v cannot reach as far as %v", w.Position(), page)
	}
	const noop = 0x20 // XLOG_NOOP
	header := appendRecordHeader(nil, &Record{Prev: w.last, Rmgr: RmgrXLOG, Info: noop})
	binary.LittleEndian.PutUint32(header, uint32(length))
	w.flow(header, written, length, false)
	w.abandoned = true
	return w.err
}

// Close fills the last segment with zeros, as in a file never used before, and
// closes it.
func (w *Writer) Close() error {
	if errors.Is(w.err, errWriterClosed) {
		return nil
	}
	if w.finishSegment(); w.err != nil {
		return w.err
	}
	w.err = errWriterClosed
	return nil
}

// flow writes n bytes of a record, around page headers: those of data, then
// zeros. Remaining is how many bytes the record lacks, and begun is whether it
// has any already.
func (w *Writer) flow(data []byte, n, remaining int64, begun bool) {
	for n > 0 && w.err == nil {
		if w.pos == w.format.PageStart(w.pos) {
			if w.err = w.beginPage(begun, remaining); w.err != nil {
				return
			}
		}
		take := min(n, int64(w.format.PageStart(w.pos)+LSN(w.format.PageSize)-w.pos))
		data = data[w.put(data[:min(take, int64(len(data)))], int(take+7)&^7):]
		n, remaining, begun = n-take, remaining-take, true
	}
}

func (w *Writer) beginPage(continues bool, remaining int64) (err error) {
	if w.pos == 0 && w.last != 0 {
		return errors.New("the WAL has reached the last LSN there is")
	}
	le := binary.LittleEndian
	var h [LongPageHeaderSize]byte
	flags, overwrites := pageFlagsOf(w.format.Version)
	size := w.format.HeaderSize(w.pos)
	if continues {
		flags |= PageContinues
		le.PutUint32(h[16:], uint32(remaining))
	}
	if w.abandoned {
		flags, w.abandoned = flags|overwrites, false
	}
	if size == LongPageHeaderSize {
		if w.file, err = w.create(w.format.SegmentName(w.timeline, w.pos)); err != nil {
			return err
		}
		flags |= PageLong
		le.PutUint64(h[24:], w.format.SystemID)
		le.PutUint32(h[32:], uint32(w.format.SegmentSize))
		le.PutUint32(h[36:], uint32(w.format.PageSize))
	}
	le.PutUint16(h[0:], w.format.Version.Magic())
	le.PutUint16(h[2:], uint16(flags))
	le.PutUint32(h[4:], uint32(w.timeline))
	le.PutUint64(h[8:], uint64(w.pos))
	w.put(h[:size], size)
	return nil
}

func (w *Writer) finishSegment() {
	for w.pos != w.format.SegmentStart(w.pos) && w.err == nil {
		w.put(nil, writeSize-len(w.buf))
	}
}

// put adds n bytes, which must fit in the buffer: data, then zeros. It returns
// the length of data.
func (w *Writer) put(data []byte, n int) int {
	at := len(w.buf)
	w.buf = w.buf[:at+n] // flush leaves zeros
	copy(w.buf[at:], data)
	w.pos += LSN(n)
	if len(w.buf) == writeSize {
		w.err = w.flush()
	}
	return len(data)
}

func (w *Writer) flush() (err error) {
	if _, err = w.file.Write(w.buf); err != nil {
		return err
	}
	clear(w.buf)
	w.buf = w.buf[:0]
	if w.pos == w.format.SegmentStart(w.pos) {
		err, w.file = w.file.Close(), nil
	}
	return err
}
