package xloggen

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

var le = binary.LittleEndian

// firstTime is when the made-up server starts.
var firstTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// The operations written, which have the same numbers from 13 to 19.
const (
	opCheckpointOnline = 0x10
	opNoop             = 0x20
	opSwitch           = 0x40
	opEndOfRecovery    = 0x90
	opOverwrite        = 0xD0
	opCheckpointRedo   = 0xE0 // from 17

	opCommitWithInfo = 0x80
	opAbortWithInfo  = 0xA0
	opAssignment     = 0x50
	opStandbyLock    = 0x00
	opRunningXacts   = 0x10
	opCreateFile     = 0x10
	opMessage        = 0x00
)

// The operations of Heap, Heap2 and Btree.
const (
	opInsert     = 0x00
	opDelete     = 0x10
	opTruncate   = 0x30
	opUpdate     = 0x20
	opHotUpdate  = 0x40
	opLock       = 0x60
	opInitPage   = 0x80
	opPrune      = 0x10 // CLEAN in 13, PRUNE to 16, then PRUNE_ON_ACCESS
	opInsertLeaf = 0x00
)

const (
	tablespace      xlog.OID = 1663
	database        xlog.OID = 5
	firstXID        xlog.XID = 1000
	walLevelLogical          = uint32(rmgr.WALLevelLogical)
	messagePrefix            = "bench"
)

// cluster is the state of the made-up server.
type cluster struct {
	timeline xlog.Timeline
	now      time.Duration // since firstTime
	nextXID  xlog.XID
	xid      xlog.XID // of the transaction that Message and the loads write; zero if there is none
	redo     xlog.LSN // of the latest checkpoint
	history  []byte   // the lines of the timeline's history file

	// What the Tx methods need.
	open      []*Tx // the top-level ones
	byXID     map[xlog.XID]*Tx
	usedFiles map[xlog.Relation]bool
	classes   []*heapFile // each database's pg_class
	decoder   rmgr.Decoder

	record xlog.Record // reused, as is main
	main   []byte
	text   []byte // random letters that payloads are cut from
}

func newCluster() cluster { return cluster{timeline: 1, nextXID: firstXID} }

// transaction returns the open transaction, after beginning one if need be.
func (c *cluster) transaction() xlog.XID {
	if c.xid == 0 {
		c.xid = c.assignXID()
	}
	return c.xid
}

func (c *cluster) assignXID() xlog.XID {
	xid := c.nextXID
	c.nextXID = max(xid+1, xlog.FirstNormalXID)
	return xid
}

// appendTime appends the present as a TimestampTz: microseconds since 2000.
func (c *cluster) appendTime(dst []byte) []byte {
	const year2000 = 946684800_000000
	return le.AppendUint64(dst, uint64(firstTime.UnixMicro()-year2000+c.now.Microseconds()))
}

// appendText appends n random letters.
func (g *Generator) appendText(dst []byte, n int) []byte {
	const poolSize = 64 << 10
	for len(g.text) < poolSize {
		g.text = append(g.text, 'a'+byte(g.random.Uint32()%26))
	}
	for n > 0 {
		part := g.text[g.random.Uint32()%poolSize:]
		part = part[:min(n, len(part))]
		dst, n = append(dst, part...), n-len(part)
	}
	return dst
}

// emit writes a record whose main data is in g.main's buffer.
func (g *Generator) emit(id xlog.RmgrID, info uint8, xid xlog.XID, main []byte, blocks ...xlog.Block) {
	r := &g.record
	r.Rmgr, r.Info, r.XID, r.Main, r.Blocks = id, info, xid, main, append(r.Blocks[:0], blocks...)
	g.main = main[:0]
	g.Append(r)
}

// Message writes a transactional logical message with a payload of size random
// letters. It is for filling WAL: it begins a transaction of its own if need be,
// which [Generator.Commit] ends. [Tx.Message] writes a chosen one.
func (g *Generator) Message(size int) {
	if size < 0 || size >= xlog.MaxSegmentSize {
		g.fail(fmt.Errorf("a message cannot have %d bytes", size))
		return
	}
	m := appendMessageHeader(g.main, database, messagePrefix, size)
	g.emit(xlog.RmgrLogicalMessage, opMessage, g.transaction(), g.appendText(m, size))
}

// appendMessageHeader appends all of a transactional message but its payload.
func appendMessageHeader(dst []byte, database xlog.OID, prefix string, size int) []byte {
	const transactional = 1
	dst = appendUint32s(dst, uint32(database), transactional)
	dst = le.AppendUint64(le.AppendUint64(dst, uint64(len(prefix)+1)), uint64(size))
	return append(append(dst, prefix...), 0)
}

// Commit moves the clock on by a millisecond, and commits the transaction of
// [Generator.Message], or an empty one.
func (g *Generator) Commit() {
	g.now += time.Millisecond
	g.commit()
}

func (g *Generator) commit() {
	m := le.AppendUint32(g.appendTime(g.main), uint32(rmgr.TransactionHasDatabase)) // as under wal_level logical
	m = le.AppendUint32(le.AppendUint32(m, uint32(database)), uint32(tablespace))
	g.emit(xlog.RmgrTransaction, opCommitWithInfo, g.transaction(), m)
	g.xid = 0
}

// Switch writes a switch record, which ends the segment.
func (g *Generator) Switch() { g.emit(xlog.RmgrXLOG, opSwitch, 0, g.main) }

// PadTo writes a NOOP record that ends at end, so that the next record starts
// there, or after the page header that is there. End must be a multiple of 8,
// and leave no room at all or enough for a record header.
func (g *Generator) PadTo(end xlog.LSN) {
	room := g.format.Capacity(g.Position(), end)
	switch {
	case room == 0 && g.format.Capacity(end, g.Position()) == 0:
		return
	case end%8 != 0, room < xlog.RecordHeaderSize, room >= xlog.MaxSegmentSize:
		g.fail(fmt.Errorf("no record can start at %v and end at %v", g.Position(), end))
		return
	}
	// The header of the main data takes nothing, two bytes or five.
	size := max(0, room-xlog.RecordHeaderSize-2)
	if size > math.MaxUint8 {
		size -= 3
	}
	g.emit(xlog.RmgrXLOG, opNoop, 0, append(g.main, make([]byte, size)...))
}

// Checkpoint writes the records of an online checkpoint. After it, the first
// change to each page carries an image of the page.
func (g *Generator) Checkpoint() {
	g.redo = g.Position()
	if g.format.Version >= 17 {
		g.emit(xlog.RmgrXLOG, opCheckpointRedo, 0, le.AppendUint32(g.main, walLevelLogical))
	}
	oldest := g.runningXacts()

	const fullPageWrites, nextOID, oldestXID = 1, 24576, 700
	m := appendUint32s(le.AppendUint64(g.main, uint64(g.redo)), uint32(g.timeline), uint32(g.timeline), fullPageWrites)
	m = le.AppendUint32(m, g.walLevel())
	// After the next xid come the next OID, multixact and offset, and then the oldest xid and
	// multixact with their databases.
	if g.format.Version >= 19 {
		const logicalDecoding = 1
		m = le.AppendUint64(appendUint32s(m, logicalDecoding, 0), uint64(g.nextXID))
		m = appendUint32s(le.AppendUint64(appendUint32s(m, nextOID, 1), 1), oldestXID, 1, 1, 1)
	} else {
		const padding = 0
		m = appendUint32s(le.AppendUint64(m, uint64(g.nextXID)), nextOID, 1, 0, oldestXID, 1, 1, 1, padding)
	}
	m = le.AppendUint64(m, uint64(firstTime.Add(g.now).Unix()))
	g.emit(xlog.RmgrXLOG, opCheckpointOnline, 0, appendUint32s(m, 0, 0, uint32(oldest), 0))
}

// walLevel is for the field that 17 added where there had been padding.
func (g *Generator) walLevel() uint32 {
	if g.format.Version < 17 {
		return 0
	}
	return walLevelLogical
}

// runningXacts writes a snapshot for standbys, and returns its oldest xid.
func (g *Generator) runningXacts() xlog.XID {
	top, subxacts := g.runningXIDs()
	oldest := slices.MinFunc(append(slices.Clip(top), g.nextXID), xlog.XID.Compare)
	m := appendUint32s(g.main, uint32(len(top)), uint32(len(subxacts)), 0, uint32(g.nextXID), uint32(oldest), uint32(oldest-1))
	g.emit(xlog.RmgrStandby, opRunningXacts, 0, appendXIDs(appendXIDs(m, top), subxacts))
	return oldest
}

func appendXIDs(dst []byte, xids []xlog.XID) []byte {
	for _, xid := range xids {
		dst = le.AppendUint32(dst, uint32(xid))
	}
	return dst
}

func appendRelation(dst []byte, r xlog.Relation) []byte {
	return appendUint32s(dst, uint32(r.Tablespace), uint32(r.Database), uint32(r.FileNode))
}

func appendUint32s(dst []byte, values ...uint32) []byte {
	for _, v := range values {
		dst = le.AppendUint32(dst, v)
	}
	return dst
}
