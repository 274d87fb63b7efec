package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var (
	redoTransactions = flag.Int("redo-transactions", 60, "how many random transactions each client makes in TestRedoLive")
	redoSeed         = flag.Int("redo-seed", 1, "the seed of those transactions")
)

const redoTables = `
CREATE EXTENSION pageinspect;
CREATE TABLE busy (id int PRIMARY KEY, n int, note text, tail text, k int) WITH (fillfactor = 80);
CREATE INDEX ON busy (k);
CREATE TABLE part (k int, v text) PARTITION BY LIST (k);
CREATE TABLE part1 PARTITION OF part FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF part FOR VALUES IN (2);

-- The first index inserts a rival between the check for a conflict and the unique index, as
-- another session might. That cancels the speculative insert.
CREATE TABLE raced (id int, who text);
CREATE FUNCTION rival(id int) RETURNS int LANGUAGE sql AS $$ INSERT INTO public.raced VALUES (id, 'rival') RETURNING 0 $$;
CREATE FUNCTION race(id int, who text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
	$$ BEGIN RETURN CASE WHEN who = 'loser' THEN public.rival(id) ELSE 0 END; END $$;
CREATE INDEX ON raced (race(id, who));
CREATE UNIQUE INDEX ON raced (id);`

// redoScript writes each kind of heap record. A prepared transaction stands in for a second session.
const redoScript = `
INSERT INTO busy SELECT i, 0, repeat('n', i % 40), 'the same tail', i FROM generate_series(1, 150) i;
COPY busy (id, note) FROM stdin;
151	copied
152	\N
\.
BEGIN;
CREATE TABLE frozen (id int, v text);
COPY frozen FROM stdin (FREEZE);
1	one
2	\N
\.
COMMIT;
UPDATE frozen SET v = repeat('v', 1900);
UPDATE frozen SET v = v || 'w';
UPDATE frozen SET v = 'x' || v;
INSERT INTO part VALUES (1, 'moves');
UPDATE part SET k = 2;
INSERT INTO raced VALUES (1, 'first'), (2, 'loser'), (3, 'last') ON CONFLICT (id) DO NOTHING;
UPDATE busy SET k = -k WHERE id <= 50;
UPDATE busy SET n = n + 1 WHERE id % 9 = 0;
UPDATE busy SET tail = 'another tail' WHERE id % 31 = 0;
UPDATE busy SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 150) i) WHERE id = 7;
BEGIN;
UPDATE busy SET n = 10 WHERE id = 10;
SELECT FROM busy WHERE id = 11 FOR SHARE;
PREPARE TRANSACTION 'holder';
SELECT FROM busy WHERE id IN (10, 11) FOR KEY SHARE;
COMMIT PREPARED 'holder';
BEGIN;
UPDATE busy SET n = -1 WHERE id = 140;
ROLLBACK;
SELECT FROM busy WHERE id = 140 FOR UPDATE;
SELECT count(*) FROM busy;
DELETE FROM busy WHERE id % 5 = 0 OR id = 7;
VACUUM (FREEZE, INDEX_CLEANUP on) busy;
UPDATE busy SET n = 1 WHERE id = 141;
DELETE FROM frozen;
VACUUM frozen;
INSERT INTO frozen VALUES (3, 'after the truncation');`

const redoClient = `
\set id random(1, 200)
\set what random(1, 100)
\set size random(0, 300)
BEGIN;
\if :what <= 35
UPDATE busy SET n = n + 1 WHERE id = :id;
\elif :what <= 50
UPDATE busy SET note = nullif(repeat('x', :size % 7 * :size), ''), k = k + :what % 2 WHERE id = :id;
\elif :what <= 70
INSERT INTO busy VALUES (:id, 0, repeat('i', :size)) ON CONFLICT (id) DO UPDATE SET tail = excluded.note;
\elif :what <= 80
DELETE FROM busy WHERE id = :id;
\elif :what <= 95
SELECT FROM busy WHERE id = :id % 5 FOR KEY SHARE;
SAVEPOINT s;
UPDATE busy SET n = :size WHERE id = :id % 5;
\else
SELECT count(*) FROM busy;
\endif
\if :size % 10 = 0
ROLLBACK;
\else
COMMIT;
\endif
\if :size = 1
CHECKPOINT;
\elif :size < 5
VACUUM busy;
\elif :size < 7
VACUUM FREEZE busy;
\endif`

func contentsOf(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// sqlFile writes a script where the server's account can read it.
func sqlFile(t *testing.T, s *pgtest.Server, text string) string {
	path := filepath.Join(s.Dir, "script.sql")
	check(t, os.WriteFile(path, []byte(text+"\n"), 0o644))
	return path
}

// The comparison with the images is in a package that only its own test can import.
func TestRedoLive(t *testing.T) {
	t.Parallel()
	majors := pgtest.Majors
	pgtest.Find(t, majors[0])
	comparer := filepath.Join(t.TempDir(), "redo.test")
	pgtest.Run(t, exec.Command("go", "test", "-c", "-vet=off", "-o", comparer, moduleRoot+"/reader/rows/internal/redo")).OK(t)
	for _, major := range majors {
		t.Run(major, func(t *testing.T) {
			s := pgtest.Start(t, major, "max_prepared_transactions = 1")
			s.SQL(redoTables)
			s.SQL("ALTER SYSTEM SET wal_consistency_checking = 'heap,heap2'", "SELECT pg_reload_conf()")
			pgtest.WaitFor(t, "the setting", func() bool { return s.SQL("SHOW wal_consistency_checking") != "" })
			s.Switch()
			s.SQL("CHECKPOINT")
			start := s.LSN()
			s.Script(sqlFile(t, s, redoScript))
			if major == "19" {
				keep(t, "redo-19", s.WAL, start)
			}
			s.Run("pgbench", "-n", "-c4", "-t", fmt.Sprint(*redoTransactions), "--random-seed", fmt.Sprint(*redoSeed), "-f", sqlFile(t, s, redoClient))
			s.SQL("UPDATE busy SET n = n WHERE id = 1", "VACUUM busy", "CREATE TABLE flushed ()")

			wal := t.TempDir()
			first, last := s.SQL("SELECT pg_walfile_name('"+start+"')"), s.Switch()
			entries, err := os.ReadDir(s.WAL)
			check(t, err)
			for _, e := range entries {
				if e.Name() >= first && e.Name() <= last {
					check(t, os.Symlink(filepath.Join(s.WAL, e.Name()), filepath.Join(wal, e.Name())))
				}
			}
			r := pgtest.Run(t, exec.Command(comparer, "-test.run", "ServersImages", "-test.v", "-wal", wal))
			if t.Log(r.Stdout); r.Exit != 0 {
				t.Fatal(r.Stderr)
			}
			for _, table := range []string{"busy", "frozen", "raced", "part1"} {
				pages, err := strconv.Atoi(s.SQL("SELECT least(pg_relation_size('" + table + "') / 8192, 2)"))
				check(t, err)
				for block := range pages {
					samePage(t, serverPage(t, s, table, block), "page", wal, "--relation", s.SQL("SELECT pg_relation_filepath('"+table+"')"), "--block", fmt.Sprint(block))
				}
			}
		})
	}
}

// pageItems is a page as walsift's JSON has it.
type pageItems struct {
	LSN   string
	Items []map[string]any
}

func serverPage(t *testing.T, s *pgtest.Server, table string, block int) (p pageItems) {
	t.Helper()
	check(t, json.Unmarshal([]byte(s.SQL(fmt.Sprintf(`SELECT jsonb_strip_nulls(jsonb_build_object('lsn', (page_header(p)).lsn, 'items',
		(SELECT coalesce(jsonb_agg(to_jsonb(i) || jsonb_build_object('t_xmin', t_xmin::text::int8, 't_xmax', t_xmax::text::int8)), '[]') FROM heap_page_items(p) i)))
		FROM get_raw_page('%s', %d) p`, table, block))), &p))
	return p
}

// samePage compares all but the hint bits and the command ids, which WAL does not carry.
func samePage(t *testing.T, want pageItems, args ...string) {
	t.Helper()
	got := walsiftJSON[pageItems](t, 0, args...)
	for _, item := range slices.Concat(got.Items, want.Items) {
		if mask, ok := item["t_infomask"].(float64); ok {
			item["t_infomask"] = float64(int(mask) &^ 0x0F20)
			delete(item, "t_field3")
		}
	}
	if lsnOf(t, got.LSN) != lsnOf(t, want.LSN) || len(got.Items) != len(want.Items) {
		t.Fatalf("%v: %d items at %s, want %d at %s", args, len(got.Items), got.LSN, len(want.Items), want.LSN)
	}
	for i := range got.Items {
		if !reflect.DeepEqual(got.Items[i], want.Items[i]) {
			t.Fatalf("%v:\n got %v\nwant %v", args, got.Items[i], want.Items[i])
		}
	}
}

func TestPageReplacesACorruptBlock(t *testing.T) {
	t.Parallel()
	for _, major := range []string{"13", "18"} {
		t.Run(major, func(t *testing.T) {
			s := pgtest.Find(t, major).Init(t, 1)
			if s.Major < 18 {
				s.Run("pg_checksums", "--enable", "--no-sync", "-D", s.Data)
			}
			s.Start("full_page_writes = off")
			s.SQL("CREATE TABLE t (id int PRIMARY KEY, v text) WITH (fillfactor = 50)", "INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 400) i", "VACUUM t")
			backup := s.Backup()
			start := strings.Fields(string(contentsOf(t, filepath.Join(backup.Data, "backup_label"))))[3]
			file := s.SQL("SELECT pg_relation_filepath('t')")
			// Block 0 changes with no image, block 1 with one, and block 2 not at all.
			s.SQL("UPDATE t SET v = 'no image' WHERE id = 1", "ALTER SYSTEM SET full_page_writes = on", "SELECT pg_reload_conf()")
			pgtest.WaitFor(t, "images", func() bool {
				s.SQL("CHECKPOINT")
				return s.SQL("SELECT full_page_writes FROM pg_control_checkpoint()") == "t"
			})
			s.SQL("UPDATE t SET v = 'image' WHERE ctid = '(1,1)'", "DELETE FROM t WHERE ctid = '(1,2)'")
			// Reading block 0 would set hint bits, and so log its image.
			const contents = "SELECT md5(string_agg(t::text, ',' ORDER BY id)), count(*) FROM t"
			copied := s.Backup()
			s.Stop()
			copied.Start()
			want := copied.SQL(contents)
			copied.Remove()

			path := filepath.Join(s.Data, file)
			data := contentsOf(t, path)
			copy(data[5000:], bytes.Repeat([]byte("corrupt!"), 2*1024))
			check(t, os.WriteFile(path, data, 0))
			s.Start()
			if r := pgtest.Run(t, s.Command("psql", "-XAtc", contents)); !strings.Contains(r.Stderr, "invalid page in block 0") {
				t.Fatalf("the server reads the corrupt table: %+v", r)
			}
			s.Stop()

			for block := range 3 {
				args := []string{"page", s.WAL, "--start", start, "--relation", file, "--block", fmt.Sprint(block), "--format", "raw"}
				if block != 1 {
					// The corrupt directory itself is no help, though its server has stopped.
					r := walsift(t, append(args, "--pgdata", s.Data)...)
					if r.Exit != 3 || r.Stdout != "" || !strings.Contains(r.Stderr, "base backup") {
						t.Errorf("block %d with no backup: exit status %d, %d bytes, and %s", block, r.Exit, len(r.Stdout), r.Stderr)
					}
					args = append(args, "--pgdata", backup.Data)
				}
				if n := copy(data[block*8192:], walsift(t, args...).OK(t)); n != 8192 {
					t.Fatalf("block %d has %d bytes", block, n)
				}
			}
			check(t, os.WriteFile(path, data, 0))
			s.Run("pg_checksums", "--check", "-D", s.Data, "--filenode", filepath.Base(file))
			s.Start()
			if got := s.SQL(contents); got != want || !strings.HasSuffix(got, "|399") {
				t.Errorf("the repaired table has %s, want %s", got, want)
			}

			// A backup is of no use to WAL that starts after it, or that has a gap since.
			late := walsift(t, "page", s.WAL, "--start", fmt.Sprint(lsnOf(t, start)+8), "--relation", file, "--block", "3", "--pgdata", backup.Data, "--end", s.SQL("SELECT redo_lsn FROM pg_control_checkpoint()"))
			if late.Exit != 3 || !strings.Contains(late.Stderr, "before the WAL that was read") {
				t.Errorf("with WAL that starts late: exit status %d, and %s", late.Exit, late.Stderr)
			}
		})
	}
}
