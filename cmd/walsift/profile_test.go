package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// BenchmarkCommands runs the commands whose speed matters on the WAL in
// WALSIFT_BENCH_WAL, for profiles. The comparison with pg_waldump is make bench.
func BenchmarkCommands(b *testing.B) {
	wal := cmp.Or(os.Getenv("WALSIFT_BENCH_WAL"), "../../testdata/pgbench-18")
	for _, c := range []struct {
		name string
		args []string
	}{
		{"text", []string{"dump"}},
		{"stats", []string{"dump", "--stats"}},
		{"jsonl", []string{"dump", "--format=jsonl"}},
		{"csv", []string{"dump", "--format=csv"}},
		{"parquet", []string{"dump", "--format=parquet"}},
		{"verify", []string{"verify"}},
		{"find", []string{"find"}},
		{"by-table", []string{"stats", "--by=table"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			args := slices.Concat([]string{"walsift"}, c.args, []string{"-j1", wal})
			for b.Loop() {
				if status := run(b.Context(), args, io.Discard, io.Discard); status != statusOK {
					b.Fatalf("%q exited with %d", args, status)
				}
			}
		})
	}
	// make bench keeps the input of rows beside the other.
	dir := filepath.Join(wal, "../rows-tpcb")
	if _, err := os.Stat(dir); err != nil {
		return
	}
	b.Run("rows", func(b *testing.B) {
		args := []string{"walsift", "rows", "--format=jsonl", "-j1", "--schema", filepath.Join(dir, "schema"), filepath.Join(dir, "wal")}
		for b.Loop() {
			if status := run(b.Context(), args, io.Discard, io.Discard); status != statusOK {
				b.Fatalf("%q exited with %d", args, status)
			}
		}
	})
}
