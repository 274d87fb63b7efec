package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// openSearch opens the input of find or names, and reads the other sources of names.
// The scan goes on past every fault, since what is sought may lie beyond it.
func openSearch(c *cli.Context, names *catalog.Catalog) (*input, error) {
	in, err := openInput(c)
	if err != nil {
		return nil, err
	}
	format := in.archive.Format()
	if format.Version.HasPayloads() {
		err = in.prepareNames(c, names)
	} else {
		err = fmt.Errorf("this WAL is of PostgreSQL %v, and %s understands that of %v to %v",
			format.Version, c.Command.Name, xlog.OldestVersion, xlog.NewestVersion)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	in.scan.Filter = reader.Filter{} // --xid selects events, and any record may name their tables
	in.scan.OnError = func(fault *reader.Error) error {
		in.report(fault)
		if fault.Resume != 0 {
			note(c, "going on at %v; a recovery gets that far only from a base backup that started there or later", fault.Resume)
		}
		in.status = max(in.status, statusOf(fault))
		return nil
	}
	return in, nil
}

// concludeSearch prints what was found, and returns the error to end the command with.
// CSV has no place for the sentences that say what was covered, so there they become notes.
func (in *input) concludeSearch(c *cli.Context, d *render.Document, summary reader.Summary, err error, coverage ...string) error {
	_, inWAL := errors.AsType[*reader.Error](err)
	ending := in.finish(c, summary, err)
	if err != nil && !inWAL {
		return ending
	}
	if render.Format(c.String("format")) == render.FormatCSV {
		for _, text := range coverage {
			note(c, "%s", text)
		}
	}
	return cmp.Or(writeReport(c, d), ending)
}
