package xloggen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
)

// defaultVersion does not follow the newest major, so that a seed keeps its bytes.
const defaultVersion xlog.Version = 18

// Options describe the cluster whose WAL is made up. The zero value is ready.
type Options struct {
	Version     xlog.Version // 13 to 19; 18 if zero
	SegmentSize int          // 16 MB if zero
	SystemID    uint64       // made from Seed if zero
	Seed        uint64

	// Start is where the first record goes. If it is zero, that is the beginning
	// of the first segment at or after 0/1000000.
	Start xlog.LSN

	Damage []Damage

	// OnRecord, if set, is called with each record that Summary.Records counts,
	// as it was before any damage. The record is valid during the call.
	OnRecord func(*xlog.Record)
}

// Summary is the truth about generated WAL, along its newest timeline. It
// counts records that damage has made unreadable, but not a torn one.
type Summary struct {
	Format     xlog.Format
	Segments   []string // the files from the first record to the last, a missing one too
	Start, End xlog.LSN // where the first record starts and the last ends
	Records    int64

	Flushes      int64         // made by the loads' clients
	FlushLatency time.Duration // the mean of one, in the last load
}

// Step adds records to the WAL.
type Step func(*Generator)

// Generator is the server that steps write through. Its methods return no
// errors: after the first they do nothing, and [Generate] returns it.
type Generator struct {
	options  Options
	format   xlog.Format
	writer   *xlog.Writer
	files    *files
	random   *rand.Rand
	summary  Summary
	err      error
	pending  []Damage // to records not yet written, in order of LSN
	ended    bool     // by a crash, or by the old pages of a recycled file
	last     xlog.LSN // where the latest record starts
	encoded  []byte
	observer func(*xlog.Record) // sees the records that two timelines share

	cluster
}

// Generate runs the steps in order. It calls create for each segment and
// history file, and closes each one when it is whole; after an error, the
// caller discards any that is still open.
func Generate(create func(name string) (io.WriteCloser, error), o Options, steps ...Step) (Summary, error) {
	g, err := newGenerator(create, o)
	if err != nil {
		return Summary{}, err
	}
	for _, step := range steps {
		if g.running() {
			step(g)
		}
	}
	if err := g.finish(); err != nil {
		return Summary{}, err
	}
	return g.summary, nil
}

func newGenerator(create func(name string) (io.WriteCloser, error), o Options) (*Generator, error) {
	g := &Generator{options: o, random: rand.New(rand.NewPCG(o.Seed, 0)), cluster: newCluster()}
	g.format = xlog.Format{
		Version:     cmp.Or(o.Version, defaultVersion),
		SegmentSize: cmp.Or(o.SegmentSize, xlog.DefaultSegmentSize),
		PageSize:    xlog.DefaultPageSize,
		// As from initdb, the upper half is a time in seconds.
		SystemID: cmp.Or(o.SystemID, uint64(firstTime.Unix())<<32|uint64(g.random.Uint32())),
	}
	if !g.format.Version.HasPayloads() {
		return nil, fmt.Errorf("cannot generate the WAL of PostgreSQL %d, only that of %v to %v",
			g.format.Version, xlog.OldestVersion, xlog.NewestVersion)
	}
	if err := g.format.Validate(); err != nil {
		return nil, err
	}
	start := cmp.Or(o.Start, xlog.LSN(max(xlog.DefaultSegmentSize, g.format.SegmentSize)))
	if g.format.SegmentStart(start) == 0 {
		return nil, fmt.Errorf("WAL cannot start at %v: PostgreSQL never uses the first segment", start)
	}
	for _, d := range o.Damage {
		if d.Kind < BadCRC || d.Kind > MissingSegment {
			return nil, fmt.Errorf("the damage at %v is of no known kind", d.LSN)
		}
		if d.Kind.hitsRecord() {
			g.pending = append(g.pending, d)
		}
	}
	slices.SortStableFunc(g.pending, func(a, b Damage) int { return cmp.Compare(a.LSN, b.LSN) })
	g.files = &files{create: create, format: g.format, timeline: g.timeline, damage: o.Damage}
	g.summary.Format = g.format
	var err error
	g.writer, err = xlog.NewWriter(g.files.open, g.format, g.timeline, start)
	return g, err
}

// Format returns the format of the WAL being written.
func (g *Generator) Format() xlog.Format { return g.format }

// Position returns where the next record will start.
func (g *Generator) Position() xlog.LSN { return g.writer.Position() }

// Append writes any record, as [xlog.Writer.Append] does. It does not look at the
// payload, so a test can write a malformed one on purpose. [Tx.Append] checks it.
func (g *Generator) Append(r *xlog.Record) {
	if !g.running() {
		return
	}
	r.Version, r.Prev, r.LSN = g.format.Version, g.last, g.Position()
	if g.encoded, g.err = r.Encode(g.encoded[:0]); g.err != nil {
		return
	}
	r.Raw = g.encoded
	raw := r.Raw
	if len(g.pending) > 0 && g.pending[0].LSN <= r.LSN {
		raw = g.damageRecord(r)
	}
	if _, r.End, g.err = g.writer.AppendRaw(raw); !g.running() {
		return
	}
	g.last = r.LSN
	g.summary.Start, g.summary.End = cmp.Or(g.summary.Start, r.LSN), r.End
	g.summary.Records++
	if g.observer != nil {
		g.observer(r)
	}
	if g.options.OnRecord != nil {
		g.options.OnRecord(r)
	}
}

func (g *Generator) running() bool { return g.err == nil && !g.ended }

func (g *Generator) fail(err error) {
	if g.running() {
		g.err = err
	}
}

func (g *Generator) finish() error {
	if g.err != nil {
		return g.err
	}
	if g.summary.Records == 0 && !g.ended {
		return errors.New("no record was generated")
	}
	for _, d := range g.options.Damage {
		first, end := g.format.SegmentStart(g.summary.Start), g.summary.End
		switch {
		case d.Kind.hitsRecord():
			if !slices.Contains(g.pending, d) && d.LSN >= first {
				continue
			}
		case d.LSN >= first && d.LSN < end:
			continue
		}
		return fmt.Errorf("the damage %v hits nothing: the records start at %v and the last is at %v", d, g.summary.Start, g.last)
	}
	if err := g.writer.Close(); err != nil {
		return err
	}
	g.summary.Segments = g.files.names
	return nil
}
