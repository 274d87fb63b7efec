package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// underLoad starts a server and five seconds of pgbench.
func underLoad(t *testing.T, settings ...string) (s *pgtest.Server, start string, load *pgtest.Process) {
	s = pgtest.Start(t, "18", settings...)
	s.Run("pgbench", "-i")
	start = s.LSN()
	s.SQL("CHECKPOINT")
	return s, start, pgtest.Spawn(t, s.Command("pgbench", "-n", "-c", "4", "-T", "5"))
}

// TestLiveWALIsNoDamage reads pg_wal over and over while the server writes it.
func TestLiveWALIsNoDamage(t *testing.T) {
	s, start, load := underLoad(t)
	var dumps []string
	for i := 0; i < 3 || load.Running(); i++ {
		path := []string{"pread", "mmap", "seek"}[i%3]
		from := []string{"-s", start, "--read", path, s.Data}
		dumps = append(dumps[max(0, len(dumps)-5):], walsift(t, append([]string{"dump"}, from...)...).OK(t))
		for _, command := range []string{"stats", "verify", "find"} {
			walsift(t, append([]string{command}, from...)...).OK(t)
		}
	}
	load.Wait().OK(t)
	s.Stop()
	want := s.Waldump(t, "-p", s.WAL, "-s", start).Stdout
	for _, got := range dumps {
		sameText(t, "a dump under load", got, want[:min(len(got), len(want))])
	}
}

// TestLiveWALRecycled does the same while checkpoints rename the oldest files. A
// reader may lose that race, but must say so.
func TestLiveWALRecycled(t *testing.T) {
	s, _, load := underLoad(t, "wal_keep_size = 0", "wal_recycle = on", "min_wal_size = 4MB", "max_wal_size = 6MB")
	read := 0
	for i := 0; read == 0 && i < 1000 || load.Running(); i++ {
		r := walsift(t, "dump", "--read", []string{"pread", "mmap"}[i%2], s.Data)
		switch {
		case r.Exit == 0 && r.Stdout != "":
			read++
		case r.Exit == 0, !strings.Contains(r.Stderr, "recycled") && !strings.Contains(r.Stderr, "missing") && !strings.Contains(r.Stderr, "removed"):
			t.Errorf("exit status %d after %d bytes: %s", r.Exit, len(r.Stdout), r.Stderr)
		}
	}
	load.Wait().OK(t)
	if read == 0 {
		t.Error("no dump reached the end of the WAL")
	}
}

func TestLiveFollow(t *testing.T) {
	s, start, load := underLoad(t)
	followers := map[string]*pgtest.Process{}
	for _, program := range [][]string{{binary, "dump", "-f", "-s", start, s.Data}, {binary, "dump", "-f", "--read=mmap", "-j1", "-s", start, s.WAL},
		{waldumpLink, "-f", "-s", start, "-p", s.WAL}} {
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		check(t, err)
		defer out.Close()
		cmd := pgtest.Command(program[0], program[1:]...)
		cmd.Stdout = out
		followers[out.Name()] = pgtest.Spawn(t, cmd)
	}
	noteSources()
	load.Wait().OK(t)
	s.Switch()
	s.Stop()
	want := s.Waldump(t, "-p", s.WAL, "-s", start).Stdout
	for path, p := range followers {
		pgtest.WaitFor(t, "the last record", func() bool {
			info, err := os.Stat(path)
			check(t, err)
			return info.Size() >= int64(len(want)) || !p.Running()
		})
		if err := p.Signal(os.Interrupt); err != nil {
			t.Errorf("%+v did not wait for more", p.Wait())
		}
		r := p.Wait()
		if r.Args[0] == waldumpLink && r.Exit != 0 || strings.Contains(r.Stderr, "error") {
			t.Errorf("after Ctrl-C: %+v", r)
		}
		got, err := os.ReadFile(path)
		check(t, err)
		sameText(t, strings.Join(r.Args, " "), string(got), want)
	}
}
