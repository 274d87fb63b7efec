package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// fixtureReport is what gen and slice print.
type fixtureReport struct {
	First   string   `json:"first_segment"`
	Last    string   `json:"last_segment"`
	Start   xlog.LSN `json:"start_lsn"`
	End     xlog.LSN `json:"end_lsn"`
	Records int
	dir     string
}

// fixtureOf runs gen or slice into a new directory.
func fixtureOf(t *testing.T, args ...string) fixtureReport {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "out")
	r := walsiftJSON[fixtureReport](t, 0, append(slices.Clip(args), "--out", dir)...)
	r.dir = dir
	return r
}

func (r fixtureReport) span() []string {
	return []string{filepath.Join(r.dir, r.First), filepath.Join(r.dir, r.Last)}
}

// fixtureDump returns pg_waldump's output, which must stop at an ordinary end of WAL.
func fixtureDump(t *testing.T, pg pgtest.Install, args ...string) string {
	t.Helper()
	r := pg.Waldump(t, args...)
	ends := []string{", got 0\n", "invalid magic number 0000", "unexpected pageaddr"}
	if r.Exit != 0 && !slices.ContainsFunc(ends, func(s string) bool { return strings.Contains(r.Stderr, s) }) {
		t.Fatalf("pg_waldump %v: exit status %d\n%s", args, r.Exit, r.Stderr)
	}
	return r.Stdout
}

// genAgrees requires that pg_waldump and walsift print the same known records.
func genAgrees(t *testing.T, pg pgtest.Install, records int, span ...string) string {
	t.Helper()
	want := fixtureDump(t, pg, append([]string{"-b"}, span...)...)
	if n := strings.Count("\n"+want, "\nrmgr: "); n != records || strings.Contains(want, "UNKNOWN") {
		t.Errorf("pg_waldump prints %d records, want %d, none of them UNKNOWN", n, records)
	}
	sameText(t, "walsift dump", walsift(t, append([]string{"dump", "-b"}, span...)...).OK(t), want)
	return want
}

func TestGenWorkloadsAreReadByPgWaldump(t *testing.T) {
	for _, major := range pgtest.Majors {
		for workload, duration := range map[string]string{"messages": "400ms", "busy-table": "150ms", "tpcb": "100ms"} {
			t.Run(major+"/"+workload, func(t *testing.T) {
				pg := pgtest.Find(t, major)
				r := fixtureOf(t, "gen", "--pg", major, "--workload", workload, "--duration", duration, "--segment-size", "1MB")
				if genAgrees(t, pg, r.Records, r.span()...); r.First == r.Last {
					t.Errorf("the WAL should cross a segment boundary: %+v", r)
				}
			})
		}
	}
}

// accidents is WAL that is built by meaning, with every method of a Tx.
func accidents(g *xloggen.Generator) {
	file := func(node xlog.OID) xlog.Relation {
		return xlog.Relation{Tablespace: 1663, Database: 16384, FileNode: node}
	}
	g.SetNextXID(700)
	tx := g.Begin(16384)
	orders, log, unnamed := tx.CreateTable("orders", file(16400)), tx.CreateTable("log", file(16410)), g.Table(file(16390))
	var rows []xlog.TID
	for i := range 1200 {
		rows = append(rows, tx.Insert(orders, xloggen.Int8(int64(i)), xloggen.Null(), xloggen.Text("new")))
	}
	tx.Message("audit", []byte("loaded"))
	tx.Commit()
	g.Checkpoint()

	tx, other := g.Begin(16384), g.Begin(16384)
	savepoint := tx.Savepoint()
	for _, row := range rows {
		savepoint.Delete(orders, savepoint.Update(orders, row, xloggen.Int8(0)))
	}
	other.Truncate(log)
	savepoint.Commit()
	savepoint = tx.Savepoint()
	savepoint.Drop(orders)
	savepoint.Abort()
	other.Commit()
	tx.Commit()

	for _, end := range []func(*xloggen.Tx){(*xloggen.Tx).Abort, (*xloggen.Tx).Commit} {
		tx = g.Begin(16384)
		tx.Drop(log)
		g.SetTime(time.Date(2026, time.October, 1, 14, 3, 27, 0, time.UTC))
		end(tx)
	}
	for _, destroy := range []func(*xloggen.Tx, *xloggen.Table){(*xloggen.Tx).Truncate, (*xloggen.Tx).Drop} {
		tx = g.Begin(16384)
		destroy(tx, unnamed)
		tx.Commit()
	}
}

func TestFindSeesBuiltTransactions(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		var got string
		for _, e := range findEvents(t, xlogtest.New(t, xloggen.Options{Version: v}, accidents).Dir(t)) {
			got += fmt.Sprintln(e.XID, e, e.Relations[0].Relfilenode, e.CommitTime.Format(time.DateTime))
		}
		sameText(t, v.String(), got, `702 truncate public.log 1663/16384/16410 2026-01-01 00:00:00
701 delete public.orders 1200 1663/16384/16400 2026-01-01 00:00:00
701 update public.orders 1200 1663/16384/16400 2026-01-01 00:00:00
706 drop public.log 1663/16384/16411 2026-10-01 14:03:27
707 truncate  1663/16384/16390 2026-10-01 14:03:27
708 drop  1663/16384/16391 2026-10-01 14:03:27
`)
	}
}

func TestBuiltTransactionsAreReadByPgWaldump(t *testing.T) {
	for i, major := range pgtest.Majors {
		wal := xlogtest.New(t, xloggen.Options{Version: xlog.OldestVersion + xlog.Version(i)}, accidents)
		text := genAgrees(t, pgtest.Find(t, major), len(wal.Records), "-p", wal.Dir(t), wal.Segments[0], wal.Segments[len(wal.Segments)-1])
		for _, want := range []string{"CREATE base/16384/16411", "subxacts: 703", "relids", "COMMIT 2026-10-01 14:03:27.000000 UTC; rels: base/16384/16411"} {
			if !strings.Contains(text, want) {
				t.Errorf("pg_waldump %s does not print %q", major, want)
			}
		}
	}
}

func TestGenSegmentSizes(t *testing.T) {
	pg := pgtest.Find(t, "18")
	for size, first := range map[string]string{"2MB": "08", "16MB": "01", "64MB": "01"} {
		r := fixtureOf(t, "gen", "--workload", "tpcb", "--duration", "50ms", "--segment-size", size)
		if genAgrees(t, pg, r.Records, r.span()...); r.First != "0000000100000000000000"+first {
			t.Errorf("%s: the first segment is %s", size, r.First)
		}
	}
}

func TestGenCasesAreReadByPgWaldump(t *testing.T) {
	for i, major := range pgtest.Majors {
		for _, c := range xloggen.Cases() {
			t.Run(major+"/"+c.Name, func(t *testing.T) {
				pg := pgtest.Find(t, major)
				wal := xlogtest.New(t, xloggen.Options{Version: xlog.OldestVersion + xlog.Version(i)}, c.Step)
				dir := wal.Dir(t)
				// pg_waldump reads one timeline at a time.
				var all string
				for names := wal.Segments; len(names) > 0; {
					n := 1
					for n < len(names) && names[n][:8] == names[0][:8] {
						n++
					}
					first, _ := xlog.ParseSegmentName(names[0])
					records := slices.DeleteFunc(slices.Clone(wal.Records), func(r *xlog.Record) bool {
						return !slices.Contains(names[:n], wal.Format.SegmentName(first.Timeline, r.LSN).String())
					})
					all += genAgrees(t, pg, len(records), "-p", dir, names[0], names[n-1])
					names = names[n:]
				}
				sameText(t, "the whole directory", walsift(t, "dump", "-b", dir).OK(t), all)
				for j, line := range strings.Split(all, "\n")[:len(wal.Records)] {
					r := wal.Records[j]
					if want := fmt.Sprintf("lsn: 0/%08X, prev 0/%08X", uint64(r.LSN), uint64(r.Prev)); !strings.Contains(line, want) {
						t.Fatalf("record %d should have %s: %.200s", j, want, line)
					}
				}
			})
		}
	}
}

func TestGenDamageDrawsItsComplaint(t *testing.T) {
	// pg_waldump waits five seconds for a missing file, so the majors wait together.
	var wg sync.WaitGroup
	for _, major := range pgtest.Majors {
		wg.Go(func() { t.Run(major, func(t *testing.T) { genDamage(t, major) }) })
	}
	wg.Wait()
}

func genDamage(t *testing.T, major string) {
	pg := pgtest.Find(t, major)
	for damage, complaint := range map[string]string{
		"bad-crc@0/1004100":         "incorrect resource manager data checksum in record at 0/10041",
		"bad-back-link@0/1004100":   "record with incorrect prev-link",
		"bad-back-link@0/1000028":   "could not find a valid record after 0/1000000",
		"torn-record@0/1004100":     "incorrect resource manager data checksum in record at 0/10041",
		"torn-record@0/1003FB0":     "invalid magic number 0000", // this one crosses a page boundary
		"zeroed-page@0/1004100":     "invalid magic number 0000",
		"stale-page@0/1004100":      "unexpected pageaddr 0/F04000",
		"missing-segment@0/1104100": `could not find file "000000010000000000000011"`,
	} {
		r := fixtureOf(t, "gen", "--pg", major, "--workload", "messages", "--duration", "700ms", "--segment-size", "1MB", "--damage", damage)
		got := pg.Waldump(t, append([]string{"-q"}, r.span()...)...)
		if unpadded := strings.NewReplacer(" 0/00", " 0/", " 0/0", " 0/").Replace(got.Stderr); got.Exit != 1 || !strings.Contains(unpadded, complaint) {
			t.Errorf("%s: pg_waldump exits with %d and says %q, want %q", damage, got.Exit, got.Stderr, complaint)
		}
		want := 1
		if strings.HasPrefix(damage, "torn") { // which is how WAL ends after a crash
			want = 0
		}
		if got := walsift(t, "dump", "-q", r.dir); got.Exit != want {
			t.Errorf("%s: walsift exits with %d, want %d: %s", damage, got.Exit, want, got.Stderr)
		}
	}
}

func TestGenInterruptedLeavesNoSegment(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		dir := t.TempDir()
		p := pgtest.Spawn(t, walsiftCommand("gen", "--out", dir, "--workload", "tpcb", "--duration", "10min", "--segment-size", "1MB"))
		pgtest.WaitFor(t, "gen to be under way", func() bool {
			entries, _ := os.ReadDir(dir)
			return len(entries) > 1
		})
		check(t, p.Signal(signal))
		if r := p.Wait(); r.Exit == 0 {
			t.Fatalf("gen ended well despite %v", signal)
		}
		entries, err := os.ReadDir(dir)
		check(t, err)
		for _, e := range entries {
			if signal != syscall.SIGKILL || !strings.HasPrefix(e.Name(), ".") {
				t.Errorf("%v left %s", signal, e.Name())
			}
		}
	}
}
