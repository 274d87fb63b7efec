package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/walsift/walsift/xlog"
)

// Cell is a value that knows its unit: people see 1.5 MB where CSV has
// 1572864. The zero Cell is blank.
type Cell struct {
	text  string
	whole int64
	real  float64
	kind  kind
}

type kind uint8

const (
	kindText kind = iota
	kindTime
	kindLSN
	kindID // this kind and those below are numbers
	kindCount
	kindBytes
	kindDuration
	kindShare // this kind and those below use real
	kindChange
	kindRatio
	kindRate
	kindNumber
)

type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Text is a string, which may come from WAL.
func Text(s string) Cell { return Cell{text: s} }

// LSN is a position, blank if zero.
func LSN(l xlog.LSN) Cell {
	if l == 0 {
		return Cell{}
	}
	return Cell{kind: kindLSN, text: l.String()}
}

// At is a time, blank if zero. People see it in its own zone, and CSV in UTC.
func At(t time.Time) Cell {
	if t.IsZero() {
		return Cell{}
	}
	return Cell{kind: kindTime, whole: t.UnixMicro(), text: t.Format("2006-01-02 15:04:05.000000 MST")}
}

// ID is a number that names something, such as an xid: it has no separators.
func ID[T integer](n T) Cell { return Cell{kind: kindID, whole: int64(n)} }

// Count is a number of things: 1,234,567.
func Count[T integer](n T) Cell { return Cell{kind: kindCount, whole: int64(n)} }

// Bytes is a size in PostgreSQL's units: 1.5 MB.
func Bytes[T integer](n T) Cell { return Cell{kind: kindBytes, whole: int64(n)} }

// Duration is a length of time: 1.25 ms, and seconds in CSV.
func Duration(d time.Duration) Cell { return Cell{kind: kindDuration, whole: int64(d)} }

// Share is part of a whole: 12.5%, and 0.125 in CSV. It is blank if whole is zero.
func Share[T integer | ~float64](part, whole T) Cell {
	return realCell(kindShare, float64(part)/float64(whole))
}

// Change is how far a value lies above or below a base: +3.2%, and 0.032 in CSV.
// It is blank if the base is zero.
func Change[T integer | ~float64](value, base T) Cell {
	return realCell(kindChange, float64(value)/float64(base)-1)
}

// Ratio is how many times one value is another: 3.2x. It is blank if b is zero.
func Ratio[T integer | ~float64](a, b T) Cell { return realCell(kindRatio, float64(a)/float64(b)) }

// Rate is bytes a second: 1.5 GB/s.
func Rate(bytesPerSecond float64) Cell { return realCell(kindRate, bytesPerSecond) }

// Number is any other quantity, shown to about three digits.
func Number(f float64) Cell { return realCell(kindNumber, f) }

func realCell(k kind, f float64) Cell {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Cell{}
	}
	return Cell{kind: k, real: f}
}

// Plural returns a count with its noun, made plural with an s: "1 record", "2 records".
func Plural[T integer](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n).String() + " " + noun
}

// String returns the cell as people read it, not yet escaped.
func (c Cell) String() string {
	switch c.kind {
	case kindID:
		return strconv.FormatInt(c.whole, 10)
	case kindCount:
		return grouped(c.whole)
	case kindBytes:
		return size(float64(c.whole))
	case kindDuration:
		return duration(time.Duration(c.whole))
	case kindShare:
		return strconv.FormatFloat(100*c.real, 'f', 1, 64) + "%"
	case kindChange:
		return fmt.Sprintf("%+.1f%%", 100*c.real)
	case kindRatio:
		return threeDigits(c.real) + "x"
	case kindRate:
		return size(c.real) + "/s"
	case kindNumber:
		return threeDigits(c.real)
	default:
		return c.text
	}
}

func (c Cell) numeric() bool { return c.kind >= kindID }

// value returns a number in its base unit: things, bytes or nanoseconds.
func (c Cell) value() float64 {
	switch {
	case c.kind >= kindShare:
		return c.real
	case c.numeric():
		return float64(c.whole)
	}
	return 0
}

// magnitude returns the length of the cell's bar.
func (c Cell) magnitude() float64 { return max(c.value(), 0) }

// with returns a cell of the same unit with another value.
func (c Cell) with(value float64) Cell {
	return Cell{kind: c.kind, whole: int64(math.Round(value)), real: value}
}

func grouped(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func size(n float64) string {
	if math.Abs(n) < 1024 {
		return strconv.FormatFloat(n, 'f', 0, 64) + " B"
	}
	units := "kMGTPE"
	for n /= 1024; math.Abs(n) >= 1023.95 && len(units) > 1; n /= 1024 {
		units = units[1:]
	}
	return strconv.FormatFloat(n, 'f', 1, 64) + " " + units[:1] + "B"
}

func duration(d time.Duration) string {
	in := func(unit time.Duration, name string) string { return threeDigits(float64(d)/float64(unit)) + name }
	switch abs := d.Abs(); {
	case abs == 0:
		return "0 s"
	case abs < time.Microsecond:
		return in(time.Nanosecond, " ns")
	case abs < time.Millisecond:
		return in(time.Microsecond, " us")
	case abs < time.Second:
		return in(time.Millisecond, " ms")
	case abs < time.Minute || abs < 2*time.Minute && d%time.Minute != 0:
		return in(time.Second, " s")
	case abs < time.Hour || abs < 2*time.Hour && d%time.Hour != 0:
		return in(time.Minute, " min")
	}
	return in(time.Hour, " h")
}

func threeDigits(f float64) string {
	abs := math.Abs(f)
	if abs >= 100 || abs == 0 {
		return grouped(int64(math.Round(f)))
	}
	s := strconv.FormatFloat(f, 'f', min(2-int(math.Floor(math.Log10(abs))), 9), 64)
	return strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
}
