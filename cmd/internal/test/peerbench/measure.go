//go:build linux

package main

import (
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A contender is a list of commands, run one after another and timed as one.
type contender struct {
	commands [][]string
	cores    int
	before   func() // not timed

	times  []time.Duration
	cpu    time.Duration // of the last run, user and system
	peakKB int
}

func contend(cores int, command ...string) *contender {
	return &contender{commands: [][]string{command}, cores: cores}
}

func (c *contender) median() time.Duration { return median(c.times) }

func median[T time.Duration | float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// timesAsFast returns the median of the rounds' ratios. A busy moment slows both runs of a
// round, so that varies much less than the ratio of two medians.
func timesAsFast(ours, theirs []time.Duration) float64 {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = theirs[i].Seconds() / ours[i].Seconds()
	}
	return median(ratios)
}

// race runs the contenders in turn, so that a busy moment slows them all alike.
// The first round warms the cache and is not counted.
func (s *session) race(runs int, contenders ...*contender) {
	s.round(contenders...)
	for _, c := range contenders {
		c.times = nil
	}
	for range runs {
		s.round(contenders...)
	}
}

// round times each contender once.
func (s *session) round(contenders ...*contender) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	s.must(err)
	defer null.Close()
	for _, c := range contenders {
		c.times = append(c.times, s.run(c, null))
	}
}

func (s *session) run(c *contender, stdout io.Writer) time.Duration {
	if c.before != nil {
		c.before()
	}
	defer s.pin(c.cores)()
	start := time.Now()
	c.cpu = 0
	for _, command := range c.commands {
		cmd := pgtest.Command(command[0], command[1:]...)
		cmd.Stdout = stdout
		pgtest.Run(s, cmd).OK(s)
		c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		// The kernel counts our own few megabytes too if they are more.
		c.peakKB = max(c.peakKB, int(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
	}
	return time.Since(start)
}

// pin confines the calling thread, and so the programs it starts, to some cores.
func (s *session) pin(cores int) (undo func()) {
	runtime.LockOSThread()
	var all, some unix.CPUSet
	s.must(unix.SchedGetaffinity(0, &all))
	if all.Count() < cores {
		s.Fatalf("needs %d cores", cores)
	}
	for cpu := 0; some.Count() < cores; cpu++ {
		if all.IsSet(cpu) {
			some.Set(cpu)
		}
	}
	s.must(unix.SchedSetaffinity(0, &some))
	return func() {
		s.must(unix.SchedSetaffinity(0, &all))
		runtime.UnlockOSThread()
	}
}

// evict drops files from the page cache.
func (s *session) evict(files []string) {
	for _, path := range files {
		f, err := os.Open(path)
		s.must(err)
		s.must(f.Sync())
		s.must(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
		s.must(f.Close())
	}
}
