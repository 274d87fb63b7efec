package breakdown

import (
	"cmp"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// signs are what every report measures beside its rows, for the findings to go by.
type signs struct {
	switches, unused int64 // the switch records, and the bytes of their segments after them
	hintBytes        int64 // the page images that exist only because a hint bit was set
	// ownImages are the page images that are a record's whole purpose, and that no
	// checkpoint calls for: those of an index build, say.
	ownImages int64

	checkpoints                     int64
	firstCheckpoint, lastCheckpoint rmgr.Timestamp
}

func (s *signs) append(later *signs) {
	s.switches += later.switches
	s.unused += later.unused
	s.hintBytes += later.hintBytes
	s.ownImages += later.ownImages
	s.checkpoints += later.checkpoints
	s.firstCheckpoint, s.lastCheckpoint = cmp.Or(s.firstCheckpoint, later.firstCheckpoint), cmp.Or(later.lastCheckpoint, s.lastCheckpoint)
}

// signBatch measures the signs in a run of records.
type signBatch struct {
	sizes sizeBatch
	signs
	format  xlog.Format
	decoder rmgr.Decoder
}

func (b *signBatch) reset() {
	b.sizes.reset()
	b.signs = signs{}
}

func (b *signBatch) add(r *xlog.Record) {
	b.sizes.add(r)
	if r.Rmgr <= xlog.RmgrTransaction {
		b.addOther(r)
	}
}

// skip takes a record that is not counted.
func (b *signBatch) skip(r *xlog.Record) {
	if r.Rmgr == xlog.RmgrTransaction {
		b.sizes.end(r, &b.decoder)
	}
}

// These opcodes of the XLOG resource manager are the same in every major that can be read.
const opcodeHintImage, opcodeImage = 0xA0, 0xB0

func (b *signBatch) addOther(r *xlog.Record) {
	switch opcode := r.Info & 0xF0; {
	case r.Rmgr == xlog.RmgrTransaction:
		b.sizes.end(r, &b.decoder)
	case r.IsSwitch():
		end := r.LSN + xlog.RecordHeaderSize
		if page := b.format.PageStart(end - 1); page > r.LSN {
			end += xlog.LSN(b.format.HeaderSize(page))
		}
		b.switches++
		b.unused += int64(r.End - min(end, r.End))
	case opcode == opcodeHintImage:
		b.hintBytes += int64(r.ImageBytes())
	case opcode == opcodeImage:
		b.ownImages += int64(r.ImageBytes())
	default:
		payload, _ := b.decoder.Decode(r) // the scan reports a malformed one
		if c, ok := payload.(*rmgr.Checkpoint); ok {
			b.signs.append(&signs{checkpoints: 1, firstCheckpoint: c.Time, lastCheckpoint: c.Time})
		}
	}
}

// evidence is the signs of one period.
type evidence struct {
	signs
	transactions transactionSizes
}

func (e *evidence) append(b *signBatch) {
	e.signs.append(&b.signs)
	e.transactions.append(&b.sizes)
}
