package rmgr

import "github.com/walsift/walsift/xlog"

var multiXactOps = []opSpec{
	{0x00, "ZERO_OFF_PAGE", always, payloadOf[zeroPage]},
	{0x10, "ZERO_MEM_PAGE", always, payloadOf[zeroPage]},
	{0x20, "CREATE_ID", always, payloadOf[multiXactCreate]},
	{0x30, "TRUNCATE_ID", always, payloadOf[multiXactTruncate]},
}

// memberOffset reads a place among the members of all multixacts (MultiXactOffset),
// which 19 widened to 64 bits.
func (c *cursor) memberOffset() uint64 {
	if c.v < 19 {
		return uint64(c.u32())
	}
	c.align(8)
	return c.u64()
}

// multiXactCreate names a set of transactions that hold one row (xl_multixact_create).
type multiXactCreate struct {
	id      uint32            `wal:"multixact"`
	offset  uint64            `wal:"member_offset,number"`
	members []multiXactMember `wal:"members"`
}

type multiXactMember struct {
	xid  xlog.XID `wal:"xid"`
	mode lockMode `wal:"mode"`
}

// lockMode is how a member holds the row (MultiXactStatus).
type lockMode uint32

func (m lockMode) String() string {
	return nameOf(m, "unk", "keysh", "sh", "fornokeyupd", "forupd", "nokeyupd", "upd")
}

func (p *multiXactCreate) decode(c *cursor) {
	p.id, p.offset, p.members = c.u32(), c.memberOffset(), p.members[:0]
	for range fit(c, c.u32(), 8) {
		p.members = append(p.members, multiXactMember{c.xid(), lockMode(c.u32())})
	}
}

func (p *multiXactCreate) text(w *textWriter) {
	w.u32(p.id).str(" offset ").u64(p.offset).str(" nmembers ").count(len(p.members)).str(": ")
	for _, m := range p.members {
		w.xid(m.xid).str(" (").str(m.mode.String()).str(") ")
	}
}

// multiXactTruncate removes old multixacts (xl_multixact_truncate). From 19 it
// gives only the ends of the ranges, which are the oldest that are kept.
type multiXactTruncate struct {
	database    xlog.OID `wal:"oldest_multixact_database"`
	start       uint32   `wal:"start_multixact" if:"w.v < 19"`
	end         uint32   `wal:"end_multixact"`
	startMember uint32   `wal:"start_member_offset" if:"w.v < 19"`
	endMember   uint64   `wal:"end_member_offset,number"`
}

func (p *multiXactTruncate) decode(c *cursor) {
	if c.v >= 19 {
		*p = multiXactTruncate{database: c.oid(), end: c.u32(), endMember: c.memberOffset()}
		return
	}
	*p = multiXactTruncate{c.oid(), c.u32(), c.u32(), c.u32(), c.memberOffset()}
}

func (p *multiXactTruncate) text(w *textWriter) {
	if w.v >= 19 {
		w.str("oldestMulti ").u32(p.end).str(", oldestOffset ").u64(p.endMember)
		return
	}
	w.str("offsets [").u32(p.start).str(", ").u32(p.end)
	w.str("), members [").u32(p.startMember).str(", ").u64(p.endMember).char(')')
}
