package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"time"
)

// Time is a time as reports hold it in JSON: RFC 3339 in UTC with
// microseconds, or null if it is zero.
type Time time.Time

const timeLayout = "2006-01-02T15:04:05.000000Z"

func (t Time) String() string { return time.Time(t).UTC().Format(timeLayout) }

// IsZero lets the omitzero option leave out a time that is not known.
func (t Time) IsZero() bool { return time.Time(t).IsZero() }

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return []byte(`"` + t.String() + `"`), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Time) UnmarshalJSON(data []byte) error { return (*time.Time)(t).UnmarshalJSON(data) }

// WriteJSON prints a value as indented JSON that is safe on a terminal.
func WriteJSON(w io.Writer, v any) error {
	if long, ok := v.(LongJSON); ok {
		return writeLongJSON(w, long)
	}
	text, err := indented(v, "")
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// LongJSON is a value with one list too long to be marshalled at once.
type LongJSON interface {
	// SplitJSON returns the value with that list, which must be its first, made
	// empty, and the list's elements.
	SplitJSON() (shell any, list iter.Seq[any])
}

// Elements yields a pointer to each element of a list, for [LongJSON].
func Elements[T any](list []T) iter.Seq[any] {
	return func(yield func(any) bool) {
		for i := range list {
			if !yield(&list[i]) {
				return
			}
		}
	}
}

func writeLongJSON(w io.Writer, v LongJSON) error {
	shell, list := v.SplitJSON()
	text, err := indented(shell, "")
	if err != nil {
		return err
	}
	head, tail, _ := bytes.Cut(text, []byte("[]"))
	out, separator, closing := bufio.NewWriterSize(w, 64<<10), "", "]"
	_, _ = fmt.Fprintf(out, "%s[", head)
	for element := range list {
		if text, err = indented(element, "    "); err == nil {
			_, err = fmt.Fprintf(out, "%s\n    %s", separator, text)
		}
		if err != nil {
			return err
		}
		separator, closing = ",", "\n  ]"
	}
	_, _ = fmt.Fprintf(out, "%s%s\n", closing, tail)
	return out.Flush()
}

func indented(v any, prefix string) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetIndent(prefix, "  ")
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return SafeJSON(bytes.TrimSuffix(buf.Bytes(), []byte("\n"))), err
}
