package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

type rowWithExtras struct {
	LSN      xlog.LSN `json:"start_lsn"`
	XID      xlog.XID
	Type     string `json:"record_type"`
	Time     string
	Table    string `json:"table_name"`
	Timeline xlog.Timeline
}

func dumpWithExtras(t *testing.T, args ...string) (text string, rows []rowWithExtras) {
	t.Helper()
	got := runWalsift(t, append([]string{"dump", "--format=jsonl", "--with=time,table,cluster"}, args...)...)
	if got.status != statusOK {
		t.Fatalf("%q: status %d, %s", args, got.status, got.stderr)
	}
	for line := range strings.Lines(got.stdout) {
		var row rowWithExtras
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return got.stdout, rows
}

func TestExtrasDoNotDependOnTheSelection(t *testing.T) {
	const wal = "../../testdata/incident-18"
	whole, rows := dumpWithExtras(t, wal)
	shards := ""
	for k := range 5 {
		text, _ := dumpWithExtras(t, wal, fmt.Sprintf("--shard=%d/5", k+1))
		shards += text
	}
	if shards != whole {
		t.Error("the shards are not the whole")
	}

	since, until := rows[len(rows)/4].Time, rows[len(rows)-1].Time
	var window, deletes strings.Builder
	i := 0
	for line := range strings.Lines(whole) {
		r := rows[i]
		if i++; r.Time >= since && r.Time <= until {
			window.WriteString(line)
		}
		// The server's own account of this transaction is in the fixture's case.json.
		if r.XID == 889 && r.Type == "DELETE" && r.Table == "public.orders" {
			deletes.WriteString(line)
		}
		if r.XID == 889 && r.Type == "COMMIT" && r.Time != "2026-12-25T10:00:49.425430Z" {
			t.Errorf("the commit has the time %s", r.Time)
		}
	}
	if text, _ := dumpWithExtras(t, wal, "--since", since, "--until", until); text != window.String() {
		t.Error("--since and --until do not select by the column time")
	}
	if text, some := dumpWithExtras(t, wal, "-x889", "-rHeap", "-R1663/16384/16397", "-n4000"); len(some) != 4000 || !strings.HasPrefix(deletes.String(), text) {
		t.Errorf("the first %d deletes from orders differ under filters, or have a wrong table", len(some))
	}
}

func TestTableFromAList(t *testing.T) {
	list := filepath.Join(t.TempDir(), "names.csv")
	names := runWalsift(t, "names", "../../testdata/incident-18", "--format=csv").stdout
	if err := os.WriteFile(list, []byte(names), 0o644); err != nil {
		t.Fatal(err)
	}
	deletes := []string{"../../testdata/incident-18", "--start=0/1000000", "--end=0/1010000", "-R1663/16384/16397", "-n1"}
	_, without := dumpWithExtras(t, deletes...)
	_, with := dumpWithExtras(t, append(deletes, "--names", list)...)
	if len(with) != 1 || without[0].Table != "" || with[0].Table != "public.orders" {
		t.Errorf("got %+v, and with the list %+v", without, with)
	}
}

func TestTimelineChangesAtTheSwitchPoint(t *testing.T) {
	_, rows := dumpWithExtras(t, "../../testdata/promotion-18")
	want := xlog.Timeline(1)
	for _, r := range rows {
		if r.Type == "END_OF_RECOVERY" {
			want = 2
		}
		if r.Timeline != want {
			t.Fatalf("%+v is not on timeline %d", r, want)
		}
	}
	if want != 2 {
		t.Error("there is no promotion")
	}
}

func TestExtrasThatCannotBeFilled(t *testing.T) {
	for args, want := range map[string]string{
		"all-18 --with=time":                           "--with needs --format",
		"all-18 --format=csv --with=time,tables":       `"tables" is not time, table or cluster`,
		"all-18 --format=csv --with=":                  "--with",
		"all-18 --format=csv --with=time --names=x":    "need --with table",
		"all-18 --format=csv --with=table --follow":    "--follow has yet to see",
		"all-18 --format=csv --with=table --pgdata=no": "--pgdata no",
		"framing-12 --format=csv --with=time":          "PostgreSQL 12",
	} {
		got := runWalsift(t, strings.Fields("dump ../../testdata/"+args)...)
		if got.status != statusTrouble || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: status %d, %s", args, got.status, got.stderr)
		}
	}
}
