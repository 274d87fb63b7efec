package rowtext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzJSONString(f *testing.F) {
	// Each kind of byte at each place in a word of eight.
	for _, r := range "\x00\x1f \"\\~\x7f\n\t\r\u0080\u009bé\u202e\u2028€😀" {
		for at := range 9 {
			f.Add(strings.Repeat("a", at) + string(r) + strings.Repeat("!", 9))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		encoded := appendJSONString(nil, []byte(text))
		var back string
		if err := json.Unmarshal(encoded, &back); err != nil || back != text {
			t.Fatalf("%q is written as %s, with the error %v", text, encoded, err)
		}
		if strings.ContainsFunc(string(encoded), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q could steer a terminal", encoded)
		}
	})
}
