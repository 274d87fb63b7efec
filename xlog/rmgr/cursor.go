package rmgr

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// cursor reads a record's main data and then, one at a time, the data of its
// blocks. A read past the end gives zeros and is remembered, so the caller
// checks once.
//
// It is also the scrubber. Only bytes read as numbers survive scrubbing: pad,
// userData, userText and rest overwrite what they pass, and Scrub overwrites
// what decode never reached.
type cursor struct {
	b     []byte
	at    int // past len(b) after a short read
	r     *xlog.Record
	v     xlog.Version
	block int8 // whose data b is

	mode    mode
	entered uint64 // a bit for each block that decode has read from
}

const mainData = -1

type mode uint8

const (
	readAll   mode = iota
	readShown      // decode may leave out what no description shows
	scrub
)

func (c *cursor) start(r *xlog.Record, m mode) {
	c.b, c.at, c.r, c.v, c.block, c.mode = r.Main, 0, r, r.Version, mainData, m
}

func (c *cursor) failed() bool { return c.at > len(c.b) }
func (c *cursor) fail()        { c.at = len(c.b) + 1 }
func (c *cursor) left() int    { return max(len(c.b)-c.at, 0) }

// op returns the record's opcode.
func (c *cursor) op() uint8 { return c.r.Info & 0xF0 }

// enter moves on to a block's data, if there is any. A page image usually
// stands in for it.
func (c *cursor) enter(id uint8) bool {
	b := c.r.Block(id)
	if b == nil || len(b.Data) == 0 || c.failed() {
		return false
	}
	if c.mode == scrub {
		clear(c.b[c.at:])
		c.entered |= 1 << id
	}
	c.b, c.at, c.block = b.Data, 0, int8(id)
	return true
}

// require is enter for data that the record cannot do without.
func (c *cursor) require(id uint8) {
	if !c.enter(id) && !c.failed() {
		c.b, c.block = nil, int8(id)
		c.fail()
	}
}

// head returns the next n <= 16 bytes, all of them numbers, or zeros after a
// short read. It saves the commonest records a check for each field.
func (c *cursor) head(n int) []byte {
	if c.at += n; c.at > len(c.b) {
		return zeros[:n]
	}
	return c.b[c.at-n : c.at]
}

var zeros [16]byte

var le = binary.LittleEndian

func (c *cursor) u8() uint8 {
	if c.at++; c.at > len(c.b) {
		return 0
	}
	return c.b[c.at-1]
}

func (c *cursor) u16() uint16 {
	if c.at += 2; c.at > len(c.b) {
		return 0
	}
	return le.Uint16(c.b[c.at-2 : c.at])
}

func (c *cursor) u32() uint32 {
	if c.at += 4; c.at > len(c.b) {
		return 0
	}
	return le.Uint32(c.b[c.at-4 : c.at])
}

func (c *cursor) u64() uint64 {
	if c.at += 8; c.at > len(c.b) {
		return 0
	}
	return le.Uint64(c.b[c.at-8 : c.at])
}

func (c *cursor) bool() bool                    { return c.u8() != 0 }
func (c *cursor) i32() int32                    { return int32(c.u32()) }
func (c *cursor) f64() float64                  { return math.Float64frombits(c.u64()) }
func (c *cursor) xid() xlog.XID                 { return xlog.XID(c.u32()) }
func (c *cursor) oid() xlog.OID                 { return xlog.OID(c.u32()) }
func (c *cursor) lsn() xlog.LSN                 { return xlog.LSN(c.u64()) }
func (c *cursor) time() Timestamp               { return Timestamp(c.u64()) }
func (c *cursor) fullXID() FullXID              { return FullXID(c.u64()) }
func (c *cursor) blockNumber() xlog.BlockNumber { return xlog.BlockNumber(c.u32()) }

func (c *cursor) relation() xlog.Relation {
	return xlog.Relation{Tablespace: c.oid(), Database: c.oid(), FileNode: c.oid()}
}

// splitBlockNumber reads a block number stored upper half first (BlockIdData).
func (c *cursor) splitBlockNumber() xlog.BlockNumber {
	return xlog.BlockNumber(c.u16())<<16 | xlog.BlockNumber(c.u16())
}

func (c *cursor) tid() xlog.TID { return xlog.TID{Block: c.splitBlockNumber(), Offset: c.u16()} }

// userData returns the next n bytes, which must not survive scrubbing.
func (c *cursor) userData(n int) []byte {
	if n < 0 || n > len(c.b)-c.at {
		c.fail()
		return nil
	}
	c.at += n
	b := c.b[c.at-n : c.at : c.at]
	if c.mode == scrub {
		clear(b)
	}
	return b
}

// rest returns all that is left, as user data.
func (c *cursor) rest() []byte {
	if c.failed() {
		return nil
	}
	b := c.b[c.at:len(c.b):len(c.b)]
	if c.at = len(c.b); c.mode == scrub {
		clear(b)
	}
	return b
}

// pad skips n bytes of a C struct's padding. PostgreSQL does not clear it, so
// it holds whatever was on the stack.
func (c *cursor) pad(n int) { c.userData(n) }

// align skips padding up to a multiple of n, a power of two.
func (c *cursor) align(n int) { c.pad(-c.at & (n - 1)) }

// userText reads a field of n bytes and returns what comes before its first NUL.
// Scrubbing keeps the length of that.
func (c *cursor) userText(n int) []byte {
	if n < 0 || n > len(c.b)-c.at {
		c.fail()
		return nil
	}
	length := bytes.IndexByte(c.b[c.at:c.at+n], 0)
	if length < 0 {
		length = n
	}
	s := c.userData(n)[:length:length]
	if c.mode == scrub {
		for i := range s {
			s[i] = 'x'
		}
	}
	return s
}

// userString reads user text up to and including a NUL.
func (c *cursor) userString() []byte {
	n := bytes.IndexByte(c.b[min(c.at, len(c.b)):], 0)
	if n < 0 {
		c.fail()
		return nil
	}
	return c.userText(n + 1)
}

// fit returns n if that many items of a size are left, and else fails and
// returns zero, so that a count that lies costs no memory.
func fit[N uint16 | uint32 | uint64 | int](c *cursor, n N, size int) int {
	if uint64(n) > uint64(c.left()/size) {
		c.fail()
		return 0
	}
	return int(n)
}

// resize sets the length of s, keeping the items past it, whose own slices can
// then be refilled.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}

// appendOffsets reads n line pointer numbers (OffsetNumber).
func appendOffsets[N uint16 | uint32 | int](dst []uint16, c *cursor, n N) []uint16 {
	for range fit(c, n, 2) {
		dst = append(dst, c.u16())
	}
	return dst
}

// appendIDs reads n identifiers.
func appendIDs[T xlog.XID | xlog.OID](dst []T, c *cursor, n uint32) []T {
	count := fit(c, n, 4)
	dst = slices.Grow(dst, count) // a commit can list millions
	for range count {
		dst = append(dst, T(c.u32()))
	}
	return dst
}
