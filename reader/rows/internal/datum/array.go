package datum

import (
	"bytes"
	"math"
	"strconv"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

const maxDimensions = 6

// array is a stored array (ArrayType). In 32 bits each, it has the number of
// dimensions, the offset of the elements if there is a null bitmap, the element
// type, each dimension's length, and each one's lower bound. The bitmap follows, and
// the elements start at a multiple of eight bytes.
//
// Offsets count from a four-byte length header, whichever header was stored. The same
// goes for composites and ranges.
type array struct {
	dimensions     int
	element        xlog.OID
	lengths, lower [maxDimensions]int
	count          int
	nulls, data    []byte
}

func (a *array) read(b []byte) bool {
	if len(b) < 12 || le.Uint32(b) > maxDimensions {
		return false
	}
	a.dimensions, a.element = int(le.Uint32(b)), xlog.OID(le.Uint32(b[8:]))
	end := 12 + 8*a.dimensions
	if end > len(b) {
		return false
	}
	count := int64(min(a.dimensions, 1))
	for i := range a.dimensions {
		a.lengths[i], a.lower[i] = int(int32(le.Uint32(b[12+4*i:]))), int(int32(le.Uint32(b[12+4*(a.dimensions+i):])))
		// Even a NULL takes a bit.
		if count *= int64(a.lengths[i]); count < 0 || count > min(8*int64(len(b)), math.MaxInt32) {
			return false
		}
	}
	a.count = int(count)
	start := end
	if offset := le.Uint32(b[4:]); offset != 0 {
		bitmapEnd := end + (a.count+7)/8
		start = alignUp(longHeaderSize+bitmapEnd, 8) - longHeaderSize
		if start > len(b) || int(offset) != longHeaderSize+start {
			return false
		}
		a.nulls = b[end:bitmapEnd]
	}
	a.data = b[start:]
	return true
}

// appendBounds appends [1:2][0:3]=, which is left out if each lower bound is 1.
func (a *array) appendBounds(dst []byte) []byte {
	usual := true
	for _, lower := range a.lower[:a.dimensions] {
		usual = usual && lower == 1
	}
	if usual {
		return dst
	}
	for i, lower := range a.lower[:a.dimensions] {
		dst = strconv.AppendInt(append(dst, '['), int64(lower), 10)
		dst = strconv.AppendInt(append(dst, ':'), int64(lower)+int64(a.lengths[i])-1, 10)
		dst = append(dst, ']')
	}
	return append(dst, '=')
}

// appendSeparator moves index on to the next element, and appends what comes before that.
func (a *array) appendSeparator(dst []byte, index *[maxDimensions]int, delimiter byte) []byte {
	finished := 0
	for d := a.dimensions - 1; d > 0; d-- {
		if index[d]++; index[d] < a.lengths[d] {
			break
		}
		index[d] = 0
		finished++
	}
	if finished == 0 {
		return append(dst, delimiter)
	}
	return append(append(append(dst, closing[:finished]...), delimiter), opening[:finished]...)
}

const opening, closing = "{{{{{{", "}}}}}}"

func arrayOf(element *catalog.Type, with formatter) formatter {
	stored, special := storageOf(element), quotedFor('{', '}', element.Delimiter)
	return formatter{depth: with.depth + 1, format: func(p *Printer, dst, b []byte) ([]byte, Fault) {
		var a array
		switch {
		case !a.read(b):
			return dst, Damaged
		case a.element != element.OID:
			return dst, NoSchema
		case a.count == 0:
			return append(dst, "{}"...), OK
		}
		dst = append(a.appendBounds(dst), opening[:a.dimensions]...)
		var index [maxDimensions]int
		at := 0
		for i := range a.count {
			if i > 0 {
				dst = a.appendSeparator(dst, &index, element.Delimiter)
			}
			if a.nulls != nil && a.nulls[i/8]>>(i%8)&1 == 0 {
				dst = append(dst, "NULL"...)
				continue
			}
			f, end := stored.read(a.data, at)
			if end < 0 {
				return dst, Damaged
			}
			start := len(dst)
			var fault Fault
			if dst, fault = p.appendPart(dst, &with, f); fault != OK {
				return dst, fault
			}
			if text := dst[start:]; special.needsQuotes(text) || len(text) == 4 && bytes.EqualFold(text, []byte("NULL")) {
				dst = quote(dst, start, withBackslash)
			}
			at = alignUp(end, stored.align)
		}
		return append(dst, closing[:a.dimensions]...), damagedUnless(at >= len(a.data))
	}}
}
