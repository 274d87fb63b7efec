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
	if r.Total.Records == 0 {
		d.Say("No records to count.")
		return d
	}
	d.Say("%v in %s between %v and %v; %v of it is page images.", render.Bytes(r.Total.TotalBytes),
		render.Plural(r.Total.Records, "record"), read.First, read.End, render.Share(r.Total.FPIBytes, r.Total.TotalBytes))
	if !whole {
		d.Say("Some of the WAL asked for could not be read, and is not counted.")
	}
	if r.by == Time {
		d.Add(r.timeChart(zone))
	} else {
		d.Add(r.barCharts()...)
	}
	d.Add(table)
	d.Add(r.notes()...)
	return d
}

func (r *Report) notes() (notes []render.Block) {
	say := func(format string, args ...any) { notes = append(notes, render.Note(fmt.Sprintf(format, args...))) }
	switch {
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
