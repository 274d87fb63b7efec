package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

type verifyReport struct {
	Records      int
	Start        string `json:"start_lsn"`
	End          string `json:"end_lsn"`
	RestorableTo string `json:"restorable_to_lsn"`
	Time         string `json:"restorable_to_time"`
	Problems     []struct {
		Kind, Message string
		XIDs          []xlog.XID
	}
}

func TestVerifySaysWhereRecoveryStops(t *testing.T) {
	pgtest.Program(t, "gzip")
	archive := pgtest.TempDir(t)
	primary := pgtest.Start(t, "18", "archive_mode = on", fmt.Sprintf("archive_command = 'cp %%p %s/%%f'", archive))
	base := primary.Backup("-Xnone")
	standby := primary.Standby()
	archiveTraffic(primary, 2)
	primary.Switch()
	// One record leads into the segment that will hold the switch.
	primary.SQL("SELECT pg_logical_emit_message(true, 'across', repeat('x', 1100000))")
	standby.CatchUp(primary)
	pgtest.WaitFor(t, "the archiver", func() bool {
		return primary.SQL("SELECT count(*) FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready'") == "0"
	})
	primary.Crash()
	standby.Promote()
	archiveTraffic(standby, 1)
	standby.Switch()
	standby.Stop()

	path := archivePath(t, archive)
	fork := 0
	for !strings.HasPrefix(filepath.Base(path[fork]), "00000002") {
		fork++
	}
	busy, forked := filepath.Base(path[fork-3]), filepath.Base(path[fork])
	const poke = `poke() { printf "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }; `
	for _, c := range []struct{ name, kind, harm string }{
		{"sound", "", "true"},
		{"a flipped byte", "damage", "poke " + busy + " 500000 damaged"},
		{"a zeroed page", "damage", "dd if=/dev/zero of=" + busy + " bs=8192 seek=9 count=1 conv=notrunc status=none"},
		{"a page of an unknown timeline", "damage", "poke " + busy + ` $((8192 * 9 + 4)) '\x09'`},
		{"a missing segment", "gap", "rm " + busy},
		{"a bad gzip trailer", "unreadable", "gzip " + busy + "; poke " + busy + ".gz $(($(wc -c <" + busy + ".gz) - 8)) bad"},
		{"the record across the switch", "damage", "poke " + forked + " 100 y"},
		{"no history", "history", "rm 00000002.history"},
	} {
		t.Run(c.name, func(t *testing.T) {
			damaged, restored := pgtest.TempDir(t), base.Init(t, 1)
			archiveShell(t, damaged, poke+`cp -p "$1"/* .; rm -r "$3"; cp -a "$2" "$3"; `+c.harm, archive, base.Data, restored.Data)
			pgtest.Own(t, damaged)
			said := walsiftJSON[verifyReport](t, min(len(c.kind), 1), "verify", damaged)
			if c.kind != "" && (len(said.Problems) != 1 || said.Problems[0].Kind != c.kind || said.RestorableTo == said.End) {
				t.Fatalf("want one problem of kind %s, got %+v", c.kind, said)
			}
			// A server that prefetches refuses a page's timeline before it replays up to that page.
			restored.Recover("recovery_prefetch = off", fmt.Sprintf("restore_command = 'cp %[1]s/%%f %%p || gzip -dc %[1]s/%%f.gz >%%p'", damaged))
			got := restored.SQL(`SELECT pg_last_wal_replay_lsn(), to_char(pg_last_xact_replay_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`)
			if want := said.RestorableTo + "|" + said.Time; got != want {
				t.Errorf("the server stopped at %s, and verify said %s\n%+v\n%s", got, want, said, restored.Log())
			}
		})
	}
}

// A restart ends every open transaction but the prepared ones.
func TestVerifyRemembersPreparedTransactions(t *testing.T) {
	for _, restart := range []string{"stop", "crash", "promote"} {
		t.Run(restart, func(t *testing.T) {
			s := pgtest.Start(t, "18")
			s.SQL("CREATE TABLE t (n int)")
			server := s
			if restart == "promote" {
				server = s.Standby()
			}
			want := s.SQL("BEGIN", "INSERT INTO t VALUES (1) RETURNING xmin", "SAVEPOINT a", "INSERT INTO t VALUES (2) RETURNING xmin", "PREPARE TRANSACTION 'p'")
			s.SQL("INSERT INTO t VALUES (3)")
			switch restart {
			case "stop":
				s.Stop()
				s.Start()
			case "crash":
				s.Crash()
				s.Start()
			case "promote":
				server.CatchUp(s)
				server.Promote()
			}
			server.SQL("SELECT pg_logical_emit_message(true, 'before', repeat('x', 20000))")
			at := lsnOf(t, server.SQL("SELECT pg_current_wal_insert_lsn()", "COMMIT PREPARED 'p'"))
			server.SQL("INSERT INTO t SELECT generate_series(1, 1000)")
			server.Stop()

			format := xlog.Format{SegmentSize: xlog.MinSegmentSize, PageSize: xlog.DefaultPageSize}
			copies, err := filepath.Glob(filepath.Join(server.WAL, "????????"+format.SegmentName(1, at).String()[8:]))
			check(t, err)
			segment, err := os.ReadFile(copies[len(copies)-1])
			check(t, err)
			clear(segment[format.PageStart(at)-format.SegmentStart(at):][:format.PageSize])
			check(t, os.WriteFile(copies[len(copies)-1], segment, 0o600))

			touched := walsiftJSON[verifyReport](t, 1, "verify", server.WAL).Problems[0].XIDs
			sameText(t, "the oldest transactions touched", fmt.Sprint(touched[0], "\n", touched[1]), want)
		})
	}
}

func TestVerifyCommand(t *testing.T) {
	c := unpacked(t, "diverged-18")
	text := walsift(t, "verify", c.Dir).OK(t)
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if last := lines[len(lines)-1]; !strings.Contains(last, "restorable from "+c.StartLSN+" to "+c.EndLSN+" (time ") || !strings.HasSuffix(last, "via timelines 1, 2.") {
		t.Errorf("the last line is %q", last)
	}
	if got := walsiftJSON[verifyReport](t, 1, "verify", c.Dir, "--end", "1/0"); got.Problems[0].Kind != "gap" {
		t.Errorf("WAL that stops before --end: %+v", got)
	}

	// A segment is missing from a directory with a hostile name.
	dir := filepath.Join(t.TempDir(), "=<b>&")
	check(t, os.Rename(c.Dir, dir))
	name, _ := xlog.ParseSegmentName(c.FirstSegment)
	name.Number++
	check(t, os.Remove(filepath.Join(dir, name.String())))
	for format, want := range map[string]string{"text": "gap: " + name.String(), "json": `"kind": "gap"`, "csv": "problem,gap,", "html": "&lt;b&gt;&amp;"} {
		if r := walsift(t, "verify", dir, "--format", format); r.Exit != 1 || !strings.Contains(r.Stdout, want) || r.Stderr != "" {
			t.Errorf("%s: exit status %d, want 1 and %q:\n%s%s", format, r.Exit, want, r.Stdout, r.Stderr)
		}
	}
	if r := walsift(t, "verify", t.TempDir()); r.Exit != 2 || r.Stdout != "" {
		t.Errorf("an empty directory: exit status %d, %q", r.Exit, r.Stdout)
	}
}
