package redo

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Pages holds the pages that are known. It must be closed.
type Pages struct {
	// OnChange, if set, is told of each row that a record changes. The Change and its
	// tuples are valid only during the call.
	OnChange func(*Change)
	// OnPage, if set, is told what each record did to each of its pages.
	OnPage func(*xlog.Block, Effect)
	// AnyOrder lets a page's tuples lie in another order than on the server, which makes pruning
	// faster. Each line pointer still has the server's tuple, and the free space is the same.
	AnyOrder bool

	cache cache
	loan  *loan // nil unless a base backup may be borrowed from

	record   *xlog.Record // the one being applied
	change   Change
	decoder  rmgr.Decoder
	restorer page.Restorer
	spare    heapPage
}

// Effect is what a record did to a page.
type Effect uint8

// The effects.
const (
	Skipped     Effect = iota // the page is not known
	Replayed                  // the record was applied to it
	Imaged                    // the record has an image of it
	Initialized               // the record starts it afresh
	Borrowed                  // it was taken from the base backup, and the record comes next
	Misfit                    // the record does not fit it or is malformed, so it is now unknown
	// MarkedVisible is Replayed, but the page has kept its LSN. A server with checksums
	// or wal_log_hints gave it that of the record.
	MarkedVisible
)

// New returns Pages that keep up to some number of pages in memory.
func New(inMemory int) *Pages {
	limit := max(inMemory, 2)
	return &Pages{cache: cache{files: map[xlog.Relation]*file{}, allowed: min(limit, firstFrames), limit: limit}}
}

// Plan has a forecast choose which pages are kept. Apply uses it up.
func (p *Pages) Plan(f *Forecast) { p.cache.forecast = f }

// Close removes the temporary file.
func (p *Pages) Close() error {
	p.endLoan()
	return p.cache.disk.Close()
}

// Err returns the first failure of the temporary file. Pages are unknown after one,
// but never wrong.
func (p *Pages) Err() error { return p.cache.err }

// Forget makes every page unknown, and ends the borrowing. A gap in the WAL calls for it.
func (p *Pages) Forget() {
	p.cache.dropAll()
	p.endLoan()
}

// Holds reports whether a page is known without borrowing it.
func (p *Pages) Holds(rel xlog.Relation, block xlog.BlockNumber) bool {
	at := *p.cache.placeOf(rel, block)
	return at != unseen && at != lost
}

// Page returns a page as it is now, or nil. It is valid until the next call.
func (p *Pages) Page(rel xlog.Relation, block xlog.BlockNumber) *page.Page {
	known, _ := p.find(p.cache.placeOf(rel, block), rel, block)
	return (*page.Page)(known)
}

func (p *Pages) find(at *place, rel xlog.Relation, block xlog.BlockNumber) (known *heapPage, borrowed bool) {
	if *at != unseen {
		return p.cache.get(at, keyOf(rel, block)), false
	}
	if p.loan == nil || !p.loan.read((*page.Page)(&p.spare), rel, block) {
		return nil, false
	}
	known = p.cache.put(at, keyOf(rel, block))
	*known = p.spare
	return known, true
}

// ChangesFiles reports whether a record may create, shorten or delete files. Apply
// must be given each such record, and each that refers to a page of interest.
func ChangesFiles(r *xlog.Record) bool {
	switch r.Rmgr {
	case xlog.RmgrStorage, xlog.RmgrDatabase:
		return true
	case xlog.RmgrTransaction:
		_, plain := rmgr.PlainCommit(r)
		return !plain
	}
	return false
}

// Apply replays the next record.
func (p *Pages) Apply(r *xlog.Record) {
	p.record = r
	if r.Rmgr == xlog.RmgrHeap || r.Rmgr == xlog.RmgrHeap2 {
		if p.applyHeap(r); p.cache.forecast != nil {
			p.cache.forecast.pass(r)
		}
		return
	}
	p.takeImages(r)
	if ChangesFiles(r) {
		p.applyToFiles(r)
	}
}

// takeImages is for a record that cannot be replayed. Its pages are lost unless it has their images.
func (p *Pages) takeImages(r *xlog.Record) {
	for i := range r.Blocks {
		v := p.visit(&r.Blocks[i])
		p.leave(&v, false)
	}
}

func (p *Pages) applyToFiles(r *xlog.Record) {
	payload, err := p.decoder.Decode(r)
	if err != nil {
		p.Forget() // it may have been about any file
	}
	switch payload := payload.(type) {
	case *rmgr.TransactionEnd:
		for _, rel := range payload.Dropped {
			p.truncate(rel, 0)
		}
	case *rmgr.StorageCreate:
		if payload.Fork == xlog.MainFork {
			p.truncate(payload.Relation, 0)
		}
	case *rmgr.StorageTruncate:
		if payload.Forks&rmgr.TruncateMain != 0 {
			p.truncate(payload.Relation, payload.Blocks)
		}
	case *rmgr.DatabaseCreate:
		p.removeDirectory(payload.Tablespace, payload.Database)
	case *rmgr.DatabaseDrop:
		for _, tablespace := range payload.Tablespaces {
			p.removeDirectory(tablespace, payload.Database)
		}
	}
}

func (p *Pages) truncate(rel xlog.Relation, blocks xlog.BlockNumber) {
	p.cache.dropFrom(rel, blocks)
	if p.loan != nil {
		p.loan.truncate(rel, blocks)
	}
}

func (p *Pages) removeDirectory(tablespace, database xlog.OID) {
	for rel := range p.cache.files {
		if rel.Tablespace == tablespace && rel.Database == database {
			p.cache.dropFrom(rel, 0)
		}
	}
	if p.loan != nil {
		p.loan.truncate(xlog.Relation{Tablespace: tablespace, Database: database}, 0)
	}
}

// visit is a record's use of one page.
type visit struct {
	block  *xlog.Block // nil if the record has no such page of a table
	at     *place
	page   *heapPage // nil if it is not known
	effect Effect
}

// replays reports whether the record is yet to be applied to the page. An image shows
// the page after its record.
func (v *visit) replays() bool { return v.effect == Replayed || v.effect == Initialized }

func (v *visit) tid(offset uint16) xlog.TID { return xlog.TID{Block: v.block.Number, Offset: offset} }

func (v *visit) tuple(offset uint16) tuple {
	if v.page == nil {
		return nil
	}
	return v.page.tuple(offset)
}

func isOfTable(b *xlog.Block) bool { return b != nil && b.Fork == xlog.MainFork }

func (p *Pages) visit(b *xlog.Block) (v visit) {
	if !isOfTable(b) {
		return v
	}
	v.block, v.at = b, p.cache.placeOf(b.Relation, b.Number)
	switch {
	case b.HasImage && b.Image.Apply:
		v.page, v.effect = p.cache.put(v.at, keyOf(b.Relation, b.Number)), Imaged
		image := (*page.Page)(v.page)
		if p.restorer.Restore(image, &b.Image) != nil || !image.IsHeap() {
			v.page, v.effect = nil, Misfit
		}
	case b.WillInit:
		v.page, v.effect = p.cache.put(v.at, keyOf(b.Relation, b.Number)), Initialized
		v.page.initialize()
	default:
		var borrowed bool
		if v.page, borrowed = p.find(v.at, b.Relation, b.Number); v.page != nil {
			v.effect = Replayed
		}
		if borrowed && p.OnPage != nil {
			p.OnPage(b, Borrowed)
		}
	}
	return v
}

// leave ends a visit. fits says whether the record could be applied, if it had to be.
func (p *Pages) leave(v *visit, fits bool) {
	if v.block == nil {
		return
	}
	if v.replays() && !fits {
		v.page, v.effect = nil, Misfit
	}
	if v.page != nil {
		v.page.setLSN(p.record.End)
	} else if v.effect == Misfit || p.loan != nil {
		p.cache.drop(v.at)
	}
	if p.OnPage != nil {
		p.OnPage(v.block, v.effect)
	}
}
