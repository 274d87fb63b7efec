package subset

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Clock gives each record of a scan the time that a [Window] goes by. It reads the commits
// a little ahead of that scan, and beyond its range if need be, so its memory is level however
// far off the next commit is.
type Clock struct {
	ctx     context.Context
	archive *reader.Archive
	scan    reader.ScanOptions

	next func() (commits, bool) // nil between two reads
	stop func()
	err  error

	ahead   commits  // from the record last asked about
	last    commit   // the one before those; zero if none has been met
	readAll bool     // the scan's own range has been read
	ended   xlog.LSN // no commit follows, as far as this record
	sought  bool     // a commit before the range has been looked for
}

// NewClock returns a Clock for a scan. It reads nothing yet, and must be closed.
func NewClock(ctx context.Context, a *reader.Archive, scan reader.ScanOptions) *Clock {
	return &Clock{ctx: ctx, archive: a, scan: scan, stop: func() {}}
}

// Close ends the reading.
func (c *Clock) Close() { c.stop() }

// At returns the time of the record that starts at an LSN, which is unknown only if the archive
// shows no commit. It must be asked in order of LSN.
func (c *Clock) At(record xlog.LSN) (t time.Time, known bool, err error) {
	for c.err == nil {
		for len(c.ahead) > 0 && c.ahead[0].start < record {
			c.last, c.ahead = c.ahead[0], c.ahead[1:]
		}
		switch {
		case len(c.ahead) > 0:
			return c.ahead[0].time, true, nil
		case c.next != nil:
			var more bool
			if c.ahead, more = c.next(); !more {
				c.next = nil
			}
		case record > c.ended: // a running server may have written it since
			c.next, c.stop = iter.Pull(c.commitsFrom(record))
		case c.last.start == 0 && !c.sought:
			c.findLast()
		default:
			return c.last.time.Add(time.Microsecond), c.last.start != 0, nil
		}
	}
	return time.Time{}, false, c.err
}

// commitsFrom reads to the end of the scan's range the first time, and after that to the end of WAL.
func (c *Clock) commitsFrom(record xlog.LSN) iter.Seq[commits] {
	o := reader.ScanOptions{Range: reader.Range{Start: record}, Filter: reader.Filter{Rmgrs: []xlog.RmgrID{xlog.RmgrTransaction}}, Workers: 1}
	if !c.readAll {
		// Workers read several segments ahead, which would be wasted beyond the range.
		o.Range.Start, o.Range.Before, o.Workers = c.scan.Range.Start, limitOf(c.scan.Range), c.scan.Workers
	}
	if c.scan.OnError != nil {
		o.OnError = func(*reader.Error) error { return nil }
	}
	return func(yield func(commits) bool) {
		read, err := reader.Scan(c.ctx, c.archive, o, func() *commits { return new(commits) }, func(batch *commits) error {
			if !yield(*batch) {
				return errEnough
			}
			return nil
		})
		// A fault in the WAL is left for the scan to meet. But that may well be able to read a file
		// that could not be read here, and would then succeed with wrong times.
		if fault, inWAL := errors.AsType[*reader.Error](err); !inWAL || fault.Cause == reader.Unreadable {
			c.err = err
		}
		if c.readAll {
			c.ended = max(record, read.Last)
		}
		c.readAll = true
	}
}

// findLast looks for the last commit before the range.
func (c *Clock) findLast() {
	if c.sought = true; c.scan.Range.Start == 0 {
		return
	}
	x := NewIndex(c.ctx, c.archive, reader.Range{Before: c.scan.Range.Start})
	if first := x.lastCommitSegment(); first != 0 {
		c.last = x.lastCommit(x.countBefore(first+1) - 1)
	}
	c.err = x.Err()
}
