// Package export writes records as JSON Lines, CSV or Parquet, under
// pg_walinspect's column names.
package export

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Format is a value of dump's --format, other than text.
type Format string

// The formats of an export.
const (
	JSONL   Format = "jsonl"
	CSV     Format = "csv"
	Parquet Format = "parquet"
)

// Options say what [Write] writes.
type Options struct {
	Format   Format
	PerBlock bool           // a flat row for each block reference, not one for each record
	Location *time.Location // of the times in descriptions
	Terminal bool           // escape whatever would steer a terminal

	With  Extras           // columns to add at the end
	Names *catalog.Catalog // for Table; it must be finished

	// OnMalformed is told, in order, of each record whose payload is too short
	// for its type. Its row has no fields, and may have no description.
	OnMalformed func(*rmgr.PayloadError)

	groupSize int // of Parquet's row groups, for tests
}

// Write scans an archive into w. If the scan fails, what was read before is
// still written, as a well-formed file.
func Write(ctx context.Context, w io.Writer, a *reader.Archive, scan reader.ScanOptions, o Options) (reader.Summary, error) {
	x := newExtras(ctx, a, scan, o)
	defer x.close()
	switch o.Format {
	case JSONL:
		return writeJSONL(ctx, w, a, scan, o, x)
	case CSV:
		return writeCSV(ctx, w, a, scan, o, x)
	case Parquet:
		return writeParquet(ctx, w, a, scan, o, x)
	}
	return reader.Summary{}, fmt.Errorf("unknown format %q", o.Format)
}
