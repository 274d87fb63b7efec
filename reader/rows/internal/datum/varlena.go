package datum

import (
	"bytes"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Field is a value as it is stored.
type Field struct {
	// Data is what follows the length header, if the type has one. It points into the tuple.
	Data  []byte
	State State
}

// State says in what form a value is stored.
type State uint8

// The forms.
const (
	Null       State = iota
	Inline           // Data is the value
	Compressed       // Data is its size and method, and then the compressed bytes
	External         // Data is a TOAST pointer
	// The rest stand for a column that was added, with a default, after the tuple was written.
	NoMissing   // that default is not known
	MissingText // Data is its text
)

// Equal reports whether two values are stored alike. If they are External, that
// means that an update left the value alone.
func Equal(a, b Field) bool { return a.State == b.State && bytes.Equal(a.Data, b.Data) }

// A value of variable length (a varlena) has one of these headers, which its lowest
// bits tell apart. Each length includes the header.
//
//	lllllll1              a length of 7 bits; not aligned
//	00000001, a tag       a TOAST pointer follows; not aligned
//	llllll00, 3 bytes     a length of 30 bits
//	llllll10, 3 bytes     the same, and the value is compressed
const (
	longHeaderSize = 4
	tagOnDisk      = 18
	pointerSize    = 16
	sizeMask       = 1<<30 - 1
)

// readVarlena reads the value that b starts with. size is 0 if there is none.
func readVarlena(b []byte) (f Field, size int) {
	header, state := 1, Inline
	switch {
	case len(b) == 0:
	case b[0] == 1:
		if len(b) > 1 && b[1] == tagOnDisk {
			header, size, state = 2, 2+pointerSize, External
		}
	case b[0]&1 == 1:
		size = int(b[0] >> 1)
	case len(b) >= longHeaderSize:
		header, size = longHeaderSize, int(le.Uint32(b)>>2)
		if b[0]&2 != 0 {
			state = Compressed
		}
	}
	if size < header || size > len(b) {
		return Field{}, 0
	}
	return Field{b[header:size], state}, size
}

// Pointer says where an out-of-line value is (varatt_external).
type Pointer struct {
	Value      xlog.OID // chunk_id
	Relation   xlog.OID // of the TOAST table
	RawSize    int      // of the value, without a header
	StoredSize int      // of its chunks together; less if it is compressed
}

// Pointer decodes an External field.
func (f Field) Pointer() Pointer {
	return Pointer{
		RawSize: int(int32(le.Uint32(f.Data))) - longHeaderSize, StoredSize: int(le.Uint32(f.Data[4:]) & sizeMask),
		Value: xlog.OID(le.Uint32(f.Data[8:])), Relation: xlog.OID(le.Uint32(f.Data[12:])),
	}
}

// Chunk reads a row of a TOAST table.
func Chunk(t rmgr.HeapTuple) (value xlog.OID, sequence int, data []byte, ok bool) {
	b := t.Columns()
	if len(b) < 8 || t.ColumnCount() != 3 || t.InfoMask&rmgr.TupleHasNull != 0 {
		return 0, 0, nil, false
	}
	f, size := readVarlena(b[8:])
	sequence = int(int32(le.Uint32(b[4:])))
	return xlog.OID(le.Uint32(b)), sequence, f.Data, f.State == Inline && 8+size == len(b) && sequence >= 0
}

// The lengths that stand for a rule (typlen).
const (
	varlena = -1
	cstring = -2
)

// storage is how the values of a type are laid out.
type storage struct{ length, align int }

func (s storage) valid() bool {
	powerOfTwo := s.align > 0 && s.align&(s.align-1) == 0
	return powerOfTwo && s.align <= 8 && (s.length > 0 || s.length == varlena || s.length == cstring)
}

func alignUp(n, to int) int { return (n + to - 1) &^ (to - 1) }

// read returns the next value at or after b[at], and where it ends. b must start at an
// aligned address. The end is negative if there is no such value.
func (s storage) read(b []byte, at int) (f Field, end int) {
	// Padding is zeros, and no header that may go unaligned is a zero.
	if s.length != varlena || at >= len(b) || b[at] == 0 {
		at = alignUp(at, s.align)
	}
	if at >= len(b) {
		return Field{}, -1
	}
	switch s.length {
	case varlena:
		if f, size := readVarlena(b[at:]); size > 0 {
			return f, at + size
		}
	case cstring:
		if n := bytes.IndexByte(b[at:], 0); n >= 0 {
			return Field{b[at : at+n], Inline}, at + n + 1
		}
	default:
		if end = at + s.length; end <= len(b) {
			return Field{b[at:end], Inline}, end
		}
	}
	return Field{}, -1
}
