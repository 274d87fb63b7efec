package e2e

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var changeSeeds = flag.Int("change-seeds", 1, "how many random workloads TestStatsCountsRowsAsTheServerDoes runs")

type growthRow struct {
	Key string
	statsAmount
	Inserts, Updates, Deletes int64
	HOTUpdates                int64 `json:"hot_updates"`
	Against                   *statsAmount
}

type growthReport struct {
	Rows        []growthRow
	Total       statsAmount
	UnusedBytes int64 `json:"unused_bytes"`
	Findings    []string
	Unmatched   []string `json:"unmatched_tables"`
	Compression struct {
		Image int64 `json:"image_bytes"`
		LZ4   int64 `json:"lz4_bytes"`
		Zstd  int64 `json:"zstd_bytes"`
		Plain int64 `json:"uncompressed_bytes"`
	}
}

func (r growthReport) row(key string) (row growthRow) {
	if i := slices.IndexFunc(r.Rows, func(w growthRow) bool { return w.Key == key }); i >= 0 {
		row = r.Rows[i]
	}
	return row
}

// growthServer is a running 18, and one session of it.
type growthServer struct {
	*pgtest.Session
	t      *testing.T
	server *pgtest.Server
}

func newGrowthServer(t *testing.T, settings ...string) growthServer {
	t.Parallel()
	s := pgtest.Start(t, "18", settings...)
	session := s.Connect()
	t.Cleanup(session.Close)
	return growthServer{session, t, s}
}

// mark commits, and returns where that has flushed the WAL to.
func (s growthServer) mark() string {
	s.SQL("SELECT pg_logical_emit_message(true, 'mark', '')")
	return s.SQL("SELECT pg_current_wal_flush_lsn()")
}

// run returns the options that select the WAL of some statements.
func (s growthServer) run(statements ...string) (from, to string) {
	from = s.mark()
	for _, statement := range statements {
		s.SQL("%s", statement)
	}
	return from, s.mark()
}

func (s growthServer) stats(from, to string, args ...string) growthReport {
	s.t.Helper()
	return walsiftJSON[growthReport](s.t, 0, append([]string{"stats", s.server.WAL, "--start", from, "--end", to}, args...)...)
}

func TestStatsCountsRowsAsTheServerDoes(t *testing.T) {
	s := newGrowthServer(t)
	rows := filepath.Join(s.server.Dir, "rows.csv")
	check(t, os.WriteFile(rows, []byte(strings.Repeat("7,7,copied\n", 700)), 0o644))
	for seed := range uint64(*changeSeeds) {
		random, from := rand.New(rand.NewPCG(seed, 12)), s.mark()
		s.SQL(`CREATE SCHEMA s%d; SET search_path = s%[1]d;
			CREATE TABLE plain (id int, n int, note text) WITH (fillfactor = 50);
			CREATE TABLE indexed (id int, n int, note text); CREATE INDEX ON indexed (n);
			CREATE TABLE keyed (id int PRIMARY KEY, n int);
			CREATE TABLE parted (id int, n int, note text) PARTITION BY RANGE (n);
			CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (50); CREATE TABLE high PARTITION OF parted DEFAULT;
			CREATE MATERIALIZED VIEW summary AS SELECT * FROM keyed`, seed)
		for step := range 150 {
			statement := pickOne(random, []string{
				"INSERT INTO $t SELECT i, i % 100, 'x' FROM generate_series(1, $n) i",
				"INSERT INTO $t SELECT i, i, (SELECT string_agg(md5(j::text), '') FROM generate_series(1, 300) j) FROM generate_series(1, 3) i",
				"COPY $t FROM '" + rows + "' CSV",
				"UPDATE $t SET id = id + 1 WHERE id % 7 = $n % 7", "UPDATE $t SET n = (n + 30) % 100 WHERE id < $n",
				"DELETE FROM $t WHERE id % 5 = $n % 5", "SELECT FROM $t WHERE id < 9 FOR UPDATE",
				"INSERT INTO keyed SELECT i, i FROM generate_series($n, 2 * $n) i ON CONFLICT (id) DO UPDATE SET n = 0",
				"INSERT INTO keyed SELECT i, i FROM generate_series($n, 3 * $n) i ON CONFLICT DO NOTHING",
				"BEGIN; DELETE FROM $t; INSERT INTO $t VALUES (1, 1); ROLLBACK",
				"BEGIN; SAVEPOINT a; UPDATE $t SET note = 'y' WHERE id < 20; ROLLBACK TO a; INSERT INTO $t VALUES (2, 2); COMMIT",
				"TRUNCATE $t", "VACUUM $t", "VACUUM FULL $t", "CHECKPOINT", "REFRESH MATERIALIZED VIEW summary",
				"ALTER TABLE $t ALTER id TYPE int USING id + 0", "CREATE TABLE copy$s AS SELECT * FROM $t",
			})
			s.SQL("%s", strings.NewReplacer("$t", pickOne(random, []string{"plain", "indexed", "parted"}), "$n", fmt.Sprint(1+random.IntN(300)), "$s", fmt.Sprint(step)).Replace(statement))
		}
		to := s.mark()
		s.SQL("SELECT pg_stat_force_next_flush()")
		want := s.SQL("SELECT schemaname || '.' || relname, n_tup_ins, n_tup_upd, n_tup_hot_upd, n_tup_del FROM pg_stat_user_tables WHERE schemaname = 's%d' AND relname <> 'parted'", seed)
		for _, args := range [][]string{{"-j1"}, {"-j8", "--against", "0/1.." + from}} {
			report := s.stats(from, to, append(args, "--by", "table")...)
			for line := range strings.SplitSeq(want, "\n") {
				key, _, _ := strings.Cut(line, "|")
				w := report.row(key)
				sameText(t, fmt.Sprint("seed ", seed, args), fmt.Sprintf("%s|%d|%d|%d|%d", key, w.Inserts, w.Updates, w.HOTUpdates, w.Deletes), line)
			}
		}
	}
}

func TestStatsEstimatesCompression(t *testing.T) {
	s := newGrowthServer(t)
	for name, columns := range map[string]string{
		"numbers": "i, i % 1000 AS b, now() AS c", "hashes": "i, md5(i::text) AS b, i * 1.5 AS c", "padding": "i, 0 AS b, ''::char(84) AS c",
		"prose": "i, (SELECT description FROM pg_description OFFSET i % 90 LIMIT 1) AS b, gen_random_uuid() AS c",
	} {
		written, reports := map[string]int64{}, map[string]growthReport{}
		s.SQL("CREATE TABLE %s AS SELECT %s FROM generate_series(1, 10000) i", name, columns)
		for _, method := range []string{"off", "lz4", "zstd"} {
			table := name + "_" + method
			s.SQL("CREATE TABLE %s AS TABLE %s; CREATE INDEX ON %[1]s (i); CREATE INDEX ON %[1]s (b); SET wal_compression = %[3]s", table, name, method)
			s.SQL("VACUUM %s", table)
			from, to := s.run("CHECKPOINT", "UPDATE "+table+" SET i = -i WHERE i % 40 = 0")
			reports[method] = s.stats(from, to, "--compression")
			written[method] = reports[method].Total.FPIBytes
		}
		for _, source := range []string{"off", "lz4"} {
			c := reports[source].Compression
			for method, estimate := range map[string]int64{"off": c.Plain, "lz4": c.LZ4, "zstd": c.Zstd} {
				miss := float64(estimate)/float64(written[method]) - 1
				if t.Logf("%s, %s from %s: %+.1f%%", name, method, source, 100*miss); math.Abs(miss) > 0.1 || c.Image != written[source] {
					t.Errorf("%s with %s: the server wrote %d bytes, and the estimates are %+v", name, method, written[method], c)
				}
			}
		}
	}
}

func TestStatsBlamesTheIndexThatEndedHOTUpdates(t *testing.T) {
	s := newGrowthServer(t)
	origin := s.mark()
	s.SQL(`CREATE TABLE visits (id int PRIMARY KEY, seen int, note text) WITH (fillfactor = 50); CREATE TABLE log (note text);
		INSERT INTO visits SELECT i, 0, 'x' FROM generate_series(1, 2000) i`)
	work := slices.Repeat([]string{"UPDATE visits SET seen = seen + 1 WHERE id % 4 = 0", "INSERT INTO log SELECT repeat('x', 500) FROM generate_series(1, 200)"}, 10)
	clock := func() string { return s.SQL("SELECT clock_timestamp()") }
	s.mark()
	began := clock()
	first, _ := s.run(work...)
	ended := clock()
	from, to := s.run(work...)
	if steady := s.stats(from, to, "--by", "table", "--against", first+".."+from); len(steady.Findings) != 0 || steady.Findings == nil {
		t.Errorf("the same work twice: %q", steady.Findings)
	}
	s.SQL("CREATE INDEX by_seen ON visits (seen)")
	since := clock()
	_, to = s.run(work...)

	compared := []string{"--since", since, "--against", began + ".." + ended}
	for _, args := range [][]string{append(compared, "--by", "table"), append(compared, "--by", "record"), {"--by", "table"}} {
		for start, table := range map[string]string{origin: "public.visits", first: ""} { // the later start may lack its name
			got := s.stats(start, to, args...).Findings
			if len(got) == 0 || !strings.HasPrefix(got[0], table) || !strings.Contains(got[0], "lost its HOT updates") || !strings.Contains(got[0], "public.by_seen") {
				t.Errorf("%q from %s: %q", args, start, got)
			}
		}
	}
	for _, by := range []string{"rmgr", "record", "relation", "table", "database"} {
		both, earlier := s.stats(origin, to, append(compared, "--by", by)...), s.stats(origin, to, "--since", began, "--until", ended, "--by", by)
		for _, w := range earlier.Rows {
			if got := both.row(w.Key).Against; got == nil || *got != w.statsAmount {
				t.Errorf("%s has %v by itself, and %v as the earlier period", w.Key, w.statsAmount, got)
			}
		}
		if alone := s.stats(origin, to, "--since", since, "--by", by); both.Total != alone.Total {
			t.Errorf("by %s, the total is %v, and %v with --against", by, alone.Total, both.Total)
		}
	}
}

func TestStatsFindsEachCause(t *testing.T) {
	s := newGrowthServer(t)
	s.SQL("CREATE TABLE t AS SELECT i, repeat('x', 400) AS note FROM generate_series(1, 5000) i")
	s.SQL("CREATE TABLE unread AS TABLE t")
	s.SQL("CREATE TABLE more (LIKE t)")
	quiet := slices.Repeat([]string{"INSERT INTO more TABLE t LIMIT 20"}, 20)
	before, after := s.run(quiet...)
	touch := "SELECT FROM t WHERE i % 15 = 0 FOR UPDATE"
	s.SQL("%s", touch)
	for _, c := range []struct {
		says  string
		count int
		work  []string
	}{
		{"max_wal_size", 2, slices.Repeat([]string{"CHECKPOINT", touch}, 4)}, // its images are for hint bits too
		{"hint bits", 1, []string{"SELECT count(*) FROM unread"}},
		{"archive_timeout", 1, slices.Repeat([]string{"INSERT INTO more VALUES (1)", "SELECT pg_switch_wal()"}, 9)},
		{"One transaction", 1, []string{"BEGIN; " + strings.Repeat("SAVEPOINT a; INSERT INTO more TABLE t LIMIT 50; ", 100) + "COMMIT"}},
	} {
		from, to := s.run(c.work...)
		report := s.stats(from, to)
		for _, got := range [][]string{report.Findings, s.stats(from, to, "--against", before+".."+after).Findings} {
			if len(got) != c.count || !strings.Contains(got[0], c.says) {
				t.Fatalf("want %d findings, the first with %q; got %q", c.count, c.says, got)
			}
		}
		// Page headers and padding are all that is left.
		length := int64(lsnOf(t, to) - lsnOf(t, from))
		if rest := length - report.Total.TotalBytes - report.UnusedBytes; rest < 0 || rest > length/50 {
			t.Errorf("%s: of %d bytes, %d are records and %d unused", c.says, length, report.Total.TotalBytes, report.UnusedBytes)
		}
		if same := s.stats(from, to, "--against", from+".."+to); len(same.Findings) != 0 {
			t.Errorf("%s: against itself, %q", c.says, same.Findings)
		}
		if c.says != "One transaction" {
			continue
		}
		top := s.stats(from, to, "--by", "xid", "--top", "1").Rows[0]
		if own := s.stats(from, to, "-x", top.Key); own.Total != top.statsAmount || !strings.Contains(report.Findings[0], ", "+top.Key+",") {
			t.Errorf("--by xid has %+v, -x has %+v, and the finding is %q", top, own.Total, report.Findings)
		}
	}
}

func TestStatsByTableNameAndType(t *testing.T) {
	t.Parallel()
	dir := captured(t, "incident-18").Dir
	stats := func(args ...string) growthReport {
		return walsiftJSON[growthReport](t, 0, append([]string{"stats", dir}, args...)...)
	}
	tables, types := stats("--by", "table"), stats("--by", "record")
	for _, key := range []string{"public.orders", "public.customers", "public.staging", "invoices"} {
		if got := stats("--table", key, "--table", "typo"); got.Total != tables.row(key).statsAmount || !slices.Equal(got.Unmatched, []string{"typo"}) {
			t.Errorf("%s: %+v, and its row is %+v", key, got, tables.row(key))
		}
	}
	for _, w := range types.Rows[:8] {
		if got := stats("--type", strings.ToLower(w.Key)).Total; got != w.statsAmount {
			t.Errorf("%s: %v, and its row is %v", w.Key, got, w.statsAmount)
		}
	}
	for _, args := range []string{"--type Heap/INSRT", "--against 1h", "--against 0/2..0/1", "--against 0/1..0/2 --by xid"} {
		if r := walsift(t, append([]string{"stats", dir}, strings.Fields(args)...)...); r.Exit != 2 || r.Stdout != "" {
			t.Errorf("%s: %+v", args, r)
		}
	}
}

func TestStatsNamesTheBranchThatItLeavesOut(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "csv", "html"} {
		r := walsift(t, "stats", captured(t, "diverged-18").Dir, "--since", "2100-01-01", "--format", format)
		if !strings.Contains(r.Stdout+r.Stderr, "give --timeline 1") {
			t.Errorf("%s: %+v", format, r)
		}
	}
}

func TestStatsGivesCSVTheCountsOnRequest(t *testing.T) {
	t.Parallel()
	args := []string{"stats", captured(t, "incident-18").Dir, "--by", "table", "--top", "1", "--format", "csv"}
	usual := strings.Split(walsift(t, args...).OK(t), "\n")
	more := strings.Split(walsift(t, append(args, "--row-counts")...).OK(t), "\n")
	sameText(t, "the header", more[0], usual[0]+",inserts,updates,hot_updates,deletes")
	sameText(t, "the row of public.orders", more[1], usual[1]+",540,531,0,4500")
}
