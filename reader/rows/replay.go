package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// replayer makes the second pass. It replays the followed files, puts their changes
// in the spool, and at each selected commit has the sorter take them out again.
type replayer struct {
	*surveyor
	ctx     context.Context
	pages   *redo.Pages
	spool   spool
	sorter  sorter
	tracker txn.Tracker[transaction]
	err     error // the first, which ends the pass

	stretch  xlog.LSN     // the first record after the last gap
	renewals []xlog.LSN   // those yet to come
	lender   *redo.Backup // until its start has been reached

	record *xlog.Record // the one being replayed
	entry  []byte
}

// transaction is what is kept of an open one.
type transaction struct {
	holding
	// canceled says where a speculative insert at a position was last canceled. A later
	// insert there is another row.
	canceled map[position]xlog.LSN
}

type position struct {
	file int
	tid  xlog.TID
}

func (t *transaction) cancel(at position, lsn xlog.LSN) {
	if t.canceled == nil {
		t.canceled = map[position]xlog.LSN{}
	}
	t.canceled[at] = max(t.canceled[at], lsn)
}

// merge takes over a subtransaction's changes.
func (t *transaction) merge(sub *transaction) {
	for e := range sub.all {
		t.add(e)
	}
	for at, lsn := range sub.canceled {
		t.cancel(at, lsn)
	}
}

// replay calls deliver with each full parcel, and fills the one that it returns.
func (r *Reader) replay(ctx context.Context, first *parcel, deliver func(*parcel) (*parcel, error)) (Summary, error) {
	_, surveyErr := r.Survey(ctx)
	s := r.surveyor
	if _, inWAL := errors.AsType[*reader.Error](surveyErr); surveyErr != nil && !inWAL || len(s.follow) == 0 {
		return Summary{}, surveyErr
	}
	p := &replayer{surveyor: s, ctx: ctx, pages: redo.New(r.pageLimit()), renewals: s.checkpoints.renewals(), lender: s.backup}
	defer p.pages.Close()
	p.pages.AnyOrder = true
	p.pages.Plan(new(s.forecast)) // a copy, since there may be another pass
	defer p.spool.disk.Close()
	p.pages.OnChange, p.tracker.OnEnd, p.tracker.Merge = p.keep, p.end, (*transaction).merge
	p.spool.limit, p.spool.open = max(r.chunksInMemory, 1), p.holdings
	p.sorter = sorter{Reader: r, spool: &p.spool, parcel: first, deliver: deliver, index: map[xlog.Relation]int{}}

	scan := r.options.Scan
	scan.Range = reader.Range{Start: s.checkpoints.start(), Before: s.lastCommit + 1}
	scan.Memory = cmp.Or(scan.Memory, batchMemory)
	if scan.OnError != nil {
		scan.OnError = s.onFault
	}
	read, err := reader.Scan(ctx, r.archive, scan, func() *replayBatch { return &replayBatch{follow: s.follow} }, p.apply)
	if err == nil && read.Last < s.lastCommit {
		err = fmt.Errorf("the WAL at %v is gone since it was first read", cmp.Or(read.End, scan.Range.Start))
	}
	if p.err == nil && ctx.Err() == nil {
		err = cmp.Or(p.sorter.flush(), err)
	}
	return p.sorter.summary, cmp.Or(err, surveyErr)
}

// pageLimit leaves room for the decompressors and their batches, if the pass begins
// or ends in a compressed segment.
func (r *Reader) pageLimit() int {
	for _, at := range []xlog.LSN{r.surveyor.checkpoints.start(), r.surveyor.lastCommit} {
		segment, present := r.archive.SegmentAt(at)
		if !present {
			continue
		}
		if f, err := r.archive.OpenSegment(segment, reader.Pread); err == nil {
			compressed := f.Compressed()
			if _ = f.Close(); compressed {
				return r.pagesInMemory / 2
			}
		}
	}
	return r.pagesInMemory
}

func (p *replayer) holdings(yield func(*holding) bool) {
	for tx := range p.tracker.All() {
		if !yield(&tx.Value.holding) {
			return
		}
	}
}

func (p *replayer) apply(b *replayBatch) error {
	records := b.records.List
	catchUp := func(before xlog.LSN) {
		for ; len(records) > 0 && records[0].LSN < before && p.err == nil; records = records[1:] {
			p.replayRecord(&records[0])
		}
	}
	p.tracker.Apply(&b.log, func(_ int, e *txn.Event) {
		if catchUp(e.LSN); e.Kind == txn.Gap {
			p.stretch = e.LSN
			p.pages.Forget()
		}
	})
	catchUp(endless)
	p.err = cmp.Or(p.err, p.pages.Err())
	return p.err
}

func (p *replayer) replayRecord(r *xlog.Record) {
	for ; len(p.renewals) > 0 && p.renewals[0] <= r.LSN; p.renewals = p.renewals[1:] {
		p.pages.Forget()
	}
	if p.lender != nil && p.lender.Start <= r.LSN {
		if p.stretch <= p.lender.Start {
			p.pages.Borrow(p.lender)
		}
		p.lender = nil
	}
	p.record = r
	p.pages.Apply(r)
}

func (p *replayer) mayBeSelected(xid xlog.XID) bool {
	_, found := slices.BinarySearch(p.xids, xid)
	return found || len(p.options.XIDs) == 0
}

func (p *replayer) keep(c *redo.Change) {
	r := p.record
	if r.XID == 0 || p.err != nil || !p.mayBeSelected(r.XID) {
		return
	}
	tx, file := &p.tracker.Open(r.XID).Value, p.sorter.indexOf(c.File)
	if c.Op == redo.Cancel {
		tx.cancel(position{file, c.OldTID}, r.LSN)
		return
	}
	p.entry = makeEntry(p.entry, r, file, c)
	p.err = p.spool.append(p.entry, &tx.holding)
}

func (p *replayer) end(e *txn.Ending[transaction]) {
	if e.Outcome != txn.Committed || e.Value.last.end == 0 {
		return
	}
	if p.err = cmp.Or(p.err, p.pages.Err(), p.ctx.Err()); p.err != nil {
		return
	}
	if tx := transactionOf(e, &p.checkpoints, p.stretch); p.options.covers(tx.Time) {
		p.err = p.sorter.commit(tx, e.Subxacts, &e.Value)
	}
}

// replayBatch is what the second pass keeps of a run of records.
type replayBatch struct {
	log     txn.Log
	records redo.Records

	follow map[xlog.Relation]bool // shared, and only read
	recent [32]answer             // by the low bits of the relfilenode
}

type answer struct {
	file     xlog.Relation
	followed bool
}

func (b *replayBatch) Size() int { return b.log.Size() + b.records.Size() }

func (b *replayBatch) Reset() {
	b.log.Reset()
	b.records.Reset()
}

func (b *replayBatch) Add(r *xlog.Record) error {
	_ = b.log.Add(r) // the first pass has reported any error
	if redo.ChangesFiles(r) || b.follows(r) {
		b.records.Add(r)
	}
	return nil
}

func (b *replayBatch) follows(r *xlog.Record) bool {
	for i := range r.Blocks {
		file := r.Blocks[i].Relation
		a := &b.recent[int(file.FileNode)%len(b.recent)]
		if a.file != file {
			*a = answer{file, b.follow[file]}
		}
		if a.followed {
			return true
		}
	}
	return false
}
