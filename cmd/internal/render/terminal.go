package render

import (
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Terminal describes where output goes. The zero value is a file or a pipe.
type Terminal struct {
	Width int // in columns
	Color bool
}

// TerminalOf describes w. It honours NO_COLOR and TERM=dumb.
func TerminalOf(w io.Writer) Terminal {
	f, ok := w.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return Terminal{}
	}
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil || width <= 0 {
		width = 80
	}
	return Terminal{Width: width, Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Safe returns s as one line that cannot steer a terminal. Each byte of a
// control code, a change of writing direction or invalid UTF-8 becomes \xNN.
func Safe(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return string(appendSafe(nil, []byte(s), false))
		}
	}
	return s
}

// AppendSafe appends text escaped as by [Safe], but keeps newlines and tabs.
func AppendSafe(dst, text []byte) []byte { return appendSafe(dst, text, true) }

// AppendSafeLine appends text escaped as by [Safe].
func AppendSafeLine(dst, text []byte) []byte { return appendSafe(dst, text, false) }

func appendSafe(dst, text []byte, keepLayout bool) []byte {
	start := 0
	for i := 0; i < len(text); {
		c := text[i]
		printable := c >= ' ' && c <= '~'
		if printable || keepLayout && isLayout(c) {
			i++
			continue
		}
		r, n := utf8.DecodeRune(text[i:])
		if n == 1 || SteersTerminal(r) {
			dst = append(dst, text[start:i]...)
			for _, b := range text[i : i+n] {
				dst = append(dst, '\\', 'x', hexDigits[b>>4], hexDigits[b&15])
			}
			start = i + n
		}
		i += n
	}
	return append(dst, text[start:]...)
}

func isLayout(c byte) bool { return c == '\n' || c == '\t' }

const hexDigits = "0123456789abcdef"

// SteersTerminal reports whether a character is a control code, breaks the line or changes the writing direction.
func SteersTerminal(r rune) bool {
	breaksLine := r == '\u2028' || r == '\u2029'
	return unicode.IsControl(r) || breaksLine || unicode.Is(unicode.Bidi_Control, r)
}
