// Package breakdown is the engine of the stats command: it reads WAL into the
// aggregates of package stats, names their rows, and describes the report.
package breakdown

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// By is what a report has a row for.
type By string

// The values of --by.
const (
	Rmgr     By = "rmgr"
	Record   By = "record"
	Relation By = "relation"
	Table    By = "table"
	Database By = "database"
	XID      By = "xid"
	Time     By = "time"
)

// The keys of the rows that hold what belongs to no other.
const (
	otherKey         = "(other)"
	noRelationKey    = "(no relation)"
	noTransactionKey = "(no transaction)"
	noTimeKey        = "(no time)"
)

// Report is rows that add up to a total. It marshals to the command's JSON.
type Report struct {
	Rows  []Row  `json:"rows"`
	Total Amount `json:"total"`

	BucketSeconds float64 `json:"bucket_seconds,omitzero"`
	// UnplacedBytes is how much of the (other) row might belong to the rest.
	UnplacedBytes int64 `json:"unplaced_bytes,omitzero"`

	// The first two are nil only in the report of [ByRecord].
	UnusedBytes *int64       `json:"unused_bytes,omitzero"`
	Findings    []string     `json:"findings,omitzero"`
	Period      *Period      `json:"period,omitzero"`
	Against     *Period      `json:"against,omitzero"`
	Compression *Compression `json:"compression,omitzero"`

	Timeline xlog.Timeline `json:"timeline,omitzero"`
	// Unsearched lists the timelines that have WAL which was not read.
	Unsearched      []xlog.Timeline `json:"timelines_not_searched,omitzero"`
	UnmatchedTables []string        `json:"unmatched_tables,omitzero"`
	// EncodingNote says why some names have escaped bytes.
	EncodingNote string `json:"encoding_note,omitzero"`

	selection *selection
	stretch   float64 // see period.stretch
	by        By
	bucket    time.Duration
	unnamed   int64 // the bytes of relations that have no name
	unfolded  int64 // the bytes of named relations whose table is not known

	findingNamesTable bool
	countsInCSV       bool
}

// SplitJSON implements render.LongJSON: there may be a row for each of millions
// of transactions.
func (r *Report) SplitJSON() (any, iter.Seq[any]) {
	shell := *r
	shell.Rows = []Row{}
	return shell, render.Elements(r.Rows)
}

// Amount is a [stats.Sum] under the keys of the JSON.
type Amount struct {
	Records     int64 `json:"records"`
	RecordBytes int64 `json:"record_bytes"`
	FPIBytes    int64 `json:"fpi_bytes"`
	TotalBytes  int64 `json:"total_bytes"`
}

func amountOf(s stats.Sum) Amount { return Amount{s.Records, s.RecordBytes, s.ImageBytes, s.Bytes()} }

func (a *Amount) add(b Amount) {
	*a = Amount{a.Records + b.Records, a.RecordBytes + b.RecordBytes, a.FPIBytes + b.FPIBytes, a.TotalBytes + b.TotalBytes}
}

// Row is one line of a report. What follows the amount depends on [By].
type Row struct {
	Key  string `json:"key"`
	Name string `json:"name,omitzero"`
	Amount

	Table        string   `json:"table,omitzero"`
	Database     xlog.OID `json:"database,omitzero"`
	DatabaseName string   `json:"database_name,omitzero"`
	*Parts
	*Changes
	Against *Amount `json:"against,omitzero"`

	Outcome  string   `json:"outcome,omitzero"`
	FirstLSN xlog.LSN `json:"first_lsn,omitzero"`
	LastLSN  xlog.LSN `json:"last_lsn,omitzero"`

	Checkpoints []xlog.LSN `json:"checkpoints,omitzero"`

	id             rowID
	earlierChanges *Changes
	start          time.Time // of a period
	last           xlog.LSN  // the last record of a relation, table or database
}

// rowID tells rows apart, and finds the same one in another period.
type rowID struct {
	key, name string
	database  xlog.OID
	schema    xlog.OID // tells apart tables of one name whose schemas have none
}

// emptied returns the same row with nothing counted.
func (w *Row) emptied() Row {
	row := Row{Key: w.Key, Name: w.Name, Table: w.Table, Database: w.Database, DatabaseName: w.DatabaseName, id: w.id}
	if w.Parts != nil {
		row.Parts = new(Parts)
	}
	if w.Changes != nil {
		row.Changes = new(Changes)
	}
	return row
}

// absorb adds a row to (other).
func (w *Row) absorb(more *Row) {
	w.add(more.Amount)
	if more.Changes != nil {
		w.Changes = cmp.Or(w.Changes, new(Changes))
		w.addTuples(stats.Tuples{Inserts: more.Inserts, Updates: more.Updates, HOTUpdates: more.HOTUpdates, Deletes: more.Deletes})
	}
	if more.Against != nil {
		w.Against = cmp.Or(w.Against, new(Amount))
		w.Against.add(*more.Against)
	}
}

// Parts divides a table's bytes, page images included.
type Parts struct {
	HeapBytes  int64 `json:"heap_bytes"`
	IndexBytes int64 `json:"index_bytes"`
	ToastBytes int64 `json:"toast_bytes"`
}

// ByRecord returns the rows and the total of `stats --by record`.
func ByRecord(t *stats.Totals) *Report { return byType(Record, t).finish(0) }

// byType makes rows by Rmgr or by Record.
func byType(by By, t *stats.Totals) *Report {
	r := &Report{by: by}
	if by == Rmgr {
		for id := range 256 {
			r.add(xlog.RmgrID(id).String(), t.Rmgr(xlog.RmgrID(id)))
		}
		return r
	}
	for _, s := range t.Types() {
		name, _ := rmgr.Name(t.Version(), s.Rmgr, s.Info)
		r.add(s.Rmgr.String()+"/"+name, s.Sum)
	}
	return r
}

func (r *Report) sum() (total Amount) {
	for i := range r.Rows {
		total.add(r.Rows[i].Amount)
	}
	return total
}

// add appends a row, unless it would be empty.
func (r *Report) add(key string, s stats.Sum) {
	if s != (stats.Sum{}) {
		row := Row{Key: key, Amount: amountOf(s), id: rowID{key: key}}
		if r.by == Table {
			row.Changes = new(Changes)
		}
		r.Rows = append(r.Rows, row)
	}
}

// finish adds up the rows and sorts them, by growth if they are compared. If top is positive, it folds all but
// that many into a last row, which an (other) row that is there already joins.
func (r *Report) finish(top int) *Report {
	r.Total = r.sum()
	other := Row{Key: otherKey}
	if i := slices.IndexFunc(r.Rows, Row.isOther); i >= 0 {
		other = r.Rows[i]
		r.Rows = slices.Delete(r.Rows, i, i+1)
	}
	slices.SortStableFunc(r.Rows, func(a, b Row) int { return cmp.Compare(r.growth(&b), r.growth(&a)) })
	if top > 0 && len(r.Rows) > top {
		for i := top; i < len(r.Rows); i++ {
			other.absorb(&r.Rows[i])
		}
		r.Rows = r.Rows[:top]
	}
	if r.by == Time {
		slices.SortFunc(r.Rows, func(a, b Row) int { return a.start.Compare(b.start) })
	}
	if other.Amount != (Amount{}) || other.Against != nil {
		r.Rows = append(r.Rows, other)
	}
	if r.Rows == nil {
		r.Rows = []Row{}
	}
	return r
}

// ownRows returns all rows but (other).
func (r *Report) ownRows() []Row {
	if n := len(r.Rows) - 1; n >= 0 && r.Rows[n].isOther() {
		return r.Rows[:n]
	}
	return r.Rows
}

// isOther tells the (other) row from that of a table with the same name.
func (w Row) isOther() bool { return w.Key == otherKey && w.Parts == nil && w.Database == 0 }
