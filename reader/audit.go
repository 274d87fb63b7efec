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
// timeline. It also reports all that [Archive.Notes] says. Findings come in order of LSN.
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
	u.badPages = a.observer.pageFindings()
	u.foreignPages = map[xlog.LSN]bool{}
	for _, page := range u.badPages {
		u.foreignPages[page.LSN] = page.Kind == FindingForeign
	}
	u.files = make([]auditedFile, 0, len(u.route.All))
	for _, s := range u.route.All {
		if u.covers(s.Start) {
			u.files = append(u.files, auditedFile{Segment: s})
		}
	}
	if err := u.examineAll(ctx, o.workers()); err != nil {
		return nil, err
	}
	u.checkCopies()
	u.checkFiles()
	u.checkClusters()
	u.checkPages()
	u.checkGaps()
	u.checkNames()
	u.checkHistories()
	u.noteRecycled()
	u.noteAbandonedBranches()
	u.addRemarks()
	if err := a.Err(); err != nil {
		return nil, err
	}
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

	badPages     []Finding         // those that the observer saw
	foreignPages map[xlog.LSN]bool // which of them open another cluster's segment
}

// auditedFile is one copy of a segment, and the facts that the checks go by.
type auditedFile struct {
	route.Segment
	plain             store.Measurement
	onRoute, recycled bool
	unfinished        bool        // it is a second copy from a pg_wal, and has only a part of the WAL
	other             xlog.Format // that of another cluster's file; else zero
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
	return cmp.Or(ctx.Err(), u.archive.Err())
}

func (u *audit) examine(f *auditedFile) {
	a := u.archive
	chosen, _ := u.route.At(f.Start)
	f.onRoute = chosen.File == f.File
	// A file that the scan has read through is not recycled, and needs no second look.
	scanned := f.onRoute && f.Start >= a.start && f.Start < u.read.End
	if !scanned {
		f.recycled = isRecycled(a.store, u.format, f.Segment)
	}
	// Loose pages have no right size. Their file is measured only to see whether its
	// compressed stream ends well, or to compare a renamed segment with its copies.
	renamedSegment := isWhole(f.Segment) && f.InTree()
	if f.Loose == nil || f.Loose.Compressed || renamedSegment {
		f.plain = a.observer.measure(f.File)
	}
	wrongSize := f.Loose == nil && f.isReadable() && f.plain.Size != int64(u.format.SegmentSize)
	// A second copy from another cluster is reported as a conflict with the first.
	isBest := u.route.Copies(f.Segment)[0].File == f.File
	if isBest && !f.recycled && (!scanned || wrongSize || u.foreignPages[f.Start]) {
		f.other, _ = otherCluster(a.store, u.format, f.Segment)
	}
	if wrongSize {
		if c, err := a.store.Open(f.File); err == nil {
			f.plain.Err = cmp.Or(checkWrapping(c, u.format), f.plain.Err)
			_ = c.Close()
		}
	}
}

// addRemarks reports what [Archive.Notes] says of the files, unless a fault has been
// reported of the same file already.
func (u *audit) addRemarks() {
	faulty := map[string]bool{}
	for _, f := range u.findings {
		faulty[f.File] = faulty[f.File] || f.Kind.IsFault()
	}
	for _, r := range u.archive.remarks {
		kind := r.kind
		if r.lsn != 0 && !u.covers(r.lsn) {
			kind = FindingSkipped // outside the range, it can do no harm
		}
		// A group may have files that the faults do not cover, unless it is on the route.
		if !faulty[r.paths[0]] || len(r.paths) > 1 && r.lsn == 0 {
			u.add(kind, r.lsn, r.paths[0], false, "%s", r.message())
		}
	}
}
