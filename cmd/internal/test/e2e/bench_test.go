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
		for _, size := range []string{"8k", "256k", "4m"} {
			b.Run(method+"/"+size, func(b *testing.B) {
				var ours, theirs []float64
				for b.Loop() {
					cmd := walsiftCommand("bench", "--no-decode", "--runs=1", "--format=json", "--read", method, "--block-size", size, filepath.Dir(files[0]))
					var report benchReport
					if err := json.Unmarshal([]byte(pgtest.Run(b, cmd).OK(b)), &report); err != nil {
						b.Fatal(err)
					}
					ours = append(ours, float64(report.Results[0].Bytes)/report.Results[0].MedianSeconds)
					theirs = append(theirs, benchFio(b, files, size, method == "direct"))
				}
				slices.Sort(ours)
				slices.Sort(theirs)
				middle := len(ours) / 2
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ours[middle]/(1<<20), "walsift-MB/s")
				b.ReportMetric(theirs[middle]/(1<<20), "fio-MB/s")
				b.ReportMetric(ours[middle]/theirs[middle], "ratio")
			})
		}
	}
}

// benchFio returns the bytes a second at which fio reads files in order.
func benchFio(b *testing.B, files []string, size string, direct bool) float64 {
	b.Helper()
	args := []string{
		"--readonly", "--output-format=json", "--name=wal", "--rw=read", "--ioengine=psync", "--bs=" + size,
		"--invalidate=0", "--fadvise_hint=0", "--file_service_type=sequential", "--filename=" + strings.Join(files, ":"),
		// Our buffers start on a page. On some CPUs the kernel copies half as fast into one that does not.
		"--iomem_align=4096",
	}
	if direct {
		args = append(args, "--direct=1")
	}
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
