package verifyreport

import (
	"fmt"
	"strings"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/verify"
	"github.com/walsift/walsift/xlog"
)

// AddRowsCommands ends the note of each abandoned branch with the command that shows what its
// commits changed. input is the part of a command line that names the archive, after a space.
func AddRowsCommands(r *verify.Report, input string) {
	for _, b := range r.Abandoned {
		command := fmt.Sprintf("walsift rows%s --timeline %d", input, b.Timeline)
		if int(b.Commits) == len(b.XIDs) {
			command += " --xid " + strings.ReplaceAll(strings.Trim(fmt.Sprint(b.XIDs), "[]"), " ", ",")
		}
		if !b.First.IsZero() {
			command += " --since " + b.First.UTC().Format("2006-01-02T15:04:05.000000Z")
		}
		for i, n := range r.Notes {
			if n.Kind == reader.FindingAbandonedBranch && n.File == b.File {
				r.Notes[i].Message += "; `" + command + "` shows the rows, and takes --pgdata or --schema for their columns"
				break
			}
		}
	}
}

type abandonedBranch struct {
	Timeline xlog.Timeline `json:"timeline"`
	Start    xlog.LSN      `json:"start_lsn"`
	Commits  int64         `json:"commits"`
	First    render.Time   `json:"first_commit_time"`
	Last     render.Time   `json:"last_commit_time"`
}

func abandonedOf(r *verify.Report) []abandonedBranch {
	branches := []abandonedBranch{}
	for _, b := range r.Abandoned {
		branches = append(branches, abandonedBranch{b.Timeline, b.Start, b.Commits, render.Time(b.First), render.Time(b.Last)})
	}
	return branches
}
