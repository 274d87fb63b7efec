// Package find looks through WAL for transactions that destroyed data, and works
// out where a recovery must stop to undo each.
//
// The search has two stages. During the scan, each batch counts deleted and updated
// rows, and the collector keeps as suspects the committed transactions that changed
// many rows or deleted files. After the scan, when the catalog has learnt all the
// names that it can, each suspect is turned into events: events.go does that for
// rows, storage.go for files and columns.go for columns.
// selection.go then picks the events that were asked
// for, and counts the rest, so that the report can say what it leaves out.
// For a window of time, window.go chooses the WAL to search.
package find

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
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
	DropColumn   Kind = "drop_column"
)

// Kinds returns the name of each kind.
func Kinds() []string {
	return []string{string(Drop), string(Truncate), string(Rewrite), string(Delete), string(Update), string(DropDatabase), string(DropColumn)}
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
	Databases    []string // each a name or an OID
	XID          xlog.XID // of a transaction, or of one of its subtransactions
	MinRows      int64    // of a delete or update
	Since, Until time.Time
}

func (o *Options) wants(k Kind) bool { return len(o.Kinds) == 0 || slices.Contains(o.Kinds, k) }

func (o *Options) hasWindow() bool { return !o.Since.IsZero() || !o.Until.IsZero() }

func (o *Options) covers(t time.Time) bool {
	return !t.Before(o.Since) && (o.Until.IsZero() || !t.After(o.Until))
}

// Finder searches one archive, once.
type Finder struct {
	// ReadNames, if set, reads the other sources of names again, into the new catalog of a
	// search that starts again on more WAL, or that reads it again for the names of columns.
	ReadNames func(*catalog.Catalog) error

	options   Options
	names     *catalog.Catalog
	collector *collector
}

// New returns a Finder.
func New(o Options) *Finder {
	o.MinRows = max(o.MinRows, 1)
	f := &Finder{options: o}
	f.reset()
	return f
}

func (f *Finder) reset() {
	f.collector = newCollector(&f.options)
	f.names = catalog.New(catalog.Options{ForgetTransient: true, OnCommit: f.collector.noteStorage, OnDropColumn: f.collector.noteDropColumn})
}

// Names returns the Finder's catalog, for other sources to be read into before Run.
func (f *Finder) Names() *catalog.Catalog { return f.names }

// Run scans the archive. After an error the report holds what was found before it.
func (f *Finder) Run(ctx context.Context, a *reader.Archive, o checked.Options) (*Report, reader.Summary, error) {
	if f.options.hasWindow() && f.options.XID == 0 { // the fate of a transaction may lie at any time
		return f.searchWindow(ctx, a, o)
	}
	return f.search(ctx, a, o)
}

func (f *Finder) search(ctx context.Context, a *reader.Archive, o checked.Options) (*Report, reader.Summary, error) {
	report, c := &Report{Events: []Event{}, options: f.options}, f.collector
	summary, err := checked.Scan(ctx, a, report.watch(o), func() *batch { return new(batch) }, func(b *batch) error {
		f.names.Learn(&b.names)
		c.apply(b)
		return nil
	})
	f.names.Finish()
	if fault, ok := errors.AsType[*reader.Error](err); ok && !fault.AtEnd() {
		report.Unread = append(report.Unread, Hole{From: fault.LSN})
	}

	if failure := f.nameColumns(ctx, a, o.ScanOptions); failure != nil {
		err = failure
	}

	route := routeOf(a)
	report.FirstLSN, report.EndLSN, report.Timelines = summary.First, summary.End, route.between(summary.First, summary.End)
	report.FirstCommit, report.LastCommit = render.Time(c.firstCommit), render.Time(c.lastCommit)
	report.Unsearched = checked.LeftBehind(a)
	f.fill(report, &route)
	return report, summary, err
}

// fill adds to a report all that the collector holds.
func (f *Finder) fill(report *Report, route *route) {
	c, s := f.collector, f.newSelection(report)
	report.Transaction, report.Unfinished = c.fate, c.finish()
	report.UnderMinRows.MinRows, report.LeftOut.Unexamined = f.options.MinRows, max(c.excluded-maxExcluded, 0)
	for i, x := range c.suspects {
		c.suspects[i] = nil // to make room for its events
		selected, others := s.add(x)
		if selected == nil {
			continue
		}
		recovery, warnings := route.recovery(x.first, x.commit), c.hazards.warnings(x.first)
		for _, events := range [][]Event{selected, others} {
			for j := range events {
				events[j].Recovery, events[j].Warnings = recovery, warnings
			}
		}
		report.Events, report.AlsoDestroyed = append(report.Events, selected...), append(report.AlsoDestroyed, others...)
	}
	for _, file := range c.small.byFile {
		s.addSmallFile(file)
	}
	s.finish()
	report.EncodingNote = names.EncodingNote(f.names)
}

// watch returns options under which a scan notes in the report what it goes past.
func (r *Report) watch(o checked.Options) checked.Options {
	onError, onMalformed := o.OnError, o.OnMalformed
	if onError != nil {
		o.OnError = func(fault *reader.Error) error {
			err := onError(fault)
			if err == nil {
				r.Unread = append(r.Unread, Hole{fault.LSN, fault.Resume})
			}
			return err
		}
	}
	o.OnMalformed = func(e *rmgr.PayloadError) {
		if r.Malformed++; onMalformed != nil {
			onMalformed(e)
		}
	}
	return o
}
