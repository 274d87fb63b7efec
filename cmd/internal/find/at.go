package find

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Moment is the place of a time in the WAL: the first commit after it, where
// recovery_target_time would stop.
type Moment struct {
	Time render.Time `json:"time"`
	// LSN is zero if nothing committed after Time.
	LSN            xlog.LSN    `json:"lsn"`
	NextCommitTime render.Time `json:"next_commit_time"`
	// LastCommitTime is zero if the WAL has no commit just before LSN, so that
	// the true place may be earlier.
	LastCommitTime render.Time `json:"last_commit_time"`
	Recovery       Recovery    `json:"recovery"`
	Warnings       []string    `json:"warnings,omitzero"` // as in an Event

	Timeline   xlog.Timeline   `json:"timeline"` // that wrote LSN
	Unsearched []xlog.Timeline `json:"timelines_not_searched,omitzero"`
}

// clock finds a batch's first commit after a time.
type clock struct {
	target       time.Time
	found        xlog.LSN
	before, next time.Time
	prev, last   xlog.LSN
	gap          bool // before is all that is known since a gap
	server       serverLog
}

func (b *clock) Size() int { return len(b.server.records) * int(unsafe.Sizeof(serverRecord{})) }
func (b *clock) Reset()    { *b = clock{target: b.target} }

func (b *clock) Add(r *xlog.Record) error {
	if b.found != 0 {
		return nil
	}
	if b.last == 0 {
		b.prev = r.Prev
	} else if r.Prev != b.last {
		b.before, b.gap = time.Time{}, true
	}
	if b.last = r.LSN; mayBeServerRecord(r) {
		b.server.add(r)
	}
	if t, ok := rmgr.CommitTime(r); ok && t.After(b.target) {
		b.found, b.next = r.LSN, t
	} else if ok {
		b.before = t
	}
	return nil
}

// At finds the place of a time. It reads no further than that.
func At(ctx context.Context, a *reader.Archive, o checked.Options, t time.Time) (*Moment, reader.Summary, error) {
	var (
		m     = &Moment{Time: render.Time(t), Unsearched: checked.LeftBehind(a)}
		route = routeOf(a)
		seen  hazards
		last  xlog.LSN
		found = errors.New("found")
	)
	summary, err := checked.Scan(ctx, a, o, func() *clock { return &clock{target: t} }, func(b *clock) error {
		if b.last == 0 {
			return nil
		}
		seen.apply(&b.server)
		if b.gap || b.prev != last || !b.before.IsZero() {
			m.LastCommitTime = render.Time(b.before)
		}
		if last = b.last; b.found == 0 {
			return nil
		}
		m.LSN, m.NextCommitTime, m.Recovery = b.found, render.Time(b.next), route.recovery(b.found, b.found)
		m.Timeline, m.Warnings = route.at(b.found).Timeline, seen.warnings(b.found)
		return found
	})
	if errors.Is(err, found) {
		summary.Ending, err = nil, nil
	}
	return m, summary, err
}
