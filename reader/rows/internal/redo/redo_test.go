package redo

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

var checkedWAL = flag.String("wal", "../../../../testdata/confirmed/redo-19", "WAL that was written with wal_consistency_checking = 'heap,heap2'")

func eachRecord(t testing.TB, dir string, f func(*xlog.Record)) {
	t.Helper()
	a, err := reader.Open(dir, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for r, err := range a.Records(reader.Range{}) {
		if err != nil {
			t.Fatal(err)
		}
		f(r)
	}
}

// masked clears what WAL does not carry. That is less than the server's own check masks:
// the bits that say how xmax holds a tuple are compared, and so is PD_ALL_VISIBLE.
func masked(from *page.Page, block xlog.BlockNumber) *heapPage {
	const hints = rmgr.TupleXminCommitted | rmgr.TupleXminInvalid | rmgr.TupleXmaxCommitted | rmgr.TupleXmaxInvalid
	const frozen, speculativeToken = rmgr.TupleXminCommitted | rmgr.TupleXminInvalid, 0xFFFE
	p := new(heapPage(*from))
	clear(p[:flagsAt])
	p.setFlag(^allVisible, false)
	clear(p[pruneXIDAt:pointersAt])
	clear(p[p.get(lowerAt):p.get(upperAt)])
	for n := 1; n <= p.pointers(); n++ {
		t, lp := p.tuple(uint16(n)), p.pointer(n)
		if t == nil {
			continue
		}
		isFrozen := t.logged().InfoMask&frozen == frozen
		t.setBits(infoMaskAt, hints, false)
		t.setBits(infoMaskAt, frozen, isFrozen)
		t.clearCommand()
		if le.Uint16(t[ctidAt+4:]) == speculativeToken {
			t.setCTID(xlog.TID{Block: block, Offset: uint16(n)})
		}
		clear(p[lp.offset()+lp.length() : lp.offset()+aligned(lp.length())])
	}
	return p
}

func difference(got, want *heapPage) string {
	if !bytes.Equal(got[:want.get(lowerAt)], want[:want.get(lowerAt)]) {
		return fmt.Sprintf("the header and line pointers are\n%x, want\n%x", got[:got.get(lowerAt)], want[:want.get(lowerAt)])
	}
	for n := uint16(1); want.has(n); n++ {
		if !bytes.Equal(got.tuple(n), want.tuple(n)) {
			return fmt.Sprintf("tuple %d is\n%x, want\n%x", n, got.tuple(n), want.tuple(n))
		}
	}
	return "they differ between the tuples"
}

// kindOf names a record's type, and the variant if it takes another path through redo.
func kindOf(r *xlog.Record, d *rmgr.Decoder) string {
	kind := rmgr.OpOf(r).Name()
	add := func(has bool, variant string) {
		if has {
			kind += " " + variant
		}
	}
	payload, _ := d.Decode(r)
	switch p := payload.(type) {
	case *rmgr.HeapDelete:
		add(p.Flags&rmgr.DeleteIsSuper != 0, "super")
		add(p.Flags&rmgr.DeleteIsPartitionMove != 0, "moved")
	case *rmgr.HeapUpdate:
		add(p.Prefix != 0, "prefix")
		add(p.Suffix != 0, "suffix")
	case *rmgr.HeapLock:
		add(p.InfoBits&rmgr.InfoXmaxIsMulti != 0 && !p.Updated, "multi")
	case *rmgr.HeapPruneFreeze:
		add(len(p.Plans) > 0, "freeze")
	}
	return kind
}

// kindsOf lists what the WAL must exercise.
func kindsOf(v xlog.Version) []string {
	kinds := []string{
		"INSERT", "INSERT+INIT", "MULTI_INSERT", "MULTI_INSERT+INIT", "HEAP_CONFIRM", "DELETE", "DELETE super", "DELETE moved",
		"UPDATE", "UPDATE+INIT", "HOT_UPDATE prefix", "HOT_UPDATE prefix suffix", "LOCK", "LOCK multi", "LOCK_UPDATED", "INPLACE",
	}
	if v < 19 {
		kinds = append(kinds, "VISIBLE")
	}
	switch {
	case v < 14:
		return append(kinds, "CLEAN", "FREEZE_PAGE")
	case v < 17:
		return append(kinds, "PRUNE", "VACUUM", "FREEZE_PAGE")
	}
	return append(kinds, "PRUNE_ON_ACCESS", "PRUNE_VACUUM_SCAN", "PRUNE_VACUUM_SCAN freeze", "PRUNE_VACUUM_CLEANUP")
}

// With wal_consistency_checking, each record has an image of how it left its pages on the
// server. The live tests run this with -wal on every major.
func TestRedoEqualsTheServersImages(t *testing.T) {
	t.Run("exact", func(t *testing.T) { compareWithImages(t, false) })
	t.Run("in any order", func(t *testing.T) { compareWithImages(t, true) })
}

// inPointerOrder moves a page's tuples into the order of their line pointers, and keeps its free space.
func inPointerOrder(from *heapPage) *heapPage {
	p, end := new(heapPage), len(from)
	copy(p[:], from[:from.get(lowerAt)])
	for n := 1; n <= p.pointers(); n++ {
		if lp := from.pointer(n); lp.length() > 0 {
			end -= aligned(lp.length())
			copy(p[end:], from[lp.offset():][:lp.length()])
			p.setPointer(n, pointerTo(lp.state(), end, lp.length()))
		}
	}
	return p
}

func compareWithImages(t *testing.T, anyOrder bool) {
	pages := New(3) // so that nearly every page has been in the temporary file
	pages.AnyOrder = anyOrder
	reordered := 0
	defer pages.Close()
	var (
		copies   Records
		decoder  rmgr.Decoder
		restorer page.Restorer
		image    page.Page
		version  xlog.Version
		effects  = map[uint8]Effect{}
		compared = map[string]int{}
		total    int
	)
	pages.OnPage = func(b *xlog.Block, e Effect) { effects[b.ID] = e }
	eachRecord(t, *checkedWAL, func(r *xlog.Record) {
		version = r.Version
		clear(effects)
		copies.Reset()
		copies.Add(r) // which withholds the images that are compared with
		pages.Apply(&copies.List[0])
		if r.Rmgr != xlog.RmgrHeap && r.Rmgr != xlog.RmgrHeap2 {
			return
		}
		for id, effect := range effects {
			b := r.Block(id)
			if effect == Misfit {
				t.Fatalf("%v %s does not fit block %d of %v", r.LSN, kindOf(r, &decoder), b.Number, b.Relation)
			}
			if effect == Skipped || effect == Imaged {
				continue
			}
			if err := restorer.Restore(&image, &b.Image); err != nil {
				t.Fatalf("%v: %v", r.LSN, err)
			}
			got, want := masked(pages.Page(b.Relation, b.Number), b.Number), masked(&image, b.Number)
			if anyOrder && *got != *want {
				got, want = inPointerOrder(got), inPointerOrder(want)
				reordered++
			}
			if *got != *want {
				t.Fatalf("after %v %s, in block %d of %v, %s", r.LSN, kindOf(r, &decoder), b.Number, b.Relation, difference(got, want))
			}
			compared[kindOf(r, &decoder)]++
			total++
		}
	})
	if err := pages.Err(); err != nil || pages.cache.disk.Used() == 0 {
		t.Errorf("the temporary file has %d pages, and the error %v", pages.cache.disk.Used(), err)
	}
	for _, kind := range kindsOf(version) {
		if compared[kind] == 0 {
			t.Errorf("no page was compared after %s", kind)
		}
	}
	t.Logf("PostgreSQL %v: %d pages are equal, %d in another order, after %s", version, total, reordered, strings.Join(slices.Sorted(maps.Keys(compared)), ", "))
}

var someFile = xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 16384}

func imageOf(data []byte, block xlog.BlockNumber) *xlog.Record {
	var p page.Page
	copy(p[:], data)
	return &xlog.Record{Version: 18, Rmgr: xlog.RmgrXLOG, Info: 0xB0, Blocks: []xlog.Block{
		{Relation: someFile, Number: block, HasImage: true, Image: xlog.Image{Data: p[:], Apply: true}},
	}}
}

// replayOn applies a record to a page, and checks what must hold whatever the two are.
func replayOn(t *testing.T, data []byte, r *xlog.Record) {
	replayWith(t, data, r, false)
	replayWith(t, data, r, true)
}

func replayWith(t *testing.T, data []byte, r *xlog.Record, anyOrder bool) {
	pages := New(2)
	pages.AnyOrder = anyOrder
	defer pages.Close()
	pages.OnChange = func(c *Change) {
		for _, tuple := range []rmgr.HeapTuple{c.Old, c.New} {
			if tuple.Data != nil && tuple.Columns() == nil {
				t.Errorf("a tuple of %d bytes has a header of %d", len(tuple.Data), tuple.HeaderSize)
			}
		}
	}
	for i := range r.Blocks {
		pages.Apply(imageOf(data, r.Blocks[i].Number))
	}
	pages.Apply(r)
	for i := range r.Blocks {
		if p := pages.Page(someFile, r.Blocks[i].Number); p != nil {
			if !p.IsHeap() {
				t.Fatalf("the header has become %+v", p.Header())
			}
			Seal(p, 0)
		}
	}
}

// A sample is a real record and the page that it applied to.
type sample struct {
	page   []byte
	record *xlog.Record
}

// samples returns one of each kind in the WAL of some majors.
func samples(t testing.TB) (all []sample) {
	for _, major := range []string{"13", "16", "19"} {
		pages, seen := New(1<<10), map[string]bool{}
		var decoder rmgr.Decoder
		eachRecord(t, "../../../../testdata/all-"+major, func(r *xlog.Record) {
			b := r.Block(0)
			if isHeap := r.Rmgr == xlog.RmgrHeap || r.Rmgr == xlog.RmgrHeap2; isHeap && isOfTable(b) && !b.HasImage {
				if kind, p := kindOf(r, &decoder), pages.Page(b.Relation, b.Number); p != nil && !seen[kind] {
					seen[kind], all = true, append(all, sample{bytes.Clone(p[:]), r.Clone()})
				}
			}
			pages.Apply(r)
		})
		pages.Close()
	}
	return all
}

func heapRecord(major uint8, heap2 bool, info uint8, main, data []byte, twoPages bool) *xlog.Record {
	r := &xlog.Record{
		Version: xlog.OldestVersion + xlog.Version(major)%(xlog.NewestVersion-xlog.OldestVersion+1), Rmgr: xlog.RmgrHeap, Info: info, XID: 1000, Main: main,
		Blocks: []xlog.Block{{Relation: someFile, Data: data, WillInit: info&0x80 != 0}},
	}
	if heap2 {
		r.Rmgr = xlog.RmgrHeap2
	}
	if twoPages {
		r.Blocks = append(r.Blocks, xlog.Block{ID: 1, Relation: someFile, Number: 1})
	}
	return r
}

// FuzzRecord applies any record to real pages.
func FuzzRecord(f *testing.F) {
	all := samples(f)
	for i, s := range all {
		r := s.record
		f.Add(uint8(i), uint8(r.Version-xlog.OldestVersion), r.Rmgr == xlog.RmgrHeap2, r.Info, r.Main, r.Blocks[0].Data, r.Block(1) != nil)
	}
	f.Fuzz(func(t *testing.T, which, major uint8, heap2 bool, info uint8, main, data []byte, twoPages bool) {
		replayOn(t, all[int(which)%len(all)].page, heapRecord(major, heap2, info, main, data, twoPages))
	})
}

// FuzzPage applies real records to any page. The input is the bytes to change, each with its
// place, and half of the places are in the header and the line pointers.
func FuzzPage(f *testing.F) {
	all := samples(f)
	for i := range all {
		f.Add(uint8(i), []byte{lowerAt, 0, 28})
	}
	f.Fuzz(func(t *testing.T, which uint8, changes []byte) {
		s := all[int(which)%len(all)]
		p, r := bytes.Clone(s.page), s.record
		for ; len(changes) >= 3; changes = changes[3:] {
			at := int(le.Uint16(changes))
			if at&0x8000 == 0 {
				at %= int(le.Uint16(s.page[lowerAt:]))
			}
			p[at%len(p)] = changes[2]
		}
		replayOn(t, p, heapRecord(uint8(r.Version-xlog.OldestVersion), r.Rmgr == xlog.RmgrHeap2, r.Info, r.Main, r.Blocks[0].Data, r.Block(1) != nil))
	})
}

func TestPagesAreForgotten(t *testing.T) {
	var empty heapPage
	empty.initialize()
	numbers := func(values ...xlog.OID) (b []byte) {
		for _, v := range values {
			b = le.AppendUint32(b, uint32(v))
		}
		return b
	}
	file := numbers(someFile.Tablespace, someFile.Database, someFile.FileNode)
	for name, c := range map[string]struct {
		record xlog.Record
		left   string
	}{
		"nothing":                  {xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x10, Main: numbers(1663, 5, 16385, 0)}, "0123"},
		"truncation":               {xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x20, Main: slices.Concat(numbers(2), file, numbers(7))}, "01"},
		"truncation of the map":    {xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x20, Main: slices.Concat(numbers(0), file, numbers(2))}, "0123"},
		"reuse":                    {xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x10, Main: slices.Concat(file, numbers(0))}, ""},
		"drop":                     {xlog.Record{Rmgr: xlog.RmgrTransaction, Info: 0x80, Main: slices.Concat(numbers(0, 0, 4, 1), file)}, ""},
		"rollback of its making":   {xlog.Record{Rmgr: xlog.RmgrTransaction, Info: 0xA0, Main: slices.Concat(numbers(0, 0, 4, 1), file)}, ""},
		"drop of the database":     {xlog.Record{Rmgr: xlog.RmgrDatabase, Info: 0x20, Main: numbers(5, 1, 1663)}, ""},
		"copy over the database":   {xlog.Record{Rmgr: xlog.RmgrDatabase, Info: 0x00, Main: numbers(5, 1663, 1, 1663)}, ""},
		"a malformed truncation":   {xlog.Record{Rmgr: xlog.RmgrStorage, Info: 0x20, Main: numbers(2)}, ""},
		"another resource manager": {xlog.Record{Rmgr: xlog.RmgrGeneric, Blocks: []xlog.Block{{Relation: someFile, Number: 1}}}, "023"},
		"a delete of no tuple":     {*heapRecord(5, false, 0x10, numbers(1000, 1), nil, false), "123"},
		"a malformed delete":       {*heapRecord(5, false, 0x10, numbers(1000), nil, false), "123"},
		"an insert past the end":   {*heapRecord(5, false, 0x00, []byte{2, 0, 0}, []byte{0, 0, 0, 0, 24, 0}, false), "123"},
		"an insert":                {*heapRecord(5, false, 0x00, []byte{1, 0, 0}, []byte{0, 0, 0, 0, 24, 0}, false), "0123"},
	} {
		pages, left := New(2), ""
		for block := range xlog.BlockNumber(4) {
			pages.Apply(imageOf(empty[:], block))
		}
		c.record.Version = 18
		pages.Apply(&c.record)
		for block := range xlog.BlockNumber(4) {
			if pages.Page(someFile, block) != nil {
				left += fmt.Sprint(block)
			}
		}
		if pages.Close(); left != c.left {
			t.Errorf("after %s, blocks %q are known, want %q", name, left, c.left)
		}
	}
}
