package rows

import (
	"bytes"
	"slices"

	"github.com/walsift/walsift/reader/rows/internal/datum"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog/catalog"
)

// parcel is a series of committed changes with all that it takes to read them, so that
// any goroutine can turn them into values.
type parcel struct {
	items        []item
	transactions []Transaction
	outOfLine    []outOfLine
	bytes        []byte // backs the entries and the values; when it grows, the earlier ones stay in the old array
	weight       int    // about how many bytes the values have

	next      int // the first item that has not been turned into a change
	change    Change
	fields    []datum.Field
	oldFields []datum.Field // those of the old row, while the new one is read
	text      []byte
	printer   datum.Printer
	converted []byte
}

// parcelWeight is the weight at which a parcel is full.
const parcelWeight = 128 << 10

type item struct {
	entry     entry
	table     *Table
	tx        int         // an index into transactions
	outOfLine []outOfLine // in the order of their columns
}

// outOfLine has a column's stored bytes in each row, or nil if they are missing or in the row itself.
type outOfLine struct {
	column    int
	old, new  []byte
	unchanged bool
}

func (p *parcel) add(e entry, t *Table, tx *Transaction) *item {
	if n := len(p.transactions); n == 0 || p.transactions[n-1].Commit != tx.Commit {
		p.transactions = append(p.transactions, *tx)
	}
	start := len(p.bytes)
	p.bytes = append(p.bytes, e...)
	p.items = append(p.items, item{entry: p.bytes[start:], table: t, tx: len(p.transactions) - 1})
	p.weight += len(e) + 16*len(t.Definition.Columns)
	return &p.items[len(p.items)-1]
}

// isOversized reports whether the parcel has a value so large that its buffers should not be kept.
func (p *parcel) isOversized() bool { return p.weight > 16*parcelWeight }

func (p *parcel) reset() {
	p.items, p.transactions, p.outOfLine, p.bytes, p.weight = p.items[:0], p.transactions[:0], p.outOfLine[:0], p.bytes[:0], 0
	p.next = 0
}

func (p *parcel) isDone() bool { return p.next == len(p.items) }

// some calls f for the next changes. It stops early if their values are far longer than the
// weight foretold, as those that were compressed in line can be.
func (p *parcel) some(f func(*Change) error) error {
	c := &p.change
	for printed := 0; !p.isDone() && printed < 4*parcelWeight; printed += len(p.text) {
		it := &p.items[p.next]
		p.next++
		op := it.entry.op()
		c.Op, c.LSN, c.Transaction, c.Table = publicOps[op], it.entry.lsn(), p.transactions[it.tx], it.table
		c.Old, c.New, p.text = Row{Values: c.Old.Values[:0]}, Row{Values: c.New.Values[:0]}, p.text[:0]
		if op == redo.Update || op == redo.Delete {
			p.readRow(&c.Old, it, oldAt)
		}
		if op != redo.Delete {
			p.fields, p.oldFields = p.oldFields, p.fields
			p.readRow(&c.New, it, newAt)
		}
		if err := f(c); err != nil {
			return err
		}
	}
	return nil
}

func (p *parcel) readRow(row *Row, it *item, at int) {
	v, t := it.entry.version(at), it.table
	switch row.TID = v.tid; {
	case it.entry.malformed():
		row.Unknown = Damaged
	case v.Data == nil:
		row.Unknown = NoPage
	case t.layout == nil:
		row.Unknown = NoSchema
	}
	if row.Unknown != 0 {
		return
	}
	var fits bool
	if p.fields, fits = t.layout.Deform(p.fields[:0], v.HeapTuple); !fits {
		row.Unknown = NoSchema
		return
	}
	row.Values = slices.Grow(row.Values, len(p.fields))[:len(p.fields)]
	outside := it.outOfLine
	for i, how := range t.treatments {
		value := &row.Values[i]
		var stored []byte
		if len(outside) > 0 && outside[0].column == i {
			o := &outside[0]
			if outside, stored = outside[1:], o.new; at == oldAt {
				stored = o.old
			}
			if o.unchanged {
				*value = Value{State: Unchanged}
				continue
			}
		}
		switch {
		case how == leaveOut:
			*value = Value{State: Absent}
		case p.fields[i].State == datum.Null:
			*value = Value{State: Null}
		case at == newAt && p.keepsValue(i):
			*value = p.change.Old.Values[i]
		default:
			start := len(p.text)
			var fault datum.Fault
			p.text, fault = p.printer.Append(p.text, t.layout, i, p.fields[i], stored)
			if fault == datum.OK && (how == keepBytes || p.convert(start, t)) {
				// When p.text grows, earlier values stay in the old array.
				value.State, value.Reason, value.Text = Known, 0, p.text[start:len(p.text):len(p.text)]
			} else {
				p.text = p.text[:start]
				*value = p.unknown(fault, p.fields[i], stored)
			}
		}
	}
}

// keepsValue reports whether the new row has the bytes that gave the old row's text of a column.
func (p *parcel) keepsValue(i int) bool {
	old := p.change.Old.Values
	return i < len(old) && old[i].State == Known && p.fields[i].State == datum.Inline &&
		p.oldFields[i].State == datum.Inline && bytes.Equal(p.fields[i].Data, p.oldFields[i].Data)
}

// treatment is what is done with a column's values.
type treatment uint8

const (
	leaveOut treatment = iota
	keepBytes
	convertToUTF8
)

func treatmentsOf(d *catalog.Definition, l *datum.Layout, forSQL bool) []treatment {
	all := make([]treatment, len(d.Columns))
	for i, column := range d.Columns {
		switch {
		case column.Dropped || column.Generated == catalog.GeneratedVirtual:
		case forSQL || l.Plain(i):
			all[i] = keepBytes
		default:
			all[i] = convertToUTF8
		}
	}
	return all
}

// unknown describes a value that could not be printed or, if there was no fault, converted.
func (p *parcel) unknown(fault datum.Fault, field datum.Field, stored []byte) Value {
	reason, start := Damaged, len(p.text)
	switch fault {
	case datum.NoToast:
		return Value{Reason: NoToast}
	case datum.NoSchema:
		return Value{Reason: NoSchema}
	case datum.OK:
		reason = BadEncoding
	case datum.Type:
		reason = UnknownType
	}
	p.text = p.printer.Raw(p.text, field, stored)
	return Value{Reason: reason, Text: p.text[start:len(p.text):len(p.text)]}
}

// convert turns the text from start on into UTF-8.
func (p *parcel) convert(start int, t *Table) bool {
	text := p.text[start:]
	if t.converter.Keeps(text) {
		return true
	}
	var ok bool
	if p.converted, ok = t.converter.Append(p.converted[:0], text); ok {
		p.text = append(p.text[:start], p.converted...)
	}
	return ok
}
