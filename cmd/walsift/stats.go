package main

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/breakdown"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

func statsCommand() *cli.Command {
	return &cli.Command{
		Name:      "stats",
		Usage:     "show what makes the WAL: by table, transaction, time and more",
		ArgsUsage: "[PATH...]",
		Description: cmdline.Describe("Adds up the sizes of the records, and lists the largest groups first. The rows always add up to the total. "+
			"Relation names come from the WAL itself, and from --names or --pgdata. A relation with no known name is shown by its relfilenode.",
			"# which tables write the most WAL, counting their indexes and TOAST\nwalsift stats $PGDATA --by table --pgdata $PGDATA --top 10",
			"walsift stats /archive --by xid --top 5",
			"# the page images after each checkpoint, as a chart\nwalsift stats /archive --by time --bucket 1min --format html > wal.html",
			"walsift stats /archive --by record -r Heap --format json"),
		Flags: slices.Concat([]cli.Flag{
			cmdline.ChoiceFlag("by", "one row for each `KEY`: rmgr, record, relation, table, database, xid or time",
				"rmgr", "record", "relation", "table", "database", "xid", "time"),
			&cli.StringFlag{Name: "top", Usage: "keep the `N` largest rows, and add up the rest as (other)"},
			&cli.StringFlag{Name: "bucket", Usage: "with --by time, each row is `DURATION` long", DefaultText: "the shortest that gives at most 60 rows"},
			cmdline.FormatFlag("json", "csv", "html"),
		}, namesFlags(), inputFlags(), filterFlags(), windowFlags(), []cli.Flag{skipDamageFlag()}),
		Action: runStats,
	}
}

func statsOptions(c *cli.Context) (o breakdown.Options, err error) {
	o.By = breakdown.By(c.String("by"))
	if o.Top, err = cmdline.Value(c, "top", units.ParseCount); err != nil {
		return o, err
	}
	if o.Bucket, err = cmdline.Value(c, "bucket", units.ParseDuration); err != nil || !c.IsSet("bucket") {
		return o, err
	}
	switch {
	case o.By != breakdown.Time:
		err = cmdline.Errorf("--bucket needs --by time")
	case o.Bucket == 0 || o.Bucket%time.Microsecond != 0:
		err = cmdline.Errorf("--bucket must be a whole number of microseconds, and more than none")
	}
	return o, err
}

func runStats(c *cli.Context) error {
	o, err := statsOptions(c)
	if err != nil {
		return err
	}
	in, err := openInput(c)
	if err != nil {
		return err
	}
	defer in.close()
	counter := breakdown.New(o)
	if o.By.NeedsNames() || c.IsSet("names") || c.IsSet("pgdata") {
		if err := in.prepareNames(c, counter.Names()); err != nil {
			return err
		}
	}
	if v := in.archive.Format().Version; !v.HasPayloads() && o.By != breakdown.Rmgr {
		note(c, "this is WAL of PostgreSQL %v, in which walsift reads no record types, names, times or subtransactions (only in %v to %v); sizes are exact",
			v, xlog.OldestVersion, xlog.NewestVersion)
	}
	counter.Around = in.scan.Range
	if err := in.selectWindow(c); err != nil {
		return err
	}

	counter.Scan = in.checkedScan()
	skipped := false
	if skip := in.scan.OnError; skip != nil {
		counter.Scan.OnError = func(e *reader.Error) error {
			skipped = true
			return skip(e)
		}
	}
	report, read, err := counter.Read(c.Context, in.archive)
	in.progress.stop()
	if c.Context.Err() != nil {
		return c.Context.Err()
	}
	if err != nil && read.Records == 0 {
		return in.finish(c, read, err)
	}
	if writeErr := writeReport(c, report.Document(read, err == nil && !skipped, localZone())); writeErr != nil {
		return writeErr
	}
	return in.finish(c, read, err)
}
