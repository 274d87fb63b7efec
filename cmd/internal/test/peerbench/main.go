//go:build linux

// Peerbench times walsift beside pg_waldump 18 and test_decoding, on WAL that a real
// server makes, and prints Markdown tables. `make bench` runs it.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A session stands in for a test, so that the benchmark can use pgtest.
type session struct {
	pg       pgtest.Install
	dir      string // keeps the inputs from run to run
	walsift  string
	runs     int
	cleanups []func()
}

func main() {
	s := &session{}
	names := releaseNames()
	for _, r := range rows {
		names = append(names, r.name)
	}
	names = append(names, "start", "memory")
	for _, w := range rowWorks {
		names = append(names, w.name)
	}
	flag.StringVar(&s.dir, "data", ".cache/bench", "directory that keeps the generated WAL, about 3 GB")
	flag.StringVar(&s.walsift, "walsift", "./walsift", "program to time")
	flag.IntVar(&s.runs, "runs", 5, "timed runs of each command")
	only := flag.String("rows", "", "comma-separated subset of "+strings.Join(names, ","))
	prepare := flag.Bool("prepare", false, "make the inputs and stop")
	flag.Parse()

	wanted := names
	if *only != "" {
		wanted = strings.Split(*only, ",")
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			s.Fatalf("no row %q; there are %s", name, strings.Join(names, ","))
		}
	}
	if s.runs < 1 {
		s.Fatalf("-runs must be at least 1")
	}
	var err error
	s.dir, err = filepath.Abs(s.dir)
	s.must(err)
	s.pg = pgtest.Find(s, "18")
	// Ctrl-C ends the running child, whose failure then stops the server.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(wanted, r.name) })
	for _, r := range chosen {
		s.input(r.input)
	}
	works := slices.DeleteFunc(slices.Clone(rowWorks), func(w rowWork) bool { return !slices.Contains(wanted, w.name) })
	for _, w := range works {
		s.rowsInput(w)
	}
	if *prepare {
		return
	}
	s.printSetup()
	s.printSpeed(chosen)
	s.printRelease(wanted)
	if slices.Contains(wanted, "start") {
		s.printStart()
	}
	if slices.Contains(wanted, "memory") {
		s.printMemory()
	}
	s.printRows(works)
}

func (s *session) Helper() {}

func (s *session) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *session) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *session) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "peerbench: "+format+"\n", args...)
	s.cleanUp()
	os.Exit(1)
}

func (s *session) cleanUp() {
	for n := len(s.cleanups); n > 0; n = len(s.cleanups) {
		f := s.cleanups[n-1]
		s.cleanups = s.cleanups[:n-1]
		f()
	}
}

func (s *session) must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}
