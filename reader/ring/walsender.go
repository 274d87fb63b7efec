package ring

import "github.com/walsift/walsift/xlog"

// streamPhysical is XLogSendPhysical: it asks for each byte once.
func (s *session) streamPhysical() {
	s.setClock(0)
	limit := xlog.LSN(maxSendPages * s.format.PageSize)
	// The walsender learns its timeline by opening a file, and until then the
	// ring turns it away. A non-volatile ring has no file to offer.
	mayHit := s.server.NonVolatile
	for pos := s.reader.Start; s.wait(pos); mayHit = true {
		end := s.horizon()
		s.noteLag(pos, end)
		if end-pos > limit {
			end = s.format.PageStart(pos + limit)
		}
		s.request(pos, end, mayHit)
		s.setClock(s.clock + micros(end-pos)/sendRate)
		pos = end
	}
}

// streamLogical is a logical walsender, which fetches a partly filled page
// again after every flush. A standby's startup process asks for the same pages.
func (s *session) streamLogical() {
	s.setClock(0)
	s.cost = decodeCost
	pos := s.reader.Start
	if pos > s.start() && !s.wait(pos) { // the slot does not exist sooner
		return
	}
	s.checkHeader(pos)
	s.follow(pos, s.end())
}

// follow reads the WAL from pos as it is flushed, until it has reached goal.
func (s *session) follow(pos, goal xlog.LSN) {
	for pos < goal && s.wait(pos) {
		horizon := s.horizon()
		s.pass(pos, horizon, horizon)
		pos = horizon
	}
}
