package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

var (
	accidentSeed  = flag.Uint64("accident-seed", 5, "the seed of the first history of random accidents; each further one takes the next")
	accidentCount = flag.Uint64("accidents", 2, "how many histories of random accidents to run")
	accidentKeep  = flag.String("accident-keep", "", "a directory to keep the WAL and the names of each history that fails in")
)

// TestRandomAccidents has servers live through random histories. Wherever find starts
// to read, it must list each later accident, call nothing by a wrong name, and give the
// same output on one core and on eight.
func TestRandomAccidents(t *testing.T) {
	// These have indexes that are rebuilt or made again, a rewritten catalog, and a start within a rewrite.
	seeds := []uint64{7001, 7010, 7021, 8001}
	for i := range *accidentCount {
		seeds = append(seeds, *accidentSeed+i)
	}
	for _, seed := range seeds {
		release := pgtest.Majors[seed%uint64(len(pgtest.Majors))]
		t.Run(fmt.Sprintf("seed%d-%s", seed, release), func(t *testing.T) { randomAccidents(t, seed, release) })
	}
}

func randomAccidents(t *testing.T, seed uint64, release string) {
	h := &mishapHistory{
		t: t, random: rand.New(rand.NewPCG(seed, 0)),
		everNamed: map[string][]mishapFile{}, owners: map[string]string{}, schemaNames: map[string][]string{},
	}
	settings := []string{
		"wal_level = " + oneOf(h, "replica", "replica", "logical"), "wal_compression = " + oneOf(h, "on", "off"),
		"full_page_writes = " + oneOf(h, "on", "on", "on", "off"), "wal_log_hints = " + oneOf(h, "on", "off"),
	}
	h.server = pgtest.Start(t, release, settings...)
	h.admin = h.server.Connect()
	for _, name := range []string{"shop", "ledger", "depot"} {
		h.addDatabase(name)
	}
	h.live(10)

	h.admin.SQL("CHECKPOINT")
	middle, err := xlog.ParseLSN(h.admin.SQL("SELECT redo_lsn FROM pg_control_checkpoint()"))
	check(t, err)
	copied, list := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "names.csv")
	check(t, os.Mkdir(copied, 0o700))
	for _, name := range []string{"base", "global", "pg_xact", "PG_VERSION"} {
		pgtest.Run(t, pgtest.Command("cp", "-R", filepath.Join(h.server.Data, name), copied)).OK(t)
	}
	query, lists := walsift(t, "names", "--sql").OK(t), ""
	for _, d := range h.databases {
		psql := h.server.Command("psql", "-Xq", d.name)
		psql.Env = slices.DeleteFunc(psql.Env, func(v string) bool { return strings.HasPrefix(v, "PGCLIENTENCODING=") })
		psql.Stdin = strings.NewReader(query)
		lists += pgtest.Run(t, psql).OK(t)
	}
	check(t, os.WriteFile(list, []byte(lists), 0o644))

	h.live(50)
	h.dropDatabase()
	end := h.lsn()
	h.server.Switch()

	h.judge(mishapSearch{start: h.steps[0].start, complete: true, args: []string{"--pgdata", copied}})
	h.judge(mishapSearch{start: middle, complete: true, args: []string{"--pgdata", copied}})
	h.judge(mishapSearch{start: middle, args: []string{"--names", list}})
	for range 3 {
		h.judge(mishapSearch{start: oneOf(h, h.steps...).start})
	}
	for _, args := range [][]string{nil, {"--names", list}, {"--pgdata", h.server.Data}} {
		first := h.steps[0].start
		h.judge(mishapSearch{start: first + xlog.LSN(h.random.Float64()*float64(end-first)*0.9), args: args})
	}
	if t.Failed() && *accidentKeep != "" {
		kept := filepath.Join(*accidentKeep, fmt.Sprint(seed))
		check(t, os.MkdirAll(kept, 0o755))
		pgtest.Run(t, pgtest.Command("cp", "-R", h.server.WAL, copied, list, kept)).OK(t)
	}
	if t.Failed() {
		t.Logf("with %q; repeat with -accident-seed %d -accidents 1", settings, seed)
	}
}

type mishapSearch struct {
	start xlog.LSN
	args  []string
	// complete means that the sources hold every catalog row from the start on.
	complete bool
}

type mishapEvent struct {
	Kind      string
	XID       xlog.XID
	Rows      int64
	Database  string
	CommitLSN xlog.LSN `json:"commit_lsn"`
	Unsure    bool
	Relations []struct {
		Relfilenode, Name, Kind string
		Rows                    int64
		Guessed, New            bool
	}
}

// sameOnAllCores returns a command's JSON, which must not depend on -j.
func (h *mishapHistory) sameOnAllCores(s mishapSearch, into any, command ...string) {
	args := slices.Concat(command, []string{h.server.WAL, "--start", s.start.String(), "--format", "json"}, s.args)
	one := walsift(h.t, append(args, "-j1")...).OK(h.t)
	sameText(h.t, fmt.Sprint(args, " with -j8"), walsift(h.t, append(args, "-j8")...).OK(h.t), one)
	check(h.t, json.Unmarshal([]byte(one), into))
}

func (h *mishapHistory) judge(s mishapSearch) {
	var found struct{ Events []mishapEvent }
	h.sameOnAllCores(s, &found, "find", "--min-rows", fmt.Sprint(mishapMinRows))
	for i, step := range h.steps {
		n := 0
		for n < len(found.Events) && (i+1 == len(h.steps) || found.Events[n].CommitLSN < h.steps[i+1].start) {
			n++
		}
		events := found.Events[:n]
		found.Events = found.Events[n:]
		faults := h.wrongNames(s, step, events)
		if step.start >= s.start {
			faults = append(faults, step.wrongEvents(s, events, h.owners)...)
		}
		if len(faults) > 0 {
			h.t.Errorf("from %v %v, in %s at %v: %s\n  want xid %d, %+v\n  got %+v\n  after %.300q",
				s.start, s.args, step.database, step.start, strings.Join(faults, "; "), step.xid, step.want, events, step.sql)
		}
	}
	var names struct{ Relations []namesRow }
	h.sameOnAllCores(s, &names, "names")
	for _, r := range names.Relations {
		if owner, ok := h.owners[r.Relfilenode]; ok && !h.onceCalled(owner, r.Name) {
			h.t.Errorf("from %v %v: names gives %+v, want one of %v", s.start, s.args, r, h.everNamed[owner])
		}
	}
}

// wrongEvents compares what find lists for a step with what the step did.
func (step *mishapStep) wrongEvents(s mishapSearch, events []mishapEvent, owners map[string]string) (faults []string) {
	explained := make([]bool, len(events))
	for _, want := range step.want {
		i := slices.IndexFunc(events, func(e mishapEvent) bool { return e.XID == step.xid && e.holds(want) })
		if i < 0 {
			faults = append(faults, fmt.Sprintf("%+v is not listed", want))
			continue
		}
		explained[i] = true
		// Without names, a table may be known only by its new file, apart from its old one.
		for j, e := range events {
			byNewFile := len(e.Relations) > 0 && e.Relations[0].New && owners[e.Relations[0].Relfilenode] == owners[want.file]
			explained[j] = explained[j] || !s.complete && byNewFile && e.Kind == want.kind
		}
		// An index whose table is not known may be one that a TRUNCATE has rebuilt.
		e, rebuiltIndex := events[i], want.kind == "rewrite" && step.before[want.file].kind == "i"
		excused := !s.complete && (e.Unsure || rebuiltIndex && e.Kind == "truncate")
		if (e.Kind != want.kind || e.Unsure) && !excused {
			faults = append(faults, fmt.Sprintf("%+v is listed as a %s", want, e.Kind))
		}
	}
	for i, e := range events {
		// Without names, TOAST, an index or a rewritten catalog cannot be told from a table.
		excused := !s.complete && len(e.Relations) > 0 && e.Relations[0].Name == "" && step.isNoUserTable(e.Relations[0].Relfilenode)
		if !explained[i] && !excused {
			faults = append(faults, fmt.Sprintf("event %d did not happen", i))
		}
	}
	return faults
}

func (step *mishapStep) isNoUserTable(file string) bool {
	f := step.before[file]
	return f.kind != "r" || f.schema == "pg_catalog"
}

func (e *mishapEvent) holds(want mishap) bool {
	for _, r := range e.Relations {
		if r.Relfilenode == want.file && r.Rows == want.rows && (len(e.Relations) > 1 || e.Rows == want.rows) {
			return true
		}
	}
	return want.file == "" && e.Kind == want.kind
}

var mishapKinds = map[string]string{"table": "r", "index": "i", "toast": "t", "toast_index": "i"}

// wrongNames requires the name of the time if the sources are complete. Otherwise it takes
// no name, or one that the relation really had, since a rename may not be in the sources.
func (h *mishapHistory) wrongNames(s mishapSearch, step *mishapStep, events []mishapEvent) (faults []string) {
	for _, e := range events {
		if e.Database != step.database && (e.Database != "" || s.complete) {
			faults = append(faults, fmt.Sprintf("the database is %q", e.Database))
		}
		for _, r := range e.Relations {
			truth, existed := step.before[r.Relfilenode]
			if !existed {
				continue
			}
			nameFits := r.Name == truth.schema+"."+truth.name || !s.complete && (r.Name == "" || h.onceCalled(truth.oid, r.Name))
			kindFits := cmp.Or(mishapKinds[r.Kind], r.Kind) == truth.kind || !s.complete && (r.Kind == "" || r.Guessed)
			if !nameFits || !kindFits {
				faults = append(faults, fmt.Sprintf("%+v is really %+v", r, truth))
			}
		}
	}
	return faults
}

// onceCalled reports whether a relation has had a name, and the schema if one is given.
func (h *mishapHistory) onceCalled(owner, text string) bool {
	schema, name, qualified := strings.Cut(text, ".")
	if !qualified {
		schema, name = "", text
	}
	history := h.everNamed[owner]
	schemaFits := schema == "" || slices.ContainsFunc(h.schemaNames[history[0].schemaOID], func(s string) bool { return readsAs(schema, s) })
	return schemaFits && slices.ContainsFunc(history, func(f mishapFile) bool { return readsAs(name, f.name) })
}

// readsAs takes escaped bytes for any letters outside ASCII.
func readsAs(got, want string) bool {
	return got == want || strings.Contains(got, `\x`) && escapedBytes.ReplaceAllString(got, "?") == beyondASCII.ReplaceAllString(want, "?")
}

var escapedBytes, beyondASCII = regexp.MustCompile(`(\\x[89a-f][0-9a-f])+`), regexp.MustCompile(`[^\x00-\x7f]+`)
