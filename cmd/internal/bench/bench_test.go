package bench

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/rusage"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// sample returns options for two segments of WAL, and its number of records.
func sample(t *testing.T) (Options, int64) {
	t.Helper()
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		for range 1500 {
			g.Message(1000)
		}
	})
	dir := wal.Dir(t)
	files, err := filepath.Glob(filepath.Join(dir, "0*"))
	if err != nil || len(files) != 2 {
		t.Fatalf("got %v, %v", files, err)
	}
	return Options{
		Open:  func(o reader.Options) (*reader.Archive, error) { return reader.Open(dir, o) },
		Files: files, Runs: 3,
		Readaheads: []Readahead{ReadaheadOn},
		Reads:      []reader.Method{reader.Pread, reader.Seek, reader.Mmap}, BlockSizes: []int64{8 << 10, 256 << 10},
		Depths: []int{1, 4}, Caches: []Cache{Warm},
	}, int64(len(wal.Records))
}

func TestCounts(t *testing.T) {
	o, records := sample(t)
	for _, o.NoDecode = range []bool{false, true} {
		report, err := Run(t.Context(), o)
		if err != nil || len(report.Results) != 12 {
			t.Fatalf("got %+v, %v", report, err)
		}
		for _, r := range report.Results {
			ok := r.Records == records && r.Bytes > 1500*1000
			if o.NoDecode {
				ok = r.Records == 0 && r.Bytes == 2<<20 && r.Calls == r.Bytes/r.BlockSize
			}
			if !ok || len(r.Seconds) != 3 || !slices.Contains(r.Seconds, r.MedianSeconds) || r.Latency.P50 > r.Latency.Max {
				t.Errorf("NoDecode %v: got %+v", o.NoDecode, r)
			}
		}
	}
}

func TestRunsAreInterleaved(t *testing.T) {
	o, _ := sample(t)
	o.BlockSizes, o.Depths, o.NoDecode = []int64{1 << 20}, []int{1}, true
	var order []string
	open := o.Open
	o.Open = func(ro reader.Options) (*reader.Archive, error) {
		ro.OnRead = func(reader.Read) { order = append(order, ro.Method.String()) }
		return open(ro)
	}
	if _, err := Run(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(slices.Compact(order), " "), "pread seek mmap seek mmap pread mmap pread seek"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUnsupportedPath(t *testing.T) {
	o, _ := sample(t)
	dir := filepath.Dir(o.Files[0])
	o.Open = func(ro reader.Options) (*reader.Archive, error) { return reader.OpenFS(os.DirFS(dir), ro) } // has only pread
	if _, err := Run(t.Context(), o); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	o.SkipUnsupported = true
	if report, err := Run(t.Context(), o); err != nil || len(report.Results) != 4 || !strings.Contains(report.Notes[0], "seek path is left out") {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestFaultAndCancellation(t *testing.T) {
	o, _ := sample(t)
	ctx, cancel := context.WithCancel(t.Context())
	o.OnProgress = func(int64, int64) { cancel() }
	if _, err := Run(ctx, o); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	if err := os.Truncate(o.Files[0], 100_000); err != nil {
		t.Fatal(err)
	}
	for _, o.NoDecode = range []bool{false, true} {
		_, err := Run(t.Context(), o)
		if fault, ok := errors.AsType[*reader.Error](err); !ok || fault.Cause != reader.Damage {
			t.Errorf("NoDecode %v: got %v", o.NoDecode, err)
		}
	}
}

// A run that is called cold must have had its bytes from the device.
func TestColdCache(t *testing.T) {
	o, _ := sample(t)
	o.Reads, o.BlockSizes, o.Depths, o.Caches, o.NoDecode = o.Reads[:1], o.BlockSizes[1:], o.Depths[:1], []Cache{Cold}, true
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	r := report.Results[0]
	if !r.CacheOK && !strings.Contains(report.Verdict, "meant to be cold") {
		t.Errorf("the verdict hides a failed eviction: %s", report.Verdict)
	}
	if r.CacheOK && (runtime.GOOS != "linux" || rusage.InMemory(o.Files[0])) {
		t.Error("an impossible eviction passed the check")
	}
	if r.CacheOK && r.DeviceBytes != nil && *r.DeviceBytes == 0 {
		t.Errorf("a cold run read nothing from the device: %+v", r)
	}
}

func TestDoubt(t *testing.T) {
	fromDevice := func(n int64) run { return run{bytes: 1000, used: rusage.Sample{HasDevice: true, DeviceBytes: n}} }
	for i, tc := range []struct {
		state cacheState
		cache Cache
		run   run
		want  string
	}{
		{cacheState{pages: 1000, cached: 1}, Cold, run{}, ""},
		{cacheState{pages: 1000, cached: 1000}, Warm, run{}, ""},
		{cacheState{pages: 1000, cached: 300}, Cold, run{}, "30% of the pages stayed"},
		{cacheState{pages: 1000, cached: 300}, Warm, run{}, "only 30% of the pages"},
		{cacheState{inMemory: true}, Cold, run{}, "in memory"},
		{cacheState{hidden: true}, Cold, run{}, "cannot be done or checked"},
		{cacheState{hidden: true}, Cold, fromDevice(1000), ""},
		{cacheState{hidden: true}, Cold, fromDevice(200), "only 20% of the bytes"},
		{cacheState{hidden: true}, Warm, fromDevice(200), "came from the device"},
	} {
		if got := tc.state.doubt(Setup{Cache: tc.cache}, tc.run); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("case %d: got %q, want %q", i, got, tc.want)
		}
	}
}

func timed(method reader.Method, seconds ...int) Result {
	t := trial{Setup: Setup{Read: method, Cache: Warm}}
	for _, s := range seconds {
		t.runs = append(t.runs, run{elapsed: time.Duration(s) * time.Second, bytes: 1 << 30})
	}
	return t.result()
}

func TestMiddleRuns(t *testing.T) {
	r := timed(reader.Pread, 9, 1, 5, 70, 4, 2, 6)
	if r.MedianSeconds != 5 || !slices.Equal(r.MiddleSeconds, []float64{4, 5, 6}) || r.Seconds[0] != 9 {
		t.Errorf("got %+v", r)
	}
	if r := timed(reader.Pread, 4, 1); r.MedianSeconds != 2.5 {
		t.Errorf("two runs: got %v", r.MedianSeconds)
	}
}

func TestVerdict(t *testing.T) {
	for _, tc := range []struct {
		pread, seek []int
		want        string
	}{
		{[]int{10, 10, 11, 10, 10, 30, 10}, []int{12, 12, 13, 12, 12, 12, 12}, "is the fastest; seek takes 20.0% longer"},
		{[]int{10, 12, 14, 16, 18, 20, 22}, []int{11, 13, 15, 17, 19, 21, 23}, "and seek is within the noise"},
		{[]int{10, 11, 12}, []int{30, 33, 36}, "seek takes 3.0 times as long"},
		{[]int{10, 12, 14}, []int{15, 17, 19}, "within the noise"},
		{[]int{33, 36, 60}, []int{375, 462, 924}, "is the fastest"},
		{[]int{10}, []int{30}, "it takes 3 runs or more"},
	} {
		got := verdict([]Result{timed(reader.Seek, tc.seek...), timed(reader.Pread, tc.pread...)})
		if !strings.Contains(got, "pread (") || !strings.Contains(got, tc.want) {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestChanceRarelyMakesAWinner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, runs := range []int{3, 4, 5, 7, 15} {
		const trials = 4000
		winners := 0
		for range trials {
			times := make([]float64, 2*runs)
			for i := range times {
				times[i] = random.ExpFloat64()
			}
			if faster(times[:runs], times[runs:]) || faster(times[runs:], times[:runs]) {
				winners++
			}
		}
		if winners > trials*6/100 {
			t.Errorf("%d runs: %d winners in %d even contests", runs, winners, trials)
		}
	}
}

func TestHistogram(t *testing.T) {
	var h histogram
	if got := h.quantile(0.5); got != 0 {
		t.Errorf("empty: got %v", got)
	}
	for i := range 1000 {
		h.add(time.Duration((i + 1) * (i + 1)))
	}
	for q, want := range map[float64]float64{0.005: 25, 0.5: 500 * 500, 0.99: 990 * 990} {
		if got := float64(h.quantile(q)); math.Abs(got-want) > want/100 {
			t.Errorf("quantile %v: got %v, want %v", q, got, want)
		}
	}
	if h.add(math.MaxInt64); h.quantile(1) != math.MaxInt64 {
		t.Errorf("longest: got %v", h.quantile(1))
	}
}
