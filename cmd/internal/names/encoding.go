package names

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/walsift/walsift/xlog/catalog"
)

// encodings goes by PostgreSQL's names. It lacks EUC_TW, EUC_JIS_2004 and MULE_INTERNAL,
// which the library does not have. Where nothing declares an encoding, it is UTF-8.
var encodings = map[string]encoding.Encoding{
	"": utf.UTF8, "SQL_ASCII": utf.UTF8, "UTF8": utf.UTF8,
	"EUC_JP": japanese.EUCJP, "EUC_CN": simplifiedchinese.GBK, "EUC_KR": korean.EUCKR,
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252, "WIN1253": charmap.Windows1253,
	"WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255, "WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257,
	"WIN1258": charmap.Windows1258,
}

// Convert is for [catalog.Catalog.ConvertNames]. It gives a name in UTF-8, or else with
// each byte outside ASCII as \xNN, so that different names stay different.
func Convert(name, encoding string) (string, bool) {
	if e := encodings[encoding]; e != nil {
		text, err := e.NewDecoder().String(name)
		if err == nil && !strings.ContainsRune(text, utf8.RuneError) {
			return text, true
		}
	}
	var escaped []byte
	for _, b := range []byte(name) {
		if b >= utf8.RuneSelf || b == '\\' {
			escaped = fmt.Appendf(escaped, `\x%02x`, b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped), false
}

// EncodingNote says why some names have \xNN in them, or returns "" if none has.
// Ask once the names have been looked up.
func EncodingNote(c *catalog.Catalog) string {
	if len(c.Unconverted()) == 0 {
		return ""
	}
	return `Some names have bytes written as \xNN, because their database's encoding is not known or cannot be converted. ` +
		"--table takes them in that form. --pgdata gives the encoding, and --names the names themselves."
}
