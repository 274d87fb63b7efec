package xloggen

import (
	"fmt"

	"github.com/walsift/walsift/xlog/rmgr"
)

// Value is the value of one column, as the server stores it. The zero Value is NULL.
type Value struct {
	data  string
	align int // zero for NULL
	text  bool
}

// Null returns NULL.
func Null() Value { return Value{} }

// Int4 returns an integer.
func Int4(n int32) Value { return Fixed(le.AppendUint32(nil, uint32(n)), 4) }

// Int8 returns a bigint.
func Int8(n int64) Value { return Fixed(le.AppendUint64(nil, uint64(n)), 8) }

// Text returns a text, a varchar or a bytea. It is never compressed or moved to TOAST,
// so the row must fit in a page.
func Text(s string) Value {
	const longestShort = 126 // that has a length of one byte, and needs no alignment
	if len(s) <= longestShort {
		return Value{data: string([]byte{byte(len(s)+1)<<1 | 1}) + s, align: 1, text: true}
	}
	return Value{data: string(le.AppendUint32(nil, uint32(len(s)+4)<<2)) + s, align: 4, text: true}
}

// Fixed returns a value of any other type of fixed length, given its stored bytes and
// its alignment: 1, 2, 4 or 8. A boolean, for example, is Fixed([]byte{1}, 1).
func Fixed(stored []byte, align int) Value {
	if align == 0 {
		align = -1 // which formTuple refuses, where zero would pass for NULL
	}
	return Value{data: string(stored), align: align}
}

const (
	maxColumns   = 1600 // MaxHeapAttributeNumber
	maxTupleSize = 8160 // MaxHeapTupleSize
)

// formTuple lays values out as a row that no transaction has deleted.
func formTuple(values []Value) (t rmgr.HeapTuple, err error) {
	if len(values) > maxColumns {
		return t, fmt.Errorf("a row cannot have %d columns, only %d", len(values), maxColumns)
	}
	t.InfoMask2, t.InfoMask = uint16(len(values)), rmgr.TupleXmaxInvalid
	notNull := make([]byte, (len(values)+7)/8)
	var columns []byte
	for i, v := range values {
		switch v.align {
		case 0:
			t.InfoMask |= rmgr.TupleHasNull
		case 1, 2, 4, 8:
			notNull[i/8] |= 1 << (i % 8)
			columns = append(append(columns, zeros[:-len(columns)&(v.align-1)]...), v.data...)
		default:
			return t, fmt.Errorf("the alignment of column %d is not 1, 2, 4 or 8", i+1)
		}
		if v.text {
			t.InfoMask |= rmgr.TupleHasVarWidth
		}
	}
	if t.InfoMask&rmgr.TupleHasNull != 0 {
		t.Data = notNull
	}
	headerSize := (rmgr.TupleHeaderSize + len(t.Data) + 7) &^ 7
	if size := headerSize + len(columns); size > maxTupleSize {
		return t, fmt.Errorf("a row of %d bytes does not fit in a page, which holds %d", size, maxTupleSize)
	}
	t.HeaderSize = uint8(headerSize)
	t.Data = append(append(t.Data, zeros[:headerSize-rmgr.TupleHeaderSize-len(t.Data)]...), columns...)
	return t, nil
}

// appendTuple appends a tuple as records hold it (xl_heap_header, then the data).
func appendTuple(dst []byte, t *rmgr.HeapTuple) []byte {
	return append(append(le.AppendUint16(le.AppendUint16(dst, t.InfoMask2), t.InfoMask), t.HeaderSize), t.Data...)
}
