package rowtext

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
)

// textLines has a heading for each transaction, and a line for each change.
type textLines struct {
	tables perTable[*textTable]
	times  commitTimes
}

type textTable struct {
	name    string
	columns []string
	numbers []bool
	key     []int
}

func newTextTable(t *rows.Table) *textTable {
	d := t.Definition
	text := &textTable{name: render.Safe(TableName(t.Name, t.File)), key: d.Key}
	for i, column := range d.Columns {
		text.columns = append(text.columns, render.Safe(quoteIfOdd(columnName(d, i))))
		text.numbers = append(text.numbers, isNumber(column.Type))
	}
	return text
}

// quoteIfOdd quotes a name that could be mistaken for several, or for something else.
func quoteIfOdd(name string) string {
	if !strings.ContainsAny(name, " ,=\"'()<>:\t\r\n") {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func (l *textLines) appendHeading(b []byte, tx *rows.Transaction) []byte {
	b = l.times.append(fmt.Appendf(b, "xid %d, committed %v at ", tx.XID, tx.Commit), tx)
	if tx.MayBeginEarlier {
		b = append(b, " (it may have begun before this WAL)"...)
	}
	return append(b, '\n')
}

func (l *textLines) appendChange(b []byte, c *rows.Change) []byte {
	t := l.tables.of(c.Table, newTextTable)
	b = append(append(append(append(b, "  "...), c.Op.String()...), ' '), t.name...)
	switch {
	case c.Op == rows.Insert:
		b = t.appendRow(b, &c.New)
	case c.Op == rows.Delete:
		b = t.appendRow(b, &c.Old)
	case c.Old.Unknown != 0 || c.New.Unknown != 0:
		b = t.appendRow(append(t.appendRow(b, &c.Old), " ->"...), &c.New)
	default:
		b = t.appendUpdate(b, c)
	}
	return append(b, '\n')
}

func appendCTID(b []byte, row *rows.Row) []byte {
	return fmt.Appendf(b, " ctid=(%d,%d)", row.TID.Block, row.TID.Offset)
}

func (t *textTable) appendRow(b []byte, row *rows.Row) []byte {
	if row.Unknown != 0 {
		if row.TID.Offset != 0 {
			b = appendCTID(b, row)
		}
		return append(append(append(b, " <unknown: "...), row.Unknown.String()...), '>')
	}
	for i := range row.Values {
		if row.Values[i].State != rows.Absent {
			b = t.appendColumn(b, row, i)
		}
	}
	return b
}

// appendUpdate shows the key, or else the ctid, and the columns that changed or may have.
func (t *textTable) appendUpdate(b []byte, c *rows.Change) []byte {
	for _, i := range t.key {
		b = t.appendColumn(b, &c.Old, i)
	}
	if len(t.key) == 0 {
		b = appendCTID(b, &c.Old)
	}
	b = append(b, ':')
	start := len(b)
	for i, before := range c.Old.Values {
		after := c.New.Values[i]
		if before.State == after.State && bytes.Equal(before.Text, after.Text) && (before.State != rows.Unknown || len(before.Text) > 0) {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = t.appendValue(append(append(append(b, ' '), t.columns[i]...), ' '), &c.Old, i)
		b = t.appendValue(append(b, " -> "...), &c.New, i)
	}
	if len(b) == start {
		b = append(b, " no value changed"...)
	}
	return b
}

func (t *textTable) appendColumn(b []byte, row *rows.Row, i int) []byte {
	return t.appendValue(append(append(append(b, ' '), t.columns[i]...), '='), row, i)
}

func (t *textTable) appendValue(b []byte, row *rows.Row, i int) []byte {
	switch v := &row.Values[i]; {
	case v.State == rows.Null:
		return append(b, "NULL"...)
	case v.State == rows.Unchanged:
		return append(b, "<unchanged>"...)
	case v.State != rows.Known:
		return append(append(append(b, "<unknown: "...), v.Reason.String()...), '>')
	case t.numbers[i]:
		return render.AppendSafeLine(b, v.Text)
	case bytes.IndexByte(v.Text, '\'') >= 0:
		return append(render.AppendSafeLine(append(b, '\''), bytes.ReplaceAll(v.Text, []byte("'"), []byte("''"))), '\'')
	default:
		return append(render.AppendSafeLine(append(roomFor(b, v.Text), '\''), v.Text), '\'')
	}
}
