package subset

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/txn"
)

// This file chooses the WAL around a window for a command that needs more than its records.
// Names are learnt in order, so such a command tries a little WAL, and starts again on more if
// a name is lacking.

// growth is how many times as long each attempt is as the one before.
const growth = 8

// Join puts parts of the range in order, and makes one of those that touch. It returns the
// whole range if that is small, or if they have half of it: a second attempt would then cost
// more than the first saves.
func (x *Index) Join(parts ...reader.Range) (joined []reader.Range) {
	parts = slices.SortedFunc(slices.Values(parts), func(p, q reader.Range) int { return cmp.Compare(p.Start, q.Start) })
	for _, p := range parts {
		last := len(joined) - 1
		if last < 0 || x.firstOf(p) > x.countBefore(limitOf(joined[last])) {
			joined = append(joined, p)
		} else if limitOf(p) > limitOf(joined[last]) {
			joined[last].End, joined[last].Before = p.End, p.Before
		}
	}
	if n := len(x.segments); n <= FewSegments || 2*x.count(joined) > n {
		return x.Whole()
	}
	return joined
}

// Whole returns all of the range, as one part.
func (x *Index) Whole() []reader.Range { return []reader.Range{x.whole} }

// IsWhole reports whether parts leave nothing out.
func (x *Index) IsWhole(parts []reader.Range) bool { return len(parts) == 1 && parts[0] == x.whole }

// firstOf returns the segment in which a part starts.
func (x *Index) firstOf(part reader.Range) int { return max(x.countBefore(part.Start+1)-1, 0) }

func (x *Index) count(parts []reader.Range) (segments int) {
	for _, p := range parts {
		segments += max(x.countBefore(limitOf(p))-x.firstOf(p), 1)
	}
	return segments
}

// Widen returns the parts for the next attempt. Each starts at a checkpoint's redo point,
// because a change to a catalog may be readable only with the page image that follows one.
func (x *Index) Widen(parts []reader.Range) (wider []reader.Range) {
	if 4*growth*x.count(parts) > len(x.segments) {
		return x.Whole()
	}
	for _, p := range parts {
		more := growth / 2 * x.count([]reader.Range{p})
		first, end := x.firstOf(p)-more, x.countBefore(limitOf(p))+more
		p.Start = x.redoOf(x.lastMark(x.startOf(first), func(m mark) bool { return m.redo != 0 }))
		if p.End, p.Before = x.whole.End, x.whole.Before; end < len(x.segments) {
			p.Before = x.segments[end].start
		}
		wider = append(wider, p)
	}
	return x.Join(wider...)
}

// WithUsualTransactions extends what [Index.Locate] returned, so that [Index.BeforeXID] will
// not go further back for a transaction that began after its first segment. That spares most
// searches a second attempt.
func (x *Index) WithUsualTransactions(part reader.Range) reader.Range {
	if part.Start == x.whole.Start {
		return part
	}
	if newest := x.xidsOf(x.firstOf(part)).newest; newest != 0 {
		part.Start = min(part.Start, x.BeforeXID(newest+1, part.Start+1, Order))
	}
	return part
}

// WithBeginnings extends a part to the first record of each transaction that wrote in it.
func (x *Index) WithBeginnings(part reader.Range) reader.Range {
	if part.Start <= x.whole.Start {
		return part
	}
	if oldest := x.summarize(part).oldest; oldest != 0 {
		part.Start = min(part.Start, x.BeforeXID(oldest, limitOf(part), Order))
	}
	return part
}

// WithTransactions is [Index.WithBeginnings], and also extends the part to their ends.
func (x *Index) WithTransactions(part reader.Range) reader.Range {
	wide := x.WithBeginnings(part)
	if limitOf(part) == limitOf(x.whole) {
		return wide
	}
	tracker := txn.Tracker[bool]{Merge: func(top, sub *bool) { *top = *top || *sub }}
	read := func(in reader.Range, wanted bool) {
		look(x, reader.ScanOptions{Range: in, Workers: x.Workers}, func(l *txn.Log) {
			tracker.Apply(l, func(_ int, e *txn.Event) {
				if wanted && (e.Kind == txn.Begin || e.Kind == txn.Assign) {
					tracker.Open(e.XID).Value = true
				}
			})
		})
	}
	unfinished := func() bool {
		for tx := range tracker.All() {
			if tx.Value {
				return true
			}
		}
		return false
	}
	read(reader.Range{Start: wide.Start, Before: max(part.Start, 1)}, false)
	read(part, true)
	for i := x.countBefore(limitOf(part)) - 1; unfinished() && x.Err() == nil; i++ {
		if i >= len(x.segments)-1 {
			wide.End, wide.Before = x.whole.End, x.whole.Before
			break
		}
		in := x.rangeOf(max(i, 0))
		in.Start = max(in.Start, limitOf(part))
		read(in, false)
		wide.End, wide.Before = x.whole.End, in.Before
	}
	return wide
}
