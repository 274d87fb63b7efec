package waldump

import (
	"encoding/binary"
	"math/bits"
)

// triples holds "000" to "999", each in the upper bytes of a little-endian word.
var triples = func() (t [1000]uint32) {
	for n := range uint32(len(t)) {
		t[n] = ('0'+n/100)<<8 | ('0'+n/10%10)<<16 | ('0'+n%10)<<24
	}
	return t
}()

// putNumber writes n in decimal, and returns the index after it.
func putNumber(f *field, i uint8, n uint32) uint8 {
	if n >= 1e6 {
		length := uint8(7)
		for rest := n / 1e7; rest > 0; rest /= 10 {
			length++
		}
		putDigits(f[i:i+length], n)
		return i + length
	}
	const zeros = 0x303030303030
	six := uint64(triples[n/1000])>>8 | uint64(triples[n%1000])<<16
	skip := uint8(bits.TrailingZeros64(six^zeros|1<<40) / 8)
	f.word(i, six>>(8*skip&63))
	return i + 6 - skip
}

// putDigits writes n in decimal at the end of dst.
func putDigits(dst []byte, n uint32) {
	var three [4]byte
	for end := len(dst); ; end -= 3 {
		binary.LittleEndian.PutUint32(three[:], triples[n%1000])
		dst[end-1] = three[3]
		if n >= 10 {
			dst[end-2] = three[2]
		}
		if n >= 100 {
			dst[end-3] = three[1]
		}
		if n /= 1000; n == 0 {
			return
		}
	}
}
