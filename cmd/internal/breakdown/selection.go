package breakdown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// This file has the filters that dump lacks. Those by table and by transaction each take a
// pass over the WAL, since what selects a record may be logged after it.

// selection is what those filters let pass. A nil field passes all.
type selection struct {
	types *Types
	files map[xlog.Relation][]stats.RelationSum
	xact  *transactionRecords

	unmatched []string // the names that no relation with WAL has
	unnamed   int64    // the bytes that the names could not be checked against

	lacksName   bool // of a file that may have records in a period
	partitioned bool // a name is that of a partitioned table
}

func (s *selection) applyTo(o checked.Options) checked.Options {
	if s.types == nil && s.files == nil && s.xact == nil {
		return o
	}
	if s.xact != nil {
		o.Filter.XID = nil
	}
	other := o.Filter.Func
	o.Filter.Func = func(r *xlog.Record) bool { return (other == nil || other(r)) && s.passes(r) }
	return o
}

func (s *selection) passes(r *xlog.Record) bool {
	if s.types != nil && !s.types.wanted[r.Rmgr][r.Info>>4] {
		return false
	}
	if s.xact != nil && !s.xact.xids[r.XID] && r.LSN != s.xact.end {
		return false
	}
	for i := range r.Blocks {
		for _, file := range s.files[r.Blocks[i].Relation] {
			if file.First <= r.LSN && r.LSN <= file.Last {
				return true
			}
		}
	}
	return s.files == nil
}

// Types is a set of record types.
type Types struct {
	wanted [256][16]bool // by resource manager, and the upper bits of the info
	// siblings are the types that are not in the set, and differ from one that is only by +INIT.
	siblings []string
}

// ParseTypes reads the keys of --by record, in any letter case. A name without its
// resource manager stands for that type of any.
func ParseTypes(names []string, v xlog.Version) (*Types, error) {
	t, found := new(Types), make([]bool, len(names))
	for id := range len(t.wanted) {
		for opcode := range len(t.wanted[id]) {
			short, known := rmgr.Name(v, xlog.RmgrID(id), uint8(opcode<<4))
			key := xlog.RmgrID(id).String() + "/" + short
			isSibling := false
			for i, name := range names {
				is := func(s string) bool { return strings.EqualFold(s, key) || known && strings.EqualFold(s, short) }
				if isSibling = isSibling || is(name+"+INIT"); is(name) {
					t.wanted[id][opcode], found[i] = true, true
				}
			}
			if isSibling && !t.wanted[id][opcode] {
				t.siblings = append(t.siblings, key)
			}
		}
	}
	if i := slices.Index(found, false); i >= 0 {
		return nil, fmt.Errorf("PostgreSQL %v has no record type %q; --by record lists those in this WAL, such as Heap/INSERT", v, names[i])
	}
	return t, nil
}

// transactionRecords identifies the records of a transaction and its subtransactions.
type transactionRecords struct {
	xids map[xlog.XID]bool
	end  xlog.LSN // its commit or abort, which has no xid if it was prepared; zero if none was seen
}

// subtransactions is a batch of what the WAL says of one transaction's.
type subtransactions struct {
	top     xlog.XID
	xids    []xlog.XID
	end     xlog.LSN
	decoder rmgr.Decoder
}

func (b *subtransactions) Size() int { return 4 * len(b.xids) }
func (b *subtransactions) Reset()    { b.xids, b.end = b.xids[:0], 0 }

func (b *subtransactions) Add(r *xlog.Record) error {
	if r.TopXID == b.top {
		b.xids = append(b.xids, r.XID)
	}
	if r.Rmgr != xlog.RmgrTransaction {
		return nil
	}
	payload, _ := b.decoder.Decode(r) // the scan that counts reports a malformed one
	switch p := payload.(type) {
	case *rmgr.TransactionEnd:
		if cmp.Or(p.PreparedXID, r.XID) == b.top {
			b.xids, b.end = append(b.xids, p.Subxacts...), r.LSN
		}
	case *rmgr.Assignment:
		if p.Top == b.top {
			b.xids = append(b.xids, p.Subxacts...)
		}
	case *rmgr.Prepare:
		if p.XID == b.top {
			b.xids = append(b.xids, p.Subxacts...)
		}
	}
	return nil
}

var errEnded = errors.New("the transaction has ended")

// findTransaction returns nil if the filter has no transaction.
func (c *Counter) findTransaction(ctx context.Context, a *reader.Archive, x *subset.Index) *transactionRecords {
	if c.Scan.Filter.XID == nil || *c.Scan.Filter.XID == 0 {
		return nil
	}
	top, from := *c.Scan.Filter.XID, c.Around.Start
	if c.Scan.Range.Start > from {
		from = max(from, x.BeforeXID(top, c.Scan.Range.Start, subset.Order))
	}
	o := silent(c.Scan, reader.Range{Start: from}, reader.Filter{})
	found := &transactionRecords{xids: map[xlog.XID]bool{top: true}}
	_, _ = reader.Scan(ctx, a, o.ScanOptions, func() *subtransactions { return &subtransactions{top: top} }, func(b *subtransactions) error {
		for _, xid := range b.xids {
			found.xids[xid] = true
		}
		if found.end = b.end; found.end != 0 {
			return errEnded
		}
		return nil
	})
	return found
}

// findTables learns the names, and chooses the files of the tables that were asked for.
func (c *Counter) findTables(ctx context.Context, a *reader.Archive, s *selection) {
	var files stats.Relations
	for _, part := range c.parts {
		_, _ = scan(ctx, a, silent(c.Scan, part, reader.Filter{}), new(evidence), func() *namedRelations { return new(namedRelations) }, func(b *namedRelations) {
			files.Append(&b.relations)
			c.storage.learn(&b.names)
		})
	}
	c.storage.finish()

	s.files, s.unmatched = map[xlog.Relation][]stats.RelationSum{}, slices.Clone(c.Tables)
	for _, file := range files.Rows() {
		known, _ := c.storage.names.Lookup(file.Relation, file.Last)
		matches := func(table string) bool { return tablename.MatchesFile(c.storage.names, file.Relation, known, table) }
		overlaps := func(in reader.Range) bool { return file.Last >= in.Start && (in.Before == 0 || file.First < in.Before) }
		if overlaps(c.Scan.Range) || c.Against != nil && overlaps(c.Against.Range) {
			s.lacksName = s.lacksName || !tablename.IsComplete(known)
		}
		if slices.ContainsFunc(c.Tables, matches) {
			s.partitioned = s.partitioned || slices.ContainsFunc(c.Tables, func(table string) bool { return tablename.MatchesAny(known.Parents, table) })
			s.files[file.Relation] = append(s.files[file.Relation], file)
			s.unmatched = slices.DeleteFunc(s.unmatched, matches)
		} else if known.Table.Name == "" {
			s.unnamed += file.Bytes()
		}
	}
}
