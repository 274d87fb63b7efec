//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// An input is a directory of finished segments; the last ends in a switch.
type input struct {
	dir   string
	files []string
}

// input returns the named input, and makes it if no earlier run has.
func (s *session) input(name string) input {
	dir := filepath.Join(s.dir, name)
	if _, err := os.Stat(dir); err != nil {
		fmt.Fprintf(os.Stderr, "making %s\n", dir)
		draft := dir + ".draft"
		s.must(os.RemoveAll(draft))
		s.must(os.MkdirAll(draft, 0o755))
		switch name {
		case "tpcb":
			s.capture(draft, 16, tpcb(s, 416))
		case "tpcb-1mb":
			s.capture(draft, 1, tpcb(s, 128))
		case "tpcb-1gb":
			s.capture(draft, 1024, tpcb(s, 128))
		case "bulk":
			s.capture(draft, 16, bulkLoad)
		case "tpcb-zstd":
			args := append([]string{"-q", "--output-dir-flat", draft}, s.input("tpcb").files...)
			pgtest.Run(s, pgtest.Command(pgtest.Program(s, "zstd"), args...)).OK(s)
		}
		s.cleanUp()
		s.must(os.Rename(draft, dir))
	}
	entries, err := os.ReadDir(dir)
	s.must(err)
	in := input{dir: dir}
	for _, entry := range entries {
		in.files = append(in.files, filepath.Join(dir, entry.Name()))
	}
	if len(in.files) == 0 {
		s.Fatalf("%s is empty; remove it", dir)
	}
	return in
}

// capture copies into dir the WAL that work causes in a pgbench database of scale 10.
func (s *session) capture(dir string, segmentMB int, work func(*pgtest.Server)) {
	server := s.startServer(segmentMB)
	server.Run("pgbench", "-i", "-s", "10")
	s.copyWAL(dir, server, work)
}

func (s *session) startServer(segmentMB int, settings ...string) *pgtest.Server {
	server := s.pg.Init(s, segmentMB)
	server.Start(append(settings, "shared_buffers = 512MB", "synchronous_commit = off", "max_wal_size = 32GB", "checkpoint_timeout = 1d")...)
	return server
}

// copyWAL copies into dir the WAL that work causes, and ends the server.
func (s *session) copyWAL(dir string, server *pgtest.Server, work func(*pgtest.Server)) {
	before := server.Switch()
	work(server)
	last := server.Switch()
	server.Crash()
	entries, err := os.ReadDir(server.WAL)
	s.must(err)
	args := []string{"--sparse=never", "-t", dir}
	for _, entry := range entries {
		if name := entry.Name(); name > before && name <= last {
			args = append(args, filepath.Join(server.WAL, name))
		}
	}
	pgtest.Run(s, pgtest.Command(pgtest.Program(s, "cp"), args...)).OK(s)
}

// tpcb runs pgbench until it has logged mb megabytes. No checkpoint intervenes,
// so nearly all records are small.
func tpcb(s *session, mb int) func(*pgtest.Server) {
	return func(server *pgtest.Server) {
		logged := "SELECT pg_current_wal_insert_lsn() - '" + server.LSN() + "'"
		for n := 0; n < mb<<20; {
			server.Run("pgbench", "-n", "-M", "prepared", "-c", "8", "-j", "2", "-t", "2500")
			var err error
			n, err = strconv.Atoi(server.SQL(logged))
			s.must(err)
		}
	}
}

// bulkLoad loads the tables anew and rewrites the largest twice, which logs each
// of its pages whole.
func bulkLoad(server *pgtest.Server) {
	server.Run("pgbench", "-i", "-s", "10")
	server.SQL("VACUUM FULL pgbench_accounts", "CLUSTER pgbench_accounts USING pgbench_accounts_pkey")
}
