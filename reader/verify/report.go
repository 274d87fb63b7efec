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

	// LastRecordTime is the time of the last commit, abort, checkpoint or restore point.
	LastRecordTime time.Time
	// NewestCommit is the readable commit with the latest time, on any timeline and
	// beyond any damage, but not in a .partial file.
	NewestCommit Commit

	// Backups has a base backup for each .backup file, in order of StopTime. BackupsLeftOut
	// counts those that the options exclude, or that are of a major without payloads.
	Backups        []Backup
	BackupsLeftOut int
	// RecoveryTarget stops a restore of the newest backup right after the last commit that
	// it can get to. With no backup, it is for one that starts at Start.
	RecoveryTarget Settings

	RestorePoints     []RestorePoint // in order of time; the last 1,000 at most
	MoreRestorePoints bool           // there are earlier ones too

	// Problems has those of the files in order of position, and then what follows from
	// them for the backups.
	Problems []Problem
	Notes    []Note // in order of position

	// Abandoned lists, by timeline, the branches with commits that Timeline's history lacks. It
	// is empty if the archive was opened for one timeline, or with Options.Backup.
	Abandoned []AbandonedBranch
}

// OK reports whether there are no problems.
func (r *Report) OK() bool { return len(r.Problems) == 0 }

// Commit is the place and the time of a commit record.
type Commit struct {
	LSN      xlog.LSN
	Time     time.Time
	Timeline xlog.Timeline
}

// Backup is a base backup, and what a restore of it would do. That is a restore with an
// empty pg_wal, a restore_command that serves this archive, no recovery target, and no
// read-ahead (recovery_prefetch). Whether the backup's own files exist is not known.
type Backup struct {
	Label       string
	File        string // the .backup file
	Timeline    xlog.Timeline
	Start, Stop xlog.LSN
	StopTime    time.Time // zero if the file's time zone cannot be told

	Newest  bool // it is the one that must reach the newest commit
	Expired bool // it starts before the oldest segment, and has a note for that

	Outcome Outcome
	Cause   string // why the restore goes no further
	// These give the end of the last record that is replayed, the time of the last commit,
	// and the timeline by then. They are zero unless the restore becomes consistent.
	RestorableTo     xlog.LSN
	RestorableToTime time.Time
	EndsOnTimeline   xlog.Timeline

	// ReachesNewest says that the outcome is OK, and that the server then has the newest
	// commit. If it is false, Recovery has the settings that get there, or is nil.
	ReachesNewest bool
	Recovery      Settings
}

// Outcome is how a restore ends.
type Outcome string

// The outcomes.
const (
	OK           Outcome = "ok"             // the server opens
	DoesNotStart Outcome = "does_not_start" // it replays nothing
	Inconsistent Outcome = "inconsistent"   // it stops before the end of the backup, and cannot open
	Fails        Outcome = "fails"          // it becomes consistent, and then dies
)

// Settings are lines for postgresql.conf, by name. The values are not quoted.
type Settings map[string]string

// Problem is a fault in the archive.
type Problem struct {
	Kind reader.FindingKind // one that is a fault, or one of the Problem constants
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
	Kind    reader.FindingKind // one that is no fault, or one of the Note constants
	LSN     xlog.LSN
	File    string
	Message string
}

// NoteWALLevelMinimal is the kind of a note that wal_level was set to minimal. The WAL
// is sound, but archive recovery from an earlier base backup ends there.
const NoteWALLevelMinimal reader.FindingKind = "wal_level_minimal"

// NoteRetention is the kind of a note that a backup tool has expired something: the WAL
// between two backups, a history file, or the WAL of a backup whose .backup file is left.
const NoteRetention reader.FindingKind = "retention"

// The kinds of problem that are not about one file.
const (
	// ProblemBackup is a newest backup that does not reach the newest commit, or an older
	// one that cannot become consistent.
	ProblemBackup reader.FindingKind = "backup"
	// ProblemTimeline is a newest backup that reaches it only with recovery_target_timeline.
	ProblemTimeline reader.FindingKind = "timeline"
	// ProblemAge is WAL that is older than Options.MaxAge.
	ProblemAge reader.FindingKind = "age"
)
