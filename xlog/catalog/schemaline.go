package catalog

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// schemaLine reads the words of a line of a schema file. It keeps its first error, so
// that the caller checks once.
type schemaLine struct {
	words []string
	err   error
}

func (l *schemaLine) peek() string {
	if len(l.words) == 0 {
		return ""
	}
	return l.words[0]
}

func (l *schemaLine) word() string {
	word := l.peek()
	if word != "" {
		l.words = l.words[1:]
	} else if l.err == nil {
		l.err = errors.New("it is cut short")
	}
	return word
}

func (l *schemaLine) fail(word, want string) {
	if l.err == nil {
		l.err = fmt.Errorf("it has %.40q in place of %s", word, want)
	}
}

func (l *schemaLine) number(bits int) uint64 {
	word := l.word()
	n, err := strconv.ParseUint(word, 10, bits)
	if err != nil {
		l.fail(word, fmt.Sprintf("a whole number of at most %d bits", bits))
		return 0
	}
	return n
}

func (l *schemaLine) signed(bits int) int64 {
	word := l.word()
	n, err := strconv.ParseInt(word, 10, bits)
	if err != nil {
		l.fail(word, fmt.Sprintf("an integer of at most %d bits", bits))
	}
	return n
}

func (l *schemaLine) oid() xlog.OID { return xlog.OID(l.number(32)) }

func (l *schemaLine) lsn() xlog.LSN {
	word := l.word()
	at, err := xlog.ParseLSN(word)
	if err != nil || at == 0 {
		l.fail(word, "an LSN")
	}
	return at
}

func (l *schemaLine) tid() xlog.TID {
	word := l.word()
	block, offset, _ := strings.Cut(strings.Trim(word, "()"), ",")
	parts := schemaLine{words: []string{block, offset}}
	tid := xlog.TID{Block: xlog.BlockNumber(parts.number(32)), Offset: uint16(parts.number(16))}
	if parts.err != nil {
		l.fail(word, "a ctid")
	}
	return tid
}

func (l *schemaLine) length() int16 {
	word := l.peek()
	n := int16(l.signed(16))
	if !isLength(n) {
		l.fail(word, "a type's length")
	}
	return n
}

func (l *schemaLine) letter(of string) byte {
	word := l.word()
	if len(word) != 1 || !strings.Contains(of, word) {
		l.fail(word, "one of the letters "+of)
		return 0
	}
	return word[0]
}

func (l *schemaLine) flag() bool  { return l.letter("tf") == 't' }
func (l *schemaLine) align() int8 { return alignment(l.letter("csid")) }

// code reads the number of a character, and returns its index in of.
func (l *schemaLine) code(of string) int {
	word := l.peek()
	i := strings.IndexByte(of, byte(l.number(8)))
	if i < 0 {
		l.fail(word, "the code of a known letter")
	}
	return max(i, 0)
}

func (l *schemaLine) name() string {
	word := l.word()
	digits, inHex := strings.CutPrefix(word, "%")
	if !inHex {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
			l.fail(word, "a name")
		}
		return strings.Clone(word)
	}
	name, err := hex.DecodeString(digits)
	if err != nil {
		l.fail(word, "a name in hex")
	}
	return string(name)
}
