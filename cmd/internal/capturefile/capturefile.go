// Package capturefile is the format of capture.json, which walsift capture
// writes beside the WAL that it copies, and walsift replay reads.
//
// Users keep these files. Keys may be added within a version, and unknown ones
// are ignored. Any other change needs a new version, and a way to read the old.
package capturefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/walsift/walsift/xlog"
)

const (
	// Name is the file's name in a capture's directory.
	Name = "capture.json"

	// Version is the format that Write writes, and the newest that Read reads.
	Version = 1

	maxSize = 16 << 20
)

// Capture is what a server reported while it wrote a range of WAL. A nil
// counter is one that the server does not keep.
type Capture struct {
	Version          int      `json:"version"`
	ServerVersion    string   `json:"server_version"`     // such as 18.6
	ServerVersionNum int      `json:"server_version_num"` // such as 180006
	Settings         Settings `json:"settings"`

	Start    xlog.LSN `json:"start_lsn"` // of the first record that was flushed during the capture
	End      xlog.LSN `json:"end_lsn"`   // of the last such record
	Seconds  float64  `json:"seconds"`   // how long the server was watched, by the server's clock
	Scrubbed bool     `json:"scrubbed"`

	Flushes            *int64   `json:"flushes"`          // from 14 on
	FlushLatencyMicros *float64 `json:"flush_latency_us"` // the mean; needs track_wal_io_timing
	Writes             *int64   `json:"writes"`           // from 14 on
	WriteBytes         *int64   `json:"write_bytes"`      // from 18 on

	Readers  []Reader `json:"readers"`
	Warnings []string `json:"warnings"` // whole sentences on what the counters leave out
}

// Major returns the server's major version, such as 18.
func (c *Capture) Major() int { return c.ServerVersionNum / 10000 }

// Settings are those of the server that bear on how it writes and reads WAL.
// Sizes are in bytes.
type Settings struct {
	WALBuffers          int64  `json:"wal_buffers"`
	WALWriterDelayMs    int64  `json:"wal_writer_delay_ms"`
	WALWriterFlushAfter int64  `json:"wal_writer_flush_after"`
	SynchronousCommit   string `json:"synchronous_commit"` // anything but "off" waits for the flush
	WALSyncMethod       string `json:"wal_sync_method"`
	Fsync               bool   `json:"fsync"`
	WALLevel            string `json:"wal_level"`
	WALSegmentSize      int64  `json:"wal_segment_size"`
	WALBlockSize        int64  `json:"wal_block_size"`
}

// Kind is a kind of reader, spelled as replay's --reader spells it.
type Kind string

// The readers that a server reports one by one.
const (
	Physical   Kind = "physical"
	Logical    Kind = "logical"
	Summarizer Kind = "summarizer"
)

// Reader is a process that read WAL from the start of the capture to its end.
type Reader struct {
	Kind     Kind      `json:"reader"`
	PID      int       `json:"pid"`
	Name     string    `json:"name,omitempty"` // application_name, unless scrubbed; not safe to print as it is
	Start    xlog.LSN  `json:"start_lsn"`      // how far it had read, which is before the capture's start if it lagged
	Measured *Measured `json:"measured"`       // from 18 on
}

// Measured is a reader's share of pg_stat_io.
type Measured struct {
	Reads     int64 `json:"reads"`
	ReadBytes int64 `json:"read_bytes"`
}

// Write writes c as a file of the current version.
func Write(w io.Writer, c Capture) error {
	c.Version = Version
	c.Readers = append([]Reader{}, c.Readers...) // an empty list is not null
	c.Warnings = append([]string{}, c.Warnings...)
	if err := c.check(); err != nil {
		return fmt.Errorf("%s: %w", Name, err)
	}
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(c)
}

// Read reads the capture.json in dir. If dir has none, the error matches
// [io/fs.ErrNotExist].
func Read(dir string) (*Capture, error) {
	path := filepath.Join(dir, Name)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MB", path, maxSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parse(data []byte) (*Capture, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The version is read alone, since a newer file may have any other shape.
	var head struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return nil, fmt.Errorf("not a file that walsift capture wrote: %w", err)
	case head.Version < 1:
		return nil, errors.New(`not a file that walsift capture wrote: it has no "version"`)
	case head.Version > Version:
		return nil, fmt.Errorf("the file has format version %d, and this walsift reads only up to version %d: use a newer walsift",
			head.Version, Version)
	}
	c := new(Capture)
	if err := json.Unmarshal(data, c); err != nil {
		return nil, err
	}
	return c, c.check()
}

// check refuses what no server reports.
func (c *Capture) check() error {
	const maxLatency = math.MaxInt64 / 1000 // as a time.Duration
	negative := func(n *int64) bool { return n != nil && *n < 0 }
	switch s, latency := c.Settings, c.FlushLatencyMicros; {
	case c.Major() < 10:
		return fmt.Errorf(`"server_version_num" is %d, which is no version of PostgreSQL from 10 on`, c.ServerVersionNum)
	case c.Start == 0 || c.End <= c.Start:
		return fmt.Errorf(`"start_lsn" %v and "end_lsn" %v are not a range of WAL`, c.Start, c.End)
	case s.WALBuffers <= 0 || s.WALWriterDelayMs <= 0 || s.SynchronousCommit == "":
		return errors.New(`"settings" must have "wal_buffers" and "wal_writer_delay_ms" above zero, and "synchronous_commit"`)
	case s.WALWriterDelayMs > math.MaxInt32 || s.WALWriterFlushAfter < 0:
		return errors.New(`"wal_writer_delay_ms" or "wal_writer_flush_after" is out of range`)
	case slices.ContainsFunc([]*int64{c.Flushes, c.Writes, c.WriteBytes}, negative):
		return errors.New(`"flushes", "writes" or "write_bytes" is negative`)
	case latency != nil && (*latency < 0 || *latency >= maxLatency):
		return fmt.Errorf(`"flush_latency_us" is %g, which is out of range`, *latency)
	}
	for i, r := range c.Readers {
		switch {
		case !slices.Contains([]Kind{Physical, Logical, Summarizer}, r.Kind):
			return fmt.Errorf("reader %d is of the unknown kind %q", i+1, r.Kind)
		case r.Measured != nil && min(r.Measured.Reads, r.Measured.ReadBytes) < 0:
			return fmt.Errorf("reader %d has a negative count", i+1)
		}
	}
	return nil
}
