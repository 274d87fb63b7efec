package store

import (
	"archive/tar"
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

const (
	seg         = "000000010000000000000010"
	segmentSize = 1 << 20
	history     = "1\t0/2800000\tno recovery target specified\n"
)

func segment(t *testing.T) []byte {
	return xlogtest.New(t, xloggen.Options{}, xloggen.Commits(500)).FS[seg].Data
}

func compressed(t *testing.T, kind codec.Kind, plain []byte) []byte {
	var out bytes.Buffer
	w := io.WriteCloser(gzip.NewWriter(&out))
	if kind == codec.Brotli {
		w = brotli.NewWriterLevel(&out, 0)
	}
	if _, err := w.Write(plain); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	return out.Bytes()
}

// newStore returns a store that is closed when the test ends.
func newStore(t *testing.T, c Config) *Store {
	s := New(c)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// oneFile returns a store with one file in it.
func oneFile(t *testing.T, name string, data []byte) (*Store, *File) {
	s := newStore(t, Config{Tree: FS(fstest.MapFS{name: {Data: data}})})
	return s, s.FileAt(name)
}

func open(t *testing.T, s *Store, f *File) *Contents {
	t.Helper()
	c, err := s.Open(f)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func wantPlain(t *testing.T, s *Store, f *File, want []byte) {
	t.Helper()
	if got, err := s.ReadAll(f, 4<<20); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %d bytes and %v, want %d", f.Path, len(got), err, len(want))
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestContentsDecideTheCompression(t *testing.T) {
	wal := segment(t)
	for _, c := range []struct {
		name  string
		kind  codec.Kind
		plain []byte
	}{
		{seg, codec.None, wal},
		{seg + ".gz", codec.None, wal},
		{seg, codec.Gzip, wal},
		{seg + ".zst", codec.Gzip, wal},
		{seg, codec.Brotli, wal},
		{"00000002.history.br", codec.Brotli, []byte(history)},
		{"00000002.history.br", codec.None, []byte(history)},
		{"00000002.history.lzma", codec.None, []byte(history)},
	} {
		stored := c.plain
		if c.kind != codec.None {
			stored = compressed(t, c.kind, c.plain)
		}
		s, f := oneFile(t, c.name, stored)
		if got := open(t, s, f); got.Codec() != c.kind || got.Compressed() != (c.kind != codec.None) {
			t.Errorf("%s in %v is taken for %v", c.name, c.kind, got.Codec())
		}
		wantPlain(t, s, f, c.plain)
	}
}

func TestRefusals(t *testing.T) {
	for text, stored := range map[string]string{"it is encrypted (age)": "age-encryption.org/v1\n", "lzop -d": "\x89LZO\x00\r\n\x1a\n"} {
		s, f := oneFile(t, seg, []byte(stored))
		_, err := s.Open(f)
		wantError(t, err, text)
		_, _, err = s.ReadStream("pipe", strings.NewReader(stored))
		wantError(t, err, text)
	}
	s, f := oneFile(t, "00000002.history", make([]byte, 1<<20+1))
	_, err := s.ReadAll(f, 1<<20)
	wantError(t, err, "longer than 1 MB")
	_, err = s.WithMethod(readpath.Mmap).Open(f)
	if wantError(t, err, "mmap"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v does not match ErrUnsupported", err)
	}
}

func TestAssumePlain(t *testing.T) {
	stored := compressed(t, codec.Gzip, segment(t))
	s := newStore(t, Config{Tree: FS(fstest.MapFS{seg: {Data: stored}}), AssumePlain: true})
	wantPlain(t, s, s.FileAt(seg), stored)
}

func TestOrdinarySegmentOpensWithoutARead(t *testing.T) {
	s, f := oneFile(t, seg, segment(t))
	var reads []int
	timed := s.WithOnRead(func(r Read) { reads = append(reads, r.Bytes) })
	open(t, s, f)
	open(t, timed.WithSegmentSize(segmentSize), f)
	if reads != nil {
		t.Errorf("reads of %v bytes were reported", reads)
	}
	if open(t, timed, f); !slices.Equal(reads, []int{storedHeadSize}) {
		t.Errorf("with no segment size, reads of %v bytes", reads)
	}
}

// noReadAt has files that can be read only from their start.
type noReadAt struct{ fs.FS }

func (n noReadAt) Open(name string) (fs.File, error) {
	f, err := n.FS.Open(name)
	return struct{ fs.File }{f}, err
}

func TestReadAtGoesBackAndForth(t *testing.T) {
	wal := segment(t)
	files := fstest.MapFS{seg: {Data: wal}, seg + ".gz": {Data: compressed(t, codec.Gzip, wal)}}
	s := newStore(t, Config{Tree: FS(noReadAt{files})})
	for name := range files {
		c, p := open(t, s, s.FileAt(name)), make([]byte, 1000)
		for _, off := range []int{90_000, 7, segmentSize - 10, 8192} {
			want := wal[off:min(off+len(p), len(wal))]
			if n, err := c.ReadAt(p, int64(off)); !bytes.Equal(p[:n], want) || (err == io.EOF) != (n < len(p)) {
				t.Errorf("%s at %d: %d bytes, %v", name, off, n, err)
			}
		}
	}
}

func TestMeasure(t *testing.T) {
	wal := segment(t)
	packed, sum := compressed(t, codec.Gzip, wal), fmt.Sprintf("%x", sha1.Sum(wal))
	for name, stored := range map[string][]byte{"plain": wal, "gzip": packed} {
		s, f := oneFile(t, name, stored)
		if got := open(t, s, f).Measure(segmentSize); got != (Measurement{Size: segmentSize}) {
			t.Errorf("%s, with no hash: %+v", name, got)
		}
		// Earlier reads, in whatever order, must not change the checksum.
		c := open(t, s, f)
		c.HashWith(sha1.New())
		for _, off := range []int64{50_000, 100} {
			if _, err := c.ReadAt(make([]byte, 10), off); err != nil {
				t.Fatal(err)
			}
		}
		if got := c.Measure(segmentSize); got != (Measurement{Size: segmentSize, Sum: sum}) {
			t.Errorf("%s: %+v, want the sum %s", name, got, sum)
		}
	}

	s, f := oneFile(t, seg, packed)
	c := open(t, s, f)
	if got := c.Measure(1000); got != (Measurement{Size: 1001}) {
		t.Errorf("past the limit: %+v", got)
	}
	if inflated, ended := c.Progress(); inflated != 1001 || ended {
		t.Errorf("progress is %d, %t", inflated, ended)
	}
	if c.ClaimedSize() != segmentSize || !c.InflatesPast(segmentSize-1) || c.InflatesPast(segmentSize) {
		t.Errorf("the size is not taken to be exactly a segment's; %d is claimed", c.ClaimedSize())
	}
	s, f = oneFile(t, seg, packed[:len(packed)-4])
	if got := open(t, s, f).Measure(segmentSize); !errors.Is(got.Err, codec.ErrUnfinished) || !IsEnd(got.Err) {
		t.Errorf("without its trailer: %+v", got)
	}
}

type member struct {
	name string
	data []byte
}

func tarOf(t *testing.T, members ...member) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		err := w.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.data))})
		if _, written := w.Write(m.data); errors.Join(err, written, w.Flush()) != nil {
			t.Fatal("cannot write ", m.name)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTarYieldsOnlyItsWAL(t *testing.T) {
	wal := segment(t)
	plain := tarOf(t,
		member{"base/1/1259", bytes.Repeat([]byte("row "), 3000)},
		member{"pg_wal/" + seg + ".gz", compressed(t, codec.Gzip, wal)},
		member{"pg_wal/archive_status/" + seg + ".done", nil},
		member{"../00000002.history", []byte(history)},
		member{"renamed", wal})
	want := []member{{"b/pg_wal/" + seg + ".gz", wal}, {"b/00000002.history", []byte(history)}, {"b/renamed", wal}}
	check := func(s *Store, got *Tar, err error, storedIn string) {
		t.Helper()
		if err != nil || got.Rest != nil || len(got.Members) != len(want) {
			t.Fatalf("got %+v, %v", got, err)
		}
		for i, f := range got.Members {
			if f.Path != want[i].name || f.StoredIn() != storedIn || f.InTree() {
				t.Errorf("%s is in %q; want %s in %q", f.Path, f.StoredIn(), want[i].name, storedIn)
			}
			wantPlain(t, s, f, want[i].data)
		}
	}
	for storedIn, stored := range map[string][]byte{"b": plain, "": compressed(t, codec.Gzip, plain)} {
		s, f := oneFile(t, "b", stored)
		got, err := s.ReadTar(f)
		if check(s, got, err, storedIn); storedIn != "" && s.temp.file != nil {
			t.Error("an uncompressed tar was copied")
		}
		_, got, err = s.ReadStream("b", iotest.HalfReader(bytes.NewReader(stored)))
		check(s, got, err, "")
	}
}

func TestBrokenTar(t *testing.T) {
	wal := segment(t)
	whole := tarOf(t, member{"backup_label", make([]byte, 2000)}, member{seg, wal})
	s, f := oneFile(t, "base.tar", whole[:len(whole)/2])
	got, err := s.ReadTar(f)
	if err != nil || len(got.Members) != 1 || got.Rest == nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	const headers = 512 + 2048 + 512
	wantPlain(t, s, got.Members[0], wal[:len(whole)/2-headers])
	_, err = s.Open(got.Rest)
	wantError(t, err, "the tar cannot be read to its end: it is cut short")

	s, f = oneFile(t, "base.tar", whole[:1000])
	_, err = s.ReadTar(f)
	wantError(t, err, "base.tar: the tar cannot be read to its end")

	// All the members are there, and only the compressor's checksum is wrong.
	packed := compressed(t, codec.Gzip, whole)
	packed[len(packed)-6] ^= 1
	if _, got, err = s.ReadStream("pipe", bytes.NewReader(packed)); err != nil || got.Rest == nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	wantError(t, got.Rest.Err(), "gzip stream is corrupt")
}

func TestTemporaryCopies(t *testing.T) {
	dir, wal := t.TempDir(), segment(t)
	t.Setenv("TMPDIR", dir)
	s := newStore(t, Config{Tree: OS()})
	streamed, _, err := s.ReadStream("pipe", bytes.NewReader(compressed(t, codec.Gzip, wal)))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := s.PlainCopy(streamed, segmentSize)
	if err != nil {
		t.Fatal(err)
	}
	if !open(t, s, streamed).Compressed() || open(t, s, plain).Compressed() || plain.Path != "pipe" {
		t.Errorf("the stream must be kept as it came, and %q must be its plain copy", plain.Path)
	}
	wantPlain(t, s, streamed, wal)
	wantPlain(t, s, plain, wal)
	if runtime.GOOS == "linux" {
		wantPlain(t, s.WithMethod(readpath.Mmap), plain, wal)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a signal would leave %v behind", left)
	}

	_, _, err = s.ReadStream("pipe", io.MultiReader(bytes.NewReader(wal), iotest.ErrReader(iotest.ErrTimeout)))
	wantError(t, err, "pipe: timeout")
}

func TestInFileNamesTheFileOnce(t *testing.T) {
	denied := &fs.PathError{Op: "open", Path: "a", Err: fs.ErrPermission}
	for path, want := range map[string]string{"a": "open a: permission denied", "a/b": "a/b: open a: permission denied"} {
		if err := InFile(path, denied); err.Error() != want || !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
