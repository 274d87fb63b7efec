package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// Audit looks for what can stop a recovery even if every record is sound. It checks
// the files' sizes, checksums and second copies, the history files, and each page's
// timeline. Findings come in order of LSN.
//
// Call it after a [Scan], with that scan's options and its summary. The archive must
// have been opened with Options.Audit. Audit reads only what the scan left unread.
func (a *Archive) Audit(ctx context.Context, o ScanOptions, read Summary) ([]Finding, error) {
	if a.observer == nil {
		return nil, errors.New("reader: Audit of an archive opened without Options.Audit")
	}
	u := &audit{
		archive: a, format: a.format, route: a.route.Load(), read: read,
		from: a.format.SegmentStart(o.Range.Start),
		to:   min(cmp.Or(o.Range.End, noBound), cmp.Or(o.Range.Before, noBound)),
	}
	for _, s := range u.route.All {
		if u.covers(s.Start) {
			u.files = append(u.files, auditedFile{Segment: s})
		}
	}
	if err := u.examineAll(ctx, o.workers()); err != nil {
		return nil, err
	}
	u.checkFiles()
	u.checkPages()
	u.checkGaps()
	u.checkHistories()
	u.noteRecycled()
	u.noteAbandonedBranches()
	slices.SortStableFunc(u.findings, func(x, y Finding) int { return cmp.Compare(x.LSN, y.LSN) })
	return u.findings, nil
}

// audit is one call of [Archive.Audit].
type audit struct {
	archive  *Archive
	format   xlog.Format
	route    *route.Route
	read     Summary
	from, to xlog.LSN      // the scan's range, from the start of its first segment
	files    []auditedFile // those that start in the range, in the order of route.All
	findings []Finding
}

// auditedFile is one copy of a segment, and the facts that the checks go by.
type auditedFile struct {
	route.Segment
	plain             store.Measurement
	onRoute, recycled bool
}

func (u *audit) covers(pos xlog.LSN) bool { return pos >= u.from && pos < u.to }

func (u *audit) add(kind FindingKind, at xlog.LSN, path string, blocks bool, format string, args ...any) {
	u.findings = append(u.findings, Finding{kind, at, path, fmt.Sprintf(format, args...), blocks})
}

// examineAll gathers the facts about each file, on several goroutines.
func (u *audit) examineAll(ctx context.Context, workers int) error {
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(workers, len(u.files)) {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(u.files)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				u.examine(&u.files[i])
			}
		})
	}
	running.Wait()
	return ctx.Err()
}

func (u *audit) examine(f *auditedFile) {
	a := u.archive
	chosen, _ := u.route.At(f.Start)
	f.onRoute = chosen.File == f.File
	// A file that the scan has read through is not recycled, and needs no second look.
	if scanned := f.onRoute && f.Start >= a.start && f.Start < u.read.End; !scanned {
		f.recycled = isRecycled(a.store, u.format, f.Segment)
	}
	// Loose pages have no right size. Their file is measured only to see whether its
	// compressed stream ends well, or to compare a renamed segment with its copies.
	renamedSegment := isWhole(f.Segment) && f.InTree()
	if f.Loose == nil || f.Loose.Compressed || renamedSegment {
		f.plain = a.observer.measure(f.File)
	}
}
