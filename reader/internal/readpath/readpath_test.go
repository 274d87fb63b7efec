package readpath

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

var methods = map[string]Method{"pread": Pread, "seek": Seek, "mmap": Mmap, "direct": Direct, "uring": Uring, "uring-direct": UringDirect}

// sample writes a file with no zero byte in it.
func sample(t *testing.T, size int) (path string, data []byte) {
	t.Helper()
	data = make([]byte, size)
	for i := range data {
		data[i] = byte(1 + i%251)
	}
	path = filepath.Join(t.TempDir(), "sample")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, data
}

func open(t *testing.T, path string, m Method) File {
	t.Helper()
	f, err := Open(path, m)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func TestReadAt(t *testing.T) {
	for name, m := range methods {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{0, 1, 4096, 65536, 70001} {
				path, data := sample(t, size)
				f := open(t, path, m)
				if f.Size() != int64(size) {
					t.Errorf("Size = %d, want %d", f.Size(), size)
				}
				var wg sync.WaitGroup
				for seed := range uint64(4) {
					wg.Go(func() { compareReads(t, f, data, rand.New(rand.NewPCG(seed, 0))) })
				}
				wg.Wait()
			}
		})
	}
}

func compareReads(t *testing.T, f File, data []byte, r *rand.Rand) {
	buffer := Buffer(1 << 17)
	for i := range 60 {
		off, p := r.IntN(len(data)+9000), buffer[r.IntN(3):][:1+r.IntN(90000)]
		if i%2 == 0 {
			off, p = off&^4095, buffer[:len(p)&^4095+4096]
		}
		want := make([]byte, len(p))
		wantN, wantErr := bytes.NewReader(data).ReadAt(want, int64(off))
		n, err := f.ReadAt(p, int64(off))
		if !errors.Is(err, wantErr) || !bytes.Equal(p[:n], want[:wantN]) {
			t.Errorf("%d bytes at %d of %d: got %d, %v; want %d, %v", len(p), off, len(data), n, err, wantN, wantErr)
		}
	}
	if _, err := f.ReadAt(buffer, -1); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("negative offset: got %v", err)
	}
}

func TestShrinkingFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be truncated")
	}
	for name, m := range methods {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{0, 5000, 1<<17 - 1} { // the last faults on no page
				path, data := sample(t, 1<<17)
				f := open(t, path, m)
				if err := os.Truncate(path, int64(size)); err != nil {
					t.Fatal(err)
				}
				want, wantErr := data[:size], io.EOF
				if m == Mmap {
					want, wantErr = nil, errShrunk
				}
				p := Buffer(len(data))
				if n, err := f.ReadAt(p, 0); !errors.Is(err, wantErr) || !bytes.Equal(p[:n], want) {
					t.Errorf("cut to %d: got %d, %v; want %d, %v", size, n, err, len(want), wantErr)
				}
			}
		})
	}
}

func TestGrowingFile(t *testing.T) {
	for name, m := range methods {
		t.Run(name, func(t *testing.T) {
			path, data := sample(t, 5000)
			f := open(t, path, m)
			w, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
				t.Fatal("cannot append")
			}
			if m == Mmap {
				f = open(t, path, m)
			}
			p := make([]byte, len(data))
			if n, err := f.ReadAt(p, 5000); err != nil || !bytes.Equal(p, data) {
				t.Errorf("got %d, %v", n, err)
			}
		})
	}
}

func TestOpenErrors(t *testing.T) {
	dir := t.TempDir()
	for name, m := range methods {
		if _, err := Open(dir, m); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s, a directory: got %v", name, err)
		}
		_, err := Open(filepath.Join(dir, "none"), m)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s, no file: got %v", name, err)
		}
	}
}

func TestMethodNames(t *testing.T) {
	for name, m := range methods {
		if got, ok := MethodNamed(name); !ok || got != m || m.String() != name {
			t.Errorf("%s is read as %d, %t, and written as %v", name, got, ok, m)
		}
	}
	if _, ok := MethodNamed("aio"); ok || Method(9).String() != "Method(9)" {
		t.Errorf("an unknown name gives %t, and an unknown method is %v", ok, Method(9))
	}
}

func TestBuffer(t *testing.T) {
	for _, n := range []int{1, 100, 4096, 8192, 12288, 100000} {
		if b := Buffer(n); len(b) != n || misalignment(b) != 0 {
			t.Errorf("Buffer(%d) has %d bytes, %d past a boundary", n, len(b), misalignment(b))
		}
	}
}
