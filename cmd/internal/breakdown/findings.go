package breakdown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
)

// This file words the causes of WAL that the records show. docs/stats.md lists the thresholds.

// finding is a sentence, and the bytes that rank it.
type finding struct {
	bytes float64
	text  string
}

// inquiry looks for the causes in one period. If there is an earlier one, only what has
// grown since is a cause.
type inquiry struct {
	now, earlier *period // earlier is empty, not nil, if there is none
	compares     bool
	stretch      float64
	found        []finding
}

const (
	leastBytes = 64 << 10 // of any finding
	leastShare = 0.1      // of the period's WAL, for most findings
)

// conclude gives a report its findings, and what else is known of its periods.
func (r *Report) conclude(now, earlier *period, oneTransaction bool) {
	r.UnusedBytes, r.Findings = new(now.unused), []string{}
	q := &inquiry{now: now, earlier: new(period), stretch: 1}
	if earlier != nil {
		r.Period, r.Against, r.stretch = now.describe(), earlier.describe(), now.stretch(earlier)
		if earlier.first == 0 {
			return // everything would seem to have grown
		}
		q.earlier, q.compares, q.stretch = earlier, true, r.stretch
	}
	largerFirst := func(a, b finding) int { return cmp.Compare(b.bytes, a.bytes) }
	q.lostHOT() // first, since more index entries also mean more page images
	tables := len(q.found)
	r.findingNamesTable = tables > 0
	slices.SortStableFunc(q.found, largerFirst)
	q.checkpoints()
	q.hints()
	q.switches()
	slices.SortStableFunc(q.found[tables:], largerFirst)
	if !oneTransaction {
		q.hugeTransaction() // last, since its bytes may be those of any other finding
	}
	for _, f := range q.found {
		r.Findings = append(r.Findings, f.text)
	}
}

func (q *inquiry) growth(now, earlier int64) float64 {
	return float64(now) - q.stretch*float64(earlier)
}

// matters returns the growth of some bytes, and whether that is enough for a finding.
func (q *inquiry) matters(now, earlier int64) (grown float64, enough bool) {
	grown = q.growth(now, earlier)
	return grown, grown >= max(leastBytes, leastShare*float64(q.now.total.TotalBytes), float64(now)/2)
}

func (q *inquiry) add(bytes float64, format string, args ...any) {
	q.found = append(q.found, finding{bytes, fmt.Sprintf(format, args...)})
}

// versus words an amount of the period, and that of the earlier one if there is one.
func (q *inquiry) versus(now, earlier render.Cell) string {
	switch {
	case !q.compares:
		return now.String()
	case q.stretch == 1:
		return fmt.Sprintf("%v against %v", now, earlier)
	}
	return fmt.Sprintf("%v in %v against %v in %v", now, lengthOf(q.now.seconds()), earlier, lengthOf(q.earlier.seconds()))
}

func (q *inquiry) bytes(now, earlier int64) string {
	return q.versus(render.Bytes(now), render.Bytes(earlier))
}

func lengthOf(seconds float64) render.Cell {
	return render.Duration(time.Duration(seconds * float64(time.Second)))
}

func (q *inquiry) checkpoints() {
	const least, warning = 3, 30 * time.Second // the default of checkpoint_warning
	now, earlier := q.now, q.earlier
	images := func(p *period) int64 { return p.total.FPIBytes - p.ownImages }
	grown, enough := q.matters(images(now), images(earlier))
	if !enough {
		return
	}
	const advice = "Look at max_wal_size and checkpoint_timeout, and at anything that runs CHECKPOINT."
	elapsed := now.lastCheckpoint.Time().Sub(now.firstCheckpoint.Time())
	switch {
	case q.compares && now.checkpoints > min(earlier.checkpoints, least-1) && float64(now.checkpoints) >= 2*q.stretch*float64(earlier.checkpoints):
		q.add(grown, "Checkpoints were more frequent, %s, and the page images that follow a checkpoint took %s. %s",
			q.versus(render.Count(now.checkpoints), render.Count(earlier.checkpoints)), q.bytes(images(now), images(earlier)), advice)
	case !q.compares && now.checkpoints >= least && elapsed < warning*time.Duration(now.checkpoints-1):
		q.add(grown, "%d checkpoints began within %v, and the page images that follow a checkpoint took %v. %s",
			now.checkpoints, render.Duration(elapsed+time.Second), render.Bytes(images(now)), advice)
	}
}

func (q *inquiry) hints() {
	if grown, enough := q.matters(q.now.hintBytes, q.earlier.hintBytes); enough {
		q.add(grown, "Page images for hint bits (FPI_FOR_HINT) took %s. A server logs them only with data checksums or wal_log_hints, "+
			"and wal_compression makes them smaller.", q.bytes(q.now.hintBytes, q.earlier.hintBytes))
	}
}

func (q *inquiry) switches() {
	const least = 3 // a base backup alone makes two
	now, earlier := q.now, q.earlier
	if grown, enough := q.matters(now.unused, earlier.unused); enough && now.switches >= least {
		q.add(grown, "%d forced segment switches left the ends of their files unused: %s. Look at archive_timeout, and at anything that calls pg_switch_wal.",
			now.switches, q.bytes(now.unused, earlier.unused))
	}
}

func (q *inquiry) hugeTransaction() {
	const least, share = 1 << 20, 0.25
	now, earlier := q.now.transactions.largest(), q.earlier.transactions.largest()
	if now.bytes < least || float64(now.bytes) < share*float64(q.now.total.TotalBytes) || now.bytes < 2*earlier.bytes {
		return
	}
	q.add(0, "One transaction, %d, wrote %v, which is %v of the WAL. Give -x %[1]d --by table to see what it changed.",
		now.xid, render.Bytes(now.bytes), render.Share(now.bytes, q.now.total.TotalBytes))
}

// leastUpdates is how many it takes to speak of a share of HOT updates.
const leastUpdates = 50

func (q *inquiry) lostHOT() {
	earlier := map[rowID]*Row{}
	for i := range q.earlier.tables {
		earlier[q.earlier.tables[i].id] = &q.earlier.tables[i]
	}
	for i := range q.now.tables {
		if w := &q.now.tables[i]; w.Changes != nil && w.Updates >= leastUpdates && !q.hotFell(w, earlier[w.id]) {
			q.hotEnded(w)
		}
	}
}

// hotFell reports whether the share of a table's updates that are HOT has halved.
func (q *inquiry) hotFell(now, earlier *Row) bool {
	if earlier == nil || earlier.Changes == nil || earlier.Updates < leastUpdates {
		return false
	}
	share := func(w *Row) float64 { return float64(w.HOTUpdates) / float64(w.Updates) }
	if share(earlier) < leastShare || share(now) > share(earlier)/2 || now.TotalBytes < leastBytes {
		return false
	}
	q.add(max(q.growth(now.TotalBytes, earlier.TotalBytes), q.growth(now.indexBytes(), earlier.indexBytes())),
		"%s lost its HOT updates: %v of its %s were HOT, against %v before, and it wrote %s. %s",
		now.label(), render.Share(now.HOTUpdates, now.Updates), render.Plural(now.Updates, "update"), render.Share(earlier.HOTUpdates, earlier.Updates),
		q.bytes(now.TotalBytes, earlier.TotalBytes), blame(now, func(index newIndex) bool { return index.created > q.earlier.first }))
	return true
}

// hotEnded looks for a table whose updates were often HOT, and then never again, with
// an index made in between.
func (q *inquiry) hotEnded(w *Row) {
	before := w.Updates - w.sinceHOT
	isLater := func(index newIndex) bool { return index.created > w.lastHOT }
	wasHOT := before >= leastUpdates && float64(w.HOTUpdates) >= leastShare*float64(before)
	if !wasHOT || w.sinceHOT < leastUpdates || w.TotalBytes < leastBytes || !slices.ContainsFunc(w.newIndexes, isLater) {
		return
	}
	q.add(float64(w.TotalBytes), "%s lost its HOT updates: %v of its %s up to %v were HOT, and none of the %v since. It wrote %v. %s",
		w.label(), render.Share(w.HOTUpdates, before), render.Plural(before, "update"), w.lastHOT, render.Count(w.sinceHOT), render.Bytes(w.TotalBytes), blame(w, isLater))
}

// blame says where to look for the reason why a table's updates are not HOT.
func blame(w *Row, isSuspect func(newIndex) bool) string {
	var made []string
	for _, index := range w.newIndexes {
		if isSuspect(index) {
			made = append(made, fmt.Sprintf("%s, which was made at %v and wrote %v", index.name, index.created, render.Bytes(index.bytes)))
		}
	}
	if made == nil {
		return "This WAL shows no new index on it: look for one on an updated column, and at its fillfactor."
	}
	return "Look at the index " + strings.Join(made, ", and at ") + "."
}
