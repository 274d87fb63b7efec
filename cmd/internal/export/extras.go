package export

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Extra is a value of dump's --with.
type Extra string

// The columns that can be added to an export.
const (
	Time    Extra = "time"    // that of the next commit
	Table   Extra = "table"   // table_name, from Options.Names
	Cluster Extra = "cluster" // timeline and system_id
)

// ParseExtra reads one word of --with.
func ParseExtra(s string) (Extra, error) {
	if !slices.Contains([]Extra{Time, Table, Cluster}, Extra(s)) {
		return "", fmt.Errorf("%q is not time, table or cluster", s)
	}
	return Extra(s), nil
}

// Extras is a set. The order of its columns is fixed.
type Extras []Extra

// Has reports whether the set has an Extra.
func (e Extras) Has(x Extra) bool { return slices.Contains(e, x) }

func (e Extras) columns() (columns []column) {
	if e.Has(Time) {
		columns = append(columns, column{name: "time", kind: timestamp, slot: commitTime, optional: true})
	}
	if e.Has(Table) {
		columns = append(columns, column{name: "table_name", kind: label, slot: tableName, optional: true})
	}
	if e.Has(Cluster) {
		columns = append(columns, column{name: "timeline", kind: integer64, slot: timeline}, column{name: "system_id", kind: label, slot: systemID})
	}
	return columns
}

// extras finds the values of the added columns. They depend on other records, so they are
// added as each batch is committed, in order.
type extras struct {
	archive  *reader.Archive
	columns  []column
	clock    *subset.Clock // nil without Time
	tables   *tables       // nil without Table
	history  []reader.Branch
	systemID string

	text []byte // for a whole batch of a text format
	// The text formats keep the text of a value that the next row is likely to repeat.
	timeText   memo[int64]
	tableTexts [][]byte
}

func newExtras(ctx context.Context, a *reader.Archive, scan reader.ScanOptions, o Options) *extras {
	x := &extras{archive: a, columns: o.With.columns(), systemID: strconv.FormatUint(a.Format().SystemID, 10)}
	if o.With.Has(Time) {
		x.clock = subset.NewClock(ctx, a, scan)
	}
	if o.With.Has(Table) {
		x.tables = newTables(o.Names)
	}
	return x
}

func (x *extras) any() bool { return len(x.columns) > 0 }

func (x *extras) close() {
	if x.clock != nil {
		x.clock.Close()
	}
}

// beginBatch takes note of any timeline that --follow has found.
func (x *extras) beginBatch() { x.history, _ = x.archive.History() }

// rowKey is what decides a row's extras.
type rowKey struct {
	lsn     xlog.LSN
	file    xlog.Relation // of its first block
	hasFile bool
}

func keyOf(r *xlog.Record, blocks []xlog.Block) rowKey {
	if len(blocks) == 0 {
		return rowKey{lsn: r.LSN}
	}
	return rowKey{r.LSN, blocks[0].Relation, true}
}

// extraValues are as in the slots of the same names.
type extraValues struct {
	time, table int64
	timeline    xlog.Timeline
}

const timeLayout = "2006-01-02T15:04:05.000000Z"

// A time outside the years 1 to 9999 is null, since engines do not agree on it.
const firstSecond, lastSecond = -62135596800, 253402300799

// of must be given rows in order.
func (x *extras) of(row rowKey) (extraValues, error) {
	v := extraValues{time: null, table: null}
	if x.clock != nil {
		t, known, err := x.clock.At(row.lsn)
		if err != nil {
			return v, err
		}
		if second := t.Unix(); known && second >= firstSecond && second <= lastSecond {
			v.time = t.UnixMicro()
		}
	}
	if x.tables != nil && row.hasFile {
		v.table = x.tables.of(row.file, row.lsn)
	}
	// A timeline's first segment begins with a copy of its parent's records.
	for _, b := range slices.Backward(x.history) {
		if v.timeline = b.Timeline; b.Start <= row.lsn {
			break
		}
	}
	return v, nil
}

// appendTo appends a row's extras as JSON or CSV, each after a comma.
func (x *extras) appendTo(b []byte, v extraValues, f Format) []byte {
	quote, missing := "", ""
	if f == JSONL {
		quote, missing = `"`, "null"
	}
	for i := range x.columns {
		c := &x.columns[i]
		if b = append(b, ','); f == JSONL {
			b = append(append(append(b, '"'), c.name...), `":`...)
		}
		switch {
		case c.slot == timeline:
			b = appendNumber(b, v.timeline)
		case c.slot == systemID: // a string, since a JSON number might be rounded
			b = append(append(append(b, quote...), x.systemID...), quote...)
		case c.slot == commitTime && v.time != null:
			b = append(append(append(b, quote...), x.textOfTime(v.time)...), quote...)
		case c.slot == tableName && v.table != null:
			b = append(append(append(b, quote...), x.textOfTable(v.table, f)...), quote...)
		default:
			b = append(b, missing...)
		}
	}
	return b
}

func (x *extras) textOfTime(micros int64) []byte {
	if m := &x.timeText; m.key != micros || m.text == nil {
		m.key, m.text = micros, time.UnixMicro(micros).UTC().AppendFormat(m.text[:0], timeLayout)
	}
	return x.timeText.text
}

func (x *extras) textOfTable(index int64, f Format) []byte {
	for _, name := range x.tables.names[len(x.tableTexts):] {
		if f == JSONL {
			x.tableTexts = append(x.tableTexts, render.AppendJSONText(nil, []byte(name)))
		} else {
			x.tableTexts = append(x.tableTexts, render.AppendCSVField(nil, []byte(name)))
		}
	}
	return x.tableTexts[index]
}
