package waldump

import (
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
)

// Counts is the reader.Batch of --stats and --quiet, which need no record decoded.
type Counts struct {
	stats.Totals
	tally xlog.Tally
}

// Tally returns where the scan counts ordinary records.
func (c *Counts) Tally() *xlog.Tally { return &c.tally }

// Reset empties the batch.
func (c *Counts) Reset() {
	c.Totals.Reset()
	c.tally = xlog.Tally{}
}

// AddTo adds the batch to the totals of the records before it.
func (c *Counts) AddTo(totals *stats.Totals) {
	totals.Append(&c.Totals)
	totals.AddTally(&c.tally)
}
