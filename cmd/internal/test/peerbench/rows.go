//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A rowWork is done twice: with wal_level = replica for walsift rows, and with wal_level =
// logical and REPLICA IDENTITY FULL for test_decoding, so that both give old and new rows.
type rowWork struct {
	name        string
	changes     int
	setUp, work func(*pgtest.Server)
}

var rowWorks = []rowWork{
	{"rows-delete", 1_000_000,
		func(server *pgtest.Server) {
			server.SQL("CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total numeric(10,2), status text, placed timestamptz, paid bool, note text)",
				`INSERT INTO orders SELECT i, i % 50000, i % 99991 / 100.0, 'shipped', '2026-01-01'::timestamptz + i * interval '7.001 s', i % 3 = 0, md5(i::text)
				FROM generate_series(1, 1000000) i`, "VACUUM orders")
		},
		func(server *pgtest.Server) { server.SQL("DELETE FROM orders") }},
	{"rows-tpcb", 4 * 200_000,
		func(server *pgtest.Server) { server.Run("pgbench", "-i", "-s", "10") },
		func(server *pgtest.Server) {
			server.Run("pgbench", "-n", "-M", "prepared", "-c", "8", "-j", "2", "-t", "25000")
		}},
}

// rowsInput returns the directory that has the work's WAL in wal, and its schema file.
func (s *session) rowsInput(w rowWork) string {
	dir := filepath.Join(s.dir, w.name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	fmt.Fprintf(os.Stderr, "making %s\n", dir)
	draft := dir + ".draft"
	s.must(os.RemoveAll(draft))
	s.must(os.MkdirAll(filepath.Join(draft, "wal"), 0o755))
	server := s.startServer(16)
	w.setUp(server)
	query := pgtest.Run(s, pgtest.Command(s.walsift, "rows", "--schema-sql")).OK(s)
	s.copyWAL(filepath.Join(draft, "wal"), server, func(*pgtest.Server) {
		server.SQL("CHECKPOINT")
		psql := server.Command("psql", "-XqAt")
		psql.Stdin = strings.NewReader(query)
		s.must(os.WriteFile(filepath.Join(draft, "schema"), []byte(pgtest.Run(s, psql).OK(s)), 0o644))
		w.work(server)
	})
	s.cleanUp()
	s.must(os.Rename(draft, dir))
	return dir
}

// testDecoding does the work, and returns a function that decodes it and gives the CPU time of that.
func (s *session) testDecoding(w rowWork) func() time.Duration {
	server := s.startServer(16, "wal_level = logical")
	w.setUp(server)
	server.SQL(server.SQL("SELECT format('ALTER TABLE %I REPLICA IDENTITY FULL;', tablename) FROM pg_tables WHERE schemaname = 'public'"),
		"CHECKPOINT", "SELECT pg_create_logical_replication_slot('slot', 'test_decoding')")
	w.work(server)
	server.Switch()
	backend := server.Connect()
	pid := backend.SQL("SELECT pg_backend_pid()")
	used := func() time.Duration {
		text, err := os.ReadFile("/proc/" + pid + "/schedstat")
		s.must(err)
		n, err := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
		s.must(err)
		return time.Duration(n)
	}
	return func() time.Duration {
		before := used()
		lines := backend.SQL("SELECT count(*) FROM pg_logical_slot_peek_changes('slot', NULL, NULL)")
		if n, _ := strconv.Atoi(lines); n < w.changes {
			s.Fatalf("%s: test_decoding gives %s lines for %d changes", w.name, lines, w.changes)
		}
		return used() - before
	}
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func (s *session) printRows(works []rowWork) {
	if len(works) == 0 {
		return
	}
	fmt.Println("\n| Changes a CPU second | Changes | test_decoding | One core | Elapsed, one core | Elapsed, two cores | Peak memory |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, w := range works {
		dir := s.rowsInput(w)
		operands := []string{"--schema", filepath.Join(dir, "schema"), filepath.Join(dir, "wal")}
		one, two := s.ours(1, "rows --format jsonl", operands...), s.ours(2, "rows --format jsonl", operands...)
		var lines lineCounter
		if s.run(two, &lines); int(lines) != w.changes { // exit status 0 says that every value is known
			s.Fatalf("%s: walsift gives %d changes, not %d", w.name, lines, w.changes)
		}
		peer := s.testDecoding(w)
		peer() // both warm up
		s.race(0, one)
		var peerCPU, ourCPU []time.Duration
		for range 5 * s.runs {
			peerCPU = append(peerCPU, peer())
			s.round(one)
			ourCPU = append(ourCPU, one.cpu)
		}
		s.cleanUp()
		s.race(s.runs, two)
		rate := func(cpu []time.Duration) float64 { return float64(w.changes) / median(cpu).Seconds() }
		fmt.Printf("| %s | %d | %.0f | %.0f, %.2f× | %.2f s | %.2f s | %d MB |\n", w.name, w.changes, rate(peerCPU), rate(ourCPU), timesAsFast(ourCPU, peerCPU),
			one.median().Seconds(), two.median().Seconds(), max(one.peakKB, two.peakKB)>>10)
	}
}
