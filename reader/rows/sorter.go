package rows

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/reader/rows/internal/datum"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// sorter goes through the entries of a committed transaction. It leaves out what is no
// change to a selected table, joins each row with the chunks of its out-of-line values,
// and packs the results in parcels.
type sorter struct {
	*Reader
	spool   *spool
	cursor  cursor
	summary Summary

	files  []fileState
	index  map[xlog.Relation]int // into files
	recent [16]int               // guesses at that, by the low bits of the relfilenode

	tx       Transaction
	subxacts []xlog.XID
	canceled map[position]xlog.LSN
	toast    toastIndex
	// held is a delete that waits for its row's chunks, which are deleted after it.
	held      entry
	heldTable *Table

	parcel  *parcel
	deliver func(*parcel) (*parcel, error)
}

// fileState is what a file was at the last change to it.
type fileState struct {
	file       xlog.Relation
	definition *catalog.Definition
	role       role
	oid        xlog.OID
	table      *Table // nil unless the role is selected
}

func (s *sorter) indexOf(file xlog.Relation) int {
	guess := &s.recent[int(file.FileNode)%len(s.recent)]
	if *guess >= len(s.files) || s.files[*guess].file != file {
		i, ok := s.index[file]
		if !ok {
			i = len(s.files)
			s.index[file], s.files = i, append(s.files, fileState{file: file})
		}
		*guess = i
	}
	return *guess
}

func (s *sorter) stateAt(e entry) *fileState {
	f := &s.files[e.file()]
	if f.definition != nil && f.definition.Holds(e.lsn(), e.xid()) {
		return f
	}
	d := s.catalog.Definition(f.file, e.lsn(), e.xid())
	known, _ := s.catalog.Lookup(f.file, e.lsn())
	if d.Doubt == "" && known.KindGuessed {
		known.Kind = d.Kind
	}
	f.definition, f.role, f.oid, f.table = d, s.roleOf(f.file, known), pointerOID(d, known), nil
	if d.Copying && f.role != toast {
		f.role = ignored
	}
	if f.role == selected {
		f.table = s.newTable(d)
		if own, _ := s.catalog.Lookup(d.Toast, e.lsn()); own.Kind == catalog.Toast {
			f.table.toast = pointerOID(s.catalog.Definition(d.Toast, e.lsn(), e.xid()), own)
		}
	}
	return f
}

// pointerOID returns the OID by which pointers refer to a TOAST table, or zero. The definition
// comes first: it also has a TOAST table that one transaction made and replaced again.
func pointerOID(d *catalog.Definition, known catalog.Relation) xlog.OID {
	return cmp.Or(d.OID, known.OID)
}

func (r *Reader) newTable(d *catalog.Definition) *Table {
	t := &Table{File: d.File, Name: d.DisplayName, Definition: d, Latest: r.catalog.Latest(d), converter: r.converters[d.Encoding]}
	if t.converter == nil {
		t.converter = datum.NewConverter(d.Encoding)
		r.converters[d.Encoding] = t.converter
	}
	if d.Doubt != "" {
		return t
	}
	var printAs *catalog.Definition
	if r.options.ForSQL && t.Latest.Doubt == "" {
		printAs, t.Added = t.Latest, addedValues(t, int(r.archive.Format().Version))
	}
	t.layout = datum.Compile(d, printAs, int(r.archive.Format().Version))
	t.treatments = treatmentsOf(d, t.layout, r.options.ForSQL)
	return t
}

func (s *sorter) commit(tx Transaction, subxacts []xlog.XID, h *transaction) error {
	if !slices.IsSortedFunc(subxacts, xlog.XID.Compare) {
		subxacts = slices.SortedFunc(slices.Values(subxacts), xlog.XID.Compare)
	}
	s.tx, s.subxacts, s.canceled = tx, subxacts, h.canceled
	s.cursor.reset(s.spool)
	s.toast.reset(s.spool)
	h.tidy()
	for in := range h.all {
		if err := s.cursor.entries(in, s.isCommitted, s.take); err != nil {
			return err
		}
	}
	return s.release()
}

func (s *sorter) isCommitted(xid xlog.XID) bool {
	if xid == s.tx.XID || len(s.subxacts) == 0 {
		return xid == s.tx.XID
	}
	_, found := slices.BinarySearchFunc(s.subxacts, xid, xlog.XID.Compare)
	return found
}

func (s *sorter) take(e entry, at extent) error {
	f, op := s.stateAt(e), e.op()
	if f.role == toast {
		s.toast.add(e, at, f.oid)
		return nil
	}
	if err := s.release(); err != nil {
		return err
	}
	switch {
	case f.role != selected || len(s.options.Ops) > 0 && !slices.Contains(s.options.Ops, publicOps[op]):
		return nil
	case op == redo.Speculate && s.canceled[position{e.file(), e.version(newAt).tid}] > e.lsn():
		return nil
	case op == redo.Delete && e.hasExternal(oldAt):
		s.held, s.heldTable = append(s.held[:0], e...), f.table
		return nil
	}
	return s.pack(e, f.table)
}

var publicOps = [...]Op{redo.Insert: Insert, redo.Speculate: Insert, redo.Update: Update, redo.Delete: Delete}

func (s *sorter) release() error {
	t := s.heldTable
	if s.heldTable = nil; t == nil {
		return nil
	}
	return s.pack(s.held, t)
}

func (s *sorter) pack(e entry, t *Table) error {
	p := s.parcel
	it := p.add(e, t, &s.tx)
	if t.layout != nil && (e.hasExternal(oldAt) || e.hasExternal(newAt)) {
		if err := s.toast.resolve(p, it, s.tx.MayBeginEarlier); err != nil {
			return err
		}
	}
	if s.summary.Changes++; p.weight < parcelWeight {
		return nil
	}
	return s.flush()
}

func (s *sorter) flush() (err error) {
	if len(s.parcel.items) > 0 {
		s.parcel, err = s.deliver(s.parcel)
	}
	return err
}
