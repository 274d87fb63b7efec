package datum

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
)

const digitPairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839" +
	"404142434445464748495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"

// append2 appends a number below 100 as two digits.
func append2(dst []byte, n uint) []byte { return append(dst, digitPairs[2*n], digitPairs[2*n+1]) }

// append4 appends a number below 10,000 as four digits.
func append4(dst []byte, n uint) []byte {
	hi, lo := n/100*2, n%100*2
	return append(dst, digitPairs[hi], digitPairs[hi+1], digitPairs[lo], digitPairs[lo+1])
}

// magnitude is the absolute value, which for the least int64 only a uint64 can hold.
func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func appendBool(dst, b []byte) ([]byte, bool) { return append(dst, "ft"[b[0]&1]), b[0] <= 1 }

func appendInt2(dst, b []byte) ([]byte, bool) {
	return strconv.AppendInt(dst, int64(int16(le.Uint16(b))), 10), true
}

func appendInt4(dst, b []byte) ([]byte, bool) {
	return strconv.AppendInt(dst, int64(int32(le.Uint32(b))), 10), true
}

func appendInt8(dst, b []byte) ([]byte, bool) {
	return strconv.AppendInt(dst, int64(le.Uint64(b)), 10), true
}

func appendOID(dst, b []byte) ([]byte, bool) {
	return strconv.AppendUint(dst, uint64(le.Uint32(b)), 10), true
}

// appendMoney prints cents as the C locale does: -$1,234.56.
func appendMoney(dst, b []byte) ([]byte, bool) {
	cents := int64(le.Uint64(b))
	if cents < 0 {
		dst = append(dst, '-')
	}
	dst = append(dst, '$')
	var buf [20]byte
	whole := strconv.AppendUint(buf[:0], magnitude(cents)/100, 10)
	for i, digit := range whole {
		if i > 0 && (len(whole)-i)%3 == 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, digit)
	}
	return append2(append(dst, '.'), uint(magnitude(cents)%100)), true
}

// A numeric starts with 16 bits whose top two choose a form:
//
//	00, 01  long, positive or negative: a scale of 14 bits; then a 16-bit weight
//	10      short: a sign bit, a scale of 6 bits and a signed weight of 7
//	11      NaN or an infinity
//
// Digits of base 10,000 follow, the first of which stands for 10,000 to the weight.
const (
	numericNaN         = 0xC000
	numericInfinity    = 0xD000
	numericNegInfinity = 0xF000
)

func appendNumeric(dst, b []byte) ([]byte, bool) {
	if len(b) < 2 || len(b)%2 != 0 {
		return dst, false
	}
	var (
		negative      bool
		scale, weight int
	)
	switch head := le.Uint16(b); {
	case head>>14 == 2:
		negative, scale, weight, b = head&0x2000 != 0, int(head>>7&0x3F), int(int8(head<<1)>>1), b[2:]
	case head>>14 < 2 && len(b) >= 4:
		negative, scale, weight, b = head>>14 == 1, int(head&0x3FFF), int(int16(le.Uint16(b[2:]))), b[4:]
	case head == numericNaN:
		return append(dst, "NaN"...), true
	case head == numericInfinity:
		return append(dst, "Infinity"...), true
	case head == numericNegInfinity:
		return append(dst, "-Infinity"...), true
	default:
		return dst, false
	}
	for i := 0; i < len(b); i += 2 {
		if le.Uint16(b[i:]) > 9999 {
			return dst, false
		}
	}
	digit := func(i int) uint { // zeros at either end are not stored
		if i < 0 || 2*i >= len(b) {
			return 0
		}
		return uint(le.Uint16(b[2*i:]))
	}
	if negative {
		dst = append(dst, '-')
	}
	if weight < 0 {
		dst = append(dst, '0')
	} else {
		dst = strconv.AppendUint(dst, uint64(digit(0)), 10)
	}
	for i := 1; i <= weight; i++ {
		dst = append4(dst, digit(i))
	}
	if scale == 0 {
		return dst, true
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = append4(dst, digit(i))
	}
	return dst[:end], true
}

// floatKind has what differs between real and double precision.
type floatKind struct {
	size, precision int // in bits
	// Values from the first up to the second are printed without an exponent.
	plainFrom, plainBelow float64
}

var (
	float4 = floatKind{32, 24, float64(float32(1e-4)), 1e6}
	float8 = floatKind{64, 53, 1e-4, 1e15}
)

func appendFloat4(dst, b []byte) ([]byte, bool) {
	return float4.append(dst, float64(math.Float32frombits(le.Uint32(b)))), true
}

func appendFloat8(dst, b []byte) ([]byte, bool) {
	return float8.append(dst, math.Float64frombits(le.Uint64(b))), true
}

func (k *floatKind) append(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size == 0 || k.plainFrom <= size && size < k.plainBelow:
		return strconv.AppendFloat(dst, f, 'f', -1, k.size)
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	// Go's shortest digits may lie exactly halfway to the next float, since they read
	// back as this one. The server's never do: it takes more digits.
	for decimals := -1; ; {
		text := strconv.AppendFloat(dst, f, 'e', decimals, k.size)
		if math.Abs(f) < float64(uint64(1)<<k.precision) {
			return text // the float itself has fewer digits than the halfway point
		}
		digits, count, exponent := parseScientific(text[len(dst):])
		if !k.isHalfway(math.Abs(f), digits, exponent-count+1) {
			return text
		}
		dst, decimals = text[:len(dst)], count
	}
}

// parseScientific splits text such as -1.25e+20, whose exponent is positive.
func parseScientific(text []byte) (digits uint64, count, exponent int) {
	e := bytes.IndexByte(text, 'e')
	for _, c := range text[:e] {
		if c >= '0' {
			digits, count = digits*10+uint64(c-'0'), count+1
		}
	}
	for _, c := range text[e+2:] {
		exponent = exponent*10 + int(c-'0')
	}
	return digits, count, exponent
}

// isHalfway reports whether digits × 10^exponent is midway between f and a neighbour.
// Such a point is an odd number, one bit longer than f's mantissa, times a power of two.
func (k *floatKind) isHalfway(f float64, digits uint64, exponent int) bool {
	if exponent < 0 {
		return false
	}
	odd := digits >> bits.TrailingZeros64(digits)
	for range exponent {
		if odd *= 5; odd >= 2<<k.precision {
			return false
		}
	}
	fraction, _ := math.Frexp(f)
	twice := uint64(math.Ldexp(fraction, k.precision+1))
	return odd == twice+1 || odd == twice-1
}
