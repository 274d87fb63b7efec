package capture

import (
	"fmt"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/xlog"
)

// The majors that brought the counters.
const (
	firstWithWriteCounts = 14 // pg_stat_wal
	firstWithSummarizer  = 17
	firstWithWALInStatIO = 18 // which took the counts of writes from pg_stat_wal
)

// sample is what the server reports at one moment. Each counter is a total so far.
type sample struct {
	settings capturefile.Settings
	seconds  float64 // by the server's clock
	flushed  xlog.LSN
	timeline xlog.Timeline
	writes   *writeCounts // nil before 14
	readers  []process

	// No query reads the counters of all processes at one instant. So pg_stat_io is read
	// both before and after the walsenders' own counters. Empty before 18.
	readsBefore, readsAfter []typeReads
}

// writeCounts are the writes and syncs of WAL by all processes.
type writeCounts struct {
	Writes, Syncs int64
	Bytes         *int64  // nil before 18
	Milliseconds  float64 // in both
	Timed         bool    // track_wal_io_timing
	Reset         string  // when the counters were last reset
}

// process is a walsender or the summarizer.
type process struct {
	Kind     capturefile.Kind
	PID      int
	Began    string // tells it from a later process with the same PID
	Name     string
	Position xlog.LSN              // how far it has read
	Counts   *capturefile.Measured // nil before 18
	Reset    string
}

// typeReads are the reads of WAL by all the processes of one backend_type, past and present.
type typeReads struct {
	Type  string
	Reads int64
}

const settingsSQL = `SELECT
	pg_size_bytes(current_setting('wal_buffers')) AS wal_buffers,
	(SELECT setting::bigint FROM pg_settings WHERE name = 'wal_writer_delay') AS wal_writer_delay_ms,
	pg_size_bytes(current_setting('wal_writer_flush_after')) AS wal_writer_flush_after,
	current_setting('synchronous_commit') AS synchronous_commit,
	current_setting('wal_sync_method') AS wal_sync_method,
	current_setting('fsync')::bool AS fsync,
	current_setting('wal_level') AS wal_level,
	pg_size_bytes(current_setting('wal_segment_size')) AS wal_segment_size,
	current_setting('wal_block_size')::bigint AS wal_block_size`

const positionSQL = `SELECT pg_current_wal_flush_lsn() AS flushed, pg_walfile_name(pg_current_wal_flush_lsn()) AS segment,
	extract(epoch FROM clock_timestamp()) AS seconds`

// The context "init" is the zeroing of new segments, which flushes no WAL.
const statIOWritesSQL = `SELECT sum(writes) AS writes, sum(fsyncs) AS syncs, sum(write_bytes) AS bytes,
	sum(write_time) + sum(fsync_time) AS milliseconds, current_setting('track_wal_io_timing')::bool AS timed, max(stats_reset) AS reset
	FROM pg_stat_io WHERE object = 'wal' AND context = 'normal'`

const statWALWritesSQL = `SELECT wal_write AS writes, wal_sync AS syncs, wal_write_time + wal_sync_time AS milliseconds,
	current_setting('track_wal_io_timing')::bool AS timed, stats_reset AS reset FROM pg_stat_wal`

const typeReadsSQL = `SELECT backend_type AS type, sum(reads) AS reads FROM pg_stat_io
	WHERE object = 'wal' AND reads > 0 GROUP BY 1 ORDER BY 1`

// A walsender that sends a base backup, or has yet to start streaming, reads no WAL.
const walsendersSQL = `SELECT CASE WHEN a.datname IS NULL THEN 'physical' ELSE 'logical' END AS kind,
	a.pid, a.backend_start AS began, a.application_name AS name, r.sent_lsn AS position
	FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
	WHERE r.state NOT IN ('startup', 'backup') AND r.sent_lsn IS NOT NULL`

const summarizerSQL = `SELECT 'summarizer' AS kind, summarizer_pid AS pid, pending_lsn AS position
	FROM pg_get_wal_summarizer_state() WHERE summarizer_pid IS NOT NULL`

// withCounts adds to each process of a query its counters, from rows like those of pg_stat_io.
func withCounts(processes, rows string) string {
	return `SELECT p.*, io.* FROM (` + processes + `) p, LATERAL (
		SELECT json_build_object('reads', sum(reads), 'read_bytes', sum(read_bytes)) AS counts, max(stats_reset) AS reset
		FROM ` + rows + ` WHERE object = 'wal' HAVING count(*) > 0) io`
}

func (s *session) sample() (*sample, error) {
	m := new(sample)
	// The readers come before the flush position, so that none has read beyond it.
	for _, step := range []func(*sample) error{s.sampleSettings, s.sampleReaders, s.samplePosition, s.sampleWrites} {
		if err := step(m); err != nil {
			return nil, fmt.Errorf("reading the server's settings and counters: %w", err)
		}
	}
	return m, nil
}

func (s *session) sampleSettings(m *sample) (err error) {
	m.settings, err = selectRow[capturefile.Settings](s, settingsSQL)
	return err
}

func (s *session) samplePosition(m *sample) error {
	row, err := selectRow[struct {
		Flushed xlog.LSN
		Segment string
		Seconds float64
	}](s, positionSQL)
	if err != nil {
		return err
	}
	name, ok := xlog.ParseSegmentName(row.Segment)
	if !ok {
		return fmt.Errorf("%q is not the name of a segment", row.Segment)
	}
	m.flushed, m.timeline, m.seconds = row.Flushed, name.Timeline, row.Seconds
	return nil
}

func (s *session) sampleWrites(m *sample) (err error) {
	switch {
	case s.major() >= firstWithWALInStatIO:
		m.writes, err = selectRow[*writeCounts](s, statIOWritesSQL)
	case s.major() >= firstWithWriteCounts:
		m.writes, err = selectRow[*writeCounts](s, statWALWritesSQL)
	}
	return err
}

func (s *session) sampleReaders(m *sample) (err error) {
	counted := s.major() >= firstWithWALInStatIO
	queries := []string{walsendersSQL}
	switch {
	case counted:
		queries = []string{
			withCounts(walsendersSQL, `pg_stat_get_backend_io(p.pid)`),
			// The summarizer has no counters of its own, but is alone of its type.
			withCounts(summarizerSQL, `(SELECT * FROM pg_stat_io WHERE backend_type = '`+summarizerType+`') own`),
		}
		if m.readsBefore, err = selectRows[typeReads](s, typeReadsSQL); err != nil {
			return err
		}
	case s.major() >= firstWithSummarizer:
		queries = append(queries, summarizerSQL)
	}
	for _, sql := range queries {
		processes, err := selectRows[process](s, sql+` ORDER BY kind, pid`)
		if err != nil {
			return err
		}
		m.readers = append(m.readers, processes...)
	}
	if counted {
		m.readsAfter, err = selectRows[typeReads](s, typeReadsSQL)
	}
	return err
}
