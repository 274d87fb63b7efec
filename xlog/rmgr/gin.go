package rmgr

import "github.com/walsift/walsift/xlog"

var ginOps = []opSpec{
	{0x10, "CREATE_PTREE", always, payloadOf[ginCreateTree]},
	{0x20, "INSERT", always, payloadOf[ginInsert]},
	{0x30, "SPLIT", always, payloadOf[ginSplit]},
	{0x40, "VACUUM_PAGE", always, payloadOf[empty]},
	{0x50, "DELETE_PAGE", always, payloadOf[ginDeletePage]},
	{0x60, "UPDATE_META_PAGE", always, payloadOf[ginUpdateMeta]},
	{0x70, "INSERT_LISTPAGE", always, payloadOf[ginInsertListPage]},
	{0x80, "DELETE_LISTPAGE", always, payloadOf[ginDeleteListPages]},
	{0x90, "VACUUM_DATA_LEAF_PAGE", always, payloadOf[ginVacuumLeaf]},
}

// ginCreateTree moves a key's TIDs to a posting tree of their own (ginxlogCreatePostingTree).
type ginCreateTree struct {
	size uint32 `wal:"size"`
}

func (p *ginCreateTree) decode(c *cursor) { p.size = c.u32() }
func (*ginCreateTree) text(*textWriter)   {}

// ginPage is the kind of page that an insert or a split is on.
type ginPage struct {
	data bool `wal:"is_data"` // of a posting tree, not of the tree of keys
	leaf bool `wal:"is_leaf"`
}

func ginPageOf(flags uint16) ginPage { return ginPage{flags&1 != 0, flags&2 != 0} }

func (w *textWriter) ginPage(p ginPage) *textWriter {
	return w.str("isdata: ").flag(p.data).str(" isleaf: ").flag(p.leaf)
}

// ginImage says whether block 0 has a page image. pg_waldump then leaves out
// the block's data, even where there is some. Through 18 it says why.
type ginImage struct{ present, apply bool }

func ginImageOf(r *xlog.Record) ginImage {
	if b := r.Block(0); b != nil && b.HasImage {
		return ginImage{true, b.Image.Apply}
	}
	return ginImage{}
}

func (w *textWriter) ginImage(im ginImage) {
	if w.v < 19 {
		w.either(im.apply, " (full page image)", " (full page image, for WAL verification)")
	}
}

// noBlock stands where there is no page to link to (InvalidBlockNumber).
const noBlock = ^xlog.BlockNumber(0)

// ginLink appends a label and a block number, unless there is no such page.
func (w *textWriter) ginLink(label string, n xlog.BlockNumber) *textWriter {
	if n != noBlock {
		w.str(label).blockNumber(n)
	}
	return w
}

// ginInsert adds to a page a key, a downlink or TIDs (ginxlogInsert).
type ginInsert struct {
	page       ginPage          `wal:",inline"`
	leftChild  xlog.BlockNumber `wal:"left_child" if:"!p.page.leaf"`
	rightChild xlog.BlockNumber `wal:"right_child" if:"!p.page.leaf"`
	image      ginImage

	offset   uint16           `wal:"offset" if:"!p.image.present && !(p.page.data && p.page.leaf)"`
	replaces bool             `wal:"is_delete" if:"!p.image.present && !p.page.data"`
	child    xlog.BlockNumber `wal:"child" if:"!p.image.present && p.page.data && !p.page.leaf"`
	childKey xlog.TID         `wal:"child_tid" if:"!p.image.present && p.page.data && !p.page.leaf"`
	segments ginSegments      `wal:",inline"`
}

func (p *ginInsert) decode(c *cursor) {
	*p = ginInsert{page: ginPageOf(c.u16()), image: ginImageOf(c.r), segments: ginSegments{actions: p.segments.actions[:0]}}
	if !p.page.leaf {
		p.leftChild, p.rightChild = c.splitBlockNumber(), c.splitBlockNumber()
	}
	if p.image.present {
		return
	}
	c.require(0)
	switch {
	case !p.page.data:
		p.offset, p.replaces = c.u16(), c.bool()
	case p.page.leaf:
		p.segments.read(c)
	default:
		p.offset, p.child, p.childKey = c.u16(), c.splitBlockNumber(), c.tid()
	}
}

func (p *ginInsert) text(w *textWriter) {
	w.ginPage(p.page)
	if !p.page.leaf {
		w.str(" children: ").blockNumber(p.leftChild).char('/').blockNumber(p.rightChild)
	}
	switch {
	case p.image.present:
		w.ginImage(p.image)
	case !p.page.data:
		w.str(" isdelete: ").flag(p.replaces)
	case p.page.leaf:
		w.ginSegments(&p.segments)
	default:
		w.str(" pitem: ").blockNumber(p.child).char('-').tid(p.childKey)
	}
}

// ginSegments changes the compressed runs of TIDs on a posting tree's leaf
// (ginxlogRecompressDataLeaf).
type ginSegments struct {
	count   uint16
	actions []ginAction `wal:"segments"` // fewer than count if the last is unknown
}

type ginAction struct {
	segment uint8         `wal:"segment"`
	kind    ginActionKind `wal:"action"`
	items   uint16        `wal:"item_count" if:"p.kind == ginAddItems"`
}

type ginActionKind uint8

const (
	ginDeleteSegment ginActionKind = iota + 1
	ginInsertSegment
	ginReplaceSegment
	ginAddItems
)

func (k ginActionKind) String() string {
	return nameOf(k-1, "unknown", "delete", "insert", "replace", "add")
}

func (p *ginSegments) read(c *cursor) {
	const tidSize = 6
	p.count = c.u16()
	for i := uint16(0); i < p.count && !c.failed(); i++ {
		a := ginAction{segment: c.u8(), kind: ginActionKind(c.u8())}
		switch a.kind {
		case ginDeleteSegment:
		case ginInsertSegment, ginReplaceSegment:
			c.userData(tidSize)
			c.userData(int(c.u16()))
			c.align(2)
		case ginAddItems:
			a.items = c.u16()
			c.userData(int(a.items) * tidSize)
		default: // Its length is unknown too.
			p.actions = append(p.actions, a)
			return
		}
		p.actions = append(p.actions, a)
	}
}

func (w *textWriter) ginSegments(p *ginSegments) {
	w.char(' ').u16(p.count).str(" segments:")
	for _, a := range p.actions {
		w.char(' ').u8(a.segment)
		switch a.kind {
		case ginDeleteSegment, ginInsertSegment, ginReplaceSegment:
			w.str(" (").str(a.kind.String()).char(')')
		case ginAddItems:
			w.str(" (add ").u16(a.items).str(" items)")
		default:
			w.str(" unknown action ").u8(uint8(a.kind)).str(" ???")
		}
	}
}

// ginVacuumLeaf removes TIDs from a posting tree's leaf (ginxlogVacuumDataLeafPage).
type ginVacuumLeaf struct {
	image    ginImage
	segments ginSegments `wal:",inline"`
}

func (p *ginVacuumLeaf) decode(c *cursor) {
	*p = ginVacuumLeaf{ginImageOf(c.r), ginSegments{actions: p.segments.actions[:0]}}
	if !p.image.present {
		c.require(0)
		p.segments.read(c)
	}
}

func (p *ginVacuumLeaf) text(w *textWriter) {
	if p.image.present {
		w.ginImage(p.image)
		return
	}
	w.ginSegments(&p.segments)
}

// ginSplit divides a page in two (ginxlogSplit).
type ginSplit struct {
	relation   xlog.Relation    `wal:"relation"`
	right      xlog.BlockNumber `wal:"right"`
	leftChild  xlog.BlockNumber `wal:"left_child" if:"!p.page.leaf"`
	rightChild xlog.BlockNumber `wal:"right_child" if:"!p.page.leaf"`
	page       ginPage          `wal:",inline"`
	root       bool             `wal:"is_root"`
}

func (p *ginSplit) decode(c *cursor) {
	p.relation, p.right, p.leftChild, p.rightChild = c.relation(), c.blockNumber(), c.blockNumber(), c.blockNumber()
	flags := c.u16()
	p.page, p.root = ginPageOf(flags), flags&4 != 0
}

func (p *ginSplit) text(w *textWriter) {
	w.str("isrootsplit: ").flag(p.root).char(' ').ginPage(p.page)
	if w.v >= 19 && p.leftChild != noBlock {
		w.str(" children: ").blockNumber(p.leftChild).char('/').blockNumber(p.rightChild)
	}
}

// ginDeletePage takes an empty page out of a posting tree (ginxlogDeletePage).
type ginDeletePage struct {
	parentOffset uint16           `wal:"parent_offset"`
	right        xlog.BlockNumber `wal:"right"`
	xid          xlog.XID         `wal:"safe_xid"`
}

func (p *ginDeletePage) decode(c *cursor) {
	p.parentOffset = c.u16()
	c.align(4)
	p.right, p.xid = c.blockNumber(), c.xid()
}

func (*ginDeletePage) text(*textWriter) {}

// ginMeta is the contents of the metapage (GinMetaPageData).
type ginMeta struct {
	head          xlog.BlockNumber `wal:"pending_head"`
	tail          xlog.BlockNumber `wal:"pending_tail"`
	tailFree      uint32           `wal:"pending_tail_free_bytes"`
	pendingPages  uint32           `wal:"pending_pages"`
	pendingTuples int64            `wal:"pending_heap_tuples"`
	totalPages    uint32           `wal:"total_pages"`
	entryPages    uint32           `wal:"entry_pages"`
	dataPages     uint32           `wal:"data_pages"`
	entries       int64            `wal:"entries"`
	version       int32            `wal:"version"`
}

func (p *ginMeta) read(c *cursor) {
	c.align(8)
	p.head, p.tail, p.tailFree, p.pendingPages = c.blockNumber(), c.blockNumber(), c.u32(), c.u32()
	p.pendingTuples, p.totalPages, p.entryPages, p.dataPages = int64(c.u64()), c.u32(), c.u32(), c.u32()
	c.align(8)
	p.entries, p.version = int64(c.u64()), c.i32()
	c.align(8)
}

// ginUpdateMeta rewrites the metapage, and may add to the pending list (ginxlogUpdateMeta).
type ginUpdateMeta struct {
	relation xlog.Relation    `wal:"relation"`
	meta     ginMeta          `wal:"meta"`
	prevTail xlog.BlockNumber `wal:"prev_tail"`
	right    xlog.BlockNumber `wal:"right"`
	tuples   int32            `wal:"tuple_count"`
}

func (p *ginUpdateMeta) decode(c *cursor) {
	p.relation = c.relation()
	p.meta.read(c)
	p.prevTail, p.right, p.tuples = c.blockNumber(), c.blockNumber(), c.i32()
}

func (p *ginUpdateMeta) text(w *textWriter) {
	if w.v >= 19 {
		w.str("ntuples: ").i32(p.tuples).ginLink(" prevTail: ", p.prevTail).ginLink(" newRightlink: ", p.right)
	}
}

// ginInsertListPage adds a page to the pending list (ginxlogInsertListPage).
type ginInsertListPage struct {
	right  xlog.BlockNumber `wal:"right"`
	tuples int32            `wal:"tuple_count"`
}

func (p *ginInsertListPage) decode(c *cursor) { *p = ginInsertListPage{c.blockNumber(), c.i32()} }

func (p *ginInsertListPage) text(w *textWriter) {
	if w.v >= 19 {
		w.str("ntuples: ").i32(p.tuples).ginLink(" rightlink: ", p.right)
	}
}

// ginDeleteListPages removes pages from the pending list's head (ginxlogDeleteListPages).
type ginDeleteListPages struct {
	meta    ginMeta `wal:"meta"`
	deleted int32   `wal:"deleted_count"`
}

func (p *ginDeleteListPages) decode(c *cursor) {
	p.meta.read(c)
	p.deleted = c.i32()
}

func (p *ginDeleteListPages) text(w *textWriter) { w.str("ndeleted: ").i32(p.deleted) }
