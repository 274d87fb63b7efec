package rmgr

import "github.com/walsift/walsift/xlog"

var heapOps = []opSpec{
	{0x00, "INSERT", always, payloadOf[HeapInsert]},
	{0x10, "DELETE", always, payloadOf[HeapDelete]},
	{0x20, "UPDATE", always, payloadOf[HeapUpdate]},
	{0x30, "TRUNCATE", always, payloadOf[HeapTruncate]},
	{0x40, "HOT_UPDATE", always, payloadOf[HeapUpdate]},
	{0x50, "HEAP_CONFIRM", always, payloadOf[HeapConfirm]},
	{0x60, "LOCK", always, payloadOf[HeapLock]},
	{0x70, "INPLACE", always, payloadOf[HeapInplace]},
	{0x80, "INSERT+INIT", always, payloadOf[HeapInsert]},
	{0xA0, "UPDATE+INIT", always, payloadOf[HeapUpdate]},
	{0xC0, "HOT_UPDATE+INIT", always, payloadOf[HeapUpdate]},
}

// HeapInsert adds a tuple to the page of block 0 (xl_heap_insert).
type HeapInsert struct {
	Offset uint16      `wal:"offset"`
	Flags  InsertFlags `wal:"flags"`
	Tuple  HeapTuple   `wal:"tuple" if:"p.Tuple.Data != nil"`
}

// InsertFlags are the flags of a [HeapInsert] or a [HeapMultiInsert] (XLH_INSERT_*).
type InsertFlags uint8

// The flags of an insert.
const (
	InsertAllVisibleCleared InsertFlags = 1 << iota // the page's bit in the visibility map is cleared
	InsertLastInMulti                               // this is the last record of one multi-insert
	InsertIsSpeculative                             // INSERT ... ON CONFLICT: a HeapConfirm or a HeapDelete follows
	InsertContainsNewTuple                          // the tuple is logged even beside a page image
	InsertOnToastRelation                           // from 14, and only with wal_level logical
	InsertAllFrozenSet                              // COPY FREEZE filled the page, from 14
)

func (p *HeapInsert) decode(c *cursor) {
	b := c.head(3)
	if p.Offset, p.Flags = le.Uint16(b), InsertFlags(b[2]); c.mode == readShown {
		return
	}
	if p.Tuple = (HeapTuple{}); c.enter(0) {
		p.Tuple.readRest(c)
	}
}

func (p *HeapInsert) text(w *textWriter) {
	if w.v < 16 {
		w.b = w.b.str("off ").u16(p.Offset).str(" flags 0x").hex2(uint8(p.Flags))
		return
	}
	w.b = w.b.str("off: ").u16(p.Offset).str(", flags: 0x").hex2(uint8(p.Flags))
}

// HeapDelete marks a tuple in block 0 as deleted (xl_heap_delete). OldTuple is
// logged only with wal_level logical, and only if the table has a replica identity.
type HeapDelete struct {
	Offset uint16 `wal:"offset"`
	Flags  uint8  `wal:"flags"` // DeleteIsSuper and its kin

	Xmax     xlog.XID  `wal:"xmax"`
	InfoBits InfoBits  `wal:"infobits"`
	OldTuple HeapTuple `wal:"old_tuple" if:"p.OldTuple.Data != nil"`
}

// The flags of a [HeapDelete] (XLH_DELETE_*).
const (
	DeleteAllVisibleCleared uint8 = 1 << iota // the page's bit in the visibility map is cleared
	DeleteContainsOldTuple                    // OldTuple is the whole row (REPLICA IDENTITY FULL)
	DeleteContainsOldKey                      // OldTuple has the key columns, and the others are null
	DeleteIsSuper                             // it cancels a speculative insert, and no row is lost
	DeleteIsPartitionMove                     // an UPDATE moves the row to another partition
	DeleteNoLogical                           // REPACK (CONCURRENTLY) repeats a delete in its new copy of the table, from 19
)

func (p *HeapDelete) decode(c *cursor) {
	p.Xmax, p.Offset, p.InfoBits, p.Flags = c.lockedTuple()
	if p.OldTuple = (HeapTuple{}); c.mode != readShown && p.Flags&(DeleteContainsOldTuple|DeleteContainsOldKey) != 0 {
		p.OldTuple.readRest(c)
	}
}

func (p *HeapDelete) text(w *textWriter) {
	if w.v < 16 {
		w.b = w.b.str("off ").u16(p.Offset).str(" flags 0x").hex2(p.Flags).str(" ").str(p.InfoBits.words())
		return
	}
	w.lockedTuple(p.Xmax, p.Offset, p.InfoBits, p.Flags)
}

// HeapUpdate replaces a tuple, HOT or not (xl_heap_update). The new version is
// in block 0. The old one is in block 1 or, without one, on the same page.
// OldTuple is logged as for a [HeapDelete], but a key only if it changed or is
// stored out of line.
//
// REPACK (CONCURRENTLY) repeats other transactions' updates in its new copy of a table. No
// flag says so. But its transaction logs [OpCommandInvalidations], which shows that logical
// decoding is on, and then any other update of a user's table has UpdateContainsNewTuple.
type HeapUpdate struct {
	OldOffset uint16      `wal:"old_offset"`
	NewOffset uint16      `wal:"new_offset"`
	Flags     UpdateFlags `wal:"flags"`

	// The new version's columns are the first Prefix bytes of the old one's,
	// those in Tuple, and the last Suffix bytes of the old one's.
	Prefix uint16    `wal:"prefix_length,omitzero"`
	Suffix uint16    `wal:"suffix_length,omitzero"`
	Tuple  HeapTuple `wal:"tuple" if:"p.Tuple.Data != nil"`

	OldXmax     xlog.XID  `wal:"old_xmax"`
	NewXmax     xlog.XID  `wal:"new_xmax"`
	OldInfoBits InfoBits  `wal:"old_infobits"`
	OldTuple    HeapTuple `wal:"old_tuple" if:"p.OldTuple.Data != nil"`
}

// UpdateFlags are the flags of a [HeapUpdate] (XLH_UPDATE_*).
type UpdateFlags uint8

// The flags of an update.
const (
	UpdateOldAllVisibleCleared UpdateFlags = 1 << iota // the old page's bit in the visibility map is cleared
	UpdateNewAllVisibleCleared                         // the new page's is
	UpdateContainsOldTuple                             // OldTuple is the whole row (REPLICA IDENTITY FULL)
	UpdateContainsOldKey                               // OldTuple has the key columns, and the others are null
	UpdateContainsNewTuple                             // Tuple is logged even beside a page image
	UpdatePrefixFromOld                                // Prefix is not zero
	UpdateSuffixFromOld                                // Suffix is not zero
)

func (p *HeapUpdate) decode(c *cursor) {
	b := (*[14]byte)(c.head(14))
	p.OldXmax, p.OldOffset, p.OldInfoBits, p.Flags = xlog.XID(le.Uint32(b[:])), le.Uint16(b[4:]), InfoBits(b[6]), UpdateFlags(b[7])
	p.NewXmax, p.NewOffset = xlog.XID(le.Uint32(b[8:])), le.Uint16(b[12:])
	if c.mode != readShown {
		p.readTuples(c)
	}
}

func (p *HeapUpdate) readTuples(c *cursor) {
	p.Prefix, p.Suffix, p.Tuple, p.OldTuple = 0, 0, HeapTuple{}, HeapTuple{}
	if p.Flags&(UpdateContainsOldTuple|UpdateContainsOldKey) != 0 {
		p.OldTuple.readRest(c)
	}
	if !c.enter(0) {
		return
	}
	if p.Flags&UpdatePrefixFromOld != 0 {
		p.Prefix = c.u16()
	}
	if p.Flags&UpdateSuffixFromOld != 0 {
		p.Suffix = c.u16()
	}
	p.Tuple.readRest(c)
}

// text would lose the inlining of its own calls if it were inlined itself.
//
//go:noinline
func (p *HeapUpdate) text(w *textWriter) {
	if w.v < 16 {
		w.b = w.b.str("off ").u16(p.OldOffset).str(" xmax ").xid(p.OldXmax).str(" flags 0x").hex2(uint8(p.Flags)).str(" ").
			str(p.OldInfoBits.words()).str("; new off ").u16(p.NewOffset).str(" xmax ").xid(p.NewXmax)
		return
	}
	l := w.b.str("old_xmax: ").recentXID(&w.xids, p.OldXmax).str(", old_off: ").u16(p.OldOffset).str(", old_infobits: ")
	if p.OldInfoBits == 0 {
		l = l.str("[], flags: 0x")
	} else {
		l = l.str("[").str(p.OldInfoBits.list()).str("], flags: 0x")
	}
	w.b = l.hex2(uint8(p.Flags)).str(", new_xmax: ").count(int(p.NewXmax)).str(", new_off: ").u16(p.NewOffset)
}

// HeapTruncate is TRUNCATE, logged only for logical decoding (xl_heap_truncate).
type HeapTruncate struct {
	Database         xlog.OID   `wal:"database"`
	Relations        []xlog.OID `wal:"relation_oids"` // OIDs, not relfilenodes
	Cascade          bool       `wal:"cascade"`
	RestartSequences bool       `wal:"restart_sequences"`
}

func (p *HeapTruncate) decode(c *cursor) {
	p.Database = c.oid()
	n, flags := c.u32(), c.u8()
	p.Cascade, p.RestartSequences = flags&1 != 0, flags&2 != 0
	c.align(4)
	p.Relations = appendIDs(p.Relations[:0], c, n)
}

func (p *HeapTruncate) text(w *textWriter) {
	if w.v < 16 {
		w.when(p.Cascade, "cascade ").when(p.RestartSequences, "restart_seqs ")
		writeEach(w.str("nrelids ").count(len(p.Relations)).str(" relids"), p.Relations)
		return
	}
	w.str("flags: [").when(p.Cascade, "CASCADE, ").when(p.RestartSequences, "RESTART_SEQS, ").closeList()
	writeArray(w.str(", nrelids: ").count(len(p.Relations)).str(", relids:"), p.Relations)
}

// HeapConfirm completes the speculative insert of INSERT ... ON CONFLICT (xl_heap_confirm).
type HeapConfirm struct {
	Offset uint16 `wal:"offset"`
}

func (p *HeapConfirm) decode(c *cursor)   { p.Offset = c.u16() }
func (p *HeapConfirm) text(w *textWriter) { w.key("off ", "off: ").u16(p.Offset) }

// HeapLock locks a row (xl_heap_lock), or a later version of it (xl_heap_lock_updated).
type HeapLock struct {
	Xmax     xlog.XID  `wal:"xmax"`
	Offset   uint16    `wal:"offset"`
	InfoBits InfoBits  `wal:"infobits"`
	Flags    LockFlags `wal:"flags"`
	Updated  bool      // the record is LOCK_UPDATED
}

// LockFlags are the flags of a [HeapLock] (XLH_LOCK_*).
type LockFlags uint8

// LockAllFrozenCleared says that the page's all-frozen bit in the visibility map is cleared.
const LockAllFrozenCleared LockFlags = 1

func (p *HeapLock) decode(c *cursor) {
	xmax, offset, bits, flags := c.lockedTuple()
	*p = HeapLock{xmax, offset, bits, LockFlags(flags), c.r.Rmgr == xlog.RmgrHeap2}
}

func (p *HeapLock) text(w *textWriter) {
	if w.v < 16 {
		w.str("off ").u16(p.Offset).either(p.Updated, ": xmax ", ": xid ").xid(p.Xmax)
		w.str(": flags 0x").hex2(uint8(p.Flags)).char(' ').str(p.InfoBits.words())
		return
	}
	w.lockedTuple(p.Xmax, p.Offset, p.InfoBits, uint8(p.Flags))
}

// HeapInplace overwrites a catalog row in block 0, making no new version (xl_heap_inplace).
type HeapInplace struct {
	Offset  uint16 `wal:"offset"`
	Columns []byte `wal:"length,len" if:"p.Columns != nil"` // the tuple from t_hoff on; nil if an image stands in

	Invalidations InvalidationSet `wal:",inline" if:"w.v >= 18"` // from 18
}

func (p *HeapInplace) decode(c *cursor) {
	*p = HeapInplace{Offset: c.u16(), Invalidations: InvalidationSet{Messages: p.Invalidations.Messages[:0]}}
	if c.v >= 18 {
		c.align(4)
		p.Invalidations.decode(c)
	}
	if c.enter(0) {
		p.Columns = c.rest()
	}
}

func (p *HeapInplace) text(w *textWriter) {
	p.Invalidations.text(w.key("off ", "off: ").u16(p.Offset))
}

// InfoBits says how a tuple's xmax holds it (XLHL_*).
type InfoBits uint8

// The bits that a delete, an update or a lock sets in the old tuple's header.
const (
	InfoXmaxIsMulti    InfoBits = 1 << iota // xmax is a multixact, not a transaction
	InfoXmaxLockOnly                        // the row is locked, not deleted
	InfoXmaxExclLock                        // the lock is exclusive
	InfoXmaxKeyShrLock                      // the lock is FOR KEY SHARE; with the bit before, FOR SHARE
	InfoKeysUpdated                         // the row is deleted, or a key column changes
)

// infoTexts holds the names of each set of bits: as words through 15, as a list from 16.
var infoTexts = func() (t [32]struct{ words, list string }) {
	for bit, name := range [...]string{"IS_MULTI", "LOCK_ONLY", "EXCL_LOCK", "KEYSHR_LOCK", "KEYS_UPDATED"} {
		for lower, before := range t[:1<<bit] {
			if lower != 0 {
				before.list += ", "
			}
			t[1<<bit|lower].words, t[1<<bit|lower].list = before.words+name+" ", before.list+name
		}
	}
	return t
}()

func (b InfoBits) words() string { return infoTexts[b&31].words }
func (b InfoBits) list() string  { return infoTexts[b&31].list }

// lockedTuple reads the fields that open a delete and a lock.
func (c *cursor) lockedTuple() (xmax xlog.XID, offset uint16, bits InfoBits, flags uint8) {
	b := (*[8]byte)(c.head(8))
	return xlog.XID(le.Uint32(b[:])), le.Uint16(b[4:]), InfoBits(b[6]), b[7]
}

// lockedTuple appends what deletes and locks print from 16.
func (w *textWriter) lockedTuple(xmax xlog.XID, offset uint16, bits InfoBits, flags uint8) {
	w.b = w.b.str("xmax: ").xid(xmax).str(", off: ").u16(offset).
		str(", infobits: [").str(bits.list()).str("], flags: 0x").hex2(flags)
}
