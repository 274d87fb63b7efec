package rmgr

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/walsift/walsift/xlog"
)

//go:generate go run ./internal/genfields

// jsonWriter is what the generated fields methods need beside their line.
type jsonWriter struct {
	v      xlog.Version
	second int64  // of the last time written
	date   []byte // its text, from the quote to the point
}

// enclose makes an object or an array of what was appended from start on. Every
// member and element is written after a comma, and the first becomes the bracket.
func (l line) enclose(start int, left, right byte) line {
	if len(l) == start {
		return append(l, left, right)
	}
	l[start] = left
	return append(l, right)
}

func (l line) bool(b bool) line {
	if b {
		return l.str("true")
	}
	return l.str("false")
}

// number writes a float, or null for those that JSON lacks.
func (l line) number(f float64) line {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return l.str("null")
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e21 || size < 1e-6 && f != 0 {
		format = 'e'
	}
	return strconv.AppendFloat(l, f, format, -1, 64)
}

func (l line) quotedName(name string) line         { return l.str(`"`).str(name).str(`"`) }
func (l line) quotedLSN(lsn xlog.LSN) line         { return append(lsn.Append(l.str(`"`)), '"') }
func (l line) quotedRelation(r xlog.Relation) line { return append(r.Append(l.str(`"`)), '"') }

func (l line) tid(t xlog.TID) line {
	return l.str(`{"block":`).u32(uint32(t.Block)).str(`,"offset":`).u16(t.Offset).str("}")
}

func (l line) quotedHex(data []byte) line {
	data, mark := abridge(data)
	return line(hex.AppendEncode(l.str(`"`), data)).str(mark).str(`"`)
}

// quotedID writes a 64-bit identifier, which a JSON number might round.
func (l line) quotedID(id uint64) line { return append(strconv.AppendUint(l.str(`"`), id, 10), '"') }

// quotedTime writes RFC 3339 in UTC, or null outside its years, as for infinity.
func (l line) quotedTime(w *jsonWriter, t Timestamp) line {
	second, fraction := int64(t/1e6), int32(t%1e6)
	if fraction < 0 {
		second, fraction = second-1, fraction+1e6
	}
	if second != w.second || w.date == nil {
		utc := time.Unix(second+epoch, 0).UTC()
		if year := utc.Year(); year < 0 || year > 9999 {
			return l.str("null")
		}
		w.second, w.date = second, utc.AppendFormat(w.date[:0], `"2006-01-02T15:04:05.`)
	}
	return append(l, w.date...).lastDigits(uint32(fraction), 6).str(`Z"`)
}

// quotedText writes text in a database's encoding, whichever that is. Bytes that
// are not UTF-8 become U+FFFD. Control codes are escaped, those above ASCII too,
// so that the output is safe on a terminal.
func (l line) quotedText(s []byte) line {
	l = l.str(`"`)
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		switch {
		case r == '"' || r == '\\':
			l = append(l, '\\', s[0])
		case unicode.IsControl(r), r == '\u2028', r == '\u2029', r == utf8.RuneError:
			l = l.str(`\u`).hex2(uint8(r >> 8)).hex2(uint8(r))
		default:
			l = append(l, s[:size]...)
		}
		s = s[size:]
	}
	return l.str(`"`)
}
