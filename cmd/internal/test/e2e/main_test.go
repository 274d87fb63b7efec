package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/cmd/internal/test/s3test"
)

const moduleRoot = "../../../.."

var moduleDirs = []string{"cmd", "reader", "stats", "xlog"}

var (
	update   = flag.Bool("update", false, "have the tests that are run rewrite their files in testdata")
	program  = flag.String("program", "", "test this build of walsift, given by its absolute path, instead of building one")
	emulator = flag.String("emulator", "", "run -program through this emulator of qemu-user, such as qemu-aarch64")
)

// binary is the program under test, and waldumpLink the same under the name
// pg_waldump. Every user may run them.
var binary, waldumpLink string

// emptyHome is the program's home directory.
var emptyHome string

func TestMain(m *testing.M) {
	flag.Parse()
	environment, stop, err := s3test.Isolate()
	if err != nil {
		panic(err)
	}
	defer stop()
	pgtest.Environment = environment
	dir, err := os.MkdirTemp("", "walsift-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		err = install(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func install(dir string) error {
	suffix := ""
	if runtime.GOOS == "windows" {
		suffix = ".exe"
	}
	binary, waldumpLink = filepath.Join(dir, "walsift"+suffix), filepath.Join(dir, "pg_waldump"+suffix)
	var err error
	switch {
	case *emulator != "": // -0 passes on the name by which the program was called
		err = os.WriteFile(binary, fmt.Appendf(nil, "#!/bin/sh\nexec %s -0 \"$0\" '%s' \"$@\"\n", *emulator, *program), 0o755)
	case *program != "":
		err = os.Symlink(*program, binary)
	default:
		err = build(binary)
	}
	emptyHome = filepath.Join(dir, "home")
	return cmp.Or(err, os.Mkdir(emptyHome, 0o755), os.Link(binary, waldumpLink), os.Chmod(dir, 0o755))
}

func build(output string) error {
	args := []string{"build", "-o", output}
	if raceEnabled() {
		args = append(args, "-race")
		// Or each run of the program ends with a second's sleep.
		if err := os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
			return err
		}
	}
	if out, err := exec.Command("go", append(args, moduleRoot+"/cmd/walsift")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building walsift: %w\n%s", err, out)
	}
	return nil
}

// raceEnabled reports whether the tests, and so the program, run under the race
// detector, which multiplies their memory and time.
func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// walsiftCommand prepares the program, for pgtest.Run or pgtest.Spawn.
func walsiftCommand(args ...string) *exec.Cmd {
	noteSources()
	cmd := pgtest.Command(binary, args...)
	cmd.Env = append(cmd.Env, "HOME="+emptyHome)
	return cmd
}

// noteSources lists the program's source directories. go test reuses a result
// until something that the test itself looked at changes, and knows nothing of
// the build in TestMain.
var noteSources = sync.OnceFunc(func() {
	for _, dir := range moduleDirs {
		_ = filepath.WalkDir(filepath.Join(moduleRoot, dir), func(string, fs.DirEntry, error) error { return nil })
	}
})

// walsift runs the program in UTC, whatever its exit status.
func walsift(t *testing.T, args ...string) pgtest.Result {
	t.Helper()
	return pgtest.Run(t, walsiftCommand(args...))
}

// walsiftJSON runs the program with --format json, requires the exit status and
// decodes the output.
func walsiftJSON[T any](t *testing.T, exit int, args ...string) T {
	t.Helper()
	r := walsift(t, append(slices.Clip(args), "--format", "json")...)
	if r.Exit != exit {
		t.Fatalf("walsift %v: exit status %d, want %d\n%s", args, r.Exit, exit, r.Stderr)
	}
	var v T
	check(t, json.Unmarshal([]byte(r.Stdout), &v))
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sameText reports the first line at which got and want differ.
func sameText(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	g, w := append(strings.SplitAfter(got, "\n"), "(end)"), append(strings.SplitAfter(want, "\n"), "(end)")
	i := 0
	for i < len(g)-1 && i < len(w)-1 && g[i] == w[i] {
		i++
	}
	t.Errorf("%s differs at line %d:\n got %.700q\nwant %.700q", what, i+1, g[i], w[i])
}
