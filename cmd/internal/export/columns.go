package export

import (
	"strconv"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// framingColumns writes the columns that come from a record's framing, as JSON or CSV.
// Neighbouring records repeat most of that text, so runs of it are remembered
// and copied whole.
type framingColumns struct {
	csv bool

	positions memo[[3]xlog.LSN] // but for the last four digits of each
	digitsAt  [3]int            // where those go
	xids      [32]memo[xlog.XID]
	shapes    [128]memo[shape]
	files     [32]memo[file]
	lengths   [32]memo[[2]int]
	scratch   []byte
}

// memo is the text last made for a key. It has none at first.
type memo[K comparable] struct {
	key  K
	text []byte
}

// shape is what decides the columns between xid and description.
type shape struct {
	length, main, images uint32
	kind                 uint32 // the resource manager and the info
}

// file is what decides a block's keys up to its number.
type file struct {
	relation xlog.Relation
	idFork   uint32
}

// either returns the punctuation of the format.
func (c *framingColumns) either(json, csv string) string {
	if c.csv {
		return csv
	}
	return json
}

// quoted returns JSON as the format holds it, less the quotes around a CSV field.
func (c *framingColumns) quoted(json []byte) []byte {
	if !c.csv {
		return json
	}
	c.scratch = append(c.scratch[:0], json...)
	return render.AppendCSVQuoted(json[:0], c.scratch)
}

// appendOpening opens a row, and fills it up to the description: in JSON, with its first quote.
func (c *framingColumns) appendOpening(b []byte, r *xlog.Record) []byte {
	b = c.appendPositions(b, r)

	xid := &c.xids[r.XID%xlog.XID(len(c.xids))]
	if xid.key != r.XID || xid.text == nil {
		xid.key, xid.text = r.XID, appendNumber(xid.text[:0], r.XID)
	}
	b = append(b, xid.text...)

	s := shape{uint32(len(r.Raw)), uint32(len(r.Main)), uint32(r.ImageBytes()), uint32(r.Rmgr)<<8 | uint32(r.Info)}
	m := &c.shapes[(s.length+s.kind>>1+s.kind>>8)%uint32(len(c.shapes))]
	if m.key != s || m.text == nil {
		name, _ := rmgr.Name(r.Version, r.Rmgr, r.Info)
		t := append(append(m.text[:0], c.either(`,"resource_manager":"`, ",")...), r.Rmgr.String()...)
		t = append(append(t, c.either(`","record_type":"`, ",")...), name...)
		t = appendNumber(append(t, c.either(`","record_length":`, ",")...), s.length)
		t = appendNumber(append(t, c.either(`,"main_data_length":`, ",")...), s.main)
		t = appendNumber(append(t, c.either(`,"fpi_length":`, ",")...), s.images)
		m.key, m.text = s, append(t, c.either(`,"description":"`, ",")...)
	}
	return append(b, m.text...)
}

func (c *framingColumns) appendPositions(b []byte, r *xlog.Record) []byte {
	const last4 = 0xFFFF
	m := &c.positions
	short := min(uint32(r.LSN), uint32(r.End), uint32(r.Prev)) <= last4 // then there may be fewer than four digits
	samePrefixes := m.key[0] == r.LSN|last4 && m.key[1] == r.End|last4 && m.key[2] == r.Prev|last4
	if short || !samePrefixes {
		t := r.LSN.Append(append(m.text[:0], c.either(`{"start_lsn":"`, "")...))
		c.digitsAt[0] = len(t) - 4
		t = r.End.Append(append(t, c.either(`","end_lsn":"`, ",")...))
		c.digitsAt[1] = len(t) - 4
		t = r.Prev.Append(append(t, c.either(`","prev_lsn":"`, ",")...))
		c.digitsAt[2] = len(t) - 4
		m.key, m.text = [3]xlog.LSN{r.LSN | last4, r.End | last4, r.Prev | last4}, append(t, c.either(`","xid":`, ",")...)
		return append(b, m.text...)
	}
	start := len(b)
	b = append(b, m.text...)
	putFourDigits(b[start+c.digitsAt[0]:], r.LSN)
	putFourDigits(b[start+c.digitsAt[1]:], r.End)
	putFourDigits(b[start+c.digitsAt[2]:], r.Prev)
	return b
}

func putFourDigits(b []byte, lsn xlog.LSN) {
	const hex = "0123456789ABCDEF"
	_ = b[3]
	b[0], b[1], b[2], b[3] = hex[lsn>>12&15], hex[lsn>>8&15], hex[lsn>>4&15], hex[lsn&15]
}

func (c *framingColumns) appendBlockList(b []byte, r *xlog.Record) []byte {
	b = append(b, '[')
	for i := range r.Blocks {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(c.appendBlockMembers(append(b, '{'), &r.Blocks[i]), '}')
	}
	return append(b, ']')
}

func (c *framingColumns) appendBlockMembers(b []byte, block *xlog.Block) []byte {
	f := file{block.Relation, uint32(block.ID)<<8 | uint32(block.Fork)}
	head := &c.files[(uint32(f.relation.FileNode)+11*uint32(block.ID))%uint32(len(c.files))]
	if head.key != f || head.text == nil {
		t := appendNumber(append(head.text[:0], `"block_id":`...), block.ID)
		t = appendNumber(append(t, `,"reltablespace":`...), f.relation.Tablespace)
		t = appendNumber(append(t, `,"reldatabase":`...), f.relation.Database)
		t = appendNumber(append(t, `,"relfilenode":`...), f.relation.FileNode)
		t = appendNumber(append(t, `,"relforknumber":`...), block.Fork)
		head.key, head.text = f, c.quoted(append(t, `,"relblocknumber":`...))
	}
	b = appendNumber(append(b, head.text...), block.Number)

	data, image := len(block.Data), len(block.Image.Data)
	tail := &c.lengths[uint(data+image)%uint(len(c.lengths))]
	if tail.key[0] != data || tail.key[1] != image || tail.text == nil {
		t := appendNumber(append(tail.text[:0], `,"block_data_length":`...), data)
		tail.key, tail.text = [2]int{data, image}, c.quoted(appendNumber(append(t, `,"block_fpi_length":`...), image))
	}
	return append(b, tail.text...)
}

func appendNumber[T ~uint8 | ~uint32 | ~int](b []byte, n T) []byte {
	if n < 10 {
		return append(b, '0'+byte(n))
	}
	return strconv.AppendUint(b, uint64(n), 10)
}
