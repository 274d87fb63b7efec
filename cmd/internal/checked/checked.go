// Package checked scans WAL for a command that reports malformed payloads and goes
// on. It checks every record, so that what is reported does not depend on which
// payloads the command happens to need.
package checked

import (
	"context"
	"errors"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Options are those of a scan, and one more hook.
type Options struct {
	reader.ScanOptions
	// OnMalformed, if set, is told of each malformed payload, in order and on the
	// caller's goroutine.
	OnMalformed func(*rmgr.PayloadError)
}

// Scan is [reader.Scan], except that a malformed payload does not end it.
func Scan[B reader.Batch](ctx context.Context, a *reader.Archive, o Options, newBatch func() B, commit func(B) error) (reader.Summary, error) {
	return reader.Scan(ctx, a, o.ScanOptions, func() *batch { return &batch{Batch: newBatch()} }, func(b *batch) error {
		for _, e := range b.malformed {
			if o.OnMalformed != nil {
				o.OnMalformed(e)
			}
		}
		return commit(b.Batch.(B))
	})
}

type batch struct {
	reader.Batch
	decoder   rmgr.Decoder
	malformed []*rmgr.PayloadError
}

func (b *batch) Add(r *xlog.Record) error {
	if err := b.decoder.Check(r); err != nil {
		return b.addMalformed(r, err)
	}
	return b.Batch.Add(r)
}

func (b *batch) addMalformed(r *xlog.Record, err error) error {
	if e, ok := errors.AsType[*rmgr.PayloadError](err); ok {
		b.malformed = append(b.malformed, e)
	}
	err = b.Batch.Add(r) // it still has a size, an xid and block references
	if _, same := errors.AsType[*rmgr.PayloadError](err); same {
		return nil
	}
	return err
}

func (b *batch) Size() int { return b.Batch.Size() + 32*len(b.malformed) }

func (b *batch) Reset() {
	b.Batch.Reset()
	b.malformed = nil
}
