package replay

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader/ring"
)

// fewSweeps is the number below which single sweeps decide the result.
const fewSweeps = 10

// sentences is a list that is never null in JSON.
type sentences []string

func (s *sentences) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// assumptions lists all that the counts rest on and the WAL does not show.
func (e *experiment) assumptions() []string {
	list, s, result := sentences{}, e.Server, e.results[0]
	list.add("The server is a primary with synchronous_commit %s, wal_writer_delay %v and wal_writer_flush_after %s. The WAL does not record these.",
		onOff(!s.AsyncCommit), render.Duration(s.WriterDelay), units.FormatSize(s.WriterFlushAfter))

	switch latency := render.Duration(result.FlushLatency); {
	case s.NonVolatile:
		list.add("The ring is non-volatile, with archive_mode %s: a flush takes no time and writes no file. "+
			"A checkpoint keeps only what recovery and the walsenders need; wal_keep_size is 0.", onOff(s.Archiving))
	case e.assumed && s.AsyncCommit:
		list.add("A flush latency of 1ms is assumed: give --flush-latency.")
	case e.assumed:
		list.add("A flush latency of 1ms is assumed: give --flushes (fsyncs in pg_stat_io), --flush-latency or both.")
	case result.FlushLatency > s.FlushLatency:
		list.add("A flush takes %v on average, the latency that gives the nearest to %v flushes.", latency, render.Count(s.Flushes))
	case s.Flushes == 0 && !s.AsyncCommit:
		list.add("A flush takes %v on average, as given. Without --flushes, expect up to 10%% too many walsender reads.", latency)
	default:
		list.add("A flush takes %v on average, as given.", latency)
	}
	if s.NoSweep {
		list.add("The WAL writer never sweeps the ring. PostgreSQL has no such setting.")
	}
	if s.Rate > 0 {
		list.add("The WAL is inserted at a steady %v, whatever its commit times say.", render.Rate(float64(s.Rate)))
	} else {
		list.add("Only commits and aborts carry a time. The records between are inserted just before the next one, at 50 bytes a microsecond or faster.")
	}
	if result.Padding > 0 {
		list.add("%v of this WAL is padding after segment switches, which only a physical walsender reads.", render.Bytes(result.Padding))
	}
	list.add("The WAL does not show where the timers stood, so the counts are means over 16 phases. The range of reads is no confidence interval.")
	e.readerAssumptions(&list)
	if e.timed {
		e.timingAssumptions(&list)
	}
	return list
}

func (e *experiment) readerAssumptions(list *sentences) {
	list.add("Readers are never short of CPU, and wake 100 us after a flush. " +
		"A physical walsender sends 300 bytes a microsecond; a record takes a logical one 10 us, and the summarizer 0.3 us.")
	for _, r := range e.Readers {
		switch {
		case r.Kind != ring.Local:
		case r.Scans > 0:
			list.add("The local reader makes %s in a tight loop, each of the WAL flushed since the last.", render.Plural(r.Scans, "scan"))
		default:
			list.add("Every %v, the local reader scans the WAL flushed since its last scan.", render.Duration(r.ScanInterval))
		}
	}

	r := e.Readers[0] // the rest is the same for all
	if start := e.results[0].Start; r.Start != 0 && r.Start < start {
		list.add("Readers start %v behind, at %v. That backlog has as many records in a page as the WAL replayed.", render.Bytes(start-r.Start), r.Start)
	} else if r.Start > start {
		list.add("Readers start at %v, once it is flushed.", r.Start)
	}
	if r.PauseFor > 0 {
		list.add("Readers stall for %v, from %v after the first commit.", render.Duration(r.PauseFor), render.Duration(r.PauseAt))
	}
	if r.Workers > 0 {
		slots := "Each table gets a new slot."
		if r.ReuseSlots {
			slots = "A worker keeps its slot, whose restart_lsn moves up after each table. " +
				"A real one waits for a running-xacts record to do so, and reads more."
		}
		list.add("From the first commit on, the workers copy %s, each in %v. %s", render.Plural(r.Tables, "table"), render.Duration(r.CopyTime), slots)
	}
}

func (e *experiment) timingAssumptions(list *sentences) {
	storage := "memory"
	if e.Server.NonVolatile {
		storage = "a mapped temporary file"
	}
	list.add("Each time is that of a typical phase's requests, back to back, with a warm page cache; the best of up to five if a run is short. "+
		"A hit is a copy from a real ring in %s. Filling that is the writer's work, and is not timed.", storage)
	if e.copiedTo != "" {
		list.add("The input is not plain segment files, so the times are those of temporary plain copies in %s, since removed.", filepath.Dir(e.copiedTo))
	}
}

// doubts lists the reasons to distrust this result.
func (e *experiment) doubts() []string {
	list, s, result := sentences{}, e.Server, e.results[0]
	size := int64(result.End - result.Start)
	if !s.NoSweep && !s.NonVolatile && result.Sweeps < fewSweeps {
		list.add("Fewer than ten sweeps decide this result (%d expected), so a real run may differ widely with the ring. Replay a longer capture.", result.Sweeps)
	}
	if result.Duration < s.WriterDelay {
		list.add("The commits span %v, less than one round of the WAL writer: too little to say much of a running server.", render.Duration(result.Duration))
	}
	switch {
	case s.Flushes == 0 || s.NonVolatile:
	case s.AsyncCommit:
		// The WAL writer's timer sets the count, and the assumptions give the latency.
	case s.FlushLatency == 0 && s.Flushes*10 >= result.Commits*9:
		list.add("With %v flushes for %s, nearly every commit had its own, and the count says nothing of how long one took. Give --flush-latency.",
			render.Count(s.Flushes), render.Plural(result.Commits, "commit"))
	case max(result.Flushes-s.Flushes, s.Flushes-result.Flushes)*10 > s.Flushes:
		list.add("The model makes %v flushes, not the %v given. Check that the count and the latency are of this range of WAL.",
			render.Count(result.Flushes), render.Count(s.Flushes))
	}
	if result.Unflushed*50 > size {
		list.add("No flush reaches the last %v of this WAL, so no reader reads it.", render.Bytes(result.Unflushed))
	}
	var late []string
	for i, r := range e.Readers {
		if n := result.Readers[i].LateTables; n > 0 {
			late = append(late, fmt.Sprintf("%d with %s", n, render.Plural(r.Workers, "worker")))
		}
	}
	if late != nil {
		list.add("Some tables start after the WAL ends, and find nothing new to read: %s. Replay a longer capture, or fewer --tables.", strings.Join(late, ", "))
	}
	return list
}

// conclusions says, for each reader, where a larger ring stops helping: at the
// smallest size that saves within one point of what an endless ring would.
func (e *experiment) conclusions(r *Report) []string {
	list := sentences{}
	if e.ceiling == nil {
		return list
	}
	for k, curve := range r.curves() {
		o := e.ceiling.Readers[k]
		most := savedShare(o.WithoutRing.Reads, o.WithRing.Reads)
		i := slices.IndexFunc(curve, func(e Entry) bool { return e.savedShare() >= most-0.01 })
		if last := curve[len(curve)-1]; i < 0 {
			list.add("For %s, more wal_buffers still helps at %s, the largest size tried, which saves %v of the file reads. No size saves more than %v.",
				last.name(), units.FormatSize(last.WALBuffers), last.saved(), render.Share(most, 1))
		} else {
			list.add("For %s, more wal_buffers stops helping at %s, which saves %v of the file reads.",
				last.name(), units.FormatSize(curve[i].WALBuffers), curve[i].saved())
		}
	}
	return list
}

func savedShare(without, with int64) float64 { return float64(without-with) / float64(max(1, without)) }

func (e Entry) savedShare() float64 { return savedShare(e.WithoutRing.Reads, e.WithRing.Reads) }

func (e Entry) saved() render.Cell { return render.Share(e.savedShare(), 1) }

// name returns the reader as the subject of a sentence.
func (e Entry) name() string {
	switch {
	case e.Workers > 0:
		return render.Plural(e.Workers, "worker")
	case e.Reader == ring.Local.String():
		return "the local reader"
	case e.Reader == ring.Summarizer.String():
		return "the summarizer"
	}
	return "the " + e.Reader + " walsender"
}
