package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/plaincopy"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/rusage"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// WriteMethod is a way to make WAL durable.
type WriteMethod string

const (
	writeFdatasync WriteMethod = "fdatasync" // pwrite, then fdatasync
	writeFsync     WriteMethod = "fsync"     // pwrite, then fsync
	writeDsync     WriteMethod = "dsync"     // pwrite to a file opened with O_DSYNC
	writeDirect    WriteMethod = "direct"    // pwrite with O_DIRECT, then fdatasync
	writeMmap      WriteMethod = "mmap"      // a copy into a mapping, then msync
)

// WriteMethods returns the names that [ParseWriteMethod] reads.
func WriteMethods() []string {
	return []string{string(writeFdatasync), string(writeFsync), string(writeDsync), string(writeDirect), string(writeMmap)}
}

// ParseWriteMethod reads the name of a write method.
func ParseWriteMethod(s string) (WriteMethod, error) {
	if !slices.Contains(WriteMethods(), s) {
		return "", fmt.Errorf("%q is not %s", s, cmdline.OrList(WriteMethods()))
	}
	return WriteMethod(s), nil
}

// WriteTiming is what the server's flushes cost on one write method.
type WriteTiming struct {
	Write   WriteMethod `json:"write"`
	Flushes int64       `json:"flushes"`
	Bytes   int64       `json:"bytes"`
	Seconds float64     `json:"seconds"`
	Latency Latency     `json:"latency_us"`
}

// Latency is the spread of single flushes, in microseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

const (
	// A device's speed drifts, so the methods take turns of this many flushes.
	flushesInTurn = 50

	// Longer WAL wraps around in a file of this size, as it does in recycled
	// segments. A flush that is longer still is written in pieces, and synced once.
	maxWriteFile = 32 << 20
)

// A flusher writes to one file by one method.
type flusher interface {
	// write takes a buffer from [alignedBuffer], and whole pages.
	write(p []byte, offset int64) error
	// sync makes durable what was written since the last one.
	sync() error
	Close() error
}

// A writeTrial is one method's way through the flushes.
type writeTrial struct {
	method    WriteMethod
	file      flusher
	base      xlog.LSN // the position that lies at the start of the file
	bytes     int64
	latencies []time.Duration
}

// timeWrites makes each flush of the stock server once by each method.
func (e *experiment) timeWrites(ctx context.Context, plain *reader.Archive, report *Report) (err error) {
	if len(e.Writes) == 0 {
		return nil
	}
	format := plain.Format()
	start := format.PageStart(report.StartLSN)
	size := min(maxWriteFile, int64(format.PageStart(report.EndLSN-1)-start)+int64(format.PageSize))

	trials, err := e.openTrials(start, size)
	defer func() {
		for _, t := range trials {
			err = errors.Join(err, t.file.Close())
		}
	}()
	if err != nil {
		return err
	}
	source, buffer := newFiles(plain, reader.Pread, true), alignedBuffer(size)
	defer source.close()

	turn, done := make([]ring.Write, 0, flushesInTurn), int64(0)
	for w := range e.stock.Writes() {
		turn, done = append(turn, w), done+1
		if len(turn) < flushesInTurn && done < report.Writes {
			continue
		}
		for i := 0; i < len(trials); i++ {
			t := trials[i]
			if err := t.flushAll(ctx, turn, source, buffer); e.refuse(string(t.method)+" write", err) {
				_ = t.file.Close() // its contents are of no use
				trials, i = slices.Delete(trials, i, i+1), i-1
			} else if err != nil {
				return fmt.Errorf("flushing by %s in %s: %w", t.method, e.wroteTo, err)
			}
		}
		turn = turn[:0]
		e.OnProgress("flushing", done, report.Writes)
	}
	for _, t := range trials {
		report.WriteTimings = append(report.WriteTimings, t.timing())
	}
	return nil
}

// openTrials gives each method a file of its own, so that direct writes meet no
// cached pages and buffered ones no mapping. None of the files has a name afterwards.
func (e *experiment) openTrials(start xlog.LSN, size int64) (trials []*writeTrial, err error) {
	dir := e.WriteDir
	if e.wroteTo = dir; dir == "" {
		if dir, err = plaincopy.TempDir(true); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.Remove(dir)) }()
		e.wroteTo = filepath.Dir(dir)
	}
	if rusage.InMemory(dir) {
		e.warn("The flushes went to a file system in memory, so they reached no device. Give a --write-dir on the device that is to hold WAL.")
	}
	for _, method := range e.Writes {
		file, err := openFlusher(dir, method, size)
		if e.refuse(string(method)+" write", err) {
			continue
		} else if err != nil {
			return trials, fmt.Errorf("preparing a file for --write %s: %w", method, err)
		}
		trials = append(trials, &writeTrial{method: method, file: file, base: start})
	}
	return trials, nil
}

// flushAll makes some flushes. The buffer is as long as the file. The clock does
// not run while it is filled from the source.
func (t *writeTrial) flushAll(ctx context.Context, writes []ring.Write, source *files, buffer []byte) error {
	size := xlog.LSN(len(buffer))
	for _, w := range writes {
		var latency time.Duration
		for pos, end := w.LSN, w.LSN+xlog.LSN(w.Length); pos < end; pos += size {
			piece := buffer[:min(end-pos, size)]
			if err := errors.Join(ctx.Err(), source.read(piece, pos)); err != nil {
				return err
			}
			if pos+xlog.LSN(len(piece)) > t.base+size {
				t.base = pos
			}
			began := time.Now()
			err := t.file.write(piece, int64(pos-t.base))
			if last := pos+size >= end; last && err == nil {
				err = t.file.sync()
			}
			if latency += time.Since(began); err != nil {
				return err
			}
		}
		t.bytes, t.latencies = t.bytes+w.Length, append(t.latencies, latency)
	}
	return nil
}

func (t *writeTrial) timing() WriteTiming {
	w := WriteTiming{Write: t.method, Flushes: int64(len(t.latencies)), Bytes: t.bytes}
	if len(t.latencies) == 0 {
		return w
	}
	var total time.Duration
	for _, latency := range t.latencies {
		total += latency
	}
	slices.Sort(t.latencies)
	percentile := func(p int) float64 {
		return float64(t.latencies[(len(t.latencies)*p+99)/100-1]) / float64(time.Microsecond)
	}
	w.Seconds, w.Latency = total.Seconds(), Latency{percentile(50), percentile(99), percentile(100)}
	return w
}

func (e *experiment) writeAssumptions(list *sentences) {
	if len(e.Writes) == 0 || e.wroteTo == "" {
		return
	}
	list.add("Each method made the flushes back to back, in turns of %d, in a temporary file in %s that was zeroed and synced beforehand.", flushesInTurn, e.wroteTo)
	if slices.Contains(e.Writes, writeMmap) {
		list.add("Without persistent memory, msync is only a stand-in for a non-volatile ring: it writes to the device, as the other methods do.")
	}
}

// addWrites says what the flushes write, and what they cost here.
func (r *Report) addWrites(d *render.Document) {
	d.Add(render.Heading("Writes"))
	d.Say("A stock server makes %s of %v in all, which is %v the WAL: each flush writes every page that it touches, whole.",
		render.Plural(r.Writes, "write"), render.Bytes(r.WriteBytes), render.Ratio(r.WriteBytes, r.WALBytes))
	if len(r.WriteTimings) == 0 {
		return
	}
	t := &render.Table{Columns: []render.Column{
		{Title: "Method"}, {Title: "Flushes"}, {Title: "Bytes"}, {Title: "Time"}, {Title: "Median"}, {Title: "99th percentile"}, {Title: "Longest"},
	}}
	chart := &render.Chart{Kind: render.Bars, Title: "Median time of a flush, on this machine", FirstColor: writesColor, Series: make([]render.Series, 1)}
	for _, w := range r.WriteTimings {
		median := seconds(w.Latency.P50 / 1e6)
		t.Add(render.Text(string(w.Write)), render.Count(w.Flushes), render.Bytes(w.Bytes), seconds(w.Seconds),
			median, seconds(w.Latency.P99/1e6), seconds(w.Latency.Max/1e6))
		chart.Labels, chart.Series[0].Values = append(chart.Labels, string(w.Write)), append(chart.Series[0].Values, median)
	}
	d.Add(t, chart)
}
