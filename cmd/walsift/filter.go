package main

import (
	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/waldump"
)

// filterFlags declares pg_waldump's options that select records.
func filterFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "limit", Aliases: []string{"n"}, Usage: "stop after `N` records that pass the filters"},
		&cmdline.WordFlag{Words: waldump.RmgrNames(), StringFlag: &cli.StringFlag{
			Name: "rmgr", Aliases: []string{"r"}, Usage: "only records of resource manager `NAME`; may be repeated; \"dump -r list\" prints the names",
		}},
		&cli.StringFlag{Name: "xid", Aliases: []string{"x"}, Usage: "only records of transaction `XID`"},
		&cli.StringFlag{Name: "relation", Aliases: []string{"R"}, Usage: "only records that touch relation `T/D/R` (tablespace, database, relfilenode), or that of a path such as base/16384/16582"},
		&cli.StringFlag{Name: "block", Aliases: []string{"B"}, Usage: "with --relation, only records that touch block `N`"},
		&cmdline.WordFlag{Words: []string{"main", "fsm", "vm", "init"}, StringFlag: &cli.StringFlag{
			Name: "fork", Aliases: []string{"F"}, Usage: "only records that touch fork `NAME`: main, fsm, vm or init",
		}},
		&cli.BoolFlag{Name: "fullpage", Aliases: []string{"w"}, Usage: "only records with a page image"},
	}
}

// selection reads positionFlags and filterFlags, in the order they were given.
func selection(c *cli.Context) (*waldump.Options, error) {
	inv, o := invocationOf(c), new(waldump.Options)
	o.TakesPaths = !inv.pgWaldump
	for _, s := range inv.settings {
		if err := o.Set(s.Name, s.Value); err != nil {
			return nil, &cmdline.UsageError{Err: err}
		}
	}
	if err := o.Check(); err != nil {
		return nil, &cmdline.UsageError{Err: err}
	}
	if !inv.pgWaldump {
		for _, text := range o.Ignored {
			note(c, "%s", text)
		}
	}
	return o, nil
}
