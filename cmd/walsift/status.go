package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/reader"
)

// The exit statuses.
const (
	statusOK      = 0
	statusDamage  = 1
	statusTrouble = 2
	// statusSignal, plus its number, is how shells report death by a signal.
	statusSignal = 128
)

var statusMeanings = [...]string{
	statusOK:      "success, which includes reaching the ordinary end of WAL",
	statusDamage:  "the WAL is damaged, has a gap, or stops before --end",
	statusTrouble: "bad usage, or input or output that cannot be opened, fetched, recognised or written",
}

// statusError is an error that chooses its exit status.
type statusError struct {
	status int
	err    error // nil if all has been said
}

// withStatus makes the program report err and exit with status.
func withStatus(status int, err error) error { return &statusError{status, err} }

// exitStatus makes the program exit with status, even after Ctrl-C, and say no more.
func exitStatus(status int) error { return &statusError{status: status} }

func (e *statusError) Unwrap() error { return e.err }

func (e *statusError) Error() string {
	if e.err == nil {
		return "exit status " + strconv.Itoa(e.status)
	}
	return e.err.Error()
}

// conclude reports how a command ended, and returns the exit status.
func (inv *invocation) conclude(ctx context.Context, err error) int {
	writeErr := inv.console.out.failure()
	if isClosedPipe(writeErr) || isClosedPipe(err) {
		return statusClosedPipe
	}
	explicit, _ := errors.AsType[*statusError](err)
	if sig, ok := errors.AsType[interruption](context.Cause(ctx)); ok && (explicit == nil || writeErr != nil) {
		return sig.status()
	}
	if failure := inv.remotes.failure(); failure != nil && ctx.Err() == nil {
		err, explicit = failure, nil
	}

	status := statusOf(err)
	if err != nil && (explicit == nil || explicit.err != nil) {
		inv.report(err)
	}
	if writeErr != nil {
		if !errors.Is(err, writeErr) {
			inv.report(writeErr)
		}
		status = statusTrouble
	}
	if inv.pgWaldump {
		return min(status, 1)
	}
	return status
}

func statusOf(err error) int {
	if err == nil {
		return statusOK
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	if e, ok := errors.AsType[*reader.Error](err); ok && e.Cause != reader.Unreadable {
		return statusDamage
	}
	return statusTrouble
}

func (inv *invocation) report(err error) {
	inv.say("error", err.Error())
	usage, ok := errors.AsType[*cmdline.UsageError](err)
	if !ok {
		return
	}
	if inv.pgWaldump {
		inv.console.printLine(pgWaldumpHint)
		return
	}
	if usage.Suggestion != "" {
		inv.say("hint", `Did you mean "`+usage.Suggestion+`"?`)
	}
	command := "walsift"
	if inv.command != nil && inv.command.Name != "help" {
		command += " " + inv.command.Name
	}
	inv.say("hint", `Try "`+command+` --help" for more information.`)
}
