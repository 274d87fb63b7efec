package render

import (
	"bufio"
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	gap        = "  " // between columns
	minBar     = 8
	maxBar     = 40
	maxProse   = 100
	maxLaidOut = 1000 // rows; tablewriter holds many copies of each, and is slow

	plain = ""
	bold  = "\x1b[1m"
	dim   = "\x1b[2m"
	reset = "\x1b[0m"
)

// The parts of a stacked bar differ in shade too, so that they need no colour.
var barParts = [...]struct{ glyph, color string }{
	{"█", "\x1b[34m"}, {"▒", "\x1b[33m"}, {"░", "\x1b[32m"}, {"▓", "\x1b[35m"},
}

type textWriter struct {
	out      *bufio.Writer
	terminal Terminal
	previous Block
	err      error
}

func writeText(out *bufio.Writer, d *Document, t Terminal) error {
	twwidth.SetEastAsian(false) // or the layout would follow the locale
	w := &textWriter{out: out, terminal: t}
	for _, b := range d.Blocks {
		if _, isChart := b.(*Chart); isChart {
			continue
		}
		if w.previous != nil && !joined(w.previous, b) {
			w.line("")
		}
		if b.text(w); w.err != nil {
			return w.err
		}
		w.previous = b
	}
	return nil
}

// joined reports whether two blocks need no blank line between them.
func joined(a, b Block) bool {
	switch a.(type) {
	case Heading:
		return true
	case Note:
		_, ok := b.(Note)
		return ok
	}
	return false
}

func (w *textWriter) line(s string) {
	_, _ = w.out.WriteString(strings.TrimRight(s, " "))
	_ = w.out.WriteByte('\n')
}

func (w *textWriter) styled(style, s string) string {
	if !w.terminal.Color || style == plain || s == "" {
		return s
	}
	return style + s + reset
}

func (w *textWriter) prose(style, s string) {
	width, line := min(w.terminal.Width, maxProse), ""
	for word := range strings.SplitAfterSeq(Safe(s), " ") {
		if width > 0 && line != "" && textWidth(line+strings.TrimSuffix(word, " ")) > width {
			w.line(w.styled(style, strings.TrimSuffix(line, " ")))
			line = ""
		}
		line += word
	}
	w.line(w.styled(style, line))
}

func textWidth(s string) int {
	for i := range len(s) {
		if s[i] > '~' {
			return twwidth.Width(s)
		}
	}
	return len(s)
}

func (h Heading) text(w *textWriter)   { w.prose(bold, string(h)) }
func (p Paragraph) text(w *textWriter) { w.prose(plain, string(p)) }
func (n Note) text(w *textWriter)      { w.prose(dim, string(n)) }
func (*Chart) text(*textWriter)        {}

func (c Code) text(w *textWriter) {
	for _, line := range c {
		w.line("    " + Safe(line))
	}
}

func (f Facts) text(w *textWriter) {
	width := 0
	for _, fact := range f {
		width = max(width, textWidth(Safe(fact.Label)))
	}
	for _, fact := range f {
		label := Safe(fact.Label)
		w.line(w.styled(dim, label) + strings.Repeat(" ", width-textWidth(label)) + gap + Safe(fact.Value.String()))
	}
}

// textColumn is a table's column as it is laid out.
type textColumn struct {
	index, width int
	align        tw.Align
	wholeSeconds bool // times are shown without their fractions
}

func (c textColumn) pad(s string) string {
	padding := strings.Repeat(" ", max(c.width-textWidth(s), 0))
	if c.align == tw.AlignRight {
		return padding + s
	}
	return s + padding
}

func (t *Table) text(w *textWriter) {
	shape := t.shape()
	columns, room := t.fit(shape, w.terminal.Width)
	if len(columns) == 0 {
		return
	}
	excess := -room - len(gap)
	squeezed := w.terminal.Width > 0 && excess > 0
	if squeezed {
		t.squeeze(columns, shape, excess)
	}
	titles, dashes := make([]Cell, len(t.Columns)), make([]Cell, len(t.Columns))
	for _, c := range columns {
		titles[c.index], dashes[c.index] = Text(t.Columns[c.index].Title), Text(strings.Repeat("-", c.width))
	}
	line := func(row []Cell) string { return padRow(columns, row) }
	if t.length() <= maxLaidOut && !squeezed {
		all := [][]Cell{titles, dashes}
		for row := range t.rows {
			all = append(all, row)
		}
		var lines []string
		if lines, w.err = layOut(columns, append(all, t.Total)); w.err != nil {
			return
		}
		line = func([]Cell) (next string) {
			next, lines = strings.TrimSuffix(lines[0], gap), lines[1:]
			return next
		}
	}
	bars := room >= minBar && shape.longestBar > 0

	w.line(w.styled(bold, line(titles)))
	rule := w.styled(dim, line(dashes))
	w.line(rule)
	for row, barred := range t.rows {
		s := line(row)
		if bars && barred {
			s += gap + w.bar(t, row, float64(min(room, maxBar))/shape.longestBar)
		}
		w.line(s)
	}
	if t.Total != nil {
		w.line(rule)
		w.line(w.styled(bold, line(t.Total)))
	}
	if bars && len(t.Bar) > 1 {
		var legend []string
		for i, column := range t.Bar {
			part := barParts[i%len(barParts)]
			legend = append(legend, w.styled(part.color, part.glyph)+" "+Safe(t.Columns[column].name()))
		}
		w.line(strings.Join(legend, gap))
	}
}

// fit chooses the columns for a terminal's width, and returns the room left for a bar.
func (t *Table) fit(s shape, width int) (columns []textColumn, room int) {
	room = width
	for _, i := range t.shown() {
		c := textColumn{index: i, width: max(s.widths[i], textWidth(Safe(t.Columns[i].Title))), align: tw.AlignLeft}
		if s.numeric(i) {
			c.align = tw.AlignRight
		}
		columns = append(columns, c)
		room -= c.width + len(gap)
	}
	need := -len(gap)
	if len(t.Bar) > 0 {
		need = minBar
	}
	for i := len(columns) - 1; i >= 0 && width > 0 && room < need; i-- {
		if t.Columns[columns[i].index].Minor {
			room += columns[i].width + len(gap)
			columns = slices.Delete(columns, i, i+1)
		}
	}
	return columns, room
}

// padRow gives the line that layOut would, without holding the whole table. If the
// columns were squeezed, it may give several.
func padRow(columns []textColumn, row []Cell) string {
	lines := foldRow(columns, row)
	for i := range lines[:len(lines)-1] {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n")
}

func layOut(columns []textColumn, rows [][]Cell) ([]string, error) {
	aligns := make([]tw.Align, len(columns))
	for i, c := range columns {
		aligns[i] = c.align
	}
	var buf bytes.Buffer
	table := tablewriter.NewTable(&buf,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: aligns}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoFormat(tw.Off),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithTrimLine(tw.Off),
		tablewriter.WithEastAsian(tw.Off),
	)
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = Safe(cellAt(row, c.index).String())
		}
		if err := table.Append(cells); err != nil {
			return nil, err
		}
	}
	if err := table.Render(); err != nil {
		return nil, err
	}
	return strings.Split(buf.String(), "\n"), nil
}

func (w *textWriter) bar(t *Table, row []Cell, scale float64) string {
	var bar string
	var sum float64
	drawn := 0
	for i, column := range t.Bar {
		sum += cellAt(row, column).magnitude()
		end, part := int(math.Round(sum*scale)), barParts[i%len(barParts)]
		bar += w.styled(part.color, strings.Repeat(part.glyph, end-drawn))
		drawn = end
	}
	if drawn == 0 && sum > 0 {
		return w.styled(dim, "▏")
	}
	return bar
}
