package rmgr

import (
	"slices"
	"strconv"

	"github.com/walsift/walsift/xlog"
)

// Op is a type of record, the same in every major that has it. The numbers in
// the log are not: Database 0x10 is DROP through 14 and CREATE_WAL_LOG from 15.
// An Op's own number may change between releases of this package, so store its
// String. The zero Op is no type.
type Op uint16

// unknownOp marks an Op that holds a manager's id and an opcode, for want of a name.
const unknownOp Op = 1 << 12

// OpOf returns the record's type. Unknown types differ by manager and opcode.
func OpOf(r *xlog.Record) Op { return opOf(r.Version, r.Rmgr, r.Info) }

func opOf(v xlog.Version, id xlog.RmgrID, info uint8) Op {
	if op := lookup(v, id, info).op; op != 0 {
		return Op(op)
	}
	return unknownOp | Op(id)<<4 | Op(info>>4)
}

// Name returns pg_waldump's name for a type of record, such as INSERT+INIT. For
// a type that the major does not have, and for every type of a major without
// payloads, it is like "UNKNOWN (c0)" and known is false.
func Name(v xlog.Version, id xlog.RmgrID, info uint8) (name string, known bool) {
	return lookup(v, id, info).name(id, info)
}

func (e entry) name(id xlog.RmgrID, info uint8) (name string, known bool) {
	if e.op == 0 || info&0x0F != 0 && managers[id].strict {
		return unknownNames[info>>4], false
	}
	return table.names[e.op].name, true
}

var unknownNames = [16]string{
	"UNKNOWN (0)", "UNKNOWN (10)", "UNKNOWN (20)", "UNKNOWN (30)", "UNKNOWN (40)", "UNKNOWN (50)",
	"UNKNOWN (60)", "UNKNOWN (70)", "UNKNOWN (80)", "UNKNOWN (90)", "UNKNOWN (a0)", "UNKNOWN (b0)",
	"UNKNOWN (c0)", "UNKNOWN (d0)", "UNKNOWN (e0)", "UNKNOWN (f0)",
}

// rmgr returns the resource manager that writes the type.
func (op Op) rmgr() xlog.RmgrID {
	if int(op) < len(table.names) {
		return table.names[op].rmgr
	}
	return xlog.RmgrID(op >> 4)
}

// Name returns the type's name within its resource manager, as [Name] does.
func (op Op) Name() string {
	if int(op) < len(table.names) {
		return table.names[op].name
	}
	return unknownNames[op&15]
}

// String returns the manager and the name, such as Heap/INSERT+INIT.
func (op Op) String() string {
	if op == 0 || int(op) >= len(table.names) && op&^0xFFF != unknownOp {
		return "Op(" + strconv.Itoa(int(op)) + ")"
	}
	return op.rmgr().String() + "/" + op.Name()
}

// opSpec says what an opcode means in some majors.
type opSpec struct {
	info     uint8
	name     string
	versions versions
	payload  func() Payload
}

type versions struct{ first, last xlog.Version }

var always = versions{xlog.OldestVersion, xlog.NewestVersion}

func from(v xlog.Version) versions              { return versions{v, xlog.NewestVersion} }
func through(v xlog.Version) versions           { return versions{xlog.OldestVersion, v} }
func between(first, last xlog.Version) versions { return versions{first, last} }

func payloadOf[T any, P interface {
	*T
	Payload
}]() Payload {
	return P(new(T))
}

// manager is a resource manager's opcodes. Most use all four upper bits of a
// record's info byte.
type manager struct {
	ops       []opSpec
	notName   uint8 // bits that have no say in the name
	notLayout uint8 // bits that have no say in the payload, even where they make the name unknown
	strict    bool  // pg_waldump names no record that has one of the lower bits set
}

var managers = [...]manager{
	xlog.RmgrXLOG:              {ops: xlogOps},
	xlog.RmgrTransaction:       {ops: xactOps, notName: xactHasInfo, notLayout: xactHasInfo},
	xlog.RmgrStorage:           {ops: storageOps},
	xlog.RmgrCLOG:              {ops: clogOps},
	xlog.RmgrDatabase:          {ops: databaseOps},
	xlog.RmgrTablespace:        {ops: tablespaceOps},
	xlog.RmgrMultiXact:         {ops: multiXactOps},
	xlog.RmgrRelMap:            {ops: relMapOps},
	xlog.RmgrStandby:           {ops: standbyOps},
	xlog.RmgrHeap2:             {ops: heap2Ops, notLayout: initPage},
	xlog.RmgrHeap:              {ops: heapOps, notLayout: initPage},
	xlog.RmgrBtree:             {ops: btreeOps},
	xlog.RmgrHash:              {ops: hashOps},
	xlog.RmgrGin:               {ops: ginOps},
	xlog.RmgrGist:              {ops: gistOps},
	xlog.RmgrSequence:          {ops: sequenceOps},
	xlog.RmgrSPGist:            {ops: spgistOps},
	xlog.RmgrBRIN:              {ops: brinOps, notLayout: initPage},
	xlog.RmgrCommitTs:          {ops: commitTsOps, strict: true},
	xlog.RmgrReplicationOrigin: {ops: originOps, strict: true},
	xlog.RmgrGeneric:           {ops: genericOps, notName: 0xF0, notLayout: 0xF0},
	xlog.RmgrLogicalMessage:    {ops: messageOps},
}

// initPage is the info bit of a Heap, Heap2 or BRIN record that starts a new page.
const initPage = 0x80

// entry is an opcode's indexes into table.names and table.payloads. Zero is unknown.
type entry struct{ op, payload uint8 }

type opTable struct {
	entries  [xlog.NewestVersion - xlog.OldestVersion + 1][len(managers)][16]entry
	names    []opName
	payloads []func() Payload
}

var table = expand()

func lookup(v xlog.Version, id xlog.RmgrID, info uint8) entry {
	if v -= xlog.OldestVersion; int(v) < len(table.entries) && int(id) < len(managers) {
		return table.entries[v][id][info>>4]
	}
	return entry{}
}

// expand turns the managers' rows into an array for each major.
func expand() (t opTable) {
	t.names = append(make([]opName, 0, 160), constantOps[:]...)
	t.payloads = append(make([]func() Payload, 0, 160), payloadOf[opaque])
	for id, m := range managers {
		for _, spec := range m.ops {
			name := opName{xlog.RmgrID(id), spec.name}
			op := slices.Index(t.names, name)
			if op < 0 {
				op, t.names = len(t.names), append(t.names, name)
			}
			for code := range uint8(16) {
				named, laidOut := code<<4&^m.notName == spec.info, code<<4&^m.notLayout == spec.info
				for v := spec.versions.first; v <= spec.versions.last && (named || laidOut); v++ {
					e := &t.entries[v-xlog.OldestVersion][id][code]
					if named {
						e.op = uint8(op)
					}
					if laidOut {
						e.payload = uint8(len(t.payloads))
					}
				}
			}
			t.payloads = append(t.payloads, spec.payload)
		}
	}
	return t
}
