package breakdown

import (
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/stats"
)

// maxFilled is the longest series whose idle periods get rows too.
const maxFilled = 10_000

func byTime(t *stats.Timeseries) *Report {
	width, periods := t.Width(), t.Rows()
	r := &Report{by: Time, bucket: width, BucketSeconds: width.Seconds()}
	add := func(p stats.Period) {
		r.Rows = append(r.Rows, Row{
			Key: render.Time(p.Start).String(), Amount: amountOf(p.Sum), Checkpoints: p.Checkpoints, start: p.Start,
		})
	}
	fill := len(periods) > 0 && periods[len(periods)-1].Start.Sub(periods[0].Start)/width < maxFilled
	for i, p := range periods {
		if fill && i > 0 {
			for idle := periods[i-1].Start.Add(width); idle.Before(p.Start); idle = idle.Add(width) {
				add(stats.Period{Start: idle})
			}
		}
		add(p)
	}
	r.add(noTimeKey, t.NoTime())
	return r
}

// clockLayout returns the shortest layout that tells periods of a width apart.
func clockLayout(width time.Duration) string {
	switch {
	case width%time.Minute == 0:
		return "15:04"
	case width%time.Second == 0:
		return "15:04:05"
	case width%time.Millisecond == 0:
		return "15:04:05.000"
	}
	return "15:04:05.000000"
}
