package txn

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Event is one thing that a record says about transactions.
type Event struct {
	Kind    Kind
	Outcome Outcome // of an End
	flags   eventFlags

	XID xlog.XID // see the kinds
	LSN xlog.LSN // where the record starts

	// Time is when an End happened. It is zero if the payload could not be read.
	Time rmgr.Timestamp

	// An event has no pointer, which makes a log much cheaper to fill.
	list listBounds // of the subtransactions that it lists, within the log's
}

// listBounds is part of Log.lists. For Running that is one xid, the next to be assigned.
type listBounds struct{ start, end uint32 }

type eventFlags uint8

const (
	endsPrepared eventFlags = 1 << iota // the End is COMMIT PREPARED or ROLLBACK PREPARED
	isShutdown                          // the Restart is a shutdown checkpoint, not a promotion
	paired                              // a Begin and its End are in one log, and the End lists no subtransactions
)

// Kind is a kind of [Event].
type Kind uint8

// The kinds of event.
const (
	// Begin is the first record that XID wrote in a log. A transaction that goes
	// on for long has further Begins, in later logs or in the same one.
	Begin Kind = iota + 1
	// Assign says that some subtransactions belong to the top-level transaction XID.
	Assign
	// Prepare is PREPARE TRANSACTION of XID.
	Prepare
	// End is the commit or the abort of XID, which may be a subtransaction.
	End
	// Running says that every transaction older than XID is over.
	Running
	// Restart says that the server stopped, crashed or was promoted.
	Restart
	// Gap says that the record before this one was not read.
	Gap
)

// Outcome is how a transaction ended.
type Outcome uint8

// The outcomes.
const (
	Committed Outcome = iota + 1
	Aborted
	// Lost means that the transaction is over, but that no record of its end was
	// read. Either a crash aborted it, or it ended in a gap, in either way.
	Lost
)

// String returns committed, aborted or lost.
func (o Outcome) String() string {
	switch o {
	case Committed:
		return "committed"
	case Aborted:
		return "aborted"
	case Lost:
		return "lost"
	}
	return "unknown"
}
