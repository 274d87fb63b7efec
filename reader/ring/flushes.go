package ring

import (
	"context"
	"iter"

	"github.com/walsift/walsift/xlog"
)

// A Write is what one flush writes: each page that holds any of the WAL since the
// flush before it. So a partly filled page is written again and again.
type Write struct {
	LSN    xlog.LSN // where its first page starts
	Length int64    // a whole number of pages
}

// Writes returns the server's flushes, in order. There are exactly
// [Result.Flushes] of them, and their lengths add up to [Result.WriteBytes].
func (r *Result) Writes() iter.Seq[Write] {
	return func(yield func(Write) bool) {
		r.writes(context.Background(), r.sides[0].newSchedule(), yield) // the caller stops it by leaving the loop
	}
}

// writes takes the phase with the fewest flushes that has at least their mean.
// If it has a few more, that many are joined to the next, at even distances.
func (r *Result) writes(ctx context.Context, s *schedule, yield func(Write) bool) {
	phase := -1
	for k, n := range r.flushes {
		if n >= r.Flushes && (phase < 0 || n < r.flushes[phase]) {
			phase = k
		}
	}
	s.write(ctx, writerPhase(phase))
	from, size := s.start(), xlog.LSN(s.format.PageSize)
	for k := int64(1); k <= r.Flushes && ctx.Err() == nil; k++ {
		to := s.flushes.positions[k*int64(s.flushes.count())/r.Flushes]
		// A paced slot may flush nothing but its own snapshot, which the WAL lacks.
		first := s.format.PageStart(min(from, max(to-1, s.start())))
		if !yield(Write{first, int64(max(s.format.PageStart(to-1), first) + size - first)}) {
			return
		}
		from = to
	}
}
