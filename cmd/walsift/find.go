package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/find"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func findCommand() *cli.Command {
	return &cli.Command{
		Name:      "find",
		Usage:     "find drops, truncates and mass deletes, and where to recover to",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe("Lists committed drops, truncates, rewrites, dropped columns and databases, and deletes or updates of many rows. "+
			"For each one it gives recovery settings that stop just before the transaction's first record, "+
			"when the table is still intact and not yet locked. Table names come from the WAL itself, and from --pgdata, --names or --schema.",
			"walsift find /backups/wal",
			"walsift find /backups/wal --kind drop,truncate --table public.orders",
			"# all that one transaction destroyed, and its recovery settings\nwalsift find /backups/wal --xid 889",
			"walsift find $PGDATA --pgdata $PGDATA --since '2026-10-01 14:00+02'",
			"# turn a time into an LSN\nwalsift find /backups/wal --at '2026-10-01 14:03:27 CEST'"),
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "kind", Usage: "list only these `KINDS`: " + strings.Join(find.Kinds(), ",")},
			&cli.StringSliceFlag{Name: "table", Usage: "list only events on table `NAME`, such as orders or public.orders, or on a relfilenode"},
			&cli.StringSliceFlag{Name: "database", Usage: "list only events in the database with this `NAME` or OID"},
			&cli.StringFlag{Name: "xid", Aliases: []string{"x"}, Usage: "list all that transaction or subtransaction `XID` destroyed, whatever its size"},
			&cli.Int64Flag{Name: "min-rows", Value: 1000, Usage: "list deletes and updates of at least `N` rows"},
			&cli.StringFlag{Name: "since", Usage: "list only events that committed at or after `TIME`, such as '2026-10-01 14:00', 14:00 or 1h (ago)"},
			&cli.StringFlag{Name: "until", Usage: "list only events that committed at or before `TIME`"},
			&cli.StringFlag{Name: "at", Usage: "list no events, but give the LSN at which a recovery to `TIME` would stop"},
		}, namesFlags(), []cli.Flag{schemaFlag()}, inputFlags(), []cli.Flag{cmdline.FormatFlag("json", "csv", "html")}),
		Action: runFind,
	}
}

// parseXID also takes the 64 bits that pg_current_xact_id gives, of which WAL has the lower half.
func parseXID(s string) (xlog.XID, error) {
	n, err := strconv.ParseUint(s, 10, 64)
	if err != nil || xlog.XID(n) == 0 {
		return 0, fmt.Errorf("%q is not a transaction ID", s)
	}
	return xlog.XID(n), nil
}

func findOptions(c *cli.Context) (o find.Options, err error) {
	o.Tables, o.MinRows = c.StringSlice("table"), c.Int64("min-rows")
	if o.MinRows < 0 {
		return o, cmdline.Errorf("--min-rows: %d is negative", o.MinRows)
	}
	if slices.Contains(o.Tables, "") {
		return o, cmdline.Errorf("--table: the name is empty")
	}
	if o.Databases = c.StringSlice("database"); slices.Contains(o.Databases, "") {
		return o, cmdline.Errorf("--database: the name is empty")
	}
	if o.XID, err = cmdline.Value(c, "xid", parseXID); err != nil {
		return o, err
	}
	if o.XID != 0 {
		if c.IsSet("min-rows") && o.MinRows > 1 {
			note(c, "--xid lists changes of any size, so --min-rows has no effect")
		}
		o.MinRows = 1
	}
	for _, list := range c.StringSlice("kind") {
		kinds, err := units.ParseList(list, find.ParseKind)
		if err != nil {
			return o, cmdline.Errorf("--kind: %w", err)
		}
		o.Kinds = append(o.Kinds, kinds...)
	}
	if o.Since, err = flagTime(c, "since"); err != nil {
		return o, err
	}
	if o.Until, err = flagTime(c, "until"); err == nil && !o.Until.IsZero() && o.Until.Before(o.Since) {
		err = cmdline.Errorf("--until is before --since")
	}
	return o, err
}

func runFind(c *cli.Context) error {
	if c.IsSet("at") {
		return runFindAt(c)
	}
	o, err := findOptions(c)
	if err != nil {
		return err
	}
	finder := find.New(o)
	in, err := openSearch(c, finder.Names())
	if err != nil {
		return err
	}
	defer in.close()
	finder.ReadNames = in.namesAgain(c)
	report, summary, err := finder.Run(c.Context, in.archive, in.checkedScan())
	in.scan.Range.Start = max(in.scan.Range.Start, report.FirstLSN) // for the page to say what was read
	report.UndoCommand = undoCommandLine(c)
	document := report.Document(render.Format(c.String("format")), localZone())
	return in.concludeSearch(c, document, summary, err, report.Coverage(localZone())...)
}

func runFindAt(c *cli.Context) error {
	for _, flag := range []string{"kind", "table", "database", "xid", "min-rows", "since", "until"} {
		if c.IsSet(flag) {
			return cmdline.Errorf("--at lists no events, so it does not go with --%s", flag)
		}
	}
	t, err := flagTime(c, "at")
	if err != nil {
		return err
	}
	in, err := openSearch(c, catalog.New(catalog.Options{}))
	if err != nil {
		return err
	}
	defer in.close()
	moment, summary, err := find.At(c.Context, in.archive, in.checkedScan(), t)
	if moment.LSN != 0 {
		return in.concludeSearch(c, moment.Document(localZone()), summary, err, moment.Coverage()...)
	}
	if ending := in.finish(c, summary, err); err != nil {
		return ending
	}
	for _, text := range moment.Coverage() {
		note(c, "%s", text)
	}
	last := "it holds no commit"
	if !moment.LastCommitTime.IsZero() {
		last = "its last commit was at " + moment.LastCommitTime.String()
	}
	return withStatus(statusDamage, fmt.Errorf("the WAL stops at %v with no commit after %v: %s", summary.End, moment.Time, last))
}
