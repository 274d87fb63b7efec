package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

const captureSlots = "SELECT count(*) FROM pg_replication_slots WHERE temporary"

// captureWork writes some 6 MB of WAL with the word "private" all over it, and flushes it.
func captureWork(db *pgtest.Session) {
	db.SQL("CREATE TABLE IF NOT EXISTS notes (body text)")
	db.SQL("INSERT INTO notes SELECT repeat('private ', 120) FROM generate_series(1, 6000)")
}

// captureAround captures whatever work does, and no more.
func captureAround(t *testing.T, s *pgtest.Server, work func(), args ...string) (string, *capturefile.Capture, pgtest.Result) {
	t.Helper()
	c := startRelayedCapture(t, s, append(args, "--for=1ms")...)
	c.runTo(beforeLastSample)
	work()
	r := c.finish()
	r.OK(t)
	file, err := capturefile.Read(c.out)
	check(t, err)
	return c.out, file, r
}

// sameAsServersWAL has pg_waldump compare a capture with the server's own files.
func sameAsServersWAL(t *testing.T, s *pgtest.Server, out string, file *capturefile.Capture, timeline string) {
	t.Helper()
	bounds := []string{"-t", timeline, "-s", file.Start.String(), "-e", file.End.String()}
	want := s.Waldump(t, append(bounds, "-p", s.WAL)...).OK(t)
	sameText(t, "the captured WAL", s.Waldump(t, append(bounds, "-p", out)...).OK(t), want)
	sameText(t, "all of the captured WAL", walsift(t, "dump", out).OK(t), want)
}

func TestCaptureOfEachMajor(t *testing.T) {
	for _, major := range []string{"13", "14", "18"} {
		t.Run(major, func(t *testing.T) {
			t.Parallel()
			s := pgtest.Start(t, major, "wal_buffers = 2MB", "wal_writer_delay = 1s", "wal_writer_flush_after = 0", "synchronous_commit = local")
			db := s.Connect()
			var end string
			out, file, r := captureAround(t, s, func() {
				captureWork(db)
				end = db.SQL("SELECT pg_current_wal_flush_lsn()")
			}, "--format=json")
			sameAsServersWAL(t, s, out, file, "1")
			if db.SQL("SELECT '%v' >= '%s'::pg_lsn", file.End, end) != "t" || db.SQL(captureSlots) != "0" {
				t.Errorf("the capture ends at %v, before %s, or has left its slot", file.End, end)
			}
			want := capturefile.Settings{
				WALBuffers: 2 << 20, WALWriterDelayMs: 1000, SynchronousCommit: "local", WALSyncMethod: "fdatasync",
				WALLevel: "replica", WALSegmentSize: 1 << 20, WALBlockSize: 8192,
			}
			if file.Settings != want || file.Major() != s.Major || !strings.HasPrefix(file.ServerVersion, major+".") {
				t.Errorf("got %+v, want the settings %+v", file, want)
			}
			if (file.Flushes != nil) != (s.Major >= 14) || (file.WriteBytes != nil) != (s.Major >= 18) || file.FlushLatencyMicros != nil {
				t.Errorf("the wrong counters are known: %s", r.Stdout)
			}
			var printed capturefile.Capture
			check(t, json.Unmarshal([]byte(r.Stdout), &printed))
			if printed.End != file.End || printed.Version != 1 || !strings.Contains(r.Stderr, "the files hold row data") {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestCaptureSucceeds(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18", "wal_keep_size = 0", "min_wal_size = 2MB")
	db := s.Connect()

	t.Run("scrubbed, and read by every command", func(t *testing.T) {
		receiver := pgtest.Spawn(t, s.Command("pg_receivewal", "-D", pgtest.TempDir(t), "--no-sync", "--no-loop", "-d", "application_name=private"))
		defer receiver.Wait()
		defer func() { _ = receiver.Kill() }()
		pgtest.Poll(t, "the walsender", func() bool { return db.SQL("SELECT state FROM pg_stat_replication") == "streaming" })
		out, file, r := captureAround(t, s, func() { captureWork(db) }, "--scrub", "-d", "dbname=postgres replication=database")
		if len(file.Readers) != 1 || !file.Scrubbed || strings.Contains(r.Stdout+r.Stderr, "private") {
			t.Errorf("got %+v and %+v", file, r)
		}
		files, err := filepath.Glob(filepath.Join(out, "*"))
		check(t, err)
		for _, path := range files {
			data, err := os.ReadFile(path)
			check(t, err)
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(string(data), "private") {
				t.Errorf("%s is open to others, or holds user data", path)
			}
		}
		for _, command := range []string{
			"dump -n1", "dump --format=jsonl -n1", "stats", "verify", "find", "names", "bench --runs=1 --read=pread --block-size=1MB",
			"slice --scrub --out=" + filepath.Join(t.TempDir(), "slice"),
		} {
			if r := walsift(t, append(strings.Fields(command), out)...); r.Exit != 0 || strings.Contains(r.Stdout+r.Stderr, capturefile.Name) {
				t.Errorf("%s: %+v", command, r)
			}
		}
	})

	t.Run("the slot keeps the WAL", func(t *testing.T) {
		out, file, _ := captureAround(t, s, func() {
			for range 3 {
				captureWork(db)
				db.SQL("CHECKPOINT")
			}
			db.SQL("SELECT pg_switch_wal()")
		})
		sameAsServersWAL(t, s, out, file, "1")
	})

	t.Run("readers come and go, and counters are reset", func(t *testing.T) {
		receive := func() *pgtest.Process {
			p := pgtest.Spawn(t, s.Command("pg_receivewal", "-D", pgtest.TempDir(t), "--no-sync", "--no-loop"))
			pgtest.Poll(t, "the walsender", func() bool { return db.SQL("SELECT state FROM pg_stat_replication") == "streaming" })
			return p
		}
		end := func(p *pgtest.Process) {
			check(t, p.Kill())
			pgtest.Poll(t, "the walsender's end", func() bool {
				return db.SQL("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender'") == "0"
			})
		}
		pgtest.Poll(t, "no walsender", func() bool { return db.SQL("SELECT count(*) FROM pg_stat_replication") == "0" })
		receiver := receive()
		_, file, r := captureAround(t, s, func() {
			check(t, receiver.Signal(syscall.SIGSTOP)) // so that its WAL leaves the buffers before it is read
			captureWork(db)
			check(t, receiver.Signal(syscall.SIGCONT))
			pgtest.Poll(t, "the walsender", func() bool {
				return db.SQL("SELECT sent_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication") == "t"
			})
			end(receiver)
			receiver = receive()
		})
		end(receiver)
		saysAll(t, r, 0, "ended during the capture", "began during the capture", `by processes of type "walsender"`)
		if len(file.Readers) != 0 {
			t.Errorf("got the readers %+v", file.Readers)
		}

		_, file, r = captureAround(t, s, func() {
			captureWork(db)
			db.SQL("SELECT pg_stat_reset_shared('io')")
		})
		if saysAll(t, r, 0, "statistics were reset"); file.Flushes != nil {
			t.Errorf("%d flushes were counted across a reset", *file.Flushes)
		}
	})

	t.Run("flat memory", func(t *testing.T) {
		skipUnderRace(t)
		c := startRelayedCapture(t, s, "--for=1ms", "--scrub")
		c.runTo(beforeLastSample)
		db.SQL("SELECT pg_logical_emit_message(true, 'x', repeat('x', 100000)) FROM generate_series(1, %d)", 15*memoryLimitMB)
		c.runTo(beforeDrop)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Pid))
		check(t, err)
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kB int
		if _, err := fmt.Sscan(peak, &kB); err != nil || kB>>10 > memoryLimitMB {
			t.Errorf("%d MB, %v", kB>>10, err)
		}
		c.finish().OK(t)
	})

	t.Run("progress, in a wait that outlasts the server's timeout", func(t *testing.T) {
		r := onTerminal(t, "capture", "--for=4s", "--out", t.TempDir(), "-d", "user=postgres options=--idle_session_timeout=3s host="+s.Dir)
		if !strings.Contains(r.Stderr, "walsift: watching the server, ") || r.Exit != 0 && !strings.Contains(r.Stderr, "flushed no WAL") {
			t.Errorf("got %+v", r)
		}
	})
}

func TestCaptureOfStandbyAndAfterPromotion(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18").Standby("summarize_wal = on")
	cmd, out := captureCommand(t, s.Dir, "--for=1h")
	r := pgtest.Run(t, cmd)
	saysAll(t, r, 2, "the server is a standby")
	noCaptureLeft(t, r, out)

	s.Promote()
	db := s.Connect()
	pgtest.Poll(t, "the summarizer", func() bool { return db.SQL("SELECT summarizer_pid FROM pg_get_wal_summarizer_state()") != "" })
	out, file, _ := captureAround(t, s, func() { captureWork(db) })
	sameAsServersWAL(t, s, out, file, "2")
	if len(file.Readers) != 1 || file.Readers[0].Kind != capturefile.Summarizer || file.Readers[0].Measured == nil {
		t.Errorf("got the readers %+v", file.Readers)
	}
}

func TestCaptureFailures(t *testing.T) {
	t.Parallel()
	s := pgtest.Find(t, "18").Init(t, 1)
	s.WriteFile("pg_hba.conf", "local all lab scram-sha-256\nlocal all all trust\n")
	s.Start("max_replication_slots = 2", "summarize_wal = on")
	db := s.Connect()
	noSlotSoon := func(t *testing.T) {
		pgtest.Poll(t, "the slot to go", func() bool { return db.SQL(captureSlots) == "0" })
	}
	// runTo starts a capture, has the server work, and holds the capture at a moment.
	runTo := func(t *testing.T, m captureMoment, args ...string) *relayedCapture {
		length := "--for=1ms"
		if m == beforeSlot {
			length = "--for=1h"
		}
		c := startRelayedCapture(t, s, append(args, length)...)
		if m == beforeCopy || m == midCopy {
			c.runTo(beforeLastSample)
			captureWork(db)
		}
		c.runTo(m)
		return c
	}
	startWaiting := func(t *testing.T) (p *pgtest.Process, out string) {
		cmd, out := captureCommand(t, s.Dir, "--for=1h")
		p = pgtest.Spawn(t, cmd)
		pgtest.Poll(t, "the capture to wait", func() bool {
			return db.SQL(`SELECT count(*) FROM pg_stat_activity JOIN pg_replication_slots ON pid = active_pid
				WHERE state = 'idle' AND query LIKE '%%fsync_time%%'`) == "1"
		})
		return p, out
	}

	t.Run("privileges", func(t *testing.T) {
		const password = "hunter2"
		db.SQL("CREATE ROLE lab LOGIN PASSWORD '%s'", password)
		needs := []any{"REPLICATION", "pg_read_all_stats", "pg_read_binary_file"}
		for len(needs) > 0 {
			cmd, out := captureCommand(t, s.Dir, "--for=1h", "-d", "user=lab")
			cmd.Env = append(cmd.Env, "PGPASSWORD="+password)
			r := pgtest.Run(t, cmd)
			saysAll(t, r, 2, needs...)
			noCaptureLeft(t, r, out)
			_, grants, _ := strings.Cut(strings.TrimSpace(r.Stderr), "with: ")
			if strings.Count(grants, ";") != len(needs) {
				t.Fatalf("%v are missing, but it says: %s", needs, r.Stderr)
			}
			db.SQL("%s", strings.Split(grants, ";")[0])
			needs = needs[1:]
		}

		// What it asked for is enough.
		passfile := filepath.Join(t.TempDir(), "pgpass")
		check(t, os.WriteFile(passfile, []byte("*:*:*:lab:"+password+"\r\n"), 0o600))
		for _, conninfo := range []string{"user=lab passfile=" + passfile, "postgresql://lab:" + password + "@/postgres"} {
			out, _, r := captureAround(t, s, func() { db.SQL("SELECT pg_logical_emit_message(true, 'x', 'x')") }, "-d", conninfo, "--format=html")
			stored, err := os.ReadFile(filepath.Join(out, capturefile.Name))
			check(t, err)
			if strings.Contains(r.Stdout+r.Stderr+string(stored), password) {
				t.Errorf("%s: the password is shown", conninfo)
			}
		}
	})

	t.Run("no password is shown", func(t *testing.T) {
		for _, c := range []struct {
			want string
			args []string
		}{
			{"password authentication failed", []string{"-d", "user=lab password=sEcReT"}},
			{"password authentication failed", []string{"-d", "postgres://lab:sEcReT@/postgres"}},
			{"does not exist", []string{"-d", "dbname=nowhere password=sEcReT"}},
			{"no such file", []string{"-d", "port=1 password=sEcReT"}},
			{"is not shown", []string{"-d", "password = sEcReT port=x"}},
			{"is not shown", []string{"-d", "password=two sEcReT"}},
			{"is not shown", []string{"-d", "password='sEcReT"}},
			{"is not shown", []string{"-d", "user= password=sEcReT"}},
			{"is not shown", []string{"-d", "postgres://lab:sEcReT%zz@/postgres"}},
			{"is not shown", []string{"-d", "postgress://lab:sEcReT@/postgres"}},
			{"takes no operands", []string{"-d", "user=lab", "password=sEcReT"}},
			{"there is no --password", []string{"--password=sEcReT"}},
			{"there is no --password", []string{"--password", "sEcReT"}},
		} {
			cmd, out := captureCommand(t, s.Dir, append(c.args, "--for=1h")...)
			r := pgtest.Run(t, cmd)
			saysAll(t, r, 2, c.want)
			noCaptureLeft(t, r, out)
			if strings.Contains(r.Stderr, "sEcReT") {
				t.Errorf("%v: %s", c.args, r.Stderr)
			}
		}
	})

	t.Run("Ctrl-C", func(t *testing.T) {
		interrupted := func(r pgtest.Result, out string) {
			t.Helper()
			saysAll(t, r, -1, "interrupted, and no files were written")
			noCaptureLeft(t, r, out)
		}
		p, out := startWaiting(t)
		check(t, p.Signal(os.Interrupt))
		interrupted(p.Wait(), out)
		noSlotSoon(t)
		for _, m := range []captureMoment{beforeSlot, beforeCopy, midCopy} {
			c := runTo(t, m)
			check(t, c.Signal(os.Interrupt))
			time.Sleep(200 * time.Millisecond) // for the signal to arrive
			c.runTo(beforeDrop)                // it does not leave that to the server, which would do it a moment later
			interrupted(c.finish(), c.out)
			noSlotSoon(t)
		}

		c := runTo(t, midCopy) // the server now seems to hang
		check(t, c.Signal(os.Interrupt))
		interrupted(c.Wait(), c.out)
		c.cut()
		noSlotSoon(t)
	})

	t.Run("killed", func(t *testing.T) {
		p, _ := startWaiting(t)
		check(t, p.Kill())
		noSlotSoon(t)
	})

	t.Run("lost connection", func(t *testing.T) {
		p, out := startWaiting(t)
		db.SQL("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
		r := p.Wait()
		saysAll(t, r, 2, "the connection to the server was lost", "administrator command")
		noCaptureLeft(t, r, out)
		noSlotSoon(t)
		for _, m := range []captureMoment{beforeFirstSample, beforeLastSample, beforeCopy, midCopy} {
			c := runTo(t, m)
			c.cut()
			r := c.Wait()
			saysAll(t, r, 2, "the connection to the server was lost")
			noCaptureLeft(t, r, c.out)
			noSlotSoon(t)
		}
	})

	t.Run("a failed query", func(t *testing.T) {
		c := runTo(t, midCopy, "-d", "user=lab password=hunter2")
		db.SQL("REVOKE EXECUTE ON FUNCTION pg_read_binary_file(text, bigint, bigint) FROM lab")
		r := c.finish()
		saysAll(t, r, 2, "copying the WAL from", "permission denied for function")
		noCaptureLeft(t, r, c.out)
		noSlotSoon(t)
	})

	t.Run("no free slot", func(t *testing.T) {
		for i := range 2 {
			db.SQL("SELECT pg_create_physical_replication_slot('s%d')", i)
		}
		cmd, out := captureCommand(t, s.Dir, "--for=1h")
		r := pgtest.Run(t, cmd)
		saysAll(t, r, 2, "creating a temporary replication slot", "max_replication_slots")
		noCaptureLeft(t, r, out)
	})

	t.Run("usage", func(t *testing.T) {
		for args, want := range map[string]string{
			"":                         "--for is required",
			"--for=0":                  "above 0",
			"--for=30":                 "--for",
			"--for=1h --out=":          "--out is required",
			"--for=1h --out=" + s.Data: "not empty",
			"--for=1h -d port=x":       "invalid port",
		} {
			cmd, out := captureCommand(t, s.Dir, strings.Fields(args)...)
			r := pgtest.Run(t, cmd)
			saysAll(t, r, 2, want)
			noCaptureLeft(t, r, out)
		}
	})
}

func TestCaptureOfIdleServer(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18", "bgwriter_delay = 10s", "wal_writer_delay = 10s")
	// Even an idle server logs a record now and then, but not during each of these.
	var r pgtest.Result
	var out string
	pgtest.Poll(t, "a capture with no WAL", func() bool {
		cmd, dir := captureCommand(t, s.Dir, "--for=1ms")
		r, out = pgtest.Run(t, cmd), dir
		return r.Exit != 0
	})
	saysAll(t, r, 2, "flushed no WAL")
	noCaptureLeft(t, r, out)
}
