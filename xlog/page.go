package xlog

import "encoding/binary"

// The sizes of a page's header, and of the one on a segment's first page.
const (
	PageHeaderSize     = 24
	LongPageHeaderSize = 40
)

// PageFlags are the bits of a page header's xlp_info.
type PageFlags uint16

// The page flags that mean the same in every major.
const (
	PageContinues PageFlags = 0x1 // the page opens with the rest of a record
	PageLong      PageFlags = 0x2 // the header is a segment's first
)

// Through 18 there are two more flags. 19 dropped the first, and gave its bit to the second.
const (
	pageRemovable        PageFlags = 0x4 // no base backup was running
	pageOverwrites       PageFlags = 0x8 // see PageHeader.Overwrites
	pageOverwritesFrom19 PageFlags = 0x4
)

// pageFlagsOf returns the flag that a major sets on every page unless a base backup is
// running, and its flag for an overwritten continuation.
func pageFlagsOf(v Version) (usual, overwrites PageFlags) {
	if v < 19 {
		return pageRemovable, pageOverwrites
	}
	return 0, pageOverwritesFrom19
}

// validPageFlags returns the flags that a page can have. Of a build that is not known,
// it is all that any major has had.
func validPageFlags(v Version) PageFlags {
	if v < 19 || v > NewestVersion {
		return PageContinues | PageLong | pageRemovable | pageOverwrites
	}
	return PageContinues | PageLong | pageOverwritesFrom19
}

// PageHeader opens every page (XLogPageHeaderData, XLogLongPageHeaderData).
type PageHeader struct {
	Magic     uint16
	Flags     PageFlags
	Timeline  Timeline
	Address   LSN
	Remaining uint32 // with PageContinues: the bytes of that record still to come

	// These are set with PageLong.
	SystemID    uint64
	SegmentSize uint32
	PageSize    uint32
}

// ParsePageHeader reads the header at the start of page without judging it.
// It reports false if page is too short to hold it.
func ParsePageHeader(page []byte) (h PageHeader, ok bool) {
	if len(page) < PageHeaderSize {
		return h, false
	}
	le := binary.LittleEndian
	h.Magic, h.Flags, h.Timeline = le.Uint16(page), PageFlags(le.Uint16(page[2:])), Timeline(le.Uint32(page[4:]))
	h.Address, h.Remaining = LSN(le.Uint64(page[8:])), le.Uint32(page[16:])
	if h.Flags&PageLong == 0 {
		return h, true
	}
	if len(page) < LongPageHeaderSize {
		return h, false
	}
	h.SystemID, h.SegmentSize, h.PageSize = le.Uint64(page[24:]), le.Uint32(page[32:]), le.Uint32(page[36:])
	return h, true
}

// Overwrites reports whether the page stands where a record should have
// continued, because a crash cut that record and the server wrote on.
func (h *PageHeader) Overwrites() bool {
	v, _ := VersionOf(h.Magic)
	if v > NewestVersion {
		// Development builds have the flag at either place, and the older
		// meaning of 0x4 only ever met a record in flight with PageContinues.
		return h.Flags&(pageRemovable|pageOverwrites) != 0 && h.Flags&PageContinues == 0
	}
	_, overwrites := pageFlagsOf(v)
	return h.Flags&overwrites != 0
}

// CheckPage tests that h belongs at position at in WAL of this format, and
// returns a [*FormatError] if not. Faults are found in the order in which
// PostgreSQL finds them. A zero SystemID in f matches any cluster.
func (f Format) CheckPage(h *PageHeader, at LSN) error {
	fail := func(kind ErrorKind, got, want uint64) error {
		return &FormatError{Kind: kind, LSN: at, Got: got, Want: want}
	}
	if h.Magic != f.Version.Magic() {
		if v, ok := VersionOf(h.Magic); !ok || v != f.Version {
			return fail(BadMagic, uint64(h.Magic), uint64(f.Version.Magic()))
		}
	}
	long := h.Flags&PageLong != 0
	switch {
	case h.Flags&^validPageFlags(f.Version) != 0, !long && at == f.SegmentStart(at):
		return fail(BadPageFlags, uint64(h.Flags), 0)
	case long && f.SystemID != 0 && h.SystemID != f.SystemID:
		return fail(BadSystemID, h.SystemID, f.SystemID)
	case long && int64(h.SegmentSize) != int64(f.SegmentSize):
		return fail(BadSegmentSize, uint64(h.SegmentSize), uint64(f.SegmentSize))
	case long && int64(h.PageSize) != int64(f.PageSize):
		return fail(BadPageSize, uint64(h.PageSize), uint64(f.PageSize))
	case h.Address != at:
		return fail(BadPageAddress, uint64(h.Address), uint64(at))
	}
	return nil
}
