package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// inputKey is the application's metadata that holds the input, once it is open.
const inputKey = "input"

// sourceOf says what a report was made from. A page is kept and passed on without
// the command that made it.
func sourceOf(c *cli.Context, period render.Period) (facts render.Facts) {
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, render.Fact{Label: label, Value: render.Text(value)})
		}
	}
	in, _ := c.App.Metadata[inputKey].(*input)
	if in != nil {
		add("Input", in.name(c))
		f := in.archive.Format()
		add("Cluster", fmt.Sprintf("PostgreSQL %v, system identifier %d", f.Version, f.SystemID))
		e := in.extentOf(c.Context, period)
		add("WAL", e.positions())
		add("Its commits", e.times())
	}
	for _, bound := range []struct{ label, flag string }{{"Since", "since"}, {"Until", "until"}} {
		if t, err := parseTime(c.String(bound.flag)); err == nil {
			add(bound.label, render.At(t.In(localZone())).String())
		}
	}
	add("Names from", listPaths(append(c.StringSlice("names"), c.String("pgdata"))))
	return facts
}

// name returns the operands, or else the directory in which segments were found.
func (in *input) name(c *cli.Context) string {
	paths := append([]string{c.String("path")}, c.Args().Slice()...)
	if paths[0] != "" && c.NArg() > 0 {
		return strings.Join(abridge(c.Args().Slice()), ", ") + " in " + listPaths(paths[:1])
	}
	if segments := in.archive.Segments(); paths[0] == "" && c.NArg() == 0 && len(segments) > 0 {
		paths[0] = filepath.Dir(segments[0].Path)
	}
	return listPaths(paths)
}

func listPaths(paths []string) string {
	var names []string
	for _, path := range paths {
		switch absolute, err := filepath.Abs(path); {
		case path == "":
		case path == "-":
			names = append(names, "standard input")
		case err != nil, isBucketURL(path):
			names = append(names, path)
		default:
			names = append(names, absolute)
		}
	}
	return strings.Join(abridge(names), ", ")
}

// abridge keeps the ends of a long list, such as a shell's pattern gives.
func abridge(names []string) []string {
	if len(names) <= 5 {
		return names
	}
	return []string{names[0], strconv.Itoa(len(names)-2) + " more", names[len(names)-1]}
}

// extent is the first and last record of some WAL, and its first and last commit.
type extent struct {
	start, end  xlog.LSN
	timeline    xlog.Timeline // at the end
	first, last time.Time
}

func (e extent) positions() string {
	if e.end == 0 {
		return "no records"
	}
	return fmt.Sprintf("%v to %v on timeline %d", e.start, e.end, e.timeline)
}

func (e extent) times() string {
	if e.first.IsZero() {
		return ""
	}
	return fmt.Sprintf("%v to %v", render.At(e.first.In(localZone())), render.At(e.last.In(localZone())))
}

// extentOf reads a period's segments from each end until it meets a commit, which
// on a server in use takes one segment. The report has told of any fault in them.
func (in *input) extentOf(ctx context.Context, p render.Period) (e extent) {
	a, bounds := in.archive, in.scan.Range
	if p.End != 0 {
		bounds = reader.Range{Start: cmp.Or(p.Start, bounds.Start), Before: p.End}
	} else if in.reached != 0 {
		bounds.Before = in.reached
	}
	if p.Timeline != 0 {
		var err error
		if a, err = a.Toward(p.Timeline); err != nil {
			return e
		}
	}
	parts := segmentRanges(a, bounds)
	for _, part := range parts {
		for r, err := range a.Records(part) {
			if err != nil || ctx.Err() != nil {
				break
			}
			e.start = cmp.Or(e.start, r.LSN)
			if t, ok := rmgr.CommitTime(r); ok {
				e.first = t
				break
			}
		}
		if !e.first.IsZero() {
			break
		}
	}
	for _, part := range slices.Backward(parts) {
		for r, err := range a.Records(part) {
			if err != nil || ctx.Err() != nil {
				break
			}
			e.end = max(e.end, r.End)
			if t, ok := rmgr.CommitTime(r); ok {
				e.last = t
			}
		}
		if e.end != 0 && e.first.IsZero() == e.last.IsZero() {
			break
		}
	}
	e.timeline = a.TimelineAt(e.end - 1)
	return e
}

// segmentRanges cuts a range into a part for each segment that the archive has of it.
func segmentRanges(a *reader.Archive, in reader.Range) (parts []reader.Range) {
	f := a.Format()
	var starts []xlog.LSN
	for _, s := range a.Segments() {
		starts = append(starts, s.Start)
	}
	for _, start := range slices.Compact(starts) {
		end := f.SegmentEnd(start)
		part := reader.Range{Start: max(start, in.Start), End: in.End, Before: min(end, cmp.Or(in.Before, end))}
		if part.Start < min(part.Before, cmp.Or(in.End, end)) {
			parts = append(parts, part)
		}
	}
	return parts
}
