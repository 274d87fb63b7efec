package rmgr

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/walsift/walsift/xlog"
)

// textWriter appends the pieces of a description. Its methods chain.
type textWriter struct {
	b        line
	v        xlog.Version
	location *time.Location
	clock    clock
	xids     xidTexts
}

func (w *textWriter) str(s string) *textWriter {
	w.b = append(w.b, s...)
	return w
}

func (w *textWriter) bytes(s []byte) *textWriter {
	w.b = append(w.b, s...)
	return w
}

func (w *textWriter) char(c byte) *textWriter {
	w.b = append(w.b, c)
	return w
}

// when appends s if the condition holds.
func (w *textWriter) when(condition bool, s string) *textWriter {
	if condition {
		w.b = append(w.b, s...)
	}
	return w
}

// either appends yes or no.
func (w *textWriter) either(condition bool, yes, no string) *textWriter {
	if condition {
		return w.str(yes)
	}
	return w.str(no)
}

// key appends a label as it was through 15, or as it is from 16, which moved
// most descriptions to "key: value".
func (w *textWriter) key(through15, from16 string) *textWriter {
	if w.v < 16 {
		return w.str(through15)
	}
	return w.str(from16)
}

// flag appends T or F.
func (w *textWriter) flag(set bool) *textWriter {
	if set {
		return w.char('T')
	}
	return w.char('F')
}

// catalogFlag appends isCatalogRel, which is logged from 16 and printed from 17.
func (w *textWriter) catalogFlag(label string, set bool) *textWriter {
	if w.v >= 17 {
		w.str(label).flag(set)
	}
	return w
}

func (w *textWriter) u32(n uint32) *textWriter {
	w.b = w.b.u32(n)
	return w
}

func (w *textWriter) u8(n uint8) *textWriter                     { return w.u32(uint32(n)) }
func (w *textWriter) u16(n uint16) *textWriter                   { return w.u32(uint32(n)) }
func (w *textWriter) count(n int) *textWriter                    { return w.u32(uint32(n)) }
func (w *textWriter) xid(n xlog.XID) *textWriter                 { return w.u32(uint32(n)) }
func (w *textWriter) oid(n xlog.OID) *textWriter                 { return w.u32(uint32(n)) }
func (w *textWriter) blockNumber(n xlog.BlockNumber) *textWriter { return w.u32(uint32(n)) }
func (w *textWriter) i32(n int32) *textWriter                    { return w.i64(int64(n)) }

func (w *textWriter) i64(n int64) *textWriter {
	w.b = w.b.i64(n)
	return w
}

func (w *textWriter) u64(n uint64) *textWriter {
	w.b = strconv.AppendUint(w.b, n, 10)
	return w
}

// float appends f as PostgreSQL's printf does for %f or %g.
func (w *textWriter) float(f float64, format byte) *textWriter {
	switch {
	case math.IsNaN(f):
		return w.str("NaN")
	case math.IsInf(f, 0):
		return w.when(f < 0, "-").str("Infinity")
	}
	w.b = strconv.AppendFloat(w.b, f, format, 6, 64)
	return w
}

func (w *textWriter) hex2(n uint8) *textWriter {
	w.b = w.b.hex2(n)
	return w
}

// abridge returns the part of data to print in hex, and what marks a cut. All is
// printed unless that makes a line of over 1 GB, which pg_waldump cannot do either.
func abridge(data []byte) (shown []byte, mark string) {
	if len(data) > 1<<30/3 {
		return data[:1024], "..."
	}
	return data, ""
}

// spacedHex appends "0A 1B".
func (w *textWriter) spacedHex(data []byte) {
	if len(data) == 0 {
		return
	}
	data, mark := abridge(data)
	at := len(w.b)
	w.b = slices.Grow(w.b, 3*len(data))[:at+3*len(data)-1]
	out := w.b[at : at+3*len(data)]
	for i, c := range data {
		o := out[3*i : 3*i+3]
		o[0], o[1], o[2] = hexDigits[c>>4], hexDigits[c&15], ' '
	}
	w.str(mark)
}

// lsn appends a position. From 19 its lower half has all eight digits.
func (w *textWriter) lsn(l xlog.LSN) *textWriter {
	if w.v < 19 {
		w.b = l.Append(w.b)
		return w
	}
	w.b = (l &^ math.MaxUint32).Append(w.b)
	w.b = w.b[:len(w.b)-len("0")]
	return w.hex2(uint8(l >> 24)).hex2(uint8(l >> 16)).hex2(uint8(l >> 8)).hex2(uint8(l))
}

func (w *textWriter) fullXID(x FullXID) *textWriter {
	return w.u32(uint32(x >> 32)).char(':').u32(uint32(x))
}

func (w *textWriter) relation(r xlog.Relation) *textWriter {
	return w.oid(r.Tablespace).char('/').oid(r.Database).char('/').oid(r.FileNode)
}

func (w *textWriter) tid(t xlog.TID) *textWriter {
	return w.blockNumber(t.Block).char('/').u16(t.Offset)
}

// closeList ends a list whose items were each followed by ", ".
func (w *textWriter) closeList() *textWriter {
	if w.b[len(w.b)-1] == ' ' {
		w.b = w.b[:len(w.b)-2]
	}
	return w.char(']')
}

// writeArray appends " [1, 2]".
func writeArray[T uint16 | xlog.OID](w *textWriter, items []T) {
	w.str(" [")
	for _, n := range items {
		w.b = w.b.u32(uint32(n)).str(", ")
	}
	w.closeList()
}

// writeEach appends " 1 2".
func writeEach[T xlog.XID | xlog.OID](w *textWriter, items []T) {
	for _, n := range items {
		w.b = w.b.str(" ").u32(uint32(n))
	}
}
