package names

import (
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// SharedUntil is for [catalog.Catalog.CompareTimelines]. It returns where a timeline's
// history parts from the archive's route.
func SharedUntil(a *reader.Archive, tli xlog.Timeline) xlog.LSN {
	ours, _ := a.History()
	theirs := ours[:slices.IndexFunc(ours, func(b reader.Branch) bool { return b.Timeline == tli })+1]
	if len(theirs) == 0 {
		other, err := a.Toward(tli)
		if err != nil {
			return 0
		}
		var certain bool
		if theirs, certain = other.History(); !certain {
			return 0
		}
	}
	shared := 0
	for shared < min(len(ours), len(theirs)) && ours[shared] == theirs[shared] {
		shared++
	}
	fork := ^xlog.LSN(0)
	for _, history := range [][]reader.Branch{ours, theirs} {
		if shared < len(history) {
			fork = min(fork, history[shared].Start)
		}
	}
	return fork
}
