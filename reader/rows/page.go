package rows

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// PageOptions say which page [ReadPage] builds.
type PageOptions struct {
	File  xlog.Relation
	Block xlog.BlockNumber // in the main fork

	// Scan, OnMalformed and DataDirectory are as in [Options]. The page is that at the range's end.
	Scan          reader.ScanOptions
	OnMalformed   func(*rmgr.PayloadError)
	DataDirectory fs.FS

	// OnStep, if set, is told the page's history, in order and on the caller's goroutine.
	// The record is valid only during the call, and has no Raw. It is nil for a Gap, and
	// may be for Borrowed.
	OnStep func(at xlog.LSN, step Step, r *xlog.Record)
}

// Step is one thing that happened to a page.
type Step uint8

// The steps.
const (
	Skipped     Step = iota + 1 // a record changed the page while it was not known
	Replayed                    // a record was applied to it
	Imaged                      // a record has an image of it
	Initialized                 // a record started it afresh
	Borrowed                    // it was taken from the data directory
	Misfit                      // a record did not fit it or was malformed, which made it unknown
	Removed                     // its file was truncated or deleted
	Gap                         // WAL is missing, which made it unknown
)

// String returns the constant's name in lower case.
func (s Step) String() string {
	return nameOf(s, "", "skipped", "replayed", "imaged", "initialized", "borrowed", "misfit", "removed", "gap")
}

var steps = [...]Step{
	redo.Skipped: Skipped, redo.Replayed: Replayed, redo.MarkedVisible: Replayed, redo.Imaged: Imaged,
	redo.Initialized: Initialized, redo.Borrowed: Borrowed, redo.Misfit: Misfit,
}

// PageResult is what [ReadPage] found.
type PageResult struct {
	// Page is nil if it is not known. It has the LSN of its last change and a valid
	// checksum. As after a recovery, it lacks later hint bits and command ids.
	Page *page.Page
	// NoLoan is as in [Survey].
	NoLoan string
	WAL    reader.Summary
}

// ReadPage builds a page of a table or a TOAST table, by replaying the records since
// its last image. After an error the result is the page as of the last record read.
func ReadPage(ctx context.Context, a *reader.Archive, o PageOptions) (PageResult, error) {
	if v := a.Format().Version; !v.HasPayloads() {
		return PageResult{}, unsupported(v)
	}
	b := &pageBuilder{PageOptions: o, pages: redo.New(64)}
	defer b.pages.Close()
	b.pages.OnPage = b.note
	if o.DataDirectory != nil {
		backup, err := redo.OpenBackup(o.DataDirectory, a.Format())
		if backup == nil {
			return PageResult{}, fmt.Errorf("the data directory cannot be used: %w", err)
		}
		if b.logsHints = backup.LogsHints; err == nil && backup.IsOnRoute(a) {
			b.lender = backup
		}
	}
	o.Scan.Filter, o.Scan.Limit, o.Scan.Follow = reader.Filter{}, 0, false
	var result PageResult
	var err error
	result.WAL, err = reader.Scan(ctx, a, o.Scan, func() *pageBatch { return &pageBatch{options: &o, log: txn.Log{NoBegins: true}} }, b.apply)
	if o.DataDirectory != nil {
		_, result.NoLoan = openBackup(a, o.DataDirectory, result.WAL)
	}
	b.reach(result.WAL.End)
	result.Page = b.finish()
	return result, errors.Join(err, b.pages.Err())
}

type pageBuilder struct {
	PageOptions
	pages   *redo.Pages
	tracker txn.Tracker[struct{}] // only to find the gaps
	stretch xlog.LSN              // the first record after the last gap
	lender  *redo.Backup          // until its start has been reached
	start   xlog.LSN              // of the backup that lends

	record *xlog.Record

	logsHints bool     // the server is known to have checksums or wal_log_hints on
	visible   xlog.LSN // the end of the last record whose effect was MarkedVisible
}

func (b *pageBuilder) apply(batch *pageBatch) error {
	for _, e := range batch.malformed {
		if b.OnMalformed != nil {
			b.OnMalformed(e)
		}
	}
	b.logsHints = b.logsHints || batch.logsHints
	records := batch.records.List
	catchUp := func(before xlog.LSN) {
		for ; len(records) > 0 && records[0].LSN < before; records = records[1:] {
			b.replay(&records[0])
		}
	}
	b.tracker.Apply(&batch.log, func(_ int, e *txn.Event) {
		if e.Kind != txn.Gap {
			return
		}
		catchUp(e.LSN)
		if b.record = nil; b.stretch != 0 {
			b.step(e.LSN, Gap)
		}
		b.stretch = e.LSN
		b.pages.Forget()
	})
	catchUp(endless)
	return nil
}

func (b *pageBuilder) reach(at xlog.LSN) {
	if b.lender == nil || at < b.lender.Start {
		return
	}
	if b.stretch <= b.lender.Start {
		b.start = b.lender.Start
		b.pages.Borrow(b.lender)
	}
	b.lender = nil
}

func (b *pageBuilder) replay(r *xlog.Record) {
	b.reach(r.LSN)
	b.record = r
	wasKnown := b.pages.Holds(b.File, b.Block)
	if b.pages.Apply(r); wasKnown && redo.ChangesFiles(r) && !b.pages.Holds(b.File, b.Block) {
		b.step(r.LSN, Removed)
	}
}

func (o *PageOptions) isThePage(b *xlog.Block) bool {
	return b.Number == o.Block && b.Relation == o.File && b.Fork == xlog.MainFork
}

func (b *pageBuilder) note(block *xlog.Block, effect redo.Effect) {
	switch {
	case !b.isThePage(block):
	case effect == redo.Borrowed:
		b.step(b.start, Borrowed)
	case effect == redo.MarkedVisible:
		b.visible = b.record.End
		fallthrough
	default:
		b.step(b.record.LSN, steps[effect])
	}
}

func (b *pageBuilder) step(at xlog.LSN, s Step) {
	if b.OnStep != nil {
		b.OnStep(at, s, b.record)
	}
}

func (b *pageBuilder) finish() *page.Page {
	wasKnown := b.pages.Holds(b.File, b.Block)
	known := b.pages.Page(b.File, b.Block)
	if b.record = nil; known == nil {
		return nil
	}
	if !wasKnown {
		b.step(b.start, Borrowed)
	}
	p := *known
	if h := p.Header(); b.visible > h.LSN && (b.logsHints || h.Checksum != 0) {
		redo.SetLSN(&p, b.visible)
	}
	redo.Seal(&p, b.Block)
	return &p
}

// pageBatch keeps the records that bear on one page.
type pageBatch struct {
	options   *PageOptions
	log       txn.Log
	records   redo.Records
	malformed []*rmgr.PayloadError
	logsHints bool
	decoder   rmgr.Decoder
}

func (b *pageBatch) Size() int { return b.log.Size() + b.records.Size() + 32*len(b.malformed) }

func (b *pageBatch) Reset() {
	b.log.Reset()
	b.records.Reset()
	b.malformed, b.logsHints = nil, false
}

func (b *pageBatch) Add(r *xlog.Record) error {
	if err := b.decoder.Check(r); err != nil {
		if e, ok := errors.AsType[*rmgr.PayloadError](err); ok {
			b.malformed = append(b.malformed, e)
		}
	}
	_ = b.log.Add(r) // Check has found any error
	const imageForHint = 0xA0
	b.logsHints = b.logsHints || r.Rmgr == xlog.RmgrXLOG && r.Info&0xF0 == imageForHint
	concerned := redo.ChangesFiles(r)
	for i := range r.Blocks {
		concerned = concerned || b.options.isThePage(&r.Blocks[i])
	}
	if concerned {
		b.records.Add(r)
	}
	return nil
}
