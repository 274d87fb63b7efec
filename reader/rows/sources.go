package rows

import (
	"context"
	"errors"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// A data directory or a schema file is sure of a table's columns only as far as the catalog
// has read the WAL from or to its time. So the catalog alone also reads what lies between
// the range and such a source, if the archive has it.

// learnBefore gives the catalog the WAL from its oldest source to the range.
func (s *surveyor) learnBefore(ctx context.Context) error {
	from, _ := s.catalog.SourceRange()
	first, _ := s.archive.Bounds()
	// The segment before the first may have ended with no transaction after the source.
	reached := from != 0 && first <= s.archive.Format().SegmentEnd(from)
	if start := s.options.Scan.Range.Start; reached && max(from, first) < start {
		return s.learn(ctx, reader.Range{Start: max(from, first), Before: start})
	}
	return nil
}

// learnAfter gives the catalog the WAL from the range to its newest source.
func (s *surveyor) learnAfter(ctx context.Context) error {
	_, until := s.catalog.SourceRange()
	in, read := s.options.Scan.Range, s.survey.WAL
	if limited := in.End != 0 || in.Before != 0; limited && read.Records > 0 && read.End < until {
		return s.learn(ctx, reader.Range{Start: read.End, Before: until})
	}
	return nil
}

// learn passes over faults, since the WAL was not asked for. The catalog sees them as gaps.
func (s *surveyor) learn(ctx context.Context, in reader.Range) error {
	o := reader.ScanOptions{Range: in, Workers: s.options.Scan.Workers, OnError: func(*reader.Error) error { return nil }}
	_, err := reader.Scan(ctx, s.archive, o, func() *catalogBatch { return &catalogBatch{s.catalog.NewBatch()} }, func(b *catalogBatch) error {
		s.catalog.Learn(b.Batch)
		s.pending = s.pending[:0]
		return nil
	})
	if _, inWAL := errors.AsType[*reader.Error](err); inWAL {
		return nil
	}
	return err
}

type catalogBatch struct{ *catalog.Batch }

func (b *catalogBatch) Add(r *xlog.Record) error {
	_ = b.Batch.Add(r) // The catalog can go on after a malformed payload.
	return nil
}
