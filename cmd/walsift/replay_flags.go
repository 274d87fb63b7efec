package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/bench"
	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/replay"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// readerKinds has the name of each ring.Kind at its index. Those before ring.SQL are the default.
var readerKinds = []string{
	ring.Physical.String(), ring.Logical.String(), ring.Local.String(), ring.Summarizer.String(), ring.SQL.String(), ring.Recovery.String(),
}

// maxReplays is the most rows of a report, each of which is a simulation and a timing.
const maxReplays = 256

func replayFlags() []cli.Flag {
	return append(positionFlags(),
		cmdline.ListFlag("reader", "the `KINDS` of reader to replay: "+strings.Join(readerKinds, ","), strings.Join(readerKinds[:ring.SQL], ","), readerKinds...),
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
		&cli.StringFlag{Name: "scan-interval", Usage: "the local reader makes a scan, and the sql reader a call, every `DURATION`", Value: "100ms"},
		&cli.StringFlag{Name: "pause", Usage: "the readers stall at `OFFSET+LENGTH` from the first commit, as in 2s+3s"},

		&cli.StringFlag{Name: "readers", Usage: "replay table synchronisation with these `NUMBERS` of workers, separated by commas"},
		cmdline.ChoiceFlag("slots", "with --readers, `WHICH` slot each table gets: fresh or reused", "fresh", "reused"),
		&cli.StringFlag{Name: "tables", Usage: "with --readers, synchronise `N` tables", Value: "100"},
		&cli.StringFlag{Name: "copy-time", Usage: "with --readers, a table's copy takes `DURATION`", Value: "100ms"},

		&cli.StringFlag{Name: "nvwal", Usage: "assume that the WAL buffers are a non-volatile file of `SIZE`"},
		cmdline.ChoiceFlag("archive-mode", "with --nvwal, the server's archive_mode `SETTING`: off or on", "off", "on"),

		cmdline.ListFlag("read", "time the requests by these `METHODS`: "+strings.Join(methodNames(), ","), reader.Pread.String(), methodNames()...),
		cmdline.ChoiceFlag("cache", "the `STATE` of the page cache before each timed run: warm or cold", string(bench.Warm), string(bench.Cold)),
		&cli.BoolFlag{Name: "no-timings", Usage: "only count the readers' requests, without timing them"},

		cmdline.ListFlag("write", "make the flushes for real, and time them, by these `METHODS`: "+strings.Join(replay.WriteMethods(), ","), "", replay.WriteMethods()...),
		&cli.StringFlag{Name: "write-dir", Usage: "with --write, put the temporary files in `DIR`", DefaultText: "a temporary directory on a device"},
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

// replayOptions reads the flags, and takes what they leave open from the capture, if there is one.
func replayOptions(c *cli.Context, capture *capturefile.Capture) (replay.Options, error) {
	r := &flagReader{c: c}
	o := replay.Options{
		Sizes:    readListFlag(r, "wal-buffers", cmdline.AboveZero(units.ParseSize)),
		Methods:  readListFlag(r, "read", reader.ParseMethod),
		Cache:    bench.Cache(c.String("cache")),
		Writes:   readListFlag(r, "write", replay.ParseWriteMethod),
		WriteDir: c.String("write-dir"),
		Readers:  replayReaders(r),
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
	if capture != nil && r.err == nil {
		r.err = applyCapture(c, capture, &o)
	}

	ignore := func(why string, names ...string) {
		for _, name := range names {
			if c.IsSet(name) {
				o.Warnings = append(o.Warnings, fmt.Sprintf("--%s has no effect %s.", name, why))
			}
		}
	}
	if c.Bool("no-timings") {
		o.Methods = nil
		ignore("with --no-timings", "cache")
	}
	if o.Server.NonVolatile {
		o.Sizes, o.Server.NoSweep = []int64{readFlag(r, "nvwal", cmdline.AboveZero(units.ParseSize))}, false
		ignore("with --nvwal", "wal-buffers", "no-sweep")
	}
	has := func(k ring.Kind) bool {
		return slices.ContainsFunc(o.Readers, func(r ring.Reader) bool { return r.Kind == k })
	}
	if !has(ring.Local) {
		ignore("without the local reader", "scans")
		if !has(ring.SQL) {
			ignore("without the local or the sql reader", "scan-interval")
		}
	}
	if n := len(o.Sizes) * len(o.Readers); n > maxReplays && r.err == nil {
		return o, cmdline.Errorf("the sizes of --wal-buffers and the readers make %d combinations, and the limit is %d", n, maxReplays)
	}
	return o, cmp.Or(r.err, checkReplayFlags(c, has(ring.SQL)))
}

// checkReplayFlags refuses flags that contradict each other, or lack another.
func checkReplayFlags(c *cli.Context, pollsSlot bool) error {
	for _, pair := range [][2]string{{"slots", "readers"}, {"tables", "readers"}, {"copy-time", "readers"}, {"archive-mode", "nvwal"}, {"write-dir", "write"}} {
		if c.IsSet(pair[0]) && !c.IsSet(pair[1]) {
			return cmdline.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	if dir := c.String("write-dir"); c.IsSet("write-dir") && !isDirectory(dir) {
		return cmdline.Errorf("--write-dir: %q is not a directory", dir)
	}
	switch {
	case c.IsSet("scans") && c.IsSet("scan-interval") && !pollsSlot:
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
