package replay

import (
	"fmt"
	"slices"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader/ring"
)

// Capture is what the server reported of its write side. A nil counter is one
// that it does not keep.
type Capture struct {
	ServerVersion string  `json:"server_version"`
	Seconds       float64 `json:"seconds"`
	Flushes       *int64  `json:"flushes"`
	Writes        *int64  `json:"writes"`
	WriteBytes    *int64  `json:"write_bytes"`
}

func captureOf(c *capturefile.Capture) *Capture {
	if c == nil {
		return nil
	}
	return &Capture{c.ServerVersion, c.Seconds, c.Flushes, c.Writes, c.WriteBytes}
}

// Comparison is the part of an entry that comes from a capture.
type Comparison struct {
	PID      int                   `json:"pid,omitempty"`
	Name     string                `json:"name,omitempty"`
	Measured *capturefile.Measured `json:"measured"`
	// CompareWith is the key of the counts that describe the captured server. It
	// is empty if neither does.
	CompareWith string `json:"compare_with,omitempty"`
}

const (
	withoutRing = "without_ring"
	withRing    = "with_ring"

	firstToReadFromRing = 17 // the major in which the physical walsender began to
)

// compare adds what the server said of reader i to one of its entries.
func (e *experiment) compare(entry *Entry, i int) {
	if i >= len(e.Captured) {
		return
	}
	captured := e.Captured[i]
	entry.PID, entry.Name = captured.PID, captured.Name
	if e.Capture == nil {
		return
	}
	entry.Measured = captured.Measured
	switch {
	case e.Readers[i].Kind != ring.Physical || e.Capture.Major() < firstToReadFromRing:
		entry.CompareWith = withoutRing
	case entry.WALBuffers == e.Capture.Settings.WALBuffers && !e.Server.NonVolatile:
		entry.CompareWith = withRing
	}
}

// dropMeasurements is for a replay that covers less than the server's counters do.
func (e *experiment) dropMeasurements() {
	if e.Capture == nil {
		return
	}
	if flushes := e.Capture.Flushes; flushes != nil && *flushes == e.Server.Flushes {
		e.Server.Flushes = 0
	}
	e.Capture = nil
	e.warn("The server's counters are of the whole capture, so they are left out.")
}

// predicted returns the counts that describe the captured server, and the name of their ring.
func (e Entry) predicted() (Counts, string) {
	if e.CompareWith == withRing {
		return e.WithRing.Counts, units.FormatSize(e.WALBuffers)
	}
	return e.WithoutRing, "none"
}

// beside returns a prediction, its measurement if there is one, and the error.
func beside(cell func(int64) render.Cell, predicted int64, measured *int64) []render.Cell {
	if measured == nil {
		return []render.Cell{cell(predicted), {}, {}}
	}
	return []render.Cell{cell(predicted), cell(*measured), render.Change(predicted, *measured)}
}

// addComparison puts predicted beside measured, for each captured reader and for the writes.
func (r *Report) addComparison(d *render.Document) {
	c := r.Capture
	if c == nil {
		return
	}
	t := &render.Table{Columns: []render.Column{
		{Title: "Process"}, {Title: "Ring"}, {Title: "Predicted"}, {Title: "Measured"}, {Title: "Error"},
		{Title: "Predicted bytes"}, {Title: "Measured bytes"}, {Title: "Error"}, {Minor: true},
	}}
	add := func(title, size string, calls, bytes []render.Cell, name string) {
		t.Add(slices.Concat([]render.Cell{render.Text(title), render.Text(size)}, calls, bytes, []render.Cell{render.Text(name)})...)
		if name != "" {
			t.Columns[len(t.Columns)-1].Title = "Name"
		}
	}
	chart := &render.Chart{
		Kind: render.Bars, Title: "File reads, predicted and measured", FirstColor: comparisonColor,
		Series: []render.Series{{Name: "predicted"}, {Name: "measured"}},
	}
	var notes []string
	note := func(text string) {
		if !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}

	for _, curve := range r.curves() {
		i := slices.IndexFunc(curve, func(e Entry) bool { return e.CompareWith != "" })
		if i < 0 {
			if curve[0].PID != 0 {
				note(fmt.Sprintf("No row has the server's own ring, so %s is not compared.", curve[0].name()))
			}
			continue
		}
		e := curve[i]
		counts, size := e.predicted()
		var reads, bytes *int64
		if m := e.Measured; m != nil {
			reads, bytes = &m.Reads, &m.ReadBytes
			chart.Labels = append(chart.Labels, e.title())
			chart.Series[0].Values = append(chart.Series[0].Values, render.Count(counts.Reads))
			chart.Series[1].Values = append(chart.Series[1].Values, render.Count(m.Reads))
		} else {
			note("This server did not count its readers' reads. PostgreSQL does so from 18 on.")
		}
		if e.Measured != nil && e.CompareWith == withRing && e.savedShare() > 0.95 {
			note("A physical walsender that keeps up misses the ring only when a sweep beats it, so expect no more than the right order of magnitude there.")
		}
		add(e.title(), size, beside(render.Count[int64], counts.Reads, reads), beside(render.Bytes[int64], counts.ReadBytes, bytes), e.Name)
	}
	add("all writers", "", beside(render.Count[int64], r.Writes, c.Writes), beside(render.Bytes[int64], r.WriteBytes, c.WriteBytes), "")

	d.Add(render.Heading("Predicted against measured"))
	d.Say("PostgreSQL %s was captured for %v. The counts are of each reader's file reads, and in the last row of the writes.", c.ServerVersion, seconds(c.Seconds))
	d.Add(t, chart)
	if c.Flushes != nil {
		note("The server's count of flushes is an input of the model, so the number of writes is no independent test.")
	}
	for _, text := range notes {
		d.Add(render.Note(text))
	}
}
