package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func TestBenchFormats(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(100))
	args := []string{"bench", wal.Dir(t), "--read=pread,mmap", "--block-size=64kB", "--runs=3", "--format"}
	for format, want := range map[string]string{"text": "With a warm cache, ", "csv": "\nmmap,65536,1,warm,", "html": "mmap+copy"} {
		if got := runWalsift(t, append(args, format)...); got.status != 0 || !strings.Contains(got.stdout, want) {
			t.Errorf("%s: got %+v, want %q", format, got, want)
		}
	}

	var report struct{ Results []map[string]any }
	if err := json.Unmarshal([]byte(runWalsift(t, append(args, "json")...).stdout), &report); err != nil || len(report.Results) != 2 {
		t.Fatalf("got %v, %v", report, err)
	}
	result := report.Results[0]
	for key := range strings.FieldsSeq("read block_size depth cache readahead bytes records calls device_bytes seconds median_seconds latency_us") {
		if _, ok := result[key]; !ok {
			t.Errorf("no key %q", key)
		}
	}
	if result["read"] != "pread" || result["records"] != float64(len(wal.Records)) {
		t.Errorf("got %v, want %d records by pread", result, len(wal.Records))
	}
}

func TestBenchRefusals(t *testing.T) {
	dir := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(100)).Dir(t)
	for _, tc := range []struct {
		args, want string
		status     int
	}{
		{"--read pread,aio", `"aio" is not a read method`, 2},
		{"--read=", `"" is not a read method`, 2},
		{"--block-size 4kB", "not a whole number of 8kB pages", 2},
		{"--block-size 0", "a page or more", 2},
		{"--block-size 512MB --depth 1,4", "must not exceed 1GB", 2},
		{"--depth 0", "--depth", 2},
		{"--cache hot", "warm or cold", 2},
		{"--readahead auto", "on or off", 2},
		{"--runs 0", "--runs", 2},
		{"--end 0/10FF000", "stops before --end", 1},
		{"--start 0/F00000", "not in the input", 1},
	} {
		got := runWalsift(t, append([]string{"bench", dir}, strings.Fields(tc.args)...)...)
		if got.status != tc.status || got.stdout != "" || !strings.Contains(got.stderr, tc.want) {
			t.Errorf("%s: got %+v, want status %d and %q", tc.args, got, tc.status, tc.want)
		}
	}
}
