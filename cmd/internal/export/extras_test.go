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
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var allExtras = Extras{Cluster, Table, Time}

func namesOf(t *testing.T, a *reader.Archive) *catalog.Catalog {
	t.Helper()
	names := catalog.New(catalog.Options{})
	for r, err := range a.Records(reader.Range{}) {
		if err != nil {
			break
		}
		_ = names.Add(r) // it can still be used
	}
	names.Finish()
	return names
}

func oddTables(g *xloggen.Generator) {
	for i, name := range []string{"orders", "a,\"b\"\n\xff"} {
		tx := g.Begin(5)
		tx.Insert(tx.CreateTable(name, xlog.Relation{Tablespace: 1663, Database: 5, FileNode: xlog.OID(g.Position()) + xlog.OID(i)}), xloggen.Int4(1))
		tx.Commit()
	}
}

type extraColumns struct {
	Time     *time.Time `json:"time"       parquet:"time,optional,timestamp(microsecond)"`
	Table    *string    `json:"table_name" parquet:"table_name,optional"`
	Timeline int64      `json:"timeline"   parquet:"timeline"`
	SystemID string     `json:"system_id"  parquet:"system_id"`
}

func (c extraColumns) texts() []string {
	texts := []string{"", "", fmt.Sprint(c.Timeline), c.SystemID}
	if c.Time != nil {
		texts[0] = c.Time.UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	if c.Table != nil {
		texts[1] = *c.Table
	}
	return texts
}

func TestExtrasAreTheSameInEveryFormat(t *testing.T) {
	noCommit := func(g *xloggen.Generator) { g.Append(&xlog.Record{Rmgr: xlog.RmgrGeneric, Blocks: []xlog.Block{{}}}) }
	for _, steps := range [][]xloggen.Step{{oddTables, awkwardRows, oddTables}, {noCommit}} {
		a := open(t, xlogtest.New(t, xloggen.Options{SystemID: 1<<63 + 1}, steps...))
		for _, perBlock := range []bool{false, true} {
			export := func(f Format, with Extras) []byte {
				return written(t, a, 3, Options{Format: f, PerBlock: perBlock, With: with, Names: namesOf(t, a), groupSize: 100 << 10})
			}
			plain := slices.Collect(bytes.Lines(export(JSONL, nil)))
			lines := slices.Collect(bytes.Lines(export(JSONL, allExtras)))
			table, err := csv.NewReader(bytes.NewReader(export(CSV, allExtras))).ReadAll()
			if err != nil || len(table) != len(plain)+1 || !strings.HasSuffix(strings.Join(table[0], ","), ",time,table_name,timeline,system_id") {
				t.Fatalf("CSV has %d lines for %d rows, or a wrong header: %v", len(table), len(plain), err)
			}
			file := export(Parquet, allExtras)
			rows, err := parquet.Read[extraColumns](bytes.NewReader(file), int64(len(file)))
			if err != nil || len(rows) != len(plain) || len(lines) != len(plain) {
				t.Fatalf("%d rows of Parquet and %d lines for %d: %v", len(rows), len(lines), len(plain), err)
			}
			seen := map[string]bool{}
			for i, line := range lines {
				var want extraColumns
				if err := json.Unmarshal(line, &want); err != nil || !bytes.HasPrefix(line, bytes.TrimSuffix(plain[i], []byte("}\n"))) {
					t.Fatalf("%.999s does not extend %.999s: %v", line, plain[i], err)
				}
				inCSV := table[i+1][len(table[0])-4:]
				if !slices.Equal(inCSV, want.texts()) || !slices.Equal(rows[i].texts(), want.texts()) {
					t.Fatalf("row %d has %q in JSON, %q in CSV and %q in Parquet", i, want.texts(), inCSV, rows[i].texts())
				}
				if (want.Time == nil) != (len(steps) == 1) || want.Timeline != 1 || want.SystemID != "9223372036854775809" {
					t.Fatalf("row %d has %q", i, want.texts())
				}
				seen[want.texts()[1]] = true
			}
			if !seen[""] || len(steps) > 1 && !seen["public.orders"] {
				t.Errorf("the tables are %v", seen)
			}
		}
	}
}

func TestRememberedTablesAreTheCatalogs(t *testing.T) {
	for _, name := range []string{"incident-18", "all-13", "repack-19"} {
		a, err := reader.Open("../../../testdata/"+name, reader.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = a.Close() })
		names := namesOf(t, a)
		remembered := newTables(names)
		for r, err := range a.Records(reader.Range{}) {
			if err != nil {
				t.Fatal(err)
			}
			for _, b := range r.Blocks {
				got := ""
				if i := remembered.of(b.Relation, r.LSN); i != null {
					got = remembered.names[i]
				}
				if known, _ := names.Lookup(b.Relation, r.LSN); got != tableOf(known) {
					t.Fatalf("%s: %v at %v is of %q, want %q", name, b.Relation, r.LSN, got, tableOf(known))
				}
			}
		}
		if len(remembered.names) < 5 {
			t.Errorf("%s has only the tables %q", name, remembered.names)
		}
	}
}
