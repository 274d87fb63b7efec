package replay

import (
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
)

// flatTable is for CSV: a row for each entry and read method, and then one for
// each write method. A capture and --write each add their columns.
func (r *Report) flatTable() *render.Table {
	t := &render.Table{}
	addColumns := func(keys ...string) {
		for _, key := range keys {
			t.Columns = append(t.Columns, render.Column{Key: key})
		}
	}
	addColumns(
		"reader", "wal_buffers", "workers", "slots", "wal_bytes", "max_lag_bytes",
		"reads_without_ring", "read_bytes_without_ring", "describes_without_ring",
		"reads_with_ring", "read_bytes_with_ring", "describes_with_ring", "hits", "reads_min", "reads_max", "saved_share",
		"read", "seconds_without_ring", "seconds_with_ring", "device_bytes_without_ring", "device_bytes_with_ring",
	)
	if r.Capture != nil {
		addColumns("pid", "compare_with", "measured_reads", "measured_read_bytes")
	}
	for _, e := range r.entries {
		var compared []render.Cell
		if r.Capture != nil && e.PID != 0 {
			compared = []render.Cell{render.ID(e.PID), render.Text(e.CompareWith)}
		}
		if m := e.Measured; m != nil && compared != nil {
			compared = append(compared, render.Count(m.Reads), render.Bytes(m.ReadBytes))
		}
		for _, timing := range e.timingCells() {
			t.Add(slices.Concat(r.countCells(e), timing, compared)...)
		}
	}

	blanks := make([]render.Cell, len(t.Columns))
	if len(r.WriteTimings) > 0 {
		addColumns("write", "flushes", "write_bytes", "write_seconds", "latency_p50_us", "latency_p99_us", "latency_max_us")
	}
	for _, w := range r.WriteTimings {
		t.Add(append(slices.Clip(blanks), render.Text(string(w.Write)), render.Count(w.Flushes), render.Bytes(w.Bytes), seconds(w.Seconds),
			render.Number(w.Latency.P50), render.Number(w.Latency.P99), render.Number(w.Latency.Max))...)
	}
	return t
}

func (r *Report) countCells(e Entry) []render.Cell {
	var workers render.Cell
	if e.Workers > 0 {
		workers = render.Count(e.Workers)
	}
	if e.applies {
		e.Reader = "apply_worker"
	}
	without, with := e.WithoutRing, e.WithRing
	return []render.Cell{
		render.Text(e.Reader), render.Bytes(e.WALBuffers), workers, render.Text(e.Slots), render.Bytes(r.WALBytes), render.Bytes(e.MaxLagBytes),
		render.Count(without.Reads), render.Bytes(without.ReadBytes), render.Text(without.Describes),
		render.Count(with.Reads), render.Bytes(with.ReadBytes), render.Text(with.Describes),
		render.Count(with.Hits), render.Count(with.ReadsMin), render.Count(with.ReadsMax), e.saved(),
	}
}

// timingCells returns the cells of each read method, or one set of blanks.
func (e Entry) timingCells() (rows [][]render.Cell) {
	for _, m := range e.Timings {
		rows = append(rows, []render.Cell{
			render.Text(m.Read.String()), seconds(m.SecondsWithoutRing), seconds(m.SecondsWithRing),
			deviceBytes(m.DeviceBytesWithoutRing), deviceBytes(m.DeviceBytesWithRing),
		})
	}
	if rows == nil {
		rows = append(rows, make([]render.Cell, 5))
	}
	return rows
}
