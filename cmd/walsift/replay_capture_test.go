package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// madeUpCapture goes with the WAL of replayLoad. No setting has replay's default.
func madeUpCapture() capturefile.Capture {
	return capturefile.Capture{
		ServerVersion: "18.6", ServerVersionNum: 180006, Start: 0x1100100, End: 0x1300000, Seconds: 1.2,
		Settings: capturefile.Settings{WALBuffers: 64 << 10, WALWriterDelayMs: 20, WALWriterFlushAfter: 32 << 10, SynchronousCommit: "local"},
		Flushes:  new(int64(250)), FlushLatencyMicros: new(300.0), Writes: new(int64(252)), WriteBytes: new(int64(4 << 20)),
		Readers: []capturefile.Reader{
			{Kind: capturefile.Logical, PID: 11, Name: "<b>\x1b[31m", Start: 0x1100100, Measured: &capturefile.Measured{Reads: 500, ReadBytes: 3 << 20}},
			{Kind: capturefile.Physical, PID: 12, Start: 0x1100100, Measured: &capturefile.Measured{Reads: 2, ReadBytes: 9000}},
			{Kind: capturefile.Logical, PID: 13, Start: 0xF00000, Measured: &capturefile.Measured{Reads: 777, ReadBytes: 5 << 20}},
		},
		Warnings: []string{"A walsender left."},
	}
}

func withCapture(t *testing.T, dir string, c capturefile.Capture) string {
	t.Helper()
	var text bytes.Buffer
	if err := capturefile.Write(&text, c); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, capturefile.Name), text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReplayOfACaptureEqualsItsFlags(t *testing.T) {
	capture, bare := madeUpCapture(), replayLoad(t)
	dir := withCapture(t, replayLoad(t), capture)
	flags := strings.Fields("--start=0/1100100 --end=0/1300000 --wal-buffers=64kB --wal-writer-delay=20ms --wal-writer-flush-after=32kB " +
		"--flushes=250 --flush-latency=300us --no-timings")
	for _, override := range []string{"--no-timings", "--synchronous-commit=off", "--wal-writer-delay=1s", "--flushes=100", "--flush-latency=9ms", "--reader-start=0/1200000"} {
		r := replayReport(t, 0, dir, "--no-timings", override)
		if len(r.Readers) != 3 || r.Capture["writes"] != 252.0 || !mentions(r.Warnings, "A walsender left.") {
			t.Fatalf("%s: got %+v", override, r)
		}
		if mentions(r.Warnings, "not only the capture") == (override == "--no-timings") {
			t.Errorf("%s: warnings %q", override, r.Warnings)
		}
		for i, c := range capture.Readers {
			want := replayReport(t, 0, slices.Concat(flags, []string{bare, "--reader", string(c.Kind), "--reader-start", c.Start.String(), override})...).Readers[0]
			want.PID, want.Measured = c.PID, map[string]int64{"reads": c.Measured.Reads, "read_bytes": c.Measured.ReadBytes}
			want.CompareWith = map[capturefile.Kind]string{capturefile.Logical: "without_ring", capturefile.Physical: "with_ring"}[c.Kind]
			if !reflect.DeepEqual(r.Readers[i], want) {
				t.Errorf("%s:\n got %+v\nwant %+v", override, r.Readers[i], want)
			}
		}
	}
}

func TestReplayShowsPredictedBesideMeasured(t *testing.T) {
	dir := withCapture(t, replayLoad(t), madeUpCapture())
	r := replayReport(t, 0, dir)
	if len(r.Readers[0].Timings) != 1 || len(r.Readers[2].Timings) != 0 || !mentions(r.Warnings, "leave out 1 reader") {
		t.Errorf("only the reader that starts before the files should be untimed: %+v", r)
	}
	logical, physical := r.Readers[0].Without["reads"].(float64), r.Readers[1].With["reads"].(float64)
	text := runWalsift(t, "replay", dir).stdout
	for _, line := range []string{
		fmt.Sprintf("logical 11 none %.0f 500 %+.1f%% ", logical, 100*(logical/500-1)),
		fmt.Sprintf("physical 12 64kB %.0f 2 %+.1f%% ", physical, 100*(physical/2-1)),
		fmt.Sprintf("all writers %d 252 ", r.Writes),
	} {
		if !strings.Contains(regexp.MustCompile(" +").ReplaceAllString(text, " "), line) {
			t.Errorf("no line has %q in\n%s", line, text)
		}
	}
	page := runWalsift(t, "replay", dir, "--format=html").stdout
	for _, want := range []string{">777<", `<i class="c5"></i>measured`, `<i class="c2"></i>file reads`, `<i class="c3"></i>ring hits`, "&lt;b&gt;"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(text+page, "\x1b") {
		t.Error("a reader's name was not escaped")
	}
	if csv := runWalsift(t, "replay", dir, "--format=csv").stdout; !strings.Contains(csv, ",13,without_ring,777,5242880") {
		t.Errorf("CSV: %s", csv)
	}
}

func TestReplayComparesOnlyWhatTheServerCounted(t *testing.T) {
	dir := withCapture(t, replayLoad(t), madeUpCapture())
	describe := func(status int, args ...string) (s string) {
		for _, e := range replayReport(t, status, append(args, dir, "--no-timings")...).Readers {
			s += fmt.Sprintf("%s:%d:%s ", e.Reader, e.Measured["reads"], e.CompareWith)
		}
		return strings.TrimSpace(s)
	}
	check := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check(describe(0, "--reader=local,physical"), "physical:2:with_ring local:0:")
	check(describe(0, "--reader=physical", "--wal-buffers=1MB,64kB"), "physical:2: physical:2:with_ring")
	check(describe(0, "--end=0/1200000"), "logical:0: physical:0: logical:0:")
	check(describe(0, "--readers=4"), "logical:0:")

	if err := os.Remove(filepath.Join(dir, "000000010000000000000012")); err != nil {
		t.Fatal(err)
	}
	check(describe(statusDamage), "logical:0: physical:0: logical:0:")

	old := madeUpCapture()
	old.ServerVersionNum, old.Readers, old.WriteBytes, old.FlushLatencyMicros = 160004, old.Readers[1:2], nil, nil
	old.Readers[0].Measured = nil
	dir = withCapture(t, replayLoad(t), old)
	check(describe(0), "physical:0:without_ring")
	if got := runWalsift(t, "replay", dir, "--format=json").stdout; !regexp.MustCompile(`"measured": ?null`).MatchString(got) {
		t.Errorf("measured is not null in %s", got)
	}

	old.Readers = nil
	withCapture(t, dir, old)
	check(describe(0), "physical:0: logical:0: local:0: summarizer:0:")
}

func TestReplayOfACaptureWithoutCommits(t *testing.T) {
	c := madeUpCapture()
	c.Start, c.End, c.Readers = 0x1000000, 0x1020000, nil
	dir := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		for pos := c.Start + 0x4000; pos <= c.End; pos += 0x4000 {
			g.PadTo(pos)
		}
	}).Dir(t)
	if r := replayReport(t, 0, withCapture(t, dir, c), "--no-timings"); r.Flushes == 0 || !mentions(r.Assumptions, "a steady 106.7 kB/s") {
		t.Errorf("got %+v", r)
	}
}

func TestReplayRefusesANewerCapture(t *testing.T) {
	dir := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(50)).Dir(t)
	if err := os.WriteFile(filepath.Join(dir, capturefile.Name), []byte(`{"version": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := runWalsift(t, "replay", dir); got.status != statusTrouble || !strings.Contains(got.stderr, "capture.json: the file has format version 2") {
		t.Errorf("got %+v", got)
	}
}
