package e2e

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A captureMoment is a query of capture's, known by a part of its text and by how
// many such queries have been sent.
type captureMoment struct {
	text string
	nth  int
}

var (
	beforeSlot        = captureMoment{"pg_create_physical_replication_slot", 1}
	beforeFirstSample = captureMoment{"wal_writer_delay_ms", 1}
	beforeLastSample  = captureMoment{"wal_writer_delay_ms", 2}
	beforeCopy        = captureMoment{"pg_read_binary_file($1", 1}
	midCopy           = captureMoment{"pg_read_binary_file($1", 6}
	beforeDrop        = captureMoment{"pg_drop_replication_slot", 1}
)

// relayedCapture is a capture whose connection passes through the test, which can so
// act at an exact point of it, however busy the machine is.
type relayedCapture struct {
	*pgtest.Process
	out string

	t              *testing.T
	client, server net.Conn
	held           []byte // the query that the capture is waiting on
	seen           strings.Builder
}

// captureCommand prepares a capture of the server whose socket is in dir.
func captureCommand(t *testing.T, dir string, args ...string) (cmd *exec.Cmd, out string) {
	out = filepath.Join(t.TempDir(), "new", "run")
	cmd = walsiftCommand(append([]string{"capture", "--out", out}, args...)...)
	cmd.Env = append(cmd.Env, "HOME="+t.TempDir(), "PGHOST="+dir, "PGUSER=postgres", "PGDATABASE=postgres")
	return cmd, out
}

func startRelayedCapture(t *testing.T, s *pgtest.Server, args ...string) *relayedCapture {
	t.Helper()
	const socket = ".s.PGSQL.5432"
	dir := pgtest.TempDir(t)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, socket)})
	check(t, err)
	defer listener.Close()
	cmd, out := captureCommand(t, dir, args...)
	c := &relayedCapture{Process: pgtest.Spawn(t, cmd), out: out, t: t}
	check(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	c.client, err = listener.Accept()
	check(t, err)
	c.server, err = net.Dial("unix", filepath.Join(s.Dir, socket))
	check(t, err)
	t.Cleanup(c.cut)
	go func() {
		_, _ = io.Copy(c.client, c.server) // it ends when either side does
		c.cut()
	}()
	return c
}

func (c *relayedCapture) cut() {
	_ = c.client.Close()
	_ = c.server.Close()
}

// pass lets the held query through, and holds the next. It reports false at the connection's end.
func (c *relayedCapture) pass() bool {
	if _, err := c.server.Write(c.held); err != nil {
		return false
	}
	buffer := make([]byte, 64<<10)
	n, err := c.client.Read(buffer)
	c.held = bytes.Clone(buffer[:n])
	c.seen.Write(c.held)
	return err == nil
}

// runTo lets the capture go on, until it sends the query of that moment.
func (c *relayedCapture) runTo(m captureMoment) {
	c.t.Helper()
	for strings.Count(c.seen.String(), m.text) < m.nth {
		if !c.pass() {
			c.t.Fatalf("the capture ended before %v: %+v", m, c.Wait())
		}
	}
}

// finish lets the capture run to its end.
func (c *relayedCapture) finish() pgtest.Result {
	for c.pass() {
	}
	return c.Wait()
}

// noCaptureLeft requires that a failed capture has printed no report, and has removed
// the directories that it made.
func noCaptureLeft(t *testing.T, r pgtest.Result, out string) {
	t.Helper()
	if left, err := os.ReadDir(filepath.Dir(filepath.Dir(out))); err != nil || len(left) > 0 || r.Stdout != "" {
		t.Errorf("left behind: %v, %v, and the output %q", left, err, r.Stdout)
	}
}
