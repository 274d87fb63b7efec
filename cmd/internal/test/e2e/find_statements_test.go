package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

const findSetup = `
CREATE FUNCTION make(name text, how text DEFAULT '') RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('CREATE %s TABLE %s (id serial PRIMARY KEY, v int, doc text)', how, name);
  EXECUTE format('ALTER TABLE %s ALTER doc SET STORAGE external', name);
  EXECUTE format('INSERT INTO %s (v) SELECT generate_series(1, 150)', name);
END $$;
CREATE SCHEMA s;
CREATE SCHEMA old;
SELECT make(name) FROM unnest('{plain,s.a,s.b,old.c,kept,t1,t2,saved,prepared,renamed,shrunk,toasted,mixed,late}'::text[]) name;
SELECT make('unlogged', 'UNLOGGED');
UPDATE toasted SET doc = repeat(md5(id::text), 300) WHERE id <= 60;
CREATE INDEX kept_v ON kept (v);
CREATE TABLE parts (id int, v int) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (70);
CREATE TABLE part2 PARTITION OF parts FOR VALUES FROM (70) TO (999);
INSERT INTO parts SELECT i, i FROM generate_series(1, 150) i;
CREATE MATERIALIZED VIEW view AS SELECT * FROM t1`

// findSteps holds statements, one a line, and the events that they must give with
// --min-rows 100.
var findSteps = []struct{ sql, want string }{
	{"DROP TABLE plain", "drop public.plain"},
	{"DROP SCHEMA s CASCADE", "drop s.a\ndrop s.b"},
	{"DROP INDEX kept_v", "drop public.kept_v"},
	{"REINDEX TABLE kept", "rewrite public.kept_pkey"},
	{"CLUSTER kept USING kept_pkey", "rewrite public.kept"},
	{"ALTER TABLE kept ALTER id TYPE bigint", "rewrite public.kept"},
	{"ALTER TABLE kept SET TABLESPACE elsewhere", "rewrite public.kept"},
	{"REFRESH MATERIALIZED VIEW view", "rewrite public.view"},
	{"ALTER SEQUENCE kept_id_seq RESTART 1000", ""},
	{"TRUNCATE t1, t2 RESTART IDENTITY", "truncate public.t1\ntruncate public.t2"},
	{"BEGIN\nTRUNCATE t2\nALTER TABLE t2 ALTER v TYPE bigint\nCOMMIT", "truncate public.t2"},
	{"BEGIN\nDROP TABLE mixed\nTRUNCATE t1\nCOMMIT", "drop public.mixed\ntruncate public.t1"},
	{"BEGIN\nDROP TABLE kept\nROLLBACK", ""},
	{"BEGIN\nSAVEPOINT a\nDROP TABLE kept\nROLLBACK TO a\nINSERT INTO t1 (v) VALUES (1)\nCOMMIT", ""},
	{"BEGIN\nSAVEPOINT a\nSAVEPOINT b\nDROP TABLE saved\nCOMMIT", "drop public.saved"},
	{"BEGIN\nDROP TABLE kept\nPREPARE TRANSACTION 'p'\nROLLBACK PREPARED 'p'", ""},
	{"BEGIN\nDROP TABLE prepared\nPREPARE TRANSACTION 'p'\nCOMMIT PREPARED 'p'", "drop public.prepared"},
	{"ALTER TABLE renamed RENAME TO after\nDROP TABLE after", "drop public.after"},
	{"ALTER SCHEMA old RENAME TO new\nDROP TABLE new.c", "drop new.c"},
	{"BEGIN\nALTER TABLE kept RENAME TO wrong\nROLLBACK\nUPDATE kept SET v = 0", "update public.kept 150"},
	{"BEGIN\nDELETE FROM shrunk WHERE id <= 70\nSAVEPOINT a\nDELETE FROM shrunk\nROLLBACK TO a\nDELETE FROM shrunk WHERE id <= 110\nCOMMIT", "delete public.shrunk 110"},
	{"DELETE FROM toasted WHERE id <= 60", ""},
	{"SELECT make('temporary', 'TEMPORARY')\nDELETE FROM temporary\nTRUNCATE temporary\nDROP TABLE temporary", ""},
	{"BEGIN\nSELECT make('brief')\nDELETE FROM brief\nTRUNCATE brief\nDROP TABLE brief\nCOMMIT", ""},
	{"UPDATE parts SET v = 0", "update public.part2 150"},
	{"TRUNCATE parts", "truncate public.part1\ntruncate public.part2"},
	{"DROP TABLE parts", "drop public.part1\ndrop public.part2"},
	{"TRUNCATE unlogged\nDROP TABLE unlogged", "truncate public.unlogged\ndrop public.unlogged"},
	{"ALTER DATABASE spare SET TABLESPACE elsewhere", ""},
	{"DROP DATABASE spare", "drop_database spare"},
	{"VACUUM FULL pg_class\nVACUUM FULL pg_index\nVACUUM FULL pg_namespace\nVACUUM FULL pg_database\nTRUNCATE late", "truncate public.late"},
}

func TestFindEachKindOfStatement(t *testing.T) {
	for _, c := range []struct{ release, setting string }{
		{"13", "wal_level = replica"}, {"14", "wal_level = logical"}, {"15", "wal_compression = pglz"},
		{"16", "wal_level = minimal"}, {"17", "full_page_writes = off"}, {"18", "wal_level = replica"}, {"19", "wal_level = replica"},
	} {
		if !slices.Contains(pgtest.Majors, c.release) {
			continue
		}
		t.Run(c.release, func(t *testing.T) {
			s := pgtest.Start(t, c.release, c.setting, "max_prepared_transactions = 1", "max_wal_senders = 0")
			s.SQL("CREATE TABLESPACE elsewhere LOCATION '"+pgtest.TempDir(t)+"'", "CREATE DATABASE spare", findSetup)
			s.Switch()
			sources := []string{s.WAL, "--min-rows", "100"}
			var start, copied string
			if c.release == "17" { // with no images, a copy of the catalogs must stand in
				s.Stop()
				copied = filepath.Join(t.TempDir(), "data")
				pgtest.Run(t, pgtest.Command("cp", "-R", s.Data, copied)).OK(t)
				s.Start()
				start, sources = s.SQL("SELECT redo_lsn FROM pg_control_checkpoint()"), append(sources, "--pgdata", copied)
			} else {
				start = s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT")
			}
			sources = append(sources, "--start", start)
			var statements []string
			for _, step := range findSteps {
				statements = append(append(statements, strings.Split(step.sql, "\n")...), "SELECT 'after ' || pg_current_wal_insert_lsn()")
			}
			ends := strings.Split(s.SQL(statements...), "after ")[1:]
			afterRewrite := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT", "DROP TABLE late")

			all := findEvents(t, sources...)
			events := all
			for i, step := range findSteps {
				end, err := xlog.ParseLSN(strings.TrimSpace(ends[i]))
				check(t, err)
				n := 0
				for n < len(events) && events[n].CommitLSN < end {
					n++
				}
				sameText(t, step.sql, findSummary(events[:n]), step.want)
				events = events[n:]
			}
			sameText(t, "the last drop", findSummary(events), "drop public.late")
			if got := len(findEvents(t, append(sources, "--table", "parts")...)); got != 5 {
				t.Errorf("--table with a partitioned table gives %d events, want 5", got)
			}

			// Nothing in this WAL says which file is pg_class.
			want := "drop public.late"
			if c.release == "17" {
				want = "drop " // nor what its rows hold
			}
			late := findEvents(t, s.WAL, "--start", afterRewrite)
			sameText(t, "after VACUUM FULL", findSummary(late), want)

			if slices.Contains([]string{"13", "17", "19"}, c.release) { // testdata has no room for all
				kept := keep(t, "statements-"+c.release, s.WAL, start)
				kept.searches(keptSearch{Start: start, MinRows: 100, PGData: copied != "", Events: all}, keptSearch{Start: afterRewrite, MinRows: 1000, Events: late})
				if copied != "" {
					kept.dataDirectory(copied)
				}
			}
		})
	}
}
