package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var catalogRewrites = flag.Int("catalog-rewrites", 2, "on how many seeds catalogs are rewritten amid a transaction's DDL")

// A transaction holds no lock on a catalog between its changes to it. So VACUUM FULL can copy
// rows that have yet to be committed, and the transaction goes on with the copies.
func TestCatalogRewrittenAmidDDL(t *testing.T) {
	t.Parallel()
	for seed := range *catalogRewrites {
		major := []string{"18", "13", "16", "14", "17", "15"}[seed%6]
		t.Run(fmt.Sprint("seed ", seed, " on ", major), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			s := pgtest.Start(t, major)
			writer, vacuum := s.Connect(), s.Connect()
			writer.SQL("%s", noiseFunction)
			vacuum.SQL("SET lock_timeout = '1min'")
			rewriteCatalog := func() {
				vacuum.SQL("VACUUM FULL %s", drawn(r, "pg_class", "pg_class", "pg_attribute", "pg_attribute", "pg_type", "pg_index"))
			}
			var want, tables []string
			for n := range 6 {
				table, column := fmt.Sprint("t", n), "a"
				create := fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, a int, v text)", table)
				writer.SQL("%s", drawn(r, "BEGIN; "+create, create+"; COMMIT; BEGIN"))
				for step := range 4 {
					id, name := 10*n+step, fmt.Sprintf("x%d_%d", n, step)
					switch r.IntN(6) {
					case 0:
						writer.SQL("ALTER TABLE %s ADD %s int", table, name)
					case 1:
						writer.SQL("ALTER TABLE %s RENAME %s TO %s", table, column, name)
						column = name
					case 2:
						writer.SQL("ALTER TABLE %s RENAME TO %s", table, name)
						table = name
					case 3:
						writer.SQL("TRUNCATE %s", table)
					default: // The table's own rewrite waits halfway, at its first row.
						writer.SQL("INSERT INTO %s (id) VALUES (%d)", table, -1-id)
						want = append(want, fmt.Sprint("insert ", -1-id))
						vacuum.SQL("SELECT pg_advisory_lock(%d)", id)
						done := make(chan error)
						go func() {
							done <- writer.Try(fmt.Sprintf("ALTER TABLE %s ALTER id TYPE int USING id + length(pg_advisory_xact_lock(%d)::text)", table, id))
						}()
						pgtest.Poll(t, "the rewrite", func() bool { return vacuum.SQL("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1" })
						rewriteCatalog()
						vacuum.SQL("SELECT pg_advisory_unlock(%d)", id)
						check(t, <-done)
					}
					rewriteCatalog()
					want = append(want, writer.SQL("INSERT INTO %s (id, v) VALUES (%d, noise(100)) RETURNING 'insert ' || id || ' ' || md5(v)", table, id))
				}
				writer.SQL("COMMIT")
				tables = append(tables, table)
			}
			writer.SQL("SELECT pg_switch_wal()")

			run := walsift(t, "rows", s.WAL, "--format", "jsonl")
			sameText(t, "the rows", briefly(t, run.Stdout, "id", "v"), strings.Join(want, "\n"))
			if run.Exit != 0 || strings.Contains(run.Stderr, "perhaps") {
				t.Errorf("exit status %d\n%s", run.Exit, run.Stderr)
			}
			names := walsift(t, "names", s.WAL).OK(t)
			for _, table := range tables {
				file := writer.SQL("SELECT pg_relation_filenode('%s')", table)
				if !regexp.MustCompile(`/` + file + ` +public\.` + table + ` `).MatchString(names) {
					t.Errorf("file %s is not named %s:\n%s", file, table, names)
				}
			}
		})
	}
}
