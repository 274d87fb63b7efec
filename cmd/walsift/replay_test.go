package main

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// replayJSON spells out the keys that scripts rely on.
type replayJSON struct {
	WALBytes     int64 `json:"wal_bytes"`
	Flushes      int64
	Sweeps       int64
	Assumptions  []string
	Warnings     []string
	Conclusions  []string
	Records      struct{ Total struct{ Records int64 } }
	Writes       int64
	WriteBytes   int64 `json:"write_bytes"`
	Readers      []replayEntryJSON
	ApplyWorker  *replayEntryJSON `json:"apply_worker"`
	WriteTimings []struct {
		Write          string
		Flushes, Bytes int64
		Seconds        float64
		Latency        struct{ P50, P99, Max float64 } `json:"latency_us"`
	} `json:"write_timings"`
	Capture map[string]any
	NVWAL   map[string]int64
}

type replayEntryJSON struct {
	Reader      string
	WALBuffers  int64 `json:"wal_buffers"`
	Workers     int
	Slots       string
	MaxLagBytes int64          `json:"max_lag_bytes"`
	Without     map[string]any `json:"without_ring"`
	With        map[string]any `json:"with_ring"`
	Timings     []struct {
		Read, Cache   string
		Without       float64 `json:"seconds_without_ring"`
		With          float64 `json:"seconds_with_ring"`
		DeviceWithout *int64  `json:"device_bytes_without_ring"`
		DeviceWith    *int64  `json:"device_bytes_with_ring"`
	}
	PID         int
	Measured    map[string]int64
	CompareWith string `json:"compare_with"`
}

func replayReport(t *testing.T, status int, args ...string) (r replayJSON) {
	t.Helper()
	got := runWalsift(t, slices.Concat([]string{"replay", "--format=json"}, args)...)
	if err := json.Unmarshal([]byte(got.stdout), &r); err != nil || got.status != status {
		t.Fatalf("replay %q: status %d, %v\n%s", args, got.status, err, got.stderr)
	}
	return r
}

func mentions(sentences []string, text string) bool {
	return strings.Contains(strings.Join(sentences, "\n"), text)
}

// replayLoad is 4.4 MB of WAL, over two and a half seconds.
func replayLoad(t *testing.T, damage ...xloggen.Damage) string {
	load := xloggen.Load{Workload: xloggen.Messages, TPS: 4000, Duration: 2500 * time.Millisecond}
	return xlogtest.New(t, xloggen.Options{Damage: damage}, load.Run).Dir(t)
}

func TestReplayTimesCopiesOfCompressedWAL(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	r := replayReport(t, 0, "../../testdata/pgbench-18", "--read", "pread,mmap")
	if len(r.Readers) != 4 || r.Records.Total.Records == 0 || r.NVWAL != nil {
		t.Fatalf("got %+v", r)
	}
	for _, e := range r.Readers {
		if len(e.Timings) != 2 || e.Timings[1].Read != "mmap" || e.Without["hits"] != 0.0 || e.With["hits"] == 0.0 || e.MaxLagBytes == 0 {
			t.Errorf("got %+v", e)
		}
		if m := e.Timings[0]; runtime.GOOS != "windows" && (m.Without <= 0 || m.With <= 0) { // whose clock is coarse
			t.Errorf("%s took no time: %+v", e.Reader, m)
		}
	}
	if !mentions(r.Assumptions, "1ms is assumed") || !mentions(r.Assumptions, "temporary plain copies") {
		t.Errorf("assumptions: %q", r.Assumptions)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReplayCurve(t *testing.T) {
	dir := replayLoad(t)
	r := replayReport(t, 0, dir, "--reader=summarizer", "--wal-buffers=16MB,64kB,4MB", "--no-sweep", "--no-timings")
	if len(r.Readers) != 3 || r.Readers[1].WALBuffers != 64<<10 || r.Sweeps != 0 || len(r.Warnings) != 0 {
		t.Fatalf("got %+v", r)
	}
	if !mentions(r.Conclusions, "stops helping at 4MB") {
		t.Errorf("conclusions: %q", r.Conclusions)
	}
	// The curve alone does not show what lies beyond its last size.
	for sizes, want := range map[string]string{"64kB,16MB": "stops helping at 16MB", "64kB,72kB": "still helps at 72kB"} {
		r := replayReport(t, 0, dir, "--reader=summarizer", "--wal-buffers", sizes, "--no-sweep", "--no-timings")
		if !mentions(r.Conclusions, want) {
			t.Errorf("with %s: %q", sizes, r.Conclusions)
		}
	}
}

func TestReplayNonVolatileRing(t *testing.T) {
	dir, temp := replayLoad(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	stock := replayReport(t, 0, dir, "--reader=logical", "--flushes=2000", "--no-timings")
	for _, c := range []struct {
		args                     []string
		written, never, smallest int64
	}{
		{[]string{"--nvwal=1GB"}, 0, 4, 5 << 20},
		{[]string{"--nvwal=2MB"}, 3, 1, 5 << 20},
		{[]string{"--nvwal=1GB", "--archive-mode=on"}, 4, 0, 2 << 20},
	} {
		r := replayReport(t, 0, append(c.args, dir, "--reader=logical", "--flushes=2000")...)
		n := r.NVWAL
		if n["segments_written"] != c.written || n["segments_never_written"] != c.never || n["smallest_size"] != c.smallest || len(r.Readers[0].Timings) != 1 {
			t.Errorf("%q: got %v", c.args, n)
		}
		if n["bytes_written"] != c.written<<20 || n["bytes_saved"] != stock.WriteBytes-c.written<<20 || r.Writes != stock.Flushes {
			t.Errorf("%q: got %v and %d writes, against a stock server's %d of %d bytes", c.args, n, r.Writes, stock.Flushes, stock.WriteBytes)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReplayTableSynchronisation(t *testing.T) {
	r := replayReport(t, 0, replayLoad(t), "--readers=2,16", "--slots=reused", "--tables=100")
	if len(r.Readers) != 2 || r.Readers[1].Workers != 16 || r.Readers[1].Slots != "reused" || r.Readers[0].With["describes"] != "what-if, approximate" {
		t.Fatalf("got %+v", r.Readers)
	}
	if a := r.ApplyWorker; a == nil || a.Reader != "logical" || a.Without["describes"] != "stock" || len(a.Timings) != 1 {
		t.Errorf("the apply worker is %+v", a)
	}
	if !mentions(r.Warnings, "with 2 workers") || mentions(r.Warnings, "with 16 workers") {
		t.Errorf("only two workers should run out of WAL: %q", r.Warnings)
	}
}

func TestReplayWarnings(t *testing.T) {
	dir := replayLoad(t)
	for want, args := range map[string][]string{
		"Fewer than ten sweeps":    {"--end=0/1100000"},
		"less than one round":      {"--end=0/1000400"},
		"Give --flush-latency":     {"--flushes=10000"},
		"not the 5,000 given":      {"--flushes=5000", "--flush-latency=10ms"},
		"--cache has no effect":    {"--cache=cold", "--no-timings"},
		"Nothing was timed":        {"--reader-start=0/E00000"},
		"--scans has no effect":    {"--scans=5", "--reader=logical"},
		"has no effect with --nvw": {"--nvwal=8MB", "--wal-buffers=1MB"},
	} {
		if r := replayReport(t, 0, append(args, dir)...); !mentions(r.Warnings, want) {
			t.Errorf("%q: warnings %q, want %q", args, r.Warnings, want)
		}
	}
	if r := replayReport(t, 0, dir, "--flushes=400", "--flush-latency=10ms", "--no-timings"); r.Flushes > 300 || mentions(r.Warnings, "given") {
		t.Errorf("%d flushes are within a factor of two of 400: %q", r.Flushes, r.Warnings)
	}
}

func TestReplayReportsTheWALBeforeDamage(t *testing.T) {
	r := replayReport(t, statusDamage, replayLoad(t, xloggen.Damage{Kind: xloggen.ZeroedPage, LSN: 0x1280000}))
	if r.WALBytes > 0x280000 || r.WALBytes < 0x27F000 || !mentions(r.Warnings, "only the WAL before") {
		t.Errorf("%d bytes; %q", r.WALBytes, r.Warnings)
	}
}

func TestReplayOfWALWithoutCommits(t *testing.T) {
	dir := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) { g.PadTo(g.Position() + xlog.LSN(100<<10)) }).Dir(t)
	if got := runWalsift(t, "replay", dir); got.status != statusTrouble || !strings.Contains(got.stderr, "--wal-rate") {
		t.Errorf("got %+v", got)
	}
	if r := replayReport(t, 0, dir, "--wal-rate=1MB"); r.Flushes == 0 {
		t.Errorf("got %+v", r)
	}
	if r := replayReport(t, 0, dir, "--readers=2", "--tables=6"); r.Flushes == 0 || r.Readers[0].Without["reads"] == 0.0 {
		t.Errorf("table synchronisation: got %+v", r)
	}
}

func TestReplayFormats(t *testing.T) {
	dir := replayLoad(t)
	rows, err := csv.NewReader(strings.NewReader(runWalsift(t, "replay", dir, "--format=csv", "--read=pread,seek").stdout)).ReadAll()
	if err != nil || len(rows) != 1+4*2 || rows[0][0] != "reader" || rows[8][0] != "summarizer" {
		t.Errorf("CSV: %q, %v", rows, err)
	}
	for format, want := range map[string]string{"text": "what-if", "html": "<svg"} {
		if got := runWalsift(t, "replay", dir, "--format", format); got.status != 0 || !strings.Contains(got.stdout, want) || !strings.Contains(got.stdout, "Transaction/COMMIT") {
			t.Errorf("%s: got %+v", format, got)
		}
	}
}

func TestReplayBadUsage(t *testing.T) {
	dir := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(50)).Dir(t)
	for args, want := range map[string]string{
		"--reader standby":                     "not physical, logical",
		"--readers logical":                    "go with --reader",
		"--readers 0":                          "--readers",
		"--readers 2 --reader local":           "leave out --reader",
		"--readers 2 --reader-start 0/1000000": "leave out --reader-start",
		"--slots reused":                       "needs --readers",
		"--archive-mode on":                    "needs --nvwal",
		"--scans 5 --scan-interval 1s":         "not both",
		"--write fsync,aio":                    "not fdatasync, fsync",
		"--write-dir .":                        "needs --write",
		"--write fsync --write-dir missing":    "not a directory",
		"--cache tepid":                        "warm or cold",
		"--pause 2s":                           "OFFSET+LENGTH",
		"--wal-buffers 20kB":                   "8 kB pages",
		"--wal-buffers 0":                      "--wal-buffers",
		"--nvwal 1500kB":                       "1 MB segments",
		"--flush-latency 5":                    "--flush-latency",
		"--reader-start 1/0":                   "nothing to read",
		"--read pread,aio":                     "--read",
		"--start 0/1000030 --end 0/1000038":    "no record",
	} {
		got := runWalsift(t, append([]string{"replay", dir}, strings.Fields(args)...)...)
		if got.status != statusTrouble || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
}

func TestReplayWithAColdCache(t *testing.T) {
	r := replayReport(t, 0, replayLoad(t), "--reader=logical,recovery", "--cache=cold", "--pause=0+2s", "--wal-buffers=1MB", "--no-sweep")
	m := r.Readers[0].Timings[0]
	if m.Cache != "cold" || !mentions(r.Assumptions, "cold page cache") {
		t.Fatalf("got %+v", r)
	}
	if mentions(r.Warnings, "cache was not cold") || m.DeviceWithout == nil {
		t.Skipf("no eviction can be seen here: %q", r.Warnings)
	}
	if missed := int64(r.Readers[0].With["read_bytes"].(float64)); *m.DeviceWithout < r.WALBytes*9/10 || *m.DeviceWith < missed*8/10 {
		t.Errorf("%d of %d bytes came from the device without the ring, and %d of %d with it", *m.DeviceWithout, r.WALBytes, *m.DeviceWith, missed)
	}
}

func TestReplayWritesEachFlush(t *testing.T) {
	dir, temp := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(120)).Dir(t), t.TempDir()
	args := []string{"replay", dir, "--write=mmap,fsync", "--write-dir", temp, "--no-timings"}
	if runtime.GOOS != "linux" {
		if got := runWalsift(t, args...); got.status != statusTrouble || !strings.Contains(got.stderr, "only on Linux") {
			t.Errorf("got %+v", got)
		}
		return
	}
	r := replayReport(t, 0, args[1:]...)
	if len(r.WriteTimings) != 2 || r.WriteTimings[0].Write != "mmap" || r.Writes != r.Flushes || !mentions(r.Assumptions, "only a stand-in") {
		t.Fatalf("got %+v", r)
	}
	for _, w := range r.WriteTimings {
		ordered := slices.IsSorted([]float64{0, w.Latency.P50, w.Latency.P99, w.Latency.Max, 1e6 * w.Seconds})
		if w.Flushes != r.Writes || w.Bytes != r.WriteBytes || w.Seconds == 0 || !ordered {
			t.Errorf("got %+v, for %d writes of %d bytes", w, r.Writes, r.WriteBytes)
		}
	}
	for _, format := range []string{"text", "csv", "html"} {
		if got := runWalsift(t, append(args, "--format", format)...); !regexp.MustCompile(`(?m)(^|[,>])fsync[ ,<]`).MatchString(got.stdout) {
			t.Errorf("%s has no row for fsync: %+v", format, got)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
