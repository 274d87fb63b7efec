package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// hostileObjects would capture a script's calls if they were not qualified.
const hostileObjects = `CREATE SCHEMA hostile;
	CREATE FUNCTION hostile.concat(int) RETURNS text LANGUAGE sql AS 'SELECT ''wrong''::text';
	CREATE FUNCTION hostile.num_nulls(int) RETURNS int LANGUAGE sql AS 'SELECT 7';
	CREATE FUNCTION hostile.never(text, text) RETURNS bool LANGUAGE sql AS 'SELECT false';
	CREATE OPERATOR hostile.= (LEFTARG = text, RIGHTARG = text, FUNCTION = hostile.never);
	CREATE TABLE hostile.walsift_conflicts ()`

// runScript gives a script to a psql whose every setting is the wrong one.
func runScript(t *testing.T, s *pgtest.Server, script string) pgtest.Result {
	t.Helper()
	psql := s.Command("psql", "-X", "-v", "ON_ERROR_ROLLBACK=on", "-f", "-")
	psql.Env = append(psql.Env, "PGCLIENTENCODING=SQL_ASCII", "PGOPTIONS=-c DateStyle=German,DMY -c TimeZone=Asia/Kathmandu -c IntervalStyle=sql_standard "+
		"-c extra_float_digits=-5 -c bytea_output=escape -c array_nulls=off -c xmloption=document -c standard_conforming_strings=off -c backslash_quote=off "+
		"-c search_path=hostile,pg_catalog,public,pg_temp -c default_transaction_isolation=serializable -c client_min_messages=error -c transform_null_equals=on")
	psql.Stdin = strings.NewReader("\\encoding UTF8\n" + script)
	return pgtest.Run(t, psql)
}

func mustRunScript(t *testing.T, s *pgtest.Server, script string) pgtest.Result {
	t.Helper()
	r := runScript(t, s, script)
	if r.Exit != 0 || !strings.HasSuffix(r.Stdout, "COMMIT\n") {
		t.Fatalf("psql exits with %d and prints %q\n%.3000s", r.Exit, r.Stdout, r.Stderr)
	}
	return r
}

// An undoCase has a schema of its own. Statements are separated by semicolons, and run in one transaction
// unless a line break follows the semicolon.
type undoCase struct {
	name                   string
	setup, accident, later string
	flags                  string
	schemaFile             bool // gives the columns, in place of the data directory

	exit int    // of undo
	says string // on its standard error

	// psql is what psql must say. If it is an error, the rows must stay as they were.
	psql string
	// query has the result want after the script. If want is empty, it is what the query gave before the accident.
	query, want string
}

const (
	keyedRows  = "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b')"
	familyRows = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, ref int REFERENCES p); INSERT INTO p VALUES (1), (2); INSERT INTO t VALUES (1, 1)"
	// Two rows that differ only in a value that is out of line.
	keylessRows = "CREATE TABLE t (a int, big text); ALTER TABLE t ALTER big SET STORAGE external; INSERT INTO t VALUES (1, repeat('x', 9000)), (2, repeat('y', 9000))"
	conflicts   = "ERROR:  later work conflicts"
	skipped     = "WARNING:  skipped"
)

var undoCases = []undoCase{
	{name: "later work on other columns survives", setup: keyedRows, accident: "UPDATE t SET a = NULL", later: "UPDATE t SET b = 'later' WHERE id = 1", want: "(1,a,later) (2,a,b)", says: ".t: update 2 rows."},
	{name: "later work on the same column", setup: keyedRows, accident: "UPDATE t SET a = ''", later: "UPDATE t SET a = NULL WHERE id = 2", psql: "t: 1 to update, with key (2)"},
	{name: "an inserted row was changed", setup: keyedRows, accident: "INSERT INTO t VALUES (3, 'a', 'b')", later: "UPDATE t SET b = 'B'", psql: conflicts},
	{name: "a key was used again", setup: keyedRows, accident: "DELETE FROM t", later: "INSERT INTO t VALUES (2, 'new')", psql: "ERROR:  duplicate key"},
	{name: "skip a changed row", setup: keyedRows, accident: "UPDATE t SET a = 'x'", later: "UPDATE t SET a = 'y' WHERE id = 2", flags: "--skip-conflicts", psql: skipped, want: "(1,a,b) (2,y,b)"},
	{name: "skip a key that is another row's now", setup: keyedRows, accident: "UPDATE t SET a = 'x'; DELETE FROM t", later: "INSERT INTO t VALUES (2, 'x', 'new')",
		flags: "--skip-conflicts", psql: skipped + " 2 of", want: "(1,a,b) (2,x,new)"},
	{name: "skip an update back to a used key", setup: keyedRows, accident: "UPDATE t SET id = id + 10", later: "INSERT INTO t VALUES (2)", flags: "--skip-conflicts", psql: skipped, want: "(1,a,b) (12,a,b) (2,,)"},
	{name: "skip another unique value", setup: "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2)", accident: "DELETE FROM t", later: "INSERT INTO t VALUES (3, 2)",
		flags: "--skip-conflicts", psql: "t: 1 to insert, with key (2)", want: "(1,1) (3,2)"},
	{name: "skip beside a deferrable constraint", setup: "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE DEFERRABLE); INSERT INTO t VALUES (1, 1), (2, 2)", accident: "DELETE FROM t",
		later: "INSERT INTO t VALUES (2, 3)", flags: "--skip-conflicts", psql: skipped, want: "(1,1) (2,3)"},
	{name: "values that are equal but not the same", setup: "CREATE TABLE t (id int PRIMARY KEY, a numeric); INSERT INTO t VALUES (1, 5)", accident: "UPDATE t SET a = 1.0", later: "UPDATE t SET a = 1.00", psql: conflicts},
	{name: "a composite of NULLs is not NULL", setup: "CREATE TYPE c AS (x int, y int); CREATE TABLE t (id int PRIMARY KEY, a c); INSERT INTO t VALUES (1, '(1,2)')",
		accident: "UPDATE t SET a = NULL", later: "UPDATE t SET a = '(,)'", psql: conflicts},
	{name: "keys that take no untyped literal", setup: "CREATE TYPE e AS ENUM ('x', 'y'); CREATE DOMAIN d AS e; CREATE TYPE c AS (x int, y text);\n" +
		"CREATE TABLE t (d d, c c, a int, PRIMARY KEY (d, c)); INSERT INTO t VALUES ('x', '(1,)', 1), ('y', '(1,a)', 2)", accident: "UPDATE t SET a = 0, d = 'y'", flags: "--skip-conflicts"},
	{name: "XML keeps its declaration", setup: `CREATE TABLE t (a xml); INSERT INTO t VALUES (E'<?xml version="1.0"?>\n\n<a/>'), (E'\n\n<b/>')`,
		accident: `UPDATE t SET a = E'\n\n<c/>'; DELETE FROM t`, query: "SELECT a::text FROM t"},

	{name: "a parent has gone", setup: familyRows, accident: "DELETE FROM t", later: "DELETE FROM p", psql: "ERROR:  the foreign key t_ref_fkey"},
	{name: "a child has come", setup: familyRows, accident: "INSERT INTO p VALUES (3)", later: "INSERT INTO t VALUES (2, 3)", flags: "--skip-conflicts", psql: "ERROR:  the foreign key t_ref_fkey"},
	{name: "a parent has gone from a partition", setup: "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);" +
		"CREATE TABLE t (ref int REFERENCES p) PARTITION BY LIST (ref); CREATE TABLE t0 PARTITION OF t DEFAULT; INSERT INTO p VALUES (1); INSERT INTO t VALUES (1)",
		accident: "DELETE FROM t", later: "DELETE FROM p", psql: "ERROR:  the foreign key"},
	{name: "a foreign key of two collations", setup: `CREATE TABLE p (a varchar COLLATE "C", b char(3), UNIQUE (a, b)); INSERT INTO p VALUES ('a', 'bc');` +
		`CREATE TABLE t (a text COLLATE "POSIX", b varchar, FOREIGN KEY (a, b) REFERENCES p (a, b)); INSERT INTO t VALUES ('a', 'bc '), ('z', NULL)`, accident: "DELETE FROM t"},
	{name: "orphans from before a NOT VALID key", setup: keyedRows + "; CREATE TABLE p (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p NOT VALID", accident: "UPDATE t SET a = 'x'"},
	{name: "an orphan would come back", setup: keyedRows + "; CREATE TABLE p (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p NOT VALID", accident: "DELETE FROM t", psql: "ERROR:  the foreign key"},
	{name: "a period is still covered", setup: periodRows, accident: "DELETE FROM t"},
	{name: "a period is not covered", setup: periodRows, accident: "DELETE FROM t", later: "DELETE FROM p WHERE during = '[5,9)'", psql: "ERROR:  the foreign key"},
	{name: "a deferrable key was used again", setup: "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE); INSERT INTO t VALUES (1)", accident: "DELETE FROM t", later: "INSERT INTO t VALUES (1)", psql: "ERROR:  the constraint t_pkey"},
	{name: "a deferrable key was shifted", setup: "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, a int); INSERT INTO t SELECT n, n % 2 FROM generate_series(1, 5) AS n", accident: "UPDATE t SET id = id + 1", says: "deferrable"},
	{name: "a deferrable exclusion", setup: "CREATE TABLE t (r int4range, EXCLUDE USING gist (r WITH &&) DEFERRABLE); INSERT INTO t VALUES ('[1,5)')", accident: "DELETE FROM t", later: "INSERT INTO t VALUES ('[4,9)')", psql: "ERROR:  the constraint"},
	{name: "a trigger that always fires", setup: keyedRows + "; CREATE TRIGGER always BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); ALTER TABLE t ENABLE ALWAYS TRIGGER always",
		accident: "UPDATE t SET a = 'x'", psql: "WARNING:  the trigger or rule always"},

	{name: "no key", setup: "CREATE TABLE t (a int); INSERT INTO t VALUES (1), (1), (2)", accident: "UPDATE t SET a = 1; INSERT INTO t VALUES (1); DELETE FROM t WHERE ctid = '(0,4)'", later: "VACUUM FULL t", says: "twice"},
	{name: "names with control codes", setup: "CREATE TABLE \"a\n\\$$\"\"'\" (\"b\r:c\" int); CREATE VIEW t AS TABLE \"a\n\\$$\"\"'\"; INSERT INTO t VALUES (1)", accident: "UPDATE t SET \"b\r:c\" = 2"},
	{name: "no columns", setup: "CREATE TABLE t (); INSERT INTO t SELECT FROM generate_series(1, 3)", accident: "DELETE FROM t; INSERT INTO t DEFAULT VALUES"},
	{name: "rows told apart by their places", setup: keylessRows, accident: "UPDATE t SET a = 2"},
	{name: "rows that cannot be told apart", setup: keylessRows, accident: "UPDATE t SET a = 2", later: "VACUUM FULL t", psql: conflicts},
	{name: "an identity with a value out of line", setup: "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, big text, b int); ALTER TABLE t ALTER big SET STORAGE external; INSERT INTO t (big) VALUES (repeat('x', 9000))",
		accident: "UPDATE t SET id = DEFAULT", later: "UPDATE t SET b = 5", query: "SELECT (id, length(big), b) FROM t", want: "(1,9000,5)"},
	{name: "many rows", setup: "CREATE TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, 12000) AS n", accident: "DELETE FROM t", says: "insert 12,000 rows"},
	{name: "a composite was altered", setup: "CREATE TYPE c AS (x int, y int); CREATE TABLE t (a c); INSERT INTO t VALUES ('(1,2)')", accident: "DELETE FROM t",
		later: "ALTER TYPE c DROP ATTRIBUTE x, ADD ATTRIBUTE z text", want: `("(2,)")`},
	{name: "columns came and went", setup: keyedRows, accident: "DELETE FROM t", later: "ALTER TABLE t DROP a, ADD c int NOT NULL DEFAULT 7; ALTER TABLE t ALTER c DROP DEFAULT",
		says: "Dropped since, and left out: a.", want: "(1,b,7) (2,b,7)"},
	{name: "a type that is not needed", setup: "CREATE TABLE t (id int PRIMARY KEY, a int, q tsquery); INSERT INTO t VALUES (1, 1, 'a & b')", accident: "UPDATE t SET a = 2"},
	{name: "a rewrite that clears a missing value", setup: keyedRows + "; ALTER TABLE t ADD c int DEFAULT 7", accident: "DELETE FROM t WHERE id = 1", later: "VACUUM FULL t", schemaFile: true},
	{name: "a retyped column that is not needed", setup: keyedRows, accident: "UPDATE t SET a = 'x'", later: "ALTER TABLE t ALTER b TYPE varchar(5)"},

	{name: "a type that is needed", setup: "CREATE TABLE t (id int, q tsquery); INSERT INTO t VALUES (1, 'a & b'), (2, NULL)", accident: "DELETE FROM t", exit: 3, says: "cannot print q", want: "(2,)"},
	{name: "a retyped column", setup: keyedRows, accident: "UPDATE t SET a = 'x' WHERE id = 1; UPDATE t SET b = 'x' WHERE id = 2", later: "ALTER TABLE t ALTER a TYPE text USING upper(a)",
		exit: 3, says: "the type of a changed", want: "(1,X,b) (2,A,b)"},
	{name: "a retyped column that had a missing value", setup: keyedRows + "; ALTER TABLE t ADD c int DEFAULT 7", accident: "DELETE FROM t WHERE id = 1; UPDATE t SET a = 'x'",
		later: "ALTER TABLE t ALTER c TYPE int USING c + 1", schemaFile: true, exit: 3, says: "the type of c changed", want: "(2,a,b,8)"},
	{name: "a truncate", setup: familyRows + "; CREATE TABLE other (a int)", accident: "DELETE FROM t; TRUNCATE other", exit: 3, says: "truncated"},
	{name: "a drop", setup: familyRows + "; CREATE TABLE other (a int)", accident: "DELETE FROM t; DROP TABLE other", exit: 3, says: "dropped"},
	{name: "a table dropped since", setup: familyRows + "; CREATE TABLE other AS SELECT 1", accident: "DELETE FROM t; DELETE FROM other", later: "DROP TABLE other; CREATE TABLE other (a int)", exit: 3, says: "dropped since"},
}

func TestUndoIsForOneDatabase(t *testing.T) {
	s := pgtest.Start(t, "13")
	var xids []string
	for _, s.Database = range []string{"template1", "postgres"} {
		s.SQL(`CREATE TABLE t (c "char"); INSERT INTO t VALUES ('a'), ((-23)::"char")`)
		xids = append(xids, s.SQL("DELETE FROM t; SELECT txid_current()"))
	}
	if r := walsift(t, "undo", s.WAL, "--pgdata", s.Data, "--xid", strings.Join(xids, ",")); r.Exit != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, "template1, postgres") {
		t.Errorf("two databases: %+v", r)
	}
	// Before 15, this "char" is printed as a byte that no literal can hold.
	if r := walsift(t, "undo", s.WAL, "--pgdata", s.Data, "--xid", xids[1]); r.Exit != 3 || r.Stdout != "" || !strings.Contains(r.Stderr, "1 change not fully known (encoding)") {
		t.Errorf("a byte that is no character: %+v", r)
	}
}

const periodRows = "CREATE TABLE p (id int4range, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS)); INSERT INTO p VALUES ('[1,2)', '[1,5)'), ('[1,2)', '[5,9)');" +
	"CREATE TABLE t (id int4range, during int4range, FOREIGN KEY (id, PERIOD during) REFERENCES p); INSERT INTO t VALUES ('[1,2)', '[3,7)')"

func TestUndoCases(t *testing.T) {
	s := pgtest.Start(t, "18")
	db := s.Connect()
	db.SQL(hostileObjects)
	for i, c := range undoCases {
		t.Run(c.name, func(t *testing.T) {
			run := func(statements string) {
				for statement := range strings.SplitSeq(statements, ";\n") {
					db.SQL("%s", statement)
				}
			}
			if c.query == "" {
				c.query = "SELECT t::text FROM t"
			}
			contents := func() string {
				return db.SQL(`SELECT string_agg(v::text, ' ' ORDER BY v::text COLLATE "C") FROM (%s) AS q (v)`, c.query)
			}
			db.SQL("CREATE SCHEMA case%d; SET search_path = case%[1]d", i)
			run(c.setup)
			if c.want == "" {
				c.want = contents()
			}
			db.SQL("CHECKPOINT")
			args := []string{"undo", s.WAL, "--start", db.SQL("SELECT redo_lsn FROM pg_control_checkpoint()")}
			args = slices.Concat(args, []string{"--xid", db.SQL("%s; SELECT txid_current()", c.accident)}, strings.Fields(c.flags))
			run(c.later)
			if c.schemaFile {
				args = append(args, "--schema", savedSchemaFile(t, s))
			} else {
				args = append(args, "--pgdata", s.Data)
			}
			db.SQL("SELECT txid_current()") // its commit flushes the WAL

			r := walsift(t, args...)
			if r.Exit != c.exit || !strings.Contains(r.Stderr, c.says) || (r.Stdout == "") != (c.exit != 0) {
				t.Fatalf("undo exits with %d, and prints %d bytes\n%s", r.Exit, len(r.Stdout), r.Stderr)
			}
			if c.exit != 0 {
				if r = walsift(t, append(args, "--partial")...); r.Exit != c.exit || !strings.HasPrefix(r.Stdout, "-- THIS SCRIPT IS PARTIAL") {
					t.Fatalf("undo --partial exits with %d\n%.300s%s", r.Exit, r.Stdout, r.Stderr)
				}
			}
			before := contents()
			psql := runScript(t, s, r.Stdout)
			fails := strings.HasPrefix(c.psql, "ERROR") || c.psql != "" && c.flags == "" && !strings.HasPrefix(c.psql, "WARNING")
			if fails {
				c.want = before
			}
			if fails != (psql.Exit != 0) || !strings.Contains(psql.Stderr, c.psql) || c.psql == "" && psql.Stderr != "" {
				t.Errorf("psql exits with %d\n%s", psql.Exit, psql.Stderr)
			}
			sameText(t, fmt.Sprintf("%q", c.query), contents(), c.want)
		})
	}
}
