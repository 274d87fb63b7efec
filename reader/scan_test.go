package reader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// startBatch notes where records start. It claims to be large, so that a task
// has several parts.
type startBatch struct {
	starts []xlog.LSN
	refuse xlog.LSN
}

var errRefused = errors.New("refused")

func (b *startBatch) Size() int { return len(b.starts) * batchSize / 7 }
func (b *startBatch) Reset()    { b.starts = b.starts[:0] }

func (b *startBatch) Add(r *xlog.Record) error {
	if r.LSN == b.refuse {
		return errRefused
	}
	b.starts = append(b.starts, r.LSN)
	return nil
}

func scanAll(ctx context.Context, a *Archive, o ScanOptions, refuse xlog.LSN) (starts []xlog.LSN, summary Summary, err error) {
	summary, err = Scan(ctx, a, o, func() *startBatch { return &startBatch{refuse: refuse} }, func(b *startBatch) error {
		starts = append(starts, b.starts...)
		return nil
	})
	return starts, summary, err
}

// checkScan compares Scan with a single Reader.
func checkScan(t testing.TB, a *Archive, o ScanOptions, skip bool) (faulty bool) {
	t.Helper()
	want, wantFaults, wantEnding := readAll(t, a, o.Range, skip)
	if o.Filter.Func != nil {
		want = slices.DeleteFunc(want, func(at xlog.LSN) bool { return !o.Filter.Func(&xlog.Record{LSN: at}) })
	}
	if o.Limit > 0 && o.Limit <= int64(len(want)) {
		want, wantEnding = want[:o.Limit], nil
		wantFaults = slices.DeleteFunc(wantFaults, func(e *Error) bool { return e.LSN > want[len(want)-1] })
	}
	var faults []*Error
	if skip {
		o.OnError = func(e *Error) error { faults = append(faults, e); return nil }
	}
	got, summary, err := scanAll(context.Background(), a, o, 0)
	if e, ok := errors.AsType[*Error](err); ok {
		faults = append(faults, e)
	} else if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%+v: Scan gave %d records, Reader %d", o, len(got), len(want))
	}
	words := func(faults []*Error, ending *Error) (text string) {
		for _, e := range append(faults, ending) {
			if e != nil {
				text += fmt.Sprintln(e, e.Cause, e.Last, e.LastEnd, e.Err)
			}
		}
		return text
	}
	if got, want := words(faults, summary.Ending), words(wantFaults, wantEnding); got != want {
		t.Fatalf("%+v: Scan met\n%sReader met\n%s", o, got, want)
	}

	faults = nil
	counted, tallied, countErr := countAll(a, o)
	if e, ok := errors.AsType[*Error](countErr); ok {
		faults = append(faults, e)
	}
	if got, want := words(faults, tallied.Ending), words(wantFaults, wantEnding); got != want {
		t.Fatalf("%+v: a scan with a tally met\n%sReader met\n%s", o, got, want)
	}
	if summary.Ending, tallied.Ending = nil, nil; counted != int64(len(want)) || tallied != summary {
		t.Fatalf("%+v: a scan with a tally gave %d records and %+v, one without %d and %+v", o, counted, tallied, len(want), summary)
	}
	return len(faults) > 0
}

type tallyBatch struct {
	tally  xlog.Tally
	others int64
}

func (b *tallyBatch) Tally() *xlog.Tally     { return &b.tally }
func (b *tallyBatch) Add(*xlog.Record) error { b.others++; return nil }
func (b *tallyBatch) Size() int              { return int(b.others) * batchSize / 7 }
func (b *tallyBatch) Reset()                 { *b = tallyBatch{} }

func countAll(a *Archive, o ScanOptions) (n int64, summary Summary, err error) {
	summary, err = Scan(context.Background(), a, o, func() *tallyBatch { return new(tallyBatch) }, func(b *tallyBatch) error {
		n += b.others
		for i := range b.tally.Types {
			for _, sums := range b.tally.Types[i] {
				n += sums.Records
			}
		}
		return nil
	})
	return n, summary, err
}

// mutate damages one file in a copy of the set, favouring the bytes that a
// worker's guess rests on.
func mutate(random *rand.Rand, wal *xlogtest.WAL) {
	f, record := wal.Format, wal.Records[random.IntN(len(wal.Records))]
	name := wal.Segments[(f.SegmentStart(record.LSN)-f.SegmentStart(wal.Records[0].LSN))/xlog.LSN(f.SegmentSize)]
	file := wal.FS[name]
	if file == nil || len(file.Data) < f.SegmentSize {
		return
	}
	data := slices.Clone(file.Data)
	at := int(record.LSN - f.SegmentStart(record.LSN))
	page := min(at&^(pageSize-1)+random.IntN(2)*pageSize, len(data)-pageSize)
	switch bit := byte(1) << random.IntN(8); random.IntN(12) {
	case 0, 1, 2, 3:
		data[page+random.IntN(20)] ^= bit
	case 4, 5:
		data[min(at+random.IntN(40), len(data)-1)] ^= bit
	case 6:
		data[page+2] ^= []byte{1, 8}[random.IntN(2)] // continuation, or overwritten one
	case 7:
		clear(data[page+16 : page+20])
	case 8:
		clear(data[page : page+pageSize])
	case 9:
		data = data[:at+random.IntN(8)]
	case 10:
		if end := at + len(record.Raw); end <= at&^(pageSize-1)+pageSize {
			data[at+8] ^= 8 // the back link, under a good CRC
			xlog.Seal(data[at:end])
		}
	case 11:
		delete(wal.FS, name)
		return
	}
	wal.FS[name] = &fstest.MapFile{Data: data}
}

func TestScanEqualsReader(t *testing.T) {
	sound := awkwardWAL(t)
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	faulty, rounds := 0, 300
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 1))
		wal := *sound
		wal.FS = maps.Clone(sound.FS)
		for range random.IntN(4) {
			mutate(random, &wal)
		}
		if name := wal.Segments[random.IntN(len(wal.Segments))]; seed%5 == 0 && wal.FS[name] != nil {
			wal.FS[name+".zst"] = &fstest.MapFile{Data: packer.EncodeAll(wal.FS[name].Data, nil)}
			delete(wal.FS, name)
		}
		o := ScanOptions{Workers: 1 + random.IntN(5), taskSize: pageSize << []int{0, 0, 2, 7}[random.IntN(4)]}
		near := func() xlog.LSN { return wal.Records[random.IntN(len(wal.Records))].LSN + xlog.LSN(random.IntN(3)*20) }
		switch from, to := near(), near(); random.IntN(6) {
		case 0:
			o.Range = Range{Start: min(from, to), End: max(from, to)}
		case 1:
			o.Range = Range{Start: min(from, to), Before: max(from, to)}
		case 2:
			o.Limit = 1 + random.Int64N(int64(len(wal.Records)/3))
			o.Filter.Func = func(r *xlog.Record) bool { return r.LSN%24 == 0 }
		case 3:
			o.Limit = 1 + random.Int64N(int64(len(wal.Records)))
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if checkScan(t, openGenerated(t, &wal, Options{}), o, seed%2 == 0) {
				faulty++
			}
		})
	}
	if faulty < rounds/4 || faulty > rounds*3/4 {
		t.Errorf("%d of %d rounds met a fault: the test should have plenty of both kinds", faulty, rounds)
	}
}

func TestScanStopsAtRefusedRecord(t *testing.T) {
	wal := threeSegments(t, xloggen.Options{})
	for _, workers := range []int{1, 4} {
		got, _, err := scanAll(t.Context(), openGenerated(t, wal, Options{}), ScanOptions{Workers: workers}, wal.Records[9000].LSN)
		if !errors.Is(err, errRefused) || !slices.Equal(got, startsOf(wal.Records[:9000])) {
			t.Errorf("%d workers: %d records and %v", workers, len(got), err)
		}
	}
}

func TestScanHonoursContext(t *testing.T) {
	wal := threeSegments(t, xloggen.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := ScanOptions{Workers: 4, OnProgress: func(at xlog.LSN) {
		if at > secondSegment {
			cancel()
		}
	}}
	if _, summary, err := scanAll(ctx, openGenerated(t, wal, Options{}), o, 0); !errors.Is(err, context.Canceled) || summary.End > thirdSegment {
		t.Errorf("read to %v, with %v", summary.End, err)
	}
}

// The files grow in uneven steps, one step for each wait.
func TestFollow(t *testing.T) {
	wal := threeSegments(t, xloggen.Options{})
	for _, method := range []Method{Pread, Mmap} {
		dir, written := t.TempDir(), 0
		grow := func() {
			written += 700_008
			for i, name := range wal.Segments {
				if n := min(written-i<<20, 1<<20); n > 0 {
					data := make([]byte, 1<<20)
					copy(data, wal.FS[name].Data[:n])
					if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
		grow()
		a, err := Open(dir, Options{Method: method})
		if err != nil {
			t.Fatal(err)
		}
		o := ScanOptions{Workers: 2, Follow: true, Limit: int64(len(wal.Records)), OnWait: func(e *Error) error {
			if written > 10<<20 {
				return e
			}
			grow()
			return nil
		}}
		got, _, err := scanAll(t.Context(), a, o, 0)
		if err = errors.Join(err, a.Close()); err != nil || !slices.Equal(got, startsOf(wal.Records)) {
			t.Errorf("%v: %d of %d records, and %v", method, len(got), len(wal.Records), err)
		}
	}
}

// FuzzPages overwrites bytes anywhere in a few pages. Whatever comes of it, the
// reader must end, move only forwards, and agree with Scan.
func FuzzPages(f *testing.F) {
	wal := xlogtest.New(f, xloggen.Options{}, xloggen.Commits(30), func(g *xloggen.Generator) { g.Message(20000) }, xloggen.Commits(30))
	name := wal.Segments[0]
	sound := wal.FS[name].Data[:7*pageSize]
	f.Add(uint16(pageSize+2), []byte{8}, uint16(0), []byte{}, uint16(0))
	f.Add(uint16(2*pageSize+16), []byte{0, 0}, uint16(40), []byte{0xFF, 0xFF, 0xFF, 0xFF}, uint16(100))
	f.Add(uint16(32), []byte{0, 0, 0, 0x40, 0, 4}, uint16(3*pageSize+4), []byte{9}, uint16(20000))
	f.Fuzz(func(t *testing.T, at1 uint16, bytes1 []byte, at2 uint16, bytes2 []byte, cut uint16) {
		data := slices.Clone(sound)
		copy(data[int(at1)%len(data):], bytes1)
		copy(data[int(at2)%len(data):], bytes2)
		a, err := OpenFS(fstest.MapFS{name: {Data: data[:len(data)-int(cut)%len(data)]}}, Options{BlockSize: 2 * pageSize})
		if err != nil {
			return
		}
		defer func() { _ = a.Close() }()
		if starts, _, _ := readAll(t, a, Range{}, true); !slices.IsSorted(starts) {
			t.Fatalf("records out of order: %v", starts)
		}
		checkScan(t, a, ScanOptions{Workers: 2, taskSize: xlog.LSN(a.Format().PageSize)}, true)
	})
}
