package find

import (
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// Fate is what became of the transaction that Options.XID names.
type Fate struct {
	XID    xlog.XID `json:"xid"`
	Status string   `json:"status"`
	// Top is its top-level transaction, if it is known to be a subtransaction.
	Top xlog.XID `json:"top_xid,omitzero"`
	// EndLSN is its commit or abort, or the record that shows it to be lost.
	EndLSN  xlog.LSN    `json:"end_lsn,omitzero"`
	EndTime render.Time `json:"end_time,omitzero"`

	MayBeginEarlier bool `json:"may_begin_earlier,omitzero"`
}

// The values of Fate.Status.
const (
	committed  = "committed"
	rolledBack = "rolled_back"
	lost       = "lost"
	prepared   = "prepared"
	unfinished = "unfinished"
	notSeen    = "not_seen"
)

// noteEnd reports whether an ending is that of the transaction, or of one above it.
func (f *Fate) noteEnd(e *txn.Ending[transaction]) bool {
	if e.XID != f.XID && !slices.Contains(e.Subxacts, f.XID) {
		return false
	}
	*f = Fate{XID: f.XID, Status: lost, EndLSN: e.LSN, MayBeginEarlier: e.MayBeginEarlier}
	switch e.Outcome {
	case txn.Committed:
		if f.Status = committed; e.XID != f.XID {
			f.Top = e.XID
		}
	case txn.Aborted: // e.XID may be a subtransaction itself
		f.Status = rolledBack
	}
	if e.Time != 0 {
		f.EndTime = render.Time(e.Time.Time())
	}
	return true
}

// noteOpen looks at a transaction that is open where the WAL ends.
func (f *Fate) noteOpen(tx *txn.Transaction[transaction]) {
	if f.Status != notSeen || tx.XID != f.XID && tx.Top != f.XID {
		return
	}
	if f.Status = unfinished; tx.Prepared {
		f.Status = prepared
	}
	if tx.XID == f.XID {
		f.Top = tx.Top
	}
}

func (f *Fate) sentence(zone *time.Location) string {
	subject := fmt.Sprintf("Transaction %d", f.XID)
	if f.Top != 0 {
		subject += fmt.Sprintf(" is a subtransaction of %d, which", f.Top)
	}
	when := f.EndLSN.String()
	if !f.EndTime.IsZero() {
		when += fmt.Sprintf(" (%v)", at(f.EndTime, zone))
	}
	switch f.Status {
	case committed:
		return subject + " committed at " + when + "."
	case rolledBack:
		return subject + " was rolled back at " + when + ", so it destroyed nothing."
	case lost:
		return subject + " was over by " + when + ", with no commit in this WAL. A crash rolled it back, unless it ended in WAL that could not be read."
	case prepared:
		return subject + " is prepared, and unfinished where this WAL ends. If it has committed since, add later WAL."
	case unfinished:
		return subject + " is unfinished where this WAL ends. If it has committed since, add later WAL."
	}
	return subject + " was not seen: no record of this WAL belongs to it."
}
