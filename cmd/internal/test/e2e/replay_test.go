package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

type replayCounts struct {
	Reads     float64 `json:"reads"`
	ReadBytes float64 `json:"read_bytes"`
}

type replayAnswer struct {
	WALBytes float64 `json:"wal_bytes"`
	Records  struct {
		Total struct {
			Bytes float64 `json:"total_bytes"`
		}
	}
	Readers []struct {
		WithoutRing replayCounts `json:"without_ring"`
	}
}

// A stock server decodes pgbench's transactions, and its own counters judge the
// model of the logical walsender.
func TestReplayPredictsPgStatIO(t *testing.T) {
	s := pgtest.Start(t, "18", "wal_level = logical", "full_page_writes = off")
	s.Run("pgbench", "--initialize", "--quiet")
	s.SQL("CREATE PUBLICATION nothing", "CHECKPOINT")
	// Only now, as syncing the tables would take long; without it no fsync is counted.
	s.Stop()
	s.Start("fsync = on", "track_wal_io_timing = on")

	// A walsender that is short of CPU merges flushes. Sleeping, unlike --rate,
	// never catches up in a burst after the machine has been busy.
	script := filepath.Join(s.Dir, "paced.sql")
	tpcb := pgtest.Run(t, s.Command("pgbench", "--show-script=tpcb-like")).Stderr
	check(t, os.WriteFile(script, []byte(tpcb+"\\sleep 20 ms\n"), 0o644))

	s.SQL("SELECT pg_create_logical_replication_slot('replay', 'pgoutput')")
	restart := s.SQL("SELECT restart_lsn FROM pg_replication_slots")
	receiver := pgtest.Spawn(t, s.Command("pg_recvlogical", "--dbname=postgres", "--slot=replay", "--start", "--no-loop",
		"--file", os.DevNull, "--option=proto_version=1", "--option=publication_names=nothing"))
	sent := func(lsn string) func() bool {
		return func() bool { return s.SQL("SELECT sent_lsn >= '"+lsn+"' FROM pg_stat_replication") == "t" }
	}
	start := s.SQL("SELECT pg_current_wal_flush_lsn()")
	pgtest.WaitFor(t, "the walsender to start", sent(start))

	const fsyncs = "SELECT sum(fsyncs), sum(write_time + fsync_time) * 1000 FROM pg_stat_io WHERE object = 'wal' AND context = 'normal'"
	var before, flushes, timeBefore, microseconds float64
	replayScan(t, s.SQL(fsyncs), &before, &timeBefore)
	for range 2 { // the walsender skips the padding, which is most of this WAL
		s.Run("pgbench", "--no-vacuum", "--client=2", "--transactions=125", "--file", script)
		s.SQL("SELECT pg_switch_wal()")
	}
	end := s.SQL("SELECT pg_current_wal_flush_lsn()")
	pgtest.WaitFor(t, "the walsender to catch up", sent(end))

	// A process has reported its counters by the time that it leaves the view.
	check(t, receiver.Signal(os.Interrupt))
	pgtest.WaitFor(t, "the walsender and the clients to end", func() bool {
		return s.SQL("SELECT count(*) FROM pg_stat_activity WHERE application_name IN ('pg_recvlogical', 'pgbench')") == "0"
	})
	var measured replayCounts
	pgtest.WaitFor(t, "the walsender's counters", func() bool {
		replayScan(t, s.SQL("SELECT reads, read_bytes FROM pg_stat_io WHERE backend_type = 'walsender' AND object = 'wal' AND context = 'normal'"),
			&measured.Reads, &measured.ReadBytes)
		return measured.Reads > 0
	})
	replayScan(t, s.SQL(fsyncs), &flushes, &microseconds)
	flushes, microseconds = flushes-before, microseconds-timeBefore

	answer := walsiftJSON[replayAnswer](t, 0, "replay", s.WAL, "--reader=logical", "--start", start, "--end", end, "--reader-start", restart,
		fmt.Sprintf("--flushes=%.0f", flushes), fmt.Sprintf("--flush-latency=%.0fus", microseconds/flushes+1), "--no-timings")
	model := answer.Readers[0].WithoutRing
	t.Logf("%.0f bytes of WAL, %.0f flushes of %.0f us; measured %+v, model %+v", answer.WALBytes, flushes, microseconds/flushes, measured, model)
	if measured.ReadBytes < 3*answer.Records.Total.Bytes {
		t.Fatal("the walsender hardly read a page twice, so this run does not test the model")
	}
	if math.Abs(model.Reads/measured.Reads-1) > 0.15 || math.Abs(model.ReadBytes/measured.ReadBytes-1) > 0.15 {
		t.Error("the model is off by more than 15%")
	}
}

func replayScan(t *testing.T, row string, a, b *float64) {
	t.Helper()
	if _, err := fmt.Sscanf(row, "%f|%f", a, b); err != nil {
		t.Fatalf("%q: %v", row, err)
	}
}

func TestReplayRemovesItsFilesOnCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no signals")
	}
	temp := t.TempDir()
	// So many sizes keep it timing for seconds.
	var sizes []string
	for pages := 4; pages < 100; pages++ {
		sizes = append(sizes, fmt.Sprint(8*pages, "kB"))
	}
	cmd := walsiftCommand("replay", testdata+"/pgbench-18", "--reader=logical", "--read=pread,seek,mmap", "--wal-buffers", strings.Join(sizes, ","))
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	replay := pgtest.Spawn(t, cmd)
	pgtest.WaitFor(t, "a plain copy", func() bool {
		copies, _ := filepath.Glob(temp + "/*/*")
		return len(copies) > 0 || !replay.Running()
	})
	check(t, replay.Signal(os.Interrupt))
	if r := replay.Wait(); r.Exit == 0 || r.Stdout != "" {
		t.Errorf("after Ctrl-C: status %d and %d bytes of output", r.Exit, len(r.Stdout))
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// Each write method syncs once for each flush, by its own call and no other. The
// one further fsync is that of the zeroed file.
func TestReplaySyncsOnceForEachFlush(t *testing.T) {
	strace, wal := pgtest.Program(t, "strace"), filepath.Join(t.TempDir(), "wal")
	if r := pgtest.Run(t, walsiftCommand("gen", "--out", wal, "--workload=messages", "--clients=2", "--tps=240", "--duration=1s")); r.Exit != 0 {
		t.Fatal(r.Stderr)
	}
	for _, c := range []struct{ method, calls, flag string }{
		{"fdatasync", "pwrite64 fdatasync", ""},
		{"fsync", "pwrite64 fsync", ""},
		{"dsync", "pwrite64", "O_DSYNC"},
		{"direct", "pwrite64 fdatasync", "O_DIRECT"},
		{"mmap", "msync", ""},
	} {
		log := filepath.Join(t.TempDir(), "log")
		r := pgtest.Run(t, pgtest.Command(strace, "-f", "-o", log, "-e", "trace=openat,pwrite64,fsync,fdatasync,msync",
			binary, "replay", wal, "--reader=logical", "--no-timings", "--format=json", "--write", c.method))
		var report struct{ Flushes int }
		if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || r.Exit != 0 || report.Flushes < 100 {
			t.Fatalf("%s: %d flushes, status %d, %v\n%s", c.method, report.Flushes, r.Exit, err, r.Stderr)
		}
		text, err := os.ReadFile(log)
		check(t, err)

		want := map[string]int{"pwrite64": 0, "fsync": 1, "fdatasync": 0, "msync": 0}
		for call := range strings.FieldsSeq(c.calls) {
			want[call] += report.Flushes
		}
		for call, n := range want {
			if got := strings.Count(string(text), " "+call+"("); got != n {
				t.Errorf("%s: %d calls of %s for %d flushes, want %d", c.method, got, call, report.Flushes, n)
			}
		}
		var flag string
		if m := regexp.MustCompile(`walsift-write-.*\b(O_DSYNC|O_DIRECT)\b`).FindSubmatch(text); m != nil {
			flag = string(m[1])
		}
		if flag != c.flag {
			t.Errorf("%s: the file is opened with %q, want %q", c.method, flag, c.flag)
		}
	}
}
