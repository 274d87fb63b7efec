package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/reader"
)

// outcome is what one run of the program left.
type outcome struct {
	stdout, stderr string
	status         int
}

// runWalsift runs the program in this process.
func runWalsift(t *testing.T, args ...string) outcome {
	t.Helper()
	return runList(t.Context(), commands(), append([]string{"walsift"}, args...)...)
}

func runList(ctx context.Context, list []*cli.Command, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := runCommands(ctx, list, args, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// probe is a command with each kind of flag. Unless given an action, it prints
// what it was told.
func probe(action cli.ActionFunc) []*cli.Command {
	if action == nil {
		action = func(c *cli.Context) error {
			_, err := fmt.Fprintf(c.App.Writer, "%v %d %q %s %s %q", c.Bool("follow"), c.Int("limit"),
				c.StringSlice("rmgr"), c.String("stats"), c.String("format"), c.Args().Slice())
			return err
		}
	}
	return []*cli.Command{{Name: "dump", Usage: "probe", Action: action, Flags: []cli.Flag{
		&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}},
		&cli.IntFlag{Name: "limit", Aliases: []string{"n"}},
		&cli.StringSliceFlag{Name: "rmgr", Aliases: []string{"r"}},
		&cmdline.WordFlag{StringFlag: &cli.StringFlag{Name: "stats", Aliases: []string{"z"}}, Bare: "rmgr"},
		&cli.StringFlag{Name: "start"},
		cmdline.FormatFlag("json"),
	}}, about().HelpCommand()}
}

func TestArgumentsReachTheCommand(t *testing.T) {
	for args, want := range map[string]string{
		"walsift dump":                                   `false 0 [] text []`,
		"walsift dump a -fn010 - --format json":          `true 10 [] json ["a" "-"]`,
		"walsift dump -r a,b --rm=c --fo -- -n --help":   `true 0 ["a,b" "c"] text ["-n" "--help"]`,
		"walsift dump --stats=record -z record":          `false 0 [] rmgr text ["record"]`,
		"walsift dump -z --stats=record help":            `false 0 [] record text ["help"]`,
		"walsift dump -- -- --generate-bash-completion":  `false 0 [] text ["--" "--generate-bash-completion"]`,
		"/usr/bin/pg_waldump.exe -n 1 --limit 2 -zrx -f": `true 2 ["x"] rmgr text []`,
	} {
		got := runList(t.Context(), probe(nil), strings.Fields(args)...)
		if got.status != 0 || strings.Join(strings.Fields(got.stdout), " ") != want {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
}

func TestUsageErrors(t *testing.T) {
	for _, tc := range []struct {
		args, want string
		status     int
	}{
		{"walsift", "Usage:", 2},
		{"walsift dmup", `Did you mean "dump"?`, 2},
		{"walsift main.go", `Did you mean "walsift dump main.go"?`, 2},
		{"walsift -n5", "a command must come before", 2},
		{"walsift dump --fromat=json", `Did you mean "--format"?`, 2},
		{"walsift dump --forma json", `Did you mean "--format"?`, 2},
		{"walsift dump -limit 5", `Did you mean "--limit"?`, 2},
		{"walsift dump --zebra", "unrecognized option '--zebra'\nwalsift: hint: Try \"walsift dump --help\"", 2},
		{"walsift dump --format xml", `--format: "xml" is not text or json`, 2},
		{"walsift dump -n five", `--limit: "five" is not a whole number`, 2},
		{"walsift dump --\x1b[2J", `'--\x1b[2J'`, 2},
		{"bin/pg_waldump --sta", "bin/pg_waldump: option '--sta' is ambiguous; possibilities: '--start' '--stats'\n" + pgWaldumpHint, 1},
		{"pg_waldump -f --help", pgWaldumpHint, 1},
		{"pg_waldump -f -V", "invalid option -- 'V'", 1},
	} {
		got := runList(t.Context(), probe(nil), strings.Fields(tc.args)...)
		if got.status != tc.status || got.stdout != "" || !strings.Contains(got.stderr, tc.want) {
			t.Errorf("%s: got %+v, want status %d and %q", tc.args, got, tc.status, tc.want)
		}
	}
}

func TestExitStatus(t *testing.T) {
	fault := func(cause reader.Cause) error {
		return fmt.Errorf("wrapped: %w", &reader.Error{Cause: cause, Err: io.ErrUnexpectedEOF})
	}
	interrupted, cancel := context.WithCancelCause(t.Context())
	cancel(interruption{syscall.SIGINT})
	for i, tc := range []struct {
		ctx    context.Context
		err    error
		status int
		silent bool
	}{
		{t.Context(), nil, 0, true},
		{t.Context(), fault(reader.Gap), 1, false},
		{t.Context(), fault(reader.EndOfWAL), 1, false},
		{t.Context(), fault(reader.Unreadable), 2, false},
		{t.Context(), fs.ErrNotExist, 2, false},
		{t.Context(), withStatus(1, fs.ErrNotExist), 1, false},
		{t.Context(), exitStatus(1), 1, true},
		{interrupted, context.Canceled, 130, true},
		{interrupted, nil, 130, true},
		{interrupted, exitStatus(0), 0, true},
	} {
		got := runList(tc.ctx, probe(func(*cli.Context) error { return tc.err }), "walsift", "dump")
		if got.status != tc.status || (got.stderr == "") != tc.silent {
			t.Errorf("case %d (%v): got %+v, want status %d", i, tc.err, got, tc.status)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestWriteErrorIsReportedOnce(t *testing.T) {
	careless := func(c *cli.Context) error {
		_, _ = io.WriteString(c.App.Writer, "x")
		return nil
	}
	for _, action := range []cli.ActionFunc{nil, careless} {
		var stderr strings.Builder
		status := runCommands(t.Context(), probe(action), []string{"walsift", "dump"}, fullDisk{}, &stderr)
		if want := "walsift: error: disk full\n"; status != 2 || stderr.String() != want {
			t.Errorf("got %d, %q; want 2, %q", status, &stderr, want)
		}
	}
}

func TestEveryCommandHasHelp(t *testing.T) {
	for _, command := range commands() {
		got := runWalsift(t, command.Name, "--help")
		if _, examples, _ := strings.Cut(got.stdout, "\nExamples:\n"); got.status != 0 || command.Usage == "" || !strings.Contains(examples, "walsift") {
			t.Errorf("%s lacks a summary or examples: %+v", command.Name, got)
		}
		for _, f := range command.Flags {
			if len(strings.Join(f.Names()[1:], "")) != len(f.Names())-1 || slices.Contains(f.Names(), "h") {
				t.Errorf("%s: the aliases of %v must be single letters other than h", command.Name, f.Names())
			}
		}
	}
}

func TestVersion(t *testing.T) {
	if got := runWalsift(t, "--version"); got.status != 0 || !strings.Contains(got.stdout, "(PostgreSQL 13 to 19)") {
		t.Errorf("got %+v", got)
	}
}
