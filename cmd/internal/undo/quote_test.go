package undo

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/walsift/walsift/cmd/internal/render"
)

func TestQuoting(t *testing.T) {
	for _, c := range []struct {
		quoter
		text, literal, identifier, comment string
	}{
		{newQuoter("UTF8", true), `é'"\`, `'é''"\'`, `"é'""\"`, `é'"\`},
		{newQuoter("UTF8", false), "'\\\n\x1b\u202e", `E'''\\\n\x1b\u202e'`, `U&"'\\\+00000A\+00001B\+00202E"`, `'\\x0a\x1b\xe2\x80\xae`},
		{newQuoter("LATIN1", false), "\xe9", "'\xe9'", "\"\xe9\"", `\xe9`},
		{newQuoter("LATIN1", true), "\xe9", `E'\xe9'`, `U&"\+0000E9"`, `\xe9`},
	} {
		if literal, identifier, comment := c.quoter.literal(c.text), c.quoter.identifier(c.text), c.quoter.comment(c.text); literal != c.literal || identifier != c.identifier || comment != c.comment {
			t.Errorf("%q in %+v: %s %s %s", c.text, c.quoter, literal, identifier, comment)
		}
	}
}

// readLiteral reads the literal that sql starts with, by the rules of the manual.
func readLiteral(sql string) (value []byte, rest string) {
	sql, escapes := strings.CutPrefix(sql, "E")
	for sql = sql[1:]; sql[0] != '\'' || strings.HasPrefix(sql, "''"); {
		switch {
		case sql[0] == '\'':
			value, sql = append(value, '\''), sql[2:]
		case sql[0] == '\\' && escapes:
			r, multibyte, tail, _ := strconv.UnquoteChar(sql, 0)
			if sql = tail; multibyte {
				value = utf8.AppendRune(value, r)
			} else {
				value = append(value, byte(r))
			}
		default:
			value, sql = append(value, sql[0]), sql[1:]
		}
	}
	return value, sql[1:]
}

func FuzzLiteralStaysText(f *testing.F) {
	f.Add([]byte("'); DROP TABLE t; --\\'\n\\! ls\r\x7f"), false, false)
	f.Add([]byte("é\u009b\u2028\\"), true, false)
	f.Add([]byte("\xc2\x9b''\\"), false, true)
	f.Fuzz(func(t *testing.T, text []byte, isUTF8, terminal bool) {
		q := newQuoter("LATIN1", terminal)
		if isUTF8 {
			q = newQuoter("UTF8", terminal)
		}
		if !q.takes(text) {
			return
		}
		sql := q.literal(string(text))
		if value, rest := readLiteral(sql + ";"); !bytes.Equal(value, text) || rest != ";" {
			t.Fatalf("%q is written as %s", text, sql)
		}
		for _, written := range []string{sql, q.identifier(string(text)), q.comment(string(text))} {
			if strings.ContainsAny(written, "\n\r\x1b") || (isUTF8 || terminal) && render.Safe(written) != written {
				t.Fatalf("%q is written as %q", text, written)
			}
		}
	})
}
