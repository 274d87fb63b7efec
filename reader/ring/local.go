package ring

import (
	"math"
	"math/bits"

	"github.com/walsift/walsift/xlog"
)

// scanInLoop spreads the scans evenly over the flushes.
func (s *session) scanInLoop() {
	pos, scans, flushes := s.reader.Start, uint64(s.reader.Scans), uint64(s.flushes.count())
	if flushes == 0 {
		return
	}
	for k := uint64(1); k <= scans && s.running(); k++ {
		high, low := bits.Mul64(k, flushes)
		flush, _ := bits.Div64(high, low, scans)
		s.setClock(s.flushes.times[max(1, flush)] + wake)
		pos = s.scan(pos)
		if pos >= s.horizon() { // the other scans after this flush find nothing
			if flush == flushes {
				return
			}
			high, low = bits.Mul64(flush+1, scans)
			next, _ := bits.Div64(high, low, flushes)
			k = max(k+1, next) - 1
		}
	}
}

func (s *session) scanOnTimer(phase float64) {
	pos := s.reader.Start
	s.onTimer(phase, func() xlog.LSN {
		pos = s.scan(pos)
		return pos
	})
}

// onTimer spreads calls evenly from the first commit to the last. Each returns
// where the next one will start to read.
func (s *session) onTimer(phase float64, call func() xlog.LSN) {
	window := s.lastStamp()
	calls := max(1, math.Round(float64(window/microsOf(s.reader.ScanInterval))))
	period := window / micros(calls)
	for k := 0.0; k < calls && s.running(); k++ {
		s.setClock(micros(k+phase) * period)
		// The calls before the next flush find nothing.
		if t := s.flushBeyond(call()); t > s.clock+period {
			k = max(k, math.Floor(float64(t/period)-phase)-1)
		}
	}
}

// scan is one call of a function such as pg_get_wal_records_info, over the WAL
// flushed since pos. It returns where the next one starts.
func (s *session) scan(pos xlog.LSN) xlog.LSN {
	horizon := s.horizon()
	if horizon <= pos {
		return pos
	}
	s.checkHeader(pos)
	crossing, complete := s.firstRecord(pos, horizon)
	if !complete {
		s.pass(pos, horizon, horizon)
		return pos
	}
	if crossing != (span{}) {
		// XLogFindNextRecord reads the record through, then rewinds to its start.
		s.pass(pos, crossing.end, horizon)
		pos = crossing.start
		if s.format.SegmentStart(pos) != s.format.SegmentStart(crossing.end-1) {
			s.checkHeader(pos)
		}
	}
	s.pass(pos, horizon, horizon)
	return horizon
}

// firstRecord reports whether the first record that starts at or after pos ends
// by the horizon, and returns it if it crosses a page boundary.
func (s *session) firstRecord(pos, horizon xlog.LSN) (crossing span, complete bool) {
	if pos < s.start() {
		return span{}, true
	}
	i := seek(&s.completed, s.ends, pos)
	if i+1 < len(s.ends) && s.adjacent(i) && s.recordStart(i) < pos {
		i++
	}
	switch {
	case i+1 == len(s.ends):
		return span{}, false
	case !s.adjacent(i):
		// It ends before the next mark does, and a flush ends at a mark or a page.
		return span{}, horizon > s.ends[i]
	case s.roles[i+1]&crossesPage != 0:
		crossing = span{s.recordStart(i), s.ends[i+1]}
	}
	return crossing, s.ends[i+1] <= horizon
}
