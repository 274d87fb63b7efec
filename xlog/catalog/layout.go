package catalog

import "github.com/walsift/walsift/xlog"

// layout is what differs between majors in the catalogs that are read.
type layout struct {
	// The numbers of columns, by which a catalog that was rewritten is recognised.
	classColumns, indexColumns, databaseColumns int

	classFlags      int    // the offset of pg_class.relhasindex
	connectionLimit int    // the offset of pg_database.datconnlimit
	relkinds        string // the values of pg_class.relkind
}

// layouts has a row for each major with payloads. 15 moved the locale names behind
// datconnlimit, and 18 put relallfrozen before relhasindex.
var layouts = [xlog.NewestVersion + 1]layout{
	13: {classColumns: 33, indexColumns: 20, databaseColumns: 14, classFlags: 112, connectionLimit: 208, relkinds: "riStvmcfpI"},
	14: {classColumns: 33, indexColumns: 20, databaseColumns: 14, classFlags: 112, connectionLimit: 208, relkinds: "riStvmcfpI"},
	15: {classColumns: 33, indexColumns: 21, databaseColumns: 16, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI"},
	16: {classColumns: 33, indexColumns: 21, databaseColumns: 17, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI"},
	17: {classColumns: 33, indexColumns: 21, databaseColumns: 18, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI"},
	18: {classColumns: 34, indexColumns: 21, databaseColumns: 18, classFlags: 116, connectionLimit: 80, relkinds: "riStvmcfpI"},
	19: {classColumns: 34, indexColumns: 21, databaseColumns: 18, classFlags: 116, connectionLimit: 80, relkinds: "riStvmcfpIg"},
}

// layoutOf returns a major's layout, which is all zeros if it has no payloads.
func layoutOf(v xlog.Version) *layout {
	if !v.HasPayloads() {
		v = 0
	}
	return &layouts[v]
}
