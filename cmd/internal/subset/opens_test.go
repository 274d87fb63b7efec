package subset_test

import (
	"errors"
	"io"
	"io/fs"
	"slices"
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

// generate writes a segment a minute.
func generate(t *testing.T, n int, segment func(g *xloggen.Generator, i int)) fstest.MapFS {
	files := fstest.MapFS{}
	_, err := xloggen.Generate(func(name string) (io.WriteCloser, error) {
		files[name] = new(fstest.MapFile)
		return firstPage{files[name]}, nil
	}, xloggen.Options{SegmentSize: xlog.MinSegmentSize}, func(g *xloggen.Generator) {
		for i := range n {
			g.SetTime(minute(i))
			segment(g, i)
			g.Switch()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func openCounting(t *testing.T, files fstest.MapFS) (a *reader.Archive, opened func() int) {
	fsys := countingFS{files, new(sync.Map)}
	a, err := reader.OpenFS(fsys, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return a, func() (n int) {
		for range fsys.opened.Range {
			n++
		}
		return n
	}
}

func TestAShortWindowOpensFewSegments(t *testing.T) {
	for _, c := range []struct{ segments, checkpointEvery, most int }{{99, 5, 24}, {99, 1000, 24}, {10_000, 1000, 50}} {
		files := generate(t, c.segments, func(g *xloggen.Generator, i int) {
			if i%c.checkpointEvery == 0 {
				g.Checkpoint()
			}
			if i < c.segments/3 || i > 2*c.segments/3 { // the middle third has no commit
				xloggen.Commits(3)(g)
			}
		})
		for _, command := range []string{"dump", "stats", "stats --by xid", "find"} {
			most := 0
			for _, percent := range []int{2, 13, 29, 75, 90, 98} {
				a, opened := openCounting(t, files)
				m := minute(c.segments * percent / 100)
				readWindow(t, a, command, subset.Window{Since: m, Until: m.Add(time.Second)})
				most = max(most, opened())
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

func TestOnlyALackingNameOrALongTransactionTakesMore(t *testing.T) {
	const created, began, window = 940, 970, 1000
	file := xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 20000}
	for _, checkpointEvery := range []int{7, 10_000} {
		var table *xloggen.Table
		var row xlog.TID
		var long *xloggen.Tx
		files := generate(t, 2000, func(g *xloggen.Generator, i int) {
			if i%checkpointEvery == 0 {
				g.Checkpoint()
			}
			switch g.Commit(); i {
			case created:
				tx := g.Begin(5)
				table = tx.CreateTable("orders", file)
				row = tx.Insert(table, xloggen.Int4(1))
				tx.Commit()
			case began:
				long = g.Begin(5)
				long.Delete(table, row)
			case window:
				long.Insert(table, xloggen.Int4(2))
				long.Commit()
			}
		})
		w := subset.Window{Since: minute(window), Until: minute(window).Add(time.Second)}

		a, opened := openCounting(t, files)
		found, _, err := find.New(find.Options{Since: w.Since, Until: w.Until, MinRows: 2}).Run(t.Context(), a, checked.Options{})
		if err != nil || found.UnderMinRows.Deletes.LargestXID != long.XID() || opened() > 80 {
			t.Errorf("find opened %d segments: %+v, %v", opened(), found, err)
		}
		if checkpointEvery > window {
			continue // the search for a name steps back to a checkpoint
		}
		a, opened = openCounting(t, files)
		o, err := w.Narrow(t.Context(), a, reader.ScanOptions{})
		if err != nil {
			t.Fatal(err)
		}
		r, _, err := breakdown.New(breakdown.Options{By: breakdown.Relation, Scan: checked.Options{ScanOptions: o}}).Read(t.Context(), a)
		named := slices.ContainsFunc(r.Rows, func(row breakdown.Row) bool { return row.Name == "public.orders" })
		if err != nil || !named || opened() > 400 {
			t.Errorf("stats opened %d segments: %+v, %v", opened(), r.Rows, err)
		}
	}
}

func TestAShardAwayFromTheWindowOpensFewSegments(t *testing.T) {
	files := generate(t, 900, func(g *xloggen.Generator, _ int) { g.Commit() })
	for _, k := range []uint64{1, 3} {
		a, opened := openCounting(t, files)
		o := reader.ScanOptions{Range: subset.Shard{K: k, N: 3}.Range(a, reader.Range{})}
		o, err := subset.Window{Since: minute(450), Until: minute(451)}.Narrow(t.Context(), a, o)
		if err != nil {
			t.Fatal(err)
		}
		_, err = reader.Scan(t.Context(), a, o, func() *stats.Totals { return new(stats.Totals) }, func(*stats.Totals) error {
			return errors.New("a record is selected")
		})
		if err != nil || opened() > 24 {
			t.Errorf("shard %d opened %d segments: %v", k, opened(), err)
		}
	}
}
