package stats

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// words returns a payload of 32-bit numbers.
func words[T ~uint32](values ...T) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint32(b, uint32(v))
	}
	return b
}

func storageCreate(node xlog.OID, fork xlog.Fork) *xlog.Record {
	r := record(xlog.RmgrStorage, 0x10, 42)
	r.Main = words(1663, 5, node, xlog.OID(fork))
	return r
}

// numbered gives the records the positions 1, 2, 3 and so on.
func numbered(records ...*xlog.Record) []*xlog.Record {
	for i, r := range records {
		r.LSN = xlog.LSN(i + 1)
	}
	return records
}

type aggregate[A any] interface {
	Add(*xlog.Record) error
	Append(A)
	Reset()
}

// join gives all the records in batches of a size.
func join[A aggregate[A]](all, batch A, size int, records []*xlog.Record) A {
	for chunk := range slices.Chunk(records, size) {
		for _, r := range chunk {
			_ = batch.Add(r)
		}
		all.Append(batch)
		batch.Reset()
	}
	return all
}

func TestRelations(t *testing.T) {
	const a, b = 100, 100 + recentRelations // they share a guess
	records := numbered(
		record(xlog.RmgrHeap2, 0x40, 9000, block(a, 10, 0), block(b, 20, 8000)),
		storageCreate(a, xlog.InitFork),
		record(xlog.RmgrHeap, 0, 70, block(a, 30, 0)),
		storageCreate(a, xlog.MainFork),
		storageCreate(7, xlog.MainFork),
		record(xlog.RmgrHeap, 0x20, 200, block(a, 30, 0), block(a, 0, 100)),
	)
	relation := func(node xlog.OID) xlog.Relation { return block(node, 0, 0).Relation }
	want := []RelationSum{
		{relation(b), 1, 1, Sum{0, 20, 8000}},
		{relation(a), 1, 3, Sum{2, 1050, 0}},
		{relation(a), 6, 6, Sum{1, 100, 100}},
	}
	for size := 1; size <= len(records); size++ {
		all := join(new(Relations), new(Relations), size, records)
		if got := all.Rows(); !slices.Equal(got, want) || all.NoRelation() != (Sum{3, 126, 0}) {
			t.Errorf("batches of %d: got %v and %v, want %v", size, got, all.NoRelation(), want)
		}
	}
}

func TestRelationsRemoveFunc(t *testing.T) {
	write := func(node xlog.OID) *xlog.Record { return record(xlog.RmgrHeap, 0, 50, block(node, 0, 0)) }
	records := numbered(write(1), write(2), storageCreate(1, xlog.MainFork), storageCreate(3, xlog.MainFork), write(1), write(3))
	all := join(new(Relations), new(Relations), 1, records[:4])
	all.RemoveFunc(func(s RelationSum) bool { return s.Relation.FileNode == 2 })
	var got []xlog.LSN
	for _, row := range join(all, new(Relations), 1, records[4:]).Rows() {
		got = append(got, row.First, row.Last)
	}
	if want := []xlog.LSN{1, 1, 5, 5, 6, 6}; !slices.Equal(got, want) {
		t.Errorf("the rows span %v, want %v", got, want)
	}
}

func TestRemovalKeepsTheCreatorOfAnEmptyFile(t *testing.T) {
	records := numbered(storageCreate(7, xlog.MainFork), record(xlog.RmgrHeap, 0, 70, block(7, 30, 0)))
	records[0].XID, records[1].XID = 900, 900
	var all, batch Relations
	for _, r := range records {
		_ = batch.Add(r)
		all.Append(&batch)
		batch.Reset()
		all.RemoveTuplesFunc(func(RelationTuples) bool { return false })
	}
	if got := all.TupleRows(); len(got) != 1 || got[0].Tuples != (Tuples{Inserts: 1, CreatorInserts: 1}) {
		t.Errorf("got %+v", got)
	}
}
