package breakdown

import (
	"context"
	"reflect"
	"time"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Options say what [Read] counts, and how.
type Options struct {
	Scan checked.Options
	// Around is the range that --since and --until narrowed Scan.Range from. Its other
	// records are not counted, but may name relations and end transactions.
	Around reader.Range
	By     By
	Top    int           // all rows if zero
	Bucket time.Duration // chosen from the span of time if zero

}

// Counter makes one report.
type Counter struct {
	// Options may be changed until Read, except for By and Top.
	Options
	storage *storage
}

// New returns a Counter.
func New(o Options) *Counter { return &Counter{o, newStorage(o.By, o.Top)} }

// Names returns the catalog that names the rows, for other sources to be read into
// before Read.
func (c *Counter) Names() *catalog.Catalog { return c.storage.names }

// NeedsNames reports whether the rows are named from a catalog.
func (b By) NeedsNames() bool { return b == Relation || b == Table || b == Database }

// Read scans an archive. After an error too, the report is of all that was read.
func (c *Counter) Read(ctx context.Context, a *reader.Archive) (*Report, reader.Summary, error) {
	o := c.Options
	switch o.By {
	case Rmgr:
		totals, read, err := scanTotals(ctx, a, o.Scan)
		return byRmgr(totals, o.Top), read, err
	case Record:
		totals, read, err := scanTotals(ctx, a, o.Scan)
		return ByRecord(totals).finish(o.Top), read, err
	case XID:
		all := &stats.Transactions{Top: o.Top}
		read, err := scanAround(ctx, a, o, func() *stats.Transactions { return new(stats.Transactions) }, all.Append)
		return byXID(all), read, err
	case Time:
		fresh := func() *stats.Timeseries { return &stats.Timeseries{Bucket: o.Bucket} }
		all := fresh()
		read, err := scan(ctx, a, o.Scan, fresh, all.Append)
		return byTime(all, o.Top), read, err
	default:
		all := c.storage
		read, err := scanAround(ctx, a, o, func() *namedRelations { return new(namedRelations) }, all.join)
		return all.report().finish(o.Top), read, err
	}
}

func scanTotals(ctx context.Context, a *reader.Archive, o checked.Options) (*stats.Totals, reader.Summary, error) {
	var all stats.Totals
	read, err := checked.Scan(ctx, a, o, func() *stats.Totals { return new(stats.Totals) }, func(b *stats.Totals) error {
		all.Append(b)
		return nil
	})
	return &all, read, err
}

// aggregate is a batch that must also see the records that it does not count.
type aggregate interface {
	reader.Batch
	Skip(*xlog.Record)
}

// filtered applies a filter within a batch.
type filtered[A aggregate] struct {
	aggregate
	whole  A
	filter *reader.Filter
}

func (f *filtered[A]) Add(r *xlog.Record) error {
	if f.filter.Match(r) {
		return f.aggregate.Add(r)
	}
	f.Skip(r)
	return nil
}

func scan[A aggregate](ctx context.Context, a *reader.Archive, o checked.Options, fresh func() A, join func(A)) (reader.Summary, error) {
	if o.Limit > 0 {
		o.Range, o.Limit = rangeOfLimit(ctx, a, o), 0
	}
	if reflect.ValueOf(o.Filter).IsZero() { // which spares each record two calls
		return checked.Scan(ctx, a, o, fresh, func(b A) error {
			join(b)
			return nil
		})
	}
	filter := o.Filter
	o.Filter = reader.Filter{}
	return checked.Scan(ctx, a, o,
		func() *filtered[A] {
			b := fresh()
			return &filtered[A]{b, b, &filter}
		},
		func(b *filtered[A]) error {
			join(b.whole)
			return nil
		})
}

// scanAround is scan, and also shows the aggregate the records around the range.
// Faults there are not reported, since those records are not counted.
func scanAround[A aggregate](ctx context.Context, a *reader.Archive, o Options, fresh func() A, join func(A)) (reader.Summary, error) {
	skim := func(r reader.Range) {
		s := o.Scan
		s.Range, s.Limit, s.OnMalformed, s.OnError = r, 0, nil, func(*reader.Error) error { return nil }
		s.Filter = reader.Filter{Func: func(*xlog.Record) bool { return false }}
		_, _ = scan(ctx, a, s, fresh, join)
	}
	if start := o.Scan.Range.Start; start > o.Around.Start {
		skim(reader.Range{Start: o.Around.Start, Before: start})
	}
	read, err := scan(ctx, a, o.Scan, fresh, join)
	if err == nil && read.Records > 0 && o.Scan.Range.Before != o.Around.Before {
		skim(reader.Range{Start: read.End, End: o.Around.End, Before: o.Around.Before})
	}
	return read, err
}

// rangeOfLimit ends the range where the limit is reached, since a scan without
// the filter cannot count towards it. That scan meets any fault again.
func rangeOfLimit(ctx context.Context, a *reader.Archive, o checked.Options) reader.Range {
	if o.OnMalformed = nil; o.OnError != nil {
		o.OnError = func(*reader.Error) error { return nil }
	}
	if totals, _, _ := scanTotals(ctx, a, o); totals.Total().Records == o.Limit {
		o.Range.Before = totals.End()
	}
	return o.Range
}
