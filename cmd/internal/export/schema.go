package export

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A slot is one of the lists of numbers in which [rows] holds its values.
type slot int

const (
	startLSN slot = iota
	endLSN
	prevLSN
	xid
	resourceManager // its ID
	recordType      // the resource manager's ID, then the info byte
	recordLength
	mainDataLength
	fpiLength
	descriptionSize
	fieldsSize
	blockCount

	// These have a number for each block reference.
	blockID
	relTablespace
	relDatabase
	relFileNode
	relForkNumber
	relBlockNumber
	blockDataLength
	blockFPILength

	// These are filled only for Options.With.
	commitTime // microseconds since 1970
	tableName  // an index in extras.tables
	timeline
	systemID // always zero

	slots
)

func (s slot) isOfBlock() bool { return s >= blockID && s <= blockFPILength }

// null stands for a missing value in the slot of an optional column.
const null = math.MinInt64

// A kind is the type of a Parquet column, and how it is encoded. Integers are all signed, since
// every engine reads those alike; xids and OIDs pass 2³¹, and so are 64 bits wide.
type kind int

const (
	integer32 kind = iota // each is stored as its difference from the one before
	integer64
	timestamp
	lsnText  // only the digits in which it differs from the one before
	label    // one of a few strings, stored as an index in the row group's dictionary
	longText // each after its length; its slot has their size together
	jsonText // likewise
)

func (k kind) isText() bool { return k >= lsnText }

// hasBounds is false for values that can be megabytes long, and must not be copied into the footer.
func (k kind) hasBounds() bool { return k < longText }

func (k kind) encoding() format.Encoding {
	switch k {
	case lsnText:
		return format.DeltaByteArray
	case label:
		return format.RLEDictionary
	case longText, jsonText:
		return format.Plain
	default:
		return format.DeltaBinaryPacked
	}
}

type column struct {
	name     string
	kind     kind
	slot     slot
	optional bool
	inList   bool // it is a key of the structs in "blocks"
}

var (
	commonColumns = []column{
		{name: "start_lsn", kind: lsnText, slot: startLSN},
		{name: "end_lsn", kind: lsnText, slot: endLSN},
		{name: "prev_lsn", kind: lsnText, slot: prevLSN},
		{name: "xid", kind: integer64, slot: xid},
		{name: "resource_manager", kind: label, slot: resourceManager},
		{name: "record_type", kind: label, slot: recordType},
		{name: "record_length", kind: integer32, slot: recordLength},
		{name: "main_data_length", kind: integer32, slot: mainDataLength},
		{name: "fpi_length", kind: integer32, slot: fpiLength},
		{name: "description", kind: longText, slot: descriptionSize},
	}
	fieldsColumn = column{name: "fields", kind: jsonText, slot: fieldsSize}
	blockColumns = []column{
		{name: "block_id", kind: integer32, slot: blockID},
		{name: "reltablespace", kind: integer64, slot: relTablespace},
		{name: "reldatabase", kind: integer64, slot: relDatabase},
		{name: "relfilenode", kind: integer64, slot: relFileNode},
		{name: "relforknumber", kind: integer32, slot: relForkNumber},
		{name: "relblocknumber", kind: integer64, slot: relBlockNumber},
		{name: "block_data_length", kind: integer32, slot: blockDataLength},
		{name: "block_fpi_length", kind: integer32, slot: blockFPILength},
	}
	integerLSNColumns = []column{
		{name: "start_lsn_int", kind: integer64, slot: startLSN},
		{name: "end_lsn_int", kind: integer64, slot: endLSN},
		{name: "prev_lsn_int", kind: integer64, slot: prevLSN},
	}
)

func parquetColumns(o Options) []column {
	columns := slices.Clone(commonColumns)
	if !o.PerBlock {
		columns = append(columns, fieldsColumn)
	}
	for _, c := range blockColumns {
		c.inList = !o.PerBlock
		columns = append(columns, c)
	}
	return slices.Concat(columns, integerLSNColumns, o.With.columns())
}

func (c column) path() []string {
	if c.inList {
		return []string{"blocks", "list", "element", c.name}
	}
	return []string{c.name}
}

func (c column) element() format.SchemaElement {
	e := format.SchemaElement{Name: c.name, RepetitionType: thrift.New(format.Required)}
	if c.optional {
		e.RepetitionType.Set(format.Optional)
	}
	setType := func(physical format.Type, converted deprecated.ConvertedType, logical format.LogicalTypeValue) {
		e.Type, e.ConvertedType, e.LogicalType.Value = thrift.New(physical), thrift.New(converted), logical
	}
	switch c.kind {
	case integer32:
		setType(format.Int32, deprecated.Int32, &format.IntType{BitWidth: 32, IsSigned: true})
	case integer64:
		setType(format.Int64, deprecated.Int64, &format.IntType{BitWidth: 64, IsSigned: true})
	case timestamp:
		micros := format.TimeUnit{Value: new(format.MicroSeconds)}
		setType(format.Int64, deprecated.TimestampMicros, &format.TimestampType{IsAdjustedToUTC: true, Unit: micros})
	case jsonText:
		setType(format.ByteArray, deprecated.Json, new(format.JsonType))
	default:
		setType(format.ByteArray, deprecated.UTF8, new(format.StringType))
	}
	if integer, ok := e.LogicalType.Value.(*format.IntType); ok {
		e.TypeLength.Set(int32(integer.BitWidth))
	}
	return e
}

// schemaOf returns the tree of the columns, each group before its members.
func schemaOf(columns []column) []format.SchemaElement {
	group := func(name string, repetition format.FieldRepetitionType, members int) format.SchemaElement {
		return format.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(int32(members))}
	}
	schema, members := []format.SchemaElement{{Name: "wal"}}, 0
	for _, c := range columns {
		opensList := c.inList && c.slot == blockID
		if opensList {
			list := group("blocks", format.Required, 1)
			list.ConvertedType, list.LogicalType.Value = thrift.New(deprecated.List), new(format.ListType)
			schema = append(schema, list, group("list", format.Repeated, 1), group("element", format.Required, len(blockColumns)))
		}
		if opensList || !c.inList {
			members++
		}
		schema = append(schema, c.element())
	}
	schema[0].NumChildren.Set(int32(members))
	return schema
}
