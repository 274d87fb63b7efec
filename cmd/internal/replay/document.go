package replay

import (
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
)

// Document lays the report out.
func (r *Report) Document() *render.Document {
	d := &render.Document{Title: "WAL replay", JSON: r, CSV: r.flatTable()}
	d.Say("Replayed %v of PostgreSQL %v WAL, from %v to %v: %s in %v. The model's server makes %v flushes and sweeps the ring %s.",
		render.Bytes(r.WALBytes), r.version, r.StartLSN, r.EndLSN, render.Plural(r.Commits, "commit"), seconds(r.Seconds),
		render.Count(r.Flushes), render.Plural(r.Sweeps, "time"))
	d.Add(render.Heading("Records"), r.Records.Table())

	if n := r.NVWAL; n != nil {
		d.Add(render.Heading("Non-volatile ring (what-if, unmeasured)"), render.Facts{
			{Label: "Size", Value: render.Bytes(n.Size)},
			{Label: "Flushes that wrote no file", Value: render.Count(r.Flushes)},
			{Label: "Segments written", Value: render.Count(n.SegmentsWritten)},
			{Label: "Segment writes avoided: discarded", Value: render.Count(n.SegmentsDiscarded)},
			{Label: "Segment writes avoided: still in the ring", Value: render.Count(n.SegmentsNeverWritten - n.SegmentsDiscarded)},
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

	if timings := r.Readers[0].Timings; len(timings) > 0 {
		d.Add(render.Heading("Time spent reading, on this machine"), r.timingsTable())
		for i := range timings {
			d.Add(r.timingsChart(i))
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
	if e.Workers > 0 {
		return render.Plural(e.Workers, "worker")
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
	t := &render.Table{Bar: []int{2, 3}, Columns: []render.Column{
		{Title: "Reader"}, {Title: "Ring"}, {Title: "Reads"}, {Title: "Hits"}, {Title: "Saved"},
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
		return r.pairedBars("File reads", func(e Entry) (without, with render.Cell) {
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

func (r *Report) pairedBars(title string, values func(Entry) (without, with render.Cell)) *render.Chart {
	c := &render.Chart{Kind: render.Bars, Title: title, Series: []render.Series{{Name: "without the ring"}, {Name: "with the ring"}}}
	for _, e := range r.Readers {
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
	for _, e := range r.Readers {
		for _, m := range e.Timings {
			t.Add(render.Text(r.label(e)), render.Text(m.Read.String()), seconds(m.SecondsWithoutRing), seconds(m.SecondsWithRing),
				render.Ratio(m.SecondsWithoutRing, m.SecondsWithRing), deviceBytes(m.DeviceBytesWithoutRing), deviceBytes(m.DeviceBytesWithRing))
		}
	}
	return t
}

// timingsChart gives each read method its own scale, as direct I/O dwarfs the rest.
func (r *Report) timingsChart(method int) *render.Chart {
	return r.pairedBars("Time with "+r.Readers[0].Timings[method].Read.String(), func(e Entry) (without, with render.Cell) {
		return seconds(e.Timings[method].SecondsWithoutRing), seconds(e.Timings[method].SecondsWithRing)
	})
}

// flatTable is for CSV: a row for each entry and read method.
func (r *Report) flatTable() *render.Table {
	t := &render.Table{}
	for _, key := range []string{
		"reader", "wal_buffers", "workers", "slots", "wal_bytes", "max_lag_bytes",
		"reads_without_ring", "read_bytes_without_ring", "describes_without_ring",
		"reads_with_ring", "read_bytes_with_ring", "describes_with_ring", "hits", "reads_min", "reads_max", "saved_share",
		"read", "seconds_without_ring", "seconds_with_ring", "device_bytes_without_ring", "device_bytes_with_ring",
	} {
		t.Columns = append(t.Columns, render.Column{Key: key})
	}
	for _, e := range r.Readers {
		var workers render.Cell
		if e.Workers > 0 {
			workers = render.Count(e.Workers)
		}
		without, with := e.WithoutRing, e.WithRing
		row := []render.Cell{
			render.Text(e.Reader), render.Bytes(e.WALBuffers), workers, render.Text(e.Slots), render.Bytes(r.WALBytes), render.Bytes(e.MaxLagBytes),
			render.Count(without.Reads), render.Bytes(without.ReadBytes), render.Text(without.Describes),
			render.Count(with.Reads), render.Bytes(with.ReadBytes), render.Text(with.Describes),
			render.Count(with.Hits), render.Count(with.ReadsMin), render.Count(with.ReadsMax), e.saved(),
		}
		if len(e.Timings) == 0 {
			t.Add(row...)
		}
		for _, m := range e.Timings {
			t.Add(append(slices.Clip(row), render.Text(m.Read.String()), seconds(m.SecondsWithoutRing), seconds(m.SecondsWithRing),
				deviceBytes(m.DeviceBytesWithoutRing), deviceBytes(m.DeviceBytesWithRing))...)
		}
	}
	return t
}
