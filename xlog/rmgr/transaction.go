package rmgr

import "github.com/walsift/walsift/xlog"

var xactOps = []opSpec{
	{0x00, "COMMIT", always, payloadOf[TransactionEnd]},
	{0x10, "PREPARE", always, payloadOf[Prepare]},
	{0x20, "ABORT", always, payloadOf[TransactionEnd]},
	{0x30, "COMMIT_PREPARED", always, payloadOf[TransactionEnd]},
	{0x40, "ABORT_PREPARED", always, payloadOf[TransactionEnd]},
	{0x50, "ASSIGNMENT", always, payloadOf[Assignment]},
	{0x60, "INVALIDATION", from(14), payloadOf[CommandInvalidations]},
}

// xactHasInfo is the info bit of a commit or abort that has an xinfo word.
const xactHasInfo = 0x80

// FullXID is an XID with its epoch, which counts how often XIDs have wrapped
// around (FullTransactionId). SQL calls it xid8.
type FullXID uint64

// XID returns the identifier without its epoch.
func (x FullXID) XID() xlog.XID { return xlog.XID(x) }

// TransactionFlags are the flags of a [TransactionEnd] (xinfo).
type TransactionFlags uint32

// The flags of a commit or an abort. Those that begin with TransactionHas say
// which parts it has.
const (
	TransactionHasDatabase TransactionFlags = 1 << iota
	TransactionHasSubxacts
	TransactionHasDropped
	TransactionHasInvalidations
	TransactionHasPreparedXID
	TransactionHasOrigin
	TransactionHasExclusiveLocks // it held ACCESS EXCLUSIVE locks, which a standby now releases
	TransactionHasGID
	TransactionHasDroppedStats // from 15

	TransactionApplyFeedback   TransactionFlags = 1 << 29 // synchronous_commit was remote_apply
	TransactionInitFileInvalid TransactionFlags = 1 << 30 // the relation cache's init file is removed
	TransactionForceSync       TransactionFlags = 1 << 31 // it was flushed whatever synchronous_commit said
)

// TransactionEnd is a commit or an abort, of a prepared transaction or a plain
// one (xl_xact_commit, xl_xact_abort).
type TransactionEnd struct {
	Committed   bool
	Time        Timestamp       `wal:"time"`
	PreparedXID xlog.XID        `wal:"prepared_xid,omitzero"` // the transaction that ends, if it was prepared
	Database    xlog.OID        `wal:"database,omitzero"`     // logged with wal_level logical, or with Invalidations
	Subxacts    []xlog.XID      `wal:"subxacts"`              // the subtransactions that end with it
	Dropped     []xlog.Relation `wal:"dropped_relations"`     // the storage that is now deleted

	Flags         TransactionFlags  `wal:"xinfo"`
	Tablespace    xlog.OID          `wal:"tablespace,omitzero"`
	GID           []byte            `wal:"gid,text" if:"p.GID != nil"` // of a prepared transaction, with wal_level logical
	DroppedStats  []StatsEntry      `wal:"dropped_stats"`
	Invalidations []Invalidation    `wal:"invalidations"`
	Origin        TransactionOrigin `wal:"origin" if:"p.Flags&TransactionHasOrigin != 0"`
}

func (p *TransactionEnd) decode(c *cursor) {
	op := c.op() &^ xactHasInfo
	p.Committed, p.Time = op == 0x00 || op == 0x30, c.time()
	p.Flags, p.Database, p.Tablespace, p.PreparedXID, p.GID, p.Origin = 0, 0, 0, 0, nil, TransactionOrigin{}
	p.Subxacts, p.Dropped, p.DroppedStats, p.Invalidations = p.Subxacts[:0], p.Dropped[:0], p.DroppedStats[:0], p.Invalidations[:0]
	if c.op()&xactHasInfo == 0 {
		return
	}
	p.Flags = TransactionFlags(c.u32())
	if p.Flags&TransactionHasDatabase != 0 {
		p.Database, p.Tablespace = c.oid(), c.oid()
	}
	if p.Flags&TransactionHasSubxacts != 0 {
		p.Subxacts = appendIDs(p.Subxacts, c, c.u32())
	}
	if p.Flags&TransactionHasDropped != 0 {
		p.Dropped = appendRelations(p.Dropped, c, c.u32())
	}
	if p.Flags&TransactionHasDroppedStats != 0 && c.v >= 15 {
		p.DroppedStats = appendStats(p.DroppedStats, c, c.u32())
	}
	if p.Flags&TransactionHasInvalidations != 0 && p.Committed {
		p.Invalidations = appendInvalidations(p.Invalidations, c, c.u32())
	}
	if p.Flags&TransactionHasPreparedXID != 0 {
		p.PreparedXID = c.xid()
		if p.Flags&TransactionHasGID != 0 {
			p.GID = c.userString()
		}
	}
	if p.Flags&TransactionHasOrigin != 0 {
		p.Origin = TransactionOrigin{c.r.Origin, c.lsn(), c.time()}
	}
}

func (p *TransactionEnd) text(w *textWriter) {
	if p.PreparedXID != 0 {
		w.xid(p.PreparedXID).str(": ")
	}
	w.time(p.Time)
	if p.Flags&^TransactionHasDatabase == 0 {
		return
	}
	w.paths("; rels:", p.Dropped).subxacts(p.Subxacts)
	hasOrigin := p.Flags&TransactionHasOrigin != 0
	if !p.Committed {
		if hasOrigin && w.v >= 15 {
			w.origin(p.Origin)
		}
		w.stats("; dropped stats:", p.DroppedStats)
		return
	}
	w.stats("; dropped stats:", p.DroppedStats)
	w.invalidations(p.Invalidations, p.Flags&TransactionInitFileInvalid != 0, p.Database, p.Tablespace)
	w.when(p.Flags&TransactionApplyFeedback != 0 && w.v >= 15, "; apply_feedback").when(p.Flags&TransactionForceSync != 0, "; sync")
	if hasOrigin {
		w.origin(p.Origin)
	}
}

// Prepare is PREPARE TRANSACTION (xl_xact_prepare). A [TransactionEnd] commits
// or aborts the transaction later, perhaps after a restart of the server.
type Prepare struct {
	XID             xlog.XID          `wal:"prepared_xid"`
	Time            Timestamp         `wal:"time"`
	Database        xlog.OID          `wal:"database"`
	Subxacts        []xlog.XID        `wal:"subxacts"`
	Owner           xlog.OID          `wal:"owner"`
	GID             []byte            `wal:"gid,text"`
	DroppedOnCommit []xlog.Relation   `wal:"commit_dropped_relations"`
	DroppedOnAbort  []xlog.Relation   `wal:"abort_dropped_relations"`
	StatsOnCommit   []StatsEntry      `wal:"commit_dropped_stats"`
	StatsOnAbort    []StatsEntry      `wal:"abort_dropped_stats"`
	Invalidations   []Invalidation    `wal:"invalidations"`
	InitFileInvalid bool              `wal:"relcache_init_file_invalid"`
	Origin          TransactionOrigin `wal:"origin" if:"p.Origin.Node != 0"`
}

func (p *Prepare) decode(c *cursor) {
	c.u64() // the state file's magic number and length
	p.XID, p.Database, p.Time, p.Owner = c.xid(), c.oid(), c.time(), c.oid()
	subxacts, commitRelations, abortRelations := c.u32(), c.u32(), c.u32()
	var commitStats, abortStats uint32
	if c.v >= 15 {
		commitStats, abortStats = c.u32(), c.u32()
	}
	invalidations := c.u32()
	p.InitFileInvalid = c.bool()
	c.pad(1)
	gidLength := c.u16()
	p.Origin = TransactionOrigin{c.r.Origin, c.lsn(), c.time()}

	p.GID = c.userText(int(gidLength))
	c.align(8)
	p.Subxacts = appendIDs(p.Subxacts[:0], c, subxacts)
	c.align(8)
	p.DroppedOnCommit = appendRelations(p.DroppedOnCommit[:0], c, commitRelations)
	c.align(8)
	p.DroppedOnAbort = appendRelations(p.DroppedOnAbort[:0], c, abortRelations)
	c.align(8)
	p.StatsOnCommit = appendStats(p.StatsOnCommit[:0], c, commitStats)
	c.align(8)
	p.StatsOnAbort = appendStats(p.StatsOnAbort[:0], c, abortStats)
	c.align(8)
	p.Invalidations = appendInvalidations(p.Invalidations[:0], c, invalidations)
	// The transaction's locks follow, advisory keys among them.
}

func (p *Prepare) text(w *textWriter) {
	w.str("gid ").bytes(p.GID).str(": ").time(p.Time)
	w.paths("; rels(commit):", p.DroppedOnCommit).paths("; rels(abort):", p.DroppedOnAbort)
	w.stats("; commit dropped stats:", p.StatsOnCommit).stats("; abort dropped stats:", p.StatsOnAbort)
	w.subxacts(p.Subxacts).invalidations(p.Invalidations, p.InitFileInvalid, p.Database, 0)
	if p.Origin.Node != 0 && w.v >= 15 {
		w.origin(p.Origin)
	}
}

// Assignment tells a standby whose subtransactions some xids are (xl_xact_assignment).
type Assignment struct {
	Top      xlog.XID   `wal:"top_xid"`
	Subxacts []xlog.XID `wal:"subxacts"`
}

func (p *Assignment) decode(c *cursor) {
	p.Top = c.xid()
	p.Subxacts = appendIDs(p.Subxacts[:0], c, c.u32())
}

func (p *Assignment) text(w *textWriter) {
	writeEach(w.str("xtop ").xid(p.Top).str(": subxacts:"), p.Subxacts)
}

// CommandInvalidations is a command's invalidations, for logical decoding (xl_xact_invals).
type CommandInvalidations struct {
	Invalidations []Invalidation `wal:"invalidations"`
}

func (p *CommandInvalidations) decode(c *cursor) {
	p.Invalidations = appendInvalidations(p.Invalidations[:0], c, c.u32())
}

func (p *CommandInvalidations) text(w *textWriter) { w.invalidations(p.Invalidations, false, 0, 0) }

// TransactionOrigin says where a replicated transaction came from (xl_xact_origin).
type TransactionOrigin struct {
	Node xlog.Origin `wal:"node"`
	LSN  xlog.LSN    `wal:"lsn"`
	Time Timestamp   `wal:"time"`
}

func (w *textWriter) origin(o TransactionOrigin) {
	w.str("; origin: node ").u16(uint16(o.Node)).str(", lsn ").lsn(o.LSN).str(", at ").time(o.Time)
}

// StatsEntry names an entry of the cumulative statistics (xl_xact_stats_item).
type StatsEntry struct {
	Kind     int32    `wal:"kind"`
	Database xlog.OID `wal:"database"`
	Object   uint64   `wal:"object"` // an OID through 17
}

func appendStats(dst []StatsEntry, c *cursor, n uint32) []StatsEntry {
	for range fit(c, n, 12) {
		e := StatsEntry{c.i32(), c.oid(), uint64(c.u32())}
		if c.v >= 18 {
			e.Object |= uint64(c.u32()) << 32
		}
		dst = append(dst, e)
	}
	return dst
}

func (w *textWriter) stats(label string, entries []StatsEntry) *textWriter {
	w.when(len(entries) > 0, label)
	for _, e := range entries {
		w.char(' ').i32(e.Kind).char('/').oid(e.Database).char('/').u64(e.Object)
	}
	return w
}

func appendRelations(dst []xlog.Relation, c *cursor, n uint32) []xlog.Relation {
	for range fit(c, n, 12) {
		dst = append(dst, c.relation())
	}
	return dst
}

func (w *textWriter) paths(label string, relations []xlog.Relation) *textWriter {
	w.when(len(relations) > 0, label)
	for _, r := range relations {
		w.char(' ').path(r)
	}
	return w
}

func (w *textWriter) subxacts(xids []xlog.XID) *textWriter {
	writeEach(w.when(len(xids) > 0, "; subxacts:"), xids)
	return w
}
