package reader

import (
	"encoding/binary"
	"errors"

	"github.com/walsift/walsift/xlog"
)

// staleRun is how many stale pages, from its start, mark a whole file as
// recycled. A pg_wal can hold gigabytes of those past the end of WAL.
const staleRun = 32

// search looks for the first valid record after a fault.
type search struct {
	probe     *Reader  // unbounded, and on the same window as the reader that failed
	from      xlog.LSN // the first position that counts
	floor     xlog.LSN // the record found must link to this one, or a later one
	faultPage xlog.LSN

	// What was seen in the segments after the fault's, even if no record was.
	laterPages bool // valid page headers
	laterFiles bool // files that are unreadable or from elsewhere

	written bool // the fault's segment has a page header that is not zero
}

// find returns the position of the record, or zero.
func (s *search) find() xlog.LSN {
	f := s.probe.format
	for pos := f.PageStart(s.from); ; {
		segment, ok := s.probe.archive.route.Load().From(pos)
		if !ok {
			return 0
		}
		if at := s.inSegment(max(pos, segment.Start)); at != 0 {
			return at
		}
		if pos = f.SegmentEnd(segment.Start); pos == 0 {
			return 0 // the last segment there can be
		}
	}
}

func (s *search) inSegment(from xlog.LSN) xlog.LSN {
	p, f := s.probe, s.probe.format
	start := f.SegmentStart(from)
	later := start > s.faultPage
	stale := 0
	for page := from; f.SegmentStart(page) == start; page += xlog.LSN(f.PageSize) {
		data, err := p.window.page(page, noBound)
		h, ok := xlog.ParsePageHeader(data)
		if !ok {
			var missing *MissingError
			if later && (err != nil || !errors.As(p.window.shortage(), &missing)) {
				s.laterFiles = true
			}
			return 0
		}
		if h.Magic == 0 {
			continue
		}
		s.written = s.written || start == f.SegmentStart(s.faultPage)
		if page == start && isForeign(f, &h) && !s.linksOn(page) {
			s.laterFiles = s.laterFiles || later
			return 0
		}
		if h.Address < page {
			if stale++; later && stale == staleRun && page == start+xlog.LSN((stale-1)*f.PageSize) {
				return 0
			}
		}
		if f.CheckPage(&h, page) != nil {
			continue
		}
		s.laterPages = s.laterPages || later
		if at := s.inPage(page, &h); at != 0 {
			return at
		}
	}
	return 0
}

// isForeign reports whether h opens a segment that another cluster wrote.
func isForeign(f xlog.Format, h *xlog.PageHeader) bool {
	_, isWAL := xlog.VersionOf(h.Magic)
	return isWAL && h.Flags&xlog.PageLong != 0 && f.SystemID != 0 && h.SystemID != f.SystemID
}

// linksOn reports whether the log runs on unbroken into the segment at start,
// so that only the system identifier in its header is wrong.
func (s *search) linksOn(start xlog.LSN) bool {
	if start != s.faultPage || s.floor == 0 {
		return false
	}
	p := s.probe
	id := p.format.SystemID
	defer func() { p.format.SystemID = id }()
	p.format.SystemID = 0
	p.moveTo(cursor{next: s.from - 8, last: s.floor})
	return p.readAnywhere() == nil
}

// inPage tries every aligned position, since the damage may be in the very
// length that leads to the next record.
func (s *search) inPage(page xlog.LSN, h *xlog.PageHeader) xlog.LSN {
	p, f := s.probe, s.probe.format
	first := page + xlog.LSN(f.HeaderSize(page))
	if h.Flags&xlog.PageContinues != 0 && page != s.faultPage {
		// The rest of a lost record may hold anything, copies of records too.
		first += align(xlog.LSN(min(h.Remaining, uint32(f.PageSize))))
	}
	for at := max(first, s.from); at < page+xlog.LSN(f.PageSize); at += 8 {
		// Asked for each time: a failed attempt may have moved the window.
		data, _ := p.window.page(page, noBound)
		if int(at-page)+8 > len(data) {
			return 0
		}
		if !s.plausible(at, data[at-page:]) {
			continue
		}
		p.moveTo(cursor{next: at})
		if p.readAnywhere() == nil && p.record.Prev >= s.floor {
			return at
		}
	}
	return 0
}

// plausible rules out most positions by the bytes of the header on this page.
func (s *search) plausible(at xlog.LSN, raw []byte) bool {
	if binary.LittleEndian.Uint32(raw) < xlog.RecordHeaderSize {
		return false
	}
	if len(raw) < prevOffset+8 {
		return true
	}
	prev := xlog.LSN(binary.LittleEndian.Uint64(raw[prevOffset:]))
	return prev >= s.floor && prev < at && prev == align(prev)
}
