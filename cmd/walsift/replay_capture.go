package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/replay"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/ring"
	"github.com/walsift/walsift/xlog"
)

// whatIfFlags are those that can make the model's server or readers differ from the captured ones.
var whatIfFlags = []string{
	"wal-writer-delay", "wal-writer-flush-after", "synchronous-commit", "flushes", "flush-latency",
	"no-sweep", "wal-rate", "reader-start", "pause", "nvwal",
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// findCapture returns the capture.json of the input, if that is one directory and has one.
func findCapture(c *cli.Context) (*capturefile.Capture, error) {
	dir := c.String("path")
	if c.NArg() == 1 {
		dir = findOperand(c, dir, c.Args().First())
	}
	if c.NArg() > 1 || !isDirectory(dir) {
		return nil, nil
	}
	capture, err := capturefile.Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return capture, err
}

// applyCapture sets the options that no flag has set.
func applyCapture(c *cli.Context, capture *capturefile.Capture, o *replay.Options) error {
	r := &flagReader{c: c}
	o.Range = reader.Range{
		Start: cmp.Or(readFlag(r, "start", xlog.ParseLSN), capture.Start),
		End:   cmp.Or(readFlag(r, "end", xlog.ParseLSN), capture.End),
	}
	if r.err == nil && o.Range.End <= o.Range.Start {
		return cmdline.Errorf("there is no WAL from %v to %v: the capture runs from %v to %v", o.Range.Start, o.Range.End, capture.Start, capture.End)
	}
	sameRange := o.Range.Start == capture.Start && o.Range.End == capture.End

	settings, s := capture.Settings, &o.Server
	unlessSet(c, "wal-buffers", &o.Sizes, []int64{settings.WALBuffers})
	unlessSet(c, "wal-writer-delay", &s.WriterDelay, time.Duration(settings.WALWriterDelayMs)*time.Millisecond)
	unlessSet(c, "wal-writer-flush-after", &s.WriterFlushAfter, settings.WALWriterFlushAfter)
	unlessSet(c, "synchronous-commit", &s.AsyncCommit, settings.SynchronousCommit == "off")
	if micros := capture.FlushLatencyMicros; micros != nil {
		unlessSet(c, "flush-latency", &s.FlushLatency, time.Duration(*micros*float64(time.Microsecond)))
	}
	if capture.Flushes != nil && sameRange {
		unlessSet(c, "flushes", &s.Flushes, *capture.Flushes)
	}
	if !c.IsSet("readers") {
		takeCapturedReaders(c, capture, o)
	}

	o.Warnings = append(o.Warnings, capture.Warnings...)
	if !sameRange {
		o.Warnings = append(o.Warnings, fmt.Sprintf("The server's counters are of the whole capture, from %v to %v, so they are left out for this range.",
			capture.Start, capture.End))
		return r.err
	}
	o.Capture = capture
	if given := slices.DeleteFunc(slices.Clone(whatIfFlags), func(name string) bool { return !c.IsSet(name) }); len(given) > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("The prediction follows --%s, and not only the capture. Its error may come from that.", strings.Join(given, " and --")))
	}
	return r.err
}

func unlessSet[T any](c *cli.Context, flag string, option *T, captured T) {
	if !c.IsSet(flag) {
		*option = captured
	}
}

// takeCapturedReaders replaces the default readers by those of the capture. With
// --reader it replaces each kind that is named, if the server had any of that kind.
func takeCapturedReaders(c *cli.Context, capture *capturefile.Capture, o *replay.Options) {
	named := o.Readers
	if len(capture.Readers) == 0 && !c.IsSet("reader") {
		o.Warnings = append(o.Warnings, "The server had no walsender or summarizer throughout the capture, so one reader of each usual kind is assumed.")
		return
	}
	o.Readers = nil
	for i := range capture.Readers {
		captured := &capture.Readers[i]
		k := slices.IndexFunc(named, func(r ring.Reader) bool { return r.Kind.String() == string(captured.Kind) })
		if k < 0 {
			continue
		}
		r := named[k]
		if o.Range.Start == capture.Start {
			unlessSet(c, "reader-start", &r.Start, captured.Start)
		}
		o.Readers, o.Captured = append(o.Readers, r), append(o.Captured, captured)
	}
	for _, r := range named {
		if c.IsSet("reader") && !slices.ContainsFunc(o.Readers, func(other ring.Reader) bool { return other.Kind == r.Kind }) {
			o.Readers = append(o.Readers, r)
		}
	}
}
