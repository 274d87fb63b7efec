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
	}
	for _, p := range r.Problems {
		out.Problems = append(out.Problems, problem{p.Kind, p.LSN, orNull(p.Resume), p.File, p.Message, append([]xlog.XID{}, p.XIDs...)})
	}
	for _, n := range r.Notes {
		out.Notes = append(out.Notes, note{n.Kind, n.LSN, n.File, n.Message})
	}
	return out
}

func orNull(at xlog.LSN) *xlog.LSN {
	if at == 0 {
		return nil
	}
	return &at
}
