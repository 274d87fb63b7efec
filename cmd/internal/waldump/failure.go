package waldump

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Failure is an error in pg_waldump's words.
type Failure struct {
	Version xlog.Version
	Message string
	Detail  string
	Misuse  bool // a fault in the command line
}

func (e *Failure) Error() string { return e.Message }

// Lines returns what pg_waldump writes to standard error.
func (e *Failure) Lines() []string {
	level, hint := "error", `pg_waldump: hint: Try "pg_waldump --help" for more information.`
	if e.Version < 15 {
		hint = strings.TrimPrefix(hint, "pg_waldump: hint: ")
		if !e.Misuse {
			level = "fatal"
		}
	}
	lines := []string{"pg_waldump: " + level + ": " + e.Message}
	if e.Detail != "" {
		lines = append(lines, "pg_waldump: detail: "+e.Detail)
	}
	if e.Misuse {
		lines = append(lines, hint)
	}
	return lines
}

func (t *Target) fail(format string, args ...any) *Failure {
	return &Failure{Version: t.Format.Version, Message: fmt.Sprintf(format, args...)}
}

func (t *Target) misuse(format string, args ...any) *Failure {
	e := t.fail(format, args...)
	e.Misuse = true
	return e
}

// reason words a system error as the C library does.
func reason(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

// lsn prints a position as the WAL's major does.
func (t *Target) lsn(at xlog.LSN) string { return position(t.Format.Version, at) }

// NoRecord is what pg_waldump says if its range holds no record.
func (t *Target) NoRecord() *Failure {
	return t.fail("could not find a valid record after %s", t.lsn(t.Start))
}

// faultBeforeFirst is for a fault before the first record. Through 18 pg_waldump does not
// say what it was.
func (t *Target) faultBeforeFirst(e *xlog.FormatError, last xlog.LSN) *Failure {
	failure := t.NoRecord()
	if t.Format.Version >= 19 {
		failure.Message += ": " + t.fault(e, last)
	}
	return failure
}

func (t *Target) missing(name string) *Failure {
	if t.tar != nil {
		return t.fail(`could not find WAL "%s" in archive "%s"`, name, filepath.Base(t.Dir))
	}
	return t.fail(`could not find file "%s": No such file or directory`, name)
}

func (t *Target) short(name string) *Failure {
	info, err := os.Stat(filepath.Join(t.Dir, name))
	if err != nil {
		return t.missing(name)
	}
	segment, _ := xlog.ParseSegmentName(name)
	at := t.Format.StartOf(segment) + xlog.LSN(info.Size())
	end := t.Format.PageStart(at) + xlog.LSN(t.Format.PageSize)
	if t.End > at {
		end = min(end, t.End)
	}
	if t.Format.Version >= 17 {
		name = `"` + name + `"`
	}
	return t.fail("could not read from file %s, offset %d: read 0 of %d", name, info.Size(), int64(end-at))
}

// Word puts the reason why reading stopped into pg_waldump's words. anyRead says
// whether a record had been read by then.
func (t *Target) Word(stop *reader.Error, anyRead bool) *Failure {
	name := filepath.Base(stop.File)
	if bad, ok := errors.AsType[*xlog.FormatError](stop.Err); ok {
		if !anyRead {
			return t.faultBeforeFirst(bad, stop.Last)
		}
		// Up to 14, a record with a good CRC counts as read before its parts are.
		last := stop.Last
		if t.Format.Version < 15 && bad.Kind >= xlog.BadBlockID {
			last = bad.LSN
		}
		return t.fail("error in WAL record at %s: %s", t.lsn(last), t.fault(bad, last))
	}
	missing, ok := errors.AsType[*reader.MissingError](stop.Err)
	switch {
	case ok && missing.Short && t.tar != nil:
		return t.shortMember(missing.LSN)
	case ok && missing.Short:
		return t.short(name)
	case ok || errors.Is(stop.Err, os.ErrNotExist):
		return t.missing(name)
	}
	return t.fail(`could not open file "%s": %s`, name, reason(stop.Err))
}

func (t *Target) fault(e *xlog.FormatError, last xlog.LSN) string {
	switch {
	case e.OnPage():
		return t.pageFault(e)
	case e.Kind < xlog.BadBlockID:
		return t.recordFault(e)
	}
	return fmt.Sprintf("%s at %s", t.contentsFault(e), t.lsn(last))
}

func (t *Target) pageFault(e *xlog.FormatError) string {
	name, offset := t.Format.SegmentName(t.Timeline, e.LSN), int64(e.LSN-t.Format.SegmentStart(e.LSN))
	where := fmt.Sprintf("in WAL segment %v, LSN %s, offset %d", name, t.lsn(e.LSN), offset)
	if t.Format.Version < 16 {
		where = fmt.Sprintf("in log segment %v, offset %d", name, offset)
	}
	switch e.Kind {
	case xlog.BadMagic:
		return fmt.Sprintf("invalid magic number %04X %s", e.Got, where)
	case xlog.BadPageFlags:
		return fmt.Sprintf("invalid info bits %04X %s", e.Got, where)
	case xlog.BadSegmentSize:
		return "WAL file is from different database system: incorrect segment size in page header"
	case xlog.BadPageSize:
		return "WAL file is from different database system: incorrect XLOG_BLCKSZ in page header"
	case xlog.BadPageAddress:
		return fmt.Sprintf("unexpected pageaddr %s %s", t.lsn(xlog.LSN(e.Got)), where)
	case xlog.BadTimeline:
		return fmt.Sprintf("out-of-sequence timeline ID %d (after %d) %s", e.Got, e.Want, where)
	default:
		return e.Error()
	}
}

func (t *Target) recordFault(e *xlog.FormatError) string {
	v, at := t.Format.Version, t.lsn(e.LSN)
	switch e.Kind {
	case xlog.BadLength:
		if v < 16 {
			return fmt.Sprintf("invalid record length at %s: wanted %d, got %d", at, e.Want, e.Got)
		}
		return fmt.Sprintf("invalid record length at %s: expected at least %d, got %d", at, e.Want, e.Got)
	case xlog.BadRmgr:
		return fmt.Sprintf("invalid resource manager ID %d at %s", e.Got, at)
	case xlog.BadPrev:
		return fmt.Sprintf("record with incorrect prev-link %s at %s", t.lsn(xlog.LSN(e.Got)), at)
	case xlog.BadChecksum:
		return fmt.Sprintf("incorrect resource manager data checksum in record at %s", at)
	case xlog.MissingContinuation:
		return fmt.Sprintf("there is no contrecord flag at %s", at)
	case xlog.BadContinuationLength:
		if v < 14 {
			return fmt.Sprintf("invalid contrecord length %d at %s", e.Got, at)
		}
		return fmt.Sprintf("invalid contrecord length %d (expected %d) at %s", e.Got, e.Want, at)
	case xlog.UnexpectedContinuation:
		return fmt.Sprintf("contrecord is requested by %s", at)
	default:
		return e.Error()
	}
}

func (t *Target) contentsFault(e *xlog.FormatError) string {
	switch e.Kind {
	case xlog.BadBlockID:
		return fmt.Sprintf("invalid block_id %d", e.Got)
	case xlog.BadBlockOrder:
		return fmt.Sprintf("out-of-order block_id %d", e.Got)
	case xlog.MissingBlockData:
		return "BKPBLOCK_HAS_DATA set, but no data included"
	case xlog.UnexpectedBlockData:
		return fmt.Sprintf("BKPBLOCK_HAS_DATA not set, but data length is %d", e.Got)
	case xlog.MissingRelation:
		return "BKPBLOCK_SAME_REL set but no previous rel"
	case xlog.BadImageHole:
		return fmt.Sprintf("BKPIMAGE_HAS_HOLE set, but hole offset %d length %d block image length %d", e.Got>>16, uint16(e.Got), e.Want)
	case xlog.UnexpectedImageHole:
		return fmt.Sprintf("BKPIMAGE_HAS_HOLE not set, but hole offset %d length %d", e.Got>>16, uint16(e.Got))
	case xlog.BadCompressedImage:
		if t.Format.Version < 15 {
			return fmt.Sprintf("BKPIMAGE_IS_COMPRESSED set, but block image length %d", e.Got)
		}
		return fmt.Sprintf("BKPIMAGE_COMPRESSED set, but block image length %d", e.Got)
	default:
		return "record with invalid length"
	}
}

// Skipped returns the notice for a start that is not a record's own, or "". Up
// to 16 it is part of standard output.
func Skipped(f xlog.Format, start, first xlog.LSN) (notice string, onStdout bool) {
	if first == start || start == f.SegmentStart(start) {
		return "", false
	}
	skipped := byteCount(int(uint32(first - start)))
	return fmt.Sprintf("first record is after %s, at %s, skipping over %s", position(f.Version, start), position(f.Version, first), skipped), f.Version < 17
}
