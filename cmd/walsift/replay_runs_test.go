package main

import (
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var ringRuns = flag.String("ring-runs", "", "also compare replay with each `DIR`/*/run.json")

// A run is WAL with the counters that a server reported while it read that WAL.
func TestReplayMatchesCapturedCounters(t *testing.T) {
	patterns := []string{"../../testdata/ring-*"}
	if *ringRuns != "" {
		patterns = append(patterns, filepath.Join(*ringRuns, "*"))
	}
	for _, pattern := range patterns {
		runs, _ := filepath.Glob(filepath.Join(pattern, "run.json"))
		if len(runs) == 0 {
			t.Fatalf("no captured run in %s", pattern)
		}
		for _, path := range runs {
			t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { compareWithRun(t, path) })
		}
	}
}

func compareWithRun(t *testing.T, path string) {
	var run struct {
		Arguments           []string
		CompareWith         string `json:"compare_with"`
		Measured, Tolerance map[string]float64
		MeasuredWrites      map[string]float64 `json:"measured_writes"`
		ToleranceWrites     map[string]float64 `json:"tolerance_writes"`
	}
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &run); err != nil || len(run.Tolerance) == 0 {
		t.Fatalf("no tolerances: %v", err)
	}
	compare := func(predicted map[string]any, measured, tolerance map[string]float64) {
		for _, key := range slices.Sorted(maps.Keys(tolerance)) {
			got, _ := predicted[key].(float64)
			report := t.Logf
			if math.Abs(got-measured[key]) > tolerance[key]*measured[key] {
				report = t.Errorf
			}
			report("%s: server %.0f, model %.0f (%+.1f%%), tolerance %g%%", key, measured[key], got, 100*(got/measured[key]-1), 100*tolerance[key])
		}
	}
	r := replayReport(t, 0, append(run.Arguments, filepath.Dir(path), "--no-timings")...)
	entry := r.Readers[0]
	compare(map[string]map[string]any{"with_ring": entry.With, "without_ring": entry.Without}[run.CompareWith], run.Measured, run.Tolerance)
	compare(map[string]any{"writes": float64(r.Writes), "write_bytes": float64(r.WriteBytes)}, run.MeasuredWrites, run.ToleranceWrites)
}
