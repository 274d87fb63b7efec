package catalog

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

func learnColumns(t *testing.T, name string, records int) *Catalog {
	t.Helper()
	return feed(t, New(Options{Columns: true}), name, records)
}

// In WAL of each major, the rows that are inserted have the columns that the catalog gives.
func TestColumnsFitTheRowsInEachMajor(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		name := fmt.Sprint("all-", v)
		whole, piecemeal := learnColumns(t, name, 1<<30), learnColumns(t, name, 7)
		if got, want := allSpans(whole), allSpans(learn(t, name, Options{}, 100)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: following columns changes the names", name)
		}
		var decoder rmgr.Decoder
		fitted, definitions := 0, map[xlog.Relation]*Definition{}
		eachRecord(t, name, func(r *xlog.Record) {
			payload, _ := decoder.Decode(r)
			insert, ok := payload.(*rmgr.HeapInsert)
			if !ok || insert.Tuple.Data == nil {
				return
			}
			file := r.Blocks[0].Relation
			d := definitions[file]
			if d == nil || !d.Holds(r.LSN, r.XID) {
				d = whole.Definition(file, r.LSN, r.XID)
				if other := piecemeal.Definition(file, r.LSN, r.XID); !reflect.DeepEqual(d, other) {
					t.Fatalf("%s: at %v, small batches give %+v and not %+v", name, r.LSN, other, d)
				}
				definitions[file] = d
			}
			if d.Doubt != "" {
				return
			}
			if fitted++; !fits(&insert.Tuple, d.Columns) {
				t.Fatalf("%s: the row at %v does not fit %+v", name, r.LSN, d)
			}
		})
		if fitted < 100 {
			t.Errorf("%s: only %d rows have known columns", name, fitted)
		}
	}
}

// fits reports whether a new tuple ends where its columns do.
func fits(t *rmgr.HeapTuple, columns []Column) bool {
	data, at := t.Columns(), 0
	for i, c := range columns {
		if t.IsNull(i) {
			continue
		}
		if at >= len(data) {
			return false
		}
		if c.Length > 0 || data[at] == 0 || data[at]&1 == 0 {
			at = (at + c.Align - 1) &^ (c.Align - 1)
		}
		const toastPointerSize = 18
		switch {
		case c.Length > 0:
			at += c.Length
		case data[at] == 1:
			at += toastPointerSize
		case data[at]&1 == 1:
			at += int(data[at] >> 1)
		default:
			at += int(binary.LittleEndian.Uint32(data[at:]) >> 2)
		}
	}
	return at == len(data) && t.ColumnCount() == len(columns)
}

func TestColumnsAreOptional(t *testing.T) {
	c := learn(t, "incident-18", Options{}, 100)
	d := c.Definition(xlog.Relation{Tablespace: 1663, Database: 16384, FileNode: 16397}, 0xFCE7D0, 889)
	if d.Doubt == "" || d.DisplayName.String() != "public.orders" || c.Latest(d).Doubt == "" || c.DroppedColumns() != nil {
		t.Errorf("got %+v, want only the name", d)
	}
}

func shopSchema(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../../testdata/confirmed/shop-18/shop.schema")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// allDefinitions describes each file at the start and the end of the WAL, and as it last was.
func allDefinitions(c *Catalog) (all []*Definition) {
	for _, file := range c.Files() {
		for _, at := range []xlog.LSN{8, max(c.last, 8)} {
			d := c.Definition(file, at, 0)
			all = append(all, d, c.Latest(d))
		}
	}
	return all
}

func TestSchemaFileAsItIsSaved(t *testing.T) {
	read := func(text string) []*Definition {
		c := New(Options{Columns: true})
		if err := c.ReadSchema(strings.NewReader(text), xlog.Format{}); err != nil {
			t.Fatal(err)
		}
		return allDefinitions(feed(t, c, "confirmed/shop-18", 100))
	}
	plain := shopSchema(t)
	want := read(plain)
	orders := slices.IndexFunc(want, func(d *Definition) bool { return d.Name == Name{"public", "orders"} && d.Doubt == "" })
	if orders < 0 {
		t.Fatal("the schema file does not describe orders")
	}
	if d := want[orders]; len(d.Columns) != 6 || d.Columns[0].Identity != IdentityByDefault || len(d.Columns[3].Type.Labels) != 3 ||
		!slices.Equal(d.Key, []int{0}) || d.Encoding != "UTF8" || d.Toast.FileNode == 0 {
		t.Errorf("orders is %+v", d)
	}
	for form, text := range map[string]string{
		"BOM and CRLF":     "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"no final newline": strings.TrimSpace(plain),
		"command tags":     "BEGIN\nSET\nSET\n" + plain + "COMMIT\nTime: 3.1 ms\n",
		"edited":           "# shop, before the migration\n" + strings.ReplaceAll(strings.ReplaceAll(plain, " ", "\t"), "\n", " \n\n"),
	} {
		if !reflect.DeepEqual(read(text), want) {
			t.Errorf("%s gives other definitions", form)
		}
	}
}

func TestBadSchemaFiles(t *testing.T) {
	plain := shopSchema(t)
	replace := func(old, new string) string { return strings.Replace(plain, old, new, 1) }
	for text, want := range map[string]string{
		"":                          "it is empty",
		"tablespace,database\n1,2":  "not a schema file",
		SchemaQuery:                 "not a schema file",
		strings.Repeat("x\n", 1000): "line 201: it is not a schema file",
		strings.Repeat("x", 17<<20): "line 1 is longer than 16 MB",

		replace("schema 1", "schema 2"):             "format version 2, and this walsift reads version 1",
		replace("schema 1", "schema"):               "line 1: the heading has no format version",
		replace("server 18", "server 12"):           "line 2: it is of PostgreSQL 12",
		replace("server 18", "server 17"):           "it is of PostgreSQL 17, and the WAL is of 18",
		replace("\nserver", "\n# server"):           `the line "server" must follow`,
		replace("\ndatabase", "\n# database"):       `the line "database" must follow`,
		replace("catalog 1249", "# catalog"):        `no line "catalog" before it`,
		replace(" customers\n", " café\n"):          `it has "café" in place of a name`,
		replace(" customers\n", " %6\n"):            "in place of a name in hex",
		replace(" customers\n", "\n"):               "it is cut short",
		replace(" customers\n", " customers a\n"):   `it has "a" in place of the end of the line`,
		replace(" 25 -1 -1 i", " 25 -1 0 i"):        "in place of a type's length",
		replace("\nend", "\nERROR:  it went wrong"): "is not a line of a schema file",
		replace("walsift-schema 1\n", ""):           "it is not between the lines",
		replace("\nend", ""):                        "cut short",
		replace("\nend", "") + plain:                "so the first is cut short",
	} {
		c := New(Options{Columns: true})
		err := c.ReadSchema(strings.NewReader(text), xlog.Format{Version: 18})
		if c.Finish(); err == nil || !strings.Contains(err.Error(), want) || len(c.Files()) > 0 {
			t.Errorf("got %v and %d names, want %q", err, len(c.Files()), want)
		}
	}
	if err := New(Options{}).ReadSchema(strings.NewReader(plain), xlog.Format{SystemID: 1}); err == nil || !strings.Contains(err.Error(), "another cluster") {
		t.Errorf("another cluster's file gives %v", err)
	}
}

// A cycle or a long chain of types, which only a damaged source has, ends in an unknown type.
func TestTypesThatNeverEnd(t *testing.T) {
	var chain strings.Builder
	for oid := 20000; oid < 21000; oid++ {
		fmt.Fprintf(&chain, "type (99,%d) 5 0 %d d f 4 i 44 0 %d 0 d\n", oid-19999, oid, oid+1)
	}
	for _, types := range []string{"type (99,1) 5 0 20000 d f 4 i 44 0 20000 0 d\n", chain.String()} {
		c := New(Options{Columns: true})
		text := strings.NewReplacer(" 1 23 -1 4 i", " 1 20000 -1 4 i", "\nend", "\n"+types+"end").Replace(shopSchema(t))
		if err := c.ReadSchema(strings.NewReader(text), xlog.Format{}); err != nil {
			t.Fatal(err)
		}
		c.Finish()
		deepest := 0
		for _, d := range allDefinitions(c) {
			deepest = max(deepest, checkColumns(t, d.Columns, 0))
		}
		if want := min(strings.Count(types, "\n"), maxTypeDepth) + 1; deepest < want || deepest > maxTypeDepth+1 {
			t.Errorf("types are %d deep, want %d", deepest, want)
		}
	}
}

// checkColumns checks what callers rely on, and returns how deep the types go.
func checkColumns(t *testing.T, columns []Column, depth int) (deepest int) {
	t.Helper()
	for _, c := range columns {
		if !isLength(int16(c.Length)) || !slices.Contains([]int{1, 2, 4, 8}, c.Align) || c.Generated > GeneratedVirtual || c.Identity > IdentityAlways {
			t.Fatalf("%+v is not a column", c)
		}
		n := depth
		for typ := c.Type; typ != nil; typ = typ.Element {
			builtOnAnother := slices.Contains([]TypeKind{ArrayType, DomainType, RangeType, MultirangeType}, typ.Kind)
			if n++; n > 10*maxTypeDepth || builtOnAnother != (typ.Element != nil) {
				t.Fatalf("%+v is not a type, at depth %d", typ, n)
			}
			deepest = max(deepest, n, checkColumns(t, typ.Fields, n))
		}
	}
	return deepest
}

func checkDefinitions(t *testing.T, c *Catalog) {
	t.Helper()
	for _, d := range allDefinitions(c) {
		outside := slices.ContainsFunc(d.Key, func(i int) bool { return i < 0 || i >= len(d.Columns) })
		if checkColumns(t, d.Columns, 0); outside || (d.Doubt == "") == (d.Columns == nil) {
			t.Fatalf("%+v is not a definition", d)
		}
	}
	c.DroppedColumns()
}

func FuzzSchemaFile(f *testing.F) {
	f.Add(shopSchema(f))
	f.Add(`walsift-schema 1
server 13 1 1 0/10 9 9
database 5 1663 LATIN1 d
catalog 1259 1259
catalog 1249 20
catalog 1247 21
catalog 3501 22
catalog 3541 23
catalog 2610 24
class (0,1) 2 0 20000 2200 r p 0 20000 0 0 2 t
class (0,2) 2 9 20001 2200 c p 0 0 0 0 1 c
column (0,1) 2 0 20000 1 20002 -1 -1 d f 0 0 t a %282c29
column (0,2) 2 0 20000 2 20005 -1 -1 d f 97 115 f b
column (0,3) 2 0 20001 1 20003 -1 4 i f 0 0 f x
type (0,1) 2 0 20002 c f -1 d 44 0 0 20001 c
type (0,2) 2 0 20003 e f 4 i 44 0 0 0 e
type (0,3) 2 0 20004 r f -1 d 44 0 0 0 r
type (0,4) 2 0 20005 m f -1 d 44 0 0 0 m
label (0,1) 2 0 20006 20003 %
range (0,1) 2 0 20004 20003 20005
key (0,1) 2 0 20007 20000 t 2 1
parent 20000 20001
end`)
	f.Fuzz(func(t *testing.T, text string) {
		c := New(Options{Columns: true})
		err := c.ReadSchema(strings.NewReader(text), xlog.Format{})
		if c.Finish(); err != nil && len(c.Files()) > 0 {
			t.Errorf("something was learnt, despite %v", err)
		}
		checkDefinitions(t, c)
	})
}

// usersRows returns, for each catalog that gives columns, a page with users' rows from some WAL.
func usersRows(t testing.TB, name string) map[xlog.OID][]byte {
	f := followed{columns: true}
	rows := map[xlog.OID][][]byte{}
	var decoder rmgr.Decoder
	eachRecord(t, name, func(r *xlog.Record) {
		var tuples []rmgr.HeapTuple
		switch payload, _ := decoder.Decode(r); p := payload.(type) {
		case *rmgr.HeapInsert:
			tuples = append(tuples, p.Tuple)
		case *rmgr.HeapMultiInsert:
			tuples = p.Tuples
		}
		for _, tuple := range tuples {
			file, columns := r.Blocks[0].Relation, row(tuple.Columns())
			kind := f.catalogOfOID(file.FileNode)
			if len(rows[file.FileNode]) < 12 && columns.isValid(r.Version, kind) && columns.value(r.Version, kind, file) != nil {
				header := make([]byte, rmgr.TupleHeaderSize)
				header[0], header[22] = byte(frozenXID), tuple.HeaderSize
				binary.LittleEndian.PutUint16(header[18:], tuple.InfoMask2)
				rows[file.FileNode] = append(rows[file.FileNode], append(header, tuple.Data...))
			}
		}
	})
	pages := map[xlog.OID][]byte{}
	for node, tuples := range rows {
		p, le := new(page.Page), binary.LittleEndian
		lower, upper := 24, len(p)
		for _, tuple := range tuples {
			upper = (upper - len(tuple)) &^ 7
			copy(p[upper:], tuple)
			le.PutUint32(p[lower:], uint32(upper|int(page.Normal)<<15|len(tuple)<<17))
			lower += 4
		}
		le.PutUint16(p[12:], uint16(lower))
		le.PutUint16(p[14:], uint16(upper))
		le.PutUint16(p[16:], xlog.BlockSize)
		pages[node] = p[:]
	}
	return pages
}

// FuzzColumnRows overwrites part of one catalog's page, and reads it with the others, both
// from a data directory and as images in WAL.
func FuzzColumnRows(f *testing.F) {
	versions := []xlog.Version{13, 16, 17, xlog.NewestVersion}
	var seeds []map[xlog.OID][]byte
	for i, v := range versions {
		seeds = append(seeds, usersRows(f, fmt.Sprint("all-", v)))
		f.Add(uint8(i), uint8(i), uint16(0), []byte{})
		f.Add(uint8(i), uint8(1), uint16(90), []byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1})
	}
	f.Fuzz(func(t *testing.T, major, which uint8, fromEnd uint16, damage []byte) {
		v, pages := versions[int(major)%len(versions)], maps.Clone(seeds[int(major)%len(versions)])
		nodes := slices.Sorted(maps.Keys(pages))
		damaged := nodes[int(which)%len(nodes)]
		pages[damaged] = slices.Clone(pages[damaged])
		copy(pages[damaged][xlog.BlockSize-1-int(fromEnd)%xlog.BlockSize:], damage)

		dir, relationMap := directoryWith(v, 1259, nil), []uint32{mapMagic, uint32(len(nodes))}
		images := &xlog.Record{LSN: 8, End: 100, Version: v, Rmgr: xlog.RmgrXLOG}
		for _, node := range nodes {
			dir[fmt.Sprint("base/5/", node)], relationMap = &fstest.MapFile{Data: pages[node]}, append(relationMap, uint32(node), uint32(node))
			images.Blocks = append(images.Blocks, xlog.Block{Relation: fileOf(node), HasImage: true, Image: xlog.Image{Data: pages[node]}})
		}
		dir["base/5/"+mapFile].Data, _ = binary.Append(nil, binary.LittleEndian, relationMap)
		c := New(Options{Columns: true})
		if err := c.ReadDataDirectory(dir, xlog.Format{}); err != nil {
			t.Fatal(err)
		}
		_ = c.Add(images) // the record has no payload
		c.Finish()
		checkDefinitions(t, c)
		if len(damage) == 0 && !slices.ContainsFunc(allDefinitions(c), func(d *Definition) bool { return len(d.Columns) > 0 }) {
			t.Error("the sound pages describe no table")
		}
	})
}

func TestLastVarlena(t *testing.T) {
	long := func(n int) string {
		return string(binary.LittleEndian.AppendUint32(nil, uint32(n<<2))) + strings.Repeat("x", n-4)
	}
	for columns, want := range map[string]string{
		"\x05a":                    "\x05a",
		"\x05a\x07bc":              "\x07bc",
		"\x05a\x00\x00" + long(64): long(64), // its header starts with a zero
		"\x03\x00\x00\x00\x00\x00\x00\x00" + long(9): long(9),
		"\x07b":                      "",
		"\x01":                       "",
		"\x03\x02\x00\x00" + long(8): "",
		"\x00\x00\x00\x00":           "",
	} {
		if got := row(columns).lastVarlena(0); string(got) != want {
			t.Errorf("%q ends in %q, want %q", columns, got, want)
		}
	}
}
