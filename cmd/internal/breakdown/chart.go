package breakdown

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
)

const chartRows = 15

func amountSeries(rows []Row) []render.Series {
	series := []render.Series{{Name: recordsTitle}, {Name: imagesTitle}}
	for _, w := range rows {
		series[0].Values = append(series[0].Values, render.Bytes(w.RecordBytes))
		series[1].Values = append(series[1].Values, render.Bytes(w.FPIBytes))
	}
	return series
}

func (r *Report) barCharts() []render.Block {
	rows := r.Rows[:min(len(r.ownRows()), chartRows)]
	if r.Against != nil {
		return []render.Block{r.growthChart(rows)}
	}
	chart := &render.Chart{Kind: render.StackedBars, Title: "Bytes of WAL", Series: amountSeries(rows)}
	if len(rows) < len(r.Rows) {
		chart.Title += ", the " + strconv.Itoa(len(rows)) + " largest"
	}
	parts := &render.Chart{Kind: render.StackedBars, Title: "Parts of each table"}
	for _, part := range tableParts {
		parts.Series = append(parts.Series, render.Series{Name: part.title})
	}
	for _, w := range rows {
		chart.Labels = append(chart.Labels, cmp.Or(w.Name, w.Key))
		if w.Parts != nil {
			parts.Labels = append(parts.Labels, w.Key)
			for i, part := range tableParts {
				parts.Series[i].Values = append(parts.Series[i].Values, part.bytes(&w))
			}
		}
	}
	return []render.Block{chart, parts} // a chart with no labels is not drawn
}

func (r *Report) growthChart(rows []Row) *render.Chart {
	chart := &render.Chart{Kind: render.Bars, Title: "Bytes of WAL, with the most growth first", Series: []render.Series{{Name: "Before"}, {Name: "Now"}}}
	if r.stretch != 1 {
		chart.Series[0].Name = "Before, in the same length of time"
	}
	for _, w := range rows {
		chart.Labels = append(chart.Labels, cmp.Or(w.Name, w.Key))
		chart.Series[0].Values = append(chart.Series[0].Values, render.Bytes(int64(r.stretch*float64(w.Against.TotalBytes))))
		chart.Series[1].Values = append(chart.Series[1].Values, render.Bytes(w.TotalBytes))
	}
	return chart
}

func (r *Report) timeChart(zone *time.Location) *render.Chart {
	rows := slices.DeleteFunc(slices.Clone(r.Rows), func(w Row) bool { return w.start.IsZero() })
	chart := &render.Chart{
		Kind: render.Columns, Title: "Bytes of WAL in each " + render.Duration(r.bucket).String(),
		Series: amountSeries(rows), MarkName: "A checkpoint began",
	}
	layout := clockLayout(r.bucket)
	if len(rows) > 0 && rows[len(rows)-1].start.Sub(rows[0].start) >= 24*time.Hour {
		layout = "Jan 2 " + layout
	}
	for i, w := range rows {
		chart.Labels = append(chart.Labels, w.clock(layout, zone))
		for _, redo := range w.Checkpoints {
			chart.Marks = append(chart.Marks, render.Mark{At: float64(i), Label: "checkpoint with redo at " + redo.String()})
		}
	}
	return chart
}
