package reader_test

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// aheadWAL writes four segments, the first ended by a switch, and returns their paths.
func aheadWAL(t *testing.T) (dir string, files []string) {
	t.Helper()
	dir = xlogtest.New(t, xloggen.Options{}, xloggen.Commits(2000), func(g *xloggen.Generator) {
		g.Switch()
		for range 50 {
			g.Message(50_000)
		}
	}).Dir(t)
	files, err := filepath.Glob(filepath.Join(dir, "0*"))
	if err != nil || len(files) != 4 {
		t.Fatalf("got %v, %v", files, err)
	}
	return dir, files
}

func openAhead(t *testing.T, dir string, o reader.Options) *reader.Archive {
	t.Helper()
	a, err := reader.Open(dir, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func TestDepthChangesNoResult(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"sound":   func(string) error { return nil },
		"missing": os.Remove,
		"short":   func(path string) error { return os.Truncate(path, 300_001) },
	} {
		dir, files := aheadWAL(t)
		if err := spoil(files[2]); err != nil {
			t.Fatal(err)
		}
		for _, in := range []reader.Range{{}, {Start: 0x1002000, End: 0x1245678}, {Before: 0x1123456}} {
			digest := func(o reader.Options) string {
				n, sum := 0, crc32.NewIEEE()
				for r, err := range openAhead(t, dir, o).Records(in) {
					if err != nil {
						return fmt.Sprint(n, sum.Sum32(), err)
					}
					n++
					sum.Write(r.Raw)
				}
				return fmt.Sprint(n, sum.Sum32())
			}
			want := digest(reader.Options{})
			for _, o := range []reader.Options{
				{Method: reader.Pread, Depth: 2, BlockSize: 8 << 10},
				{Method: reader.Seek, Depth: 5, BlockSize: 24 << 10},
				{Method: reader.Mmap, Depth: 16},
				{Method: reader.Uring},
				{Method: reader.Uring, Depth: 32, BlockSize: 8 << 10},
				{Method: reader.Uring, Depth: 3, BlockSize: 96 << 10, NoReadahead: true},
				{Method: reader.UringDirect, Depth: 9, BlockSize: 24 << 10},
			} {
				if a, err := reader.Open(files[0], o); errors.Is(err, errors.ErrUnsupported) {
					t.Logf("%v is not tested: %v", o.Method, err)
					continue
				} else if err == nil {
					_ = a.Close()
				}
				if got := digest(o); got != want {
					t.Errorf("%s, %+v, %v at depth %d: got %s, want %s", name, in, o.Method, o.Depth, got, want)
				}
			}
		}
	}
}

func TestDepthIsReadsInFlight(t *testing.T) {
	const depth = 3 // with a block to a segment, so in three files at once
	dir, _ := aheadWAL(t)
	var begun atomic.Bool
	var inFlight, most atomic.Int32
	full := make(chan struct{})
	a := openAhead(t, dir, reader.Options{Depth: depth, BlockSize: 1 << 20, OnRead: func(reader.Read) {
		if !begun.Load() {
			return
		}
		n := inFlight.Add(1)
		defer inFlight.Add(-1)
		if n >= depth && most.Swap(n) == 0 {
			close(full)
		}
		select {
		case <-full:
		case <-time.After(10 * time.Second):
		}
	}})
	begun.Store(true)
	for _, err := range a.Chunks(0, 0) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if most.Load() != depth {
		t.Errorf("%d reads were in flight, want %d", most.Load(), depth)
	}
}

func TestChunks(t *testing.T) {
	dir, files := aheadWAL(t)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data...)
	}
	expect := func(start, end xlog.LSN, want []byte, wantCause reader.Cause) {
		t.Helper()
		for _, depth := range []int{1, 4} {
			var got []byte
			var cause reader.Cause
			for chunk, err := range openAhead(t, dir, reader.Options{Depth: depth, BlockSize: 96 << 10}).Chunks(start, end) {
				if e, ok := errors.AsType[*reader.Error](err); ok {
					cause = e.Cause
				}
				got = append(got, chunk...)
			}
			if !bytes.Equal(got, want) || cause != wantCause {
				t.Errorf("%v to %v at depth %d: got %d bytes, cause %v; want %d, %v", start, end, depth, len(got), cause, len(want), wantCause)
			}
		}
	}
	expect(0, 0, all, 0)
	expect(0x1002028, 0x1104001, all[0x2000:0x106000], 0)
	expect(0, 0x1500000, all, reader.EndOfWAL)
	if err := os.Truncate(files[3], 20_000); err != nil {
		t.Fatal(err)
	}
	expect(0, 0, all[:3<<20+20_000], 0)
	if err := os.Truncate(files[1], 20_000); err != nil {
		t.Fatal(err)
	}
	expect(0, 0, all[:1<<20+20_000], reader.Damage)
	if err := os.Remove(files[1]); err != nil {
		t.Fatal(err)
	}
	expect(0, 0x1500000, all[:1<<20], reader.Gap)
}
