package rows

import (
	"time"

	"github.com/walsift/walsift/reader/rows/internal/datum"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Change is one row that was inserted, updated or deleted. It and its values are
// valid only during the call that is given it, but its Table may be kept.
type Change struct {
	Op          Op
	LSN         xlog.LSN // of the record; the rows of a COPY share one
	Transaction Transaction
	Table       *Table

	// An insert has no Old, and a delete no New. Such a row is zero but for an empty Values.
	Old, New Row
}

// Op is a kind of change. A row that moves to another partition is deleted and inserted.
type Op uint8

// The kinds of change.
const (
	Insert Op = iota + 1
	Update
	Delete
)

// String returns insert, update or delete.
func (op Op) String() string { return nameOf(op, "", "insert", "update", "delete") }

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return ""
}

// Transaction is a committed top-level transaction. It can be compared with ==.
type Transaction struct {
	XID    xlog.XID
	Commit xlog.LSN  // where its commit record starts
	Time   time.Time // of the commit, in UTC

	// MayBeginEarlier says that it may have made changes before the WAL that was
	// read, or in a gap. Those are missing.
	MayBeginEarlier bool
}

// Table is a table's file as it was at a change. Changes share a Table for as long
// as nothing about it differs, and it is never modified.
type Table struct {
	File xlog.Relation
	Name catalog.Name // the Definition's DisplayName; empty if it is not known

	// Definition has the columns at the change, and Latest has them as they were last
	// known. Neither is nil, but they have a Doubt if the columns are not known.
	Definition, Latest *catalog.Definition
	// Added is set with [Options.ForSQL]. For each column that Latest has beyond those of
	// Definition, it has the value that rows from before the column take, or else Null.
	Added []Value

	layout     *datum.Layout // nil if the columns are not known
	treatments []treatment
	toast      xlog.OID // of the TOAST table, if that is known and so is its file
	converter  *datum.Converter
}

// Row is one version of a row.
type Row struct {
	TID xlog.TID // its ctid at the time, which is known even if the row is not

	// Unknown, if set, says why no value of the row is known. Values is then empty.
	Unknown Reason
	// Values has an element for each of the Columns of the table's Definition.
	Values []Value
}

// Value is what one column holds in a row.
type Value struct {
	State  State
	Reason Reason // why the State is Unknown

	// Text is set if the State is Known. If the Reason is UnknownType, BadEncoding or
	// Damaged, it holds the value's raw bytes instead, as far as there are any.
	Text []byte
}

// State says what is known of a value.
type State uint8

// The states of a value.
const (
	Unknown State = iota
	Known
	Null
	// Unchanged is an out-of-line value that an update left alone. The WAL does not
	// have it, and it has this state in both rows.
	Unchanged
	// Absent is the place of a dropped column or of a virtual one.
	Absent
)

// Reason says why a row or a value is not known.
type Reason uint8

// The reasons.
const (
	NoPage      Reason = iota + 1 // the WAL has no image of the row's page
	NoToast                       // the same, for a page with part of an out-of-line value
	NoSchema                      // the table's columns are not known, or a column's type is not
	UnknownType                   // the package cannot print this type
	BadEncoding                   // the text cannot be converted to UTF-8
	Damaged                       // the bytes are no value of their type, or the record is malformed
)

// String returns no_page, no_toast, no_schema, type, encoding or damaged.
func (r Reason) String() string {
	return nameOf(r, "", "no_page", "no_toast", "no_schema", "type", "encoding", "damaged")
}
