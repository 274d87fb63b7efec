package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// With -update, the live tests of find and names keep their WAL and the answers that the
// server confirmed in testdata/confirmed. Packages find and catalog test against those
// with no server.

// A keptCase is a directory there. It is nil without -update, and its methods do nothing.
type keptCase struct {
	t   *testing.T
	dir string
}

// keep starts a case with the files of a pg_wal, from the segment that holds start on.
func keep(t *testing.T, name, wal, start string) *keptCase {
	t.Helper()
	if !*update || t.Failed() {
		return nil
	}
	k := &keptCase{t, filepath.Join(testdata, "confirmed", name)}
	check(t, os.RemoveAll(k.dir))
	check(t, os.MkdirAll(k.dir, 0o755))
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	check(t, err)
	format := xlog.Format{SegmentSize: xlog.MinSegmentSize}
	paths, err := filepath.Glob(filepath.Join(wal, "0*"))
	check(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(t, err)
		name := filepath.Base(path)
		if segment, ok := xlog.ParseSegmentName(name); ok && format.StartOf(segment) >= format.SegmentStart(lsnOf(t, start)) {
			if clearStalePages(data, format.StartOf(segment)); data[0] != 0 {
				k.file(name+".zst", encoder.EncodeAll(data, nil))
			}
		} else if strings.HasSuffix(name, ".history") {
			k.file(name, data)
		}
	}
	return k
}

// clearStalePages zeroes what a recycled segment held before, which would only take room.
func clearStalePages(segment []byte, at xlog.LSN) {
	for page := range slices.Chunk(segment, xlog.DefaultPageSize) {
		if header, _ := xlog.ParsePageHeader(page); header.Address != at {
			clear(page)
		}
		at += xlog.DefaultPageSize
	}
}

func (k *keptCase) file(name string, data []byte) {
	if k != nil {
		check(k.t, os.WriteFile(filepath.Join(k.dir, name), data, 0o644))
	}
}

// A keptSearch is a run of find, and its events.
type keptSearch struct {
	Start, End string        `json:",omitzero"`
	Timeline   xlog.Timeline `json:",omitzero"`
	MinRows    int64
	Table      string `json:",omitzero"`
	PGData     bool   `json:",omitzero"`
	Events     []findEvent
}

func (k *keptCase) searches(all ...keptSearch) {
	if k == nil {
		return
	}
	for _, s := range all {
		for i := range s.Events {
			e := &s.Events[i]
			if len(e.Relations) > 0 { // the live tests confirm only the first, and not its database
				e.Relations, e.Database = e.Relations[:1], ""
			}
		}
	}
	text, err := json.Marshal(all)
	check(k.t, err)
	k.file("find.json", append(bytes.ReplaceAll(text, []byte(`{"Kind"`), []byte("\n{\"Kind\"")), '\n'))
}

// dataDirectory keeps, as pgdata.zip, the files of a data directory that the catalog reads.
// It leaves the template databases out.
func (k *keptCase) dataDirectory(dir string) {
	if k == nil {
		return
	}
	source := &openedFiles{FS: os.DirFS(dir)}
	check(k.t, catalog.New(catalog.Options{}).ReadDataDirectory(source, xlog.Format{}))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range source.names {
		isTemplate := strings.HasPrefix(name, "base/1/") || strings.HasPrefix(name, "base/4/")
		if data, err := fs.ReadFile(source.FS, name); err == nil && !isTemplate { // an error means a directory
			w, err := archive.Create(name)
			check(k.t, err)
			_, err = w.Write(data)
			check(k.t, err)
		}
	}
	check(k.t, archive.Close())
	k.file("pgdata.zip", packed.Bytes())
}

type openedFiles struct {
	fs.FS
	names []string
}

func (o *openedFiles) Open(name string) (fs.File, error) {
	o.names = append(o.names, name)
	return o.FS.Open(name)
}
