package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

var (
	moreCases = flag.String("cases", "", "compare with pg_waldump on each directory of plain WAL and case.json in this one")
)

// goldenCases are the cases that pg_waldump can read once they are unpacked.
var goldenCases = []string{"all-13", "all-14", "all-15", "all-16", "all-17", "all-18", "bigrecord-18", "cross4gb-18", "custom-18",
	"diverged-18", "incident-18", "overwrite-13", "overwrite-18", "pgbench-18", "promotion-18", "recycled-18", "recycled-switch-18",
	"seg16mb-18", "torn-18", "all-19", "incident-19", "overwrite-19", "promotion-19", "torn-19"}

// TestDumpGolden needs no PostgreSQL: it holds walsift to what pg_waldump did.
func TestDumpGolden(t *testing.T) {
	for _, name := range goldenCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, golden := examine(t, oneTimeline(t, unpacked(t, name))), readGolden(t, name)
			ways := readWays(t, s)
			calls := goldenCalls(t, name, s)
			if len(calls) != len(golden) {
				t.Errorf("%d calls, but %d golden results", len(calls), len(golden))
			}
			for i, c := range calls {
				want := golden[c.String()]
				if got := c.start(t, s, waldumpLink)().String(); got != want {
					t.Errorf("pg_waldump %v\n got %s\nwant %s", c, got, want)
				}
				if way := ways[i%len(ways)]; c.whole {
					sameOutput(t, c, way, c.start(t, s, binary, way...)(), want)
				}
			}
			// The directory as committed: compressed, with every timeline.
			all := call{args: []string{captured(t, name).Dir}}
			sameOutput(t, all, nil, all.start(t, s, binary, "dump")(), golden[calls[0].String()])
		})
	}
}

// TestDumpLive repeats the golden calls with the real program, so that a difference
// shows as text, and the golden results cannot go stale.
func TestDumpLive(t *testing.T) {
	if raceEnabled() {
		t.Skip("TestDumpGolden makes the same calls")
	}
	for _, name := range liveCases(t, goldenCases...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := captured(t, name)
			pg := pgtest.Find(t, strconv.Itoa(c.Major))
			s := examine(t, oneTimeline(t, unpacked(t, name)))
			results := compareLive(t, pg, s, goldenCalls(t, name, s))
			var text strings.Builder
			for _, c := range slices.Sorted(maps.Keys(results)) {
				fmt.Fprintf(&text, "%s\t%s\n", c, results[c])
			}
			if *update {
				check(t, os.WriteFile(goldenPath(name), []byte(text.String()), 0o644))
			}
			golden, err := os.ReadFile(goldenPath(name))
			check(t, err)
			sameText(t, goldenPath(name), string(golden), text.String())
		})
	}
}

// TestDumpFreshWAL covers servers whose records differ from the fixtures': older
// minors, and a 15 that has every compression method.
func TestDumpFreshWAL(t *testing.T) {
	for _, release := range []string{"15.1", "15-debian", "16.0", "18.0"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			server := pgtest.Start(t, release, "wal_level = logical", "wal_log_hints = on", "track_commit_timestamp = on")
			reference := pgtest.Find(t, strconv.Itoa(server.Major))
			server.Run(pgtest.Program(t, "mkdir"), filepath.Join(server.Data, "space"))
			server.Switch()
			first := server.SQL("CHECKPOINT", "SELECT pg_walfile_name(pg_current_wal_lsn())")
			for _, script := range []string{"prelude", "heap", "indexes", "cluster"} {
				server.Script(filepath.Join(testdata, "recipes", "sql", script+".sql"))
			}
			server.Run("pgbench", "-i")
			server.Run("pgbench", "-c", "4", "-t", "200")
			last := server.Switch()
			server.Crash()
			s := examine(t, capture{Dir: server.WAL, Major: server.Major, FirstSegment: first, LastSegment: last})
			calls := contentCalls(t, s)
			if raceEnabled() {
				calls = calls[:2]
			}
			compareLive(t, reference, s, calls)
		})
	}
}

// TestDumpMoreCases runs on WAL that is too large to commit.
func TestDumpMoreCases(t *testing.T) {
	if *moreCases == "" {
		t.Skip("no -cases")
	}
	files, err := filepath.Glob(filepath.Join(*moreCases, "*", "case.json"))
	check(t, err)
	for _, file := range files {
		c := readCapture(t, filepath.Dir(file))
		if _, err := os.Stat(c.path(c.LastSegment)); err != nil || !slices.Contains(pgtest.Majors, strconv.Itoa(c.Major)) {
			continue
		}
		t.Run(filepath.Base(c.Dir), func(t *testing.T) {
			t.Parallel()
			s := examine(t, oneTimeline(t, c))
			compareLive(t, pgtest.Find(t, strconv.Itoa(c.Major)), s, append(contentCalls(t, s), endCalls(s)...))
		})
	}
}

func goldenCalls(t *testing.T, name string, s subject) []call {
	calls := append(contentCalls(t, s), endCalls(s)...)
	if strings.HasPrefix(name, "all-") {
		calls = slices.Concat(calls, rangeCalls(t, s), harmCalls(t, s))
	}
	if name == "all-18" {
		calls = slices.Concat(calls, zoneCalls(s), optionCalls(s))
	}
	if name == "all-19" {
		calls = slices.Concat(calls, longLSNCalls(t, s), tarCalls(t, s))
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(calls, func(c call) bool {
		defer func() { seen[c.String()] = true }()
		return seen[c.String()]
	})
}

// compareLive makes each call with both programs, and returns pg_waldump's results.
func compareLive(t *testing.T, pg pgtest.Install, s subject, calls []call) map[string]string {
	ways, results := readWays(t, s), map[string]string{}
	compare := func(c call, want outcome) {
		results[c.String()] = want.String()
		if got := c.start(t, s, waldumpLink)(); got != want {
			t.Errorf("pg_waldump %v\n got %s\nwant %s", c, got, want)
			sameText(t, "its output", c.text(t, s, waldumpLink), c.text(t, s, pg.Path("pg_waldump")))
		}
		for i, way := range ways {
			if c.every || c.whole && i == len(results)%len(ways) {
				sameOutput(t, c, way, c.start(t, s, binary, way...)(), want.String())
			}
		}
	}
	var waiting []func()
	for _, c := range calls {
		if c.waits {
			wait := c.start(t, s, pg.Path("pg_waldump"))
			waiting = append(waiting, func() { compare(c, wait()) })
		}
	}
	for _, c := range calls {
		if !c.waits {
			compare(c, c.start(t, s, pg.Path("pg_waldump"))())
		}
	}
	for _, finish := range waiting {
		finish()
	}
	return results
}

// readWays lists `walsift dump` on each read method, sequential and parallel.
func readWays(t *testing.T, s subject) (ways [][]string) {
	for _, path := range []string{"pread", "seek", "mmap", "direct"} {
		if path == "direct" && os.Getenv("WALSIFT_REQUIRE_LIVE") == "" && walsift(t, "dump", "-n1", "--read=direct", s.path(s.FirstSegment)).Exit == 2 {
			t.Log("the temporary directory refuses direct reads")
			continue
		}
		ways = append(ways, []string{"dump", "--read=" + path, "-j1"}, []string{"dump", "--read=" + path, "-j5"})
	}
	return ways
}

// An outcome is all that a call leaves behind.
type outcome struct {
	output string // digests of the standard output and of any saved pages
	exit   int
	stderr string
}

// String is the form in which testdata/golden keeps an outcome.
func (o outcome) String() string { return fmt.Sprintf("%s\t%d\t%q", o.output, o.exit, o.stderr) }

type lineDigest struct {
	hash.Hash
	lines int
}

func (d *lineDigest) Write(text []byte) (int, error) {
	d.lines += bytes.Count(text, []byte("\n"))
	return d.Hash.Write(text)
}

// sameOutput requires success, and the output of a result in golden form.
func sameOutput(t *testing.T, c call, way []string, got outcome, golden string) {
	t.Helper()
	if want, _, _ := strings.Cut(golden, "\t"); got.output != want || got.exit != 0 {
		t.Errorf("walsift %s %v\n got %s\nwant %s\t0", strings.Join(way, " "), c, got, want)
	}
}

func (c call) command(t *testing.T, s subject, program string, first ...string) *exec.Cmd {
	t.Helper()
	noteSources()
	cmd := pgtest.Command(program, slices.Concat(first, c.args)...)
	cmd.Dir = s.Dir
	if c.env != "" {
		cmd.Env = append(cmd.Env, c.env)
	}
	if c.harm != nil {
		cmd.Dir = t.TempDir()
		for n := range 3 {
			check(t, os.Link(s.path(s.file(n)), filepath.Join(cmd.Dir, s.file(n))))
		}
		c.harm.do(t, cmd.Dir)
	}
	return cmd
}

// start begins the call, and returns a function that waits for its outcome.
func (c call) start(t *testing.T, s subject, program string, first ...string) func() outcome {
	t.Helper()
	cmd, out := c.command(t, s, program, first...), &lineDigest{Hash: sha256.New()}
	cmd.Stdout = out
	p := pgtest.Spawn(t, cmd)
	return func() outcome {
		r := p.Wait()
		output := fmt.Sprintf("%d lines %.8x%s", out.lines, out.Sum(nil), takePages(t, filepath.Join(cmd.Dir, pagesDir)))
		if c.harm != nil {
			check(t, os.RemoveAll(cmd.Dir))
		}
		return outcome{output, r.Exit, strings.ReplaceAll(r.Stderr, program, "pg_waldump")}
	}
}

// text makes the call for its standard output alone.
func (c call) text(t *testing.T, s subject, program string) string {
	cmd := c.command(t, s, program)
	defer takePages(t, filepath.Join(cmd.Dir, pagesDir))
	return pgtest.Run(t, cmd).Stdout
}

// takePages digests the names and contents of the files under dir, and removes it.
func takePages(t *testing.T, dir string) string {
	t.Helper()
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	n, h, tree := 0, sha256.New(), os.DirFS(dir)
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		h.Write(append(data, name...))
		n++
		return err
	}))
	check(t, os.RemoveAll(dir))
	return fmt.Sprintf(", %d pages %.8x", n, h.Sum(nil))
}

// oneTimeline copies the plain segments along a case's newest timeline under the
// names of timeline 1, since pg_waldump follows no history.
func oneTimeline(t *testing.T, c capture) capture {
	t.Helper()
	entries, err := os.ReadDir(c.Dir)
	check(t, err)
	rename := func(name string) string { return "00000001" + name[8:] }
	dir := t.TempDir()
	for _, entry := range entries { // in order, so a later timeline's file wins
		if _, ok := xlog.ParseSegmentName(entry.Name()); ok {
			data, err := os.ReadFile(c.path(entry.Name()))
			check(t, err)
			check(t, os.WriteFile(filepath.Join(dir, rename(entry.Name())), data, 0o644))
		}
	}
	c.Dir, c.FirstSegment, c.LastSegment = dir, rename(c.FirstSegment), rename(c.LastSegment)
	return c
}

func goldenPath(name string) string { return filepath.Join(testdata, "golden", name+".tsv") }

func readGolden(t *testing.T, name string) map[string]string {
	t.Helper()
	text, err := os.ReadFile(goldenPath(name))
	check(t, err)
	golden := map[string]string{}
	for line := range strings.Lines(string(text)) {
		c, result, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		golden[c] = result
	}
	return golden
}
