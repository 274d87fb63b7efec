package reader_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Random ranges, blocks and depths give the same bytes by io_uring as by pread. The members
// of a tar lie at offsets that direct I/O cannot take as they are.
func TestUringReadsWhatPreadDoes(t *testing.T) {
	dir, files := aheadWAL(t)
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	tarPath := filepath.Join(t.TempDir(), "wal.tar")
	if err := errors.Join(os.Truncate(files[3], 300_001), w.AddFS(os.DirFS(dir)), w.Close()); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(tarPath, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	if a, err := reader.Open(dir, reader.Options{Method: reader.UringDirect}); errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else if err == nil {
		_ = a.Close()
	}

	random := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		path := []string{dir, tarPath}[i%2]
		start := xlog.LSN(0x1000000 + random.IntN(3<<20))
		end := start + xlog.LSN(random.IntN(2<<20))
		o := reader.Options{Depth: 1 + random.IntN(70), BlockSize: (1 + random.IntN(5)) * 8192, NoReadahead: random.IntN(4) == 0}
		read := func(m reader.Method) (all []byte, reported int64, failed bool) {
			var counted atomic.Int64
			o.Method, o.OnRead = m, func(r reader.Read) { counted.Add(int64(r.Bytes)) }
			for chunk, err := range openAhead(t, path, o).Chunks(start, end) {
				all, failed = append(all, chunk...), err != nil
			}
			return all, counted.Load(), failed
		}
		want, wantReported, wantFailed := read(reader.Pread)
		for _, m := range []reader.Method{reader.Uring, reader.UringDirect} {
			if got, reported, failed := read(m); !bytes.Equal(got, want) || reported != wantReported || failed != wantFailed {
				t.Errorf("%s from %v to %v, %+v: got %d bytes, %d reported, failure %t; want %d, %d, %t",
					path, start, end, o, len(got), reported, failed, len(want), wantReported, wantFailed)
			}
		}
	}
}
