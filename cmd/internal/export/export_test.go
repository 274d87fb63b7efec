package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var tpcb = xloggen.Load{Workload: xloggen.TPCB, TPS: 2000, Duration: time.Second}.Run

func open(tb testing.TB, wal *xlogtest.WAL) *reader.Archive {
	tb.Helper()
	a, err := reader.OpenFS(wal.FS, reader.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = a.Close() })
	return a
}

func written(t *testing.T, a *reader.Archive, workers int, o Options) []byte {
	t.Helper()
	var out bytes.Buffer
	if _, err := Write(t.Context(), &out, a, reader.ScanOptions{Workers: workers}, o); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func restorePoint(name string) xloggen.Step {
	return func(g *xloggen.Generator) {
		main := make([]byte, 8+64)
		copy(main[8:], name)
		g.Append(&xlog.Record{Rmgr: xlog.RmgrXLOG, Info: 0x70, Main: main})
	}
}

func TestWorkersDoNotChangeTheBytes(t *testing.T) {
	a := open(t, xlogtest.New(t, xloggen.Options{}, tpcb))
	for _, format := range []Format{JSONL, CSV, Parquet} {
		for _, perBlock := range []bool{false, true} {
			o := Options{Format: format, PerBlock: perBlock}
			if !bytes.Equal(written(t, a, 1, o), written(t, a, 3, o)) {
				t.Errorf("%+v differs with the number of workers", o)
			}
		}
	}
}

func TestCSVHoldsWhatJSONDoes(t *testing.T) {
	a := open(t, xlogtest.New(t, xloggen.Options{}, restorePoint("a,\"b\"\n\xff"), xloggen.Load{Workload: xloggen.TPCB, TPS: 20}.Run))
	for _, perBlock := range []bool{false, true} {
		rows, err := csv.NewReader(bytes.NewReader(written(t, a, 1, Options{Format: CSV, PerBlock: perBlock}))).ReadAll()
		lines := slices.Collect(bytes.Lines(written(t, a, 1, Options{Format: JSONL, PerBlock: perBlock})))
		if err != nil || len(rows) != len(lines)+1 {
			t.Fatalf("%d rows for %d lines: %v", len(rows), len(lines), err)
		}
		for i, line := range lines {
			var object map[string]json.RawMessage
			if err := json.Unmarshal(line, &object); err != nil || len(object) != len(rows[0]) {
				t.Fatalf("%s: %v", line, err)
			}
			for n, column := range rows[0] {
				want := string(object[column])
				_ = json.Unmarshal(object[column], &want) // only a string changes it
				if got := rows[i+1][n]; got != want {
					t.Fatalf("row %d has %s %q, want %q", i, column, got, want)
				}
			}
		}
	}
}

func TestRememberedPositionsAreRight(t *testing.T) {
	var c framingColumns
	for _, from := range []xlog.LSN{0, 0xFF00, 0xFFF00, 0xFFFFFF00, 0x100000F00, 0x10000FF00, 0xFFFFFFFF00} {
		for at := from; at < from+0x200; at += 40 {
			r := &xlog.Record{Prev: at, LSN: at + 40, End: at + 80}
			want := fmt.Sprintf(`x{"start_lsn":"%v","end_lsn":"%v","prev_lsn":"%v","xid":`, r.LSN, r.End, r.Prev)
			if got := string(c.appendPositions([]byte("x"), r)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	a := open(t, xlogtest.New(t, xloggen.Options{}, restorePoint("=1\xff\x1b\u009b")))
	for _, c := range []struct {
		Options
		want string
	}{
		{Options{Format: JSONL}, "\"description\":\"=1\uFFFD\\u001b\u009b\""},
		{Options{Format: JSONL, Terminal: true}, "\"description\":\"=1\uFFFD\\u001b\\u009b\""},
		{Options{Format: CSV}, ",'=1\uFFFD\x1b\u009b,"},
		{Options{Format: CSV, Terminal: true}, ",'=1\uFFFD\\x1b\\xc2\\x9b,"},
	} {
		if got := string(written(t, a, 1, c.Options)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %q lacks %q", c.Options, got, c.want)
		}
	}
	file := written(t, a, 1, Options{Format: Parquet})
	rows, err := parquet.Read[recordRow](bytes.NewReader(file), int64(len(file)))
	if err != nil || len(rows) != 1 || string(rows[0].Description) != "=1\uFFFD\x1b\u009b" {
		t.Errorf("Parquet holds %+v, %v", rows, err)
	}
}

func TestMalformedPayloadKeepsItsRow(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		g.Append(&xlog.Record{Rmgr: xlog.RmgrTransaction, Main: []byte{1}})
		g.Commit()
	})
	for _, format := range []Format{JSONL, CSV, Parquet} {
		var told []xlog.LSN
		out := written(t, open(t, wal), 1, Options{Format: format, OnMalformed: func(e *rmgr.PayloadError) { told = append(told, e.LSN) }})
		if !slices.Equal(told, []xlog.LSN{wal.Records[0].LSN}) {
			t.Errorf("%s: told of %v", format, told)
		}
		if format == JSONL && !bytes.Contains(out, []byte(`"description":"","fields":{},"blocks":[]}`+"\n{")) {
			t.Errorf("got %s", out)
		}
	}
}

func TestBatchesDoNotAllocate(t *testing.T) {
	records := xlogtest.New(t, xloggen.Options{}, xloggen.Load{Workload: xloggen.TPCB, TPS: 10}.Run).Records
	for _, batch := range []reader.Batch{new(jsonLines), &csvLines{newLines(Options{Format: CSV})}, new(parquetBatch)} {
		if n := testing.AllocsPerRun(3, func() {
			batch.Reset()
			for _, r := range records {
				_ = batch.Add(r)
			}
		}); n > 0 {
			t.Errorf("%T: %v allocations", batch, n)
		}
	}
}

func BenchmarkLines(b *testing.B) {
	records := xlogtest.New(b, xloggen.Options{}, tpcb).Records
	for name, batch := range map[string]reader.Batch{"jsonl": new(jsonLines), "csv": &csvLines{newLines(Options{Format: CSV})}} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _ = batch.Add(records[i%len(records)]); batch.Size() > 256<<10 {
					batch.Reset()
				}
			}
		})
	}
}
