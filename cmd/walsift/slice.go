package main

import (
	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/fixture"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
)

func sliceCommand() *cli.Command {
	methods := []string{string(fixture.Zstd), string(fixture.Gzip), string(fixture.LZ4)}
	return &cli.Command{
		Name:      "slice",
		Usage:     "copy a range of WAL into new segments, with or without its user data",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe(`Copies the records from --start to --end, or all of them, into new segment files. Each record keeps its LSN, and "pg_waldump FIRST LAST" prints those records and no others.

The files hold row data unless --scrub is given. That option overwrites tuples, index keys, page images, messages, GIDs and restore point names with filler of the same length. Statistics stay the same, and every record can still be described.`,
			"walsift slice $PGDATA/pg_wal -s 0/1A2B3C8 -e 0/1A30000 --out sample",
			"# a few kB for a bug report\nwalsift slice /backups/wal -s 0/1A2B3C8 -e 0/1A30000 --out bug --scrub --compress zstd",
			"walsift slice $PGDATA/pg_wal --out nvwal --ring-image 1GB"),
		Flags: append([]cli.Flag{
			outFlag(),
			&cli.BoolFlag{Name: "scrub", Usage: "overwrite all user data with filler"},
			&cmdline.WordFlag{StringFlag: &cli.StringFlag{Name: "compress", Usage: "compress each segment by `METHOD`: " + cmdline.OrList(methods)}, Words: methods, Closed: true},
			&cli.StringFlag{Name: "ring-image", Usage: "instead of segments, write one file of `SIZE`, " + fixture.RingFile + ", with each page at its LSN modulo SIZE"},
			cmdline.FormatFlag("json", "csv", "html"),
		}, inputFlags()...),
		Action: runSlice,
	}
}

func runSlice(c *cli.Context) error {
	out, err := outOf(c)
	if err != nil {
		return err
	}
	o := fixture.SliceOptions{Scrub: c.Bool("scrub"), Compression: fixture.Compression(c.String("compress"))}
	if o.RingSize, err = cmdline.Value(c, "ring-image", cmdline.AboveZero(units.ParseSize)); err != nil {
		return err
	}
	in, err := openInput(c)
	if err != nil {
		return err
	}
	defer in.close()
	o.Range, o.OnProgress = in.scan.Range, in.scan.OnProgress
	report, err := fixture.Slice(c.Context, in.archive, out, o)
	if err := in.finish(c, reader.Summary{Ending: report.Ending}, err); err != nil {
		return err
	}

	if first := in.archive.TimelineAt(report.Start); first != report.Timeline {
		note(c, "the range starts on timeline %d, but all of the slice is on timeline %d, so that pg_waldump can read it at once", first, report.Timeline)
	}
	noteRowData(c, o.Scrub, report)
	return writeReport(c, fixtureDocument("Slice of WAL", report, report.Report))
}

// noteRowData says that a slice holds row data, or that more than that was scrubbed.
func noteRowData(c *cli.Context, scrubbed bool, report fixture.SliceReport) {
	switch v := report.Version; {
	case !scrubbed:
		note(c, "the files hold row data; --scrub removes it")
	case !v.HasPayloads():
		note(c, "the payloads of PostgreSQL %v are not known, so each was overwritten whole", v)
	case report.Malformed > 0:
		note(c, "%s had a malformed payload or page image, which was overwritten whole; the first is at %v",
			render.Plural(report.Malformed, "record"), report.FirstMalformed)
	}
}
