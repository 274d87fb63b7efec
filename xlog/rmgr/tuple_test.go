package rmgr

import (
	"bytes"
	"testing"
)

func TestTupleColumns(t *testing.T) {
	// Nine columns, of which the second and the last are null.
	tuple := HeapTuple{InfoMask2: 9 | TupleHeapOnly, InfoMask: TupleHasNull, HeaderSize: 32, Data: append([]byte{0xFD, 0, 0, 0, 0, 0, 0, 0, 0}, "values"...)}
	if tuple.ColumnCount() != 9 || !bytes.Equal(tuple.Columns(), []byte("values")) {
		t.Errorf("got %d columns in %q", tuple.ColumnCount(), tuple.Columns())
	}
	for column := -1; column < 11; column++ {
		if want := column < 0 || column == 1 || column >= 8; tuple.IsNull(column) != want {
			t.Errorf("IsNull(%d) is not %v", column, want)
		}
	}
	for _, bad := range []HeapTuple{{}, {HeaderSize: 22, Data: []byte{1}}, {InfoMask2: 99, InfoMask: TupleHasNull, HeaderSize: 25, Data: []byte{0}}} {
		if bad.Columns() != nil || !bad.IsNull(50) {
			t.Errorf("%+v has columns", bad)
		}
	}
}
