package catalog

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

func eachRecord(t testing.TB, name string, do func(*xlog.Record)) {
	t.Helper()
	a, err := reader.Open("../../testdata/"+name, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	r, err := a.NewReader(reader.Range{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for {
		record, err := r.Next()
		if err == io.EOF {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		do(record)
	}
}

// learn reads a capture in batches of so many records.
func learn(t *testing.T, name string, o Options, records int) *Catalog {
	t.Helper()
	return feed(t, New(o), name, records)
}

func feed(t *testing.T, c *Catalog, name string, records int) *Catalog {
	t.Helper()
	b, n := c.NewBatch(), 0
	eachRecord(t, name, func(r *xlog.Record) {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
		if n++; n%records == 0 {
			c.Learn(b)
			b.Reset()
		}
	})
	c.Learn(b)
	c.Finish()
	return c
}

func allSpans(c *Catalog) map[xlog.Relation][]Span {
	all := map[xlog.Relation][]Span{}
	for _, file := range c.Files() {
		all[file] = c.Spans(file)
	}
	return all
}

func TestBatchesDoNotChangeTheNames(t *testing.T) {
	for _, name := range []string{"all-13", "all-18", "incident-18"} {
		whole := allSpans(learn(t, name, Options{}, 1<<30))
		if len(whole) < 40 {
			t.Errorf("%s: only %d files are known", name, len(whole))
		}
		if !reflect.DeepEqual(whole, allSpans(learn(t, name, Options{}, 3))) {
			t.Errorf("%s: small batches give other names", name)
		}
		c := New(Options{})
		eachRecord(t, name, func(r *xlog.Record) {
			if err := c.Add(r); err != nil {
				t.Fatal(err)
			}
		})
		if c.Finish(); !reflect.DeepEqual(whole, allSpans(c)) {
			t.Errorf("%s: single records give other names", name)
		}
	}
}

func TestBatchesDoNotChangeTheKinds(t *testing.T) {
	kinds := func(name string, records int) map[xlog.Relation]Relation {
		c, all := learn(t, name, Options{}, records), map[xlog.Relation]Relation{}
		for file, lifetimes := range c.lifetimes {
			all[file], _ = c.Lookup(file, lifetimes[0].from)
		}
		return all
	}
	for _, name := range []string{"confirmed/unnamed-18", "confirmed/statements-17", "all-18"} {
		if whole := kinds(name, 1<<30); len(whole) < 10 || !reflect.DeepEqual(whole, kinds(name, 1)) {
			t.Errorf("%s: single records say otherwise of the %d files", name, len(whole))
		}
	}
}

func TestForgetDeleted(t *testing.T) {
	staging := map[Forgotten]int{}
	c := New(Options{OnForget: func(f Forgotten) {
		if r := f.Part().Lookup(f.Until); r.Table.String() == "public.staging" && r.Kind == Table {
			staging[f.Part()]++
			if own := f.Lookup(f.Until); own.Name != r.Table || own.Created != f.From {
				t.Errorf("%v is %+v", f.File, own)
			}
		}
	}})
	feed(t, c, "incident-18", 100)
	if counts := slices.Collect(maps.Values(staging)); !slices.Equal(counts, []int{4}) {
		t.Errorf("the four tables called staging are in parts of %v", counts)
	}
	// Later images show their dead rows again.
	for _, o := range c.objects {
		if o.versionAt(0).name == "staging" {
			t.Errorf("%+v is still held", o)
		}
	}
}

func TestDeadRowsAreNotHeld(t *testing.T) {
	c, b, live := New(Options{}), new(Batch), 0
	eachRecord(t, "incident-18", func(r *xlog.Record) { _ = b.Add(r) })
	c.Learn(b)
	for _, slots := range c.mirrors[c.classOf[16384]].pages {
		for _, tp := range slots {
			if tp != nil && c.visibility(tp).until != 0 {
				t.Errorf("the row of %s is held after its end", tp.row.name())
			} else if tp != nil {
				live++
			}
		}
	}
	if live == 0 {
		t.Error("no row of pg_class is held")
	}
}

func fileOf(node xlog.OID) xlog.Relation {
	return xlog.Relation{Tablespace: 1663, Database: 5, FileNode: node}
}

func TestReusedFileNode(t *testing.T) {
	c, file := New(Options{}), fileOf(20000)
	use := func(oid xlog.OID, name string, from, until xlog.LSN) {
		c.apply(&change{op: opCreateFile, lsn: from, rel: file})
		c.recordClassRow(classRow{version: version{name: name, kind: Table}, key: objectKey{pgClass, 5, oid}, file: file}, from+1, from+1)
		c.now = until
		c.deleteFile(file)
	}
	use(20000, "first", 100, 200)
	use(30000, "second", 300, 400)
	// A list cannot say which of the two it is about, unless by the name.
	c.AddList([]Entry{{File: file, Name: Name{"s", "second"}}})
	c.Finish()
	for at, want := range map[xlog.LSN]string{99: "", 100: "first", 200: "first", 250: "", 300: "s.second", 401: ""} {
		if r, _ := c.Lookup(file, at); r.Name.String() != want {
			t.Errorf("at %d the name is %q, want %q", at, r.Name, want)
		}
	}
}

// catalogPages returns the first image of each catalog in a capture.
func catalogPages(t testing.TB, name string) map[xlog.OID][]byte {
	pages := map[xlog.OID][]byte{}
	eachRecord(t, name, func(r *xlog.Record) {
		for _, b := range r.Blocks {
			if node := b.Relation.FileNode; b.HasImage && b.Fork == xlog.MainFork && catalogOfOID(node) != notCatalog && pages[node] == nil {
				pages[node] = make([]byte, xlog.BlockSize)
				if err := new(page.Restorer).Restore((*page.Page)(pages[node]), &b.Image); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
	return pages
}

// directoryWith returns a data directory whose database 5 has one catalog.
func directoryWith(v xlog.Version, catalog xlog.OID, pages []byte) fstest.MapFS {
	var relationMap []byte
	for _, n := range []uint32{mapMagic, 1, uint32(catalog), uint32(catalog)} {
		relationMap = binary.LittleEndian.AppendUint32(relationMap, n)
	}
	return fstest.MapFS{
		"PG_VERSION":                      {Data: fmt.Appendln(nil, int(v))},
		"global/pg_control":               {Data: make([]byte, 512)},
		"base/5/" + mapFile:               {Data: relationMap},
		fmt.Sprintf("base/5/%d", catalog): {Data: pages},
	}
}

func TestDamagedDataDirectory(t *testing.T) {
	class := catalogPages(t, "incident-18")[1259]
	for name, want := range map[string]string{
		"PG_VERSION": "its PG_VERSION says", "global/pg_control": "cut short", "base/5/" + mapFile: "not a relation map",
	} {
		dir := directoryWith(18, 1259, class)
		dir[name].Data = []byte("12")
		if err := New(Options{}).ReadDataDirectory(dir, xlog.Format{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a bad %s gives %v, want %q", name, err, want)
		}
	}

	c := New(Options{})
	junk := []byte(strings.Repeat("junk", xlog.BlockSize/4))
	if err := c.ReadDataDirectory(directoryWith(18, 1259, append(junk, class...)), xlog.Format{}); err != nil {
		t.Fatal(err)
	}
	c.Finish()
	if len(c.Notes()) != 1 || len(c.Files()) < 5 {
		t.Errorf("a bad page, then a good one, give the notes %q and %d names", c.Notes(), len(c.Files()))
	}
}

// FuzzPage reads a page both as an image in WAL and from a data directory.
func FuzzPage(f *testing.F) {
	for name, v := range map[string]uint8{"all-13": 13, "all-18": 18} {
		for node, p := range catalogPages(f, name) {
			f.Add(p, uint32(node), v)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, node uint32, major uint8) {
		p := make([]byte, xlog.BlockSize)
		copy(p, data)
		v, rel := xlog.Version(major), fileOf(xlog.OID(node))
		c, b := New(Options{}), new(Batch)
		_ = c.ReadDataDirectory(directoryWith(v, rel.FileNode, data), xlog.Format{}) // it may be refused
		if rel.FileNode == 1262 {
			rel.Database = 0
		}
		image := xlog.Block{Relation: rel, HasImage: true, Image: xlog.Image{Data: p}}
		if err := b.Add(&xlog.Record{LSN: 8, Version: v, Rmgr: xlog.RmgrXLOG, Blocks: []xlog.Block{image}}); err != nil {
			t.Fatal(err)
		}
		c.Learn(b)
		c.Finish()
		for _, spans := range allSpans(c) {
			for _, s := range spans {
				if s.Name.Name == "" || len(s.Name.Name) >= nameSize || strings.Contains(s.Name.Name, "\x00") {
					t.Errorf("%q is not a name", s.Name.Name)
				}
			}
		}
	})
}
