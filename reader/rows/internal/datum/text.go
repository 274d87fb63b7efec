package datum

import (
	"bytes"
	"encoding/hex"
	"strconv"
)

// hasNUL tells damaged text: the server stores no zero byte in a string, and one
// would cut a line of SQL short.
func hasNUL(b []byte) bool { return bytes.IndexByte(b, 0) >= 0 }

func appendText(dst, b []byte) ([]byte, bool) { return append(dst, b...), !hasNUL(b) }

func appendName(dst, b []byte) ([]byte, bool) {
	name, _, ended := bytes.Cut(b, []byte{0})
	return append(dst, name...), ended
}

// appendChar prints the one-byte type "char".
func appendChar(dst, b []byte) ([]byte, bool) {
	if b[0] == 0 {
		return dst, true
	}
	return append(dst, b[0]), true
}

// appendChar15 prints a byte outside ASCII in octal, as 15 and later do.
func appendChar15(dst, b []byte) ([]byte, bool) {
	if b[0] >= 0x80 {
		return strconv.AppendUint(append(dst, '\\'), uint64(b[0]), 8), true
	}
	return appendChar(dst, b)
}

func appendBytea(dst, b []byte) ([]byte, bool) {
	return hex.AppendEncode(append(dst, `\x`...), b), true
}

func appendUUID(dst, b []byte) ([]byte, bool) {
	dst = hex.AppendEncode(dst, b[:4])
	for i := 4; i < 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), b[i:i+2])
	}
	return hex.AppendEncode(append(dst, '-'), b[10:]), true
}

// appendBits prints bit and bit varying: a count, and that many bits.
func appendBits(dst, b []byte) ([]byte, bool) {
	if len(b) < 4 || (uint64(le.Uint32(b))+7)/8 != uint64(len(b)-4) {
		return dst, false
	}
	for i := range le.Uint32(b) {
		dst = append(dst, '0'+b[4+i/8]>>(7-i%8)&1)
	}
	return dst, true
}

func appendLSN(dst, b []byte) ([]byte, bool) { return appendHalves(dst, b, 1), true }

// appendLSN19 pads the lower half, as 19 and later do.
func appendLSN19(dst, b []byte) ([]byte, bool) { return appendHalves(dst, b, 8), true }

func appendHalves(dst, lsn []byte, lowerWidth int) []byte {
	dst = appendUpperHex(dst, le.Uint32(lsn[4:]), 1)
	return appendUpperHex(append(dst, '/'), le.Uint32(lsn), lowerWidth)
}

func appendUpperHex(dst []byte, n uint32, width int) []byte {
	for place := 7; place >= 0; place-- {
		if rest := n >> (4 * place); rest != 0 || place < width {
			dst = append(dst, "0123456789ABCDEF"[rest&15])
		}
	}
	return dst
}

// appendTSVector prints a tsvector: a count, 32 bits for each lexeme, and then the
// lexemes. Each may be followed, at an even offset, by a count and its positions.
func appendTSVector(dst, b []byte) ([]byte, bool) {
	if len(b) < 4 || uint64(le.Uint32(b)) > uint64(len(b)-4)/4 {
		return dst, false
	}
	count := int(le.Uint32(b))
	entries, data := b[4:], b[4+4*count:]
	// The server lays lexemes out in the order of their entries, save that it may keep
	// the order of a binary input. So they are bounded by their total size.
	budget := len(data)
	for i := range count {
		entry := le.Uint32(entries[4*i:])
		start := int(entry >> 12)
		end := start + int(entry>>1&0x7FF)
		if budget -= end - start; budget < 0 || end > len(data) || hasNUL(data[start:end]) {
			return dst, false
		}
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(dst, '\'')
		for _, c := range data[start:end] {
			if c == '\'' || c == '\\' {
				dst = append(dst, c)
			}
			dst = append(dst, c)
		}
		dst = append(dst, '\'')
		if entry&1 == 0 {
			continue
		}
		at := end + end&1 + 2
		if at > len(data) {
			return dst, false
		}
		size := 2 * int(le.Uint16(data[at-2:]))
		if budget -= size; budget < 0 || at+size > len(data) {
			return dst, false
		}
		dst = appendPositions(dst, data[at:at+size])
	}
	return dst, true
}

func appendPositions(dst, b []byte) []byte {
	for separator := byte(':'); len(b) > 0; separator, b = ',', b[2:] {
		position := le.Uint16(b)
		dst = strconv.AppendUint(append(dst, separator), uint64(position&0x3FFF), 10)
		if weight := position >> 14; weight > 0 {
			dst = append(dst, "DCBA"[weight])
		}
	}
	return dst
}
