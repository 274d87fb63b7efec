package ring

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// micros is a length of time in microseconds, or a moment counted from the
// first commit.
type micros float64

const never = micros(math.MaxFloat64)

func microsOf(d time.Duration) micros { return micros(d) / micros(time.Microsecond) }

func (m micros) duration() time.Duration { return time.Duration(m * micros(time.Microsecond)) }

// burst is how many bytes a backend inserts in a microsecond. It dates the
// records that lead up to a commit.
const burst = 50

// A role is what a record means to the model.
type role uint8

const (
	commits     role = 1 << iota // waits for a flush, unless synchronous_commit is off
	aborts                       // leaves the flush to the WAL writer
	listsXacts                   // a running-xacts record; likewise
	forcesFlush                  // a checkpoint, a segment switch or the making of a slot
	crossesPage
)

type checkpoint struct {
	mark int
	redo xlog.LSN
}

type span struct{ start, end xlog.LSN }

// A Trace is the history of insertions into one stretch of WAL. It keeps 21
// bytes for each commit, 61 for each running-xacts record and at most 42 for each
// page, however many other records there are.
type Trace struct {
	format  xlog.Format
	invalid error    // what is wrong with the format
	first   xlog.LSN // where the first record starts

	// A mark is a record that has a role or is the last to end in its page. Mark
	// 0 stands for the WAL before the trace. Each field has its own slice, as
	// the simulation walks one at a time.
	ends    []xlog.LSN
	times   []micros
	records []uint32 // how many have ended so far; may wrap
	roles   []role

	checkpoints []checkpoint
	redoPoints  []span
	snapshots   []snapshot
	paddings    []span // the whole pages that each segment switch skips

	total   int64 // records
	commits int64
	padding int64  // the bytes in paddings
	stamped int    // the latest mark with a time of its own; 0 if none
	epoch   micros // the first such time, since 1970
}

// NewTrace returns an empty trace of the WAL from start on. If start is zero,
// the trace starts with its first record. If the format is not valid, it takes
// no records, and [Trace.Simulate] says why.
func NewTrace(f xlog.Format, start xlog.LSN) *Trace {
	t := &Trace{format: f, invalid: f.Validate()}
	t.grow()
	t.ends[0], t.times[0] = start, -never
	return t
}

func (t *Trace) grow() {
	t.ends, t.times = append(t.ends, 0), append(t.times, 0)
	t.records, t.roles = append(t.records, 0), append(t.roles, 0)
}

// Add appends the next record. Every record must be added, in order.
func (t *Trace) Add(r *xlog.Record) {
	if t.invalid != nil {
		return
	}
	if t.total == 0 {
		t.begin(r.LSN)
	}
	t.total++

	// The latest record is always a mark, until one in the same page replaces it.
	i, lastPage := len(t.ends)-1, t.format.PageStart(r.End-1)
	if i == 0 || t.roles[i] != 0 || t.format.PageStart(t.ends[i]-1) != lastPage {
		t.grow()
		i++
	}
	t.ends[i], t.times[i], t.records[i] = r.End, t.lastStamp(), uint32(t.total)
	if r.IsSwitch() {
		lastPage = t.lastPageOfSwitch(r)
		t.addPadding(lastPage, r.End)
	}
	if t.format.PageStart(r.LSN) != lastPage {
		t.roles[i] = crossesPage
	}

	if r.Rmgr == xlog.RmgrTransaction || r.Rmgr == xlog.RmgrXLOG || r.Rmgr == xlog.RmgrStandby {
		t.addRole(i, r)
	}
}

// begin notes where the first record starts.
func (t *Trace) begin(first xlog.LSN) {
	t.first = first
	if t.ends[0] == 0 || t.ends[0] > first {
		t.ends[0] = first
	}
	// pg_switch_wal returns a position in the padding, which makes a natural start.
	// Hardly any other record ends with its segment.
	if next := t.format.SegmentEnd(t.start()); first == next+xlog.LongPageHeaderSize {
		t.addPadding(t.format.PageStart(t.start()), next)
	}
}

func (t *Trace) addRole(i int, r *xlog.Record) {
	switch op := rmgr.OpOf(r); {
	case op == rmgr.OpCommit || op == rmgr.OpCommitPrepared:
		t.commits++
		t.addEnding(i, r, commits)
	case op == rmgr.OpAbort || op == rmgr.OpAbortPrepared:
		t.addEnding(i, r, aborts)
	case op == rmgr.OpRunningXacts:
		t.roles[i] |= listsXacts
		t.addSnapshot(i, r)
	case r.IsSwitch():
		t.roles[i] |= forcesFlush
	case op == rmgr.OpCheckpointOnline || op == rmgr.OpCheckpointShutdown:
		t.roles[i] |= forcesFlush
		if op == rmgr.OpCheckpointShutdown {
			t.redoPoints = append(t.redoPoints, span{r.LSN, r.End})
		}
		var d rmgr.Decoder
		payload, _ := d.Decode(r) // one that cannot be decoded discards nothing
		if c, ok := payload.(*rmgr.Checkpoint); ok {
			t.checkpoints = append(t.checkpoints, checkpoint{i, min(c.Redo, r.LSN)})
		}
	case op == rmgr.OpCheckpointRedo:
		t.redoPoints = append(t.redoPoints, span{r.LSN, r.End})
	}
}

// addEnding notes the end of a transaction.
func (t *Trace) addEnding(i int, r *xlog.Record, as role) {
	t.roles[i] |= as
	t.noteEnded(r)
	if at, ok := rmgr.TimeOf(r); ok {
		t.stamp(i, micros(at.Unix())*1e6+micros(at.Nanosecond()/1e3))
	}
}

// stamp gives mark i its own time, and dates the marks since the last stamp.
func (t *Trace) stamp(i int, since1970 micros) {
	a := t.stamped
	if a == 0 {
		t.epoch = since1970
	}
	// A backend reads the clock before it inserts, so stamps can be out of order.
	now := max(since1970-t.epoch, t.lastStamp())
	for k := a + 1; k < i; k++ {
		t.times[k] = now - micros(t.ends[i]-t.ends[k])/burst
		if a > 0 {
			share := micros(t.ends[k]-t.ends[a]) / micros(t.ends[i]-t.ends[a])
			t.times[k] = max(t.times[k], t.times[a]+share*(now-t.times[a]))
		}
	}
	t.times[i], t.stamped = now, i
}

func (t *Trace) lastStamp() micros {
	if t.stamped == 0 {
		return 0
	}
	return t.times[t.stamped]
}

// atRate returns the trace as if inserted steadily, whatever its stamps say.
func (t *Trace) atRate(bytesPerSecond float64) *Trace {
	c := *t
	c.times, c.stamped = slices.Clone(t.times), len(t.times)-1
	for i := 1; i < len(c.times); i++ {
		c.times[i] = micros(t.ends[i]-t.start()) * 1e6 / micros(bytesPerSecond)
	}
	return &c
}

func (t *Trace) start() xlog.LSN { return t.ends[0] }

func (t *Trace) end() xlog.LSN { return t.ends[len(t.ends)-1] }

// recordStart returns where the record after mark i starts.
func (t *Trace) recordStart(i int) xlog.LSN {
	pos := t.ends[i]
	switch {
	case i == 0:
		return t.first
	case pos == t.format.PageStart(pos):
		return pos + xlog.LSN(t.format.HeaderSize(pos))
	}
	return pos
}

// adjacent reports whether the record after mark i is mark i+1 itself.
func (t *Trace) adjacent(i int) bool { return t.records[i+1]-t.records[i] == 1 }

// A cursor is an index into a sorted slice that is asked for nearby values,
// nearly always in rising order.
type cursor int

// seek moves c to the last element of s that is at most x, or to 0 if there is
// none, and returns it.
func seek[T cmp.Ordered](c *cursor, s []T, x T) int {
	i := int(*c)
	if s[i] > x {
		i = 0
	}
	step := 1
	for ; i+step < len(s) && s[i+step] <= x; step *= 2 {
		i += step
	}
	for step /= 2; step > 0; step /= 2 {
		if i+step < len(s) && s[i+step] <= x {
			i += step
		}
	}
	*c = cursor(i)
	return i
}
