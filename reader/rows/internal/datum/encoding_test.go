package datum

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

// characterList has a line for each sequence of bytes that is converted to one character.
func characterList(encoding string) (list []byte) {
	c := NewConverter(encoding)
	for _, codes := range [][2]uint32{{0x80, 0xFF}, {0x8000, 0xFFFF}, {0x8F0000, 0x8FFFFF}} {
		for code := codes[0]; code <= codes[1] && (code <= 0xFF || strings.HasPrefix(encoding, "EUC")); code++ {
			text, ok := c.Append(nil, bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, code), "\x00"))
			if ok && utf8.RuneCount(text) == 1 {
				list = fmt.Appendf(list, "%x|%x\n", code, text)
			}
		}
	}
	return list
}

// The digests are of a server's conversions. A live test keeps them true.
func TestEveryCharacterIsConvertedAsByTheServer(t *testing.T) {
	digests, err := os.ReadFile("testdata/encodings.txt")
	if err != nil || bytes.Count(digests, []byte("\n")) != len(charmaps)+len(eucs) {
		t.Fatalf("the digests are not of all encodings: %v", err)
	}
	for want := range strings.Lines(string(digests)) {
		encoding := strings.Fields(want)[0]
		list := characterList(encoding)
		if got := fmt.Sprintf("%s %d %x\n", encoding, bytes.Count(list, []byte("\n")), sha256.Sum256(list)); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func TestTextThatCannotBeConverted(t *testing.T) {
	for _, c := range []struct{ encoding, text, want string }{
		{"UTF8", "é\ufffd", "é\ufffd"}, {"UTF8", "\xe9", ""}, {"SQL_ASCII", "é", "é"}, {"SQL_ASCII", "a\xe9", ""},
		{"", "plain", "plain"}, {"", "é", ""}, {"EUC_TW", "\xc4\xa1", ""}, {"WIN1252", "a\x81", ""},
		{"EUC_JP", "a\xc9\xbdb", "a表b"}, {"EUC_JP", "a\xc9", ""}, {"EUC_JP", "\x8f\xb0", ""}, {"EUC_KR", "\xb0a", ""},
	} {
		got, ok := NewConverter(c.encoding).Append([]byte("<"), []byte(c.text))
		if string(got) != "<"+c.want || ok != (c.want != "") {
			t.Errorf("%q in %s: got %q, %v", c.text, c.encoding, got, ok)
		}
	}
}
