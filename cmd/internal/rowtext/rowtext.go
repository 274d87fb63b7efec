// Package rowtext writes row changes as text, JSON Lines or CSV, and tells the user
// what could not be known of them.
package rowtext

import (
	"context"
	"io"
	"slices"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Options say how changes are written.
type Options struct {
	Format   string // text, jsonl or csv
	Terminal bool

	// These are for CSV.
	Columns  []string // see [CSVColumns]
	Verbatim bool
}

// format appends changes. Each batch has its own, which may remember tables.
type format interface {
	// appendHeading appends what opens a transaction.
	appendHeading(dst []byte, tx *rows.Transaction) []byte
	appendChange(dst []byte, c *rows.Change) []byte
}

type batch struct {
	format
	out   []byte
	tally Tally

	// A batch cannot know whether the one before has begun its first transaction. So it
	// always has that heading, and says how long it is.
	first, last xlog.LSN
	heading     int
}

func (b *batch) Add(c *rows.Change) {
	if tx := &c.Transaction; tx.Commit != b.last {
		if b.out, b.last = b.appendHeading(b.out, tx), tx.Commit; b.first == 0 {
			b.first, b.heading = tx.Commit, len(b.out)
		}
	}
	b.out = b.appendChange(b.out, c)
	b.tally.Add(c)
}

func (b *batch) Reset() { b.out, b.tally, b.first, b.last = b.out[:0], Tally{}, 0, 0 }

// Write writes the selected changes, and counts in the tally what is unknown of them.
func Write(ctx context.Context, w io.Writer, r *rows.Reader, o Options, tally *Tally) (rows.Summary, error) {
	newFormat := func() format { return &jsonLines{} }
	switch o.Format {
	case "text":
		newFormat = func() format { return &textLines{} }
	case "csv":
		newFormat = func() format { return &csvLines{options: &o} }
		if _, err := w.Write((&csvLines{options: &o}).header()); err != nil {
			return rows.Summary{}, err
		}
	}
	var last xlog.LSN
	return rows.Scan(ctx, r, func() *batch { return &batch{format: newFormat()} }, func(b *batch) error {
		out := b.out
		if b.first == last {
			out = out[b.heading:]
		}
		if last = b.last; o.Terminal && o.Format == "csv" {
			out = render.AppendSafe(nil, out)
		}
		tally.Merge(&b.tally)
		_, err := w.Write(out)
		return err
	})
}

// perTable remembers what a format has worked out about the tables that it last met.
type perTable[T any] struct {
	last  *rows.Table
	value T
	known map[*rows.Table]T
}

func (p *perTable[T]) of(t *rows.Table, compute func(*rows.Table) T) T {
	const maxTables = 1 << 10
	if t != p.last {
		value, ok := p.known[t]
		if !ok {
			if p.known == nil || len(p.known) == maxTables {
				p.known = map[*rows.Table]T{}
			}
			value = compute(t)
			p.known[t] = value
		}
		p.last, p.value = t, value
	}
	return p.value
}

// TableName returns a table's name, or else its relfilenode.
func TableName(name catalog.Name, file xlog.Relation) string {
	if name.Name == "" {
		return file.String()
	}
	return name.String()
}

// columnName returns the name of a column in UTF-8, or else as that of a table is shown.
func columnName(d *catalog.Definition, i int) string {
	name, ok := rows.ToUTF8(d.Columns[i].Name, d.Encoding)
	if !ok {
		name, _ = names.Convert(d.Columns[i].Name, d.Encoding)
	}
	return name
}

// isNumber reports whether a type's values are numbers.
func isNumber(t *catalog.Type) bool {
	const int8, int2, int4, oid, float4, float8, numeric = 20, 21, 23, 26, 700, 701, 1700
	for t.Kind == catalog.DomainType && t.Element != nil {
		t = t.Element
	}
	switch t.OID {
	case int8, int2, int4, oid, float4, float8, numeric:
		return true
	}
	return false
}

// roomFor makes room for a long value and what follows it, so that it is not copied again.
func roomFor(b, text []byte) []byte {
	if len(text) < 64<<10 {
		return b
	}
	return slices.Grow(b, len(text)+len(text)/8)
}

// side is one of a change's rows.
type side struct {
	name string
	*rows.Row
}

// sides appends the rows that a change has.
func sides(dst []side, c *rows.Change) []side {
	if c.Op != rows.Insert {
		dst = append(dst, side{"old", &c.Old})
	}
	if c.Op != rows.Delete {
		dst = append(dst, side{"new", &c.New})
	}
	return dst
}

// commitTimes formats the times of commits, of which thousands may share a second.
type commitTimes struct {
	second int64
	prefix []byte // up to the point
}

func (c *commitTimes) append(dst []byte, tx *rows.Transaction) []byte {
	if second := tx.Time.Unix(); second != c.second || c.prefix == nil {
		text := render.Time(tx.Time).String()
		c.second, c.prefix = second, append(c.prefix[:0], text[:len(text)-len("000000Z")]...)
	}
	dst = append(append(dst, c.prefix...), "000000Z"...)
	for i, n := len(dst)-2, tx.Time.Nanosecond()/1000; n > 0; i, n = i-1, n/10 {
		dst[i] = '0' + byte(n%10)
	}
	return dst
}
