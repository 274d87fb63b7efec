package find

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

func recordsOf(t testing.TB, name string) (records []*xlog.Record) {
	t.Helper()
	a, err := reader.Open("../../../testdata/"+name, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for r, err := range a.Records(reader.Range{}) {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, r.Clone())
	}
	return records
}

// search goes through records in batches of a size, and skips malformed ones.
func search(o Options, records []*xlog.Record, size int) (f *Finder, events []Event) {
	f, b := New(o), new(batch)
	for chunk := range slices.Chunk(records, size) {
		for _, r := range chunk {
			_ = b.Add(r)
		}
		f.names.Learn(&b.names)
		f.collector.apply(b)
		b.Reset()
	}
	f.names.Finish()
	for _, x := range f.collector.suspects {
		events = append(events, f.events(x)...)
	}
	return f, events
}

func TestBatchesDoNotChangeTheEvents(t *testing.T) {
	for _, name := range []string{"all-13", "all-18", "incident-18"} {
		records := recordsOf(t, name)
		_, whole := search(Options{MinRows: 1}, records, len(records))
		_, parts := search(Options{MinRows: 1}, records, 7)
		if len(whole) < 20 || !reflect.DeepEqual(whole, parts) {
			t.Errorf("%s: one batch gives %d events, and small ones %d that differ", name, len(whole), len(parts))
		}
	}
}

func TestOtherCommitsAreThoseInTheWAL(t *testing.T) {
	records := recordsOf(t, "pgbench-18")
	var commits []xlog.LSN
	first := map[xlog.XID]xlog.LSN{}
	for _, r := range records {
		if _, ok := first[r.XID]; !ok {
			first[r.XID] = r.LSN
		}
		if r.Rmgr == xlog.RmgrTransaction && r.Info&0x70 == 0 {
			commits = append(commits, r.LSN)
		}
	}
	_, events := search(Options{MinRows: 3}, records, 500)
	if len(events) < 1000 {
		t.Fatalf("only %d events", len(events))
	}
	for _, e := range events {
		from, _ := slices.BinarySearch(commits, first[e.XID])
		to, _ := slices.BinarySearch(commits, e.CommitLSN)
		if e.FirstLSN != first[e.XID] || e.OtherCommits != int64(to-from) {
			t.Fatalf("got %+v; want %d other commits from %v", e, to-from, first[e.XID])
		}
	}
}

func TestOrdinaryTransactionsLeaveNothingBehind(t *testing.T) {
	f, events := search(Options{MinRows: 1000}, recordsOf(t, "pgbench-18"), 500)
	if tr := f.collector; len(events)+len(tr.suspects)+tr.tracker.Len() > 0 || tr.commits < 1000 {
		t.Errorf("%d commits leave %d events, %d suspects and %d open transactions", tr.commits, len(events), len(tr.suspects), tr.tracker.Len())
	}
}

func TestSmallChangesDoNotDependOnBatches(t *testing.T) {
	records := recordsOf(t, "pgbench-18")
	var want int64 // pgbench updates one row of a table at a time
	updates := map[xlog.XID]int64{}
	for _, r := range records {
		switch op := rmgr.OpOf(r); {
		case op == rmgr.OpCommit:
			want += updates[r.XID]
		case r.Rmgr == xlog.RmgrHeap && strings.Contains(op.String(), "UPDATE") && r.Blocks[0].Relation.FileNode >= xlog.FirstUserOID:
			updates[r.XID]++
		}
	}
	var first UnderMinRows
	for _, size := range []int{1, 7, len(records)} {
		f, _ := search(Options{MinRows: 1000}, records, size)
		var report Report
		f.fill(&report, &route{})
		got := report.UnderMinRows
		if first = cmp.Or(first, got); got != first || got.Updates.Count != want || got.Updates.Rows != want || want < 1000 {
			t.Errorf("batches of %d give %+v; want %d updates, and %+v", size, got, want, first)
		}
	}
}

// FuzzRecords searches a run of records whose checksums and links are repaired.
func FuzzRecords(f *testing.F) {
	records := recordsOf(f, "incident-18")
	_, events := search(Options{MinRows: 1000}, records, 500)
	for _, e := range events {
		var seed []byte
		for _, r := range records {
			rel := xlog.Relation{FileNode: 1259}
			if len(r.Blocks) > 0 {
				rel = r.Blocks[0].Relation
			}
			if r.XID == e.XID && (rel.FileNode == 1259 || rel.FileNode == 2610) {
				seed = append(seed, r.Raw...)
			}
		}
		f.Add(seed)
	}
	table := crc32.MakeTable(crc32.Castagnoli)
	f.Fuzz(func(t *testing.T, data []byte) {
		var records []*xlog.Record
		for at := xlog.LSN(8); len(data) >= xlog.RecordHeaderSize; at += 8 {
			size := min(max(int(binary.LittleEndian.Uint32(data)), xlog.RecordHeaderSize), len(data))
			raw, r := slices.Clone(data[:size]), new(xlog.Record)
			data = data[size:]
			binary.LittleEndian.PutUint32(raw, uint32(size))
			binary.LittleEndian.PutUint64(raw[8:], uint64(at-8))
			binary.LittleEndian.PutUint32(raw[20:], crc32.Update(crc32.Checksum(raw[24:], table), table, raw[:20]))
			if r.Decode(18, at, raw) == nil {
				records = append(records, r)
			}
		}
		finder, events := search(Options{}, records, 5)
		for _, e := range events {
			if e.FirstLSN > e.CommitLSN || e.OtherCommits < 0 {
				t.Errorf("got %+v", e)
			}
		}
		for _, file := range finder.names.Files() {
			finder.names.Spans(file)
		}
		report := Report{Events: events}
		if err := render.Write(io.Discard, render.FormatText, report.Document(render.FormatText, time.UTC), render.Terminal{}); err != nil {
			t.Error(err)
		}
	})
}
