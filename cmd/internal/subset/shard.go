package subset

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Shard is part K of N, from 1: the records that start in a run of whole segments.
type Shard struct{ K, N uint64 }

// ParseShard reads K/N.
func ParseShard(s string) (Shard, error) {
	k, n, _ := strings.Cut(s, "/")
	var shard Shard
	var errK, errN error
	shard.K, errK = strconv.ParseUint(k, 10, 32)
	shard.N, errN = strconv.ParseUint(n, 10, 32)
	if cmp.Or(errK, errN) != nil || shard.K < 1 || shard.K > shard.N {
		return Shard{}, fmt.Errorf("%q is not K/N with K from 1 to N, such as 2/5", s)
	}
	return shard, nil
}

// Range returns the shard's part of a range. It depends only on the range and
// on which segments are the archive's first and last.
func (s Shard) Range(a *reader.Archive, whole reader.Range) reader.Range {
	format, size := a.Format(), xlog.LSN(a.Format().SegmentSize)
	start, end := a.Bounds()
	start = cmp.Or(whole.Start, start)
	end = max(min(end, cmp.Or(whole.End, end), cmp.Or(whole.Before, end)), start+1)
	base := format.SegmentStart(start)
	segments := uint64((end-1-base)/size + 1)
	// Rounding up gives the first segment to shard 1.
	edge := func(k uint64) uint64 {
		high, low := bits.Mul64(segments, k)
		n, rest := bits.Div64(high, low, s.N)
		return n + min(rest, 1)
	}
	first, past, part := edge(s.K-1), edge(s.K), whole
	if first == past {
		return nothing(a, whole)
	}
	if past < segments {
		part.Before = base + xlog.LSN(past)*size
	}
	if first > 0 {
		part.Start = pastSwitch(a, base+xlog.LSN(first)*size)
	}
	if part.Start >= min(cmp.Or(part.End, endless), cmp.Or(part.Before, endless)) {
		return nothing(a, whole)
	}
	return part
}

// nothing returns a range that holds no record, and reads none.
func nothing(a *reader.Archive, whole reader.Range) reader.Range {
	start, _ := a.Bounds()
	page := max(a.Format().PageStart(cmp.Or(whole.Start, start)), 1)
	return reader.Range{Start: page, Before: page}
}

// pastSwitch returns a segment's start, or its end if it holds only the tail of
// a switch record: read alone, its zeros would look like damage.
func pastSwitch(a *reader.Archive, segment xlog.LSN) xlog.LSN {
	for _, err := range a.Records(reader.Range{Start: segment}) {
		if err == nil {
			return segment
		}
		break
	}
	lastPage := reader.Range{Start: segment - xlog.LSN(a.Format().PageSize), Before: segment}
	for r, err := range a.Records(lastPage) {
		if err == nil && r.IsSwitch() {
			return r.End
		}
	}
	return segment
}

// CheckEdge returns the fault, if any, that lies between a shard that has been
// read to its end and the next. The next starts afresh, and so cannot tell that
// its first record does not follow this one's last.
func CheckEdge(a *reader.Archive, part, whole reader.Range, read reader.Summary) *reader.Error {
	if part.Before == whole.Before || read.Records == 0 || read.Ending != nil {
		return nil
	}
	fault := faultWithin(a, reader.Range{Start: read.Last, End: whole.End, Before: whole.Before}, 2)
	if fault == nil || fault.AtEnd() || fault.LSN < part.Before {
		return nil
	}
	if faultWithin(a, reader.Range{Start: part.Before, End: whole.End, Before: whole.Before}, 1) != nil {
		return nil // the next shard meets it too, and it is that one's
	}
	return fault
}

// faultWithin returns what keeps the first n records of a range from being read.
func faultWithin(a *reader.Archive, in reader.Range, n int) *reader.Error {
	for _, err := range a.Records(in) {
		if n--; err != nil || n == 0 {
			fault, _ := errors.AsType[*reader.Error](err)
			return fault
		}
	}
	return nil
}
