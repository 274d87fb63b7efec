package rows

import (
	"encoding/binary"

	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// entry is a change as the spool holds it: a header, then the data of the old tuple
// and of the new one.
type entry []byte

// The places of an entry's header fields. A tuple's are its ctid, its own header, and
// the length of its data plus one, or zero if it is not known.
const (
	sizeAt      = 0
	xidAt       = 4
	lsnAt       = 8
	fileAt      = 16 // an index into replayer.files
	opAt        = 20
	malformedAt = 21
	flattenedAt = 22
	oldAt       = 23
	newAt       = oldAt + versionSize
	headerSize  = newAt + versionSize

	versionSize = 15
	labelSize   = lsnAt // how much says whose an entry is, and where the next begins
)

var le = binary.LittleEndian

// version is one tuple of a change. Its Data is nil if it is not known.
type version struct {
	tid xlog.TID
	rmgr.HeapTuple
}

func makeEntry(buf []byte, r *xlog.Record, file int, c *redo.Change) entry {
	buf = append(buf[:0], make([]byte, headerSize)...)
	h := (*[headerSize]byte)(buf)
	le.PutUint32(h[sizeAt:], uint32(headerSize+len(c.Old.Data)+len(c.New.Data)))
	le.PutUint32(h[xidAt:], uint32(r.XID))
	le.PutUint64(h[lsnAt:], uint64(r.LSN))
	le.PutUint32(h[fileAt:], uint32(file))
	if h[opAt] = byte(c.Op); c.Malformed {
		h[malformedAt] = 1
	}
	if c.Flattened {
		h[flattenedAt] = 1
	}
	putVersion((*[versionSize]byte)(h[oldAt:]), c.OldTID, &c.Old)
	putVersion((*[versionSize]byte)(h[newAt:]), c.NewTID, &c.New)
	return append(append(buf, c.Old.Data...), c.New.Data...)
}

func putVersion(b *[versionSize]byte, tid xlog.TID, t *rmgr.HeapTuple) {
	le.PutUint32(b[0:], uint32(tid.Block))
	le.PutUint16(b[4:], tid.Offset)
	if t.Data != nil {
		le.PutUint16(b[6:], t.InfoMask2)
		le.PutUint16(b[8:], t.InfoMask)
		b[10] = t.HeaderSize
		le.PutUint32(b[11:], uint32(len(t.Data)+1))
	}
}

func (e entry) size() int       { return int(le.Uint32(e[sizeAt:])) }
func (e entry) xid() xlog.XID   { return xlog.XID(le.Uint32(e[xidAt:])) }
func (e entry) lsn() xlog.LSN   { return xlog.LSN(le.Uint64(e[lsnAt:])) }
func (e entry) file() int       { return int(le.Uint32(e[fileAt:])) }
func (e entry) op() redo.Op     { return redo.Op(e[opAt]) }
func (e entry) flattened() bool { return e[flattenedAt] != 0 }
func (e entry) malformed() bool { return e[malformedAt] != 0 }

// version returns the tuple at oldAt or at newAt.
func (e entry) version(at int) (v version) {
	b := (*[versionSize]byte)(e[at:])
	v.tid = xlog.TID{Block: xlog.BlockNumber(le.Uint32(b[0:])), Offset: le.Uint16(b[4:])}
	length := int(le.Uint32(b[11:])) - 1
	if length < 0 {
		return v
	}
	start := headerSize
	if at == newAt {
		start = len(e) - length
	}
	v.HeapTuple = rmgr.HeapTuple{InfoMask2: le.Uint16(b[6:]), InfoMask: le.Uint16(b[8:]), HeaderSize: b[10], Data: e[start : start+length]}
	return v
}

// hasExternal reports whether the tuple at oldAt or at newAt has an out-of-line value.
func (e entry) hasExternal(at int) bool { return le.Uint16(e[at+8:])&rmgr.TupleHasExternal != 0 }

// entries calls f for each entry in an extent whose xid is wanted, with the entry's own extent.
func (c *cursor) entries(in extent, wanted func(xlog.XID) bool, f func(entry, extent) error) error {
	for at := in.start; at < in.end; {
		label, err := c.read(at, labelSize, in.end)
		if err != nil {
			return err
		}
		own := extent{at, at + int64(entry(label).size())}
		if at = own.end; !wanted(entry(label).xid()) {
			continue
		}
		e, err := c.read(own.start, int(own.end-own.start), in.end)
		if err == nil {
			err = f(e, own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
