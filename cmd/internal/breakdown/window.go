package breakdown

import (
	"context"
	"slices"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// This file chooses how much of the WAL around the counted records to read.

// readEnough reads the periods, and starts again with more WAL around them for as long as a
// name is lacking.
func (c *Counter) readEnough(ctx context.Context, a *reader.Archive) (*Report, reader.Summary, error) {
	x := subset.NewIndex(ctx, a, c.hull())
	x.Workers = c.Scan.Workers
	o, parts := c.Scan, c.firstParts(x)
	xact := c.findTransaction(ctx, a, x)
	for x.Err() == nil {
		release := func() {}
		if c.Scan, c.parts = o, parts; !x.IsWhole(parts) && c.NeedsNames() {
			c.Scan, release = checked.Hold(o)
		}
		r, read, err := c.readParts(ctx, a, xact)
		if x.IsWhole(parts) || !c.lacksName(r) && !r.selection.partitioned {
			release()
			return r, read, err
		}
		if parts = x.Widen(parts); r.selection.partitioned {
			parts = x.Whole() // nothing shows whether all its partitions are known
		}
		if c.storage = c.freshStorage(); c.ReadNames != nil {
			if err := c.ReadNames(c.storage.names); err != nil {
				return nil, reader.Summary{}, err
			}
		}
	}
	return nil, reader.Summary{}, x.Err()
}

// firstParts returns the periods, with as much of their transactions as the rows need.
func (c *Counter) firstParts(x *subset.Index) []reader.Range {
	parts := []reader.Range{c.Scan.Range}
	if c.Against != nil {
		parts = append(parts, c.Against.Range)
	}
	if x.IsWhole(x.Join(parts...)) {
		return x.Whole()
	}
	for i, p := range parts {
		switch c.By {
		case XID:
			parts[i] = x.WithTransactions(p)
		case Table: // a rewrite's copies of rows do not count as inserts
			parts[i] = x.WithBeginnings(p)
		}
	}
	return x.Join(parts...)
}

// lacksName reports whether more WAL might change a report, by naming something in it.
func (c *Counter) lacksName(r *Report) bool {
	if r.selection.lacksName || len(r.selection.unmatched) > 0 {
		return true
	}
	return slices.ContainsFunc(c.storage.sums, func(s *fileSums) bool {
		if s.by != c.By && !r.findingNamesTable {
			return false
		}
		for file, known := range s.named {
			if !isNamed(s.by, file.Relation, known) {
				return true
			}
		}
		return false
	})
}

// isNamed reports whether all is known that a row shows of a file.
func isNamed(by By, file xlog.Relation, known catalog.Relation) bool {
	hasDatabase := by == Relation || file.Database == 0 || known.Database != ""
	return hasDatabase && (by == Database || tablename.IsComplete(known))
}
