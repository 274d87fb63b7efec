// Package bench times ways of reading the same WAL: read methods, block sizes and
// reads in flight, from a warm or a cold page cache.
//
// It reads the files only in timed runs, with no trial pass, so that the calls
// it reports are all that a tracer sees.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/walsift/walsift/cmd/internal/rusage"
	"github.com/walsift/walsift/reader"
)

// Cache is the state of the page cache when a run begins.
type Cache string

// The states of the cache.
const (
	Warm Cache = "warm"
	Cold Cache = "cold"
)

// ParseCache reads "warm" or "cold".
func ParseCache(s string) (Cache, error) {
	if c := Cache(s); c == Warm || c == Cold {
		return c, nil
	}
	return "", fmt.Errorf("%q is not warm or cold", s)
}

// Readahead says whether the kernel may fetch more of a file than was asked for.
type Readahead string

// The settings of read-ahead.
const (
	ReadaheadOn  Readahead = "on"
	ReadaheadOff Readahead = "off"
)

// ParseReadahead reads "on" or "off".
func ParseReadahead(s string) (Readahead, error) {
	if r := Readahead(s); r == ReadaheadOn || r == ReadaheadOff {
		return r, nil
	}
	return "", fmt.Errorf("%q is not on or off", s)
}

// Setup is one way of reading.
type Setup struct {
	Read      reader.Method `json:"read"`
	BlockSize int64         `json:"block_size"`
	Depth     int           `json:"depth"`
	Cache     Cache         `json:"cache"`
	Readahead Readahead     `json:"readahead"`
}

// Options say what to time: every combination of the five lists.
type Options struct {
	// Open opens the WAL afresh, with the read settings of its argument.
	Open  func(reader.Options) (*reader.Archive, error)
	Files []string     // the plain files that hold the range
	Range reader.Range // Start and End

	Reads      []reader.Method
	BlockSizes []int64
	Depths     []int
	Readaheads []Readahead
	Caches     []Cache

	Runs     int
	NoDecode bool
	// SkipUnsupported leaves out, with a note, a read method that the system or the
	// file system lacks. Otherwise that is an error.
	SkipUnsupported bool

	OnProgress func(done, total int64) // optional; called between runs
}

// trial is a setup under way.
type trial struct {
	Setup
	archive *reader.Archive
	runs    []run

	timing       atomic.Bool // opening the archive reads too
	bytes, calls atomic.Int64
	latency      histogram
}

// run is one timed pass over the WAL.
type run struct {
	elapsed               time.Duration
	bytes, calls, records int64
	used                  rusage.Sample
	doubt                 string // why the cache may not have been as asked
}

// Run times every setup. A fault in the WAL ends it with a [*reader.Error].
func Run(ctx context.Context, o Options) (*Report, error) {
	report := &Report{Runs: o.Runs, Decode: !o.NoDecode, Notes: []string{}}
	var trials []*trial
	for _, setup := range o.setups() {
		t := &trial{Setup: setup}
		var err error
		t.archive, err = o.Open(reader.Options{
			Method: t.Read, BlockSize: int(t.BlockSize), Depth: t.Depth, NoReadahead: t.Readahead == ReadaheadOff, OnRead: t.count,
		})
		if o.skips(report, t, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		defer t.archive.Close()
		trials = append(trials, t)
	}

	// Each round times every setup once, from a new starting point, so that
	// neither a drift in the machine's speed nor a neighbour favours any.
	for round := range o.Runs {
		for i := range trials {
			t := trials[(i+round)%len(trials)]
			if len(t.runs) < round {
				continue // skipped
			}
			if err := t.run(ctx, &o); err != nil && (round > 0 || !o.skips(report, t, err)) {
				return nil, err
			}
			if o.OnProgress != nil {
				o.OnProgress(int64(round*len(trials)+i+1), int64(o.Runs)*int64(len(trials)))
			}
		}
	}
	report.summarise(slices.DeleteFunc(trials, func(t *trial) bool { return len(t.runs) == 0 }))
	return report, nil
}

func (o *Options) setups() []Setup {
	var setups []Setup
	for _, cache := range o.Caches {
		for _, read := range o.Reads {
			for _, size := range o.BlockSizes {
				for _, depth := range o.Depths {
					for _, readahead := range o.Readaheads {
						setups = append(setups, Setup{read, size, depth, cache, readahead})
					}
				}
			}
		}
	}
	return setups
}

func (o *Options) skips(report *Report, t *trial, err error) bool {
	// Read-ahead is never off by default, so whoever asks for that must hear that it cannot be.
	if !o.SkipUnsupported || t.Readahead == ReadaheadOff && !t.Read.IsDirect() || !errors.Is(err, errors.ErrUnsupported) {
		return false
	}
	report.note("The %v path is left out: %v.", t.Read, err)
	return true
}

func (t *trial) count(r reader.Read) {
	if t.timing.Load() {
		t.calls.Add(1)
		t.bytes.Add(int64(r.Bytes))
		t.latency.add(r.Duration)
	}
}

func (t *trial) run(ctx context.Context, o *Options) error {
	var r run
	state, err := prepareCache(ctx, o.Files, t.Cache)
	if err != nil {
		return fmt.Errorf("making the cache %s: %w", t.Cache, err)
	}
	runtime.GC() // or one run would pay for the buffers of another

	t.timing.Store(true)
	before, begun := rusage.Now(), time.Now()
	if o.NoDecode {
		err = fetch(ctx, t.archive, o.Range)
	} else {
		r.records, err = decode(ctx, t.archive, o.Range)
	}
	r.elapsed, r.used = time.Since(begun), rusage.Now().Sub(before)
	t.timing.Store(false)
	if err != nil {
		return err
	}
	r.bytes, r.calls = t.bytes.Swap(0), t.calls.Swap(0)
	r.doubt = state.doubt(t.Setup, r)
	t.runs = append(t.runs, r)
	return nil
}

// decode checks and frames every record, as all commands do before their own work.
func decode(ctx context.Context, a *reader.Archive, in reader.Range) (records int64, err error) {
	r, err := a.NewReader(in)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	for ; records%1024 != 0 || ctx.Err() == nil; records++ {
		if _, err := r.Next(); err != nil {
			if _, fault := errors.AsType[*reader.Error](err); !fault && errors.Is(err, io.EOF) {
				err = nil
			}
			return records, err
		}
	}
	return records, ctx.Err()
}

func fetch(ctx context.Context, a *reader.Archive, in reader.Range) error {
	for _, err := range a.Chunks(in.Start, in.End) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}
