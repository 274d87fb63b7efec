package breakdown

import (
	"context"
	"time"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog/catalog"
)

// Options say what a [Counter] counts, and how.
type Options struct {
	Scan checked.Options
	// Around is the range that --since and --until narrowed Scan.Range from. Its other
	// records are not counted, but are read as needed to name relations and end transactions.
	Around reader.Range
	By     By
	Top    int           // all rows if zero
	Bucket time.Duration // chosen from the span of time if zero

	// Tables and Types, if set, narrow Scan.Filter further.
	Tables []string
	Types  *Types
	// Against, if set, has the periods to compare. By must not be XID or Time.
	Against     *Comparison
	Compression bool // estimate what wal_compression would save
	// CountsInCSV adds the columns of Changes. A table that loads the usual ones has no room for them.
	CountsInCSV bool

	// ReadNames, if set, reads the other sources of names again, into the new catalog of a
	// count that starts again with more WAL around it.
	ReadNames func(*catalog.Catalog) error
}

// Counter makes one report.
type Counter struct {
	// Options may be changed until Read, except for By, Top, Tables, and whether there is an Against.
	Options
	storage *storage
	parts   []reader.Range // the WAL to read, in order; they hold the periods
}

// New returns a Counter.
func New(o Options) *Counter { return &Counter{Options: o, storage: o.freshStorage()} }

func (o *Options) freshStorage() *storage {
	everyFileHasARow := o.By == Relation && (o.Top == 0 || o.Against != nil)
	return newStorage(everyFileHasARow || o.Tables != nil)
}

// Names returns the catalog that names the rows, for other sources to be read into
// before Read.
func (c *Counter) Names() *catalog.Catalog { return c.storage.names }

// NeedsNames reports whether the report has any use for a catalog.
func (o *Options) NeedsNames() bool { return o.By.isStorage() || o.Tables != nil || o.Against != nil }

func (b By) isStorage() bool { return b == Relation || b == Table || b == Database }

// Read scans an archive. After an error too, the report is of all that was read.
// It is nil only with an error, and a Summary of no records.
func (c *Counter) Read(ctx context.Context, a *reader.Archive) (r *Report, read reader.Summary, err error) {
	if r, read, err = c.readEnough(ctx, a); r == nil {
		return nil, read, err
	}
	r.Timeline, r.Unsearched = a.TimelineAt(max(read.End, 1)-1), checked.LeftBehind(a)
	r.EncodingNote = names.EncodingNote(c.storage.names)
	if o := r.selection.applyTo(c.Scan); c.Compression {
		r.Compression = estimateCompression(ctx, a, silent(o, reader.Range{Start: max(read.First, o.Range.Start), End: read.End, Before: o.Range.Before}, o.Filter), r.Total.FPIBytes)
	}
	return r, read, err
}

// readParts makes a report from c.parts.
func (c *Counter) readParts(ctx context.Context, a *reader.Archive, xact *transactionRecords) (r *Report, read reader.Summary, err error) {
	chosen := &selection{types: c.Types, xact: xact}
	if c.Tables != nil {
		c.findTables(ctx, a, chosen)
	}
	if c.Scan.Limit > 0 {
		c.Scan.Range, c.Scan.Limit = rangeOfLimit(ctx, a, chosen.applyTo(c.Scan)), 0
	}
	o := chosen.applyTo(c.Scan)
	if c.Against != nil {
		r, read, err = c.compare(ctx, a, chosen)
	} else {
		r, read, err = c.count(ctx, a, o)
	}
	r.selection, r.UnmatchedTables, r.countsInCSV = chosen, chosen.unmatched, c.CountsInCSV
	return r, read, err
}

func (c *Counter) count(ctx context.Context, a *reader.Archive, o checked.Options) (r *Report, read reader.Summary, err error) {
	p := new(period)
	switch c.By {
	case Rmgr, Record:
		var all stats.Totals
		read, err = scan(ctx, a, o, &p.evidence, func() *totals { return new(totals) }, func(b *totals) { all.Append(&b.Totals) })
		r = byType(c.By, &all)
	case XID:
		all := &stats.Transactions{Top: c.Top}
		read, err = scanAround(ctx, a, o, c.parts, &p.evidence, func() *stats.Transactions { return new(stats.Transactions) }, all.Append)
		r = byXID(all)
	case Time:
		fresh := func() *stats.Timeseries { return &stats.Timeseries{Bucket: c.Bucket} }
		all := fresh()
		read, err = scan(ctx, a, o, &p.evidence, fresh, all.Append)
		r = byTime(all)
	default:
		sums := c.storage.newSums(c.By, c.Top)
		read, err = scanAround(ctx, a, o, c.parts, &p.evidence, func() *namedRelations { return new(namedRelations) }, func(b *namedRelations) {
			sums.files.Append(&b.relations)
			c.storage.learn(&b.names)
		})
		c.storage.finish()
		if r = sums.report(); c.By == Table {
			p.tables = r.Rows
		}
	}
	p.total = r.sum()
	r.conclude(p, nil, c.Scan.Filter.XID != nil)
	return r.finish(c.Top), read, err
}
