package verify

import (
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Report is the result of [Run]. A position or a time that does not exist is zero.
type Report struct {
	Format   xlog.Format
	Timeline xlog.Timeline // the one whose history was followed

	// These describe all the good records, including those after a problem.
	Records    int64
	Start, End xlog.LSN

	// RestorableTo is the end of the last record that a server would replay if it
	// began at Start, and RestorableToTime is the time of the last commit up to there.
	RestorableTo     xlog.LSN
	RestorableToTime time.Time
	Via              []xlog.Timeline // the timelines from Start to RestorableTo

	// SoundFrom is where the WAL resumes after the last lost record, if it is sound
	// from there to End. A base backup that started there or later can use that WAL.
	SoundFrom xlog.LSN

	Problems []Problem // in order of position, as are the notes
	Notes    []Note
}

// OK reports whether there are no problems.
func (r *Report) OK() bool { return len(r.Problems) == 0 }

// Problem is a fault in the archive.
type Problem struct {
	Kind reader.FindingKind
	// The records from LSN up to Resume are lost. Resume is zero if none is lost, or
	// if no valid record follows.
	LSN, Resume xlog.LSN
	File        string
	Message     string
	// XIDs are the transactions that may have records among those lost: the first
	// 1,000 at most.
	XIDs []xlog.XID

	stopsAt xlog.LSN // a recovery ends with the last record that is over by here; zero if it goes on
	loss    *loss    // nil if no record is lost
}

// Note is something worth knowing that a sound archive may have.
type Note struct {
	Kind    reader.FindingKind // one that is no fault, or NoteWALLevelMinimal
	LSN     xlog.LSN
	File    string
	Message string
}

// NoteWALLevelMinimal is the kind of a note that wal_level was set to minimal. The WAL
// is sound, but archive recovery from an earlier base backup ends there.
const NoteWALLevelMinimal reader.FindingKind = "wal_level_minimal"
