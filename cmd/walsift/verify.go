package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/cmd/internal/verifyreport"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/verify"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check an archive, and say what a restore of each backup would do",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe(`Reads every record, across files and timelines, and checks its CRC, its link to the previous record and the page headers. It also checks the system identifier, the timeline history files, each file's size and compression, and pgBackRest's SHA-1 checksums. It goes on past each problem, and reports them all.

For each .backup file, it says whether a restore of that base backup starts, whether it becomes consistent, where it ends, and which settings reach the newest commit.

The exit status is 0 for a sound archive, 1 if there are problems, and 2 if the input cannot be opened.`,
			"walsift verify /var/lib/pgbackrest",
			"# every night: only what the newest backup needs\nwalsift verify archive --backup latest --max-age 1h",
			"# from an LSN to the end of timeline 2\nwalsift verify archive --start 0/5000028 --timeline 2",
			"walsift verify archive --format json"),
		Flags: append(inputFlags(),
			&cmdline.WordFlag{Words: []string{verify.LatestBackup}, StringFlag: &cli.StringFlag{
				Name: "backup", Usage: "check only what one base backup needs: its `LABEL`, its .backup file's name, or latest",
			}},
			&cli.StringFlag{Name: "max-age", Usage: "make it a problem if the newest WAL is older than `DURATION`, such as 90min"},
			cmdline.FormatFlag("json", "csv", "html", "prometheus")),
		Action: runVerify,
	}
}

func runVerify(c *cli.Context) error {
	method, err := cmdline.Value(c, "read", reader.ParseMethod)
	if err != nil {
		return err
	}
	o := verify.Options{Backup: c.String("backup")}
	if o.MaxAge, err = cmdline.Value(c, "max-age", cmdline.AboveZero(units.ParseDuration)); err != nil {
		return err
	}
	switch {
	case c.IsSet("backup") && o.Backup == "":
		return cmdline.Errorf("--backup: give a label, the name of a .backup file, or %s", verify.LatestBackup)
	case c.IsSet("backup") && c.IsSet("start"):
		return cmdline.Errorf("--backup and --start both say where to begin: give only one")
	}
	// The server's zone need not be this machine's, so that must not settle an abbreviation.
	o.ParseTime = func(s string) (time.Time, error) { return units.ParseTime(s, time.UTC) }

	postponeFirstCollection()
	in, err := openInputWith(c, reader.Options{Method: method, Audit: true})
	if err != nil {
		return err
	}
	defer in.close()
	o.Range, o.Workers, o.OnProgress = in.scan.Range, in.scan.Workers, in.scan.OnProgress
	report, err := verify.Run(c.Context, in.archive, o)
	if err != nil {
		return err
	}
	in.progress.stop()
	operands, options := inputWords(c)
	verifyreport.AddRowsCommands(report, operands+options)
	if c.String("format") == "prometheus" {
		err = verifyreport.WritePrometheus(c.App.Writer, report)
	} else {
		err = writeReport(c, verifyreport.Document(report, localZone()))
	}
	if err == nil && !report.OK() {
		return exitStatus(statusDamage)
	}
	return err
}

// postponeFirstCollection lets the heap reach 8 MB before the garbage collector first runs. The scan's
// buffers take most of that and stay in use, so collecting while they are made would only cost time.
func postponeFirstCollection() {
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
