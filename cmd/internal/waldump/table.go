package waldump

import (
	"fmt"

	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Table returns what --stats prints, or with byType what --stats=record prints.
// first is the first record read, whether or not it was counted.
func Table(v xlog.Version, first xlog.LSN, t *stats.Totals, byType bool) []byte {
	total := t.Total()
	var text []byte
	if v >= 15 {
		if total.Records == 0 {
			return nil
		}
		text = fmt.Appendf(text, "WAL statistics between %s and %s:\n", position(v, first), position(v, t.End()))
	}
	const heading = "%-27s %20s %8s %20s %8s %20s %8s %20s %8s\n"
	text = fmt.Appendf(text, heading, "Type", "N", "(%)", "Record size", "(%)", "FPI size", "(%)", "Combined size", "(%)")
	text = fmt.Appendf(text, heading, "----", "-", "---", "-----------", "---", "--------", "---", "-------------", "---")

	whole := columns(total)
	row := func(name string, s stats.Sum) {
		text = fmt.Appendf(text, "%-27s", name)
		for i, n := range columns(s) {
			text = fmt.Appendf(text, " %20d (%6.2f)", n, percent(n, whole[i]))
		}
		text = append(text, '\n')
	}
	if byType {
		for _, s := range t.Types() {
			name, _ := rmgr.Name(v, s.Rmgr, s.Info)
			row(s.Rmgr.String()+"/"+name, s.Sum)
		}
	} else {
		builtIn := xlog.RmgrLogicalMessage
		if v > xlog.NewestVersion {
			builtIn++ // XLOG2
		}
		for i := range 256 {
			id := xlog.RmgrID(i)
			if s := t.Rmgr(id); id <= builtIn || s.Records > 0 {
				row(id.String(), s)
			}
		}
	}

	const rule = "--------"
	share := func(n int64) string { return fmt.Sprintf("[%.2f%%]", percent(n, whole[3])) }
	text = fmt.Appendf(text, "%-27s %20s %8s %20s %8s %20s %8s %20s\n", "", rule, "", rule, "", rule, "", rule)
	return fmt.Appendf(text, "%-27s %20d %-9s%20d %-9s%20d %-9s%20d %-6s\n",
		"Total", whole[0], "", whole[1], share(whole[1]), whole[2], share(whole[2]), whole[3], "[100%]")
}

// position prints an LSN, which 19 and later pad everywhere.
func position(v xlog.Version, lsn xlog.LSN) string {
	if v >= 19 {
		return fmt.Sprintf("%X/%08X", uint32(lsn>>32), uint32(lsn))
	}
	return lsn.String()
}

func columns(s stats.Sum) [4]int64 {
	return [4]int64{s.Records, s.RecordBytes, s.ImageBytes, s.RecordBytes + s.ImageBytes}
}

func percent(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}
