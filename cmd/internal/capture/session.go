package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// grace is how long the server has to answer once the capture was cancelled, or has ended.
	grace = 3 * time.Second
	// waitStep is how often a wait reports its progress.
	waitStep = 200 * time.Millisecond
)

// session is the connection to the server.
type session struct {
	conn *pgconn.PgConn
	ctx  context.Context
	// lingering ends a grace period after ctx, and is the context of every query. pgconn
	// closes the connection to cancel one, and then the slot could not be dropped before
	// the program exits.
	lingering context.Context
	giveUp    context.CancelFunc

	version    string // such as 18.6
	versionNum int
	holdsWAL   bool
}

func (s *session) major() int { return s.versionNum / 10000 }

func connect(ctx context.Context, config *pgconn.Config) (*session, error) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		// The error has a line for each address that was tried.
		return nil, errors.New(strings.NewReplacer(":\n\t", ": ", "\n\t", "; ").Replace(err.Error()))
	}
	s := &session{conn: conn, ctx: ctx}
	s.lingering, s.giveUp = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, s.giveUp) })
	return s, nil
}

// close drops the slot and disconnects. The server would drop the slot by itself, but
// only a moment after the program has ended. That is also why errors do not matter here.
func (s *session) close() {
	defer s.giveUp()
	ctx, cancel := context.WithTimeout(s.lingering, grace)
	defer cancel()
	if s.holdsWAL {
		_ = s.conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = `+slotName).Close()
	}
	_ = s.conn.Close(ctx)
}

// slotName is an SQL expression. It lets several captures run at once.
const slotName = `'walsift_capture_' || pg_backend_pid()`

// holdWAL makes a temporary slot that reserves WAL at once.
func (s *session) holdWAL() error {
	s.holdsWAL = true
	if _, err := s.query(`SELECT pg_create_physical_replication_slot(` + slotName + `, true, true)`); err != nil {
		return fmt.Errorf("creating a temporary replication slot: %w", err)
	}
	return nil
}

// wait listens to the connection meanwhile, so that it learns at once if that is lost.
// It must not use pg_sleep: a sleeping backend does not notice that its client has
// gone, and would keep the slot.
func (s *session) wait(d time.Duration, onProgress func(done, total int64)) error {
	for begun := time.Now(); time.Since(begun) < d; {
		onProgress(int64(time.Since(begun)), int64(d))
		step, cancel := context.WithTimeout(s.ctx, min(waitStep, d-time.Since(begun)))
		err := s.conn.WaitForNotification(step)
		cancel()
		if err != nil && (s.ctx.Err() != nil || s.conn.IsClosed() || !pgconn.Timeout(err)) {
			return s.explain(err)
		}
	}
	return nil
}

// query runs one statement, in a transaction of its own, and returns its rows as text.
func (s *session) query(sql string) ([][][]byte, error) {
	if err := context.Cause(s.ctx); err != nil {
		return nil, err
	}
	result := s.conn.ExecParams(s.lingering, sql, nil, nil, nil, nil).Read()
	return result.Rows, s.explain(result.Err)
}

// readFile fills p from a file of the data directory, and returns how much there was.
func (s *session) readFile(path string, p []byte, offset int64) (n int, err error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	const binary = 1
	arguments := [][]byte{[]byte(path), fmt.Append(nil, offset), fmt.Append(nil, len(p))}
	result := s.conn.ExecParams(s.lingering, `SELECT pg_read_binary_file($1::text, $2::bigint, $3::bigint)`, arguments, nil, nil, []int16{binary})
	if result.NextRow() && len(result.Values()) == 1 {
		n = copy(p, result.Values()[0])
	}
	_, err = result.Close()
	return n, s.explain(err)
}

// explain words an error of the connection.
func (s *session) explain(err error) error {
	if err == nil || s.ctx.Err() != nil {
		return cmp.Or(context.Cause(s.ctx), err)
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		text := answer.Message
		if answer.Hint != "" {
			text += " (" + answer.Hint + ")"
		}
		err = errors.New(text)
	}
	if s.conn.IsClosed() {
		return fmt.Errorf("the connection to the server was lost: %w", err)
	}
	return err
}
