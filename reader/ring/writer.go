package ring

import (
	"context"
	"math"

	"github.com/walsift/walsift/xlog"
)

// The WAL writer hibernates after idleRounds rounds without work, and then
// sleeps for hibernation times wal_writer_delay (walwriter.c).
const (
	idleRounds  = 50
	hibernation = 25
)

// The flush latency that gives a flush count is sought between these bounds.
const (
	minLatency     micros = 1
	maxLatency     micros = 100e3
	bisectionSteps        = 12
)

// steps is a position that rises with time. Step 0 is its initial value.
type steps struct {
	times     []micros
	positions []xlog.LSN
}

func (s *steps) reset(pos xlog.LSN) {
	s.times, s.positions = s.times[:0], s.positions[:0]
	s.add(-never, pos)
}

func (s *steps) add(at micros, pos xlog.LSN) {
	s.times, s.positions = append(s.times, at), append(s.positions, pos)
}

func (s *steps) at(c *cursor, t micros) xlog.LSN { return s.positions[seek(c, s.times, t)] }

func (s *steps) count() int { return len(s.times) - 1 }

func (s *steps) last() xlog.LSN { return s.positions[s.count()] }

// A writeSide is what a schedule is made from, in any phase.
type writeSide struct {
	*Trace
	server     Server
	latency    micros     // of a flush, on average
	proposed   []xlog.LSN // by each snapshot, as a slot's restart_lsn
	candidates []candidate

	// So many slots that the WAL does not show each force a flush, a pace apart.
	pacedSlots int
	pace       micros
}

func (w writeSide) newSchedule() *schedule { return &schedule{writeSide: w} }

// A schedule is what the write side does: all that a reader can observe.
type schedule struct {
	writeSide
	flushes steps // when each finished, and how far it reached
	sweeps  steps // when the pages below a position were blanked
}

// writer is the state of the write side while it makes a schedule.
type writer struct {
	*schedule
	delay         micros
	forcing, lazy role

	flushing xlog.LSN // flushed, or being flushed
	busy     micros   // when that flush finishes
	began    micros   // when the WAL writer's last round began
	ended    micros   // and when it ended
	next     micros   // when its timer starts the next one
	idle     int      // rounds in a row without work

	nextForcing, nextLazy int // the first marks that may still be such
	nextSlot              int // of the paced ones
	lastLazy              xlog.LSN
	inserted, flushed     cursor
}

// write fills the schedule, for a phase of the WAL writer's timer. It stops
// early if ctx is cancelled.
func (s *schedule) write(ctx context.Context, phase float64) {
	w := writer{
		schedule: s, delay: microsOf(s.server.WriterDelay),
		forcing: forcesFlush | commits, lazy: aborts | listsXacts,
		flushing: s.start(), busy: -never, began: -never, ended: -never, nextForcing: 1, nextLazy: 1,
	}
	if s.server.AsyncCommit {
		w.forcing, w.lazy = w.forcing&^commits, w.lazy|commits
	}
	w.next = micros(phase) * w.delay
	s.flushes.reset(s.start())
	if s.server.NonVolatile { // no file holds any part of the first segment yet
		s.sweeps.reset(s.format.SegmentStart(s.start()))
	} else {
		s.sweeps.reset(s.format.PageStart(s.start()))
	}

	closing := s.lastStamp() + 3*w.delay
	for n := 0; n%pollInterval != 0 || ctx.Err() == nil; n++ {
		commit := w.commitTime()
		round := w.roundTime(commit)
		switch {
		case commit <= round:
			w.commitFlush(commit)
		case commit == never && round > closing:
			return
		default:
			w.round(round)
		}
	}
}

// commitTime returns when a backend next starts a flush.
func (w *writer) commitTime() micros {
	i := w.nextForcing
	for i < len(w.ends) && (w.roles[i]&w.forcing == 0 || w.ends[i] <= w.flushing) {
		i++
	}
	t := w.slotTime()
	if w.nextForcing = i; i < len(w.ends) {
		t = min(t, w.times[i])
	}
	return max(w.busy, t)
}

// slotTime returns when the next paced slot is made, if the WAL lasts until then.
func (w *writer) slotTime() micros {
	if t := micros(w.nextSlot) * w.pace; w.nextSlot < w.pacedSlots && t <= w.lastStamp() {
		return t
	}
	return never
}

// roundTime returns when the WAL writer next runs, heeding the lazy records
// that wake it before limit.
func (w *writer) roundTime(limit micros) micros {
	far := w.format.PageStart(w.flushing) + xlog.LSN(w.server.WriterFlushAfter)
	for ; w.nextLazy < len(w.ends) && w.times[w.nextLazy] <= min(w.next, limit); w.nextLazy++ {
		i := w.nextLazy
		if w.roles[i]&w.lazy == 0 {
			continue
		}
		w.lastLazy = w.ends[i]
		if w.times[i] > w.began && (w.hibernating() || w.ends[i] >= far) {
			w.next = max(w.times[i], w.ended)
		}
	}
	return w.next
}

// A WAL writer that archives a non-volatile ring has segments to look out for.
func (w *writer) hibernating() bool { return w.idle >= idleRounds && !w.server.Archiving }

func (w *writer) insertedBy(t micros) xlog.LSN { return w.ends[seek(&w.inserted, w.times, t)] }

// commitFlush flushes all that was inserted by t. Its latency is spread from
// half to one and a half times the mean: a fixed one would lock on to the
// rhythm of the clients, and the number of sweeps would then be erratic.
func (w *writer) commitFlush(t micros) {
	const golden = 0.6180339887
	k := float64(w.flushes.count()+1) * golden
	w.flush(w.insertedBy(t), t+w.latency*micros(0.5+k-math.Floor(k)))
	for w.slotTime() <= t {
		w.nextSlot++
	}
}

func (w *writer) flush(goal xlog.LSN, done micros) {
	w.flushing, w.busy = goal, done
	w.flushes.add(done, goal)
}

// round is one round of the WAL writer (XLogBackgroundFlush).
func (w *writer) round(t micros) {
	w.began, w.ended = t, t
	flushed := w.flushes.at(&w.flushed, t)
	goal := w.format.PageStart(w.insertedBy(t))
	if goal > flushed {
		// It writes no further than the end of the segment, or of the ring.
		size := xlog.LSN(w.server.WALBuffers)
		goal = min(goal, w.format.SegmentEnd(w.flushing), (w.flushing/size+1)*size)
	} else {
		goal = w.lastLazy
	}
	if goal <= flushed {
		w.archive(t, flushed)
		w.rest(t)
		return
	}

	w.idle, w.ended = 0, max(t, w.busy)
	if goal > w.flushing {
		w.ended += w.latency
		w.flush(goal, w.ended)
	}
	if !w.server.NoSweep && !w.server.NonVolatile {
		w.sweeps.add(w.ended, w.format.PageStart(w.flushing))
	}
	w.archive(w.ended, w.flushing)
	w.next = w.ended + w.delay
}

// archive writes the finished segments of a non-volatile ring, and sweeps them.
func (w *writer) archive(t micros, flushed xlog.LSN) {
	if pos := w.format.SegmentStart(flushed); w.server.Archiving && pos > w.sweeps.last() {
		w.sweeps.add(t, pos)
	}
}

// rest sets the timer after an idle round.
func (w *writer) rest(t micros) {
	w.idle++
	sleep := w.delay
	if w.hibernating() {
		sleep *= hibernation
	}
	w.next = t + sleep
	// Nothing changes before the next record, which may be days away.
	if i := int(w.inserted) + 1; w.idle >= idleRounds && w.busy <= t && i < len(w.times) {
		w.next = skipTo(w.next, sleep, w.times[i])
	}
}

// skipTo returns the last tick, of a timer that next fires at t, that is not
// after limit; t if that is.
func skipTo(t, period, limit micros) micros {
	return t + period*micros(max(0, math.Floor(float64((limit-t)/period))))
}

// chooseLatency returns the mean time of a flush. It overwrites the schedule and its latency.
func (s *schedule) chooseLatency(ctx context.Context) micros {
	given := microsOf(s.server.FlushLatency)
	switch {
	case s.server.NonVolatile:
		return 0
	case s.server.AsyncCommit || s.server.Flushes == 0:
		return given
	}
	middle := func(a, b micros) micros { return micros(math.Sqrt(float64(a * b))) }
	low, high := minLatency, maxLatency
	for range bisectionSteps {
		s.latency = middle(low, high)
		if s.write(ctx, 0.5); int64(s.flushes.count()) > s.server.Flushes {
			low = s.latency
		} else {
			high = s.latency
		}
	}
	return max(middle(low, high), given)
}
