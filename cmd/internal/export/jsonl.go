package export

import (
	"context"
	"encoding/binary"
	"io"
	"unicode/utf8"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

type jsonLines struct{ lines }

func writeJSONL(ctx context.Context, w io.Writer, a *reader.Archive, scan reader.ScanOptions, o Options, x *extras) (reader.Summary, error) {
	return reader.Scan(ctx, a, scan, func() *jsonLines { return &jsonLines{newLines(o)} }, func(b *jsonLines) error {
		out, err := b.whole(x, JSONL)
		if err != nil {
			return err
		}
		if o.Terminal {
			out = render.SafeJSON(out)
		}
		_, err = w.Write(out)
		b.tellMalformed(o)
		return err
	})
}

func (l *jsonLines) Add(r *xlog.Record) error {
	if l.perBlock && len(r.Blocks) == 0 {
		return nil
	}
	out := l.columns.appendOpening(roomFor(l.out, r, descriptionGrowth+fieldsGrowth), r)
	start := len(out)
	out = l.appendDescription(out, r)
	if !hasPlainDescription(r) && !plainInJSON(out[start:]) {
		l.scratch = append(l.scratch[:0], out[start:]...)
		out = appendEscaped(out[:start], l.scratch)
	}
	if !l.perBlock {
		out = l.appendFields(append(out, `","fields":`...), r)
		out = l.columns.appendBlockList(append(out, `,"blocks":`...), r)
		l.out = append(l.leaveGap(out, r, r.Blocks), "}\n"...)
		return nil
	}
	out = append(out, `",`...)
	columns := out[len(l.out):]
	for i := range r.Blocks {
		if i > 0 {
			out = append(out, columns...)
		}
		out = l.columns.appendBlockMembers(out, &r.Blocks[i])
		out = append(l.leaveGap(out, r, r.Blocks[i:]), "}\n"...)
	}
	l.out = out
	return nil
}

// plainInJSON reports whether text is ASCII that a JSON string can hold as it
// is. It tests eight bytes at a time.
func plainInJSON(text []byte) bool {
	const ones = 0x0101010101010101
	if len(text) < 8 {
		padded := [8]byte{' ', ' ', ' ', ' ', ' ', ' ', ' ', ' '}
		copy(padded[:], text)
		text = padded[:]
	}
	var flagged uint64
	for i := 0; i < len(text); i += 8 {
		// Subtracting n from a byte below n sets its top bit.
		x := binary.LittleEndian.Uint64(text[min(i, len(text)-8):])
		flagged |= x | (x - ' '*ones) | (x ^ '"'*ones - ones) | (x ^ '\\'*ones - ones)
	}
	return flagged&(0x80*ones) == 0
}

// appendEscaped appends the inside of a JSON string. Each byte that is not
// UTF-8 becomes U+FFFD.
func appendEscaped(b, text []byte) []byte {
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
