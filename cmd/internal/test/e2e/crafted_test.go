package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var craftedSeed = flag.Uint64("crafted.seed", 1, "the seed of TestCraftedMutants")

// craftedTypes holds a record of each type that some major's fixtures lack.
var craftedTypes = map[string]xlog.Record{
	"XLOG/NOOP": {Rmgr: xlog.RmgrXLOG, Info: 0x20, Main: []byte("ignored")},
	"XLOG/END_OF_RECOVERY": {
		Rmgr: xlog.RmgrXLOG, Info: 0x90, Main: craftedWords(0x89ABCDEF, 0x2E000, 3, 2, 1, 0),
	},
	"XLOG/OVERWRITE_CONTRECORD": {
		Rmgr: xlog.RmgrXLOG, Info: 0xD0, Main: craftedWords(0xFFE8, 0x1A, 0x89ABCDEF, 0x2E000),
	},
	"Heap/HOT_UPDATE+INIT": {
		Rmgr: xlog.RmgrHeap, Info: 0xC0, Main: craftedWords(731, 0x10_12_0007, 732, 1)[:14],
		Blocks: []xlog.Block{{WillInit: true, Relation: craftedRelation, Data: []byte("\x01\x80\x00\x28\x18\x00row")}},
	},
	"CommitTs/SETTS": {
		Rmgr: xlog.RmgrCommitTs, Info: 0x20, Main: craftedWords(0x89ABCDEF, 0x2E000, 7, 731, 732, 0xF0000000),
	},
}

var craftedRelation = xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 16384}

func craftedWords(words ...uint32) (b []byte) {
	for _, w := range words {
		b = append(b, byte(w), byte(w>>8), byte(w>>16), byte(w>>24))
	}
	return b
}

// craftedMissing returns the types of a major that none of its fixtures holds.
func craftedMissing(t *testing.T, v xlog.Version) []string {
	t.Helper()
	missing := map[string]bool{}
	for id := range xlog.RmgrLogicalMessage + 1 {
		for code := range uint8(16) {
			if name, known := rmgr.Name(v, id, code<<4); known {
				missing[id.String()+"/"+name] = true
			}
		}
	}
	cases, err := filepath.Glob(fmt.Sprintf("%s/*-%d/case.json", testdata, v))
	check(t, err)
	for _, path := range cases {
		for _, name := range readCapture(t, filepath.Dir(path)).RecordTypes {
			delete(missing, name)
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

func craftedEachMajor(t *testing.T, test func(*testing.T, xlog.Version)) {
	for _, v := range liveVersions() {
		t.Run(v.String(), func(t *testing.T) { test(t, v) })
	}
}

func TestCraftedTypesThatNoFixtureHolds(t *testing.T) {
	craftedEachMajor(t, func(t *testing.T, v xlog.Version) {
		missing := craftedMissing(t, v)
		t.Logf("no fixture holds %s", strings.Join(missing, ", "))
		var records []*xlog.Record
		for _, name := range missing {
			r := craftedTypes[name]
			if r.Version = v; rmgr.OpOf(&r).String() != name {
				t.Fatalf("neither a fixture nor a crafted record is of type %s", name)
			}
			records = append(records, &r)
		}
		craftedCompare(t, pgtest.Find(t, v.String()), records)
	})
}

// TestCraftedMutants reaches the branches that servers rarely take. It bends
// real records, makes others from nothing, and scrubs them all.
func TestCraftedMutants(t *testing.T) {
	craftedEachMajor(t, func(t *testing.T, v xlog.Version) {
		pg := pgtest.Find(t, v.String())
		m := craftedMutator{rand.New(rand.NewPCG(*craftedSeed, uint64(v)))}
		var d rmgr.Decoder
		var records []*xlog.Record
		keep := func(r *xlog.Record) {
			// Where a payload is too short, pg_waldump reads on into other memory.
			if _, err := d.Decode(r); err == nil && !r.IsSwitch() && craftedDefined(r) {
				records = append(records, r)
			}
		}
		for _, sample := range craftedSamples(t, v) {
			keep(sample.Clone())
			for range 60 {
				keep(m.mutate(sample))
			}
		}
		for id := range 256 {
			if id := xlog.RmgrID(id); id.ValidIn(v) && (!id.Custom() || id%32 == 0) {
				for code := range 16 * 40 {
					keep(m.invent(v, id, uint8(code<<4)|uint8(code>>4)&2))
				}
			}
		}
		t.Logf("%d records", len(records))
		craftedCompare(t, pg, records)
		for _, r := range records {
			check(t, d.Scrub(r))
		}
		craftedCompare(t, pg, records)
	})
}

// craftedDefined reports whether C defines what pg_waldump prints for a record
// that decodes: it has no bool above 1, and no fork or GID that overruns an array.
func craftedDefined(r *xlog.Record) bool {
	switch rmgr.OpOf(r).String() {
	case "ReplicationOrigin/SET":
		return r.Main[10] <= 1
	case "SPGist/SPLIT_TUPLE":
		return r.Main[4] <= 1 && r.Main[5] <= 1
	case "Storage/CREATE":
		return r.Main[12] <= byte(xlog.InitFork) && r.Main[13]|r.Main[14]|r.Main[15] == 0
	case "Transaction/PREPARE":
		gidLength := r.Main[46:]
		if r.Version >= 15 {
			gidLength = r.Main[54:]
		}
		return gidLength[0] < 200 && gidLength[1] == 0
	}
	return true
}

// craftedSamples returns a real record of each type and shape, without its images' bulk.
func craftedSamples(t *testing.T, v xlog.Version) (samples []*xlog.Record) {
	t.Helper()
	archive, err := reader.Open(unpacked(t, "all-"+v.String()).Dir, reader.Options{})
	check(t, err)
	type shape struct {
		id          xlog.RmgrID
		info        uint8
		main, block int
	}
	seen := map[shape]bool{}
	for r, err := range archive.Records(reader.Range{}) {
		check(t, err)
		s := shape{r.Rmgr, r.Info, min(len(r.Main)/16, 8), -1}
		if b := r.Block(0); b != nil {
			s.block = min((len(b.Data)+15)/16, 2)
		}
		if !seen[s] && len(r.Raw)-r.ImageBytes() < 16<<10 {
			seen[s] = true
			r = r.Clone()
			r.Raw = nil
			for i := range r.Blocks {
				if b := &r.Blocks[i]; b.HasImage {
					b.Image = craftedImage(b.Image.Apply)
				}
			}
			samples = append(samples, r)
		}
	}
	return samples
}

func craftedImage(apply bool) xlog.Image {
	return xlog.Image{Data: make([]byte, 32), HoleOffset: 24, HoleLength: xlog.BlockSize - 32, Apply: apply}
}

type craftedMutator struct{ *rand.Rand }

func (m craftedMutator) oneIn(n int) bool { return m.IntN(n) == 0 }

// filler returns n words, most of them small enough to be counts.
func (m craftedMutator) filler(n int) (b []byte) {
	for range n {
		switch m.IntN(16) {
		case 0, 1:
			b = append(b, craftedWords(m.Uint32())...)
		case 2, 3:
			b = append(b, craftedWords(m.Uint32()&0x01030103)...)
		case 4: // the built-in tablespaces, and the upper halves of the infinities
			b = append(b, craftedWords([]uint32{1663, 1664, 0x7FF00000, 0xFFF00000}[m.IntN(4)])...)
		default:
			b = append(b, craftedWords(m.Uint32N(3))...)
		}
	}
	return b
}

// bend changes a few bytes, mostly near the start, where the flags and counts are.
func (m craftedMutator) bend(b []byte) []byte {
	length := len(b)
	if m.oneIn(2) { // room for the parts that a new flag or count calls for
		b = append(b, m.filler(40)...)
	}
	for n := m.IntN(4); n > 0 && length > 0; n-- {
		i := m.IntN(min(length, 16<<m.IntN(5)))
		switch m.IntN(5) {
		case 0:
			b[i] = byte(m.Uint32())
		case 1:
			b[i] = byte(m.IntN(14) - 8)
		case 2:
			copy(b[i&^3:], []byte{0, 0, 0, 0})
		default:
			b[i] ^= 1 << m.IntN(8)
		}
	}
	return b
}

func (m craftedMutator) mutate(sample *xlog.Record) *xlog.Record {
	r := sample.Clone()
	r.Main = m.bend(r.Main)
	if m.oneIn(8) {
		r.Info ^= 1 << m.IntN(8)
		if r.Block(0) == nil { // For the types that have one, pg_waldump does not check that it is there.
			r.Blocks = slices.Insert(r.Blocks, 0, xlog.Block{Relation: craftedRelation})
		}
	}
	if m.oneIn(4) {
		r.Origin = xlog.Origin(m.IntN(0xFFFF))
	}
	for i := range r.Blocks {
		b := &r.Blocks[i]
		switch m.IntN(8) {
		case 0:
			b.HasImage, b.Image, b.Data = true, craftedImage(true), nil
		case 1:
			b.HasImage, b.Image = true, craftedImage(false)
		case 2, 3, 4:
			b.Data = m.bend(b.Data)
		}
	}
	return r
}

func (m craftedMutator) invent(v xlog.Version, id xlog.RmgrID, info uint8) *xlog.Record {
	return &xlog.Record{
		Version: v, Rmgr: id, Info: info, Main: m.filler(m.IntN(60)),
		Blocks: []xlog.Block{{Relation: craftedRelation, Data: m.filler(max(m.IntN(50)-10, 0))}},
	}
}

// craftedCompare writes the records and checks that each has the text that
// pg_waldump gives it, in the library and in dump.
func craftedCompare(t *testing.T, pg pgtest.Install, records []*xlog.Record) {
	t.Helper()
	wal := xlogtest.New(t, xloggen.Options{Version: xlog.Version(pg.Major)}, func(g *xloggen.Generator) {
		for _, r := range records {
			g.Append(r)
		}
		g.Switch()
	})
	args := []string{"-p", wal.Dir(t), wal.Segments[0], wal.Segments[len(wal.Segments)-1]}
	result := pg.Waldump(t, args...)
	out := []byte(result.Stdout)
	var d rmgr.Decoder
	reported := map[rmgr.Op]bool{}
	for _, r := range wal.Records {
		_, rest, found := bytes.Cut(out, fmt.Appendf(nil, "lsn: %X/%08X, prev ", uint32(r.LSN>>32), uint32(r.LSN)))
		if !found {
			t.Fatalf("pg_waldump stopped, with status %d, before %v at %v\n%s", result.Exit, rmgr.OpOf(r), r.LSN, result.Stderr)
		}
		_, out, _ = bytes.Cut(rest, []byte("desc: "))
		got, err := d.AppendText(nil, r)
		check(t, err)
		if len(r.Blocks) > 0 {
			got = append(got, ", blkref"...)
		} else {
			got = append(got, '\n')
		}
		if op := rmgr.OpOf(r); !bytes.HasPrefix(out, got) && !reported[op] {
			reported[op] = true
			want, _, _ := bytes.Cut(out, []byte("\nrmgr: "))
			t.Errorf("%v, info %02X, main data %.100X:\n got %.500q\nwant %.500q", op, r.Info, r.Main, got, want)
		}
	}
	sameText(t, "dump", walsift(t, append([]string{"dump"}, args...)...).Stdout, result.Stdout)
}
