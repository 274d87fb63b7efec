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
			"# why the last hour wrote more than the hour before\nwalsift stats /archive --by table --since 1h --against 2h..1h",
			"walsift stats /archive --by xid --top 5",
			"# the page images after each checkpoint, as a chart\nwalsift stats /archive --by time --bucket 1min --format html > wal.html",
			"walsift stats /archive --by record -r Heap --format json"),
		Flags: slices.Concat([]cli.Flag{
			cmdline.ChoiceFlag("by", "one row for each `KEY`: rmgr, record, relation, table, database, xid or time",
				"rmgr", "record", "relation", "table", "database", "xid", "time"),
			&cli.StringFlag{Name: "top", Usage: "keep the `N` largest rows, and add up the rest as (other)"},
			&cli.StringFlag{Name: "bucket", Usage: "with --by time, each row is `DURATION` long", DefaultText: "the shortest that gives at most 60 rows"},
			&cli.StringFlag{Name: "against", Usage: "compare with the earlier period `FROM..TO`, which is two times or two LSNs"},
			&cli.BoolFlag{Name: "compression", Usage: "estimate what the page images would take under each wal_compression"},
			&cli.BoolFlag{Name: "row-counts", Usage: "with --by table, give CSV the inserts, updates and deletes that the other formats have"},
			&cli.StringSliceFlag{Name: "table", Usage: "only records that touch table `NAME`, its indexes, TOAST or partitions"},
			&cli.StringSliceFlag{Name: "type", Usage: "only records of `TYPE`, such as Heap/INSERT"},
			cmdline.FormatFlag("json", "csv", "html"),
		}, namesFlags(), inputFlags(), filterFlags(), windowFlags(), []cli.Flag{skipDamageFlag()}),
		Action: runStats,
	}
}

func statsOptions(c *cli.Context) (o breakdown.Options, err error) {
	o.By, o.Tables, o.Compression = breakdown.By(c.String("by")), c.StringSlice("table"), c.Bool("compression")
	if o.CountsInCSV = c.Bool("row-counts"); o.CountsInCSV && o.By != breakdown.Table {
		return o, cmdline.Errorf("--row-counts goes only with --by table")
	}
	if slices.Contains(o.Tables, "") {
		return o, cmdline.Errorf("--table: the name is empty")
	}
	if c.IsSet("against") {
		if o.By == breakdown.XID || o.By == breakdown.Time {
			return o, cmdline.Errorf("--against compares the same rows in two periods, so it does not go with --by %s", o.By)
		}
		if o.Against, err = comparisonOf(c); err != nil {
			return o, err
		}
	}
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
	if o.NeedsNames() || c.IsSet("names") || c.IsSet("pgdata") {
		if err := in.prepareNames(c, counter.Names()); err != nil {
			return err
		}
	}
	if v := in.archive.Format().Version; !v.HasPayloads() && o.By != breakdown.Rmgr {
		note(c, "this is WAL of PostgreSQL %v, in which walsift reads no record types, names, times or subtransactions (only in %v to %v); sizes are exact",
			v, xlog.OldestVersion, xlog.NewestVersion)
	}
	if names := c.StringSlice("type"); names != nil {
		if counter.Types, err = breakdown.ParseTypes(names, in.archive.Format().Version); err != nil {
			return cmdline.Errorf("--type: %w", err)
		}
	}
	counter.Around, counter.ReadNames = in.scan.Range, in.namesAgain(c)
	if err := in.selectWindow(c); err != nil {
		return err
	}
	if o.Against != nil {
		if err := in.locateEarlier(c, o.Against); err != nil {
			return err
		}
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
	if c.String("format") == "csv" { // which has no place for them
		for _, text := range report.Omissions() {
			note(c, "%s", text)
		}
	}
	if writeErr := writeReport(c, report.Document(read, err == nil && !skipped, localZone())); writeErr != nil {
		return writeErr
	}
	return in.finish(c, read, err)
}
