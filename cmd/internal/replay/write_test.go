package replay

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// recorder keeps what is written between syncs.
type recorder struct {
	offsets []int64
	pending []byte
	synced  [][]byte
}

func (r *recorder) write(p []byte, offset int64) error {
	r.offsets, r.pending = append(r.offsets, offset), append(r.pending, p...)
	return nil
}

func (r *recorder) sync() error {
	r.synced, r.pending = append(r.synced, r.pending), nil
	return nil
}

func (*recorder) Close() error { return nil }

func TestFlushesWriteTheWALAndWrapAround(t *testing.T) {
	const page = xlog.DefaultPageSize
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Load{Workload: xloggen.Messages, Duration: 100 * time.Millisecond}.Run)
	a, err := reader.Open(wal.Dir(t), reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	source := newFiles(a, reader.Pread, true)
	defer source.close()

	origin, _ := a.Bounds()
	var writes []ring.Write
	for _, pages := range [][2]int64{{0, 1}, {0, 3}, {2, 2}, {3, 2}, {4, 9}, {12, 1}} {
		writes = append(writes, ring.Write{LSN: origin + xlog.LSN(pages[0]*page), Length: pages[1] * page})
	}
	file := &recorder{}
	trial := &writeTrial{file: file, base: origin}
	if err := trial.flushAll(t.Context(), writes, source, make([]byte, 4*page)); err != nil {
		t.Fatal(err)
	}
	if want := []int64{0, 0, 2 * page, 0, 0, 0, 0, 0}; !slices.Equal(file.offsets, want) || len(file.synced) != len(writes) {
		t.Fatalf("%d syncs after writes at %v, want %d after %v", len(file.synced), file.offsets, len(writes), want)
	}
	for i, w := range writes {
		if !bytes.Equal(file.synced[i], wal.FS[wal.Segments[0]].Data[w.LSN-origin:][:w.Length]) {
			t.Errorf("%+v wrote other bytes than the WAL's", w)
		}
	}
}

func TestLatencyPercentiles(t *testing.T) {
	var trial writeTrial
	for n := range time.Duration(200) {
		trial.latencies = append(trial.latencies, (200-n)*time.Microsecond)
	}
	if got := trial.timing(); got.Latency != (Latency{100, 198, 200}) || got.Seconds != 0.0201 {
		t.Errorf("got %+v", got)
	}
}
