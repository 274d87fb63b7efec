package e2e

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

type findReport struct {
	Events             []findEvent
	AlsoDestroyed      []findEvent `json:"also_destroyed"`
	Tables             []struct{ Name, Status string }
	UnmatchedTables    []string `json:"unmatched_tables"`
	UnmatchedDatabases []string `json:"unmatched_databases"`
	UnderMinRows       struct {
		Deletes, Updates struct{ Count, Rows int64 }
	} `json:"under_min_rows"`
	LeftOut     map[string]int `json:"left_out"`
	Unfinished  []xlog.XID     `json:"unfinished_xids"`
	Timelines   []xlog.Timeline
	Unsearched  []xlog.Timeline     `json:"timelines_not_searched"`
	Unread      []map[string]string `json:"wal_not_read"`
	Transaction struct {
		Status string
		Top    xlog.XID `json:"top_xid"`
	}
}

func findAll(t *testing.T, args ...string) findReport {
	t.Helper()
	return walsiftJSON[findReport](t, 0, append([]string{"find"}, args...)...)
}

// findSays requires each phrase of the text report.
func findSays(t *testing.T, args []string, phrases ...string) {
	t.Helper()
	out := walsift(t, append([]string{"find"}, args...)...).OK(t)
	for _, phrase := range phrases {
		if !strings.Contains(out, phrase) {
			t.Errorf("find %v does not say %q:\n%s", args, phrase, out)
		}
	}
}

func TestFindSaysWhatItLeftOutInEveryFormat(t *testing.T) {
	args := []string{captured(t, "incident-18").Dir, "--table", "ordres", "--table", "customers", "--table", "orders", "--kind", "delete", "--min-rows", "5000"}
	r := findAll(t, args...)
	sameText(t, "JSON", fmt.Sprint(r.Events, r.Timelines, r.UnmatchedTables, r.Tables, r.LeftOut, r.UnderMinRows),
		"[] [1] [ordres] [{ordres unknown} {customers no_events} {orders no_events}] map[kind:1 table:6] {{1 4500} {0 0}}")
	for _, format := range []string{"text", "html", "csv"} {
		out := walsift(t, append([]string{"find", "--format", format}, args...)...)
		said := html.UnescapeString(out.OK(t))
		if format == "csv" {
			said = out.Stderr
		}
		for _, phrase := range []string{
			"from 0/F00028 to 0/1300000 on timeline 1", "--table ordres matched nothing", "--table customers names a known relation",
			"6 events by --table, 1 event by --kind", "1 delete (up to 4,500 rows, in xid 889) fell under --min-rows 5000",
		} {
			if !strings.Contains(said, phrase) {
				t.Errorf("%s does not say %q:\n%s", format, phrase, said)
			}
		}
	}
}

func TestFindSaysWhichWALItSearched(t *testing.T) {
	c := unpacked(t, "incident-18")
	sameText(t, "--since", fmt.Sprint(findAll(t, c.Dir, "--since", "2999-01-01").LeftOut), "map[time:8]")
	findSays(t, []string{c.Dir, "--since", "2999-01-01"}, "goes past the last commit")

	diverged := captured(t, "diverged-18").Dir
	newest, first := findAll(t, diverged), findAll(t, diverged, "-t", "1")
	sameText(t, "timelines", fmt.Sprint(newest.Timelines, newest.Unsearched, first.Timelines, first.Unsearched), "[1 2] [1] [1] [2]")

	segments, err := filepath.Glob(c.path("0*"))
	check(t, err)
	check(t, os.Remove(segments[1]))
	if holes := walsiftJSON[findReport](t, 1, "find", c.Dir).Unread; len(holes) != 1 || !strings.HasPrefix(holes[0]["to_lsn"], "0/110") {
		t.Errorf("a missing segment gives %v", holes)
	}
	if out := walsift(t, "find", c.Dir).Stdout; !strings.Contains(out, "Not searched, because it is missing") {
		t.Errorf("the report hides a missing segment:\n%s", out)
	}
}

func TestFindGivesSettingsOnlyForAShortList(t *testing.T) {
	dir := captured(t, "incident-18").Dir
	if out := walsift(t, "find", dir).OK(t); strings.Contains(out, "recovery_target") || !strings.Contains(out, "--xid") || strings.Count(out, "\n") > 20 {
		t.Errorf("eight events give:\n%s", out)
	}
	findSays(t, []string{dir, "--kind", "truncate,delete"}, "recovery_target_lsn = '0/FCE7D0'", "recovery_target_lsn = '0/10E2FB8'")
	findSays(t, []string{dir, "--format", "html"}, "archive_mode = off")
}

func TestFindByTableAndDatabase(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE DATABASE shop", `CREATE DATABASE "Trial"`)
	for _, s.Database = range []string{"Trial", "shop"} {
		s.SQL("CREATE TABLE customers (id int PRIMARY KEY)", "CREATE UNLOGGED TABLE cache (id int)",
			"CREATE TABLE invoices (customer int REFERENCES customers ON DELETE CASCADE)", "CREATE INDEX ON invoices (customer)",
			"CREATE TABLE notes (customer int REFERENCES customers ON DELETE CASCADE, body text)", "ALTER TABLE notes ALTER body SET STORAGE external",
			"INSERT INTO customers SELECT generate_series(1, 1010)", "INSERT INTO invoices SELECT id FROM customers, generate_series(1, 2)",
			"INSERT INTO notes SELECT i, repeat('x', 9000) FROM generate_series(1, 20) i",
			"DELETE FROM customers WHERE id <= 10", "DELETE FROM customers")
	}
	oid := s.SQL("SELECT oid FROM pg_database WHERE datname = 'shop'")

	for _, database := range []string{"shop", "SHOP", oid} {
		r := findAll(t, s.WAL, "--database", database, "--table", "customers")
		sameText(t, database, findSummary(r.Events), "delete public.customers 1000")
		sameText(t, "the cascade", findSummary(r.AlsoDestroyed), "delete public.invoices 2000\ndelete public.notes 10")
		sameText(t, "the rest", fmt.Sprint(r.UnmatchedDatabases, r.LeftOut, r.UnderMinRows.Deletes), "[] map[database:2] {1 10}")
	}
	// In each database: one small delete from each table, and the rest of notes. TOAST does not count.
	sameText(t, "small deletes", fmt.Sprint(findAll(t, s.WAL).UnderMinRows.Deletes), "{8 100}")
	findSays(t, []string{s.WAL, "--database", "Trial", "--table", "customers"}, "1 event of database Trial", "Also destroyed", "public.invoices")
	findSays(t, []string{s.WAL, "--table", "customers", "--format", "csv"}, "delete from public.invoices")
	findSays(t, []string{s.WAL, "--table", "cache"}, "It is unlogged")
	s.SQL("CREATE TABLE parts (id int) PARTITION BY RANGE (id)", "CREATE TABLE part1 PARTITION OF parts DEFAULT")
	findSays(t, []string{s.WAL, "--table", "parts"}, "parts names a known relation", "parts is partitioned")
	findSays(t, []string{s.WAL, "--table", "part"}, "part matched nothing", "public.part1")
	out := walsift(t, "find", s.WAL, "--table", "customers").OK(t)
	if !regexp.MustCompile(`Trial +public.customers.*\n.* shop +public.customers`).MatchString(out) {
		t.Errorf("the list does not tell the databases apart:\n%s", out)
	}
	r := findAll(t, s.WAL, "--database", "shpo")
	sameText(t, "a misspelt database", fmt.Sprint(r.Events, r.UnmatchedDatabases), "[] [shpo]")
	findSays(t, []string{s.WAL, "--database", "shpo"}, "--database shpo matched nothing")
}

// The rows of many files take turns, which gives a batch several tallies for each.
func TestFindCountsASmallChangeOnce(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL(`DO $$ BEGIN FOR i IN 1..12 LOOP EXECUTE format('CREATE TABLE t%s AS SELECT generate_series(1, 3) id', i); END LOOP; END $$`,
		`DO $$ BEGIN FOR id IN 1..3 LOOP FOR i IN 1..12 LOOP EXECUTE format('DELETE FROM t%s WHERE id = %s', i, id); END LOOP; END LOOP; END $$`)
	sameText(t, "small deletes", fmt.Sprint(findAll(t, s.WAL).UnderMinRows.Deletes), "{12 36}")
}

func TestFindByXID(t *testing.T) {
	s := pgtest.Start(t, "18", "max_prepared_transactions = 1")
	s.SQL("CREATE TABLE orders AS SELECT generate_series(1, 2000) id", "CREATE TABLE old ()", "CREATE TABLE log (id int)")
	c := s.Connect()
	// deleting returns the xid of the transaction or subtransaction that deletes some rows.
	deleting := func(first, last int) string {
		return c.SQL("WITH d AS (DELETE FROM orders WHERE id BETWEEN %d AND %d RETURNING xmax) SELECT xmax FROM d LIMIT 1", first, last)
	}
	c.SQL("BEGIN; DROP TABLE old")
	top := deleting(1, 1)
	c.SQL("SAVEPOINT a")
	sub := deleting(2, 3)
	c.SQL("SAVEPOINT b")
	undone := deleting(4, 9)
	c.SQL("ROLLBACK TO b; COMMIT")
	c.SQL("BEGIN")
	aborted := deleting(10, 10)
	c.SQL("ROLLBACK")
	harmless := c.SQL("INSERT INTO log VALUES (1) RETURNING xmin")
	c.SQL("BEGIN")
	crashed := deleting(11, 11)
	s.Switch()
	s.Crash()
	s.Start()
	c = s.Connect()
	c.SQL("BEGIN")
	prepared := deleting(12, 12)
	c.SQL("PREPARE TRANSACTION 'p'")
	c.SQL("BEGIN")
	open := deleting(13, 2000)
	s.Switch()

	const all = "delete public.orders 3\ndrop public.old"
	var topXID uint64
	_, err := fmt.Sscan(top, &topXID)
	check(t, err)
	for _, c := range []struct{ xid, status, events, says string }{
		{top, "committed", all, "recovery_target_lsn"},
		{fmt.Sprint(3<<32 + topXID), "committed", all, "Transaction " + top + " committed"},
		{sub, "committed", all, "is a subtransaction of " + top},
		{undone, "rolled_back", "", "was rolled back"},
		{aborted, "rolled_back", "", "was rolled back"},
		{harmless, "committed", "", "Nothing was found"},
		{crashed, "lost", "", "with no commit"},
		{prepared, "prepared", "", "is prepared"},
		{open, "unfinished", "", "is unfinished"},
		{"99999", "not_seen", "", "was not seen"},
	} {
		r := findAll(t, s.WAL, "--xid", c.xid)
		sameText(t, "--xid "+c.xid, r.Transaction.Status+": "+findSummary(r.Events), c.status+": "+c.events)
		findSays(t, []string{s.WAL, "--xid", c.xid}, c.says)
	}
	sameText(t, "the unfinished", fmt.Sprint(findAll(t, s.WAL).Unfinished), "["+open+"]")
}
