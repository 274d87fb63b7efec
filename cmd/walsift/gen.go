package main

import (
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/fixture"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
)

func genCommand() *cli.Command {
	var majors []string
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		majors = append(majors, v.String())
	}
	workloads := []string{string(xloggen.Messages), string(xloggen.BusyTable), string(xloggen.TPCB)}
	return &cli.Command{
		Name:  "gen",
		Usage: "generate WAL for tests, without a server",
		Description: cmdline.Describe(`Writes the WAL of a made-up cluster. The same options always give the same bytes. The WAL is for testing programs that read it: a server cannot recover from it.

In the workload "messages", each transaction writes one logical message of 350 bytes. In "busy-table" it inserts 1,000 rows. "tpcb" is pgbench's default script, with checkpoints and page images. The commit times are those of clients that each wait for their commit and then start again.

The damage bad-crc, bad-back-link or torn-record is done to the first record at or after the LSN. The damage zeroed-page, stale-page or missing-segment is done to the page or segment that holds the LSN. A torn record ends the WAL.`,
			"walsift gen --out wal --workload tpcb --pg 16 --duration 2s",
			"# WAL for replay; the report gives the value for replay --flushes\nwalsift gen --out wal --workload messages --duration 30s --format json",
			"walsift gen --out broken --workload messages --damage zeroed-page@0/1400000"),
		Flags: []cli.Flag{
			outFlag(),
			&cmdline.WordFlag{StringFlag: &cli.StringFlag{Name: "workload", Usage: "the `KIND` of transaction: " + cmdline.OrList(workloads)}, Words: workloads, Closed: true},
			&cmdline.WordFlag{StringFlag: &cli.StringFlag{Name: "pg", Usage: "PostgreSQL's `MAJOR` version", Value: "18"}, Words: majors, Closed: true},
			&cli.StringFlag{Name: "segment-size", Usage: "the `SIZE` of a segment, a power of two from 1MB to 1GB", Value: "16MB"},
			&cli.StringFlag{Name: "clients", Usage: "simulate `N` clients", Value: "16"},
			&cli.Float64Flag{Name: "tps", Usage: "commit `N` times a second", DefaultText: "7400; 100 for busy-table"},
			&cli.StringFlag{Name: "duration", Usage: "let the commit times span `DURATION`", Value: "10s"},
			&cli.Uint64Flag{Name: "seed", Usage: "seed the random contents and times with `N`", Value: 1},
			&cli.StringSliceFlag{Name: "damage", Usage: "put the fault `KIND@LSN` in the WAL; may be repeated"},
			cmdline.FormatFlag("json", "csv", "html"),
		},
		Action: runGen,
	}
}

func runGen(c *cli.Context) error {
	if c.Args().Present() {
		return cmdline.Errorf("gen reads nothing, but was given %q; the directory to write is named by --out", c.Args().First())
	}
	out, err := outOf(c)
	if err != nil {
		return err
	}
	load, err := genLoad(c)
	if err != nil {
		return err
	}
	options, err := genOptions(c)
	if err != nil {
		return err
	}

	p := startProgress(c, "writing")
	defer p.stop()
	done, total := int64(0), load.Commits()
	options.OnRecord = func(r *xlog.Record) {
		if r.Rmgr == xlog.RmgrTransaction {
			done++
			p.set(done, total)
		}
	}
	report, err := fixture.Generate(c.Context, out, options, load)
	if err != nil {
		return err
	}
	p.stop()
	latency := time.Duration(report.FlushLatencyMicros) * time.Microsecond
	return writeReport(c, fixtureDocument("Generated WAL", report, report.Report,
		fixtureFact{"Flushes", "flushes", render.Count(report.Flushes)},
		fixtureFact{"Flush latency", "flush_latency_seconds", render.Duration(latency)}))
}

func genLoad(c *cli.Context) (load xloggen.Load, err error) {
	load.Workload, load.TPS = xloggen.Workload(c.String("workload")), c.Float64("tps")
	if load.Workload == "" {
		return load, cmdline.Errorf("--workload is required: %s, %s or %s", xloggen.Messages, xloggen.BusyTable, xloggen.TPCB)
	}
	if c.IsSet("tps") && load.TPS <= 0 {
		return load, cmdline.Errorf("--tps: the rate must be above 0")
	}
	if load.Clients, err = cmdline.Value(c, "clients", units.ParseCount); err != nil {
		return load, err
	}
	load.Duration, err = cmdline.Value(c, "duration", cmdline.AboveZero(units.ParseDuration))
	return load, err
}

func genOptions(c *cli.Context) (o xloggen.Options, err error) {
	major, err := cmdline.Value(c, "pg", strconv.Atoi)
	if err != nil {
		return o, err
	}
	size, err := cmdline.Value(c, "segment-size", cmdline.AboveZero(units.ParseSize))
	if err != nil {
		return o, err
	}
	o = xloggen.Options{Version: xlog.Version(major), SegmentSize: int(size), Seed: c.Uint64("seed")}
	for _, text := range c.StringSlice("damage") {
		d, err := xloggen.ParseDamage(text)
		if err != nil {
			return o, cmdline.Errorf("--damage: %w", err)
		}
		o.Damage = append(o.Damage, d)
	}
	return o, nil
}
