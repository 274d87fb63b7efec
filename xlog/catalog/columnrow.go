package catalog

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// followed says which catalogs are read: those that give names, and with
// [Options.Columns] four more.
type followed struct{ columns bool }

// catalogOfOID maps the OIDs of the followed catalogs.
func (f followed) catalogOfOID(oid xlog.OID) catalogKind {
	if f.columns {
		switch oid {
		case 1249:
			return pgAttribute
		case 1247:
			return pgType
		case 3501:
			return pgEnum
		case 3541:
			return pgRange
		}
	}
	return catalogOfOID(oid)
}

// catalogOfShape is catalogOfWidth for the followed catalogs. size is that of the
// row's columns, which tells pg_enum from pg_namespace.
func (f followed) catalogOfShape(v xlog.Version, rel xlog.Relation, n, size int) catalogKind {
	if f.columns && rel.Database != 0 {
		switch l := layoutOf(v); {
		case rel.FileNode < xlog.FirstUserOID:
			return f.catalogOfOID(rel.FileNode)
		case n == l.attribute.columns && size >= l.attribute.size:
			return pgAttribute
		case n == l.typeColumns && size >= l.typeElement+typeTailSize:
			return pgType
		case n == 4 && size == enumSize:
			return pgEnum
		case n == l.rangeColumns && size == 4*n:
			return pgRange
		}
	}
	return catalogOfWidth(v, rel, n)
}

const (
	enumSize     = 12 + nameSize
	typeTailSize = 56 // from typelem to the end of typcollation

	// These count from typelem.
	typeOutputOffset, typeAlignOffset, typeBaseOffset = 12, 36, 40
)

func (r row) int16At(offset int) int16 { return int16(binary.LittleEndian.Uint16(r[offset:])) }

func isLength(n int16) bool { return n > 0 || n == -1 || n == -2 }

// alignment reads attalign or typalign, and returns zero for any other letter.
func alignment(letter byte) int8 {
	if i := strings.IndexByte("csid", letter); i >= 0 {
		return 1 << i
	}
	return 0
}

// isValidForColumns is isValid for the catalogs that only [Options.Columns] reads.
func (r row) isValidForColumns(v xlog.Version, kind catalogKind) bool {
	switch l := layoutOf(v); kind {
	case pgAttribute:
		a := &l.attribute
		if len(r) < a.size || !r.hasName() || !isLength(r.int16At(a.length)) || alignment(r[a.align]) == 0 {
			return false
		}
		flags := r[a.hasMissing:]
		booleans, identity, generated := flags[0]|flags[3], flags[1], flags[2]
		return booleans <= 1 && strings.IndexByte(identityLetters, identity) >= 0 && strings.IndexByte(generatedLetters, generated) >= 0
	case pgType:
		if len(r) < l.typeElement+typeTailSize || !r.hasName() || !isLength(r.int16At(76)) {
			return false
		}
		return strings.IndexByte("bcdeprm", r[79]) >= 0 && alignment(r[l.typeElement+typeAlignOffset]) != 0
	case pgEnum:
		if len(r) != enumSize || r.oid() == 0 || r.oidAt(4) < firstUnpinnedOID || r[enumSize-1] != 0 {
			return false
		}
		return bytes.IndexByte(bytes.TrimRight(r[12:], "\x00"), 0) < 0 // the label may be empty
	case pgRange:
		return len(r) == 4*l.rangeColumns && r.oid() != 0 && r.oidAt(4) != 0
	}
	return false
}

// The letters of attidentity and attgenerated, in the order of Identity and Generated.
const identityLetters, generatedLetters = "\x00da", "\x00sv"

// A rowValue is what one version of a catalog's row says about columns.
type rowValue interface {
	// id returns what identifies the row within its catalog.
	id() rowID
}

type rowID struct {
	catalog catalogKind
	number  int16 // attnum
	oid     xlog.OID
}

type classValue struct {
	oid, schema      xlog.OID
	name             string
	kind             Kind
	columns          int16
	file             xlog.Relation
	rowType          xlog.OID
	toast, rewriting xlog.OID
	temporary        bool
}

type attributeValue struct {
	table, dataType xlog.OID
	name            string
	modifier        int32
	number, length  int16
	align           int8
	dropped         bool
	generated       Generated
	identity        Identity
	missingForm     missingForm
	missing         string
}

// missingForm says how a column's missing value is known.
type missingForm uint8

const (
	noMissing missingForm = iota
	unknownMissing
	storedMissing
	printedMissing
)

type typeValue struct {
	oid       xlog.OID
	name      string
	kind      TypeKind
	length    int16
	align     int8
	delimiter byte
	// from is what the type is made from: an element or base type, or a composite type's relation.
	from  xlog.OID
	array xlog.OID
}

type labelValue struct {
	oid, enum xlog.OID
	label     string
}

type rangeValue struct{ oid, subtype, multirange xlog.OID }

// keyValue is the row of pg_index for a primary key.
type keyValue struct {
	index, table xlog.OID
	deferrable   bool
	columns      []int16
}

func (v *classValue) id() rowID     { return rowID{pgClass, 0, v.oid} }
func (v *attributeValue) id() rowID { return rowID{pgAttribute, v.number, v.table} }
func (v *typeValue) id() rowID      { return rowID{pgType, 0, v.oid} }
func (v *labelValue) id() rowID     { return rowID{pgEnum, 0, v.oid} }
func (v *rangeValue) id() rowID     { return rowID{pgRange, 0, v.oid} }
func (v *keyValue) id() rowID       { return rowID{pgIndex, 0, v.index} }

// value reads a valid row of the catalog whose file is in. It returns nil for a row
// that has no bearing on users' columns.
func (r row) value(v xlog.Version, kind catalogKind, in xlog.Relation) rowValue {
	l := layoutOf(v)
	switch kind {
	case pgClass:
		if r.oid() < xlog.FirstUserOID {
			return nil
		}
		c := r.class(v, in)
		return &classValue{
			oid: c.key.oid, schema: c.schema, name: c.name, kind: c.kind, file: c.file, rewriting: c.rewriting, temporary: c.temporary,
			rowType: r.oidAt(72), toast: r.oidAt(l.classFlags - 4), columns: r.int16At(l.classFlags + 4),
		}
	case pgAttribute:
		if r.oid() >= xlog.FirstUserOID && r.int16At(l.attribute.length+2) > 0 {
			return r.attribute(&l.attribute)
		}
	case pgType:
		if defined := r[82] != 0; defined && r.oid() >= firstUnpinnedOID {
			return r.dataType(l)
		}
	case pgEnum:
		return &labelValue{r.oid(), r.oidAt(4), string(bytes.TrimRight(r[12:], "\x00"))}
	case pgRange:
		value := &rangeValue{oid: r.oid(), subtype: r.oidAt(4)}
		if v >= 14 {
			value.multirange = r.oidAt(8)
		}
		return value
	case pgIndex:
		return r.primaryKey(l)
	}
	return nil
}

func (r row) attribute(l *attributeLayout) *attributeValue {
	flags := r[l.hasMissing:]
	a := &attributeValue{
		table: r.oid(), name: r.name(), dataType: r.oidAt(nameEnd), modifier: int32(r.oidAt(l.modifier)),
		length: r.int16At(l.length), number: r.int16At(l.length + 2), align: alignment(r[l.align]), dropped: flags[3] != 0,
		identity: Identity(strings.IndexByte(identityLetters, flags[1])), generated: Generated(strings.IndexByte(generatedLetters, flags[2])),
	}
	if flags[0] == 0 || a.dropped {
		return a
	}
	// attmissingval is the last column. From 17 the first that can be null is two bytes
	// wide, and the null bitmap is not kept, so both ways are tried.
	missing := r.lastVarlena(l.size)
	if other := r.lastVarlena(l.size + 2); missing == nil {
		missing = other
	} else if other != nil && len(other) != len(missing) {
		missing = nil
	}
	if a.missingForm = unknownMissing; missing != nil {
		a.missingForm, a.missing = storedMissing, string(missing)
	}
	return a
}

// lastVarlena walks the values of varying length that start at an offset, and returns
// the one that ends the row. It returns nil if none does.
func (r row) lastVarlena(at int) []byte {
	for at < len(r) {
		size := int(r[at] >> 1)
		if short := r[at]&1 != 0; !short {
			if at%4 != 0 && r[at] != 0 {
				return nil
			}
			at = (at + 3) &^ 3
			if at%8 != 0 && at+4 <= len(r) && r.oidAt(at) == 0 {
				at += 4 // padding, since no header is all zeros
			}
			if at+4 > len(r) {
				return nil
			}
			if size = int(r.oidAt(at) >> 2); size < 4 {
				return nil
			}
		}
		if size == 0 || size > len(r)-at {
			return nil
		}
		if at += size; at == len(r) {
			return r[at-size:]
		}
	}
	return nil
}

func (r row) dataType(l *layout) *typeValue {
	const arrayOut = 751 // the OID of the function that prints every true array
	tail := r[l.typeElement:]
	t := &typeValue{
		oid: r.oid(), name: r.name(), length: r.int16At(76), align: alignment(tail[typeAlignOffset]), delimiter: r[83], array: tail.oidAt(4),
	}
	t.setKind(r[79], tail.oidAt(typeOutputOffset) == arrayOut, tail.oid(), tail.oidAt(typeBaseOffset), r.oidAt(84))
	return t
}

// setKind takes typtype, and typelem, typbasetype and typrelid.
func (v *typeValue) setKind(letter byte, isArray bool, element, base, relation xlog.OID) {
	switch letter {
	case 'd':
		v.kind, v.from = DomainType, base
	case 'c':
		v.kind, v.from = CompositeType, relation
	case 'e':
		v.kind = EnumType
	case 'r':
		v.kind = RangeType
	case 'm':
		v.kind = MultirangeType
	default:
		if v.kind = BaseType; isArray {
			v.kind, v.from = ArrayType, element
		}
	}
}

func (r row) primaryKey(l *layout) rowValue {
	const keyOffset = 48 // of indkey's elements
	flags, n := r[l.indexPrimary:], int(r.int16At(10))
	primary, immediate, valid := flags[0] != 0, flags[2] != 0, flags[4] != 0
	if !primary || !valid || r.oidAt(4) < xlog.FirstUserOID || keyOffset+2*n > len(r) {
		return nil
	}
	key := &keyValue{index: r.oid(), table: r.oidAt(4), deferrable: !immediate}
	for i := range n {
		key.columns = append(key.columns, r.int16At(keyOffset+2*i))
	}
	return key
}
