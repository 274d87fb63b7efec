package render

import "cmp"

// Table is rows of cells, one for each column; a short row ends in blanks.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	Total   []Cell // an optional last row, set apart; CSV leaves it out

	// Row, if set, stands in for Rows, and makes each of Len rows on demand.
	Row func(i int) []Cell
	Len int

	// Bar lists the columns, by index, whose values are stacked into a bar
	// beside each row, on a terminal and in HTML.
	Bar []int
	// FirstColor is the colour of the bar's first part in HTML, counted from 0. It
	// keeps the bar apart from charts whose colours mean something else.
	FirstColor int
	// Unbarred is how many of the last rows get no bar: a remainder's would dwarf the rest.
	Unbarred int
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Column names a column. Numbers are set to the right, and the rest to the left.
type Column struct {
	Title string // for people; a column without one is only in CSV
	Key   string // for CSV; a column without one is only in text and HTML
	Minor bool   // dropped, last first, from a terminal that is too narrow

	Legend string // what a bar's legend calls the column, if not its Title
}

func cellAt(row []Cell, column int) Cell {
	if column < len(row) {
		return row[column]
	}
	return Cell{}
}

// shown returns the columns that text and HTML show.
func (t *Table) shown() (columns []int) {
	for i, c := range t.Columns {
		if c.Title != "" {
			columns = append(columns, i)
		}
	}
	return columns
}

func (c Column) name() string { return cmp.Or(c.Legend, c.Title, c.Key) }

func (t *Table) length() int {
	if t.Row != nil {
		return t.Len
	}
	return len(t.Rows)
}

// rows yields each row, and whether it gets a bar.
func (t *Table) rows(yield func(row []Cell, barred bool) bool) {
	row := t.Row
	if row == nil {
		row = func(i int) []Cell { return t.Rows[i] }
	}
	for i := range t.length() {
		if !yield(row(i), i < t.length()-t.Unbarred) {
			return
		}
	}
}

// shape is what must be known of all rows before the first is drawn.
type shape struct {
	widths     []int  // by column
	kinds      []kind // the highest in each column, so that one number makes it numeric
	zoneWidth  int    // of what follows the seconds and their fraction in a time
	longestBar float64
}

func (s shape) numeric(column int) bool { return Cell{kind: s.kinds[column]}.numeric() }

func (t *Table) shape() shape {
	s, shown := shape{widths: make([]int, len(t.Columns)), kinds: make([]kind, len(t.Columns))}, t.shown()
	measure := func(row []Cell, barred bool) bool {
		for _, i := range shown {
			c := cellAt(row, i)
			s.widths[i], s.kinds[i] = max(s.widths[i], textWidth(Safe(c.String()))), max(s.kinds[i], c.kind)
			if c.kind == kindTime {
				_, zone := splitTime(c.text)
				s.zoneWidth = max(s.zoneWidth, len(zone))
			}
		}
		var sum float64
		for _, i := range t.Bar {
			sum += cellAt(row, i).magnitude()
		}
		if barred {
			s.longestBar = max(s.longestBar, sum)
		}
		return true
	}
	t.rows(measure)
	measure(t.Total, false)
	return s
}
