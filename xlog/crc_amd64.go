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

// The assembly sums a body as if zeros before it made up whole words, and so needs no branch
// for the odd bytes. It pads to at most tinyBody bytes.
const tinyBody = 56 //nolint:unused // the assembly reads it

//nolint:unused // the assembly reads it
type paddingTables struct {
	// seeds[n] is the state that tinyBody-n zero bytes turn into the CRC's initial state.
	seeds [tinyBody + 1]uint32
	// masks[n:] keeps the last n of tinyBody bytes.
	masks [2 * tinyBody]byte
}

//nolint:unused // the assembly reads it
var padding = func() (t paddingTables) {
	state := ^uint32(0)
	for n := tinyBody; n >= 0; n-- {
		t.seeds[n] = state
		for range 8 {
			if state&(1<<31) != 0 {
				state = (state^crc32.Castagnoli)<<1 | 1
			} else {
				state <<= 1
			}
		}
	}
	for i := range tinyBody {
		t.masks[tinyBody+i] = 0xFF
	}
	return t
}()

// shortChecksum is portableChecksum for the n bytes at raw, if n < shortLimit.
//
//go:noescape
func shortChecksum(raw *byte, n int) uint32

// shortPrefix is portablePrefix, if shortLimit is not zero.
//
//go:noescape
func shortPrefix(wal []byte) int

func hasSSE42() bool
