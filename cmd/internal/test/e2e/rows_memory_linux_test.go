package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var deletedRows = flag.Int("deleted-rows", 1_000_000, "how many rows TestMemoryOfAMassDelete deletes")

type lineCount int

func (c *lineCount) Write(p []byte) (int, error) {
	*c += lineCount(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func TestMemoryOfAMassDelete(t *testing.T) {
	const limitMB = 128
	skipUnderRace(t)
	t.Parallel()
	s := pgtest.Find(t, "18").Init(t, 16)
	s.Start("max_wal_size = 100GB", "wal_level = minimal", "max_wal_senders = 0")
	s.SQL(fmt.Sprintf("CREATE TABLE t AS SELECT i AS id, 'the row with the number ' || i AS v, now() AS at FROM generate_series(1, %d) i", *deletedRows), "CHECKPOINT")
	xid := s.SQL("BEGIN", "DELETE FROM t", "SELECT txid_current()", "COMMIT")
	s.Stop()
	for _, args := range [][]string{{"rows", "--format", "jsonl", "-j16"}, {"undo"}} {
		var lines lineCount
		cmd := walsiftCommand(append(args, s.WAL, "--pgdata", s.Data, "--xid", xid)...)
		cmd.Stdout = &lines
		mb, r := peakMB(t, cmd)
		t.Logf("%v takes %d MB for %d rows", args, mb, *deletedRows)
		if r.OK(t); mb >= limitMB || int(lines) < *deletedRows {
			t.Errorf("%v takes %d MB, and prints %d lines", args, mb, lines)
		}
	}
}
