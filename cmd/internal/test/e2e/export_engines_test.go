package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

var spark = flag.String("spark", "", "also query Parquet with the pyspark in this conda environment, given by its absolute path")

// exportedValue is a string or a number.
type exportedValue struct {
	text   string
	number int64
	isText bool
}

func (v exportedValue) compare(w exportedValue) int {
	return cmp.Or(cmp.Compare(v.number, w.number), cmp.Compare(v.text, w.text))
}

// exportedRow has the values of each column of Parquet. There is one value, but
// for the columns "blocks.KEY", which have one for each block.
type exportedRow map[string][]exportedValue

func (row exportedRow) add(t *testing.T, prefix string, object json.RawMessage) {
	t.Helper()
	var members map[string]json.RawMessage
	check(t, json.Unmarshal(object, &members))
	for key, raw := range members {
		var v exportedValue
		switch raw[0] {
		case '[':
			var blocks []json.RawMessage
			check(t, json.Unmarshal(raw, &blocks))
			for _, block := range blocks {
				row.add(t, key+".", block)
			}
			continue
		case 'n': // null, which passes no filter
			continue
		case '{':
			v = exportedValue{text: string(raw), isText: true}
		case '"':
			v.isText = true
			check(t, json.Unmarshal(raw, &v.text))
		default:
			check(t, json.Unmarshal(raw, &v.number))
		}
		row[prefix+key] = append(row[prefix+key], v)
		if strings.HasSuffix(key, "_lsn") {
			lsn, err := xlog.ParseLSN(v.text)
			check(t, err)
			row[key+"_int"] = []exportedValue{{number: int64(lsn)}}
		}
	}
}

// columnFilter is a condition on a column of a Parquet file, with the number of JSON
// lines that meet it.
type columnFilter struct {
	file, column, operator string
	value                  exportedValue // for LIKE, the prefix
	want                   int
}

func (f columnFilter) passes(v exportedValue) bool {
	switch f.operator {
	case "=":
		return v == f.value
	case "<":
		return v.compare(f.value) < 0
	case ">=":
		return v.compare(f.value) >= 0
	}
	return strings.HasPrefix(v.text, f.value.text)
}

// columnFilters exports a case to dir, and returns filters on each of its columns.
func columnFilters(t *testing.T, dir, file string, args ...string) (filters []columnFilter) {
	t.Helper()
	walsift(t, slices.Concat([]string{"dump", "--format", "parquet", "--output", filepath.Join(dir, file)}, args)...).OK(t)
	var rows []exportedRow
	columns := exportedRow{}
	for line := range strings.Lines(walsift(t, slices.Concat([]string{"dump", "--format", "jsonl"}, args)...).OK(t)) {
		row := exportedRow{}
		row.add(t, "", json.RawMessage(line))
		rows = append(rows, row)
		for column, values := range row {
			columns[column] = append(columns[column], values...)
		}
	}
	if len(columns) < 21 {
		t.Fatalf("%s has only %d columns", file, len(columns))
	}
	for _, column := range slices.Sorted(maps.Keys(columns)) {
		values := columns[column]
		slices.SortFunc(values, exportedValue.compare)
		values = slices.Compact(values)
		middle := values[len(values)/2]
		add := func(operator string, value exportedValue) {
			f := columnFilter{file: file, column: column, operator: operator, value: value}
			for _, row := range rows {
				if slices.ContainsFunc(row[column], f.passes) {
					f.want++
				}
			}
			filters = append(filters, f)
		}
		add("=", values[0])
		add("=", values[len(values)-1])
		add("<", middle)
		add(">=", middle)
		if middle.isText && column != "time" {
			prefix := middle.text[:min(4, strings.IndexAny(middle.text+"%", `%_\`))]
			add("LIKE", exportedValue{text: prefix, isText: true})
		}
		if column == "description" {
			add("LIKE", exportedValue{text: "2026", isText: true}) // commits and aborts
		}
	}
	return filters
}

// sqlEngine is a program that queries Parquet.
type sqlEngine struct {
	escape  *strings.Replacer // within a string
	table   string            // a format of the file's name
	inBlock string            // a format of a condition on b, a block
	// run returns a line for each query.
	run func(dir string, queries []string) string
}

func (e sqlEngine) query(f columnFilter) string {
	literal := strconv.FormatInt(f.value.number, 10)
	if f.operator == "LIKE" {
		f.value.text += "%"
	}
	if f.value.isText {
		literal = "'" + e.escape.Replace(f.value.text) + "'"
	}
	condition := f.column + " " + f.operator + " " + literal
	if rest, ok := strings.CutPrefix(condition, "blocks."); ok {
		condition = fmt.Sprintf(e.inBlock, "b."+rest)
	}
	return "SELECT count(*) FROM " + fmt.Sprintf(e.table, f.file) + " WHERE " + condition
}

func (e sqlEngine) countsAsJSONLines(t *testing.T, cases ...string) {
	t.Helper()
	dir := t.TempDir()
	var filters []columnFilter
	for _, name := range cases {
		wal := captured(t, name).Dir
		filters = slices.Concat(filters, columnFilters(t, dir, name+".parquet", wal), columnFilters(t, dir, name+"-blocks.parquet", wal, "--per-block", "--with=time,table,cluster"))
	}
	var queries []string
	for _, f := range filters {
		queries = append(queries, e.query(f))
	}
	counts := strings.Fields(e.run(dir, queries))
	if len(counts) != len(filters) {
		t.Fatalf("%d answers to %d queries: %.500q", len(counts), len(filters), counts)
	}
	for i, f := range filters {
		if counts[i] != strconv.Itoa(f.want) {
			t.Errorf("%.200s gives %s, and JSON Lines %d", queries[i], counts[i], f.want)
		}
	}
	t.Logf("%d filters", len(filters))
}

func TestExportFiltersInDuckDB(t *testing.T) {
	t.Parallel()
	pgtest.Program(t, "duckdb")
	sqlEngine{
		escape: strings.NewReplacer("'", "''"), table: "'%s'", inBlock: "len(list_filter(blocks, lambda b: %s)) > 0",
		run: func(dir string, queries []string) string {
			check(t, os.WriteFile(filepath.Join(dir, "queries.sql"), []byte(strings.Join(queries, ";\n")+";\n"), 0o644))
			return exportDuckDB(t, dir, ".read queries.sql")
		},
	}.countsAsJSONLines(t, "incident-18")
}

const sparkScript = `
import glob, json, os, sys
from pyspark.sql import SparkSession
spark = (SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate())
for file in glob.glob("*.parquet"):
    spark.read.parquet(os.path.abspath(file)).createTempView("` + "`%s`" + `" % file)
for query in json.load(sys.stdin):
    print(spark.sql(query).collect()[0][0])
spark.stop()
`

// Unlike DuckDB, Spark skips pages by the page index.
func TestExportFiltersInSpark(t *testing.T) {
	if *spark == "" {
		t.Skip("needs -spark")
	}
	sqlEngine{
		escape: strings.NewReplacer(`\`, `\\`, "'", `\'`), table: "`%s`", inBlock: "exists(blocks, b -> %s)",
		run: func(dir string, queries []string) string {
			list, err := json.Marshal(queries)
			check(t, err)
			bin := filepath.Join(*spark, "bin")
			cmd := pgtest.Command(filepath.Join(bin, "python"), "-c", sparkScript)
			cmd.Env = append(cmd.Env, "SPARK_LOCAL_IP=127.0.0.1", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
			cmd.Dir, cmd.Stdin = dir, strings.NewReader(string(list))
			return pgtest.Run(t, cmd).OK(t)
		},
	}.countsAsJSONLines(t, "incident-18", "all-18")
}
