package reader

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// These tests run under package synctest. Its clock moves only while every goroutine
// is blocked, so they do not depend on the machine's speed, and a goroutine that is
// left behind fails the test.

// following is a loop over [Follower.Records], on a goroutine of its own.
type following struct {
	t      *testing.T
	cancel context.CancelFunc
	starts chan xlog.LSN
	errs   chan error
	ended  atomic.Bool
	got    []xlog.LSN
}

func startFollowing(t *testing.T, dir string, in Range) *following {
	a := opened(t)(Open(dir, Options{}))
	ctx, cancel := context.WithCancel(t.Context())
	f := &following{t: t, cancel: cancel, starts: make(chan xlog.LSN, 1<<16), errs: make(chan error, 10)}
	go func() {
		defer f.ended.Store(true)
		for record, err := range a.Follow(ctx).Records(in) {
			if err != nil {
				f.errs <- err
			} else {
				f.starts <- record.LSN
			}
		}
	}()
	return f
}

// want lets enough time pass for two diagnoses. It then requires that the loop has
// had just these records, and has or has not ended. It returns the loop's errors.
func (f *following) want(records []*xlog.Record, ended bool) (errs []error) {
	f.t.Helper()
	time.Sleep(firstDiagnosisAfter + nextDiagnosisAfter + time.Second)
	synctest.Wait()
	for len(f.starts) > 0 {
		f.got = append(f.got, <-f.starts)
	}
	for len(f.errs) > 0 {
		errs = append(errs, <-f.errs)
	}
	if !slices.Equal(f.got, startsOf(records)) || f.ended.Load() != ended {
		f.t.Fatalf("%d records, ended %t, errors %v; want %d, ended %t", len(f.got), f.ended.Load(), errs, len(records), ended)
	}
	return errs
}

// wantNoError is want for a loop that has met no error.
func (f *following) wantNoError(records []*xlog.Record, ended bool) {
	f.t.Helper()
	if errs := f.want(records, ended); errs != nil {
		f.t.Fatal(errs)
	}
}

// writeUpTo writes the WAL before end as a server does, in files of full size.
func writeUpTo(t *testing.T, dir string, wal *xlogtest.WAL, end xlog.LSN) {
	start := wal.Format.SegmentStart(wal.Records[0].LSN)
	for _, name := range wal.Segments {
		if start < end {
			data := make([]byte, megabyte)
			copy(data, wal.FS[name].Data[:min(end-start, megabyte)])
			writeInto(t, dir, name, data)
		}
		start += megabyte
	}
}

func TestFollowerReadsWALAsItGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wal, dir := threeSegments(t, xloggen.Options{}), t.TempDir()
		writeUpTo(t, dir, wal, wal.Records[9].End)
		f := startFollowing(t, dir, Range{})
		f.wantNoError(wal.Records[:10], false)
		for _, end := range []xlog.LSN{
			wal.Records[10].End,       // on the same page
			wal.Records[3000].LSN + 8, // later in the segment, with a record half written
			secondSegment,             // the whole segment
			thirdSegment + pageSize,   // two new segments
			noBound,
		} {
			writeUpTo(t, dir, wal, end)
			f.wantNoError(recordsWithin(wal, 0, end), false)
		}
	})
}

func TestFollowerWaitsForAGapAndTakesANewTimeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wal, fork := forked(t)
		history, _ := opened(t)(OpenFS(wal.FS, Options{})).History()
		dir, beforeSwitch := t.TempDir(), recordsWithin(wal, 0, history[1].Start)
		parent := xlog.SegmentName{Timeline: 1, High: fork.High, Number: fork.Number}.String()
		clear(wal.FS[parent].Data[history[1].Start%megabyte:]) // the old primary stopped at the switch
		for _, name := range []string{wal.Segments[0], parent} {
			writeInto(t, dir, name, wal.FS[name].Data)
		}
		f := startFollowing(t, dir, Range{})
		f.wantNoError(beforeSwitch, false)
		// The new timeline's second segment arrives before its first.
		for _, name := range []string{"00000002.history", wal.Segments[2]} {
			writeInto(t, dir, name, wal.FS[name].Data)
			f.wantNoError(beforeSwitch, false)
		}
		writeInto(t, dir, fork.String(), wal.FS[fork.String()].Data)
		f.wantNoError(wal.Records, false)
	})
}

func TestFollowerYieldsTheContextsErrorOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(5))
		f := startFollowing(t, wal.Dir(t), Range{})
		f.wantNoError(wal.Records, false)
		f.cancel()
		if errs := f.want(wal.Records, true); !slices.Equal(errs, []error{context.Canceled}) {
			t.Errorf("cancelled while waiting: got %v", errs)
		}

		// With records still to read, none is yielded after the cancellation.
		for _, after := range []int{0, 3} {
			ctx, cancel := context.WithCancel(t.Context())
			if after == 0 {
				cancel()
			}
			var errs []error
			for _, err := range openGenerated(t, wal, Options{}).Follow(ctx).Records(Range{}) {
				if errs = append(errs, err); len(errs) == after {
					cancel()
				}
			}
			if cancel(); !slices.Equal(errs, append(make([]error, after), context.Canceled)) {
				t.Errorf("cancelled after %d records: got %v", after, errs)
			}
		}
	})
}

func TestFollowerStopsAtDamageAsScanDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wal := threeSegments(t, xloggen.Options{})
		bytesAt(wal, wal.Records[100].LSN)[20] ^= 1
		// While the bad record is the last, it may be one that is still being written.
		dir := t.TempDir()
		writeUpTo(t, dir, wal, wal.Records[100].End)
		f := startFollowing(t, dir, Range{})
		f.wantNoError(wal.Records[:100], false)

		writeUpTo(t, dir, wal, noBound)
		errs := f.want(wal.Records[:100], true)
		_, _, fromScan := scanAll(t.Context(), opened(t)(Open(dir, Options{})), ScanOptions{Follow: true}, 0)
		if len(errs) != 1 || fromScan == nil || errs[0].Error() != fromScan.Error() {
			t.Fatalf("got %v; Scan returns %v", errs, fromScan)
		}
		if e, ok := errors.AsType[*Error](errs[0]); !ok || e.Cause != Damage || e.Resume != wal.Records[101].LSN {
			t.Errorf("got %#v", errs[0])
		}
	})
}

func TestFollowerWaitsForTheBoundOfItsRange(t *testing.T) {
	wal := threeSegments(t, xloggen.Options{})
	first, last := wal.Records[50], wal.Records[9000]
	for name, in := range map[string]Range{
		"End":    {Start: first.LSN, End: last.End},
		"Before": {Start: first.LSN, Before: last.LSN + 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				writeUpTo(t, dir, wal, wal.Records[99].End)
				f := startFollowing(t, dir, in)
				f.wantNoError(wal.Records[50:100], false)
				writeUpTo(t, dir, wal, last.End) // it must not wait for a record beyond the bound
				f.wantNoError(wal.Records[50:9001], true)
			})
		})
	}
}

func TestFollowerReportsOtherFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wal, dir := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(5)), filepath.Join(t.TempDir(), "pg_wal")
		if err := os.CopyFS(dir, wal.FS); err != nil {
			t.Fatal(err)
		}
		backwards := startFollowing(t, dir, Range{Start: secondSegment, End: secondSegment - 1})
		wantText(t, backwards.want(nil, true), "before its start")

		f := startFollowing(t, dir, Range{})
		f.wantNoError(wal.Records, false)
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		if errs := f.want(wal.Records, true); len(errs) != 1 || !errors.Is(errs[0], fs.ErrNotExist) {
			t.Errorf("with its directory gone: got %v", errs)
		}
	})
}

// trackingFS counts the files that are open.
type trackingFS struct {
	fs.FS
	open *atomic.Int64
}

type trackedFile struct {
	*os.File
	open *atomic.Int64
}

func (t trackingFS) Open(name string) (fs.File, error) {
	f, err := t.FS.Open(name)
	if err != nil {
		return nil, err
	}
	t.open.Add(1)
	return trackedFile{f.(*os.File), t.open}, nil
}

func (f trackedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func TestBreakingOutOfAFollowerLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int64
		files := trackingFS{os.DirFS(threeSegments(t, xloggen.Options{}).Dir(t)), &open}
		a := opened(t)(OpenFS(files, Options{Depth: 8})) // reading ahead, into the next file too
		var during int64
		for _, err := range a.Follow(t.Context()).Records(Range{}) {
			if during = open.Load(); err != nil {
				t.Error(err)
			}
			break
		}
		if during < 2 || open.Load() != 0 {
			t.Errorf("%d files were open during the loop, and %d after it", during, open.Load())
		}
	})
}
