package export

import (
	"context"
	"io"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

const (
	commonHeader = "start_lsn,end_lsn,prev_lsn,xid,resource_manager,record_type," +
		"record_length,main_data_length,fpi_length,description,"
	recordHeader = commonHeader + "fields,blocks"
	blockHeader  = commonHeader + "block_id,reltablespace,reldatabase,relfilenode," +
		"relforknumber,relblocknumber,block_data_length,block_fpi_length"
)

type csvLines struct{ lines }

func writeCSV(ctx context.Context, w io.Writer, a *reader.Archive, scan reader.ScanOptions, o Options, x *extras) (reader.Summary, error) {
	header := recordHeader
	if o.PerBlock {
		header = blockHeader
	}
	for _, c := range x.columns {
		header += "," + c.name
	}
	if _, err := io.WriteString(w, header+"\n"); err != nil {
		return reader.Summary{}, err
	}
	return reader.Scan(ctx, a, scan, func() *csvLines { return &csvLines{newLines(o)} }, func(b *csvLines) error {
		out, err := b.whole(x, CSV)
		if err != nil {
			return err
		}
		if o.Terminal {
			out = render.AppendSafe(nil, out)
		}
		_, err = w.Write(out)
		b.tellMalformed(o)
		return err
	})
}

func (l *csvLines) Add(r *xlog.Record) error {
	if l.perBlock && len(r.Blocks) == 0 {
		return nil
	}
	b := l.columns.appendOpening(roomFor(l.out, r, descriptionGrowth+fieldsGrowth), r)
	l.scratch = l.appendDescription(roomFor(l.scratch[:0], r, descriptionGrowth), r)
	b = append(render.AppendCSVField(b, l.scratch), ',')
	if l.perBlock {
		columns := b[len(l.out):]
		for i := range r.Blocks {
			if i > 0 {
				b = append(b, columns...)
			}
			b = append(l.leaveGap(appendBlockFields(b, &r.Blocks[i]), r, r.Blocks[i:]), '\n')
		}
		l.out = b
		return nil
	}
	// JSON is valid UTF-8 and no formula, and needs quotes unless it is empty.
	if l.scratch = l.appendFields(l.scratch[:0], r); len(l.scratch) == len("{}") {
		b = append(b, "{},"...)
	} else {
		b = append(render.AppendCSVQuoted(append(b, '"'), l.scratch), `",`...)
	}
	if len(r.Blocks) == 0 {
		b = append(b, "[]"...)
	} else {
		b = append(l.columns.appendBlockList(append(b, '"'), r), '"')
	}
	l.out = append(l.leaveGap(b, r, r.Blocks), '\n')
	return nil
}

func appendBlockFields(b []byte, block *xlog.Block) []byte {
	b = append(appendNumber(b, block.ID), ',')
	b = append(appendNumber(b, block.Relation.Tablespace), ',')
	b = append(appendNumber(b, block.Relation.Database), ',')
	b = append(appendNumber(b, block.Relation.FileNode), ',')
	b = append(appendNumber(b, block.Fork), ',')
	b = append(appendNumber(b, block.Number), ',')
	b = append(appendNumber(b, len(block.Data)), ',')
	return appendNumber(b, len(block.Image.Data))
}
