package render

import (
	"slices"
	"strings"
)

// The widths of a time without its fraction and its zone: on one line, and on two.
const (
	secondsWidth = len("2006-01-02 15:04:05")
	clockWidth   = len("15:04:05")
)

// squeeze narrows columns by excess in all, or as far as is legible. Times lose their
// fractions first. Then the widest text is folded, which loses nothing. Numbers and
// LSNs stay whole.
func (t *Table) squeeze(columns []textColumn, s shape, excess int) {
	narrow := func(c *textColumn, width int) {
		width = min(c.width, max(width, textWidth(Safe(t.Columns[c.index].Title))))
		excess, c.width = excess-(c.width-width), width
	}
	narrowTimes := func(width int) {
		for i := range columns {
			if c := &columns[i]; excess > 0 && s.kinds[c.index] == kindTime {
				c.wholeSeconds = true
				narrow(c, max(width+s.zoneWidth, len("2006-01-02")))
			}
		}
	}
	narrowText := func(least int) {
		for width := slices.Max(s.widths) - 1; width >= least && excess > 0; width-- {
			for i := range columns {
				if c := &columns[i]; excess > 0 && s.kinds[c.index] == kindText {
					narrow(c, width)
				}
			}
		}
	}
	narrowTimes(secondsWidth)
	narrowText(16)
	narrowTimes(clockWidth) // this doubles every row, so it comes late
	narrowText(8)
}

// foldRow lays a row out on as many lines as its longest cell needs.
func foldRow(columns []textColumn, row []Cell) (lines []string) {
	rest := make([]string, len(columns))
	for i, c := range columns {
		cell := cellAt(row, c.index)
		if rest[i] = Safe(cell.String()); c.wholeSeconds && cell.kind == kindTime {
			whole, zone := splitTime(rest[i])
			rest[i] = whole + zone
		}
	}
	parts := make([]string, len(columns))
	for len(lines) == 0 || slices.ContainsFunc(rest, func(s string) bool { return s != "" }) {
		for i, c := range columns {
			parts[i], rest[i] = cutLine(rest[i], c.width)
			parts[i] = c.pad(parts[i])
		}
		lines = append(lines, strings.Join(parts, gap))
	}
	return lines
}

// splitTime returns what stands before and after the fraction in the text of [At].
func splitTime(text string) (whole, zone string) {
	whole, rest, _ := strings.Cut(text, ".")
	return whole, strings.TrimLeft(rest, "0123456789")
}

// cutLine returns as much of s as fits a width. It cuts after a word or a part of a
// name, if that leaves the line at least a third full.
func cutLine(s string, width int) (line, rest string) {
	if textWidth(s) <= width {
		return s, ""
	}
	fits, word := 0, 0
	for i, r := range s {
		if i > 0 && textWidth(s[:i]) > width && fits > 0 {
			break
		}
		if fits = i; i > 0 && (r == ' ' || strings.ContainsRune("._/", rune(s[i-1]))) {
			word = i
		}
	}
	switch {
	case fits == 0: // one character, and wider than the column
		return s, ""
	case word > 0 && 3*textWidth(s[:word]) >= width:
		fits = word
	}
	return s[:fits], strings.TrimPrefix(s[fits:], " ")
}
