package xloggen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Tx is a transaction, or the part of one that follows a savepoint. Its methods write
// records as a server with wal_level logical does, less those about indexes and caches.
// Several transactions may be open at once, and their records then interleave as the
// calls do.
//
// What a server would refuse is an error, which [Generate] returns: using a Tx that has
// ended, or a row or a table that it cannot see. So is what a server would wait for,
// such as a row that another open transaction has deleted.
type Tx struct {
	g        *Generator
	xid      xlog.XID
	database xlog.OID
	state    txState

	parent    *Tx  // of a savepoint
	savepoint *Tx  // the one that is open in it
	announced bool // a record has named the top-level transaction of a savepoint

	// These include what released savepoints have done.
	subxacts         []xlog.XID
	created, dropped []xlog.Relation
	undo             []func() // puts tables back as they were
}

type txState uint8

const (
	txOpen      txState = iota
	txCommitted         // or, of a savepoint, released
	txAborted
)

// Begin starts a transaction in a database, with the next xid. Like the server's BEGIN,
// it writes nothing.
func (g *Generator) Begin(database xlog.OID) *Tx {
	tx := g.newTx(database, nil)
	g.open = append(g.open, tx)
	return tx
}

// SetNextXID chooses the xid of the next transaction or savepoint. Later ones count on
// from there, and wrap around as a server's do. The first is 1000 by default.
func (g *Generator) SetNextXID(xid xlog.XID) {
	if xid < xlog.FirstNormalXID {
		g.fail(fmt.Errorf("no transaction can have the xid %d", xid))
		return
	}
	g.nextXID = xid
}

// SetTime sets the server's clock, to the microsecond. The next [Tx.Commit] or [Tx.Abort]
// has this time, and each of them then moves the clock on by a millisecond. The clock
// starts at the beginning of 2026 in UTC, and can be set within 200 years of that.
func (g *Generator) SetTime(t time.Time) {
	const limit = 200 * 365 * 24 * time.Hour
	now := t.Truncate(time.Microsecond).Sub(firstTime)
	if now.Abs() > limit {
		g.fail(fmt.Errorf("the clock cannot be set to %v, which is over 200 years from %d", t, firstTime.Year()))
		return
	}
	g.now = now
}

func (g *Generator) newTx(database xlog.OID, parent *Tx) *Tx {
	tx := &Tx{g: g, xid: g.assignXID(), database: database, parent: parent}
	if other := g.byXID[tx.xid]; other != nil && !other.rolledBack() && other.top().state == txOpen {
		g.fail(fmt.Errorf("transaction %d is already open", tx.xid))
	}
	if g.byXID == nil {
		g.byXID = map[xlog.XID]*Tx{}
	}
	g.byXID[tx.xid] = tx
	return tx
}

// runningXIDs lists the open transactions, and their savepoints that were not rolled back.
func (g *Generator) runningXIDs() (top, subxacts []xlog.XID) {
	if g.xid != 0 {
		top = append(top, g.xid)
	}
	for _, tx := range g.open {
		top, subxacts = append(top, tx.xid), append(subxacts, tx.subxacts...)
		for sub := tx.savepoint; sub != nil; sub = sub.savepoint {
			subxacts = append(append(subxacts, sub.xid), sub.subxacts...)
		}
	}
	return top, subxacts
}

// XID returns the xid of the transaction, or of the savepoint's subtransaction.
func (tx *Tx) XID() xlog.XID { return tx.xid }

// Savepoint starts a subtransaction, with the next xid. Its Commit is RELEASE SAVEPOINT,
// and its Abort is ROLLBACK TO SAVEPOINT. Until one of those, tx itself can only end.
func (tx *Tx) Savepoint() *Tx {
	sub := tx.g.newTx(tx.database, tx)
	if !tx.usable() {
		return sub
	}
	tx.savepoint = sub
	if tx.g.format.Version < 14 { // from 14, the subtransaction's first record names its top
		sub.announced = true
		sub.Append(&xlog.Record{Rmgr: xlog.RmgrTransaction, Info: opAssignment, Main: appendUint32s(nil, uint32(tx.top().xid), 1, uint32(sub.xid))})
	}
	return sub
}

// Message writes a transactional logical message, as pg_logical_emit_message does.
func (tx *Tx) Message(prefix string, payload []byte) {
	if strings.Contains(prefix, "\x00") {
		tx.g.fail(fmt.Errorf("the prefix %q of a message has a NUL in it", prefix))
	}
	main := append(appendMessageHeader(nil, tx.database, prefix, len(payload)), payload...)
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrLogicalMessage, Info: opMessage, Main: main})
}

// Append writes any other record as part of the transaction, and sets its XID. A payload
// that is too short for the record's type is an error, a [*rmgr.PayloadError]. To write
// such a record on purpose, use [Generator.Append].
func (tx *Tx) Append(r *xlog.Record) {
	if !tx.usable() {
		return
	}
	r.XID, r.TopXID = tx.xid, 0
	if tx.parent != nil && !tx.announced {
		r.TopXID, tx.announced = tx.top().xid, true
	}
	r.Version, r.LSN = tx.g.format.Version, tx.g.Position()
	tx.g.fail(tx.g.decoder.Check(r))
	tx.g.Append(r)
}

// Commit commits the transaction or releases the savepoint, along with any savepoint that
// is still open in it.
func (tx *Tx) Commit() {
	if !tx.releaseSavepoint() {
		return
	}
	if p := tx.parent; p != nil {
		p.subxacts = append(append(p.subxacts, tx.xid), tx.subxacts...)
		p.created, p.dropped, p.undo = append(p.created, tx.created...), append(p.dropped, tx.dropped...), append(p.undo, tx.undo...)
	} else {
		tx.writeEnd(opCommitWithInfo, tx.dropped)
	}
	tx.close(txCommitted)
}

// Abort rolls the transaction or the savepoint back. Its tables are then as they were
// before it, and the rows that it deleted can be changed again.
func (tx *Tx) Abort() {
	if !tx.releaseSavepoint() {
		return
	}
	tx.writeEnd(opAbortWithInfo, tx.created)
	for _, undo := range slices.Backward(tx.undo) {
		undo()
	}
	tx.close(txAborted)
}

func (tx *Tx) releaseSavepoint() (usable bool) {
	if tx.savepoint != nil {
		tx.savepoint.Commit()
	}
	return tx.usable()
}

func (tx *Tx) writeEnd(info uint8, deleted []xlog.Relation) {
	flags, parts := rmgr.TransactionHasDatabase, appendUint32s(nil, uint32(tx.database), uint32(tablespace))
	if len(tx.subxacts) > 0 {
		flags |= rmgr.TransactionHasSubxacts
		parts = appendXIDs(le.AppendUint32(parts, uint32(len(tx.subxacts))), tx.subxacts)
	}
	if len(deleted) > 0 {
		flags |= rmgr.TransactionHasDropped
		parts = le.AppendUint32(parts, uint32(len(deleted)))
		for _, file := range deleted {
			parts = appendRelation(parts, file)
		}
	}
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrTransaction, Info: info, Main: append(le.AppendUint32(tx.g.appendTime(nil), uint32(flags)), parts...)})
	tx.g.now += time.Millisecond
}

func (tx *Tx) close(state txState) {
	tx.state, tx.subxacts, tx.undo = state, nil, nil
	if tx.parent != nil {
		tx.parent.savepoint = nil
	} else {
		tx.g.open = slices.DeleteFunc(tx.g.open, func(other *Tx) bool { return other == tx })
	}
}

// usable reports whether the transaction may write, and fails the generator if not.
func (tx *Tx) usable() bool {
	switch {
	case tx.state != txOpen:
		tx.g.fail(fmt.Errorf("transaction %d has ended", tx.xid))
	case tx.savepoint != nil:
		tx.g.fail(fmt.Errorf("transaction %d cannot write while its savepoint %d is open", tx.xid, tx.savepoint.xid))
	}
	return tx.g.running()
}

func (tx *Tx) top() *Tx {
	for tx.parent != nil {
		tx = tx.parent
	}
	return tx
}

func (tx *Tx) rolledBack() bool {
	for ; tx != nil; tx = tx.parent {
		if tx.state == txAborted {
			return true
		}
	}
	return false
}

// sees reports whether what another transaction or savepoint did is visible to this one.
func (tx *Tx) sees(other *Tx) bool {
	return !other.rolledBack() && (other.top() == tx.top() || other.top().state == txCommitted)
}
