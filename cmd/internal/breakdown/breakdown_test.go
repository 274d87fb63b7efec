package breakdown

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var everyBy = []By{Rmgr, Record, Relation, Table, Database, XID, Time}

func read(t *testing.T, a *reader.Archive, o Options) *Report {
	t.Helper()
	report, _, err := New(o).Read(t.Context(), a)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func generated(t *testing.T, step xloggen.Step) *reader.Archive {
	t.Helper()
	a, err := reader.OpenFS(xlogtest.New(t, xloggen.Options{}, step).FS, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func TestEveryReportHasTheSameTotalOnAnyNumberOfCores(t *testing.T) {
	a, err := reader.Open("../../../testdata/incident-18", reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for _, filter := range []reader.Filter{{}, {Rmgrs: []xlog.RmgrID{xlog.RmgrHeap}}} {
		var want Amount
		for r, err := range a.Records(reader.Range{}) {
			if err != nil {
				t.Fatal(err)
			}
			if images, total := int64(r.ImageBytes()), int64(len(r.Raw)); filter.Match(r) {
				want.add(Amount{1, total - images, images, total})
			}
		}
		for _, by := range everyBy {
			for _, top := range []int{0, 3} {
				var texts [2][]byte
				for i, workers := range []int{1, 4} {
					report := read(t, a, Options{By: by, Top: top, Scan: checked.Options{ScanOptions: reader.ScanOptions{Filter: filter, Workers: workers}}})
					if report.Total != want || top > 0 && len(report.Rows) > top+1 {
						t.Errorf("by %s, top %d: %d rows add up to %+v, want %+v", by, top, len(report.Rows), report.Total, want)
					}
					texts[i], _ = json.Marshal(report)
				}
				if string(texts[0]) != string(texts[1]) {
					t.Errorf("by %s, top %d: four cores give\n%s\nand one gives\n%s", by, top, texts[1], texts[0])
				}
			}
		}
	}
}

func TestFilesOfOneNameShareARow(t *testing.T) {
	const rounds = 300 // enough that deleted files are folded during the scan
	a := generated(t, func(g *xloggen.Generator) {
		for i := range xlog.OID(rounds) {
			tx := g.Begin(5)
			staging := tx.CreateTable("staging", xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 20000 + 2*i})
			tx.Insert(staging, xloggen.Text(strings.Repeat("x", 2000)))
			tx.Commit()
			tx = g.Begin(5)
			tx.Truncate(staging)
			tx.Insert(staging, xloggen.Text(strings.Repeat("y", 2000)))
			tx.Commit()
			tx = g.Begin(5)
			tx.Drop(staging)
			tx.Commit()
		}
	})
	summary := func(r *Report) (lines []string) {
		for _, row := range r.Rows {
			lines = append(lines, fmt.Sprint(row.Key, " ", row.Records))
		}
		return lines
	}
	byTable := summary(read(t, a, Options{By: Table}))
	if want := "[public.staging 600 pg_catalog.pg_class 900 (no relation) 2700]"; fmt.Sprint(byTable) != want {
		t.Errorf("got %v, want %s", byTable, want)
	}
	if byRelation := read(t, a, Options{By: Relation}); len(byRelation.Rows) != 2*rounds+2 || byRelation.Rows[2].Name != "public.staging" {
		t.Errorf("by relation there are %d rows, of which the third is %+v", len(byRelation.Rows), byRelation.Rows[2])
	}
}

func TestMalformedPayloadIsCountedAndReportedOnce(t *testing.T) {
	var at xlog.LSN
	a := generated(t, func(g *xloggen.Generator) {
		xloggen.Commits(2)(g)
		at = g.Position()
		g.Append(&xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x10, Main: []byte{1, 2}})
		xloggen.Commits(2)(g)
	})
	for _, by := range everyBy {
		var reported []xlog.LSN
		scan := checked.Options{OnMalformed: func(e *rmgr.PayloadError) { reported = append(reported, e.LSN) }}
		scan.Limit = 8 // which takes a pass of its own
		if report := read(t, a, Options{By: by, Scan: scan}); report.Total.Records != 8 || len(reported) != 1 || reported[0] != at {
			t.Errorf("by %s: %d records, and reports of %v", by, report.Total.Records, reported)
		}
	}
}
