package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
)

// Report is the outcome of [Run].
type Report struct {
	Results []Result `json:"results"`
	Runs    int      `json:"runs"`
	Decode  bool     `json:"decode"`
	Notes   []string `json:"notes"`
	Verdict string   `json:"verdict"`
}

// Result is the measurement of one setup. Its counts are those of the run in the
// middle; the latencies are over all runs.
type Result struct {
	Setup
	// CacheOK is false if in any run the cache was not, or may not have been, as asked.
	CacheOK     bool   `json:"cache_ok"`
	Bytes       int64  `json:"bytes"`
	Records     int64  `json:"records"`
	Calls       int64  `json:"calls"`
	DeviceBytes *int64 `json:"device_bytes"` // nil where the system does not count them

	Seconds        []float64 `json:"seconds"`        // in the order run
	MiddleSeconds  []float64 `json:"middle_seconds"` // ascending
	MedianSeconds  float64   `json:"median_seconds"`
	BytesPerSecond float64   `json:"bytes_per_second"`
	Latency        Latency   `json:"latency_us"`

	UserSeconds   float64 `json:"user_seconds"`
	SystemSeconds float64 `json:"system_seconds"`
	MinorFaults   int64   `json:"minor_faults"`
	MajorFaults   int64   `json:"major_faults"`
}

// Latency is how long single reads took, in microseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func (r *Report) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *Report) summarise(trials []*trial) {
	doubted := map[Cache]bool{}
	for _, t := range trials {
		result := t.result()
		for _, run := range t.runs {
			if run.doubt != "" && !doubted[t.Cache] {
				r.note("The cache was not %s in the rows marked *: %s.", t.Cache, run.doubt)
				doubted[t.Cache] = true
			}
			if run.records != trials[0].runs[0].records || run.bytes != result.Bytes {
				r.note("The WAL changed while it was being timed, so the runs did not all do the same work.")
			}
		}
		if segment := int64(t.archive.Format().SegmentSize); t.BlockSize > segment {
			r.note("A read ends with its segment, so none is larger than %s.", units.FormatSize(segment))
		}
		if t.Read == reader.Mmap {
			r.note("mmap is a copy out of the mapping; its calls are copies.")
		}
		if (t.Read == reader.Uring || t.Read == reader.UringDirect) && t.Depth > 1 {
			r.note("For io_uring, the calls are reads, and one system call can carry several. A read's time includes its wait for the others of its batch.")
		}
		if t.Readahead == ReadaheadOff && (t.Cache == Warm || t.Read.IsDirect()) {
			r.note("The kernel reads ahead only for buffered reads of pages that are not cached: use --cache cold to see what that is worth.")
		}
		r.Results = append(r.Results, result)
	}
	if slices.ContainsFunc(r.Results, func(x Result) bool { return x.MedianSeconds < 0.01 }) {
		r.note("Some runs took under 10 ms. More WAL would give steadier figures.")
	}
	r.Verdict = verdict(r.Results)
}

func (t *trial) result() Result {
	r := Result{Setup: t.Setup, CacheOK: true}
	for _, run := range t.runs {
		r.Seconds = append(r.Seconds, run.elapsed.Seconds())
		r.CacheOK = r.CacheOK && run.doubt == ""
	}
	n := len(t.runs)
	sorted := slices.Sorted(slices.Values(r.Seconds))
	r.MedianSeconds = (sorted[(n-1)/2] + sorted[n/2]) / 2
	r.MiddleSeconds = sorted[dropped(n) : n-dropped(n)]

	middle := slices.SortedFunc(slices.Values(t.runs), func(a, b run) int { return cmp.Compare(a.elapsed, b.elapsed) })[(n-1)/2]
	r.Bytes, r.Records, r.Calls = middle.bytes, middle.records, middle.calls
	r.UserSeconds, r.SystemSeconds = middle.used.User.Seconds(), middle.used.System.Seconds()
	r.MinorFaults, r.MajorFaults = middle.used.MinorFaults, middle.used.MajorFaults
	if middle.used.HasDevice {
		r.DeviceBytes = &middle.used.DeviceBytes
	}
	if r.MedianSeconds > 0 {
		r.BytesPerSecond = float64(r.Bytes) / r.MedianSeconds
	}
	micros := func(q float64) float64 { return float64(t.latency.quantile(q)) / float64(time.Microsecond) }
	r.Latency = Latency{micros(0.5), micros(0.99), micros(1)}
	return r
}

// dropped returns how many of the fastest runs, and of the slowest, are not
// among the middle ones: two in seven.
func dropped(runs int) int { return 2 * runs / 7 }
