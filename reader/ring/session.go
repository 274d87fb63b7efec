package ring

import (
	"context"

	"github.com/walsift/walsift/xlog"
)

// The model's constants, with burst and the summarizer's timer.
const (
	wake          micros = 100 // from a flush until a waiting reader runs
	decodeCost    micros = 10  // for each record, in a logical walsender
	summarizeCost micros = 0.3 // and in the summarizer
	sendRate             = 300 // bytes in a microsecond, for a physical walsender
	maxSendPages         = 16  // MAX_SEND_SIZE
	pollInterval         = 1 << 12
)

// A Request is one call that a reader makes for WAL.
type Request struct {
	LSN    xlog.LSN
	Length int
	Hit    bool // the ring serves all of it; otherwise the files do

	// The state of the ring at that moment: how far WAL has been inserted, and
	// the position below which the pages have been blanked.
	Inserted, Swept xlog.LSN

	at micros
}

// A session is one reader's run against one schedule.
type session struct {
	*schedule
	ctx    context.Context
	reader Reader
	visit  func(Request) bool // if set, told of each request; false stops the run

	clock micros
	cost  micros // of each record that a pass completes

	without, with Counts
	maxLag        int64
	lateTables    int

	inserted, flushed, swept, awaited, completed cursor

	budget  int64 // if set, the run stops after more reads than this
	polls   int
	stopped bool
}

// run makes all of the reader's requests. The phase is that of its timer.
func (s *session) run(phase float64) {
	switch {
	case s.reader.Workers > 0 && s.reader.ReuseSlots:
		s.synchronizeReused()
	case s.reader.Workers > 0:
		s.synchronizeFresh()
	case s.reader.Kind == Physical:
		s.streamPhysical()
	case s.reader.Kind == Logical || s.reader.Kind == Recovery:
		s.streamLogical()
	case s.reader.Kind == SQL:
		s.pollSlot(phase)
	case s.reader.Kind == Summarizer:
		s.summarize(phase)
	case s.reader.Scans > 0:
		s.scanInLoop()
	default:
		s.scanOnTimer(phase)
	}
}

func (s *session) running() bool {
	if s.polls++; s.polls%pollInterval == 0 && (s.ctx.Err() != nil || s.overBudget()) {
		s.stopped = true
	}
	return !s.stopped
}

func (s *session) overBudget() bool { return s.budget > 0 && s.without.Reads > s.budget }

// setClock moves the reader's clock to t, or to the end of the pause that holds t.
func (s *session) setClock(t micros) {
	s.clock = t
	if s.reader.PauseFor > 0 {
		from := microsOf(s.reader.PauseAt)
		if until := from + microsOf(s.reader.PauseFor); from <= t && t < until {
			s.clock = until
		}
	}
}

// horizon returns how far the reader may read.
func (s *session) horizon() xlog.LSN { return s.flushes.at(&s.flushed, s.clock) }

// flushBeyond returns when the first flush beyond pos finishes.
func (s *session) flushBeyond(pos xlog.LSN) micros {
	i := seek(&s.awaited, s.flushes.positions, pos)
	if s.flushes.positions[i] <= pos {
		i++
	}
	if i == len(s.flushes.times) {
		return never
	}
	return s.flushes.times[i]
}

// wait waits for WAL beyond pos, and reports whether any comes.
func (s *session) wait(pos xlog.LSN) bool {
	t := s.flushBeyond(pos)
	if t == never {
		return false
	}
	if t > s.clock {
		s.setClock(t + wake)
	}
	return s.running()
}

func (s *session) noteLag(pos, horizon xlog.LSN) { s.maxLag = max(s.maxLag, int64(horizon-pos)) }

// request counts a request for the WAL from pos to end, both without the ring
// and with it. Pages leave the ring oldest first, so the first one decides.
func (s *session) request(pos, end xlog.LSN, mayHit bool) {
	if s.reader.Kind == Recovery { // it reads whole pages, and only from files
		end, mayHit = pos+xlog.LSN(s.format.PageSize), false
	}
	r := Request{
		LSN: pos, Length: int(end - pos), at: s.clock,
		Inserted: s.ends[seek(&s.inserted, s.times, s.clock)],
		Swept:    s.sweeps.at(&s.swept, s.clock),
	}
	f := &s.format
	page := f.PageStart(pos)
	r.Hit = mayHit && page >= r.Swept && page+xlog.LSN(s.server.WALBuffers) >= r.Inserted

	reads := int64(1)
	for next := f.SegmentEnd(pos); next < end; next = f.SegmentEnd(next) {
		reads++
	}
	s.without.add(Counts{Reads: reads, ReadBytes: int64(r.Length)})
	if r.Hit {
		for ; page < end; page += xlog.LSN(f.PageSize) {
			s.with.Hits++
		}
	} else {
		s.with.add(Counts{Reads: reads, ReadBytes: int64(r.Length)})
	}
	if s.visit != nil && !s.stopped {
		s.stopped = !s.visit(r)
	}
}

// checkHeader is the request of a new page reader (XLogReaderState) that starts
// at pos: it validates the first page of the segment, unless pos is on it.
func (s *session) checkHeader(pos xlog.LSN) {
	if first := s.format.SegmentStart(pos); first != s.format.PageStart(pos) {
		s.request(first, first+xlog.LSN(s.format.PageSize), true)
	}
}

// pass requests each page that holds any of the WAL from pos to until: always
// from the page's first byte, and up to its last or the horizon. After a segment
// switch it goes on with the next segment.
func (s *session) pass(pos, until, horizon xlog.LSN) {
	s.noteLag(pos, horizon)
	for pos = s.skipPadding(pos); pos < until && s.running(); {
		page := s.format.PageStart(pos)
		end := min(page+xlog.LSN(s.format.PageSize), horizon)
		s.request(page, end, true)
		if s.cost > 0 {
			s.setClock(s.clock + s.cost*s.recordsBetween(pos, min(end, until)))
		}
		pos = s.skipPadding(end)
	}
}

// recordsBetween counts the records that end after pos and by end. The WAL
// before the trace is taken to be as dense as the trace.
func (s *session) recordsBetween(pos, end xlog.LSN) micros {
	if end <= s.start() {
		return micros(end-pos) * micros(s.total) / micros(s.end()-s.start()-xlog.LSN(s.padding))
	}
	before := s.records[seek(&s.completed, s.ends, pos)]
	return micros(s.records[seek(&s.completed, s.ends, end)] - before)
}
