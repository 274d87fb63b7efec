package find

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// events returns what a transaction did, an event for each table.
func (f *Finder) events(x *suspect) []Event {
	events := slices.Concat(f.rowEvents(x, Delete), f.rowEvents(x, Update), f.columnEvents(x), f.storageEvents(x))
	for _, d := range x.storage.Databases {
		events = append(events, Event{Kind: DropDatabase, DatabaseOID: d.OID, Database: f.names.DatabaseName(d.OID, x.commit-1), Relations: []Relation{}})
	}
	for i := range events {
		e := &events[i]
		e.XID, e.FirstLSN, e.CommitLSN, e.CommitTime = x.xid, x.first, x.commit, render.Time(x.time)
		e.OtherCommits, e.MayBeginEarlier = x.others, x.partial
		if len(e.Relations) > 0 {
			e.DatabaseOID, e.Database = e.Relations[0].File.Database, e.Relations[0].known.Database
		}
	}
	return events
}

// relation describes a file by the names that held before the transaction's own
// changes took effect.
func (f *Finder) relation(x *suspect, file xlog.Relation) Relation {
	known, _ := f.names.Lookup(file, x.commit-1)
	r := Relation{File: file, Name: known.Name.String(), Kind: known.Kind.String(), Unlogged: known.Unlogged, known: known}
	if known.KindGuessed { // It is shown, but decides nothing.
		r.Guessed, r.known.Kind = true, catalog.Unknown
	}
	if known.Kind.Dependent() {
		r.Table = known.Table.String()
	}
	if known.Origin == catalog.Fresh {
		r.Created = known.Created
	}
	if len(known.Parents) > 0 {
		r.PartitionOf = known.Parents[0].String()
	}
	return r
}

func (r *Relation) isTable() bool {
	return r.known.Kind == catalog.Table || r.known.Kind == catalog.MaterializedView
}

func (r *Relation) isIndex() bool {
	return r.known.Kind == catalog.Index || r.known.Kind == catalog.ToastIndex
}

func (r *Relation) startedEmpty() bool {
	return r.known.Origin == catalog.Fresh || r.known.Origin == catalog.Emptied
}

func (r *Relation) isSystem() bool {
	if oid := cmp.Or(r.known.TableOID, r.known.OID); oid != 0 {
		return oid < xlog.FirstUserOID
	}
	return r.File.FileNode < xlog.FirstUserOID || r.known.Table.Schema == "pg_catalog" // a list gives no OID
}

// rowEvents returns an event for each table that lost or changed many rows, and
// one for the other tables if they do so together, as partitions may.
func (f *Finder) rowEvents(x *suspect, kind Kind) (events []Event) {
	rest := Event{Kind: kind}
	created := setOf(x.storage.Created)
	for _, rows := range x.rows {
		r := f.relation(x, rows.rel)
		if r.Rows = rows.deleted; kind == Update {
			r.Rows = rows.updated
		}
		switch {
		case r.Rows == 0, r.known.Kind == catalog.Toast, r.isSystem() && r.known.OID != largeObjects:
		case created[rows.rel] && r.startedEmpty(): // it had no rows before
		case r.Rows >= f.options.MinRows:
			events = append(events, Event{Kind: kind, Rows: r.Rows, Relations: []Relation{r}})
		default:
			rest.Rows, rest.Relations = rest.Rows+r.Rows, append(rest.Relations, r)
		}
	}
	slices.SortFunc(events, func(a, b Event) int { return compareRelations(a.Relations[0], b.Relations[0]) })
	if rest.Rows >= f.options.MinRows {
		slices.SortFunc(rest.Relations, compareRelations)
		events = append(events, rest)
	} else if rest.Rows > 0 {
		slices.SortFunc(rest.Relations, compareRelations)
		x.small = append(x.small, rest)
	}
	return events
}

// compareRelations puts tables first, and what has no name last.
func compareRelations(a, b Relation) int {
	rank := func(r *Relation) int {
		switch {
		case r.isTable():
			return 0
		case r.Name == "":
			return 4
		case r.known.Kind == catalog.Unknown:
			return 1
		case r.known.Kind == catalog.Toast || r.known.Kind == catalog.ToastIndex:
			return 3
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.File.FileNode, b.File.FileNode), cmp.Compare(a.File.Tablespace, b.File.Tablespace))
}
