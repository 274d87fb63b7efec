//go:build unix

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// cliDiedOf requires that a program was ended by a signal, and said nothing.
func cliDiedOf(t *testing.T, cmd *exec.Cmd, r pgtest.Result, sig syscall.Signal) {
	t.Helper()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != sig || r.Stderr != "" {
		t.Errorf("%v: %v, want %v; stderr %q", cmd.Args[1:], cmd.ProcessState, sig, r.Stderr)
	}
}

// cliDumpToPipe starts a long dump, and returns once it has begun to write.
func cliDumpToPipe(t *testing.T) (*exec.Cmd, *pgtest.Process, *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	cmd := walsiftCommand("dump", captured(t, "all-18").Dir)
	cmd.Stdout = w
	p := pgtest.Spawn(t, cmd)
	check(t, w.Close())
	_, err = io.ReadFull(r, make([]byte, 1))
	check(t, err)
	return cmd, p, r
}

func TestCLIClosedPipe(t *testing.T) {
	cmd, p, pipe := cliDumpToPipe(t)
	check(t, pipe.Close())
	cliDiedOf(t, cmd, p.Wait(), syscall.SIGPIPE)
}

func TestCLISignalBehindStalledPipe(t *testing.T) {
	cmd, p, _ := cliDumpToPipe(t)
	time.Sleep(300 * time.Millisecond) // for the pipe to fill
	check(t, p.Signal(syscall.SIGTERM))
	cliDiedOf(t, cmd, p.Wait(), syscall.SIGTERM)
}

func TestCLISignalLeavesNoFile(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		temp := t.TempDir()
		cmd := walsiftCommand("bench", "--runs", "1000", captured(t, "all-18").Dir) // unpacks into TMPDIR
		cmd.Env = append(cmd.Env, "TMPDIR="+temp)
		p := pgtest.Spawn(t, cmd)
		pgtest.WaitFor(t, "a temporary file", func() bool {
			found, _ := filepath.Glob(filepath.Join(temp, "*", "*"))
			return found != nil || !p.Running()
		})
		check(t, p.Signal(sig))
		cliDiedOf(t, cmd, p.Wait(), sig)
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("%v left %v", sig, left)
		}
	}
}

func TestCLIFullDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	dir := captured(t, "all-18").Dir
	for _, args := range [][]string{{"--version"}, {"man"}, {"dump", dir}, {"bench", "--runs=1", "--read=pread", dir}} {
		cmd := walsiftCommand(args...)
		cmd.Stdout = full
		if r := pgtest.Run(t, cmd); r.Exit != 2 || strings.Count(r.Stderr, "no space left") != 1 {
			t.Errorf("%v: exit status %d, stderr %q", args, r.Exit, r.Stderr)
		}
	}
}

func TestCLIOptionErrorsMatchPgWaldump(t *testing.T) {
	pg := pgtest.Find(t, "18")
	for _, line := range []string{
		"-k", "-bk", "-b-", "-n", "--nope", "--nope=1", "--s", "--sta=1", "--f", "--r", "--b", "--=x", "--lim", "--t",
		"--bkp=1", "--h", "--v", "-b --help", "-b -V", "-b -?", "-h", "-z -:",
	} {
		args := strings.Fields(line)
		want, got := pg.Waldump(t, args...), pgtest.Run(t, pgtest.Command(waldumpLink, args...))
		// The C library's complaints begin with the program as invoked.
		wantText := strings.ReplaceAll(want.Stderr, want.Args[0], "")
		if gotText := strings.ReplaceAll(got.Stderr, waldumpLink, ""); gotText != wantText || got.Exit != want.Exit || got.Stdout != "" {
			t.Errorf("%s: got %d, %q; want %d, %q", line, got.Exit, gotText, want.Exit, wantText)
		}
	}
}

func TestCLIManual(t *testing.T) {
	cmd := pgtest.Command(pgtest.Program(t, "groff"), "-man", "-ww", "-Tutf8", "-P-cbu")
	cmd.Stdin = strings.NewReader(walsift(t, "man").OK(t))
	r := pgtest.Run(t, cmd)
	if text := r.OK(t); r.Stderr != "" || !strings.Contains(text, "-n, --limit") || !strings.Contains(text, "WALSIFT BENCH") {
		t.Errorf("warnings %q, page:\n%s", r.Stderr, text)
	}
}

func TestCLICompletion(t *testing.T) {
	script := func(t *testing.T, shell string) string {
		path := filepath.Join(t.TempDir(), "script")
		check(t, os.WriteFile(path, []byte(walsift(t, "completion", shell).OK(t)), 0o600))
		return path
	}
	cases := map[string]string{
		"walsift be":                    "bench",
		"walsift bench --no-":           "--no-decode",
		"walsift bench --read pread,mm": "pread,mmap",
		"walsift bench cli_te":          "cli_test.go",
		"walsift completion z":          "zsh",
	}
	for _, shell := range []struct {
		name    string
		command func(t *testing.T, line string) *exec.Cmd
	}{
		{"bash", func(t *testing.T, line string) *exec.Cmd {
			return pgtest.Command(pgtest.Program(t, "bash"), "-c", `source "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
				_walsift walsift "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"; echo "${COMPREPLY[@]}"`, script(t, "bash"), line)
		}},
		{"fish", func(t *testing.T, line string) *exec.Cmd {
			return pgtest.Command(pgtest.Program(t, "fish"), "--no-config", "-c", `source $argv[1]; complete -C $argv[2] | cut -f1`, script(t, "fish"), line)
		}},
	} {
		t.Run(shell.name, func(t *testing.T) {
			for line, want := range cases {
				if got := pgtest.Run(t, shell.command(t, line)).OK(t); got != want+"\n" {
					t.Errorf("%s: got %q, want %s", line, got, want)
				}
			}
		})
	}
	t.Run("zsh", func(t *testing.T) { // completes only on a terminal, so this checks the syntax
		pgtest.Run(t, pgtest.Command(pgtest.Program(t, "zsh"), "-n", script(t, "zsh"))).OK(t)
	})
}
