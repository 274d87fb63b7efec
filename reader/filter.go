package reader

import (
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Filter selects records by their headers, as pg_waldump's options do. A record
// must pass every test that is set; the zero Filter passes all.
type Filter struct {
	Rmgrs []xlog.RmgrID // the record's resource manager is any of these
	XID   *xlog.XID     // zero selects the records outside any transaction

	// These three must all hold for the same block reference.
	Relation *xlog.Relation
	Fork     *xlog.Fork
	Block    *xlog.BlockNumber

	WithImage bool // some block, not necessarily that one, has a full-page image

	// Func, if set, is the caller's own test. It is called from any goroutine.
	Func func(*xlog.Record) bool
}

func (f *Filter) passesAll() bool {
	testsHeader := len(f.Rmgrs) > 0 || f.XID != nil
	testsReferences := f.testsBlocks() || f.WithImage
	return !testsHeader && !testsReferences && f.Func == nil
}

func (f *Filter) testsBlocks() bool { return f.Relation != nil || f.Fork != nil || f.Block != nil }

// Match reports whether a record passes.
func (f *Filter) Match(r *xlog.Record) bool {
	if len(f.Rmgrs) > 0 && !slices.Contains(f.Rmgrs, r.Rmgr) {
		return false
	}
	if f.XID != nil && r.XID != *f.XID {
		return false
	}
	hasBlock, hasImage := !f.testsBlocks(), !f.WithImage
	for i := range r.Blocks {
		b := &r.Blocks[i]
		hasImage = hasImage || b.HasImage
		hasBlock = hasBlock || f.matchesBlock(b)
	}
	if !hasBlock || !hasImage {
		return false
	}
	return f.Func == nil || f.Func(r)
}

func (f *Filter) matchesBlock(b *xlog.Block) bool {
	switch {
	case f.Relation != nil && b.Relation != *f.Relation:
		return false
	case f.Fork != nil && b.Fork != *f.Fork:
		return false
	}
	return f.Block == nil || b.Number == *f.Block
}
