package reader

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

const megabyte = 1 << 20

// bulky writes few records over many pages, so that tests stay quick.
func bulky(megabytes float64) xloggen.Step {
	return func(g *xloggen.Generator) {
		for range int(megabytes * megabyte / 3000) {
			g.Message(2900)
			g.Commit()
		}
	}
}

// forked has timelines 1 and 2, and the name of the segment with the switch.
func forked(t testing.TB) (wal *xlogtest.WAL, fork xlog.SegmentName) {
	wal = xlogtest.New(t, xloggen.Options{}, bulky(0.3), xloggen.TimelineFork, bulky(1.2))
	fork, _ = xlog.ParseSegmentName(wal.Segments[1])
	if fork.Timeline != 2 || len(wal.Segments) != 3 {
		t.Fatalf("the switch is not in the middle one of %v", wal.Segments)
	}
	return wal, fork
}

func gzipped(plain []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

func tarOf(t testing.TB, files fstest.MapFS, prefix string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if err := w.WriteHeader(&tar.Header{Name: prefix + name, Size: int64(len(files[name].Data)), Format: tar.FormatPAX, ModTime: time.Unix(1, 1)}); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write(files[name].Data)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func writeInto(t testing.TB, dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// opened takes the results of an Open that must succeed.
func opened(t testing.TB) func(*Archive, error) *Archive {
	return func(a *Archive, err error) *Archive {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := a.Close(); err != nil {
				t.Error(err)
			}
		})
		return a
	}
}

// wantRecords requires that an archive holds just these records, and returns the
// error that follows them.
func wantRecords(t testing.TB, a *Archive, want []*xlog.Record) error {
	t.Helper()
	n := 0
	var stop error
	for r, err := range a.Records(Range{}) {
		if stop = err; err == nil {
			if n >= len(want) || r.LSN != want[n].LSN || !bytes.Equal(r.Raw, want[n].Raw) {
				t.Fatalf("record %d of %d, at %v, is not the one written", n, len(want), r.LSN)
			}
			n++
		}
	}
	if n != len(want) {
		t.Fatalf("read %d records of %d, then %v", n, len(want), stop)
	}
	return stop
}

func wantSound(t testing.TB, a *Archive, want []*xlog.Record) {
	t.Helper()
	if err := wantRecords(t, a, want); err != nil {
		t.Fatal(err)
	}
}

func recordsWithin(wal *xlogtest.WAL, start, end xlog.LSN) []*xlog.Record {
	return slices.DeleteFunc(slices.Clone(wal.Records), func(r *xlog.Record) bool { return r.LSN < start || r.End > end })
}

func wantText(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q in it", got, want)
	}
}

func TestCapturedArchives(t *testing.T) {
	cases, _ := filepath.Glob("../testdata/*/case.json")
	if len(cases) < 20 {
		t.Fatalf("found only %v", cases)
	}
	for _, path := range cases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			var want struct {
				Records int64
				Last    xlog.LSN `json:"last_record_lsn"`
				End     xlog.LSN `json:"end_lsn"`
			}
			text, err := os.ReadFile(path)
			if err := errors.Join(err, json.Unmarshal(text, &want)); err != nil {
				t.Fatal(err)
			}
			a := opened(t)(Open(filepath.Dir(path), Options{}))
			got, err := Scan(t.Context(), a, ScanOptions{}, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
			sameEnd := want.End == 0 || got.End == want.End
			sameRecords := got.Records == want.Records && got.Last == want.Last && sameEnd
			if err != nil || !sameRecords || a.Notes() != nil {
				t.Errorf("got %+v, %v, %q; want %+v", got, err, a.Notes(), want)
			}
		})
	}
}

type noBatch struct{}

func (noBatch) Add(*xlog.Record) error { return nil }
func (noBatch) Size() int              { return 0 }
func (noBatch) Reset()                 {}

func TestLayouts(t *testing.T) {
	wal, _ := forked(t)
	plain := func(p []byte) []byte { return p }
	brotlied := func(p []byte) []byte {
		var out bytes.Buffer
		w := brotli.NewWriterLevel(&out, 0)
		_, _ = w.Write(p)
		_ = w.Close()
		return out.Bytes()
	}
	sha := "-" + strings.Repeat("5a", 20)
	for _, c := range []struct {
		tool, dir, suffix, historySuffix string
		prefixDirs                       bool
		pack                             func([]byte) []byte
		decoy                            string // holds another cluster's segment
	}{
		{"data directory", "pg_wal/", "", "", false, plain, "base/1/SEG"},
		{"pgBackRest", "archive/shop/18-1/", sha + ".gz", "", true, gzipped, "backup/shop/F/pg_data/pg_wal/SEG"},
		{"WAL-G", "wal_005/", ".br", ".br", false, brotlied, "wal_005/SEG.json"},
		{"brotli with no extension", "", "", ".br", false, brotlied, "SEG.bak"},
		{"Barman", "shop/wals/", "", "", true, gzipped, "shop/errors/SEG"},
		{"barman-cloud", "shop/wals/", ".gz", ".gz", true, gzipped, "shop/base/1/data/pg_wal/SEG"},
		{"pg_probackup", "wal/shop/", ".gz", "", false, gzipped, "wal/shop/SEG.gz.part"},
		{"a wrong extension", "", ".zst", "", false, gzipped, "archive_status/SEG.done"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			files := fstest.MapFS{strings.Replace(c.decoy, "SEG", "000000010000000000000001", 1): {Data: wal.FS[wal.Segments[0]].Data}}
			for name, f := range wal.FS {
				switch {
				case len(name) != 24 && c.historySuffix == "":
					files[c.dir+name] = f
				case len(name) != 24:
					files[c.dir+name+c.historySuffix] = &fstest.MapFile{Data: c.pack(f.Data)}
				case c.prefixDirs:
					files[c.dir+name[:16]+"/"+name+c.suffix] = &fstest.MapFile{Data: c.pack(f.Data)}
				default:
					files[c.dir+name+c.suffix] = &fstest.MapFile{Data: c.pack(f.Data)}
				}
			}
			folders := strings.Split(c.dir, "/")
			for depth := range folders {
				sub, _ := fs.Sub(files, path.Join(".", path.Join(folders[:depth]...)))
				a := opened(t)(OpenFS(sub, Options{}))
				if wantSound(t, a, wal.Records); a.Notes() != nil {
					t.Error(a.Notes())
				}
			}
		})
	}
}

func TestSeveralStanzas(t *testing.T) {
	name := "/0000000100000000/000000010000000000000010"
	_, err := OpenFS(fstest.MapFS{"archive/a/17-1" + name: {}, "archive/a/18-2" + name: {}, "archive/b/18-1" + name: {}}, Options{})
	wantText(t, err, "name one of: archive/a/17-1, archive/a/18-2, archive/b/18-1")
}

func TestPrefixDirFindsHistoryAbove(t *testing.T) {
	a := opened(t)(Open("../testdata/pgbackrest-15/archive/shop/15-1/0000000200000000", Options{}))
	if history, certain := a.History(); !certain || len(history) != 2 {
		t.Errorf("history %v, certain %v", history, certain)
	}
}

func TestTimelines(t *testing.T) {
	wal, fork := forked(t)
	parent := xlog.SegmentName{Timeline: 1, High: fork.High, Number: fork.Number}.String()
	history, _ := opened(t)(OpenFS(wal.FS, Options{})).History()
	switchPoint := history[1].Start
	without := func(names ...string) fstest.MapFS {
		files := maps.Clone(wal.FS)
		maps.DeleteFunc(files, func(name string, _ *fstest.MapFile) bool { return slices.Contains(names, name) })
		return files
	}
	old := recordsWithin(wal, 0, switchPoint)

	t.Run("towards the parent", func(t *testing.T) {
		n := 0
		for _, err := range opened(t)(OpenFS(wal.FS, Options{Timeline: 1})).Records(Range{}) {
			if n++; err != nil {
				t.Fatal(err)
			}
		}
		if n <= len(old) || n >= len(wal.Records) {
			t.Errorf("%d records; the switch comes after %d", n, len(old))
		}
	})
	t.Run("the child has no file yet", func(t *testing.T) {
		wantSound(t, opened(t)(OpenFS(without(wal.Segments[1:]...), Options{})), old)
	})
	t.Run("the child's first file is missing", func(t *testing.T) {
		files := without(fork.String(), parent)
		files[parent+".partial"] = wal.FS[parent]
		stop, _ := errors.AsType[*Error](wantRecords(t, opened(t)(OpenFS(files, Options{})), old))
		if stop == nil || stop.Cause != Gap || stop.File != fork.String() {
			t.Errorf("got %v", stop)
		}
	})
	t.Run("no history", func(t *testing.T) {
		a := opened(t)(OpenFS(without("00000002.history"), Options{}))
		wantSound(t, a, wal.Records)
		wantText(t, a.Notes(), "00000002.history is missing")
	})
	t.Run("no such timeline", func(t *testing.T) {
		_, err := OpenFS(wal.FS, Options{Timeline: 7})
		wantText(t, err, "no segment on timeline 7")
	})
	t.Run("a whole segment wins over its partial", func(t *testing.T) {
		files := without()
		files[wal.Segments[0]+".partial"] = &fstest.MapFile{Data: wal.FS[wal.Segments[0]].Data[:20000]}
		wantSound(t, opened(t)(OpenFS(files, Options{})), wal.Records)
	})
}

func TestBadFirstFile(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, bulky(3.5))
	otherCluster := xlogtest.New(t, xloggen.Options{Version: 15, Seed: 9}, bulky(0.1))
	older := xlogtest.New(t, xloggen.Options{Start: 0x500028}, bulky(1.1))
	first := wal.FS[wal.Segments[0]].Data
	lowered := bytes.Clone(first)
	binary.LittleEndian.PutUint64(lowered[8:], 0x500000)
	start := wal.Format.SegmentStart(wal.Records[0].LSN)
	for name, data := range map[string][]byte{
		"empty": nil, "zeroed": make([]byte, megabyte), "text": []byte("hello, world"), "encrypted": []byte("Salted__12345678"),
		"foreign": otherCluster.FS[otherCluster.Segments[0]].Data, "damaged address": lowered, "recycled": older.FS[older.Segments[0]].Data,
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(wal.FS)
			files[wal.Segments[0]] = &fstest.MapFile{Data: data}
			a := opened(t)(OpenFS(files, Options{}))
			if a.Format() != wal.Format {
				t.Fatalf("format %+v, want %+v", a.Format(), wal.Format)
			}
			if name == "recycled" {
				wantSound(t, a, recordsWithin(wal, start+megabyte, noBound))
			} else if stop, _ := errors.AsType[*Error](wantRecords(t, a, nil)); stop == nil || stop.AtEnd() || stop.Resume == 0 {
				t.Errorf("got %v, want a fault with WAL after it", stop)
			}
		})
	}
	t.Run("Start picks the format", func(t *testing.T) {
		files := maps.Clone(wal.FS)
		files[wal.Segments[0]] = otherCluster.FS[otherCluster.Segments[0]]
		if got := opened(t)(OpenFS(files, Options{Start: start + 100})).Format(); got != otherCluster.Format {
			t.Errorf("format %+v", got)
		}
	})
}

func TestRefusalsNameTheCause(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(3))
	sound := wal.FS[wal.Segments[0]].Data
	with := func(header []byte) []byte { return append(header, sound[len(header):]...) }
	noise := make([]byte, 50000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for want, data := range map[string][]byte{
		"it is empty":              nil,
		"all zeros":                make([]byte, megabyte),
		"not WAL, or it is encryp": noise,
		"5 bytes cannot hold":      []byte("hello"),
		"encrypted (OpenSSL":       append([]byte("Salted__"), noise...),
		"encrypted (OpenPGP)":      append([]byte{0x85, 2, 0x0C, 3}, noise...),
		"compressed with lzo":      append([]byte("\x89LZO\x00\r\n\x1a\n"), noise...),
		"big-endian":               with([]byte{0xD1, 0x18, 0, 2}),
		"32-bit":                   with(slices.Concat(sound[:20], sound[24:40], []byte{50, 0, 0, 0})),
		"too old":                  with([]byte{0x93, 0xD0}),
		"gzip stream is corrupt":   append([]byte{0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0, 7}, noise...),
	} {
		dir := t.TempDir()
		path := writeInto(t, dir, wal.Segments[0], data)
		for _, operand := range []string{path, dir, writeInto(t, t.TempDir(), "renamed", data)} {
			_, err := Open(operand, Options{})
			wantText(t, err, want)
			wantText(t, err, operand)
		}
		_, err := OpenStream(bytes.NewReader(data), Options{})
		wantText(t, err, want)
	}
	_, err := OpenFS(deniedFS{wal.FS}, Options{})
	wantText(t, err, wal.Segments[0]+": permission denied")
	_, err = Open(t.TempDir(), Options{})
	wantText(t, err, "holds no WAL")
}

type deniedFS struct{ fstest.MapFS }

func (deniedFS) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
}

func TestTar(t *testing.T) {
	wal, _ := forked(t)
	files := maps.Clone(wal.FS)
	files["archive_status/"+wal.Segments[0]+".done"] = &fstest.MapFile{}
	files["../../base/1/1259"] = &fstest.MapFile{Data: make([]byte, 9000)}
	files[wal.Segments[2]+".gz"] = &fstest.MapFile{Data: gzipped(files[wal.Segments[2]].Data)}
	delete(files, wal.Segments[2])
	plain := tarOf(t, files, "../pg_wal/")
	temp, dir := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	for name, data := range map[string][]byte{"base.tar": plain, "no extension": gzipped(plain)} {
		path := writeInto(t, dir, name, data)
		for _, m := range []Method{Pread, Seek, Mmap, Direct} {
			a, err := Open(path, Options{Method: m})
			if errors.Is(err, errors.ErrUnsupported) {
				continue
			}
			wantSound(t, opened(t)(a, err), wal.Records)
		}
		wantSound(t, opened(t)(OpenStream(bytes.NewReader(data), Options{})), wal.Records)
		if left, _ := os.ReadDir(temp); len(left) > 0 && runtime.GOOS != "windows" {
			t.Errorf("a signal would leave %v behind", left)
		}
		wantText(t, opened(t)(OpenStream(bytes.NewReader(data[:len(data)*9/10]), Options{})).Notes(), "it is cut short")
	}
	// The WAL that a broken tar does have must not pass for all of it.
	cut := tarOf(t, fstest.MapFS{wal.Segments[0]: wal.FS[wal.Segments[0]]}, "")
	a := opened(t)(OpenStream(bytes.NewReader(cut[:len(cut)-600]), Options{}))
	wantText(t, wantRecords(t, a, recordsWithin(wal, 0, 0x1100000)), "the tar cannot be read to its end")
	wantSound(t, opened(t)(Open(dir, Options{})), wal.Records)

	two := fstest.MapFS{"a/" + wal.Segments[0]: {}, "b/" + wal.Segments[0]: {}}
	_, err := OpenStream(bytes.NewReader(tarOf(t, two, "")), Options{})
	wantText(t, err, "2 clusters")
}

func TestFilesAsPassedAround(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, bulky(3.5))
	var log []byte
	for _, name := range wal.Segments {
		log = append(log, wal.FS[name].Data...)
	}
	const page, start = 8192, xlog.LSN(0x1000000)
	second := log[megabyte : 2*megabyte]
	// WAL may also begin in the middle of a page, with nothing but zeros before it.
	sudden := wal.Records[slices.IndexFunc(wal.Records, func(r *xlog.Record) bool { return r.LSN > start+5*page+200 })].LSN
	for _, c := range []struct {
		name, note string
		data       []byte
		from, to   xlog.LSN // after start
	}{
		{strings.ToLower(wal.Segments[1]), "", second, megabyte, 2 * megabyte},
		{wal.Segments[1], "", second[:100000], megabyte, megabyte + 100000},
		{"wal.bin", "has no segment name", second, megabyte, 2 * megabyte},
		{"wal.gz", "has no segment name", gzipped(log), 0, 4 * megabyte},
		{"000000010000000000000044", "recycled or renamed", second, megabyte, 2 * megabyte},
		{"pages", "taken to be 16 MB", log[3*page : 6*page], 3 * page, 6 * page},
		{"across", "has no segment name", log[megabyte-page : megabyte+2*page], megabyte - page, megabyte + 2*page},
		{wal.Segments[0], "lacks its first pages", slices.Concat(make([]byte, 7*page), log[7*page:megabyte]), 7 * page, megabyte},
		{wal.Segments[0] + ".gz", "lacks its first pages", gzipped(slices.Concat(make([]byte, sudden-start), log[sudden-start:megabyte])), sudden - start, megabyte},
		{"blank.ring", "has no segment name", slices.Concat(make([]byte, megabyte), log[megabyte:3*megabyte], make([]byte, megabyte)), megabyte, 3 * megabyte},
		{"whole.ring", "wrapped", slices.Concat(log[3*megabyte:], log[megabyte:3*megabyte]), megabyte, 4 * megabyte},
		{"mid.ring", "wrapped", slices.Concat(log[2*megabyte:2*megabyte+9*page], log[9*page:2*megabyte]), 9 * page, 2*megabyte + 9*page},
		{"hole.ring", "wrapped", slices.Concat(log[2*megabyte:2*megabyte+page], make([]byte, megabyte+page), log[megabyte+2*page:2*megabyte]), megabyte + 2*page, 2*megabyte + page},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, want := t.TempDir(), recordsWithin(wal, start+c.from, start+c.to)
			for _, path := range []string{writeInto(t, dir, c.name, c.data), dir} {
				a := opened(t)(Open(path, Options{}))
				wantSound(t, a, want)
				if wantText(t, a.Notes(), c.note); c.note == "" && a.Notes() != nil {
					t.Error(a.Notes())
				}
			}
			wantSound(t, opened(t)(OpenStream(bytes.NewReader(c.data), Options{})), want)
		})
	}

	t.Run("in pieces", func(t *testing.T) {
		dir := t.TempDir()
		paths := []string{writeInto(t, dir, "README", []byte("These are for you."))}
		for i, piece := range slices.Collect(slices.Chunk(log[:3*megabyte], 50*page)) {
			paths = append(paths, writeInto(t, dir, fmt.Sprint("x", 9-i), piece))
		}
		want := recordsWithin(wal, 0, start+3*megabyte)
		wantSound(t, opened(t)(Open(dir, Options{})), want)
		a := opened(t)(OpenFiles(paths, Options{}))
		wantSound(t, a, want)
		wantText(t, a.Notes(), "README: it is not WAL")
	})
	t.Run("among named files", func(t *testing.T) {
		files, otherCluster := maps.Clone(wal.FS), xlogtest.New(t, xloggen.Options{Seed: 3, Start: 0x9000028}, xloggen.Commits(1))
		files["second"], files["theirs"] = files[wal.Segments[1]], otherCluster.FS[otherCluster.Segments[0]]
		delete(files, wal.Segments[1])
		a := opened(t)(OpenFS(files, Options{}))
		wantSound(t, a, wal.Records)
		wantText(t, a.Notes(), "theirs: it has no segment name, and is from another cluster; it was left out")
	})
	t.Run("a damaged address is not trusted", func(t *testing.T) {
		for _, at := range []int{0, 5 * page} {
			data := bytes.Clone(second)
			data[at+10] ^= 0x40
			_, faults, _ := readAll(t, opened(t)(OpenStream(bytes.NewReader(data), Options{})), Range{}, true)
			if len(faults) != 1 || faults[0].Cause != Damage || faults[0].Resume > start+megabyte+xlog.LSN(at+2*page) {
				t.Errorf("page at %d: %v", at, faults)
			}
		}
	})
}

func TestOpenBetweenAndFiles(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, bulky(4.5))
	dir := wal.Dir(t)
	path := func(i int) string { return filepath.Join(dir, wal.Segments[i]) }
	const start = xlog.LSN(0x1000000)
	middle := recordsWithin(wal, start+megabyte, start+4*megabyte)
	wantSound(t, opened(t)(OpenBetween(path(1), wal.Segments[3], Options{})), middle)
	wantSound(t, opened(t)(OpenFiles([]string{path(3), path(1), path(2), path(1)}, Options{})), middle)
	_, err := OpenBetween(path(3), path(1), Options{})
	wantText(t, err, "comes before the first")

	writeInto(t, dir, wal.Segments[2]+".gz", gzipped(wal.FS[wal.Segments[2]].Data))
	if err := os.Remove(path(2)); err != nil {
		t.Fatal(err)
	}
	wantSound(t, opened(t)(OpenBetween(path(1), path(3), Options{})), middle)
	a := opened(t)(OpenBetween(path(1), path(3), Options{ExactNames: true}))
	if from, to := a.Bounds(); from != start+megabyte || to != start+4*megabyte {
		t.Errorf("bounds %v, %v", from, to)
	}
	wantText(t, wantRecords(t, a, recordsWithin(wal, start+megabyte, start+2*megabyte)), wal.Segments[2]+": gap")
}

// sequentialFS has files that can only be read from their start.
type sequentialFS struct{ fstest.MapFS }

func (s sequentialFS) Open(name string) (fs.File, error) {
	f, err := s.MapFS.Open(name)
	return struct{ fs.File }{f}, err
}

func TestSegmentServesAnyOffset(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, bulky(1.1))
	plain := wal.FS[wal.Segments[0]].Data
	packed := fstest.MapFS{wal.Segments[0] + ".gz": {Data: gzipped(plain)}}
	for _, fsys := range []fs.FS{wal.FS, packed, sequentialFS{wal.FS}, sequentialFS{packed}} {
		var stored atomic.Int64
		a := opened(t)(OpenFS(fsys, Options{OnRead: func(r Read) { stored.Add(int64(r.Bytes)) }}))
		f, err := a.OpenSegment(a.Segments()[0], Pread)
		if err != nil {
			t.Fatal(err)
		}
		p := make([]byte, 8192)
		for i, off := range []int{0, 700000, 13, megabyte - 100, 8192, megabyte, megabyte - 8192} {
			n, err := f.ReadAt(p, int64(off))
			want := plain[off:min(off+len(p), megabyte)]
			rightError := n < len(p) && err == io.EOF
			if n == len(p) {
				rightError = err == nil
			}
			if !bytes.Equal(p[:n], want) || !rightError {
				t.Errorf("%T at %d: %d bytes, %v", fsys, off, n, err)
			}
			if got := stored.Load(); i == 0 && (got == 0 || got > 80<<10) {
				t.Errorf("the first page cost %d stored bytes", got)
			}
		}
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestFollowSeesNewFiles(t *testing.T) {
	wal, fork := forked(t)
	dir, first := t.TempDir(), wal.FS[wal.Segments[0]].Data
	partial := writeInto(t, dir, wal.Segments[0]+".gz.partial", gzipped(first)[:50000])
	steps := []func(){
		func() {
			if err := os.Rename(writeInto(t, dir, filepath.Base(partial), gzipped(first)), strings.TrimSuffix(partial, ".partial")); err != nil {
				t.Fatal(err)
			}
		},
		func() { writeInto(t, dir, "00000002.history", wal.FS["00000002.history"].Data) },
		func() { writeInto(t, dir, wal.Segments[2], wal.FS[wal.Segments[2]].Data) },
		func() { writeInto(t, dir, fork.String(), wal.FS[fork.String()].Data) }, // the late one
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	o := ScanOptions{Follow: true, Limit: int64(len(wal.Records)), OnWait: func(*Error) error {
		if len(steps) > 0 {
			steps[0]()
			steps = steps[1:]
		}
		return nil
	}}
	got, err := Scan(ctx, opened(t)(Open(dir, Options{})), o, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
	if err != nil || got.Last != wal.Records[len(wal.Records)-1].LSN {
		t.Errorf("got %+v, %v", got, err)
	}
}

// countingFS counts the files that are opened.
type countingFS struct {
	fstest.MapFS
	opens *atomic.Int64
}

func (c countingFS) Open(name string) (fs.File, error) {
	c.opens.Add(1)
	return c.MapFS.Open(name)
}

func manySegments(t testing.TB, n int) fstest.MapFS {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(1))
	page := &fstest.MapFile{Data: wal.FS[wal.Segments[0]].Data[:8192]}
	files := fstest.MapFS{}
	for i := range n {
		files[wal.Format.SegmentName(1, 0x1000000+xlog.LSN(i)*megabyte).String()] = page
	}
	return files
}

func TestListingOpensFewFiles(t *testing.T) {
	var opens atomic.Int64
	a := opened(t)(OpenFS(countingFS{manySegments(t, 100_000), &opens}, Options{}))
	if n := len(a.Segments()); n != 100_000 || opens.Load() > 4 {
		t.Errorf("%d segments, for %d opens", n, opens.Load())
	}
}

func BenchmarkList100000(b *testing.B) {
	dir := b.TempDir()
	for name, f := range manySegments(b, 100_000) {
		writeInto(b, dir, name, f.Data[:512])
	}
	for b.Loop() {
		opened(b)(Open(dir, Options{}))
	}
}

func TestBombsAreRefused(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, bulky(1.2))
	z, _ := zstd.NewWriter(nil)
	first := wal.FS[wal.Segments[0]].Data
	for _, pack := range []func([]byte) []byte{gzipped, func(p []byte) []byte { return z.EncodeAll(p, nil) }} {
		zeros := bytes.Repeat(pack(make([]byte, 4*megabyte)), 512)
		var stored atomic.Int64
		files := fstest.MapFS{wal.Segments[0]: {Data: append(pack(first), zeros...)}, wal.Segments[1]: wal.FS[wal.Segments[1]]}
		a := opened(t)(OpenFS(files, Options{OnRead: func(r Read) { stored.Add(int64(r.Bytes)) }}))
		_, faults, _ := readAll(t, a, Range{}, false)
		wantText(t, faults, "inflates past the segment size of 1 MB")
		if limit := int64(4*len(pack(first)) + 512<<10); stored.Load() > limit {
			t.Errorf("read %d stored bytes to find that out", stored.Load())
		}
	}
	_, err := OpenStream(bytes.NewReader(bytes.Repeat(z.EncodeAll(make([]byte, 4*megabyte), nil), 1<<14)), Options{})
	wantText(t, err, "inflates past 1 GB")
}

// FuzzLoosePages opens any bytes as a file with no name.
func FuzzLoosePages(f *testing.F) {
	wal := xlogtest.New(f, xloggen.Options{}, xloggen.Commits(100))
	data := wal.FS[wal.Segments[0]].Data
	f.Add(data[:200], data[8192:8400], data[16384:16500])
	f.Add(data[16384:16500], []byte{}, data[8192:8400])
	f.Add(tarOf(f, fstest.MapFS{wal.Segments[0]: {Data: data[:300]}}, ""), []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		pages := make([]byte, 2*8192)
		copy(pages, first)
		copy(pages[8192:], second)
		for _, name := range []string{"loose", "wal.tar", wal.Segments[0]} {
			a, err := OpenFS(fstest.MapFS{name: {Data: append(pages, third...)}}, Options{Audit: true})
			if err != nil {
				continue
			}
			o := ScanOptions{Workers: 1, OnError: func(*Error) error { return nil }}
			read, err := Scan(t.Context(), a, o, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
			_, auditErr := a.Audit(t.Context(), o, read)
			if err := errors.Join(err, auditErr, a.Format().Validate(), a.Close()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
