package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/plaincopy"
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
	data       []byte
}

// cost is what a run of requests took.
type cost struct {
	elapsed time.Duration
	device  *int64 // bytes; nil if unknown
}

// time adds the timings to the report. A read method that the system refuses is
// left out, and returned as refused once the others are done.
func (e *experiment) time(ctx context.Context, report *Report) (refused, err error) {
	start := report.StartLSN
	for _, r := range e.Readers {
		if r.Start != 0 {
			start = min(start, r.Start)
		}
	}
	start = e.archive.Format().SegmentStart(start)
	direct := slices.Contains(e.Methods, reader.Direct)

	e.OnProgress("preparing files", 0, 0)
	plain, err := plaincopy.Plain(ctx, e.archive, start, report.EndLSN, direct)
	if errors.Is(err, plaincopy.ErrMissing) {
		e.warn("Nothing was timed: the readers start in WAL that has no file here (%v).", err)
		return nil, nil
	} else if errors.Is(err, plaincopy.ErrEncrypted) {
		e.warn("Nothing was timed: %v.", err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, plain.Close()) }()
	if direct && rusage.InMemory(plain.Paths[0]) {
		e.warn("The files lie on a file system in memory, so direct reads reach no device.")
	}
	e.timed, e.copiedTo = true, plain.Dir

	rig := &rig{archive: plain.Archive, start: start, end: report.EndLSN, mapped: e.Server.NonVolatile, data: make([]byte, xlog.MinSegmentSize)}
	for m, method := range e.Methods {
		if err := rig.prime(ctx, method); errors.Is(err, errors.ErrUnsupported) {
			e.warn("The %v read method was not timed, and no other stands in for it: %v.", method, err)
			refused = fmt.Errorf("cannot time the %v read method: %w", method, err)
			continue
		} else if err != nil {
			return nil, err
		}
		for i := range report.Readers {
			e.OnProgress("timing", int64(m*len(report.Readers)+i), int64(len(e.Methods)*len(report.Readers)))
			entry := &report.Readers[i]
			timing, err := rig.compare(ctx, e.results[i%len(e.Sizes)].Requests(i/len(e.Sizes)), method, entry.WALBuffers)
			if err != nil {
				return nil, err
			}
			entry.Timings = append(entry.Timings, timing)
		}
	}
	return refused, nil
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
	return Timing{m, without.elapsed.Seconds(), with.elapsed.Seconds(), without.device, with.device}, err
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
	source := newFiles(r.archive, reader.Pread, true)
	defer source.close()
	b, err := newBuffer(source, size, int64(r.end-r.start), r.mapped)
	if err != nil {
		return cost{}, err
	}
	c, err := r.run(ctx, requests, m, b)
	return c, errors.Join(err, b.Close())
}

// run makes the requests back to back, with a ring if b is not nil. The clock
// runs only while the reader works: not for the writer, nor for the model.
func (r *rig) run(ctx context.Context, requests iter.Seq[ring.Request], m reader.Method, b *buffer) (cost, error) {
	f := newFiles(r.archive, m, false)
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
