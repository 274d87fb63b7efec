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

// storage has the catalog, and the sums that it names. Unless every file must be
// remembered, those that are deleted are added up as the scan goes.
type storage struct {
	names    *catalog.Catalog
	finished bool // the catalog has learnt all that it can
	sums     []*fileSums
	deleted  map[xlog.Relation][]catalog.Forgotten // still in the sums' files
	waiting  int                                   // in deleted
}

// fileSums holds the sums of one period, for a report by relation, table or database.
type fileSums struct {
	by     By
	top    int
	names  *catalog.Catalog
	files  stats.Relations
	folded map[catalog.Forgotten]stats.RelationTuples // by part of a table, or by database

	// By relation, the deleted files that may be among the top rows, and the rest.
	largest []deletedFile
	other   stats.Sum
}

type deletedFile struct {
	stats.RelationTuples
	catalog.Forgotten
}

// fold scans every file, so it is run only when deletions are frequent enough to repay
// that: when there is one for each foldCost bytes that the files' sums take.
const foldCost = 1024

func newStorage(rememberFiles bool) *storage {
	s := &storage{deleted: map[xlog.Relation][]catalog.Forgotten{}}
	var o catalog.Options
	if !rememberFiles {
		o.OnForget = func(f catalog.Forgotten) {
			s.deleted[f.File] = append(s.deleted[f.File], f)
			s.waiting++
		}
	}
	s.names = catalog.New(o)
	return s
}

func (s *storage) newSums(by By, top int) *fileSums {
	sums := &fileSums{by: by, top: top, names: s.names, folded: map[catalog.Forgotten]stats.RelationTuples{}}
	s.sums = append(s.sums, sums)
	return sums
}

// learn takes the names of a batch whose relations have been appended to the sums.
func (s *storage) learn(b *catalog.Batch) {
	if s.finished {
		return
	}
	s.names.Learn(b)
	size := 0
	for _, sums := range s.sums {
		size += sums.files.Size()
	}
	if s.waiting*foldCost > size {
		s.fold()
	}
}

func (s *storage) finish() {
	if !s.finished {
		s.names.Finish()
		s.fold()
	}
	s.finished = true
}

func (s *storage) fold() {
	for _, sums := range s.sums {
		sums.fold(s.deleted)
	}
	clear(s.deleted)
	s.waiting = 0
}

// fold takes the deleted files out of s.files, and adds them up.
func (s *fileSums) fold(deletedFiles map[xlog.Relation][]catalog.Forgotten) {
	s.files.RemoveTuplesFunc(func(file stats.RelationTuples) bool {
		deleted := deletedFiles[file.Relation]
		i := slices.IndexFunc(deleted, func(f catalog.Forgotten) bool { return f.From <= file.Last && file.Last <= f.Until })
		if i < 0 || file.Sum == (stats.Sum{}) {
			return i >= 0
		}
		if s.by == Relation {
			s.largest = append(s.largest, deletedFile{file, deleted[i]})
			return true
		}
		key := deleted[i].Part()
		if s.by == Database {
			key = catalog.Forgotten{File: key.File}
		} else if file.Tuples.CreatorInserts > 0 {
			file.Tuples = withoutCopies(file.Tuples, deleted[i].Lookup(file.Last))
		}
		if sum, ok := s.folded[key]; ok {
			file.Sum, file.Tuples, file.Last = file.Plus(sum.Sum), sum.Tuples.Plus(file.Tuples), max(file.Last, sum.Last)
		}
		s.folded[key] = file
		return true
	})
	if len(s.largest)/2 > s.top {
		s.trim()
	}
}

// trim keeps the deleted files that the report would put first.
func (s *fileSums) trim() {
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
func (s *fileSums) named(yield func(stats.RelationTuples, catalog.Relation) bool) {
	for _, file := range s.files.TupleRows() {
		if known, _ := s.names.Lookup(file.Relation, file.Last); !yield(file, known) {
			return
		}
	}
	for _, f := range s.largest {
		if !yield(f.RelationTuples, f.Lookup(f.Last)) {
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

func (s *fileSums) report() *Report {
	r, rows, changes := &Report{by: s.by}, map[rowID]int{}, newChangeCounter()
	for file, known := range s.named {
		row := rowOf(s.by, file.Relation, known)
		g := rowID{key: row.Key, name: row.Name, database: file.Relation.Database}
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
			row.id = g
			i, rows[g] = len(r.Rows), len(r.Rows)
			r.Rows = append(r.Rows, row)
		}
		to := &r.Rows[i]
		to.add(amountOf(file.Sum))
		if file.Last > to.last { // a database may have been renamed
			to.Name, to.DatabaseName, to.last = row.Name, row.DatabaseName, file.Last
		}
		if s.by == Table {
			to.Changes = cmp.Or(to.Changes, new(Changes))
			changes.add(to.Changes, file, known)
		}
		if row.Parts != nil {
			to.Parts = cmp.Or(to.Parts, row.Parts)
			*to.part(known.Kind) += file.Bytes()
		}
	}
	changes.linkIndexes()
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
