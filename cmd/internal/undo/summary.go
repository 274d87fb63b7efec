package undo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func formatOID(oid xlog.OID) string { return strconv.FormatUint(uint64(oid), 10) }

// list joins the first items of count.
func list(items []string, count int64) string {
	items = items[:min(len(items), maxListed)]
	if more := count - int64(len(items)); more > 0 {
		items = append(slices.Clip(items), fmt.Sprintf("%d more", more))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func (l *transactionList) String() string {
	var xids []string
	for _, t := range l.first {
		xids = append(xids, fmt.Sprint(t.XID))
	}
	if l.count == 1 {
		return "transaction " + xids[0]
	}
	return "transactions " + list(xids, l.count)
}

// Summary says what the script does, table by table. Times are shown in a zone.
func (s *Script) Summary(zone *time.Location) []string {
	if s.transactions.count == 0 {
		return []string{"This script changes nothing."}
	}
	verb := "undoes"
	if s.options.Forwards {
		verb = "repeats"
	}
	when := "at " + render.At(s.transactions.last.Time.In(zone)).String()
	if s.transactions.count > 1 {
		when = fmt.Sprintf("from %v to %v", render.At(s.transactions.first[0].Time.In(zone)), render.At(s.transactions.last.Time.In(zone)))
	}
	lines := []string{fmt.Sprintf("This script %s %v, committed %s, in the database %s.", verb, &s.transactions, when, list(s.Databases(), 1))}
	for _, t := range s.sorted() {
		lines = append(lines, t.label()+": "+strings.Join(append([]string{t.deeds()}, t.remarks()...), " "))
	}
	return lines
}

func (t *table) deeds() string {
	var deeds []string
	for op, n := range t.steps {
		if n > 0 {
			deeds = append(deeds, rows.Op(op).String()+" "+render.Plural(n, "row"))
		}
	}
	return cmp.Or(list(deeds, 0), "nothing") + "."
}

func (t *table) remarks() (remarks []string) {
	if left := t.changes - t.written() - t.idle; left > 0 {
		remarks = append(remarks, "LEFT OUT: "+render.Plural(left, "change")+".")
	}
	if t.idle > 0 {
		remarks = append(remarks, render.Plural(t.idle, "update")+" changed no value that can be set.")
	}
	if t.written() == 0 {
		return remarks
	}
	if !t.unique {
		text := "It has no primary key"
		if t.key != nil {
			text = "Its primary key is deferrable"
		}
		text += ", so rows are matched by all their columns."
		if t.key == nil && t.steps[rows.Insert] > 0 {
			text += " Running the script twice would insert its rows twice."
		}
		remarks = append(remarks, text)
	}
	if dropped := t.columnNames(t.droppedSince()); dropped != "" {
		remarks = append(remarks, "Dropped since, and left out: "+dropped+".")
	}
	if added := t.columnNames(t.addedSince()); added != "" && t.steps[rows.Insert] > 0 {
		remarks = append(remarks, "Added since, and filled with a default: "+added+".")
	}
	return remarks
}

func (p *plan) droppedSince() (columns []catalog.Column) {
	for i, c := range p.source.Definition.Columns {
		if !c.Dropped && p.source.Latest.Columns[i].Dropped {
			columns = append(columns, c)
		}
	}
	return columns
}

func (p *plan) addedSince() []catalog.Column {
	added := slices.Clone(p.source.Latest.Columns[len(p.source.Definition.Columns):])
	return slices.DeleteFunc(added, func(c catalog.Column) bool { return c.Dropped || c.Generated != catalog.NotGenerated })
}

func (p *plan) columnNames(columns []catalog.Column) string {
	var texts []string
	for _, c := range columns {
		text, _ := names.Convert(c.Name, p.encoding)
		texts = append(texts, text)
	}
	return list(texts, int64(len(texts)))
}

// Gaps says what the script cannot do, other than for [Script.Unknown] values.
func (s *Script) Gaps() (gaps []string) {
	early := s.early
	for _, fate := range s.survey.Fates {
		switch t := fate.Transaction; {
		case t.XID == 0 && !fate.Aborted:
			gaps = append(gaps, fmt.Sprintf("the WAL that was read has no commit of transaction %d", fate.Asked))
		case beginsEarlier(fate) && !slices.Contains(early.first, t) && early.count < maxListed:
			early.first = slices.Clip(early.first)
			early.add(t)
		}
	}
	if early.count > 0 {
		gaps = append(gaps, fmt.Sprintf("%v may have changed rows before the WAL that was read, or in a gap; give earlier WAL", &early))
	}
	gaps = append(gaps, removals(s.survey.Removals)...)
	for _, t := range s.sorted() {
		if n := t.blocked[tableDropped]; n > 0 {
			gaps = append(gaps, fmt.Sprintf(`%s has been dropped since %s to it; "walsift rows" shows the rows`, t.label(), render.Plural(n, "change")))
		}
		if n := t.blocked[columnRetyped]; n > 0 {
			gaps = append(gaps, fmt.Sprintf(`%s has had the type of %s changed since %s to it; "walsift rows" shows the old values`,
				t.label(), cmp.Or(t.columnNames(t.retyped()), "a column"), render.Plural(n, "change")))
		}
	}
	return gaps
}

func (p *plan) retyped() (columns []catalog.Column) {
	for _, c := range p.columns {
		if c.retyped {
			columns = append(columns, p.source.Latest.Columns[c.index])
		}
	}
	return columns
}

// removals has a sentence for each kind of removal.
func removals(all []rows.Removal) (sentences []string) {
	for kind, verb := range [...]string{rows.Deleted: "deleted the file of", rows.Dropped: "dropped", rows.Truncated: "truncated", rows.Rewritten: "rewrote"} {
		var (
			by     transactionList
			tables []string
		)
		for _, r := range all {
			if r.Kind == rows.RemovalKind(kind) {
				by.add(r.Transaction)
				tables = append(tables, cmp.Or(r.Name.String(), r.File.String()))
			}
		}
		if tables != nil {
			sentences = append(sentences, fmt.Sprintf(`%v %s %s, and WAL does not hold the rows that were there; "walsift find" says where to recover to`,
				&by, verb, list(tables, int64(len(tables)))))
		}
	}
	return sentences
}
