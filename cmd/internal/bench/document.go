package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
)

// Document lays the report out.
func (r *Report) Document() *render.Document {
	d := &render.Document{Title: "Read methods compared", JSON: r, CSV: r.csv()}
	work := "read without decoding"
	if r.Decode && len(r.Results) > 0 {
		work = "read and decoded " + render.Plural(r.Results[0].Records, "record")
	}
	d.Say("Each row %s, in %s. Times are medians.", work, render.Plural(r.Runs, "interleaved run"))
	for _, group := range byCache(r.Results) {
		cache := string(group[0].Cache)
		d.Add(render.Heading("Speed, "+cache+" cache"), speedChart(group), speedTable(group))
		d.Add(render.Heading("Cost, "+cache+" cache"), latencyChart(group), costTable(group))
	}
	for _, text := range r.Notes {
		d.Add(render.Note(text))
	}
	d.Add(render.Paragraph(r.Verdict))
	return d
}

func seconds(s float64) render.Cell { return render.Duration(time.Duration(s * float64(time.Second))) }
func micros(us float64) render.Cell { return seconds(us / 1e6) }

func (r *Result) deviceBytes() render.Cell {
	if r.DeviceBytes == nil {
		return render.Cell{}
	}
	return render.Bytes(*r.DeviceBytes)
}

// pathName spells out that the mapping is not read in place.
func pathName(m reader.Method) string {
	if m == reader.Mmap {
		return "mmap+copy"
	}
	return m.String()
}

func isDeep(group []Result) bool {
	return slices.ContainsFunc(group, func(r Result) bool { return r.Depth > 1 })
}

func lacksReadahead(group []Result) bool {
	return slices.ContainsFunc(group, func(r Result) bool { return r.Readahead == ReadaheadOff })
}

// setupTable makes a row for each result: its setup, then cells for columns.
func setupTable(group []Result, cells func(*Result) []render.Cell, columns ...render.Column) *render.Table {
	showDepth, showReadahead := isDeep(group), lacksReadahead(group)
	t := &render.Table{Columns: []render.Column{{Title: "Read"}, {Title: "Block"}}}
	if showDepth {
		t.Columns = append(t.Columns, render.Column{Title: "Depth"})
	}
	if showReadahead {
		t.Columns = append(t.Columns, render.Column{Title: "Ahead"})
	}
	t.Columns = append(t.Columns, columns...)
	for _, r := range group {
		name := pathName(r.Read)
		if !r.CacheOK {
			name += " *"
		}
		row := []render.Cell{render.Text(name), render.Text(units.FormatSize(r.BlockSize))}
		if showDepth {
			row = append(row, render.Count(r.Depth))
		}
		if showReadahead {
			row = append(row, render.Text(string(r.Readahead)))
		}
		t.Add(append(row, cells(&r)...)...)
	}
	return t
}

func speedTable(group []Result) *render.Table {
	t := setupTable(group, func(r *Result) []render.Cell {
		middle := fmt.Sprintf("%v - %v", seconds(slices.Min(r.MiddleSeconds)), seconds(slices.Max(r.MiddleSeconds)))
		return []render.Cell{render.Bytes(r.Bytes), seconds(r.MedianSeconds), render.Text(middle), render.Rate(r.BytesPerSecond)}
	}, []render.Column{
		{Title: "Bytes", Minor: true}, {Title: "Median"}, {Title: "Middle runs"}, {Title: "Speed"},
	}...)
	t.Bar = []int{len(t.Columns) - 1}
	return t
}

func costTable(group []Result) *render.Table {
	return setupTable(group, func(r *Result) []render.Cell {
		return []render.Cell{
			render.Count(r.Calls), micros(r.Latency.P50), micros(r.Latency.P99), micros(r.Latency.Max),
			seconds(r.UserSeconds + r.SystemSeconds), r.deviceBytes(), render.Count(r.MinorFaults + r.MajorFaults),
		}
	}, []render.Column{
		{Title: "Calls"}, {Title: "p50"}, {Title: "p99"}, {Title: "Max"}, {Title: "CPU"},
		{Title: "Device", Minor: true}, {Title: "Faults", Minor: true},
	}...)
}

func speedChart(group []Result) *render.Chart {
	return chart("Speed", group, func(r *Result) render.Cell { return render.Rate(r.BytesPerSecond) })
}

func latencyChart(group []Result) *render.Chart {
	return chart("Latency of a read, 99th percentile", group, func(r *Result) render.Cell { return micros(r.Latency.P99) })
}

// chart draws a series for each read method, over the rest of the setups.
func chart(title string, group []Result, value func(*Result) render.Cell) *render.Chart {
	c := &render.Chart{Kind: render.Bars, Title: title}
	deep, showReadahead := isDeep(group), lacksReadahead(group)
	for i, r := range group {
		if i == 0 || r.Read != group[i-1].Read {
			c.Series = append(c.Series, render.Series{Name: pathName(r.Read)})
		}
		series := &c.Series[len(c.Series)-1]
		series.Values = append(series.Values, value(&r))
		if len(c.Series) == 1 {
			text := units.FormatSize(r.BlockSize) + " blocks"
			if deep {
				text += fmt.Sprint(", depth ", r.Depth)
			}
			if showReadahead {
				text += ", read-ahead " + string(r.Readahead)
			}
			c.Labels = append(c.Labels, text)
		}
	}
	if !deep && !showReadahead && len(c.Labels) > 3 {
		c.Kind = render.Lines
	}
	return c
}

func (r *Report) csv() *render.Table {
	t := &render.Table{}
	for _, key := range []string{
		"read", "block_size", "depth", "cache", "cache_ok", "bytes", "records", "calls", "device_bytes",
		"median_seconds", "middle_min_seconds", "middle_max_seconds", "bytes_per_second",
		"latency_p50_us", "latency_p99_us", "latency_max_us", "user_seconds", "system_seconds", "minor_faults", "major_faults",
		"readahead",
	} {
		t.Columns = append(t.Columns, render.Column{Key: key})
	}
	for _, x := range r.Results {
		t.Add(render.Text(x.Read.String()), render.Bytes(x.BlockSize), render.Count(x.Depth),
			render.Text(string(x.Cache)), render.Text(fmt.Sprint(x.CacheOK)),
			render.Bytes(x.Bytes), render.Count(x.Records), render.Count(x.Calls), x.deviceBytes(),
			seconds(x.MedianSeconds), seconds(slices.Min(x.MiddleSeconds)), seconds(slices.Max(x.MiddleSeconds)), render.Rate(x.BytesPerSecond),
			render.Number(x.Latency.P50), render.Number(x.Latency.P99), render.Number(x.Latency.Max),
			seconds(x.UserSeconds), seconds(x.SystemSeconds), render.Count(x.MinorFaults), render.Count(x.MajorFaults),
			render.Text(string(x.Readahead)))
	}
	return t
}
