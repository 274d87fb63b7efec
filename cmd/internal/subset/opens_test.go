package subset_test

import (
	"io"
	"io/fs"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/walsift/walsift/cmd/internal/breakdown"
	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/find"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
)

// countingFS remembers which files were opened.
type countingFS struct {
	fstest.MapFS
	opened *sync.Map
}

func (c countingFS) Open(name string) (fs.File, error) {
	if _, ok := xlog.ParseSegmentName(name); ok {
		c.opened.Store(name, true)
	}
	return c.MapFS.Open(name)
}

// firstPage keeps the first page of a file. No reader looks past a switch record.
type firstPage struct{ *fstest.MapFile }

func (f firstPage) Write(p []byte) (int, error) {
	f.Data = append(f.Data, p[:min(len(p), 8192-len(f.Data))]...)
	return len(p), nil
}

func (firstPage) Close() error { return nil }

func minute(n int) time.Time { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC) }

// minutes writes a segment a minute. The second third has no commit.
func minutes(t *testing.T, n, checkpointEvery int) fstest.MapFS {
	files := fstest.MapFS{}
	_, err := xloggen.Generate(func(name string) (io.WriteCloser, error) {
		files[name] = new(fstest.MapFile)
		return firstPage{files[name]}, nil
	}, xloggen.Options{SegmentSize: xlog.MinSegmentSize}, func(g *xloggen.Generator) {
		for i := range n {
			if g.SetTime(minute(i)); i%checkpointEvery == 0 {
				g.Checkpoint()
			}
			if i < n/3 || i > 2*n/3 {
				xloggen.Commits(3)(g)
			}
			g.Switch()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAShortWindowOpensFewSegments(t *testing.T) {
	for _, c := range []struct{ segments, checkpointEvery, most int }{{99, 5, 24}, {99, 1000, 24}, {10_000, 1000, 50}} {
		files := minutes(t, c.segments, c.checkpointEvery)
		for _, command := range []string{"dump", "stats", "stats --by xid", "find"} {
			most := 0
			for _, percent := range []int{2, 13, 29, 75, 90, 98} {
				fsys, m := countingFS{files, new(sync.Map)}, c.segments*percent/100
				a, err := reader.OpenFS(fsys, reader.Options{})
				if err != nil {
					t.Fatal(err)
				}
				readWindow(t, a, command, subset.Window{Since: minute(m), Until: minute(m).Add(time.Second)})
				opened := 0
				for range fsys.opened.Range {
					opened++
				}
				most = max(most, opened)
			}
			if t.Logf("%s opens up to %d of %d segments", command, most, c.segments); most > c.most {
				t.Errorf("that is over %d", c.most)
			}
		}
	}
}

// readWindow does what a command does, and checks that it has met the window's commits.
func readWindow(t *testing.T, a *reader.Archive, command string, w subset.Window) {
	t.Helper()
	if command == "find" {
		r, _, err := find.New(find.Options{Since: w.Since, Until: w.Until}).Run(t.Context(), a, checked.Options{})
		if err != nil || time.Time(r.FirstCommit).After(w.Since) || time.Time(r.LastCommit).Before(w.Since) {
			t.Fatalf("find in %v: %+v, %v", w, r, err)
		}
		return
	}
	o, err := w.Narrow(t.Context(), a, reader.ScanOptions{Workers: 8, Filter: reader.Filter{Rmgrs: []xlog.RmgrID{xlog.RmgrTransaction}}})
	if err != nil {
		t.Fatal(err)
	}
	if command == "dump" {
		var commits int64
		_, err := reader.Scan(t.Context(), a, o, func() *stats.Totals { return new(stats.Totals) }, func(b *stats.Totals) error {
			commits += b.Total().Records
			return nil
		})
		if err != nil || commits != 3 {
			t.Fatalf("dump in %v: %d commits, %v", w, commits, err)
		}
		return
	}
	by := map[string]breakdown.By{"stats": breakdown.Rmgr, "stats --by xid": breakdown.XID}[command]
	r, _, err := breakdown.New(breakdown.Options{By: by, Scan: checked.Options{ScanOptions: o}}).Read(t.Context(), a)
	if err != nil || r.Total.Records != 3 {
		t.Fatalf("%s in %v: %+v, %v", command, w, r, err)
	}
}
