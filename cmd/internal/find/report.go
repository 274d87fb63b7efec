package find

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Report is what a search found.
type Report struct {
	Events []Event `json:"events"` // in the order of their commits
	// AlsoDestroyed is the rest of what the transactions in Events did, whatever the options say.
	AlsoDestroyed []Event `json:"also_destroyed,omitzero"`

	// What became of the options' names and xid.
	Transaction        *Fate        `json:"transaction,omitzero"`
	Tables             []TableMatch `json:"tables,omitzero"`
	UnmatchedTables    []string     `json:"unmatched_tables,omitzero"`
	UnmatchedDatabases []string     `json:"unmatched_databases,omitzero"`

	// What is not listed.
	UnderMinRows UnderMinRows `json:"under_min_rows"`
	LeftOut      LeftOut      `json:"left_out,omitzero"`
	// Unnamed counts the events that Options.Tables could not be checked against.
	Unnamed int `json:"unnamed_events_left_out,omitzero"`
	// Unfinished lists the transactions that have changed many rows, and are open at the end.
	Unfinished []xlog.XID `json:"unfinished_xids,omitzero"`

	// EncodingNote says why some names have escaped bytes.
	EncodingNote string `json:"encoding_note,omitzero"`

	// What was not searched.
	Unsearched []xlog.Timeline `json:"timelines_not_searched,omitzero"` // see checked.LeftBehind
	Unread     []Hole          `json:"wal_not_read,omitzero"`
	Malformed  int             `json:"malformed_records,omitzero"`
	// The input has WAL before or after what was searched, which lies outside the time asked for.
	SkippedEarlier bool `json:"earlier_wal_not_searched,omitzero"`
	SkippedLater   bool `json:"later_wal_not_searched,omitzero"`

	// What was searched.
	Timelines   []xlog.Timeline `json:"timelines"`
	FirstLSN    xlog.LSN        `json:"start_lsn"`
	EndLSN      xlog.LSN        `json:"end_lsn"`
	FirstCommit render.Time     `json:"first_commit_time"`
	LastCommit  render.Time     `json:"last_commit_time"`

	// UndoCommand, if set, gives the command line that takes a transaction back.
	UndoCommand func(xlog.XID) string `json:"-"`

	options          Options
	unnamedDatabases []string // their OIDs
	lacksName        bool     // of an event that is shown, or that might be with that name
}

// TableMatch says what became of one of Options.Tables.
type TableMatch struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	// Partitioned says that it is a parent, which matches only the partitions that are linked to it.
	Partitioned bool `json:"partitioned,omitzero"`
	// Unlogged says that a relation of that name leaves no rows in the WAL.
	Unlogged bool `json:"unlogged,omitzero"`
	// Similar has a few tables whose names begin with one that matched nothing.
	Similar []string `json:"similar,omitzero"`
}

// The values of TableMatch.Status.
const (
	listedTable  = "listed"
	quietTable   = "no_events"
	unknownTable = "unknown"
)

// UnderMinRows sums up what is too small to be listed, of what the other options select.
type UnderMinRows struct {
	MinRows int64 `json:"min_rows"`
	Deletes Small `json:"deletes"`
	Updates Small `json:"updates"`
	// Unnamed counts those that Options.Tables could not be checked against.
	Unnamed int64 `json:"unnamed,omitzero"`
}

// LeftOut counts the events of the transactions that are not listed, each under the first
// option that excludes it.
type LeftOut struct {
	Database int `json:"database,omitzero"`
	Table    int `json:"table,omitzero"`
	Kind     int `json:"kind,omitzero"`
	Time     int `json:"time,omitzero"`
	// Unexamined counts the transactions past maxExcluded, whose events are not counted.
	Unexamined int `json:"unexamined_transactions,omitzero"`
}

// Hole is WAL that could not be read. To is zero if nothing after it could.
type Hole struct {
	From xlog.LSN `json:"from_lsn"`
	To   xlog.LSN `json:"to_lsn,omitzero"`
}

// SplitJSON implements [render.LongJSON].
func (r *Report) SplitJSON() (any, iter.Seq[any]) {
	shell := *r
	shell.Events = []Event{}
	return shell, render.Elements(r.Events)
}

// Event is what one transaction did to one table, or to one database.
type Event struct {
	Kind       Kind        `json:"kind"`
	XID        xlog.XID    `json:"xid"`
	FirstLSN   xlog.LSN    `json:"first_lsn"`
	CommitLSN  xlog.LSN    `json:"commit_lsn"`
	CommitTime render.Time `json:"commit_time"`
	Rows       int64       `json:"rows"` // zero but for a delete or update

	DatabaseOID xlog.OID   `json:"database_oid"`
	Database    string     `json:"database,omitzero"`
	Relations   []Relation `json:"relations"` // the table first
	// Columns lists those that a drop_column dropped. If their table's file is not known, Relations
	// is empty, and TableOID is all that may be.
	Columns  []Column `json:"columns,omitzero"`
	TableOID xlog.OID `json:"table_oid,omitzero"`

	Recovery Recovery `json:"recovery"`
	// Warnings say what can keep a recovery from pausing at the target.
	Warnings []string `json:"warnings,omitzero"`

	// OtherCommits counts those from FirstLSN to CommitLSN, which Recovery gives up.
	OtherCommits    int64 `json:"other_commits"`
	MayBeginEarlier bool  `json:"may_begin_earlier"` // than the WAL that was read
	// Unsure marks a drop some of whose files were replaced instead.
	Unsure bool `json:"unsure,omitzero"`
}

func (e *Event) database() string { return cmp.Or(e.Database, fmt.Sprint(e.DatabaseOID)) }

func (e *Event) lacksTable() bool { return e.Kind == DropColumn && len(e.Relations) == 0 }

// unnamed reports whether the event may be about a table without saying so.
func (e *Event) unnamed() bool {
	return e.lacksTable() || slices.ContainsFunc(e.Relations, func(r Relation) bool { return r.Name == "" && !r.known.Kind.Dependent() })
}

// Relation is a file that an event destroyed or changed.
type Relation struct {
	File        xlog.Relation `json:"relfilenode"`
	Name        string        `json:"name,omitzero"`
	Kind        string        `json:"kind,omitzero"`
	Table       string        `json:"table,omitzero"` // of an index or TOAST relation
	PartitionOf string        `json:"partition_of,omitzero"`
	Unlogged    bool          `json:"unlogged,omitzero"`
	Guessed     bool          `json:"guessed,omitzero"`
	Rows        int64         `json:"rows,omitzero"`
	Created     xlog.LSN      `json:"created_lsn,omitzero"` // of the relation, if this is its first file
	// New marks the file that took a table's place, when it is not known which
	// of the others was the table's before.
	New bool `json:"new,omitzero"`

	known catalog.Relation
}

func (r *Relation) label() string { return cmp.Or(r.Name, r.File.String()) }
