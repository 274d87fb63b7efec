package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// commitAt writes a commit with a given time.
func commitAt(at time.Time) xloggen.Step {
	return func(g *xloggen.Generator) {
		g.SetTime(at.Add(-time.Millisecond)) // Commit moves the clock on
		g.Commit()
	}
}

func TestEveryPageNamesItsSource(t *testing.T) {
	t.Setenv("TZ", "UTC")
	first := time.Date(2026, 10, 1, 14, 0, 0, 0, time.UTC)
	filler := func(g *xloggen.Generator) { // the commits are in neither of the outer segments
		g.Append(&xlog.Record{Rmgr: xlog.RmgrGeneric})
		g.Switch()
		g.Append(&xlog.Record{Rmgr: xlog.RmgrGeneric})
	}
	wal := xlogtest.New(t, xloggen.Options{SegmentSize: 1 << 20, SystemID: 7000000000000000123},
		filler, commitAt(first), commitAt(first.Add(time.Second)), commitAt(first.Add(2*time.Second)), filler)
	dir, records := wal.Dir(t), wal.Records
	var commits []*xlog.Record
	for _, r := range records {
		if r.Rmgr == xlog.RmgrTransaction {
			commits = append(commits, r)
		}
	}
	check := func(end xlog.LSN, last time.Duration, args ...string) {
		t.Helper()
		got := runWalsift(t, append(args, dir, "--format", "html")...)
		_, header, _ := strings.Cut(got.stdout, "<header>")
		header, _, _ = strings.Cut(header, "</header>")
		for _, want := range []string{
			dir, "PostgreSQL 18, system identifier 7000000000000000123",
			fmt.Sprintf("%v to %v on timeline 1", records[0].LSN, end), fmt.Sprintf("%v to %v", render.At(first), render.At(first.Add(last))),
		} {
			if got.status != 0 || !strings.Contains(header, ">"+want+"<") {
				t.Errorf("%v: status %d, %s; %q is not in %s", args, got.status, got.stderr, want, header)
			}
		}
	}
	for _, args := range [][]string{
		{"stats"}, {"find"}, {"names"}, {"verify"}, {"replay", "--no-timings"}, {"bench", "--runs=1", "--read=pread"},
		{"slice", "--out", filepath.Join(t.TempDir(), "slice")},
	} {
		check(records[len(records)-1].End, 2*time.Second, args...)
	}
	check(commits[1].End, time.Second, "find", "--end", commits[1].End.String())
	check(commits[1].End, time.Second, "stats", "-r", "Transaction", "-n", "2")
	check(commits[1].End, time.Second, "stats", "--until", "2026-10-01 14:00:01.5")
}
