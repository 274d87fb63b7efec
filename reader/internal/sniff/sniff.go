// Package sniff tells from the first bytes of a file whether it holds WAL, and if
// not, what it holds instead. It reads nothing itself.
//
// The tests here are for a file about which nothing is known yet, so they ask only
// whether some supported server could have written it. Once the cluster's format
// is known, [xlog.Format.CheckPage] is the strict test.
package sniff

import (
	"bytes"

	"github.com/walsift/walsift/xlog"
)

// HeadSize is how many of a file's first bytes are enough for every function in
// this package. It is the size of a tar's header.
const HeadSize = 512

const (
	// firstUnusedFlag is the lowest bit of xlp_info that no release has used.
	firstUnusedFlag = 0x10
	// smallestPage is the least that XLOG_BLCKSZ can be.
	smallestPage = 1024
)

// PageHeader parses the page header at the start of p, and reports whether a
// supported server could have written it.
func PageHeader(p []byte) (xlog.PageHeader, bool) {
	h, complete := xlog.ParsePageHeader(p)
	_, knownMagic := xlog.VersionOf(h.Magic)
	knownLayout := complete && knownMagic && h.Flags < firstUnusedFlag
	possiblePosition := h.Timeline != 0 && h.Address != 0 && h.Address%smallestPage == 0
	return h, knownLayout && possiblePosition
}

// DeclaredFormat returns the format that a page header declares. It reports false
// unless the header is the long one that opens a segment, with possible sizes.
func DeclaredFormat(h xlog.PageHeader) (xlog.Format, bool) {
	v, _ := xlog.VersionOf(h.Magic)
	f := xlog.Format{Version: v, SegmentSize: int(h.SegmentSize), PageSize: int(h.PageSize), SystemID: h.SystemID}
	return f, h.Flags&xlog.PageLong != 0 && f.Validate() == nil && f.SegmentStart(h.Address) == h.Address
}

// IsWAL reports whether head starts with a page header that [PageHeader] accepts.
func IsWAL(head []byte) bool {
	_, ok := PageHeader(head)
	return ok
}

// IsTar reports whether head starts with the header of a tar.
func IsTar(head []byte) bool { return len(head) >= HeadSize && string(head[257:262]) == "ustar" }

// IsZeros reports whether p has no byte other than zero.
func IsZeros(p []byte) bool {
	// Comparing p with itself, shifted by one byte, is much faster than a loop.
	return len(p) == 0 || p[0] == 0 && bytes.Equal(p[1:], p[:len(p)-1])
}

// IsText reports whether p looks like ASCII text.
func IsText(p []byte) bool {
	return !bytes.ContainsFunc(p, func(r rune) bool { return r < '\t' || r > '~' })
}
