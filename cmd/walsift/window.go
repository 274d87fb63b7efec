package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/units"
)

// windowFlags declares the options that select records by time.
func windowFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "since", Usage: "only records from `TIME` on; a record has the time of the next commit in the WAL"},
		&cli.StringFlag{Name: "until", Usage: "only records up to `TIME`"},
	}
}

// selectWindow narrows the input's scan to windowFlags, which takes a pass over it.
func (in *input) selectWindow(c *cli.Context) error {
	parse := func(s string) (time.Time, error) { return units.ParseTime(s, localZone()) }
	since, errSince := cmdline.Value(c, "since", parse)
	until, errUntil := cmdline.Value(c, "until", parse)
	switch version := in.archive.Format().Version; {
	case errSince != nil || errUntil != nil:
		return cmp.Or(errSince, errUntil)
	case since.IsZero() && until.IsZero():
		return nil
	case !until.IsZero() && until.Before(since):
		return cmdline.Errorf("--until is before --since")
	case in.scan.Follow && (!until.IsZero() || since.After(time.Now())):
		return cmdline.Errorf("--follow prints records before their commit, so it takes no --until, nor a --since in the future")
	case !version.HasPayloads():
		return fmt.Errorf("--since and --until need the times of commits, which walsift cannot read in WAL of PostgreSQL %v", version)
	}
	scan, err := subset.Window{Since: since, Until: until}.Narrow(c.Context, in.archive, in.scan)
	if errors.Is(err, subset.ErrNoCommit) {
		return fmt.Errorf("--since and --until: %w", err)
	}
	in.scan = scan
	return err
}
