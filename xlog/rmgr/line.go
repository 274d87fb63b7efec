package rmgr

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"github.com/walsift/walsift/xlog"
)

// line is text under construction, passed by value so that it stays in
// registers. The commonest records are written with it directly, and the rest
// through a textWriter.
type line []byte

// str compiles to a plain store for a constant of up to 16 bytes, which is why
// some longer ones are written in two parts.
func (l line) str(s string) line { return append(l, s...) }

const hexDigits = "0123456789ABCDEF"

func (l line) hex2(n uint8) line { return append(l, hexDigits[n>>4], hexDigits[n&15]) }

const eightZeros = 0x3030303030303030

// eightDigits returns the decimal digits of n < 1e8, one to a byte, the first in
// the lowest. Each step divides all its lanes with one multiplication.
func eightDigits(n uint32) uint64 {
	fours := uint64(n/1e4) | uint64(n%1e4)<<32
	high := fours * 10486 >> 20 & 0x0000007F0000007F
	twos := high | (fours-high*100)<<16
	high = twos * 103 >> 10 & 0x000F000F000F000F
	return high | (twos-high*10)<<8
}

// smallNumbers holds the text of most offsets and counts, under its length in
// the highest byte.
var smallNumbers = func() (t [512]uint32) {
	for n := range uint32(len(t)) {
		digits := eightDigits(n)
		zeros := min(bits.TrailingZeros64(digits)/8, 7)
		t[n] = uint32((digits|eightZeros)>>(8*zeros)) | uint32(8-zeros)<<24
	}
	return t
}()

// u32 stores whole words, and so may write a few bytes past its result.
func (l line) u32(n uint32) line {
	at := len(l)
	if at+8 > cap(l) || n >= 1e8 {
		return l.longU32(n)
	}
	room := l[at : at+8]
	if n < uint32(len(smallNumbers)) {
		text := smallNumbers[n]
		binary.LittleEndian.PutUint32(room, text)
		return l[:at+int(text>>24)]
	}
	// The length is found apart from the digits, so that what follows need not
	// wait for their multiplications.
	length := bits.Len32(n) * 1233 >> 12 // right, or one too few
	if n >= powersOfTen[length&15] {
		length++
	}
	binary.LittleEndian.PutUint64(room, (eightDigits(n)|eightZeros)>>((64-8*length)&63))
	return l[:at+length]
}

var powersOfTen = [16]uint32{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func (l line) longU32(n uint32) line {
	if l = slices.Grow(l, 10); n < 1e8 {
		return l.u32(n)
	}
	return binary.LittleEndian.AppendUint64(l.u32(n/1e8), eightDigits(n%1e8)|eightZeros)
}

// u16 and count serve their usual values themselves. The compiler's profile inlines a
// function only one level deep, so that spares them a call.
func (l line) u16(n uint16) line {
	at := len(l)
	if at+4 > cap(l) || int(n) >= len(smallNumbers) {
		return l.u32(uint32(n))
	}
	text := smallNumbers[n]
	binary.LittleEndian.PutUint32(l[at:at+4], text)
	return l[:at+int(text>>24)]
}

func (l line) count(n int) line {
	if uint(n) < 10 {
		return append(l, '0'+byte(n))
	}
	return l.u32(uint32(n))
}

func (l line) i64(n int64) line    { return strconv.AppendInt(l, n, 10) }
func (l line) xid(n xlog.XID) line { return l.u32(uint32(n)) }

// xidTexts keeps the digits of recent xids, by their low bits.
type xidTexts [64]struct {
	text   [16]byte
	xid    xlog.XID
	length uint8
}

// recentXID is xid for one that other records are likely to repeat.
func (l line) recentXID(recent *xidTexts, n xlog.XID) line {
	known, at := &recent[n%xlog.XID(len(recent))], len(l)
	if known.xid != n || known.length == 0 {
		known.xid, known.length = n, uint8(len(line(known.text[:0]).xid(n)))
	}
	if at+len(known.text) > cap(l) {
		return l.xid(n)
	}
	*(*[16]byte)(l[at : at+16]) = known.text
	return l[:at+int(known.length)]
}

// lastDigits appends n < 1e8 in a fixed width of up to eight digits.
func (l line) lastDigits(n uint32, width int) line {
	return binary.LittleEndian.AppendUint64(l, (eightDigits(n)|eightZeros)>>(64-8*width))[:len(l)+width]
}
