package main

import (
	"fmt"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/export"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/catalog"
)

// parseExtras reads --with, and checks that its columns can be filled.
func (d *dump) parseExtras() (err error) {
	c := d.c
	if d.extras, err = cmdline.List(c, "with", export.ParseExtra); err != nil {
		return err
	}
	needsLaterWAL := d.extras.Has(export.Time) || d.extras.Has(export.Table)
	switch version := d.archive.Format().Version; {
	case c.IsSet("with") && c.String("format") == "text":
		return cmdline.Errorf("--with needs --format jsonl, csv or parquet")
	case (c.IsSet("names") || c.IsSet("pgdata")) && !d.extras.Has(export.Table):
		return cmdline.Errorf("--names and --pgdata need --with table, which adds the column for their names")
	case needsLaterWAL && c.Bool("follow"):
		return cmdline.Errorf("a record's time and table come from later WAL, which --follow has yet to see; it goes only with --with cluster")
	case d.extras.Has(export.Time) && !version.HasPayloads():
		return fmt.Errorf("--with time needs the times of commits, which walsift cannot read in WAL of PostgreSQL %v", version)
	}
	return nil
}

// learnNames reads the names for --with table. Any record may name an earlier or a later one, so it
// reads all of the range, and the names are the same in every shard and every window of time.
func (d *dump) learnNames() error {
	if !d.extras.Has(export.Table) {
		return nil
	}
	d.names = catalog.New(catalog.Options{})
	defer d.names.Finish()
	if err := d.prepareNames(d.c, d.names); err != nil {
		return err
	}
	if v := d.archive.Format().Version; !v.HasPayloads() {
		note(d.c, "walsift learns no names from WAL of PostgreSQL %v; --names gives them", v)
		return nil
	}
	o := reader.ScanOptions{Range: d.scan.Range, Workers: d.scan.Workers, OnProgress: d.scan.OnProgress}
	// A fault is an error only for the job whose records it hides. But if a file cannot be read,
	// another job may be able to, and would give other names.
	told := false
	o.OnError = func(fault *reader.Error) error {
		if fault.Cause == reader.Unreadable && d.scan.OnError == nil {
			return fault
		}
		if !told {
			note(d.c, "some tables may lack a name, since not all of the WAL can be read: %v", fault)
		}
		told = true
		return nil
	}
	read, err := checked.Scan(d.c.Context, d.archive, checked.Options{ScanOptions: o}, func() *catalog.Batch { return new(catalog.Batch) },
		func(b *catalog.Batch) error {
			d.names.Learn(b)
			return nil
		})
	if read.Ending != nil {
		return nil // if that is before --end, the export says so
	}
	return err
}

func (d *dump) noteUnconvertedNames() {
	if d.names != nil && len(d.names.Unconverted()) > 0 {
		note(d.c, "%s", names.EncodingNote(d.names))
	}
}
