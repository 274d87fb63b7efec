package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// inspected is a live 18 whose tables records and blocks hold what pg_walinspect
// says of a varied stretch of its WAL.
type inspected struct {
	*pgtest.Server
	input []string // the arguments that make walsift read that stretch
}

// inspect uses the newest major that is installed.
func inspect(t *testing.T) inspected {
	t.Helper()
	s := pgtest.Start(t, slices.Max(pgtest.Majors), "wal_level = logical", "wal_compression = pglz", "max_prepared_transactions = 10", "timezone = UTC")
	s.SQL("CREATE EXTENSION pg_walinspect", "CHECKPOINT")
	start := s.LSN()
	for _, script := range []string{"shop.sql", "heap.sql"} {
		s.Script(testdata + "/recipes/sql/" + script)
	}
	s.SQL("CALL traffic(60)", "CHECKPOINT", "VACUUM FULL customers", "TRUNCATE audit_log", "CALL traffic(60)",
		`SELECT pg_create_restore_point(E'a "name", é\\ \n\x01')`, `SELECT pg_logical_emit_message(false, 'prefix', 'text')`)
	s.Switch()
	end := s.SQL("SELECT pg_current_wal_flush_lsn()")
	s.SQL(fmt.Sprintf("CREATE UNLOGGED TABLE records AS SELECT * FROM pg_get_wal_records_info('%s', '%s')", start, end),
		fmt.Sprintf("CREATE UNLOGGED TABLE blocks AS SELECT * FROM pg_get_wal_block_info('%s', '%s', false)", start, end))
	return inspected{s, []string{s.Data, "--start", start, "--end", end}}
}

// load copies the output of a walsift command into a new table.
func (s inspected) load(t *testing.T, table, columns, options string, args ...string) {
	t.Helper()
	path := filepath.Join(s.Dir, table)
	check(t, os.WriteFile(path, []byte(walsift(t, slices.Concat(args, s.input)...).OK(t)), 0o644))
	s.SQL(fmt.Sprintf("CREATE UNLOGGED TABLE %s (%s)", table, columns), fmt.Sprintf("COPY %s FROM '%s' (%s)", table, path, options))
}

// loadJSON loads each line as a value of the column j.
func (s inspected) loadJSON(t *testing.T, table string, args ...string) {
	t.Helper()
	s.load(t, table, "j jsonb", `FORMAT csv, QUOTE E'\x02', DELIMITER E'\x03'`, args...)
}

// same requires two queries to give the same rows, and at least some.
func (s inspected) same(t *testing.T, what, got, want string, least int) {
	t.Helper()
	if n, _ := strconv.Atoi(s.SQL("SELECT count(*) FROM (" + want + ") w")); n < least {
		t.Errorf("%s: only %d rows to compare", what, n)
	}
	const query = "(SELECT 'only ours', * FROM ((%[1]s) EXCEPT ALL (%[2]s)) d LIMIT 3) UNION ALL " +
		"(SELECT 'only theirs', * FROM ((%[2]s) EXCEPT ALL (%[1]s)) d LIMIT 3)"
	if differences := s.SQL(fmt.Sprintf(query, got, want)); differences != "" {
		t.Errorf("%s differs:\n%s", what, differences)
	}
}

func TestExportEqualsWalinspect(t *testing.T) {
	t.Parallel()
	s := inspect(t)
	const (
		common = "start_lsn pg_lsn, end_lsn pg_lsn, prev_lsn pg_lsn, xid xid, resource_manager text, record_type text, " +
			"record_length int, main_data_length int, fpi_length int, description text"
		block = "block_id int2, reltablespace oid, reldatabase oid, relfilenode oid, relforknumber int2, " +
			"relblocknumber int8, block_data_length int, block_fpi_length int"
		// The server prints times as SQL does, and an empty description as NULL.
		shared = "start_lsn, end_lsn, prev_lsn, xid::text, resource_manager, record_type, record_length, main_data_length, " +
			`regexp_replace(coalesce(description, ''), '(:\d\d)(?:\.?0*|(\.\d*[1-9])0*) UTC', '\1\2+00', 'g')`
		ofRecords = "SELECT " + shared + ", fpi_length FROM "
		ofBlocks  = "SELECT " + shared + ", block_id, reltablespace, reldatabase, relfilenode, relforknumber, relblocknumber, " +
			"block_data_length, block_fpi_length FROM "
	)
	s.loadJSON(t, "json_records", "dump", "--format", "jsonl")
	s.loadJSON(t, "json_blocks", "dump", "--format", "jsonl", "--per-block")
	s.load(t, "csv_records", common+", fields jsonb, blocks jsonb", "FORMAT csv, HEADER match", "dump", "--format", "csv")
	s.load(t, "csv_blocks", common+", "+block, "FORMAT csv, HEADER match", "dump", "--format", "csv", "--per-block")

	for what, from := range map[string]string{
		"JSON": "json_records, jsonb_to_record(j) r(" + common + ")",
		"CSV":  "csv_records",
	} {
		s.same(t, what, ofRecords+from, ofRecords+"records", 10000)
	}
	for what, from := range map[string]string{
		"JSON's blocks":  "json_records, jsonb_to_record(j) r(" + common + "), jsonb_to_recordset(j->'blocks') b(" + block + ")",
		"JSON per block": "json_blocks, jsonb_to_record(j) r(" + common + ", " + block + ")",
		"CSV's blocks":   "csv_records, jsonb_to_recordset(blocks) b(" + block + ")",
		"CSV per block":  "csv_blocks",
	} {
		s.same(t, what, ofBlocks+from, ofBlocks+"blocks", 10000)
	}
	s.same(t, "CSV's fields", "SELECT start_lsn, fields FROM csv_records", "SELECT (j->>'start_lsn')::pg_lsn, j->'fields' FROM json_records", 10000)
}

func exportDuckDB(t *testing.T, dir, query string) string {
	t.Helper()
	cmd := pgtest.Command(pgtest.Program(t, "duckdb"), "-batch", "-no-init", "-list", "-noheader",
		"-c", "SET autoinstall_known_extensions = false", "-c", query)
	cmd.Dir = dir
	return strings.TrimSpace(pgtest.Run(t, cmd).OK(t))
}

func TestExportParquetShardsInDuckDB(t *testing.T) {
	t.Parallel()
	pgtest.Program(t, "duckdb")
	for _, name := range []string{"all-18", "bigrecord-18", "cross4gb-18"} {
		c, dir := captured(t, name), t.TempDir()
		dump := func(file string, args ...string) {
			walsift(t, append(args, c.Dir, "--output", filepath.Join(dir, file))...).OK(t)
		}
		for k := 1; k <= 5; k++ {
			dump(fmt.Sprintf("wal-%d.parquet", k), "dump", "--format", "parquet", "--shard", fmt.Sprintf("%d/5", k))
		}
		dump("wal.jsonl", "dump", "--format", "jsonl")
		dump("blocks.parquet", "dump", "--format", "parquet", "--per-block")

		const columns = "start_lsn, end_lsn, prev_lsn, xid, resource_manager, record_type, record_length, main_data_length, fpi_length, description"
		integer := func(lsn string) string {
			return fmt.Sprintf("('0x' || split_part(%[1]s, '/', 1))::bigint * 4294967296 + ('0x' || split_part(%[1]s, '/', 2))::bigint = %[1]s_int", lsn)
		}
		got := exportDuckDB(t, dir, `
			CREATE VIEW wal AS FROM 'wal-*.parquet';
			CREATE VIEW ours AS SELECT `+columns+`, json(fields), to_json(blocks) FROM wal;
			CREATE VIEW theirs AS SELECT `+columns+`, json(fields), json(blocks) FROM read_json('wal.jsonl', maximum_depth = 1, columns = {
				start_lsn: text, end_lsn: text, prev_lsn: text, xid: bigint, resource_manager: text, record_type: text,
				record_length: int, main_data_length: int, fpi_length: int, description: text, fields: json, blocks: json
			}, maximum_object_size = 100000000);
			SELECT count(*), count(DISTINCT start_lsn), bool_and(`+integer("start_lsn")+" AND "+integer("end_lsn")+" AND "+integer("prev_lsn")+`) FROM wal;
			SELECT count(*) FROM (FROM ours EXCEPT ALL FROM theirs);
			CREATE VIEW unnested AS SELECT `+columns+`, unnest(blocks, recursive := true), COLUMNS('_int$') FROM wal;
			SELECT count(*) FROM ((FROM unnested EXCEPT ALL FROM 'blocks.parquet') UNION ALL (FROM 'blocks.parquet' EXCEPT ALL FROM unnested));`)
		if want := fmt.Sprintf("%[1]d|%[1]d|true\n0\n0", c.Records); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestExportShardsJoinIntoTheWhole(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bigrecord-18", "overwrite-13", "overwrite-18", "recycled-18", "recycled-switch-18", "torn-18", "promotion-18"} {
		dir := captured(t, name).Dir
		want := walsift(t, "dump", dir).OK(t)
		for _, n := range []int{2, 9} {
			var got strings.Builder
			for k := 1; k <= n; k++ {
				got.WriteString(walsift(t, "dump", dir, "--shard", fmt.Sprintf("%d/%d", k, n)).OK(t))
			}
			sameText(t, fmt.Sprintf("%s in %d shards", name, n), got.String(), want)
		}
	}
}
