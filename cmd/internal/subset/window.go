// Package subset chooses the part of an archive to read: a window of time for --since
// and --until, or one shard of several. It finds a time by bisection, and steps back from
// there to where a transaction began.
package subset

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sort"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Window selects the records whose time is from Since to Until, both included.
// Most records hold no time, so each takes that of the first commit at or after it.
// The records after the last commit count as just later than it. A zero field sets no
// bound.
type Window struct{ Since, Until time.Time }

// ErrNoCommit reports that no record has a time.
var ErrNoCommit = errors.New("there is no commit here to tell the time by")

func (w Window) holds(t time.Time) bool {
	early, late := !w.Since.IsZero() && t.Before(w.Since), !w.Until.IsZero() && t.After(w.Until)
	return !early && !late
}

// span is the records that start from from, and before to.
type span struct{ from, to xlog.LSN }

const endless = xlog.LSN(math.MaxUint64)

type commit struct {
	start xlog.LSN
	time  time.Time
	xid   xlog.XID
}

type commits []commit

// xidOf returns the transaction that a commit ends.
func xidOf(r *xlog.Record) xlog.XID {
	if r.XID != 0 {
		return r.XID
	}
	payload, _ := new(rmgr.Decoder).Decode(r)
	if p, ok := payload.(*rmgr.TransactionEnd); ok {
		return p.PreparedXID
	}
	return 0
}

func (c *commits) Add(r *xlog.Record) error {
	if t, ok := rmgr.CommitTime(r); ok {
		*c = append(*c, commit{r.LSN, t, xidOf(r)})
	}
	return nil
}

func (c *commits) Size() int { return 40 * len(*c) }
func (c *commits) Reset()    { *c = (*c)[:0] }

// commitSpans is where the records in a window lie. Commits are not logged quite
// in order of time, so that may be several spans.
type commitSpans struct {
	spans    []span
	last     commit   // zero if there is none
	lead     xlog.LSN // the commit before the first span, if there is one
	complete bool     // last lies past the range, so no record follows it
}

var errEnough = errors.New("the commit after the range has been read")

// Narrow returns options that select the window's records of a scan's range. It reads the
// commits of the part that [Index.Locate] gives. Faults in the WAL are left for the scan to meet.
func (w Window) Narrow(ctx context.Context, a *reader.Archive, o reader.ScanOptions) (reader.ScanOptions, error) {
	x := NewIndex(ctx, a, o.Range)
	part := x.Locate(w)
	if err := x.Err(); err != nil {
		return o, err
	}
	if part.Before == o.Range.Before {
		part.Before = 0 // the commit that gives the last records their time lies further on
	}
	t, fault := w.read(ctx, a, o, reader.Range{Start: part.Start, Before: part.Before})
	if t.last.start == 0 && fault == nil && o.Range.Start != 0 {
		// All of the range follows the last commit, if the archive has one.
		x = NewIndex(ctx, a, reader.Range{Before: o.Range.Start})
		if from := x.lastCommitSegment(); from != 0 {
			t, _ = w.read(ctx, a, o, reader.Range{Start: from})
			t.spans, t.lead = nil, 0
		}
	}
	if err := x.Err(); err != nil {
		return o, err
	}
	if t.last.start == 0 && !o.Follow {
		return o, cmp.Or(fault, ErrNoCommit)
	}
	if !t.complete && (o.Follow || w.holds(t.last.time.Add(time.Microsecond))) {
		t.extend(endless)
	}

	o.Range.Start = part.Start
	o.Range = t.narrow(o.Range, w)
	other := o.Filter.Func
	o.Filter.Func = func(r *xlog.Record) bool {
		i := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].to > r.LSN })
		inWindow := i < len(t.spans) && t.spans[i].from <= r.LSN
		return inWindow && (other == nil || other(r))
	}
	return o, nil
}

// read goes on past the end of the scan's range, as far as the commit that gives its last
// records their time. If in has a Before, it ends with a commit after the window.
func (w Window) read(ctx context.Context, a *reader.Archive, o reader.ScanOptions, in reader.Range) (*commitSpans, error) {
	end := min(limitOf(o.Range), limitOf(in)-1)
	scan := reader.ScanOptions{
		Range: in, Filter: reader.Filter{Rmgrs: []xlog.RmgrID{xlog.RmgrTransaction}},
		Workers: o.Workers, OnProgress: o.OnProgress,
	}
	if o.OnError != nil {
		scan.OnError = func(*reader.Error) error { return nil }
	}
	t := new(commitSpans)
	_, err := reader.Scan(ctx, a, scan, func() *commits { return new(commits) }, func(batch *commits) error {
		for _, c := range *batch {
			if w.holds(c.time) {
				t.extend(c.start + 1)
			}
			if t.last, t.complete = c, c.start >= end; t.complete {
				return errEnough
			}
		}
		return nil
	})
	if t.complete {
		return t, nil
	}
	return t, err
}

// extend selects the records from the last commit to a position.
func (t *commitSpans) extend(to xlog.LSN) {
	switch n := len(t.spans); {
	case n > 0 && t.spans[n-1].to == t.last.start+1:
		t.spans[n-1].to = to
	case n == 0:
		t.lead = t.last.start
		fallthrough
	default:
		t.spans = append(t.spans, span{t.last.start + 1, to})
	}
}

// narrow leaves out of a range what need not be read. The end is kept unless a commit
// after the window has been seen, because damage before that end may hide records that
// belong to the window, and the scan must report it.
func (t *commitSpans) narrow(in reader.Range, w Window) reader.Range {
	start, before := t.last.start, t.last.start+1
	if len(t.spans) > 0 {
		start, before = t.lead, t.spans[len(t.spans)-1].to
	}
	if start < limitOf(in) {
		in.Start = max(in.Start, start)
	}
	if !w.Until.IsZero() && t.last.time.After(w.Until) {
		if len(t.spans) == 0 {
			before = in.Start + 1
		}
		in.Before = min(cmp.Or(in.Before, endless), before)
	}
	return in
}
