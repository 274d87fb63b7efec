package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// This file takes things away from a running command: its disk, its reader, its
// time and its input.

// readingCommands are a call of each command that reads WAL, less the operand.
var readingCommands = []string{"dump", "dump --stats", "dump --format=jsonl", "dump --format=csv", "dump --format=parquet",
	"stats", "verify", "find", "names", "replay --no-timings", "bench --runs=1 --cache=warm --read=pread"}

// writingCommands make files in the current directory from the WAL of a capture.
func writingCommands(c capture) []string {
	commands := []string{"slice --out=out --start=" + c.StartLSN + " --end=" + c.EndLSN + " " + c.Dir, "gen --out=out --workload=tpcb --duration=1min"}
	for _, format := range []string{"text", "jsonl", "csv", "parquet"} {
		commands = append(commands, "dump --output=out --format="+format+" "+c.Dir)
	}
	return commands
}

// busyWAL generates TPC-B in segments of 4 MB, over 3 MB for each second.
func busyWAL(t *testing.T, duration string) capture {
	t.Helper()
	dir := t.TempDir()
	c := walsiftJSON[capture](t, 0, "gen", "--out", dir, "--workload=tpcb", "--segment-size=4MB", "--duration", duration)
	c.Dir = dir
	return c
}

// limited prepares the program to run under an option of the shell's ulimit.
func limited(limit string, args ...string) *exec.Cmd {
	noteSources()
	return pgtest.Command("/bin/sh", append([]string{"-c", "ulimit " + limit + ` && exec "$0" "$@"`, binary}, args...)...)
}

// procNumber reads a field of a file under /proc/PID. It is 0 once the process has gone.
func procNumber(p *pgtest.Process, file, field string) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Pid, file))
	m := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+)`).FindSubmatch(text)
	if m == nil {
		return 0
	}
	n, _ := strconv.Atoi(string(m[1]))
	return n
}

// stalled starts the program, and returns once it has filled a pipe that nobody reads.
func stalled(t *testing.T, args ...string) (*pgtest.Process, io.Reader) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { r.Close() })
	cmd := walsiftCommand(args...)
	cmd.Stdout = w
	p := pgtest.Spawn(t, cmd)
	check(t, w.Close())
	out := bufio.NewReader(r)
	if _, err := out.Peek(1); err != nil {
		t.Fatalf("walsift %v printed nothing: %s", args, p.Wait().Stderr)
	}
	return p, out
}

func diedOf(cmd *exec.Cmd) syscall.Signal {
	return cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
}

func leftNothing(t *testing.T, what, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	if len(entries) > 0 {
		t.Errorf("%s left %v behind", what, entries)
	}
}

// inScratch makes a new directory the command's current and temporary one.
func inScratch(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "TMPDIR="+cmd.Dir)
	return cmd
}

func TestEndingFullDisk(t *testing.T) {
	t.Parallel()
	c := captured(t, "incident-18")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	defer full.Close()
	for _, command := range readingCommands {
		cmd := inScratch(t, walsiftCommand(append(strings.Fields(command), c.Dir)...))
		cmd.Stdout = full
		if r := pgtest.Run(t, cmd); r.Exit != 2 || strings.Count(r.Stderr, "no space left on device") != 1 {
			t.Errorf("%s: exit status %d, %q", command, r.Exit, r.Stderr)
		}
		leftNothing(t, command, cmd.Dir)
	}
	// A limit on the size of files makes a write fail halfway, as a full disk does.
	for _, command := range append(writingCommands(c), "dump -q --save-fullpage=out "+c.Dir) {
		cmd := inScratch(t, limited("-f 4", strings.Fields(command)...))
		if r := pgtest.Run(t, cmd); r.Exit != 2 || !strings.Contains(r.Stderr, "file too large") {
			t.Errorf("%s: exit status %d, %q", command, r.Exit, r.Stderr)
		}
		leftNothing(t, command, cmd.Dir)
	}
}

func TestEndingClosedPipe(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	check(t, r.Close())
	for _, command := range readingCommands {
		cmd := inScratch(t, walsiftCommand(append(strings.Fields(command), captured(t, "incident-18").Dir)...))
		cmd.Stdout = w
		if r := pgtest.Run(t, cmd); diedOf(cmd) != syscall.SIGPIPE || strings.Contains(r.Stderr, "pipe") || strings.Contains(r.Stderr, "error") {
			t.Errorf("%s: %v, %q", command, cmd.ProcessState, r.Stderr)
		}
		leftNothing(t, command, cmd.Dir)
	}
}

// interrupt sends Ctrl-C once the program has read or written a megabyte. It starts
// over if the program is done by then.
func interrupt(t *testing.T, prepare func() *exec.Cmd) (*exec.Cmd, pgtest.Result) {
	t.Helper()
	for range 20 {
		cmd := prepare()
		p := pgtest.Spawn(t, cmd)
		for p.Running() && procNumber(p, "io", "rchar")+procNumber(p, "io", "wchar") < 1<<20 {
			time.Sleep(200 * time.Microsecond)
		}
		_ = p.Signal(os.Interrupt) // fails if the program is done
		if r := p.Wait(); r.Exit != 0 {
			return cmd, r
		}
	}
	t.Fatalf("%v ends with status 0 in spite of Ctrl-C", prepare().Args)
	return nil, pgtest.Result{}
}

func TestEndingInterrupt(t *testing.T) {
	t.Parallel()
	c := busyWAL(t, "15s")
	commands := writingCommands(c)
	for _, command := range readingCommands {
		commands = append(commands, command+" "+c.Dir)
	}
	for _, command := range commands {
		cmd, r := interrupt(t, func() *exec.Cmd { return inScratch(t, walsiftCommand(strings.Fields(command)...)) })
		if diedOf(cmd) != syscall.SIGINT || strings.Contains(r.Stderr, "error") {
			t.Errorf("%s: %v, %q", command, cmd.ProcessState, r.Stderr)
		}
		leftNothing(t, command, cmd.Dir)
	}

	p, _ := stalled(t, "dump", c.Dir)
	check(t, p.Signal(os.Interrupt))
	if r := p.Wait(); r.Exit != -1 || r.Stderr != "" {
		t.Errorf("behind a stalled pipe: exit status %d, %q", r.Exit, r.Stderr)
	}
}

// TestEndingInputChanges changes a file while dump waits for its reader. Whatever
// was printed must be true, and the end must not pass for the end of the WAL.
func TestEndingInputChanges(t *testing.T) {
	t.Parallel()
	c := busyWAL(t, "5s")
	want := walsift(t, "dump", c.Dir).OK(t)
	files, err := filepath.Glob(c.path("0*"))
	check(t, err)
	for i, file := range files {
		files[i] = filepath.Base(file)
	}
	later, err := os.ReadFile(c.path(files[len(files)-2]))
	check(t, err)
	changes := []struct {
		name, file string
		do         func(path string) error
	}{
		{"removed", files[2], os.Remove},
		{"renamed", files[2], func(path string) error { return os.Rename(path, path[:len(path)-2]+"FF") }},
		{"shrunk", files[0], func(path string) error { return os.Truncate(path, 1<<20) }},
		{"written over", files[0], func(path string) error { return os.WriteFile(path, later, 0o644) }},
	}
	for _, change := range changes {
		for _, path := range []string{"pread", "mmap"} {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(c.Dir)))
			p, out := stalled(t, "dump", "-j1", "--read", path, dir)
			check(t, change.do(filepath.Join(dir, change.file)))
			got, err := io.ReadAll(out)
			check(t, err)
			r := p.Wait()
			if !slices.Contains([]int{1, 2}, r.Exit) || !strings.Contains(r.Stderr, change.file) || strings.Contains(r.Stderr, "goroutine") {
				t.Errorf("%s, %s: exit status %d, %q", change.name, path, r.Exit, r.Stderr)
			}
			if !strings.HasPrefix(want, string(got)) || got[len(got)-1] != '\n' {
				t.Errorf("%s, %s: the output is not whole lines from the start of the WAL", change.name, path)
			}
			check(t, os.RemoveAll(dir))
		}
	}
}
