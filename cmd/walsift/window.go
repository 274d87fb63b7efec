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
	"github.com/walsift/walsift/xlog/catalog"
)

// windowFlags declares the options that select records by time.
func windowFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "since", Usage: "only records from `TIME` on, such as '2026-10-01 14:00', 14:00 or 1h (ago); a record has the time of the next commit in the WAL"},
		&cli.StringFlag{Name: "until", Usage: "only records up to `TIME`"},
	}
}

// started is the one "now" of a run, so that --since 2h --until 1h is exactly an hour.
// The WAL's times are whole microseconds.
var started = time.Now().Truncate(time.Microsecond)

// parseTime reads a time that the user typed.
func parseTime(s string) (time.Time, error) { return units.ParseTimeFrom(s, started.In(localZone())) }

// flagTime returns the time of a flag, or zero if it is not given.
func flagTime(c *cli.Context, flag string) (time.Time, error) {
	t, err := cmdline.Value(c, flag, parseTime)
	// Just after midnight, 23:50 is seldom meant as today's.
	if text := c.String(flag); flag != "until" && t.After(started) && !units.HasDate(text) {
		note(c, `--%s %s is %v, which is yet to come; "yesterday %[2]s" is the day before`, flag, text, t.In(localZone()).Format("2006-01-02 15:04:05 MST"))
	}
	return t, err
}

// selectWindow narrows the input's scan to windowFlags.
func (in *input) selectWindow(c *cli.Context) error {
	since, errSince := flagTime(c, "since")
	until, errUntil := flagTime(c, "until")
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

// namesAgain returns a function that reads the sources of namesFlags into a new catalog. A
// command needs one when it starts again on more WAL around a window.
func (in *input) namesAgain(c *cli.Context) func(*catalog.Catalog) error {
	return func(known *catalog.Catalog) error { return loadNames(c, in.archive.Format(), known) }
}

// keptNamesList reads a list only once, since it may be a pipe.
func keptNamesList(c *cli.Context, path string) ([]catalog.Entry, error) {
	key := "names " + path
	if entries, ok := c.App.Metadata[key].([]catalog.Entry); ok {
		return entries, nil
	}
	entries, err := readNamesList(c, path)
	if c.IsSet("since") || c.IsSet("until") || c.IsSet("against") {
		c.App.Metadata[key] = entries
	}
	return entries, err
}
