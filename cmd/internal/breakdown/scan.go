package breakdown

import (
	"cmp"
	"context"
	"reflect"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
)

// aggregate is a batch that must also see the records that it does not count.
type aggregate interface {
	reader.Batch
	Skip(*xlog.Record)
}

// totals is an aggregate that learns nothing from those records.
type totals struct{ stats.Totals }

func (*totals) Skip(*xlog.Record) {}

// counting applies a filter within a batch, and measures the signs.
type counting struct {
	aggregate
	filter *reader.Filter // nil if it passes all
	signs  signBatch
}

func (b *counting) Add(r *xlog.Record) error {
	if b.filter == nil || b.filter.Match(r) {
		if b.signs.sizes.add(r); r.Rmgr <= xlog.RmgrTransaction { // signs.add, which is too large to be inlined
			b.signs.addOther(r)
		}
		return b.aggregate.Add(r)
	}
	b.signs.skip(r)
	b.Skip(r)
	return nil
}

func (b *counting) Size() int { return b.aggregate.Size() + b.signs.sizes.size() }

func (b *counting) Reset() {
	b.aggregate.Reset()
	b.signs.reset()
}

// scan shows an aggregate every record of a range, and has it count those that pass the filter.
func scan[A aggregate](ctx context.Context, a *reader.Archive, o checked.Options, e *evidence, fresh func() A, join func(A)) (reader.Summary, error) {
	var filter *reader.Filter
	if !reflect.ValueOf(o.Filter).IsZero() {
		filter = new(o.Filter)
	}
	o.Filter = reader.Filter{}
	return checked.Scan(ctx, a, o,
		func() *counting {
			return &counting{aggregate: fresh(), filter: filter, signs: signBatch{format: a.Format()}}
		},
		func(b *counting) error {
			e.append(&b.signs)
			join(b.aggregate.(A))
			return nil
		})
}

// silent returns options for a further look at some WAL. Its faults are not reported: either
// those records are not counted, or the scan that counts them reports them.
func silent(o checked.Options, in reader.Range, filter reader.Filter) checked.Options {
	o.Range, o.Filter, o.Limit = in, filter, 0
	o.OnMalformed, o.OnError = nil, func(*reader.Error) error { return nil }
	return o
}

var noRecords = reader.Filter{Func: func(*xlog.Record) bool { return false }}

// scanAround is scan for what some parts have of the range, and also shows the aggregate
// their other records.
func scanAround[A aggregate](ctx context.Context, a *reader.Archive, o checked.Options, parts []reader.Range, e *evidence, fresh func() A, join func(A)) (all reader.Summary, err error) {
	skim := func(in reader.Range) { _, _ = scan(ctx, a, silent(o, in, noRecords), new(evidence), fresh, join) }
	counted := o.Range
	for i, part := range parts {
		if o.Range = counted; i > 0 {
			o.Range.Start = part.Start
		} else if counted.Start > part.Start {
			skim(reader.Range{Start: part.Start, Before: counted.Start})
		}
		if i < len(parts)-1 {
			o.Range.End, o.Range.Before = part.End, part.Before
		}
		read, err := scan(ctx, a, o, e, fresh, join)
		all = reader.Summary{
			First: cmp.Or(all.First, read.First), Last: max(all.Last, read.Last), End: max(all.End, read.End),
			Records: all.Records + read.Records, Ending: read.Ending,
		}
		if err != nil {
			return all, err
		}
		if read.Records > 0 && o.Range.Before != part.Before {
			skim(reader.Range{Start: read.End, End: part.End, Before: part.Before})
		}
	}
	return all, nil
}

// rangeOfLimit ends the range where the limit is reached, since a scan without
// the filter cannot count towards it. That scan meets any fault again.
func rangeOfLimit(ctx context.Context, a *reader.Archive, o checked.Options) reader.Range {
	if o.OnMalformed = nil; o.OnError != nil {
		o.OnError = func(*reader.Error) error { return nil }
	}
	var all stats.Totals
	_, _ = checked.Scan(ctx, a, o, func() *stats.Totals { return new(stats.Totals) }, func(b *stats.Totals) error {
		all.Append(b)
		return nil
	})
	if all.Total().Records == o.Limit {
		o.Range.Before = all.End()
	}
	return o.Range
}
