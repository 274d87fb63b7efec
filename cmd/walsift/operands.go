package main

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/waldump"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// openOperands opens what the operands and --path name. Calls that pg_waldump
// takes too keep their meaning there.
func openOperands(c *cli.Context, o reader.Options) (*reader.Archive, error) {
	operands, dir := c.Args().Slice(), c.String("path")
	named := append([]string{dir}, operands...)
	if err := refuseOtherURLs(named); err != nil {
		return nil, err
	}
	keys, err := secretsOf(c)
	if err != nil {
		return nil, err
	}
	if o.Passphrases, o.Keys = keys.Passphrases, keys.Keys; slices.ContainsFunc(named, isBucketURL) {
		return openURLs(c, dir, operands, o)
	}
	if len(operands) == 0 {
		if dir == "" && o.Start == 0 {
			return nil, cmdline.Errorf("no WAL was named: give a segment, a directory or a tar")
		}
		found, _, ok := waldump.FindFile(waldump.SearchPath(dir, os.Getenv("PGDATA")), "")
		if !ok && dir == "" {
			return nil, cmdline.Errorf("no WAL was named, and there is none in ., ./pg_wal or $PGDATA/pg_wal")
		}
		o.OneTimeline = true
		return reader.Open(cmp.Or(found, dir), o)
	}
	if len(operands) == 1 && operands[0] == "-" {
		return reader.OpenStream(os.Stdin, o)
	}
	first := findOperand(c, dir, operands[0])
	switch len(operands) {
	case 1:
		if info, err := os.Stat(first); err == nil && info.IsDir() {
			o.WholePages = false
		}
		return reader.Open(first, o)
	case 2:
		if last, ok := findLastSegment(c, first, operands[1]); ok {
			return reader.OpenBetween(first, last, o)
		}
	}
	paths := []string{first}
	for _, operand := range operands[1:] {
		// As in pg_waldump, a bare name may mean a file beside the first.
		path := findOperand(c, dir, operand)
		if _, err := os.Stat(path); err != nil && len(operands) == 2 && filepath.Base(operand) == operand {
			path = findOperand(c, filepath.Dir(first), operand)
		}
		paths = append(paths, path)
	}
	o.WholePages = false
	return reader.OpenFiles(paths, o)
}

// findLastSegment returns the end of the range that two operands give, if both are
// segments, and the first's directory has the second. pg_waldump looks only there.
func findLastSegment(c *cli.Context, first, operand string) (last string, ok bool) {
	if !isSegmentName(first) || !isSegmentName(operand) {
		return "", false
	}
	last = findOperand(c, filepath.Dir(first), operand)
	if filepath.Dir(last) != filepath.Dir(first) {
		return "", false
	}
	named, namedErr := os.Stat(operand)
	found, foundErr := os.Stat(last)
	if namedErr == nil && foundErr == nil && filepath.Base(last) == filepath.Base(operand) && !os.SameFile(named, found) {
		note(c, "%s: reading %s instead, since two segments are a range in the first one's directory", operand, last)
	}
	return last, true
}

// isSegmentName reports whether a path is not a directory's, and its last element
// starts with the name of a segment.
func isSegmentName(path string) bool {
	name := filepath.Base(path)
	_, ok := xlog.ParseSegmentName(name[:min(len(name), len(xlog.SegmentName{}.String()))])
	info, err := os.Stat(path)
	return ok && (err != nil || !info.IsDir())
}

// findOperand returns the path of the file that pg_waldump would take an operand
// for, or else the operand itself.
func findOperand(c *cli.Context, dir, operand string) string {
	if operand == "-" && runtime.GOOS != "windows" {
		return "/dev/stdin" // it is one of several operands
	}
	own, name := filepath.Split(operand)
	if _, err := os.Stat(operand); err == nil && own != "" && !isSegmentName(operand) {
		return operand
	}
	found, _, ok := waldump.FindFile(waldump.SearchPath(cmp.Or(dir, own), os.Getenv("PGDATA")), name)
	if !ok || name == "" {
		return operand
	}
	path := filepath.Join(found, name)
	if whole, partial := strings.CutSuffix(path, ".partial"); partial && c.NArg() <= 2 {
		if _, err := os.Stat(whole); err == nil {
			note(c, "%s: reading the whole segment beside it instead", path)
			return whole
		}
	}
	return path
}
