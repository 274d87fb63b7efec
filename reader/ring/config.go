package ring

import (
	"errors"
	"fmt"
	"time"

	"github.com/walsift/walsift/xlog"
)

// Server is what the WAL does not say of the server that wrote it.
type Server struct {
	WALBuffers       int64         // the size of the ring: a whole number of pages, at least four
	WriterDelay      time.Duration // wal_writer_delay
	WriterFlushAfter int64         // wal_writer_flush_after, in bytes
	AsyncCommit      bool          // synchronous_commit is off

	// Flushes is how many the server made, and FlushLatency how long one took on
	// average. One of them is needed; the latency, with AsyncCommit.
	Flushes      int64
	FlushLatency time.Duration

	// NoSweep stops the WAL writer from blanking pages. PostgreSQL has no such
	// setting.
	NoSweep bool

	// Rate, if set, is the bytes inserted in a second. It replaces the times in
	// commit records.
	Rate int64

	// NonVolatile makes the ring a persistent file of whole segments, in which
	// a flush takes no time. With Archiving, each finished segment is also
	// written to a file of its own.
	NonVolatile, Archiving bool
}

// Kind is a kind of process that reads WAL.
type Kind uint8

// The readers of WAL. All but Recovery run on the primary.
const (
	Physical   Kind = iota // a walsender for a standby or pg_receivewal
	Logical                // a walsender that decodes
	Local                  // a backend, as in pg_walinspect
	Summarizer             // the WAL summarizer
	SQL                    // a client that polls pg_logical_slot_get_changes
	Recovery               // the startup process of a standby, whose flushes are those of its walreceiver
)

// String returns physical, logical, local, summarizer, sql or recovery.
func (k Kind) String() string {
	if names := [...]string{"physical", "logical", "local", "summarizer", "sql", "recovery"}; int(k) < len(names) {
		return names[k]
	}
	return "unknown"
}

// Reader describes one reader of the WAL.
type Reader struct {
	Kind  Kind
	Start xlog.LSN // may lie before the trace; the trace's start if zero

	// The reader stalls for PauseFor, from PauseAt after the first commit.
	PauseAt, PauseFor time.Duration

	// A Local reader makes Scans in a tight loop or, if that is zero, one every
	// ScanInterval. An SQL reader makes a call every ScanInterval.
	Scans        int64
	ScanInterval time.Duration

	// With Workers, a Logical reader is the walsenders that synchronise Tables
	// for a new subscription. Each table takes CopyTime and a new slot, unless its
	// worker reuses the last one. New slots are placed where the WAL shows that
	// slots were made; failing that, the tables start with the first commit.
	Workers, Tables int
	CopyTime        time.Duration
	ReuseSlots      bool
}

// ErrNoTimes says that a trace needs [Server.Rate].
var ErrNoTimes = errors.New("no commit or abort says when this WAL was written")

// Bounds that keep a simulation short, and its clock exact to a microsecond.
const (
	maxWindow  = micros(10 * 365 * 24 * time.Hour / time.Microsecond)
	maxBacklog = 64 << 30
	maxTables  = 100_000
	maxWorkers = 1000
	minPages   = 4 // as for wal_buffers

	// A reader may make baseRequests, and requestsPerUnit more for each page and each commit.
	baseRequests    = 1_000_000
	requestsPerUnit = 1000
)

func (s Server) check(f xlog.Format) error {
	canFitLatency := s.Flushes != 0 && !s.AsyncCommit
	switch page, segment := int64(f.PageSize), int64(f.SegmentSize); {
	case s.NonVolatile && (s.WALBuffers < segment || s.WALBuffers%segment != 0):
		return fmt.Errorf("a non-volatile ring of %d bytes is not a whole number of this WAL's %d MB segments", s.WALBuffers, segment>>20)
	case s.WALBuffers < minPages*page || s.WALBuffers%page != 0:
		return fmt.Errorf("a ring of %d bytes is not a whole number of %d kB pages, at least %d", s.WALBuffers, page>>10, minPages)
	case s.WriterDelay < time.Millisecond:
		return fmt.Errorf("a WAL writer delay of %v is less than PostgreSQL's minimum of 1ms", s.WriterDelay)
	case s.FlushLatency > time.Minute:
		return fmt.Errorf("a flush latency of %v is more than a minute", s.FlushLatency)
	case min(s.WriterFlushAfter, s.Flushes, s.Rate) < 0 || s.FlushLatency < 0:
		return errors.New("a setting of the server is negative")
	case !s.NonVolatile && s.FlushLatency == 0 && !canFitLatency:
		return errors.New("the flush latency is needed or, with synchronous commits, the number of flushes")
	case s.Archiving && !s.NonVolatile:
		return errors.New("archiving is modelled only for a non-volatile ring")
	}
	return nil
}

func (r Reader) check(t *Trace) error {
	canSyncTables := r.Kind == Logical && r.Tables >= 1 && r.Tables <= maxTables
	switch {
	case r.Kind > Recovery:
		return fmt.Errorf("there is no reader of kind %d", r.Kind)
	case r.Start >= t.end():
		return fmt.Errorf("a reader that starts at %v has nothing to read: the WAL ends at %v", r.Start, t.end())
	case r.Start+maxBacklog < t.start():
		return fmt.Errorf("a reader that starts at %v is more than %d GB behind the start of the WAL, %v", r.Start, maxBacklog>>30, t.start())
	case min(r.PauseAt, r.PauseFor, r.CopyTime) < 0 || r.Scans < 0 || r.Workers < 0:
		return errors.New("a setting of the reader is negative")
	case r.Kind == Local && r.Scans == 0 && r.ScanInterval < time.Microsecond:
		return errors.New("a local reader needs a number of scans, or an interval of at least 1us")
	case r.Kind == SQL && r.ScanInterval < time.Microsecond:
		return errors.New("an sql reader needs an interval of at least 1us")
	case r.Workers > 0 && !canSyncTables:
		return fmt.Errorf("table synchronisation needs logical readers, and from 1 to %d tables", maxTables)
	case min(r.Workers, r.Tables) > maxWorkers:
		return fmt.Errorf("table synchronisation takes at most %d workers at once", maxWorkers)
	}
	return nil
}

// maxRequests is far more than a reader makes that reads the WAL once. One that
// polls an unfinished record for days, or rereads the WAL for every table, has no such bound.
func (r Reader) maxRequests(t *Trace) int64 {
	pages := int64(t.end()-min(r.Start, t.start())) / int64(t.format.PageSize)
	return baseRequests + requestsPerUnit*(pages+t.commits)
}

func (r Reader) tooBusy(t *Trace) error {
	remedy := "scan less often, or raise the rate of WAL"
	if r.Workers > 0 {
		remedy = "give fewer workers or tables"
	}
	return fmt.Errorf("the %v reader would make more than %d reads, the limit for this much WAL: %s", r.Kind, r.maxRequests(t), remedy)
}
