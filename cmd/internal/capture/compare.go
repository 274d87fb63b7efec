package capture

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/render"
)

// Values of backend_type in pg_stat_io.
const (
	walsenderType  = "walsender"
	summarizerType = "walsummarizer"
)

// advisedLength makes the second or so by which counters lag a small part of a capture.
const advisedLength = 30 * time.Second

// comparison turns two samples into what happened between them.
type comparison struct {
	capturefile.Capture
	first, last *sample
}

func compare(first, last *sample, o Options) capturefile.Capture {
	c := &comparison{first: first, last: last, Capture: capturefile.Capture{
		Version: capturefile.Version, Settings: first.settings, Scrubbed: o.Scrub,
		Seconds: math.Round((last.seconds-first.seconds)*1e3) / 1e3,
		Readers: []capturefile.Reader{}, Warnings: []string{},
	}}
	if o.For < advisedLength && first.writes != nil {
		c.warn("The server's counters lag by a second or more, which matters in a capture of %v. Capture for %v or longer.", o.For, advisedLength)
	}
	if first.settings != last.settings {
		c.warn("The server's WAL settings changed during the capture. Those from its start were kept.")
	}
	reset := first.writes != nil && first.writes.Reset != last.writes.Reset
	if reset {
		c.warn("The server's statistics were reset during the capture, so its flushes and writes are not known.")
	} else if first.writes != nil {
		c.addWrites(first.writes, last.writes)
	}
	c.addReaders()
	if !reset {
		c.warnOfOtherReads()
	}
	return c.Capture
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *comparison) addWrites(first, last *writeCounts) {
	writes := last.Writes - first.Writes
	// With fsync off, or with open_datasync, a flush is a write and no more.
	flushes := cmp.Or(last.Syncs-first.Syncs, writes)
	c.Writes, c.Flushes = &writes, &flushes
	if first.Bytes != nil && last.Bytes != nil {
		c.WriteBytes = new(*last.Bytes - *first.Bytes)
	}
	if spent := last.Milliseconds - first.Milliseconds; first.Timed && last.Timed && flushes > 0 {
		c.FlushLatencyMicros = new(math.Round(spent*1e6/float64(flushes)) / 1e3)
	}
}

// addReaders keeps the processes that are in both samples, and warns of the others.
func (c *comparison) addReaders() {
	for _, from := range c.first.readers {
		i := slices.IndexFunc(c.last.readers, from.is)
		if i < 0 {
			c.warn("The %v ended during the capture, and is left out.", from)
			continue
		}
		c.addReader(from, c.last.readers[i])
	}
	for _, p := range c.last.readers {
		if !slices.ContainsFunc(c.first.readers, p.is) {
			c.warn("The %v began during the capture, and is left out.", p)
		}
	}
}

func (c *comparison) addReader(from, to process) {
	r := capturefile.Reader{Kind: from.Kind, PID: from.PID, Start: from.Position}
	if !c.Scrubbed {
		r.Name = from.Name
	}
	switch {
	case from.Counts == nil || to.Counts == nil:
	case from.Reset != to.Reset:
		c.warn("The statistics of the %v were reset during the capture, so its reads are not known.", from)
	default:
		r.Measured = &capturefile.Measured{Reads: to.Counts.Reads - from.Counts.Reads, ReadBytes: to.Counts.ReadBytes - from.Counts.ReadBytes}
	}
	c.Readers = append(c.Readers, r)

	// The model has each reader read to the end. One that keeps up is always a little short of it.
	const slackPages, slackShare = 16, 20
	left, all := int64(c.last.flushed-to.Position), int64(c.last.flushed-from.Position)
	if left > max(slackPages*c.Settings.WALBlockSize, all/slackShare) {
		c.warn("The %v had yet to read %v of its %v when the capture ended, so it made fewer reads than a replay will.",
			from, render.Bytes(left), render.Bytes(all))
	}
}

// warnOfOtherReads tells of the reads in pg_stat_io that no reader accounts for. It takes
// the inner two of the four readings of that view, which the readers' own two enclose. So
// a report that arrives between two queries does not look like another process's.
func (c *comparison) warnOfOtherReads() {
	known := map[string]int64{}
	for _, t := range c.first.readsAfter {
		known[t.Type] = t.Reads
	}
	for _, r := range c.Readers {
		if r.Measured != nil && r.Kind == capturefile.Summarizer {
			known[summarizerType] += r.Measured.Reads
		} else if r.Measured != nil {
			known[walsenderType] += r.Measured.Reads
		}
	}
	for _, t := range c.last.readsBefore {
		if rest := t.Reads - known[t.Type]; rest > 0 {
			c.warn("pg_stat_io counts %s of WAL by processes of type %q, beyond those of the captured readers.", render.Plural(rest, "read"), t.Type)
		}
	}
}

func (p process) is(other process) bool { return p.PID == other.PID && p.Began == other.Began }

func (p process) String() string {
	if p.Kind == capturefile.Summarizer {
		return "summarizer"
	}
	return fmt.Sprintf("%s walsender with PID %d", p.Kind, p.PID)
}
