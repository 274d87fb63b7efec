package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/export"
	"github.com/walsift/walsift/cmd/internal/outfile"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/waldump"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func dumpCommand() *cli.Command {
	return &cli.Command{
		Name:      "dump",
		Usage:     "print records, exactly as pg_waldump does",
		ArgsUsage: "[PATH...]",
		Description: cmdline.Describe("Prints the records in a segment, between two segments, or in a directory or tar. "+
			"It takes every option of pg_waldump, and prints what the pg_waldump of the same major version as the WAL would print.",
			"walsift dump pg_wal/000000010000000000000042",
			"# the commits and aborts in a whole archive\nwalsift dump /archive -r Transaction",
			"walsift dump -p $PGDATA -s 0/4200A38 -n 20",
			"walsift dump $PGDATA --stats=record",
			"walsift dump /archive --since '2026-10-01 14:00' --until '2026-10-01 14:05'",
			"# one of five jobs that export an archive for DuckDB or Spark\nwalsift dump /archive --format parquet --shard 2/5 --output wal-2.parquet",
			"# add the time and the table of each record\nwalsift dump /archive --format csv --with time,table --pgdata /backups/base",
			"# print records as the server writes them\nwalsift dump $PGDATA --follow"),
		Flags: slices.Concat(inputFlags(), filterFlags(), windowFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "bkp-details", Aliases: []string{"b"}, Usage: "print each block reference on its own line, with details of its page image"},
			&cmdline.WordFlag{Bare: "rmgr", Words: []string{"rmgr", "record"}, StringFlag: &cli.StringFlag{
				Name: "stats", Aliases: []string{"z"}, Usage: "print totals by `KIND`, rmgr or record, instead of records",
			}},
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print nothing but errors"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "at the end of WAL, wait for more"},
			&cli.StringFlag{Name: "save-fullpage", Usage: "write each page image to a file in `DIR`, which must be new or empty"},
			skipDamageFlag(),
		}, exportFlags()),
		Action: runDump,
	}
}

// dump is one run of the command.
type dump struct {
	*input
	c     *cli.Context
	out   io.Writer
	pages *outfile.Dir // for --save-fullpage
	mode  compatMode

	extras export.Extras    // for --with
	names  *catalog.Catalog // for --with table
}

// compatMode is all that differs when the program is called pg_waldump: how the input
// is found, how faults are worded, and the exit status.
type compatMode interface {
	open(d *dump) error
	// keepsTotals reports whether --stats prints its table after this error.
	keepsTotals(d *dump, summary reader.Summary, err error) bool
	conclude(d *dump, summary reader.Summary, err error) error
}

func runDump(c *cli.Context) error {
	d := &dump{c: c, out: c.App.Writer, mode: new(walsiftMode)}
	if invocationOf(c).pgWaldump {
		d.mode = new(pgWaldumpMode)
	}
	for _, s := range invocationOf(c).settings {
		known := s.Value == "rmgr" || s.Value == "record"
		if s.Name == "stats" && s.HasValue && !known {
			return cmdline.Errorf("unrecognized value for option --stats: %s", s.Value)
		}
	}
	err := d.mode.open(d)
	if errors.Is(err, waldump.ErrListRmgrs) {
		_, err = fmt.Fprintln(d.out, strings.Join(waldump.RmgrNames(), "\n"))
		return err
	} else if err != nil {
		return err
	}
	defer d.close()
	d.scan.Follow = c.Bool("follow")
	if path := c.String("save-fullpage"); c.IsSet("save-fullpage") {
		if d.pages, err = outfile.CreateDir(path, 0o700); errors.Is(err, outfile.ErrNotEmpty) {
			return fmt.Errorf(`directory "%s" exists but is not empty`, path)
		} else if err != nil {
			return err
		}
		defer d.pages.Discard()
	}
	summary, err := d.write()
	if _, inWAL := errors.AsType[*reader.Error](err); d.pages != nil && (err == nil || inWAL) {
		err = cmp.Or(d.pages.Commit(), err) // the directory stays, even if no image was found
	}
	return d.mode.conclude(d, summary, err)
}

func (d *dump) print() (reader.Summary, error) {
	if err := d.tellSkipped(); err != nil {
		return reader.Summary{}, err
	}
	if d.c.IsSet("stats") || d.c.Bool("quiet") {
		return d.printTotals()
	}
	return d.printLines()
}

// tellSkipped says where the first record is, if not at --start.
func (d *dump) tellSkipped() error {
	f, start := d.archive.Format(), d.scan.Range.Start
	if start == f.SegmentStart(start) {
		return nil
	}
	first, size := start, 0
	for r, err := range d.archive.Records(d.scan.Range) {
		if err == nil { // or else the scan will meet it too
			first, size = r.LSN, len(r.Raw)
		}
		break
	}
	if size > 64<<20 {
		runtime.GC() // the scan is about to need as much again
	}
	switch notice, onStdout := waldump.Skipped(f, start, first); {
	case notice == "":
	case onStdout:
		_, err := fmt.Fprintln(d.out, notice)
		return err
	case invocationOf(d.c).pgWaldump:
		invocationOf(d.c).console.printLine("pg_waldump: " + notice)
	default:
		note(d.c, "%s", notice)
	}
	return nil
}

func (d *dump) printLines() (reader.Summary, error) {
	d.noteMissingPayloads("descriptions")
	details, zone, terminal := d.c.Bool("bkp-details"), localZone(), isTerminal(d.out)
	var safe []byte
	return scanDump(d, func() *waldump.Lines { return waldump.NewLines(details, zone) }, func(l *waldump.Lines) error {
		text := l.Text
		if terminal {
			safe = render.AppendSafe(safe[:0], text)
			text = safe
		}
		_, err := d.out.Write(text)
		for _, bad := range l.Malformed {
			d.reportMalformed(bad)
		}
		return err
	})
}

func (d *dump) printTotals() (reader.Summary, error) {
	var totals stats.Totals
	summary, err := scanDump(d, func() *waldump.Counts { return new(waldump.Counts) }, func(c *waldump.Counts) error {
		c.AddTo(&totals)
		return nil
	})
	d.progress.stop()
	if d.c.Bool("quiet") || summary.Records == 0 || !d.mode.keepsTotals(d, summary, err) {
		return summary, err
	}
	byType := d.c.String("stats") == "record"
	if byType {
		d.noteMissingPayloads("names of record types")
	}
	if _, writeErr := d.out.Write(waldump.Table(d.archive.Format().Version, summary.First, &totals, byType)); writeErr != nil {
		err = writeErr
	}
	return summary, err
}

func (d *dump) noteMissingPayloads(what string) {
	if v := d.archive.Format().Version; !v.HasPayloads() {
		note(d.c, "this is WAL of PostgreSQL %v, for which walsift has no %s (only for %v to %v); positions, sizes and block references are exact",
			v, what, xlog.OldestVersion, xlog.NewestVersion)
	}
}

// scanDump is reader.Scan over the dump's input, and saves page images if asked.
func scanDump[B reader.Batch](d *dump, newBatch func() B, commit func(B) error) (reader.Summary, error) {
	if d.pages == nil {
		return reader.Scan(d.c.Context, d.archive, d.scan, newBatch, commit)
	}
	return reader.Scan(d.c.Context, d.archive, d.scan,
		func() *waldump.WithPages[B] { return waldump.NewWithPages(d.archive, newBatch()) },
		func(b *waldump.WithPages[B]) error {
			if err := commit(b.Batch); err != nil {
				return err
			}
			return b.Save(d.pages)
		})
}
