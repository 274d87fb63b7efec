package breakdown

import (
	"strconv"

	"github.com/walsift/walsift/stats"
)

func byXID(t *stats.Transactions) *Report {
	rows, other := t.Rows()
	r := &Report{by: XID, Rows: make([]Row, 0, len(rows)+2), UnplacedBytes: t.Unplaced().Bytes()}
	for _, s := range rows {
		r.Rows = append(r.Rows, Row{
			Key: strconv.FormatUint(uint64(s.XID), 10), Amount: amountOf(s.Sum),
			Outcome: s.Outcome.String(), FirstLSN: s.First, LastLSN: s.Last,
		})
	}
	r.add(noTransactionKey, t.NoTransaction())
	r.add(otherKey, other)
	return r
}
