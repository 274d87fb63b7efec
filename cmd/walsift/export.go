package main

import (
	"cmp"
	"errors"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/export"
	"github.com/walsift/walsift/cmd/internal/outfile"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/reader"
)

// exportFlags declares dump's options that choose a format, its columns, a file and a shard.
func exportFlags() []cli.Flag {
	return append([]cli.Flag{
		cmdline.FormatFlag(string(export.JSONL), string(export.CSV), string(export.Parquet)),
		&cli.BoolFlag{Name: "per-block", Usage: "with --format, write one row for each block reference instead of each record"},
		&cli.StringFlag{Name: "output", Usage: "write to a new `FILE`, which appears only once it is complete"},
		&cli.StringFlag{Name: "shard", Usage: "split the input into N parts and read only part K, given as `K/N`"},
		cmdline.ListFlag("with", "with --format, add the columns in `LIST`: time, table, cluster", "", string(export.Time), string(export.Table), string(export.Cluster)),
	}, namesFlags()...)
}

// write prints the shard and the window of time asked for, to --output if given.
func (d *dump) write() (reader.Summary, error) {
	shard, err := cmdline.Value(d.c, "shard", subset.ParseShard)
	if err = cmp.Or(err, d.checkExportFlags(), d.parseExtras()); err != nil {
		return reader.Summary{}, err
	}
	if !d.c.IsSet("output") {
		return d.writeShard(shard)
	}
	file, err := outfile.Create(d.c.String("output"))
	if err != nil {
		return reader.Summary{}, err
	}
	defer file.Discard()
	d.out = file
	summary, err := d.writeShard(shard)
	err = cmp.Or(err, d.archive.Err())
	if fault, ok := errors.AsType[*reader.Error](err); ok && !fault.AtEnd() {
		note(d.c, "%s is not written; with --skip-damage it would hold what can be read", d.c.String("output"))
	}
	// An interrupt is how --follow is meant to end.
	if err == nil || d.scan.Follow && errors.Is(err, d.c.Context.Err()) {
		err = cmp.Or(file.Commit(), err)
	}
	return summary, err
}

func (d *dump) checkExportFlags() error {
	c, format := d.c, d.c.String("format")
	switch {
	case c.IsSet("output") && c.String("output") == "":
		return cmdline.Errorf("--output needs the name of a file")
	case c.IsSet("shard") && c.Bool("follow"):
		return cmdline.Errorf("--shard cannot divide WAL that --follow has yet to see")
	case format == "text" && c.Bool("per-block"):
		return cmdline.Errorf("--per-block needs --format jsonl, csv or parquet; in text, --bkp-details gives each block a line")
	case format == "text":
		return nil
	case c.IsSet("stats"):
		return cmdline.Errorf(`--stats prints only text; "walsift stats" has other formats`)
	case c.Bool("quiet") || c.IsSet("save-fullpage"):
		return cmdline.Errorf("--quiet and --save-fullpage do not go with --format %s", format)
	case format == string(export.Parquet) && !c.IsSet("output") && isTerminal(d.out):
		return cmdline.Errorf("Parquet is not for a terminal: give --output FILE, or redirect it")
	}
	return nil
}

// writeShard writes all of the input if the shard is zero.
func (d *dump) writeShard(shard subset.Shard) (reader.Summary, error) {
	whole := d.scan.Range
	if err := d.learnNames(); err != nil {
		return reader.Summary{}, err
	}
	if shard.N > 0 {
		d.scan.Range = shard.Range(d.archive, whole)
		start, end := d.archive.Bounds()
		d.scan.OnProgress = d.progress.between(cmp.Or(d.scan.Range.Start, start), cmp.Or(d.scan.Range.Before, whole.End, end))
	}
	part := d.scan.Range
	if err := d.selectWindow(d.c); err != nil {
		return reader.Summary{}, err
	}
	watch := d.watchSubxacts()
	summary, err := d.writeFormat()
	d.noteSubxacts(watch, summary)
	if err != nil {
		return summary, err
	}
	if shard.K > 1 && summary.Records == 0 && summary.Ending != nil {
		summary.Ending = nil // it would claim that the WAL ends where the shard starts
		note(d.c, "shard %d/%d is empty: no record starts at or after %v", shard.K, shard.N, part.Start)
	}
	if fault := subset.CheckEdge(d.archive, part, whole, summary); fault != nil {
		if d.scan.OnError == nil {
			return summary, fault
		}
		err = d.scan.OnError(fault)
	}
	return summary, err
}

func (d *dump) writeFormat() (reader.Summary, error) {
	format := d.c.String("format")
	if format == "text" {
		return d.print()
	}
	if format == string(export.Parquet) {
		debug.SetGCPercent(25) // or the heap would be twice a row group, and all that waits for it
	}
	d.noteMissingPayloads("record types, descriptions or fields")
	defer d.noteUnconvertedNames()
	return export.Write(d.c.Context, d.out, d.archive, d.scan, export.Options{
		Format: export.Format(format), PerBlock: d.c.Bool("per-block"), Location: localZone(), Terminal: isTerminal(d.out),
		With: d.extras, Names: d.names, OnMalformed: d.reportMalformed,
	})
}
