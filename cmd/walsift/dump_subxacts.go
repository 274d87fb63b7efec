package main

import (
	"cmp"
	"slices"
	"sync"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// subxactWatch looks for a record that links a subtransaction to the transaction of
// --xid. Like pg_waldump, dump goes by each record's own xid, and leaves those out.
type subxactWatch struct {
	top xlog.XID

	mu      sync.Mutex
	decoder rmgr.Decoder
	at      xlog.LSN // the first such record, whichever worker met it
	subxact xlog.XID
}

// watchSubxacts has the scan show each record to the watch, even one that other
// filters leave out. It returns nil if there is nothing to watch for.
func (d *dump) watchSubxacts() *subxactWatch {
	filter := d.scan.Filter
	if filter.XID == nil || *filter.XID == 0 || d.inv.pgWaldump || d.c.Bool("quiet") {
		return nil
	}
	w := &subxactWatch{top: *filter.XID}
	d.scan.Filter = reader.Filter{Func: func(r *xlog.Record) bool {
		if r.TopXID == w.top || r.Rmgr == xlog.RmgrTransaction {
			w.see(r)
		}
		return filter.Match(r)
	}}
	return w
}

func (w *subxactWatch) see(r *xlog.Record) {
	op := rmgr.OpOf(r)
	if endsAnother := (op == rmgr.OpCommit || op == rmgr.OpAbort) && r.XID != w.top; endsAnother && r.TopXID != w.top {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	top, subxacts := w.links(r)
	if top == w.top && len(subxacts) > 0 && (w.at == 0 || r.LSN < w.at) {
		w.at, w.subxact = r.LSN, slices.MinFunc(subxacts, xlog.XID.Compare)
	}
}

func (w *subxactWatch) links(r *xlog.Record) (top xlog.XID, subxacts []xlog.XID) {
	if r.TopXID == w.top {
		return r.TopXID, []xlog.XID{r.XID}
	}
	payload, _ := w.decoder.Decode(r) // a malformed one links nothing
	switch p := payload.(type) {
	case *rmgr.TransactionEnd:
		return cmp.Or(p.PreparedXID, r.XID), p.Subxacts
	case *rmgr.Prepare:
		return p.XID, p.Subxacts
	case *rmgr.Assignment:
		return p.Top, p.Subxacts
	}
	return 0, nil
}

// noteSubxacts tells what the watch saw, but not in what workers read past the scan's end.
func (d *dump) noteSubxacts(w *subxactWatch, read reader.Summary) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.at != 0 && w.at <= read.Last {
		note(d.c, `transaction %d has subtransactions, such as %d, whose records --xid leaves out, as in pg_waldump; "walsift stats -x %[1]d" counts them too`,
			w.top, w.subxact)
	}
}
