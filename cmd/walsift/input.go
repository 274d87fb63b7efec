package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/waldump"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// inputFlags declares the options of a command that reads WAL.
func inputFlags() []cli.Flag {
	return append(positionFlags(), cmdline.ChoiceFlag("read", "read files by `METHOD`: "+cmdline.OrList(methodNames()), methodNames()...), jobsFlag())
}

// methodNames returns the values of --read. The first is the default.
func methodNames() (names []string) {
	for _, m := range reader.Methods() {
		names = append(names, m.String())
	}
	return names
}

// positionFlags declares the options that say where the WAL is, and what opens it.
func positionFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "start", Aliases: []string{"s"}, Usage: "begin with the first record at or after `LSN`"},
		&cli.StringFlag{Name: "end", Aliases: []string{"e"}, Usage: "stop with the last record that ends by `LSN`"},
		&cli.StringFlag{Name: "timeline", Aliases: []string{"t"}, Usage: "follow the timeline history to timeline `N`; with --path, read only that timeline", DefaultText: "the newest; 1 with --path"},
		&cli.StringFlag{Name: "path", Aliases: []string{"p"}, Usage: "find the segments in `DIR` or DIR/pg_wal, as pg_waldump does"},
	}, keyFlags()...)
}

func jobsFlag() cli.Flag {
	return &cli.UintFlag{Name: "jobs", Aliases: []string{"j"}, Usage: "decode on `N` cores, which never changes the output", DefaultText: "all"}
}

// ignoredJobsFlag lets a command that uses one core accept --jobs, as all others do.
func ignoredJobsFlag() cli.Flag {
	return &cli.UintFlag{Name: "jobs", Aliases: []string{"j"}, Hidden: true}
}

// input is the WAL that a command line names.
type input struct {
	archive *reader.Archive
	// scan has the range, the filter, the limit and the workers asked for, and
	// reports to progress.
	scan     reader.ScanOptions
	progress *progress

	// reached is where the last scan stopped, or zero for the end of the range.
	reached xlog.LSN

	inv *invocation
	// status is the exit status that the faults reported so far call for.
	status int
}

// openInput opens the WAL of a command that has inputFlags.
func openInput(c *cli.Context) (*input, error) {
	method, err := cmdline.Value(c, "read", reader.ParseMethod)
	if err != nil {
		return nil, err
	}
	return openInputWith(c, reader.Options{Method: method})
}

// openInputWith opens the WAL of a command that has positionFlags, and perhaps
// jobsFlag and filterFlags. It sets the options that those decide.
func openInputWith(c *cli.Context, o reader.Options) (*input, error) {
	selected, err := selection(c)
	if err != nil {
		return nil, err
	}
	o.Timeline, o.Start = selected.Timeline, selected.Start
	if selected.End != 0 && selected.End < selected.Start {
		return nil, cmdline.Errorf("--end %v is before --start %v", selected.End, selected.Start)
	}
	a, err := openOperands(c, o)
	if err != nil {
		return nil, err
	}
	start, end := a.Bounds()
	switch {
	case selected.Start >= end && !c.Bool("follow"):
		err = withStatus(statusDamage, fmt.Errorf("the input stops at %v, before --start %v", end, selected.Start))
	case selected.Start == 0 && selected.End != 0 && selected.End < start:
		err = cmdline.Errorf("--end %v is before the input, which starts at %v", selected.End, start)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if !o.Audit { // an audit has all this among its findings
		for _, text := range a.Notes() {
			note(c, "%s", text)
		}
	}
	in := newInput(c, a, selected)
	if c.Bool("skip-damage") {
		in.scan.OnError = in.skipDamage
	}
	return in, nil
}

func newInput(c *cli.Context, a *reader.Archive, selected *waldump.Options) *input {
	in := &input{archive: a, inv: invocationOf(c), progress: startProgress(c, "reading")}
	start, end := a.Bounds()
	showProgress := in.progress.between(cmp.Or(selected.Start, start), min(cmp.Or(selected.End, end), end))
	in.scan = reader.ScanOptions{
		Range:   reader.Range{Start: selected.Start, End: selected.End},
		Filter:  selected.Filter,
		Limit:   selected.Limit,
		Workers: int(min(c.Uint("jobs"), 1024)),
		OnProgress: func(at xlog.LSN) {
			in.reached = at
			showProgress(at)
		},
	}
	c.App.Metadata[inputKey] = in
	return in
}

func (in *input) close() {
	in.progress.stop()
	_ = in.archive.Close() // it was only read
}

// report tells of a fault in the WAL that the command reads past. The command still
// gives its answer, but then exits with status 1.
func (in *input) report(fault error) {
	in.inv.say("error", fault.Error())
	in.status = max(in.status, statusDamage)
}

func (in *input) reportMalformed(e *rmgr.PayloadError) {
	in.report(fmt.Errorf("%s: %w", in.fileAt(e.LSN), e))
}

// checkedScan returns the options of a scan that reports malformed payloads.
func (in *input) checkedScan() checked.Options {
	return checked.Options{ScanOptions: in.scan, OnMalformed: in.reportMalformed}
}

func skipDamageFlag() cli.Flag {
	return &cli.BoolFlag{Name: "skip-damage", Usage: "report damage and gaps, and go on at the next valid record"}
}

// skipDamage is the scan's OnError under --skip-damage.
func (in *input) skipDamage(fault *reader.Error) error {
	in.report(fault)
	return nil
}

// finish takes what a scan of the input returned. It notes how the WAL ended,
// and returns the error to end the command with.
func (in *input) finish(c *cli.Context, summary reader.Summary, err error) error {
	in.progress.stop()
	in.reached = summary.End
	if failure := in.inv.remotes.failure(); failure != nil {
		return failure
	}
	if stop, ok := errors.AsType[*reader.Error](err); ok && stop.AtEnd() {
		return fmt.Errorf("the WAL stops before --end %v: %w", in.scan.Range.End, err)
	}
	if err == nil {
		noteEnding(c, summary.Ending)
	}
	if err == nil && in.status != statusOK {
		return exitStatus(in.status)
	}
	return err
}

// fileAt names the segment that holds a position, for a message.
func (in *input) fileAt(at xlog.LSN) string {
	return in.archive.Format().SegmentName(in.archive.TimelineAt(at), at).String()
}
