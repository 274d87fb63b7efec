package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// savedList returns a file that holds the server's list of names.
func savedList(t *testing.T, s *pgtest.Server) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "names.csv")
	check(t, os.WriteFile(path, []byte(s.SQL(walsift(t, "names", "--sql").OK(t))), 0o644))
	return path
}

func TestFindKeepsWhatOnlyLooksLikeToast(t *testing.T) {
	for _, level := range []string{"replica", "logical"} {
		s := pgtest.Start(t, "18", "wal_level = "+level)
		s.SQL("CREATE TABLE likes (id bigint, user_id bigint, at timestamptz DEFAULT now())",
			"CREATE TABLE chunks (id int, n int, data text STORAGE plain)", "CREATE TABLE docs (body text STORAGE external)", "VACUUM FREEZE")
		list := savedList(t, s)
		start := s.SQL("CHECKPOINT", "SELECT pg_current_wal_insert_lsn()",
			"INSERT INTO likes SELECT i, i % 1000 FROM generate_series(20001, 25000) i", "DELETE FROM likes",
			"INSERT INTO chunks SELECT 20000 + i, 0, repeat('x', 1996) FROM generate_series(1, 1100) i", "DELETE FROM chunks",
			"INSERT INTO docs VALUES (repeat('x', 1996 * 1200))", "DELETE FROM docs")
		deletes := func(args ...string) (got []string) {
			for _, e := range walsiftJSON[struct{ Events []mishapEvent }](t, 0, append([]string{"find", s.WAL, "--start", start}, args...)...).Events {
				got = append(got, fmt.Sprint(e.Rows, " ", e.Relations[0].Guessed))
			}
			return got
		}
		want := []string{"5000 false", "1100 true", "1200 true"}
		if level == "logical" { // which marks the inserts into a TOAST table
			want = want[:2]
		}
		for _, jobs := range []string{"-j1", "-j8"} {
			if got := deletes(jobs); !slices.Equal(got, want) {
				t.Errorf("%s, %s: the rows, and whether the kind is a guess, are %q, want %q", level, jobs, got, want)
			}
		}
		sameText(t, "with a list", fmt.Sprint(deletes("--names", list)), "[5000 false 1100 false]")
	}
}

func TestFindWithARenamedPublicSchema(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE t (id int)", "CREATE TABLE other (id int)")
	beforeRename := s.LSN()
	s.SQL("ALTER SCHEMA public RENAME TO old")
	afterRename := s.LSN()
	s.SQL("CREATE SCHEMA public", "CREATE TABLE public.t (id int)")
	earlier := savedList(t, s)
	start := s.SQL("SELECT pg_current_wal_insert_lsn()", "CHECKPOINT", "DROP TABLE old.t")
	sameText(t, "with a list", findOne(t, s.WAL, "--start", start, "--names", earlier, "--table", "old.t").String(), "drop old.t")
	sameText(t, "with a list that lacks the table", findOne(t, s.WAL, "--start", start, "--names", savedList(t, s)).String(), "drop t")
	for _, start := range []string{beforeRename, afterRename} {
		if got := findOne(t, s.WAL, "--start", start, "--table", "old.t").String(); got != "drop t" && got != "drop old.t" {
			t.Errorf("from %s: %s", start, got)
		}
	}
}

func TestFindTellsIndexesAndNamesakesApart(t *testing.T) {
	for _, release := range []string{"13", "18"} {
		s := pgtest.Start(t, release)
		s.SQL(`CREATE TABLE c (n text COLLATE "C" PRIMARY KEY)`, "CREATE TABLE v (n varchar(9) PRIMARY KEY)", "CREATE TABLE again (n int PRIMARY KEY)",
			"CREATE INDEX one ON again (n)", "CREATE SCHEMA a CREATE TABLE t (n int)", "CREATE SCHEMA b CREATE TABLE t (n int)")
		for _, step := range [][2]string{
			{`ALTER TABLE c ALTER n TYPE text COLLATE "POSIX"`, "rewrite public.c_pkey"},
			{"ALTER TABLE v ALTER n TYPE text\nALTER INDEX v_pkey RENAME TO kept\nREINDEX INDEX kept", "rewrite public.kept"},
			{"DROP INDEX one; CREATE INDEX two ON again (n)", "drop public.one"},
			{"DROP TABLE again; CREATE TABLE again (n int PRIMARY KEY)", "drop public.again"},
			{"DROP TABLE a.t; TRUNCATE b.t", "drop t\ntruncate t"},
		} {
			start := s.SQL(append([]string{"SELECT pg_current_wal_insert_lsn()", "CHECKPOINT"}, strings.Split(step[0], "\n")...)...)
			got := findSummary(findEvents(t, s.WAL, "--start", start))
			if release == "18" { // Its checksums make it log an image of pg_namespace.
				got = strings.NewReplacer("drop a.t", "drop t", "truncate b.t", "truncate t").Replace(got)
			}
			sameText(t, step[0], got, step[1])
		}
	}
}

// Without its name, a truncated table must not vanish into the rewrite of another.
func TestFindSeesATruncateBesideARewrite(t *testing.T) {
	s := pgtest.Start(t, "18", "full_page_writes = off")
	s.SQL("CREATE TABLE emptied (n int)", "CREATE TABLE altered (n serial PRIMARY KEY, body text)", "CREATE INDEX ON altered USING hash (n)",
		"CREATE INDEX ON altered USING brin (n)", "CREATE UNLOGGED TABLE unlogged (n int PRIMARY KEY)")
	file := s.SQL("SELECT '1663/5/' || pg_relation_filenode('emptied')")
	start := s.SQL("SELECT pg_current_wal_insert_lsn()", "VACUUM FULL altered, unlogged", "TRUNCATE emptied; ALTER TABLE altered ALTER n TYPE bigint")
	e := findOne(t, s.WAL, "--start", start, "--kind", "truncate")
	if !strings.Contains(fmt.Sprint(e.Relations), file) {
		t.Errorf("%s is not among %v", file, e.Relations)
	}
}
