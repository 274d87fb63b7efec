package find

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog/catalog"
)

// Limits that keep the text readable. JSON has everything.
const (
	maxRecipes     = 3 // so that the list stays on the screen
	maxPageRecipes = 25
	maxListed      = 3
)

// Document lays out the report for a format, with times in a zone.
func (r *Report) Document(format render.Format, zone *time.Location) *render.Document {
	d := &render.Document{Title: "Drops, truncates, rewrites and mass changes", JSON: r, CSV: r.table(r.Events, zone)}
	for _, text := range append(r.summary(zone), r.unmatched()...) {
		d.Add(render.Paragraph(text))
	}
	if len(r.Events) > 0 {
		d.Add(d.CSV)
	}
	transactions := r.byTransaction()
	recipes := transactions
	switch {
	case format == render.FormatHTML:
		recipes = transactions[max(len(transactions)-maxPageRecipes, 0):]
	case len(transactions) > maxRecipes:
		recipes = nil
	}
	if n := len(r.AlsoDestroyed); n > 0 && len(recipes) == len(transactions) {
		d.Add(render.Heading("Also destroyed in the same transaction"), r.table(r.AlsoDestroyed, zone))
	} else if n > 0 {
		d.Add(render.Note(r.alsoDestroyed()))
	}
	for _, text := range r.caveats() {
		d.Add(render.Note(text))
	}
	if format == render.FormatText {
		r.addUndoCommands(d, transactions)
	}
	switch {
	case len(recipes) == len(transactions):
	case recipes == nil:
		d.Say("For the recovery settings of an event, run this again with --xid and its XID.")
	default:
		d.Say("Recovery settings follow for the last %d transactions. For another, run this again with --xid and its XID.", len(recipes))
	}
	for _, events := range recipes {
		addRecipe(d, events)
	}
	return d
}

// alsoDestroyed sums up AlsoDestroyed where a second list would push the first off the screen.
func (r *Report) alsoDestroyed() string {
	return "The same transactions also did this: " + deeds(r.AlsoDestroyed) + ". --xid lists all that one of them destroyed."
}

// othersOf returns what else the transaction of an event destroyed.
func (r *Report) othersOf(e *Event) []Event {
	all := r.AlsoDestroyed
	first := sort.Search(len(all), func(i int) bool { return all[i].CommitLSN >= e.CommitLSN })
	end := sort.Search(len(all), func(i int) bool { return all[i].CommitLSN > e.CommitLSN })
	return all[first:end]
}

// spansDatabases reports whether the list must say which database each event is in.
func (r *Report) spansDatabases() bool {
	return slices.ContainsFunc(r.Events, func(e Event) bool { return e.DatabaseOID != r.Events[0].DatabaseOID })
}

func at(t render.Time, zone *time.Location) render.Cell { return render.At(time.Time(t).In(zone)) }

func (r *Report) table(events []Event, zone *time.Location) *render.Table {
	var database render.Column
	if r.spansDatabases() {
		database.Title = "Database"
	}
	t := &render.Table{Columns: []render.Column{
		{Title: "Committed", Key: "commit_time"}, {Title: "Kind"}, {Key: "kind"}, database, {Title: "Table"}, {Title: "Rows", Key: "rows"},
		{Title: "XID", Key: "xid"}, {Title: "First LSN", Key: "first_lsn", Minor: true}, {Title: "Commit LSN", Key: "commit_lsn", Minor: true},
		{Key: "database_oid"}, {Key: "database"}, {Key: "relfilenode"}, {Key: "name"}, {Key: "other_commits"}, {Key: "may_begin_earlier"},
		{Key: "recovery_target_lsn"}, {Key: "recovery_target_inclusive"}, {Key: "recovery_target_timeline"}, {Key: "recovery_target_action"},
		{Key: "unsure"}, {Key: "guessed"}, {Key: "also_destroyed"}, {Key: "warnings"}, {Key: "columns"},
	}}
	t.Len, t.Row = len(events), func(i int) []render.Cell {
		e := &events[i]
		var rows, file, name render.Cell
		if e.Rows > 0 {
			rows = render.Count(e.Rows)
		}
		if len(e.Relations) > 0 {
			file, name = render.Text(e.Relations[0].File.String()), render.Text(e.Relations[0].Name)
		}
		kind, guessed := string(e.Kind), slices.ContainsFunc(e.Relations, func(r Relation) bool { return r.Guessed })
		if e.Unsure {
			kind += "?"
		}
		return []render.Cell{
			at(e.CommitTime, zone), render.Text(kind), render.Text(string(e.Kind)), render.Text(e.database()), render.Text(e.subject()), rows,
			render.ID(e.XID), render.LSN(e.FirstLSN), render.LSN(e.CommitLSN),
			render.ID(e.DatabaseOID), render.Text(e.Database), file, name, render.Count(e.OtherCommits), render.Text(fmt.Sprint(e.MayBeginEarlier)),
			render.LSN(e.Recovery.LSN), render.Text(e.Recovery.Inclusive), render.Text(e.Recovery.Timeline), render.Text(e.Recovery.Action),
			render.Text(fmt.Sprint(e.Unsure)), render.Text(fmt.Sprint(guessed)),
			render.Text(deeds(r.othersOf(e))), render.Text(strings.Join(e.Warnings, " ")), render.Text(strings.Join(e.columnNames(), ", ")),
		}
	}
	return t
}

// subject says in a few words what the event is about. It leaves out what goes
// with a table as a matter of course.
func (e *Event) subject() string {
	if e.Kind == DropDatabase {
		return "database " + e.database()
	}
	if e.Kind == DropColumn {
		return e.columnSubject()
	}
	var names, others []string
	unnamed := 0
	for _, r := range e.Relations {
		label := r.label()
		switch kind := r.known.Kind; {
		case r.Name == "" && len(names) > 0 && !kind.Dependent():
			unnamed++
		case r.isTable() || kind == catalog.Unknown:
			names = append(names, label)
		default:
			others = append(others, strings.ReplaceAll(r.Kind, "_", " ")+" "+label)
		}
	}
	if len(names) == 0 {
		names = others
	}
	text := shortList(names)
	if parent := e.Relations[0].PartitionOf; parent != "" && !slices.ContainsFunc(e.Relations, func(r Relation) bool { return r.isTable() && r.PartitionOf != parent }) {
		text += " (of " + parent + ")"
	}
	if unnamed > 0 {
		text += " and " + render.Plural(unnamed, "unnamed file")
	}
	return text
}

func shortList(items []string) string { return shortListOf(items, len(items)) }

// shortListOf needs only the first maxListed of n items.
func shortListOf(items []string, n int) string {
	if n > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed-1], ", "), n-maxListed+1)
	}
	return strings.Join(items, ", ")
}

func (r *Report) byTransaction() (groups [][]Event) {
	for start, i := 0, 1; i <= len(r.Events); i++ {
		if i == len(r.Events) || r.Events[i].CommitLSN != r.Events[start].CommitLSN {
			groups, start = append(groups, r.Events[start:i]), i
		}
	}
	return groups
}

var verbs = map[Kind]string{
	Drop: "drop of", Truncate: "truncate of", Rewrite: "rewrite of", Delete: "delete from", Update: "update of", DropDatabase: "drop of",
	DropColumn: "drop of",
}

// deeds says in a few words what the events did.
func deeds(events []Event) string {
	var first []string
	for _, e := range events[:min(len(events), maxListed)] {
		first = append(first, verbs[e.Kind]+" "+e.subject())
	}
	return shortListOf(first, len(events))
}

// addRecipe says how to recover to before the events of one transaction.
func addRecipe(d *render.Document, events []Event) {
	var unlogged []string
	for _, e := range events {
		if len(e.Relations) > 0 && e.Relations[0].Unlogged && e.Relations[0].isTable() {
			unlogged = append(unlogged, e.Relations[0].Name)
		}
	}
	e := events[0]
	where := ""
	if e.Kind != DropDatabase && e.DatabaseOID != 0 {
		where = ", database " + e.database()
	}
	d.Add(render.Heading(fmt.Sprintf("Before the %s (xid %d%s)", deeds(events), e.XID, where)), e.Recovery.lines())
	addWarnings(d, e.Warnings)
	if e.OtherCommits == 0 {
		d.Say("No other transaction committed between this target and the commit at %v.", e.CommitLSN)
	} else {
		d.Say("%s committed between this target and the commit at %v.", render.Plural(e.OtherCommits, "other transaction"), e.CommitLSN)
	}
	if len(events) == 1 && e.Kind == Drop && e.Relations[0].Created != 0 {
		d.Add(render.Note(fmt.Sprintf("What it dropped was created within this WAL, at %v.", e.Relations[0].Created)))
	}
	if e.MayBeginEarlier {
		d.Add(render.Note("The transaction may have begun before the WAL that was read. If so, it changed more than is shown, " +
			"and its locks are held at this target until the server is promoted. Add earlier WAL to be sure."))
	}
	if len(unlogged) > 0 {
		d.Add(render.Note("Unlogged, and so empty after any recovery: " + shortList(unlogged) + "."))
	}
}

func addWarnings(d *render.Document, warnings []string) {
	for _, text := range warnings {
		d.Say("Warning: %s", text)
	}
}

// Coverage returns the sentences that go with the answer, for a format that has no place
// for them.
func (m *Moment) Coverage() []string { return slices.Concat(m.Warnings, otherTimelines(m.Unsearched)) }

// Document lays out the answer, with times in a zone.
func (m *Moment) Document(zone *time.Location) *render.Document {
	d := &render.Document{Title: "The LSN of a time", JSON: m}
	d.CSV = &render.Table{Columns: []render.Column{{Key: "time"}, {Key: "lsn"}, {Key: "last_commit_time"}, {Key: "next_commit_time"}}}
	d.CSV.Add(render.At(time.Time(m.Time)), render.LSN(m.LSN), render.At(time.Time(m.LastCommitTime)), render.At(time.Time(m.NextCommitTime)))
	d.Say("%v is at %v on timeline %d, where the first commit after it starts (%v).", at(m.Time, zone), m.LSN, m.Timeline, at(m.NextCommitTime, zone))
	d.Add(m.Recovery.lines())
	addWarnings(d, m.Warnings)
	if m.LastCommitTime.IsZero() {
		d.Add(render.Note("The WAL that was read has no commit just before that one, so the time may lie in earlier WAL."))
	} else {
		d.Say("The last commit that this recovery keeps was at %v.", at(m.LastCommitTime, zone))
	}
	for _, text := range otherTimelines(m.Unsearched) {
		d.Add(render.Note(text))
	}
	return d
}
