package breakdown

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
)

// grown is WAL in which, from the LSN returned, one transaction with savepoints fills a table.
func grown(t *testing.T) (a *reader.Archive, from xlog.LSN, huge xlog.XID) {
	a = generated(t, func(g *xloggen.Generator) {
		tx := g.Begin(5)
		steady := tx.CreateTable("steady", xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 20000})
		loaded := tx.CreateTable("loaded", xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 20001})
		tx.Commit()
		usual := func() {
			for i := range int32(100) {
				tx := g.Begin(5)
				row := tx.Update(steady, tx.Insert(steady, xloggen.Int4(i)), xloggen.Int4(-i))
				if i%4 == 0 {
					tx.Delete(steady, row)
				}
				tx.Commit()
			}
		}
		usual()
		from = g.Position()
		usual()
		tx = g.Begin(5)
		for range 20 {
			savepoint := tx.Savepoint()
			for range 500 {
				savepoint.Insert(loaded, xloggen.Text(strings.Repeat("x", 1800)))
			}
			savepoint.Commit()
		}
		huge = tx.XID()
		tx.Commit()
	})
	return a, from, huge
}

func TestGrowthIsTheSameOnAnyNumberOfCores(t *testing.T) {
	a, from, huge := grown(t)
	var texts [2][]byte
	for i, workers := range []int{1, 4} {
		later := reader.Range{Start: from}
		r := read(t, a, Options{By: Table, Around: later, Against: &Comparison{Range: reader.Range{Before: from}},
			Scan: checked.Options{ScanOptions: reader.ScanOptions{Range: later, Workers: workers}}})
		if first := r.Rows[0]; first.Key != "public.loaded" || first.Against.Records != 0 || first.Inserts != 10000 {
			t.Errorf("the first row is %+v", first)
		}
		if len(r.Findings) != 1 || !strings.Contains(r.Findings[0], fmt.Sprint(huge)) {
			t.Errorf("the findings are %q, and should name only xid %d", r.Findings, huge)
		}
		texts[i], _ = json.Marshal(r)
	}
	if string(texts[0]) != string(texts[1]) {
		t.Errorf("four cores give\n%s\nand one gives\n%s", texts[1], texts[0])
	}
}

func TestRowCountsOfOneTable(t *testing.T) {
	a, _, _ := grown(t)
	r := read(t, a, Options{By: Table, Tables: []string{"Steady", "staedy"}})
	if row := r.Rows[0]; len(r.Rows) != 1 || row.Inserts != 200 || row.Updates != 200 || row.Deletes != 50 {
		t.Errorf("the rows are %+v", r.Rows)
	}
	if fmt.Sprint(r.UnmatchedTables) != "[staedy]" {
		t.Errorf("the unmatched tables are %q", r.UnmatchedTables)
	}
}

func TestATransactionIncludesItsSavepoints(t *testing.T) {
	a, _, huge := grown(t)
	listed := read(t, a, Options{By: XID, Top: 1}).Rows[0]
	alone := read(t, a, Options{By: Rmgr, Scan: checked.Options{ScanOptions: reader.ScanOptions{Filter: reader.Filter{XID: &huge}}}})
	if alone.Total != listed.Amount || alone.Total.Records <= 10000 {
		t.Errorf("alone it has %+v, and in the list %+v", alone.Total, listed.Amount)
	}
}
