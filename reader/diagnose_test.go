package reader

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

const (
	pageSize      = xlog.DefaultPageSize
	secondSegment = xlog.LSN(0x1100000)
	thirdSegment  = xlog.LSN(0x1200000)
)

// threeSegments ends in the middle of its third.
func threeSegments(t testing.TB, o xloggen.Options) *xlogtest.WAL {
	return xlogtest.New(t, o, xloggen.Commits(7500))
}

// A fault in the middle is named, and loses only the records that touch it.
func TestFaultsWithWALAfterThem(t *testing.T) {
	const page = secondSegment + 5*pageSize
	otherCluster := threeSegments(t, xloggen.Options{Seed: 2})
	for _, c := range []struct {
		name     string
		edit     func(wal *xlogtest.WAL)
		cause    Cause
		says     string
		from, to xlog.LSN // the bytes lost
	}{
		{"zeroed page", func(w *xlogtest.WAL) { clear(bytesAt(w, page)[:pageSize]) }, Damage, "zeroed header", page, page + pageSize},
		{"stale page", func(w *xlogtest.WAL) { copy(bytesAt(w, page), bytesAt(w, page-1<<20)[:pageSize]) }, Damage, "is stale", page, page + pageSize},
		{"flipped byte", func(w *xlogtest.WAL) { bytesAt(w, w.Records[8000].LSN)[20] ^= 1 }, Damage, "checksum", 0, 0},
		{"zeroed length", func(w *xlogtest.WAL) { clear(bytesAt(w, w.Records[8000].LSN)[:4]) }, Damage, "length of 0", 0, 0},
		{"missing file", func(w *xlogtest.WAL) { delete(w.FS, w.Segments[1]) }, Gap, "missing", secondSegment, thirdSegment},
		{"empty file", func(w *xlogtest.WAL) { w.FS[w.Segments[1]].Data = nil }, Damage, "is empty", secondSegment, thirdSegment},
		{"zeroed file", func(w *xlogtest.WAL) { clear(bytesAt(w, secondSegment)) }, Damage, "all zeros", secondSegment, thirdSegment},
		{"short file", func(w *xlogtest.WAL) { f := w.FS[w.Segments[1]]; f.Data = f.Data[:50000] }, Damage, "cut short", secondSegment + 50000, thirdSegment},
		{"recycled file", func(w *xlogtest.WAL) { copy(bytesAt(w, secondSegment), w.FS[w.Segments[0]].Data) }, Damage, "is recycled", secondSegment, thirdSegment},
		{"another cluster", func(w *xlogtest.WAL) { w.FS[w.Segments[1]] = otherCluster.FS[w.Segments[1]] }, Foreign, "another cluster", secondSegment, thirdSegment},
		{"flipped system id", func(w *xlogtest.WAL) { bytesAt(w, secondSegment)[24] ^= 1 }, Foreign, "another cluster", secondSegment, secondSegment + pageSize},
	} {
		t.Run(c.name, func(t *testing.T) {
			wal := threeSegments(t, xloggen.Options{})
			if c.from == 0 {
				c.from, c.to = wal.Records[8000].LSN, wal.Records[8000].LSN+1
			}
			c.edit(wal)
			starts, faults, ending := readAll(t, openGenerated(t, wal, Options{}), Range{}, true)
			if len(faults) != 1 || ending == nil || ending.Cause != EndOfWAL {
				t.Fatalf("faults %v, ending %v", faults, ending)
			}
			touches := func(r *xlog.Record) bool { return r.LSN < c.to && r.End > c.from }
			lost := wal.Records[slices.IndexFunc(wal.Records, touches)]
			e := faults[0]
			rightPlace := e.LSN == lost.LSN && strings.Contains(e.File, wal.Segments[1])
			if e.Cause != c.cause || !rightPlace || !strings.Contains(e.Error(), c.says) {
				t.Errorf("%v at %v: %v; want %v at %v", e.Cause, e.LSN, e, c.cause, lost.LSN)
			}
			if want := startsOf(slices.DeleteFunc(wal.Records, touches)); !slices.Equal(starts, want) {
				t.Errorf("read %d records, want %d", len(starts), len(want))
			}
		})
	}
}

func TestWaysToEnd(t *testing.T) {
	switched := func(g *xloggen.Generator) { g.Commit(); g.Switch() }
	last := func(w *xlogtest.WAL) *xlog.Record { return w.Records[len(w.Records)-1] }
	for _, c := range []struct {
		name  string
		step  xloggen.Step
		edit  func(wal *xlogtest.WAL)
		cause Cause
	}{
		{"zeros", xloggen.Commits(9), func(*xlogtest.WAL) {}, EndOfWAL},
		{"switch", switched, func(*xlogtest.WAL) {}, EndOfWAL},
		{"recycled", xloggen.RecycledTail, func(*xlogtest.WAL) {}, Recycled},
		{"bad last record", xloggen.Commits(9), func(w *xlogtest.WAL) { bytesAt(w, last(w).LSN)[20] ^= 1 }, TornTail},
		{"short file", xloggen.Commits(99), func(w *xlogtest.WAL) { f := w.FS[w.Segments[0]]; f.Data = f.Data[:9000] }, TornTail},
		{"record without its last file", xloggen.LongRecord, func(w *xlogtest.WAL) { delete(w.FS, w.Segments[len(w.Segments)-1]) }, TornTail},
	} {
		wal := xlogtest.New(t, xloggen.Options{}, c.step)
		c.edit(wal)
		starts, faults, ending := readAll(t, openGenerated(t, wal, Options{}), Range{}, false)
		rightEnding := ending != nil && ending.Cause == c.cause && ending.Last == starts[len(starts)-1]
		if len(faults) > 0 || !rightEnding {
			t.Errorf("%s: faults %v, ending %#v; want %v", c.name, faults, ending, c.cause)
		}
	}
}

// No crash leaves a file of something else under a segment's name.
func TestLastFileThatIsNotWAL(t *testing.T) {
	wal := threeSegments(t, xloggen.Options{})
	wal.FS[wal.Segments[2]].Data = bytes.Repeat([]byte("text"), xlog.MinSegmentSize/4)
	_, faults, _ := readAll(t, openGenerated(t, wal, Options{}), Range{}, false)
	if len(faults) != 1 || faults[0].AtEnd() || !strings.Contains(faults[0].Error(), "not WAL") {
		t.Errorf("got %v", faults)
	}
}

// A message may carry WAL, whole records with good CRCs. They are not the log.
func TestResyncIgnoresEmbeddedRecords(t *testing.T) {
	inner := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(2)).Records[1].Raw
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(20), func(g *xloggen.Generator) {
		g.Append(&xlog.Record{Rmgr: 128, Main: append(make([]byte, 6), inner...)}) // aligned, after 26 bytes of headers
	}, xloggen.Commits(1))
	bytesAt(wal, wal.Records[40].LSN)[20] ^= 1
	_, faults, _ := readAll(t, openGenerated(t, wal, Options{}), Range{}, false)
	if len(faults) != 1 || faults[0].Resume != wal.Records[41].LSN {
		t.Errorf("got %v, want to resume at %v", faults, wal.Records[41].LSN)
	}
}
