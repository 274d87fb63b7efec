package subset

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func open(t *testing.T, wal *xlogtest.WAL) *reader.Archive {
	t.Helper()
	a, err := reader.OpenFS(wal.FS, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

type positions []xlog.LSN

func (p *positions) Add(r *xlog.Record) error { *p = append(*p, r.LSN); return nil }
func (p *positions) Size() int                { return 8 * len(*p) }
func (p *positions) Reset()                   { *p = nil }

func scanned(t *testing.T, a *reader.Archive, o reader.ScanOptions) (all positions, read reader.Summary, err error) {
	t.Helper()
	read, err = reader.Scan(t.Context(), a, o, func() *positions { return new(positions) }, func(p *positions) error {
		all = append(all, *p...)
		return nil
	})
	return all, read, err
}

// sharded reads n shards as dump does, each narrowed to a window if there is one.
func sharded(t *testing.T, a *reader.Archive, whole reader.Range, n uint64, w Window) (all positions, faults []error) {
	t.Helper()
	for k := range n {
		part := Shard{k + 1, n}.Range(a, whole)
		o := reader.ScanOptions{Range: part}
		if w != (Window{}) {
			var err error
			if o, err = w.Narrow(t.Context(), a, o); err != nil {
				faults = append(faults, err)
				continue
			}
		}
		got, read, err := scanned(t, a, o)
		if all = append(all, got...); err != nil {
			faults = append(faults, err)
		} else if fault := CheckEdge(a, part, whole, read); fault != nil {
			faults = append(faults, fault)
		}
	}
	return all, faults
}

func TestEachRecordIsInOneShard(t *testing.T) {
	for _, c := range xloggen.Cases() {
		wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(4000), c.Step)
		a, last := open(t, wal), wal.Records[len(wal.Records)-2]
		for _, whole := range []reader.Range{{}, {Start: wal.Records[5].LSN + 8, End: last.End}} {
			want, _, err := scanned(t, a, reader.ScanOptions{Range: whole})
			if err != nil || len(want) < len(wal.Records)-7 {
				t.Fatalf("%s: %d of %d records, %v", c.Name, len(want), len(wal.Records), err)
			}
			for _, n := range []uint64{1, 2, 3, 20} {
				if got, faults := sharded(t, a, whole, n, Window{}); !slices.Equal(got, want) || faults != nil {
					t.Errorf("%s, %v in %d shards: %d of %d records, %v", c.Name, whole, n, len(got), len(want), faults)
				}
			}
		}
	}
}

func TestDamageAtAnEdgeFailsAShard(t *testing.T) {
	const edge = 0x1100000
	for name, last := range map[string]xloggen.Step{
		"a record ends at the edge": func(g *xloggen.Generator) { g.PadTo(edge) },
		"a record crosses it":       func(g *xloggen.Generator) { g.PadTo(edge + 0x4100) },
		"a switch comes before it":  (*xloggen.Generator).Switch,
	} {
		for kind := xloggen.BadCRC; kind <= xloggen.MissingSegment; kind++ {
			if kind == xloggen.TornRecord { // which ends the WAL
				continue
			}
			o := xloggen.Options{Damage: []xloggen.Damage{{Kind: kind, LSN: edge}}}
			a := open(t, xlogtest.New(t, o, xloggen.Commits(3), last, xloggen.Commits(4000)))
			if _, _, err := scanned(t, a, reader.ScanOptions{}); err == nil {
				t.Fatalf("%s, %v: no damage was made", name, kind)
			}
			if _, faults := sharded(t, a, reader.Range{}, 3, Window{}); faults == nil {
				t.Errorf("%s: %v passes silently", name, kind)
			}
		}
	}
}

func TestParseShard(t *testing.T) {
	if s, err := ParseShard("2/5"); err != nil || s != (Shard{2, 5}) {
		t.Errorf("got %v, %v", s, err)
	}
	for _, bad := range []string{"", "3", "0/5", "6/5", "1/0", "-1/5", "1/2/3", "1/99999999999"} {
		if _, err := ParseShard(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func second(n int) time.Time { return rmgr.Timestamp(n * 1e6).Time() }

// commitsAt writes a transaction for each time, and then records with no commit.
func commitsAt(seconds ...int) xloggen.Step {
	return func(g *xloggen.Generator) {
		for _, s := range seconds {
			g.Message(300_000)
			g.Append(&xlog.Record{Rmgr: xlog.RmgrTransaction, Main: binary.LittleEndian.AppendUint64(nil, uint64(s*1e6))})
		}
		for range 5 {
			g.Message(300_000)
		}
	}
}

func TestWindowSelectsByTheNextCommit(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, commitsAt(2, 3, 5, 4, 6, 3, 7))
	a := open(t, wal)
	windows := []Window{{Since: second(7).Add(time.Microsecond)}}
	for s := 1; s <= 8; s++ {
		windows = append(windows, Window{Since: second(s)}, Window{Until: second(s)}, Window{second(s), second(s + 1)})
	}
	for _, whole := range []reader.Range{{}, {Start: wal.Records[3].LSN, End: wal.Records[6].End}} {
		for _, w := range windows {
			var want positions
			at := second(7).Add(time.Microsecond)
			for _, r := range slices.Backward(wal.Records) {
				if committed, ok := rmgr.TimeOf(r); ok {
					at = committed
				}
				if w.holds(at) && r.LSN >= whole.Start && (whole.End == 0 || r.End <= whole.End) {
					want = slices.Insert(want, 0, r.LSN)
				}
			}
			for _, n := range []uint64{1, 5} {
				if got, faults := sharded(t, a, whole, n, w); !slices.Equal(got, want) || faults != nil {
					t.Errorf("%v of %v in %d shards: got %v and %v, want %v", w, whole, n, got, faults, want)
				}
			}
		}
	}
}

func TestWindowReportsDamageThatMayHideRecords(t *testing.T) {
	steps := commitsAt(1, 2, 3, 4, 5)
	damage := xloggen.Damage{Kind: xloggen.BadCRC, LSN: xlogtest.New(t, xloggen.Options{}, steps).Records[6].LSN}
	a := open(t, xlogtest.New(t, xloggen.Options{Damage: []xloggen.Damage{damage}}, steps))
	for w, fails := range map[Window]bool{
		{Until: second(2)}: false, {Until: second(3)}: true, {Until: second(4)}: true, {Since: second(5)}: true,
	} {
		if _, faults := sharded(t, a, reader.Range{}, 1, w); (faults != nil) != fails {
			t.Errorf("%v: %v", w, faults)
		}
	}
	a = open(t, xlogtest.New(t, xloggen.Options{}, commitsAt()))
	if _, err := (Window{Since: second(1)}).Narrow(t.Context(), a, reader.ScanOptions{}); !errors.Is(err, ErrNoCommit) {
		t.Errorf("with no commit: %v", err)
	}
}
