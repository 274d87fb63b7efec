package e2e

import (
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

type namesRow struct {
	Relfilenode, Name, Kind, Table string
	From                           xlog.LSN `json:"from_lsn"`
	Until                          xlog.LSN `json:"until_lsn"`
}

func namesOf(t *testing.T, args ...string) []namesRow {
	t.Helper()
	return walsiftJSON[struct{ Relations []namesRow }](t, 0, append([]string{"names"}, args...)...).Relations
}

// namesNow returns the last name of each file that was not deleted.
func namesNow(t *testing.T, args ...string) map[string]namesRow {
	t.Helper()
	now := map[string]namesRow{}
	for _, r := range namesOf(t, args...) {
		if r.Until == 0 {
			now[r.Relfilenode] = r
		}
	}
	return now
}

// namesInList reads a list whose first columns are those that names --sql gives.
func namesInList(t *testing.T, text string) (rows []namesRow) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	kinds := map[string]string{"r": "table", "m": "materialized_view", "S": "sequence", "i": "index", "t": "toast"}
	for _, r := range records[1:] {
		row := namesRow{Relfilenode: strings.Join(r[:3], "/"), Name: r[3] + "." + r[4]}
		if len(r) > 6 {
			if row.Table, row.Kind = r[5], kinds[r[6]]; r[3] == "pg_toast" && row.Kind == "index" {
				row.Kind = "toast_index"
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func TestNamesListNamesEveryRowOfStats(t *testing.T) {
	c := captured(t, "incident-18")
	text, err := os.ReadFile(c.path("relations.csv"))
	check(t, err)
	want := map[string]string{}
	for _, r := range namesInList(t, string(text)) {
		want[r.Relfilenode] = r.Name
	}
	listed := 0
	for _, row := range walsiftJSON[struct{ Rows []struct{ Key, Name string } }](t, 0, "stats", c.Dir, "--by", "relation", "--names", c.path("relations.csv")).Rows {
		if name, ok := want[row.Key]; ok {
			listed++
			sameText(t, row.Key, row.Name, name)
		}
	}
	if listed < 30 {
		t.Errorf("only %d rows are in the list", listed)
	}
	for _, r := range namesOf(t, c.Dir) {
		if name, ok := want[r.Relfilenode]; ok && !strings.HasSuffix("."+name, "."+r.Name) { // the schema may be unknown
			t.Errorf("the WAL alone calls %s %s, want %s", r.Relfilenode, r.Name, name)
		}
	}
}

// Each source must agree with the server's own catalogs.
func TestNamesAgreeWithTheServer(t *testing.T) {
	for _, release := range pgtest.Majors {
		t.Run(release, func(t *testing.T) {
			s := pgtest.Start(t, release)
			s.SQL("CREATE TABLESPACE elsewhere LOCATION '"+pgtest.TempDir(t)+"'", "CREATE DATABASE shop TABLESPACE elsewhere")
			s.Database = "shop"
			query := walsift(t, "names", "--sql").OK(t)
			original := map[string]bool{}
			for _, r := range namesInList(t, s.SQL(query)) {
				original[r.Name] = true
			}
			s.Switch()
			start := s.LSN()
			s.SQL(`CREATE SCHEMA "Über, ""x"""`, `CREATE TABLE "Über, ""x"""."a;b" (id serial PRIMARY KEY, doc text)`,
				"CREATE TABLE moved (id int UNIQUE) TABLESPACE pg_default", "CREATE MATERIALIZED VIEW view AS SELECT 1",
				"CREATE TABLE first (id int PRIMARY KEY, doc text)", "ALTER TABLE first RENAME TO second", "VACUUM FULL second",
				"BEGIN", "ALTER TABLE second RENAME TO wrong", "ROLLBACK",
				"BEGIN", "SAVEPOINT a", "ALTER TABLE moved RENAME TO wrong", "ROLLBACK TO a", "COMMIT",
				"VACUUM FULL pg_class", "VACUUM FULL pg_namespace", "VACUUM FULL pg_index",
				"CREATE SCHEMA late", "CREATE UNLOGGED TABLE late.t (id int PRIMARY KEY)", "TRUNCATE late.t",
				// A copy of pg_class, in which every name is wrong.
				"CREATE TABLE copy AS SELECT * FROM pg_class", "UPDATE copy SET relname = 'wrong'",
				"CREATE TABLE dropped (id int)", "DROP TABLE dropped")
			list := s.SQL(query)
			listFile := filepath.Join(t.TempDir(), "names.csv")
			check(t, os.WriteFile(listFile, []byte(list), 0o644))
			s.SQL("CHECKPOINT")

			for source, args := range map[string][]string{
				"WAL": {s.WAL, "--start", start}, "pgdata": {"--pgdata", s.Data}, "list": {"--names", listFile},
				"all": {s.WAL, "--start", start, "--pgdata", s.Data, "--names", listFile},
			} {
				got := namesNow(t, args...)
				for _, want := range namesInList(t, list) {
					r := got[want.Relfilenode]
					r.From = 0
					if source == "WAL" && original[want.Name] { // it may know less of what is older
						if r.Name != "" && r.Name != want.Name && "information_schema."+r.Name != want.Name {
							t.Errorf("%s: got %+v, want %+v", source, r, want)
						}
					} else if r != want {
						t.Errorf("%s: got %+v, want %+v", source, r, want)
					}
				}
				for _, r := range got {
					if strings.HasSuffix(r.Name, "wrong") || strings.HasSuffix(r.Name, "dropped") {
						t.Errorf("%s names %+v", source, r)
					}
				}
			}

			var history []string
			for _, r := range namesOf(t, s.WAL, "--start", start) {
				if r.Kind == "table" && (r.Name == "public.first" || r.Name == "public.second") {
					history = append(history, r.Name)
				}
			}
			sameText(t, "the names of a table that was renamed, then rewritten", strings.Join(history, " "), "public.first public.second public.second")

			if release >= "18" { // testdata has no room for all
				kept := keep(t, "names-"+release, s.WAL, start)
				kept.file("names.csv", []byte(list+"\n"))
				kept.dataDirectory(s.Data)
			}
		})
	}
}

func TestNamesInOtherEncodings(t *testing.T) {
	s := pgtest.Start(t, "18")
	created := s.SQL("SELECT pg_current_wal_insert_lsn()", "CREATE DATABASE shop TEMPLATE template0 LOCALE 'C' ENCODING 'LATIN1' STRATEGY file_copy")
	s.Database = "shop"
	s.SQL("CREATE TABLE café ()", "CREATE TABLE cafè ()")
	list := savedList(t, s)
	start := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT", "INSERT INTO café DEFAULT VALUES", "DROP TABLE café", "DROP TABLE cafè", "CHECKPOINT")
	for _, args := range [][]string{{"--start", created}, {"--start", start, "--pgdata", s.Data}, {"--start", start, "--names", list}} {
		args = append(args, s.WAL)
		sameText(t, fmt.Sprint(args), findOne(t, append(args, "--table", "café")...).String(), "drop public.café")
		if out := walsift(t, append([]string{"names"}, args...)...).OK(t); !strings.Contains(out, "public.cafè") || strings.Contains(out, `\x`) {
			t.Errorf("names %v:\n%s", args, out)
		}
	}
	sameText(t, "with no encoding", findSummary(findEvents(t, s.WAL, "--start", start)), `drop public.caf\xe9`+"\n"+`drop public.caf\xe8`)
	sameText(t, "by its bytes", findOne(t, s.WAL, "--start", start, "--table", `caf\xe8`).String(), `drop public.caf\xe8`)
	for _, command := range []string{"names", "find", "find --table café", "find --table café --format json", "stats --by table --table café"} {
		if out := walsift(t, append(strings.Fields(command), s.WAL, "--start", start)...).OK(t); !strings.Contains(out, "encoding is not known") {
			t.Errorf("no note of %s says why:\n%s", command, out)
		}
	}
}

// The server reads the upper half of each single-byte encoding as walsift does.
func TestNamesConvertAsTheServerDoes(t *testing.T) {
	s := pgtest.Start(t, "18")
	rows := s.SQL(`CREATE FUNCTION reading(b bytea, e name) RETURNS text LANGUAGE plpgsql AS
		$$ BEGIN RETURN encode(convert(b, e, 'UTF8'), 'hex'); EXCEPTION WHEN others THEN RETURN NULL; END $$`,
		`SELECT * FROM (SELECT e, b, reading(set_byte(' ', 0, b), e) r FROM generate_series(1, 34) n, pg_encoding_to_char(n) e, generate_series(160, 255) b
		WHERE pg_encoding_max_length(n) = 1) t WHERE r IS NOT NULL`)
	seen := map[string]bool{}
	for _, row := range strings.Split(rows, "\n") {
		f := strings.Split(row, "|")
		b, err := strconv.Atoi(f[1])
		check(t, err)
		if got, _ := names.Convert(string([]byte{byte(b)}), f[0]); hex.EncodeToString([]byte(got)) != f[2] {
			t.Errorf("byte %#x of %s is %q, want the UTF-8 %s", b, f[0], got, f[2])
		}
		seen[f[0]] = true
	}
	if len(seen) != 27 {
		t.Errorf("compared only %v", seen)
	}
}

func TestNamesRefuseAnIncrementalBackup(t *testing.T) {
	s := pgtest.Start(t, "18", "summarize_wal = on")
	full := s.Backup()
	incremental := s.Backup("--incremental", filepath.Join(full.Data, "backup_manifest"))
	saysAll(t, walsift(t, "names", "--pgdata", incremental.Data), 2, "incremental backup", "pg_combinebackup")
	walsift(t, "names", "--pgdata", full.Data).OK(t)
}
