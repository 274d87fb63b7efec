// Package pagereport describes a table's page: its history, and its items as
// pageinspect's heap_page_items gives them.
package pagereport

import (
	"encoding/hex"
	"fmt"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// maxSteps is how many of the last steps are shown. A busy page has millions.
const maxSteps = 1000

// History collects the steps of a page. The zero value is ready.
type History struct {
	steps   []step // a ring, once it is full
	total   int
	decoder rmgr.Decoder

	// Lost is the last step that made the page unknown, and LostAt is where. Skipped
	// counts the records since then.
	Lost    rows.Step
	LostAt  xlog.LSN
	Skipped int
}

type step struct {
	at          xlog.LSN
	xid         xlog.XID
	step        rows.Step
	op          rmgr.Op
	description []byte
}

// Add is for [rows.PageOptions.OnStep].
func (h *History) Add(at xlog.LSN, s rows.Step, r *xlog.Record) {
	switch s {
	case rows.Misfit, rows.Removed, rows.Gap:
		h.Lost, h.LostAt, h.Skipped = s, at, 0
	case rows.Skipped:
		h.Skipped++
	}
	if len(h.steps) < maxSteps {
		h.steps = append(h.steps, step{})
	}
	slot := &h.steps[h.total%maxSteps]
	h.total++
	if *slot = (step{at: at, step: s, description: slot.description[:0]}); r != nil && s != rows.Borrowed {
		slot.xid, slot.op = r.XID, rmgr.OpOf(r)
		if s != rows.Removed {
			slot.description, _ = h.decoder.AppendDescription(slot.description, r) // a malformed record has been reported
		}
	}
}

var effects = map[rows.Step]string{
	rows.Skipped: "not known", rows.Replayed: "replayed", rows.Imaged: "page image", rows.Initialized: "new page",
	rows.Borrowed: "from --pgdata", rows.Misfit: "does not fit", rows.Removed: "removed", rows.Gap: "gap in the WAL",
}

func (h *History) describe(d *render.Document) {
	d.Add(render.Heading("History"))
	if h.total > maxSteps {
		d.Say("These are the last %v of %v steps. walsift dump with --relation and --block lists every record.", render.Count(maxSteps), render.Count(h.total))
	}
	t := &render.Table{Columns: []render.Column{{Title: "LSN"}, {Title: "XID"}, {Title: "Record"}, {Title: "Effect"}, {Title: "Description", Minor: true}}}
	for i := h.total - len(h.steps); i < h.total; i++ {
		s := &h.steps[i%maxSteps]
		var xid, op render.Cell
		if s.xid != 0 {
			xid = render.ID(s.xid)
		}
		if s.op != 0 {
			op = render.Text(s.op.String())
		}
		t.Add(render.LSN(s.at), xid, op, render.Text(effects[s.step]), render.Text(string(s.description)))
	}
	d.Add(t)
}

// Report is a page in JSON.
type Report struct {
	File  xlog.Relation    `json:"relfilenode"`
	Block xlog.BlockNumber `json:"block"`
	LSN   xlog.LSN         `json:"lsn"`
	Items []Item           `json:"items"`
}

// Item is a row of heap_page_items.
type Item struct {
	Number uint16 `json:"lp"`
	Offset uint16 `json:"lp_off"`
	Flags  uint8  `json:"lp_flags"`
	Length uint16 `json:"lp_len"`
	*Tuple
}

// Tuple is the part of an Item that only a line pointer with a tuple has.
type Tuple struct {
	Xmin       xlog.XID `json:"t_xmin"`
	Xmax       xlog.XID `json:"t_xmax"`
	Field3     int32    `json:"t_field3"`
	CTID       string   `json:"t_ctid"`
	InfoMask2  uint16   `json:"t_infomask2"`
	InfoMask   uint16   `json:"t_infomask"`
	HeaderSize uint8    `json:"t_hoff"`
	Bits       string   `json:"t_bits,omitzero"`
	Data       string   `json:"t_data"`
}

func itemsOf(p *page.Page) []Item {
	items := []Item{}
	for n, lp := range p.LinePointers() {
		item := Item{Number: n, Offset: lp.Offset, Flags: uint8(lp.State), Length: lp.Length}
		if t, err := p.Tuple(lp); err == nil {
			item.Tuple = &Tuple{
				Xmin: t.Xmin, Xmax: t.Xmax, Field3: int32(t.CommandID), CTID: fmt.Sprintf("(%d,%d)", t.CTID.Block, t.CTID.Offset),
				InfoMask2: t.InfoMask2, InfoMask: t.InfoMask, HeaderSize: t.HeaderSize, Bits: nullBitmap(&t.HeapTuple),
				Data: `\x` + hex.EncodeToString(t.Columns()),
			}
		}
		items = append(items, item)
	}
	return items
}

func nullBitmap(t *rmgr.HeapTuple) string {
	var bits []byte
	for i := 0; t.InfoMask&rmgr.TupleHasNull != 0 && i < min((t.ColumnCount()+7)/8, len(t.Data))*8; i++ {
		bits = append(bits, '0'+t.Data[i/8]>>(i%8)&1)
	}
	return string(bits)
}

// Document describes a page as of the end of some WAL.
func Document(file xlog.Relation, block xlog.BlockNumber, p *page.Page, end xlog.LSN, h *History) *render.Document {
	header := p.Header()
	report := &Report{File: file, Block: block, LSN: header.LSN, Items: itemsOf(p)}
	d := &render.Document{JSON: report}
	d.Say("Block %d of %v, as of %v. Its LSN is %v, and it has %s and %v bytes free.",
		block, file, end, header.LSN, render.Plural(len(report.Items), "line pointer"), render.Count(header.Upper-header.Lower))
	h.describe(d)
	if len(report.Items) == 0 {
		return d
	}
	t := &render.Table{}
	for _, title := range []string{"lp", "state", "lp_off", "lp_len", "t_xmin", "t_xmax", "t_ctid", "t_infomask2", "t_infomask"} {
		t.Columns = append(t.Columns, render.Column{Title: title})
	}
	for _, item := range report.Items {
		row := []render.Cell{render.ID(item.Number), render.Text(page.State(item.Flags).String()), render.ID(item.Offset), render.ID(item.Length)}
		if item.Tuple != nil {
			row = append(row, render.ID(item.Xmin), render.ID(item.Xmax), render.Text(item.CTID),
				render.Text(fmt.Sprintf("0x%04X", item.InfoMask2)), render.Text(fmt.Sprintf("0x%04X", item.InfoMask)))
		}
		t.Add(row...)
	}
	d.Add(render.Heading("Items"), t)
	return d
}
