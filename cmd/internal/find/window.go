package find

import (
	"context"
	"slices"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// This file chooses what to search for Options.Since and Options.Until. It searches the WAL
// of that time, and starts again on more if a transaction began earlier or a name is lacking.

// searchWindow is Run for a window of time.
func (f *Finder) searchWindow(ctx context.Context, a *reader.Archive, o checked.Options) (*Report, reader.Summary, error) {
	x := subset.NewIndex(ctx, a, o.Range)
	x.Workers = o.Workers
	parts := x.Join(x.WithUsualTransactions(x.Locate(subset.Window{Since: f.options.Since, Until: f.options.Until})))
	for x.Err() == nil {
		if x.IsWhole(parts) {
			return f.search(ctx, a, o)
		}
		held, release := checked.Hold(o)
		held.Range = parts[0]
		report, summary, err := f.search(ctx, a, held)
		report.SkippedEarlier, report.SkippedLater = held.Range.Start != o.Range.Start, held.Range.Before != o.Range.Before
		if report.SkippedLater {
			report.Unfinished = nil // they are open only where the search ends
		}
		if err == nil {
			parts = f.needs(x, held.Range, report)
		}
		if parts[0] == held.Range && x.Err() == nil {
			release()
			return report, summary, err
		}
		if f.reset(); f.ReadNames != nil {
			if err := f.ReadNames(f.names); err != nil {
				return new(Report), reader.Summary{}, err
			}
		}
	}
	return new(Report), reader.Summary{}, x.Err()
}

// needs returns the WAL that a report calls for, which is the part searched if that is enough.
func (f *Finder) needs(x *subset.Index, part reader.Range, r *Report) []reader.Range {
	stepBack := func(xid xlog.XID, from xlog.LSN, evidence subset.Evidence) {
		if xid != 0 && r.SkippedEarlier {
			part.Start = min(part.Start, x.BeforeXID(xid, from, evidence))
		}
	}
	searched, c := part, f.collector
	stepBack(c.oldestInTime, r.EndLSN, subset.Order)
	if !r.SkippedLater {
		stepBack(c.oldestOpen, r.EndLSN, subset.Order)
	}
	var listed xlog.XID
	for i := range r.Events {
		listed = subset.Older(listed, r.Events[i].XID)
		if r.Events[i].Kind == DropDatabase { // an earlier attempt to drop it may have marked it invalid
			return x.Whole()
		}
	}
	stepBack(listed, r.EndLSN, subset.Proof)
	switch {
	case slices.ContainsFunc(r.Tables, func(t TableMatch) bool { return t.Partitioned }):
		return x.Whole() // nothing shows whether all its partitions are known
	case part != searched:
		return x.Join(part)
	case r.lacksName || len(r.UnmatchedTables)+len(r.UnmatchedDatabases) > 0:
		return x.Widen([]reader.Range{part})
	}
	return []reader.Range{part}
}

// lacksName reports whether more WAL might name something that an event is about.
func (e *Event) lacksName() bool {
	return e.DatabaseOID != 0 && e.Database == "" || e.lacksTable() ||
		slices.ContainsFunc(e.Relations, func(r Relation) bool { return !tablename.IsComplete(r.known) })
}

// mayBeListed reports whether more names could make an event of the right time one to list.
func (s *selection) mayBeListed(e *Event, inDatabase bool) bool {
	if !inDatabase {
		return e.Database == "" && e.DatabaseOID != 0
	}
	if slices.Contains([]Kind{Delete, Update, DropDatabase, DropColumn}, e.Kind) {
		return s.options.wants(e.Kind) && e.lacksName()
	}
	return slices.ContainsFunc([]Kind{Drop, Truncate, Rewrite}, s.options.wants) && e.lacksName() // names tell these apart
}
