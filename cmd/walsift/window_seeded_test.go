package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var windowSeeds = flag.Uint64("window-seeds", 1, "compare windows with reading everything on this many random histories")

// aboutTheSearch has the keys of find that describe the WAL that was read, and so may differ.
var aboutTheSearch = []string{
	"start_lsn", "end_lsn", "first_commit_time", "last_commit_time", "timelines", "left_out", "created_lsn",
	"earlier_wal_not_searched", "later_wal_not_searched",
}

func withoutKeys(v any, keys []string) {
	switch v := v.(type) {
	case map[string]any:
		for key, inner := range v {
			if withoutKeys(inner, keys); slices.Contains(keys, key) {
				delete(v, key)
			}
		}
	case []any:
		for _, inner := range v {
			withoutKeys(inner, keys)
		}
	}
}

// answer returns a command's output and exit status, and how many events it lists.
func answer(t *testing.T, args []string) (text string, events int) {
	got := runWalsift(t, args...)
	if got.status != statusOK {
		t.Fatalf("%q: status %d, %s", args, got.status, got.stderr)
	}
	if args[0] != "find" {
		return got.stdout, 0
	}
	var report map[string]any
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		t.Fatal(err)
	}
	withoutKeys(report, aboutTheSearch)
	if slices.Contains(args, "--until") {
		delete(report, "unfinished_xids")
	}
	out, _ := json.MarshalIndent(report, "", " ")
	return string(out), len(report["events"].([]any))
}

// compareWindows runs the commands on windows that lie between two of some times, with and
// without bisection.
func compareWindows(t *testing.T, random *rand.Rand, dir string, times []time.Time, extras ...[]string) {
	few, events := subset.FewSegments, 0
	defer func() { subset.FewSegments = few }()
	at := func(i int) string { return times[min(i, len(times)-1)].Format(time.RFC3339Nano) }
	for n := range 4 {
		i := 1 + random.IntN(len(times)-4)
		window := []string{"--since", at(i), "--until", at(i + 1 + random.IntN(3))}
		if n == 0 {
			window = []string{"--since", at(len(times) - 4)}
		}
		earlier := random.IntN(i)
		against := "stats --against " + at(earlier) + ".." + at(earlier+1)
		for _, command := range []string{
			"dump", "find --min-rows 20", "find --min-rows 20 --kind drop", "find --min-rows 20 --table t1", "stats --by time", "stats --by xid",
			"stats --by table", "stats --by relation", "stats --by database", "stats --table t1", against, against + " --by table",
		} {
			args := slices.Concat(strings.Fields(command), []string{dir}, window)
			if args[0] != "dump" {
				args = slices.Concat(args, []string{"--format", "json"}, extras[n%len(extras)])
			}
			subset.FewSegments = few
			got, listed := answer(t, args)
			subset.FewSegments = math.MaxInt
			want, _ := answer(t, args)
			if events += listed; got != want {
				g, w := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
				k := 0
				for g[k] == w[k] {
					k++
				}
				t.Errorf("%q: line %d is\n%s\nand from reading everything\n%s", args, k+1, g[k], w[k])
			}
		}
	}
	if events == 0 {
		t.Error("no window had an event")
	}
}

func TestWindowsOfGeneratedWALEqualReadingEverything(t *testing.T) {
	for seed := range *windowSeeds {
		random := rand.New(rand.NewPCG(seed, 3))
		var times []time.Time
		wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
			var open []*xloggen.Tx
			for i := range 90 {
				times = append(times, time.Date(2026, 3, 1, 0, i, 0, 0, time.UTC))
				if g.SetTime(times[i]); seed%2 == 0 && random.IntN(6) == 0 {
					g.Checkpoint()
				}
				tx := g.Begin(5)
				table := tx.CreateTable(fmt.Sprint("t", i), xlog.Relation{Tablespace: 1663, Database: 5, FileNode: xlog.OID(20000 + 10*i)})
				var rows []xlog.TID
				for n := range int32(30) {
					rows = append(rows, tx.Insert(table, xloggen.Int4(n)))
				}
				tx.Commit()
				tx = g.Begin(5)
				work := tx.Savepoint()
				for _, row := range rows[:random.IntN(30)] {
					work.Delete(table, row)
				}
				if work.Commit(); random.IntN(4) == 0 {
					tx.Drop(table)
				}
				for open = append(open, tx); len(open) > 0 && random.IntN(len(open)+1) > 0 && random.IntN(3) > 0; {
					k := max(random.IntN(len(open)), random.IntN(len(open)))
					open[k].Commit()
					open = slices.Delete(open, k, k+1)
				}
				g.Switch()
			}
		})
		compareWindows(t, random, wal.Dir(t), times, nil)
	}
}

func TestFindSaysWhichWALItPassedOver(t *testing.T) {
	dir := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		for i := range 40 {
			g.SetTime(time.Date(2026, 3, 1, 0, i, 0, 0, time.UTC))
			g.Checkpoint()
			g.Commit()
			g.Switch()
		}
	}).Dir(t)
	got := runWalsift(t, "find", dir, "--since", "2026-03-01 00:20Z", "--until", "2026-03-01 00:21Z")
	var first, end, before, after string
	for line := range strings.Lines(got.stdout) {
		_, _ = fmt.Sscanf(line, "Nothing was found in the WAL from %s to %s", &first, &end)
		_, _ = fmt.Sscanf(line, "Not searched, because it lies outside the time asked for: the WAL before %s and after %s", &before, &after)
	}
	if first == "" || first != before || end+"." != after {
		t.Errorf("got %s%s", got.stdout, got.stderr)
	}
}

func TestWindowsOfLiveWALEqualReadingEverything(t *testing.T) {
	for seed := range *windowSeeds {
		random := rand.New(rand.NewPCG(seed, 4))
		s := pgtest.Start(t, []string{"18", "13", "16"}[seed%3], "wal_level = "+[]string{"replica", "logical"}[seed%2])
		// The server has logged a change of its settings, which a search that starts later cannot warn of.
		start := s.LSN()
		s.SQL("CREATE DATABASE shop")
		s.Database = "shop"
		main, others := s.Connect(), []*pgtest.Session{s.Connect(), s.Connect(), s.Connect()}
		create := func(n int) {
			main.SQL("CREATE TABLE t%d (id int PRIMARY KEY, v int); INSERT INTO t%[1]d SELECT n, 0 FROM generate_series(1, 40) n", n)
		}
		const steps = 90
		for n := range steps + 1 {
			create(n)
		}
		main.SQL("SELECT pg_switch_wal(); CHECKPOINT")
		var times []time.Time
		endings := make([]string, len(others)) // of the transactions that are open
		for i := range steps {
			times = append(times, time.Now())
			main.SQL("UPDATE t1 SET v = v + 1 WHERE id <= %d", 1+random.IntN(22))
			k, table := random.IntN(len(others)), fmt.Sprint("t", i+2)
			harm := []string{"DELETE FROM %s", "DELETE FROM %s", "DROP TABLE %s", "TRUNCATE %s", "ALTER TABLE %s ALTER v TYPE bigint"}[random.IntN(5)]
			switch harm = fmt.Sprintf(harm, table); {
			case i+2 > steps:
			case endings[k] != "" && random.IntN(k+2) == 0:
				others[k].SQL("%s", endings[k])
				endings[k] = ""
			case endings[k] != "":
				main.SQL("%s", harm)
			case random.IntN(3) == 0:
				others[k].SQL("BEGIN; %s; PREPARE TRANSACTION 'p%d'", harm, i)
				endings[k] = fmt.Sprintf("COMMIT PREPARED 'p%d'", i)
			default:
				others[k].SQL("BEGIN; SAVEPOINT a; %s", harm)
				endings[k] = []string{"COMMIT", "COMMIT", "ROLLBACK"}[random.IntN(3)]
			}
			if random.IntN(6) == 0 {
				main.SQL("CHECKPOINT")
			}
			main.SQL("SELECT pg_switch_wal()")
		}
		s.Crash()
		compareWindows(t, random, s.WAL, times, []string{"--start", start}, []string{"--start", start, "--pgdata", s.Data})
		s.Remove()
	}
}
