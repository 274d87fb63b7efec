package render

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// PlainInJSON reports whether text is printable ASCII that a JSON string can hold as it
// is. It tests eight bytes at a time.
func PlainInJSON(text []byte) bool {
	if len(text) < 8 {
		for _, c := range text {
			if c < ' ' || c > '~' || c == '"' || c == '\\' {
				return false
			}
		}
		return true
	}
	var flagged uint64
	for i := 0; i < len(text); i += 8 {
		// Subtracting n from a byte below n sets its top bit, as adding one to DEL does.
		x := binary.LittleEndian.Uint64(text[min(i, len(text)-8):])
		flagged |= x | (x + ones) | (x - ' '*ones) | (x ^ '"'*ones - ones) | (x ^ '\\'*ones - ones)
	}
	return flagged&topBits == 0
}

// AppendJSONText appends the inside of a JSON string. Each byte that is not
// UTF-8 becomes U+FFFD.
func AppendJSONText(b, text []byte) []byte {
	const hex = "0123456789abcdef"
	for len(text) > 0 {
		r, n := utf8.DecodeRune(text)
		switch text = text[n:]; {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case r < ' ':
			b = append(b, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

// SafeJSON escapes what JSON allows in a string but a terminal would act on:
// DEL, the C1 controls and changes of direction. It may return its argument.
func SafeJSON(text []byte) []byte {
	var out []byte
	for {
		i := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && SteersTerminal(r) })
		if i < 0 && out == nil {
			return text
		} else if i < 0 {
			return append(out, text...)
		}
		r, n := utf8.DecodeRune(text[i:])
		out, text = fmt.Appendf(append(out, text[:i]...), `\u%04x`, r), text[i+n:]
	}
}
