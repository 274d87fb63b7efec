package export

import (
	"context"
	"io"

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
	if !hasPlainDescription(r) && !render.PlainInJSON(out[start:]) {
		l.scratch = append(l.scratch[:0], out[start:]...)
		out = render.AppendJSONText(out[:start], l.scratch)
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
