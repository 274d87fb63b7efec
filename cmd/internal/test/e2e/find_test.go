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
	Warnings        []string `json:",omitempty"`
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

// String gives the kind, the table or database, and any rows.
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
	for _, name := range []string{"incident-18", "incident-19"} {
		t.Run(name, func(t *testing.T) { findIncident(t, captured(t, name)) })
	}
}

func findIncident(t *testing.T, c capture) {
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
		{[]string{dir, "--at", "2026-01-01", "--xid", "889"}, 2, "--xid"},
		{[]string{dir, "--xid", "0"}, 2, "--xid"},
		{[]string{dir, "--xid", "889x"}, 2, "--xid"},
		{[]string{dir, "--database", ""}, 2, "--database"},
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

func TestFindCountsOtherCommits(t *testing.T) {
	s := pgtest.Start(t, "18", "max_prepared_transactions = 1")
	s.SQL("CREATE TABLE orders (id int)", "CREATE TABLE log (id int)")
	s.Switch()
	start := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT")
	s.SQL("BEGIN", "DROP TABLE orders", "PREPARE TRANSACTION 'p'")
	middle := s.LSN()
	s.SQL("INSERT INTO log VALUES (1)", "BEGIN", "INSERT INTO log VALUES (2)", "ROLLBACK", "INSERT INTO log VALUES (3)", "INSERT INTO log VALUES (4)")
	s.SQL("COMMIT PREPARED 'p'")
	whole, partial := findOne(t, s.WAL, "--table", "orders"), findOne(t, s.WAL, "--start", middle)
	if whole.OtherCommits != 3 || whole.MayBeginEarlier {
		t.Errorf("want 3 other commits, got %#v", whole)
	}
	if !partial.MayBeginEarlier {
		t.Errorf("from the middle of the transaction, got %#v", partial)
	}
	keep(t, "prepared", s.WAL, start).searches(
		keptSearch{Start: start, MinRows: 1000, Events: []findEvent{whole}}, keptSearch{Start: middle, MinRows: 1000, Events: []findEvent{partial}})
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
		s.Switch()
		var searches []keptSearch
		for _, step := range steps {
			start := s.SQL("SELECT pg_current_wal_insert_lsn()", step[0])
			events := findEvents(t, s.WAL, "--start", start)
			searches = append(searches, keptSearch{Start: start, End: s.SQL("SELECT pg_current_wal_flush_lsn()"), MinRows: 1000, Events: events})
			if len(events) == 0 || slices.ContainsFunc(events, func(e findEvent) bool { return e.Kind != step[1] }) {
				t.Errorf("%s on %s gives %s", step[0], release, findSummary(events))
			}
		}
		keep(t, "unnamed-"+release, s.WAL, searches[0].Start).searches(searches...)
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
