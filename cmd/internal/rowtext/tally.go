package rowtext

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
)

// Tally counts the changes of which something is unknown, by table and reason. The
// zero value is ready.
type Tally struct {
	counts map[cause]*count

	// The transactions that may have begun before the WAL: how many, the first and the last.
	partial                   int
	firstPartial, lastPartial rows.Transaction
}

type cause struct {
	database xlog.OID
	table    string
	reason   rows.Reason
}

type count struct {
	changes int64
	detail  string // of the first
}

// Add counts a change once for each reason that applies to it.
func (t *Tally) Add(c *rows.Change) {
	if tx := &c.Transaction; tx.MayBeginEarlier && tx.Commit != t.lastPartial.Commit {
		t.partial, t.firstPartial, t.lastPartial = t.partial+1, cmp.Or(t.firstPartial, *tx), *tx
	}
	var counted uint
	note := func(reason rows.Reason, column int) {
		if counted&(1<<reason) == 0 {
			counted |= 1 << reason
			t.Count(c.Table, reason, column)
		}
	}
	for _, row := range [...]*rows.Row{&c.Old, &c.New} {
		if row.Unknown != 0 {
			note(row.Unknown, -1)
		}
		for i := range row.Values {
			if row.Values[i].State == rows.Unknown {
				note(row.Values[i].Reason, i)
			}
		}
	}
}

// Count counts one change, for the sake of a column or, if that is -1, of a whole row.
func (t *Tally) Count(table *rows.Table, reason rows.Reason, column int) {
	n := t.of(cause{table.File.Database, TableName(table.Name, table.File), reason})
	if n.changes++; n.changes == 1 {
		n.detail = detail(table, reason, column)
	}
}

func (t *Tally) of(c cause) *count {
	if t.counts[c] == nil {
		if t.counts == nil {
			t.counts = map[cause]*count{}
		}
		t.counts[c] = new(count)
	}
	return t.counts[c]
}

func detail(table *rows.Table, reason rows.Reason, column int) string {
	d := table.Definition
	switch {
	case reason == rows.NoPage:
		return "the WAL has no image of the row's page"
	case reason == rows.NoSchema && d.Doubt != "":
		return "its columns are not known, because " + d.Doubt
	case column < 0:
		return map[rows.Reason]string{
			rows.NoToast:     "part of an out-of-line value is missing",
			rows.NoSchema:    "the row does not fit the columns and types that are known",
			rows.UnknownType: "walsift cannot print a column's type",
			rows.BadEncoding: "the encoding of a text is not known, or the text is not valid in it",
			rows.Damaged:     "a record or a value is malformed",
		}[reason]
	}
	name, typ := columnName(d, column), d.Columns[column].Type
	typeName, _ := names.Convert(cmp.Or(typ.Name, fmt.Sprint("OID ", typ.OID)), d.Encoding)
	switch reason {
	case rows.NoToast:
		return fmt.Sprintf("part of the out-of-line value of %s is missing", name)
	case rows.NoSchema:
		return fmt.Sprintf("the type or the default of %s (%s) is not fully known", name, typeName)
	case rows.UnknownType:
		return fmt.Sprintf("walsift cannot print %s, of type %s", name, typeName)
	case rows.BadEncoding:
		return fmt.Sprintf("%s cannot be converted from %s", name, cmp.Or(d.Encoding, "the database's encoding, which is not known"))
	}
	return fmt.Sprintf("%s holds no valid %s", name, typeName)
}

// Merge adds the tally of the changes that follow t's.
func (t *Tally) Merge(later *Tally) {
	for c, n := range later.counts {
		sum := t.of(c)
		sum.changes, sum.detail = sum.changes+n.changes, cmp.Or(sum.detail, n.detail)
	}
	if later.partial > 0 {
		if t.partial += later.partial; t.lastPartial == later.firstPartial {
			t.partial--
		}
		t.firstPartial, t.lastPartial = cmp.Or(t.firstPartial, later.firstPartial), later.lastPartial
	}
}

// Incomplete reports whether anything is unknown.
func (t *Tally) Incomplete() bool { return len(t.counts) > 0 }

// Has reports whether anything is unknown for a reason.
func (t *Tally) Has(reason rows.Reason) bool {
	for c := range t.counts {
		if c.reason == reason {
			return true
		}
	}
	return false
}

// Messages returns a sentence for each table and reason, the commonest first.
func (t *Tally) Messages() (messages []string) {
	const maxMessages = 20
	causes := slices.SortedFunc(maps.Keys(t.counts), func(a, b cause) int {
		return cmp.Or(cmp.Compare(t.counts[b].changes, t.counts[a].changes),
			cmp.Compare(a.table, b.table), cmp.Compare(a.database, b.database), cmp.Compare(a.reason, b.reason))
	})
	var rest int64
	for i, c := range causes {
		if n := t.counts[c]; i < maxMessages {
			messages = append(messages, fmt.Sprintf("%s: %s not fully known (%v): %s", c.table, render.Plural(n.changes, "change"), c.reason, n.detail))
		} else {
			rest += n.changes
		}
	}
	if rest > 0 {
		messages = append(messages, fmt.Sprintf("%s more, for %d other tables and reasons", render.Plural(rest, "change"), len(causes)-maxMessages))
	}
	return messages
}

// Partial says which transactions may have begun before the WAL, or returns "".
func (t *Tally) Partial() string {
	switch t.partial {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("transaction %d may have begun before the WAL that was read, so some of its changes may be missing", t.firstPartial.XID)
	}
	return fmt.Sprintf("transaction %d and %s may have begun before the WAL that was read, so some of their changes may be missing",
		t.firstPartial.XID, render.Plural(t.partial-1, "other"))
}
