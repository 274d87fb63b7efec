//go:build !purego

package render

import "golang.org/x/sys/cpu"

func doubleQuotes(dst, text []byte) int {
	if len(text) < 8 || !cpu.X86.HasSSSE3 || !cpu.X86.HasPOPCNT {
		return portableDoubleQuotes(dst, text)
	}
	return shuffleQuotes(&dst[0], &text[0], len(text), &quoteShuffles)
}

// quoteShuffles is indexed by a bit for each quote among eight bytes. It lists those bytes' places,
// a quote's twice.
var quoteShuffles = func() (t [256][16]uint8) {
	for quotes := range t {
		n := 0
		for place := range uint8(8) {
			t[quotes][n], t[quotes][n+1] = place, place
			n += 1 + quotes>>place&1
		}
	}
	return t
}()

// shuffleQuotes is portableDoubleQuotes for n >= 8 bytes.
//
//go:noescape
func shuffleQuotes(dst, text *byte, n int, shuffles *[256][16]uint8) int
