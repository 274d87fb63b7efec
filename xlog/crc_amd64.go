//go:build !purego

package xlog

import "hash/crc32"

// Most records are under 100 bytes, where two calls into hash/crc32 cost more
// than the sum itself. From about this length its interleaved loop wins.
const interleaveFrom = 768

// shortLimit is the length below which shortChecksum is used: zero on a
// processor without the instruction.
var shortLimit = func() int {
	if hasSSE42() {
		return interleaveFrom
	}
	return 0
}()

// crcSeeds[n] is the state that 8-n zero bytes turn into the CRC's initial
// state. It lets shortChecksum pad the first n bytes of a body to a whole word,
// and so need no branch for the odd bytes.
//
//nolint:unused // the assembly reads it
var crcSeeds = func() (seeds [8]uint32) {
	state := ^uint32(0)
	for n := 7; n >= 0; n-- {
		for range 8 {
			if state&(1<<31) != 0 {
				state = (state^crc32.Castagnoli)<<1 | 1
			} else {
				state <<= 1
			}
		}
		seeds[n] = state
	}
	return seeds
}()

// shortChecksum is portableChecksum for the n bytes at raw, if n < shortLimit.
//
//go:noescape
func shortChecksum(raw *byte, n int) uint32

func hasSSE42() bool
