package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// idle waits until a process has read some bytes, and then has nothing to do.
func idle(p *pgtest.Process, read int) {
	for calm := 0; calm < 5 && p.Running(); calm++ {
		if time.Sleep(20 * time.Millisecond); procNumber(p, "io", "rchar") < read || working(p) {
			calm = 0
		}
	}
}

// working reports whether any thread of the process runs, or waits for a core or the disk.
func working(p *pgtest.Process) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Pid))
	return slices.ContainsFunc(threads, func(path string) bool {
		status, _ := os.ReadFile(path) // the thread may be gone
		return bytes.Contains(status, []byte("State:\tR")) || bytes.Contains(status, []byte("State:\tD"))
	})
}

// TestDumpFollowInterrupted has both programs wait, at the end of WAL and at damage,
// until Ctrl-C.
func TestDumpFollowInterrupted(t *testing.T) {
	for _, name := range []string{"all-14", "all-15", "all-18"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pg := pgtest.Find(t, strconv.Itoa(captured(t, name).Major))
			s := examine(t, unpacked(t, name))
			atEnd := callf("-f -z -s %v", s.records[0].LSN)
			atDamage := atEnd
			atDamage.harm = s.flip("body", s.plain(t, s.start(2)).LSN+30, 1)
			for _, c := range []call{atEnd, atDamage} {
				var results [2]pgtest.Result
				for i, program := range []string{waldumpLink, pg.Path("pg_waldump")} {
					p := pgtest.Spawn(t, c.command(t, s, program))
					idle(p, 1<<20)
					check(t, p.Signal(os.Interrupt))
					results[i] = p.Wait()
				}
				got, want := results[0], results[1]
				if sameText(t, c.String(), got.Stdout, want.Stdout); got.Exit != want.Exit || got.Stderr != want.Stderr {
					t.Errorf("%v: exit status %d, %q; want %d, %q", c, got.Exit, got.Stderr, want.Exit, want.Stderr)
				}
			}
		})
	}
}

// TestDumpFollowLateFile has both programs give up on a file that does not come.
func TestDumpFollowLateFile(t *testing.T) {
	t.Parallel()
	pg := pgtest.Find(t, "18")
	s := examine(t, unpacked(t, "custom-18"))
	compareLive(t, pg, s, []call{callf("-f -s %v", s.last().Prev).waiting()})
}

// TestDumpSearchPath has both programs find the WAL under a data directory.
func TestDumpSearchPath(t *testing.T) {
	t.Parallel()
	pg := pgtest.Find(t, "18")
	s, home := examine(t, unpacked(t, "custom-18")), t.TempDir()
	check(t, os.CopyFS(filepath.Join(home, "data", "pg_wal"), os.DirFS(s.Dir)))
	first, from := s.FirstSegment, fmt.Sprint("-n1 -s ", s.records[5].LSN)
	s.FirstSegment, s.Dir = filepath.Join("data", "pg_wal", first), home
	calls := []call{callf("%s", from), callf("%s", first), callf("-p data %s", from), callf("-n1 -p data %s", first), callf("-n1 data/%s", first),
		callf("-n1 -p data elsewhere/%s", first), callf("-p . %s", from), callf("data"), callf("-p %s %s", s.FirstSegment, from)}
	for _, c := range calls {
		c.env = "PGDATA=data"
		calls = append(calls, c)
	}
	compareLive(t, pg, s, calls)
}
