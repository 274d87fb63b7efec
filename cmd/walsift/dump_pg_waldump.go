package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/waldump"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// pgWaldumpMode is dump through a link named pg_waldump: that program's input, its
// messages and its exit status.
type pgWaldumpMode struct {
	target *waldump.Target

	awaited xlog.LSN // where --follow misses a file
	since   time.Time
}

// lateSegment is how long pg_waldump --follow waits for the next file.
const lateSegment = 5 * time.Second

func (m *pgWaldumpMode) open(d *dump) error {
	if len(invocationOf(d.c).args) == 0 {
		return cmdline.Errorf("no arguments specified")
	}
	selected, err := selection(d.c)
	if err != nil {
		return m.fail(d, err)
	}
	method, err := cmdline.Value(d.c, "read", reader.ParseMethod)
	if err != nil {
		return err
	}
	if isBucketURL(d.c.String("path")) || isBucketURL(d.c.Args().First()) {
		return errors.New(`pg_waldump reads only files on disk: use "walsift dump" for a bucket`)
	}
	t, err := waldump.Locate(selected, d.c.String("path"), os.Getenv("PGDATA"), d.c.Args().Slice())
	if err != nil {
		return m.fail(d, err)
	}
	a, err := reader.Open(t.Dir, reader.Options{
		Method: method, Timeline: t.Timeline, Start: t.Start, OneTimeline: true,
		ExactNames: !t.IsTar(), WholePages: true, OnOtherCluster: func(*reader.Error) {},
	})
	if err != nil {
		return err
	}
	selected.Start, selected.End = t.Start, t.End
	if rmgrs := selected.Filter.Rmgrs; t.Format.Version < 15 && len(rmgrs) > 1 {
		selected.Filter.Rmgrs = rmgrs[len(rmgrs)-1:] // -r accumulates from 15
	}
	m.target, d.input = t, newInput(d.c, a, selected)
	if d.c.Bool("follow") {
		d.scan.OnWait = m.wait
		d.scan.OnError = func(e *reader.Error) error { return m.waitOnDamage(d.c.Context, e) }
	}
	return nil
}

// wait gives up where pg_waldump does: before the first record, at a short file,
// and when the next file is late.
func (m *pgWaldumpMode) wait(e *reader.Error) error {
	missing, ok := errors.AsType[*reader.MissingError](e.Err)
	switch {
	case !ok && e.Last < m.target.Start, ok && missing.Short:
		return e
	case !ok:
	case missing.LSN != m.awaited:
		m.awaited, m.since = missing.LSN, time.Now()
	case time.Since(m.since) > lateSegment:
		return e
	}
	return nil
}

// waitOnDamage never ends, since pg_waldump takes damage for WAL yet to come.
func (*pgWaldumpMode) waitOnDamage(ctx context.Context, e *reader.Error) error {
	if _, ok := errors.AsType[*xlog.FormatError](e.Err); !ok {
		return e
	}
	<-ctx.Done()
	return ctx.Err()
}

// keepsTotals loses the table where pg_waldump does: at a missing or short file,
// and up to 14 at Ctrl-C.
func (m *pgWaldumpMode) keepsTotals(d *dump, summary reader.Summary, err error) bool {
	if d.c.Err() != nil {
		return m.survivesInterrupt(d)
	}
	if err == nil && summary.Ending != nil {
		err = summary.Ending
	}
	_, invalid := errors.AsType[*xlog.FormatError](err)
	return err == nil || invalid
}

func (m *pgWaldumpMode) survivesInterrupt(d *dump) bool {
	sig, _ := errors.AsType[interruption](context.Cause(d.c.Context))
	return m.target.Format.Version >= 15 && sig.status() == statusSignal+2 // SIGINT
}

func (m *pgWaldumpMode) conclude(d *dump, summary reader.Summary, err error) error {
	if d.c.Err() != nil && m.survivesInterrupt(d) {
		return exitStatus(statusOK)
	}
	if err == nil && summary.Ending != nil {
		err = summary.Ending
	}
	if stop, ok := errors.AsType[*reader.Error](err); ok {
		err = m.target.Word(stop, summary.Records > 0)
	} else if err == nil && summary.Records == 0 {
		err = m.target.NoRecord()
	} else if err == nil && d.scan.Limit <= 0 {
		err = m.target.CheckNext(summary.End)
	}
	return m.fail(d, err)
}

// fail prints err if it is in pg_waldump's words, and returns it if not.
func (*pgWaldumpMode) fail(d *dump, err error) error {
	failure, ok := errors.AsType[*waldump.Failure](err)
	if !ok {
		return err
	}
	for _, line := range failure.Lines() {
		invocationOf(d.c).console.printLine(line)
	}
	return exitStatus(1)
}
