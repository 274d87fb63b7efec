package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func TestDumpTakesTheServersPathOfARelation(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18", "allow_in_place_tablespaces = on")
	start := s.LSN()
	s.SQL("CREATE TABLESPACE other LOCATION ''", "CREATE ROLE somebody",
		"CREATE TABLE here AS SELECT 1", "CREATE TABLE there TABLESPACE other AS SELECT 1", "VACUUM here", "CHECKPOINT")
	input := []string{"-p", s.Data, "-s", start, "-e", s.LSN()}
	for _, tc := range []struct{ table, tablespace, suffix string }{
		{"here", "pg_default", ""}, {"here", "pg_default", "_vm"}, {"there", "other", ""}, {"pg_authid", "pg_global", ""},
	} {
		path := s.SQL("SELECT pg_relation_filepath('"+tc.table+"')") + tc.suffix
		oracle := []string{"-R", s.SQL("SELECT concat_ws('/', t.oid, CASE spcname WHEN 'pg_global' THEN 0 ELSE d.oid END, pg_relation_filenode('" + tc.table + "')) " +
			"FROM pg_tablespace t, pg_database d WHERE datname = current_database() AND spcname = '" + tc.tablespace + "'")}
		if tc.suffix != "" {
			oracle = append(oracle, "-F", tc.suffix[1:])
		}
		want := pgtest.Find(t, "18").Waldump(t, append(oracle, input...)...).OK(t)
		if want == "" {
			t.Errorf("%s has no records", path)
		}
		args := append([]string{"-R", path}, input...)
		sameText(t, path, walsift(t, append([]string{"dump"}, args...)...).OK(t), want)
		saysAll(t, pgtest.Run(t, pgtest.Command(waldumpLink, args...)), 1, "invalid relation specification")
	}
}

func TestDumpPointsOutSubtransactions(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"replica", "logical"} {
		s := pgtest.Start(t, "18", "wal_level = "+level, "max_prepared_transactions = 1")
		s.SQL("CREATE TABLE t (n int)", "CREATE TABLE tops (name text, xid xid8)")
		start := s.LSN()
		begin := func(name string) string {
			return "BEGIN; INSERT INTO tops VALUES ('" + name + "', pg_current_xact_id()); "
		}
		const savepoint = "SAVEPOINT a; INSERT INTO t VALUES (1); "
		s.SQL(begin("plain")+"COMMIT", begin("savepoint")+savepoint+"COMMIT", begin("prepared")+savepoint+"PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'", "CHECKPOINT")
		input := []string{"-p", s.Data, "-s", start, "-e", s.LSN()}
		for _, name := range []string{"plain", "savepoint", "prepared"} {
			xid := s.SQL("SELECT xid FROM tops WHERE name = '" + name + "'")
			for _, filter := range [][]string{{"-x", xid}, {"-x", xid, "-r", "Heap"}} {
				args := append(filter, input...)
				ours, link := walsift(t, append([]string{"dump"}, args...)...), pgtest.Run(t, pgtest.Command(waldumpLink, args...))
				sameText(t, name, ours.OK(t), pgtest.Find(t, "18").Waldump(t, args...).OK(t))
				want := "transaction " + xid + " has subtransactions, such as " + s.SQL("SELECT "+xid+" + 1") + ","
				if strings.Contains(ours.Stderr, want) != (name != "plain") || name == "plain" && ours.Stderr != "" || link.Stderr != "" {
					t.Errorf("%s, %s, %v: dump says %q, and the link %q", level, name, filter, ours.Stderr, link.Stderr)
				}
			}
		}
	}
}

// WAL that fits in the smallest page is sound whatever size its header gives.
func TestOtherPageSizesWithTheLinkAndBench(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1 << 10, 64 << 10} {
		wal := xlogtest.New(t, xloggen.Options{SegmentSize: 1 << 20}, xloggen.Commits(1))
		segment := filepath.Join(wal.Dir(t), wal.Segments[0])
		want := walsift(t, "dump", segment).OK(t)
		setPageSize(t, segment, size)

		link := pgtest.Run(t, pgtest.Command(waldumpLink, segment))
		sameText(t, "the link's output", link.Stdout, want)
		saysAll(t, link, 1, "invalid record length")
		walsift(t, "bench", segment, "--runs", "1").OK(t)
	}
}

func TestLinkDoesNotBelieveADamagedPageSize(t *testing.T) {
	t.Parallel()
	for _, size := range []int{4 << 10, 16 << 10} {
		wal := xlogtest.New(t, xloggen.Options{SegmentSize: 1 << 20}, xloggen.Commits(200))
		segment := filepath.Join(wal.Dir(t), wal.Segments[0])
		setPageSize(t, segment, size)
		got, want := pgtest.Run(t, pgtest.Command(waldumpLink, segment)), pgtest.Find(t, "18").Waldump(t, segment)
		sameText(t, "the link's answer", got.Stdout+got.Stderr, want.Stdout+want.Stderr)
	}
}

// setPageSize changes xlp_xlog_blcksz in a segment's first header.
func setPageSize(t *testing.T, segment string, size int) {
	t.Helper()
	data, err := os.ReadFile(segment)
	check(t, err)
	copy(data[36:], []byte{0, byte(size >> 8), byte(size >> 16), 0})
	check(t, os.WriteFile(segment, data, 0o644))
}
