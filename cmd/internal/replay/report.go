package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/bench"
	"github.com/walsift/walsift/cmd/internal/breakdown"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// Report is the answer of a replay, and its JSON. The flushes and sweeps are
// those with the first size of ring. The writes are those of a server whose ring
// is not non-volatile.
type Report struct {
	StartLSN       xlog.LSN          `json:"start_lsn"`
	EndLSN         xlog.LSN          `json:"end_lsn"`
	WALBytes       int64             `json:"wal_bytes"`
	Seconds        float64           `json:"seconds"`
	Commits        int64             `json:"commits"`
	Flushes        int64             `json:"flushes"`
	FlushLatencyUS int64             `json:"flush_latency_us"`
	Sweeps         int64             `json:"sweeps"`
	Writes         int64             `json:"writes"`
	WriteBytes     int64             `json:"write_bytes"`
	Conclusions    []string          `json:"conclusions"`
	Warnings       []string          `json:"warnings"`
	Assumptions    []string          `json:"assumptions"`
	Records        *breakdown.Report `json:"records"`
	Readers        []Entry           `json:"readers"`
	ApplyWorker    *Entry            `json:"apply_worker,omitempty"` // with the first size of ring
	WriteTimings   []WriteTiming     `json:"write_timings,omitempty"`
	Capture        *Capture          `json:"capture,omitempty"`
	NVWAL          *NVWAL            `json:"nvwal,omitempty"`

	version xlog.Version
	entries []Entry // Readers, and then the apply worker with each size
	sizes   int     // of ring; there are that many entries in a row for each reader
}

// Entry is one reader with one size of ring.
type Entry struct {
	Reader      string     `json:"reader"`
	WALBuffers  int64      `json:"wal_buffers"`
	Workers     int        `json:"workers,omitempty"`
	Slots       string     `json:"slots,omitempty"`
	MaxLagBytes int64      `json:"max_lag_bytes"`
	WithoutRing Counts     `json:"without_ring"`
	WithRing    RingCounts `json:"with_ring"`
	Timings     []Timing   `json:"timings"`
	Comparison

	applies bool // it is the apply worker
}

// Counts are a reader's columns of pg_stat_io.
type Counts struct {
	Reads     int64 `json:"reads"`
	ReadBytes int64 `json:"read_bytes"`
	Hits      int64 `json:"hits"`
	// Describes says whether any stock PostgreSQL reads so, and whether the
	// model has been compared with a server.
	Describes string `json:"describes"`
}

// RingCounts add the range of reads over the phases of the timers.
type RingCounts struct {
	Counts
	ReadsMin int64 `json:"reads_min"`
	ReadsMax int64 `json:"reads_max"`
}

// Timing is what a reader's requests cost on one read method. The bytes are nil
// where the system does not count them.
type Timing struct {
	Read                   reader.Method `json:"read"`
	Cache                  bench.Cache   `json:"cache"`
	SecondsWithoutRing     float64       `json:"seconds_without_ring"`
	SecondsWithRing        float64       `json:"seconds_with_ring"`
	DeviceBytesWithoutRing *int64        `json:"device_bytes_without_ring"`
	DeviceBytesWithRing    *int64        `json:"device_bytes_with_ring"`
}

// NVWAL is what becomes of the finished segments in a non-volatile ring.
type NVWAL struct {
	Size                 int64 `json:"size"`
	SegmentsWritten      int64 `json:"segments_written"`
	SegmentsNeverWritten int64 `json:"segments_never_written"`
	SegmentsDiscarded    int64 `json:"segments_discarded"` // of those; the rest are still in the ring
	PeakBytes            int64 `json:"peak_bytes"`
	SmallestSize         int64 `json:"smallest_size"`
	BytesWritten         int64 `json:"bytes_written"` // to segment files
	BytesSaved           int64 `json:"bytes_saved"`   // against Report.WriteBytes
}

func (e *experiment) report() *Report {
	first := e.results[0]
	r := &Report{
		StartLSN: first.Start, EndLSN: first.End, WALBytes: int64(first.End - first.Start),
		Seconds: first.Duration.Round(time.Microsecond).Seconds(), Commits: first.Commits,
		Flushes: first.Flushes, FlushLatencyUS: first.FlushLatency.Round(time.Microsecond).Microseconds(), Sweeps: first.Sweeps,
		Writes: e.stock.Flushes, WriteBytes: e.stock.WriteBytes, Capture: captureOf(e.Capture),
		version: e.archive.Format().Version, sizes: len(e.Sizes),
	}
	for i, who := range e.Readers {
		for k, result := range e.results {
			o := result.Readers[i]
			entry := Entry{
				Reader: who.Kind.String(), WALBuffers: e.Sizes[k], Workers: who.Workers, MaxLagBytes: o.MaxLag,
				WithoutRing: countsOf(o.WithoutRing, e.describe(who, false)),
				WithRing:    RingCounts{countsOf(o.WithRing, e.describe(who, true)), o.MinReads, o.MaxReads},
				Timings:     []Timing{}, applies: e.Readers[0].Workers > 0 && who.Workers == 0,
			}
			if who.ReuseSlots {
				entry.Slots = "reused"
			} else if who.Workers > 0 {
				entry.Slots = "fresh"
			}
			e.compare(&entry, i)
			r.entries = append(r.entries, entry)
		}
	}
	if r.Readers = r.entries; r.synchronizesTables() {
		last := len(r.entries) - r.sizes
		r.Readers, r.ApplyWorker = r.entries[:last], &r.entries[last]
	}
	if o := first.Occupancy; e.Server.NonVolatile {
		written := o.Written * int64(e.archive.Format().SegmentSize)
		r.NVWAL = &NVWAL{e.Sizes[0], o.Written, o.Discarded + o.Resident, o.Discarded, o.Peak, o.Smallest, written, r.WriteBytes - written}
	}
	return r
}

// curves returns each reader's entries, from the smallest ring to the largest.
func (r *Report) curves() (curves [][]Entry) {
	for curve := range slices.Chunk(r.entries, r.sizes) {
		curves = append(curves, slices.SortedFunc(slices.Values(curve), func(a, b Entry) int { return cmp.Compare(a.WALBuffers, b.WALBuffers) }))
	}
	return curves
}

func countsOf(c ring.Counts, describes string) Counts {
	return Counts{c.Reads, c.ReadBytes, c.Hits, describes}
}

// describe says which PostgreSQL, if any, a row of counts is true of.
func (e *experiment) describe(r ring.Reader, withRing bool) string {
	s := "stock"
	patchedRing := withRing && (r.Kind != ring.Physical || e.Server.NoSweep)
	switch {
	case r.Kind == ring.Recovery && !e.Server.NonVolatile: // it never uses the ring
	case e.Server.NonVolatile || r.ReuseSlots || patchedRing:
		s = "what-if"
	case r.Kind == ring.Physical && !withRing:
		s = "stock 13-16"
	case r.Kind == ring.Physical || r.Kind == ring.Summarizer:
		s = "stock 17+"
	}
	if e.Server.NonVolatile {
		s += ", unmeasured"
	} else if r.Workers > 0 {
		s += ", approximate"
	}
	return s
}
