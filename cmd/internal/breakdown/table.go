package breakdown

import (
	"slices"
	"strconv"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
)

// column is a column of the table, with the way to fill it.
type column struct {
	render.Column
	cell func(*Row) render.Cell
	bar  bool
}

// Table returns the rows as a table.
func (r *Report) Table() *render.Table { return r.table(time.UTC) }

func (r *Report) table(zone *time.Location) *render.Table {
	columns, table := r.columns(zone), &render.Table{Len: len(r.Rows)}
	cells := func(row *Row) []render.Cell {
		out := make([]render.Cell, len(columns))
		for i, c := range columns {
			out[i] = c.cell(row)
		}
		return out
	}
	for i, c := range columns {
		if table.Columns = append(table.Columns, c.Column); c.bar {
			table.Bar = append(table.Bar, i)
		}
	}
	table.Row = func(i int) []render.Cell { return cells(&r.Rows[i]) }
	table.Unbarred = len(r.Rows) - len(r.ownRows())
	total := Row{Key: "Total", Amount: r.Total}
	if r.Against != nil {
		total.Against = &r.Against.Amount
	}
	table.Total = cells(&total)
	return table
}

func newColumn(title, key string, cell func(*Row) render.Cell) column {
	return column{Column: render.Column{Title: title, Key: key}, cell: cell}
}

func (c column) minor() column { c.Minor = true; return c }
func (c column) inBar() column { c.bar, c.Legend = true, c.Title; return c }

// titledIf leaves the column to CSV unless it has something to show people.
func (c column) titledIf(useful bool) column {
	if !useful {
		c.Title = ""
	}
	return c
}

func (r *Report) columns(zone *time.Location) []column {
	if r.Against != nil {
		return r.withComparison(r.ownColumns(zone))
	}
	return r.ownColumns(zone)
}

func (r *Report) ownColumns(zone *time.Location) []column {
	key := newColumn(r.by.title(), "key", func(w *Row) render.Cell { return render.Text(w.Key) })
	name := newColumn("Name", "name", func(w *Row) render.Cell { return render.Text(w.Name) }).
		titledIf(slices.ContainsFunc(r.Rows, func(w Row) bool { return w.Name != "" }))
	amounts := []column{
		newColumn("Records", "records", func(w *Row) render.Cell { return render.Count(w.Records) }).minor(),
		newColumn(recordsTitle, "record_bytes", func(w *Row) render.Cell { return render.Bytes(w.RecordBytes) }).inBar().minor(),
		newColumn(imagesTitle, "fpi_bytes", func(w *Row) render.Cell { return render.Bytes(w.FPIBytes) }).inBar(),
		newColumn("Total", "total_bytes", func(w *Row) render.Cell { return render.Bytes(w.TotalBytes) }),
		newColumn("Share", "", func(w *Row) render.Cell { return render.Share(w.TotalBytes, r.Total.TotalBytes) }),
	}
	switch r.by {
	case Relation:
		table := newColumn("", "table", func(w *Row) render.Cell { return render.Text(w.Table) })
		return slices.Concat([]column{key, name}, amounts, []column{table})
	case Table:
		return r.tableColumns(key, amounts)
	case Database:
		return slices.Concat([]column{key, name}, amounts)
	case XID:
		return slices.Concat([]column{key}, amounts, []column{
			newColumn("Outcome", "outcome", func(w *Row) render.Cell { return render.Text(w.Outcome) }),
			newColumn("First LSN", "first_lsn", func(w *Row) render.Cell { return render.LSN(w.FirstLSN) }).minor(),
			newColumn("", "last_lsn", func(w *Row) render.Cell { return render.LSN(w.LastLSN) }),
		})
	case Time:
		return r.timeColumns(key, amounts, zone)
	default:
		return slices.Concat([]column{key}, amounts)
	}
}

// tableColumns shows people the parts of a table as shares of its row.
func (r *Report) tableColumns(key column, amounts []column) []column {
	databases := map[xlog.OID]bool{}
	for _, w := range r.Rows {
		if w.Database != 0 {
			databases[w.Database] = true
		}
	}
	database := newColumn("Database", "", func(w *Row) render.Cell { return render.Text(w.databaseLabel()) })
	columns := []column{
		key, database.titledIf(len(databases) > 1), amounts[0],
		amounts[1].titledIf(false), amounts[2].titledIf(false), amounts[3], amounts[4],
	}
	for _, part := range tableParts {
		columns = append(columns,
			newColumn("", part.key, part.bytes),
			newColumn(part.title, "", func(w *Row) render.Cell {
				if w.Parts == nil {
					return render.Cell{}
				}
				return render.Share(part.of(w.Parts), w.TotalBytes)
			}).titledIf(part.key != "heap_bytes"))
	}
	return append(columns,
		newColumn("Images", "", func(w *Row) render.Cell { return render.Share(w.FPIBytes, w.TotalBytes) }),
		newColumn("", "database", func(w *Row) render.Cell {
			if w.Database == 0 {
				return render.Cell{}
			}
			return render.ID(w.Database)
		}),
		newColumn("", "database_name", func(w *Row) render.Cell { return render.Text(w.DatabaseName) }),
		r.changeColumn("Inserts", "inserts", func(c *Changes) int64 { return c.Inserts }),
		r.changeColumn("Updates", "updates", func(c *Changes) int64 { return c.Updates }),
		r.changeColumn("", "hot_updates", func(c *Changes) int64 { return c.HOTUpdates }),
		newColumn("HOT", "", func(w *Row) render.Cell { return w.hotShare() }).minor(),
		r.changeColumn("Deletes", "deletes", func(c *Changes) int64 { return c.Deletes }))
}

func (r *Report) changeColumn(title, key string, of func(*Changes) int64) column {
	if !r.countsInCSV {
		key = ""
	}
	return newColumn(title, key, func(w *Row) render.Cell {
		if w.Changes == nil {
			return render.Cell{}
		}
		return render.Count(of(w.Changes))
	}).minor()
}

// withComparison adds the earlier period. People see it in place of a row's other details.
func (r *Report) withComparison(columns []column) []column {
	for i, c := range columns {
		if i > 0 && c.Title != "Name" && c.Title != "Database" {
			columns[i].Title, columns[i].bar = "", false
		}
	}
	amount := func(bytes, seconds float64) render.Cell {
		if r.stretch == 1 {
			return render.Bytes(int64(bytes))
		}
		return render.Rate(bytes / seconds)
	}
	columns = append(columns,
		newColumn("Before", "", func(w *Row) render.Cell { return amount(float64(w.Against.TotalBytes), r.Against.Seconds) }),
		newColumn("Now", "", func(w *Row) render.Cell { return amount(float64(w.TotalBytes), r.Period.Seconds) }),
		newColumn("Growth", "", func(w *Row) render.Cell { return amount(r.growth(w), r.Period.Seconds) }),
		newColumn("Images", "", func(w *Row) render.Cell { return render.Share(w.FPIBytes, w.TotalBytes) }).minor(),
		newColumn("", "against_records", func(w *Row) render.Cell { return render.Count(w.Against.Records) }),
		newColumn("", "against_record_bytes", func(w *Row) render.Cell { return render.Bytes(w.Against.RecordBytes) }),
		newColumn("", "against_fpi_bytes", func(w *Row) render.Cell { return render.Bytes(w.Against.FPIBytes) }),
		newColumn("", "against_total_bytes", func(w *Row) render.Cell { return render.Bytes(w.Against.TotalBytes) }))
	if r.by != Table {
		return columns
	}
	return append(columns,
		newColumn("HOT before", "", func(w *Row) render.Cell { return w.earlierChanges.hotShare() }).minor(),
		newColumn("HOT now", "", func(w *Row) render.Cell { return w.hotShare() }).minor())
}

type tablePart struct {
	title, key string
	of         func(*Parts) int64
}

var tableParts = [...]tablePart{
	{"Heap", "heap_bytes", func(p *Parts) int64 { return p.HeapBytes }},
	{"Indexes", "index_bytes", func(p *Parts) int64 { return p.IndexBytes }},
	{"TOAST", "toast_bytes", func(p *Parts) int64 { return p.ToastBytes }},
}

func (p tablePart) bytes(w *Row) render.Cell {
	if w.Parts == nil {
		return render.Cell{}
	}
	return render.Bytes(p.of(w.Parts))
}

func (w *Row) databaseLabel() string {
	if w.DatabaseName != "" || w.Database == 0 {
		return w.DatabaseName
	}
	return strconv.FormatUint(uint64(w.Database), 10)
}

func (r *Report) timeColumns(key column, amounts []column, zone *time.Location) []column {
	layout := "2006-01-02 " + clockLayout(r.bucket) + " MST"
	return slices.Concat([]column{
		key.titledIf(false),
		newColumn("Time", "", func(w *Row) render.Cell { return render.Text(w.clock(layout, zone)) }),
	}, amounts[:4], []column{
		newColumn("", "checkpoints", func(w *Row) render.Cell { return render.Count(len(w.Checkpoints)) }),
		newColumn("Checkpoint", "", func(w *Row) render.Cell {
			switch n := len(w.Checkpoints); n {
			case 0:
				return render.Cell{}
			case 1:
				return render.Text("began")
			default:
				return render.Text(strconv.Itoa(n) + " began")
			}
		}),
	})
}

func (w *Row) clock(layout string, zone *time.Location) string {
	if w.start.IsZero() {
		return w.Key
	}
	return w.start.In(zone).Format(layout)
}
