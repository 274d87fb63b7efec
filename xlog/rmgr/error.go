package rmgr

import (
	"fmt"

	"github.com/walsift/walsift/xlog"
)

// PayloadError reports a record whose payload is too short for its type. The
// record's CRC and headers are good, so the records after it can still be read.
// No stock server writes such a record.
type PayloadError struct {
	LSN xlog.LSN // where the record starts
	Op  Op

	block  int8 // the ID of the block whose data is too short, or mainData
	length int  // of that data
}

func shortPayload(r *xlog.Record, c *cursor) error {
	return &PayloadError{LSN: r.LSN, Op: OpOf(r), block: c.block, length: len(c.b)}
}

func (e *PayloadError) Error() string {
	part, unit := "its main data", "bytes"
	if e.block != mainData {
		part = fmt.Sprintf("the data of its block %d", e.block)
	}
	if e.length == 1 {
		unit = "byte"
	}
	return fmt.Sprintf("the record at %v is malformed: %s (%d %s) is too short for %v", e.LSN, part, e.length, unit, e.Op)
}
