package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// maxTypeDepth is how deeply types may be built on each other.
const maxTypeDepth = 100

// A view reads one database's rows as a transaction saw them, and notes for how long all
// that it has read stays the same.
type view struct {
	c        *Catalog
	database xlog.OID
	at       xlog.LSN
	own      xlog.LSN // the transaction's commit, if it changed a catalog
	latest   bool     // it reads the last known version of each row instead
	since    xlog.LSN // and then only one that is known from after this
	dropped  bool     // the table is known to have been dropped, perhaps with its database

	from, until xlog.LSN
	private     bool // a transaction with another own may see other rows

	types map[xlog.OID]*Type
	depth int
	// changeable has the types whose text may differ between this time and that of a schema file.
	changeable map[*Type]bool
}

func (c *Catalog) view(database xlog.OID, at xlog.LSN) *view {
	return &view{c: c, database: database, at: at, until: endOfTime, types: map[xlog.OID]*Type{}, changeable: map[*Type]bool{}}
}

// bound notes a position at which the answer may change.
func (v *view) bound(point xlog.LSN) {
	if point <= v.at {
		v.from = max(v.from, point)
	} else {
		v.until = min(v.until, point)
	}
}

func (v *view) history(kind catalogKind, oid xlog.OID) *rowHistory {
	return v.c.columns.rows[keyOf(v.database, kind, oid)]
}

func (v *view) attribute(table xlog.OID, number int) *rowHistory {
	return v.c.columns.rows[rowKey{v.database, rowID{pgAttribute, int16(number), table}}]
}

func (v *view) members(kind catalogKind, owner xlog.OID) []*rowHistory {
	return v.c.columns.members[keyOf(v.database, kind, owner)]
}

// row returns the version of a row that is certain to be in force, or nil. h may be nil.
func (v *view) row(h *rowHistory) *rowVersion {
	if h == nil {
		return nil
	}
	v.c.columns.resolve(h)
	if v.latest {
		return v.latestRow(h)
	}
	t := h.timeline
	i := t.segment(v.at)
	v.bound(t.points[i])
	v.bound(t.points[min(i+1, len(t.points)-1)])
	v.private = v.private || t.writers[i] > 0
	return h.inForce(v.at, v.own)
}

// anyRow is row for what never changes, so that a version of any time will do.
func (v *view) anyRow(h *rowHistory) *rowVersion {
	if r := v.row(h); r != nil || h == nil {
		return r
	}
	for _, r := range slices.Backward(h.versions) {
		if !r.foreign() || r.from != endOfTime {
			return r
		}
	}
	return nil
}

// laterClass returns the next version of a row of pg_class that is known not to be older, or nil.
func (v *view) laterClass(h *rowHistory) *rowVersion {
	if h == nil || v.latest {
		return nil
	}
	i, _ := slices.BinarySearchFunc(h.versions, v.at+1, func(r *rowVersion, at xlog.LSN) int { return cmp.Compare(r.start(), at) })
	// A transaction that has yet to commit may have written one already.
	for i > 0 && h.versions[i-1].from > v.at {
		i--
	}
	for _, r := range h.versions[i:] {
		if r.from != endOfTime && v.notYetReplaced(r) {
			return r
		}
	}
	return nil
}

// notYetReplaced reports whether a version that is not yet in force is certain not to be of
// the past. A newer source may have a tuple that died long before, and a transaction may
// have replaced its own.
func (v *view) notYetReplaced(r *rowVersion) bool {
	if r.born != 0 && r.written > v.at {
		return true
	}
	v.private = v.private || r.born != 0 || r.died != 0
	return r.born != 0 && r.born != v.own || v.at < r.end(v.own)
}

// addedLater reports whether a row is known not to exist yet. row must have read it.
func (v *view) addedLater(h *rowHistory) bool {
	if h == nil {
		return false
	}
	s := v.c.columns.stretchBefore(v.at + 1)
	return slices.ContainsFunc(h.versions, func(r *rowVersion) bool {
		switch {
		case !r.original || r.from <= v.at:
			return false
		case r.born == 0:
			return r.from != endOfTime && s != nil && s.endsAfter(r.inserter.xid)
		}
		v.private = v.private || r.written <= v.at
		return r.born != v.own || r.written > v.at
	})
}

// columns returns a relation's attributes. If its row of pg_class is of a later time, then
// some may not exist yet. If they are not certain, it returns the history that is in doubt.
func (v *view) columns(class *classValue, later bool) (columns []Column, doubted *rowHistory, ok bool) {
	columns = []Column{}
	for number := 1; number <= int(class.columns); number++ {
		h := v.attribute(class.oid, number)
		r := v.row(h)
		if r == nil && later && number > 1 && v.addedLater(h) {
			break // and so were the rest
		}
		if r == nil {
			return nil, h, false
		}
		columns = append(columns, v.column(valueOf[*attributeValue](r)))
	}
	return columns, nil, true
}

func (v *view) column(a *attributeValue) Column {
	column := Column{
		Name: a.name, Type: v.dataType(a.dataType), Modifier: a.modifier, Length: int(a.length), Align: int(a.align),
		Dropped: a.dropped, Generated: a.generated, Identity: a.identity, HasMissing: a.missingForm != noMissing,
	}
	switch {
	case a.missingForm == storedMissing:
		column.Missing = []byte(a.missing)
	case a.missingForm == printedMissing && !v.changeable[column.Type]:
		column.MissingText = append([]byte{}, a.missing...)
	}
	return column
}

func (v *view) dataType(oid xlog.OID) *Type {
	if t := v.types[oid]; t != nil {
		return t
	}
	// Until it is whole it is unknown, which ends any cycle that damaged rows make.
	unknown := &Type{OID: oid}
	v.types[oid], v.changeable[unknown] = unknown, true
	value := builtinType(v.c.version, oid)
	if r := v.anyRow(v.history(pgType, oid)); r != nil {
		value = valueOf[*typeValue](r)
	}
	if value == nil || v.depth >= maxTypeDepth {
		return unknown
	}
	v.depth++
	defer func() { v.depth-- }()

	t := &Type{OID: oid, Name: value.name, Kind: value.kind, Length: int(value.length), Align: int(value.align), Delimiter: value.delimiter}
	switch t.Kind {
	case BaseType:
	case EnumType:
		v.addLabels(t)
	case CompositeType:
		v.addFields(t, value.from)
	default:
		if element := cmp.Or(value.from, v.rangeElement(t)); element == 0 {
			t.Kind, v.changeable[t] = UnknownType, true
		} else {
			t.Element = v.dataType(element)
			v.changeable[t] = v.changeable[t.Element]
		}
	}
	v.types[oid] = t
	return t
}

// rangeElement returns a range's subtype or a multirange's range, or zero.
func (v *view) rangeElement(t *Type) xlog.OID {
	if r := v.anyRow(v.history(pgRange, t.OID)); r != nil && t.Kind == RangeType {
		return valueOf[*rangeValue](r).subtype
	}
	for _, h := range v.members(pgRange, t.OID) {
		if r := v.anyRow(h); r != nil && t.Kind == MultirangeType {
			return r.value.id().oid
		}
	}
	return 0
}

func (v *view) addLabels(t *Type) {
	t.Labels = map[xlog.OID]string{}
	for _, h := range v.members(pgEnum, t.OID) {
		r := v.row(h)
		if r == nil {
			v.changeable[t] = v.changeable[t] || v.latest || !v.addedLater(h)
			continue
		}
		label := valueOf[*labelValue](r)
		t.Labels[label.oid] = label.label
		renamed := slices.ContainsFunc(h.versions, func(o *rowVersion) bool { return valueOf[*labelValue](o).label != label.label })
		v.changeable[t] = v.changeable[t] || renamed
	}
}

func (v *view) addFields(t *Type, relation xlog.OID) {
	h := v.history(pgClass, relation)
	r, later := v.row(h), false
	if r == nil {
		r, later = v.laterClass(h), true
	}
	ok := r != nil
	if ok {
		t.Fields, _, ok = v.columns(valueOf[*classValue](r), later)
	}
	if !ok {
		t.Kind, v.changeable[t] = UnknownType, true
		return
	}
	otherWidth := func(o *rowVersion) bool { return int(valueOf[*classValue](o).columns) != len(t.Fields) }
	v.changeable[t] = slices.ContainsFunc(h.versions, otherWidth)
	for i, field := range t.Fields {
		otherType := func(o *rowVersion) bool { return valueOf[*attributeValue](o).dataType != field.Type.OID }
		altered := slices.ContainsFunc(v.attribute(relation, i+1).versions, otherType)
		v.changeable[t] = v.changeable[t] || altered || !field.Dropped && v.changeable[field.Type]
	}
}

// classOfFile finds the row of pg_class that names a file. If none is certain, one of a
// later time will do, since a file belongs to one table for all its life.
func (v *view) classOfFile(file xlog.Relation) (class *classValue, later bool, doubted *rowHistory) {
	var uncertain []*rowHistory
	for _, h := range v.c.columns.byFile[file] {
		if r := v.row(h); r == nil {
			uncertain = append(uncertain, h)
		} else if class := valueOf[*classValue](r); class.file == file {
			return class, false, nil
		}
	}
	deleted := endOfTime
	if l := v.c.lifetimeAt(file, v.at); l != nil {
		deleted = cmp.Or(l.until, endOfTime)
	}
	for _, h := range uncertain {
		doubted = h
		r := v.laterClass(h)
		if r == nil || r.from > deleted {
			continue
		}
		class := valueOf[*classValue](r)
		if class.file != file || class.rewriting != 0 {
			continue
		}
		// Any file but a table's first may still be getting its rows from a rewrite.
		first := file.FileNode == class.oid
		if v.private = v.private || !first; first || v.own == 0 {
			return class, true, nil
		}
	}
	return nil, false, doubted
}

// describe fills in a definition from its table's row of pg_class.
func (v *view) describe(d *Definition, class *classValue, later bool) {
	d.OID, d.Kind, d.Name, d.Copying = cmp.Or(class.rewriting, class.oid), class.kind, Name{v.schemaName(class.schema), class.name}, class.rewriting != 0
	if class.kind == Toast {
		d.Doubt = "it is a TOAST table"
		return
	}
	// A value's chunks are sought by its own number, so at worst they are not found.
	toast := v.history(pgClass, class.toast)
	if r := cmp.Or(v.row(toast), v.laterClass(toast), v.anyRow(toast)); r != nil {
		d.Toast = valueOf[*classValue](r).file
	}
	columns, doubted, ok := v.columns(class, later)
	if d.Columns = columns; !ok {
		d.Doubt = v.doubt(doubted)
		return
	}
	for _, h := range v.members(pgIndex, class.oid) {
		r := v.row(h)
		if r == nil || v.latest && r.dead && !d.Dropped {
			continue
		}
		key := valueOf[*keyValue](r)
		d.Key, d.KeyDeferrable = nil, false
		if !slices.ContainsFunc(key.columns, func(n int16) bool { return n < 1 || int(n) > len(columns) || columns[n-1].Dropped }) {
			for _, number := range key.columns {
				d.Key, d.KeyDeferrable = append(d.Key, int(number)-1), key.deferrable
			}
		}
	}
}

// schemaName is [Catalog.schemaName] in the database's own bytes.
func (v *view) schemaName(oid xlog.OID) string {
	schema := v.c.objects[objectKey{pgNamespace, v.database, oid}]
	v.boundByVersions(schema)
	if name := schema.versionAt(v.at).name; name != "" {
		return name
	}
	if from, doubted := v.c.notPublic[v.database]; doubted && oid == publicSchema {
		v.bound(from)
	}
	return v.c.schemaName(v.database, oid, v.at, "")
}

func (v *view) boundByVersions(o *object) {
	if n := len(o.history()); n > 0 {
		i := o.versionsBy(v.at)
		v.bound(o.versions[max(i, 1)-1].from)
		v.bound(o.versions[min(i, n-1)].from)
	}
}

func (v *view) encoding() string {
	if o := v.c.databaseAt(v.database, v.at); o != nil {
		return o.database.encoding
	}
	return ""
}

// doubt says why no version of a row is certain, and what would settle it. h may be nil.
func (v *view) doubt(h *rowHistory) string {
	k := v.c.columns
	var older, newer *source
	for _, s := range k.sources {
		if _, covered := s.whole[v.database]; !covered {
			continue
		}
		switch at := min(s.at, s.fork); {
		case s.fork == 0:
			return fmt.Sprintf("%s is of timeline %v, and without %08X.history it cannot be related to the WAL", s.name, s.timeline, uint32(s.timeline))
		case at <= v.at:
			older = s
		default:
			newer = s
		}
	}
	here := k.stretchBefore(min(v.at, endOfTime-1) + 1)
	switch {
	case v.latest:
		return "the table was altered later, in a way that the WAL read does not show"
	case older == nil && newer == nil && h == nil:
		return "the WAL read does not describe the table"
	case older == nil && newer == nil:
		return "the WAL read does not show for certain how the table was at that time"
	case older != nil && older.fork < older.at && here != nil && !here.holds(older.fork):
		return fmt.Sprintf("%s is of another timeline, and the WAL was not read from their fork at %v", older.name, older.fork)
	case older != nil && here != nil && !here.holds(older.at):
		return fmt.Sprintf("%s dates from %v, and the table may have been altered in the WAL from there to %v, which was not read", older.name, older.at, here.first)
	case newer != nil && here != nil && !here.holds(newer.at):
		return fmt.Sprintf("%s dates from %v, and the table may have been altered, rewritten or dropped in the WAL from %v to there, which was not read", newer.name, newer.at, here.end)
	}
	return fmt.Sprintf("neither %s nor the WAL read shows how the table was at that time; WAL from the checkpoint before, or an older base backup, may", cmp.Or(newer, older).name)
}
