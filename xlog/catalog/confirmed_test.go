package catalog

import (
	"archive/zip"
	"encoding/csv"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// confirmed is WAL in which a server creates, renames, moves and rewrites relations, rolls
// some of that back, and rewrites its own catalogs. Beside it are the server's data
// directory afterwards, and its own list of the relations in that database.
const confirmed = "confirmed/names-18"

func serversList(t *testing.T) (entries []Entry) {
	t.Helper()
	f, err := os.Open("../../testdata/" + confirmed + "/names.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		e := Entry{Name: Name{row[3], row[4]}, Table: row[5], Kind: ParseKind(row[6])}
		if err := e.File.UnmarshalText([]byte(strings.Join(row[:3], "/"))); err != nil {
			t.Fatal(err)
		}
		if e.Kind == Index && e.Name.Schema == "pg_toast" {
			e.Kind = ToastIndex
		}
		entries = append(entries, e)
	}
	return entries
}

func TestNamesAgreeWithTheServersList(t *testing.T) {
	list := serversList(t)
	for _, sources := range []string{"WAL", "pgdata", "list", "WAL pgdata", "WAL list", "WAL pgdata list"} {
		c := New(Options{})
		if strings.Contains(sources, "pgdata") {
			pgdata, err := zip.OpenReader("../../testdata/" + confirmed + "/pgdata.zip")
			if err != nil {
				t.Fatal(err)
			}
			if err := c.ReadDataDirectory(pgdata, xlog.Format{}); err != nil {
				t.Fatal(err)
			}
			_ = pgdata.Close()
		}
		if strings.Contains(sources, "list") {
			c.AddList(list)
		}
		if strings.Contains(sources, "WAL") {
			feed(t, c, confirmed, 100)
		} else {
			c.Finish()
		}

		compared := 0
		for _, want := range list {
			got, _ := c.Lookup(want.File, 1<<40)
			if madeByInitdb := got.OID < xlog.FirstUserOID; sources == "WAL" && madeByInitdb {
				if got.Name.Name != "" && got.Name.Name != want.Name.Name { // the WAL may know less of it
					t.Errorf("%s: %v is %+v, want %+v", sources, want.File, got, want)
				}
				continue
			}
			if compared++; got.Name != want.Name || got.Kind != want.Kind || got.Table.String() != want.Table {
				t.Errorf("%s: %v is %+v, want %+v", sources, want.File, got, want)
			}
		}
		if compared < 15 || len(c.Notes()) > 0 {
			t.Errorf("%s: only %d relations were compared, with the notes %q", sources, compared, c.Notes())
		}
	}
}

func TestHistoryOfARenamedTable(t *testing.T) {
	var commits []Commit
	c := learn(t, confirmed, Options{OnCommit: func(commit Commit) { commits = append(commits, commit) }}, 100)
	var history []Span
	for _, file := range c.Files() {
		for _, s := range c.Spans(file) {
			if s.Name.Name == "wrong" {
				t.Errorf("%v has a name that was rolled back, or is from a user's copy of pg_class: %+v", file, s)
			}
			if s.Kind == Table && (s.Name.Name == "first" || s.Name.Name == "second") {
				history = append(history, s)
			}
		}
	}
	// CREATE TABLE first, RENAME TO second, and VACUUM FULL.
	if len(history) != 3 {
		t.Fatalf("got %+v", history)
	}
	created, renamed, rewritten := history[0], history[1], history[2]
	if created.Name.Name != "first" || created.Origin != Fresh || created.Until != renamed.From {
		t.Errorf("the first file is %+v, and then %+v", created, renamed)
	}
	if rewritten.Name.Name != "second" || rewritten.Origin != Rewritten || rewritten.OID != created.OID || rewritten.Until != 0 {
		t.Errorf("the second file is %+v", rewritten)
	}
	if !slices.ContainsFunc(commits, func(c Commit) bool { return c.LSN == renamed.Until && len(c.Created) == len(c.Dropped) }) {
		t.Errorf("no commit at %v replaces the table's files: %+v", renamed.Until, commits)
	}
}
