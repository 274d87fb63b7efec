package rmgr

import "github.com/walsift/walsift/xlog"

var messageOps = []opSpec{
	{0x00, "MESSAGE", always, payloadOf[LogicalMessage]},
}

// LogicalMessage is a call of pg_logical_emit_message (xl_logical_message).
type LogicalMessage struct {
	Database      xlog.OID `wal:"database"`
	Transactional bool     `wal:"transactional"`
	Prefix        []byte   `wal:"prefix,text"`
	Payload       []byte   `wal:"payload,hex"`
}

func (p *LogicalMessage) decode(c *cursor) {
	p.Database, p.Transactional = c.oid(), c.bool()
	c.align(8)
	prefixSize, payloadSize := c.u64(), c.u64()
	p.Prefix = c.userText(fit(c, prefixSize, 1))
	if uint64(len(p.Prefix)) == prefixSize { // The size counts a NUL.
		c.fail()
	}
	p.Payload = c.userData(fit(c, payloadSize, 1))
}

func (p *LogicalMessage) text(w *textWriter) {
	if w.v < 14 {
		w.when(!p.Transactional, "non").str("transactional message size ").count(len(p.Payload)).str(" bytes")
		return
	}
	w.when(!p.Transactional, "non-").str(`transactional, prefix "`).bytes(p.Prefix)
	w.str(`"; payload (`).count(len(p.Payload)).str(" bytes): ").spacedHex(p.Payload)
}
