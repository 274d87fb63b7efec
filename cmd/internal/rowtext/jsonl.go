package rowtext

import (
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
)

type jsonLines struct {
	tables      perTable[*jsonTable]
	times       commitTimes
	transaction []byte // the members that the changes of the current one share
}

type jsonTable struct {
	members []byte   // the relfilenode and the name
	columns [][]byte // the names, as strings
	keys    [][]byte // the same, each between a comma and a colon
}

func newJSONTable(t *rows.Table) *jsonTable {
	j := &jsonTable{members: append(t.File.Append([]byte(`","relfilenode":"`)), '"')}
	if t.Name.Name != "" {
		j.members = appendJSONString(append(j.members, `,"table":`...), []byte(t.Name.String()))
	}
	for i := range t.Definition.Columns {
		j.columns = append(j.columns, appendJSONString(nil, []byte(columnName(t.Definition, i))))
		j.keys = append(j.keys, slices.Concat([]byte(","), j.columns[i], []byte(":")))
	}
	return j
}

func (l *jsonLines) appendHeading(dst []byte, tx *rows.Transaction) []byte {
	b := strconv.AppendUint(append(l.transaction[:0], `","xid":`...), uint64(tx.XID), 10)
	b = tx.Commit.Append(append(b, `,"commit_lsn":"`...))
	b = l.times.append(append(b, `","commit_time":"`...), tx)
	l.transaction = append(b, `","op":"`...)
	return dst
}

func (l *jsonLines) appendChange(b []byte, c *rows.Change) []byte {
	t := l.tables.of(c.Table, newJSONTable)
	b = c.LSN.Append(append(b, `{"lsn":"`...))
	b = append(append(append(b, l.transaction...), c.Op.String()...), t.members...)
	whole := true
	if c.Op != rows.Insert {
		b = t.appendRow(b, `,"old":`, &c.Old, &whole)
	}
	if c.Op != rows.Delete {
		b = t.appendRow(b, `,"new":`, &c.New, &whole)
	}
	if !whole {
		b = t.appendUnknown(t.appendUnchanged(b, c), c)
	}
	if c.Transaction.MayBeginEarlier {
		b = append(b, `,"may_begin_earlier":true`...)
	}
	return append(b, "}\n"...)
}

// enclose makes an object or an array of what was appended from start on. Each member
// comes after a comma, and the first comma becomes the bracket.
func enclose(b []byte, start int, left, right byte) []byte {
	if len(b) == start {
		return append(b, left, right)
	}
	b[start] = left
	return append(b, right)
}

// appendRow clears whole if it leaves a value out.
func (t *jsonTable) appendRow(b []byte, key string, row *rows.Row, whole *bool) []byte {
	if row.Unknown != 0 {
		*whole = false
		return b
	}
	b = append(b, key...)
	start := len(b)
	for i := range row.Values {
		switch v := &row.Values[i]; v.State {
		case rows.Known:
			b = appendJSONString(append(b, t.keys[i]...), v.Text)
		case rows.Null:
			b = append(append(b, t.keys[i]...), "null"...)
		case rows.Unknown, rows.Unchanged:
			*whole = false
		}
	}
	return enclose(b, start, '{', '}')
}

// endList closes a list that was begun with its key, or takes the key back if the list is empty.
func endList(b []byte, key string, start int) []byte {
	if len(b) == start {
		return b[:start-len(key)]
	}
	return enclose(b, start, '[', ']')
}

func (t *jsonTable) appendUnchanged(b []byte, c *rows.Change) []byte {
	const key = `,"unchanged":`
	b = append(b, key...)
	start := len(b)
	for i, v := range c.New.Values {
		if v.State == rows.Unchanged {
			b = append(append(b, ','), t.columns[i]...)
		}
	}
	return endList(b, key, start)
}

func (t *jsonTable) appendUnknown(b []byte, c *rows.Change) []byte {
	const key = `,"unknown":`
	b = append(b, key...)
	start := len(b)
	for _, row := range sides(make([]side, 0, 2), c) {
		open := func() []byte { return append(append(append(b, `,{"row":"`...), row.name...), '"') }
		if row.Unknown != 0 {
			b = append(append(append(open(), `,"reason":"`...), row.Unknown.String()...), `"}`...)
		}
		for i, v := range row.Values {
			if v.State != rows.Unknown {
				continue
			}
			b = append(append(open(), `,"column":`...), t.columns[i]...)
			b = append(append(b, `,"reason":"`...), v.Reason.String()...)
			if v.Reason == rows.UnknownType || v.Reason == rows.BadEncoding || v.Reason == rows.Damaged {
				b = hex.AppendEncode(append(b, `","raw":"`...), v.Text)
			}
			b = append(b, `"}`...)
		}
	}
	return endList(b, key, start)
}

func appendJSONString(b, text []byte) []byte {
	b = append(roomFor(b, text), '"')
	if render.PlainInJSON(text) {
		return append(append(b, text...), '"')
	}
	start := len(b)
	b = render.AppendJSONText(b, text)
	return append(append(b[:start], render.SafeJSON(b[start:])...), '"')
}
