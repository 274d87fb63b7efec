package verifyreport

import (
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/verify"
	"github.com/walsift/walsift/xlog"
)

// report is a verify.Report under the keys of the JSON. There a position or a time that
// does not exist is null, and an empty list is [].
type report struct {
	OK               bool            `json:"ok"`
	Records          int64           `json:"records"`
	Timeline         xlog.Timeline   `json:"timeline"`
	Start            *xlog.LSN       `json:"start_lsn"`
	End              *xlog.LSN       `json:"end_lsn"`
	RestorableTo     *xlog.LSN       `json:"restorable_to_lsn"`
	RestorableToTime render.Time     `json:"restorable_to_time"`
	Via              []xlog.Timeline `json:"restorable_via"`
	Problems         []problem       `json:"problems"`
	Notes            []note          `json:"notes"`

	LastRecordTime    render.Time     `json:"last_record_time"`
	NewestCommit      *commit         `json:"newest_commit"`
	Backups           []backup        `json:"backups"`
	BackupsLeftOut    int             `json:"backups_left_out"`
	RecoveryTarget    verify.Settings `json:"recovery_target"`
	RestorePoints     []restorePoint  `json:"restore_points"`
	MoreRestorePoints bool            `json:"more_restore_points"`

	Abandoned []abandonedBranch `json:"abandoned_branches"`
}

type commit struct {
	LSN      xlog.LSN      `json:"lsn"`
	Time     render.Time   `json:"time"`
	Timeline xlog.Timeline `json:"timeline"`
}

type restorePoint struct {
	Name     string        `json:"name"`
	LSN      xlog.LSN      `json:"lsn"`
	Time     render.Time   `json:"time"`
	Timeline xlog.Timeline `json:"timeline"`
}

type backup struct {
	Label            string          `json:"label"`
	File             string          `json:"file"`
	Timeline         xlog.Timeline   `json:"timeline"`
	Start            xlog.LSN        `json:"start_lsn"`
	Stop             xlog.LSN        `json:"stop_lsn"`
	StopTime         render.Time     `json:"stop_time"`
	Outcome          verify.Outcome  `json:"outcome"`
	Cause            string          `json:"cause"`
	RestorableTo     *xlog.LSN       `json:"restorable_to_lsn"`
	RestorableToTime render.Time     `json:"restorable_to_time"`
	EndsOnTimeline   *xlog.Timeline  `json:"ends_on_timeline"`
	ReachesNewest    bool            `json:"reaches_newest"`
	Recovery         verify.Settings `json:"recovery"`
}

type problem struct {
	Kind    reader.FindingKind `json:"kind"`
	LSN     xlog.LSN           `json:"lsn"`
	Resume  *xlog.LSN          `json:"resume_lsn"`
	File    string             `json:"file"`
	Message string             `json:"message"`
	XIDs    []xlog.XID         `json:"xids"`
}

type note struct {
	Kind    reader.FindingKind `json:"kind"`
	LSN     xlog.LSN           `json:"lsn"`
	File    string             `json:"file"`
	Message string             `json:"message"`
}

func jsonOf(r *verify.Report) *report {
	out := &report{
		OK: r.OK(), Records: r.Records, Timeline: r.Timeline, Start: orNull(r.Start), End: orNull(r.End),
		RestorableTo: orNull(r.RestorableTo), RestorableToTime: render.Time(r.RestorableToTime),
		Via: append([]xlog.Timeline{}, r.Via...), Problems: []problem{}, Notes: []note{},
		LastRecordTime: render.Time(r.LastRecordTime), Backups: []backup{}, BackupsLeftOut: r.BackupsLeftOut,
		RecoveryTarget: r.RecoveryTarget, RestorePoints: []restorePoint{}, MoreRestorePoints: r.MoreRestorePoints,
		Abandoned: abandonedOf(r),
	}
	if c := r.NewestCommit; c.LSN != 0 {
		out.NewestCommit = &commit{c.LSN, render.Time(c.Time), c.Timeline}
	}
	for _, b := range r.Backups {
		out.Backups = append(out.Backups, backup{
			Label: b.Label, File: b.File, Timeline: b.Timeline, Start: b.Start, Stop: b.Stop, StopTime: render.Time(b.StopTime),
			Outcome: b.Outcome, Cause: b.Cause, RestorableTo: orNull(b.RestorableTo), RestorableToTime: render.Time(b.RestorableToTime),
			EndsOnTimeline: orNull(b.EndsOnTimeline), ReachesNewest: b.ReachesNewest, Recovery: b.Recovery,
		})
	}
	for _, p := range r.RestorePoints {
		out.RestorePoints = append(out.RestorePoints, restorePoint{p.Name, p.LSN, render.Time(p.Time), p.Timeline})
	}
	for _, p := range r.Problems {
		out.Problems = append(out.Problems, problem{p.Kind, p.LSN, orNull(p.Resume), p.File, p.Message, append([]xlog.XID{}, p.XIDs...)})
	}
	for _, n := range r.Notes {
		out.Notes = append(out.Notes, note{n.Kind, n.LSN, n.File, n.Message})
	}
	return out
}

func orNull[T xlog.LSN | xlog.Timeline](v T) *T {
	if v == 0 {
		return nil
	}
	return &v
}
