package xlog

import "strconv"

// RmgrID identifies the resource manager that wrote a record (RmgrId).
type RmgrID uint8

// The built-in resource managers, numbered as in the log.
const (
	RmgrXLOG RmgrID = iota
	RmgrTransaction
	RmgrStorage
	RmgrCLOG
	RmgrDatabase
	RmgrTablespace
	RmgrMultiXact
	RmgrRelMap
	RmgrStandby
	RmgrHeap2
	RmgrHeap
	RmgrBtree
	RmgrHash
	RmgrGin
	RmgrGist
	RmgrSequence
	RmgrSPGist
	RmgrBRIN
	RmgrCommitTs
	RmgrReplicationOrigin
	RmgrGeneric
	RmgrLogicalMessage
)

const firstCustomRmgr RmgrID = 128

var rmgrNames = [...]string{
	"XLOG", "Transaction", "Storage", "CLOG", "Database", "Tablespace", "MultiXact", "RelMap",
	"Standby", "Heap2", "Heap", "Btree", "Hash", "Gin", "Gist", "Sequence", "SPGist", "BRIN",
	"CommitTs", "ReplicationOrigin", "Generic", "LogicalMessage",
	"XLOG2", // in the betas of 19, but not in its release
}

// String returns the name that pg_waldump prints, such as Heap or custom128.
// A built-in manager that is too new to be known is named by number, as rmgr23.
func (id RmgrID) String() string {
	switch {
	case int(id) < len(rmgrNames):
		return rmgrNames[id]
	case id.Custom():
		return "custom" + strconv.Itoa(int(id))
	}
	return "rmgr" + strconv.Itoa(int(id))
}

// Custom reports whether the id is in the range reserved for extensions.
func (id RmgrID) Custom() bool { return id >= firstCustomRmgr }

// ValidIn reports whether WAL of a major can hold the id. Custom managers came
// in 15, and a major newer than those known may have added its own.
func (id RmgrID) ValidIn(v Version) bool {
	if id <= RmgrLogicalMessage {
		return true
	}
	return id.Custom() && v >= 15 || v > NewestVersion
}
