package rmgr

import "github.com/walsift/walsift/xlog"

var sequenceOps = []opSpec{
	{0x00, "LOG", always, payloadOf[SequenceLog]},
}

// SequenceLog rewrites a sequence's one tuple (xl_seq_rec).
type SequenceLog struct {
	Relation xlog.Relation `wal:"relation"`
	Tuple    []byte        `wal:"length,len"` // as in a page, with its whole header
}

func (p *SequenceLog) decode(c *cursor)   { *p = SequenceLog{c.relation(), c.rest()} }
func (p *SequenceLog) text(w *textWriter) { w.str("rel ").relation(p.Relation) }
