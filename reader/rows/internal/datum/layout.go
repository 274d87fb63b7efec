package datum

import (
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Layout is how to read the tuples of a table, or the values of a composite type.
// Goroutines may share it.
type Layout struct {
	columns []column
	sound   bool // the columns are known, and each has a possible length and alignment
}

type column struct {
	storage
	formatter
	dropped bool
	missing Field // for a tuple that is too short to have the column
}

// Compile returns the layout of a table of some major version.
//
// If latest is given, values are printed for a server that has those columns now:
// with its enum labels and its composites' fields, and XML as it was written.
func Compile(d, latest *catalog.Definition, major int) *Layout {
	if d.Doubt != "" {
		return &Layout{}
	}
	c := compiler{major: major, forInput: latest != nil, done: map[*catalog.Type]formatter{}}
	if latest == nil {
		return c.layout(d.Columns, nil)
	}
	return c.layout(d.Columns, latest.Columns)
}

func (c *compiler) layout(columns, latest []catalog.Column) *Layout {
	l := &Layout{columns: make([]column, len(columns)), sound: true}
	for i := range columns {
		from, to := &columns[i], &l.columns[i]
		t := from.Type
		if i < len(latest) && latest[i].Type.OID == t.OID && latest[i].Type.Kind == t.Kind {
			t = latest[i].Type // a type can be altered only in ways that leave its stored values readable
		}
		*to = column{storage: storage{from.Length, from.Align}, formatter: c.formatter(t), dropped: from.Dropped}
		if !to.valid() {
			return &Layout{}
		}
		if from.Length != t.Length {
			to.formatter = failing(NoSchema)
		}
		if from.HasMissing && !from.Dropped {
			to.missing = missingValue(from, to.storage)
			to.plain = to.plain && to.missing.State != MissingText // a file may hold any text
		}
	}
	return l
}

// missingValue takes the value out of attmissingval.
func missingValue(c *catalog.Column, s storage) Field {
	if c.MissingText != nil {
		return Field{c.MissingText, MissingText}
	}
	f, _ := readVarlena(c.Missing)
	b, ok := f.Data, f.State == Inline
	if f.State == Compressed {
		b, ok = expand(nil, f.Data)
	}
	var a array
	if ok && a.read(b) && a.count == 1 && a.nulls == nil {
		if f, end := s.read(a.data, 0); end >= 0 && f.State != External {
			return f
		}
	}
	return Field{State: NoMissing}
}

// Plain reports whether a column's text is always printable ASCII with no quote
// and no backslash, so that JSON and SQL need not escape it.
func (l *Layout) Plain(column int) bool { return l.columns[column].plain }

// Missing returns what each column holds in a tuple that is too short to have it.
func (l *Layout) Missing() (fields []Field) {
	for i := range l.columns {
		fields = append(fields, l.columns[i].missing)
	}
	return fields
}

// Deform appends a field for each column, dropped ones too. It fails if the tuple
// cannot be one of this table: it has more columns, or does not end where they do.
func (l *Layout) Deform(dst []Field, t rmgr.HeapTuple) ([]Field, bool) {
	b, count, hasNulls := t.Columns(), t.ColumnCount(), t.InfoMask&rmgr.TupleHasNull != 0
	if !l.sound || count > len(l.columns) {
		return dst, false
	}
	bitmapSize := 0
	if hasNulls {
		bitmapSize = (count + 7) / 8
	}
	if b == nil || int(t.HeaderSize) != alignUp(rmgr.TupleHeaderSize+bitmapSize, 8) {
		return dst, false
	}
	start, at := len(dst), 0
	for i := range l.columns[:count] {
		var f Field
		switch s := l.columns[i].storage; {
		case hasNulls && t.Data[i/8]>>(i%8)&1 == 0:
		case s.length > 0: // as read does, without the call
			from := alignUp(at, s.align)
			if at = from + s.length; at > len(b) {
				return dst[:start], false
			}
			f = Field{b[from:at], Inline}
		default:
			if f, at = s.read(b, at); at < 0 {
				return dst[:start], false
			}
		}
		dst = append(dst, f)
	}
	if at != len(b) {
		return dst[:start], false
	}
	for i := count; i < len(l.columns); i++ {
		dst = append(dst, l.columns[i].missing)
	}
	return dst, true
}
