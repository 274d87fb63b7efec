package render

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
)

//go:embed page.css
var styleSheet string

const colors = 6 // classes c0 to c5 in the style sheet

type htmlWriter struct{ out *bufio.Writer }

// markup is a string that printf does not escape.
type markup string

// printf escapes every string and cell among its arguments.
func (w *htmlWriter) printf(format string, args ...any) {
	for i, arg := range args {
		switch v := arg.(type) {
		case string:
			args[i] = html.EscapeString(Safe(v))
		case Cell:
			args[i] = html.EscapeString(Safe(v.String()))
		}
	}
	_, _ = fmt.Fprintf(w.out, format, args...)
}

func writeHTML(out *bufio.Writer, d *Document) {
	w := &htmlWriter{out}
	w.printf(`<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%[1]s</title>
<style>
%[2]s</style>
</head>
<body>
<main>
<h1>%[1]s</h1>
`, d.Title, markup(styleSheet))
	if len(d.Source) > 0 {
		w.printf("<header>\n")
		d.Source.html(w)
		w.printf("</header>\n")
	}
	for _, b := range d.Blocks {
		b.html(w)
	}
	w.printf("</main>\n</body>\n</html>\n")
}

func (h Heading) html(w *htmlWriter)   { w.printf("<h2>%s</h2>\n", string(h)) }
func (p Paragraph) html(w *htmlWriter) { w.printf("<p>%s</p>\n", string(p)) }
func (n Note) html(w *htmlWriter)      { w.printf("<p class=\"note\">%s</p>\n", string(n)) }

func (c Code) html(w *htmlWriter) {
	w.printf("<pre>")
	for _, line := range c {
		w.printf("%s\n", line)
	}
	w.printf("</pre>\n")
}

func (f Facts) html(w *htmlWriter) {
	w.printf("<dl>\n")
	for _, fact := range f {
		w.printf("<div><dt>%s</dt><dd>%s</dd></div>\n", fact.Label, fact.Value)
	}
	w.printf("</dl>\n")
}

// htmlLegend heads the column of bars with what their colours mean.
func (t *Table) htmlLegend(w *htmlWriter) {
	w.printf(`<th class="legend">`)
	for part, i := range t.Bar {
		if len(t.Bar) > 1 {
			w.printf(`<span><i class="c%d"></i>%s</span> `, (t.FirstColor+part)%colors, t.Columns[i].name())
		}
	}
	w.printf("</th>")
}

func (t *Table) html(w *htmlWriter) {
	columns, shape := t.shown(), t.shape()
	longest := shape.longestBar
	classes := make([]markup, len(t.Columns))
	w.printf("<div class=\"scroll\"><table>\n<thead><tr>")
	for _, i := range columns {
		if shape.numeric(i) {
			classes[i] = ` class="n"`
		}
		w.printf("<th%s>%s</th>", classes[i], t.Columns[i].Title)
	}
	if longest > 0 {
		t.htmlLegend(w)
	}
	writeRow := func(row []Cell, barred bool) {
		w.printf("<tr>")
		for _, i := range columns {
			c, class := cellAt(row, i), classes[i]
			if class == "" && len(c.text) <= 32 { // times and positions stay on one line
				class = ` class="w"`
			}
			w.printf("<td%s>%s</td>", class, c)
		}
		if longest > 0 {
			w.printf(`<td class="bar">`)
			for part, i := range t.Bar {
				if c := cellAt(row, i); barred && c.magnitude() > 0 {
					w.printf(`<i class="c%d" style="width:%.1f%%" title="%s: %s"></i>`,
						(t.FirstColor+part)%colors, 100*c.magnitude()/longest, t.Columns[i].name(), c)
				}
			}
			w.printf("</td>")
		}
		w.printf("</tr>\n")
	}
	w.printf("</tr></thead>\n<tbody>\n")
	for row, barred := range t.rows {
		writeRow(row, barred)
	}
	w.printf("</tbody>\n")
	if t.Total != nil {
		w.printf("<tfoot>")
		writeRow(t.Total, false)
		w.printf("</tfoot>\n")
	}
	w.printf("</table></div>\n")
}
