package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// findStart starts a recovery of a backup with an event's settings and any others, and
// returns once it has paused or ended. It reports false if the server has exited.
func findStart(backup *pgtest.Server, wal string, e findEvent, others ...string) bool {
	backup.Set("restore_command = 'cp "+wal+"/%f %p'", "lock_timeout = '5s'", "archive_mode = off")
	for name, value := range e.Recovery {
		backup.Set(fmt.Sprintf("%s = '%s'", name, value))
	}
	backup.WriteFile("recovery.signal", "")
	return backup.Launch(others...)
}

// findRecover is findStart for a recovery that must pause at the target.
func findRecover(t *testing.T, backup *pgtest.Server, wal string, e findEvent, others ...string) {
	t.Helper()
	if !findStart(backup, wal, e, others...) || !strings.Contains(backup.Log(), "recovery stopping before") || backup.SQL("SELECT pg_is_in_recovery()") != "t" {
		t.Fatalf("with %v, the server does not pause at the target:\n%s", e.Recovery, backup.Log())
	}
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
			var searches []keptSearch
			for _, table := range tables {
				want = append(want, s.SQL("INSERT INTO "+table+" SELECT i, repeat(md5(i::text), i % 100) FROM generate_series(1, 500) i", digest+table))
			}
			s.Switch()
			beforeDrops := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT")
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
				searches = append(searches, keptSearch{Start: beforeDrops, MinRows: 1000, Table: table, Events: []findEvent{e}})
			}
			if c.compression == "lz4" {
				keep(t, "recovered-table", s.WAL, beforeDrops).searches(searches...)
			}
		})
	}
}

// DROP DATABASE marks the database invalid before its transaction has an xid.
func TestFindSettingsRecoverTheDatabase(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE DATABASE shop")
	s.Switch()
	start := s.LSN()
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
	keep(t, "recovered-database", s.WAL, start).searches(keptSearch{Start: start, MinRows: 1000, Events: []findEvent{e}})
}

// The accident is on a timeline that a later recovery has left behind.
func TestFindSettingsNameTheTimeline(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE orders (id int)")
	s.Switch()
	start := s.LSN()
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
	e := findOne(t, s.WAL, "--timeline", "1", "--table", "orders")
	findRecover(t, backup, s.WAL, e)
	sameText(t, "the rows", backup.SQL("SELECT count(*) FROM orders"), "42")
	keep(t, "recovered-timeline", s.WAL, start).searches(keptSearch{Start: start, Timeline: 1, MinRows: 1000, Table: "orders", Events: []findEvent{e}})
}

// A trial restore has left its history file in the archive, and no segment.
func TestFindSettingsPassAnEmptyTimeline(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE orders (id int)")
	fork := s.LSN()
	misled, backup := s.Backup(), s.Backup()
	s.SQL("INSERT INTO orders SELECT generate_series(1, 42)", "TRUNCATE orders")
	s.Switch()
	s.WriteFile("pg_wal/00000002.history", "1\t"+fork+"\tno recovery target specified\n")

	findSays(t, []string{s.WAL, "--table", "orders"}, "Nothing was found", "give --timeline 1")
	e := findOne(t, s.WAL, "-t", "1", "--table", "orders")
	findRecover(t, backup, s.WAL, e)
	sameText(t, "the rows", backup.SQL("SELECT count(*) FROM orders"), "42")
	delete(e.Recovery, "recovery_target_timeline")
	if findStart(misled, s.WAL, e) {
		t.Error("the server needs no timeline, so this test shows nothing")
	}
}

// The target is in the segment where a timeline begins, and a prepared transaction is pending.
func TestFindSettingsNameTheTimelineThatWroteTheTarget(t *testing.T) {
	s := pgtest.Start(t, "17", "max_prepared_transactions = 1")
	s.SQL("CREATE TABLE orders AS SELECT generate_series(1, 42) id", "CREATE TABLE log (id int)")
	backups, standby := []*pgtest.Server{s.Backup(), s.Backup(), s.Backup()}, s.Standby()
	s.SQL("BEGIN", "INSERT INTO log VALUES (1)", "PREPARE TRANSACTION 'p'", "DROP TABLE orders", "COMMIT PREPARED 'p'")
	standby.CatchUp(s)
	standby.Promote()
	standby.Switch()
	standby.Stop()
	shared := filepath.Join(s.WAL, s.Switch())
	s.Stop()
	branch, err := filepath.Glob(filepath.Join(standby.WAL, "00000002*"))
	check(t, err)
	for _, path := range branch {
		check(t, os.Rename(path, filepath.Join(s.WAL, filepath.Base(path))))
	}

	e := findOne(t, s.WAL, "--table", "orders")
	sameText(t, "the timeline", e.Recovery["recovery_target_timeline"], "1")
	if !findStart(backups[0], s.WAL, e, "recovery_target_action=promote") {
		t.Fatalf("the server dies:\n%s", backups[0].Log())
	}
	sameText(t, "the rows", backups[0].SQL("SELECT count(*) FROM orders"), "42")
	if findStart(backups[1], s.WAL, e, "recovery_target_action=promote", "recovery_target_timeline=2") {
		t.Error("the later timeline does no harm, so this test shows nothing")
	}

	// No server asks for a .partial file, so now only the later timeline has the target.
	check(t, os.Rename(shared, shared+".partial"))
	e = findOne(t, s.WAL, "--table", "orders")
	findRecover(t, backups[2], s.WAL, e)
	sameText(t, "the rows", backups[2].SQL("SELECT count(*) FROM orders"), "42")
}

func findWarns(e findEvent, about string) bool {
	return slices.ContainsFunc(e.Warnings, func(w string) bool { return strings.Contains(w, about) })
}

func TestFindWarnsOfAServerThatWouldNotPause(t *testing.T) {
	for _, release := range []string{"13", "18"} {
		s := pgtest.Start(t, release)
		s.SQL("CREATE TABLE early ()", "CREATE TABLE orders ()", "CREATE TABLE late ()", "CREATE TABLE log (id int)")
		older, batch := s.Backup(), s.Connect()
		batch.SQL("BEGIN")
		for range 70 {
			batch.SQL("SAVEPOINT a; INSERT INTO log VALUES (1)")
		}
		s.SQL("DROP TABLE early")
		newer, again := s.Backup(), s.Backup()
		s.SQL("DROP TABLE orders")
		batch.SQL("COMMIT")
		s.SQL("CHECKPOINT", "DROP TABLE late")
		s.Switch()

		const about = "over 64 subtransactions"
		events := findEvents(t, s.WAL, "--kind", "drop")
		if len(events) != 3 || findWarns(events[0], about) || !findWarns(events[1], about) || findWarns(events[2], about) {
			t.Fatalf("%s: only the second drop calls for the warning: %#v", release, events)
		}
		findSays(t, []string{s.WAL, "--table", "orders"}, "Warning: Transactions with "+about, "archive_mode = off")
		if !findStart(newer, s.WAL, events[1]) || newer.SQL("SELECT pg_is_in_recovery()") != "f" {
			t.Errorf("%s: the warning is wrong:\n%s", release, newer.Log())
		}
		findRecover(t, older, s.WAL, events[1])
		findRecover(t, again, s.WAL, events[2])
	}
}

func TestFindWarnsOfAServerThatWouldStopEarly(t *testing.T) {
	for _, release := range []string{"13", "18"} {
		s := pgtest.Start(t, release)
		s.SQL("CREATE TABLE early ()", "CREATE TABLE orders ()")
		low, raised := s.Backup(), s.Backup()
		start := s.LSN()
		s.SQL("DROP TABLE early")
		s.Stop()
		s.Start("max_connections = 123")
		s.SQL("DROP TABLE orders")
		s.Switch()

		events := findEvents(t, s.WAL, "--start", start)
		if len(events) != 2 || events[0].Warnings != nil || !findWarns(events[1], "max_connections = 123") {
			t.Fatalf("%s: only the second drop calls for the warning: %#v", release, events)
		}
		at := events[1].CommitTime.Add(-time.Microsecond).Format(time.RFC3339Nano)
		findSays(t, []string{s.WAL, "--at", at}, "max_connections = 123", "archive_mode = off")
		findStart(low, s.WAL, events[1])
		if log := low.Log(); !strings.Contains(log, "max_connections") || strings.Contains(log, "recovery stopping before") {
			t.Errorf("%s: the warning is wrong:\n%s", release, log)
		}
		findRecover(t, raised, s.WAL, events[1], "max_connections=123")
	}
}
