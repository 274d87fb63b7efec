package xloggen_test

import (
	"fmt"
	"log"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func ExampleTx() {
	wal, err := xlogtest.Build(xloggen.Options{Version: 17}, func(g *xloggen.Generator) {
		g.SetNextXID(700)
		tx := g.Begin(5)
		orders := tx.CreateTable("orders", xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 16400})
		row := tx.Insert(orders, xloggen.Int4(1), xloggen.Text("new"))
		row = tx.Update(orders, row, xloggen.Int4(1), xloggen.Text("paid"))
		savepoint := tx.Savepoint()
		savepoint.Delete(orders, row)
		savepoint.Abort()
		tx.Commit()

		tx = g.Begin(5)
		tx.Drop(orders)
		g.SetTime(time.Date(2026, time.October, 1, 14, 3, 27, 0, time.UTC))
		tx.Commit()
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, record := range wal.Records {
		fmt.Println(record.XID, rmgr.OpOf(record))
	}
	last, _ := new(rmgr.Decoder).AppendText(nil, wal.Records[len(wal.Records)-1])
	fmt.Printf("%s\n", last)
	// Output:
	// 700 Standby/LOCK
	// 700 Storage/CREATE
	// 700 Heap/INSERT+INIT
	// 700 Heap/INSERT+INIT
	// 700 Heap/UPDATE
	// 701 Heap/DELETE
	// 701 Transaction/ABORT
	// 700 Transaction/COMMIT
	// 702 Standby/LOCK
	// 702 Heap/DELETE
	// 702 Transaction/COMMIT
	// COMMIT 2026-10-01 14:03:27.000000 UTC; rels: base/5/16400
}
