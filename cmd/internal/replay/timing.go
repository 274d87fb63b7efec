package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/bench"
	"github.com/walsift/walsift/cmd/internal/plaincopy"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/rusage"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// A rig runs requests for real.
type rig struct {
	archive    *reader.Archive // of plain files
	start, end xlog.LSN        // of all that may be asked for
	mapped     bool            // the ring is a mapped file
	wholePages bool            // the requests may reach past the end of the WAL
	data       []byte

	evicted []string // the files to drop from the page cache before each run
	notCold string   // why that failed, if it ever did
}

// cost is what a run of requests took.
type cost struct {
	elapsed time.Duration
	device  *int64 // bytes; nil if unknown
}

// time adds the timings of reads and writes to the report.
func (e *experiment) time(ctx context.Context, report *Report) (err error) {
	if len(e.Methods) == 0 && len(e.Writes) == 0 {
		return nil
	}
	start, untimed := e.timedRange(report.StartLSN)
	needsDevice := e.Cache == bench.Cold || slices.ContainsFunc(e.Methods, reader.Method.IsDirect)

	e.OnProgress("preparing files", 0, 0)
	plain, err := plaincopy.Plain(ctx, e.archive, start, report.EndLSN, needsDevice)
	if errors.Is(err, plaincopy.ErrMissing) {
		e.warn("Nothing was timed: the range starts in WAL that has no file here (%v).", err)
		return nil
	} else if errors.Is(err, plaincopy.ErrEncrypted) {
		e.warn("Nothing was timed: %v.", err)
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plain.Close()) }()

	if len(e.Methods) > 0 && len(untimed) < len(e.Readers) {
		rig := &rig{archive: plain.Archive, start: start, end: report.EndLSN, mapped: e.Server.NonVolatile, data: make([]byte, xlog.MinSegmentSize)}
		if e.Cache == bench.Cold {
			rig.evicted = plain.Paths
		}
		if slices.ContainsFunc(e.Methods, reader.Method.IsDirect) && rusage.InMemory(plain.Paths[0]) {
			e.warn("The files lie on a file system in memory, so direct reads reach no device.")
		}
		e.timed, e.copiedTo = true, plain.Dir
		if err := e.timeReads(ctx, rig, report, untimed); err != nil {
			return err
		}
	}
	return e.timeWrites(ctx, plain.Archive, report)
}

// timedRange returns the first segment that the timings need, and the indexes of
// the readers that start before the files do.
func (e *experiment) timedRange(start xlog.LSN) (_ xlog.LSN, untimed []int) {
	format := e.archive.Format()
	start = format.SegmentStart(start)
	if len(e.Methods) == 0 {
		return start, nil
	}
	for i, r := range e.Readers {
		for r.Start != 0 && r.Start < start {
			previous := format.SegmentStart(start - 1)
			if _, ok := e.archive.SegmentAt(previous); !ok {
				untimed = append(untimed, i)
				break
			}
			start = previous
		}
	}
	if n := len(untimed); n == len(e.Readers) {
		e.warn("Nothing was timed of the reads: the readers start before %v, in WAL that has no file here.", start)
	} else if n > 0 {
		e.warn("The timings leave out %s: there is no file here for the WAL before %v.", render.Plural(n, "reader"), start)
	}
	return start, untimed
}

// refuse reports whether err says that the system lacks a method. That one is left
// out, and becomes the error of the run once the others are done.
func (e *experiment) refuse(method string, err error) bool {
	if !errors.Is(err, errors.ErrUnsupported) {
		return false
	}
	e.warn("The %s method was not timed, and no other stands in for it: %v.", method, err)
	e.refused = cmp.Or(e.refused, fmt.Errorf("cannot time the %s method: %w", method, err))
	return true
}

func (e *experiment) timeReads(ctx context.Context, rig *rig, report *Report, untimed []int) error {
	for m, method := range e.Methods {
		if err := rig.prime(ctx, method); e.refuse(method.String()+" read", err) {
			continue
		} else if err != nil {
			return err
		}
		for i := range report.entries {
			e.OnProgress("timing", int64(m*len(report.entries)+i), int64(len(e.Methods)*len(report.entries)))
			entry, who := &report.entries[i], i/len(e.Sizes)
			if slices.Contains(untimed, who) {
				continue
			}
			rig.wholePages = e.Readers[who].Kind == ring.Recovery
			timing, err := rig.compare(ctx, e.results[i%len(e.Sizes)].Requests(who), method, entry.WALBuffers)
			if err != nil {
				return err
			}
			timing.Cache = e.Cache
			entry.Timings = append(entry.Timings, timing)
		}
	}
	if rig.notCold != "" {
		e.warn("The cache was not cold, or may not have been: %s.", rig.notCold)
	}
	return nil
}

// prime reads everything once, so that the first reader does not pay for a cold
// cache, or for writing back dirty pages ahead of direct reads.
func (r *rig) prime(ctx context.Context, m reader.Method) error {
	f := newFiles(r.archive, m, true)
	defer f.close()
	for pos := r.start; pos < r.end && ctx.Err() == nil; pos += xlog.LSN(len(r.data)) {
		if err := f.read(r.data, pos); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *rig) compare(ctx context.Context, requests iter.Seq[ring.Request], m reader.Method, size int64) (Timing, error) {
	without, err := best(func() (cost, error) { return r.run(ctx, requests, m, nil) })
	if err != nil {
		return Timing{}, err
	}
	with, err := best(func() (cost, error) { return r.runWithRing(ctx, requests, m, size) })
	return Timing{
		Read: m, SecondsWithoutRing: without.elapsed.Seconds(), SecondsWithRing: with.elapsed.Seconds(),
		DeviceBytesWithoutRing: without.device, DeviceBytesWithRing: with.device,
	}, err
}

// best repeats a run that is so short that one preemption would swamp it.
func best(run func() (cost, error)) (cost, error) {
	const most, enough = 5, 100 * time.Millisecond
	began := time.Now()
	least, err := run()
	for n := 1; err == nil && n < most && time.Since(began) < enough; n++ {
		var c cost
		if c, err = run(); c.elapsed < least.elapsed {
			least = c
		}
	}
	return least, err
}

func (r *rig) runWithRing(ctx context.Context, requests iter.Seq[ring.Request], m reader.Method, size int64) (cost, error) {
	// The writer must not load into a cold cache what the reader is to miss.
	var source *files
	if r.evicted == nil {
		source = newFiles(r.archive, reader.Pread, true)
		defer source.close()
	}
	b, err := newBuffer(r.archive.Format(), source, size, int64(r.end-r.start), r.mapped)
	if err != nil {
		return cost{}, err
	}
	c, err := r.run(ctx, requests, m, b)
	return c, errors.Join(err, b.Close())
}

// run makes the requests back to back, with a ring if b is not nil. The clock
// runs only while the reader works: not for the writer, nor for the model.
func (r *rig) run(ctx context.Context, requests iter.Seq[ring.Request], m reader.Method, b *buffer) (cost, error) {
	if r.evicted != nil {
		doubt, err := bench.Evict(ctx, r.evicted)
		if err != nil {
			return cost{}, fmt.Errorf("making the cache cold: %w", err)
		}
		r.notCold = cmp.Or(r.notCold, doubt)
	}
	f := newFiles(r.archive, m, r.wholePages)
	defer f.close()
	var c cost
	var writers int64 // bytes from the device
	before, epoch := rusage.Now(), time.Now()
	for q := range requests {
		if err := ctx.Err(); err != nil {
			return c, err
		}
		if b != nil && q.Hit && !b.current(q) {
			sample := rusage.Now()
			if err := b.write(q); err != nil {
				return c, err
			}
			writers += rusage.Now().Sub(sample).DeviceBytes
		}
		began := time.Since(epoch) // reads one clock, where Now reads two
		err := serve(r.data[:q.Length], q, f, b)
		c.elapsed += time.Since(epoch) - began
		if err != nil {
			return c, err
		}
	}
	if used := rusage.Now().Sub(before); used.HasDevice {
		c.device = new(used.DeviceBytes - writers)
	}
	return c, nil
}

// serve is the reader's side of one request.
func serve(p []byte, q ring.Request, f *files, b *buffer) error {
	if b == nil || !q.Hit {
		return f.read(p, q.LSN)
	}
	if !b.read(p, q.LSN) {
		return fmt.Errorf("the model counts a hit at %v, but the real ring lacks that page", q.LSN)
	}
	return nil
}
