package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func FuzzJSONText(f *testing.F) {
	for _, s := range []string{"", "plain text, and long", `12345678"`, "\\2345678", "1234567\x1f", "1234567\x7f", "é\xff\x00\n\x7f"} {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		escaped := AppendJSONText(nil, text)
		var back string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, escaped), &back); err != nil || back != string(bytes.Runes(text)) {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
		ascii := !slices.ContainsFunc(text, func(c byte) bool { return c > '~' })
		if got, want := PlainInJSON(text), ascii && bytes.Equal(escaped, text); got != want {
			t.Errorf("PlainInJSON(%q) = %v", text, got)
		}
	})
}
