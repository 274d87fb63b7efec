package replay

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
)

// fewSweeps is the number below which single sweeps decide the result.
const fewSweeps = 10

// flushFactor is how far the model's flushes may be from those given. An overloaded
// server's latency has a long tail, so even true inputs can give a third too few.
const flushFactor = 2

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
	list, s, result := sentences{}, e.Server, e.stock
	source := "The WAL does not record these."
	if e.Capture != nil {
		source = "Unless options gave them, these are from " + capturefile.Name + ", as are the flushes and the readers."
	}
	list.add("The server is a primary with synchronous_commit %s, wal_writer_delay %v and wal_writer_flush_after %s. %s",
		onOff(!s.AsyncCommit), render.Duration(s.WriterDelay), units.FormatSize(s.WriterFlushAfter), source)

	if s.NonVolatile {
		list.add("The ring is non-volatile, with archive_mode %s: a flush takes no time and writes no file. "+
			"A checkpoint keeps only what recovery and the walsenders need; wal_keep_size is 0. "+
			"The writes, and the latency below, are those of the stock server that it is compared with.", onOff(s.Archiving))
	}
	switch latency := render.Duration(result.FlushLatency); {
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
	switch {
	case s.Rate > 0:
		list.add("The WAL is inserted at a steady %v, whatever its commit times say.", render.Rate(float64(s.Rate)))
	case result.Commits == 0 && e.Readers[0].Workers > 0:
		list.add("This WAL has no commits. Unless aborts date it, it is inserted steadily while the tables are copied.")
	default:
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
	e.writeAssumptions(&list)
	return list
}

func (e *experiment) readerAssumptions(list *sentences) {
	list.add("Readers are never short of CPU, and wake 100 us after a flush. " +
		"A physical walsender sends 300 bytes a microsecond; a record takes a logical one 10 us, and the summarizer 0.3 us.")
	for _, r := range e.Readers {
		switch {
		case r.Kind == ring.SQL:
			list.add("Every %v, the sql reader decodes its slot from restart_lsn, which moves only at running-xacts records.", render.Duration(r.ScanInterval))
		case r.Kind == ring.Recovery:
			list.add("The recovery reader is a standby's startup process, which never reads from the ring. " +
				"It follows its walreceiver's flushes, so give the number of those as --flushes.")
		case r.Kind != ring.Local:
		case r.Scans > 0:
			list.add("The local reader makes %s in a tight loop, each of the WAL flushed since the last.", render.Plural(r.Scans, "scan"))
		default:
			list.add("Every %v, the local reader scans the WAL flushed since its last scan.", render.Duration(r.ScanInterval))
		}
	}

	r := e.Readers[0] // the rest is the same for all
	if start := e.results[0].Start; slices.ContainsFunc(e.Readers, func(other ring.Reader) bool { return other.Start != r.Start }) {
		list.add("Each captured reader starts where it then was. A backlog before the WAL replayed has as many records in a page as that WAL.")
	} else if r.Start != 0 && r.Start < start {
		list.add("Readers start %v behind, at %v. That backlog has as many records in a page as the WAL replayed.", render.Bytes(start-r.Start), r.Start)
	} else if r.Start > start {
		list.add("Readers start at %v, once it is flushed.", r.Start)
	}
	if r.PauseFor > 0 {
		list.add("Readers stall for %v, from %v after the first commit.", render.Duration(r.PauseFor), render.Duration(r.PauseAt))
	}
	if r.Workers > 0 {
		e.synchronizationAssumptions(list, r)
	}
}

func (e *experiment) synchronizationAssumptions(list *sentences, r ring.Reader) {
	tables, copyTime := render.Plural(r.Tables, "table"), render.Duration(r.CopyTime)
	switch logged := e.results[0].Readers[0].LoggedSlots; {
	case r.ReuseSlots:
		list.add("From the first commit on, the workers copy %s, each in %v. A worker keeps its slot, and decodes it after each table "+
			"from restart_lsn, which moves only at running-xacts records.", tables, copyTime)
	case logged > 0:
		list.add("The running-xacts records show up to %s being made. Those of the %s are spread over them, so the number of workers changes nothing.",
			render.Plural(logged, "slot"), tables)
	default:
		list.add("This WAL shows too few slots being made for %s. So from the first commit on, the workers copy each in %v, "+
			"with a new slot that waits for no transaction. If one is always open, real slots read up to four times as much.", tables, copyTime)
	}
	list.add("The workers' rows are approximate: their reads can be off by half or more. The apply worker is an ordinary logical walsender.")
}

func (e *experiment) timingAssumptions(list *sentences) {
	storage := "memory"
	if e.Server.NonVolatile {
		storage = "a mapped temporary file"
	}
	list.add("Each time is that of a typical phase's requests, back to back, starting with a %s page cache; the best of up to five if a run is short. "+
		"A hit is a copy from a real ring in %s. Filling that is the writer's work, and is not timed.", e.Cache, storage)
	if slices.ContainsFunc(e.Methods, reader.Method.IsDirect) {
		list.add("No PostgreSQL reads WAL with O_DIRECT: debug_io_direct = wal changes only its writes. " +
			"The readers of such a server go through the page cache, and fetch more from the device than direct reads do here.")
	}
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
	case s.Flushes == 0:
	case s.AsyncCommit:
		// The WAL writer's timer sets the count, and the assumptions give the latency.
	case s.FlushLatency == 0 && s.Flushes*10 >= result.Commits*9:
		list.add("With %v flushes for %s, nearly every commit had its own, and the count says nothing of how long one took. "+
			"Give --flush-latency, which a server measures with track_wal_io_timing on.",
			render.Count(s.Flushes), render.Plural(result.Commits, "commit"))
	case max(e.stock.Flushes, s.Flushes) > flushFactor*min(e.stock.Flushes, s.Flushes):
		list.add("The model makes %v flushes, not the %v given. Check that the count and the latency are of this range of WAL.",
			render.Count(e.stock.Flushes), render.Count(s.Flushes))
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
	if n := result.Readers[0].LoggedSlots; n > 0 && e.Readers[0].ReuseSlots {
		list.add("This WAL has the running-xacts records of up to %s. They move restart_lsn here, but reused slots would log few of them, and so read more.",
			render.Plural(n, "new slot"))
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
		if e.Readers[k].Kind == ring.Recovery {
			continue
		}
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
	case e.applies:
		return "the apply worker"
	case e.Reader == ring.Local.String() || e.Reader == ring.SQL.String():
		return "the " + e.Reader + " reader"
	case e.Reader == ring.Summarizer.String():
		return "the summarizer"
	case e.PID != 0:
		return fmt.Sprint(e.Reader, " walsender ", e.PID)
	}
	return "the " + e.Reader + " walsender"
}
