package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A release build, perhaps for another processor, must give the answers of the build that the
// other tests check.
func TestProgramAgreesWithThisBuild(t *testing.T) {
	if *program == "" {
		t.Skip("it needs -program")
	}
	native := filepath.Join(t.TempDir(), "walsift")
	check(t, build(native))
	cases, err := filepath.Glob(testdata + "/*/case.json")
	check(t, err)
	for _, path := range cases {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			calls := []string{"dump -b", "verify --format json", "find --min-rows 1 --format json", "stats --by table --format json"}
			if slices.Contains([]string{"all-18", "incident-18"}, filepath.Base(dir)) {
				calls = append(calls, "names", "stats --by xid", "stats --by time", "dump --format jsonl", "dump --format csv", "dump --stats=record", "replay --no-timings")
			}
			for _, call := range calls {
				args := append(strings.Fields(call), dir)
				got, want := walsift(t, args...), pgtest.Run(t, pgtest.Command(native, args...))
				sameText(t, call, got.Stdout+got.Stderr, want.Stdout+want.Stderr)
				if got.Exit != want.Exit {
					t.Errorf("%s: exit status %d, want %d", call, got.Exit, want.Exit)
				}
			}
		})
	}

	// The Parquet library encodes the same values differently on each processor.
	duckdb, dir := pgtest.Program(t, "duckdb"), t.TempDir()
	export := []string{"dump", testdata + "/incident-18", "--format", "parquet", "--output"}
	walsift(t, append(export, filepath.Join(dir, "got"))...).OK(t)
	pgtest.Run(t, pgtest.Command(native, append(export, filepath.Join(dir, "want"))...)).OK(t)
	rows := func(name string) string {
		return pgtest.Run(t, pgtest.Command(duckdb, "-csv", "-c", "FROM read_parquet('"+filepath.Join(dir, name)+"')")).OK(t)
	}
	sameText(t, "Parquet", rows("got"), rows("want"))
}
