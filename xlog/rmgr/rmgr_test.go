package rmgr

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

func readCase(name string, each func(*xlog.Record)) error {
	archive, err := reader.Open("../../testdata/"+name, reader.Options{})
	if err != nil {
		return err
	}
	for r, err := range archive.Records(reader.Range{}) {
		if err != nil {
			return err
		}
		each(r)
	}
	return nil
}

var loadSamples = sync.OnceValues(func() (all []*xlog.Record, err error) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion && err == nil; v++ {
		seen := map[[4]int]bool{}
		err = readCase("all-"+v.String(), func(r *xlog.Record) {
			shape := [4]int{int(r.Rmgr), int(r.Info), min(len(r.Main)/16, 8), -1}
			if b := r.Block(0); b != nil {
				shape[3] = min((len(b.Data)+15)/16, 2)
			}
			if !seen[shape] {
				seen[shape] = true
				all = append(all, r.Clone())
			}
		})
	}
	return all, err
})

// samples returns a real record of each major, type and shape. They are shared.
func samples(tb testing.TB) []*xlog.Record {
	tb.Helper()
	all, err := loadSamples()
	if err != nil {
		tb.Fatal(err)
	}
	return all
}

// pack lays values out in order, with no padding.
func pack(values ...any) (b []byte) {
	for _, v := range values {
		if s, ok := v.(string); ok {
			v = []byte(s)
		}
		if n, ok := v.(int); ok {
			v = uint32(n)
		}
		var err error
		if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return b
}

func record(v xlog.Version, id xlog.RmgrID, info uint8, main []byte, blockData ...[]byte) *xlog.Record {
	r := &xlog.Record{LSN: 0x1000028, Version: v, Rmgr: id, Info: info, Main: main}
	for i, data := range blockData {
		r.Blocks = append(r.Blocks, xlog.Block{ID: uint8(i), Data: data})
	}
	return r
}

// views returns a record's text and JSON.
func views(d *Decoder, r *xlog.Record) (text, fields string, err error) {
	t, err := d.AppendText(nil, r)
	if err != nil {
		return "", "", err
	}
	f, err := d.AppendJSON(nil, r)
	return string(t), string(f), err
}

func describe(r *xlog.Record) string { return fmt.Sprintf("%v of %v at %v", OpOf(r), r.Version, r.LSN) }

func TestReusedDecoderMatchesFresh(t *testing.T) {
	all := samples(t)
	var reused Decoder
	for i := range 2 * len(all) {
		r := all[max(len(all)-1-i, i-len(all))] // backwards, then forwards
		text, fields, err := views(&reused, r)
		wantText, wantFields, _ := views(new(Decoder), r)
		if err != nil || text != wantText || fields != wantFields {
			t.Fatalf("%s: %v\n got %s %s\nwant %s %s", describe(r), err, text, fields, wantText, wantFields)
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	var d Decoder
	buf := make([]byte, 0, 1<<20)
	for _, r := range samples(t) {
		r = r.Clone()
		n := testing.AllocsPerRun(2, func() {
			buf, _ = d.AppendText(buf[:0], r)
			buf, _ = d.AppendJSON(buf[:0], r)
			_ = d.Scrub(r)
			TimeOf(r)
		})
		if n != 0 {
			t.Errorf("%s: %v allocations", describe(r), n)
		}
	}
}

// checkKeys fails if an object in a JSON value repeats a key.
func checkKeys(t *testing.T, d *json.Decoder, what string) {
	token, err := d.Token()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if open, ok := token.(json.Delim); ok {
		seen := map[json.Token]bool{}
		for d.More() {
			if open == '{' {
				key, _ := d.Token()
				if seen[key] {
					t.Errorf("%s: key %v is repeated", what, key)
				}
				seen[key] = true
			}
			checkKeys(t, d, what)
		}
		_, _ = d.Token()
	}
}

func TestKeysAreUniqueAndKeepTheirType(t *testing.T) {
	var d Decoder
	types := map[string]string{}
	for _, r := range samples(t) {
		fields, err := d.AppendJSON(nil, r)
		var object map[string]any
		if err != nil || json.Unmarshal(fields, &object) != nil {
			t.Fatalf("%s: %v: %s", describe(r), err, fields)
		}
		checkKeys(t, json.NewDecoder(bytes.NewReader(fields)), describe(r))
		for key, value := range object {
			kind := fmt.Sprintf("%T", value)
			if was := types[key]; was != "" && was != kind {
				t.Fatalf("%s: %s is a %s, and elsewhere a %s", describe(r), key, kind, was)
			}
			types[key] = kind
		}
	}
}

// Cutting a payload either leaves its text alone or is an error: it never
// gives another text.
func TestShortPayloads(t *testing.T) {
	var d Decoder
	for _, r := range samples(t) {
		want, _, _ := views(&d, r)
		cut := *r
		for n := range min(len(r.Main), 200) {
			cut.Main = r.Main[:n]
			got, err := d.AppendText([]byte("kept"), &cut)
			if err == nil && string(got) != "kept"+want {
				t.Fatalf("%s cut to %d bytes: got %q, want %q or an error", describe(r), n, got, want)
			}
			if err != nil && (string(got) != "kept" || !strings.Contains(err.Error(), r.LSN.String())) {
				t.Fatalf("%s cut to %d bytes: %q, %v", describe(r), n, got, err)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	const prefix = "the record at 0/1000028 is malformed: "
	for want, r := range map[string]*xlog.Record{
		"its main data (2 bytes) is too short for Heap/INSERT":                  record(18, xlog.RmgrHeap, 0, []byte{1, 0}),
		"the data of its block 0 (1 byte) is too short for Heap/INSERT":         record(18, xlog.RmgrHeap, 0, []byte{1, 0, 0}, []byte{1}),
		"the data of its block 0 (0 bytes) is too short for Btree/META_CLEANUP": record(18, xlog.RmgrBtree, 0xE0, nil),
		"its main data (8 bytes) is too short for Transaction/ASSIGNMENT":       record(18, xlog.RmgrTransaction, 0x50, pack(7, -1)),
	} {
		p, err := new(Decoder).Decode(r)
		if bad, ok := errors.AsType[*PayloadError](err); p != nil || !ok || bad.LSN != r.LSN || bad.Op != OpOf(r) || err.Error() != prefix+want {
			t.Errorf("got %v, %v; want %s", p, err, want)
		}
	}
}

func TestScrubLeavesNoWords(t *testing.T) {
	word := regexp.MustCompile(`[A-Za-wyz_ ]{5}`) // The filler is x.
	count := func(r *xlog.Record) int {
		n := len(word.FindAll(r.Main, 1))
		for _, b := range r.Blocks {
			n += len(word.FindAll(b.Data, 1))
		}
		return n
	}
	text := regexp.MustCompile(`"(gid|name|path|prefix|payload)":"(\\.|[^"\\])*"`)
	withoutText := func(fields string) string { return text.ReplaceAllString(fields, "$1") }
	var d Decoder
	before := 0
	for _, sample := range samples(t) {
		r := sample.Clone()
		before += count(r)
		if err := d.Scrub(r); err != nil {
			t.Fatal(err)
		}
		if count(r) > 0 {
			t.Errorf("%s keeps a word: %q", describe(r), r.Raw)
		}
		wantText, want, _ := views(&d, sample)
		gotText, got, err := views(&d, r)
		if err != nil || withoutText(got) != withoutText(want) || len(gotText) != len(wantText) {
			t.Errorf("%s: %v\n got %s\nwant %s", describe(r), err, got, want)
		}
		for i, b := range r.Blocks {
			if !bytes.Equal(b.Image.Data, sample.Blocks[i].Image.Data) {
				t.Errorf("%s: an image changed", describe(r))
			}
		}
	}
	if before < 100 {
		t.Errorf("only %d payloads held words to begin with", before)
	}
}

func TestScrub(t *testing.T) {
	const secret = "secret"
	header := pack(uint16(1), uint16(2), uint8(24))
	zeros := make([]byte, len(secret))
	for _, c := range []struct {
		name      string
		r         *xlog.Record
		main      []byte
		blockData []byte
		fails     bool
	}{
		{
			name:      "old key and new tuple",
			r:         record(18, xlog.RmgrHeap, 0x20, pack(7, 0x28000001, 8, uint16(2), header, secret), pack(uint16(4), header, secret)),
			main:      pack(7, 0x28000001, 8, uint16(2), header, zeros),
			blockData: pack(uint16(4), header, zeros),
		},
		{
			name: "padding and a catcache's hash",
			r:    record(18, xlog.RmgrTransaction, 0x60, pack(1, "\x07pad", 5, "hashtail")),
			main: pack(1, 7, 5, 0, 0),
		},
		{
			name: "prefix and payload",
			r:    record(18, xlog.RmgrLogicalMessage, 0, pack(5, "\x01pad", uint64(3), uint64(6), "ab\x00", secret)),
			main: pack(5, 1, uint64(3), uint64(6), "xx\x00", zeros),
		},
		{
			name:      "tail and unread block",
			r:         record(18, xlog.RmgrBtree, 0, pack(uint16(3), secret), pack(secret)),
			main:      pack(uint16(3), zeros),
			blockData: zeros,
		},
		{name: "custom manager", r: record(18, 200, 0, pack(secret), pack(secret)), main: zeros, blockData: zeros},
		{name: "major without payloads", r: record(12, xlog.RmgrHeap, 0, pack(secret), pack(secret)), main: zeros, blockData: zeros},
		{name: "too short", r: record(18, xlog.RmgrHeap, 0x20, pack(secret), pack(secret)), main: zeros, blockData: zeros, fails: true},
	} {
		if err := new(Decoder).Scrub(c.r); (err != nil) != c.fails {
			t.Errorf("%s: error %v", c.name, err)
		}
		if !bytes.Equal(c.r.Main, c.main) || c.blockData != nil && !bytes.Equal(c.r.Blocks[0].Data, c.blockData) {
			t.Errorf("%s: got %q and %+v, want %q and %q", c.name, c.r.Main, c.r.Blocks, c.main, c.blockData)
		}
	}
}

func FuzzPayload(f *testing.F) {
	seen := map[Op]xlog.Version{}
	for _, r := range samples(f) {
		var data []byte
		if b := r.Block(0); b != nil {
			data = b.Data
		}
		if op := OpOf(r); seen[op] != r.Version && len(r.Main)+len(data) < 1024 {
			seen[op] = r.Version
			f.Add(uint8(r.Version), uint8(r.Rmgr), r.Info, r.Main, data, r.ImageBytes() > 0)
		}
	}
	var reused Decoder
	f.Fuzz(func(t *testing.T, v, id, info uint8, main, data []byte, image bool) {
		r := record(xlog.Version(v), xlog.RmgrID(id), info, bytes.Clone(main), bytes.Clone(data))
		r.Blocks[0].HasImage = image
		text, fields, err := views(&reused, r)
		wantText, wantFields, wantErr := views(new(Decoder), r)
		if text != wantText || fields != wantFields || (err == nil) != (wantErr == nil) {
			t.Fatalf("reused: %q %s %v\n fresh: %q %s %v", text, fields, err, wantText, wantFields, wantErr)
		}
		if checkErr := reused.Check(r); (checkErr == nil) != (err == nil) {
			t.Fatalf("decoding: %v; checking: %v", err, checkErr)
		}
		if !bytes.Equal(r.Main, main) || !bytes.Equal(r.Blocks[0].Data, data) {
			t.Fatal("decoding changed the record")
		}
		if scrubErr := reused.Scrub(r); (scrubErr == nil) != (err == nil) {
			t.Fatalf("decoding: %v; scrubbing: %v", err, scrubErr)
		}
		if err != nil {
			return
		}
		if !json.Valid([]byte(fields)) {
			t.Fatalf("invalid JSON: %s", fields)
		}
		if scrubbed, _, err := views(&reused, r); err != nil || len(scrubbed) != len(text) {
			t.Fatalf("scrubbing turned %q into %q, %v", text, scrubbed, err)
		}
	})
}

// BenchmarkTPCB gives the cost of a record of pgbench's mix, and of each common type in it.
func BenchmarkTPCB(b *testing.B) {
	groups := map[string][]*xlog.Record{}
	n := 0
	err := readCase("pgbench-18", func(r *xlog.Record) {
		if n++; n > 40000 && n <= 42000 {
			r = r.Clone()
			groups["all"] = append(groups["all"], r)
			groups[OpOf(r).Name()] = append(groups[OpOf(r).Name()], r)
		}
	})
	if err != nil {
		b.Fatal(err)
	}
	var d Decoder
	buf := make([]byte, 0, 1<<16)
	for _, name := range []string{"all", "HOT_UPDATE", "INSERT", "LOCK", "PRUNE_ON_ACCESS", "COMMIT"} {
		records := groups[name]
		for view, appendView := range map[string]func([]byte, *xlog.Record) ([]byte, error){"text": d.AppendText, "json": d.AppendJSON} {
			b.Run(view+"/"+name, func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					if i == len(records) {
						i = 0
					}
					buf, _ = appendView(buf[:0], records[i])
				}
			})
		}
	}
}
