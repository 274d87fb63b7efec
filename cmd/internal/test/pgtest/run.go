package pgtest

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Result is what a finished program left behind.
type Result struct {
	Args           []string
	Stdout, Stderr string
	Exit           int // -1 if a signal killed it
}

// OK returns the standard output, and fails the test unless the status is 0.
func (r Result) OK(t T) string {
	t.Helper()
	if r.Exit != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", strings.Join(r.Args, " "), r.Exit, abridged(r.Stdout), abridged(r.Stderr))
	}
	return r.Stdout
}

// Environment is added to that of every [Command]. Only TestMain may set it.
var Environment []string

// Command prepares a program to run in UTC and the C locale. It inherits none of
// the variables that could point it at another server or change its output.
func Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"LC_ALL=C", "TZ=UTC"}, Environment...)
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "GORACE", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// Run runs cmd to its end, and collects each stream that has no destination yet.
func Run(t T, cmd *exec.Cmd) Result {
	t.Helper()
	return Spawn(t, cmd).Wait()
}

// Process is a program that runs beside the test.
type Process struct {
	*os.Process
	t              T
	cmd            *exec.Cmd
	stdout, stderr strings.Builder
	done           chan struct{}
	err            error
}

// Spawn starts cmd as [Run] does. It is killed if it outlives the test.
func Spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	must(t, cmd.Start())
	process, done := cmd.Process, p.done
	p.Process = process
	go func() {
		p.err = cmd.Wait()
		close(done)
	}()
	t.Cleanup(func() { _ = process.Kill() }) // fails if it has ended, which is as good
	return p
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the program's end.
func (p *Process) Wait() Result {
	p.t.Helper()
	<-p.done
	if _, exited := errors.AsType[*exec.ExitError](p.err); !exited {
		must(p.t, p.err)
	}
	return Result{Args: p.cmd.Args, Stdout: p.stdout.String(), Stderr: p.stderr.String(), Exit: p.cmd.ProcessState.ExitCode()}
}

// WaitFor polls until done reports true, and fails the test after two minutes.
func WaitFor(t T, what string, done func() bool) {
	t.Helper()
	waitFor(t, what, 20*time.Millisecond, done)
}

func waitFor(t T, what string, interval time.Duration, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// abridged keeps both ends of long output: a Go crash gives its cause first, a log last.
func abridged(s string) string {
	const end = 2000
	if len(s) <= 2*end {
		return s
	}
	return s[:end] + "\n[...]\n" + s[len(s)-end:]
}
