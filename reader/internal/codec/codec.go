// Package codec recognises and undoes the compression that backup tools put on
// WAL files.
//
// [Detect] tells the format from a file's first bytes, since an extension can be
// wrong or absent. [NewReader] then inflates (decompresses) the file. The formats
// come from several libraries, and the Reader makes them all end in the same three
// ways: with [io.EOF], with [ErrUnfinished], or with an error that says why the
// stream cannot be read.
package codec

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Kind is a compression format.
type Kind uint8

// The formats. LZO is known only so that it can be refused by name.
const (
	None Kind = iota
	Gzip
	Zstd
	LZ4
	Bzip2
	XZ
	LZMA
	Snappy
	Brotli
	LZO
)

var kinds = [...]struct {
	name, magic string
	suffixes    []string
}{
	None:   {name: "plain"},
	Gzip:   {"gzip", "\x1f\x8b\x08", []string{".gz", ".gzip"}},
	Zstd:   {"zstd", "\x28\xb5\x2f\xfd", []string{".zst", ".zstd"}},
	LZ4:    {"lz4", "\x04\x22\x4d\x18", []string{".lz4"}},
	Bzip2:  {"bzip2", "BZh", []string{".bz2", ".bzip2"}},
	XZ:     {"xz", "\xfd7zXZ\x00", []string{".xz"}},
	LZMA:   {"lzma", "\x5d\x00\x00", []string{".lzma"}}, // no magic number, but every writer's default settings
	Snappy: {"snappy", "\xff\x06\x00\x00sNaPpY", []string{".snappy", ".sz"}},
	Brotli: {"brotli", "", []string{".br"}},
	LZO:    {"lzo", "\x89LZO\x00\r\n\x1a\n", []string{".lzo"}},
}

func (k Kind) String() string { return kinds[k].name }

// CutSuffix removes a format's file name extension from name.
func CutSuffix(name string) (string, Kind) {
	for k := range kinds {
		for _, suffix := range kinds[k].suffixes {
			if rest, ok := strings.CutSuffix(name, suffix); ok {
				return rest, Kind(k)
			}
		}
	}
	return name, None
}

// Detect returns the format whose magic number opens a file. Brotli has no magic
// number, so Detect returns None for it.
func Detect(head []byte) Kind {
	for k := range kinds {
		if magic := kinds[k].magic; magic != "" && bytes.HasPrefix(head, []byte(magic)) {
			return Kind(k)
		}
	}
	if len(head) < 12 {
		return None
	}
	le := binary.LittleEndian
	if le.Uint32(head) == 0x184C2102 { // the legacy format, which lz4 -l writes
		return LZ4
	}
	// Both zstd and lz4 allow a skippable frame at the start, and pzstd writes one.
	if le.Uint32(head)&^0xF == 0x184D2A50 {
		if next := 8 + int64(le.Uint32(head[4:])); next < int64(len(head)) && bytes.HasPrefix(head[next:], []byte(kinds[LZ4].magic)) {
			return LZ4
		}
		return Zstd
	}
	return None
}

// The kinds of encryption that can be read, as [Encryption] names them.
const (
	Salted  = "OpenSSL's format, which pgBackRest uses"
	OpenPGP = "OpenPGP"
)

// Encryption names the kind of encryption that a file's first bytes show. It
// returns "" if they show none.
func Encryption(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("Salted__")):
		return Salted
	case bytes.HasPrefix(head, []byte("PGBR006")):
		return "pgBackRest's repository format 6, which is not supported"
	case bytes.HasPrefix(head, []byte("age-encryption.org/")), bytes.HasPrefix(head, []byte("-----BEGIN AGE ENCRYPTED")):
		return "age"
	case bytes.HasPrefix(head, []byte("pghoa1")):
		return "PGHoard's format"
	case bytes.HasPrefix(head, []byte("-----BEGIN PGP MESSAGE")), isSessionKey(head):
		return OpenPGP
	}
	return ""
}

// isSessionKey recognises the packet that opens an OpenPGP message: a tag, a
// length of one or two bytes, and a version.
func isSessionKey(head []byte) bool {
	if len(head) < 4 {
		return false
	}
	version := head[2]
	if head[0] == 0x85 || head[0] >= 0xC0 && head[1] >= 192 {
		version = head[3]
	}
	switch head[0] {
	case 0x84, 0x85, 0xC1: // for a public key
		return version == 3 || version == 6
	case 0x8C, 0xC3: // for a passphrase
		return version >= 4 && version <= 6
	}
	return false
}

// ClaimedSize returns the inflated size that a file states in its first bytes or
// its last four, or zero if it states none. It is only a hint: gzip's size wraps
// at 4 GB, and an unfinished gzip stream ends in bytes that are no size at all.
func ClaimedSize(k Kind, head, tail []byte) uint64 {
	le := binary.LittleEndian
	switch {
	case k == Gzip && len(tail) == 4:
		return uint64(le.Uint32(tail))
	case k == Zstd:
		var h zstd.Header
		if h.Decode(head) == nil {
			return h.FrameContentSize
		}
	case k == LZ4 && len(head) >= 14:
		isStandardFrame, hasSize := head[0] == 0x04, head[4]&0x08 != 0
		if isStandardFrame && hasSize {
			return le.Uint64(head[6:])
		}
	}
	return 0
}
