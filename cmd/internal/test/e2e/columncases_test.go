package e2e

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// startChosenHistory starts a server that can describe its tables, for a test that gives the DDL itself.
func startChosenHistory(t *testing.T, major string, settings ...string) (*ddlHistory, *pgtest.Session) {
	h := &ddlHistory{t: t, random: rand.New(rand.NewPCG(1, 1)), server: pgtest.Start(t, major, settings...)}
	s := h.server.Connect()
	s.SQL("%s", describingSQL)
	return h, s
}

// The WAL never describes the built-in types, so the catalog has a list of them.
func TestBuiltInTypesAreTheServers(t *testing.T) {
	majors := strings.Split(*columnMajors, ",")
	for _, major := range slices.Compact([]string{slices.Min(majors), slices.Max(majors)}) {
		h, s := startChosenHistory(t, major)
		start := h.now(s)
		s.SQL("CREATE TABLE every (%s)", s.SQL(`SELECT string_agg(format('c%%s %%s', t.oid, t.oid::regtype), ', ') FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem
			WHERE t.oid < 10000 AND t.typtype NOT IN ('c', 'p') AND coalesce(e.typtype, 'b') NOT IN ('c', 'p')`))
		p := h.probe(s)[0]
		h.server.Stop()
		if h.requireKnown(p, columnCase{from: start}); len(p.table.Columns) < 140 {
			t.Errorf("only %d types were compared", len(p.table.Columns))
		}
	}
}

// An ALTER that a crash cut off leaves tuples of which neither a hint bit nor pg_xact says that it aborted.
func TestColumnsAfterACrashedAlter(t *testing.T) {
	h, s := startChosenHistory(t, "17")
	s.SQL("CREATE TABLE one (id int, note text)")
	s.SQL("BEGIN; ALTER TABLE one RENAME note TO remark")
	h.server.SQL("CHECKPOINT")
	h.server.Crash()
	h.server.Start()
	s = h.server.Connect()
	start := h.redo(s)
	h.sources = []columnSource{{dir: h.copyCatalogs(s)}}
	p := h.probe(s)[0]
	h.server.Stop()
	h.requireKnown(p, columnCase{sources: []int{0}, from: start})
}

// A data directory still has the row of pg_class from before an ADD COLUMN, and the WAL has no list of running transactions to date it.
func TestColumnsAreNotCountedFromADeadRow(t *testing.T) {
	h, s := startChosenHistory(t, "16", "full_page_writes = off")
	s.SQL("CREATE TABLE one (id int)")
	s.SQL("ALTER TABLE one ADD note text")
	c := columnCase{sources: []int{0}, from: h.now(s)}
	s.SQL("VACUUM FULL pg_attribute")
	p := h.probe(s)[0]
	c.end = h.now(s)
	s.SQL("ALTER TABLE one ADD remark text")
	s.SQL("CHECKPOINT")
	h.sources = []columnSource{{dir: h.copyCatalogs(s)}}
	h.server.Stop()
	if v, _, _ := h.judge(p, c); len(v.wrong) > 0 {
		t.Errorf("these are wrong: %q", v.wrong)
	}
}

// A transaction alters a table twice, and only a later image has the two rows of pg_class, both dead by then.
func TestColumnsAreNotCountedFromARowThatTheWriterReplaced(t *testing.T) {
	h, s := startChosenHistory(t, "16")
	s.SQL("CREATE TABLE one (id int)")
	start := h.now(s)
	s.SQL("BEGIN; ALTER TABLE one RENAME TO two; ALTER TABLE two ADD note text")
	p := h.probe(s)[0]
	s.SQL("COMMIT")
	s.SQL("ALTER TABLE two ADD remark text")
	s.SQL("CHECKPOINT")
	s.SQL("ALTER TABLE two ADD more text")
	h.sources = []columnSource{{schema: savedSchemaFile(t, h.server)}}
	h.server.Stop()
	h.requireKnown(p, columnCase{sources: []int{0}, from: start})
}

func TestColumnsAfterCatalogsAreRewritten(t *testing.T) {
	// The update that gives a catalog its new file cannot be read.
	t.Run("with no image of pg_class", func(t *testing.T) {
		if v := latestAfterRewrite(t, "full_page_writes = off"); len(v.wrong)+len(v.open) > 0 {
			t.Errorf("these are wrong: %q, and these unknown: %q", v.wrong, v.open)
		}
	})
	t.Run("with the copies not logged", func(t *testing.T) {
		v := latestAfterRewrite(t, "full_page_writes = off", "wal_level = minimal", "max_wal_senders = 0", "wal_skip_threshold = 0")
		if len(v.wrong) > 0 || len(v.open) == 0 {
			t.Errorf("these are wrong: %q, and these unknown: %q", v.wrong, v.open)
		}
	})
}

// latestAfterRewrite judges the latest definition of a table whose key and label change after a VACUUM FULL of their catalogs.
func latestAfterRewrite(t *testing.T, settings ...string) (v columnVerdict) {
	h, s := startChosenHistory(t, "14", settings...)
	s.SQL("VACUUM FULL pg_index, pg_enum") // Their rows of pg_class move to a page with room, so that the next updates log only a difference.
	start := h.now(s)
	s.SQL("CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TABLE one (id serial PRIMARY KEY, m mood)")
	p := h.probe(s)[0]
	s.SQL("VACUUM FULL pg_index, pg_enum")
	s.SQL("ALTER TABLE one DROP CONSTRAINT one_pkey; ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
	final := h.describe(s, "one")
	h.server.Stop()
	known, d := h.requireKnown(p, columnCase{from: start})
	v.table(known.Latest(d), &final)
	return v
}

// judge compares one probe's definition with the server's. A case with no end has all the rest of the WAL.
func (h *ddlHistory) judge(p columnProbe, c columnCase) (v columnVerdict, known *catalog.Catalog, d *catalog.Definition) {
	records := clonedRecords(h.t, h.server.WAL, c.from)
	c.end = cmp.Or(c.end, records[len(records)-1].End)
	known, _ = h.learn(c, records)
	i := slices.IndexFunc(known.Files(), func(f xlog.Relation) bool { return f.FileNode == p.table.FileNode })
	if i < 0 {
		h.t.Fatalf("the file of %s is not known", p.table.Name)
	}
	d = known.Definition(known.Files()[i], p.at, p.xid)
	v.table(d, &p.table)
	return v, known, d
}

func (h *ddlHistory) requireKnown(p columnProbe, c columnCase) (*catalog.Catalog, *catalog.Definition) {
	v, known, d := h.judge(p, c)
	if len(v.wrong)+len(v.open) > 0 {
		h.t.Errorf("on %d, these are wrong: %q, and these unknown: %q", h.server.Major, v.wrong, v.open)
	}
	return known, d
}
