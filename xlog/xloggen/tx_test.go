package xloggen_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

var ordersFile = xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 16400}

func payloadsOf[P rmgr.Payload](t *testing.T, wal *xlogtest.WAL) (all []P) {
	t.Helper()
	for _, r := range wal.Records {
		payload, err := new(rmgr.Decoder).Decode(r)
		if err != nil {
			t.Fatal(err)
		}
		if p, ok := payload.(P); ok {
			all = append(all, p)
		}
	}
	return all
}

func TestRowsReadBack(t *testing.T) {
	long := strings.Repeat("x", 200)
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		tx, orders := g.Begin(5), g.Table(ordersFile)
		row := tx.Insert(orders, xloggen.Text("ab"), xloggen.Null(), xloggen.Int8(-2), xloggen.Fixed([]byte{1}, 1), xloggen.Text(long))
		tx.Delete(orders, tx.Update(orders, row, xloggen.Int4(7)))
		tx.Message("audit", []byte("hello"))
		tx.Commit()
	})
	const first = "\x07ab\x00\x00\x00\x00\x00" + "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF" + "\x01\x00\x00\x00" + "\x30\x03\x00\x00"
	inserted, update, deleted := payloadsOf[*rmgr.HeapInsert](t, wal)[0].Tuple, payloadsOf[*rmgr.HeapUpdate](t, wal)[0], payloadsOf[*rmgr.HeapDelete](t, wal)[0]
	if string(inserted.Columns()) != first+long || inserted.ColumnCount() != 5 || !inserted.IsNull(1) || inserted.IsNull(2) {
		t.Errorf("the inserted row is %+v", inserted)
	}
	if string(update.OldTuple.Columns()) != first+long || string(update.Tuple.Columns()) != "\x07\x00\x00\x00" {
		t.Errorf("the update is %+v", update)
	}
	if deleted.Offset != update.NewOffset || string(deleted.OldTuple.Columns()) != "\x07\x00\x00\x00" {
		t.Errorf("the delete is %+v", deleted)
	}
	if m := payloadsOf[*rmgr.LogicalMessage](t, wal)[0]; string(m.Prefix) != "audit" || string(m.Payload) != "hello" || m.Database != 5 {
		t.Errorf("the message is %+v", m)
	}
}

func TestXIDsAndTimesAreTheCallers(t *testing.T) {
	at := time.Date(1999, time.March, 4, 5, 6, 7, 123456789, time.UTC)
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		g.SetNextXID(1<<32 - 1)
		old, young := g.Begin(16384), g.Begin(5)
		old.Savepoint().Savepoint() // which the commit releases
		g.Checkpoint()
		g.SetTime(at)
		old.Commit()
		young.Abort()
	})
	running := payloadsOf[*rmgr.RunningXacts](t, wal)[0]
	if !slices.Equal(running.XIDs, []xlog.XID{1<<32 - 1, 3}) || !slices.Equal(running.Subxacts, []xlog.XID{4, 5}) || running.OldestRunning != 1<<32-1 {
		t.Errorf("the running transactions are %+v", running)
	}
	ends := payloadsOf[*rmgr.TransactionEnd](t, wal)
	if e := ends[0]; !e.Time.Time().Equal(at.Truncate(time.Microsecond)) || e.Database != 16384 || !slices.Equal(e.Subxacts, []xlog.XID{4, 5}) {
		t.Errorf("the commit is %+v", e)
	}
	if e := ends[1]; e.Committed || e.Time != ends[0].Time+1000 {
		t.Errorf("the abort is %+v", e)
	}
}

func TestRollbackRestoresTheTable(t *testing.T) {
	var truncated xlog.Relation
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		tx := g.Begin(5)
		orders := tx.CreateTable("orders", ordersFile)
		row := tx.Insert(orders, xloggen.Int4(1))
		tx.Commit()

		tx = g.Begin(5)
		tx.Delete(orders, row)
		savepoint := tx.Savepoint()
		savepoint.Truncate(orders)
		truncated = orders.File()
		savepoint.Commit()
		tx.Drop(orders)
		tx.Abort()

		tx = g.Begin(5)
		tx.Delete(orders, row)
		tx.Drop(orders)
		tx.Commit()
	})
	ends := payloadsOf[*rmgr.TransactionEnd](t, wal)
	if truncated == ordersFile || !slices.Equal(ends[1].Dropped, []xlog.Relation{truncated}) || !slices.Equal(ends[2].Dropped, []xlog.Relation{ordersFile}) {
		t.Errorf("the abort deletes %v, and the commit %v", ends[1].Dropped, ends[2].Dropped)
	}
}

func TestImagesShowThePage(t *testing.T) {
	var rows []xlog.TID
	var moved xlog.TID
	wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) {
		tx, orders := g.Begin(5), g.Table(ordersFile)
		for i := range 300 {
			rows = append(rows, tx.Insert(orders, xloggen.Int4(int32(i)), xloggen.Text(strings.Repeat("y", i%50))))
		}
		tx.Commit()
		g.Checkpoint()
		tx = g.Begin(5)
		moved = tx.Update(orders, rows[1], xloggen.Int4(-1))
		tx.Delete(orders, rows[2])
		tx.Commit()
	})
	n := len(wal.Records)
	update, deletion := wal.Records[n-3], wal.Records[n-2]
	var p page.Page
	if err := new(page.Restorer).Restore(&p, &update.Block(1).Image); err != nil || !p.IsHeap() || deletion.Block(0).HasImage {
		t.Fatalf("only the first change after the checkpoint must have an image: %v", err)
	}
	seen := 0
	for offset, pointer := range p.LinePointers() {
		tuple, err := p.Tuple(pointer)
		wantXmax, wantNext := xlog.XID(0), rows[offset-1]
		if offset == 2 {
			wantXmax, wantNext = update.XID, moved
		}
		if err != nil || tuple.Xmin != 1000 || tuple.Xmax != wantXmax || tuple.CTID != wantNext || tuple.Columns()[0] != byte(offset-1) {
			t.Errorf("line pointer %d gives %+v, %v", offset, tuple, err)
		}
		seen++
	}
	if want := slices.IndexFunc(rows, func(row xlog.TID) bool { return row.Block == 1 }); seen != want {
		t.Errorf("the page has %d tuples, want %d", seen, want)
	}
}

func TestWhatAServerRefusesIsAnError(t *testing.T) {
	type (
		generator   = *xloggen.Generator
		transaction = *xloggen.Tx
		table       = *xloggen.Table
	)
	for want, misuse := range map[string]func(generator, transaction, table){
		"has ended":               func(_ generator, tx transaction, _ table) { tx.Commit(); tx.Abort() },
		"while its savepoint":     func(_ generator, tx transaction, o table) { tx.Savepoint(); tx.Insert(o) },
		"has no row (0,1)":        func(_ generator, tx transaction, o table) { tx.Delete(o, xlog.TID{Offset: 1}) },
		"has not committed":       func(g generator, tx transaction, o table) { g.Begin(5).Delete(o, tx.Insert(o)) },
		"was updated or deleted":  func(_ generator, tx transaction, o table) { row := tx.Insert(o); tx.Delete(o, row); tx.Update(o, row) },
		"does not exist any more": func(_ generator, tx transaction, o table) { tx.Drop(o); tx.Insert(o) },
		"is locked":               func(g generator, tx transaction, o table) { tx.Truncate(o); g.Begin(5).Insert(o) },
		"is in use by":            func(g generator, tx transaction, o table) { tx.Insert(o); g.Begin(5).Drop(o) },
		"is in database 6":        func(g generator, _ transaction, o table) { g.Begin(6).Truncate(o) },
		"must come from":          func(_ generator, tx transaction, _ table) { tx.Drop(new(xloggen.Table)) },
		"already in use":          func(_ generator, tx transaction, _ table) { tx.CreateTable("again", ordersFile) },
		"not the file of a user":  func(g generator, _ transaction, _ table) { g.Table(xlog.Relation{}) },
		"is not a name":           func(_ generator, tx transaction, _ table) { tx.CreateTable(strings.Repeat("n", 64), ordersFile) },
		"does not fit in a page":  func(_ generator, tx transaction, o table) { tx.Insert(o, xloggen.Text(strings.Repeat("x", 8133))) },
		"cannot have 1601":        func(_ generator, tx transaction, o table) { tx.Insert(o, make([]xloggen.Value, 1601)...) },
		"alignment of column 1":   func(_ generator, tx transaction, o table) { tx.Insert(o, xloggen.Fixed(nil, 0)) },
		"has a NUL":               func(_ generator, tx transaction, _ table) { tx.Message("a\x00", nil) },
		"is already open":         func(g generator, tx transaction, _ table) { g.SetNextXID(tx.XID()); g.Begin(5) },
		"can have the xid 2":      func(g generator, _ transaction, _ table) { g.SetNextXID(2) },
		"clock cannot be set":     func(g generator, _ transaction, _ table) { g.SetTime(time.Time{}) },
	} {
		_, err := xlogtest.Build(xloggen.Options{}, func(g *xloggen.Generator) { misuse(g, g.Begin(5), g.Table(ordersFile)) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMalformedPayloadIsAnError(t *testing.T) {
	short := xlog.Record{Rmgr: xlog.RmgrHeap, Info: 0x10, Main: []byte{1, 0, 0}}
	_, err := xlogtest.Build(xloggen.Options{}, func(g *xloggen.Generator) { g.Begin(5).Append(&short) })
	if bad, ok := errors.AsType[*rmgr.PayloadError](err); !ok || bad.Op != rmgr.OpHeapDelete {
		t.Errorf("got %v", err)
	}
	if wal := xlogtest.New(t, xloggen.Options{}, func(g *xloggen.Generator) { g.Append(&short) }); len(wal.Records) != 1 {
		t.Errorf("Generator.Append wrote %d records", len(wal.Records))
	}
}
