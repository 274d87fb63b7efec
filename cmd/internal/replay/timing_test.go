package replay

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// Each request is served as in a timed run, and compared with the generator's
// own bytes. The real ring must also lack what the model says it lacks.
func TestEachByteFromTheRingEqualsTheFiles(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Load{Workload: xloggen.Messages, TPS: 4000, Duration: 1200 * time.Millisecond}.Run,
		xloggen.SplitHeader, func(g *xloggen.Generator) { g.Checkpoint() }, xloggen.Commits(200))
	var truth []byte
	for _, name := range wal.Segments {
		truth = append(truth, wal.FS[name].Data...)
	}
	a, err := reader.Open(wal.Dir(t), reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	origin, _ := a.Bounds()
	trace := ring.NewTrace(wal.Format, 0)
	for _, r := range wal.Records {
		trace.Add(r)
	}

	readers := []ring.Reader{
		{Kind: ring.Physical, PauseAt: 300 * time.Millisecond, PauseFor: 400 * time.Millisecond},
		{Kind: ring.Logical},
		{Kind: ring.Local, Scans: 400},
		{Kind: ring.Summarizer},
		{Kind: ring.Logical, Workers: 3, Tables: 20, CopyTime: 50 * time.Millisecond},
		{Kind: ring.Logical, Workers: 3, Tables: 20, CopyTime: 50 * time.Millisecond, ReuseSlots: true},
		{Kind: ring.SQL, ScanInterval: 50 * time.Millisecond},
	}
	for _, server := range []ring.Server{
		{WALBuffers: 16 << 20},
		{WALBuffers: 40 << 10}, // five pages, which divide no segment
		{WALBuffers: 512 << 10, NoSweep: true},
		{WALBuffers: 1 << 20, NonVolatile: true},
		{WALBuffers: 64 << 20, NonVolatile: true, Archiving: true},
	} {
		server.WriterDelay, server.WriterFlushAfter, server.FlushLatency = 100*time.Millisecond, 1<<20, time.Millisecond
		result, err := trace.Simulate(t.Context(), server, readers...)
		if err != nil {
			t.Fatal(err)
		}
		var misses int
		for i := range readers {
			t.Run(fmt.Sprint(server.WALBuffers, "/", i), func(t *testing.T) {
				source, f := newFiles(a, reader.Pread, true), newFiles(a, reader.Mmap, false)
				defer source.close()
				defer f.close()
				b, err := newBuffer(wal.Format, source, server.WALBuffers, int64(result.End-origin), server.NonVolatile)
				if err != nil {
					t.Fatal(err)
				}
				defer b.Close()

				var hits int
				for q := range result.Requests(i) {
					if err := b.write(q); err != nil {
						t.Fatal(err)
					}
					got := make([]byte, q.Length)
					first := readers[i].Kind == ring.Physical && q.LSN == result.Start
					if b.read(got, q.LSN) != q.Hit && !first {
						t.Fatalf("the real ring disagrees with %+v", q)
					}
					clear(got)
					if err := serve(got, q, f, b); err != nil || !bytes.Equal(got, truth[q.LSN-origin:][:q.Length]) {
						t.Fatalf("%+v got other bytes than the file's (%v)", q, err)
					}
					if q.Hit {
						hits++
					} else {
						misses++
					}
				}
				if hits == 0 {
					t.Error("nothing came from the ring")
				}
			})
		}
		if misses == 0 {
			t.Errorf("%+v: nothing came from a file", server)
		}
	}
}

func TestTimedRunsReadFilesOnlyForMisses(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(100))
	var reads int
	a, err := reader.Open(wal.Dir(t), reader.Options{OnRead: func(r reader.Read) {
		if r.Bytes == 104 { // no read of the writer's, or of opening a file, has this length
			reads++
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	start, end := a.Bounds()
	requests := func(yield func(ring.Request) bool) {
		for i := range 10 {
			yield(ring.Request{LSN: start + xlog.LSN(i)*1000, Length: 104, Hit: i >= 3, Inserted: start + 16384, Swept: start})
		}
	}
	r := &rig{archive: a, start: start, end: end, data: make([]byte, 104)}
	if _, err := r.run(t.Context(), requests, reader.Seek, nil); err != nil || reads != 10 {
		t.Errorf("%d reads without the ring, want 10: %v", reads, err)
	}
	reads = 0
	if _, err := r.runWithRing(t.Context(), requests, reader.Seek, 1<<20); err != nil || reads != 3 {
		t.Errorf("%d reads with the ring, want 3: %v", reads, err)
	}
}
