package reader

import (
	"encoding/binary"
	"errors"

	"github.com/walsift/walsift/xlog"
)

// This file is the record loop. It finds faults in the order in which
// PostgreSQL's own reader does, so that both stop at the same record for the
// same reason, and leaves it to diagnose to say what a fault means.

var (
	errBound       = errors.New("the range ends here")
	errOverwritten = errors.New("the record was abandoned after a crash")
)

// Offsets in a record's header.
const (
	prevOffset = 8
	rmgrOffset = 17
)

// keptJoinBuffer is the most that stays allocated after a long record.
const keptJoinBuffer = 8 << 20

func align(pos xlog.LSN) xlog.LSN { return (pos + 7) &^ 7 }

// read decodes the next record into r.record and moves past it. After an error
// the cursor is still before the record that could not be read.
func (r *Reader) read() error {
	if raw := r.nextOnPage(); raw == nil || r.record.Decode(r.format.Version, r.next, raw) != nil {
		return r.readSlowly()
	}
	r.passRecord()
	return nil
}

// nextOnPage returns the next record if it lies within the page at hand and has a sound header, as
// nearly every one does. A switch is an XLOG record, which is why those take the long way.
func (r *Reader) nextOnPage() []byte {
	at, page := r.next, r.page
	offset := uint64(at - r.pageStart)
	if offset > uint64(len(page)) || at >= r.before {
		return nil
	}
	h := page[offset:]
	if len(h) < xlog.RecordHeaderSize {
		return nil
	}
	length := uint64(binary.LittleEndian.Uint32(h))
	if length > uint64(len(h)) || h[rmgrOffset]-1 >= uint8(xlog.RmgrLogicalMessage) ||
		xlog.LSN(binary.LittleEndian.Uint64(h[prevOffset:])) != r.last {
		return nil
	}
	return h[:length]
}

// passRecord moves past a record that nextOnPage gave.
func (r *Reader) passRecord() {
	end := align(r.next + xlog.LSN(len(r.record.Raw)))
	r.record.End, r.last, r.lastEnd, r.next = end, r.next, end, end
}

// countRestOfPage moves past the ordinary records that follow on the page at hand, and
// returns how many they are.
func (r *Reader) countRestOfPage(t *xlog.Tally) int64 {
	end := min(r.pageStart+xlog.LSN(len(r.page)), r.before)
	if r.next >= end {
		return 0
	}
	n, last := t.Add(r.format.Version, r.next, r.last, r.page[r.next-r.pageStart:end-r.pageStart])
	if n > 0 {
		r.last, r.lastEnd, r.next = last, t.End, t.End
	}
	return int64(n)
}

func (r *Reader) readSlowly() error {
	for {
		err := r.readAnywhere()
		if err == nil && r.record.LSN >= r.start && !r.isForkRecord() {
			return nil
		}
		if err != nil && !errors.Is(err, errOverwritten) {
			r.page = nil
			return err
		}
	}
}

// recordStart returns where a record starts that follows one ending at pos.
func (r *Reader) recordStart(pos xlog.LSN) xlog.LSN {
	if pos == r.format.PageStart(pos) {
		return pos + xlog.LSN(r.format.HeaderSize(pos))
	}
	return pos
}

// readAnywhere is read for any record, those before the range's start too.
func (r *Reader) readAnywhere() error {
	if r.seeking {
		if err := r.seek(); err != nil {
			return err
		}
	}
	at := r.recordStart(r.next)
	page := r.format.PageStart(at)
	offset := int(at - page)
	if at >= r.before {
		return errBound
	}
	if err := r.turnTo(page, min(offset+xlog.RecordHeaderSize, r.format.PageSize), 0); err != nil {
		return err
	}
	if offset == r.format.HeaderSize(page) && r.header.Flags&xlog.PageContinues != 0 {
		return &xlog.FormatError{Kind: xlog.UnexpectedContinuation, LSN: at}
	}
	// Alignment keeps the length, at least, on this page.
	raw := r.page[offset:]
	length := binary.LittleEndian.Uint32(raw)
	if length < xlog.RecordHeaderSize {
		return &xlog.FormatError{Kind: xlog.BadLength, LSN: at, Got: uint64(length), Want: xlog.RecordHeaderSize}
	}
	if err := r.checkHeader(at, raw); err != nil {
		return err
	}

	timeline, end := r.timeline, at+xlog.LSN(length)
	var err error
	if uint64(length) <= uint64(r.format.PageSize-offset) {
		if err = r.require(offset + int(length)); err == nil {
			raw = raw[:length]
		}
	} else {
		raw, end, err = r.join(at, length)
	}
	if err == nil {
		if err = r.record.Decode(r.format.Version, at, raw); err != nil && r.isIntactForkRecord(err) {
			err = nil
		}
	}
	if err != nil {
		if !errors.Is(err, errOverwritten) {
			r.timeline = timeline // a retry reads the record's first page again
		}
		return err
	}
	end = align(end)
	if r.record.IsSwitch() {
		end = r.format.SegmentEnd(end - 1)
	}
	r.record.End, r.last, r.lastEnd, r.next = end, at, end, end
	return nil
}

// checkHeader tests the record header at the start of raw, if it is all there.
func (r *Reader) checkHeader(at xlog.LSN, raw []byte) error {
	if len(raw) < xlog.RecordHeaderSize {
		return nil
	}
	if id := xlog.RmgrID(raw[rmgrOffset]); !id.ValidIn(r.format.Version) && !r.passesForkRecords {
		return &xlog.FormatError{Kind: xlog.BadRmgr, LSN: at, Got: uint64(id)}
	}
	// Leftovers in a recycled segment can pass the CRC; the back link exposes them.
	prev := xlog.LSN(binary.LittleEndian.Uint64(raw[prevOffset:]))
	if r.last != 0 && prev != r.last || prev >= at {
		return &xlog.FormatError{Kind: xlog.BadPrev, LSN: at, Got: uint64(prev), Want: uint64(r.last)}
	}
	return nil
}

// join gathers a record that leaves the page at hand, and returns it with the
// position past its last byte.
func (r *Reader) join(at xlog.LSN, length uint32) (raw []byte, end xlog.LSN, err error) {
	pageSize := r.format.PageSize
	if err := r.require(pageSize); err != nil {
		return nil, 0, err
	}
	if cap(r.joined) > keptJoinBuffer && length <= keptJoinBuffer {
		r.joined = nil
	}
	r.joined = append(r.joined[:0], r.page[at-r.pageStart:]...)
	for {
		had := len(r.joined)
		page, left := r.pageStart+xlog.LSN(pageSize), length-uint32(had)
		size := r.format.HeaderSize(page)
		if err := r.turnTo(page, size, page+xlog.LSN(size)+xlog.LSN(left)); err != nil {
			return nil, 0, err
		}
		switch h := &r.header; {
		case h.Overwrites():
			r.next = page
			return nil, 0, errOverwritten
		case h.Flags&xlog.PageContinues == 0:
			return nil, 0, &xlog.FormatError{Kind: xlog.MissingContinuation, LSN: at}
		case h.Remaining != left:
			return nil, 0, &xlog.FormatError{Kind: xlog.BadContinuationLength, LSN: at, Got: uint64(h.Remaining), Want: uint64(left)}
		}
		n := int(min(left, uint32(pageSize-size)))
		if err := r.require(size + n); err != nil {
			return nil, 0, err
		}
		r.joined = append(grow(r.joined, n, length), r.page[size:size+n]...)
		if had < xlog.RecordHeaderSize {
			if err := r.checkHeader(at, r.joined); err != nil {
				return nil, 0, err
			}
		}
		if uint32(n) == left {
			return r.joined, page + xlog.LSN(size+n), nil
		}
	}
}

// grow makes room for n more bytes of a record. A length field can claim four
// gigabytes, so the buffer grows only in step with the pages that bear it out.
// Large steps leave little garbage behind a record that really is that long.
func grow(buffer []byte, n int, length uint32) []byte {
	need := len(buffer) + n
	if need <= cap(buffer) {
		return buffer
	}
	size := max(min(8*int64(need), int64(length)), 64<<10)
	return append(make([]byte, 0, size), buffer...)
}

// seek skips the rest of any record that began before the cursor's page.
func (r *Reader) seek() error {
	for ; r.next < r.before; r.next += xlog.LSN(r.format.PageSize) {
		size := r.format.HeaderSize(r.next)
		if err := r.turnTo(r.next, size, 0); err != nil {
			return err
		}
		if r.header.Flags&xlog.PageContinues == 0 {
			r.seeking = false
			return nil
		}
		if skip := xlog.LSN(size) + align(xlog.LSN(r.header.Remaining)); skip < xlog.LSN(r.format.PageSize) {
			r.next, r.seeking = r.next+skip, false
			return nil
		}
	}
	return errBound
}

// turnTo makes the page at pos the one at hand, checks its header, and requires
// its first n bytes. The caller will go on to read up to ahead, if it knows.
func (r *Reader) turnTo(pos xlog.LSN, n int, ahead xlog.LSN) error {
	if r.page != nil && pos == r.pageStart {
		return r.require(n)
	}
	r.page, r.reached = nil, pos
	if pos >= r.end || r.end-pos < xlog.LSN(n) {
		return errBound
	}
	page, err := r.window.page(pos, r.horizon(ahead))
	if err != nil {
		return err
	}
	var ok bool
	if r.header, ok = xlog.ParsePageHeader(page); !ok {
		return r.window.shortage()
	}
	if err := r.checkPage(pos); err != nil {
		return err
	}
	r.page, r.pageStart = page[:min(xlog.LSN(len(page)), r.end-pos)], pos
	return r.require(n)
}

// horizon returns how far it pays to read at once: to a page past the last
// record start, which most often finishes the last record.
func (r *Reader) horizon(ahead xlog.LSN) xlog.LSN {
	if r.before >= r.end-min(r.end, xlog.LSN(r.format.PageSize)) {
		return r.end
	}
	return min(r.end, max(ahead, r.before+1))
}

// require fails unless the page at hand has n bytes within the range.
func (r *Reader) require(n int) error {
	switch {
	case n <= len(r.page):
		return nil
	case r.end-r.pageStart < xlog.LSN(n):
		return errBound
	}
	return r.window.shortage()
}

func (r *Reader) checkPage(pos xlog.LSN) error {
	h, f := &r.header, r.format
	if tell := r.archive.options.OnOtherCluster; tell != nil && h.Flags&xlog.PageLong != 0 && h.SystemID != f.SystemID {
		if f.SystemID = 0; r.format.SystemID != 0 && f.CheckPage(h, pos) == nil {
			tell(&Error{Cause: Foreign, LSN: pos, File: r.window.segment.Path, Err: r.format.CheckPage(h, pos)})
		}
	}
	if err := f.CheckPage(h, pos); err != nil {
		return err
	}
	if h.Timeline < r.timeline {
		return &xlog.FormatError{Kind: xlog.BadTimeline, LSN: pos, Got: uint64(h.Timeline), Want: uint64(r.timeline)}
	}
	r.timeline = h.Timeline
	return nil
}
