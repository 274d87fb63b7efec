package capture

import (
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/render"
)

// Document lays the report out. Its JSON is capture.json, and what slice says of the files.
func (r *Report) Document() *render.Document {
	d := &render.Document{Title: "Capture of a server", JSON: struct {
		capturefile.Capture
		FirstSegment string `json:"first_segment"`
		LastSegment  string `json:"last_segment"`
		Records      int64  `json:"records"`
	}{r.Capture, r.Slice.FirstSegment, r.Slice.LastSegment, r.Slice.Records}}

	facts := render.Facts{
		{Label: "Server", Value: render.Text("PostgreSQL " + r.ServerVersion)},
		{Label: "Length", Value: render.Duration(time.Duration(r.Seconds * float64(time.Second)))},
		{Label: "Start", Value: render.LSN(r.Start)},
		{Label: "End", Value: render.LSN(r.End)},
		{Label: "WAL", Value: render.Bytes(int64(r.End - r.Start))},
		{Label: "Records", Value: render.Count(r.Slice.Records)},
	}
	if r.Flushes != nil {
		latency := render.Text("not known; it needs track_wal_io_timing")
		if r.FlushLatencyMicros != nil {
			latency = render.Duration(time.Duration(*r.FlushLatencyMicros * float64(time.Microsecond)))
		}
		facts = append(facts, render.Facts{
			{Label: "Flushes", Value: render.Count(*r.Flushes)},
			{Label: "Flush latency", Value: latency},
			{Label: "Writes", Value: render.Count(*r.Writes)},
		}...)
	}
	if r.WriteBytes != nil {
		facts = append(facts, render.Fact{Label: "Bytes written", Value: render.Bytes(*r.WriteBytes)})
	}
	d.Add(facts)

	if d.CSV = r.readersTable(); len(r.Readers) > 0 {
		d.Add(d.CSV)
	} else {
		d.Say("No walsender or summarizer ran from the start of the capture to its end.")
	}
	switch {
	case r.Major() < firstWithWriteCounts:
		d.Say("PostgreSQL %d counts no flushes or reads of WAL, so a replay has no measurements to compare with.", r.Major())
	case r.Major() < firstWithWALInStatIO:
		d.Say("PostgreSQL %d counts no reads of WAL, so a replay has no measured reads to compare with.", r.Major())
	}
	return d
}

func (r *Report) readersTable() *render.Table {
	t := &render.Table{Columns: []render.Column{
		{Title: "Reader", Key: "reader"}, {Title: "PID", Key: "pid"}, {Title: "Name", Key: "name"},
		{Title: "Start", Key: "start_lsn"}, {Title: "Reads", Key: "reads"}, {Title: "Bytes", Key: "read_bytes"},
	}}
	for _, reader := range r.Readers {
		var reads, bytes render.Cell
		if m := reader.Measured; m != nil {
			reads, bytes = render.Count(m.Reads), render.Bytes(m.ReadBytes)
		}
		t.Add(render.Text(string(reader.Kind)), render.ID(reader.PID), render.Text(reader.Name), render.LSN(reader.Start), reads, bytes)
	}
	return t
}
