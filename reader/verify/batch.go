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
	first, end xlog.LSN
	log        txn.Log
	controls   []controlRecord
	malformed  []*rmgr.PayloadError
	decoder    rmgr.Decoder
}

// controlRecord is a record about the log itself, such as a checkpoint. It has the
// fields that a recovering server checks, which are zero if the record has none.
type controlRecord struct {
	at, prev               xlog.LSN
	timeline, prevTimeline xlog.Timeline
	setsMinimal            bool // it changes wal_level to minimal
}

func newBatch() *batch { return new(batch) }

func (b *batch) Size() int { return b.log.Size() + 32*(len(b.controls)+len(b.malformed)) }

func (b *batch) Reset() {
	b.log.Reset()
	b.first, b.controls, b.malformed = 0, b.controls[:0], nil
}

func (b *batch) Add(r *xlog.Record) error {
	if b.end = r.End; b.first == 0 {
		b.first = r.LSN
	}
	_ = b.log.Add(r) // Check finds the same error, and more
	if err := b.decoder.Check(r); err != nil {
		if bad, ok := errors.AsType[*rmgr.PayloadError](err); ok {
			b.malformed = append(b.malformed, bad)
		}
	}
	if r.Rmgr == xlog.RmgrXLOG && len(r.Blocks) == 0 && r.Version.HasPayloads() {
		b.addControl(r)
	}
	return nil
}

func (b *batch) addControl(r *xlog.Record) {
	c := controlRecord{at: r.LSN, prev: r.Prev}
	payload, _ := b.decoder.Decode(r) // Add has noted any error
	switch p := payload.(type) {
	case *rmgr.Checkpoint:
		c.timeline, c.prevTimeline = p.Timeline, p.PrevTimeline
	case *rmgr.EndOfRecovery:
		c.timeline, c.prevTimeline = p.Timeline, p.PrevTimeline
	case *rmgr.ParameterChange:
		c.setsMinimal = p.WALLevel == rmgr.WALLevelMinimal
	}
	b.controls = append(b.controls, c)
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
