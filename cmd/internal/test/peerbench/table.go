//go:build linux

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A row is one piece of work, done by walsift and by pg_waldump.
type row struct {
	name, input string
	ours, peer  string // arguments before the input's
	differs     bool   // the two print different things
	cold        bool
	unzstd      bool // the peer needs the archive decompressed first
}

var rows = []row{
	{name: "text", input: "tpcb", ours: "dump"},
	{name: "stats", input: "tpcb", ours: "dump --stats", peer: "--stats"},
	{name: "jsonl", input: "tpcb", ours: "dump --format jsonl", differs: true},
	{name: "verify-zstd", input: "tpcb-zstd", ours: "verify", peer: "-q", differs: true, unzstd: true},
	{name: "bulk-text", input: "bulk", ours: "dump"},
	{name: "bulk-stats", input: "bulk", ours: "dump --stats", peer: "--stats"},
	{name: "1mb-text", input: "tpcb-1mb", ours: "dump"},
	{name: "1mb-stats", input: "tpcb-1mb", ours: "dump --stats", peer: "--stats"},
	{name: "1gb-text", input: "tpcb-1gb", ours: "dump"},
	{name: "1gb-stats", input: "tpcb-1gb", ours: "dump --stats", peer: "--stats"},
	{name: "cold-text", input: "tpcb", ours: "dump", cold: true},
	{name: "cold-stats", input: "tpcb", ours: "dump --stats", peer: "--stats", cold: true},
}

func (s *session) printSetup() {
	info, err := os.ReadFile("/proc/cpuinfo")
	s.must(err)
	cpu := "an unnamed processor"
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		cpu = string(m[1])
	}
	fmt.Printf("Against %s on %s. Medians of %d alternating runs, TZ=UTC, output to /dev/null.\n",
		strings.TrimSpace(s.pg.Waldump(s, "--version").OK(s)), cpu, s.runs)
}

func (s *session) printSpeed(chosen []row) {
	if len(chosen) == 0 {
		return
	}
	fmt.Println("\n| Work | Files | Peer | One core | Two cores | cat | Peak memory |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, r := range chosen {
		in := s.input(r.input)
		peer, one, two := s.peer(r, in), s.ours(1, r.ours, in.dir), s.ours(2, r.ours, in.dir)
		cat := contend(1, append([]string{pgtest.Program(s, "cat")}, in.files...)...)
		if !r.differs && !bytes.Equal(s.digest(peer), s.digest(two)) {
			s.Fatalf("%s: the output is not pg_waldump's", r.name)
		}
		all := []*contender{peer, one, two, cat}
		if r.cold {
			for _, c := range all {
				c.before = func() { s.evict(in.files) }
			}
		}
		s.race(s.runs, all...)
		s.cleanUp()
		against := func(c *contender) string {
			return fmt.Sprintf("%.3f s, %.1f×", c.median().Seconds(), peer.median().Seconds()/c.median().Seconds())
		}
		fmt.Printf("| %s | %d MB | %.3f s | %s | %s | %s | %d MB |\n", r.name, s.size(in.files)>>20,
			peer.median().Seconds(), against(one), against(two), against(cat), max(one.peakKB, two.peakKB)>>10)
	}
}

func (s *session) printStart() {
	in := s.input("tpcb")
	ours, peer := s.ours(2, "dump -n1", in.files[0]), contend(2, s.pg.Path("pg_waldump"), "-n1", in.files[0])
	s.race(10*s.runs, ours, peer)
	fmt.Printf("\n`dump -n1` takes %v, and `pg_waldump -n1` %v.\n",
		ours.median().Round(100*time.Microsecond), peer.median().Round(100*time.Microsecond))
}

func (s *session) printMemory() {
	files := s.input("tpcb").files
	tenth, huge := files[:len(files)/10+1], s.input("tpcb-1gb").files
	fmt.Printf("\n| Peak memory, two cores | %d MB | %d MB | 1 GB segments |\n|---|--:|--:|--:|\n", s.size(tenth)>>20, s.size(files)>>20)
	for _, command := range []string{"dump", "stats", "verify", "find"} {
		all := []*contender{s.ours(2, command, tenth...), s.ours(2, command, files...), s.ours(2, command, huge...)}
		s.race(1, all...)
		fmt.Printf("| %s | %d MB | %d MB | %d MB |\n", command, all[0].peakKB>>10, all[1].peakKB>>10, all[2].peakKB>>10)
	}
}

func (s *session) ours(cores int, args string, operands ...string) *contender {
	return contend(cores, slices.Concat([]string{s.walsift}, strings.Fields(args), []string{fmt.Sprint("-j", cores)}, operands)...)
}

func (s *session) peer(r row, in input) *contender {
	c, dir := &contender{cores: 2}, in.dir
	if r.unzstd {
		dir = filepath.Join(s.dir, "unpacked")
		remove := func() { s.must(os.RemoveAll(dir)) }
		s.Cleanup(remove)
		c.before = func() {
			remove()
			s.must(os.Mkdir(dir, 0o755))
		}
		c.commands = append(c.commands, append([]string{pgtest.Program(s, "zstd"), "-qd", "--output-dir-flat", dir}, in.files...))
	}
	segment := func(path string) string { return strings.TrimSuffix(filepath.Base(path), ".zst") }
	c.commands = append(c.commands, slices.Concat([]string{s.pg.Path("pg_waldump")}, strings.Fields(r.peer),
		[]string{"-p", dir, segment(in.files[0]), segment(in.files[len(in.files)-1])}))
	return c
}

func (s *session) digest(c *contender) []byte {
	h := sha256.New()
	s.run(c, h)
	return h.Sum(nil)
}

func (s *session) size(files []string) (n int64) {
	for _, path := range files {
		info, err := os.Stat(path)
		s.must(err)
		n += info.Size()
	}
	return n
}
