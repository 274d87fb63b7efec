package find

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog/catalog"
)

// Limits that keep the text readable. JSON has everything.
const (
	maxRecipes = 25
	maxListed  = 3
)

// Document lays out the report, with times in a zone.
func (r *Report) Document(zone *time.Location) *render.Document {
	d := &render.Document{Title: "Drops, truncates, rewrites and mass changes", JSON: r, CSV: r.table(zone)}
	searched := fmt.Sprintf("the WAL from %v to %v", r.FirstLSN, r.EndLSN)
	if !r.FirstCommit.IsZero() {
		searched += fmt.Sprintf(", whose commits run from %v to %v", at(r.FirstCommit, zone), at(r.LastCommit, zone))
	}
	if len(r.Events) == 0 {
		d.Say("Nothing was found in %s.", searched)
		d.Add(render.Note(fmt.Sprintf("Deletes and updates count from %s (--min-rows).", render.Plural(r.minRows, "row"))))
	} else {
		d.Say("%s in %s.", render.Plural(len(r.Events), "event"), searched)
		d.Add(d.CSV)
	}
	for _, timeline := range r.Unsearched {
		d.Add(render.Note(fmt.Sprintf("Timeline %d may go on past the point where a recovery or promotion left it. To search that WAL, give --timeline %[1]d.", timeline)))
	}
	if r.Unnamed > 0 {
		d.Add(render.Note(fmt.Sprintf("Left out: %s on relations with no known name, which may be the table that you want. Search without --table, or give names with --pgdata or --names.",
			render.Plural(r.Unnamed, "event"))))
	} else if slices.ContainsFunc(r.Events, func(e Event) bool { return len(e.Relations) > 0 && e.Relations[0].Name == "" }) {
		d.Add(render.Note("A relation that this WAL does not name is shown as tablespace/database/relfilenode. --pgdata or --names can name it."))
	}

	transactions := r.byTransaction()
	if extra := len(transactions) - maxRecipes; extra > 0 {
		d.Add(render.Note(fmt.Sprintf("Recovery settings follow for the last %d transactions. For others, narrow the search with --table, --kind or --until, or use --format json.", maxRecipes)))
		transactions = transactions[extra:]
	}
	for _, events := range transactions {
		addRecipe(d, events)
	}
	return d
}

func at(t render.Time, zone *time.Location) render.Cell { return render.At(time.Time(t).In(zone)) }

func (r *Report) table(zone *time.Location) *render.Table {
	t := &render.Table{Columns: []render.Column{
		{Title: "Committed", Key: "commit_time"}, {Title: "Kind", Key: "kind"}, {Title: "Table"}, {Title: "Rows", Key: "rows"},
		{Title: "XID", Key: "xid"}, {Title: "First LSN", Key: "first_lsn"}, {Title: "Commit LSN", Key: "commit_lsn", Minor: true},
		{Key: "database_oid"}, {Key: "database"}, {Key: "relfilenode"}, {Key: "name"}, {Key: "other_commits"}, {Key: "may_begin_earlier"},
		{Key: "recovery_target_lsn"}, {Key: "recovery_target_inclusive"}, {Key: "recovery_target_timeline"}, {Key: "recovery_target_action"},
	}}
	t.Len, t.Row = len(r.Events), func(i int) []render.Cell {
		e := &r.Events[i]
		var rows, file, name render.Cell
		if e.Rows > 0 {
			rows = render.Count(e.Rows)
		}
		if len(e.Relations) > 0 {
			file, name = render.Text(e.Relations[0].File.String()), render.Text(e.Relations[0].Name)
		}
		return []render.Cell{
			at(e.CommitTime, zone), render.Text(string(e.Kind)), render.Text(e.subject()), rows,
			render.ID(e.XID), render.LSN(e.FirstLSN), render.LSN(e.CommitLSN),
			render.ID(e.DatabaseOID), render.Text(e.Database), file, name, render.Count(e.OtherCommits), render.Text(fmt.Sprint(e.MayBeginEarlier)),
			render.LSN(e.Recovery.LSN), render.Text(e.Recovery.Inclusive), render.Text(e.Recovery.Timeline), render.Text(e.Recovery.Action),
		}
	}
	return t
}

// subject says in a few words what the event is about. It leaves out what goes
// with a table as a matter of course.
func (e *Event) subject() string {
	if e.Kind == DropDatabase {
		return "database " + cmp.Or(e.Database, fmt.Sprint(e.DatabaseOID))
	}
	var names, others []string
	unnamed := 0
	for _, r := range e.Relations {
		label := cmp.Or(r.Name, r.File.String())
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

func shortList(items []string) string {
	if len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed-1], ", "), len(items)-maxListed+1)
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
}

// addRecipe says how to recover to before the events of one transaction.
func addRecipe(d *render.Document, events []Event) {
	var deeds, unlogged []string
	unsure := false
	for _, e := range events {
		deeds = append(deeds, verbs[e.Kind]+" "+e.subject())
		unsure = unsure || e.Unsure
		if len(e.Relations) > 0 && e.Relations[0].Unlogged && e.Relations[0].isTable() {
			unlogged = append(unlogged, e.Relations[0].Name)
		}
	}
	e := events[0]
	where := ""
	if e.Kind != DropDatabase && e.DatabaseOID != 0 {
		where = ", database " + cmp.Or(e.Database, fmt.Sprint(e.DatabaseOID))
	}
	d.Add(render.Heading(fmt.Sprintf("Before the %s (xid %d%s)", shortList(deeds), e.XID, where)), e.Recovery.lines())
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
	if unsure {
		d.Add(render.Note("Some of the files were dropped and some replaced, and without their names the WAL does not say which."))
	}
	if len(unlogged) > 0 {
		d.Add(render.Note("Unlogged, and so empty after any recovery: " + shortList(unlogged) + "."))
	}
}

// Document lays out the answer, with times in a zone.
func (m *Moment) Document(zone *time.Location) *render.Document {
	d := &render.Document{Title: "The LSN of a time", JSON: m}
	d.CSV = &render.Table{Columns: []render.Column{{Key: "time"}, {Key: "lsn"}, {Key: "last_commit_time"}, {Key: "next_commit_time"}}}
	d.CSV.Add(render.At(time.Time(m.Time)), render.LSN(m.LSN), render.At(time.Time(m.LastCommitTime)), render.At(time.Time(m.NextCommitTime)))
	d.Say("%v is at %v, where the first commit after it starts (%v).", at(m.Time, zone), m.LSN, at(m.NextCommitTime, zone))
	d.Add(m.Recovery.lines())
	if m.LastCommitTime.IsZero() {
		d.Add(render.Note("The WAL that was read has no commit just before that one, so the time may lie in earlier WAL."))
	} else {
		d.Say("The last commit that this recovery keeps was at %v.", at(m.LastCommitTime, zone))
	}
	return d
}
