package render

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"strconv"
	"time"
	"unicode/utf8"
)

func writeCSV(w *bufio.Writer, t *Table, term Terminal) {
	var line []byte
	writeLine := func(cell func(column int) Cell) {
		line = line[:0]
		for i, c := range t.Columns {
			if c.Key != "" {
				line = append(cell(i).appendCSV(line, term), ',')
			}
		}
		if len(line) > 0 {
			line[len(line)-1] = '\n'
			_, _ = w.Write(line)
		}
	}
	writeLine(func(i int) Cell { return Text(t.Columns[i].Key) })
	for row := range t.rows {
		writeLine(func(i int) Cell { return cellAt(row, i) })
	}
}

func (c Cell) appendCSV(dst []byte, term Terminal) []byte {
	switch {
	case c.kind == kindTime:
		return time.UnixMicro(c.whole).UTC().AppendFormat(dst, timeLayout)
	case c.kind == kindDuration:
		return strconv.AppendFloat(dst, float64(c.whole)/1e9, 'f', -1, 64)
	case c.kind >= kindShare:
		return strconv.AppendFloat(dst, c.real, 'f', -1, 64)
	case c.numeric():
		return strconv.AppendInt(dst, c.whole, 10)
	case term.Width > 0:
		return AppendCSVField(dst, []byte(Safe(c.text)))
	}
	return AppendCSVField(dst, []byte(c.text))
}

// AppendCSVField appends text as one field, quoted if need be. Text that a
// spreadsheet would run as a formula gets an apostrophe before it. NUL and
// invalid UTF-8, which COPY refuses, become U+FFFD.
func AppendCSVField(dst, text []byte) []byte {
	if plain, quote := plainInCSV(text); plain && quote {
		return append(append(append(dst, '"'), text...), '"')
	} else if plain {
		return append(dst, text...)
	}
	var needs uint8
	for _, c := range text {
		needs |= csvNeeds[c] | c&notASCII
	}
	quote, repair := needs&needsQuotes != 0, needs&(isNUL|notASCII) != 0
	if repair && (!utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0) {
		text = bytes.Map(func(r rune) rune {
			if r == 0 {
				return utf8.RuneError
			}
			return r
		}, text)
	}
	if quote {
		dst = append(dst, '"')
	}
	if looksLikeFormula(text) {
		dst = append(dst, '\'')
	}
	if !quote {
		return append(dst, text...)
	}
	return append(AppendCSVQuoted(dst, text), '"')
}

const (
	ones    = 0x0101010101010101 // times a byte, it is eight of that byte
	topBits = 0x80 * ones
)

// plainInCSV reports whether text can be copied as it is, and if so whether it needs quotes around
// it. It tests eight bytes at a time, and leaves shorter text to the caller.
func plainInCSV(text []byte) (plain, quote bool) {
	if len(text) < 8 {
		return false, false
	}
	var odd, separator uint64
	for i := 0; i < len(text); i += 8 {
		// Subtracting n from a byte below n sets its top bit.
		x := binary.LittleEndian.Uint64(text[min(i, len(text)-8):])
		odd |= x | (x - ' '*ones) | (x ^ '"'*ones - ones)
		separator |= (x ^ ','*ones - ones) | (x ^ ';'*ones - ones)
	}
	return odd&topBits == 0 && !looksLikeFormula(text), separator&topBits != 0
}

// What a byte asks of its field.
const (
	isQuote     = 1
	needsQuotes = 2
	isNUL       = 4
	notASCII    = 0x80
)

// A spreadsheet may split at a semicolon or a tab too.
var csvNeeds = [256]uint8{
	0: isNUL, '"': isQuote | needsQuotes, ',': needsQuotes, ';': needsQuotes, '\t': needsQuotes, '\n': needsQuotes, '\r': needsQuotes,
}

func looksLikeFormula(text []byte) bool {
	for _, c := range text {
		switch c {
		case ' ', '\t', '\r', '\n':
		case '=', '+', '-', '@':
			return true
		default:
			return false
		}
	}
	return false
}
