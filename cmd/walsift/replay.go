package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/replay"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
)

func replayCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "predict and time how WAL readers would use files and wal_buffers",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe(
			"Uses the commit times to work out when a primary flushed this WAL, and what its ring of WAL buffers held at each moment. "+
				"It then counts the file reads that each kind of reader would make, without and with WALReadFromBuffers. "+
				"Finally it makes those requests and times them: a miss reads the file, and a hit copies from a ring buffer. "+
				"A directory that walsift capture wrote brings its server's settings and readers, and the report then has predicted beside measured.",
			"# a capture, with its flushes made for real in two ways\nwalsift replay run --write fdatasync,mmap",
			"walsift replay pg_wal --read pread,mmap,direct",
			"# with the server's own count of fsyncs, for several values of wal_buffers\n"+
				"walsift replay pg_wal --flushes 6908 --wal-buffers 64kB,512kB,4MB,16MB --no-timings",
			"# a standby that stalls for three seconds\nwalsift replay pg_wal --reader physical --pause 2s+3s",
			"# a non-volatile WAL buffer\nwalsift replay pg_wal --nvwal 1GB",
			"# the initial synchronisation of a subscription's tables\nwalsift replay pg_wal --readers 2,4,8,16 --slots reused --synchronous-commit off",
		),
		Flags:  replayFlags(),
		Action: runReplay,
	}
}

func runReplay(c *cli.Context) error {
	capture, err := findCapture(c)
	if err != nil {
		return err
	}
	options, err := replayOptions(c, capture)
	if err != nil {
		return err
	}
	in, err := openInputWith(c, reader.Options{})
	if err != nil {
		return err
	}
	defer in.close()

	if capture != nil {
		in.scan.Range = options.Range
	}
	options.Range, options.OnMalformed = in.scan.Range, in.reportMalformed
	stage := "reading"
	options.OnProgress = func(now string, done, total int64) {
		if now != stage {
			in.progress.stop()
			stage, in.progress = now, startProgress(c, now)
		}
		in.progress.set(done, total)
	}
	report, err := replay.Run(c.Context, in.archive, options)
	if errors.Is(err, ring.ErrNoTimes) {
		return cmdline.Errorf("%w: give --wal-rate, the bytes written in a second", err)
	}
	if report == nil {
		return in.finish(c, reader.Summary{}, err)
	}

	in.progress.stop()
	in.reached = report.EndLSN
	var notes []string
	switch c.String("format") {
	case "json": // nobody may be looking at that key
		notes = report.Warnings
	case "csv": // has no place for either
		notes = slices.Concat(report.Warnings, report.Assumptions)
	}
	for _, text := range notes {
		note(c, "%s", text)
	}
	if err := writeReport(c, report.Document()); err != nil {
		return err
	}
	return in.finish(c, reader.Summary{}, err)
}
