package ring

import "github.com/walsift/walsift/xlog"

// A slot is a logical replication slot that is decoded from its restart_lsn
// again and again, each time by a new page reader.
type slot struct {
	restart xlog.LSN
	passed  int // how many snapshots the calls so far have read
	settled int // and how many of those have had their proposal applied
}

// pollSlot calls pg_logical_slot_get_changes on a timer.
func (s *session) pollSlot(phase float64) {
	polled := slot{restart: s.reader.Start}
	s.onTimer(phase, func() xlog.LSN {
		s.decode(&polled)
		return polled.restart
	})
}

// decode is one call, which reads all that is flushed and then moves restart_lsn.
func (s *session) decode(slot *slot) {
	horizon := s.horizon()
	if horizon <= slot.restart {
		return
	}
	s.checkHeader(slot.restart)
	s.pass(slot.restart, horizon, horizon)

	// The client has confirmed what earlier calls read, so those proposals take
	// effect at once. Of the others, the slot keeps only the first, until this call
	// is confirmed.
	for ; slot.settled < slot.passed; slot.settled++ {
		slot.restart = max(slot.restart, s.proposed[slot.settled])
	}
	moved := false
	for ; slot.passed < len(s.snapshots) && s.snapshots[slot.passed].end <= horizon; slot.passed++ {
		if to := s.proposed[slot.passed]; !moved && to > slot.restart {
			slot.restart, moved = to, true
		}
	}
}
