package export

import (
	"errors"
	"slices"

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

// hasPlainDescription reports whether a record's description can hold only words and numbers. It is
// then ASCII without quotes, backslashes or control codes, and need not be searched for them.
func hasPlainDescription(r *xlog.Record) bool {
	return r.Rmgr == xlog.RmgrHeap || r.Rmgr == xlog.RmgrHeap2 || r.Rmgr == xlog.RmgrBtree
}

// lines is what the batches of the text formats share.
type lines struct {
	payloads
	out, scratch []byte
	perBlock     bool
	columns      framingColumns

	hasExtras bool
	gaps      []gap
}

// A gap is where a row's extras go.
type gap struct {
	at int
	rowKey
}

func newLines(o Options) lines {
	return lines{payloads: newPayloads(o), perBlock: o.PerBlock, hasExtras: len(o.With) > 0, columns: framingColumns{csv: o.Format == CSV}}
}

func (l *lines) Size() int { return len(l.out) }

func (l *lines) Reset() {
	l.out, l.scratch, l.malformed, l.gaps = emptied(l.out), emptied(l.scratch), nil, l.gaps[:0]
}

// leaveGap notes that a row, which has some of a record's blocks, lacks only its extras and its ending.
func (l *lines) leaveGap(out []byte, r *xlog.Record, blocks []xlog.Block) []byte {
	if l.hasExtras {
		l.gaps = append(l.gaps, gap{len(out), keyOf(r, blocks)})
	}
	return out
}

// whole returns the batch's text with its gaps filled.
func (l *lines) whole(x *extras, f Format) ([]byte, error) {
	if !l.hasExtras {
		return l.out, nil
	}
	x.beginBatch()
	text, from := slices.Grow(x.text[:0], len(l.out)+128*len(l.gaps)), 0
	for _, g := range l.gaps {
		v, err := x.of(g.rowKey)
		if err != nil {
			return nil, err
		}
		text, from = x.appendTo(append(text, l.out[from:g.at]...), v, f), g.at
	}
	text = append(text, l.out[from:]...)
	x.text = emptied(text)
	return text, nil
}

// maxKept is the largest buffer that outlives the huge record that needed it.
const maxKept = 1 << 20

// A message's byte takes this many characters, up to the size at which package rmgr abridges it.
const (
	descriptionGrowth = 3
	fieldsGrowth      = 2
)

// roomFor makes room at once for a huge record, so that growing leaves no copies behind.
func roomFor(buffer []byte, r *xlog.Record, growth int) []byte {
	if len(r.Main) < maxKept || len(r.Main) > 1<<30/3 {
		return buffer
	}
	return append(make([]byte, 0, len(buffer)+growth*len(r.Main)+maxKept), buffer...)
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > maxKept {
		return nil
	}
	return buffer[:0]
}
