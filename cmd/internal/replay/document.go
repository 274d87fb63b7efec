package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
)

// The first two colours mean "without the ring" and "with the ring" throughout the
// page, so other bars start at these.
const (
	countsColor     = 2 // reads and hits
	comparisonColor = 4 // predicted and measured
	writesColor     = 5
)

// Document lays the report out.
func (r *Report) Document() *render.Document {
	d := &render.Document{Title: "WAL replay", JSON: r, CSV: r.flatTable()}
	d.Say("Replayed %v of PostgreSQL %v WAL, from %v to %v: %s in %v. The model's server makes %v flushes and sweeps the ring %s.",
		render.Bytes(r.WALBytes), r.version, r.StartLSN, r.EndLSN, render.Plural(r.Commits, "commit"), seconds(r.Seconds),
		render.Count(r.Flushes), render.Plural(r.Sweeps, "time"))
	r.addComparison(d)
	d.Add(render.Heading("Records"), r.Records.Table())

	r.addWrites(d)

	if n := r.NVWAL; n != nil {
		d.Add(render.Heading("Non-volatile ring (what-if, unmeasured)"), render.Facts{
			{Label: "Size", Value: render.Bytes(n.Size)},
			{Label: "Flushes that wrote no file", Value: render.Count(r.Flushes)},
			{Label: "Segments written", Value: render.Count(n.SegmentsWritten)},
			{Label: "Segment writes avoided: discarded", Value: render.Count(n.SegmentsDiscarded)},
			{Label: "Segment writes avoided: still in the ring", Value: render.Count(n.SegmentsNeverWritten - n.SegmentsDiscarded)},
			{Label: "Bytes written to segment files", Value: render.Bytes(n.BytesWritten)},
			{Label: "Bytes saved", Value: render.Bytes(n.BytesSaved)},
			{Label: "Peak occupancy", Value: render.Bytes(n.PeakBytes)},
			{Label: "Smallest size that never fills", Value: render.Bytes(n.SmallestSize)},
		})
	}

	d.Add(render.Heading("File reads against ring hits"), r.countsTable(), r.countsChart())
	d.Add(render.Note("Reads and bytes are of files; a hit is a page copied from the ring. The range is of reads, over the phases of the timers. " +
		"A what-if row describes no released PostgreSQL."))
	for _, s := range r.Conclusions {
		d.Add(render.Paragraph(s))
	}

	if timed := slices.DeleteFunc(slices.Clone(r.entries), func(e Entry) bool { return len(e.Timings) == 0 }); len(timed) > 0 {
		d.Add(render.Heading("Time spent reading, on this machine"), r.timingsTable())
		for i := range timed[0].Timings {
			d.Add(r.timingsChart(timed, i))
		}
	}
	for _, s := range r.Warnings {
		d.Say("Warning: %s", s)
	}
	d.Add(render.Heading("Assumptions"))
	for _, s := range r.Assumptions {
		d.Add(render.Note("- " + s))
	}
	return d
}

func seconds(s float64) render.Cell { return render.Duration(time.Duration(s * float64(time.Second))) }

func deviceBytes(n *int64) render.Cell {
	if n == nil {
		return render.Cell{}
	}
	return render.Bytes(*n)
}

func (r *Report) synchronizesTables() bool { return r.Readers[0].Workers > 0 }

func (e Entry) title() string {
	switch {
	case e.Workers > 0:
		return render.Plural(e.Workers, "worker")
	case e.applies:
		return "apply worker"
	case e.PID != 0:
		return fmt.Sprint(e.Reader, " ", e.PID)
	}
	return e.Reader
}

// label tells an entry from the others.
func (r *Report) label(e Entry) string {
	if r.sizes > 1 {
		return e.title() + ", " + units.FormatSize(e.WALBuffers)
	}
	return e.title()
}

// countsTable has a row for each reader without the ring, then one for each size.
func (r *Report) countsTable() *render.Table {
	t := &render.Table{Bar: []int{2, 3}, FirstColor: countsColor, Columns: []render.Column{
		{Title: "Reader"}, {Title: "Ring"}, {Title: "Reads", Legend: "file reads"}, {Title: "Hits", Legend: "ring hits"}, {Title: "Saved"},
		{Title: "Range"}, {Title: "Bytes"}, {Title: "Max lag", Minor: true},
	}}
	if r.synchronizesTables() {
		t.Columns[4].Title = "Hit share" // the same, for readers that ask page by page
		t.Columns = slices.Insert(t.Columns, 7, render.Column{Title: "Per WAL byte"})
	}
	t.Columns = append(t.Columns, render.Column{Title: "Describes"})
	add := func(title, size string, c Counts, saved, spread, lag render.Cell) {
		row := []render.Cell{render.Text(title), render.Text(size), render.Count(c.Reads), render.Count(c.Hits), saved, spread, render.Bytes(c.ReadBytes)}
		if r.synchronizesTables() {
			row = append(row, render.Ratio(c.ReadBytes, r.WALBytes))
		}
		t.Add(append(row, lag, render.Text(c.Describes))...)
	}
	var blank render.Cell
	for _, curve := range r.curves() {
		add(curve[0].title(), "none", curve[0].WithoutRing, blank, blank, render.Bytes(curve[0].MaxLagBytes))
		for _, e := range curve {
			spread := render.Text(render.Count(e.WithRing.ReadsMin).String() + "-" + render.Count(e.WithRing.ReadsMax).String())
			add(e.title(), units.FormatSize(e.WALBuffers), e.WithRing.Counts, e.saved(), spread, render.Bytes(e.MaxLagBytes))
		}
	}
	return t
}

func (r *Report) countsChart() *render.Chart {
	if r.sizes == 1 {
		return r.pairedBars("File reads", r.entries, func(e Entry) (without, with render.Cell) {
			return render.Count(e.WithoutRing.Reads), render.Count(e.WithRing.Reads)
		})
	}
	c := &render.Chart{Kind: render.Lines, Title: "Share of file reads saved, by wal_buffers"}
	for _, e := range r.curves()[0] {
		c.Labels = append(c.Labels, units.FormatSize(e.WALBuffers))
	}
	for _, curve := range r.curves() {
		s := render.Series{Name: curve[0].title()}
		for _, e := range curve {
			s.Values = append(s.Values, e.saved())
		}
		c.Series = append(c.Series, s)
	}
	return c
}

func (r *Report) pairedBars(title string, entries []Entry, values func(Entry) (without, with render.Cell)) *render.Chart {
	c := &render.Chart{Kind: render.Bars, Title: title, Series: []render.Series{{Name: "without the ring"}, {Name: "with the ring"}}}
	for _, e := range entries {
		without, with := values(e)
		c.Labels = append(c.Labels, r.label(e))
		c.Series[0].Values, c.Series[1].Values = append(c.Series[0].Values, without), append(c.Series[1].Values, with)
	}
	return c
}

func (r *Report) timingsTable() *render.Table {
	t := &render.Table{Columns: []render.Column{
		{Title: "Reader"}, {Title: "Method"}, {Title: "No ring"}, {Title: "Ring"}, {Title: "Speed-up"},
		{Title: "Device, no ring", Minor: true}, {Title: "Device, ring", Minor: true},
	}}
	for _, e := range r.entries {
		for _, m := range e.Timings {
			t.Add(render.Text(r.label(e)), render.Text(m.Read.String()), seconds(m.SecondsWithoutRing), seconds(m.SecondsWithRing),
				render.Ratio(m.SecondsWithoutRing, m.SecondsWithRing), deviceBytes(m.DeviceBytesWithoutRing), deviceBytes(m.DeviceBytesWithRing))
		}
	}
	return t
}

// timingsChart gives each read method its own scale, as direct I/O dwarfs the rest.
func (r *Report) timingsChart(timed []Entry, method int) *render.Chart {
	return r.pairedBars("Time with "+timed[0].Timings[method].Read.String(), timed, func(e Entry) (without, with render.Cell) {
		return seconds(e.Timings[method].SecondsWithoutRing), seconds(e.Timings[method].SecondsWithRing)
	})
}
