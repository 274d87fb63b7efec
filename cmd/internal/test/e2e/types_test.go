package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog/catalog"
)

var (
	typeSeed     = flag.Uint64("type-seed", 1, "the seed of the random types and values")
	typeValues   = flag.Int("type-values", 25, "how many random values of each type to compare")
	typeReleases = flag.String("type-releases", "13,18-vector", "the releases whose text is compared")
)

const (
	datumTestdata = moduleRoot + "/reader/rows/internal/datum/testdata"
	exactStyles   = "SET DateStyle = ISO; SET TimeZone = 'UTC'; SET IntervalStyle = postgres; SET extra_float_digits = 1; SET bytea_output = hex; SET lc_monetary = 'C'"
)

// lettersOf has some characters of each encoding that the tests make a database in.
var lettersOf = map[string]string{
	"UTF8": "é\u0085\u00a0\u009b表\u202e\u2028\ufffd😀", "LATIN1": "éÿ\u0085\u00a0Â\u009b", "WIN1251": "яЁ€“", "EUC_JP": "表ソｱ丂～", "EUC_KR": "한글", "SQL_ASCII": "é表",
}

func createDatabase(s *pgtest.Server, name, encoding string) *pgtest.Session {
	s.Database = "postgres"
	strategy := ""
	if s.Major >= 15 {
		strategy = "STRATEGY file_copy"
	}
	s.SQL(fmt.Sprintf("CREATE DATABASE %s ENCODING '%s' LOCALE 'C' TEMPLATE template0 %s", name, encoding, strategy))
	s.Database = name
	return s.Connect()
}

// TestTypesEqualTheServersText inserts edge and random values of every type, of arrays of
// each, and of random types built from them. rows must print what the server prints.
func TestTypesEqualTheServersText(t *testing.T) {
	for release := range strings.SplitSeq(*typeReleases, ",") {
		t.Run(release, func(t *testing.T) {
			s := pgtest.Start(t, release)
			compareTypes(t, s, "UTF8")
			compareTypes(t, s, []string{"LATIN1", "EUC_JP", "WIN1251", "EUC_KR"}[(*typeSeed+uint64(s.Major/2))%4])
		})
	}
}

func compareTypes(t *testing.T, s *pgtest.Server, encoding string) {
	db := createDatabase(s, strings.ToLower(encoding), encoding)
	start := s.LSN()
	m := newValueMaker(*typeSeed, s.Major, db, lettersOf[encoding])
	m.builtInRanges()
	count := *typeValues
	if encoding != "UTF8" { // only text can differ
		m.types = slices.DeleteFunc(m.types, func(t *sqlType) bool {
			return !slices.Contains([]string{"text", "name", "char(7)", "json", "jsonb", "tsvector", "hstore", "citext", "bytea"}, t.name)
		})
	}
	base := slices.Clone(m.types)
	for range len(base) / 2 {
		m.deriveType(db)
	}
	for _, element := range base {
		m.types = append(m.types, m.arrayOf(element))
	}
	hasLZ4 := db.SQL("SELECT count(*) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)") == "1"
	db.SQL(exactStyles)

	want, types := map[string][]*string{}, map[string]string{}
	for i, typ := range m.types {
		values := slices.Clone(typ.edges)
		n := count
		if strings.HasPrefix(typ.name, "float") && !typ.array {
			n *= 100
		}
		for range n {
			values = append(values, m.valueOrNull(typ))
		}
		for i := range values { // lead moves the value to each alignment
			values[i] = fmt.Sprintf("(%d, '%s', %s, 7)", i, strings.Repeat("x", i%8), values[i])
		}
		if hasLZ4 {
			db.SQL("SET default_toast_compression = %s", pickFrom(m, "pglz", "lz4"))
		}
		table := fmt.Sprint("public.t", i)
		db.SQL("CREATE TABLE %s (id int, lead text, v %s, tail int2)", table, typ.name)
		db.SQL("INSERT INTO %s VALUES %s", table, strings.Join(values, ","))
		types[table] = typ.name
		for line := range strings.Lines(db.SQL("SELECT num_nulls(v), encode(convert_to(concat(v), 'UTF8'), 'hex') FROM %s ORDER BY id", table)) {
			text, err := hex.DecodeString(strings.TrimSpace(line[2:]))
			check(t, err)
			if want[table] = append(want[table], nil); line[0] == '0' {
				want[table][len(want[table])-1] = new(string(text))
			}
		}
	}
	db.SQL("CHECKPOINT")
	if *update && s.Major == 18 && encoding == "UTF8" {
		saveTupleSamples(t, s, db, want)
	}

	r := walsift(t, "rows", s.WAL, "--start", start, "--pgdata", s.Data, "--format", "jsonl")
	if r.Exit != 0 {
		t.Errorf("%s: exit status %d\n%s", encoding, r.Exit, r.Stderr)
	}
	seen, faults, total := map[string]int{}, map[string]int{}, 0
	for line := range strings.Lines(r.Stdout) {
		var change struct {
			Table string
			New   map[string]*string
		}
		check(t, json.Unmarshal([]byte(line), &change))
		id := seen[change.Table]
		seen[change.Table], total = id+1, total+1
		got, known := change.New["v"]
		if expected := want[change.Table][id]; !known || (got == nil) != (expected == nil) || got != nil && *got != *expected {
			if faults[change.Table]++; faults[change.Table] <= 2 {
				text, _ := json.Marshal(expected)
				t.Errorf("%s, %s: the server prints %.600s, and rows %.900s", encoding, types[change.Table], text, line)
			}
		}
	}
	for table, values := range want {
		if seen[table] != len(values) {
			t.Errorf("%s, %s: rows gives %d of %d values", encoding, types[table], seen[table], len(values))
		}
	}
	t.Logf("%s: %d values of %d types", encoding, total, len(m.types))
}

// saveTupleSamples keeps a few tuples of each type with the server's text, for the tests that have no server.
func saveTupleSamples(t *testing.T, s *pgtest.Server, db *pgtest.Session, want map[string][]*string) {
	type tuple struct {
		Bytes []byte
		Text  string
	}
	type sample struct {
		Columns []catalog.Column
		Tuples  []tuple
	}
	db.SQL("CREATE EXTENSION pageinspect")
	a, err := reader.Open(s.WAL, reader.Options{})
	check(t, err)
	defer a.Close()
	r := rows.NewReader(a, rows.Options{})
	check(t, r.Catalog().ReadDataDirectory(os.DirFS(s.Data), a.Format()))
	var samples []sample
	var table string
	id := 0
	_, err = r.Each(t.Context(), func(c *rows.Change) error {
		if id++; c.Table.Name.String() != table {
			table, id, samples = c.Table.Name.String(), 0, append(samples, sample{Columns: c.Table.Definition.Columns})
		}
		last, text := &samples[len(samples)-1], want[table][id]
		if text == nil || len(*text) > 20_000 || id >= 40 {
			return nil
		}
		stored, err := hex.DecodeString(db.SQL("SELECT encode(substring(p FROM lp_off + 1 FOR lp_len), 'hex') "+
			"FROM get_raw_page('%s', %d) AS p, heap_page_items(p) WHERE lp = %d AND t_infomask & 4 = 0", table, c.New.TID.Block, c.New.TID.Offset))
		compressed := len(*text) > 2000 && len(stored) < 400
		if len(stored) > 0 && len(stored) < 400 && (len(last.Tuples) < 8 || compressed) {
			last.Tuples = append(last.Tuples, tuple{stored, *text})
		}
		return err
	})
	check(t, err)
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	check(t, json.NewEncoder(w).Encode(samples))
	check(t, w.Close())
	check(t, os.WriteFile(datumTestdata+"/tuples-18.json.gz", file.Bytes(), 0o644))
}

// TestTypesEncodingDigestsAreTheServers has a server convert every character of each encoding. A test of the
// converter, which needs no server, must come to the same digests.
func TestTypesEncodingDigestsAreTheServers(t *testing.T) {
	db := pgtest.Start(t, "18").Connect()
	db.SQL(`CREATE FUNCTION as_utf8(b bytea, encoding name) RETURNS bytea LANGUAGE plpgsql
		AS $$ BEGIN RETURN convert(b, encoding, 'UTF8'); EXCEPTION WHEN data_exception THEN RETURN NULL; END $$`)
	digests := ""
	for line := range strings.Lines(db.SQL(`SELECT pg_encoding_to_char(e) FROM generate_series(1, 34) AS e
		WHERE pg_encoding_to_char(e) NOT IN ('UTF8', 'EUC_TW', 'EUC_JIS_2004', 'MULE_INTERNAL') ORDER BY 1`)) {
		encoding, codes := strings.TrimSpace(line), "SELECT generate_series(128, 255)"
		if strings.HasPrefix(encoding, "EUC") {
			codes = "SELECT p * 65536 + a * 256 + b FROM unnest('{0,143}'::int[]) AS p, generate_series(142, 254) AS a, generate_series(161, 254) AS b WHERE p = 0 OR '" + encoding + "' = 'EUC_JP'"
		}
		const ibmAdditions = 0x8FF3F3 // to EUC_JP, which walsift flags
		list := db.SQL("SELECT to_hex(code), encode(text, 'hex') FROM (%s) AS c (code), as_utf8(decode(to_hex(code), 'hex'), '%s') AS text "+
			"WHERE text IS NOT NULL AND code < %d ORDER BY code", codes, encoding, ibmAdditions)
		digests += fmt.Sprintf("%s %d %x\n", encoding, strings.Count(list, "|"), sha256.Sum256([]byte(list+"\n")))
	}
	if *update {
		check(t, os.WriteFile(datumTestdata+"/encodings.txt", []byte(digests), 0o644))
	}
	saved, err := os.ReadFile(datumTestdata + "/encodings.txt")
	check(t, err)
	sameText(t, "encodings.txt", string(saved), digests)
}
