package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"unicode/utf8"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Parquet is written in three steps:
//
//  1. The scan's workers turn records into rows, column by column (this file).
//  2. The rows are cut anew into stripes, each of which gives pages of every column. The cuts
//     depend only on the rows, so the file is the same however the scan divided its batches.
//     Several stripes are encoded and compressed at once (parquet_stripes.go, parquet_page.go).
//  3. The pages are gathered into row groups, and written (parquet_file.go).
//
// parquet-go supplies the encodings and the structs of the metadata. Its writer is not used, since
// that takes each value of a list as a parquet.Value, and indexes the bounds of every column.

// A page's size must fit in 31 bits.
const maxRowText = 1 << 30

func writeParquet(ctx context.Context, w io.Writer, a *reader.Archive, scan reader.ScanOptions, o Options, x *extras) (reader.Summary, error) {
	stripes, err := newStriper(w, o, x, cmp.Or(scan.Workers, runtime.GOMAXPROCS(0)))
	if err != nil {
		return reader.Summary{}, err
	}
	defer stripes.stop()
	scan.Memory = cmp.Or(scan.Memory, 4<<20) // the encoders set the pace, so a long queue gains nothing
	var writeErr error
	read, err := reader.Scan(ctx, a, scan,
		func() *parquetBatch { return &parquetBatch{payloads: newPayloads(o), perBlock: o.PerBlock} },
		func(b *parquetBatch) error {
			if err := b.addExtras(x); err != nil {
				return err
			}
			writeErr = stripes.add(&b.rows)
			b.tellMalformed(o)
			return writeErr
		})
	if writeErr == nil {
		writeErr = stripes.close()
	}
	return read, cmp.Or(writeErr, err)
}

// rows holds consecutive rows, column by column.
type rows struct {
	numbers              [slots][]int64
	descriptions, fields []byte // as a page has them: each value after its length
}

func (t *rows) put(s slot, n int64) { t.numbers[s] = append(t.numbers[s], n) }
func (t *rows) count() int          { return len(t.numbers[startLSN]) }

// A place is where a row begins in each list of a [rows].
type place struct{ row, block, description, fields int }

func (t *rows) end() place {
	return place{t.count(), len(t.numbers[blockID]), len(t.descriptions), len(t.fields)}
}

// after returns the place of the next row.
func (t *rows) after(p place) place {
	return place{
		p.row + 1, p.block + int(t.numbers[blockCount][p.row]),
		p.description + int(t.numbers[descriptionSize][p.row]), p.fields + int(t.numbers[fieldsSize][p.row]),
	}
}

// size returns about how many bytes the rows before a place take.
func (p place) size() int {
	return 8*(int(blockID)*p.row+len(blockColumns)*p.block) + p.description + p.fields
}

func (t *rows) append(other *rows, from, to place) {
	for s, numbers := range &other.numbers {
		switch {
		case len(numbers) == 0:
		case slot(s).isOfBlock():
			t.numbers[s] = append(t.numbers[s], numbers[from.block:to.block]...)
		default:
			t.numbers[s] = append(t.numbers[s], numbers[from.row:to.row]...)
		}
	}
	t.descriptions = append(t.descriptions, other.descriptions[from.description:to.description]...)
	t.fields = append(t.fields, other.fields[from.fields:to.fields]...)
}

func (t *rows) reset() {
	for s := range t.numbers {
		t.numbers[s] = t.numbers[s][:0]
	}
	t.descriptions, t.fields = emptied(t.descriptions), emptied(t.fields)
}

type parquetBatch struct {
	rows
	payloads
	perBlock bool
}

func (b *parquetBatch) Size() int { return b.end().size() }

func (b *parquetBatch) Reset() {
	b.reset()
	b.malformed = nil
}

func (b *parquetBatch) Add(r *xlog.Record) error {
	if !b.perBlock {
		return b.addRow(r, r.Blocks)
	}
	for i := range r.Blocks {
		if err := b.addRow(r, r.Blocks[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (b *parquetBatch) addRow(r *xlog.Record, blocks []xlog.Block) error {
	const lengthSize = 4
	descriptions := append(roomFor(b.descriptions, r, descriptionGrowth), 0, 0, 0, 0)
	start := len(descriptions)
	descriptions = b.appendDescription(descriptions, r)
	if text := descriptions[start:]; !hasPlainDescription(r) && !utf8.Valid(text) {
		descriptions = append(descriptions[:start], string(bytes.Runes(text))...) // U+FFFD for each bad byte
	}
	description, object, fields := len(descriptions)-len(b.descriptions), 0, b.fields
	binary.LittleEndian.PutUint32(descriptions[len(b.descriptions):], uint32(description-lengthSize))
	if !b.perBlock {
		fields = b.appendFields(append(roomFor(fields, r, fieldsGrowth), 0, 0, 0, 0), r)
		object = len(fields) - len(b.fields)
		binary.LittleEndian.PutUint32(fields[len(b.fields):], uint32(object-lengthSize))
	}
	if description+object > maxRowText {
		return fmt.Errorf("the record at %v has over 1 GB of description and fields, too much for Parquet; JSON Lines can hold it", r.LSN)
	}
	b.descriptions, b.fields = descriptions, fields

	b.put(startLSN, int64(r.LSN))
	b.put(endLSN, int64(r.End))
	b.put(prevLSN, int64(r.Prev))
	b.put(xid, int64(r.XID))
	b.put(resourceManager, int64(r.Rmgr))
	b.put(recordType, int64(r.Rmgr)<<8|int64(r.Info))
	b.put(recordLength, int64(len(r.Raw)))
	b.put(mainDataLength, int64(len(r.Main)))
	b.put(fpiLength, int64(r.ImageBytes()))
	b.put(descriptionSize, int64(description))
	b.put(fieldsSize, int64(object))
	b.put(blockCount, int64(len(blocks)))
	for i := range blocks {
		block := &blocks[i]
		b.put(blockID, int64(block.ID))
		b.put(relTablespace, int64(block.Relation.Tablespace))
		b.put(relDatabase, int64(block.Relation.Database))
		b.put(relFileNode, int64(block.Relation.FileNode))
		b.put(relForkNumber, int64(block.Fork))
		b.put(relBlockNumber, int64(block.Number))
		b.put(blockDataLength, int64(len(block.Data)))
		b.put(blockFPILength, int64(len(block.Image.Data)))
	}
	return nil
}

// addExtras fills the slots of Options.With.
func (t *rows) addExtras(x *extras) error {
	if !x.any() {
		return nil
	}
	x.beginBatch()
	n := &t.numbers
	for p := (place{}); p.row < t.count(); p = t.after(p) {
		key := rowKey{lsn: xlog.LSN(n[startLSN][p.row]), hasFile: n[blockCount][p.row] > 0}
		if i := p.block; key.hasFile {
			key.file = xlog.Relation{
				Tablespace: xlog.OID(n[relTablespace][i]), Database: xlog.OID(n[relDatabase][i]), FileNode: xlog.OID(n[relFileNode][i]),
			}
		}
		v, err := x.of(key)
		if err != nil {
			return err
		}
		t.put(commitTime, v.time)
		t.put(tableName, v.table)
		t.put(timeline, int64(v.timeline))
		t.put(systemID, 0)
	}
	return nil
}
