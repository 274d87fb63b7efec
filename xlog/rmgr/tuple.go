package rmgr

// HeapTuple is a row as WAL holds it: three fields of its header
// (xl_heap_header), and all that follows the header's fixed 23 bytes. It is zero
// if the record lacks the row, as when a page image stands in for it.
type HeapTuple struct {
	InfoMask2  uint16 `wal:"infomask2"`
	InfoMask   uint16 `wal:"infomask"`
	HeaderSize uint8  `wal:"header_size"` // t_hoff: the columns start at Data[HeaderSize-TupleHeaderSize]
	Data       []byte `wal:"length,len"`  // the null bitmap, padding and columns
}

// TupleHeaderSize is the size of the fixed part of a tuple's header in a page
// (SizeofHeapTupleHeader).
const TupleHeaderSize = 23

// The bits of [HeapTuple.InfoMask] (t_infomask). Those that say how xmin and xmax
// ended are hint bits: a reader of the page sets them later, if at all.
const (
	TupleHasNull        uint16 = 0x0001
	TupleHasVarWidth    uint16 = 0x0002
	TupleHasExternal    uint16 = 0x0004 // a column is stored in the TOAST table
	TupleXmaxKeyShrLock uint16 = 0x0010
	TupleComboCID       uint16 = 0x0020
	TupleXmaxExclLock   uint16 = 0x0040
	TupleXmaxLockOnly   uint16 = 0x0080
	TupleXminCommitted  uint16 = 0x0100
	TupleXminInvalid    uint16 = 0x0200 // xmin aborted; but with TupleXminCommitted, the tuple is frozen
	TupleXmaxCommitted  uint16 = 0x0400
	TupleXmaxInvalid    uint16 = 0x0800 // there is no xmax, or it aborted
	TupleXmaxIsMulti    uint16 = 0x1000
	TupleUpdated        uint16 = 0x2000 // an update made this version of the row
)

// The bits of [HeapTuple.InfoMask2] (t_infomask2), above the number of columns.
const (
	TupleKeysUpdated uint16 = 0x2000 // the row was deleted, or a key column changed
	TupleHotUpdated  uint16 = 0x4000
	TupleHeapOnly    uint16 = 0x8000

	columnCountMask uint16 = 0x07FF
)

// ColumnCount returns how many columns the tuple has, null ones included. It is
// less than the table has if columns were added after the row was written.
func (t *HeapTuple) ColumnCount() int { return int(t.InfoMask2 & columnCountMask) }

// IsNull reports whether the tuple stores no value for a column, counted from zero.
func (t *HeapTuple) IsNull(column int) bool {
	if column < 0 || column >= t.ColumnCount() {
		return true
	}
	if t.InfoMask&TupleHasNull == 0 {
		return false
	}
	return column/8 >= len(t.Data) || t.Data[column/8]&(1<<(column%8)) == 0
}

// Columns returns the values of the columns that are not null, one after another
// as the server stores them. To tell them apart takes the table's column types,
// which the tuple does not hold. The result is nil if there is no tuple, or if
// its HeaderSize is impossible.
func (t *HeapTuple) Columns() []byte {
	start := int(t.HeaderSize) - TupleHeaderSize
	if start < 0 || start > len(t.Data) {
		return nil
	}
	return t.Data[start:]
}

func (t *HeapTuple) readHeader(c *cursor) {
	b := c.head(5)
	t.HeaderSize, t.InfoMask2, t.InfoMask = b[4], le.Uint16(b), le.Uint16(b[2:])
}

// readRest reads a tuple that fills the rest of the data.
func (t *HeapTuple) readRest(c *cursor) {
	t.readHeader(c)
	t.Data = c.rest()
}
