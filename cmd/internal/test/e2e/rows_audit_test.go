package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

var (
	auditHistories = flag.Int("audits", 2, "how many random workloads rows is compared with a trigger's audit trail on")
	auditSeed      = flag.Uint64("audit-seed", 1, "the seed of the first of those workloads")
	auditMajors    = flag.String("audit-majors", "18,13,16,14,17,15", "the majors that those workloads take in turn")
)

// auditedSchema has a trigger write each change to an unlogged table, in the server's own text.
const auditedSchema = `
CREATE EXTENSION hstore;
CREATE UNLOGGED TABLE trail (n bigserial, xid bigint, entry json);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO trail (xid, entry) VALUES (txid_current(), json_build_object('xid', txid_current(), 'op', lower(TG_OP),
    'table', TG_TABLE_SCHEMA || '.' || TG_TABLE_NAME,
    'old', CASE WHEN TG_OP <> 'INSERT' THEN hstore_to_json(hstore(OLD)) END, 'new', CASE WHEN TG_OP <> 'DELETE' THEN hstore_to_json(hstore(NEW)) END));
  RETURN NULL; END $$;
CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql AS $$ SELECT string_agg(md5(random()::text), '') FROM generate_series(1, n) $$;
CREATE TYPE mood AS ENUM ('m0', 'm1', 'm2');
CREATE TYPE span AS RANGE (subtype = float8);
CREATE TYPE place AS (street text, moods mood[]);
CREATE DOMAIN cents AS numeric(12, 2);
CREATE SCHEMA "Läden";
CREATE TABLE accounts (id int PRIMARY KEY, v int, note text, balance cents DEFAULT 10.5, at timestamptz DEFAULT clock_timestamp(),
  mood mood DEFAULT enum_last(NULL::mood), twice int GENERATED ALWAYS AS (v * 2) STORED) WITH (fillfactor = 80);
CREATE TABLE "Läden".docs (id int PRIMARY KEY, v int, note text, body text DEFAULT noise(90), meta jsonb DEFAULT jsonb_build_object('k', random()),
  packed text DEFAULT repeat('größe ', 900), home place DEFAULT ROW('a "b"', ARRAY[enum_first(NULL::mood)])::place);
CREATE TABLE parts (id int, v int, note text, s span DEFAULT span(0, random()), PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (150);
CREATE TABLE parts_high (junk int, s span, note text, v int, id int NOT NULL);
ALTER TABLE parts_high DROP junk;
ALTER TABLE parts ATTACH PARTITION parts_high FOR VALUES FROM (150) TO (MAXVALUE);
CREATE TABLE loose (id int, v int, note text, tags int[] DEFAULT '{1,NULL}');`

var auditedTables = []string{"accounts", `"Läden".docs`, "parts", "loose"}

// auditedChange is a line of rows --format jsonl, or an entry of the trail.
type auditedChange struct {
	XID       xlog.XID
	Op, Table string
	Old, New  map[string]*string

	LSN             xlog.LSN
	Commit          xlog.LSN `json:"commit_lsn"`
	Unchanged       []string
	Unknown         []struct{ Row, Column, Reason string }
	MayBeginEarlier bool `json:"may_begin_earlier"`

	line string
}

// auditedHistory is a server after a workload, with what was saved along the way.
type auditedHistory struct {
	t      *testing.T
	server *pgtest.Server
	trail  map[xlog.XID][]auditedChange

	// The workload has three rounds, each of which starts with a new segment and a checkpoint.
	rounds [3]struct {
		start    xlog.LSN
		segment  string
		firstXID xlog.XID
		schema   string // made just before the checkpoint
	}
	backup     string // taken just before the second
	lastSchema string
}

// auditClient is one connection's share of the workload.
type auditClient struct {
	random  *rand.Rand
	session *pgtest.Session
	name    string
	names   int
}

func (c *auditClient) change() string {
	r := c.random
	table, id := drawn(r, auditedTables...), r.IntN(300)
	few := fmt.Sprintf("id BETWEEN %d AND %d", id, id+r.IntN(6))
	note := drawn(r, "NULL", "''", "'it''s ü'", "noise(1)", "noise(1)", "noise(150)", "repeat('ab', 4000)")
	upsert := ""
	if table != "loose" {
		upsert = drawn(r, " ON CONFLICT DO NOTHING", " ON CONFLICT (id) DO UPDATE SET v = excluded.v, note = excluded.note")
	}
	return drawn(r,
		fmt.Sprintf("INSERT INTO %s (id, v, note) SELECT g, %d, %s FROM generate_series(%d, %d) g%s", table, r.IntN(1000), note, id, id+r.IntN(6), upsert),
		fmt.Sprintf("INSERT INTO %s (id, v, note) VALUES (%d, 1, %s)%s", table, id%4, note, upsert), // clients race for these keys
		fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE %s", table, few),
		fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE id = %d", table, id%4),
		fmt.Sprintf("UPDATE %s SET note = %s WHERE %s", table, note, few),
		fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", table, r.IntN(300), id),
		fmt.Sprintf("DELETE FROM %s WHERE %s", table, few),
		fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id%4),
		fmt.Sprintf("SELECT FROM %s WHERE %s FOR %s", table, few, drawn(r, "KEY SHARE", "SHARE", "UPDATE")),
		fmt.Sprintf("COPY %s (id, v) FROM PROGRAM 'echo %d,1; echo %d,2' (FORMAT csv)", table, 1000+r.IntN(1e6), 1000+r.IntN(1e6)),
	)
}

func (c *auditClient) definitionChange() string {
	r := c.random
	c.names++
	table, name := drawn(r, auditedTables...), fmt.Sprint("x", c.name, c.names)
	// extra runs a command on a column that was added before, if there is one.
	extra := func(command string) string {
		return fmt.Sprintf(`LOCK %[1]s; DO $$ DECLARE c name; BEGIN FOR c IN SELECT attname FROM pg_attribute WHERE attrelid = '%[1]s'::regclass AND attname LIKE 'x%%' AND attnum > 0 LIMIT 1
			LOOP EXECUTE format('ALTER TABLE %[1]s %[2]s', c); END LOOP; END $$`, table, command)
	}
	// Altering a type locks no table, so a session that has yet to notice could print the old label.
	lockAll := "LOCK " + strings.Join(auditedTables, ", ") + "; "
	return drawn(r,
		"ALTER TABLE "+table+" ADD "+name+" "+drawn(r, "int", "int DEFAULT 7", "varchar(9) DEFAULT 'dé'", "timestamp DEFAULT '2020-02-02'", "float8 DEFAULT random()", "text[] DEFAULT '{a,\"b c\"}'"),
		"ALTER TABLE "+table+" ADD "+name+" "+drawn(r, "bigint DEFAULT -1", "bool DEFAULT true", "interval DEFAULT '1 day'"),
		extra("DROP %I"), extra("RENAME %I TO "+name), extra("ALTER %I TYPE text"),
		"ALTER TABLE loose RENAME TO renamed; UPDATE renamed SET v = 0 WHERE id < 9; ALTER TABLE renamed RENAME TO loose",
		lockAll+"ALTER TYPE mood ADD VALUE '"+name+"' BEFORE 'm1'",
		lockAll+"DO $$ BEGIN EXECUTE format('ALTER TYPE mood RENAME VALUE %L TO %L', enum_last(NULL::mood), '"+name+"'); END $$",
		lockAll+"ALTER TYPE place ADD ATTRIBUTE "+name+" int",
		"TRUNCATE loose",
	)
}

// transaction runs a few statements. Any may fail, as on a deadlock or a duplicate key.
func (c *auditClient) transaction() error {
	r := c.random
	statements := []string{"BEGIN"}
	for range 1 + r.IntN(5) {
		statement := c.change()
		if r.IntN(20) == 0 {
			statement = c.definitionChange() + "; " + statement
		}
		if r.IntN(4) == 0 {
			statement = "SAVEPOINT s; " + statement + drawn(r, "", "; RELEASE s", "; ROLLBACK TO s", "; SAVEPOINT t; "+c.change()+"; ROLLBACK TO "+drawn(r, "s", "t"))
		}
		statements = append(statements, statement)
	}
	ending := drawn(r, "COMMIT", "COMMIT", "COMMIT", "ROLLBACK", "COMMIT PREPARED", "ROLLBACK PREPARED")
	if strings.HasSuffix(ending, "PREPARED") {
		statements, ending = append(statements, "PREPARE TRANSACTION '"+c.name+"'"), ending+" '"+c.name+"'"
	}
	if statements = append(statements, ending); r.IntN(12) == 0 {
		statements = append(statements, drawn(r, "VACUUM", "VACUUM", "VACUUM FREEZE", "ANALYZE", "VACUUM FULL")+" "+drawn(r, append(auditedTables[:4:4], "pg_attribute", "pg_class")...))
	} else if r.IntN(60) == 0 {
		statements = append(statements, "CHECKPOINT")
	}
	for _, statement := range statements {
		if err := c.session.Try(statement); err != nil {
			expected := []string{"C40P01", "C23505", "C40001", "C55P03"} // deadlock, unique, a moved row, lock timeout
			if !slices.ContainsFunc(expected, func(code string) bool { return strings.Contains(err.Error(), code) }) {
				return fmt.Errorf("%s: %w", statement, err)
			}
			return c.session.Try("ROLLBACK")
		}
	}
	return nil
}

func liveAuditedHistory(t *testing.T, major string, seed uint64, settings ...string) *auditedHistory {
	s := pgtest.Start(t, major, append(settings, "deadlock_timeout = 20ms", "lock_timeout = 5s", "shared_buffers = 2MB")...)
	h := &auditedHistory{t: t, server: s}
	s.SQL("CREATE DATABASE shop")
	s.Database = "shop"
	admin := s.Connect()
	admin.SQL("%s", auditedSchema)
	for _, table := range auditedTables {
		admin.SQL("CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION audit()", table)
		admin.SQL("INSERT INTO %s (id, v, note) SELECT g, g, md5(g::text) FROM generate_series(0, 299, 2) g", table)
	}
	var clients []*auditClient
	for i := range uint64(4) {
		clients = append(clients, &auditClient{random: rand.New(rand.NewPCG(seed, i)), session: s.Connect(), name: string(rune('a' + i))})
	}
	for i := range h.rounds {
		round := &h.rounds[i]
		if i == 1 {
			h.backup = s.Backup("-X", "none").Data
		}
		round.schema = savedSchemaFile(t, s)
		admin.SQL("SELECT pg_switch_wal(); CHECKPOINT")
		facts := strings.Split(admin.SQL("SELECT redo_lsn, redo_wal_file, txid_snapshot_xmax(txid_current_snapshot()) FROM pg_control_checkpoint()"), "|")
		xid, err := strconv.ParseUint(facts[2], 10, 32)
		check(t, err)
		round.start, round.segment, round.firstXID = lsnFromServer(t, facts[0]), facts[1], xlog.XID(xid)

		var running sync.WaitGroup
		for _, c := range clients {
			running.Go(func() {
				for range 25 {
					if err := c.transaction(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		running.Wait()
	}
	h.lastSchema = savedSchemaFile(t, s)
	h.readTrail(admin)
	admin.SQL("SELECT pg_switch_wal()") // so that all is on disk; the server goes on running
	return h
}

func (h *auditedHistory) readTrail(s *pgtest.Session) {
	h.trail = map[xlog.XID][]auditedChange{}
	for line := range strings.Lines(s.SQL("SELECT entry FROM trail ORDER BY n")) {
		change := auditedChange{line: line}
		check(h.t, json.Unmarshal([]byte(line), &change))
		h.trail[change.XID] = append(h.trail[change.XID], change)
	}
}

// segments links the server's segments that keep accepts into a new directory.
func (h *auditedHistory) segments(keep func(name string) bool) string {
	dir := h.t.TempDir()
	paths, err := filepath.Glob(filepath.Join(h.server.WAL, strings.Repeat("[0-9A-F]", 24)))
	check(h.t, err)
	for _, path := range paths {
		if keep(filepath.Base(path)) {
			check(h.t, os.Symlink(path, filepath.Join(dir, filepath.Base(path))))
		}
	}
	return dir
}

func (h *auditedHistory) fromRound(i int) string {
	return h.segments(func(name string) bool { return name >= h.rounds[i].segment })
}

// isFlagged reports whether a change says that a column of its old or new row is unknown.
func (c *auditedChange) isFlagged(row, column string) bool {
	return slices.ContainsFunc(c.Unknown, func(u struct{ Row, Column, Reason string }) bool {
		return u.Row == row && (u.Column == "" || u.Column == column)
	})
}

// agreesWith reports whether each value of a change is the trail's, or is flagged.
func (c *auditedChange) agreesWith(want *auditedChange) bool {
	same := func(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }
	rowAgrees := func(row string, got, all map[string]*string) bool {
		for column, value := range all {
			switch shown, isShown := got[column]; {
			case isShown && !same(shown, value):
				return false
			case !isShown && !c.isFlagged(row, column) && !(slices.Contains(c.Unchanged, column) && same(want.Old[column], want.New[column])):
				return false
			}
		}
		return !slices.ContainsFunc(slices.Collect(maps.Keys(got)), func(column string) bool { _, exists := all[column]; return !exists })
	}
	// Where the WAL does not show the name at the time, it may lack its schema or be a later one.
	renamedEarlier := c.MayBeginEarlier && c.Table == "public.loose" && want.Table == "public.renamed"
	named := c.Table == want.Table || len(c.Old)+len(c.New) == 0 || renamedEarlier || !strings.Contains(c.Table, ".") && strings.HasSuffix(want.Table, "."+c.Table)
	return c.Op == want.Op && named && rowAgrees("old", c.Old, want.Old) && rowAgrees("new", c.New, want.New)
}

// auditedRun is what rows printed, once each of its values has been found exact or flagged.
type auditedRun struct {
	pgtest.Result
	changes, values int
	places          []xlog.LSN // of the changes
	reasons         map[string]int
	transactions    map[xlog.XID]bool // those that it shows in full
}

func (h *auditedHistory) rows(t *testing.T, args ...string) auditedRun {
	t.Helper()
	run := auditedRun{Result: walsift(t, append([]string{"rows", "--format", "jsonl"}, args...)...), reasons: map[string]int{}, transactions: map[xlog.XID]bool{}}
	byXID := map[xlog.XID][]auditedChange{}
	var last auditedChange
	for line := range strings.Lines(run.Stdout) {
		c := auditedChange{line: line}
		check(t, json.Unmarshal([]byte(line), &c))
		if c.Commit < last.Commit || c.Commit == last.Commit && c.LSN < last.LSN {
			t.Fatalf("out of order:\n%.300s\n%.300s", last.line, line)
		}
		run.places = append(run.places, c.LSN)
		for _, u := range c.Unknown {
			run.reasons[u.Reason]++
		}
		last, byXID[c.XID], run.changes, run.values = c, append(byXID[c.XID], c), run.changes+1, run.values+len(c.Old)+len(c.New)
	}
	for xid, shown := range byXID {
		// Without names, the rows of a TOAST table, of a catalog or of a rewrite's copy look like changes.
		// So do the copies of a rewrite whose start was not read, and then a note must say so.
		certain := slices.DeleteFunc(slices.Clone(shown), func(c auditedChange) bool {
			mayBeCopy := c.Op == "insert" && strings.Contains(run.Stderr, fmt.Sprintf("if transaction %d was rewriting %s where", xid, c.Table))
			return (c.Table == "" || mayBeCopy) && len(c.Old)+len(c.New) == 0
		})
		rest := h.trail[xid]
		for _, c := range certain {
			i := slices.IndexFunc(rest, func(want auditedChange) bool { return c.agreesWith(&want) })
			if i < 0 {
				next := append(rest[:len(rest):len(rest)], auditedChange{line: "no more"})[0]
				t.Fatalf("rows %v shows a change that the trail lacks:\n%s\nthe trail's next is:\n%s\n%s", args, abridged(c.line), abridged(next.line), run.Stderr)
			}
			rest = rest[i+1:]
		}
		rest = h.trail[xid]
		for i := 0; i < len(shown) && len(rest) > 0; i++ {
			if shown[i].agreesWith(&rest[0]) {
				rest = rest[1:]
			}
		}
		if run.transactions[xid] = len(rest) == 0; len(rest) > 0 && !shown[0].MayBeginEarlier {
			t.Fatalf("rows %v leaves out, without saying so:\n%s\n%s", args, abridged(rest[0].line), run.Stderr)
		}
	}
	return run
}

// abridged shortens the long values in a line of JSON.
func abridged(line string) string {
	parts := strings.Split(strings.TrimSpace(line), `"`)
	for i, part := range parts {
		if len(part) > 60 {
			parts[i] = fmt.Sprintf("%.20s…(%d)", part, len(part))
		}
	}
	return strings.Join(parts, `"`)
}

// requireAll checks that a run shows every transaction from one xid up to another.
func (h *auditedHistory) requireAll(t *testing.T, run auditedRun, from, before xlog.XID) {
	t.Helper()
	for xid, changes := range h.trail {
		if xid >= from && xid < before && !run.transactions[xid] {
			t.Fatalf("transaction %d is not shown in full. It begins with:\n%s\n%s", xid, abridged(changes[0].line), run.Stderr)
		}
	}
}

const noLastXID = ^xlog.XID(0)

func (h *auditedHistory) requireExact(t *testing.T, from xlog.XID, args ...string) {
	t.Helper()
	run := h.rows(t, args...)
	if h.requireAll(t, run, from, noLastXID); run.Exit != 0 || len(run.reasons) > 0 || run.changes < 100 {
		t.Errorf("exit status %d after %d changes, with %v unknown\n%s", run.Exit, run.changes, run.reasons, run.Stderr)
	}
	t.Logf("%d changes and %d values are exact", run.changes, run.values)
}

func eachAuditedHistory(t *testing.T, do func(t *testing.T, major string, seed uint64)) {
	majors := strings.Split(*auditMajors, ",")
	for n := range uint64(*auditHistories) {
		seed := *auditSeed + n
		major := majors[(seed-1)%uint64(len(majors))]
		t.Run(fmt.Sprint("seed ", seed, " on ", major), func(t *testing.T) { do(t, major, seed) })
	}
}

// Clients change rows and definitions at once, with savepoints, upserts, prepared transactions
// and vacuum. Given all that it needs, rows must print what a trigger saw. Given less, it must
// print nothing else, and say what it lacks.
func TestRowsEqualTheAuditTrail(t *testing.T) {
	eachAuditedHistory(t, func(t *testing.T, major string, seed uint64) {
		h := liveAuditedHistory(t, major, seed)
		first, data := &h.rounds[0], h.server.Data
		t.Run("WAL alone", func(t *testing.T) { h.requireExact(t, 0, h.server.WAL) })
		t.Run("the running server's directory", func(t *testing.T) { h.requireExact(t, first.firstXID, h.fromRound(0), "--pgdata", data) })
		t.Run("an older schema file", func(t *testing.T) { h.requireExact(t, first.firstXID, h.fromRound(0), "--schema", first.schema) })
		t.Run("a newer schema file", func(t *testing.T) {
			h.requireExact(t, first.firstXID, h.fromRound(0), "--schema", h.lastSchema, "-j", "3")
		})
		t.Run("a base backup", func(t *testing.T) { h.requireExact(t, 0, h.server.WAL, "--pgdata", h.backup) })
		t.Run("a source from before --start", func(t *testing.T) {
			last := &h.rounds[2]
			h.requireExact(t, last.firstXID, h.fromRound(0), "--start", last.start.String(), "--schema", first.schema)
			h.requireExact(t, last.firstXID, h.server.WAL, "--start", last.start.String(), "--pgdata", h.backup)
		})
		t.Run("withheld", func(t *testing.T) { h.withhold(t, rand.New(rand.NewPCG(seed, 99))) })
	})
}
