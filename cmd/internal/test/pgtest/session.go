package pgtest

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
)

// Session is a connection that stays open between statements, as a transaction
// or a low-level backup needs. It is also much quicker than a psql for each.
type Session struct {
	t    T
	conn net.Conn
	in   *bufio.Reader
}

// Connect opens a session as the superuser, whom the server trusts.
func (s *Server) Connect() *Session {
	s.t.Helper()
	conn, err := net.Dial("unix", filepath.Join(s.Dir, ".s.PGSQL.5432"))
	must(s.t, err)
	c := &Session{t: s.t, conn: conn, in: bufio.NewReader(conn)}
	s.t.Cleanup(c.Close)
	const protocol3 = "\x00\x03\x00\x00"
	_, err = c.exchange("", protocol3+"user\x00postgres\x00database\x00"+s.Database+"\x00\x00")
	must(s.t, err)
	return c
}

// Close ends the session, if it is open.
func (c *Session) Close() { _ = c.conn.Close() }

// SQL runs a statement that must succeed, formatted as by [fmt.Sprintf]. It
// returns the rows as [Server.SQL] does.
func (c *Session) SQL(format string, args ...any) string {
	c.t.Helper()
	statement := fmt.Sprintf(format, args...)
	rows, err := c.exchange("Q", statement+"\x00")
	if err != nil {
		c.t.Fatalf("%s: %v", statement, err)
	}
	return strings.Join(rows, "\n")
}

// Try runs a statement that may fail. Unlike SQL, it may be called on any goroutine.
func (c *Session) Try(statement string) error {
	_, err := c.exchange("Q", statement+"\x00")
	return err
}

// exchange sends one message, and reads until the server is ready for the next.
func (c *Session) exchange(kind, body string) (rows []string, err error) {
	message := binary.BigEndian.AppendUint32([]byte(kind), uint32(4+len(body)))
	if _, err := c.conn.Write(append(message, body...)); err != nil {
		return nil, err
	}
	var failure error
	for {
		var header [5]byte
		if _, err := io.ReadFull(c.in, header[:]); err != nil {
			return nil, cmp.Or(failure, err) // A fatal error ends the connection.
		}
		reply := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(c.in, reply); err != nil {
			return nil, err
		}
		switch header[0] {
		case 'D':
			rows = append(rows, rowText(reply))
		case 'E':
			failure = fmt.Errorf("the server answered %q", strings.Split(string(reply), "\x00"))
		case 'Z':
			return rows, failure
		}
	}
}

// rowText joins the columns of a DataRow message. A null has the length -1.
func rowText(row []byte) string {
	var columns []string
	for rest := row[2:]; len(rest) > 0; {
		n := max(0, int32(binary.BigEndian.Uint32(rest)))
		columns, rest = append(columns, string(rest[4:4+n])), rest[4+n:]
	}
	return strings.Join(columns, "|")
}
