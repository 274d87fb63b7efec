package undo

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/rowtext"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
)

// Options say what kind of script is wanted.
type Options struct {
	Forwards      bool // make the changes again, instead of taking them back
	SkipConflicts bool // a row that is not as expected is a warning, and no error
	Terminal      bool // the script goes to one
	// Partial says that the script is wanted even if it has [Script.Gaps] or [Script.Unknown] values.
	Partial bool
}

// Script is the SQL for the changes that a reader selects. It must be closed.
type Script struct {
	// Unknown counts the changes that are left out because a value that they need is not known.
	Unknown rowtext.Tally

	options Options
	survey  *rows.Survey
	reader  *rows.Reader
	spool   spool
	tables  map[tableID]*table
	// refused is set once it is certain that the script will not be written.
	refused bool

	transactions transactionList // those with a selected change
	early        transactionList // those of them that may have begun before the WAL

	mu         sync.Mutex
	insertions []insertion
	numbers    map[insertion]int
}

// table sums up the changes of a table, in all its versions.
type table struct {
	*plan // of the earliest version that is described
	counts
}

// transactionList counts transactions, and keeps the first few and the last.
type transactionList struct {
	count int64
	first []rows.Transaction
	last  rows.Transaction
}

// maxListed is how many of anything a sentence names.
const maxListed = 5

func (l *transactionList) add(t rows.Transaction) {
	if t.Commit == l.last.Commit {
		return
	}
	if l.count, l.last = l.count+1, t; l.count <= maxListed {
		l.first = append(l.first, t)
	}
}

// New returns an empty script, for a reader that has [rows.Options.ForSQL].
func New(r *rows.Reader, survey *rows.Survey, o Options) *Script {
	return &Script{options: o, reader: r, survey: survey, tables: map[tableID]*table{}, numbers: map[insertion]int{}}
}

// Read reads the changes. After a fault in the WAL, the script has those before it.
func (s *Script) Read(ctx context.Context) error {
	_, err := rows.Scan(ctx, s.reader, s.newBatch, s.commit)
	return err
}

// Close removes the temporary file.
func (s *Script) Close() { s.spool.close() }

func (s *Script) newBatch() *batch {
	return &batch{script: s, step: step{skip: s.options.SkipConflicts}, plans: map[*rows.Table]*planned{}}
}

// number returns the number by which entries refer to an insertion. Any goroutine may call it.
func (s *Script) number(i insertion) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.numbers[i] == 0 {
		s.insertions = append(s.insertions, i)
		s.numbers[i] = len(s.insertions)
	}
	return s.numbers[i]
}

func (s *Script) commit(b *batch) error {
	for _, t := range b.transactions {
		if s.transactions.add(t); t.MayBeginEarlier {
			s.early.add(t)
		}
	}
	for _, p := range b.used {
		t := s.tables[p.id]
		if t == nil {
			t = &table{plan: p.plan}
			s.tables[p.id] = t
		}
		if !t.described {
			t.plan = p.plan
		}
		t.add(&p.counts)
	}
	s.Unknown.Merge(&b.unknown)
	if s.refused = s.refused || !s.options.Partial && s.Unknown.Incomplete(); s.refused {
		return nil // go on counting, but spare the disk
	}
	return s.spool.add(b.block)
}

// Empty reports whether nothing is selected: no change, no table that was dropped,
// truncated or rewritten, and no transaction whose changes may lie in earlier WAL.
func (s *Script) Empty() bool {
	return len(s.tables) == 0 && len(s.survey.Removals) == 0 && !slices.ContainsFunc(s.survey.Fates, beginsEarlier)
}

func beginsEarlier(f rows.Fate) bool { return f.Selected && f.Transaction.MayBeginEarlier }

// HasSteps reports whether any change has SQL.
func (s *Script) HasSteps() bool {
	for _, t := range s.tables {
		if t.written() > 0 {
			return true
		}
	}
	return false
}

// Databases names the databases that the changes are in. A script serves for one.
func (s *Script) Databases() (list []string) {
	seen := map[xlog.OID]bool{}
	for id := range s.tables {
		seen[id.database] = true
	}
	for _, oid := range slices.Sorted(maps.Keys(seen)) {
		list = append(list, s.databaseName(oid))
	}
	return list
}

func (s *Script) databaseName(oid xlog.OID) string {
	return cmp.Or(s.reader.Catalog().DatabaseName(oid, ^xlog.LSN(0)-1), "with OID "+formatOID(oid))
}

// sorted returns the tables by name.
func (s *Script) sorted() []*table {
	return slices.SortedFunc(maps.Values(s.tables), func(a, b *table) int {
		return cmp.Or(cmp.Compare(a.label(), b.label()), cmp.Compare(a.id.oid, b.id.oid))
	})
}

// label names the table for a message, as it is called now.
func (p *plan) label() string {
	if name, ok := names.Convert(p.source.Latest.Name.String(), p.encoding); ok && name != "" {
		return name
	}
	return cmp.Or(p.source.Name.String(), p.source.File.String())
}
