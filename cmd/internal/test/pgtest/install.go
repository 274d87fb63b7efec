// Package pgtest gives tests real PostgreSQL programs and throw-away servers.
//
// Releases are looked for in $WALSIFT_PG_ROOT/RELEASE/bin, where RELEASE is a
// major such as "18" for its reference minor, or a minor such as "18.0". A test
// that needs an absent program is skipped, or fails if $WALSIFT_REQUIRE_LIVE is
// set. Servers listen on a private unix socket only.
package pgtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// T is the part of testing.TB that this package uses.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Majors lists the majors that live tests use, each standing for its reference minor.
// Neither Debian nor conda-forge has 19, so it is listed only if it was installed by hand.
var Majors = append([]string{"13", "14", "15", "16", "17", "18"}, ifInstalled("19")...)

func ifInstalled(release string) []string {
	root := os.Getenv("WALSIFT_PG_ROOT")
	if _, err := os.Stat(filepath.Join(root, release, "bin", "pg_waldump")); root == "" || err != nil {
		return nil
	}
	return []string{release}
}

// Install is one release of PostgreSQL.
type Install struct {
	Major int
	Bin   string // the directory of its programs
}

// Find returns an installed release.
func Find(t T, release string) Install {
	t.Helper()
	root := os.Getenv("WALSIFT_PG_ROOT")
	if root == "" {
		absent(t, "PostgreSQL "+release+" (WALSIFT_PG_ROOT is not set)")
	}
	major, err := strconv.Atoi(release[:min(2, len(release))])
	must(t, err)
	bin, err := filepath.Abs(filepath.Join(root, release, "bin"))
	must(t, err)
	if _, err := os.Stat(filepath.Join(bin, "pg_waldump")); err != nil {
		absent(t, "PostgreSQL "+release+" in "+bin)
	}
	return Install{Major: major, Bin: bin}
}

// Path returns the path of one of the release's programs. An absolute path is
// returned as it is.
func (i Install) Path(program string) string {
	if filepath.IsAbs(program) {
		return program
	}
	return filepath.Join(i.Bin, program)
}

// Waldump runs the release's pg_waldump, whatever its exit status.
func (i Install) Waldump(t T, args ...string) Result {
	t.Helper()
	return Run(t, Command(i.Path("pg_waldump"), args...))
}

// Program returns the absolute path of the first of names that is on $PATH.
func Program(t T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	absent(t, strings.Join(names, " or "))
	return ""
}

func absent(t T, what string) {
	t.Helper()
	if os.Getenv("WALSIFT_REQUIRE_LIVE") != "" {
		t.Fatalf("WALSIFT_REQUIRE_LIVE is set, and this is missing: %s", what)
	}
	t.Skipf("needs %s", what)
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
