package breakdown

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Changes counts a table's rows as pg_stat_user_tables does.
type Changes struct {
	Inserts    int64 `json:"inserts"`
	Updates    int64 `json:"updates"`
	HOTUpdates int64 `json:"hot_updates"`
	Deletes    int64 `json:"deletes"`

	// These two are those of the table's latest file to have a HOT update.
	lastHOT    xlog.LSN
	sinceHOT   int64
	newIndexes []newIndex // in order of creation
}

// newIndex is one that was made within the WAL that was read.
type newIndex struct {
	name    string
	created xlog.LSN
	bytes   int64
}

// tableKey identifies a table that may have no name.
type tableKey struct{ database, oid xlog.OID }

// changeCounter fills in the Changes of a report's rows, file by file.
type changeCounter struct {
	tables  map[tableKey]*Changes
	indexes map[tableKey][]newIndex
}

func newChangeCounter() *changeCounter {
	return &changeCounter{map[tableKey]*Changes{}, map[tableKey][]newIndex{}}
}

func (c *changeCounter) add(to *Changes, file stats.RelationTuples, known catalog.Relation) {
	switch database := file.Relation.Database; {
	case known.Kind == catalog.Index && known.Origin == catalog.Fresh:
		table := tableKey{database, known.TableOID}
		c.indexes[table] = append(c.indexes[table], newIndex{cmp.Or(known.Name.String(), file.Relation.String()), known.Created, file.Bytes()})
	case known.Kind == catalog.Toast && known.Table.Name != "": // its chunks are not the table's rows
	default:
		if to.addTuples(withoutCopies(file.Tuples, known)); file.Tuples.Updates > 0 {
			// A table's first file has its OID for a relfilenode.
			c.tables[tableKey{database, cmp.Or(known.OID, file.Relation.FileNode)}] = to
		}
	}
}

// linkIndexes goes by OID, since an index is often named where its table is not.
func (c *changeCounter) linkIndexes() {
	for key, table := range c.tables {
		table.newIndexes = append(table.newIndexes, c.indexes[key]...)
		slices.SortFunc(table.newIndexes, func(a, b newIndex) int { return cmp.Compare(a.created, b.created) })
	}
}

func (c *Changes) addTuples(t stats.Tuples) {
	c.Inserts += t.Inserts
	c.Updates += t.Updates
	c.HOTUpdates += t.HOTUpdates
	c.Deletes += t.Deletes
	if t.LastHOT > c.lastHOT {
		c.lastHOT, c.sinceHOT = t.LastHOT, t.SinceHOT
	}
}

// withoutCopies leaves out the rows that ALTER TABLE copied into a new file. A server does
// count those of REFRESH MATERIALIZED VIEW.
func withoutCopies(t stats.Tuples, file catalog.Relation) stats.Tuples {
	if file.Origin == catalog.Rewritten && file.Kind == catalog.Table {
		t.Inserts -= t.CreatorInserts
	}
	t.CreatorInserts = 0
	return t
}

func (c *Changes) hotShare() render.Cell {
	if c == nil {
		return render.Cell{}
	}
	return render.Share(c.HOTUpdates, c.Updates)
}

func (w *Row) indexBytes() int64 {
	if w.Parts == nil {
		return 0
	}
	return w.IndexBytes
}

// label names a table in a sentence.
func (w *Row) label() string {
	if database := w.databaseLabel(); database != "" {
		return w.Key + " in database " + database
	}
	return w.Key
}
