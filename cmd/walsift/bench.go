package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/bench"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/plaincopy"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
)

// These keep a mistyped option from exhausting the machine.
const (
	maxBenchDepth    = 256
	maxBenchInFlight = 1 << 30
	maxBenchRuns     = 10_000
	maxBenchSetups   = 1000
)

func benchCommand() *cli.Command {
	return &cli.Command{
		Name:      "bench",
		Usage:     "time pread, seek, mmap, direct I/O and io_uring on your WAL",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe(`Times every combination of --read, --block-size, --depth, --readahead and --cache, each of
which takes a comma-separated list. The combinations take turns. The report names the fastest,
or says that the difference is within the noise. One core decodes the records, in order.

For a cold cache, only these files are evicted from the page cache, which does not need root.
Compressed or tarred WAL is first unpacked into TMPDIR, and timed there.`,
			"walsift bench /backups/wal",
			"# pread against lseek and read, a page at a time like pg_waldump\nwalsift bench /backups/wal --read pread,seek --block-size 8kB",
			"# whether the device is faster with several reads in flight\nwalsift bench /backups/wal --read direct,uring-direct --depth 1,4,32 --no-decode",
			"# what the kernel's read-ahead is worth\nwalsift bench /backups/wal --read pread,mmap --cache cold --readahead on,off",
			"walsift bench /backups/wal --cache warm,cold --format html > bench.html"),
		Flags: append([]cli.Flag{
			cmdline.ListFlag("read", "the read `METHODS` to compare, of "+strings.Join(methodNames(), ", "), "pread,seek,mmap,direct", methodNames()...),
			&cli.StringFlag{Name: "block-size", Value: "8kB,256kB,4MB", Usage: "the `SIZES` of a read"},
			&cli.StringFlag{Name: "depth", Value: "1", Usage: "the `NUMBERS` of reads in flight"},
			cmdline.ListFlag("readahead", "the `SETTINGS` of the kernel's read-ahead: on, off", "on", "on", "off"),
			cmdline.ListFlag("cache", "the `STATES` of the page cache: warm, cold", "warm", "warm", "cold"),
			&cli.IntFlag{Name: "runs", Value: 7, Usage: "time each combination `N` times"},
			&cli.BoolFlag{Name: "no-decode", Usage: "only read the files, without decoding the records"},
			cmdline.FormatFlag("json", "csv", "html"),
			ignoredJobsFlag(),
		}, positionFlags()...),
		Action: runBench,
	}
}

func runBench(c *cli.Context) error {
	o, err := benchOptions(c)
	if err != nil {
		return err
	}
	in, err := openInputWith(c, reader.Options{})
	if err != nil {
		return err
	}
	defer in.close()
	page := int64(in.archive.Format().PageSize)
	if !c.IsSet("block-size") {
		o.BlockSizes[0] = max(o.BlockSizes[0], page)
	}
	for _, size := range o.BlockSizes {
		if size%page != 0 {
			return cmdline.Errorf("--block-size: %s is not a whole number of %s pages", units.FormatSize(size), units.FormatSize(page))
		}
	}

	first, last := in.archive.Bounds()
	o.Range = reader.Range{Start: cmp.Or(in.scan.Range.Start, first), End: in.scan.Range.End}
	needsDevice := slices.ContainsFunc(o.Reads, reader.Method.IsDirect) || slices.Contains(o.Caches, bench.Cold)
	files, err := plaincopy.Plain(c.Context, in.archive, o.Range.Start, min(cmp.Or(o.Range.End, last), last), needsDevice)
	if errors.Is(err, plaincopy.ErrMissing) {
		return withStatus(statusDamage, err)
	}
	if err != nil {
		return err
	}
	defer files.Close()
	if o.Files = files.Paths; len(o.Files) == 0 {
		return cmdline.Errorf("there is no WAL between %v and %v", o.Range.Start, o.Range.End)
	}
	o.Open = func(ro reader.Options) (*reader.Archive, error) {
		if files.Dir != "" {
			return reader.Open(files.Dir, ro)
		}
		return reopenInput(c, ro)
	}

	in.progress.stop()
	progress := startProgress(c, "timing")
	defer progress.stop()
	o.OnProgress = progress.set
	report, err := bench.Run(c.Context, o)
	if err != nil {
		return in.finish(c, reader.Summary{}, err)
	}
	if files.Dir != "" {
		report.Notes = append(report.Notes, fmt.Sprintf("The input is not plain segment files: these are the times of plain copies in %s.", filepath.Dir(files.Dir)))
	}
	return writeReport(c, report.Document())
}

// reopenInput opens again, with other read settings, what openInputWith has opened.
func reopenInput(c *cli.Context, o reader.Options) (*reader.Archive, error) {
	selected, err := selection(c)
	if err != nil {
		return nil, err
	}
	o.Timeline, o.Start = selected.Timeline, selected.Start
	return openOperands(c, o)
}

func benchOptions(c *cli.Context) (o bench.Options, err error) {
	o = bench.Options{Runs: c.Int("runs"), NoDecode: c.Bool("no-decode"), SkipUnsupported: !c.IsSet("read")}
	if o.Reads, err = cmdline.List(c, "read", reader.ParseMethod); err != nil {
		return o, err
	}
	if o.BlockSizes, err = cmdline.List(c, "block-size", units.ParseSize); err != nil {
		return o, err
	}
	if o.Depths, err = cmdline.List(c, "depth", units.ParseCount); err != nil {
		return o, err
	}
	if o.Caches, err = cmdline.List(c, "cache", bench.ParseCache); err != nil {
		return o, err
	}
	if o.Readaheads, err = cmdline.List(c, "readahead", bench.ParseReadahead); err != nil {
		return o, err
	}
	setups := len(o.Reads) * len(o.BlockSizes) * len(o.Depths) * len(o.Readaheads) * len(o.Caches)
	switch depth := slices.Max(o.Depths); {
	case o.Runs < 1 || o.Runs > maxBenchRuns:
		err = cmdline.Errorf("--runs must be from 1 to %d", maxBenchRuns)
	case depth > maxBenchDepth:
		err = cmdline.Errorf("--depth must be from 1 to %d", maxBenchDepth)
	case slices.Min(o.BlockSizes) == 0:
		err = cmdline.Errorf("--block-size must be a page or more")
	case slices.Max(o.BlockSizes) > int64(maxBenchInFlight/depth):
		err = cmdline.Errorf("--block-size times --depth must not exceed %s", units.FormatSize(maxBenchInFlight))
	case setups > maxBenchSetups:
		err = cmdline.Errorf("--read, --block-size, --depth, --readahead and --cache make %d combinations, and the limit is %d", setups, maxBenchSetups)
	}
	return o, err
}
