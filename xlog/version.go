package xlog

import (
	"slices"
	"strconv"
)

// Version is a PostgreSQL major version. WAL does not record the minor.
//
// The betas and development builds of 19 have a Version of their own, which is
// above every release's, because their records are not those of 19.0.
type Version uint8

// The majors whose payloads package rmgr can decode. For 10 to 12, for betas
// and for anything newer, only the framing of pages and records is known.
// NewestVersion grows as majors are added.
const (
	OldestVersion Version = 13
	NewestVersion Version = 19
)

const oldestFraming Version = 10

// magics holds XLOG_PAGE_MAGIC for each major from oldestFraming on.
var magics = [...]uint16{0xD097, 0xD098, 0xD101, 0xD106, 0xD10D, 0xD110, 0xD113, 0xD116, 0xD118, 0xD122}

// prerelease is added to a major for the builds that came before its release.
const prerelease Version = 0x80

// firstPrerelease is the oldest major whose betas are told from noise by their magic.
const firstPrerelease Version = 19

// lastMagic bounds the magics taken for a future major, so that not every file
// passes for WAL. They have grown by about four a year.
const lastMagic = 0xD1FF

// VersionOf returns the major that writes a page magic. Every magic newer than
// [NewestVersion]'s gives the number after it.
func VersionOf(magic uint16) (v Version, ok bool) {
	i, released := slices.BinarySearch(magics[:], magic)
	switch v = oldestFraming + Version(i); {
	case released:
		return v, true
	case v >= firstPrerelease && v <= NewestVersion:
		return v + prerelease, true
	case v > NewestVersion && magic <= lastMagic:
		return v, true
	}
	return 0, false
}

// Magic returns the number that opens each page of the major's WAL, or zero if
// it is not known.
func (v Version) Magic() uint16 {
	if v < oldestFraming || v > NewestVersion {
		return 0
	}
	return magics[v-oldestFraming]
}

// HasPayloads reports whether the major's payloads can be decoded.
func (v Version) HasPayloads() bool { return v >= OldestVersion && v <= NewestVersion }

func (v Version) String() string {
	number := strconv.Itoa(int(v &^ prerelease))
	switch {
	case v&prerelease != 0:
		return number + " beta"
	case v > NewestVersion:
		return number + " or later"
	}
	return number
}
