package undo

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog/catalog"
)

// quoter writes literals and identifiers, in a database's encoding. Neither ever holds
// a line break or another control code: an editor, a file transfer or a terminal could
// change it, or be steered by it.
type quoter struct {
	encoding string
	// asciiOnly escapes all else too. A terminal could take the bytes of an encoding
	// other than UTF-8 for control codes.
	asciiOnly bool
}

func newQuoter(encoding string, terminal bool) quoter {
	return quoter{encoding: encoding, asciiOnly: terminal && encoding != "UTF8"}
}

// takes reports whether the server would accept text. Before 15, a "char" prints as a
// bare byte, which may be no character.
func (q quoter) takes(text []byte) bool { return q.encoding != "UTF8" || utf8.Valid(text) }

// escaped reports whether the character that text starts with needs an escape, and its size.
func (q quoter) escaped(text []byte) (_ bool, size int) {
	switch c := text[0]; {
	case c < utf8.RuneSelf:
		return c < ' ' || c == 0x7F, 1
	case q.encoding != "UTF8":
		return q.asciiOnly, 1
	}
	r, size := utf8.DecodeRune(text)
	return render.SteersTerminal(r), size
}

func (q quoter) appendLiteral(dst, text []byte) []byte {
	out, start := append(dst, '\''), 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\'':
			out, start = append(out, text[start:i+1]...), i // and it is written again
		case c < ' ' || c > '~':
			escaped, size := q.escaped(text[i:])
			if escaped {
				return q.appendEscaped(out[:len(dst)], text)
			}
			i += size - 1
		}
	}
	return append(append(out, text[start:]...), '\'')
}

func (q quoter) appendEscaped(dst, text []byte) []byte {
	dst = append(dst, "E'"...)
	for len(text) > 0 {
		escaped, size := q.escaped(text)
		switch c := text[0]; {
		case c == '\'' || c == '\\':
			dst = append(dst, c, c)
		case !escaped:
			dst = append(dst, text[:size]...)
		case c == '\t' || c == '\n' || c == '\r':
			dst = append(dst, '\\', "tn  r"[c-'\t'])
		case size == 1:
			dst = append(dst, '\\', 'x', "0123456789abcdef"[c>>4], "0123456789abcdef"[c&15])
		default:
			r, _ := utf8.DecodeRune(text)
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		text = text[size:]
	}
	return append(dst, '\'')
}

func (q quoter) literal(text string) string { return string(q.appendLiteral(nil, []byte(text))) }

func (q quoter) identifier(name string) string {
	if q.asciiOnly {
		name, _ = names.Convert(name, q.encoding)
	}
	name = strings.ReplaceAll(name, `"`, `""`)
	var withEscapes []byte
	needed := false
	for rest := []byte(name); len(rest) > 0; {
		escaped, size := q.escaped(rest)
		switch {
		case escaped:
			var r rune
			r, size = utf8.DecodeRune(rest)
			withEscapes, needed = fmt.Appendf(withEscapes, `\+%06X`, r), true
		case rest[0] == '\\':
			withEscapes = append(withEscapes, `\\`...)
		default:
			withEscapes = append(withEscapes, rest[:size]...)
		}
		rest = rest[size:]
	}
	if needed {
		return `U&"` + string(withEscapes) + `"`
	}
	return `"` + name + `"`
}

func (q quoter) table(n catalog.Name) string {
	return q.identifier(n.Schema) + "." + q.identifier(n.Name)
}

// regclass returns a literal that names a table. Within it, U& has no meaning.
func (q quoter) regclass(n catalog.Name) string {
	quotes := strings.NewReplacer(`"`, `""`)
	return q.literal(`"`+quotes.Replace(n.Schema)+`"."`+quotes.Replace(n.Name)+`"`) + "::regclass"
}

// comment makes UTF-8 text fit for a comment. A script in another encoding must not
// have both, or an editor would save it with its values changed.
func (q quoter) comment(text string) string {
	if text = render.Safe(text); q.encoding == "UTF8" {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}
