package reader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog/rmgr"
)

func Example() {
	wal, err := reader.Open("../testdata/torn-18", reader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = wal.Close() }()
	checkpoints := 0
	for record, err := range wal.Records(reader.Range{}) {
		if err != nil {
			log.Print(err)
			return
		}
		if rmgr.OpOf(record) == rmgr.OpCheckpointOnline {
			checkpoints++
		}
	}
	fmt.Println("PostgreSQL", wal.Format().Version, "with", checkpoints, "checkpoint")
	// Output: PostgreSQL 18 with 1 checkpoint
}

func ExampleArchive_Follow() {
	// This would be a server's pg_wal, or an archive that is still being filled.
	wal, err := reader.Open("../testdata/torn-18", reader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = wal.Close() }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// At the end of the WAL the loop waits for more. This one is stopped before that.
	for record, err := range wal.Follow(ctx).Records(reader.Range{}) {
		if err != nil {
			fmt.Println("stopped:", err)
			return
		}
		if rmgr.OpOf(record) == rmgr.OpCheckpointOnline {
			fmt.Println("checkpoint at", record.LSN)
			stop()
		}
	}
	// Output:
	// checkpoint at 0/F00080
	// stopped: context canceled
}

func ExampleScan() {
	wal, err := reader.Open("../testdata/pgbench-18", reader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = wal.Close() }()
	// Workers count records into batches of their own. The last function is given the
	// batches one at a time, in LSN order, so it needs no lock.
	var totals stats.Totals
	summary, err := reader.Scan(context.Background(), wal, reader.ScanOptions{},
		func() *stats.Totals { return new(stats.Totals) },
		func(batch *stats.Totals) error { totals.Append(batch); return nil })
	fmt.Println(totals.Total().Records == summary.Records, err)
	// Output: true <nil>
}
