//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// lastRelease is the commit of the second peer. Ratios to pg_waldump move by a fifth between hosts.
const lastRelease = "f0e64e5"

// A releaseRow is work that this build and the last release both do, on TPC-B with two cores.
type releaseRow struct {
	name, args string
	differs    bool // the two print different bytes
}

var releaseRows = []releaseRow{
	{name: "parquet", args: "dump --format parquet", differs: true},
	{name: "csv", args: "dump --format csv"},
	{name: "text", args: "dump"},
	{name: "stats", args: "dump --stats"},
	{name: "jsonl", args: "dump --format jsonl"},
	{name: "verify", args: "verify", differs: true},
	{name: "find", args: "find", differs: true},
}

// releaseNames returns the names that only the comparison with the release has.
func releaseNames() (names []string) {
	for _, r := range releaseRows {
		if !slices.ContainsFunc(rows, func(other row) bool { return other.name == r.name }) {
			names = append(names, r.name)
		}
	}
	return names
}

// release returns the last release's program, and builds it if no earlier run has. If the clone
// lacks that commit, it says so and returns nothing.
func (s *session) release() string {
	dir := filepath.Join(s.dir, "release-"+lastRelease)
	program := filepath.Join(dir, "walsift")
	if _, err := os.Stat(program); err == nil {
		return program
	}
	run := func(name string, args ...string) pgtest.Result {
		cmd := pgtest.Command(pgtest.Program(s, name), args...)
		cmd.Env = os.Environ() // Go and git need their settings
		return pgtest.Run(s, cmd)
	}
	if run("git", "cat-file", "-e", lastRelease+"^{commit}").Exit != 0 {
		fmt.Printf("\nNot compared with the last release: this directory's git history lacks commit %s. "+
			"In a shallow clone, `git fetch --unshallow` gets it.\n", lastRelease)
		return ""
	}
	fmt.Fprintf(os.Stderr, "making %s\n", program)
	source := filepath.Join(dir, "source")
	s.must(os.RemoveAll(source))
	s.must(os.MkdirAll(source, 0o755))
	run("git", "archive", "--output", source+".tar", lastRelease).OK(s)
	run("tar", "-xf", source+".tar", "-C", source).OK(s)
	run("make", "-C", source, "build", "VERSION="+lastRelease).OK(s)
	s.must(os.Rename(filepath.Join(source, "walsift"), program))
	s.must(os.RemoveAll(source))
	s.must(os.Remove(source + ".tar"))
	return program
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (s *session) printRelease(wanted []string) {
	chosen := slices.DeleteFunc(slices.Clone(releaseRows), func(r releaseRow) bool { return !slices.Contains(wanted, r.name) })
	start := slices.Contains(wanted, "start")
	if len(chosen) == 0 && !start {
		return
	}
	program := s.release()
	if program == "" {
		return
	}
	both := func(args, operand string) (theirs, ours *contender) {
		theirs = s.ours(2, args, operand)
		theirs.commands[0][0] = program
		return theirs, s.ours(2, args, operand)
	}
	in := s.input("tpcb")
	if len(chosen) > 0 {
		fmt.Printf("\n| Work, two cores | Release %s | This build | Times as fast | Peak memory |\n|---|--:|--:|--:|--:|\n", lastRelease)
	}
	for _, r := range chosen {
		theirs, ours := both(r.args, in.dir)
		if !r.differs && !bytes.Equal(s.digest(theirs), s.digest(ours)) {
			s.Fatalf("%s: the output is not that of the last release", r.name)
		}
		rounds := 5 * s.runs // the differences are small beside the noise
		if r.name == "parquet" || r.name == "csv" {
			rounds = s.runs
		}
		s.race(rounds, theirs, ours)
		fmt.Printf("| %s | %.3f s | %.3f s | %.2f× | %d MB |\n", r.name, theirs.median().Seconds(), ours.median().Seconds(),
			timesAsFast(ours.times, theirs.times), ours.peakKB>>10)
	}
	if slices.Contains(wanted, "parquet") {
		var theirSize, ourSize byteCounter
		theirs, ours := both("dump --format parquet", in.dir)
		s.run(theirs, &theirSize)
		s.run(ours, &ourSize)
		fmt.Printf("\nThe Parquet file has %d MB, which is %.2f times the release's.\n", ourSize>>20, float64(ourSize)/float64(theirSize))
	}
	if start {
		theirs, ours := both("dump -n1", in.files[0])
		s.race(10*s.runs, theirs, ours)
		fmt.Printf("\n`dump -n1` takes %v, and the release's %v.\n",
			ours.median().Round(100*time.Microsecond), theirs.median().Round(100*time.Microsecond))
	}
}
