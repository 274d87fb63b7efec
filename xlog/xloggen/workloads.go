package xloggen

import (
	"time"

	"github.com/walsift/walsift/xlog"
)

// busyTable is a table of (integer, text) that only grows.
type busyTable struct{ *loadTable }

func newBusyTable(g *Generator) busyTable { return busyTable{g.newLoadTable(16384, 0, 0, 40)} }

func (t busyTable) transaction() {
	for range 1000 {
		t.insert()
	}
}

const (
	checkpointInterval = 5 * time.Second

	accountRows = 100_000 // pgbench's scale 1
	tellerRows  = 10
	keysPerLeaf = 366
)

// pgbench is the database of pgbench's built-in script. Its rates of pruning and
// of updates that leave their page are about those of a short run.
type pgbench struct {
	g                                    *Generator
	accounts, branches, history, tellers *loadTable
	leafImaged                           [accountRows/keysPerLeaf + 1]xlog.LSN
	leaf, key                            []byte // reused
	nextCheckpoint                       time.Duration
}

func newPgbench(g *Generator) *pgbench {
	return &pgbench{
		g:        g,
		accounts: g.newLoadTable(16396, accountRows, 2, 84),
		branches: g.newLoadTable(16397, 1, 1, 0),
		history:  g.newLoadTable(16398, 0, 5, 0),
		tellers:  g.newLoadTable(16399, tellerRows, 2, 0),
	}
}

func (p *pgbench) transaction() {
	g := p.g
	if g.now >= p.nextCheckpoint {
		g.Checkpoint()
		p.nextCheckpoint = g.now + checkpointInterval
	}
	oneIn := func(n uint32) bool { return g.random.Uint32()%n == 0 }

	account := int(g.random.Uint32() % accountRows)
	if !oneIn(3) {
		p.accounts.prune(account)
	}
	if oneIn(20) && account < accountRows-p.accounts.rowsPerPage() {
		number, offset := p.accounts.move(account)
		p.index(account, number, offset)
	} else {
		p.accounts.hotUpdate(account)
	}
	for _, t := range [...]*loadTable{p.tellers, p.branches} {
		row := int(g.random.Uint32() % uint32(t.rows))
		if oneIn(200) {
			t.prune(row)
		}
		t.hotUpdate(row)
	}
	p.history.insert()
}

// index adds an account's new place to the primary key.
func (p *pgbench) index(account int, number xlog.BlockNumber, offset uint16) {
	const keySize = 16
	appendKey := func(dst []byte, account int, number xlog.BlockNumber, offset uint16) []byte {
		return appendUint32s(le.AppendUint16(appendTID(dst, number, offset), keySize), uint32(account+1), 0)
	}
	g, leaf := p.g, account/keysPerLeaf
	b := xlog.Block{Relation: xlog.Relation{Tablespace: tablespace, Database: database, FileNode: 16404}, Number: xlog.BlockNumber(leaf + 1)}
	if b.HasImage = p.leafImaged[leaf] != g.redo; b.HasImage {
		p.leafImaged[leaf] = g.redo
		special := [16]byte{12: 1} // a leaf (BTPageOpaqueData), with no neighbours
		b.Image = pageImage(p.leaf, g.last, keysPerLeaf, special[:], func(int) int { return keySize }, func(dst []byte, i int) {
			number, offset := p.accounts.place(leaf*keysPerLeaf + i)
			appendKey(dst, leaf*keysPerLeaf+i, number, offset)
		})
		p.leaf = b.Image.Data
	} else {
		p.key = appendKey(p.key[:0], account, number, offset)
		b.Data = p.key
	}
	g.emit(xlog.RmgrBtree, opInsertLeaf, g.transaction(), le.AppendUint16(g.main, uint16(account%keysPerLeaf+1)), b)
}
