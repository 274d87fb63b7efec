package waldump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Lines is a reader.Batch that prints records as pg_waldump does.
type Lines struct {
	Text []byte
	// Malformed lists the records whose payload is too short for its type. Their
	// lines say so; pg_waldump would print whatever lay next in its memory.
	Malformed []*rmgr.PayloadError

	details bool
	decoder rmgr.Decoder

	// Text that the next records are likely to repeat. Each list is indexed by
	// the low bits of its key.
	openings [256]*opening // by resource manager
	lengths  [256]lengthText
	xids     [64]xidText
	blocks   [64]blockText
	last     xlog.LSN // the last record's position
	lastText uint64   // and its lower half in hex
}

// The texts below are padded, since a whole array is copied faster than a slice.

// opening is a line up to its description, with blanks for a record's numbers.
type opening struct {
	text                       [128]byte
	high                       xlog.LSN // the upper half of both LSNs
	lengths, lsn, prev, length uint8    // where those go, and where the text ends
}

type lengthText struct {
	text   [16]byte // both lengths of a record without images, and ", t"
	length int
}

type xidText struct {
	text [16]byte // from ", tx:" to the last digit
	xid  xlog.XID
	set  bool
}

// blockText is a block reference up to its number.
type blockText struct {
	text   [80]byte
	length uint8
	key    blockKey
}

type blockKey struct {
	relation  xlog.Relation
	idAndFork uint32 // never zero
}

// field is room for an opening or a block reference. An index of type uint8
// cannot leave it, so the compiler checks no bounds.
type field [256 + 16]byte

func fieldAfter(text []byte) ([]byte, *field) {
	if cap(text)-len(text) < len(field{}) {
		text = slices.Grow(text, len(field{}))
	}
	return text, (*field)(text[len(text) : len(text)+len(field{})])
}

func (f *field) word(i uint8, w uint64) { binary.LittleEndian.PutUint64(f[i:], w) }

// textRoom is a little more than a scan lets a batch take, so that Text seldom grows.
const textRoom = 272 << 10

// NewLines returns an empty batch. With details, block references are printed
// as by --bkp-details.
func NewLines(details bool, zone *time.Location) *Lines {
	return &Lines{Text: make([]byte, 0, textRoom), details: details, decoder: rmgr.Decoder{Location: zone}, lastText: render.HexDigits(0)}
}

// Size returns the length of the text.
func (l *Lines) Size() int { return len(l.Text) }

// Reset empties the batch.
func (l *Lines) Reset() { l.Text, l.Malformed = l.Text[:0], nil }

// Add prints a record.
func (l *Lines) Add(r *xlog.Record) error {
	text, err := l.decoder.AppendText(l.appendOpening(l.Text, r), r)
	if err != nil {
		if bad, ok := errors.AsType[*rmgr.PayloadError](err); ok {
			l.Malformed = append(l.Malformed, bad)
		}
		name, _ := rmgr.Name(r.Version, r.Rmgr, r.Info)
		text = append(append(text, name...), " (malformed payload)"...)
	}
	if l.details {
		l.Text = appendDetails(text, r)
		return nil
	}
	for i := range r.Blocks {
		text = l.appendBlock(text, &r.Blocks[i])
	}
	text = append(text, '\n')
	l.Text = text
	return nil
}

const (
	openingFormat = "rmgr: %-11s len (rec/tot): %6d/%6d, tx: %10d, lsn: %X/%08X, prev %X/%08X, desc: "
	lengthsWidth  = len("123456/123456")
	lowerHalf     = 1<<32 - 1
)

// appendOpening appends all up to the description.
func (l *Lines) appendOpening(text []byte, r *xlog.Record) []byte {
	o := l.openings[r.Rmgr]
	if o == nil || (r.LSN^o.high)|(r.Prev^o.high) > lowerHalf || len(r.Raw) >= 1e6 {
		return l.appendRareOpening(text, r)
	}
	text, f := fieldAfter(text)
	*(*[128]byte)(f[:]) = o.text

	if known := &l.lengths[uint8(len(r.Raw))]; known.length == len(r.Raw) && known.length > 0 && r.ImageBytes() == 0 {
		*(*[16]byte)(f[o.lengths:]) = known.text
	} else {
		l.putLengths(f, o.lengths, r)
	}
	xid := &l.xids[r.XID%xlog.XID(len(l.xids))]
	if xid.xid != r.XID || !xid.set {
		xid.fill(r.XID)
	}
	*(*[16]byte)(f[o.lengths+uint8(lengthsWidth):]) = xid.text

	if r.Prev != l.last {
		l.lastText = render.HexDigits(uint32(r.Prev))
	}
	f.word(o.prev, l.lastText)
	l.last, l.lastText = r.LSN, render.HexDigits(uint32(r.LSN))
	f.word(o.lsn, l.lastText)
	return text[:len(text)+int(o.length)]
}

// appendRareOpening serves a record that no opening fits, and makes one for the
// records to come.
func (l *Lines) appendRareOpening(text []byte, r *xlog.Record) []byte {
	if o, high := l.openings[r.Rmgr], r.LSN&^lowerHalf; o == nil || o.high != high {
		o = &opening{high: high}
		blank := fmt.Appendf(o.text[:0], openingFormat, r.Rmgr, 0, 0, 0, uint32(high>>32), 0, uint32(high>>32), 0)
		before := func(label string, width int) uint8 { return uint8(bytes.Index(blank, []byte(label)) - width) }
		o.lengths, o.lsn, o.prev, o.length = before(", tx:", lengthsWidth), before(", prev", 8), before(", desc:", 8), uint8(len(blank))
		l.openings[r.Rmgr] = o
	}
	return fmt.Appendf(text, openingFormat, r.Rmgr, len(r.Raw)-r.ImageBytes(), len(r.Raw), r.XID,
		uint32(r.LSN>>32), uint32(r.LSN), uint32(r.Prev>>32), uint32(r.Prev))
}

// putLengths writes the record's length without its images, and with them.
func (l *Lines) putLengths(f *field, i uint8, r *xlog.Record) {
	total, images := len(r.Raw), r.ImageBytes()
	putDigits(f[i:i+6], uint32(total-images))
	putDigits(f[i+7:i+13], uint32(total))
	if images == 0 {
		l.lengths[uint8(total)] = lengthText{[16]byte(f[i:]), total}
	}
}

func (x *xidText) fill(xid xlog.XID) {
	// Its last digits are often all that differ from the xid that had this place.
	if x.set && x.xid/1000 == xid/1000 && xid >= 1000 {
		x.xid = xid
		binary.LittleEndian.PutUint32(x.text[12:], triples[xid%1000]|uint32(x.text[12]))
		return
	}
	x.xid, x.set, x.text = xid, true, [16]byte([]byte(", tx:           "))
	putDigits(x.text[:], uint32(xid))
}

func (l *Lines) appendBlock(text []byte, b *xlog.Block) []byte {
	key := blockKey{b.Relation, 1<<16 | uint32(b.Fork)<<8 | uint32(b.ID)}
	known := &l.blocks[(uint32(b.Relation.FileNode)+23*uint32(b.ID))%uint32(len(l.blocks))]
	if known.key != key {
		known.fill(key, b)
	}
	text, f := fieldAfter(text)
	*(*[80]byte)(f[:]) = known.text
	text = text[:len(text)+int(putNumber(f, known.length, uint32(b.Number)))]
	if b.HasImage {
		text = appendImageMark(append(text, ' '), b)
	}
	return text
}

func (t *blockText) fill(key blockKey, b *xlog.Block) {
	text := strconv.AppendUint(append(t.text[:0], ", blkref #"...), uint64(b.ID), 10)
	text = b.Relation.Append(append(text, ": rel "...))
	if b.Fork != xlog.MainFork {
		text = append(append(text, " fork "...), b.Fork.String()...)
	}
	t.key, t.length = key, uint8(len(append(text, " blk "...)))
}

func appendImageMark(text []byte, b *xlog.Block) []byte {
	if b.Image.Apply {
		return append(text, "FPW"...)
	}
	return append(text, "FPW for WAL verification"...)
}

// appendDetails ends the line, and gives each block reference one of its own.
func appendDetails(text []byte, r *xlog.Record) []byte {
	number := func(label string, n uint32) { text = strconv.AppendUint(append(text, label...), uint64(n), 10) }
	text = append(text, '\n')
	for i := range r.Blocks {
		b := &r.Blocks[i]
		number("\tblkref #", uint32(b.ID))
		text = b.Relation.Append(append(text, ": rel "...))
		text = append(append(text, " fork "...), b.Fork.String()...)
		number(" blk ", uint32(b.Number))
		if im := &b.Image; b.HasImage {
			text = appendImageMark(append(text, " ("...), b)
			number("); hole: offset: ", uint32(im.HoleOffset))
			number(", length: ", uint32(im.HoleLength))
			if im.Compression != xlog.Uncompressed {
				number(", compression saved: ", uint32(xlog.BlockSize-int(im.HoleLength)-len(im.Data)))
				if r.Version >= 15 {
					text = append(append(text, ", method: "...), im.Compression.String()...)
				}
			}
		}
		text = append(text, '\n')
	}
	return text
}
