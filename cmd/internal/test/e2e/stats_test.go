package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var statsKeys = []string{"rmgr", "record", "relation", "table", "database", "xid", "time"}

type statsAmount struct {
	Records     int64
	RecordBytes int64 `json:"record_bytes"`
	FPIBytes    int64 `json:"fpi_bytes"`
	TotalBytes  int64 `json:"total_bytes"`
}

type statsReport struct {
	Rows []struct {
		Key, Name, Outcome string
		statsAmount
	}
	Total statsAmount
}

// statsChecked runs stats, and requires rows that add up to the total.
func statsChecked(t *testing.T, args ...string) statsReport {
	t.Helper()
	report := walsiftJSON[statsReport](t, 0, append([]string{"stats"}, args...)...)
	var sum statsAmount
	for _, row := range report.Rows {
		sum = statsAmount{sum.Records + row.Records, sum.RecordBytes + row.RecordBytes, sum.FPIBytes + row.FPIBytes, sum.TotalBytes + row.TotalBytes}
	}
	if sum != report.Total || sum.TotalBytes != sum.RecordBytes+sum.FPIBytes {
		t.Errorf("%v: the rows add up to %v, and the total is %v", args, sum, report.Total)
	}
	return report
}

func TestStatsNamesEveryListedRelation(t *testing.T) {
	t.Parallel()
	c := captured(t, "incident-18")
	text, err := os.ReadFile(c.path("relations.csv"))
	check(t, err)
	list, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	check(t, err)
	names := map[string]string{}
	for _, row := range list[1:] {
		names[strings.Join(row[:3], "/")] = row[3] + "." + row[4]
	}
	listed := 0
	for _, row := range statsChecked(t, c.Dir, "--by", "relation", "--names", c.path("relations.csv")).Rows {
		if want, ok := names[row.Key]; ok {
			if listed++; row.Name != want {
				t.Errorf("%s is named %q, want %q", row.Key, row.Name, want)
			}
		}
	}
	if listed < 20 {
		t.Errorf("only %d rows are listed", listed)
	}
}

func TestStatsDoesNotDependOnJobs(t *testing.T) {
	t.Parallel()
	c := unpacked(t, "all-13")
	for _, by := range statsKeys {
		one := walsift(t, "stats", c.Dir, "--by", by, "--format", "json", "-j1").OK(t)
		sameText(t, "--by "+by, walsift(t, "stats", c.Dir, "--by", by, "--format", "json", "-j4").OK(t), one)
	}
}

func TestStatsAgreesWithWalinspect(t *testing.T) {
	t.Parallel()
	s := inspect(t)
	for _, by := range statsKeys {
		for _, extra := range [][]string{nil, {"--top", "3"}} {
			total := statsChecked(t, slices.Concat(s.input, extra, []string{"--by", by})...).Total
			s.same(t, "the total by "+by, statsValues(total), "SELECT count(*), sum(record_length), sum(fpi_length) FROM records", 1)
		}
	}

	const amounts = "records bigint, record_bytes bigint, fpi_bytes bigint, total_bytes bigint"
	load := func(by, columns string, args ...string) string {
		s.load(t, "by_"+by, columns, "FORMAT csv, HEADER match", append([]string{"stats", "--format", "csv", "--by", by}, args...)...)
		return "SELECT key, records, total_bytes, fpi_bytes FROM by_" + by
	}
	const sums = ", count(*), sum(record_length), sum(fpi_length) FROM "
	s.same(t, "--by rmgr", load("rmgr", "key text, "+amounts), "SELECT resource_manager"+sums+"records GROUP BY 1", 8)
	s.same(t, "--by record", load("record", "key text, "+amounts), "SELECT resource_manager || '/' || record_type"+sums+"records GROUP BY 1", 30)

	s.SQL(`CREATE VIEW shares AS
		SELECT concat_ws('/', reltablespace, reldatabase, relfilenode) AS key, reldatabase, relfilenode,
			(block_id = min(block_id) OVER w)::int AS records, block_fpi_length AS fpi_bytes,
			block_data_length + block_fpi_length + CASE WHEN block_id = min(block_id) OVER w
				THEN record_length - sum(block_data_length + block_fpi_length) OVER w ELSE 0 END AS total_bytes
		FROM blocks WINDOW w AS (PARTITION BY start_lsn)`)
	const (
		shareSums  = ", sum(records), sum(total_bytes), sum(fpi_bytes) FROM shares "
		noRelation = " UNION ALL SELECT '(no relation)'" + sums + "records WHERE block_ref IS NULL"
	)
	s.same(t, "--by relation", load("relation", `key text, name text, `+amounts+`, "table" text`), "SELECT key"+shareSums+"GROUP BY 1"+noRelation, 40)
	s.same(t, "--by database", load("database", "key text, name text, "+amounts), "SELECT reldatabase::text"+shareSums+"GROUP BY 1"+noRelation, 2)

	s.SQL("CHECKPOINT")
	load("table", "key text, "+amounts+", heap_bytes bigint, index_bytes bigint, toast_bytes bigint, database oid, database_name text", "--pgdata", s.Data)
	s.same(t, "a table's parts", "SELECT heap_bytes, index_bytes, database_name FROM by_table WHERE key = 'public.orders'",
		`SELECT sum(total_bytes) FILTER (WHERE relfilenode = pg_relation_filenode('orders')),
			sum(total_bytes) FILTER (WHERE relfilenode IN (SELECT pg_relation_filenode(indexrelid) FROM pg_index WHERE indrelid = 'orders'::regclass)),
			'postgres' FROM shares`, 1)
	// A relation's first relfilenode is its OID, and VACUUM FULL gave each of these another.
	s.same(t, "a rewritten table", "SELECT heap_bytes + index_bytes FROM by_table WHERE key = 'public.customers' AND toast_bytes > 50000",
		`SELECT sum(total_bytes) FROM shares s JOIN pg_class c ON s.relfilenode IN (c.oid, c.relfilenode)
			WHERE relname IN ('customers', 'customers_pkey', 'customers_email_key')`, 1)

	s.SQL(`CREATE VIEW commits AS SELECT start_lsn AS lsn, substring(description FROM '\d{4}-[^+]*\+00')::timestamptz AS at
		FROM records WHERE record_type IN ('COMMIT', 'COMMIT_PREPARED')`)
	s.same(t, "--by time", load("time", "key timestamptz, "+amounts+", checkpoints int", "--bucket", "50ms")+" WHERE records > 0",
		"SELECT date_bin('50ms', c.at, 'epoch')"+sums+`(
			SELECT record_length, fpi_length, coalesce(min(lsn) OVER (ORDER BY start_lsn DESC), max(lsn) OVER ()) AS lsn
			FROM records LEFT JOIN commits ON lsn = start_lsn) r JOIN commits c USING (lsn) GROUP BY 1`, 5)
	s.same(t, "checkpoints", "SELECT sum(checkpoints) FROM by_time", "SELECT count(*) FROM records WHERE record_type = 'CHECKPOINT_ONLINE'", 1)
}

func statsValues(a statsAmount) string {
	return fmt.Sprintf("SELECT %d, %d, %d", a.Records, a.TotalBytes, a.FPIBytes)
}

func TestStatsFoldsSubtransactions(t *testing.T) {
	t.Parallel()
	for release, level := range map[string]string{"13": "replica", "18": "logical"} {
		s := pgtest.Start(t, release, "wal_level = "+level, "max_prepared_transactions = 2")
		s.SQL("CREATE TABLE t (n int)")
		start := s.LSN()
		const savepoints = "DO $$ BEGIN FOR i IN 1..%d LOOP BEGIN INSERT INTO t VALUES (i); EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$"
		var want []string
		for n, ending := range map[int][]string{200: {"COMMIT"}, 30: {"ROLLBACK"}, 20: {"PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'"}} {
			xid := s.SQL(append([]string{"BEGIN", fmt.Sprintf(savepoints, n), "SELECT txid_current()"}, ending...)...)
			want = append(want, fmt.Sprint(xid, " ", n, " ", map[bool]string{true: "aborted", false: "committed"}[n == 30]))
		}
		s.Switch()
		var got []string
		for _, row := range statsChecked(t, s.Data, "--start", start, "--by", "xid", "-r", "Heap").Rows {
			got = append(got, fmt.Sprint(row.Key, " ", row.Records, " ", row.Outcome))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: got %q, want %q", release, got, want)
		}
	}
}
