package rmgr

import "github.com/walsift/walsift/xlog"

var xlogOps = []opSpec{
	{0x00, "CHECKPOINT_SHUTDOWN", always, payloadOf[Checkpoint]},
	{0x10, "CHECKPOINT_ONLINE", always, payloadOf[Checkpoint]},
	{0x20, "NOOP", always, payloadOf[empty]},
	{0x30, "NEXTOID", always, payloadOf[nextOID]},
	{0x40, "SWITCH", always, payloadOf[empty]},
	{0x50, "BACKUP_END", always, payloadOf[BackupEnd]},
	{0x60, "PARAMETER_CHANGE", always, payloadOf[ParameterChange]},
	{0x70, "RESTORE_POINT", always, payloadOf[RestorePoint]},
	{0x80, "FPW_CHANGE", always, payloadOf[fpwChange]},
	{0x90, "END_OF_RECOVERY", always, payloadOf[EndOfRecovery]},
	{0xA0, "FPI_FOR_HINT", always, payloadOf[empty]},
	{0xB0, "FPI", always, payloadOf[empty]},
	{0xC0, "ASSIGN_LSN", from(19), payloadOf[empty]},
	{0xD0, "OVERWRITE_CONTRECORD", always, payloadOf[overwriteContrecord]},
	{0xE0, "CHECKPOINT_REDO", from(17), payloadOf[CheckpointRedo]},
	{0xF0, "LOGICAL_DECODING_STATUS_CHANGE", from(19), payloadOf[logicalDecodingChange]},
}

// WALLevel is a value of the setting wal_level.
type WALLevel uint32

// The values of wal_level.
const (
	WALLevelMinimal WALLevel = iota
	WALLevelReplica
	WALLevelLogical
)

func (l WALLevel) String() string {
	return nameOf(l, "?", "minimal", "replica", "logical")
}

// nameOf returns the name of an enumeration's value, or other if it has none.
func nameOf[T ~uint8 | ~uint32](value T, other string, names ...string) string {
	if uint64(value) < uint64(len(names)) {
		return names[value]
	}
	return other
}

// MultiXactID identifies a set of transactions that lock one row (MultiXactId).
type MultiXactID uint32

// Checkpoint is a finished checkpoint, online or at shutdown (CheckPoint).
type Checkpoint struct {
	Redo xlog.LSN `wal:"redo_lsn"` // where recovery from this checkpoint starts

	Time                Timestamp     `wal:"time"` // when it began, to the second
	Shutdown            bool          `wal:"shutdown"`
	Timeline            xlog.Timeline `wal:"timeline"`
	PrevTimeline        xlog.Timeline `wal:"prev_timeline"`
	FullPageWrites      bool          `wal:"full_page_writes"`
	WALLevel            WALLevel      `wal:"wal_level" if:"w.v >= 17"`        // from 17; zero before, whatever the setting was
	LogicalDecoding     bool          `wal:"logical_decoding" if:"w.v >= 19"` // from 19, where a logical slot turns it on
	NextXID             FullXID       `wal:"next_full_xid"`
	NextOID             xlog.OID      `wal:"next_oid"`
	NextMulti           MultiXactID   `wal:"next_multixact"`
	NextMultiOffset     uint64        `wal:"next_multixact_offset,number"`
	OldestXID           xlog.XID      `wal:"oldest_xid"`
	OldestXIDDatabase   xlog.OID      `wal:"oldest_xid_database"`
	OldestMulti         MultiXactID   `wal:"oldest_multixact"`
	OldestMultiDatabase xlog.OID      `wal:"oldest_multixact_database"`
	OldestCommitTs      xlog.XID      `wal:"oldest_commit_ts_xid"`
	NewestCommitTs      xlog.XID      `wal:"newest_commit_ts_xid"`
	OldestRunning       xlog.XID      `wal:"oldest_running_xid"`
}

func (p *Checkpoint) decode(c *cursor) {
	*p = Checkpoint{
		Shutdown: c.op() == 0x00, Redo: c.lsn(),
		Timeline: xlog.Timeline(c.u32()), PrevTimeline: xlog.Timeline(c.u32()), FullPageWrites: c.bool(),
	}
	if c.v >= 17 {
		c.align(4)
		p.WALLevel = WALLevel(c.u32())
	}
	p.LogicalDecoding = c.v >= 19 && c.bool()
	c.align(8)
	p.NextXID, p.NextOID, p.NextMulti, p.NextMultiOffset = c.fullXID(), c.oid(), MultiXactID(c.u32()), c.memberOffset()
	p.OldestXID, p.OldestXIDDatabase, p.OldestMulti, p.OldestMultiDatabase = c.xid(), c.oid(), MultiXactID(c.u32()), c.oid()
	c.align(8)
	p.Time = Timestamp(c.u64()-epoch) * 1e6 // Alone in WAL, this one is in Unix seconds.
	p.OldestCommitTs, p.NewestCommitTs, p.OldestRunning = c.xid(), c.xid(), c.xid()
}

func (p *Checkpoint) text(w *textWriter) {
	w.str("redo ").lsn(p.Redo).str("; tli ").u32(uint32(p.Timeline)).str("; prev tli ").u32(uint32(p.PrevTimeline))
	w.str("; fpw ").either(p.FullPageWrites, "true", "false")
	if w.v >= 17 {
		w.str("; wal_level ").str(p.WALLevel.String())
	}
	if w.v >= 19 {
		w.str("; logical decoding ").either(p.LogicalDecoding, "true", "false")
	}
	w.str("; xid ").fullXID(p.NextXID).str("; oid ").oid(p.NextOID)
	w.str("; multi ").u32(uint32(p.NextMulti)).str("; offset ").u64(p.NextMultiOffset)
	w.str("; oldest xid ").xid(p.OldestXID).str(" in DB ").oid(p.OldestXIDDatabase)
	w.str("; oldest multi ").u32(uint32(p.OldestMulti)).str(" in DB ").oid(p.OldestMultiDatabase)
	w.str("; oldest/newest commit timestamp xid: ").xid(p.OldestCommitTs).char('/').xid(p.NewestCommitTs)
	w.str("; oldest running xid ").xid(p.OldestRunning).either(p.Shutdown, "; shutdown", "; online")
}

// CheckpointRedo marks where an online checkpoint began, from 17.
type CheckpointRedo struct {
	WALLevel WALLevel `wal:"wal_level"`
}

func (p *CheckpointRedo) decode(c *cursor)   { p.WALLevel = WALLevel(c.u32()) }
func (p *CheckpointRedo) text(w *textWriter) { w.str("wal_level ").str(p.WALLevel.String()) }

// nextOID reserves a batch of OIDs.
type nextOID struct {
	next xlog.OID `wal:"next_oid"`
}

func (p *nextOID) decode(c *cursor)   { p.next = c.oid() }
func (p *nextOID) text(w *textWriter) { w.oid(p.next) }

// BackupEnd ends the base backup that began at Start.
type BackupEnd struct {
	Start xlog.LSN `wal:"start_lsn"`
}

func (p *BackupEnd) decode(c *cursor)   { p.Start = c.lsn() }
func (p *BackupEnd) text(w *textWriter) { w.lsn(p.Start) }

// ParameterChange gives the settings that a standby must match (xl_parameter_change).
type ParameterChange struct {
	MaxConnections          int32    `wal:"max_connections"`
	MaxWorkerProcesses      int32    `wal:"max_worker_processes"`
	MaxWALSenders           int32    `wal:"max_wal_senders"`
	MaxPreparedTransactions int32    `wal:"max_prepared_transactions"`
	MaxLocksPerTransaction  int32    `wal:"max_locks_per_transaction"`
	WALLevel                WALLevel `wal:"wal_level"`
	WALLogHints             bool     `wal:"wal_log_hints"`
	TrackCommitTimestamp    bool     `wal:"track_commit_timestamp"`
}

func (p *ParameterChange) decode(c *cursor) {
	*p = ParameterChange{c.i32(), c.i32(), c.i32(), c.i32(), c.i32(), WALLevel(c.u32()), c.bool(), c.bool()}
}

func (p *ParameterChange) text(w *textWriter) {
	w.str("max_connections=").i32(p.MaxConnections).str(" max_worker_processes=").i32(p.MaxWorkerProcesses)
	w.str(" max_wal_senders=").i32(p.MaxWALSenders).str(" max_prepared_xacts=").i32(p.MaxPreparedTransactions)
	w.str(" max_locks_per_xact=").i32(p.MaxLocksPerTransaction).str(" wal_level=").str(p.WALLevel.String())
	w.str(" wal_log_hints=").either(p.WALLogHints, "on", "off")
	w.str(" track_commit_timestamp=").either(p.TrackCommitTimestamp, "on", "off")
}

// RestorePoint is a named target for recovery (xl_restore_point).
type RestorePoint struct {
	Time Timestamp `wal:"time"`
	Name []byte    `wal:"name,text"`
}

func (p *RestorePoint) decode(c *cursor)   { *p = RestorePoint{c.time(), c.userText(64)} }
func (p *RestorePoint) text(w *textWriter) { w.bytes(p.Name) }

// fpwChange is a change of the setting full_page_writes.
type fpwChange struct {
	on bool `wal:"full_page_writes"`
}

func (p *fpwChange) decode(c *cursor)   { p.on = c.bool() }
func (p *fpwChange) text(w *textWriter) { w.either(p.on, "true", "false") }

// logicalDecodingChange starts or stops the logging that logical decoding needs. From 19
// the first logical slot does so at wal_level replica.
type logicalDecodingChange struct {
	on bool `wal:"logical_decoding"`
}

func (p *logicalDecodingChange) decode(c *cursor)   { p.on = c.bool() }
func (p *logicalDecodingChange) text(w *textWriter) { w.either(p.on, "true", "false") }

// EndOfRecovery is a promotion to a new timeline (xl_end_of_recovery).
type EndOfRecovery struct {
	Time         Timestamp     `wal:"time"`
	Timeline     xlog.Timeline `wal:"timeline"`
	PrevTimeline xlog.Timeline `wal:"prev_timeline"`
	WALLevel     WALLevel      `wal:"wal_level" if:"w.v >= 17"` // from 17; zero before, whatever the setting was
}

func (p *EndOfRecovery) decode(c *cursor) {
	*p = EndOfRecovery{Time: c.time(), Timeline: xlog.Timeline(c.u32()), PrevTimeline: xlog.Timeline(c.u32())}
	if c.v >= 17 {
		p.WALLevel = WALLevel(c.u32())
	}
}

func (p *EndOfRecovery) text(w *textWriter) {
	w.str("tli ").u32(uint32(p.Timeline)).str("; prev tli ").u32(uint32(p.PrevTimeline)).str("; time ").time(p.Time)
	if w.v >= 17 {
		w.str("; wal_level ").str(p.WALLevel.String())
	}
}

// overwriteContrecord cancels a record that a crash cut short (xl_overwrite_contrecord).
type overwriteContrecord struct {
	overwritten xlog.LSN  `wal:"overwritten_lsn"`
	time        Timestamp `wal:"time"`
}

func (p *overwriteContrecord) decode(c *cursor) { *p = overwriteContrecord{c.lsn(), c.time()} }

func (p *overwriteContrecord) text(w *textWriter) {
	w.str("lsn ").lsn(p.overwritten).str("; time ").time(p.time)
}
