// Package capture records a stretch of a running server's life: the WAL that it
// wrote, and its own counts of the flushes and reads of that WAL. It is the only
// package that connects to a server.
//
// All that it changes there is one temporary replication slot, which keeps the WAL
// until it has been copied. The server drops such a slot when its connection ends,
// so not even a killed client leaves one behind. The server also drops it at any SQL
// error, so no failed query is ever tried again.
package capture

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/fixture"
	"github.com/walsift/walsift/cmd/internal/outfile"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Options say what to capture, and where to put it.
type Options struct {
	ConnInfo string // as for psql -d; libpq's environment and files fill in the rest
	For      time.Duration
	Out      string // a new or empty directory
	Scrub    bool

	// OnWait and OnCopy are told how far the two long steps have come.
	OnWait, OnCopy func(done, total int64)
}

// Report says what was captured.
type Report struct {
	capturefile.Capture
	Slice fixture.SliceReport
}

// copyBlock is the WAL that one query fetches.
const copyBlock = 1 << 20

// Run makes a capture. If it fails, it leaves no files.
func Run(ctx context.Context, o Options) (*Report, error) {
	config, err := parseConnInfo(o.ConnInfo)
	if err != nil {
		return nil, err
	}
	dir, err := createDir(o.Out)
	if err != nil {
		return nil, err
	}
	defer dir.Discard()
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.close()

	first, last, err := s.watch(o.For, o.OnWait)
	if err != nil {
		return nil, err
	}
	if last.flushed == first.flushed {
		return nil, fmt.Errorf("the server flushed no WAL in %v, so there is nothing to replay: capture it while it is at work", o.For)
	}
	r := &Report{Capture: compare(first, last, o)}
	r.ServerVersion, r.ServerVersionNum = s.version, s.versionNum
	if r.Slice, err = copyWAL(s, first, last.flushed, dir, o); err != nil {
		return nil, fmt.Errorf("copying the WAL from %v to %v: %w", first.flushed, last.flushed, err)
	}
	r.Start, r.End = r.Slice.Start, r.Slice.End

	var text bytes.Buffer
	if err := capturefile.Write(&text, r.Capture); err != nil {
		return nil, err
	}
	if err := cmp.Or(dir.WriteFile(capturefile.Name, text.Bytes()), context.Cause(ctx)); err != nil {
		return nil, err
	}
	return r, dir.Commit()
}

// createDir also tries the directory out, so that a long wait does not end in "permission denied".
func createDir(path string) (*outfile.Dir, error) {
	dir, err := fixture.CreateSliceDir(path)
	if err != nil {
		return nil, err
	}
	trial, err := outfile.Create(filepath.Join(path, capturefile.Name))
	if err != nil {
		dir.Discard()
		return nil, err
	}
	trial.Discard()
	return dir, nil
}

// watch holds the WAL, and takes a sample before and after a wait.
func (s *session) watch(d time.Duration, onProgress func(done, total int64)) (first, last *sample, err error) {
	if err := s.checkServer(); err != nil {
		return nil, nil, err
	}
	if err := s.holdWAL(); err != nil {
		return nil, nil, err
	}
	if first, err = s.sample(); err != nil {
		return nil, nil, err
	}
	if err := s.wait(d, onProgress); err != nil {
		return nil, nil, err
	}
	last, err = s.sample()
	return first, last, err
}

// copyWAL writes the records from a sample's flush position to end. They pass
// through no other file, so with Scrub no row data reaches the disk.
func copyWAL(s *session, from *sample, end xlog.LSN, dir *outfile.Dir, o Options) (fixture.SliceReport, error) {
	start := from.flushed
	files := &walDir{
		session: s, timeline: from.timeline, start: start, end: end,
		format: xlog.Format{SegmentSize: int(from.settings.WALSegmentSize), PageSize: int(from.settings.WALBlockSize)},
	}
	if err := files.format.Validate(); err != nil {
		return fixture.SliceReport{}, err
	}
	// The reader takes a failed query for a bad file, so the query's own error comes first.
	a, err := reader.OpenFS(files, reader.Options{BlockSize: copyBlock, Timeline: from.timeline, OneTimeline: true})
	if err != nil {
		return fixture.SliceReport{}, cmp.Or(files.err, err)
	}
	defer a.Close()
	report, err := fixture.SliceInto(s.ctx, a, dir, fixture.SliceOptions{
		Range: reader.Range{Start: start, End: end}, Scrub: o.Scrub,
		OnProgress: func(at xlog.LSN) { o.OnCopy(int64(at-start), int64(end-start)) },
	})
	return report, cmp.Or(files.err, err)
}
