package ring

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

const (
	page    = xlog.DefaultPageSize
	segment = 1 << 20
	origin  = xlog.LSN(0x1000000) // of generated WAL
)

func traceOf(t *testing.T, steps ...xloggen.Step) (*Trace, *xlogtest.WAL) {
	t.Helper()
	wal := xlogtest.New(t, xloggen.Options{}, steps...)
	trace := NewTrace(wal.Format, 0)
	for _, r := range wal.Records {
		trace.Add(r)
	}
	return trace, wal
}

// commit appends a commit with a chosen time.
func commit(g *xloggen.Generator, xid xlog.XID, at time.Duration) {
	g.Append(&xlog.Record{Rmgr: xlog.RmgrTransaction, XID: xid, Main: binary.LittleEndian.AppendUint64(nil, uint64(at.Microseconds()))})
}

// noop appends a record with no role and a payload of some size.
func noop(g *xloggen.Generator, xid xlog.XID, size int) {
	g.Append(&xlog.Record{Rmgr: xlog.RmgrXLOG, Info: 0x20, XID: xid, Main: make([]byte, size)})
}

func TestTraceKeepsCommitsAndPagesOnly(t *testing.T) {
	trace, wal := traceOf(t, xloggen.Load{Workload: xloggen.BusyTable, Duration: 300 * time.Millisecond}.Run)
	pages := int64(trace.end()-trace.start())/page + 1
	if limit := trace.commits + 2*pages + 2; int64(len(trace.ends)) > limit || len(wal.Records) < 20*len(trace.ends) {
		t.Errorf("%d marks for %d records, want at most %d", len(trace.ends), len(wal.Records), limit)
	}

	// The marks still tell how many records each page completes.
	var c cursor
	for end := origin + page; end < trace.end(); end += page {
		want := sort.Search(len(wal.Records), func(i int) bool { return wal.Records[i].End > end })
		if got := trace.records[seek(&c, trace.ends, end)]; int(got) != want {
			t.Fatalf("%d records end by %v, want %d", got, end, want)
		}
	}
}

func TestRecordTimes(t *testing.T) {
	trace, _ := traceOf(t, func(g *xloggen.Generator) {
		g.PadTo(origin + page)
		g.PadTo(origin + 2*page - 40)
		commit(g, 1, time.Hour) // 40 bytes
		g.PadTo(origin + 3*page)
		g.PadTo(origin + 4*page - 40)
		commit(g, 2, time.Hour+100*time.Microsecond)
		g.PadTo(origin + 5*page)
		g.PadTo(origin + 6*page - 40)
		commit(g, 3, time.Hour+time.Second)
		commit(g, 4, time.Hour) // out of order
		g.PadTo(origin + 7*page)
	})
	for _, c := range []struct {
		why  string
		end  xlog.LSN
		want micros
	}{
		{"before the first stamp, a burst", origin + page, -micros(page) / burst},
		{"between close stamps, interpolated", origin + 3*page, 50},
		{"between distant stamps, a burst", origin + 5*page, 1e6 - micros(page)/burst},
		{"a stamp never goes back", origin + 6*page + 24 + 40, 1e6},
		{"after the last stamp", origin + 7*page, 1e6},
	} {
		i := slices.Index(trace.ends, c.end)
		if i < 0 || max(trace.times[i]-c.want, c.want-trace.times[i]) > 1e-6 {
			t.Errorf("%s: mark %d of %v, want the time %v", c.why, i, trace.times, c.want)
		}
	}
}

func TestFirstRecordAgreesWithTheRecords(t *testing.T) {
	trace, wal := traceOf(t, xloggen.Load{Workload: xloggen.TPCB, Duration: 50 * time.Millisecond}.Run, xloggen.SplitHeader)
	// A scan starts and ends where a flush did: at a mark or a page boundary.
	stops := slices.Clone(trace.ends)
	for pos := origin + page; pos < trace.end(); pos += page {
		stops = append(stops, pos)
	}
	slices.Sort(stops)
	stops = slices.Compact(stops)
	s := session{schedule: writeSide{Trace: trace}.newSchedule()}
	for i, pos := range stops[:len(stops)-1] {
		var want span
		var wantComplete bool
		if k := sort.Search(len(wal.Records), func(k int) bool { return wal.Records[k].LSN >= pos }); k < len(wal.Records) {
			r := wal.Records[k]
			if wantComplete = r.End <= stops[i+1]; wal.Format.PageStart(r.LSN) != wal.Format.PageStart(r.End-1) {
				want = span{r.LSN, r.End}
			}
		}
		if got, complete := s.firstRecord(pos, stops[i+1]); got != want || complete != wantComplete {
			t.Fatalf("from %v to %v: got %v, %v; want %v, %v", pos, stops[i+1], got, complete, want, wantComplete)
		}
	}
}

func TestSeek(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]int, 300)
	for i := range values {
		values[i] = random.IntN(200)
	}
	slices.Sort(values)
	var c cursor
	for range 5000 {
		x := random.IntN(220) - 10
		if got, want := seek(&c, values, x), max(0, sort.SearchInts(values, x+1)-1); got != want {
			t.Fatalf("seek(%d) = %d, want %d", x, got, want)
		}
	}
}
