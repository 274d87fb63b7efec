package xlog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// XID is a transaction identifier (TransactionId). Zero is no transaction.
type XID uint32

// FirstNormalXID is the lowest XID that a transaction can get
// (FirstNormalTransactionId). The two below it mark rows that everyone can see.
const FirstNormalXID XID = 3

// Precedes reports whether x was assigned before y. XIDs wrap around, so the
// answer holds only for two that are less than 2³¹ apart, as all in use are.
// It gives the XIDs below [FirstNormalXID] no special place.
func (x XID) Precedes(y XID) bool { return int32(x-y) < 0 }

// Compare returns -1, 0 or +1 as x precedes, equals or follows y, for sorting.
func (x XID) Compare(y XID) int { return cmp.Compare(int32(x-y), 0) }

// OID is an object identifier (Oid).
type OID uint32

// FirstUserOID is the lowest OID or relfilenode that does not belong to an
// object that initdb made (FirstNormalObjectId).
const FirstUserOID OID = 16384

// Timeline numbers a branch of a cluster's history (TimeLineID), from 1.
type Timeline uint32

// Origin is a replication origin (RepOriginId). Zero is the server itself.
type Origin uint16

// BlockNumber is the number of a data page within its fork.
type BlockNumber uint32

// TID is the position of a tuple in a relation, which SQL shows as ctid
// (ItemPointerData).
type TID struct {
	Block  BlockNumber
	Offset uint16 // the number of its line pointer, from 1
}

// Relation names a relation's storage (RelFileLocator). FileNode is not the
// relation's OID: a rewrite changes it, and a later relation may reuse it.
type Relation struct {
	Tablespace, Database, FileNode OID
}

// Append appends the relation as tablespace/database/relfilenode.
func (r Relation) Append(dst []byte) []byte {
	dst = append(strconv.AppendUint(dst, uint64(r.Tablespace), 10), '/')
	dst = append(strconv.AppendUint(dst, uint64(r.Database), 10), '/')
	return strconv.AppendUint(dst, uint64(r.FileNode), 10)
}

func (r Relation) String() string { return string(r.Append(make([]byte, 0, 32))) }

// MarshalText makes a Relation a string in JSON.
func (r Relation) MarshalText() ([]byte, error) { return r.Append(nil), nil }

// UnmarshalText reads what [Relation.MarshalText] writes.
func (r *Relation) UnmarshalText(text []byte) error {
	var oids [3]OID
	parts := strings.Split(string(text), "/")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || len(parts) != len(oids) {
			return fmt.Errorf("%q is not tablespace/database/relfilenode, such as 1663/5/16384", text)
		}
		oids[i] = OID(n)
	}
	*r = Relation{oids[0], oids[1], oids[2]}
	return nil
}

// Fork is one of a relation's files (ForkNumber).
type Fork uint8

// The forks, numbered as in the log.
const (
	MainFork Fork = iota
	FreeSpaceFork
	VisibilityFork
	InitFork
)

var forkNames = [...]string{"main", "fsm", "vm", "init"}

// String returns PostgreSQL's name for the fork, or its number if it has none.
func (f Fork) String() string {
	if int(f) < len(forkNames) {
		return forkNames[f]
	}
	return strconv.Itoa(int(f))
}
