package main

import (
	"context"
	"errors"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/capture"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/units"
)

func captureCommand() *cli.Command {
	return &cli.Command{
		Name:  "capture",
		Usage: "record a running server's WAL and counters, for replay",
		Description: cmdline.Describe(`Watches a primary for a while. It then copies the WAL of that time into DIR, and writes capture.json beside it, with the server's settings, its flushes, and the reads of each walsender. "walsift replay DIR" puts its predictions beside those measurements.

It connects as psql does, with PGHOST, PGUSER, ~/.pgpass and the rest. The role needs REPLICATION, pg_read_all_stats, and EXECUTE on pg_read_binary_file(text, bigint, bigint). All that it changes on the server is one temporary replication slot, which keeps the WAL until the capture ends.

The files hold row data unless --scrub is given.`,
			`walsift capture -d "dbname=shop" --for 30s --scrub --out run`,
			"# another host, with the password in ~/.pgpass\nwalsift capture -d postgresql://lab@db1/shop --for 5min --out run"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "dbname", Aliases: []string{"d"}, Usage: "connect with `CONNINFO`: a connection string, a URI or a database's name"},
			&cli.StringFlag{Name: "for", Usage: "watch the server for `DURATION`; 30s or more is best"},
			outFlag(),
			&cli.BoolFlag{Name: "scrub", Usage: "overwrite all user data with filler, and leave out the readers' names"},
			cmdline.FormatFlag("json", "csv", "html"),
			ignoredJobsFlag(),
			// Only to be refused: the error for an unknown option would repeat its value.
			&cmdline.WordFlag{StringFlag: &cli.StringFlag{Name: "password", Hidden: true}, Bare: "prompt"},
		},
		Action: runCapture,
	}
}

func runCapture(c *cli.Context) error {
	o, err := captureOptions(c)
	if err != nil {
		return err
	}
	progress := startProgress(c, "watching the server")
	defer func() { progress.stop() }()
	beginCopy := sync.OnceFunc(func() {
		progress.stop()
		progress = startProgress(c, "copying the WAL")
	})
	o.OnWait = progress.set
	o.OnCopy = func(done, total int64) {
		beginCopy()
		progress.set(done, total)
	}
	report, err := capture.Run(c.Context, o)
	progress.stop()
	if sig, ok := errors.AsType[interruption](context.Cause(c.Context)); ok && err != nil {
		return withStatus(sig.status(), errors.New("the capture was interrupted, and no files were written"))
	}
	if err != nil {
		return err
	}
	for _, text := range report.Warnings {
		note(c, "%s", text)
	}
	noteRowData(c, o.Scrub, report.Slice)
	if err := writeReport(c, report.Document()); err != nil || c.Context.Err() == nil {
		return err
	}
	return exitStatus(statusOK) // a signal came too late to stop the capture, and the files are there
}

func captureOptions(c *cli.Context) (o capture.Options, err error) {
	switch {
	case c.IsSet("password"):
		return o, cmdline.Errorf("there is no --password: put the password in ~/.pgpass or PGPASSWORD")
	case c.NArg() > 0: // not quoted, since it may be part of a connection string
		return o, cmdline.Errorf("capture takes no operands: give the connection with -d, in quotes, and the directory with --out")
	case !c.IsSet("for"):
		return o, cmdline.Errorf("--for is required: how long to watch the server, such as 30s")
	}
	o = capture.Options{ConnInfo: c.String("dbname"), Scrub: c.Bool("scrub")}
	if o.For, err = cmdline.Value(c, "for", cmdline.AboveZero(units.ParseDuration)); err != nil {
		return o, err
	}
	o.Out, err = outOf(c)
	return o, err
}
