package render

import (
	"math"
	"strings"
)

// Chart is a figure, drawn only in HTML: its numbers belong in a table too.
type Chart struct {
	Kind   ChartKind
	Title  string
	Labels []string // one for each point
	Series []Series // all in one unit

	// FirstColor is the colour of the first series, counted from 0.
	FirstColor int

	// Marks are upright lines across [Lines] or [Columns], and MarkName is what
	// the legend calls them.
	Marks    []Mark
	MarkName string
}

// ChartKind is the shape of a chart.
type ChartKind uint8

// The shapes of a chart.
const (
	Bars        ChartKind = iota // a row for each label, with a bar for each series
	StackedBars                  // a row for each label, with the series end to end
	Lines                        // evenly spaced labels from left to right, and a line for each series
	Columns                      // likewise, with the series stacked: for time
)

// Series is a value for each label of a chart.
type Series struct {
	Name   string
	Values []Cell
}

// Mark points at a place among a chart's labels.
type Mark struct {
	At    float64 // label i spans i to i+1
	Label string  // shown on hover
}

// Sizes, in the units of the SVG's view box.
const (
	chartWidth = 1000.0
	glyphWidth = 7.6 // of an average character
	digitWidth = 8.8 // of a character in an amount such as 768.0 MB/s
	plotRight  = chartWidth - 12
	plotTop    = 10.0
	plotBottom = 270.0
	maxLabel   = 44  // characters
	maxHovers  = 600 // points
)

func (c *Chart) html(w *htmlWriter) {
	if len(c.Labels) == 0 || len(c.Series) == 0 {
		return
	}
	w.printf("<figure><figcaption><b>%s</b>", c.Title)
	for i, s := range c.Series {
		if s.Name != "" {
			w.printf(`<span><i class="c%d"></i>%s</span>`, c.color(i), s.Name)
		}
	}
	if len(c.Marks) > 0 && c.MarkName != "" {
		w.printf(`<span><i class="mark"></i>%s</span>`, c.MarkName)
	}
	w.printf("</figcaption>\n")
	if c.Kind == Bars || c.Kind == StackedBars {
		c.drawRows(w)
	} else {
		c.drawPlot(w)
	}
	w.printf("</svg></figure>\n")
}

func (c *Chart) open(w *htmlWriter, height float64) {
	w.printf("<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"%s\">\n", chartWidth, height, c.Title)
}

// largest returns the greatest value, or stack of values, in the chart's unit.
func (c *Chart) largest() Cell {
	unit, most := Count(0), 0.0
	for i := range c.Labels {
		var sum float64
		for _, s := range c.Series {
			v := cellAt(s.Values, i)
			if v.numeric() {
				unit = v
			}
			if c.Kind == Bars || c.Kind == Lines {
				sum = 0
			}
			sum += v.magnitude()
			most = max(most, sum)
		}
	}
	return unit.with(most)
}

func (c *Chart) drawRows(w *htmlWriter) {
	const thickness, spacing, valueRoom = 17.0, 9.0, 90.0
	lanes, left := 1, 0.0
	if c.Kind == Bars {
		lanes = len(c.Series)
	}
	for _, label := range c.Labels {
		left = max(left, glyphWidth*float64(textWidth(shorten(label)))+14)
	}
	left = min(left, chartWidth/2)
	largest, pitch := c.largest(), float64(lanes)*thickness+spacing
	scale := 0.0
	if largest.value() > 0 {
		scale = (chartWidth - left - valueRoom) / largest.value()
	}
	c.open(w, pitch*float64(len(c.Labels)))
	for i, label := range c.Labels {
		y, sum := pitch*float64(i)+spacing/2, 0.0
		w.printf(`<text class="label" x="%.1f" y="%.1f" text-anchor="end">%s</text>`,
			left-10, y+float64(lanes)*thickness/2+4, shorten(label))
		for n, s := range c.Series {
			v := cellAt(s.Values, i)
			w.printf(`<rect class="fill c%d" x="%.1f" y="%.1f" width="%.1f" height="%.0f"><title>%s: %s %s</title></rect>`,
				c.color(n), left+sum*scale, y, v.magnitude()*scale, thickness-1, label, s.Name, v)
			sum += v.magnitude()
			if c.Kind == StackedBars {
				if n < len(c.Series)-1 {
					continue
				}
				v = largest.with(sum)
			}
			w.printf("<text x=\"%.1f\" y=\"%.1f\">%s</text>\n", left+sum*scale+6, y+thickness/2+4, v)
			y, sum = y+thickness, 0
		}
	}
}

func shorten(label string) string {
	runes := []rune(Safe(label))
	if len(runes) > maxLabel {
		runes = append(runes[:maxLabel-1], '…')
	}
	return string(runes)
}

func (c *Chart) drawPlot(w *htmlWriter) {
	largest := c.largest()
	step := tickStep(largest)
	ticks := max(math.Ceil(largest.value()/step), 1)
	plotLeft := 0.0
	for i := range int(ticks) + 1 {
		plotLeft = max(plotLeft, digitWidth*float64(textWidth(largest.with(float64(i)*step).String()))+14)
	}
	x := func(at float64) float64 { return plotLeft + (plotRight-plotLeft)*at/float64(len(c.Labels)) }
	y := func(v float64) float64 { return plotBottom - (plotBottom-plotTop)*v/(ticks*step) }

	c.open(w, plotBottom+28)
	for i := range int(ticks) + 1 {
		v := float64(i) * step
		w.printf("<path class=\"grid\" d=\"M%.0f %.1fH%.0f\"/><text x=\"%.0f\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
			plotLeft, y(v), plotRight, plotLeft-8, y(v)+4, largest.with(v))
	}
	c.drawLabels(w, x)
	if c.Kind == Lines {
		c.drawLines(w, x, y)
	} else {
		c.drawColumns(w, x, y)
	}
	if len(c.Labels) <= maxHovers {
		c.drawHovers(w, x)
	}
	for _, m := range c.Marks {
		w.printf("<path class=\"mark\" d=\"M%.1f %.0fV%.0f\"><title>%s</title></path>\n", x(m.At), plotTop, plotBottom, m.Label)
	}
}

// tickStep returns a round step that reaches the largest value in at most five.
func tickStep(largest Cell) float64 {
	least := largest.value() / 5
	if largest.kind < kindShare || least == 0 {
		least = max(least, 1)
	}
	if largest.kind == kindBytes || largest.kind == kindRate {
		return math.Exp2(math.Ceil(math.Log2(least)))
	}
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, m := range [...]float64{1, 2, 5} {
		if m*power >= least {
			return m * power
		}
	}
	return 10 * power
}

// drawLabels writes as many labels under the plot as have room.
func (c *Chart) drawLabels(w *htmlWriter, x func(float64) float64) {
	widest := 0.0
	for _, label := range c.Labels {
		widest = max(widest, glyphWidth*float64(textWidth(shorten(label))))
	}
	every := int(math.Ceil((widest + 20) / (x(1) - x(0))))
	for i := 0; i < len(c.Labels); i += every {
		if at := x(float64(i) + 0.5); at+widest/2 <= chartWidth {
			w.printf("<text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%s</text>\n",
				max(at, widest/2), plotBottom+20, shorten(c.Labels[i]))
		}
	}
}

func (c *Chart) drawLines(w *htmlWriter, x, y func(float64) float64) {
	for n, s := range c.Series {
		w.printf(`<polyline class="line c%d" points="`, c.color(n))
		for i := range c.Labels {
			if v := cellAt(s.Values, i); v.numeric() {
				w.printf("%.1f,%.1f ", x(float64(i)+0.5), y(v.magnitude()))
			}
		}
		w.printf("\"/>\n")
		for i := range c.Labels {
			if v := cellAt(s.Values, i); v.numeric() && len(c.Labels) <= 40 {
				w.printf(`<circle class="fill c%d" cx="%.1f" cy="%.1f" r="4"/>`, c.color(n), x(float64(i)+0.5), y(v.magnitude()))
			}
		}
	}
}

func (c *Chart) drawColumns(w *htmlWriter, x, y func(float64) float64) {
	width := x(1) - x(0)
	margin := 0.0
	if width > 5 {
		margin = width / 14
	}
	below := make([]float64, len(c.Labels))
	for n, s := range c.Series {
		w.printf(`<path class="fill c%d" d="`, c.color(n))
		for i := range c.Labels {
			if v := cellAt(s.Values, i).magnitude(); v > 0 {
				w.printf("M%.2f %.1fV%.1fh%.2fV%.1fz", x(float64(i))+margin, y(below[i]), y(below[i]+v), width-2*margin, y(below[i]))
				below[i] += v
			}
		}
		w.printf("\"/>\n")
	}
}

func (c *Chart) drawHovers(w *htmlWriter, x func(float64) float64) {
	for i, label := range c.Labels {
		var values []string
		for _, s := range c.Series {
			values = append(values, s.Name+" "+cellAt(s.Values, i).String())
		}
		w.printf("<rect class=\"hover\" x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%.0f\"><title>%s: %s</title></rect>\n",
			x(float64(i)), plotTop, x(1)-x(0), plotBottom-plotTop, label, strings.Join(values, ", "))
	}
}

func (c *Chart) color(series int) int { return (c.FirstColor + series) % colors }
