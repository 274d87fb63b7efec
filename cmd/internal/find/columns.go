package find

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// nameColumns says which columns the suspects dropped. Following pg_attribute would slow
// every search down, so the WAL is read again for that, and only if a column was dropped.
func (f *Finder) nameColumns(ctx context.Context, a *reader.Archive, o reader.ScanOptions) error {
	byCommit := map[xlog.LSN]*suspect{}
	for _, x := range f.collector.suspects {
		if x.dropsColumn {
			byCommit[x.commit] = x
		}
	}
	if len(byCommit) == 0 {
		return nil
	}
	known := catalog.New(catalog.Options{Columns: true, ForgetTransient: true})
	if f.ReadNames != nil && f.ReadNames(known) != nil { // They gave names, but may lack the other catalogs.
		known = catalog.New(catalog.Options{Columns: true, ForgetTransient: true})
	}
	o.OnError = func(*reader.Error) error { return nil } // The first pass has reported it.
	_, err := reader.Scan(ctx, a, o, func() *lenientBatch { return &lenientBatch{known.NewBatch()} }, func(b *lenientBatch) error {
		known.Learn(b.Batch)
		return nil
	})
	known.Finish()
	for _, column := range known.DroppedColumns() {
		if x := byCommit[column.Commit]; x != nil {
			x.columns = append(x.columns, column)
		}
	}
	if _, inWAL := errors.AsType[*reader.Error](err); inWAL {
		return nil
	}
	return err
}

// lenientBatch passes over the malformed payloads that the first pass has reported.
type lenientBatch struct{ *catalog.Batch }

func (b *lenientBatch) Add(r *xlog.Record) error {
	_ = b.Batch.Add(r)
	return nil
}

// Column is a column that an event dropped.
type Column struct {
	Number int    `json:"number"`
	Name   string `json:"name,omitzero"`
}

// columnEvents returns an event for each table that lost columns.
func (f *Finder) columnEvents(x *suspect) (events []Event) {
	index := map[[2]xlog.OID]int{}
	for _, column := range x.columns {
		e := Event{Kind: DropColumn, DatabaseOID: column.Database, Database: f.names.DatabaseName(column.Database, x.commit-1), TableOID: column.Table, Relations: []Relation{}}
		if column.File.FileNode != 0 {
			r := f.relation(x, column.File)
			if slices.Contains(x.storage.Created, column.File) && r.startedEmpty() { // it had no rows before
				continue
			}
			e.Relations = append(e.Relations, r)
		}
		table := [2]xlog.OID{column.Database, column.Table}
		i, seen := index[table]
		if !seen || column.Table == 0 {
			i, index[table], events = len(events), len(events), append(events, e)
		}
		events[i].Columns = append(events[i].Columns, Column{column.Number, column.Name})
	}
	return events
}

// columnNames lists the columns that an event dropped.
func (e *Event) columnNames() (names []string) {
	for _, column := range e.Columns {
		if column.Name == "" {
			column.Name = fmt.Sprint("column ", column.Number)
		}
		names = append(names, column.Name)
	}
	return names
}

// columnSubject is subject for a drop_column.
func (e *Event) columnSubject() string {
	table := "an unknown table"
	switch {
	case len(e.Relations) > 0:
		table = e.Relations[0].label()
	case e.TableOID != 0:
		table = fmt.Sprint("the table with OID ", e.TableOID)
	}
	return shortList(e.columnNames()) + " of " + table
}
