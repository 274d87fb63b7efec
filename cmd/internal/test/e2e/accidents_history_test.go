package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

// This file has a server live through random accidents and decoys, and writes down what
// the server itself says of each: its xid, its rows, and the files and names before it.

const mishapMinRows = 50

// mishapAlphabets holds words that differ only outside ASCII, for each encoding.
var mishapAlphabets = [][]string{
	{"UTF8", "café", "cafè", "注文"}, {"LATIN1", "café", "cafè", "Größe"}, {"LATIN2", "żółw", "źółw", "účet"},
	{"WIN1251", "счёт", "заказ", "отчёт"}, {"KOI8R", "счёт", "заказ", "отчёт"}, {"WIN1253", "ώρα", "ύλη", "τιμή"},
	{"EUC_JP", "注文", "顧客", "ログ"}, {"EUC_KR", "주문", "고객", "기록"}, {"EUC_CN", "订单", "客户", "日志"}, {"SQL_ASCII", "café", "cafè", "注文"},
}

// mishapColumns holds types, each with a value for row i.
var mishapColumns = [][2]string{
	{"int", "i"}, {"int", "i % 3"}, {"bigint", "20000 + i"}, {"bigint", "i % 100"}, {"oid", "20000 + i"}, {"smallint", "0"}, {"bool", "i % 2 = 0"},
	{"timestamptz", "now()"}, {"name", "'n' || i"}, {"text", "md5(i::text)"}, {"text", "NULL"}, {"numeric", "i / 7.0"}, {"int[]", "ARRAY[i]"},
	{"uuid", "md5(i::text)::uuid"}, {"text EXTERNAL", "repeat(md5(i::text), CASE WHEN i % 8 = 0 THEN 500 ELSE 1 END)"},
}

// mishapLookalikes holds tables whose rows can pass for TOAST chunks, or for those of pg_namespace.
var mishapLookalikes = [][][2]string{
	{{"bigint", "20000 + i"}, {"bigint", "64"}, {"timestamptz", "now()"}},
	{{"bigint", "20000 + i"}, {"bigint", "i % 100"}, {"timestamptz", "now()"}},
	{{"int", "20000 + i"}, {"int", "0"}, {"bytea PLAIN", "repeat('x', 1996)::bytea"}},
	{{"int", "20000 + i"}, {"int", "0"}, {"text PLAIN", "repeat('x', CASE WHEN i % 9 = 0 THEN 3000 ELSE 1996 END)"}},
	{{"oid", "2200"}, {"name", "'wrong'"}, {"oid", "10"}, {"int[]", "NULL"}},
}

type mishapTable struct {
	oid     string
	columns [][2]string
}

type mishapDatabase struct {
	*pgtest.Session
	name    string
	words   []string
	schemas []string // by OID
	tables  []*mishapTable
	files   map[string]mishapFile // as they are now
}

// mishapFile is what the server says of a relfilenode.
type mishapFile struct{ oid, schema, name, kind, schemaOID string }

// mishap is an event that find must list.
type mishap struct {
	kind, file string
	rows       int64
}

// mishapStep is one transaction, or a few that destroy nothing.
type mishapStep struct {
	start    xlog.LSN
	xid      xlog.XID
	sql      []string
	database string
	before   map[string]mishapFile
	want     []mishap
}

type mishapHistory struct {
	t           *testing.T
	random      *rand.Rand
	server      *pgtest.Server
	admin       *pgtest.Session
	databases   []*mishapDatabase
	steps       []*mishapStep
	step        *mishapStep
	everNamed   map[string][]mishapFile // each name that a relation has had, by database and OID
	owners      map[string]string       // the key in everNamed of each file
	schemaNames map[string][]string     // each name that a schema has had, by database and OID
}

func oneOf[T any](h *mishapHistory, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *mishapHistory) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	check(h.t, err)
	return n
}

func (h *mishapHistory) lsn() xlog.LSN {
	at, err := xlog.ParseLSN(h.admin.SQL("SELECT pg_current_wal_insert_lsn()"))
	check(h.t, err)
	return at
}

// do runs a statement that belongs in a failure's report.
func (h *mishapHistory) do(d *mishapDatabase, format string, args ...any) string {
	h.step.sql = append(h.step.sql, fmt.Sprintf(format, args...))
	return d.SQL(format, args...)
}

// take runs a step, and then asks the server for the database's names.
func (h *mishapHistory) take(d *mishapDatabase, act func(*mishapDatabase)) {
	h.step = &mishapStep{start: h.lsn(), database: d.name, before: d.files}
	h.steps = append(h.steps, h.step)
	act(d)
	for line := range strings.Lines(d.SQL("SELECT d.oid || '/' || n.oid, nspname FROM pg_namespace n JOIN pg_database d ON datname = current_database()")) {
		oid, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "|")
		h.schemaNames[oid] = append(h.schemaNames[oid], name)
	}
	d.files = map[string]mishapFile{}
	for line := range strings.Lines(d.SQL(`SELECT '1663/' || d.oid || '/' || pg_relation_filenode(c.oid), d.oid || '/' || c.oid, nspname, relname, relkind, d.oid || '/' || n.oid
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_database d ON datname = current_database()
		WHERE pg_relation_filenode(c.oid) >= 16384 AND relpersistence <> 't'`)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "|")
		file := mishapFile{f[1], f[2], f[3], f[4], f[5]}
		if d.files[f[0]], h.owners[f[0]] = file, file.oid; !slices.Contains(h.everNamed[file.oid], file) {
			h.everNamed[file.oid] = append(h.everNamed[file.oid], file)
		}
	}
}

func (h *mishapHistory) addDatabase(name string) {
	alphabet := oneOf(h, mishapAlphabets...)
	strategy := ""
	if h.server.Major >= 15 {
		strategy = oneOf(h, "STRATEGY wal_log", "STRATEGY file_copy")
	}
	h.admin.SQL("CREATE DATABASE %s TEMPLATE template0 LOCALE 'C' ENCODING '%s' %s", name, alphabet[0], strategy)
	h.server.Database = name
	d := &mishapDatabase{Session: h.server.Connect(), name: name, words: append([]string{"orders", "Log"}, alphabet[1:]...), schemas: []string{"2200"}}
	h.server.Database = "postgres"
	h.databases = append(h.databases, d)
	d.SQL("SET client_encoding = UTF8; SET search_path = ''")
	h.take(d, h.addSchema)
	h.take(d, h.addSchema)
	for range 6 {
		h.take(d, h.addTable)
	}
}

// unusedName returns a quoted name that a query, which lists names, does not give.
func (h *mishapHistory) unusedName(d *mishapDatabase, query string) string {
	taken := strings.Split(d.SQL("%s", query), "\n")
	name := oneOf(h, d.words...)
	for slices.Contains(taken, name) {
		name += strconv.Itoa(h.random.IntN(3))
	}
	return `"` + name + `"`
}

func (h *mishapHistory) schemaName(d *mishapDatabase) string {
	return h.unusedName(d, "SELECT nspname FROM pg_namespace")
}

func (h *mishapHistory) tableName(d *mishapDatabase, schema string) string {
	return h.unusedName(d, "SELECT relname FROM pg_class WHERE relnamespace = "+schema)
}

func (h *mishapHistory) addSchema(d *mishapDatabase) {
	name := h.schemaName(d)
	d.schemas = append(d.schemas, h.do(d, "CREATE SCHEMA %s; SELECT '%[1]s'::regnamespace::oid", name))
}

func (d *mishapDatabase) schema(oid string) string { return d.SQL("SELECT %s::regnamespace", oid) }

func (d *mishapDatabase) nameOf(t *mishapTable) string { return d.SQL("SELECT %s::regclass", t.oid) }

func (h *mishapHistory) addTable(d *mishapDatabase) {
	t, schema := new(mishapTable), oneOf(h, d.schemas...)
	name, lookalike := d.schema(schema)+"."+h.tableName(d, schema), h.random.IntN(3) == 0
	if lookalike {
		t.columns = oneOf(h, mishapLookalikes...)
	} else {
		for range oneOf(h, 1, 2, 3, 3, 4, 7, 20, 21, 33, 34) {
			t.columns = append(t.columns, oneOf(h, mishapColumns...))
		}
	}
	var definitions, storage []string
	for i, c := range t.columns {
		kind, how, _ := strings.Cut(c[0], " ")
		if definitions = append(definitions, fmt.Sprintf("c%d %s", i, kind)); how != "" {
			storage = append(storage, fmt.Sprintf("ALTER TABLE %s ALTER c%d SET STORAGE %s;", name, i, how))
		}
	}
	t.oid = h.do(d, "CREATE TABLE %s (%s); %s SELECT '%[1]s'::regclass::oid", name, strings.Join(definitions, ", "), strings.Join(storage, " "))
	for range h.random.IntN(3) {
		if i := h.random.IntN(len(t.columns)); !strings.Contains(t.columns[i][0], " ") {
			h.do(d, "CREATE INDEX ON %s (c%d)", name, i)
		}
	}
	d.tables = append(d.tables, t)
	h.fill(d, t)
}

func (h *mishapHistory) fill(d *mishapDatabase, t *mishapTable) {
	var values []string
	for _, c := range t.columns {
		values = append(values, c[1])
	}
	h.do(d, "INSERT INTO %s SELECT %s FROM generate_series(1, %d) i", d.nameOf(t), strings.Join(values, ", "), 2*mishapMinRows+h.random.IntN(100))
}

func (d *mishapDatabase) fileOf(oid string) string {
	return d.SQL("SELECT '1663/' || oid || '/' || pg_relation_filenode(%s) FROM pg_database WHERE datname = current_database()", oid)
}

// harm does one random harm to a table, within a transaction, and returns the events.
func (h *mishapHistory) harm(d *mishapDatabase, t *mishapTable) []mishap {
	name, file := d.nameOf(t), d.fileOf(t.oid)
	rows := func(kind, statement string) []mishap {
		limit := mishapMinRows + h.random.IntN(200)
		n := h.do(d, "WITH r AS (%s WHERE ctid IN (SELECT ctid FROM %s LIMIT %d) RETURNING 1) SELECT count(*) FROM r", statement, name, limit)
		return []mishap{{kind, file, h.number(n)}}
	}
	index := d.SQL("SELECT min(indexrelid) FROM pg_index WHERE indrelid = %s", t.oid)
	switch choice := h.random.IntN(10); {
	case choice < 2:
		h.do(d, "DROP TABLE %s", name)
		return []mishap{{"drop", file, 0}}
	case choice == 2:
		h.do(d, "TRUNCATE %s", name)
		return []mishap{{"truncate", file, 0}}
	case choice == 3:
		h.do(d, "ALTER TABLE %s ALTER c0 TYPE %s USING CASE WHEN true THEN coalesce(c0, c0) END", name, strings.Fields(t.columns[0][0])[0])
		return []mishap{{"rewrite", file, 0}}
	case choice == 4 && index != "":
		file = d.fileOf(index)
		how := oneOf(h, [2]string{"drop", "DROP INDEX"}, [2]string{"rewrite", "REINDEX INDEX"})
		h.do(d, "%s %s", how[1], d.SQL("SELECT %s::regclass", index))
		return []mishap{{how[0], file, 0}}
	case choice == 5 && index != "": // It is made again, under its name.
		file = d.fileOf(index)
		h.do(d, "DROP INDEX %s; %s", d.SQL("SELECT %s::regclass", index), d.SQL("SELECT pg_get_indexdef(%s)", index))
		return []mishap{{"rewrite", file, 0}}
	case choice < 7:
		return rows("update", "UPDATE "+name+" SET c0 = c0")
	}
	return rows("delete", "DELETE FROM "+name)
}

// victims returns one or two tables that have rows enough for an event.
func (h *mishapHistory) victims(d *mishapDatabase) (tables []*mishapTable) {
	for _, i := range h.random.Perm(len(d.tables))[:oneOf(h, 1, 1, 2)] {
		if tables = append(tables, d.tables[i]); h.random.IntN(3) == 0 || h.number(d.SQL("SELECT count(*) FROM %s", d.nameOf(d.tables[i]))) < mishapMinRows {
			h.fill(d, d.tables[i])
		}
	}
	return tables
}

func (h *mishapHistory) begin(d *mishapDatabase) {
	h.step.xid = xlog.XID(h.number(h.do(d, "BEGIN; SELECT txid_current()")))
}

func (h *mishapHistory) accident(d *mishapDatabase) {
	tables := h.victims(d)
	h.begin(d)
	for _, t := range tables {
		if h.random.IntN(4) == 0 {
			h.do(d, "SAVEPOINT undone")
			h.harm(d, t)
			h.do(d, "ROLLBACK TO undone")
		}
		if h.random.IntN(3) == 0 {
			h.do(d, "SAVEPOINT kept")
		}
		h.step.want = append(h.step.want, h.harm(d, t)...)
		h.admin.SQL("%s", oneOf(h, "CHECKPOINT", "SELECT txid_current()", "SELECT", "SELECT"))
	}
	if h.random.IntN(5) == 0 {
		h.do(d, "PREPARE TRANSACTION 'p'")
		h.do(d, "COMMIT PREPARED 'p'")
	} else {
		h.do(d, "COMMIT")
	}
	d.tables = slices.DeleteFunc(d.tables, func(t *mishapTable) bool { return d.SQL("SELECT 1 FROM pg_class WHERE oid = %s", t.oid) == "" })
}

func (h *mishapHistory) vacuumFull(d *mishapDatabase) {
	t := oneOf(h, d.tables...)
	h.step.want = []mishap{{"rewrite", d.fileOf(t.oid), 0}}
	h.do(d, "VACUUM FULL %s", d.nameOf(t))
	h.step.xid = xlog.XID(h.number(d.SQL("SELECT xmin FROM pg_class WHERE oid = %s", t.oid)))
}

// decoy does something that is no event.
func (h *mishapHistory) decoy(d *mishapDatabase) {
	t := oneOf(h, d.tables...)
	name := d.nameOf(t)
	switch h.random.IntN(12) {
	case 0, 1:
		h.begin(d)
		h.harm(d, t)
		h.do(d, "ROLLBACK")
	case 2:
		h.begin(d)
		h.do(d, "DELETE FROM %s WHERE ctid IN (SELECT ctid FROM %[1]s LIMIT %d); COMMIT", name, mishapMinRows-1)
	case 3:
		h.do(d, "CREATE TEMPORARY TABLE brief AS TABLE %s", name)
		h.do(d, "DELETE FROM brief; DROP TABLE brief")
	case 4:
		h.do(d, "CREATE TABLE %s.brief AS TABLE pg_class; UPDATE %[1]s.brief SET relname = 'wrong'; DROP TABLE %[1]s.brief", d.schema(d.schemas[0]))
	case 5:
		h.do(d, "BEGIN; ALTER TABLE %s RENAME TO wrong; ROLLBACK", name)
	case 6, 7:
		h.do(d, "ALTER TABLE %s RENAME TO %s", name, h.tableName(d, d.SQL("SELECT relnamespace FROM pg_class WHERE oid = %s", t.oid)))
	case 8:
		h.do(d, "ALTER SCHEMA %s RENAME TO %s", d.schema(oneOf(h, d.schemas...)), h.schemaName(d))
	case 9:
		h.do(d, "VACUUM FULL %s", oneOf(h, "pg_class", "pg_namespace", "pg_index"))
	case 10:
		h.do(d, "%s %s", oneOf(h, "VACUUM", "VACUUM FREEZE", "ANALYZE"), oneOf(h, name, "pg_class"))
	default:
		h.do(d, "CHECKPOINT")
	}
}

func (h *mishapHistory) live(steps int) {
	for range steps {
		d := oneOf(h, h.databases...)
		if len(d.tables) < 4 {
			h.take(d, h.addTable)
		}
		h.take(d, oneOf(h, h.accident, h.accident, h.accident, h.accident, h.vacuumFull, h.addTable, h.decoy, h.decoy, h.decoy, h.decoy, h.decoy))
	}
}

func (h *mishapHistory) dropDatabase() {
	d := oneOf(h, h.databases...)
	d.Close()
	h.step = &mishapStep{start: h.lsn(), database: d.name, sql: []string{"DROP DATABASE " + d.name}, want: []mishap{{kind: "drop_database"}}}
	h.step.xid = xlog.XID(h.number(h.admin.SQL("SELECT txid_current() + 1")))
	h.steps = append(h.steps, h.step)
	h.admin.SQL("DROP DATABASE %s (FORCE)", d.name)
}
