package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/txn"
)

var (
	columnHistories = flag.Int("column-histories", 3, "how many histories of random DDL the server judges the catalog's columns on")
	columnSeed      = flag.Uint64("column-seed", 1, "the seed of the first of those histories")
	columnMajors    = flag.String("column-majors", "13,16,18,14,15,17", "the majors that those histories take in turn")
)

// describingSQL has the server say what a table's columns are, in the shape of serversTable.
const describingSQL = `
CREATE FUNCTION columns_of(rel oid) RETURNS jsonb LANGUAGE plpgsql AS $$ BEGIN RETURN (
  SELECT coalesce(jsonb_agg(jsonb_build_object('Name', attname, 'Type', type_of(atttypid), 'Modifier', atttypmod, 'Length', attlen,
    'Align', 1 << strpos('csid', attalign::text) - 1, 'Dropped', attisdropped, 'Generated', attgenerated::text, 'Identity', attidentity::text,
    'Missing', CASE WHEN atthasmissing AND NOT attisdropped THEN array_to_string(attmissingval, '') END) ORDER BY attnum), '[]')
  FROM pg_attribute WHERE attrelid = rel AND attnum > 0); END $$;
CREATE FUNCTION type_of(typ oid) RETURNS jsonb LANGUAGE plpgsql AS $$ BEGIN RETURN (
  SELECT jsonb_build_object('OID', oid::bigint, 'Length', typlen, 'Align', 1 << strpos('csid', typalign::text) - 1, 'Delimiter', typdelim::text,
    'Kind', CASE WHEN typtype = 'b' AND typoutput = 'array_out'::regproc THEN 'a' ELSE typtype::text END,
    'Element', type_of(CASE typtype WHEN 'd' THEN typbasetype WHEN 'r' THEN (SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
       WHEN 'm' THEN (SELECT rngtypid FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text)
       ELSE CASE WHEN typoutput = 'array_out'::regproc THEN typelem END END),
    'Fields', CASE WHEN typrelid <> 0 THEN columns_of(typrelid) END,
    'Labels', (SELECT jsonb_object_agg(e.oid, enumlabel) FROM pg_enum e WHERE enumtypid = t.oid))
  FROM pg_type t WHERE oid = typ); END $$;
CREATE FUNCTION describe(rel oid) RETURNS jsonb LANGUAGE sql AS $$
  SELECT jsonb_build_object('OID', c.oid::bigint, 'Name', relname, 'FileNode', relfilenode::bigint, 'Columns', columns_of(c.oid),
    'Toast', pg_relation_filenode(reltoastrelid)::bigint, 'Key', conkey, 'Deferrable', condeferrable)
  FROM pg_class c LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'p' WHERE c.oid = rel $$;
CREATE FUNCTION works(statement text) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE statement; RAISE SQLSTATE 'WS000';
EXCEPTION WHEN SQLSTATE 'WS000' THEN RETURN true; WHEN OTHERS THEN RETURN false; END $$;`

type serversTable struct {
	OID, FileNode, Toast xlog.OID
	Name                 string
	Columns              []serversColumn
	Key                  []int
	Deferrable           bool
}

type serversColumn struct {
	Name, Generated, Identity string
	Type                      *serversType
	Modifier                  int32
	Length, Align             int
	Dropped                   bool
	Missing                   *string
}

type serversType struct {
	OID             xlog.OID
	Kind, Delimiter string
	Length, Align   int
	Element         *serversType
	Fields          []serversColumn
	Labels          map[xlog.OID]string
}

// columnVerdict collects how a definition differs from the server's: in what it gets wrong, and in what it leaves open.
type columnVerdict struct{ wrong, open []string }

func (v *columnVerdict) same(what string, got, want any) {
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		v.wrong = append(v.wrong, fmt.Sprintf("%s is %s, want %s", what, g, w))
	}
}

func (v *columnVerdict) table(got *catalog.Definition, want *serversTable) {
	if got.Doubt != "" {
		v.open = append(v.open, got.Doubt)
		v.same("the number of doubted columns", len(got.Columns), 0)
		return
	}
	v.same("the OID", got.OID, want.OID)
	v.same("Copying", got.Copying, false)
	v.columns("", got.Columns, want.Columns)
	var key []int
	for _, i := range got.Key {
		key = append(key, i+1)
	}
	if key == nil && want.Key != nil {
		v.open = append(v.open, "the key")
	} else {
		v.same("the key", []any{key, got.KeyDeferrable}, []any{want.Key, want.Deferrable})
	}
	if got.Toast.FileNode != want.Toast {
		v.open = append(v.open, "the TOAST file")
	}
	if got.Name.Name != want.Name { // As in Lookup, a later name stands in for one that is not known.
		v.open = append(v.open, "the name")
	}
}

func (v *columnVerdict) columns(of string, got []catalog.Column, want []serversColumn) {
	v.same(of+"the number of columns", len(got), len(want))
	for i := range min(len(got), len(want)) {
		g, w, what := got[i], want[i], of+want[i].Name
		v.same(what, []any{g.Name, g.Modifier, g.Length, g.Align, g.Dropped, []string{"", "s", "v"}[g.Generated], []string{"", "d", "a"}[g.Identity], g.HasMissing},
			[]any{w.Name, w.Modifier, w.Length, w.Align, w.Dropped, w.Generated, w.Identity, w.Missing != nil})
		switch {
		case w.Missing == nil || g.Missing != nil:
		case g.MissingText != nil:
			v.same(what+"'s missing value", string(g.MissingText), *w.Missing)
		case g.Type.OID < xlog.FirstUserOID: // The text of a user's type may have changed since a schema file.
			v.open = append(v.open, what+"'s missing value")
		}
		if !w.Dropped {
			v.dataType(what+"'s type", g.Type, w.Type)
		}
	}
}

func (v *columnVerdict) dataType(what string, got *catalog.Type, want *serversType) {
	v.same(what, got.OID, want.OID)
	if got.Kind == catalog.UnknownType {
		v.open = append(v.open, what)
		return
	}
	v.same(what, []any{"?badecrm"[got.Kind : got.Kind+1], got.Length, got.Align, string(got.Delimiter), got.Element != nil},
		[]any{want.Kind, want.Length, want.Align, want.Delimiter, want.Element != nil})
	if got.Element != nil && want.Element != nil {
		v.dataType(what+"'s element", got.Element, want.Element)
	}
	v.columns(what+": ", got.Fields, want.Fields)
	for oid, label := range got.Labels {
		v.same(what+"'s label", label, want.Labels[oid])
	}
	if len(got.Labels) < len(want.Labels) {
		v.open = append(v.open, what+"'s labels")
	}
}

// columnProbe is a committed insert, and how the server described the table at that moment.
type columnProbe struct {
	at    xlog.LSN
	xid   xlog.XID
	table serversTable
}

// columnSource is a schema file or a copy of the running server's files, made at some time.
type columnSource struct {
	from, until xlog.LSN // the WAL that it may reflect
	schema, dir string
}

// ddlHistory makes random DDL, and has the server describe the tables in between.
type ddlHistory struct {
	t      *testing.T
	random *rand.Rand
	server *pgtest.Server
	names  int

	probes      []columnProbe
	sources     []columnSource
	checkpoints []xlog.LSN // their redo points
	rewrites    []xlog.LSN // of the catalogs
	log         []string
}

func drawn[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func lsnFromServer(t *testing.T, text string) xlog.LSN {
	t.Helper()
	at, err := xlog.ParseLSN(text)
	check(t, err)
	return at
}

func (h *ddlHistory) now(s *pgtest.Session) xlog.LSN {
	return lsnFromServer(h.t, s.SQL("SELECT pg_current_wal_insert_lsn()"))
}

func (h *ddlHistory) run(s *pgtest.Session, statement string) {
	h.log = append(h.log, fmt.Sprint(h.now(s), " ", statement))
	s.SQL("%s", statement)
}

func (h *ddlHistory) name() string {
	h.names++
	return fmt.Sprintf(drawn(h.random, `"n%d"`, `"n%d"`, `"Größe %d"`), h.names)
}

func (h *ddlHistory) pick(s *pgtest.Session, query string, args ...any) string {
	return drawn(h.random, strings.Split(s.SQL(query+" ORDER BY 1", args...), "\n")...)
}

func (h *ddlHistory) pickType(s *pgtest.Session, kinds string) string {
	return h.pick(s, `SELECT t.oid::regtype::text FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
		WHERE typnamespace = 2200 AND strpos('%s', typtype::text) > 0 AND coalesce(relkind, 'c') = 'c'`, kinds)
}

func (h *ddlHistory) dataType(s *pgtest.Session) string {
	name := drawn(h.random, "int", "int", "text", "varchar(20)", "timestamp", "timestamptz", "bigint", "bool", "numeric(8,2)", "box", "name", "tsrange")
	if h.random.IntN(3) == 0 {
		name = cmp.Or(h.pickType(s, "edcrm"), name)
	}
	return name + drawn(h.random, "", "", "", "[]")
}

const publicTablesSQL = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = 2200"

// alter runs one random statement, which is always rolled back once before.
func (h *ddlHistory) alter(s *pgtest.Session) {
	r, table, enum, composite := h.random, h.pick(s, publicTablesSQL), h.pickType(s, "e"), h.pickType(s, "c")
	columnOf := func(relation string) string {
		return h.pick(s, "SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = to_regclass('%s') AND attnum > 0 AND NOT attisdropped AND attname <> 'id'", cmp.Or(relation, "none"))
	}
	label := h.pick(s, "SELECT quote_literal(enumlabel) FROM pg_enum WHERE enumtypid = to_regtype('%s')", cmp.Or(enum, "void"))
	column, alter := columnOf(table), "ALTER TABLE "+table+" "
	newLabel := strings.ReplaceAll(h.name(), `"`, `'`)
	statement := drawn(r,
		fmt.Sprintf("CREATE TABLE %s (id int GENERATED %s AS IDENTITY %s, a %s, b %s)", h.name(), drawn(r, "ALWAYS", "BY DEFAULT"),
			drawn(r, "", "PRIMARY KEY", "PRIMARY KEY DEFERRABLE"), h.dataType(s), h.dataType(s)),
		alter+"ADD "+h.name()+" "+h.dataType(s),
		alter+"ADD "+h.name()+" "+drawn(r, "int DEFAULT 7", "text DEFAULT ''", "text DEFAULT repeat('é', 3000)", "int[] DEFAULT '{1,NULL}'", "float8 DEFAULT random()",
			"int GENERATED ALWAYS AS (id * 2) STORED", "int GENERATED ALWAYS AS (id * 2) VIRTUAL", enum+" DEFAULT "+label),
		alter+"DROP "+column,
		alter+"RENAME "+column+" TO "+h.name(),
		alter+"RENAME TO "+h.name(),
		alter+"ALTER "+column+" TYPE "+drawn(r, "text", "timestamptz", "varchar(30)", h.dataType(s)+" USING NULL"),
		alter+"ALTER "+column+" SET "+drawn(r, "STATISTICS "+strconv.Itoa(r.IntN(200)), "(n_distinct = 5)", "DEFAULT NULL"),
		alter+drawn(r, "ADD PRIMARY KEY (id)", "DROP CONSTRAINT "+h.pick(s, "SELECT quote_ident(conname) FROM pg_constraint WHERE contype = 'p' AND conrelid = to_regclass('%s')", cmp.Or(table, "none"))),
		"GRANT SELECT "+drawn(r, "", "("+column+")")+" ON "+table+" TO PUBLIC",
		drawn(r, "TRUNCATE ", "TRUNCATE ", "ANALYZE ", "DROP TABLE ")+table,
		"CREATE TYPE "+h.name()+" AS "+drawn(r, "ENUM ('a', '', 'b c')", "(x "+h.dataType(s)+", y text)", "RANGE (subtype = float8)"),
		"CREATE DOMAIN "+h.name()+" AS "+h.dataType(s),
		"ALTER TYPE "+enum+drawn(r, " ADD VALUE "+newLabel+" BEFORE "+label, " RENAME VALUE "+label+" TO "+newLabel),
		"ALTER TYPE "+composite+drawn(r, " ADD ATTRIBUTE "+h.name()+" int", " DROP ATTRIBUTE "+columnOf(composite), " RENAME ATTRIBUTE "+columnOf(composite)+" TO "+h.name()),
		"CREATE TEMP TABLE "+h.name()+" (a int PRIMARY KEY, b text) ON COMMIT DROP",
	)
	trial := statement
	if strings.HasPrefix(statement, alter+"ALTER "+column+" TYPE") { // The default may be too long for the new type.
		trial += "; INSERT INTO " + table + " DEFAULT VALUES"
	}
	if s.SQL("SELECT works($statement$%s$statement$)", trial) == "t" {
		h.run(s, statement)
	}
}

func (h *ddlHistory) describe(s *pgtest.Session, table string) (described serversTable) {
	check(h.t, json.Unmarshal([]byte(s.SQL("SELECT describe('%s'::regclass)", table)), &described))
	return described
}

func (h *ddlHistory) probe(s *pgtest.Session) (probes []columnProbe) {
	for range 2 {
		if table := h.pick(s, publicTablesSQL); table != "" {
			p := columnProbe{table: h.describe(s, table), at: h.now(s)}
			xid, err := strconv.ParseUint(s.SQL("INSERT INTO %s DEFAULT VALUES RETURNING xmin", table), 10, 32)
			check(h.t, err)
			p.xid = xlog.XID(xid)
			probes = append(probes, p)
		}
	}
	return probes
}

func (h *ddlHistory) transaction(s *pgtest.Session) {
	var probes []columnProbe
	h.run(s, "BEGIN")
	for range 1 + h.random.IntN(3) {
		h.run(s, "SAVEPOINT s")
		h.alter(s)
		if found := h.probe(s); h.random.IntN(4) == 0 {
			h.run(s, "ROLLBACK TO s")
		} else {
			probes = append(probes, found...)
		}
		if h.random.IntN(12) == 0 {
			h.takeSource(h.server.Connect())
		}
	}
	if h.random.IntN(5) == 0 {
		h.run(s, "ROLLBACK")
		return
	}
	h.run(s, "COMMIT")
	h.probes = append(h.probes, probes...)
}

// renameUnderOthers changes an enum's label, which locks no table, while another session goes on writing.
func (h *ddlHistory) renameUnderOthers(s, other *pgtest.Session) {
	enum := h.pickType(s, "e")
	if enum == "" {
		return
	}
	label := h.pick(s, "SELECT quote_literal(enumlabel) FROM pg_enum WHERE enumtypid = '%s'::regtype", enum)
	h.run(s, "BEGIN; ALTER TYPE "+enum+" RENAME VALUE "+label+" TO "+strings.ReplaceAll(h.name(), `"`, `'`))
	h.probes = slices.Concat(h.probes, h.probe(other), h.probe(s), h.probe(other))
	h.run(s, "PREPARE TRANSACTION 'p'")
	h.probes = append(h.probes, h.probe(other)...)
	h.run(s, "COMMIT PREPARED 'p'")
}

func savedSchemaFile(t *testing.T, s *pgtest.Server) string {
	t.Helper()
	psql := s.Command("psql", "-XqAt", "-v", "ON_ERROR_STOP=1")
	psql.Stdin = strings.NewReader(catalog.SchemaQuery)
	path := filepath.Join(t.TempDir(), "schema")
	check(t, os.WriteFile(path, []byte(pgtest.Run(t, psql).OK(t)), 0o600))
	return path
}

func (h *ddlHistory) takeSource(s *pgtest.Session) {
	source := columnSource{from: h.now(s)}
	if len(h.sources)%2 == 0 {
		source.schema = savedSchemaFile(h.t, h.server)
	} else {
		source.from, source.dir = h.checkpoints[len(h.checkpoints)-1], h.copyCatalogs(s)
	}
	source.until = h.now(s)
	h.log, h.sources = append(h.log, fmt.Sprint(source.until, " source ", len(h.sources))), append(h.sources, source)
}

// copyCatalogs copies what the catalog reads of the running server's files, as they are on disk.
func (h *ddlHistory) copyCatalogs(s *pgtest.Session) string {
	dir, database := h.t.TempDir(), "base/"+s.SQL("SELECT oid FROM pg_database WHERE datname = current_database()")
	files := strings.Fields(s.SQL("SELECT pg_relation_filepath(c) FROM unnest('{pg_class,pg_attribute,pg_type,pg_enum,pg_range,pg_index,pg_namespace,pg_inherits,pg_database}'::regclass[]) c"))
	for _, name := range append(files, "PG_VERSION", "global/pg_control", "global/pg_filenode.map", database+"/pg_filenode.map", "pg_xact/0000") {
		data, err := os.ReadFile(filepath.Join(h.server.Data, name))
		check(h.t, err)
		check(h.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(h.t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func (h *ddlHistory) checkpoint(s *pgtest.Session) {
	h.run(s, "CHECKPOINT")
	h.checkpoints = append(h.checkpoints, h.redo(s))
}

func (h *ddlHistory) redo(s *pgtest.Session) xlog.LSN {
	return lsnFromServer(h.t, s.SQL("SELECT redo_lsn FROM pg_control_checkpoint()"))
}

func (h *ddlHistory) live(steps int) {
	s, other := h.server.Connect(), h.server.Connect()
	s.SQL("%s", describingSQL)
	h.checkpoint(s)
	h.run(s, `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (x int, m mood);
		CREATE TABLE one (id serial PRIMARY KEY, m mood, p pair[], note text); CREATE TABLE two (id serial, at timestamp)`)
	for range steps {
		switch n := h.random.IntN(100); {
		case n < 2:
			h.run(s, "BEGIN")
			h.alter(s)
			other.SQL("SELECT pg_logical_emit_message(true, 'flush', '')")
			drawn(h.random, h.server.Crash, h.server.Stop)()
			h.server.Start()
			s, other = h.server.Connect(), h.server.Connect()
			h.checkpoints = append(h.checkpoints, h.redo(s))
		case n < 45:
			h.alter(s)
		case n < 70:
			h.transaction(s)
		case n < 75:
			h.renameUnderOthers(s, other)
		case n < 82:
			h.checkpoint(s)
		case n < 90:
			h.takeSource(s)
		case n < 93:
			h.run(s, "VACUUM pg_class, pg_attribute, pg_enum, pg_type")
		case n < 96:
			h.rewrites = append(h.rewrites, h.now(s))
			h.run(s, "VACUUM FULL "+drawn(h.random, "pg_class", "pg_attribute", "pg_attribute", "pg_type", "pg_enum", "pg_range", "pg_index"))
		default:
			h.run(s, "VACUUM FULL "+cmp.Or(h.pick(s, publicTablesSQL), "pg_am"))
		}
		h.probes = append(h.probes, h.probe(s)...)
	}
	h.takeSource(s)
	h.takeSource(s)
}

func clonedRecords(t *testing.T, path string, from xlog.LSN) (records []*xlog.Record) {
	t.Helper()
	a, err := reader.Open(path, reader.Options{})
	check(t, err)
	defer a.Close()
	r, err := a.NewReader(reader.Range{Start: from})
	check(t, err)
	defer r.Close()
	for {
		record, err := r.Next()
		if err == io.EOF {
			return records
		}
		check(t, err)
		records = append(records, record.Clone())
	}
}

// columnCase is what the catalog is given: some sources, and the WAL between two LSNs, less a gap.
type columnCase struct {
	sources                      []int
	from, gapFrom, gapUntil, end xlog.LSN
}

func (c columnCase) reads(at xlog.LSN) bool {
	return at >= c.from && at < c.end && (at < c.gapFrom || at >= c.gapUntil)
}

func (h *ddlHistory) randomCase(end xlog.LSN) (c columnCase) {
	r := h.random
	anywhere := func() xlog.LSN { return h.checkpoints[0] + xlog.LSN(r.Uint64N(uint64(end-h.checkpoints[0]))) }
	for range drawn(r, 0, 1, 1, 1, 2) {
		c.sources = append(c.sources, r.IntN(len(h.sources)))
	}
	c.from, c.end = drawn(r, drawn(r, h.checkpoints...), anywhere()), drawn(r, end, anywhere())
	c.from, c.end = min(c.from, c.end), max(c.from, c.end)
	if r.IntN(3) == 0 {
		c.gapFrom = anywhere()
		c.gapUntil = c.gapFrom + xlog.LSN(r.IntN(200_000))
	}
	return c
}

// mustKnow reports whether a case has all that is needed: the WAL from the beginning, or else
// from a checkpoint through the time of a source.
func (h *ddlHistory) mustKnow(c columnCase, fullPageWrites bool) bool {
	if c.gapUntil != 0 || !slices.Contains(h.checkpoints, c.from) || !fullPageWrites {
		return false
	}
	// A catalog that was rewritten before the WAL, and again within it, may go unrecognised.
	rewrittenBefore := slices.ContainsFunc(h.rewrites, func(at xlog.LSN) bool { return at < c.from })
	rewrittenSince := slices.ContainsFunc(h.rewrites, func(at xlog.LSN) bool { return at >= c.from })
	return c.from == h.checkpoints[0] || !(rewrittenBefore && rewrittenSince) &&
		slices.ContainsFunc(c.sources, func(i int) bool { return h.sources[i].from >= c.from && h.sources[i].until <= c.end })
}

func (h *ddlHistory) learn(c columnCase, records []*xlog.Record) (known *catalog.Catalog, ended map[xlog.XID]bool) {
	known, ended = catalog.New(catalog.Options{Columns: true}), map[xlog.XID]bool{}
	for _, i := range c.sources {
		if source := h.sources[i]; source.dir != "" {
			check(h.t, known.ReadDataDirectory(os.DirFS(source.dir), xlog.Format{}))
		} else {
			text, err := os.ReadFile(source.schema)
			check(h.t, err)
			check(h.t, known.ReadSchema(strings.NewReader(string(text)), xlog.Format{}))
		}
	}
	tracker := committedXIDs(ended)
	batch := known.NewBatch()
	for _, r := range records {
		if c.reads(r.LSN) {
			check(h.t, batch.Add(r))
			_, _ = tracker.Add(r)
		}
		if h.random.IntN(300) == 0 {
			known.Learn(batch)
			batch.Reset()
		}
	}
	known.Learn(batch)
	known.Finish()
	return known, ended
}

// The server describes tables in the midst of random DDL. Given any part of the WAL and any
// older or newer sources, the catalog must agree or be in doubt, and given enough it must know.
func TestColumnsAgreeWithTheServer(t *testing.T) {
	majors := strings.Split(*columnMajors, ",")
	for n := range uint64(*columnHistories) {
		seed := *columnSeed + n
		major, fullPageWrites := majors[(seed-1)%uint64(len(majors))], seed%5 != 0
		t.Run(fmt.Sprint("seed ", seed, " on ", major), func(t *testing.T) {
			// With few buffers, some of the catalogs' pages on disk are ahead of the last checkpoint.
			server := pgtest.Start(t, major, "shared_buffers = "+[]string{"1MB", "32MB"}[seed%2], fmt.Sprint("full_page_writes = ", fullPageWrites))
			h := &ddlHistory{t: t, random: rand.New(rand.NewPCG(seed, 15)), server: server}
			h.live(70)
			s := server.Connect()
			database, err := strconv.ParseUint(s.SQL("SELECT oid FROM pg_database WHERE datname = current_database()"), 10, 32)
			check(t, err)
			final := map[xlog.OID]*serversTable{}
			for table := range strings.Lines(s.SQL(publicTablesSQL)) {
				described := h.describe(s, strings.TrimSpace(table))
				final[described.OID] = &described
			}
			server.Stop()
			records := clonedRecords(t, server.WAL, h.checkpoints[0])
			end := records[len(records)-1].End

			outcomes := map[string]int{}
			for i := 0; i < 60 && !t.Failed(); i++ {
				c := columnCase{from: h.checkpoints[0], end: end}
				if i > 0 {
					c = h.randomCase(end)
				}
				known, committed := h.learn(c, records)
				mustKnow, cached := h.mustKnow(c, fullPageWrites), map[xlog.Relation]*catalog.Definition{}
				for _, p := range h.probes {
					if !c.reads(p.at) || !committed[p.xid] {
						continue
					}
					file := xlog.Relation{Tablespace: 1663, Database: xlog.OID(database), FileNode: p.table.FileNode}
					d := cached[file]
					if d == nil || !d.Holds(p.at, p.xid) {
						d = known.Definition(file, p.at, p.xid)
						cached[file] = d
					}
					var v, last columnVerdict
					v.table(d, &p.table)
					if latest := known.Latest(d); c.end == end && c.gapUntil == 0 && d.Doubt == "" {
						if want := final[p.table.OID]; want != nil && (latest.Doubt == "" || mustKnow) {
							last.table(latest, want)
						}
						if latest.Doubt == "" || mustKnow {
							last.same("Dropped", latest.Dropped, final[p.table.OID] == nil)
						}
					}
					if outcomes[map[bool]string{true: "known", false: "in doubt"}[d.Doubt == ""]]++; len(v.wrong)+len(last.wrong) > 0 || mustKnow && len(v.open)+len(last.open) > 0 {
						t.Errorf("%s (file %d) at %v for xid %d, given %+v:\nwrong: %q\nopen: %q\nlatest wrong: %q\nlatest open: %q",
							p.table.Name, file.FileNode, p.at, p.xid, c, v.wrong, v.open, last.wrong, last.open)
						break
					}
				}
			}
			if t.Failed() {
				t.Log(strings.Join(h.log, "\n"))
			}
			if t.Log(outcomes); len(outcomes) != 2 && !t.Failed() {
				t.Errorf("want definitions both known and in doubt, got %v", outcomes)
			}
		})
	}
}

func committedXIDs(into map[xlog.XID]bool) *txn.Tracker[struct{}] {
	return &txn.Tracker[struct{}]{OnEnd: func(e *txn.Ending[struct{}]) {
		for _, xid := range append(slices.Clip(e.Subxacts), e.XID) {
			into[xid] = e.Outcome == txn.Committed
		}
	}}
}
