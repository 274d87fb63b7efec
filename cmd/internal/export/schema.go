package export

import (
	"bytes"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// These structs are the Parquet schema. It has only signed integers, which every engine reads alike; xids and
// OIDs pass 2³¹, and so are 64 bits wide. The functions below give each struct's values in the order of its fields.

type commonColumns struct {
	StartLSN        []byte `parquet:"start_lsn,string,plain"`
	EndLSN          []byte `parquet:"end_lsn,string,plain"`
	PrevLSN         []byte `parquet:"prev_lsn,string,plain"`
	XID             int64  `parquet:"xid"`
	ResourceManager string `parquet:"resource_manager,dict"`
	RecordType      string `parquet:"record_type,dict"`
	RecordLength    int32  `parquet:"record_length"`
	MainDataLength  int32  `parquet:"main_data_length"`
	FPILength       int32  `parquet:"fpi_length"`
	Description     []byte `parquet:"description,string,plain"`
}

type blockColumns struct {
	BlockID         int32 `parquet:"block_id"`
	RelTablespace   int64 `parquet:"reltablespace"`
	RelDatabase     int64 `parquet:"reldatabase"`
	RelFileNode     int64 `parquet:"relfilenode"`
	RelForkNumber   int32 `parquet:"relforknumber"`
	RelBlockNumber  int64 `parquet:"relblocknumber"`
	BlockDataLength int32 `parquet:"block_data_length"`
	BlockFPILength  int32 `parquet:"block_fpi_length"`
}

type integerLSNs struct {
	StartLSNInt int64 `parquet:"start_lsn_int,delta"`
	EndLSNInt   int64 `parquet:"end_lsn_int,delta"`
	PrevLSNInt  int64 `parquet:"prev_lsn_int,delta"`
}

type recordRow struct {
	commonColumns
	Fields []byte         `parquet:"fields,json,plain"`
	Blocks []blockColumns `parquet:"blocks,list"`
	integerLSNs
}

type blockRow struct {
	commonColumns
	blockColumns
	integerLSNs
}

func schemaOf(perBlock bool) *parquet.Schema {
	if perBlock {
		return parquet.NewSchema("wal", withOpenBounds(parquet.SchemaOf(blockRow{})))
	}
	return parquet.NewSchema("wal", withOpenBounds(parquet.SchemaOf(recordRow{})))
}

func (b *parquetBatch) commonValues(r *xlog.Record) [10]parquet.Value {
	description := b.keep(b.appendDescription(roomFor(b.text, r), r))
	if text := description.ByteArray(); !utf8.Valid(text) {
		description = parquet.ByteArrayValue([]byte(string(bytes.Runes(text)))) // U+FFFD for each bad byte
	}
	name, _ := rmgr.Name(r.Version, r.Rmgr, r.Info)
	start := b.keep(r.LSN.Append(b.text))
	end := b.keep(r.End.Append(b.text))
	prev := b.keep(r.Prev.Append(b.text))
	manager := b.keep(append(b.text, r.Rmgr.String()...))
	kind := b.keep(append(b.text, name...))
	return [...]parquet.Value{
		start, end, prev, parquet.Int64Value(int64(r.XID)), manager, kind,
		parquet.Int32Value(int32(len(r.Raw))), parquet.Int32Value(int32(len(r.Main))), parquet.Int32Value(int32(r.ImageBytes())),
		description,
	}
}

func blockValues(b *xlog.Block) [8]parquet.Value {
	return [...]parquet.Value{
		parquet.Int32Value(int32(b.ID)), parquet.Int64Value(int64(b.Relation.Tablespace)),
		parquet.Int64Value(int64(b.Relation.Database)), parquet.Int64Value(int64(b.Relation.FileNode)),
		parquet.Int32Value(int32(b.Fork)), parquet.Int64Value(int64(b.Number)),
		parquet.Int32Value(int32(len(b.Data))), parquet.Int32Value(int32(len(b.Image.Data))),
	}
}

func integerValues(r *xlog.Record) [3]parquet.Value {
	return [...]parquet.Value{parquet.Int64Value(int64(r.LSN)), parquet.Int64Value(int64(r.End)), parquet.Int64Value(int64(r.Prev))}
}
