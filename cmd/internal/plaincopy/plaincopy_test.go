package plaincopy

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func open(t *testing.T, path string) *reader.Archive {
	t.Helper()
	a, err := reader.Open(path, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

// ownTemp makes a new directory the temporary one, and returns a count of its entries.
func ownTemp(t *testing.T) func() int {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	return func() int {
		entries, _ := os.ReadDir(dir)
		return len(entries)
	}
}

func count(t *testing.T, a *reader.Archive) (n int) {
	t.Helper()
	for _, err := range a.Records(reader.Range{}) {
		if err != nil {
			t.Fatal(err)
		}
		n++
	}
	return n
}

func TestPlainFilesAreUsedWhereTheyAre(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.SplitHeader)
	dir := wal.Dir(t)
	a := open(t, dir)
	start, end := a.Bounds()
	files, err := Plain(t.Context(), a, start, end, true)
	if err != nil || files.Dir != "" || len(files.Paths) != len(wal.Segments) || files.Close() != nil {
		t.Fatalf("got %+v, %v", files, err)
	}
	if data, _ := os.ReadFile(files.Paths[0]); filepath.Dir(files.Paths[0]) != dir || !bytes.Equal(data, wal.FS[wal.Segments[0]].Data) {
		t.Errorf("%s is not the input's file, intact", files.Paths[0])
	}
	if _, err := Plain(t.Context(), a, start-1, end, false); !errors.Is(err, ErrMissing) {
		t.Errorf("before the first file: got %v", err)
	}
}

func TestOtherFormsAreCopiedAndRemoved(t *testing.T) {
	for _, name := range []string{"promotion-18", "pgbackrest-15", "receivewal-gzip-live-18", "basebackup-18"} {
		a := open(t, filepath.Join("../../../testdata", name))
		left := ownTemp(t)
		start, end := a.Bounds()
		files, err := Plain(t.Context(), a, start, end, false)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := count(t, files.Archive), count(t, a); got != want || files.Dir == "" {
			t.Errorf("%s: %d records in %q, want %d", name, got, files.Dir, want)
		}
		if err := files.Close(); err != nil || left() != 0 {
			t.Errorf("%s: Close left %d entries: %v", name, left(), err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Plain(ctx, a, start, end, false); !errors.Is(err, context.Canceled) || left() != 0 {
			t.Errorf("%s: cancelling left %d entries: %v", name, left(), err)
		}
	}
}
