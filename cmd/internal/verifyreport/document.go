// Package verifyreport lays out the report of the verify command.
package verifyreport

import (
	"fmt"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/verify"
)

// Document lays the report out for people, with times in a zone.
func Document(r *verify.Report, zone *time.Location) *render.Document {
	d := &render.Document{Title: "WAL verification", JSON: jsonOf(r), CSV: table(r)}
	if r.Records > 0 {
		d.Say("Read %s of PostgreSQL %v, from %v to %v.", render.Plural(r.Records, "record"), r.Format.Version, r.Start, r.End)
	}
	if len(r.Problems) > 0 {
		d.Add(render.Heading("Problems"))
	}
	for _, p := range r.Problems {
		d.Say("%s: %s: %s.", p.Kind, p.File, p.Message)
	}
	if len(r.Notes) > 0 {
		d.Add(render.Heading("Notes"))
	}
	for _, n := range r.Notes {
		d.Say("%s: %s: %s.", n.Kind, n.File, n.Message)
	}
	if r.SoundFrom != 0 {
		d.Say("The WAL is sound again from %v to %v. A base backup that started at %[1]v or later can use it.", r.SoundFrom, r.End)
	}
	d.Say("%s", verdict(r, zone))
	return d
}

func verdict(r *verify.Report, zone *time.Location) string {
	found := "No problems"
	if !r.OK() {
		found = render.Plural(len(r.Problems), "problem")
	}
	switch {
	case r.Records == 0:
		return found + ", and no whole record to restore."
	case r.RestorableTo == 0:
		return found + ": not restorable from the start."
	}
	when := ""
	if !r.RestorableToTime.IsZero() {
		when = fmt.Sprintf(" (time %v)", render.At(r.RestorableToTime.In(zone)))
	}
	var timelines []string
	for _, timeline := range r.Via {
		timelines = append(timelines, fmt.Sprint(timeline))
	}
	via := "timeline"
	if len(r.Via) > 1 {
		via += "s"
	}
	return fmt.Sprintf("%s: restorable from %v to %v%s via %s %s.", found, r.Start, r.RestorableTo, when, via, strings.Join(timelines, ", "))
}

// table has a row for each problem and note, and a last one for the verdict.
func table(r *verify.Report) *render.Table {
	t := &render.Table{Columns: []render.Column{{Key: "class"}, {Key: "kind"}, {Key: "lsn"}, {Key: "resume_lsn"}, {Key: "file"}, {Key: "message"}}}
	for _, p := range r.Problems {
		t.Add(render.Text("problem"), render.Text(string(p.Kind)), render.LSN(p.LSN), render.LSN(p.Resume), render.Text(p.File), render.Text(p.Message))
	}
	for _, n := range r.Notes {
		t.Add(render.Text("note"), render.Text(string(n.Kind)), render.LSN(n.LSN), render.Cell{}, render.Text(n.File), render.Text(n.Message))
	}
	t.Add(render.Text("result"), render.Text("restorable_to"), render.LSN(r.RestorableTo), render.Cell{}, render.Cell{}, render.Text(verdict(r, time.UTC)))
	return t
}
