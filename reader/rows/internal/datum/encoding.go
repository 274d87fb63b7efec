package datum

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// Converter turns text in a server encoding into UTF-8, as the server would.
// Goroutines may share it.
type Converter struct {
	// next decodes the character that b starts with, which is not ASCII. It returns
	// size 0 if the server has no such character. It is nil if b is UTF-8 already.
	next func(b []byte) (r rune, size int)
}

// NewConverter takes PostgreSQL's name for an encoding. Of one that is not known,
// only ASCII is converted. SQL_ASCII declares no encoding, so it is converted if it
// is valid UTF-8, which is what the server does.
func NewConverter(name string) *Converter {
	if name == "UTF8" || name == "SQL_ASCII" {
		return &Converter{}
	}
	if m, ok := charmaps[name]; ok {
		return &Converter{singleByte(name, m)}
	}
	if e, ok := eucs[name]; ok {
		return &Converter{e.next}
	}
	return &Converter{func([]byte) (rune, int) { return 0, 0 }}
}

// Keeps reports whether text is the same in UTF-8, and so needs no [Converter.Append].
func (c *Converter) Keeps(text []byte) bool {
	if c.next == nil {
		return utf8.Valid(text)
	}
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Append appends text as UTF-8. If it cannot, it returns dst with its length unchanged.
func (c *Converter) Append(dst, text []byte) ([]byte, bool) {
	if c.Keeps(text) {
		return append(dst, text...), true
	}
	if c.next == nil {
		return dst, false
	}
	start := len(dst)
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		if r >= utf8.RuneSelf {
			if r, size = c.next(text); size == 0 {
				return dst[:start], false
			}
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst, true
}

var charmaps = map[string]*charmap.Charmap{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252, "WIN1253": charmap.Windows1253,
	"WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255, "WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257,
	"WIN1258": charmap.Windows1258,
}

// The library follows web browsers. These are the characters that the server maps
// otherwise, and the ranges that it does not map, by their bytes as one number.
// The library also lacks IBM's additions to EUC_JP, from 8FF3F3 on.
var (
	exceptions = map[string]map[uint32]rune{
		"EUC_CN": {0xA1A4: 0x30FB, 0xA1AA: 0x2015},
		"EUC_JP": {0x8FA2C3: 0xFFE4},
		"EUC_KR": {0xA2E8: 0x327E},
		"KOI8U":  {0xAE: 0x255D, 0xBE: 0x256C},
	}
	unmapped = map[string][][2]uint32{
		"EUC_CN":  {{0xA2A1, 0xA2AA}, {0xA2E3, 0xA2E3}, {0xA6E0, 0xA6F5}, {0xA8BB, 0xA8C0}},
		"EUC_JP":  {{0xF9A1, 0xFCFE}, {0x8FA2B7, 0x8FA2B7}},
		"WIN1255": {{0xCA, 0xCA}},
	}
)

// correct returns what the server makes of a code that the library decodes as r, or zero.
func correct(encoding string, code uint32, r rune) rune {
	if r == utf8.RuneError || slices.ContainsFunc(unmapped[encoding], func(span [2]uint32) bool { return span[0] <= code && code <= span[1] }) {
		r = 0
	}
	return cmp.Or(exceptions[encoding][code], r)
}

func singleByte(name string, m *charmap.Charmap) func([]byte) (rune, int) {
	var runes [256]rune
	for b := range runes {
		runes[b] = correct(name, uint32(b), m.DecodeByte(byte(b)))
		if b < 0xA0 && strings.HasPrefix(m.String(), "ISO 8859") {
			runes[b] = rune(b) // control codes, which the library leaves out
		}
	}
	return func(b []byte) (rune, int) {
		if r := runes[b[0]]; r != 0 {
			return r, 1
		}
		return 0, 0
	}
}

// euc is an Extended Unix Code. A character is two bytes from A1 to FE. EUC_JP also
// has 8E and one such byte, and 8F and two.
type euc struct {
	name    string
	library encoding.Encoding
	once    sync.Once
	runes   []uint16 // zero where there is no character
}

var eucs = map[string]*euc{
	"EUC_JP": {name: "EUC_JP", library: japanese.EUCJP},
	"EUC_CN": {name: "EUC_CN", library: simplifiedchinese.GBK},
	"EUC_KR": {name: "EUC_KR", library: korean.EUCKR},
}

// eucIndex is where a character is in euc.runes. The top bit of the first byte of a
// pair is always set, so the characters of three bytes go where it is clear.
func eucIndex(code uint32) uint32 {
	if code > 0xFFFF {
		return code & 0x7FFF
	}
	return code
}

func (e *euc) next(b []byte) (rune, int) {
	e.once.Do(e.fill)
	switch {
	case len(b) >= 3 && b[0] == 0x8F && b[1] >= utf8.RuneSelf:
		return e.lookup(0x8F<<16|uint32(b[1])<<8|uint32(b[2]), 3)
	case len(b) >= 2:
		return e.lookup(uint32(b[0])<<8|uint32(b[1]), 2)
	}
	return 0, 0
}

func (e *euc) lookup(code uint32, size int) (rune, int) {
	if r := e.runes[eucIndex(code)]; r != 0 {
		return rune(r), size
	}
	return 0, 0
}

func (e *euc) fill() {
	e.runes = make([]uint16, 1<<16)
	decoder := e.library.NewDecoder()
	addRow := func(prefix uint32) {
		for code := prefix<<8 | 0xA1; code <= prefix<<8|0xFE; code++ {
			text, _ := decoder.Bytes(bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, code), "\x00"))
			r, _ := utf8.DecodeRune(text)
			e.runes[eucIndex(code)] = uint16(correct(e.name, code, r))
		}
	}
	for row := uint32(0xA1); row <= 0xFE; row++ {
		addRow(row)
		if e.name == "EUC_JP" {
			addRow(0x8F00 | row)
		}
	}
	if e.name == "EUC_JP" {
		addRow(0x8E)
	}
}
