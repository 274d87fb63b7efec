package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// retype gives a record another info byte under a good CRC. It takes the first record of
// a type that lies within one page, and returns it.
func retype(t *testing.T, c capture, op rmgr.Op, info uint8) *xlog.Record {
	t.Helper()
	f := xlog.Format{SegmentSize: c.SegmentSize, PageSize: xlog.DefaultPageSize}
	records := recordsFrom(t, c.Dir, c.StartLSN)
	r := records[slices.IndexFunc(records, func(r *xlog.Record) bool {
		return rmgr.OpOf(r) == op && f.PageStart(r.LSN) == f.PageStart(r.End)
	})]
	path := c.path(f.SegmentName(1, r.LSN).String())
	segment, err := os.ReadFile(path)
	check(t, err)
	raw := segment[r.LSN-f.SegmentStart(r.LSN):][:len(r.Raw)]
	raw[16] = info
	xlog.Seal(raw)
	check(t, os.WriteFile(path, segment, 0o644))
	return r
}

func TestMalformedPayloadIsReportedAndReadPast(t *testing.T) {
	for op, info := range map[rmgr.Op]uint8{rmgr.OpHeapInsert: 0x10, rmgr.OpCommit: 0x10, rmgr.OpHeapLock: 0x20, rmgr.OpStandbyLock: 0x10} {
		c := unpacked(t, "incident-18")
		drop := findOne(t, c.Dir, "--table", "invoices")
		bad := retype(t, c, op, info)
		says := "the record at " + bad.LSN.String() + " is malformed"

		for args, answer := range map[string]string{
			"dump": drop.CommitLSN.String()[2:], "dump --format jsonl": drop.CommitLSN.String(), "find": drop.FirstLSN.String(), "names": "public.orders",
			"rows --op delete": "public.orders", "page --table orders --block 0": "History",
			"stats": "Heap", "stats --by table": "public.orders", "stats --by xid -j1": "committed", "stats --by time": "Total", "replay --no-timings": "physical",
			"find --at " + drop.CommitTime.Add(-1000).Format("2006-01-02T15:04:05.000000Z"): drop.CommitLSN.String(),
		} {
			r := walsift(t, append(strings.Fields(args), c.Dir)...)
			if r.Exit != 1 || strings.Count(r.Stderr, says) != 1 || !strings.Contains(r.Stderr, "error: 00000001") || !strings.Contains(r.Stdout, answer) {
				t.Errorf("%v, %s: want exit status 1, one report and %q; got %d and %s%.300s", op, args, answer, r.Exit, r.Stderr, r.Stdout)
			}
		}
		report := walsiftJSON[verifyReport](t, 1, "verify", c.Dir)
		if len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Message, says) || report.End != c.EndLSN || lsnOf(t, report.RestorableTo) > bad.LSN {
			t.Errorf("%v: verify says %+v", op, report)
		}
	}
}
