package rmgr

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/walsift/walsift/xlog"
)

// Timestamp is microseconds since the start of 2000 in UTC (TimestampTz).
type Timestamp int64

// epoch is the zero Timestamp in Unix time.
const epoch = 946684800

// Time returns the same instant, in UTC.
func (t Timestamp) Time() time.Time {
	return time.Unix(int64(t/1e6)+epoch, int64(t%1e6)*1e3).UTC()
}

// TimeOf returns the time, in UTC, of a commit or an abort, prepared or not. It
// decodes nothing else, and reports false for any other record.
func TimeOf(r *xlog.Record) (time.Time, bool) {
	if r.Rmgr != xlog.RmgrTransaction || len(r.Main) < 8 {
		return time.Time{}, false
	}
	switch OpOf(r) {
	case OpCommit, OpAbort, OpCommitPrepared, OpAbortPrepared:
		return Timestamp(binary.LittleEndian.Uint64(r.Main)).Time(), true
	}
	return time.Time{}, false
}

// CommitTime is [TimeOf] for commits alone, prepared or not.
func CommitTime(r *xlog.Record) (time.Time, bool) {
	if r.Rmgr != xlog.RmgrTransaction {
		return time.Time{}, false
	}
	if op := OpOf(r); op != OpCommit && op != OpCommitPrepared {
		return time.Time{}, false
	}
	return TimeOf(r)
}

// PlainCommit returns the time of a commit that tells nothing else but perhaps its database.
// It has no subtransactions, deletes no file and was not prepared. Most commits are so,
// and this is several times as fast as decoding one.
func PlainCommit(r *xlog.Record) (Timestamp, bool) {
	const timeSize, withDatabase = 8, 20
	plain := r.Info == 0x00 && len(r.Main) == timeSize ||
		r.Info == xactHasInfo && len(r.Main) == withDatabase && TransactionFlags(le.Uint32(r.Main[timeSize:])) == TransactionHasDatabase
	if !plain || r.Rmgr != xlog.RmgrTransaction || !r.Version.HasPayloads() {
		return 0, false
	}
	return Timestamp(le.Uint64(r.Main)), true
}

// clock keeps the text of the last second printed, since thousands of commits
// may share it.
type clock struct {
	second   int64
	location *time.Location
	date     []byte // to the second, with the point after it
	zone     string
}

func (c *clock) set(second int64, location *time.Location) {
	t := time.Unix(second+epoch, 0).UTC()
	if location != nil {
		t = t.In(location)
	}
	c.second, c.location = second, location
	c.zone, _ = t.Zone()
	c.date = strconv.AppendInt(c.date[:0], int64(t.Year()), 10) // The C library does not pad it.
	c.date = t.AppendFormat(c.date, "-01-02 15:04:05.")
}

// time appends a time as pg_waldump does. Before 2000 that is wrong: the second
// is rounded up, and the fraction has a minus sign.
func (w *textWriter) time(t Timestamp) *textWriter {
	second, fraction := int64(t/1e6), int32(t%1e6)
	c := &w.clock
	if second != c.second || w.location != c.location || c.date == nil {
		c.set(second, w.location)
	}
	l := append(w.b, c.date...)
	switch {
	case fraction >= 0:
		l = l.lastDigits(uint32(fraction), 6)
	case fraction > -1e5:
		l = l.str("-").lastDigits(uint32(-fraction), 5)
	default:
		l = l.str("-").u32(uint32(-fraction))
	}
	w.b = l.str(" ").str(c.zone)
	return w
}
