package render

import "math/bits"

// HexDigits returns n as eight upper-case hex digits, the first in the lowest byte.
func HexDigits(n uint32) uint64 {
	w := uint64(n)
	w = (w | w<<16) & 0x0000FFFF0000FFFF
	w = (w | w<<8) & 0x00FF00FF00FF00FF
	w = (w | w<<4) & (0x0F * ones)
	letters := (w + 6*ones) >> 4 & ones
	return bits.ReverseBytes64(w + '0'*ones + letters*('A'-'0'-10))
}
