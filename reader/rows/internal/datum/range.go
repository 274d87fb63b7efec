package datum

import "github.com/walsift/walsift/xlog"

// The flags of a range.
const (
	rangeEmpty = 1 << iota
	lowerInclusive
	upperInclusive
	lowerInfinite
	upperInfinite
	allRangeFlags = 1<<iota - 1
)

var quotedInRange = quotedFor('(', ')', '[', ']', ',')

// bounds is how the bounds of a range type are stored and printed.
type bounds struct {
	storage
	formatter
}

// rangeOf prints a range: its type, the bounds that it has, and a byte of flags.
func rangeOf(oid xlog.OID, of *bounds) formatter {
	return formatter{depth: of.depth + 1, format: func(p *Printer, dst, b []byte) ([]byte, Fault) {
		if len(b) < 5 {
			return dst, Damaged
		}
		if xlog.OID(le.Uint32(b)) != oid {
			return dst, NoSchema
		}
		data, flags := b[4:len(b)-1], b[len(b)-1]
		dst, end, fault := p.appendRange(dst, of, flags, data, 0)
		if fault == OK && end != len(data) {
			return dst, Damaged
		}
		return dst, fault
	}}
}

// multirangeOf prints a multirange: its type, a count, 32 bits for each range but
// the first that help to seek it, each range's flags, and each one's bounds.
func multirangeOf(oid xlog.OID, of *bounds) formatter {
	return formatter{depth: of.depth + 2, format: func(p *Printer, dst, b []byte) ([]byte, Fault) {
		if len(b) < 8 || uint64(le.Uint32(b[4:])) > uint64(len(b)-4)/5 {
			return dst, Damaged
		}
		if xlog.OID(le.Uint32(b)) != oid {
			return dst, NoSchema
		}
		count := int(le.Uint32(b[4:]))
		flagsAt := 8 + 4*max(count-1, 0)
		start := alignUp(longHeaderSize+flagsAt+count, of.align) - longHeaderSize
		if start > len(b) {
			return dst, Damaged
		}
		dst = append(dst, '{')
		at := 0
		var fault Fault
		for i, flags := range b[flagsAt : flagsAt+count] {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, at, fault = p.appendRange(dst, of, flags, b[start:], at); fault != OK {
				return dst, fault
			}
			at = alignUp(at, of.align)
		}
		return append(dst, '}'), damagedUnless(start+at == len(b))
	}}
}

// appendRange prints the range whose bounds are at b[at], and returns where they end.
func (p *Printer) appendRange(dst []byte, of *bounds, flags byte, b []byte, at int) (_ []byte, end int, fault Fault) {
	switch {
	case flags > allRangeFlags:
		return dst, at, Damaged
	case flags&rangeEmpty != 0:
		return append(dst, "empty"...), at, OK
	}
	dst = append(dst, "(["[flags/lowerInclusive&1])
	if flags&lowerInfinite == 0 {
		if dst, at, fault = p.appendBound(dst, of, b, at); fault != OK {
			return dst, at, fault
		}
	}
	dst = append(dst, ',')
	if flags&upperInfinite == 0 {
		dst, at, fault = p.appendBound(dst, of, b, at)
	}
	return append(dst, ")]"[flags/upperInclusive&1]), at, fault
}

func (p *Printer) appendBound(dst []byte, of *bounds, b []byte, at int) (_ []byte, end int, fault Fault) {
	f, end := of.read(b, at)
	if end < 0 {
		return dst, at, Damaged
	}
	start := len(dst)
	if dst, fault = p.appendPart(dst, &of.formatter, f); fault == OK && quotedInRange.needsQuotes(dst[start:]) {
		dst = quote(dst, start, byDoubling)
	}
	return dst, end, fault
}
