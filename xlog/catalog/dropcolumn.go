package catalog

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

// DroppedColumn is a column that a committed transaction dropped from a table. Whatever
// is not known is zero.
type DroppedColumn struct {
	Commit          xlog.LSN
	Database, Table xlog.OID
	File            xlog.Relation // the table's, at that time
	Number          int           // attnum
	Name            string        // converted as in [Catalog.Lookup]
}

// columnDrop is a record that marks a row of pg_attribute as dropped.
type columnDrop struct {
	DroppedColumn
	at         xlog.LSN
	xid        xlog.XID
	tablespace xlog.OID // the database's default
	// These lead to the sources' rows in the places of the old and the new version.
	old, new *rowVersion
}

// droppedNumber returns N if the bytes, which are a row of pg_attribute or all of one but
// the first few, have the name that a dropped column is given. Otherwise it returns zero.
func droppedNumber(r row) int {
	_, rest, found := bytes.Cut(r[:min(len(r), nameEnd)], []byte(".pg.dropped."))
	digits, _, ended := bytes.Cut(rest, []byte("."))
	if !found || !ended {
		return 0
	}
	n, _ := strconv.ParseUint(string(digits), 10, 11)
	return int(n)
}

// addColumnDrop notices DROP COLUMN even if pg_attribute is not followed. The new name is
// part of a unique key, so all but a few updates are ruled out by one bit.
func (b *Batch) addColumnDrop(r *xlog.Record, block *xlog.Block, p *rmgr.HeapUpdate) {
	if !changesKey(r) {
		return
	}
	t := p.Tuple
	if t.Data == nil && block.HasImage {
		t = b.imagedTuple(block, p.NewOffset)
	}
	if t.ColumnCount() != layoutOf(r.Version).attribute.columns {
		return
	}
	if number := droppedNumber(t.Columns()); number != 0 {
		ch := b.keep(r, opDropColumn)
		ch.rel, ch.new, ch.old = block.Relation, xlog.TID{Block: block.Number, Offset: p.NewOffset}, oldPlace(r, p)
		ch.detail = &detail{column: number}
	}
}

// changesKey reports whether an update changes a column of a unique index, without decoding it.
func changesKey(r *xlog.Record) bool {
	const oldInfoBitsAt = 6
	return len(r.Main) > oldInfoBitsAt && rmgr.InfoBits(r.Main[oldInfoBitsAt])&rmgr.InfoKeysUpdated != 0
}

// imagedTuple returns a tuple of a block's image, or zero.
func (b *Batch) imagedTuple(block *xlog.Block, offset uint16) rmgr.HeapTuple {
	if b.page == nil {
		b.page = new(page.Page)
	}
	if b.restorer.Restore(b.page, &block.Image) == nil {
		for n, pointer := range b.page.LinePointers() {
			if n == offset {
				t, _ := b.page.Tuple(pointer)
				return t.HeapTuple
			}
		}
	}
	return rmgr.HeapTuple{}
}

// applyColumnDrop comes after the update itself has been applied.
func (c *Catalog) applyColumnDrop(ch *change) {
	c.writer(ch.xid).dropsColumn = true
	k := c.columns
	if k == nil {
		return
	}
	drop := columnDrop{at: c.now, xid: ch.xid, old: k.watched[place{ch.rel, ch.old}], new: k.watched[place{ch.rel, ch.new}]}
	drop.tablespace, drop.Database, drop.Number = ch.rel.Tablespace, ch.rel.Database, ch.detail.column
	if h := c.mirrors[ch.rel]; h != nil && h.catalog == pgAttribute {
		if t := h.at(ch.new); t != nil && t.row != nil {
			drop.Table = t.row.oid()
		}
		if t := h.at(ch.old); t != nil && t.row != nil {
			drop.Table, drop.Name = t.row.oid(), t.row.name()
		}
	}
	k.drops = append(k.drops, drop)
}

// DroppedColumns lists the columns that were dropped, in the order of their records. It
// leaves out those of temporary tables, of composite types and of partitioned tables (but
// not those of their partitions), where the relation is known to be one. It needs
// [Options.Columns], and comes after [Catalog.Finish].
func (c *Catalog) DroppedColumns() (dropped []DroppedColumn) {
	k := c.columns
	if k == nil {
		return nil
	}
	for _, drop := range k.drops {
		if drop.Commit = k.commits[drop.xid]; drop.Commit == 0 {
			continue
		}
		drop.Table = cmp.Or(drop.Table, k.tableInSources(&drop))
		if _, ignored := k.ignored[keyOf(drop.Database, pgAttribute, drop.Table)]; ignored {
			continue
		}
		v := c.view(drop.Database, drop.at-1)
		v.own = drop.Commit
		if r := v.row(v.attribute(drop.Table, drop.Number)); r != nil && drop.Name == "" {
			drop.Name = valueOf[*attributeValue](r).name
		}
		h := v.history(pgClass, drop.Table)
		if r := cmp.Or(v.row(h), v.laterClass(h), v.anyRow(h)); r != nil {
			if drop.File = valueOf[*classValue](r).file; drop.File.FileNode == 0 {
				continue
			}
		} else if first := (xlog.Relation{Tablespace: drop.tablespace, Database: drop.Database, FileNode: drop.Table}); c.listed[first] != nil {
			drop.File = first // A list has no OIDs, but a table's first relfilenode equals its OID.
		}
		drop.Name = c.text(drop.Name, "", drop.Database, drop.at)
		dropped = append(dropped, drop.DroppedColumn)
	}
	return dropped
}

// tableInSources returns the table of a source's row that the record made or replaced, or zero.
func (k *rowHistories) tableInSources(d *columnDrop) xlog.OID {
	for r := d.new; r != nil; r = r.next {
		if r.written == d.at {
			return r.value.id().oid
		}
	}
	for r := d.old; r != nil; r = r.next {
		if k.resolve(k.rows[rowKey{d.Database, r.value.id()}]); r.deletedAt == d.at {
			return r.value.id().oid
		}
	}
	return 0
}
