package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/getopt"
	"github.com/walsift/walsift/cmd/internal/secrets"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/xlog"
)

// commands lists the commands in the order that help shows them.
func commands() []*cli.Command {
	about := about()
	return []*cli.Command{
		// Reading WAL.
		dumpCommand(),
		statsCommand(),
		verifyCommand(),
		findCommand(),
		namesCommand(),

		// Giving rows back.
		rowsCommand(),
		undoCommand(),
		pageCommand(),

		// Measuring.
		benchCommand(),
		captureCommand(),
		replayCommand(),

		// Writing WAL.
		sliceCommand(),
		genCommand(),

		// About walsift.
		about.HelpCommand(),
		about.ManCommand(),
		cmdline.CompletionCommand(),
	}
}

// version is set for a release with -ldflags "-X main.version=1.2.3".
var version string

func versionNumber() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "(devel)"
}

func about() cmdline.About {
	return cmdline.About{
		Version:  versionNumber(),
		Majors:   fmt.Sprintf("PostgreSQL %v to %v", xlog.OldestVersion, xlog.NewestVersion),
		Statuses: statusMeanings[:],
	}
}

func versionText() string { return "walsift " + about().Version + " (" + about().Majors + ")" }

// invocation is what urfave/cli does not keep of how a command was started.
type invocation struct {
	program   string           // as typed, with its directory
	pgWaldump bool             // the program's name is pg_waldump
	args      []string         // those after the command's name, as typed
	settings  []getopt.Setting // the options among them, in order
	command   *cli.Command     // nil until one is recognised
	console   *console
	remotes   remotes
	secrets   *secrets.Set // nil until they have been read
}

const invocationKey = "invocation"

func invocationOf(c *cli.Context) *invocation {
	inv, _ := c.App.Metadata[invocationKey].(*invocation)
	return inv
}

// run is the whole program but for signals: args begin with its name, and the
// result is its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return runCommands(ctx, commands(), args, stdout, stderr)
}

func runCommands(ctx context.Context, list []*cli.Command, args []string, stdout, stderr io.Writer) int {
	inv := &invocation{program: "walsift", console: newConsole(stdout, stderr)}
	if len(args) > 0 {
		inv.program, inv.args = args[0], args[1:]
	}
	inv.pgWaldump = isPgWaldump(inv.program)
	for _, command := range list {
		command.HideHelp = true
		command.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return &cmdline.UsageError{Err: err} }
	}
	app := &cli.App{
		Name:                      "walsift",
		Usage:                     "read, check, search and measure PostgreSQL's write-ahead log",
		Commands:                  list,
		Writer:                    &inv.console.out,
		ErrWriter:                 &inv.console.err,
		Metadata:                  map[string]any{invocationKey: inv},
		HideHelp:                  true,
		HideVersion:               true,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {}, // the default exits
	}
	return inv.conclude(ctx, inv.dispatch(ctx, app))
}

// dispatch finds the command and runs it.
func (inv *invocation) dispatch(ctx context.Context, app *cli.App) error {
	if err := refuseSecretsInURLs(inv.args); err != nil {
		return err
	}
	if inv.pgWaldump {
		return inv.dispatchPgWaldump(ctx, app)
	}
	if len(inv.args) == 0 {
		_ = about().WriteAppHelp(app.ErrWriter, app)
		return exitStatus(statusTrouble)
	}
	name := inv.args[0]
	switch name {
	case "--help", "-h", "-?":
		name = "help"
	case "--version", "-V":
		_, err := fmt.Fprintln(app.Writer, versionText())
		return err
	}
	if inv.command = app.Command(name); inv.command == nil {
		return cmdline.UnknownCommand(app, name)
	}
	inv.args = inv.args[1:]

	options := cmdline.Options(inv.command, getopt.Option{Name: "help", Short: "?h"}, getopt.Option{Name: "version", Short: "V"})
	line, err := parseArguments(options, inv.args)
	for _, s := range line.Settings {
		switch s.Name {
		case "help":
			return cmdline.WriteCommandHelp(app.Writer, inv.command)
		case "version":
			_, err := fmt.Fprintln(app.Writer, versionText())
			return err
		}
	}
	if fault, ok := errors.AsType[*getopt.Error](err); ok {
		return &cmdline.UsageError{Err: fault, Suggestion: cmdline.SuggestOption(options, inv.args, fault)}
	}
	return inv.start(ctx, app, line)
}

func parseArguments(options []getopt.Option, args []string) (getopt.Line, error) {
	_, posix := os.LookupEnv("POSIXLY_CORRECT")
	return getopt.Parser{Options: options, InOrder: posix}.Parse(args)
}

// start hands a parsed line to urfave/cli, in the one form that it reads well.
func (inv *invocation) start(ctx context.Context, app *cli.App, line getopt.Line) error {
	inv.settings = line.Settings
	flags, err := cmdline.CanonicalFlags(inv.command, line.Settings)
	if err = cmp.Or(refuseBucketsInFlags(line.Settings), err); err != nil {
		return err
	}
	app.Commands[slices.Index(app.Commands, inv.command)] = cmdline.WithNamesKept(inv.command)
	return app.RunContext(ctx, slices.Concat([]string{app.Name, inv.command.Name}, flags, []string{"--"}, line.Operands))
}

// localZone returns the zone in which times are shown, and read if they name none.
func localZone() *time.Location { return units.LocalZone(os.LookupEnv) }
