package survey

import (
	"encoding/binary"

	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// Where page headers alone leave doubt, the functions in this file look at the
// first two fields of record headers: the length, and the back link (xl_prev).

const (
	prevOffset = 8
	prevEnd    = prevOffset + 8
	// maxPrevDistance is how far before a page its first record's back link may
	// point, and still confirm the page's address.
	maxPrevDistance = 64 << 10
)

func align(n int) int { return (n + 7) &^ 7 }

func lengthAt(page []byte, record int) int { return int(binary.LittleEndian.Uint32(page[record:])) }

func prevAt(page []byte, record int) xlog.LSN {
	return xlog.LSN(binary.LittleEndian.Uint64(page[record+prevOffset:]))
}

// firstRecord returns the offset of the first record that starts on a page. It lies
// past the page's end if an earlier record fills the page.
func firstRecord(h xlog.PageHeader) int {
	if h.Flags&xlog.PageLong != 0 {
		return xlog.LongPageHeaderSize + align(int(h.Remaining))
	}
	return xlog.PageHeaderSize + align(int(h.Remaining))
}

// recordsConfirmAddress reports whether a page's second record links back to the
// LSN that the page's address gives its first record.
func recordsConfirmAddress(page []byte, h xlog.PageHeader) bool {
	first := firstRecord(h)
	if first+xlog.RecordHeaderSize > len(page) {
		return false
	}
	second := first + align(lengthAt(page, first))
	if second+prevEnd > len(page) || sniff.IsZeros(page[second:second+prevEnd]) {
		// There is only one record. Its own link must at least point just before the page.
		prev := prevAt(page, first)
		return prev < h.Address && h.Address-prev <= maxPrevDistance
	}
	return prevAt(page, second) == h.Address+xlog.LSN(first)
}

// IsRecycled reports whether a file that is named for the segment at start still
// holds an older segment. A server renames old segments for reuse, and overwrites
// them only when the WAL gets there.
func IsRecycled(st *store.Store, format xlog.Format, f *store.File, start xlog.LSN) bool {
	head, _ := st.Peek(f, format.PageSize+xlog.PageHeaderSize)
	if len(head) <= format.PageSize {
		return false
	}
	first, _ := xlog.ParsePageHeader(head)
	opensSegment := first.Address == format.SegmentStart(first.Address) && format.CheckPage(&first, first.Address) == nil
	if !opensSegment || first.Address >= start {
		return false
	}
	// One damaged address must not pass for recycling, so the second page has to agree.
	if second, _ := xlog.ParsePageHeader(head[format.PageSize:]); second.Magic != 0 {
		return second.Address < start
	}
	// There is no second page, because the segment was switched on its first. The
	// first record's back link has to agree instead.
	record := firstRecord(first)
	return record+prevEnd <= format.PageSize && prevAt(head, record) < first.Address
}

// rebuildHeader makes a header for the page at address, if the page has only zeros
// and then records. Neon starts its segments in this way. The lengths of the records
// must lead exactly to what the next page's header says; otherwise it returns nil.
func rebuildHeader(page []byte, next xlog.PageHeader, address xlog.LSN, f xlog.Format) []byte {
	start, headerSize := 0, f.HeaderSize(address)
	for start < len(page) && sniff.IsZeros(page[start:start+8]) {
		start += 8
	}
	if start < headerSize || start == len(page) {
		return nil
	}
	overflow := 0 // the bytes of the last record that lie on later pages
	for record := start; record < len(page); {
		length := lengthAt(page, record)
		if length < xlog.RecordHeaderSize {
			return nil
		}
		record, overflow = align(record+length), max(0, record+length-len(page))
	}
	if overflow != int(next.Remaining) {
		return nil
	}
	// The zeros are declared to be the rest of an earlier record, which readers skip.
	var flags xlog.PageFlags
	if start > headerSize {
		flags |= xlog.PageContinues
	}
	if headerSize == xlog.LongPageHeaderSize {
		flags |= xlog.PageLong
	}
	le := binary.LittleEndian
	header := le.AppendUint16(le.AppendUint16(nil, next.Magic), uint16(flags))
	header = le.AppendUint64(le.AppendUint32(header, uint32(next.Timeline)), uint64(address))
	header = le.AppendUint64(le.AppendUint64(header, uint64(start-headerSize)), f.SystemID)
	return le.AppendUint32(le.AppendUint32(header, uint32(f.SegmentSize)), uint32(f.PageSize))[:headerSize]
}
