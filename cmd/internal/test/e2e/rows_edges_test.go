package e2e

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// briefly gives each change as its kind and the values of some columns, with a digest for a long one.
func briefly(t *testing.T, jsonl string, columns ...string) string {
	t.Helper()
	var lines []string
	for _, c := range shopChanges(t, jsonl) {
		line := c.Op
		for _, row := range []map[string]*string{c.Old, c.New} {
			for _, column := range columns {
				if value := row[column]; value != nil && len(*value) > 100 {
					line += fmt.Sprintf(" %x", md5.Sum([]byte(*value)))
				} else if value != nil {
					line += " " + *value
				}
			}
		}
		for _, column := range c.Unchanged {
			line += " =" + column
		}
		for _, u := range c.Unknown {
			line += " ?" + u.Row + ":" + u.Reason
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

const noiseFunction = `CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql AS $$ SELECT string_agg(md5(random()::text), '') FROM generate_series(1, n) $$`

// These are the ways to log a change that a random workload seldom or never comes upon.
func TestRowsAtTheEdges(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "15-debian", "wal_level = logical", "wal_compression = zstd", "max_prepared_transactions = 1")
	s.SQL(redoTables, noiseFunction, "CREATE TABLE t (id int, v text)")
	// rows returns the changes of some statements, from WAL that starts just before them.
	rows := func(exit int, script string, args ...string) pgtest.Result {
		t.Helper()
		start := s.LSN()
		s.Script(sqlFile(t, s, script))
		r := walsift(t, append([]string{"rows", s.WAL, "--pgdata", s.Data, "--start", start, "--format", "jsonl"}, args...)...)
		if r.Exit != exit {
			t.Fatalf("%s: exit status %d\n%s", script, r.Exit, r.Stderr)
		}
		return r
	}

	r := rows(0, "INSERT INTO raced VALUES (1, 'first'), (2, 'loser'), (3, 'last') ON CONFLICT (id) DO NOTHING")
	sameText(t, "a canceled insert", briefly(t, r.Stdout, "id", "who"), "insert 1 first\ninsert 2 rival\ninsert 3 last")

	r = rows(0, `DO $$ BEGIN FOR i IN 1..300 LOOP
		INSERT INTO t VALUES (-i);
		BEGIN
			INSERT INTO t VALUES (i);
			BEGIN INSERT INTO t VALUES (1000 + i); PERFORM 1 / (i % 3); EXCEPTION WHEN division_by_zero THEN END;
			INSERT INTO t VALUES (2000 + i);
			PERFORM 1 / (i % 7);
		EXCEPTION WHEN division_by_zero THEN END;
	END LOOP; END $$`)
	sameText(t, "nested savepoints", briefly(t, r.Stdout, "id"), s.SQL("SELECT 'insert ' || id FROM t ORDER BY ctid"))

	// One record has many rows, after the chunks of them all.
	s.SQL("TRUNCATE t")
	const contents = " || id || ' ' || md5(v) FROM t ORDER BY ctid"
	r = rows(0, "COPY (SELECT i, noise(100 + i % 2) FROM generate_series(1, 40) i) TO '"+s.Dir+"/copied';\nCOPY t FROM '"+s.Dir+"/copied'")
	sameText(t, "COPY", briefly(t, r.Stdout, "id", "v"), s.SQL("SELECT 'insert '"+contents))

	// The first is larger than the memory for waiting changes, and the others swell far past their tuples.
	s.SQL("TRUNCATE t", "INSERT INTO t VALUES (0, noise(200000))", "INSERT INTO t SELECT i, repeat(i::text, 40000) FROM generate_series(1, 60) i")
	want := s.SQL("SELECT 'delete '" + contents)
	sameText(t, "large values", briefly(t, rows(0, "CHECKPOINT; DELETE FROM t", "-j3").Stdout, "id", "v"), want)

	// With no image of the page, the record's own old row serves if it has one.
	s.SQL("TRUNCATE t", "INSERT INTO t VALUES (1, noise(200)), (2, 'short'), (3, 'third')")
	r = rows(3, "DELETE FROM t WHERE id = 3; UPDATE t SET id = 11 WHERE id = 1")
	want = "delete ?old:no_page\nupdate 11 ?old:no_page ?new:no_toast"
	if !shopChanges(t, r.Stdout)[1].Partial { // the server happened to list the running transactions just before
		want = "delete ?old:no_page\nupdate 11 =v ?old:no_page"
	}
	sameText(t, "no image", briefly(t, r.Stdout, "id"), want)
	s.SQL("ALTER TABLE t REPLICA IDENTITY FULL")
	r = rows(0, "SELECT pg_create_logical_replication_slot('logs_who_is_running', 'test_decoding'); UPDATE t SET id = 12 WHERE id = 11; DELETE FROM t WHERE id = 2")
	sameText(t, "REPLICA IDENTITY FULL", briefly(t, r.Stdout, "id", "v"), "update 11 12 =v\ndelete 2 short")

	r = rows(0, "CREATE MATERIALIZED VIEW view AS SELECT 1; SELECT lo_from_bytea(0, 'large'); TRUNCATE t")
	for _, words := range []string{"materialized views are not listed: public.view", "Large objects changed", "truncated public.t", "no selected change"} {
		if !strings.Contains(r.Stderr, words) || r.Stdout != "" {
			t.Errorf("the notes lack %q:\n%s%s", words, r.Stdout, r.Stderr)
		}
	}

	// A prepared transaction outlives a crash, and an open one does not.
	start, open := s.LSN(), s.Connect()
	open.SQL("BEGIN; INSERT INTO t VALUES (1, 'lost')")
	s.SQL("BEGIN", "INSERT INTO t VALUES (2, 'prepared')", "SAVEPOINT s", "INSERT INTO t VALUES (3, 'its savepoint')", "PREPARE TRANSACTION 'p'")
	s.Crash()
	s.Start()
	s.SQL("INSERT INTO t VALUES (4, 'restarted')", "COMMIT PREPARED 'p'")
	sameText(t, "a crash", briefly(t, walsift(t, "rows", s.WAL, "--pgdata", s.Data, "--start", start, "--format", "jsonl").OK(t), "v"),
		"insert restarted\ninsert prepared\ninsert its savepoint")
}

func TestRowsAsCSVGoBackThroughCOPY(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18")
	s.SQL(noiseFunction, `CREATE TABLE p (id int, gone int, "odd, ""name""" text, n numeric) PARTITION BY LIST ((id % 2))`,
		"CREATE TABLE even PARTITION OF p FOR VALUES IN (0)", `CREATE TABLE odd (n numeric, "odd, ""name""" text, gone int, id int)`,
		"ALTER TABLE p ATTACH PARTITION odd FOR VALUES IN (1)", "CREATE SCHEMA other", "CREATE TABLE other.even (id int)", "INSERT INTO other.even VALUES (1)",
		`INSERT INTO p SELECT n, 0, v, -n FROM unnest(ARRAY[NULL, '', '=1+1', E'a\r\nb', '"', '\.', ' ', 'é', noise(200)]) WITH ORDINALITY u (v, n)`,
		"UPDATE p SET n = 0 WHERE id = 9", "ALTER TABLE p DROP gone", "CREATE TABLE was AS TABLE p", "DELETE FROM p", "ALTER TABLE p ADD later int")
	csv := func(args ...string) pgtest.Result {
		return walsift(t, append([]string{"rows", s.WAL, "--pgdata", s.Data, "--format", "csv"}, args...)...)
	}
	path := filepath.Join(s.Dir, "deleted.csv")
	csv("--table", "p", "--op", "delete", "--verbatim", "--output", path).OK(t)
	header, _, _ := strings.Cut(string(contentsOf(t, path)), "\n")
	sameText(t, "the header", header, `_lsn,_xid,_commit_time,_op,_row,_omitted,id,"odd, ""name""",n,later`)
	s.SQL("CREATE TABLE back (_lsn pg_lsn, _xid xid, _time timestamptz, _op text, _row text, _omitted text, LIKE p)", "COPY back FROM '"+path+"' (FORMAT csv, HEADER)")
	sameText(t, "the rows", s.SQL(`SELECT _omitted, (id, "odd, ""name""", n) FROM back ORDER BY id`), s.SQL("SELECT 'later', was FROM was ORDER BY id"))

	if text := csv("--table", "p", "--op", "update").OK(t); strings.Count(text, `,"""odd, """"name"""""",later",9,,`) != 2 {
		t.Errorf("an unchanged value is not named in both rows:\n%s", text)
	}
	if r := csv("--table", "even"); r.Exit != 2 || !strings.Contains(r.Stderr, "other.even in database postgres, public.even") {
		t.Errorf("two tables of one name: %+v", r)
	}
}

func TestPageOfATableByName(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "14")
	s.SQL("CREATE EXTENSION pageinspect", "CREATE TABLE t AS SELECT generate_series(1, 9) id, NULL::int AS nothing", "DELETE FROM t WHERE id = 2")
	before, beforeAt, oldFile := serverPage(t, s, "t", 0), s.LSN(), s.SQL("SELECT pg_relation_filepath('t')")
	s.SQL("VACUUM FULL t", "DELETE FROM t WHERE id = 3", "CREATE TABLE ids (id int PRIMARY KEY)", "INSERT INTO ids VALUES (1)")
	page := []string{"page", s.WAL, "--block", "0"}
	samePage(t, serverPage(t, s, "t", 0), append(page, "--table", "t")...)
	samePage(t, before, append(page, "--table", "t", "--end", beforeAt)...)
	for flags, c := range map[string]struct {
		exit int
		says string
	}{
		"--relation " + oldFile: {3, "truncated or dropped at"},
		"--relation " + s.SQL("SELECT pg_relation_filepath('ids_pkey')"): {3, "not a table's page"},
		"--relation " + oldFile + "_vm":                                  {2, "main fork"},
		"--relation " + oldFile + ".1":                                   {2, "starts with block 131072"},
		"--relation " + oldFile + " --pgdata " + s.Dir:                   {2, "pg_control"},
		"--table nothing":                                                {2, "no such table"},
		"":                                                               {2, "either --relation or --table"},
	} {
		if r := walsift(t, append(page, strings.Fields(flags)...)...); r.Exit != c.exit || r.Stdout != "" || !strings.Contains(r.Stderr, c.says) {
			t.Errorf("%s: %+v", flags, r)
		}
	}
}

// A backup's page is the table's only if the WAL shows all that has happened to it since.
func TestABackupLendsOnlyWhatItCanVouchFor(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18", "full_page_writes = off", "allow_in_place_tablespaces = on")
	s.SQL("CREATE TABLESPACE space LOCATION ''", "CREATE TABLE t (id int, v text) WITH (fillfactor = 10) TABLESPACE space",
		"INSERT INTO t SELECT i, repeat('v', 500) FROM generate_series(0, 3) i", "VACUUM FREEZE t")
	file, backup := s.SQL("SELECT pg_relation_filepath('t')"), s.Backup()
	start := strings.Fields(string(contentsOf(t, filepath.Join(backup.Data, "backup_label"))))[3]
	s.SQL("DELETE FROM t WHERE id = 0")
	s.Switch()
	s.SQL("UPDATE t SET id = 11 WHERE id = 1")
	middle := s.Switch()
	s.SQL("DELETE FROM t WHERE id IN (11, 2, 3)")
	s.Switch()
	rows := func(exit int, wal string) string {
		t.Helper()
		r := walsift(t, "rows", wal, "--pgdata", backup.Data, "--start", start, "--format", "jsonl")
		if r.Exit != exit {
			t.Errorf("exit status %d, want %d\n%s", r.Exit, exit, r.Stderr)
		}
		return briefly(t, r.Stdout, "id")
	}
	sameText(t, "with all the WAL", rows(0, s.WAL), "delete 0\nupdate 1 11\ndelete 11\ndelete 2\ndelete 3")

	gapped := t.TempDir()
	names, err := filepath.Glob(filepath.Join(s.WAL, "0*"))
	check(t, err)
	for _, path := range slices.DeleteFunc(names, func(path string) bool { return filepath.Base(path) == middle }) {
		check(t, os.Symlink(path, filepath.Join(gapped, filepath.Base(path))))
	}
	sameText(t, "with a gap", rows(1, gapped), "delete 0"+strings.Repeat("\ndelete ?old:no_page", 3))

	data := contentsOf(t, filepath.Join(backup.Data, file))
	data[3*8192-1]++
	check(t, os.WriteFile(filepath.Join(backup.Data, file), data[:4*8192-1], 0))
	sameText(t, "with a bad checksum and a short file", rows(3, s.WAL), "delete 0\nupdate 1 11\ndelete 11"+strings.Repeat("\ndelete ?old:no_page", 2))

	label := string(contentsOf(t, filepath.Join(backup.Data, "backup_label")))
	backup.WriteFile("backup_label", strings.Replace(label, "START TIMELINE: 1", "START TIMELINE: 2", 1))
	if got := rows(3, s.WAL); !strings.HasPrefix(got, "delete ?old:no_page\n") {
		t.Errorf("a backup of another timeline gives\n%s", got)
	}
}
