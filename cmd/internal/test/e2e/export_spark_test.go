package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// sparkTables are created in the first shard, and written to in all.
var sparkTables = map[xlog.OID]string{20001: "orders", 20002: "audit_log"}

// minutesOfInserts makes transactions so long that each shard ends within one.
func minutesOfInserts(g *xloggen.Generator) {
	tx := g.Begin(5)
	var tables []*xloggen.Table
	for _, node := range []xlog.OID{20001, 20002} {
		tables = append(tables, tx.CreateTable(sparkTables[node], xlog.Relation{Tablespace: 1663, Database: 5, FileNode: node}))
	}
	tx.Commit()
	for n := range 12 {
		g.SetTime(time.Date(2026, 10, 1, 14, 0, 25*n, 0, time.UTC))
		tx = g.Begin(5)
		for i := range 1000 + 100*n {
			tx.Insert(tables[min(i%3, 1)], xloggen.Text(strings.Repeat("x", 200)))
		}
		tx.Commit()
	}
}

// byTableAndMinute works out the job's answer from the plain JSON Lines, and lists the records.
func byTableAndMinute(t *testing.T, jsonLines string) (answer, records []string) {
	t.Helper()
	sums, minute := map[string][2]int{}, ""
	for _, line := range slices.Backward(slices.Collect(strings.Lines(jsonLines))) {
		var r struct {
			LSN    string `json:"start_lsn"`
			Type   string `json:"record_type"`
			Length int    `json:"record_length"`
			Fields struct{ Time time.Time }
			Blocks []struct{ Relfilenode xlog.OID }
		}
		check(t, json.Unmarshal([]byte(line), &r))
		if r.Type == "COMMIT" {
			minute = r.Fields.Time.Format("2006-01-02 15:04")
		}
		table := "None"
		if len(r.Blocks) > 0 && r.Blocks[0].Relfilenode == 1259 {
			table = "pg_catalog.pg_class"
		} else if len(r.Blocks) > 0 {
			table = "public." + sparkTables[r.Blocks[0].Relfilenode]
		}
		key := minute + "\t" + table
		sums[key], records = [2]int{sums[key][0] + 1, sums[key][1] + r.Length}, append(records, r.LSN)
	}
	for key, sum := range sums {
		answer = append(answer, fmt.Sprintf("%s\t%d\t%d\n", key, sum[0], sum[1]))
	}
	slices.Sort(answer)
	slices.Reverse(records)
	return answer, records
}

func TestSparkJobOverABucket(t *testing.T) {
	t.Parallel()
	const shards = 4
	submit, b := pgtest.Program(t, "spark-submit"), minioBucket(t)
	wal := xlogtest.New(t, xloggen.Options{}, minutesOfInserts).Dir(t)
	wantAnswer, wantRecords := byTableAndMinute(t, walsift(t, "dump", wal, "--format", "jsonl").OK(t))

	// The first attempt at shard 2 fails after it has written its file.
	bin, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	failOnce := "#!/bin/sh\n\"$REAL_WALSIFT\" \"$@\" || exit\ncase \"$*\" in *'--shard 2/'*) ! mkdir \"$0.failed\" 2>/dev/null ;; esac\n"
	check(t, os.WriteFile(filepath.Join(bin, "walsift"), []byte(failOnce), 0o755))
	job, err := filepath.Abs(filepath.Join(moduleRoot, "docs", "wal_by_table.py"))
	check(t, err)
	cmd := pgtest.Command(submit, "--master", "local[2,2]", // two cores, and two attempts at a task
		"--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.sql.shuffle.partitions=2",
		"--driver-java-options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", // which suit a short run
		job, b.upload("archive", wal), out, fmt.Sprint(shards))
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "SPARK_LOCAL_IP=127.0.0.1", "AWS_ENDPOINT_URL="+b.endpoint,
		"REAL_WALSIFT="+walsiftCommand().Path, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	answer := slices.Sorted(strings.Lines(pgtest.Run(t, cmd).OK(t)))

	if _, err := os.Stat(filepath.Join(bin, "walsift.failed")); err != nil || len(wantAnswer) < 15 {
		t.Errorf("the test is too easy: the answer has %d lines; the sign of a retry: %v", len(wantAnswer), err)
	}
	sameText(t, "the answer", strings.Join(answer, ""), strings.Join(wantAnswer, ""))
	var records []string
	for k := range shards {
		rows, err := parquet.ReadFile[struct {
			LSN string `parquet:"start_lsn"`
		}](filepath.Join(out, fmt.Sprintf("wal-%d-of-%d.parquet", k+1, shards)))
		check(t, err)
		for _, row := range rows {
			records = append(records, row.LSN)
		}
	}
	sameText(t, "the records", strings.Join(records, "\n"), strings.Join(wantRecords, "\n"))
	if left, err := os.ReadDir(out); err != nil || len(left) != shards {
		t.Errorf("the job left %v, %v", left, err)
	}
}
