package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

func TestFindDroppedColumns(t *testing.T) {
	for major, prelude := range map[string]string{"13": "SELECT", "18": "VACUUM FULL pg_attribute"} {
		t.Run(major, func(t *testing.T) {
			s := pgtest.Start(t, major)
			q := s.Connect()
			q.SQL("%s", prelude)
			q.SQL(`CREATE TABLE orders (id int, "größe" text, a int, b int, c int, d int); CREATE TYPE pair AS (x int, y int);
				CREATE TABLE parts (id int, junk int) PARTITION BY LIST (id); CREATE TABLE part1 PARTITION OF parts DEFAULT;
				CREATE TABLE lookalike (name name PRIMARY KEY); INSERT INTO lookalike VALUES ('a'); INSERT INTO orders VALUES (1, 'kept')`)
			older := savedSchemaFile(t, s)
			q.SQL("CHECKPOINT")
			checkpoint := q.SQL("SELECT redo_lsn FROM pg_control_checkpoint()")
			q.SQL(`ALTER TABLE orders DROP "größe"`)
			afterImages := s.LSN()
			for _, statement := range []string{
				"BEGIN; ALTER TABLE orders DROP a; ROLLBACK",
				"BEGIN; SAVEPOINT s; ALTER TABLE orders DROP c; ROLLBACK TO s; ALTER TABLE orders DROP a, DROP b; COMMIT",
				"ALTER TABLE parts DROP junk",
				// These destroy nothing that a recovery could bring back.
				"CREATE TEMP TABLE scratch (a int, b int)", "ALTER TABLE scratch DROP b", "ALTER TYPE pair DROP ATTRIBUTE y",
				"CREATE TABLE fresh (a int, b int); ALTER TABLE fresh DROP b", "ALTER TABLE orders RENAME d TO e",
				"UPDATE lookalike SET name = '........pg.dropped.1........'",
			} {
				q.SQL("%s", statement)
			}
			s.Switch()

			found := func(args ...string) string {
				var events []string
				for _, e := range walsiftJSON[struct {
					Events []struct {
						Kind      string
						Relations []struct{ Name string }
						Columns   []struct {
							Number int
							Name   string
						}
					}
				}](t, 0, append([]string{"find", s.WAL, "--kind", "drop_column"}, args...)...).Events {
					events = append(events, fmt.Sprint(e))
				}
				return strings.Join(events, "\n")
			}
			const (
				first  = "{drop_column [{public.orders}] [{2 größe}]}"
				second = "{drop_column [{public.orders}] [{3 a} {4 b}]}"
				third  = "{drop_column [{public.part1}] [{2 junk}]}"
				all    = first + "\n" + second + "\n" + third
			)
			sameText(t, "from WAL alone", found(), all)
			sameText(t, "with --pgdata", found("--start", checkpoint, "--pgdata", s.Data), all)
			sameText(t, "with --schema", found("--start", checkpoint, "--schema", older), all)
			sameText(t, "with --table", found("--table", "parts"), third)
			sameText(t, "with a newer schema and no images", found("--start", afterImages, "--schema", savedSchemaFile(t, s), "--table", "orders"),
				"{drop_column [{public.orders}] [{3 } {4 }]}")

			piped := walsiftCommand("find", s.WAL, "--start", checkpoint, "--schema", "/dev/stdin", "--table", "orders")
			text, err := os.ReadFile(older)
			check(t, err)
			piped.Stdin = strings.NewReader(string(text))
			if out := pgtest.Run(t, piped).OK(t); !strings.Contains(out, "Before the drop of a, b of public.orders") {
				t.Errorf("with a schema file from a pipe:\n%s", out)
			}
			if out := walsift(t, "find", s.WAL, "--start", afterImages).OK(t); !strings.Contains(out, "drop_column") || !strings.Contains(out, "--pgdata or --schema can name it") {
				t.Errorf("a drop that cannot be named is not reported:\n%s", out)
			}
		})
	}
}
