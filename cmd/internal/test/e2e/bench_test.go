package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

type benchReport struct {
	Results []struct {
		Read                  string
		Bytes, Records, Calls int64
		MedianSeconds         float64 `json:"median_seconds"`
	}
}

// benchTrace runs bench under strace -c, and counts the calls made on dir's files.
func benchTrace(t *testing.T, dir string, args ...string) (pgtest.Result, map[string]int64) {
	t.Helper()
	summary := filepath.Join(t.TempDir(), "summary")
	trace := []string{"-f", "-c", "-o", summary, "-e", "trace=pread64,read,lseek"}
	files, err := filepath.Glob(filepath.Join(dir, "0*"))
	check(t, err)
	for _, file := range files {
		trace = append(trace, "-P", file)
	}
	noteSources()
	cmd := pgtest.Command(pgtest.Program(t, "strace"), slices.Concat(trace, []string{binary, "bench", dir, "--format=json"}, args)...)
	r := pgtest.Run(t, cmd)

	text, err := os.ReadFile(summary)
	check(t, err)
	calls := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if f := strings.Fields(line); len(f) >= 5 {
			calls[f[len(f)-1]], _ = strconv.ParseInt(f[3], 10, 64)
		}
	}
	return r, calls
}

func TestBenchCallsMatchStrace(t *testing.T) {
	wal := unpacked(t, "all-18")
	// Opening the WAL looks at a few headers. This call is refused just after that.
	_, refused := benchTrace(t, wal.Dir, "--block-size=1kB")
	headers := refused["pread64"]
	for _, tc := range []struct{ args, calls string }{
		{"--read=pread --block-size=8kB", "pread64"},
		{"--read=pread --block-size=64kB --depth=4 --cache=cold", "pread64"},
		{"--read=seek --block-size=64kB", "lseek read"},
		{"--read=seek --block-size=96kB --depth=3 --no-decode", "lseek read"},
		{"--read=direct --block-size=256kB --no-decode", "pread64"},
		{"--read=mmap --block-size=64kB", ""},
	} {
		t.Run(tc.args, func(t *testing.T) {
			args := strings.Fields(tc.args)
			if r := walsift(t, "dump", "-n1", args[0], wal.Dir); strings.Contains(r.Stderr, "refuses direct I/O") {
				t.Skip(r.Stderr)
			}
			r, one := benchTrace(t, wal.Dir, append(args, "--runs=1")...)
			_, three := benchTrace(t, wal.Dir, append(args, "--runs=3")...)
			var report benchReport
			check(t, json.Unmarshal([]byte(r.OK(t)), &report))
			result := report.Results[0]
			if !strings.Contains(tc.args, "--no-decode") && result.Records != wal.Records {
				t.Errorf("%d records, want %d", result.Records, wal.Records)
			}
			for _, call := range []string{"pread64", "read", "lseek"} {
				var want int64
				if slices.Contains(strings.Fields(tc.calls), call) {
					want = result.Calls
				}
				// It is opened twice, whatever the runs: to plan them, and for the setup.
				if got, opening := three[call]-one[call], one[call]-want; got != 2*want || opening < 0 || opening > 2*headers {
					t.Errorf("%s: strace counts %d in one run and %d in three; bench says %d a run", call, one[call], three[call], want)
				}
			}
		})
	}
}

// BenchmarkFio reports bench's --no-decode speed as a ratio to that of fio, which
// takes turns with it on the plain segments in $WALSIFT_BENCH_WAL.
func BenchmarkFio(b *testing.B) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("WALSIFT_BENCH_WAL"), strings.Repeat("[0-9A-F]", 24)))
	if files == nil {
		b.Skip("set WALSIFT_BENCH_WAL to a directory of plain segments")
	}
	for _, method := range []string{"pread", "direct"} {
		direct := map[string]string{"pread": "--direct=0", "direct": "--direct=1"}[method]
		for _, size := range []string{"8k", "256k", "4m"} {
			b.Run(method+"/"+size, func(b *testing.B) {
				var ours, theirs []float64
				for b.Loop() {
					ours = append(ours, benchSpeed(b, filepath.Dir(files[0]), "--read", method, "--block-size", size))
					theirs = append(theirs, benchFio(b, files, "--ioengine=psync", "--bs="+size, direct))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(medianSpeed(ours), "walsift-MB/s")
				b.ReportMetric(medianSpeed(theirs), "fio-MB/s")
				b.ReportMetric(medianSpeed(ours)/medianSpeed(theirs), "ratio")
			})
		}
	}
}

// BenchmarkUring reads 256 MB directly, 8 kB at a time and at depth 32. These take turns:
// uring-direct, direct with its threads, and fio's io_uring engine. That runs both as it
// comes, which submits each read alone, and with the batches of uring-direct.
func BenchmarkUring(b *testing.B) {
	dir := filepath.Join(b.TempDir(), "wal")
	pgtest.Run(b, walsiftCommand("gen", "--out", dir, "--workload=messages", "--duration=77s")).OK(b)
	files, err := filepath.Glob(filepath.Join(dir, "0*"))
	check(b, err)
	pgtest.Run(b, pgtest.Command("sync", files...)).OK(b) // or the first direct read would wait for the write
	fio := []string{"--ioengine=io_uring", "--bs=8k", "--iodepth=32", "--direct=1"}
	var uring, threads, single, batched []float64
	for b.Loop() {
		uring = append(uring, benchSpeed(b, dir, "--read=uring-direct", "--block-size=8kB", "--depth=32"))
		threads = append(threads, benchSpeed(b, dir, "--read=direct", "--block-size=8kB", "--depth=32"))
		single = append(single, benchFio(b, files, fio...))
		batched = append(batched, benchFio(b, files, append(fio, "--iodepth_batch_submit=8", "--iodepth_batch_complete_min=8", "--iodepth_batch_complete_max=32")...))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianSpeed(uring), "uring-MB/s")
	for name, speeds := range map[string][]float64{"threads": threads, "fio": single, "batched-fio": batched} {
		b.ReportMetric(medianSpeed(speeds), name+"-MB/s")
		b.ReportMetric(medianSpeed(uring)/medianSpeed(speeds), "x-"+name)
	}
}

// medianSpeed turns bytes a second into MB a second.
func medianSpeed(speeds []float64) float64 {
	return slices.Sorted(slices.Values(speeds))[len(speeds)/2] / (1 << 20)
}

// benchSpeed returns the bytes a second of one run of bench --no-decode.
func benchSpeed(b *testing.B, dir string, args ...string) float64 {
	b.Helper()
	cmd := walsiftCommand(append([]string{"bench", dir, "--no-decode", "--runs=1", "--format=json"}, args...)...)
	var report benchReport
	check(b, json.Unmarshal([]byte(pgtest.Run(b, cmd).OK(b)), &report))
	return float64(report.Results[0].Bytes) / report.Results[0].MedianSeconds
}

// benchFio returns the bytes a second at which fio reads files in order.
func benchFio(b *testing.B, files []string, options ...string) float64 {
	b.Helper()
	args := []string{
		"--readonly", "--output-format=json", "--name=wal", "--rw=read",
		"--invalidate=0", "--fadvise_hint=0", "--file_service_type=sequential", "--filename=" + strings.Join(files, ":"),
		// Our buffers start on a page. On some CPUs the kernel copies half as fast into one that does not.
		"--iomem_align=4096",
	}
	args = append(args, options...)
	var out struct {
		Jobs []struct {
			Read struct {
				Speed float64 `json:"bw_bytes"`
			}
		}
	}
	if err := json.Unmarshal([]byte(pgtest.Run(b, pgtest.Command(pgtest.Program(b, "fio"), args...)).OK(b)), &out); err != nil {
		b.Fatal(err)
	}
	return out.Jobs[0].Read.Speed
}
