package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

type findEvent struct {
	Kind            string
	XID             xlog.XID
	FirstLSN        xlog.LSN  `json:"first_lsn"`
	CommitLSN       xlog.LSN  `json:"commit_lsn"`
	CommitTime      time.Time `json:"commit_time"`
	Rows            int64
	Database        string
	OtherCommits    int64 `json:"other_commits"`
	MayBeginEarlier bool  `json:"may_begin_earlier"`
	Relations       []struct{ Relfilenode, Name, Kind string }
	Recovery        map[string]string
}

func findEvents(t *testing.T, args ...string) []findEvent {
	t.Helper()
	return walsiftJSON[struct{ Events []findEvent }](t, 0, append([]string{"find"}, args...)...).Events
}

func findOne(t *testing.T, args ...string) findEvent {
	t.Helper()
	events := findEvents(t, args...)
	if len(events) != 1 {
		t.Fatalf("find %v gives %d events, want 1: %+v", args, len(events), events)
	}
	return events[0]
}

// String gives the kind, what it befell and any rows.
func (e findEvent) String() string {
	subject := e.Database
	if len(e.Relations) > 0 {
		subject = e.Relations[0].Name
	}
	if e.Rows > 0 {
		subject += " " + strconv.FormatInt(e.Rows, 10)
	}
	return e.Kind + " " + subject
}

func findSummary(events []findEvent) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, e.String())
	}
	return strings.Join(lines, "\n")
}

func TestFindIncident(t *testing.T) {
	c := captured(t, "incident-18")
	var truth struct {
		Events []struct {
			Kind, Table string
			XID         xlog.XID
			Rows        int64
			CommitTime  string            `json:"commit_time"`
			First       xlog.LSN          `json:"first_record_lsn"`
			Commit      xlog.LSN          `json:"commit_lsn"`
			Before      map[string]string `json:"relfilenodes_before"`
		}
	}
	text, err := os.ReadFile(c.path("case.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &truth))

	// The staging tables are really dropped, each after it was committed.
	events := slices.DeleteFunc(findEvents(t, c.Dir), func(e findEvent) bool { return e.String() == "drop public.staging" })
	if len(events) != 4 || len(truth.Events) != 4 {
		t.Fatalf("want the four accidents and no rolled-back DROP, got:\n%s", findSummary(events))
	}
	kinds := map[string]string{"DELETE": "delete", "TRUNCATE": "truncate", "VACUUM FULL": "rewrite", "DROP TABLE": "drop"}
	for i, want := range truth.Events {
		got := events[i]
		if got.Kind != kinds[want.Kind] || got.XID != want.XID || got.FirstLSN != want.First || got.CommitLSN != want.Commit || got.Rows != want.Rows {
			t.Errorf("got %#v, want %+v", got, want)
		}
		// Nothing in this WAL names the schema billing.
		_, bare, _ := strings.Cut(want.Table, ".")
		if table := got.Relations[0]; table.Name != strings.TrimPrefix(want.Table, "billing.") || table.Relfilenode != want.Before[bare] {
			t.Errorf("%s is of %+v, want %s in %s", got.Kind, table, want.Table, want.Before[bare])
		}
		named := findOne(t, c.Dir, "--names", c.path("relations.csv"), "--table", want.Table, "--since", want.CommitTime, "--until", want.CommitTime)
		if named.XID != want.XID || named.Relations[0].Name != want.Table {
			t.Errorf("with the list, got %v of xid %d, want %s of %d", named, named.XID, want.Table, want.XID)
		}
		justBefore := got.CommitTime.Add(-time.Microsecond).Format(time.RFC3339Nano)
		if at := walsiftJSON[struct{ LSN xlog.LSN }](t, 0, "find", c.Dir, "--at", justBefore); at.LSN != want.Commit {
			t.Errorf("--at %s gives %v, want %v", justBefore, at.LSN, want.Commit)
		}
	}

	for args, want := range map[string]string{
		"--kind truncate,rewrite":       "truncate public.audit_log\nrewrite public.customers",
		"--kind delete --min-rows 4500": "delete public.orders 4500",
		"--kind delete --min-rows 4501": "",
		"--table ORDERS":                "delete public.orders 4500",
		"--table billing.orders":        "",
	} {
		sameText(t, args, findSummary(findEvents(t, append(strings.Fields(args), c.Dir)...)), want)
	}
	sameText(t, "-j", walsift(t, "find", c.Dir, "--min-rows", "1", "--format", "csv", "-j1").OK(t),
		walsift(t, "find", c.Dir, "--min-rows", "1", "--format", "csv", "-j5").OK(t))
}

func TestFindRefusals(t *testing.T) {
	dir := captured(t, "incident-18").Dir
	for _, c := range []struct {
		args []string
		exit int
		says string
	}{
		{[]string{dir, "--kind", "dorp"}, 2, "drop_database"},
		{[]string{dir, "--since", "soon"}, 2, "--since"},
		{[]string{dir, "--since", "2026-02-01", "--until", "2026-01-01"}, 2, "before --since"},
		{[]string{dir, "--at", "2026-01-01", "--table", "orders"}, 2, "--table"},
		{[]string{dir, "--at", "2999-01-01"}, 1, "no commit after"},
		{[]string{dir, "--pgdata", dir}, 2, "PG_VERSION"},
		{[]string{dir, "--names", filepath.Join(dir, "case.json")}, 2, "header"},
		{[]string{captured(t, "framing-12").Dir}, 2, "PostgreSQL 12"},
	} {
		if r := walsift(t, append([]string{"find"}, c.args...)...); r.Exit != c.exit || r.Stdout != "" || !strings.Contains(r.Stderr, c.says) {
			t.Errorf("find %v: exit status %d, stdout %q, stderr %q; want %d and %q", c.args, r.Exit, r.Stdout, r.Stderr, c.exit, c.says)
		}
	}
}

func TestFindGoesOnAfterAGap(t *testing.T) {
	c := unpacked(t, "incident-18")
	drop := findOne(t, c.Dir, "--table", "invoices")
	segments, err := filepath.Glob(c.path("0*"))
	check(t, err)
	check(t, os.Remove(segments[1]))
	events := walsiftJSON[struct{ Events []findEvent }](t, 1, "find", c.Dir, "--kind", "drop").Events
	if !slices.ContainsFunc(events, func(e findEvent) bool { return e.XID == drop.XID && e.FirstLSN == drop.FirstLSN }) {
		t.Errorf("the drop after the gap is not among:\n%s", findSummary(events))
	}
}

// findRecover recovers a backup with an event's settings and nothing else, and
// returns once it has paused at the target.
func findRecover(t *testing.T, backup *pgtest.Server, wal string, e findEvent) {
	t.Helper()
	settings := []string{"restore_command = 'cp " + wal + "/%f %p'", "lock_timeout = '5s'"}
	for name, value := range e.Recovery {
		settings = append(settings, fmt.Sprintf("%s = '%s'", name, value))
	}
	signal := filepath.Join(backup.Data, "recovery.signal")
	check(t, os.WriteFile(signal, nil, 0o600))
	pgtest.Own(t, signal)
	backup.Start(settings...)
	pgtest.WaitFor(t, "the recovery target", func() bool { return backup.SQL("SELECT pg_is_wal_replay_paused()") == "t" })
}

func TestFindSettingsRecoverTheTable(t *testing.T) {
	const digest = "SELECT count(*), md5(string_agg(id || doc, ',' ORDER BY id)) FROM "
	for _, c := range []struct{ release, compression, level string }{
		{"13", "off", "replica"}, {"13", "on", "logical"}, {"18", "off", "logical"}, {"18", "zstd", "replica"}, {"15-debian", "lz4", "replica"},
	} {
		t.Run(c.release+"-"+c.compression, func(t *testing.T) {
			s := pgtest.Start(t, c.release, "wal_compression = "+c.compression, "wal_level = "+c.level)
			tables := []string{"plain", "in_savepoint"}
			for _, table := range tables {
				s.SQL("CREATE TABLE "+table+" (id int PRIMARY KEY, doc text)", "ALTER TABLE "+table+" ALTER doc SET STORAGE external")
			}
			// Only page images can name the tables in the WAL from here on.
			s.Switch()
			start := s.LSN()
			backups := []*pgtest.Server{s.Backup(), s.Backup()}
			var want []string
			for _, table := range tables {
				want = append(want, s.SQL("INSERT INTO "+table+" SELECT i, repeat(md5(i::text), i % 100) FROM generate_series(1, 500) i", digest+table))
			}
			s.SQL("DROP TABLE plain", "BEGIN", "SAVEPOINT a", "DROP TABLE in_savepoint", "RELEASE a", "COMMIT")
			s.Switch()

			for i, table := range tables {
				e := findOne(t, s.WAL, "--start", start, "--table", table)
				if e.String() != "drop public."+table || e.MayBeginEarlier {
					t.Fatalf("got %#v", e)
				}
				findRecover(t, backups[i], s.WAL, e)
				sameText(t, table, backups[i].SQL(digest+table), want[i])
				backups[i].Crash()
			}
		})
	}
}

// DROP DATABASE marks the database invalid before its transaction has an xid.
func TestFindSettingsRecoverTheDatabase(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE DATABASE shop")
	backup := s.Backup()
	s.Database = "shop"
	s.SQL("CREATE TABLE orders AS SELECT generate_series(1, 42) id")
	s.Database = "postgres"
	s.SQL("DROP DATABASE shop")
	s.Switch()
	e := findOne(t, s.WAL, "--kind", "drop_database")
	sameText(t, "the event", e.String(), "drop_database shop")
	findRecover(t, backup, s.WAL, e)
	backup.Database = "shop"
	sameText(t, "the rows", backup.SQL("SELECT count(*) FROM orders"), "42")
}

// The accident is on a timeline that a later recovery has left behind.
func TestFindSettingsNameTheTimeline(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE orders (id int)")
	backup, standby := s.Backup(), s.Standby()
	standby.CatchUp(s)
	standby.Promote()
	standby.Switch()
	standby.Stop()
	s.SQL("INSERT INTO orders SELECT generate_series(1, 42)", "TRUNCATE orders")
	s.Switch()
	s.Stop()
	branch, err := filepath.Glob(filepath.Join(standby.WAL, "00000002*"))
	check(t, err)
	for _, path := range branch {
		check(t, os.Rename(path, filepath.Join(s.WAL, filepath.Base(path))))
	}
	if out := walsift(t, "find", s.WAL).OK(t); !strings.Contains(out, "give --timeline 1") {
		t.Errorf("the timeline that was left behind is not mentioned:\n%s", out)
	}
	if out := walsift(t, "find", captured(t, "promotion-18").Dir).OK(t); strings.Contains(out, "--timeline") {
		t.Errorf("a timeline that ends at the promotion is mentioned:\n%s", out)
	}
	findRecover(t, backup, s.WAL, findOne(t, s.WAL, "--timeline", "1", "--table", "orders"))
	sameText(t, "the rows", backup.SQL("SELECT count(*) FROM orders"), "42")
}

func TestFindCountsOtherCommits(t *testing.T) {
	s := pgtest.Start(t, "18", "max_prepared_transactions = 1")
	s.SQL("CREATE TABLE orders (id int)", "CREATE TABLE log (id int)", "CHECKPOINT")
	s.SQL("BEGIN", "DROP TABLE orders", "PREPARE TRANSACTION 'p'")
	middle := s.LSN()
	s.SQL("INSERT INTO log VALUES (1)", "BEGIN", "INSERT INTO log VALUES (2)", "ROLLBACK", "INSERT INTO log VALUES (3)", "INSERT INTO log VALUES (4)")
	s.SQL("COMMIT PREPARED 'p'")
	if e := findOne(t, s.WAL, "--table", "orders"); e.OtherCommits != 3 || e.MayBeginEarlier {
		t.Errorf("want 3 other commits, got %#v", e)
	}
	if e := findOne(t, s.WAL, "--start", middle); !e.MayBeginEarlier {
		t.Errorf("from the middle of the transaction, got %#v", e)
	}
}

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
		{"16", "wal_level = minimal"}, {"17", "full_page_writes = off"}, {"18", "wal_level = replica"},
	} {
		t.Run(c.release, func(t *testing.T) {
			s := pgtest.Start(t, c.release, c.setting, "max_prepared_transactions = 1", "max_wal_senders = 0")
			s.SQL("CREATE TABLESPACE elsewhere LOCATION '"+pgtest.TempDir(t)+"'", "CREATE DATABASE spare", findSetup)
			sources := []string{s.WAL, "--min-rows", "100"}
			if c.release == "17" { // with no images, a copy of the catalogs must stand in
				s.Stop()
				copied := filepath.Join(t.TempDir(), "data")
				pgtest.Run(t, pgtest.Command("cp", "-R", s.Data, copied)).OK(t)
				s.Start()
				start := s.SQL("SELECT redo_lsn FROM pg_control_checkpoint()")
				sources = append(sources, "--pgdata", copied, "--start", start)
			} else {
				sources = append(sources, "--start", s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT"))
			}
			var statements []string
			for _, step := range findSteps {
				statements = append(append(statements, strings.Split(step.sql, "\n")...), "SELECT 'after ' || pg_current_wal_insert_lsn()")
			}
			ends := strings.Split(s.SQL(statements...), "after ")[1:]
			afterRewrite := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT", "DROP TABLE late")

			events := findEvents(t, sources...)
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
			sameText(t, "after VACUUM FULL", findSummary(findEvents(t, s.WAL, "--start", afterRewrite)), want)
		})
	}
}

func TestFindTellsKindsApartWithoutNames(t *testing.T) {
	steps := [][2]string{
		{"REINDEX TABLE t1", "rewrite"}, {"TRUNCATE t2 RESTART IDENTITY", "truncate"}, {"VACUUM FULL t3", "rewrite"},
		{"ALTER TABLE t4 ALTER id TYPE bigint", "rewrite"}, {"DROP TABLE t5", "drop"},
	}
	for _, release := range []string{"13", "18"} {
		s := pgtest.Start(t, release, "full_page_writes = off")
		for i := range steps {
			s.SQL(fmt.Sprintf("CREATE TABLE t%d (id serial PRIMARY KEY, body text)", i+1), fmt.Sprintf("INSERT INTO t%d DEFAULT VALUES", i+1))
		}
		for _, step := range steps {
			start := s.SQL("SELECT pg_current_wal_insert_lsn()", step[0])
			events := findEvents(t, s.WAL, "--start", start)
			if len(events) == 0 || slices.ContainsFunc(events, func(e findEvent) bool { return e.Kind != step[1] }) {
				t.Errorf("%s on %s gives %s", step[0], release, findSummary(events))
			}
		}
	}
}

// With no image of its row in the WAL, a dropped table stays a number, unless the
// data directory still holds the dead row.
func TestFindDropWithNoImage(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE SCHEMA billing", "CREATE TABLE billing.invoices (id int)")
	file := s.SQL("SELECT '1663/5/' || pg_relation_filenode('billing.invoices')")
	start := s.SQL("SELECT pg_current_wal_insert_lsn()", "DROP TABLE billing.invoices", "CHECKPOINT")
	if table := findOne(t, s.WAL, "--start", start).Relations[0]; table.Name != "" || table.Relfilenode != file {
		t.Errorf("got %+v, want %s with no name", table, file)
	}
	if out := walsift(t, "find", s.WAL, "--start", start, "--table", "invoices").OK(t); !strings.Contains(out, "Left out: 1 event") {
		t.Errorf("--table does not own up to the unnamed drop:\n%s", out)
	}
	sameText(t, "with --pgdata", findOne(t, s.WAL, "--start", start, "--pgdata", s.Data).String(), "drop billing.invoices")
	if r := walsift(t, "find", captured(t, "incident-18").Dir, "--pgdata", s.Data); r.Exit != 2 || !strings.Contains(r.Stderr, "another cluster") {
		t.Errorf("with another cluster's directory: exit status %d, %s", r.Exit, r.Stderr)
	}
}

func TestFindFollowsARename(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE orders AS SELECT generate_series(1, 1000)", "CREATE TABLE other ()", "DELETE FROM orders",
		"ALTER TABLE orders RENAME TO retired", "DROP TABLE retired, other")
	for _, name := range []string{"orders", "retired"} {
		sameText(t, name, findSummary(findEvents(t, s.WAL, "--table", name)), "delete public.orders 1000\ndrop public.retired")
	}
}
