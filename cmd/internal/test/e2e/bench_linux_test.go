package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// traced runs the program under strace, and returns the calls that it lists.
func traced(t *testing.T, options string, args ...string) (pgtest.Result, string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "trace")
	noteSources()
	r := pgtest.Run(t, pgtest.Command(pgtest.Program(t, "strace"),
		slices.Concat([]string{"-f", "--seccomp-bpf", "-o", file}, strings.Fields(options), []string{binary}, args)...))
	calls, err := os.ReadFile(file)
	check(t, err)
	return r, string(calls)
}

// needMethod skips a test where the kernel, the container or the file system refuses a read method.
func needMethod(t *testing.T, method, dir string) {
	t.Helper()
	r := walsift(t, "dump", "-n1", "--read", method, dir)
	for _, refusal := range []string{"io_uring is refused", "io_uring is not available", "refuses direct I/O"} {
		if strings.Contains(r.Stderr, refusal) {
			t.Skip(r.Stderr)
		}
	}
}

func TestUringBatchesItsReads(t *testing.T) {
	wal := unpacked(t, "all-18")
	count := func(args string) (reads int64, preads, all int) {
		r, calls := traced(t, "-e trace=pread64,io_uring_setup,io_uring_enter",
			append([]string{"bench", wal.Dir, "--block-size=8kB", "--depth=32", "--runs=1", "--format=json"}, strings.Fields(args)...)...)
		var report benchReport
		check(t, json.Unmarshal([]byte(r.OK(t)), &report))
		if report.Results[0].Records != wal.Records {
			t.Errorf("%s: %d records, want %d", args, report.Results[0].Records, wal.Records)
		}
		preads = strings.Count(calls, "pread64(")
		return report.Results[0].Calls, preads, preads + strings.Count(calls, "io_uring_setup(") + strings.Count(calls, "io_uring_enter(")
	}
	// The input is first opened with pread, whatever is to be timed. This call is refused just after that.
	_, opening := traced(t, "-e trace=pread64", "bench", wal.Dir, "--block-size=1kB")
	wantReads, _, byPread := count("--read=pread")
	for _, args := range []string{"--read=uring", "--read=uring --cache=cold", "--read=uring-direct"} {
		t.Run(args, func(t *testing.T) {
			needMethod(t, strings.TrimPrefix(strings.Fields(args)[0], "--read="), wal.Dir)
			reads, preads, all := count(args)
			t.Logf("%d reads in %d calls, against pread's %d", reads, all, byPread)
			if reads != wantReads || 3*all >= byPread || preads > strings.Count(opening, "pread64(") {
				t.Errorf("%d reads in %d calls, of which %d are pread; want %d in under a third of %d", reads, all, preads, wantReads, byPread)
			}
		})
	}
}

var uringCommands = []string{"dump", "dump --format=jsonl", "stats", "verify", "find", "names"}

func TestEveryCommandReadsByUring(t *testing.T) {
	needMethod(t, "uring-direct", unpacked(t, "torn-18").Dir)
	for _, dir := range []string{unpacked(t, "incident-18").Dir, captured(t, "basebackup-18").Dir, captured(t, "promotion-18").Dir} {
		for _, command := range uringCommands {
			args := append(strings.Fields(command), dir)
			want := walsift(t, args...).OK(t)
			for _, method := range []string{"uring", "uring-direct"} {
				sameText(t, command+" by "+method, walsift(t, append(args, "--read", method)...).OK(t), want)
			}
		}
	}
}

// strace makes the program's own calls fail, as a container's profile would.
func TestRefusedUringIsAnError(t *testing.T) {
	dir := unpacked(t, "torn-18").Dir
	commands := append([]string{"bench", "slice --out=" + filepath.Join(t.TempDir(), "slice")}, uringCommands...)
	for _, command := range commands {
		for errno, want := range map[string]string{"EPERM": "io_uring is refused", "ENOSYS": "io_uring is not available"} {
			r, _ := traced(t, "-e trace=io_uring_setup -e inject=io_uring_setup:error="+errno, append(strings.Fields(command), "--read=uring", dir)...)
			if saysAll(t, r, 2, want); r.Stdout != "" {
				t.Errorf("%s printed %q", command, r.Stdout)
			}
		}
	}
	needMethod(t, "uring", dir)
	r, _ := traced(t, "-e trace=io_uring_enter -e inject=io_uring_enter:error=ENOMEM:when=30+",
		"bench", dir, "--read=uring", "--depth=8", "--block-size=8kB", "--runs=100")
	saysAll(t, r, 2, "io_uring_enter: cannot allocate memory")
}

func TestBenchTurnsReadaheadOff(t *testing.T) {
	wal := unpacked(t, "torn-18")
	for method, advice := range map[string]string{"pread": "POSIX_FADV_RANDOM", "seek": "POSIX_FADV_RANDOM", "uring": "POSIX_FADV_RANDOM", "mmap": "MADV_RANDOM"} {
		t.Run(method, func(t *testing.T) {
			needMethod(t, method, wal.Dir)
			for _, setting := range []string{"on", "off"} {
				r, calls := traced(t, "-e trace=/fadvise,madvise",
					"bench", wal.Dir, "--read", method, "--readahead", setting, "--block-size=64kB", "--runs=1", "--format=json")
				var report struct {
					Results []struct {
						Readahead string
						Records   int64
					}
				}
				check(t, json.Unmarshal([]byte(r.OK(t)), &report))
				got, advised := report.Results[0], strings.Contains(calls, advice)
				if got.Readahead != setting || got.Records != wal.Records || advised != (setting == "off") {
					t.Errorf("%s: got %+v, and %s is %t", setting, got, advice, advised)
				}
			}
		})
	}
}
