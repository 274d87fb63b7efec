package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/getopt"
	"github.com/walsift/walsift/cmd/internal/waldump"
)

func isPgWaldump(program string) bool {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(program)), ".exe") == "pg_waldump"
}

// dispatchPgWaldump runs dump for a link named pg_waldump. That program takes
// --help and --version only as its first argument, and exits 1 on bad usage.
func (inv *invocation) dispatchPgWaldump(ctx context.Context, app *cli.App) error {
	if inv.command = app.Command("dump"); inv.command == nil {
		return cmdline.UnknownCommand(app, "dump")
	}
	if len(inv.args) > 0 {
		switch inv.args[0] {
		case "--help", "-?":
			return cmdline.WriteCommandHelp(app.Writer, inv.command)
		case "--version", "-V":
			_, err := fmt.Fprintln(app.Writer, versionText())
			return err
		}
	}
	options := cmdline.Options(inv.command, getopt.Option{Name: "help"}, getopt.Option{Name: "version"})
	line, err := parseArguments(options, inv.args)
	misplaced := slices.ContainsFunc(line.Settings, func(s getopt.Setting) bool { return s.Name == "help" || s.Name == "version" })
	// A value acts, or fails, before the options after it are looked at.
	decisive := slices.ContainsFunc(line.Settings, func(s getopt.Setting) bool { return new(waldump.Options).Set(s.Name, s.Value) != nil })
	if !misplaced && (err == nil || decisive) {
		return inv.start(ctx, app, line)
	}
	if fault, ok := errors.AsType[*getopt.Error](err); ok && !misplaced {
		inv.console.printLine(inv.program + ": " + fault.Error())
	}
	inv.console.printLine(pgWaldumpHint)
	return exitStatus(1)
}

const pgWaldumpHint = `pg_waldump: hint: Try "pg_waldump --help" for more information.`
