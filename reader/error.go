package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/walsift/walsift/xlog"
)

// Cause says why reading stopped.
type Cause uint8

// The first three causes are ways for WAL to end: nothing valid follows them.
const (
	EndOfWAL   Cause = iota + 1 // nothing was written after the last record
	Recycled                    // the last record is followed by the old pages of a recycled segment
	TornTail                    // the last record is incomplete or invalid, as after a crash
	Damage                      // a bad record, a bad page, a short file or a break left by pg_resetwal, with valid WAL after it
	Gap                         // a segment is missing, or was removed while being read
	Foreign                     // a segment is from another cluster or major version, or a record from a fork of PostgreSQL
	Unreadable                  // a file cannot be opened, read or decompressed
)

var causeNames = [...]string{
	0:          "unknown",
	EndOfWAL:   "end_of_wal",
	Recycled:   string(FindingRecycled),
	TornTail:   string(FindingTornTail),
	Damage:     string(FindingDamage),
	Gap:        string(FindingGap),
	Foreign:    string(FindingForeign),
	Unreadable: string(FindingUnreadable),
}

// String returns "end_of_wal", or the word of the matching [FindingKind], such as
// "torn_tail". The zero Cause, which ScanOptions.OnWait may see, is "unknown".
func (c Cause) String() string {
	if int(c) >= len(causeNames) {
		return fmt.Sprintf("Cause(%d)", uint8(c))
	}
	return causeNames[c]
}

// Error says where and why reading stopped.
type Error struct {
	Cause   Cause
	LSN     xlog.LSN // where the record that could not be read starts, or would start
	Last    xlog.LSN // where the last good record starts; zero if there was none
	LastEnd xlog.LSN // where that record ends
	Resume  xlog.LSN // where the next valid record starts; zero if there is none
	File    string   // the file with the fault, or the name of the missing segment

	// Err is the fault itself: a [*xlog.FormatError], a [*MissingError] or an
	// error of the file system or a decompressor.
	Err error

	file    fileState
	partial bool // the file's name has .partial in it
	removed bool // the file was listed, and then removed or renamed
	failed  bool // Err is a failure of remote storage
	// foreignErr is the check that shows the file to be another cluster's. Under
	// Options.OnOtherCluster that check is waived, and Err is a later one that failed.
	foreignErr error

	afterReset  bool // Resume is the checkpoint that pg_resetwal wrote
	endsCleanly bool // with afterReset: the WAL before it ends as sound WAL does

	// These are set if the record is intact, and a fork of PostgreSQL wrote it.
	forkOf   xlog.Version
	forkRmgr xlog.RmgrID
}

// fileState is what is wrong with a file as a whole, if anything.
type fileState uint8

const (
	ordinaryFile fileState = iota
	emptyFile
	zeroFile
	recycledFile
	wrongFile
)

var fileStates = [...]string{
	emptyFile:    "the file is empty",
	zeroFile:     "the file is all zeros",
	recycledFile: "the file is recycled",
	wrongFile:    "the file is not this segment",
}

// AtEnd reports whether this is the end of the WAL rather than a fault in it. It is
// false for the zero Cause, which may yet turn out to be damage.
func (e *Error) AtEnd() bool { return e.Cause >= EndOfWAL && e.Cause <= TornTail }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	end := cmp.Or(e.LastEnd, e.LSN)
	var text string
	var missing *MissingError
	absent := errors.As(e.Err, &missing) && !missing.Short
	switch {
	case e.failed:
		return e.Err.Error()
	case e.Cause == EndOfWAL && absent && e.LastEnd == 0:
		return fmt.Sprintf("the input ends at %v, and no record starts in what was read of it", missing.LSN)
	case e.Cause == EndOfWAL && absent:
		return fmt.Sprintf("WAL ends at %v, with the last segment", end)
	case e.Cause == EndOfWAL && e.file == ordinaryFile:
		text = fmt.Sprintf("WAL ends at %v", end)
	case e.Cause == EndOfWAL || e.Cause == Recycled:
		text = fmt.Sprintf("WAL ends at %v: %s", end, e.fault())
	case e.Cause == TornTail && absent:
		return fmt.Sprintf("WAL ends at %v: the record at %v is incomplete without segment %s", end, e.LSN, e.File)
	case e.Cause == TornTail:
		text = fmt.Sprintf("WAL ends at %v with a torn tail: %s", end, e.fault())
	case e.endsCleanly:
		text = fmt.Sprintf("the WAL breaks off at %v", e.LSN)
	case e.Cause == Damage:
		text = fmt.Sprintf("damaged WAL at %v: %s", e.LSN, e.fault())
	case e.removed:
		text = fmt.Sprintf("cannot read on at %v: the segment was removed while being read, as when a checkpoint recycles it", e.LSN)
	case e.Cause == Gap:
		text = fmt.Sprintf("gap in the WAL at %v: the segment is missing", e.LSN)
	case e.forkOf != 0:
		text = fmt.Sprintf("this is the WAL of a fork of PostgreSQL: the record at %v is intact, but PostgreSQL %v has no resource manager %d",
			e.LSN, e.forkOf, e.forkRmgr)
	case e.foreignErr != nil:
		text = fmt.Sprintf("cannot read on at %v: %v", e.LSN, e.foreignErr)
	default:
		text = fmt.Sprintf("cannot read on at %v: %s", e.LSN, e.fault())
	}
	if e.Resume != 0 {
		text += fmt.Sprintf("; valid WAL resumes at %v", e.Resume)
	}
	if e.forkOf != 0 && e.Resume != 0 {
		text += ", and reading on from there leaves out all such records"
	}
	if e.afterReset {
		text += ", where pg_resetwal began it anew, so no recovery from an earlier backup gets there"
	}
	return e.File + ": " + text
}

// fault returns the text of Err, after what is known of the file as a whole.
func (e *Error) fault() string {
	switch e.file {
	case ordinaryFile:
		var inFile *fs.PathError
		if errors.As(e.Err, &inFile) && inFile.Path == e.File {
			return inFile.Err.Error() // the message names the file already
		}
		return e.Err.Error()
	case emptyFile, zeroFile:
		return fileStates[e.file]
	default:
		return fmt.Sprintf("%s (%v)", fileStates[e.file], e.Err)
	}
}

// MissingError reports that no file has the WAL at an LSN.
type MissingError struct {
	LSN   xlog.LSN // the first byte that is missing
	Short bool     // the segment's file is there, but ends too soon
}

func (e *MissingError) Error() string {
	if e.Short {
		return fmt.Sprintf("the file is cut short at %v", e.LSN)
	}
	return "the segment is missing"
}
