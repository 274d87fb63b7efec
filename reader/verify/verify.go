// Package verify answers what a restore from an archive would do.
//
// [Run] reads every record from the oldest segment to the newest commit, and checks what
// a recovering server would check. Unlike a server, it goes on past each fault, so that
// one run reports them all. It also checks the files themselves: their sizes, their
// checksums, their second copies, and the history files.
//
// For each base backup that has a .backup file in the archive, it then says whether a
// restore starts, whether it becomes consistent, where it ends, and which settings take
// it to the newest commit. A server finds its way by rules of its own, which can lead
// astray in an archive whose every record is sound. Take one in which a trial restore
// was promoted with archiving on:
//
//	000000010000000000000001.00000028.backup
//	000000010000000000000001
//	000000010000000000000002
//	000000010000000000000003     production's newest commit
//	00000002.history             "1  0/2000000  no recovery target specified"
//	000000020000000000000002     the trial restore's own WAL
//
// By default a server follows timeline 2, and opens without the newest commit. The
// report has that as a problem, and recovery_target_timeline = current as the cure.
//
// Each file is read once, into a digest of what a server would meet in it. The
// recoveries, of any number of backups and towards any timelines, run on the digests.
//
// The [Report] tells a [Problem], which a sound archive cannot have, from a [Note],
// which it can: the torn last record of a server that crashed is only a note.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Options say what [Run] reads, and with what resources. The zero value reads all.
type Options struct {
	// Range is the WAL to check. Only the backups that lie within it are judged.
	Range      reader.Range
	Workers    int            // as in reader.ScanOptions
	OnProgress func(xlog.LSN) // if set, it is told now and then how far the reading has come

	// Backup, if set, checks only what one base backup needs: the WAL from its start on.
	// It is a label, the name of a .backup file, or [LatestBackup].
	Backup string
	// MaxAge, if positive, makes it a problem if Report.LastRecordTime is older.
	MaxAge time.Duration
	// ParseTime, if set, reads a time of a .backup file, such as "2026-10-01 14:03:27 CEST".
	// Where it fails or is not set, the zone's offset is worked out from the WAL.
	ParseTime func(string) (time.Time, error)
}

// LatestBackup is the value of Options.Backup for the backup that ended last.
const LatestBackup = "latest"

// Run verifies an archive, which must have been opened with reader.Options.Audit. If it
// was opened for one timeline, recoveries are taken to have that as their target.
//
// Faults in the WAL are in the report. The error is for anything else, such as a
// context that was cancelled, or a failure of remote storage.
func Run(ctx context.Context, a *reader.Archive, o Options) (*Report, error) {
	report, err := examine(ctx, a, o)
	// Any step may have taken a file that did not arrive for one that a server cannot use.
	if err = cmp.Or(a.Err(), err); err != nil {
		return nil, err
	}
	return report, nil
}

func examine(ctx context.Context, a *reader.Archive, o Options) (*Report, error) {
	histories := a.HistoryFiles()
	s := newSurvey(ctx, a, o, histories)
	backups := s.readBackupFiles(histories, o.ParseTime)
	judged := s.withinScope(backups)

	view, err := s.viewToNewest()
	if err == nil && o.Backup != "" {
		judged, view, err = s.narrowTo(o.Backup, judged, view)
	}
	if err != nil {
		return nil, err
	}
	report, err := s.checkPath(view, o.OnProgress)
	if err == nil && s.allBranches && !s.leadsTo(report.Timeline, s.newest()) {
		// A clock was set back, so that the newest commit is not a timeline's last.
		report, view, err = s.checkPathTo(s.timelineOfNewest(), o.OnProgress)
	}
	if err != nil {
		return nil, err
	}

	j := &judge{survey: s, report: report, goal: s.newest(), asked: a.Target()}
	report.BackupsLeftOut = len(backups) - len(judged)
	report.NewestCommit = Commit{j.goal.lsn, timeOf(j.goal.time), j.goal.timeline}
	j.excuseRetention(view, backups)
	if s.format.Version.HasPayloads() {
		if err := j.judgeBackups(judged); err != nil {
			return nil, err
		}
	}
	if o.MaxAge > 0 {
		j.judgeAge(view, o.MaxAge)
	}
	report.RestorePoints, report.MoreRestorePoints = s.lastRestorePoints()
	slices.SortStableFunc(report.Notes, func(x, y Note) int { return cmp.Compare(x.LSN, y.LSN) })
	return report, nil
}

// withinScope returns the backups that can be judged by the WAL that was asked for.
func (s *survey) withinScope(backups []*backupFile) []*backupFile {
	asked := s.archive.Target()
	return slices.DeleteFunc(slices.Clone(backups), func(b *backupFile) bool {
		inRange := b.start >= s.bounds.Start && max(b.start, b.stop) <= s.limit()
		onTimeline := asked == 0 || s.timelines.lineage(asked).At(max(b.start, b.checkpoint)) == b.timeline
		// As with pg_waldump's --path, the ancestors' segments may not even have been listed.
		listed := asked == 0 || b.timeline == asked || s.files.written[b.timeline]
		return !inRange || !onTimeline || !listed || !s.format.Version.HasPayloads()
	})
}

// viewToNewest returns the archive with the route whose records are to be checked: the
// one to the newest commit, even if another timeline is higher.
func (s *survey) viewToNewest() (*reader.Archive, error) {
	if s.archive.Target() != 0 || !s.format.Version.HasPayloads() {
		return s.archive, nil
	}
	switch diverged, err := s.peekAtBranches(); {
	case err != nil:
		return nil, err
	case diverged:
		return s.archive.Toward(s.timelineOfNewest())
	}
	// If the archive could not follow its highest history file, the audit would say so.
	// But whether that file misleads a server is for the recoveries to tell.
	if tli := targetOf(s.archive); slices.Max(append(s.timelines.withFiles(), 1)) > tli {
		return s.archive.Toward(tli)
	}
	return s.archive, nil
}

// targetOf returns the timeline that a view's route leads to.
func targetOf(view *reader.Archive) xlog.Timeline {
	branches, _ := view.History()
	return branches[len(branches)-1].Timeline
}

func (s *survey) checkPathTo(tli xlog.Timeline, onProgress func(xlog.LSN)) (*Report, *reader.Archive, error) {
	view, err := s.archive.Toward(tli)
	if err != nil {
		return nil, nil, err
	}
	report, err := s.checkPath(view, onProgress)
	return report, view, err
}

// narrowTo limits the survey to what one backup needs. It returns what is left of the
// backups, and a view whose route has that one.
func (s *survey) narrowTo(name string, backups []*backupFile, view *reader.Archive) ([]*backupFile, *reader.Archive, error) {
	if !s.format.Version.HasPayloads() {
		return nil, nil, fmt.Errorf("the base backups of PostgreSQL %v cannot be judged", s.format.Version)
	}
	b, err := pickBackup(backups, name)
	if err != nil {
		return nil, nil, err
	}
	if b.invalid != nil {
		return nil, nil, fmt.Errorf("%s: %w", b.path, b.invalid)
	}
	b.chosen = true
	if s.timelines.lineage(targetOf(view)).At(b.checkpoint) != b.timeline {
		if own, err := s.archive.Toward(b.timeline); err == nil {
			view = own
		}
	}
	start, _ := view.Bounds()
	s.bounds.Start = max(b.start, start)
	// A file that cannot be read may be that of a later backup, so it is still reported.
	return slices.DeleteFunc(backups, func(other *backupFile) bool {
		return other != b && (other.invalid == nil || other.start < b.start)
	}), view, nil
}

// judgeAge goes by the times in the records. Those of the files would be renewed by a copy.
func (j *judge) judgeAge(view *reader.Archive, limit time.Duration) {
	r := j.report
	segment, _ := view.SegmentAt(r.End - 1)
	switch age := time.Since(r.LastRecordTime); {
	case r.LastRecordTime.IsZero():
		j.addProblem(ProblemAge, r.End, segment.Path, "no record that was read has a time, so the age of the WAL is not known")
	case age > limit:
		j.addProblem(ProblemAge, r.End, segment.Path, fmt.Sprintf("the newest WAL is %v old, and the limit is %v", age.Round(time.Second), limit))
	}
}
