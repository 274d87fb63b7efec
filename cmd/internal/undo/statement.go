package undo

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog/catalog"
)

// step is what the script does for one change: it turns the row from into the row to.
// An insert has no from, and a delete no to.
type step struct {
	*plan
	op       rows.Op
	from, to *rows.Row
	skip     bool // conflicts are skipped

	set      []*column // the columns to write
	compared []*column // those that must be as in from, beside the key
	byKey    bool      // otherwise a ctid is taken

	scratch []byte
}

// prepare chooses the columns, keeping the memory of the last step.
func (s *step) prepare(p *plan, op rows.Op, from, to *rows.Row) {
	s.plan, s.op, s.from, s.to, s.set, s.compared = p, op, from, to, s.set[:0], s.compared[:0]
	s.byKey = op != rows.Insert && p.unique && !slices.ContainsFunc(p.key, s.unchanged)
	for i := range p.columns {
		c := &p.columns[i]
		if !c.writable {
			continue
		}
		changed := op != rows.Update || !same(&from.Values[c.index], &to.Values[c.index])
		if changed && op != rows.Delete {
			s.set = append(s.set, c)
		}
		if op != rows.Insert && (changed || !s.byKey) {
			s.compared = append(s.compared, c)
		}
	}
}

func (s *step) unchanged(c *column) bool { return s.from.Values[c.index].State == rows.Unchanged }

// same reports whether an update certainly left a value as it was. That can be told of
// one that cannot be printed, by its raw bytes.
func same(a, b *rows.Value) bool {
	if a.State == rows.Unknown && len(a.Text) == 0 {
		return false
	}
	hasText := a.State == rows.Known || a.State == rows.Unknown
	return a.State == b.State && (!hasText || bytes.Equal(a.Text, b.Text))
}

// lacks says what keeps the step from being written, if anything.
func (s *step) lacks() lack {
	if s.op == rows.Insert {
		return s.lackIn(s.to, s.set)
	}
	return cmp.Or(s.lackIn(s.to, s.set), s.lackIn(s.from, s.compared), s.lackIn(s.from, s.key))
}

// lack is why a change has no SQL: an obstacle, or else an unknown value.
type lack struct {
	obstacle obstacle
	reason   rows.Reason
	column   int // -1 for a whole row
}

func (s *step) lackIn(r *rows.Row, columns []*column) lack {
	for _, c := range columns {
		switch v := &r.Values[c.index]; {
		case c.retyped:
			return lack{obstacle: columnRetyped}
		case v.State == rows.Unknown:
			return lack{reason: v.Reason, column: c.index}
		case v.State == rows.Known && !s.takes(v.Text):
			return lack{reason: rows.BadEncoding, column: c.index}
		}
	}
	return lack{}
}

// replacesRow reports whether an update must be a delete and an insert.
func (s *step) replacesRow() bool {
	return s.op == rows.Update && slices.ContainsFunc(s.set, func(c *column) bool { return c.identity })
}

func (s *step) appendValue(dst []byte, r *rows.Row, c *column) []byte {
	if v := &r.Values[c.index]; v.State == rows.Known {
		return s.appendLiteral(dst, v.Text)
	}
	return append(dst, "NULL"...)
}

// appendRow appends the values of an insert, in parentheses.
func (s *step) appendRow(dst []byte) []byte {
	dst = append(dst, '(')
	for i, c := range s.set {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = s.appendValue(dst, s.to, c)
	}
	return append(append(dst, s.added...), ')')
}

// appendKey appends a literal that names a row in the report of conflicts. It is
// empty if the table has no key.
func (s *step) appendKey(dst []byte, r *rows.Row) []byte {
	s.scratch = s.scratch[:0]
	for i, c := range s.key {
		if i > 0 {
			s.scratch = append(s.scratch, ", "...)
		}
		if v := &r.Values[c.index]; v.State == rows.Known && s.takes(v.Text) {
			s.scratch = append(s.scratch, v.Text...)
		}
	}
	return s.appendLiteral(dst, s.scratch)
}

// appendStatement appends an update or a delete, which notes a conflict unless it
// finds exactly one row.
func (s *step) appendStatement(dst []byte) []byte {
	dst = append(dst, "WITH "...)
	if !s.byKey {
		dst = append(append(append(dst, "alike AS NOT MATERIALIZED (SELECT ctid"...), s.unseen(", ")...), " FROM ONLY "...)
		dst = s.appendMatch(append(append(dst, s.name...), " AS t WHERE "...))
		dst = append(dst, "), "...)
	}
	switch {
	case s.op == rows.Delete:
		dst = append(append(append(dst, "hit AS (DELETE FROM ONLY "...), s.name...), " AS t"...)
		dst = append(s.appendWhere(dst), " RETURNING 1)"...)
	case s.replacesRow():
		dst = append(append(append(dst, "gone AS (DELETE FROM ONLY "...), s.name...), " AS t"...)
		dst = s.appendReinsert(append(s.appendWhere(dst), " RETURNING *), "...))
	default:
		dst = append(append(append(dst, "hit AS (UPDATE ONLY "...), s.name...), " AS t SET "...)
		for i, c := range s.set {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = s.appendValue(append(append(dst, c.name...), " = "...), s.to, c)
		}
		dst = append(s.appendWhere(dst), " RETURNING 1)"...)
	}
	dst = strconv.AppendUint(append(dst, "\n  INSERT INTO pg_temp.walsift_conflicts SELECT "...), uint64(s.id.oid), 10)
	dst = append(append(append(dst, ", '"...), s.op.String()...), "', "...)
	if s.op == rows.Update {
		dst = s.appendKey(dst, s.to) // by which the next step knows the row
	} else {
		dst = s.appendKey(dst, s.from)
	}
	return append(dst, ", count(*) FROM hit HAVING count(*) <> 1;\n"...)
}

// appendReinsert puts a deleted row back with the step's values. The rest are taken
// from the row as it is now.
func (s *step) appendReinsert(dst []byte) []byte {
	var names, values []byte
	for i, c := range s.source.Latest.Columns {
		if c.Dropped || c.Generated != catalog.NotGenerated {
			continue
		}
		name := s.identifier(c.Name)
		names, values = append(append(names, ", "...), name...), append(values, ", "...)
		if at := slices.IndexFunc(s.set, func(c *column) bool { return c.index == i }); at >= 0 {
			values = s.appendValue(values, s.to, s.set[at])
		} else {
			values = append(values, name...)
		}
	}
	return fmt.Appendf(dst, "hit AS (INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM gone RETURNING 1)", s.name, names[2:], values[2:])
}

// unseen returns, after a prefix, an expression for the out-of-line values that an
// update left alone. It returns "" if there are none.
func (s *step) unseen(prefix string) string {
	list := ""
	for _, c := range s.compared {
		if s.unchanged(c) {
			list += ", " + c.name
		}
	}
	if list == "" {
		return ""
	}
	return prefix + "pg_catalog.concat(ROW(" + list[2:] + `)) COLLATE "C" AS unseen`
}

func (s *step) appendWhere(dst []byte) []byte {
	dst = append(dst, " WHERE "...)
	if s.byKey {
		return s.appendSkipRules(s.appendMatch(dst))
	}
	dst = fmt.Appendf(dst, "ctid = COALESCE((SELECT ctid FROM alike WHERE ctid = '(%d,%d)'", s.from.TID.Block, s.from.TID.Offset)
	if s.unseen("") == "" {
		return append(dst, "), (SELECT ctid FROM alike LIMIT 1))"...)
	}
	// Rows that look alike may differ in values that the WAL does not have. So the logged
	// place counts only in the logged file, and another only if it makes no difference.
	return fmt.Appendf(dst, " AND pg_catalog.pg_relation_filenode(%s) = '%d'), (SELECT min(ctid) FROM alike HAVING count(DISTINCT unseen) = 1))",
		s.regclass(s.source.Latest.Name), s.source.File.FileNode)
}

// appendMatch appends the condition that a row is as in from.
func (s *step) appendMatch(dst []byte) []byte {
	start := len(dst)
	and := func() {
		if len(dst) > start {
			dst = append(dst, " AND "...)
		}
	}
	for _, c := range s.key {
		if s.from.Values[c.index].State == rows.Known {
			and()
			dst = s.appendEquals(dst, s.from, c)
		}
	}
	for _, c := range s.compared {
		and()
		dst = s.appendSameText(dst, c)
	}
	if len(dst) == start {
		return append(dst, "true"...)
	}
	return dst
}

// appendEquals appends a comparison that the key's index can answer.
func (s *step) appendEquals(dst []byte, r *rows.Row, c *column) []byte {
	if !c.needsType {
		return s.appendValue(append(append(dst, c.name...), " = "...), r, c)
	}
	// Both sides take the column's type less any domain, and the planner reduces them
	// to the column and a constant.
	dst = append(append(append(dst, "CASE WHEN true THEN "...), c.name...), " END = "...)
	return s.appendTyped(dst, r, c)
}

// appendTyped appends a literal that has the column's type, without naming that.
func (s *step) appendTyped(dst []byte, r *rows.Row, c *column) []byte {
	dst = s.appendValue(append(dst, "COALESCE("...), r, c)
	return append(append(append(dst, ", "...), c.name...), ')')
}

// appendSameText compares what the server prints. The type's = will not do: json has
// none, and others take 1.0 for 1.00. Nor will a cast to text, which differs from the
// output for bool and inet, or IS NULL, which is true of a composite of NULLs.
func (s *step) appendSameText(dst []byte, c *column) []byte {
	v := &s.from.Values[c.index]
	if v.State == rows.Null {
		return append(append(append(dst, "pg_catalog.num_nulls("...), c.name...), ") = 1"...)
	}
	if v.State != rows.Known || len(v.Text) == 0 || c.textDiffers { // concat prints NULL as nothing
		dst = append(append(append(dst, "pg_catalog.num_nulls("...), c.name...), ") = 0"...)
		if v.State != rows.Known {
			return dst
		}
		dst = append(dst, " AND "...)
	}
	dst = append(append(append(dst, "pg_catalog.concat("...), c.name...), `) COLLATE "C" = `...)
	if c.textDiffers {
		return append(s.appendTyped(append(dst, "pg_catalog.concat("...), s.from, c), ')')
	}
	return s.appendLiteral(dst, v.Text)
}

// appendSkipRules adds two conditions if the script goes on after a conflict. A key that
// an earlier step has given up on may be another row's now. And a row cannot go back
// to a key that has been used again.
func (s *step) appendSkipRules(dst []byte) []byte {
	if !s.skip {
		return dst
	}
	dst = strconv.AppendUint(append(dst, " AND NOT EXISTS (SELECT FROM pg_temp.walsift_conflicts WHERE id = "...), uint64(s.id.oid), 10)
	dst = append(s.appendKey(append(dst, " AND key = "...), s.from), ')')
	changesKey := s.op == rows.Update && slices.ContainsFunc(s.key, func(c *column) bool {
		return !same(&s.from.Values[c.index], &s.to.Values[c.index])
	})
	if !changesKey {
		return dst
	}
	dst = append(append(append(dst, " AND NOT EXISTS (SELECT FROM ONLY "...), s.name...), " AS other WHERE other.ctid <> t.ctid"...)
	for _, c := range s.key {
		dst = s.appendEquals(append(dst, " AND "...), s.to, c)
	}
	return append(dst, ')')
}
