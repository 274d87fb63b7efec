package waldump

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// From 19, pg_waldump reads a tar that --path or its first operand names. It goes by the suffix.

var tarSuffixes = []string{".tar", ".tgz", ".tar.gz", ".tar.lz4", ".tar.zst"}

func isTarName(name string) bool {
	return slices.ContainsFunc(tarSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// IsTar reports whether Dir is a tar.
func (t *Target) IsTar() bool { return t.tar != nil }

// findTar reports whether the command line names a tar whose WAL is of 19 or later, and
// makes that the target. Any other file is left to be refused as the older majors do.
func (t *Target) findTar(path string, operands []string) bool {
	if !isTarName(path) {
		if len(operands) == 0 || !isTarName(operands[0]) {
			return false
		}
		if path == "" {
			path = operands[0]
		} else {
			path = filepath.Join(path, filepath.Base(operands[0]))
		}
	}
	a, err := reader.Open(path, reader.Options{})
	if err != nil {
		return false
	}
	defer func() { _ = a.Close() }()
	if a.Format().Version < 19 {
		return false
	}
	t.Dir, t.Format, t.tar = path, a.Format(), map[string]bool{}
	for _, s := range a.Segments() {
		t.tar[t.Format.SegmentName(s.Timeline, s.Start).String()] = true
	}
	return true
}

func (t *Target) checkTar(o *Options, path string, operands []string) error {
	t.Start, t.End = o.rangeIn(t.Format.Version)
	switch {
	case isTarName(path) && len(operands) > 0:
		return t.misuse(`unnecessary command-line arguments specified with tar archive (first is "%s")`, operands[0])
	case t.Start == 0:
		return t.misuse("no start WAL location given")
	case o.follow:
		return t.misuse("--follow is not supported when reading from a tar archive")
	case t.End != 0 && t.End < t.Start:
		return t.NoRecord()
	}
	return t.requireMember(t.Format.SegmentName(t.Timeline, t.Start).String())
}

func (t *Target) requireMember(name string) error {
	if !t.tar[name] {
		return t.missing(name)
	}
	return nil
}

// shortMember is for a segment of the tar that ends at a position.
func (t *Target) shortMember(at xlog.LSN) *Failure {
	return t.fail(`WAL segment "%v" in archive "%s" is too short: read %d of %d bytes`,
		t.Format.SegmentName(t.Timeline, at), filepath.Base(t.Dir), int(at-t.Format.PageStart(at)), t.Format.PageSize)
}
