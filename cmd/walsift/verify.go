package main

import (
	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/verifyreport"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/verify"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check an archive, and say how far it can be restored",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe(`Reads every record, across files and timelines, and checks its CRC, its link to the previous record and the page headers. It also checks the system identifier, the timeline history files, each file's size and compression, and pgBackRest's SHA-1 checksums. It goes on past each problem, and reports them all.

The exit status is 0 for a sound archive, 1 if there are problems, and 2 if the input cannot be opened.`,
			"walsift verify /var/lib/pgbackrest",
			"# from the start of a base backup, to the end of timeline 2\nwalsift verify archive --start 0/5000028 --timeline 2",
			"walsift verify archive --format json"),
		Flags:  append(inputFlags(), cmdline.FormatFlag("json", "csv", "html")),
		Action: runVerify,
	}
}

func runVerify(c *cli.Context) error {
	method, err := cmdline.Value(c, "read", reader.ParseMethod)
	if err != nil {
		return err
	}
	in, err := openInputWith(c, reader.Options{Method: method, Audit: true})
	if err != nil {
		return err
	}
	defer in.close()
	report, err := verify.Run(c.Context, in.archive, verify.Options{Range: in.scan.Range, Workers: in.scan.Workers, OnProgress: in.scan.OnProgress})
	if err != nil {
		return err
	}
	in.progress.stop()
	if err := writeReport(c, verifyreport.Document(report, localZone())); err != nil {
		return err
	}
	if !report.OK() {
		return exitStatus(statusDamage)
	}
	return nil
}
