package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// withheldRemedies has, for each reason that withholding may cause, words of the hint that must go with it.
var withheldRemedies = map[string][]string{
	"no_page":   {"WAL from the checkpoint before", "base backup"},
	"no_toast":  {"WAL from the checkpoint before", "base backup"},
	"no_schema": {"--pgdata", "--schema"},
	"encoding":  {"--pgdata", "--schema"},
}

// requireFlagged checks the status and the messages of a run that lacked something, and that it has some reasons.
func requireFlagged(t *testing.T, run auditedRun, hasGap bool, reasons ...string) {
	t.Helper()
	want := 0
	if hasGap {
		want = 1
	} else if len(run.reasons) > 0 {
		want = 3
	}
	if run.Exit != want {
		t.Errorf("exit status %d with %v unknown, want %d\n%s", run.Exit, run.reasons, want, run.Stderr)
	}
	for _, reason := range reasons {
		if run.reasons[reason] == 0 {
			t.Errorf("nothing is %s, only %v\n%s", reason, run.reasons, run.Stderr)
		}
	}
	_, hints, _ := strings.Cut(run.Stderr, "hint: ")
	for reason := range run.reasons {
		remedy := withheldRemedies[reason]
		if remedy == nil || slices.ContainsFunc(remedy, func(words string) bool { return !strings.Contains(hints, words) }) {
			t.Errorf("something is %s, and the hints lack %q\n%s", reason, remedy, run.Stderr)
		}
	}
	t.Logf("%d changes, %d exact values, unknown: %v", run.changes, run.values, run.reasons)
}

// withhold gives rows random parts of the WAL, with sources from any time or none.
func (h *auditedHistory) withhold(t *testing.T, r *rand.Rand) {
	second, last := &h.rounds[1], &h.rounds[2]
	places := h.rows(t, h.fromRound(0), "--schema", h.lastSchema).places
	sources := [][]string{nil, {"--pgdata", h.server.Data}, {"--pgdata", h.backup}, {"--schema", h.rounds[0].schema}, {"--schema", last.schema}, {"--schema", h.lastSchema}}

	run := h.rows(t, h.fromRound(2))
	h.requireAll(t, run, last.firstXID, noLastXID)
	requireFlagged(t, run, false, "no_schema")

	for _, source := range sources {
		// The second round alone, with WAL missing between it and most sources.
		run = h.rows(t, append([]string{h.segments(func(name string) bool { return name >= second.segment && name < last.segment })}, source...)...)
		h.requireAll(t, run, second.firstXID, last.firstXID)
		requireFlagged(t, run, false)

		a, b := drawn(r, places...), drawn(r, places...)
		run = h.rows(t, append([]string{h.fromRound(0), "--start", min(a, b).String(), "--end", (max(a, b) + 1<<14).String()}, source...)...)
		requireFlagged(t, run, false)

		names, _ := filepath.Glob(filepath.Join(h.fromRound(0), "*"))
		missing := filepath.Base(names[1+r.IntN(len(names)-3)])
		run = h.rows(t, append([]string{h.segments(func(name string) bool { return name >= h.rounds[0].segment && name != missing })}, source...)...)
		requireFlagged(t, run, true)
	}
}

// Without full-page images the WAL has few pages, and a base backup has them all.
func TestRowsWithoutPageImages(t *testing.T) {
	h := liveAuditedHistory(t, "16", *auditSeed, "full_page_writes = off")
	wal, last := h.fromRound(2), &h.rounds[2]
	for _, source := range [][]string{{"--pgdata", h.server.Data}, {"--schema", last.schema}} {
		run := h.rows(t, append([]string{wal}, source...)...)
		h.requireAll(t, run, last.firstXID, noLastXID)
		requireFlagged(t, run, false, "no_page")
	}
	label, err := os.ReadFile(filepath.Join(h.backup, "backup_label"))
	check(t, err)
	_, rest, _ := strings.Cut(string(label), "(file ")
	h.requireExact(t, h.rounds[1].firstXID, h.segments(func(name string) bool { return name >= rest[:24] }), "--pgdata", h.backup)
}

// Each case withholds one thing from a transaction whose values are known.
func TestRowsSayWhatWouldHelp(t *testing.T) {
	s := pgtest.Start(t, "17")
	h := &auditedHistory{t: t, server: s}
	q := s.Connect()
	q.SQL("%s", auditedSchema)
	for _, table := range auditedTables {
		q.SQL("INSERT INTO %s (id, v, note) SELECT g, g, 'é' FROM generate_series(1, 20) g", table)
		q.SQL("CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION audit()", table)
	}
	// run has a segment to itself, so that the rest can be withheld.
	run := func(statements ...string) (segment string) {
		q.SQL("SELECT pg_switch_wal()")
		for _, statement := range statements {
			q.SQL("%s", statement)
		}
		return filepath.Join(s.WAL, q.SQL("SELECT pg_walfile_name(pg_switch_wal() - 1)"))
	}
	s.SQL("CHECKPOINT")
	unknownEncoding := run("CREATE TABLE fresh (t text); CREATE TRIGGER audit AFTER INSERT ON fresh FOR EACH ROW EXECUTE FUNCTION audit()", "INSERT INTO fresh VALUES ('é')")
	stale := savedSchemaFile(t, s)
	q.SQL("ALTER TABLE loose RENAME note TO remark; ALTER TYPE mood RENAME VALUE 'm2' TO 'm3'")
	current := savedSchemaFile(t, s)
	whole := run("CHECKPOINT", "DELETE FROM loose WHERE id < 5", "DELETE FROM accounts WHERE id < 5", `DELETE FROM "Läden".docs WHERE id = 1`)
	noPage := run("DELETE FROM loose WHERE id < 10")
	// The row's page has an image in the second of these, and its chunks' page only in the first.
	run("CHECKPOINT", `VACUUM FREEZE `+q.SQL(`SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'`))
	noToast := run(`DELETE FROM "Läden".docs WHERE id = 2`)
	beforeAlter := savedSchemaFile(t, s)
	q.SQL("ALTER TABLE loose ALTER v TYPE text; ALTER TYPE mood RENAME VALUE 'm3' TO 'm4'")
	q.SQL("VACUUM pg_class, pg_attribute, pg_enum")
	q.SQL("CHECKPOINT")
	altered := savedSchemaFile(t, s)
	h.readTrail(q)

	for name, c := range map[string]struct {
		args   []string
		reason string
		says   []string
	}{
		"nothing":                {[]string{whole, "--schema", current}, "", nil},
		"only idle WAL":          {[]string{whole, "--schema", beforeAlter}, "", nil},
		"the encoding":           {[]string{unknownEncoding}, "encoding", nil},
		"the schema":             {[]string{whole}, "no_schema", []string{"does not describe the table"}},
		"WAL after the schema":   {[]string{whole, "--schema", stale}, "no_schema", []string{"the schema file dates from", "which was not read"}},
		"WAL up to the schema":   {[]string{whole, "--schema", altered}, "no_schema", []string{"the schema file dates from", "rewritten", "mood"}},
		"WAL up to the files":    {[]string{whole, "--pgdata", s.Data}, "no_schema", []string{"the data directory dates from", "pg_wal", "mood"}},
		"the page":               {[]string{noPage, "--schema", beforeAlter}, "no_page", nil},
		"the TOAST table's page": {[]string{noToast, "--schema", beforeAlter}, "no_toast", []string{"body"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := h.rows(t, c.args...)
			if c.reason == "" && (got.changes != 9 || len(got.reasons) > 0) {
				t.Errorf("got %d changes with %v unknown, want 9 that are exact\n%s", got.changes, got.reasons, got.Stderr)
			}
			requireFlagged(t, got, false, strings.Fields(c.reason)...)
			for _, words := range append(c.says, c.reason) {
				if !strings.Contains(got.Stderr, words) {
					t.Errorf("the messages lack %q:\n%s", words, got.Stderr)
				}
			}
		})
	}
}
