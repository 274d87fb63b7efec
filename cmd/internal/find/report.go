package find

import (
	"iter"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Report is what a search found.
type Report struct {
	Events []Event `json:"events"` // in the order of their commits
	// Unnamed counts the events that Options.Tables could not be checked against.
	Unnamed int `json:"unnamed_events_left_out,omitzero"`

	// Unsearched lists the timelines that have WAL past the point where the one that
	// was read branched off.
	Unsearched []xlog.Timeline `json:"timelines_not_searched,omitzero"`

	// What was searched.
	FirstLSN    xlog.LSN    `json:"start_lsn"`
	EndLSN      xlog.LSN    `json:"end_lsn"`
	FirstCommit render.Time `json:"first_commit_time"`
	LastCommit  render.Time `json:"last_commit_time"`

	minRows int64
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
	Recovery    Recovery   `json:"recovery"`

	// OtherCommits counts those from FirstLSN to CommitLSN, which Recovery gives up.
	OtherCommits    int64 `json:"other_commits"`
	MayBeginEarlier bool  `json:"may_begin_earlier"` // than the WAL that was read
	// Unsure marks a drop some of whose files were replaced instead.
	Unsure bool `json:"unsure,omitzero"`
}

// unnamed reports whether the event may be about a table without saying so.
func (e *Event) unnamed() bool {
	return slices.ContainsFunc(e.Relations, func(r Relation) bool { return r.Name == "" && !r.known.Kind.Dependent() })
}

// Relation is a file that an event destroyed or changed.
type Relation struct {
	File        xlog.Relation `json:"relfilenode"`
	Name        string        `json:"name,omitzero"`
	Kind        string        `json:"kind,omitzero"`
	Table       string        `json:"table,omitzero"` // of an index or TOAST relation
	PartitionOf string        `json:"partition_of,omitzero"`
	Unlogged    bool          `json:"unlogged,omitzero"`
	Rows        int64         `json:"rows,omitzero"`
	Created     xlog.LSN      `json:"created_lsn,omitzero"` // of the relation, if this is its first file
	// New marks the file that took a table's place, when it is not known which
	// of the others was the table's before.
	New bool `json:"new,omitzero"`

	Guessed bool `json:"guessed,omitzero"`

	known catalog.Relation
}

// Recovery holds settings for postgresql.conf.
type Recovery struct {
	LSN       xlog.LSN `json:"recovery_target_lsn"`
	Inclusive string   `json:"recovery_target_inclusive"`
	Timeline  string   `json:"recovery_target_timeline,omitzero"`
	Action    string   `json:"recovery_target_action"`
}

func (r Recovery) lines() render.Code {
	lines := render.Code{"recovery_target_lsn = '" + r.LSN.String() + "'", "recovery_target_inclusive = " + r.Inclusive}
	if r.Timeline != "" {
		lines = append(lines, "recovery_target_timeline = '"+r.Timeline+"'")
	}
	return append(lines, "recovery_target_action = '"+r.Action+"'")
}
