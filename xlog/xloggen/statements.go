package xloggen

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Table is a table whose rows a [Tx] can change. It has no indexes and no TOAST, and its
// replica identity is FULL, so each update and delete logs the whole old row.
type Table struct {
	oid     xlog.OID
	name    string // empty if the WAL has no row of pg_class for it
	writers []*Tx  // the top-level transactions that have used it and may be open
	tableState
}

// tableState is what TRUNCATE and DROP TABLE change, and a rollback restores.
type tableState struct {
	file     *heapFile
	classRow xlog.TID
	dropped  bool
	lockedBy *Tx // the last to create, truncate or drop it
}

// File returns the table's file, which changes when the table is truncated.
func (t *Table) File() xlog.Relation { return t.file.relation }

// Table returns an empty table that was created before the WAL starts, so that nothing
// in the WAL gives its name. Its OID is the file's relfilenode.
func (g *Generator) Table(file xlog.Relation) *Table {
	switch {
	case file.Tablespace == 0 || file.Database == 0 || file.FileNode < xlog.FirstUserOID:
		g.fail(fmt.Errorf("%v is not the file of a user's table, such as 1663/5/16384", file))
	case g.usedFiles[file]:
		g.fail(fmt.Errorf("the file %v is already in use", file))
	}
	return &Table{oid: file.FileNode, tableState: tableState{file: g.newHeapFile(file)}}
}

func (g *Generator) newHeapFile(file xlog.Relation) *heapFile {
	if g.usedFiles == nil {
		g.usedFiles = map[xlog.Relation]bool{}
	}
	g.usedFiles[file] = true
	return &heapFile{relation: file}
}

// CreateTable creates a table in the schema public. It logs the table's row in pg_class,
// from which a reader of the WAL can learn the name. Its OID is the file's relfilenode.
func (tx *Tx) CreateTable(name string, file xlog.Relation) *Table {
	if name == "" || len(name) >= nameSize || strings.Contains(name, "\x00") {
		tx.g.fail(fmt.Errorf("%q is not a name: it must have 1 to %d bytes, and no NUL", name, nameSize-1))
	}
	t := tx.g.Table(file)
	if !tx.canUse(t) {
		return t
	}
	tx.undo = append(tx.undo, func() { t.dropped = true })
	tx.lock(t)
	tx.createFile(file)
	t.name = name
	t.classRow = tx.g.pgClass(tx.database).insert(tx, t.classTuple(tx.g.format.Version))
	return t
}

// Insert adds a row, and returns its position.
func (tx *Tx) Insert(t *Table, values ...Value) xlog.TID {
	tuple, err := formTuple(values)
	if tx.g.fail(err); !tx.canUse(t) {
		return xlog.TID{}
	}
	return t.file.insert(tx, tuple)
}

// Update replaces the row at a position with a new version, and returns the position of
// that. It is never a HOT update.
func (tx *Tx) Update(t *Table, row xlog.TID, values ...Value) xlog.TID {
	tuple, err := formTuple(values)
	tx.g.fail(err)
	if !tx.canUse(t) {
		return xlog.TID{}
	}
	return tx.update(t.file, row, tuple)
}

// Delete deletes the row at a position.
func (tx *Tx) Delete(t *Table, row xlog.TID) {
	if tx.canUse(t) {
		tx.delete(t.file, row)
	}
}

// Truncate gives the table a new, empty file, with the next relfilenode that is free. The
// commit deletes the old file.
func (tx *Tx) Truncate(t *Table) {
	if !tx.canUse(t) {
		return
	}
	tx.lock(t)
	file := t.File()
	tx.dropped = append(tx.dropped, file)
	for tx.g.usedFiles[file] {
		file.FileNode = max(file.FileNode+1, xlog.FirstUserOID)
	}
	t.file = tx.g.newHeapFile(file)
	tx.createFile(file)
	if t.name != "" {
		t.classRow = tx.update(tx.g.pgClass(tx.database), t.classRow, t.classTuple(tx.g.format.Version))
	}
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrHeap, Info: opTruncate, Main: appendUint32s(nil, uint32(tx.database), 1, 0, uint32(t.oid))})
}

// Drop drops the table. The commit deletes its file.
func (tx *Tx) Drop(t *Table) {
	if !tx.canUse(t) {
		return
	}
	tx.lock(t)
	t.dropped, tx.dropped = true, append(tx.dropped, t.File())
	if t.name != "" {
		tx.delete(tx.g.pgClass(tx.database), t.classRow)
	}
}

func (tx *Tx) update(f *heapFile, row xlog.TID, tuple rmgr.HeapTuple) xlog.TID {
	old, err := f.changeable(row, tx)
	if tx.g.fail(err); !tx.g.running() {
		return xlog.TID{}
	}
	return f.update(tx, old, tuple)
}

func (tx *Tx) delete(f *heapFile, row xlog.TID) {
	old, err := f.changeable(row, tx)
	if tx.g.fail(err); tx.g.running() {
		f.delete(tx, old)
	}
}

// canUse reports whether the transaction may change a table, and fails the generator if not.
func (tx *Tx) canUse(t *Table) bool {
	switch {
	case t == nil || t.file == nil:
		tx.g.fail(errors.New("a Table must come from Generator.Table or Tx.CreateTable"))
	case t.File().Database != tx.database:
		tx.g.fail(fmt.Errorf("transaction %d is in database %d, and cannot change %v", tx.xid, tx.database, t.File()))
	case t.lockedBy != nil && !tx.sees(t.lockedBy):
		tx.g.fail(fmt.Errorf("the table %v is locked by transaction %d", t.File(), t.lockedBy.xid))
	case t.dropped:
		tx.g.fail(fmt.Errorf("the table %v does not exist any more", t.File()))
	case !slices.Contains(t.writers, tx.top()):
		t.writers = append(slices.DeleteFunc(t.writers, func(w *Tx) bool { return w.state != txOpen }), tx.top())
	}
	return tx.usable()
}

// lock takes an ACCESS EXCLUSIVE lock, and saves the table's state for a rollback.
func (tx *Tx) lock(t *Table) {
	for _, w := range t.writers {
		if w.state == txOpen && w != tx.top() {
			tx.g.fail(fmt.Errorf("the table %v is in use by transaction %d", t.File(), w.xid))
		}
	}
	before := t.tableState
	t.lockedBy, tx.undo = tx, append(tx.undo, func() { t.tableState = before })
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrStandby, Info: opStandbyLock, Main: appendUint32s(nil, 1, uint32(tx.xid), uint32(tx.database), uint32(t.oid))})
}

func (tx *Tx) createFile(file xlog.Relation) {
	const changesFiles = 0x01 // XLR_SPECIAL_REL_UPDATE
	tx.created = append(tx.created, file)
	tx.Append(&xlog.Record{Rmgr: xlog.RmgrStorage, Info: opCreateFile | changesFiles, Main: le.AppendUint32(appendRelation(nil, file), uint32(xlog.MainFork))})
}

const nameSize = 64 // NAMEDATALEN

// pgClass returns a database's pg_class, which has rows only for the tables created here.
func (g *Generator) pgClass(database xlog.OID) *heapFile {
	const fileNode = 1259
	i := slices.IndexFunc(g.classes, func(f *heapFile) bool { return f.relation.Database == database })
	if i < 0 {
		i, g.classes = len(g.classes), append(g.classes, &heapFile{relation: xlog.Relation{Tablespace: tablespace, Database: database, FileNode: fileNode}})
	}
	return g.classes[i]
}

// classTuple returns the table's row in pg_class.
func (t *Table) classTuple(v xlog.Version) rmgr.HeapTuple {
	const publicSchema, superuser, heapMethod = 2200, 10, 2
	oid := func(n xlog.OID) Value { return Int4(int32(n)) }
	zero, file := Int4(0), t.File()
	if file.Tablespace == tablespace {
		file.Tablespace = 0 // the database's default
	}
	values := []Value{
		oid(t.oid), Fixed(append([]byte(t.name), zeros[:nameSize-len(t.name)]...), 1), oid(publicSchema),
		zero, zero, oid(superuser), oid(heapMethod), // reltype, reloftype, relowner, relam
		oid(file.FileNode), oid(file.Tablespace),
		zero, zero, zero, // relpages, reltuples, relallvisible
	}
	if v >= 18 {
		values = append(values, zero) // relallfrozen
	}
	values = append(values, zero) // reltoastrelid
	// No index, not shared, permanent, an ordinary table.
	for _, b := range []byte("\x00\x00pr") {
		values = append(values, Fixed([]byte{b}, 1))
	}
	values = append(values, Fixed(zeros[:2], 2), Fixed(zeros[:2], 2)) // relnatts, relchecks
	// No rules, triggers, children or row security; populated, replica identity full, no partition.
	for _, b := range []byte("\x00\x00\x00\x00\x00\x01f\x00") {
		values = append(values, Fixed([]byte{b}, 1))
	}
	// relrewrite, relfrozenxid, relminmxid, relacl, reloptions and relpartbound.
	tuple, _ := formTuple(append(values, zero, Int4(int32(xlog.FirstNormalXID)), Int4(1), Null(), Null(), Null())) // these always fit
	return tuple
}
