package page_test

import (
	"fmt"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// This restores the first image of one table, and lists its first tuples.
func Example() {
	wal, err := reader.Open("../../testdata/incident-18", reader.Options{})
	if err != nil {
		panic(err)
	}
	defer wal.Close()
	orders := xlog.Relation{Tablespace: 1663, Database: 16384, FileNode: 16397}

	var restorer page.Restorer
	var p page.Page
	for record, err := range wal.Records(reader.Range{}) {
		if err != nil {
			panic(err)
		}
		if b := record.Block(0); b != nil && b.HasImage && b.Relation == orders && b.Fork == xlog.MainFork {
			if err := restorer.Restore(&p, &b.Image); err != nil {
				panic(err)
			}
			break
		}
	}

	for n, pointer := range p.LinePointers() {
		if n > 3 || pointer.State != page.Normal {
			continue
		}
		tuple, err := p.Tuple(pointer)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%d: xmin %d, xmax %d, %d columns in %d bytes\n", n, tuple.Xmin, tuple.Xmax, tuple.ColumnCount(), len(tuple.Columns()))
	}
	// Output:
	// 1: xmin 763, xmax 0, 5 columns in 32 bytes
	// 2: xmin 763, xmax 0, 5 columns in 32 bytes
	// 3: xmin 763, xmax 0, 5 columns in 32 bytes
}
