package datum

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

var quotedInComposite = quotedFor('(', ')', ',')

// compositeOf prints a composite value. That is a whole tuple, whose header has its
// length, a type modifier and its type where a table's has transactions.
func compositeOf(oid xlog.OID, l *Layout) formatter {
	const headerSize = rmgr.TupleHeaderSize - longHeaderSize
	depth := 0
	for i := range l.columns {
		depth = max(depth, l.columns[i].depth)
	}
	return formatter{depth: depth + 1, format: func(p *Printer, dst, b []byte) ([]byte, Fault) {
		if len(b) < headerSize {
			return dst, Damaged
		}
		if xlog.OID(le.Uint32(b[4:])) != oid {
			return dst, NoSchema
		}
		base, ok := len(p.fields), false
		p.fields, ok = l.Deform(p.fields, rmgr.HeapTuple{
			InfoMask2: le.Uint16(b[14:]), InfoMask: le.Uint16(b[16:]), HeaderSize: b[18], Data: b[headerSize:],
		})
		if !ok {
			return dst, NoSchema
		}
		dst, fault := p.appendFields(dst, l, p.fields[base:])
		p.fields = p.fields[:base]
		return dst, fault
	}}
}

func (p *Printer) appendFields(dst []byte, l *Layout, fields []Field) ([]byte, Fault) {
	dst = append(dst, '(')
	first := true
	for i, f := range fields {
		c := &l.columns[i]
		if c.dropped {
			continue
		}
		if !first {
			dst = append(dst, ',')
		}
		first = false
		if f.State == Null {
			continue
		}
		start := len(dst)
		var fault Fault
		if dst, fault = p.appendPart(dst, &c.formatter, f); fault != OK {
			return dst, fault
		}
		if quotedInComposite.needsQuotes(dst[start:]) {
			dst = quote(dst, start, byDoubling)
		}
	}
	return append(dst, ')'), OK
}
