package ring

import (
	"context"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Occupancy is what becomes of the segments in a non-volatile ring.
type Occupancy struct {
	// Each finished segment is written to a file, because the ring is full or
	// for the archive; or discarded by a checkpoint first; or still in the ring.
	Written, Discarded, Resident int64

	Peak     int64 // the most bytes at one time that were neither discarded nor archived
	Smallest int64 // the smallest ring, in bytes, that never fills
}

// occupy adds what checkpoints discard to the sweeps of a non-volatile ring, and
// follows its segments.
func (s *schedule) occupy(ctx context.Context, readers []Reader) Occupancy {
	discards := s.discards(ctx, readers)
	archived := steps{slices.Clone(s.sweeps.times), slices.Clone(s.sweeps.positions)}
	segment, size := xlog.LSN(s.format.SegmentSize), xlog.LSN(s.server.WALBuffers)

	var o Occupancy
	gone := archived.positions[0] // all before it has been written or discarded
	remove := func(upTo xlog.LSN, count *int64) {
		if upTo > gone {
			*count += int64((upTo - gone) / segment)
			gone = upTo
		}
	}
	insert := func(pos xlog.LSN) {
		o.Peak = max(o.Peak, int64(pos-s.sweeps.last()))
		if pos > gone+size {
			remove(s.format.SegmentEnd(pos-size-1), &o.Written)
		}
	}

	s.sweeps.reset(gone)
	var inserted cursor
	for a, d := 1, 1; a < len(archived.times) || d < len(discards.times); {
		from, i, count := &archived, &a, &o.Written
		if a == len(archived.times) || d < len(discards.times) && discards.times[d] < archived.times[a] {
			from, i, count = &discards, &d, &o.Discarded
		}
		t, pos := from.times[*i], from.positions[*i]
		*i++
		insert(s.ends[seek(&inserted, s.times, t)])
		if pos > s.sweeps.last() {
			remove(pos, count)
			s.sweeps.add(t, pos)
		}
	}
	insert(s.end())
	remove(s.format.SegmentStart(s.end()), &o.Resident)
	o.Smallest = int64(s.format.SegmentEnd(xlog.LSN(o.Peak - 1)))
	return o
}

// discards returns what each checkpoint lets go: all before the segment that
// precedes the oldest one that recovery or a reader's slot still needs.
func (s *schedule) discards(ctx context.Context, readers []Reader) steps {
	var d steps
	d.reset(0)
	if s.server.Archiving || len(s.checkpoints) == 0 { // nothing goes before it is archived
		return d
	}
	for _, c := range s.checkpoints {
		d.add(s.times[c.mark], c.redo)
	}
	for _, r := range readers {
		if hasSlot := r.Kind == Physical || r.Kind == Logical || r.Kind == SQL; !hasSlot || r.Workers > 0 {
			continue
		}
		next := 1
		walsender := session{schedule: s, ctx: ctx, reader: r, budget: r.maxRequests(s.Trace), visit: func(q Request) bool {
			for ; next < len(d.times) && d.times[next] <= q.at; next++ {
				d.positions[next] = min(d.positions[next], q.LSN)
			}
			return next < len(d.times)
		}}
		walsender.run(0)
	}
	segment := xlog.LSN(s.format.SegmentSize)
	for i, needed := range d.positions {
		d.positions[i] = max(s.format.SegmentStart(needed), segment) - segment
	}
	return d
}
