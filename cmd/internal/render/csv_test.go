package render

import (
	"bytes"
	"strings"
	"testing"
)

// FuzzCSVField compares the fast ways with the rules, written out plainly.
func FuzzCSVField(f *testing.F) {
	for n := range 20 {
		for _, odd := range []string{"", `"`, `""`, `"""""""""`, ",", ";", "\t", "=", " -", "\x00", "\xff", "é", "#", "!"} {
			f.Add(strings.Repeat("a", n) + odd)
			f.Add(odd + strings.Repeat("a", n))
			f.Add(strings.Repeat("a", n) + odd + "bcdefghij" + odd)
		}
	}
	f.Add(strings.Repeat(`{"a":"b"}`, 1000))
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := string(AppendCSVQuoted([]byte("x"), []byte(text))), "x"+strings.ReplaceAll(text, `"`, `""`); got != want {
			t.Errorf("%q is quoted as %q", text, got)
		}
		want := strings.ReplaceAll(string(bytes.Runes([]byte(text))), "\x00", "\uFFFD")
		if strings.IndexAny(strings.TrimLeft(text, " \t\r\n"), "=+-@") == 0 {
			want = "'" + want
		}
		if strings.ContainsAny(text, "\",;\t\r\n") {
			want = `"` + strings.ReplaceAll(want, `"`, `""`) + `"`
		}
		if got := string(AppendCSVField([]byte("x"), []byte(text))); got != "x"+want {
			t.Errorf("%q becomes %q, want x%q", text, got, want)
		}
	})
}
