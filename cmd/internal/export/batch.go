package export

import (
	"errors"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// payloads gives a batch the two columns that need a record's payload.
type payloads struct {
	decoder   rmgr.Decoder
	malformed []*rmgr.PayloadError
}

func newPayloads(o Options) payloads { return payloads{decoder: rmgr.Decoder{Location: o.Location}} }

func (p *payloads) appendDescription(b []byte, r *xlog.Record) []byte {
	b, err := p.decoder.AppendDescription(b, r)
	if err != nil {
		p.note(err)
	}
	return b
}

func (p *payloads) appendFields(b []byte, r *xlog.Record) []byte {
	b, err := p.decoder.AppendJSON(b, r)
	if err != nil {
		p.note(err)
		return append(b, "{}"...)
	}
	return b
}

// note keeps an error once, though both columns may meet it.
func (p *payloads) note(err error) {
	bad, ok := errors.AsType[*rmgr.PayloadError](err)
	if n := len(p.malformed); ok && (n == 0 || p.malformed[n-1].LSN != bad.LSN) {
		p.malformed = append(p.malformed, bad)
	}
}

func (p *payloads) tellMalformed(o Options) {
	for _, m := range p.malformed {
		o.OnMalformed(m)
	}
}

// lines is what the batches of the text formats share.
type lines struct {
	payloads
	out, scratch []byte
	perBlock     bool
	json         jsonColumns
}

func newLines(o Options) lines { return lines{payloads: newPayloads(o), perBlock: o.PerBlock} }

func (l *lines) Size() int { return len(l.out) }
func (l *lines) Reset()    { l.out, l.scratch, l.malformed = emptied(l.out), emptied(l.scratch), nil }

// maxKept is the largest buffer that outlives the huge record that needed it.
const maxKept = 1 << 20

// roomFor makes room at once for a huge record, so that growing leaves no copies
// behind. A message's byte takes three characters in its description, and two
// in its fields, up to the size at which package rmgr abridges both.
func roomFor(buffer []byte, r *xlog.Record) []byte {
	if len(r.Main) < maxKept || len(r.Main) > 1<<30/3 {
		return buffer
	}
	return append(make([]byte, 0, len(buffer)+5*len(r.Main)+maxKept), buffer...)
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > maxKept {
		return nil
	}
	return buffer[:0]
}
