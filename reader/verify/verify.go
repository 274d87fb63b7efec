// Package verify answers how far an archive can be restored.
//
// [Run] reads every record from the oldest segment to the end of the newest timeline,
// and checks what a recovering server would check. Unlike a server, it goes on past
// each fault, so that one run reports them all. It also checks the files themselves:
// their sizes, their checksums, their second copies, and the history files.
//
// The [Report] tells a [Problem], which a sound archive cannot have, from a [Note],
// which it can: the torn last record of a server that crashed is only a note.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Options say what [Run] reads, and with what resources. The zero value reads all.
type Options struct {
	Range      reader.Range
	Workers    int            // as in reader.ScanOptions
	OnProgress func(xlog.LSN) // if set, it is told now and then how far the reading has come
}

// Run verifies an archive, which must have been opened with reader.Options.Audit.
// Faults in the WAL are in the report. The error is for anything else, such as a
// context that was cancelled.
func Run(ctx context.Context, a *reader.Archive, o Options) (*Report, error) {
	c := newChecker(a)
	scan := reader.ScanOptions{Range: o.Range, Workers: o.Workers, OnProgress: o.OnProgress, OnError: c.fault}
	summary, err := reader.Scan(ctx, a, scan, newBatch, c.commit)
	if stop, ok := errors.AsType[*reader.Error](err); ok && stop.AtEnd() {
		c.problems = append(c.problems, Problem{
			Kind: reader.FindingGap, LSN: stop.LSN, File: stop.File, stopsAt: stop.LSN,
			Message: fmt.Sprintf("%s, before the end asked for, %v", messageOf(stop), o.Range.End),
		})
	} else if err != nil {
		return nil, err
	}
	findings, err := a.Audit(ctx, scan, summary)
	if err != nil {
		return nil, err
	}

	r := &Report{
		Format: a.Format(), Timeline: c.history[len(c.history)-1].Timeline, Records: summary.Records, Start: summary.First, End: summary.End,
		Problems: mergeProblems(c.problems, findings, a.Format()), Notes: mergeNotes(c.notes, findings, summary.Ending),
	}
	reach := c.reached
	if stop := firstStop(r.Problems); stop != 0 && stop < summary.End {
		if reach, err = c.rewind(ctx, o.Workers, stop); err != nil {
			return nil, err
		}
	}
	r.RestorableTo, r.RestorableToTime, r.SoundFrom = reach.end, reach.time, soundFrom(r.Problems, r.Format)
	for i, b := range c.history {
		hasRecords := i == len(c.history)-1 || c.history[i+1].Start > max(summary.First, b.Start)
		if hasRecords && b.Start < reach.end {
			r.Via = append(r.Via, b.Timeline)
		}
	}
	return r, nil
}

// firstStop returns the earliest position at which a problem stops a recovery, or zero.
func firstStop(problems []Problem) (stop xlog.LSN) {
	for _, p := range problems {
		stop = earlier(stop, p.stopsAt)
	}
	return stop
}

// earlier is min for positions of which either may be zero, meaning none.
func earlier(x, y xlog.LSN) xlog.LSN { return min(cmp.Or(x, y), cmp.Or(y, x)) }

// soundFrom returns where the WAL resumes after the last lost record, unless
// something after that stops a recovery too.
func soundFrom(problems []Problem, f xlog.Format) (from xlog.LSN) {
	for _, p := range problems {
		// A server refuses some files whole, and then also what is sound in them.
		resumesInRefusedFile := p.stopsAt < p.LSN && f.SegmentStart(p.Resume) <= p.LSN
		if p.stopsAt != 0 && (p.Resume == 0 || resumesInRefusedFile) {
			from = 0
		} else if p.Resume != 0 {
			from = p.Resume
		}
	}
	return from
}

// point is how far recovery has come.
type point struct {
	end  xlog.LSN  // of the last record
	time time.Time // of the last commit
}

// rewind finds the point that a recovery reaches if it stops at a position. Some
// stops are known only after the scan, from the files, so it reads the WAL again from
// the last mark before that position.
func (c *checker) rewind(ctx context.Context, workers int, stop xlog.LSN) (point, error) {
	i, _ := slices.BinarySearchFunc(c.marks, stop, func(m mark, at xlog.LSN) int { return cmp.Compare(m.next, at+1) })
	if i == 0 {
		return point{}, nil
	}
	m := c.marks[i-1]
	reach := m.before
	if m.next == stop {
		return reach, nil
	}
	again := reader.ScanOptions{Range: reader.Range{Start: m.next, End: stop}, Workers: workers}
	summary, err := reader.Scan(ctx, c.archive, again, newBatch, func(b *batch) error {
		reach.time = cmp.Or(b.lastCommit(), reach.time)
		return nil
	})
	if _, isFault := errors.AsType[*reader.Error](err); err != nil && !isFault {
		return point{}, err
	}
	reach.end = cmp.Or(summary.End, reach.end)
	return reach, nil
}
