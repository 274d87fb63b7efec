package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/waldump"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// walsiftMode is walsift dump: any input, the true cause of each fault, and the
// ordinary end of WAL as a note.
type walsiftMode struct {
	// pg_waldump reads on through a segment whose system identifier differs, so
	// dump does too, and reports it afterwards.
	mu            sync.Mutex
	otherClusters map[xlog.LSN]*reader.Error

	awaited string // the missing segment that --follow last told of
}

func (m *walsiftMode) open(d *dump) error {
	method, err := cmdline.Value(d.c, "read", reader.ParseMethod)
	if err != nil {
		return err
	}
	m.otherClusters = map[xlog.LSN]*reader.Error{}
	d.input, err = openInputWith(d.c, reader.Options{Method: method, WholePages: true, OnOtherCluster: func(e *reader.Error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.otherClusters[e.LSN] = e
	}})
	if err != nil {
		return err
	}
	if d.c.Bool("follow") && d.scan.Range.End == 0 && d.c.NArg() > 0 {
		// There is no more to wait for at the end of the last file named.
		if info, err := statPath(d.c, d.c.Args().First()); err != nil || !info.IsDir() {
			_, d.scan.Range.End = d.archive.Bounds()
		}
	}
	d.scan.OnWait = func(e *reader.Error) error {
		if d.progress.stop(); e.Cause == reader.Gap && e.File != m.awaited {
			m.awaited = e.File
			note(d.c, "waiting for segment %s, which is missing though later ones are there", e.File)
		}
		return nil
	}
	return nil
}

func (*walsiftMode) keepsTotals(d *dump, _ reader.Summary, _ error) bool {
	return d.archive.Err() == nil
}

func (m *walsiftMode) conclude(d *dump, summary reader.Summary, err error) error {
	d.progress.stop()
	f := d.archive.Format()
	for _, start := range slices.Sorted(maps.Keys(m.otherClusters)) {
		// Workers may have looked at segments that were not printed from.
		if e := m.otherClusters[start]; start < summary.End && f.SegmentEnd(start) > summary.First && d.status == statusOK {
			d.report(fmt.Errorf("%s: %w", e.File, e.Err))
		}
	}
	readNothing := err == nil && summary.Records == 0 && d.scan.Range.Start == 0
	if e := summary.Ending; readNothing && e != nil && e.Cause == reader.Recycled {
		return withStatus(statusDamage, fmt.Errorf("%s: the file is recycled, and holds none of the WAL that its name says: %w", e.File, e.Err))
	}
	if d.c.Bool("quiet") && !suspicious(summary.Ending) {
		summary.Ending = nil
	}
	if bad, ok := errors.AsType[*waldump.PageError](err); ok {
		return withStatus(statusDamage, fmt.Errorf("%s: %w: %w", d.fileAt(bad.LSN), bad, bad.Err))
	}
	return d.finish(d.c, summary, err)
}
