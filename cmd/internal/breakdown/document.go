package breakdown

import (
	"fmt"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
)

const (
	recordsTitle = "Record size"
	imagesTitle  = "Page images"
)

func (b By) title() string {
	return map[By]string{
		Rmgr: "Resource manager", Record: "Record type", Relation: "Relation", Table: "Table",
		Database: "Database", XID: "Transaction", Time: "Time",
	}[b]
}

// Document describes the report of a scan, with times in a zone. The scan was
// whole if it met no fault.
func (r *Report) Document(read reader.Summary, whole bool, zone *time.Location) *render.Document {
	table := r.table(zone)
	d := &render.Document{Title: "WAL by " + strings.ToLower(r.by.title()), JSON: r, CSV: table}
	if r.Against != nil {
		d.Period = render.Period{Start: read.First, End: read.End} // both periods
	}
	empty := r.Total.Records == 0 && (r.Against == nil || r.Against.Records == 0)
	switch {
	case r.Against != nil:
		d.Say("Now: %s.", r.Period.sentence(zone))
		d.Say("Before: %s.", r.Against.sentence(zone))
	case empty && read.Records > 0:
		d.Say("No records to count between %v and %v on timeline %d.", read.First, read.End, r.Timeline)
	case empty:
		d.Say("No records to count on timeline %d.", r.Timeline)
	default:
		d.Say("%v in %s between %v and %v; %v of it is page images.%s", render.Bytes(r.Total.TotalBytes),
			render.Plural(r.Total.Records, "record"), read.First, read.End, render.Share(r.Total.FPIBytes, r.Total.TotalBytes), r.unusedSentence())
	}
	if !whole {
		d.Say("Some of the WAL asked for could not be read, and is not counted.")
	}
	if empty {
		r.addOmissions(d)
		return d
	}
	if r.by == Time {
		d.Add(r.timeChart(zone))
	} else {
		d.Add(r.barCharts()...)
	}
	d.Add(table)
	d.Add(r.notes()...)
	r.addOmissions(d)
	if c := r.Compression; c != nil {
		d.Say("%s", c.sentence())
	}
	if len(r.Findings) > 0 {
		d.Add(render.Heading("Findings"))
	} else if r.Against != nil && r.Against.FirstLSN != 0 {
		d.Say("Of the causes that were looked for, none stands out: lost HOT updates, checkpoints, hint bits, forced switches, and one huge transaction.")
	}
	for _, text := range r.Findings {
		d.Say("%s", text)
	}
	return d
}

func (r *Report) unusedSentence() string {
	if *r.UnusedBytes == 0 {
		return ""
	}
	return fmt.Sprintf(" Segment switches left another %v unused.", render.Bytes(*r.UnusedBytes))
}

func (p *Period) sentence(zone *time.Location) string {
	text := "no WAL"
	if p.FirstLSN != 0 {
		text = fmt.Sprintf("%v between %v and %v", render.Bytes(p.TotalBytes), p.FirstLSN, p.EndLSN)
	}
	if p.Seconds > 0 {
		text += fmt.Sprintf(", in the %v from %v", lengthOf(p.Seconds), render.At(time.Time(p.From).In(zone)))
	}
	if p.UnusedBytes > 0 {
		text += fmt.Sprintf("; segment switches left another %v unused", render.Bytes(p.UnusedBytes))
	}
	return text
}

func (c *Compression) sentence() string {
	if c.ImageBytes == 0 {
		return "There are no page images to compress."
	}
	text := fmt.Sprintf("The page images take %v. They would take about %v with wal_compression = lz4, %v with zstd, and %v with off.",
		render.Bytes(c.ImageBytes), render.Bytes(c.LZ4Bytes), render.Bytes(c.ZstdBytes), render.Bytes(c.UncompressedBytes))
	if c.SampledBytes < c.ImageBytes {
		text += fmt.Sprintf(" That is estimated from %v of them.", render.Share(c.SampledBytes, c.ImageBytes))
	}
	return text
}

func (r *Report) addOmissions(d *render.Document) {
	for _, text := range r.Omissions() {
		d.Add(render.Note(text))
	}
}

// Omissions returns sentences about what the report leaves out, or may not mean.
func (r *Report) Omissions() (notes []string) {
	say := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	for _, timeline := range r.Unsearched {
		say("Timeline %d has WAL that does not lead to timeline %d, and is not counted. To count it, give --timeline %[1]d.", timeline, r.Timeline)
	}
	for _, table := range r.UnmatchedTables {
		say("No table that is known to be called %q, or to be a partition of it, has any WAL here.", table)
	}
	if r.EncodingNote != "" {
		say("%s", r.EncodingNote)
	}
	s := r.selection
	if s.unnamed > 0 {
		say("Left out: %v of the WAL that was read belongs to relations whose table is not known, and may be part of what you asked for. --pgdata or --names can tell.", render.Bytes(s.unnamed))
	}
	if s.types != nil && s.types.siblings != nil {
		say("A record that starts a new page has a type of its own, which is not counted: %s.", strings.Join(s.types.siblings, ", "))
	}
	if x := s.xact; x != nil && len(x.xids) > 1 {
		say("This includes %s.", render.Plural(len(x.xids)-1, "subtransaction"))
	} else if x != nil && x.end == 0 {
		say("This WAL does not have the end of that transaction, and so may not tell which subtransactions are its own.")
	}
	if r.Against == nil {
		return notes
	}
	if r.Against.FirstLSN == 0 {
		say("The input has no WAL of the earlier period, so no cause of growth can be told.")
	} else if now, before := r.Period.commits, r.Against.commits; now.From.Before(before.To) && before.From.Before(now.To) {
		say("The two periods overlap. Choose the later one with --since or --start.")
	}
	for _, p := range []*Period{r.Against, r.Period} {
		if span := p.commits.To.Sub(p.commits.From); p.FirstLSN != 0 && span.Seconds() < p.Seconds/2 && p.Seconds >= time.Minute.Seconds() {
			say("The commits of the period from %v span only %v of its %v. If the input lacks the rest, its rates are too low.", p.FirstLSN, render.Duration(span), lengthOf(p.Seconds))
		}
	}
	return notes
}

func (r *Report) notes() (notes []render.Block) {
	say := func(format string, args ...any) { notes = append(notes, render.Note(fmt.Sprintf(format, args...))) }
	switch {
	case r.Against != nil && r.stretch != 1:
		say("The periods differ in length, so the table gives rates.")
	case r.by == Time && r.Rows[0].Key == noTimeKey:
		say("A record takes the time of the commit that follows it, and no commit's time could be read here.")
	case r.by == Time:
		say("Each row is %v. A record takes the time of the commit that follows it.", render.Duration(r.bucket))
	case r.UnplacedBytes > 0:
		say("Not exact: too many transactions were unfinished at once, so up to %v of %s may belong to other rows. "+
			"Without --top the rows are exact.", render.Bytes(r.UnplacedBytes), otherKey)
	}
	if r.unnamed > 0 {
		say("%v belongs to relations with no known name. --pgdata or --names may supply the names.", render.Bytes(r.unnamed))
	}
	if r.unfolded > 0 {
		say("%v belongs to relations whose table is not known, so they have rows of their own. --pgdata, or --names with a table column, can link them.",
			render.Bytes(r.unfolded))
	}
	return notes
}
