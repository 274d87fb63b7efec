package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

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
