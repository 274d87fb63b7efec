// Package find looks through WAL for transactions that destroyed data, and works
// out where a recovery must stop to undo each.
//
// The search has two stages. During the scan, each batch counts deleted and updated
// rows, and the collector keeps as suspects the committed transactions that changed
// many rows or deleted files. After the scan, when the catalog has learnt all the
// names that it can, each suspect is turned into events: events.go does that for
// rows, and storage.go for files.
package find

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Kind is a kind of event.
type Kind string

// The kinds of event.
const (
	Drop         Kind = "drop"
	Truncate     Kind = "truncate"
	Rewrite      Kind = "rewrite"
	Delete       Kind = "delete"
	Update       Kind = "update"
	DropDatabase Kind = "drop_database"
)

// Kinds returns the name of each kind.
func Kinds() []string {
	return []string{string(Drop), string(Truncate), string(Rewrite), string(Delete), string(Update), string(DropDatabase)}
}

// ParseKind reads a kind's name, in any letter case.
func ParseKind(s string) (Kind, error) {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "-", "_")
	if !slices.Contains(Kinds(), name) {
		return "", fmt.Errorf("%q is not one of %s", s, strings.Join(Kinds(), ", "))
	}
	return Kind(name), nil
}

// Options select events. A zero field selects all.
type Options struct {
	Kinds        []Kind
	Tables       []string // each a name, with or without its schema, or a file node
	MinRows      int64    // of a delete or update
	Since, Until time.Time
}

func (o *Options) wants(k Kind) bool { return len(o.Kinds) == 0 || slices.Contains(o.Kinds, k) }

func (o *Options) covers(t time.Time) bool {
	return !t.Before(o.Since) && (o.Until.IsZero() || !t.After(o.Until))
}

// Finder searches one archive, once.
type Finder struct {
	options   Options
	names     *catalog.Catalog
	collector *collector
}

// New returns a Finder.
func New(o Options) *Finder {
	o.MinRows = max(o.MinRows, 1)
	f := &Finder{options: o}
	f.collector = newCollector(&f.options)
	f.names = catalog.New(catalog.Options{ForgetTransient: true, OnCommit: f.collector.noteStorage})
	return f
}

// Names returns the Finder's catalog, for other sources to be read into before Run.
func (f *Finder) Names() *catalog.Catalog { return f.names }

// Run scans the archive. After an error the report holds what was found before it.
func (f *Finder) Run(ctx context.Context, a *reader.Archive, o checked.Options) (*Report, reader.Summary, error) {
	summary, err := checked.Scan(ctx, a, o, func() *batch { return new(batch) }, func(b *batch) error {
		f.names.Learn(&b.names)
		f.collector.apply(b)
		return nil
	})
	f.names.Finish()

	t := f.collector
	report := &Report{Events: []Event{}, FirstLSN: summary.First, EndLSN: summary.End, minRows: f.options.MinRows}
	report.FirstCommit, report.LastCommit = render.Time(t.firstCommit), render.Time(t.lastCommit)
	report.Unsearched = checked.LeftBehind(a)
	branched := hasBranches(a)
	for i, x := range t.suspects {
		t.suspects[i] = nil // to make room for its events
		for _, e := range f.events(x) {
			switch {
			case !f.options.wants(e.Kind):
			case f.selects(&e):
				e.Recovery = recoveryAt(a, e.FirstLSN, e.CommitLSN, branched)
				report.Events = append(report.Events, e)
			case e.unnamed():
				report.Unnamed++
			}
		}
	}
	return report, summary, err
}

// selects reports whether an event is about one of the tables asked for.
func (f *Finder) selects(e *Event) bool {
	return len(f.options.Tables) == 0 || slices.ContainsFunc(f.options.Tables, func(table string) bool {
		return slices.ContainsFunc(e.Relations, func(r Relation) bool { return f.matches(&r, table) })
	})
}

// matches takes any name that the file had, since a table is often renamed before
// it is dropped.
func (f *Finder) matches(r *Relation, table string) bool {
	if table == r.File.String() || table == fmt.Sprint(r.File.FileNode) {
		return true
	}
	names := append([]catalog.Name{r.known.Name, r.known.Table}, r.known.Parents...)
	for _, s := range f.names.Spans(r.File) {
		if s.OID == r.known.OID {
			names = append(names, s.Name, s.Table)
		}
	}
	return slices.ContainsFunc(names, func(n catalog.Name) bool { return tablename.Matches(n, table) })
}

// hasBranches reports whether a recovery from the archive has a choice of timelines.
func hasBranches(a *reader.Archive) bool {
	return slices.ContainsFunc(a.Segments(), func(s reader.Segment) bool { return s.Timeline != 1 })
}

// recoveryAt returns settings that stop a recovery just before the record at
// target, on the way to the one at towards.
func recoveryAt(a *reader.Archive, target, towards xlog.LSN, branched bool) Recovery {
	r := Recovery{LSN: target, Inclusive: "off", Action: "pause"}
	if branched {
		r.Timeline = fmt.Sprint(a.TimelineAt(towards))
	}
	return r
}
