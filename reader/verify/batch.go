package verify

import (
	"errors"
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// batch is what verification needs of a run of records.
type batch struct {
	end       xlog.LSN
	log       txn.Log
	controls  []controlRecord
	malformed []*rmgr.PayloadError
	decoder   rmgr.Decoder
}

// controlRecord is a record about the log itself, such as a checkpoint. It has the
// fields that a recovering server checks, which are zero if the record has none.
type controlRecord struct {
	at, prev               xlog.LSN
	timeline, prevTimeline xlog.Timeline
	setsMinimal            bool // it changes wal_level to minimal
}

func newBatch() *batch { return new(batch) }

// Size counts the log twice over. The scan then hands batches on while they are small
// enough to stay in the processor's cache.
func (b *batch) Size() int { return 2*b.log.Size() + 32*(len(b.controls)+len(b.malformed)) }

func (b *batch) Reset() {
	b.log.Reset()
	b.controls, b.malformed = b.controls[:0], nil
}

func (b *batch) Add(r *xlog.Record) error {
	b.end = r.End
	err := b.log.Add(r)
	switch {
	case r.Rmgr > xlog.RmgrTransaction:
		err = b.decoder.Check(r)
	case r.Rmgr == xlog.RmgrXLOG:
		err = b.addControl(r)
	default: // the log has checked the payload
	}
	if err != nil {
		b.addMalformed(err)
	}
	return nil
}

// first returns where the batch's first record starts.
func (b *batch) first() xlog.LSN { return b.log.Events()[0].LSN }

func (b *batch) addMalformed(err error) {
	if bad, ok := errors.AsType[*rmgr.PayloadError](err); ok {
		b.malformed = append(b.malformed, bad)
	}
}

func (b *batch) addControl(r *xlog.Record) error {
	payload, err := b.decoder.Decode(r)
	if len(r.Blocks) > 0 || !r.Version.HasPayloads() {
		return err // it is a page image, or of a major that cannot be decoded
	}
	c := controlRecord{at: r.LSN, prev: r.Prev}
	switch p := payload.(type) {
	case *rmgr.Checkpoint:
		c.timeline, c.prevTimeline = p.Timeline, p.PrevTimeline
	case *rmgr.EndOfRecovery:
		c.timeline, c.prevTimeline = p.Timeline, p.PrevTimeline
	case *rmgr.ParameterChange:
		c.setsMinimal = p.WALLevel == rmgr.WALLevelMinimal
	}
	b.controls = append(b.controls, c)
	return err
}

// lastCommit returns the time of the batch's last commit, or zero.
func (b *batch) lastCommit() time.Time {
	for _, e := range slices.Backward(b.log.Events()) {
		if e.Outcome == txn.Committed && e.Time != 0 {
			return e.Time.Time()
		}
	}
	return time.Time{}
}
