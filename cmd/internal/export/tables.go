package export

import (
	"math"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// tables says which table a file belongs to. The catalog is too slow to ask for each row, so
// an answer is kept up to the next LSN at which the file's name may change.
type tables struct {
	catalog *catalog.Catalog
	names   []string         // each that has been given, once
	indexes map[string]int64 // in names
	answers map[xlog.Relation]answer
}

type answer struct {
	index  int64 // in names, or null
	before xlog.LSN
}

func newTables(c *catalog.Catalog) *tables {
	return &tables{catalog: c, indexes: map[string]int64{}, answers: map[xlog.Relation]answer{}}
}

// of returns an index in names, or null. It must be asked in order of LSN.
func (t *tables) of(file xlog.Relation, at xlog.LSN) int64 {
	a := t.answers[file]
	if at >= a.before {
		a = t.lookUp(file, at)
		t.answers[file] = a
	}
	return a.index
}

func (t *tables) lookUp(file xlog.Relation, at xlog.LSN) answer {
	a := answer{index: null, before: math.MaxUint64}
	for _, s := range t.catalog.Spans(file) {
		for _, change := range []xlog.LSN{s.From, s.Until, s.Until + 1} {
			if change > at {
				a.before = min(a.before, change)
			}
		}
	}
	known, named := t.catalog.Lookup(file, at)
	name := tableOf(known)
	if name == "" {
		return a
	}
	if !named {
		a.before = at + 1 // no span shows how long this holds
	}
	index, ok := t.indexes[name]
	if !ok {
		index = int64(len(t.names))
		t.names, t.indexes[name] = append(t.names, name), index
	}
	a.index = index
	return a
}

// tableOf returns the name of a relation's table, in UTF-8, or nothing.
func tableOf(r catalog.Relation) string {
	name := r.Table
	if name.Name == "" && r.Kind == catalog.Unknown {
		name = r.Name // from a list that has no kinds
	}
	if name.Name == "" {
		return ""
	}
	return string([]rune(name.String()))
}
