package find

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// This file finds what can keep a recovery from pausing at its target. That depends on
// when the base backup was taken, which is not known, so each warning says which
// backups it is about.

// serverRecord is a record that bears on how a recovery goes.
type serverRecord struct {
	lsn        xlog.LSN
	op         rmgr.Op
	overflowed bool                 // of a list of running transactions
	parameters rmgr.ParameterChange // of a change of parameters
}

// serverLog collects those of a batch.
type serverLog struct {
	records []serverRecord
	decoder rmgr.Decoder
}

// mayBeServerRecord is a cheap test that spares nearly every record a call of add.
func mayBeServerRecord(r *xlog.Record) bool {
	return r.Rmgr == xlog.RmgrXLOG || r.Rmgr == xlog.RmgrStandby
}

func (l *serverLog) add(r *xlog.Record) {
	switch op := rmgr.OpOf(r); op {
	case rmgr.OpCheckpointOnline, rmgr.OpCheckpointShutdown:
		l.records = append(l.records, serverRecord{lsn: r.LSN, op: op})
	case rmgr.OpRunningXacts, rmgr.OpParameterChange:
		payload, _ := l.decoder.Decode(r) // the scan reports a malformed one
		switch p := payload.(type) {
		case *rmgr.RunningXacts:
			l.records = append(l.records, serverRecord{lsn: r.LSN, op: op, overflowed: p.Overflowed})
		case *rmgr.ParameterChange:
			l.records = append(l.records, serverRecord{lsn: r.LSN, op: op, parameters: *p})
		}
	}
}

// hazards is what the server records of all batches add up to.
type hazards struct {
	overflows []overflow
	changes   []parameterChange
	complete  xlog.LSN // the last record that showed all running transactions
}

// overflow is a stretch of WAL in which every list of running transactions is incomplete.
// A recovery that starts in it accepts no connection before it ends, and a server that
// accepts none does not pause.
type overflow struct {
	after, until xlog.LSN // the complete lists on either side; zero if none was read
	// from is its first checkpoint, where a backup may have begun. If it began before the
	// WAL that was read, that is its first record.
	from xlog.LSN
}

// standbyLimits names the settings that a recovering server must have at least as high
// as the primary had them.
var standbyLimits = [...]string{"max_connections", "max_worker_processes", "max_wal_senders", "max_prepared_transactions", "max_locks_per_transaction"}

// parameterChange sums up the changes of parameters up to one of them.
type parameterChange struct {
	lsn           xlog.LSN
	limits, needs [len(standbyLimits)]int32 // from here on; the highest to which each rose
	raised        xlog.LSN                  // the last change that may have raised one
	minimal       xlog.LSN                  // the last change to wal_level = minimal
}

func (h *hazards) apply(l *serverLog) {
	for _, r := range l.records {
		var open *overflow
		if n := len(h.overflows); n > 0 && h.overflows[n-1].until == 0 {
			open = &h.overflows[n-1]
		}
		switch {
		case r.op == rmgr.OpParameterChange:
			h.addChange(r.lsn, &r.parameters)
		case r.op == rmgr.OpCheckpointOnline:
			if open != nil && open.from == 0 {
				open.from = r.lsn
			}
		case !r.overflowed:
			if h.complete = r.lsn; open != nil {
				open.until = r.lsn
			}
		case open == nil && h.complete == 0:
			h.overflows = append(h.overflows, overflow{from: r.lsn})
		case open == nil:
			h.overflows = append(h.overflows, overflow{after: h.complete})
		}
	}
}

func (h *hazards) addChange(at xlog.LSN, p *rmgr.ParameterChange) {
	var c parameterChange // the values before the first change are not in the WAL
	if n := len(h.changes); n > 0 {
		c = h.changes[n-1]
	}
	c.lsn = at
	for i, value := range [...]int32{p.MaxConnections, p.MaxWorkerProcesses, p.MaxWALSenders, p.MaxPreparedTransactions, p.MaxLocksPerTransaction} {
		if value > c.limits[i] {
			c.needs[i], c.raised = max(c.needs[i], value), at
		}
		c.limits[i] = value
	}
	if p.WALLevel == rmgr.WALLevelMinimal {
		c.minimal = at
	}
	h.changes = append(h.changes, c)
}

// warnings returns sentences about a recovery that is to stop before the record at target.
func (h *hazards) warnings(target xlog.LSN) (warnings []string) {
	i := sort.Search(len(h.overflows), func(i int) bool { return h.overflows[i].until == 0 || h.overflows[i].until >= target })
	if i < len(h.overflows) && h.overflows[i].from != 0 && h.overflows[i].from < target {
		warnings = append(warnings, h.overflows[i].warning())
	}
	if n := sort.Search(len(h.changes), func(i int) bool { return h.changes[i].lsn >= target }); n > 0 {
		warnings = slices.Concat(warnings, h.changes[n-1].warnings())
	}
	return warnings
}

func (o *overflow) warning() string {
	since, cure := "since before this WAL", "an older backup"
	if o.after != 0 {
		since, cure = fmt.Sprintf("since after %v", o.after), "a backup from before that"
	}
	return fmt.Sprintf("Transactions with over 64 subtransactions have been open %s. From a backup that began while they were, "+
		"the server does not pause at the target: it ends the recovery there, and opens for writes. To have it pause, use %s.", since, cure)
}

func (c *parameterChange) warnings() (warnings []string) {
	var needs []string
	for i, value := range c.needs {
		if value > 0 {
			needs = append(needs, fmt.Sprintf("%s = %d", standbyLimits[i], value))
		}
	}
	if needs != nil {
		warnings = append(warnings, fmt.Sprintf("The server's settings changed at %v. A recovery from an older backup stops early, "+
			"and may look paused, unless it has at least %s.", c.raised, strings.Join(needs, ", ")))
	}
	if c.minimal != 0 {
		warnings = append(warnings, fmt.Sprintf("wal_level was minimal at %v, and no recovery gets safely past that. "+
			"It takes a backup from after wal_level was raised again.", c.minimal))
	}
	return warnings
}
