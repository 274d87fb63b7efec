package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/cmd/internal/test/s3test"
)

// The archive is larger than the cache, and its names have checksums, which verify must
// work out before a segment is lost from there.
func TestBucketMemoryIsBounded(t *testing.T) {
	skipUnderRace(t)
	t.Parallel()
	const segments, limitMB = 20, 192
	dir, bytes := manySegments(t, segments, "16MB", "--workload=messages", "--duration=110s")
	archiveShell(t, dir, `for f in 0*; do mv $f $f-$(sha1sum <$f | cut -c-40); done`)
	b, temp := mockBucket(t), t.TempDir()
	url := b.upload("a", dir)
	for _, command := range []string{"verify -j1", "verify -j8", "dump -j8"} {
		b.mock.Set(s3test.Settings{})
		cmd := b.command(append(strings.Fields(command), url)...)
		cmd.Env = append(cmd.Env, "TMPDIR="+temp)
		mb, r := peakMB(t, cmd)
		r.OK(t)
		traffic := b.mock.Traffic()
		t.Logf("%s: %d MB, %d requests, %.2f times the bytes", command, mb, len(traffic.Requests), float64(traffic.Bytes)/float64(bytes))
		if mb >= limitMB || len(traffic.Requests) > segments+3 || traffic.Bytes > bytes*12/10 {
			t.Errorf("%s takes too much", command)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}

	cmd := b.command("verify", url)
	cmd.Env = append(cmd.Env, "TMPDIR="+filepath.Join(temp, "absent"))
	if r := pgtest.Run(t, cmd); r.Exit != 2 || !strings.Contains(r.Stderr, "TMPDIR") {
		t.Errorf("without a place for the cache: exit status %d: %s", r.Exit, r.Stderr)
	}
}

// BenchmarkVerifyBucket reports how long verify takes on 100 zstd segments of 16 MB in a
// bucket that adds 30 ms to each request, as a ratio to the same files on disk.
func BenchmarkVerifyBucket(b *testing.B) {
	dir, _ := manySegments(b, 100, "16MB", "--workload=tpcb", "--duration=360s")
	segments, _ := filepath.Glob(filepath.Join(dir, "0*"))
	pgtest.Run(b, pgtest.Command(pgtest.Program(b, "zstd"), append([]string{"-q", "--rm"}, segments...)...)).OK(b)
	remote := mockBucket(b)
	url := remote.upload("a", dir)
	var ratios []float64
	peak := 0
	timed := func(archive string) float64 {
		remote.mock.Set(s3test.Settings{Delay: 30 * time.Millisecond})
		began := time.Now()
		mb, r := peakMB(b, remote.command("verify", archive))
		r.OK(b)
		peak = max(peak, mb)
		return time.Since(began).Seconds()
	}
	for b.Loop() {
		fromDisk := timed(dir)
		ratios = append(ratios, timed(url)/fromDisk)
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "ratio")
	b.ReportMetric(float64(peak), "peak-MB")
	b.ReportMetric(float64(len(remote.mock.Traffic().Requests)), "requests")
	b.ReportMetric(float64(remote.mock.Traffic().MostInFlight), "in-flight")
}
