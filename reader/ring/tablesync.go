package ring

import (
	"slices"

	"github.com/walsift/walsift/xlog"
)

// After a table's copy, its walsender streams until the worker's request to stop
// reaches it. That is a race, so these constants are fitted.
const (
	stopsFirstOneIn        = 3    // for one table in so many, nothing is streamed
	maxStreamPages         = 32   // and for the others, no more than this
	slowFlush       micros = 1000 // from this latency on, a slot that waited streams only its first record
)

// A table is the WAL that is read for one table with a fresh slot.
type table struct {
	first      span     // the snapshot that the slot logged, and its restart_lsn
	consistent xlog.LSN // the end of the snapshot at which it became consistent
	streamed   xlog.LSN // the end of the one after that
	earliest   micros   // when it starts, if the WAL does not show that
}

func (t table) waited() bool { return t.consistent > t.first.end }

// pace returns the time from the start of one table to that of the next.
func (r Reader) pace() micros { return microsOf(r.CopyTime) / micros(min(r.Workers, r.Tables)) }

// loggedSlots returns the candidates if they are enough for r's tables.
func (w *writeSide) loggedSlots(r Reader) []candidate {
	if 2*len(w.candidates) < r.Tables {
		return nil
	}
	return w.candidates
}

// flushSlotsOf makes the start of each slot force a flush. It changes only a copy of the trace.
func (w *writeSide) flushSlotsOf(r Reader) {
	t := *w.Trace
	t.roles, w.Trace = slices.Clone(t.roles), &t
	for _, slot := range w.candidates {
		t.roles[t.snapshots[slot.first].mark] |= forcesFlush
	}
	if !r.ReuseSlots && w.loggedSlots(r) == nil {
		w.pacedSlots, w.pace = r.Tables, r.pace()
	}
}

// pacedMark returns the last mark inserted when table k starts, at r's pace.
func (w *writeSide) pacedMark(r Reader, k int) int {
	return max(1, seek(new(cursor), w.times, micros(k)*r.pace()))
}

// table places table k of those that have fresh slots.
func (w *writeSide) table(r Reader, k int) table {
	slots := w.loggedSlots(r)
	if slots == nil {
		// The last byte inserted stands in for the snapshot that this WAL lacks.
		end := w.ends[w.pacedMark(r, k)]
		return table{span{end - 1, end}, end, w.ends[w.pacedMark(r, k+1)], micros(k) * r.pace()}
	}
	slot := slots[int64(2*k+1)*int64(len(slots))/int64(2*r.Tables)]
	after := w.snapshots[min(slot.consistent+1, len(w.snapshots)-1)]
	return table{w.snapshots[slot.first].span, w.snapshots[slot.consistent].end, after.end, -never}
}

// synchronizeFresh is the walsenders of a stock subscription's table
// synchronisation, in which each table has a slot of its own.
func (s *session) synchronizeFresh() {
	for k := 0; k < s.reader.Tables && s.running(); k++ {
		t := s.table(s.reader, k)
		if t.earliest > s.lastStamp() {
			s.lateTables++
		}
		start := t.first.start
		s.clock = t.earliest
		s.awaitFlush(t.first.end)
		s.checkHeader(start)
		if t.waited() {
			s.request(s.format.PageStart(start), min(t.first.end, s.format.PageStart(start)+xlog.LSN(s.format.PageSize)), true)
		}
		s.readWhenFlushed(start, t.consistent)

		if k%stopsFirstOneIn == stopsFirstOneIn-1 {
			continue
		}
		end := min(t.streamed, s.format.PageStart(start)+xlog.LSN(maxStreamPages*s.format.PageSize))
		if t.waited() && s.latency >= slowFlush {
			end = t.first.end
		}
		s.setClock(s.clock + microsOf(s.reader.CopyTime))
		s.checkHeader(start)
		s.readWhenFlushed(start, end)
	}
}

// awaitFlush waits until the WAL is flushed up to end, if it ever is.
func (s *session) awaitFlush(end xlog.LSN) {
	if t := s.flushBeyond(min(end, s.flushes.last()) - 1); t > s.clock {
		s.setClock(t + wake)
	}
}

func (s *session) readWhenFlushed(pos, end xlog.LSN) {
	s.awaitFlush(end)
	s.pass(pos, end, end)
}

// synchronizeReused gives each worker one slot, which it decodes after each of
// its tables.
func (s *session) synchronizeReused() {
	workers, copyTime := min(s.reader.Workers, s.reader.Tables), microsOf(s.reader.CopyTime)
	slots := slices.Repeat([]slot{{restart: s.reader.Start}}, workers)
	for k := 0; k < s.reader.Tables && s.running(); k++ {
		began := micros(k/workers) * copyTime
		if began > s.lastStamp() {
			s.lateTables++
		}
		s.setClock(began + copyTime)
		s.decode(&slots[k%workers])
	}
}
