package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/replay"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

var readerKinds = []string{ring.Physical.String(), ring.Logical.String(), ring.Local.String(), ring.Summarizer.String()}

// maxReplays is the most rows of a report, each of which is a simulation and a timing.
const maxReplays = 256

func replayFlags() []cli.Flag {
	return append(positionFlags(),
		cmdline.ListFlag("reader", "the `KINDS` of reader to replay, separated by commas", strings.Join(readerKinds, ","), readerKinds...),
		&cli.StringFlag{Name: "wal-buffers", Usage: "the `SIZES` of wal_buffers to try, separated by commas", Value: "16MB"},
		&cli.StringFlag{Name: "wal-writer-delay", Usage: "the server's wal_writer_delay, a `DURATION`", Value: "200ms"},
		&cli.StringFlag{Name: "wal-writer-flush-after", Usage: "the server's wal_writer_flush_after, a `SIZE`", Value: "1MB"},
		cmdline.ChoiceFlag("synchronous-commit", "the server's synchronous_commit `SETTING`: on or off", "on", "off"),
		&cli.StringFlag{Name: "flushes", Usage: "the server flushed this WAL `N` times (fsyncs in pg_stat_io)"},
		&cli.StringFlag{Name: "flush-latency", Usage: "a flush took `DURATION` on average", DefaultText: "fitted to --flushes, or 1ms"},
		&cli.BoolFlag{Name: "no-sweep", Usage: "assume that the WAL writer does not pre-initialise WAL buffers"},
		&cli.StringFlag{Name: "wal-rate", Usage: "ignore the commit times, and assume that `SIZE` of WAL was written each second"},

		&cli.StringFlag{Name: "reader-start", Usage: "the readers start at `LSN`, which may lie before --start", DefaultText: "--start"},
		&cli.StringFlag{Name: "scans", Usage: "the local reader makes `N` scans in a tight loop"},
		&cli.StringFlag{Name: "scan-interval", Usage: "the local reader makes a scan every `DURATION`", Value: "100ms"},
		&cli.StringFlag{Name: "pause", Usage: "the readers stall at `OFFSET+LENGTH` from the first commit, as in 2s+3s"},

		&cli.StringFlag{Name: "readers", Usage: "replay table synchronisation with these `NUMBERS` of workers, separated by commas"},
		cmdline.ChoiceFlag("slots", "with --readers, `WHICH` slot each table gets: fresh or reused", "fresh", "reused"),
		&cli.StringFlag{Name: "tables", Usage: "with --readers, synchronise `N` tables", Value: "100"},
		&cli.StringFlag{Name: "copy-time", Usage: "with --readers, a table's copy takes `DURATION`", Value: "100ms"},

		&cli.StringFlag{Name: "nvwal", Usage: "assume that the WAL buffers are a non-volatile file of `SIZE`"},
		cmdline.ChoiceFlag("archive-mode", "with --nvwal, the server's archive_mode `SETTING`: off or on", "off", "on"),

		cmdline.ListFlag("read", "time the requests by these `METHODS`: pread,seek,mmap,direct", "pread", "pread", "seek", "mmap", "direct"),
		&cli.BoolFlag{Name: "no-timings", Usage: "only count the requests, without timing them"},
		ignoredJobsFlag(),
		cmdline.FormatFlag("json", "csv", "html"),
	)
}

// flagReader parses flags until one is bad, and keeps that error.
type flagReader struct {
	c   *cli.Context
	err error
}

func readFlag[T any](r *flagReader, name string, parse func(string) (T, error)) T {
	value, err := cmdline.Value(r.c, name, parse)
	r.err = cmp.Or(r.err, err)
	return value
}

func readListFlag[T comparable](r *flagReader, name string, parse func(string) (T, error)) []T {
	values, err := cmdline.List(r.c, name, parse)
	r.err = cmp.Or(r.err, err)
	return values
}

func replayOptions(c *cli.Context) (replay.Options, error) {
	r := &flagReader{c: c}
	o := replay.Options{
		Sizes:   readListFlag(r, "wal-buffers", cmdline.AboveZero(units.ParseSize)),
		Methods: readListFlag(r, "read", reader.ParseMethod),
		Readers: replayReaders(r),
		Server: ring.Server{
			WriterDelay:      readFlag(r, "wal-writer-delay", cmdline.AboveZero(units.ParseDuration)),
			WriterFlushAfter: readFlag(r, "wal-writer-flush-after", units.ParseSize),
			AsyncCommit:      c.String("synchronous-commit") == "off",
			Flushes:          int64(readFlag(r, "flushes", units.ParseCount)),
			FlushLatency:     readFlag(r, "flush-latency", cmdline.AboveZero(units.ParseDuration)),
			NoSweep:          c.Bool("no-sweep"),
			Rate:             readFlag(r, "wal-rate", cmdline.AboveZero(units.ParseSize)),
			NonVolatile:      c.IsSet("nvwal"),
			Archiving:        c.String("archive-mode") == "on",
		},
	}
	if c.Bool("no-timings") {
		o.Methods = nil
	}

	ignore := func(why string, names ...string) {
		for _, name := range names {
			if c.IsSet(name) {
				o.Warnings = append(o.Warnings, fmt.Sprintf("--%s has no effect %s.", name, why))
			}
		}
	}
	if o.Server.NonVolatile {
		o.Sizes, o.Server.NoSweep = []int64{readFlag(r, "nvwal", cmdline.AboveZero(units.ParseSize))}, false
		ignore("with --nvwal", "wal-buffers", "flushes", "flush-latency", "no-sweep")
	}
	if !slices.ContainsFunc(o.Readers, func(r ring.Reader) bool { return r.Kind == ring.Local }) {
		ignore("without the local reader", "scans", "scan-interval")
	}
	if n := len(o.Sizes) * len(o.Readers); n > maxReplays && r.err == nil {
		return o, cmdline.Errorf("the sizes of --wal-buffers and the readers make %d combinations, and the limit is %d", n, maxReplays)
	}
	return o, cmp.Or(r.err, checkReplayFlags(c))
}

// checkReplayFlags refuses flags that contradict each other, or lack another.
func checkReplayFlags(c *cli.Context) error {
	for _, pair := range [][2]string{{"slots", "readers"}, {"tables", "readers"}, {"copy-time", "readers"}, {"archive-mode", "nvwal"}} {
		if c.IsSet(pair[0]) && !c.IsSet(pair[1]) {
			return cmdline.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	switch {
	case c.IsSet("scans") && c.IsSet("scan-interval"):
		return cmdline.Errorf("give --scans for a tight loop or --scan-interval for a timer, not both")
	case c.IsSet("readers") && c.IsSet("reader") && c.String("reader") != ring.Logical.String():
		return cmdline.Errorf("--readers replays table synchronisation, whose readers are all logical: leave out --reader")
	case c.IsSet("readers") && c.IsSet("reader-start"):
		return cmdline.Errorf("with --readers each slot starts where the WAL then is: leave out --reader-start")
	}
	return nil
}

func replayReaders(r *flagReader) (readers []ring.Reader) {
	common := readFlag(r, "pause", parsePause)
	common.Start = readFlag(r, "reader-start", parseReaderStart)
	common.Scans = int64(readFlag(r, "scans", units.ParseCount))
	common.ScanInterval = readFlag(r, "scan-interval", cmdline.AboveZero(units.ParseDuration))
	common.Tables = readFlag(r, "tables", units.ParseCount)
	common.CopyTime = readFlag(r, "copy-time", units.ParseDuration)
	common.ReuseSlots = r.c.String("slots") == "reused"

	kinds := readListFlag(r, "reader", parseReaderKind)
	if r.c.IsSet("readers") {
		common.Kind = ring.Logical
		for _, common.Workers = range readListFlag(r, "readers", parseWorkers) {
			readers = append(readers, common)
		}
		return readers
	}
	for _, common.Kind = range kinds {
		readers = append(readers, common)
	}
	return readers
}

func parseReaderKind(s string) (ring.Kind, error) {
	if i := slices.Index(readerKinds, s); i >= 0 {
		return ring.Kind(i), nil
	}
	return 0, fmt.Errorf("%q is not %s", s, cmdline.OrList(readerKinds))
}

func parseWorkers(s string) (int, error) {
	if slices.Contains(readerKinds, s) {
		return 0, errors.New("this takes numbers of workers; kinds of reader go with --reader")
	}
	return units.ParseCount(s)
}

func parseReaderStart(s string) (xlog.LSN, error) {
	pos, err := xlog.ParseLSN(s)
	if err == nil && pos == 0 {
		err = fmt.Errorf("%q is no position in WAL", s)
	}
	return pos, err
}

// parsePause returns a reader that has only its pause set.
func parsePause(s string) (r ring.Reader, err error) {
	offset, length, ok := strings.Cut(s, "+")
	if !ok {
		return r, fmt.Errorf("%q is not OFFSET+LENGTH, such as 2s+3s", s)
	}
	if r.PauseAt, err = units.ParseDuration(offset); err == nil {
		r.PauseFor, err = units.ParseDuration(length)
	}
	return r, err
}
