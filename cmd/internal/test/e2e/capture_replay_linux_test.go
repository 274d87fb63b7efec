package e2e

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var captureFor = flag.Duration("capture-for", 12*time.Second, "how long TestCaptureAndReplay captures its server")

type capturedReplay struct {
	Writes     float64
	WriteBytes float64 `json:"write_bytes"`
	Readers    []struct {
		Reader      string
		WithoutRing replayCounts `json:"without_ring"`
		WithRing    replayCounts `json:"with_ring"`
		Measured    *replayCounts
	}
}

// streamedServer starts a server that syncs, with two logical walsenders and a physical
// one, and a pgbench that runs until the test ends.
func streamedServer(t *testing.T, major string) (*pgtest.Server, *pgtest.Session) {
	s := pgtest.Start(t, major, "wal_level = logical", "full_page_writes = off", "wal_buffers = 128kB")
	s.Run("pgbench", "--initialize", "--quiet")
	s.SQL("CREATE PUBLICATION nothing", "CHECKPOINT")
	s.Stop() // only now, as syncing the tables would take long
	s.Start("fsync = on", "track_wal_io_timing = on")
	db := s.Connect()
	for _, slot := range []string{"one", "two"} {
		db.SQL("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", slot)
		pgtest.Spawn(t, s.Command("pg_recvlogical", "--dbname=postgres", "--slot", slot, "--start", "--no-loop",
			"--file", os.DevNull, "--fsync-interval=0", "--option=proto_version=1", "--option=publication_names=nothing"))
	}
	pgtest.Spawn(t, s.Command("pg_receivewal", "--directory", pgtest.TempDir(t), "--no-sync", "--no-loop"))
	// The limit on latency drops what pgbench would otherwise make up in a burst after the machine has been busy.
	pgtest.Spawn(t, s.Command("pgbench", "--no-vacuum", "--client=2", "--rate=50", "--latency-limit=20", "--time=3600"))
	pgtest.WaitFor(t, "the load and the walsenders", func() bool {
		return db.SQL(`SELECT count(*) = 3 AND (SELECT count(*) FROM pgbench_history) > 75
			FROM pg_stat_replication WHERE state = 'streaming' AND pg_current_wal_flush_lsn() - sent_lsn < 20000`) == "t"
	})
	return s, db
}

// walsenderCounts reads each walsender's counters, by its PID.
func walsenderCounts(t *testing.T, db *pgtest.Session) map[int]replayCounts {
	counts := map[int]replayCounts{}
	for pid := range strings.FieldsSeq(db.SQL("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walsender'")) {
		var c replayCounts
		replayScan(t, db.SQL("SELECT reads, read_bytes FROM pg_stat_get_backend_io(%s) WHERE object = 'wal' AND context = 'normal'", pid), &c.Reads, &c.ReadBytes)
		n, err := strconv.Atoi(pid)
		check(t, err)
		counts[n] = c
	}
	return counts
}

func TestCaptureAndReplay(t *testing.T) {
	s, db := streamedServer(t, "18")
	c := startRelayedCapture(t, s, "--for", fmt.Sprint(captureFor.Milliseconds(), "ms"), "--scrub")
	// A walsender may report at any moment. So the test reads the counters just before the
	// capture does and just after, and what the capture saw lies between the two.
	around := func(nth int) (before, after map[int]replayCounts) {
		c.runTo(captureMoment{"pg_stat_get_backend_io", nth})
		before = walsenderCounts(t, db)
		c.runTo(captureMoment{"pg_get_wal_summarizer_state", nth})
		return before, walsenderCounts(t, db)
	}
	firstBefore, firstAfter := around(1)
	c.runTo(captureMoment{"fsync_time", 1})
	// This overruns the WAL buffers, so that the physical walsender too must read files.
	db.SQL("SELECT pg_logical_emit_message(true, 'x', repeat('x', 300000))")
	lastBefore, lastAfter := around(2)
	t.Log("\n" + c.finish().OK(t))
	file, err := capturefile.Read(c.out)
	check(t, err)
	answer := walsiftJSON[capturedReplay](t, 0, "replay", c.out, "--no-timings")
	if len(file.Readers) != 3 || len(answer.Readers) != 3 || file.Flushes == nil || file.FlushLatencyMicros == nil {
		t.Fatalf("captured %+v, and replayed %+v", file, answer)
	}

	for i, r := range file.Readers {
		replayed := answer.Readers[i]
		measured := replayCounts{float64(r.Measured.Reads), float64(r.Measured.ReadBytes)}
		if want := []string{"logical", "logical", "physical"}[i]; replayed.Reader != want || replayed.Measured == nil || *replayed.Measured != measured {
			t.Fatalf("reader %d: captured %+v, replayed %+v; want a %s one", i, r, replayed, want)
		}
		predicted, tolerance := replayed.WithoutRing, 0.02
		if r.Kind == capturefile.Physical {
			predicted, tolerance = replayed.WithRing, 0.05
		}
		for _, counter := range []struct {
			name string
			of   func(replayCounts) float64
		}{
			{"reads", func(c replayCounts) float64 { return c.Reads }},
			{"bytes", func(c replayCounts) float64 { return c.ReadBytes }},
		} {
			of := counter.of
			least, most := of(lastBefore[r.PID])-of(firstAfter[r.PID]), of(lastAfter[r.PID])-of(firstBefore[r.PID])
			got, wrongBy := of(measured), of(predicted)/of(measured)-1
			t.Logf("%s %s: the test counts %.0f to %.0f, measured %.0f, predicted %.0f (%+.1f%%)", r.Kind, counter.name, least, most, got, of(predicted), 100*wrongBy)
			if got == 0 || got < least*(1-tolerance) || got > most*(1+tolerance) {
				t.Errorf("the measurement is not within %.0f%% of the test's own", 100*tolerance)
			}
			if r.Kind == capturefile.Logical && math.Abs(wrongBy) > 0.25 {
				t.Error("the prediction is off by more than 25%")
			}
		}
	}
	t.Logf("writes: measured %d, predicted %.0f; their bytes: measured %d, predicted %.0f", *file.Writes, answer.Writes, *file.WriteBytes, answer.WriteBytes)
}

func TestCaptureOf17Replays(t *testing.T) {
	t.Parallel()
	s, db := streamedServer(t, "17")
	const syncs = "SELECT wal_sync FROM pg_stat_wal"
	var least int64
	out, file, _ := captureAround(t, s, func() {
		from, err := strconv.ParseInt(db.SQL(syncs), 10, 64)
		check(t, err)
		pgtest.WaitFor(t, "more flushes", func() bool {
			now, err := strconv.ParseInt(db.SQL(syncs), 10, 64)
			check(t, err)
			least = now - from
			return least >= 50
		})
	})
	if file.Flushes == nil || *file.Flushes < least || file.FlushLatencyMicros == nil || file.WriteBytes != nil {
		t.Errorf("got %+v, want at least %d flushes and their latency", file, least)
	}
	answer := walsiftJSON[capturedReplay](t, 0, "replay", out)
	if len(answer.Readers) != 3 {
		t.Fatalf("got %+v", answer)
	}
	for _, r := range answer.Readers {
		if r.Measured != nil || r.WithoutRing.Reads == 0 {
			t.Errorf("got %+v", r)
		}
	}
}
