package names

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog/catalog"
)

// Convert is for [catalog.Catalog.ConvertNames]. It gives a name in UTF-8, or else with
// each byte outside ASCII as \xNN, so that different names stay different.
func Convert(name, encoding string) (string, bool) {
	// Where nothing declares an encoding, it is UTF-8.
	if text, ok := rows.ToUTF8(name, cmp.Or(encoding, "UTF8")); ok {
		return text, true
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
