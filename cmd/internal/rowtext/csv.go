package rowtext

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog/catalog"
)

// CSVColumns returns the names of the columns that some tables last had. Partitions
// have the same ones, though perhaps in different orders.
func CSVColumns(latest []*catalog.Definition) (columns []string) {
	seen := map[string]bool{}
	for _, d := range latest {
		for i, column := range d.Columns {
			if name := columnName(d, i); hasValues(&column) && !seen[name] {
				columns, seen[name] = append(columns, name), true
			}
		}
	}
	return columns
}

func hasValues(c *catalog.Column) bool { return !c.Dropped && c.Generated != catalog.GeneratedVirtual }

type csvLines struct {
	options     *Options
	tables      perTable[[]csvSource]
	times       commitTimes
	transaction []byte // the fields that the changes of the current one share
	omitted     []byte
}

// csvSource says where a table has the value for a column of the file.
type csvSource struct {
	index    int // -1 if it had no such column at the time
	isNumber bool
}

func (l *csvLines) sources(t *rows.Table) []csvSource {
	last := t.Latest
	if last.Doubt != "" {
		last = t.Definition
	}
	sources := slices.Repeat([]csvSource{{index: -1}}, len(l.options.Columns))
	for i := range min(len(last.Columns), len(t.Definition.Columns)) {
		if at := slices.Index(l.options.Columns, columnName(last, i)); at >= 0 && hasValues(&last.Columns[i]) {
			sources[at] = csvSource{i, isNumber(t.Definition.Columns[i].Type)}
		}
	}
	return sources
}

func (l *csvLines) header() []byte {
	b := []byte("_lsn,_xid,_commit_time,_op,_row,_omitted")
	for _, name := range l.options.Columns {
		b = l.appendField(append(b, ','), []byte(name))
	}
	if l.options.Terminal {
		b = render.AppendSafe(nil, b)
	}
	return append(b, '\n')
}

func (l *csvLines) appendHeading(dst []byte, tx *rows.Transaction) []byte {
	b := strconv.AppendUint(append(l.transaction[:0], ','), uint64(tx.XID), 10)
	l.transaction = append(l.times.append(append(b, ','), tx), ',')
	return dst
}

func (l *csvLines) appendChange(b []byte, c *rows.Change) []byte {
	sources := l.tables.of(c.Table, l.sources)
	for _, row := range sides(make([]side, 0, 2), c) {
		valueOf := func(s csvSource) rows.Value {
			if s.index < 0 || row.Unknown != 0 {
				return rows.Value{}
			}
			return row.Values[s.index]
		}
		b = append(append(c.LSN.Append(b), l.transaction...), c.Op.String()...)
		b = append(append(append(b, ','), row.name...), ',')
		l.omitted = l.omitted[:0]
		for i, s := range sources {
			if state := valueOf(s).State; state != rows.Known && state != rows.Null {
				l.omitted = append(append(l.omitted, ','), quoteIfOdd(l.options.Columns[i])...)
			}
		}
		if len(l.omitted) > 0 {
			b = l.appendField(b, l.omitted[1:])
		} else if row.Unknown != 0 {
			b = append(b, '*') // not even the columns are known
		}
		for _, s := range sources {
			switch v := valueOf(s); {
			case v.State != rows.Known:
				b = append(b, ',')
			case s.isNumber && isDigits(v.Text): // a negative one is no formula, but -Infinity is
				b = append(append(b, ','), v.Text...)
			default:
				b = l.appendField(append(roomFor(b, v.Text), ','), v.Text)
			}
		}
		b = append(b, '\n')
	}
	return b
}

// isDigits reports whether text is a number that is written with digits.
func isDigits(text []byte) bool {
	return len(text) > 0 && len(bytes.TrimLeft(text, "0123456789.e+-")) == 0
}

// appendField quotes an empty string, which COPY would take for NULL.
func (l *csvLines) appendField(b, text []byte) []byte {
	switch {
	case len(text) == 0:
		return append(b, `""`...)
	case !l.options.Verbatim:
		return render.AppendCSVField(b, text)
	case !bytes.ContainsAny(text, "\",\r\n"):
		return append(b, text...)
	}
	return append(append(append(b, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}
