package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

var (
	undoSeed  = flag.Uint64("undo-seed", 1, "the seed of the first random schema for undo; each further one takes the next")
	undoCount = flag.Uint64("undo-schemas", 4, "how many random schemas to harm and restore")
)

// TestUndoRestoresRandomAccidents makes a random schema, copies its tables, and has some
// transactions harm them. After more DDL, the script must make the tables equal to the
// copies, whatever the session's settings. If it is cut, or if later work conflicts, it
// must change nothing. The same changes as a script forwards must do the harm again.
func TestUndoRestoresRandomAccidents(t *testing.T) {
	const perServer = 2
	releases := []string{"18-vector", "13", "17", "14", "16", "15-debian"}
	for first := *undoSeed; first < *undoSeed+*undoCount; first += perServer {
		release := releases[(first-1)/perServer%uint64(len(releases))]
		t.Run(release, func(t *testing.T) {
			s := pgtest.Start(t, release)
			for seed := first; seed < min(first+perServer, *undoSeed+*undoCount); seed++ {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { undoRandomAccident(t, s, seed) })
			}
		})
	}
}

// harmedSchema is a database of random tables.
type harmedSchema struct {
	*valueMaker
	db     *pgtest.Session
	tables []*harmedTable
	serial int // for names and keys that must be new
}

// Each table has the columns id, n and u, and some of random types.
type harmedTable struct {
	name, copy  string // as SQL
	only        string // ONLY, unless it is partitioned
	columns     []harmedColumn
	parent      *harmedTable // that its column ref refers to
	referable   bool
	keyed       bool // every row has a key that is checked at once
	identity    bool
	inheritance bool
	widened     bool // a column was added after the accident; a rewrite would forget its default
}

type harmedColumn struct {
	name  string
	typ   *sqlType
	isKey bool
}

func (h *harmedSchema) next() int {
	h.serial++
	return h.serial
}

func (h *harmedSchema) oddName() string {
	return sqlName(fmt.Sprint(pickFrom(h.valueMaker, "t", "Order", "select", h.word(), h.word()), h.next()))
}

func (h *harmedSchema) addTable() {
	m := h.valueMaker
	schema := h.oddName()
	t := &harmedTable{name: schema + "." + h.oddName(), copy: fmt.Sprint("copies.t", h.next()), only: "ONLY", keyed: true}
	h.db.SQL("CREATE SCHEMA %s", schema)
	list, after := []string{"id int NOT NULL", "n int NOT NULL", "u int"}, ""
	for range 1 + m.IntN(4) {
		t.columns = append(t.columns, harmedColumn{name: h.oddName(), typ: pickFrom(m, m.types...)})
	}
	switch m.IntN(8) {
	case 0, 1:
		t.keyed, t.inheritance = false, m.chance(2)
	case 2:
		t.keyed, list = false, append(list, "PRIMARY KEY (id) DEFERRABLE")
	case 3:
		t.identity, t.referable, list[0] = true, true, "id int GENERATED ALWAYS AS IDENTITY (START 1000000) PRIMARY KEY"
	case 4:
		key := harmedColumn{h.oddName(), m.typeThat(func(t *sqlType) bool { return t.ordered && !strings.Contains(t.name, "derived") }), true}
		t.columns, list = append(t.columns, key), append(list, "PRIMARY KEY ("+key.name+", id)")
	case 5:
		t.only, t.referable, list, after = "", true, append(list, "PRIMARY KEY (id)"), "PARTITION BY HASH (id)"
	default:
		t.referable, t.inheritance, list = true, m.chance(3), append(list, "PRIMARY KEY (id)")
	}
	for _, c := range t.columns {
		list = append(list, c.name+" "+c.typ.name)
	}
	if t.only != "" && (t.keyed || m.chance(2)) {
		list = append(list, pickFrom(m, "UNIQUE (u)", "UNIQUE (u)", "UNIQUE (u) DEFERRABLE INITIALLY DEFERRED", "EXCLUDE ((u + 1) WITH =) WHERE (n >= 0) DEFERRABLE"))
	}
	if m.chance(2) {
		list = append(list, "twice int8 GENERATED ALWAYS AS (n * 2) "+pickFrom(m, []string{"STORED", "VIRTUAL"}[:1+m.major/18]...))
	}
	if parent := pickFrom(m, append(h.tables, t)...); parent.referable && !parent.inheritance {
		action := func() string { return pickFrom(m, "CASCADE", "CASCADE", "SET NULL") }
		t.parent, list = parent, append(list, fmt.Sprintf("ref int8 REFERENCES %s ON DELETE %s ON UPDATE %s", parent.name, action(), action()))
	}
	h.db.SQL("CREATE TABLE %s (%s, stamp timestamptz) %s", t.name, strings.Join(list, ", "), after)
	if t.only == "" {
		for i := range 2 {
			h.db.SQL("CREATE TABLE %s PARTITION OF %s FOR VALUES WITH (MODULUS 2, REMAINDER %d)", h.oddName(), t.name, i)
		}
	}
	if m.chance(2) {
		h.db.SQL("CREATE TRIGGER audit BEFORE INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION public.audit()", t.name)
	}
	h.tables = append(h.tables, t)
	if t.inheritance { // an heir has the same ids, so only ONLY tells them apart
		heir := &harmedTable{name: h.oddName(), copy: fmt.Sprint("copies.t", h.next()), only: "ONLY", columns: t.columns, inheritance: true}
		h.db.SQL("CREATE TABLE %s () INHERITS (%s)", heir.name, t.name)
		h.tables = append(h.tables, heir)
	}
}

func (h *harmedSchema) valueFor(c harmedColumn) string {
	if !c.isKey {
		return h.valueOrNull(c.typ)
	}
	defer func(outsized int) { h.outsized = outsized }(h.outsized)
	h.outsized = 0
	return h.value(c.typ)
}

func (h *harmedSchema) insert(t *harmedTable, firstID, count int) string {
	names := "id, n, u"
	for _, c := range t.columns {
		names += ", " + c.name
	}
	if t.parent != nil {
		names += ", ref"
	}
	var rows []string
	for id := range count {
		row := fmt.Sprintf("(%d, %d, %d", firstID+id, h.IntN(5), h.next())
		for _, c := range t.columns {
			row += ", " + h.valueFor(c)
		}
		if t.parent != nil {
			row += fmt.Sprintf(", (SELECT id FROM %s ORDER BY id OFFSET %d LIMIT 1)", t.parent.name, h.IntN(20))
		}
		rows = append(rows, row+")")
	}
	return fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE VALUES %s", t.name, names, strings.Join(rows, ", "))
}

// harm runs a statement, in a subtransaction that is rolled back if it breaks a constraint.
func (h *harmedSchema) harm() {
	t := pickFrom(h.valueMaker, h.tables...)
	where := fmt.Sprintf(" WHERE id %% %d = %d", 2+h.IntN(4), h.IntN(2))
	update, c := "UPDATE "+t.name+" SET n = n + 1, ", pickFrom(h.valueMaker, t.columns...)
	var statement string
	switch h.IntN(9) {
	case 0, 1:
		statement = "DELETE FROM " + t.name + where
	case 2:
		if statement = update + fmt.Sprintf("id = id + %d", 100*h.next()) + where; t.identity {
			statement = update + "id = DEFAULT" + where
		}
	case 3: // the second row takes the value that the first gave up
		statement = fmt.Sprintf("%su = -u WHERE id = 3; %[1]su = (SELECT -min(u) FROM %s) WHERE id = 4", update, t.name)
	case 4:
		statement = h.insert(t, 100*h.next(), 1+h.IntN(4))
	case 5: // keys that may be in use, or have just been freed
		if statement = h.insert(t, 1+h.IntN(15), 3); t.referable {
			statement += " ON CONFLICT (id) DO UPDATE SET n = t.n + 1"
		}
	default:
		statement = update + c.name + " = " + h.valueFor(c) + where
	}
	h.db.SQL("SELECT public.try(%s)", sqlLiteral(statement))
}

// alter changes a table's definition or its file, but none of its values. It does the same to the copy.
func (h *harmedSchema) alter(hasCopy bool) {
	t := pickFrom(h.valueMaker, h.tables...)
	both := func(format string, args ...any) {
		action := fmt.Sprintf(format, args...)
		if h.db.SQL("ALTER TABLE %s %s", t.name, action); hasCopy {
			h.db.SQL("ALTER TABLE %s %s", t.copy, action)
		}
	}
	i := h.IntN(len(t.columns))
	switch kind := h.IntN(7); {
	case kind == 0 || t.inheritance:
		if full := h.chance(2); full && !t.widened {
			h.db.SQL("VACUUM FULL %s", t.name)
		} else {
			h.db.SQL("VACUUM %s", t.name)
		}
	case kind == 1:
		name := h.oddName()
		both("RENAME %s TO %s", t.columns[i].name, name)
		t.columns[i].name = name
	case kind == 2 && len(t.columns) > 1 && !t.columns[i].isKey:
		both("DROP COLUMN %s", t.columns[i].name)
		t.columns = slices.Delete(t.columns, i, i+1)
	case kind == 3:
		name := h.oddName()
		h.db.SQL("ALTER TABLE %s SET SCHEMA public", t.name)
		h.db.SQL("ALTER TABLE %s RENAME TO %s", h.db.SQL("SELECT format('public.%%I', (parse_ident(%s))[2])", sqlLiteral(t.name)), name)
		t.name = "public." + name
	case kind == 4:
		if rename := h.db.SQL("SELECT format('ALTER TYPE %%s RENAME VALUE %%L TO ''new%d''', enumtypid::regtype, enumlabel) FROM pg_enum OFFSET %d LIMIT 1", h.next(), h.IntN(4)); hasCopy {
			h.db.SQL("%s", rename) // values are made with the old labels, so only once they all have been
		}
	default:
		c := harmedColumn{name: h.oddName(), isKey: true, typ: h.typeThat(func(t *sqlType) bool { return !strings.Contains(t.name, "derived") })}
		both("ADD COLUMN %s %s DEFAULT %s", c.name, c.typ.name, h.valueFor(c))
		both("ALTER %s DROP DEFAULT", c.name)
		c.isKey, t.widened = false, hasCopy
		t.columns = append(t.columns, c)
	}
}

// contents lists the rows of the tables, or of their copies.
func (h *harmedSchema) contents(ofCopies bool) string {
	var b strings.Builder
	for _, t := range h.tables {
		from := t.only + " " + t.name
		if ofCopies {
			from = t.copy
		}
		fmt.Fprintf(&b, "%s\n%s\n", t.copy, h.db.SQL(`SELECT whole::text COLLATE "C" FROM %s AS whole ORDER BY 1`, from))
	}
	return b.String()
}

func undoRandomAccident(t *testing.T, s *pgtest.Server, seed uint64) {
	encoding := []string{"UTF8", "LATIN1", "UTF8", "EUC_JP", "UTF8", "SQL_ASCII", "WIN1251"}[(seed-1)%7]
	db := createDatabase(s, fmt.Sprint("seed", seed), encoding)
	defer db.Close()
	h := &harmedSchema{valueMaker: newValueMaker(seed, s.Major, db, lettersOf[encoding]), db: db}
	h.outsized = 8
	h.builtInRanges()
	for range 25 {
		h.deriveType(db)
	}
	db.SQL(exactStyles + "; CREATE SCHEMA copies; CREATE TABLE trail (what text, at timestamptz); CREATE TABLE anchor (id int PRIMARY KEY, n int); INSERT INTO anchor VALUES (1, 0)")
	db.SQL(`CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.trail VALUES (TG_OP, now());
		IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; NEW.stamp = clock_timestamp(); RETURN NEW; END $$;
		CREATE FUNCTION try(statement text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE statement; SET CONSTRAINTS ALL IMMEDIATE;
		EXCEPTION WHEN integrity_constraint_violation OR feature_not_supported OR object_not_in_prerequisite_state THEN END $$`)
	db.SQL(hostileObjects)
	for range 5 {
		h.addTable()
	}
	for round := range 2 {
		for _, table := range h.tables {
			db.SQL("%s", h.insert(table, 1+10*round, 10))
			if !table.keyed && table.parent == nil { // rows that are just alike
				db.SQL("SELECT try(%s)", sqlLiteral(strings.Repeat(h.insert(table, 1, 2)+";", 2)))
			}
		}
		for range 3 {
			h.alter(false)
		}
	}
	harmed := h.tables
	all := append(slices.Clip(harmed), &harmedTable{name: "trail", copy: "copies.trail"}, &harmedTable{name: "anchor", copy: "copies.anchor"})
	for _, table := range all {
		db.SQL("CREATE TABLE %s AS SELECT * FROM %s %s", table.copy, table.only, table.name)
	}
	db.SQL("CHECKPOINT")
	start := db.SQL("SELECT redo_lsn FROM pg_control_checkpoint()")

	var xids []string
	for range 1 + h.IntN(3) {
		xids = append(xids, db.SQL("BEGIN; UPDATE anchor SET n = n + 1; SELECT txid_current()"))
		for range 3 + h.IntN(8) {
			if h.harm(); h.chance(8) {
				db.SQL("SAVEPOINT s")
				h.harm()
				db.SQL("ROLLBACK TO s")
			}
		}
		db.SQL("COMMIT")
	}
	// A row that the accident wrote, and that later work could delete.
	victim := ""
	for _, table := range harmed {
		if id := db.SQL("SELECT min(id) FROM %s %s WHERE age(xmin) <= age('%s'::xid)", table.only, table.name, xids[0]); table.keyed && id != "" {
			victim = db.SQL("SELECT %s::regclass::oid", sqlLiteral(table.name)) + " " + id
		}
	}
	for range h.IntN(6) {
		h.alter(true)
	}
	h.tables = all

	args := []string{s.WAL, "--xid", strings.Join(xids, ",")}
	switch h.IntN(3) {
	case 0:
		args = append(args, "--schema", savedSchemaFile(t, s), "--start", start)
	case 1:
		args = append(args, "--pgdata", s.Data, "--start", start)
	default:
		args = append(args, "--pgdata", s.Data)
	}
	s.Switch()
	script := walsift(t, slices.Concat([]string{"undo", "-j3"}, args)...).OK(t)
	skipping := walsift(t, slices.Concat([]string{"undo", "--skip-conflicts"}, args)...).OK(t)
	forwards := walsift(t, slices.Concat([]string{"rows", "--format", "sql"}, args)...).OK(t)
	sameText(t, "the script with -j1", walsift(t, slices.Concat([]string{"undo", "-j1"}, args)...).OK(t), script)
	if i := strings.IndexFunc(script, func(r rune) bool { return r < ' ' && r != '\n' || r == 0x7F }); i >= 0 {
		t.Errorf("the script has a control code: %q", script[i:min(i+50, len(script))])
	}

	afterAccident := h.contents(false)
	if afterAccident == h.contents(true) {
		t.Fatal("the accident did no harm")
	}
	for _, cut := range []int{h.IntN(len(script) - len("COMMIT;\n")), len(script) - len("T;\n")} {
		runScript(t, s, script[:cut])
		sameText(t, "the tables after a script that was cut", h.contents(false), afterAccident)
	}
	if oid, id, ok := strings.Cut(victim, " "); ok {
		later := fmt.Sprintf("BEGIN; SET LOCAL session_replication_role = replica; SELECT format('DELETE FROM %%s WHERE id = %s', %s::regclass) \\gexec\n", id, oid)
		r := runScript(t, s, "SET client_encoding = SQL_ASCII;\n"+later+strings.Replace(script, "SET TRANSACTION", "-- ", 1))
		if r.Exit != 3 || !strings.Contains(r.Stderr, "later work conflicts") && !strings.Contains(r.Stderr, "duplicate key") {
			t.Errorf("with a row gone, psql exits with %d: %s", r.Exit, r.Stderr)
		}
	}

	db.SQL("UPDATE anchor SET n = n + 100")
	withLaterWork := h.contents(false)
	if r := runScript(t, s, script); r.Exit != 3 || !strings.Contains(r.Stderr, "anchor: ") {
		t.Errorf("with a conflict, psql exits with %d: %s", r.Exit, r.Stderr)
	}
	sameText(t, "the tables after a conflict", h.contents(false), withLaterWork)
	if h.chance(3) {
		if r := runScript(t, s, skipping); r.Exit != 0 || !strings.Contains(r.Stderr, fmt.Sprintf("skipped %d of", len(xids))) {
			t.Fatalf("with --skip-conflicts, psql exits with %d: %s", r.Exit, r.Stderr)
		}
		db.SQL("UPDATE anchor SET n = n - %d", 100+len(xids))
	} else {
		db.SQL("UPDATE anchor SET n = n - 100")
		mustRunScript(t, s, script)
	}
	sameText(t, "the tables after the script", h.contents(false), h.contents(true))
	mustRunScript(t, s, forwards)
	sameText(t, "the tables after the script forwards", h.contents(false), afterAccident)
	t.Logf("%s, %d tables: %d bytes of SQL in %d lines", encoding, len(all), len(script), strings.Count(script, "\n"))
}
