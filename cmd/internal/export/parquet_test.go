package export

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// These structs are the schema that users rely on.

type commonRow struct {
	StartLSN        []byte `parquet:"start_lsn,string,plain"`
	EndLSN          []byte `parquet:"end_lsn,string,plain"`
	PrevLSN         []byte `parquet:"prev_lsn,string,plain"`
	XID             int64  `parquet:"xid"`
	ResourceManager string `parquet:"resource_manager,dict"`
	RecordType      string `parquet:"record_type,dict"`
	RecordLength    int32  `parquet:"record_length"`
	MainDataLength  int32  `parquet:"main_data_length"`
	FPILength       int32  `parquet:"fpi_length"`
	Description     []byte `parquet:"description,string,plain"`
}

type blockKeys struct {
	BlockID         int32 `parquet:"block_id"`
	RelTablespace   int64 `parquet:"reltablespace"`
	RelDatabase     int64 `parquet:"reldatabase"`
	RelFileNode     int64 `parquet:"relfilenode"`
	RelForkNumber   int32 `parquet:"relforknumber"`
	RelBlockNumber  int64 `parquet:"relblocknumber"`
	BlockDataLength int32 `parquet:"block_data_length"`
	BlockFPILength  int32 `parquet:"block_fpi_length"`
}

type integerLSNs struct {
	StartLSNInt int64 `parquet:"start_lsn_int,delta"`
	EndLSNInt   int64 `parquet:"end_lsn_int,delta"`
	PrevLSNInt  int64 `parquet:"prev_lsn_int,delta"`
}

type recordRow struct {
	commonRow
	Fields []byte      `parquet:"fields,json,plain"`
	Blocks []blockKeys `parquet:"blocks,list"`
	integerLSNs
}

type blockRow struct {
	commonRow
	blockKeys
	integerLSNs
}

// awkwardRows has lists of several lengths, and a row that is longer than a page.
func awkwardRows(g *xloggen.Generator) {
	xloggen.Load{Workload: xloggen.TPCB, TPS: 80}.Run(g)
	g.Message(stripeSize / 2)
	for n := range 3000 {
		r := &xlog.Record{Rmgr: xlog.RmgrGeneric}
		for id := range n % 5 {
			r.Blocks = append(r.Blocks, xlog.Block{ID: uint8(id), Number: xlog.BlockNumber(n), Relation: xlog.Relation{FileNode: 1<<32 - 1}})
		}
		g.Append(r)
	}
}

func commonJSON(c commonRow, n integerLSNs) string {
	if got := fmt.Sprint(xlog.LSN(n.StartLSNInt), xlog.LSN(n.EndLSNInt), xlog.LSN(n.PrevLSNInt)); got != fmt.Sprintf("%s %s %s", c.StartLSN, c.EndLSN, c.PrevLSN) {
		return "the integers are " + got
	}
	return fmt.Sprintf(`"start_lsn":"%s","end_lsn":"%s","prev_lsn":"%s","xid":%d,"resource_manager":"%s","record_type":"%s",`+
		`"record_length":%d,"main_data_length":%d,"fpi_length":%d,"description":%q`, c.StartLSN, c.EndLSN, c.PrevLSN, c.XID,
		c.ResourceManager, c.RecordType, c.RecordLength, c.MainDataLength, c.FPILength, c.Description)
}

func blockJSON(b blockKeys) string {
	return fmt.Sprintf(`"block_id":%d,"reltablespace":%d,"reldatabase":%d,"relfilenode":%d,"relforknumber":%d,"relblocknumber":%d,`+
		`"block_data_length":%d,"block_fpi_length":%d`, b.BlockID, b.RelTablespace, b.RelDatabase, b.RelFileNode, b.RelForkNumber,
		b.RelBlockNumber, b.BlockDataLength, b.BlockFPILength)
}

func TestParquetHoldsWhatJSONDoes(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, awkwardRows)
	holdsJSON(t, wal, false, func(r recordRow) string {
		var blocks []string
		for _, b := range r.Blocks {
			blocks = append(blocks, "{"+blockJSON(b)+"}")
		}
		return fmt.Sprintf(`%s,"fields":%s,"blocks":[%s]`, commonJSON(r.commonRow, r.integerLSNs), r.Fields, strings.Join(blocks, ","))
	})
	holdsJSON(t, wal, true, func(r blockRow) string {
		return commonJSON(r.commonRow, r.integerLSNs) + "," + blockJSON(r.blockKeys)
	})
}

func holdsJSON[R any](t *testing.T, wal *xlogtest.WAL, perBlock bool, members func(R) string) {
	t.Helper()
	a := open(t, wal)
	lines := slices.Collect(bytes.Lines(written(t, a, 1, Options{Format: JSONL, PerBlock: perBlock})))
	for _, groupSize := range []int{0, 100 << 10} { // many pages in one group, and groups that cut every batch
		o := Options{Format: Parquet, PerBlock: perBlock, groupSize: groupSize}
		data := written(t, a, 4, o)
		if !bytes.Equal(data, written(t, a, 1, o)) {
			t.Errorf("%+v differs with the number of workers", o)
		}
		file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		if groups := len(file.RowGroups()); (groups > 10) != (groupSize > 0) {
			t.Errorf("%+v gives %d row groups", o, groups)
		}
		rows, err := parquet.Read[R](bytes.NewReader(data), int64(len(data)))
		if err != nil || len(rows) != len(lines) {
			t.Fatalf("%+v gives %d rows for %d lines: %v", o, len(rows), len(lines), err)
		}
		for i, row := range rows {
			if got := "{" + members(row) + "}\n"; got != string(lines[i]) {
				t.Fatalf("%+v: row %d is\n%.999s, want\n%.999s", o, i, got, lines[i])
			}
		}
	}
}

func TestParquetSchemaIsTheLibrarysOfTheseStructs(t *testing.T) {
	a := open(t, xlogtest.New(t, xloggen.Options{}, xloggen.Commits(1)))
	for perBlock, row := range map[bool]any{false: recordRow{}, true: blockRow{}} {
		data := written(t, a, 1, Options{Format: Parquet, PerBlock: perBlock})
		file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := file.Schema().String(), parquet.NewSchema("wal", parquet.SchemaOf(row)).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// An LSN's text gains a digit, or its upper half changes, within a page.
func TestParquetWhereLSNsChangeTheirForm(t *testing.T) {
	for _, edge := range []xlog.LSN{0x10000000, 1 << 32, 1<<32 + 1<<20, 16 << 32} {
		wal := xlogtest.New(t, xloggen.Options{Start: edge - 1<<20}, xloggen.Commits(3000))
		if last := wal.Records[len(wal.Records)-1].LSN; last < edge {
			t.Fatalf("the WAL ends at %v, before %v", last, edge)
		}
		data := written(t, open(t, wal), 2, Options{Format: Parquet})
		rows, err := parquet.Read[recordRow](bytes.NewReader(data), int64(len(data)))
		if err != nil || len(rows) != len(wal.Records) {
			t.Fatalf("%d rows for %d records: %v", len(rows), len(wal.Records), err)
		}
		for i, r := range wal.Records {
			if got, want := fmt.Sprintf("%s %s %s", rows[i].StartLSN, rows[i].EndLSN, rows[i].PrevLSN), fmt.Sprint(r.LSN, r.End, r.Prev); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		checkBounds(t, data)
	}
}

func TestParquetWithBatchesThatHaveNoRows(t *testing.T) {
	noBlocks := func(g *xloggen.Generator) { g.Message(2 << 20) }
	for rows, steps := range [][]xloggen.Step{
		{noBlocks},
		{noBlocks, func(g *xloggen.Generator) {
			g.Append(&xlog.Record{Rmgr: xlog.RmgrGeneric, Blocks: []xlog.Block{{Number: 7}}})
		}, noBlocks},
	} {
		a := open(t, xlogtest.New(t, xloggen.Options{}, steps...))
		for _, workers := range []int{1, 4} {
			data := written(t, a, workers, Options{Format: Parquet, PerBlock: true})
			got, err := parquet.Read[blockRow](bytes.NewReader(data), int64(len(data)))
			if err != nil || len(got) != rows {
				t.Errorf("%d workers give %d rows, want %d: %v", workers, len(got), rows, err)
			}
		}
	}
}
