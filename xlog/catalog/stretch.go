package catalog

import (
	"slices"
	"sort"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// endOfTime is later than any position in WAL.
const endOfTime = ^xlog.LSN(0)

// A run is some records that follow each other with none missing.
type run struct {
	prev        xlog.LSN // where the record before the first starts
	first, last xlog.LSN
	end         xlog.LSN // of the last record
}

// A stretch is the longest run around some record. Within one, every change to a
// catalog is seen, and so is every commit.
type stretch struct {
	run
	// running is the first list of running transactions, and runningAt its position.
	running   *rmgr.RunningXacts
	runningAt xlog.LSN
	// open has the transactions that changed a catalog, and had not ended by the end.
	open map[xlog.XID]bool
}

// reach is the last position that no unread record comes before. After a record
// that fills a page, the server reports the one behind the next page's header.
func (s *stretch) reach() xlog.LSN {
	const longPageHeaderSize = 40
	return s.end + longPageHeaderSize
}

func (s *stretch) holds(at xlog.LSN) bool {
	return at <= s.reach() && (at >= s.first || s.prev != 0 && at > s.prev)
}

func (s *stretch) listed(xid xlog.XID) bool {
	return s.running != nil && (slices.Contains(s.running.XIDs, xid) || slices.Contains(s.running.Subxacts, xid))
}

// endedBefore reports whether a transaction that does not commit within the stretch
// is known to have ended before it.
func (s *stretch) endedBefore(xid xlog.XID) bool {
	r := s.running
	if r == nil || !xid.Precedes(r.Next) || s.listed(xid) {
		return false
	}
	return !r.Overflowed || xid.Precedes(r.OldestRunning)
}

// wasOpen reports whether a transaction is known to have been in progress in the stretch.
func (s *stretch) wasOpen(xid xlog.XID) bool { return s.open[xid] || s.listed(xid) }

// endsAfter reports whether a transaction that does not commit within the stretch is
// known not to have committed before it either.
func (s *stretch) endsAfter(xid xlog.XID) bool {
	return s.wasOpen(xid) || s.running != nil && !xid.Precedes(s.running.Next)
}

// addRuns extends the stretches by the records of a batch.
func (k *rowHistories) addRuns(runs []run) {
	for _, r := range runs {
		if n := len(k.stretches); n > 0 && k.stretches[n-1].last == r.prev {
			k.stretches[n-1].last, k.stretches[n-1].end = r.last, r.end
		} else {
			k.stretches = append(k.stretches, &stretch{run: r})
		}
	}
}

// stretchFrom returns the stretch that holds a position, or else the next one, or nil.
func (k *rowHistories) stretchFrom(at xlog.LSN) *stretch {
	if i := sort.Search(len(k.stretches), func(i int) bool { return k.stretches[i].reach() >= at }); i < len(k.stretches) {
		return k.stretches[i]
	}
	return nil
}

// stretchBefore returns the last stretch that starts before a position, or nil.
func (k *rowHistories) stretchBefore(at xlog.LSN) *stretch {
	if i := sort.Search(len(k.stretches), func(i int) bool { return k.stretches[i].first >= at }); i > 0 {
		return k.stretches[i-1]
	}
	return nil
}

func (k *rowHistories) noteRunning(at xlog.LSN, running *rmgr.RunningXacts) {
	if s := k.stretchBefore(at + 1); s != nil && (s.running == nil || s.running.Overflowed && !running.Overflowed) {
		s.running, s.runningAt = running, at
	}
}

// noteOpen takes a transaction that was open at the gap before a position.
func (k *rowHistories) noteOpen(at xlog.LSN, xid xlog.XID) {
	if s := k.stretchBefore(at); s != nil {
		if s.open == nil {
			s.open = map[xlog.XID]bool{}
		}
		s.open[xid] = true
	}
}

// addForColumns keeps what a record shows of the course of the WAL and of transactions.
// The batch's log has already reported a payload that is malformed.
func (b *Batch) addForColumns(r *xlog.Record) {
	if n := len(b.runs); n > 0 && b.runs[n-1].last == r.Prev {
		b.runs[n-1].last, b.runs[n-1].end = r.LSN, r.End
	} else {
		b.runs = append(b.runs, run{r.Prev, r.LSN, r.LSN, r.End})
	}
	if r.Rmgr != xlog.RmgrStandby && (r.Rmgr != xlog.RmgrXLOG || len(r.Blocks) > 0) {
		return
	}
	var running rmgr.RunningXacts
	switch payload, _ := b.decoder.Decode(r); p := payload.(type) {
	case *rmgr.RunningXacts:
		running = *p
		running.XIDs, running.Subxacts = slices.Clone(p.XIDs), slices.Clone(p.Subxacts)
	case *rmgr.Checkpoint:
		if p.Shutdown {
			running.Next, running.OldestRunning = p.NextXID.XID(), p.NextXID.XID()
		}
	}
	if running.Next != 0 {
		kept := running
		b.keep(r, opRunning).detail = &detail{running: &kept}
		b.detailBytes += len(r.Main)
	}
}
