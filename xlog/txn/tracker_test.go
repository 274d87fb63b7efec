package txn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

func words(values ...xlog.XID) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint32(b, uint32(v))
	}
	return b
}

// script makes a record of each statement, with LSNs that count from 1. A statement is a
// verb and xids: the transaction's, then those of its subtransactions.
func script(t *testing.T, text string) (records []*xlog.Record) {
	t.Helper()
	at := xlog.LSN(0)
	for statement := range strings.SplitSeq(text, ",") {
		fields := strings.Fields(statement)
		var xids []xlog.XID
		for _, field := range fields[1:] {
			n, err := strconv.ParseUint(field, 10, 32)
			if err != nil {
				t.Fatal(err)
			}
			xids = append(xids, xlog.XID(n))
		}
		at++
		if r := recordOf(fields[0], xids); r != nil {
			r.Version, r.LSN, r.Prev = 18, at, at-1
			records = append(records, r)
		}
	}
	return records
}

func recordOf(verb string, xids []xlog.XID) *xlog.Record {
	switch verb {
	case "gap":
		return nil
	case "restart":
		return &xlog.Record{Rmgr: xlog.RmgrXLOG, Info: 0x00}
	case "promote":
		return &xlog.Record{Rmgr: xlog.RmgrXLOG, Info: 0x90}
	}
	xid, subs := xids[0], xids[1:]
	count := xlog.XID(len(subs))
	const hasSubxacts, hasPreparedXID = xlog.XID(rmgr.TransactionHasSubxacts), xlog.XID(rmgr.TransactionHasPreparedXID)
	r := &xlog.Record{Rmgr: xlog.RmgrTransaction, XID: xid}
	switch verb {
	case "write": // with a second xid, a subtransaction that names its top
		if r.Rmgr = xlog.RmgrHeap; len(subs) > 0 {
			r.XID, r.TopXID = subs[0], xid
		}
	case "running": // the oldest, and the next
		r.Rmgr, r.Info, r.XID, r.Main = xlog.RmgrStandby, 0x10, 0, words(0, 0, 0, subs[0], xid, 0)
	case "assign":
		r.Info, r.XID, r.Main = 0x50, 0, append(words(xid, count), words(subs...)...)
	case "prepare":
		r.Info, r.Main = 0x10, slices.Concat(words(0, 0, xid, 5, 0, 0, 10, count), make([]byte, 40), words(subs...), make([]byte, 4))
	case "commit", "abort":
		r.Info, r.Main = map[string]uint8{"commit": 0x80, "abort": 0xA0}[verb], append(words(1, 0, hasSubxacts, count), words(subs...)...)
	case "commit-prepared":
		r.Info, r.XID, r.Main = 0xB0, 0, slices.Concat(words(1, 0, hasSubxacts|hasPreparedXID, count), words(subs...), words(xid))
	}
	return r
}

// follow reads records in batches of a size, counts each transaction's writes, and
// describes the endings and what is left open.
func follow(t *testing.T, records []*xlog.Record, size int, merge bool) string {
	t.Helper()
	var lines []string
	tracker := Tracker[int]{OnEnd: func(e *Ending[int]) {
		line := fmt.Sprintf("%d %v@%d: %d from %d", e.XID, e.Outcome, e.LSN, e.Value, e.First)
		if e.Top != 0 {
			line += fmt.Sprintf(" in %d", e.Top)
		}
		for _, sub := range e.Subtransactions {
			line += fmt.Sprintf(" +%d: %d", sub.XID, sub.Value)
		}
		if e.MayBeginEarlier {
			line += "?"
		}
		lines = append(lines, line)
	}}
	if merge {
		tracker.Merge = func(top, sub *int) { *top += *sub }
	}
	var log Log
	for batch := range slices.Chunk(records, size) {
		writes := map[int]int{}
		for _, r := range batch {
			if err := log.Add(r); err != nil {
				t.Fatal(err)
			}
			if r.Rmgr == xlog.RmgrHeap {
				writes[log.BeginOf(r)]++
			}
		}
		tracker.Apply(&log, func(i int, e *Event) {
			if e.Kind == Begin {
				tracker.Open(e.XID).Value += writes[i]
			}
		})
		log.Reset()
	}
	var open []xlog.XID
	for tx := range tracker.All() {
		open = append(open, tx.XID)
	}
	if slices.Sort(open); len(open) > 0 || tracker.Len() > 0 {
		lines = append(lines, fmt.Sprint(tracker.Len(), " open: ", open))
	}
	return strings.Join(lines, "; ")
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		name, script, want string
		merge              bool
	}{
		{name: "savepoints", script: "restart, write 10, write 11, abort 11, write 12, write 12, commit 10 12 13",
			want: "11 aborted@4: 1 from 3; 10 committed@7: 1 from 2 +12: 2"},
		{name: "a savepoint's top is named", script: "restart, write 10 11, write 12, assign 10 9 12, abort 11, abort 12",
			want: "11 aborted@5: 1 from 2 in 10; 12 aborted@6: 1 from 3 in 10"},
		{name: "merged savepoints", merge: true, script: "restart, write 10 11, write 12, assign 10 12, write 12, abort 12, write 13, commit 10 11 13",
			want: "10 committed@8: 4 from 2"},
		{name: "a crash", script: "restart, write 11, write 10, restart, write 12",
			want: "10 lost@4: 1 from 3; 11 lost@4: 1 from 2; 1 open: [12]"},
		{name: "a promotion", script: "write 10, promote", want: "10 lost@2: 1 from 1?"},
		{name: "running transactions, across a wraparound", script: "write 4294967295, write 3, write 4, running 4 5",
			want: "4294967295 lost@4: 1 from 1?; 3 lost@4: 1 from 2?; 1 open: [4]"},
		{name: "prepared, through restarts", script: "restart, write 10, write 11, prepare 10 11, restart, promote, running 10 12, commit-prepared 10 11",
			want: "10 committed@8: 1 from 2 +11: 1"},
		{name: "prepared, and begun before the WAL", script: "write 10, prepare 10, restart, commit-prepared 10, commit-prepared 9",
			want: "10 committed@4: 1 from 1?; 9 committed@5: 0 from 0?"},
		{name: "perhaps prepared in a gap", script: "restart, write 10, write 11, gap, write 11, restart, commit-prepared 10",
			want: "11 lost@6: 2 from 3?; 10 committed@7: 1 from 2?"},
		{name: "ended in a gap", script: "restart, write 10, gap, running 12 12, write 12, commit 12",
			want: "10 lost@4: 1 from 2; 12 committed@6: 1 from 5"},
		{name: "which began in the WAL", script: "commit 9, running 10 12, commit 12, commit 10, running 12 13, commit 13",
			want: "9 committed@1: 0 from 1?; 12 committed@3: 0 from 3; 10 committed@4: 0 from 4?; 13 committed@6: 0 from 6"},
		{name: "xids that share slots", script: "restart, write 5, write 1029, write 5, write 1029, commit 5, write 1029, write 2053, commit 1029",
			want: "5 committed@6: 2 from 2; 1029 committed@9: 3 from 3; 1 open: [2053]"},
	} {
		records := script(t, c.script)
		for size := 1; size <= len(records); size++ {
			if got := follow(t, records, size, c.merge); got != c.want {
				t.Errorf("%s, in batches of %d:\n got %s\nwant %s", c.name, size, got, c.want)
				break
			}
		}
	}
}

func recordsOf(t *testing.T, name string) (records []*xlog.Record) {
	t.Helper()
	a, err := reader.Open("../../testdata/"+name, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for r, err := range a.Records(reader.Range{}) {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, r.Clone())
	}
	return records
}

func TestBatchesDoNotChangeTheEndings(t *testing.T) {
	for _, name := range []string{"all-13", "all-18", "framing-12"} {
		records := recordsOf(t, name)
		for _, merge := range []bool{false, true} {
			whole := follow(t, records, len(records), merge)
			if !strings.Contains(whole, "committed") || whole != follow(t, records, 7, merge) {
				t.Errorf("%s, merge %v: small batches give other endings than %.200s", name, merge, whole)
			}
		}
	}
}

// A tracker with no callbacks takes a shortcut.
func TestOpenTransactionsDoNotDependOnCallbacks(t *testing.T) {
	open := func(tracker *Tracker[int]) (all []Transaction[int]) {
		for tx := range tracker.All() {
			all = append(all, *tx)
		}
		slices.SortFunc(all, func(x, y Transaction[int]) int { return x.XID.Compare(y.XID) })
		return all
	}
	for _, name := range []string{"all-18", "pgbench-18"} {
		silent, observed := new(Tracker[int]), &Tracker[int]{OnEnd: func(*Ending[int]) {}}
		for batch := range slices.Chunk(recordsOf(t, name), 50) {
			var log Log
			for _, r := range batch {
				_ = log.Add(r)
			}
			silent.Apply(&log, nil)
			observed.Apply(&log, nil)
			if got, want := open(silent), open(observed); !slices.Equal(got, want) {
				t.Fatalf("%s at %v: got %+v, want %+v", name, batch[0].LSN, got, want)
			}
		}
	}
}

func TestMalformedCommitStillEnds(t *testing.T) {
	records := script(t, "write 10, write 11, commit 10 11")
	records[2].Main = records[2].Main[:14]
	var ended []xlog.XID
	tracker := Tracker[int]{OnEnd: func(e *Ending[int]) { ended = append(ended, e.XID) }}
	var err error
	for _, r := range records {
		_, err = tracker.Add(r)
	}
	if _, ok := errors.AsType[*rmgr.PayloadError](err); !ok || !slices.Equal(ended, []xlog.XID{10}) || tracker.Find(11) == nil {
		t.Errorf("got %v, and %v ended", err, ended)
	}
}

func TestMergingKeepsMemoryLevel(t *testing.T) {
	const n = 4 * parentsPerGeneration
	tracker := Tracker[int]{Merge: func(top, sub *int) { *top += *sub }}
	for sub := range xlog.XID(n) {
		tx, _ := tracker.Add(&xlog.Record{Rmgr: xlog.RmgrHeap, XID: 11 + sub, TopXID: 10})
		tx.Value++
	}
	if held := len(tracker.parents.newer) + len(tracker.parents.older); tracker.Len() != 1 || tracker.Find(10).Value != n || held > n/2 {
		t.Errorf("%d open, %d parents, and a sum of %d", tracker.Len(), held, tracker.Find(10).Value)
	}
}

func TestOrdinaryTransactionsAllocateNothing(t *testing.T) {
	records := recordsOf(t, "pgbench-18")
	records = slices.DeleteFunc(records, func(r *xlog.Record) bool { return r.Rmgr == xlog.RmgrStandby })
	var log Log
	commits := 0
	tracker := Tracker[int]{OnEnd: func(*Ending[int]) { commits++ }}
	allocations := testing.AllocsPerRun(2, func() {
		for _, r := range records {
			_ = log.Add(r)
		}
		tracker.Apply(&log, nil)
		log.Reset()
	})
	if allocations != 0 || commits < 1000 {
		t.Errorf("%v allocations for %d commits", allocations, commits)
	}
}
