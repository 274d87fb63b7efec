package find

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
)

// This file words what a search covered and what it left out.

// Coverage returns the sentences that go with the list of events, for a format that has
// no place for them.
func (r *Report) Coverage(zone *time.Location) []string {
	return slices.Concat(r.summary(zone), r.unmatched(), r.caveats())
}

// summary says how much was found, and in which WAL.
func (r *Report) summary(zone *time.Location) (sentences []string) {
	if r.Transaction != nil {
		sentences = append(sentences, r.Transaction.sentence(zone))
	}
	found := "Nothing was found"
	if len(r.Events) > 0 {
		found = render.Plural(len(r.Events), "event")
		if e := &r.Events[0]; !r.spansDatabases() && e.Kind != DropDatabase && e.DatabaseOID != 0 {
			found += " of database " + e.database()
		}
	}
	searched := fmt.Sprintf("the WAL from %v to %v on %s", r.FirstLSN, r.EndLSN, timelineList(r.Timelines))
	switch {
	case r.EndLSN == 0:
		searched = "the WAL, of which no record was read"
	case !r.FirstCommit.IsZero():
		searched += fmt.Sprintf(", whose commits run from %v to %v", at(r.FirstCommit, zone), at(r.LastCommit, zone))
	}
	return append(sentences, found+" in "+searched+".")
}

func timelineList(timelines []xlog.Timeline) string {
	if len(timelines) == 1 {
		return fmt.Sprint("timeline ", timelines[0])
	}
	return "timelines " + strings.ReplaceAll(strings.Trim(fmt.Sprint(timelines), "[]"), " ", ", ")
}

// unmatched says what became of each name that led to no event.
func (r *Report) unmatched() (sentences []string) {
	for _, name := range r.UnmatchedDatabases {
		text := fmt.Sprintf("--database %s matched nothing: no known relation or change is in a database of that name or OID.", name)
		if r.unnamedDatabases != nil {
			text += " It may be one whose name is not known: " + shortList(r.unnamedDatabases) + ". Give the OID, or --pgdata."
		}
		sentences = append(sentences, text)
	}
	for _, t := range r.Tables {
		if text := t.sentence(); text != "" {
			sentences = append(sentences, text)
		}
		if t.Partitioned && (t.Status == quietTable || t.Status == listedTable) {
			sentences = append(sentences, fmt.Sprintf("%s is partitioned. Only the partitions that are known to be its own were matched, and --pgdata may link more.", t.Name))
		}
	}
	return sentences
}

func (t *TableMatch) sentence() (text string) {
	switch t.Status {
	case quietTable:
		text = fmt.Sprintf("--table %s names a known relation, which has no event to list.", t.Name)
		if t.Unlogged {
			text += " It is unlogged, so the WAL shows none of its deletes and updates."
		}
	case unknownTable:
		text = fmt.Sprintf("--table %s matched nothing: no relation is known by that name. Check the spelling, or give names with --pgdata or --names.", t.Name)
	}
	if t.Similar != nil {
		text += " Tables whose names begin with it, as those of partitions may: " + strings.Join(t.Similar, ", ") + "."
	}
	return text
}

// caveats returns all else that qualifies the list.
func (r *Report) caveats() []string {
	return slices.Concat(r.unsearched(), r.omissions(), r.doubts())
}

// unsearched says which WAL was not searched.
func (r *Report) unsearched() (sentences []string) {
	var holes []string
	for _, h := range r.Unread {
		if h.To == 0 {
			holes = append(holes, fmt.Sprintf("from %v on", h.From))
		} else {
			holes = append(holes, fmt.Sprintf("from %v to %v", h.From, h.To))
		}
	}
	if holes != nil {
		sentences = append(sentences, "Not searched, because it is missing or cannot be read: the WAL "+shortList(holes)+".")
	}
	sentences = append(sentences, r.skipped()...)
	if r.Malformed > 0 {
		sentences = append(sentences, "Not understood: "+render.Plural(r.Malformed, "malformed record")+".")
	}
	if since := r.options.Since; !since.IsZero() && since.Before(time.Time(r.FirstCommit)) {
		sentences = append(sentences, "--since is before the first commit in this WAL. Earlier WAL may hold more of that time.")
	}
	if !r.LastCommit.IsZero() && (r.options.Since.After(time.Time(r.LastCommit)) || r.options.Until.After(time.Time(r.LastCommit))) {
		sentences = append(sentences, "The time asked for goes past the last commit in this WAL. Later WAL, such as the server's pg_wal, may hold more of it.")
	}
	return append(sentences, otherTimelines(r.Unsearched)...)
}

// skipped says which WAL was passed over for its time, and what that may hide.
func (r *Report) skipped() (sentences []string) {
	var sides []string
	if r.SkippedEarlier {
		sides = append(sides, fmt.Sprintf("before %v", r.FirstLSN))
	}
	if r.SkippedLater {
		sides = append(sides, fmt.Sprintf("after %v", r.EndLSN))
	}
	if sides != nil {
		sentences = append(sentences, "Not searched, because it lies outside the time asked for: the WAL "+strings.Join(sides, " and ")+".")
	}
	if r.SkippedEarlier && len(r.Events) > 0 {
		sentences = append(sentences, "A gap or a change of the server's settings in the earlier WAL can stop a recovery from an older backup. To look for those, give --xid.")
	}
	return sentences
}

func otherTimelines(timelines []xlog.Timeline) (sentences []string) {
	for _, timeline := range timelines {
		sentences = append(sentences, fmt.Sprintf("Timeline %d has WAL off the path that was searched, as after a recovery or a promotion. To search that WAL, give --timeline %[1]d.", timeline))
	}
	return sentences
}

// omissions says which changes in the WAL that was searched are not listed.
func (r *Report) omissions() (sentences []string) {
	if r.Unnamed > 0 {
		sentences = append(sentences, fmt.Sprintf("Left out: %s on relations with no known name, which may be the table that you want. Search without --table, or give names with --pgdata or --names.",
			render.Plural(r.Unnamed, "event")))
	}
	if text := r.LeftOut.sentence(); text != "" {
		sentences = append(sentences, text)
	}
	if text := r.underMinRows(); text != "" {
		sentences = append(sentences, text)
	}
	if n := len(r.Unfinished); n > 0 {
		var xids []string
		for _, xid := range r.Unfinished {
			xids = append(xids, fmt.Sprint(xid))
		}
		sentences = append(sentences, fmt.Sprintf("Unfinished where this WAL ends, with %s or more deleted or updated: xid %s. Later WAL may hold the commit.",
			render.Plural(r.UnderMinRows.MinRows, "row"), shortList(xids)))
	}
	return sentences
}

func (l *LeftOut) sentence() (text string) {
	var parts []string
	for _, c := range []struct {
		n    int
		flag string
	}{{l.Database, "--database"}, {l.Table, "--table"}, {l.Kind, "--kind"}, {l.Time, "--since or --until"}} {
		if c.n > 0 {
			parts = append(parts, render.Plural(c.n, "event")+" by "+c.flag)
		}
	}
	if l.Unexamined > 0 {
		parts = append(parts, "the events of "+render.Plural(l.Unexamined, "more transaction")+" by --kind, --since or --until")
	}
	if parts == nil {
		return ""
	}
	return "The options leave out " + strings.Join(parts, ", ") + "."
}

func (r *Report) underMinRows() string {
	u := &r.UnderMinRows
	var parts []string
	for _, c := range []struct {
		kind Kind
		sum  Small
	}{{Delete, u.Deletes}, {Update, u.Updates}} {
		if !r.options.wants(c.kind) {
			continue
		}
		part := render.Plural(c.sum.Count, string(c.kind))
		if c.sum.Count > 0 {
			part += fmt.Sprintf(" (up to %s, in xid %d)", render.Plural(c.sum.LargestRows, "row"), c.sum.LargestXID)
		}
		parts = append(parts, part)
	}
	none := u.Deletes.Count+u.Updates.Count+u.Unnamed == 0
	if parts == nil || none && (len(r.Events) > 0 || u.MinRows == 1) {
		return ""
	}
	text := fmt.Sprintf("%s fell under --min-rows %d", strings.Join(parts, " and "), u.MinRows)
	if u.Unnamed > 0 {
		text += fmt.Sprintf(", and %v on relations with no known name", render.Count(u.Unnamed))
	}
	return text + "."
}

// doubts says what is uncertain about the events that are listed.
func (r *Report) doubts() (sentences []string) {
	var guessed []string
	unsure, unnamed, lacksTable := false, false, false
	for _, events := range [][]Event{r.Events, r.AlsoDestroyed} {
		for i := range events {
			e := &events[i]
			unsure, unnamed = unsure || e.Unsure, unnamed || len(e.Relations) > 0 && e.Relations[0].Name == ""
			lacksTable = lacksTable || e.lacksTable()
			for _, file := range e.Relations {
				if file.Guessed {
					guessed = append(guessed, file.label()+" ("+strings.ReplaceAll(file.Kind, "_", " ")+")")
				}
			}
		}
	}
	if unsure {
		sentences = append(sentences, `In an event marked "?", or unsure, some files were dropped and some replaced, and without their names the WAL does not say which.`)
	}
	if slices.Sort(guessed); guessed != nil {
		sentences = append(sentences, "The kind of these relations is a guess from what their rows look like: "+shortList(slices.Compact(guessed))+". --pgdata or --names can settle it.")
	}
	if unnamed && r.Unnamed == 0 {
		sentences = append(sentences, "A relation that this WAL does not name is shown as tablespace/database/relfilenode. --pgdata or --names can name it.")
	}
	if lacksTable {
		sentences = append(sentences, "A column was dropped from a relation that this WAL does not name, which may be temporary or a composite type. --pgdata or --schema can name it.")
	}
	if r.EncodingNote != "" {
		sentences = append(sentences, r.EncodingNote)
	}
	if t := r.Transaction; t != nil && t.Status == committed && t.MayBeginEarlier && len(r.Events) == 0 {
		sentences = append(sentences, "The transaction may have begun before the WAL that was read. Add earlier WAL to be sure.")
	}
	return sentences
}
