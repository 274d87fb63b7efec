package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// These tests use the public packages as another program would, and let a server judge.

var trackerSeed = flag.Uint64("tracker.seed", 1, "the seed of TestTrackerAgreesWithTheServer")

func lsnOf(t *testing.T, text string) xlog.LSN {
	t.Helper()
	at, err := xlog.ParseLSN(strings.TrimSpace(text))
	check(t, err)
	return at
}

// recordsFrom returns the records of a directory from a position on.
func recordsFrom(t *testing.T, dir, start string) (records []*xlog.Record) {
	t.Helper()
	wal, err := reader.Open(dir, reader.Options{})
	check(t, err)
	defer wal.Close()
	for r, err := range wal.Records(reader.Range{Start: lsnOf(t, start)}) {
		check(t, err)
		records = append(records, r.Clone())
	}
	return records
}

func TestPayloadsHoldWhatTheServerDid(t *testing.T) {
	for _, release := range pgtest.Majors {
		t.Run(release, func(t *testing.T) {
			s := pgtest.Start(t, release, "wal_level = logical")
			s.SQL("CREATE TABLE t (word text, n int)", "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES ('old', NULL)")
			database, table, _ := strings.Cut(s.SQL("SELECT oid, 't'::regclass::oid FROM pg_database WHERE datname = 'postgres'"), "|")
			start := s.LSN()
			s.SQL("BEGIN", "UPDATE t SET word = 'new'", "DELETE FROM t", "SELECT pg_logical_emit_message(true, 'prefix', 'hello')",
				"TRUNCATE t RESTART IDENTITY", "PREPARE TRANSACTION 'the gid'", "COMMIT PREPARED 'the gid'",
				"SELECT pg_create_restore_point('safe')", "SELECT pg_switch_wal()")

			var got []string
			say := func(format string, args ...any) { got = append(got, fmt.Sprintf(format, args...)) }
			var decoder rmgr.Decoder
			for _, r := range recordsFrom(t, s.WAL, start) {
				payload, err := decoder.Decode(r)
				check(t, err)
				switch p := payload.(type) {
				case *rmgr.HeapUpdate:
					if p.Flags&rmgr.UpdateContainsOldTuple != 0 {
						say("update %q to %q", p.OldTuple.Columns(), p.Tuple.Columns())
					}
				case *rmgr.HeapDelete:
					if p.Flags&rmgr.DeleteContainsOldTuple != 0 {
						say("delete %q, null: %v %v", p.OldTuple.Columns(), p.OldTuple.IsNull(0), p.OldTuple.IsNull(1))
					}
				case *rmgr.LogicalMessage:
					say("message %s %s in %d", p.Prefix, p.Payload, p.Database)
				case *rmgr.HeapTruncate:
					say("truncate %d, restart: %v", p.Relations, p.RestartSequences)
				case *rmgr.Prepare:
					say("prepare %s in %d", p.GID, p.Database)
				case *rmgr.TransactionEnd:
					say("commit %s in %d, with locks: %v", p.GID, p.Database, p.Flags&rmgr.TransactionHasExclusiveLocks != 0)
				case *rmgr.RestorePoint:
					say("restore point %s", p.Name)
				}
			}
			sameText(t, "the payloads", strings.Join(got, "\n"), fmt.Sprintf(`update "\told" to "\tnew"
delete "\tnew", null: false true
message prefix hello in %[1]s
truncate [%[2]s], restart: true
prepare the gid in %[1]s
commit the gid in %[1]s, with locks: true
restore point safe`, database, table))
		})
	}
}

func TestPagesReadAsPageinspectReadsThem(t *testing.T) {
	for _, c := range []struct{ release, compression string }{{"13", "on"}, {"15-debian", "lz4"}, {"16", "off"}, {"18", "zstd"}} {
		t.Run(c.release, func(t *testing.T) {
			s := pgtest.Start(t, c.release, "wal_compression = "+c.compression)
			// The page gets line pointers in every state, and tuples that are dead, locked and moved.
			s.SQL("CREATE EXTENSION pageinspect", "CREATE TABLE t (id int PRIMARY KEY, word text) WITH (fillfactor = 50)",
				"INSERT INTO t SELECT i, nullif(repeat('w', i % 9), '') FROM generate_series(1, 60) i",
				"UPDATE t SET word = 'hot' WHERE id % 7 = 0", "UPDATE t SET word = 'hotter' WHERE id % 7 = 0", "DELETE FROM t WHERE id % 11 = 0",
				"VACUUM (INDEX_CLEANUP off) t", "UPDATE t SET id = -id WHERE id = 1", "SELECT FROM t WHERE id = 2 FOR SHARE", "CHECKPOINT")
			start := s.LSN()
			s.SQL("DELETE FROM t WHERE id = 3", "SELECT pg_switch_wal()")

			records := recordsFrom(t, s.WAL, start)
			i := slices.IndexFunc(records, func(r *xlog.Record) bool {
				return len(r.Blocks) > 0 && r.Blocks[0].HasImage && r.Blocks[0].Relation.FileNode >= xlog.FirstUserOID
			})
			image := &records[i].Blocks[0].Image
			var p page.Page
			check(t, new(page.Restorer).Restore(&p, image))
			if compressed := image.Compression != xlog.Uncompressed; compressed != (c.compression != "off") {
				t.Errorf("the image's compression is %v", image.Compression)
			}

			h := p.Header()
			sameText(t, "the header", fmt.Sprintf("%v|%d|%d|%d|%d|%d", h.LSN, h.Flags, h.Lower, h.Upper, h.Special, h.PruneXID),
				s.SQL(fmt.Sprintf(`SELECT lsn, flags, lower, upper, special, prune_xid FROM page_header('\x%x')`, p[:])))
			var got bytes.Buffer
			states := map[page.State]bool{}
			for n, pointer := range p.LinePointers() {
				states[pointer.State] = true
				fmt.Fprintf(&got, "%d %d %d %d", n, pointer.Offset, pointer.State, pointer.Length)
				if tuple, err := p.Tuple(pointer); err == nil {
					fmt.Fprintf(&got, ` %d %d %d (%d,%d) %d %d %d \x%x`, tuple.Xmin, tuple.Xmax, tuple.CommandID, tuple.CTID.Block, tuple.CTID.Offset,
						tuple.InfoMask2, tuple.InfoMask, tuple.HeaderSize, tuple.Columns())
				}
				got.WriteByte('\n')
			}
			const columns = "lp, lp_off, lp_flags, lp_len, t_xmin, t_xmax, t_field3, t_ctid, t_infomask2, t_infomask, t_hoff, t_data"
			sameText(t, "the tuples", strings.TrimSpace(got.String()), s.SQL(fmt.Sprintf(`SELECT concat_ws(' ', %s) FROM heap_page_items('\x%x')`, columns, p[:])))
			if len(states) != 4 {
				t.Errorf("the page has line pointers only in the states %v", states)
			}
		})
	}
}

// randomTransactions returns statements that insert into t, within savepoints too. They
// leave some transactions prepared, and end some that an earlier call left so.
func randomTransactions(random *rand.Rand, n int, prepared *[]string) (statements []string) {
	for range n {
		statements = append(statements, "BEGIN")
		for depth, steps := 0, random.IntN(12); steps > 0; steps-- {
			switch choice := random.IntN(8); {
			case choice < 2:
				statements, depth = append(statements, "SAVEPOINT s"), depth+1
			case choice == 2 && depth > 0:
				statements = append(statements, "ROLLBACK TO s")
			case choice == 3 && depth > 0:
				statements, depth = append(statements, "RELEASE s"), depth-1
			case choice == 4 && random.IntN(10) == 0: // enough subtransactions for an ASSIGNMENT
				statements = append(statements, "DO $$ BEGIN FOR i IN 1..70 LOOP BEGIN INSERT INTO t VALUES (1 / (i % 9)); "+
					"EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$")
			default:
				statements = append(statements, "INSERT INTO t VALUES (1)")
			}
		}
		switch choice := random.IntN(4); {
		case choice == 0 && len(*prepared) < 4:
			gid := fmt.Sprintf("'%d'", random.Uint64())
			statements, *prepared = append(statements, "PREPARE TRANSACTION "+gid), append(*prepared, gid)
		case choice == 1:
			statements = append(statements, "ROLLBACK")
		default:
			statements = append(statements, "COMMIT")
		}
		if len(*prepared) > 0 && random.IntN(6) == 0 {
			statements, *prepared = append(statements, [...]string{"COMMIT", "ROLLBACK"}[random.IntN(2)]+" PREPARED "+(*prepared)[0]), (*prepared)[1:]
		}
	}
	return statements
}

func TestTrackerAgreesWithTheServer(t *testing.T) {
	for i, c := range []struct{ release, level string }{{"13", "logical"}, {"15", "replica"}, {"18", "logical"}} {
		t.Run(c.release, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*trackerSeed, uint64(i)))
			s := pgtest.Start(t, c.release, "wal_level = "+c.level)
			s.SQL("CREATE TABLE t (n int)")
			start := s.LSN()
			var prepared []string
			for _, stop := range []func(){s.Crash, s.Stop, s.Crash} {
				s.SQL(randomTransactions(random, 60, &prepared)...)
				// This one is still open when the server stops.
				pgtest.Spawn(t, s.Command("psql", "-Xc", "BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (1); SELECT pg_switch_wal(), pg_sleep(600)"))
				pgtest.WaitFor(t, "the open transaction", func() bool { return s.SQL("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1" })
				stop()
				s.Start()
			}
			s.SQL(append(randomTransactions(random, 60, &prepared), "SELECT pg_switch_wal()")...)

			status, rows, lost := map[xlog.XID]string{}, 0, 0
			tracker := txn.Tracker[int]{OnEnd: func(e *txn.Ending[int]) {
				for _, tx := range append(e.Subtransactions, &e.Transaction) {
					if status[tx.XID] != "in progress" && tx.First != 0 {
						t.Errorf("%d ends twice", tx.XID)
					}
					if status[tx.XID] = "aborted"; e.Outcome == txn.Committed {
						status[tx.XID], rows = "committed", rows+tx.Value
					}
				}
				if e.Outcome == txn.Lost {
					lost++
				}
			}}
			for _, r := range recordsFrom(t, s.WAL, start) {
				if r.XID != 0 && status[r.XID] == "" {
					status[r.XID] = "in progress"
				}
				tx, err := tracker.Add(r)
				check(t, err)
				if op := rmgr.OpOf(r); op == rmgr.OpHeapInsert || op == rmgr.OpHeapInsertInit {
					tx.Value++
				}
			}
			var claims []string
			for xid, claim := range status {
				claims = append(claims, fmt.Sprintf("(%d, '%s')", xid, claim))
			}
			if wrong := s.SQL("SELECT *, txid_status(xid) FROM (VALUES " + strings.Join(claims, ",") + ") c (xid, claim) WHERE claim IS DISTINCT FROM txid_status(xid)"); wrong != "" {
				t.Errorf("the tracker and the server differ on these:\n%s", wrong)
			}
			sameText(t, "the committed rows", fmt.Sprint(rows), s.SQL("SELECT count(*) FROM t"))
			if lost != 4 {
				t.Errorf("two crashes, each with an open savepoint, lost %d transactions", lost)
			}
		})
	}
}
