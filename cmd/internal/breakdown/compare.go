package breakdown

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// This file reads two periods in one scan, so that one catalog names the rows of both.

// Comparison describes the selected period and an earlier one.
type Comparison struct {
	// Range and InWindow select the earlier period's records, as Options.Scan's Range
	// and Filter.Func select the other's. InWindow may be nil.
	Range    reader.Range
	InWindow func(*xlog.Record) bool
	// The times that the user gave. Where one is zero, the period's first or last
	// commit stands in.
	Selected, Earlier Times
}

// Times are the ends of a period.
type Times struct{ From, To time.Time }

// period is all that is known of one period.
type period struct {
	evidence
	extent
	total  Amount
	tables []Row // nil if the tables were not counted
	times  Times
}

// extent is where a period's records lie, whether or not they pass the filters.
type extent struct {
	first, end xlog.LSN
	commits    Times // of the first and the latest
}

func (e *extent) append(later extent) {
	e.first, e.end = cmp.Or(e.first, later.first), cmp.Or(later.end, e.end)
	if later.commits.To.After(e.commits.To) {
		e.commits = Times{cmp.Or(e.commits.From, later.commits.From), later.commits.To}
	}
}

// seconds returns the period's length, or zero if that is not known.
func (p *period) seconds() float64 {
	if p.times.From.IsZero() || p.times.To.IsZero() {
		return 0
	}
	return max(0, p.times.To.Sub(p.times.From).Seconds())
}

// periodBatch counts a run's records that are in one period.
type periodBatch struct {
	in     reader.Range
	window func(*xlog.Record) bool
	filter reader.Filter

	extent
	totals    stats.Totals
	relations stats.Relations
	signs     signBatch
}

func holds(in reader.Range, from, end xlog.LSN) bool {
	return from >= in.Start && (in.Before == 0 || from < in.Before) && (in.End == 0 || end <= in.End)
}

func (b *periodBatch) add(r *xlog.Record) {
	end := r.End
	if r.IsSwitch() {
		end = r.LSN + xlog.RecordHeaderSize
	}
	inPeriod := holds(b.in, r.LSN, end) && (b.window == nil || b.window(r))
	if inPeriod {
		t, _ := rmgr.CommitTime(r)
		b.extent.append(extent{r.LSN, r.End, Times{t, t}})
	}
	if !inPeriod || !b.filter.Match(r) {
		b.relations.Skip(r)
		b.signs.skip(r)
		return
	}
	_, _ = b.totals.Add(r), b.relations.Add(r) // counting cannot fail
	b.signs.add(r)
}

// twoPeriods is the batch of a comparison. The selected period is the first.
type twoPeriods struct {
	periods [2]periodBatch
	names   catalog.Batch
}

func (b *twoPeriods) Add(r *xlog.Record) error {
	b.periods[0].add(r)
	b.periods[1].add(r)
	return b.names.Add(r)
}

func (b *twoPeriods) Skip(r *xlog.Record) { _ = b.Add(r) } // it lies outside both periods

func (b *twoPeriods) Size() int {
	size := b.names.Size()
	for i := range b.periods {
		size += b.periods[i].relations.Size() + b.periods[i].signs.sizes.size()
	}
	return size
}

func (b *twoPeriods) Reset() {
	b.names.Reset()
	for i := range b.periods {
		p := &b.periods[i]
		p.extent = extent{}
		p.totals.Reset()
		p.relations.Reset()
		p.signs.reset()
	}
}

// span returns the least range that has two others.
func span(x, y reader.Range) reader.Range {
	limit := func(in reader.Range) xlog.LSN {
		return min(cmp.Or(in.End, math.MaxUint64), cmp.Or(in.Before, math.MaxUint64))
	}
	if limit(y) > limit(x) {
		x, y = y, x
	}
	x.Start = min(x.Start, y.Start)
	return x
}

// hull returns all the WAL that names may be learnt from.
func (c *Counter) hull() reader.Range {
	if c.Against == nil {
		return c.Around
	}
	return span(c.Around, c.Against.Range)
}

func (c *Counter) compare(ctx context.Context, a *reader.Archive, chosen *selection) (*Report, reader.Summary, error) {
	o, ranges := c.Scan, [2]reader.Range{c.Scan.Range, c.Against.Range}
	windows := [2]func(*xlog.Record) bool{o.Filter.Func, c.Against.InWindow}
	o.Filter.Func = nil
	filter := chosen.applyTo(o).Filter
	o.Range, o.Filter, o.OnError = span(ranges[0], ranges[1]), reader.Filter{}, faultsWithin(ranges, o)

	var (
		periods      [2]period
		types        [2]stats.Totals
		tables, rows [2]*fileSums
	)
	for i := range periods {
		if tables[i] = c.storage.newSums(Table, 0); c.By == Relation || c.By == Database {
			rows[i] = c.storage.newSums(c.By, 0)
		}
	}
	read, err := scanAround(ctx, a, o, c.parts, new(evidence), func() *twoPeriods {
		b := new(twoPeriods)
		for i := range b.periods {
			p := &b.periods[i]
			p.in, p.window, p.filter, p.signs.format = ranges[i], windows[i], filter, a.Format()
		}
		return b
	}, func(b *twoPeriods) {
		for i := range b.periods {
			p := &b.periods[i]
			periods[i].extent.append(p.extent)
			periods[i].evidence.append(&p.signs)
			types[i].Append(&p.totals)
			if tables[i].files.Append(&p.relations); rows[i] != nil {
				rows[i].files.Append(&p.relations)
			}
		}
		c.storage.learn(&b.names)
	})
	c.storage.finish()

	var reports [2]*Report
	for i, given := range []Times{c.Against.Selected, c.Against.Earlier} {
		p := &periods[i]
		reports[i] = tables[i].report()
		p.tables, p.total = reports[i].Rows, amountOf(types[i].Total())
		p.times = Times{cmp.Or(given.From, p.commits.From), cmp.Or(given.To, p.commits.To)}
		if rows[i] != nil {
			reports[i] = rows[i].report()
		} else if c.By != Table {
			reports[i] = byType(c.By, &types[i])
		}
	}
	r := reports[0]
	r.conclude(&periods[0], &periods[1], c.Scan.Filter.XID != nil)
	r.setAgainst(reports[1].Rows)
	return r.finish(c.Top), read, err
}

// faultsWithin returns an OnError that passes over what lies between the two periods, as the
// gaps of a backup tool's retention may.
func faultsWithin(ranges [2]reader.Range, o checked.Options) func(*reader.Error) error {
	return func(e *reader.Error) error {
		for _, in := range ranges {
			if holds(reader.Range{Before: in.Before, End: in.End}, e.LSN, e.LSN+1) && (e.Resume == 0 || e.Resume > in.Start) {
				if o.OnError == nil {
					return e
				}
				return o.OnError(e)
			}
		}
		return nil
	}
}

// Period describes one of the periods of a comparison.
type Period struct {
	From     render.Time `json:"from"`
	To       render.Time `json:"to"`
	Seconds  float64     `json:"seconds"` // zero if it is not known
	FirstLSN xlog.LSN    `json:"start_lsn"`
	EndLSN   xlog.LSN    `json:"end_lsn"`
	Amount
	UnusedBytes int64 `json:"unused_bytes"`

	commits Times
}

func (p *period) describe() *Period {
	return &Period{
		render.Time(p.times.From), render.Time(p.times.To), p.seconds(), p.first, p.end, p.total, p.unused, p.commits,
	}
}

// stretch returns how many times as long as an earlier period p is. It is 1 unless both
// lengths are known, and differ by more than a hundredth.
func (p *period) stretch(earlier *period) float64 {
	if x, y := p.seconds(), earlier.seconds(); x > 0 && y > 0 && math.Abs(x-y) > y/100 {
		return x / y
	}
	return 1
}

// setAgainst gives each row its amount in the earlier period, and adds the rows that
// only that period has.
func (r *Report) setAgainst(earlier []Row) {
	index := map[rowID]int{}
	for i := range r.Rows {
		r.Rows[i].Against, index[r.Rows[i].id] = new(Amount), i
	}
	for _, old := range earlier {
		i, ok := index[old.id]
		if !ok {
			i, r.Rows = len(r.Rows), append(r.Rows, old.emptied())
		}
		r.Rows[i].Against, r.Rows[i].earlierChanges = &old.Amount, old.Changes
	}
}

// growth returns how many more bytes a row has than its earlier rate would have given it.
func (r *Report) growth(w *Row) float64 {
	if w.Against == nil {
		return float64(w.TotalBytes)
	}
	return float64(w.TotalBytes) - r.stretch*float64(w.Against.TotalBytes)
}
