package names

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

const plainList = "tablespace,database,relfilenode,schema,name\n1663,5,16384,public,café\n"

func inUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = binary.LittleEndian.AppendUint16(b, unit)
	}
	return string(b)
}

// savedLists all say what plainList says.
var savedLists = map[string]string{
	"plain":                        plainList,
	"BOM and CRLF":                 "\uFEFF" + strings.ReplaceAll(plainList, "\n", "\r\n"),
	"CR":                           strings.ReplaceAll(plainList, "\n", "\r"),
	"semicolons":                   "sep=;\n" + strings.ReplaceAll(plainList, ",", ";") + ";;;;\n",
	"UTF-16 tabs":                  inUTF16("\uFEFF" + strings.ReplaceAll(plainList, ",", "\t")),
	"UTF-16, no BOM, a stray byte": inUTF16(plainList) + "\x1A",
	"UTF-16, big-endian":           "\x00" + inUTF16(plainList),
	"Windows-1252":                 strings.ReplaceAll(plainList, "é", "\xE9"),
	"other order":                  "Name, Owner, SCHEMA, RelFileNode, Database, Tablespace\ncafé, me, public, 16384, 5, 1663",
	"title, blanks":                "Our tables\n\n" + strings.ReplaceAll(plainList, "\n", "\n\n,,,,\n"),
	"numbers":                      "tablespace;database;relfilenode;schema;name\n1.663;5,00;16\u00A0384;public;café\n",
	"two lists":                    "name,schema,relfilenode,database,tablespace\nt,s,1,2,3\n" + plainList,
	"a view":                       plainList + "1663,5,,public,v\n1663,5,0,public,w\n",
	"psql's table":                 " tablespace | database | relfilenode | schema | name \n----+----+----\n 1663 | 5 | 16384 | public | café\n(1 row)\n",
}

func fileOf(node xlog.OID) xlog.Relation {
	return xlog.Relation{Tablespace: 1663, Database: 5, FileNode: node}
}

func readList(t *testing.T, text string) *catalog.Catalog {
	t.Helper()
	c := catalog.New(catalog.Options{})
	entries, err := ReadCSV(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	c.AddList(entries)
	c.Finish()
	return c
}

func allSpans(c *catalog.Catalog) (all []catalog.Span) {
	for _, file := range c.Files() {
		all = append(all, c.Spans(file)...)
	}
	return all
}

func TestListAsItIsSaved(t *testing.T) {
	for form, text := range savedLists {
		t.Run(form, func(t *testing.T) {
			if r, _ := readList(t, text).Lookup(fileOf(16384), 1); r.Name != (catalog.Name{Schema: "public", Name: "café"}) {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestBadLists(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "it is empty",
		"1663,5,16384,public,t":                "needs a header",
		"tablespace,database,schema,name\n":    "lacks relfilenode",
		"PK\x03\x04":                           "workbook",
		plainList + "1663,5,2.58E+09,public,t": "line 3: the relfilenode is \"2.58E+09\", which may have lost digits",
		plainList + "1663,5,16385.5,public,t":  "line 3: the relfilenode",
		plainList + "1663,5,4294967296,s,t":    "line 3: the relfilenode",
		plainList + "0,5,16385,public,t":       "line 3: the tablespace is 0",
		plainList + "1663,5,16385,public,":     "line 3: the name is empty",
		plainList + "1663,5,16385":             "line 3: it has 3 fields",
		"Title\n" + plainList + "1,2,3,s,\"t":  "line 4: ",
	} {
		if _, err := ReadCSV(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestListReadsBackItsOwnCSV(t *testing.T) {
	var saved strings.Builder
	c := readList(t, plainList+"1663,5,16385,-s,=t\n1663,5,16386,s,'t\n")
	if err := render.Write(&saved, render.FormatCSV, Document(c), render.Terminal{}); err != nil {
		t.Fatal(err)
	}
	if got := allSpans(readList(t, saved.String())); !reflect.DeepEqual(got, allSpans(c)) || !strings.Contains(saved.String(), "'=t") {
		t.Errorf("%s gives %v", &saved, got)
	}
}

func TestListWithTwoNamesForAFile(t *testing.T) {
	c := readList(t, plainList+"1663,5,16384,public,other\n1663,5,16384,public,café\n")
	if r, named := c.Lookup(fileOf(16384), 1); named || len(c.Notes()) != 1 {
		t.Errorf("got %+v and the notes %q; want no name, and one note", r, c.Notes())
	}
}

func TestTablesInAList(t *testing.T) {
	c := readList(t, `tablespace,database,relfilenode,schema,name,table
1663,5,20000,public,orders,orders
1663,5,20001,public,orders_pkey,orders
1663,5,20002,pg_toast,pg_toast_20000,
1663,5,20003,Old,orders,"""Old"".orders"
1663,5,20004,Old,orders_pkey,orders
1663,5,20005,pg_toast,pg_toast_77777_index,"""Old"".orders"
1663,5,20006,public,lone,
1663,5,2662,pg_catalog,pg_class_oid_index,
`)
	for node, want := range map[xlog.OID]string{
		20000: "table public.orders", 20001: "index public.orders", 20002: "toast public.orders", 20003: "table Old.orders",
		20004: "index Old.orders", 20005: "toast_index Old.orders", 20006: " ", 2662: "index pg_catalog.pg_class",
	} {
		if r, _ := c.Lookup(fileOf(node), 1); r.Kind.String()+" "+r.Table.String() != want {
			t.Errorf("%d: got %+v, want %q", node, r, want)
		}
	}
}

func FuzzCSV(f *testing.F) {
	for _, text := range savedLists {
		f.Add(text)
	}
	f.Add("tablespace,database,relfilenode,schema,name,table,kind\n1,2,20000,pg_toast,pg_toast_20000,a.b,t\n")
	f.Fuzz(func(t *testing.T, text string) {
		c := catalog.New(catalog.Options{})
		entries, err := ReadCSV(strings.NewReader(text))
		c.AddList(entries)
		c.Finish()
		for _, file := range c.Files() {
			if spans := c.Spans(file); err != nil || len(spans) != 1 {
				t.Errorf("%v has the names %+v (error %v)", file, spans, err)
			}
		}
	})
}
