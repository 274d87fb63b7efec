package catalog

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// change is one thing that a record did that may bear on names. A Batch lists
// them, and the Catalog applies them.
type change struct {
	op      operation
	catalog catalogKind // the one that the rows look like
	xid     xlog.XID
	lsn     xlog.LSN
	rel     xlog.Relation

	old, new       xlog.TID
	prefix, suffix uint16 // how many bytes an update shares with the old row, at each end
	row            row    // nil if a page image stands in
	detail         *detail
}

// detail holds the parts of a change that few changes have.
type detail struct {
	slots    []*tuple
	trusted  bool // the slots are certainly a catalog's, as those from a data directory are
	files    []xlog.Relation
	mappings []rmgr.RelMapping

	running *rmgr.RunningXacts
	source  *source  // the data directory that the slots are from, with Options.Columns
	pageLSN xlog.LSN // of such a page
	schema  *schemaFile
	column  int
}

type operation uint8

const (
	opImage  operation = iota // a page of a catalog, in slots
	opInsert                  // of a catalog row, as are the next three
	opUpdate
	opDelete
	opInplace
	opChunkSeen    // rel has a row that looks like a TOAST chunk
	opOtherSeen    // rel holds something that cannot be one
	opToastSeen    // rel is a TOAST table
	opSequenceSeen // rel is a sequence
	opIndexSeen    // rel is an index
	opLock         // an ACCESS EXCLUSIVE lock; rel.FileNode is the relation's OID
	opCreateFile
	opEmptyFile    // rel is cut to no blocks
	opDeleteFiles  // by the commit or abort in the same record
	opMap          // a new pg_filenode.map
	opCopyDatabase // from the directory files[0] to the directory rel
	opDropDatabase // the directory rel
	opSchemaFile
	opDropColumn // the update in the same record is that of DROP COLUMN
	opRunning    // a list of running transactions; only with Options.Columns, as is the next
	opInvalidate // the commit in the same record has invalidation messages
)
