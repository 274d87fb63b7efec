package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

const testdata = moduleRoot + "/testdata"

// A capture is a directory of real WAL, with the facts of its case.json.
type capture struct {
	Dir           string `json:"-"`
	Major         int
	SegmentSize   int      `json:"segment_size"`
	FirstSegment  string   `json:"first_segment"`
	LastSegment   string   `json:"last_segment"`
	StartLSN      string   `json:"start_lsn"`
	LastRecordLSN string   `json:"last_record_lsn"`
	EndLSN        string   `json:"end_lsn"`
	Records       int64    `json:"records"`
	RecordTypes   []string `json:"record_types"`
}

// captured returns a case of testdata as it is committed. It must not be changed.
func captured(t *testing.T, name string) capture {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join(testdata, name))
	check(t, err)
	return readCapture(t, dir)
}

// liveCases returns those of the named cases whose major the live tests use.
func liveCases(t *testing.T, names ...string) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.Contains(pgtest.Majors, strconv.Itoa(captured(t, name).Major))
	})
}

// liveVersions is pgtest.Majors as versions.
func liveVersions() (versions []xlog.Version) {
	for i := range pgtest.Majors {
		versions = append(versions, xlog.OldestVersion+xlog.Version(i))
	}
	return versions
}

func readCapture(t *testing.T, dir string) capture {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "case.json"))
	check(t, err)
	c := capture{Dir: dir}
	check(t, json.Unmarshal(text, &c))
	return c
}

// unpacked returns a private copy of a case's files, with its .zst segments made
// plain. Subdirectories are left out.
func unpacked(t *testing.T, name string) capture {
	t.Helper()
	c := captured(t, name)
	entries, err := os.ReadDir(c.Dir)
	check(t, err)
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	dir := t.TempDir()
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		data, err := os.ReadFile(c.path(entry.Name()))
		check(t, err)
		plain, compressed := strings.CutSuffix(entry.Name(), ".zst")
		if compressed {
			data, err = decoder.DecodeAll(data, nil)
			check(t, err)
		}
		check(t, os.WriteFile(filepath.Join(dir, plain), data, 0o644))
	}
	c.Dir = dir
	return c
}

func (c capture) path(name string) string { return filepath.Join(c.Dir, name) }

// span returns the arguments with which pg_waldump reads all of an unpacked case
// that has one timeline.
func (c capture) span() []string { return []string{"-p", c.Dir, c.FirstSegment, c.LastSegment} }
