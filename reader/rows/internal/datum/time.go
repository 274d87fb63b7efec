package datum

import (
	"math"
	"strconv"
)

// Dates count days, and timestamps microseconds, from the start of the year 2000.
const (
	second = 1_000_000
	day    = 86_400 * second

	firstDay        = -2_451_545 // 24 November 4714 BC
	endOfDates      = 2_145_031_949
	endOfTimestamps = 106_751_983 * day
)

// appendDay appends a date of the proleptic Gregorian calendar, without its era.
func appendDay(dst []byte, days int64) (_ []byte, bc bool) {
	// Count from 1 March 4801 BC. That starts a 400-year cycle, and puts each leap day
	// at the end of its year.
	const daysInCycle, daysIn4Years = 146_097, 1461
	quarters := 4*uint64(days+17*daysInCycle-60) + 3
	century, quarters := quarters/daysInCycle, quarters%daysInCycle|3
	year, dayOfYear := int64(century*100+quarters/daysIn4Years)-4800, uint(quarters%daysIn4Years/4)
	fromMarch := (5*dayOfYear + 2) / 153
	month, dayOfMonth := fromMarch+3, dayOfYear-(153*fromMarch+2)/5+1
	if month > 12 {
		year, month = year+1, month-12
	}
	if bc = year <= 0; bc {
		year = 1 - year
	}
	if year < 10_000 {
		dst = append4(dst, uint(year))
	} else {
		dst = strconv.AppendInt(dst, year, 10)
	}
	dst = append2(append(dst, '-'), month)
	return append2(append(dst, '-'), dayOfMonth), bc
}

func appendEra(dst []byte, bc bool) []byte {
	if bc {
		return append(dst, " BC"...)
	}
	return dst
}

// appendClock appends hours, minutes, seconds and any fraction.
func appendClock(dst []byte, micros uint64) []byte {
	seconds, fraction := micros/second, uint(micros%second)
	if hours := seconds / 3600; hours < 100 {
		dst = append2(dst, uint(hours))
	} else {
		dst = strconv.AppendUint(dst, hours, 10)
	}
	dst = append2(append(dst, ':'), uint(seconds/60%60))
	dst = append2(append(dst, ':'), uint(seconds%60))
	if fraction == 0 {
		return dst
	}
	dst = append4(append2(append(dst, '.'), fraction/10_000), fraction%10_000)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendDate(dst, b []byte) ([]byte, bool) {
	switch days := int32(le.Uint32(b)); {
	case days == math.MinInt32:
		return append(dst, "-infinity"...), true
	case days == math.MaxInt32:
		return append(dst, "infinity"...), true
	case days < firstDay || days >= endOfDates:
		return dst, false
	default:
		return appendEra(appendDay(dst, int64(days))), true
	}
}

func appendTime(dst, b []byte) ([]byte, bool) {
	micros := le.Uint64(b)
	return appendClock(dst, micros), micros <= day
}

func appendTimeTZ(dst, b []byte) ([]byte, bool) {
	dst, ok := appendTime(dst, b)
	west := int64(int32(le.Uint32(b[8:])))
	offset := uint(magnitude(west))
	if offset >= 100*3600 { // a literal's is under 16 hours, but AT TIME ZONE can give more
		return dst, false
	}
	sign := byte('+')
	if west > 0 {
		sign = '-'
	}
	dst = append2(append(dst, sign), offset/3600)
	if offset%3600 != 0 {
		dst = append2(append(dst, ':'), offset/60%60)
	}
	if offset%60 != 0 {
		dst = append2(append(dst, ':'), offset%60)
	}
	return dst, ok
}

func appendTimestamp(dst, b []byte) ([]byte, bool)   { return appendMoment(dst, b, "") }
func appendTimestampTZ(dst, b []byte) ([]byte, bool) { return appendMoment(dst, b, "+00") }

func appendMoment(dst, b []byte, zone string) ([]byte, bool) {
	micros := int64(le.Uint64(b))
	switch {
	case micros == math.MinInt64:
		return append(dst, "-infinity"...), true
	case micros == math.MaxInt64:
		return append(dst, "infinity"...), true
	case micros < firstDay*day || micros > endOfTimestamps: // rounding to a precision can reach the end itself
		return dst, false
	}
	days, clock := micros/day, micros%day
	if clock < 0 {
		days, clock = days-1, clock+day
	}
	dst, bc := appendDay(dst, days)
	dst = appendClock(append(dst, ' '), uint64(clock))
	return appendEra(append(dst, zone...), bc), true
}

func readInterval(b []byte) (micros int64, days, months int32) {
	return int64(le.Uint64(b)), int32(le.Uint32(b[8:])), int32(le.Uint32(b[12:]))
}

// appendInterval17 knows the infinities, which 17 made of the two extreme intervals.
func appendInterval17(dst, b []byte) ([]byte, bool) {
	switch micros, days, months := readInterval(b); {
	case micros == math.MinInt64 && days == math.MinInt32 && months == math.MinInt32:
		return append(dst, "-infinity"...), true
	case micros == math.MaxInt64 && days == math.MaxInt32 && months == math.MaxInt32:
		return append(dst, "infinity"...), true
	}
	return appendInterval(dst, b)
}

// appendInterval prints the postgres style, in which a part has a plus sign only if
// the one before it is negative: -1 years -2 mons +3 days 04:05:06.
func appendInterval(dst, b []byte) ([]byte, bool) {
	micros, days, months := readInterval(b)
	start, afterNegative := len(dst), false
	for i, n := range [...]int32{months / 12, months % 12, days} {
		if n == 0 {
			continue
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
		dst, afterNegative = append(dst, ' '), n < 0
	}
	switch {
	case micros == 0 && len(dst) > start:
		return dst[:len(dst)-1], true
	case micros < 0:
		dst = append(dst, '-')
	case afterNegative:
		dst = append(dst, '+')
	}
	return appendClock(dst, magnitude(micros)), true
}
