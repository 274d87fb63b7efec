package rows

import (
	"slices"

	"github.com/walsift/walsift/reader/rows/internal/datum"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
)

// toastIndex finds the chunks that one transaction inserted and deleted. A transaction
// inserts those of each value that it writes, and deletes those of each that it
// deletes or overwrites, right beside the row's own record. So the index need only
// remember the last few values, and the chunks themselves stay in the spool.
type toastIndex struct {
	// When newer is full it becomes older. Values that no row claims, such as those
	// that VACUUM FULL copies, are thus forgotten.
	newer, older map[valueKey]chunkRun
	// unreadable says that a chunk was inserted whose value is not known.
	unreadable bool

	cursor   cursor
	old, new []datum.Field
}

// maxValues is far more than the out-of-line values of one multi-insert of COPY.
const maxValues = 1 << 15

type valueKey struct {
	table   xlog.OID // the TOAST table's, or zero if that is not known
	value   xlog.OID
	deleted bool
}

// chunkRun is a value's chunks from the first on, as far as none is missing.
type chunkRun struct {
	in          extent
	xid         xlog.XID
	file        int
	count, size int
}

func (x *toastIndex) reset(s *spool) {
	x.cursor.reset(s)
	if x.older, x.unreadable = nil, false; len(x.newer) > 0 {
		x.newer = nil
	}
}

// chunkOf returns the chunk that an entry of a TOAST table inserts or deletes.
func chunkOf(e entry) (key valueKey, sequence int, data []byte, ok bool) {
	at := newAt
	if key.deleted = e.op() != redo.Insert; key.deleted {
		at = oldAt
	}
	if v := e.version(at); v.Data != nil {
		key.value, sequence, data, ok = datum.Chunk(v.HeapTuple)
	}
	return key, sequence, data, ok
}

func (x *toastIndex) add(e entry, at extent, table xlog.OID) {
	key, sequence, data, ok := chunkOf(e)
	if key.table = table; !ok {
		x.unreadable = x.unreadable || !key.deleted
		return
	}
	run, found := x.newer[key]
	if !found || sequence == 0 {
		run = chunkRun{in: at, xid: e.xid(), file: e.file()}
	}
	if sequence == run.count && e.file() == run.file {
		run.in.end, run.count, run.size = at.end, run.count+1, run.size+len(data)
	}
	if !found && (x.newer == nil || len(x.newer) == maxValues) {
		x.older, x.newer = x.newer, map[valueKey]chunkRun{}
	}
	x.newer[key] = run
}

func (x *toastIndex) claim(p datum.Pointer, deleted bool) (run chunkRun, found bool) {
	for _, key := range [...]valueKey{{p.Relation, p.Value, deleted}, {0, p.Value, deleted}} {
		for _, m := range [...]map[valueKey]chunkRun{x.newer, x.older} {
			if run, found = m[key]; found {
				delete(m, key)
				return run, true
			}
		}
	}
	return run, false
}

// resolve adds to a parcel what is known of the out-of-line values of its last item.
func (x *toastIndex) resolve(p *parcel, it *item, mayBeginEarlier bool) error {
	e, t := it.entry, it.table
	x.old, x.new = deform(x.old, t, e.version(oldAt)), deform(x.new, t, e.version(newAt))
	isExternal := func(fields []datum.Field, i int) bool { return i < len(fields) && fields[i].State == datum.External }
	// Without the old pointer to compare, an update's value is the old one if it has no chunks.
	// That holds only if no chunk can have been missed.
	byChunks := e.op() == redo.Update && (len(x.old) == 0 || e.flattened()) && !mayBeginEarlier && !x.unreadable
	first := len(p.outOfLine)
	for i := range t.Definition.Columns {
		inOld, inNew := isExternal(x.old, i), isExternal(x.new, i)
		if !inOld && !inNew || t.Definition.Columns[i].Dropped {
			continue
		}
		value := outOfLine{column: i, unchanged: inOld && inNew && datum.Equal(x.old[i], x.new[i])}
		var err error
		if inNew && !value.unchanged {
			run, found := x.claim(x.new[i].Pointer(), false)
			value.unchanged = !found && byChunks && x.new[i].Pointer().Relation == t.toast
			value.new, err = x.join(p, run, x.new[i].Pointer(), false)
		}
		if inOld && !value.unchanged && err == nil {
			run, _ := x.claim(x.old[i].Pointer(), true)
			value.old, err = x.join(p, run, x.old[i].Pointer(), true)
		}
		if err != nil {
			return err
		}
		p.outOfLine = append(p.outOfLine, value)
	}
	it.outOfLine = p.outOfLine[first:]
	return nil
}

// deform returns no fields for a tuple that is not known, or that does not fit its columns.
func deform(dst []datum.Field, t *Table, v version) []datum.Field {
	if v.Data != nil {
		if fields, ok := t.layout.Deform(dst[:0], v.HeapTuple); ok {
			return fields
		}
	}
	return dst[:0]
}

// join copies a value's chunks into a parcel. It returns nil if some are missing.
func (x *toastIndex) join(p *parcel, run chunkRun, pointer datum.Pointer, deleted bool) ([]byte, error) {
	if run.count == 0 || run.size != pointer.StoredSize {
		return nil, nil
	}
	p.bytes = slices.Grow(p.bytes, run.size)
	start, next := len(p.bytes), 0
	err := x.cursor.entries(run.in, func(xid xlog.XID) bool { return xid == run.xid }, func(e entry, _ extent) error {
		key, sequence, data, ok := chunkOf(e)
		if ok && e.file() == run.file && key == (valueKey{0, pointer.Value, deleted}) && sequence == next {
			p.bytes, next = append(p.bytes, data...), next+1
		}
		return nil
	})
	p.weight += max(pointer.RawSize, run.size)
	if len(p.bytes)-start != run.size {
		return nil, err
	}
	return p.bytes[start:], err
}
