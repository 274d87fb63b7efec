package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func TestEndlessExperimentsAreRefused(t *testing.T) {
	// The WAL writer flushes part of each long record, which the local reader then polls.
	dir := xlogtest.New(t, xloggen.Options{}, xloggen.Load{Workload: xloggen.TPCB, TPS: 40}.Run).Dir(t)
	var sizes []string
	for n := range 5000 {
		sizes = append(sizes, fmt.Sprint(8*(n+4), "kB"))
	}
	list := strings.Join(sizes, ",")
	for args, want := range map[string]string{
		"replay --wal-rate 1 --scan-interval 1ms": "reads, the limit for this much WAL",
		"replay --readers 100000 --tables 100000": "at most 1000 workers",
		"replay --wal-buffers " + list:            "20000 combinations, and the limit is 256",
		"bench --block-size " + list:              "20000 combinations, and the limit is 1000",
	} {
		if got := runWalsift(t, append(strings.Fields(args), dir)...); got.status != 2 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%.60s: status %d, %q; want %q", args, got.status, got.stderr, want)
		}
	}
}
