package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/breakdown"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// comparisonOf reads --against, and the times of the selected period.
func comparisonOf(c *cli.Context) (*breakdown.Comparison, error) {
	comparison, err := cmdline.Value(c, "against", parsePeriod)
	if err != nil {
		return nil, err
	}
	var errSince, errUntil error
	comparison.Selected.From, errSince = cmdline.Value(c, "since", parseTime)
	comparison.Selected.To, errUntil = cmdline.Value(c, "until", parseTime)
	return comparison, cmp.Or(errSince, errUntil)
}

func parsePeriod(s string) (*breakdown.Comparison, error) {
	from, to, _ := strings.Cut(s, "..")
	if from, to = strings.TrimSpace(from), strings.TrimSpace(to); from == "" || to == "" {
		return nil, fmt.Errorf("%q is not FROM..TO, such as 2h..1h, 13:00..14:00 or 0/1000000..0/5000000", s)
	}
	errBackwards := errors.New("FROM must come before TO")
	start, errStart := xlog.ParseLSN(from)
	if end, errEnd := xlog.ParseLSN(to); errStart == nil && errEnd == nil {
		if end <= start {
			return nil, errBackwards
		}
		return &breakdown.Comparison{Range: reader.Range{Start: start, Before: end}}, nil
	}
	since, errSince := parseTime(from)
	until, errUntil := parseTime(to)
	if err := cmp.Or(errSince, errUntil); err != nil {
		return nil, err
	}
	if !since.Before(until) {
		return nil, errBackwards
	}
	return &breakdown.Comparison{Earlier: breakdown.Times{From: since, To: until}}, nil
}

// locateEarlier finds the records of the earlier period in all the input, whatever selects
// the other.
func (in *input) locateEarlier(c *cli.Context, comparison *breakdown.Comparison) error {
	start, _ := in.archive.Bounds()
	if comparison.Earlier.From.IsZero() {
		if comparison.Range.Start < start {
			comparison.Range.Start = 0
		}
		return nil
	}
	if v := in.archive.Format().Version; !v.HasPayloads() {
		return fmt.Errorf("--against needs the times of commits, which walsift cannot read in WAL of PostgreSQL %v: give two LSNs", v)
	}
	all := reader.ScanOptions{Workers: in.scan.Workers, OnProgress: in.scan.OnProgress, OnError: func(*reader.Error) error { return nil }}
	scan, err := subset.Window{Since: comparison.Earlier.From, Until: comparison.Earlier.To}.Narrow(c.Context, in.archive, all)
	if err != nil {
		return fmt.Errorf("--against: %w", err)
	}
	comparison.Range, comparison.InWindow = scan.Range, scan.Filter.Func
	return nil
}
