package datum

import (
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/walsift/walsift/xlog/page"
)

// The top two bits of a compressed value's size give the method.
const (
	methodPGLZ = 0
	methodLZ4  = 1
)

// expand appends the plain bytes of a compressed value.
func expand(dst, b []byte) ([]byte, bool) {
	if len(b) < 4 || le.Uint32(b)>>30 > methodLZ4 {
		return dst, false
	}
	size, measure, decode := int(le.Uint32(b)&sizeMask), measurePGLZ, page.ExpandPGLZ
	isLZ4 := le.Uint32(b)>>30 == methodLZ4
	if isLZ4 {
		measure, decode = measureLZ4, func(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }
	}
	if size == 0 { // No server compresses an empty value, and the lz4 decoder faults on a nil buffer.
		return dst, false
	}
	if isLZ4 || size > cap(dst)-len(dst) {
		// The size is only a claim, so memory is not spent on it until the stream bears it out.
		// And the lz4 decoder would take a block that ends in a repeat, which the format forbids.
		if measure(b[4:]) < int64(size) {
			return dst, false
		}
		dst = slices.Grow(dst, size)
	}
	end := len(dst) + size
	if n, err := decode(dst[len(dst):end:end], b[4:]); err != nil || n != size {
		return dst, false
	}
	return dst[:end], true
}

// measurePGLZ adds up the items of a stream. Package page describes them.
func measurePGLZ(b []byte) (size int64) {
	for len(b) > 0 {
		control := b[0]
		b = b[1:]
		for bit := 0; bit < 8 && len(b) > 0; bit++ {
			switch {
			case control>>bit&1 == 0:
				size, b = size+1, b[1:]
			case len(b) >= 2 && b[0]&15 < 15:
				size, b = size+3+int64(b[0]&15), b[2:]
			case len(b) >= 3:
				size, b = size+18+int64(b[2]), b[3:]
			default:
				return -1
			}
		}
	}
	return size
}

// measureLZ4 adds up the sequences of a block. Each is a byte with two lengths,
// literal bytes, and, except in the last, the offset of a repeat.
func measureLZ4(b []byte) (size int64) {
	length := func(short byte) int64 {
		n := int64(short)
		for more := short == 15; more && len(b) > 0; b = b[1:] {
			n, more = n+int64(b[0]), b[0] == 255
		}
		return n
	}
	for len(b) > 0 {
		token := b[0]
		b = b[1:]
		literals := length(token >> 4)
		if literals == int64(len(b)) {
			return size + literals
		}
		if literals+2 > int64(len(b)) {
			break
		}
		b = b[literals+2:]
		size += literals + 4 + length(token&15)
	}
	return -1
}
