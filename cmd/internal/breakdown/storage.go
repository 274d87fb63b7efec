package breakdown

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/walsift/walsift/stats"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// namedRelations counts relations and learns their names in one pass.
type namedRelations struct {
	relations stats.Relations
	names     catalog.Batch
}

func (b *namedRelations) Add(r *xlog.Record) error {
	_ = b.relations.Add(r) // counting cannot fail
	return b.names.Add(r)
}

func (b *namedRelations) Skip(r *xlog.Record) {
	b.relations.Skip(r)
	_ = b.names.Add(r) // the scan reports a malformed payload
}

func (b *namedRelations) Size() int { return b.relations.Size() + b.names.Size() }

func (b *namedRelations) Reset() {
	b.relations.Reset()
	b.names.Reset()
}

// storage holds the sums of a report by relation, table or database. Unless
// every file gets a row, those that are deleted are added up as the scan goes.
type storage struct {
	by      By
	top     int
	names   *catalog.Catalog
	files   stats.Relations
	deleted map[xlog.Relation][]catalog.Forgotten   // still in files
	waiting int                                     // in deleted
	folded  map[catalog.Forgotten]stats.RelationSum // by part of a table, or by database

	// By relation, the deleted files that may be among the top rows, and the rest.
	largest []deletedFile
	other   stats.Sum
}

type deletedFile struct {
	stats.RelationSum
	catalog.Forgotten
}

// fold scans every file, so it is run only when deletions are frequent enough to repay
// that: when there is one for each foldCost bytes that the files' sums take.
const foldCost = 512

func newStorage(by By, top int) *storage {
	s := &storage{by: by, top: top, deleted: map[xlog.Relation][]catalog.Forgotten{}, folded: map[catalog.Forgotten]stats.RelationSum{}}
	var o catalog.Options
	if everyFileHasARow := by == Relation && top == 0; !everyFileHasARow {
		o.OnForget = func(f catalog.Forgotten) {
			s.deleted[f.File] = append(s.deleted[f.File], f)
			s.waiting++
		}
	}
	s.names = catalog.New(o)
	return s
}

func (s *storage) join(b *namedRelations) {
	s.files.Append(&b.relations)
	s.names.Learn(&b.names)
	if s.waiting*foldCost > s.files.Size() {
		s.fold()
	}
}

// fold takes the deleted files out of s.files, and adds them up.
func (s *storage) fold() {
	s.files.RemoveFunc(func(file stats.RelationSum) bool {
		deleted := s.deleted[file.Relation]
		i := slices.IndexFunc(deleted, func(f catalog.Forgotten) bool { return f.From <= file.Last && file.Last <= f.Until })
		if i < 0 {
			return false
		}
		if s.by == Relation {
			s.largest = append(s.largest, deletedFile{file, deleted[i]})
			return true
		}
		key := deleted[i].Part()
		if s.by == Database {
			key = catalog.Forgotten{File: key.File}
		}
		if sum, ok := s.folded[key]; ok {
			file.Sum, file.Last = file.Plus(sum.Sum), max(file.Last, sum.Last)
		}
		s.folded[key] = file
		return true
	})
	clear(s.deleted)
	s.waiting = 0
	if len(s.largest)/2 > s.top {
		s.trim()
	}
}

// trim keeps the deleted files that the report would put first.
func (s *storage) trim() {
	slices.SortFunc(s.largest, func(a, b deletedFile) int {
		if c := cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(a.Last, b.Last)); c != 0 {
			return c
		}
		return cmp.Compare(a.Relation.String(), b.Relation.String())
	})
	for _, f := range s.largest[s.top:] {
		s.other = s.other.Plus(f.Sum)
	}
	s.largest = slices.Delete(s.largest, s.top, len(s.largest))
}

// named yields each sum, with what its files were at their last record. So a
// table that is renamed, as VACUUM FULL renames its copy, stays in one row.
func (s *storage) named(yield func(stats.RelationSum, catalog.Relation) bool) {
	for _, file := range s.files.Rows() {
		if known, _ := s.names.Lookup(file.Relation, file.Last); !yield(file, known) {
			return
		}
	}
	for _, f := range s.largest {
		if !yield(f.RelationSum, f.Lookup(f.Last)) {
			return
		}
	}
	for key, sum := range s.folded {
		known := catalog.Relation{Database: s.names.DatabaseName(key.File.Database, sum.Last)}
		if s.by == Table {
			known = key.Lookup(sum.Last)
		}
		if !yield(sum, known) {
			return
		}
	}
}

func (s *storage) report() *Report {
	type group struct {
		key, name string
		database  xlog.OID
		schema    xlog.OID // tells apart tables of one name whose schemas have none
	}
	s.names.Finish()
	s.fold()
	r, rows := &Report{by: s.by}, map[group]int{}
	for file, known := range s.named {
		row := rowOf(s.by, file.Relation, known)
		g := group{key: row.Key, name: row.Name, database: file.Relation.Database}
		switch {
		case s.by == Database:
			g.name = ""
		case s.by == Table && known.Table.Name != "":
			if known.Table.Schema == "" {
				g.schema = known.TableSchema
			}
		case known.Name.Name == "":
			r.unnamed += file.Bytes()
		case s.by == Table:
			r.unfolded += file.Bytes()
		}
		i, ok := rows[g]
		if !ok {
			i, rows[g] = len(r.Rows), len(r.Rows)
			r.Rows = append(r.Rows, row)
		}
		to := &r.Rows[i]
		to.add(amountOf(file.Sum))
		if file.Last > to.last { // a database may have been renamed
			to.Name, to.DatabaseName, to.last = row.Name, row.DatabaseName, file.Last
		}
		if row.Parts != nil {
			to.Parts = cmp.Or(to.Parts, row.Parts)
			*to.part(known.Kind) += file.Bytes()
		}
	}
	// Rows of equal size keep this order.
	slices.SortFunc(r.Rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.Key, b.Key)) })
	r.add(noRelationKey, s.files.NoRelation())
	r.add(otherKey, s.other)
	return r
}

// rowOf returns the empty row that a relation counts for.
func rowOf(by By, rel xlog.Relation, known catalog.Relation) Row {
	switch by {
	case Relation:
		return Row{Key: rel.String(), Name: known.Name.String(), Table: known.Table.String()}
	case Database:
		if rel.Database == 0 {
			return Row{Key: "0", Name: "(shared catalogs)"}
		}
		return Row{Key: strconv.FormatUint(uint64(rel.Database), 10), Name: known.Database}
	default:
		row := Row{Key: cmp.Or(known.Table.String(), known.Name.String(), rel.String()), Database: rel.Database, DatabaseName: known.Database}
		if known.Kind != catalog.Unknown {
			row.Parts = new(Parts)
		}
		return row
	}
}

func (p *Parts) part(kind catalog.Kind) *int64 {
	switch kind {
	case catalog.Index:
		return &p.IndexBytes
	case catalog.Toast, catalog.ToastIndex:
		return &p.ToastBytes
	default:
		return &p.HeapBytes
	}
}
