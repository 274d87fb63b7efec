package txn_test

import (
	"context"
	"fmt"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// This finds the transactions that deleted many rows and committed.
func Example() {
	wal, err := reader.Open("../../testdata/incident-18", reader.Options{})
	if err != nil {
		panic(err)
	}
	defer wal.Close()

	tracker := txn.Tracker[int]{OnEnd: func(e *txn.Ending[int]) {
		deletes := e.Value
		for _, sub := range e.Subtransactions {
			deletes += sub.Value
		}
		if e.Outcome == txn.Committed && deletes >= 1000 {
			fmt.Println(e.XID, "deleted", deletes, "tuples, from", e.First, "to", e.LSN)
		}
	}}
	for record, err := range wal.Records(reader.Range{}) {
		if err != nil {
			panic(err)
		}
		tx, err := tracker.Add(record)
		if err != nil {
			panic(err)
		}
		if tx != nil && rmgr.OpOf(record) == rmgr.OpHeapDelete {
			tx.Value++
		}
	}
	// Output: 889 deleted 4500 tuples, from 0/FCE7D0 to 0/1054B38
}

// A Log is a batch for a parallel scan.
func ExampleLog() {
	wal, err := reader.Open("../../testdata/incident-18", reader.Options{})
	if err != nil {
		panic(err)
	}
	defer wal.Close()

	outcomes := map[txn.Outcome]int{}
	tracker := txn.Tracker[struct{}]{OnEnd: func(e *txn.Ending[struct{}]) { outcomes[e.Outcome]++ }}
	newLog := func() *txn.Log { return new(txn.Log) }
	_, err = reader.Scan(context.Background(), wal, reader.ScanOptions{}, newLog, func(l *txn.Log) error {
		tracker.Apply(l, nil)
		return nil
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(outcomes, "and", tracker.Len(), "still open")
	// Output: map[committed:547 aborted:13] and 0 still open
}
