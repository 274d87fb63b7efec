package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// After a failover, the old primary commits a little more. verify counts those commits, and its
// command shows their rows, even with the columns of the new primary, where the same xids and
// OIDs have gone to other things.
func TestVerifyLeadsToTheRowsOfAnAbandonedBranch(t *testing.T) {
	for _, commits := range []int{3, 14} {
		t.Run(fmt.Sprint(commits, " commits"), func(t *testing.T) {
			old := pgtest.Start(t, map[int]string{3: "14", 14: "18"}[commits])
			q := old.Connect()
			q.SQL(`CREATE TYPE state AS ENUM ('new', 'paid'); CREATE TABLE orders (id int PRIMARY KEY, note text, s state DEFAULT 'paid');
				CREATE TABLE visits (id int); INSERT INTO orders SELECT g, 'größe' FROM generate_series(1, 20) g`)
			q.SQL("VACUUM") // so that no hint bit of a catalog is logged later
			promoted := old.Standby()
			first := q.SQL("SELECT pg_walfile_name(pg_switch_wal() + (1 << 20) - 1)")
			start := old.LSN()
			q.SQL("CHECKPOINT; UPDATE orders SET note = 'kept' WHERE id = 20")
			promoted.CatchUp(old)
			promoted.Promote()

			var want []string
			fork := old.LSN()
			q.SQL("ALTER TABLE orders ADD lost int DEFAULT 5")
			for id := 1; id < commits; id++ {
				q.SQL("DELETE FROM orders WHERE id = %d", id)
				want = append(want, fmt.Sprintf(`"old":{"id":"%d","note":"größe","s":"paid","lost":"5"}`, id))
			}
			old.Switch()
			old.Crash()
			promoted.SQL("ALTER TABLE orders ADD other text DEFAULT 'x'")
			schema := savedSchemaFile(t, promoted)
			promoted.SQL("CHECKPOINT", "INSERT INTO visits VALUES (1)")
			promoted.Switch()

			archive := filepath.Join(t.TempDir(), "the archive")
			check(t, os.Mkdir(archive, 0o700))
			for server, pattern := range map[*pgtest.Server]string{old: "00000001" + strings.Repeat("?", 16), promoted: "00000002*"} {
				paths, _ := filepath.Glob(filepath.Join(server.WAL, pattern))
				for _, path := range paths {
					if name := filepath.Base(path); name >= first {
						check(t, os.Symlink(path, filepath.Join(archive, name)))
					}
				}
			}

			report := walsiftJSON[struct {
				Notes     []struct{ Kind, Message string }
				Abandoned []struct{ Timeline, Commits int } `json:"abandoned_branches"`
			}](t, 0, "verify", archive)
			if fmt.Sprint(report.Abandoned) != fmt.Sprintf("[{1 %d}]", commits) {
				t.Fatalf("the abandoned branches are %+v, want %d commits on timeline 1", report, commits)
			}
			var command string
			for _, n := range report.Notes {
				if parts := strings.Split(n.Message, "`"); n.Kind == "abandoned_branch" && len(parts) == 3 && strings.Contains(parts[0], fmt.Sprint(commits, " commits")) {
					command = strings.Replace(parts[1], "walsift", binary, 1)
				}
			}
			if command == "" {
				t.Fatalf("no note has the count and a command: %+v", report.Notes)
			}
			for _, source := range []string{"--pgdata " + promoted.Data, "--schema " + schema, "--pgdata " + old.Data} {
				r := pgtest.Run(t, pgtest.Command("/bin/sh", "-c", command+" --format jsonl "+source))
				lines := strings.Split(strings.TrimSpace(r.Stdout), "\n")
				if r.Exit != 0 || len(lines) != len(want) {
					t.Fatalf("%s %s: exit status %d and %d changes, want %d\n%s%s", command, source, r.Exit, len(lines), len(want), r.Stdout, r.Stderr)
				}
				for i, line := range lines {
					if !strings.Contains(line, want[i]) {
						t.Errorf("with %s got %s, want %s", source, line, want[i])
					}
				}
			}

			// The other way round, the old primary's files must not lend their column to the new timeline.
			promoted.SQL("ALTER TABLE orders RENAME note TO remark", "ALTER TYPE state RENAME VALUE 'paid' TO 'done'", "DELETE FROM orders WHERE id = 1")
			promoted.Switch()
			r := walsift(t, "rows", archive, promoted.WAL, "--table", "orders", "--op", "delete", "--format", "jsonl", "--pgdata", old.Data)
			if want := `"old":{"id":"1","remark":"größe","s":"done","other":"x"}`; r.Exit != 0 || !strings.Contains(r.Stdout, want) {
				t.Errorf("exit status %d, want %s in:\n%s%s", r.Exit, want, r.Stdout, r.Stderr)
			}

			renamed := savedSchemaFile(t, promoted)
			for _, input := range []string{archive, old.WAL} {
				r = walsift(t, "rows", input, "--timeline", "1", "--table", "orders", "--schema", renamed)
				if !strings.Contains(r.Stdout, "public.orders") || strings.Contains(r.Stdout, "remark") || strings.Contains(r.Stdout, "done") {
					t.Errorf("%s: want this timeline's names or none:\n%s%s", input, r.Stdout, r.Stderr)
				}
			}
			r = walsift(t, "rows", old.WAL, "--start", start, "--end", fork, "--schema", renamed)
			if r.Exit != 3 || !strings.Contains(r.Stderr, "without 00000002.history") {
				t.Errorf("exit status %d, and no word of the history file:\n%s", r.Exit, r.Stderr)
			}
		})
	}
}
