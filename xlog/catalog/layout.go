package catalog

import "github.com/walsift/walsift/xlog"

// layout is what differs between majors in the catalogs that are read.
type layout struct {
	// The numbers of columns, by which a catalog that was rewritten is recognised.
	classColumns, indexColumns, databaseColumns int

	classFlags      int    // the offset of pg_class.relhasindex
	connectionLimit int    // the offset of pg_database.datconnlimit
	relkinds        string // the values of pg_class.relkind

	// The rest is for Options.Columns.
	attribute                 attributeLayout
	typeColumns, rangeColumns int
	typeElement               int // the offset of pg_type.typelem
	indexPrimary              int // the offset of pg_index.indisprimary
	controlNextXID            int // the offset of the checkpoint's nextXid in pg_control
}

// attributeLayout describes pg_attribute, which nearly every major has rearranged.
type attributeLayout struct {
	columns int
	size    int // of the columns that cannot be null

	// These are offsets. attnum follows attlen, and attidentity, attgenerated and
	// attisdropped follow atthasmissing.
	length, modifier, align, hasMissing int
}

// layouts has a row for each major with payloads. 15 moved the locale names behind
// datconnlimit, and 18 put relallfrozen before relhasindex.
var layouts = [xlog.NewestVersion + 1]layout{
	13: {
		classColumns: 33, indexColumns: 20, databaseColumns: 14, classFlags: 112, connectionLimit: 208, relkinds: "riStvmcfpI",
		typeColumns: 31, rangeColumns: 6, typeElement: 88, indexPrimary: 13, controlNextXID: 64,
		attribute: attributeLayout{columns: 25, size: 112, length: 76, modifier: 88, align: 94, hasMissing: 97},
	},
	14: {
		classColumns: 33, indexColumns: 20, databaseColumns: 14, classFlags: 112, connectionLimit: 208, relkinds: "riStvmcfpI",
		typeColumns: 32, rangeColumns: 7, typeElement: 92, indexPrimary: 13, controlNextXID: 64,
		attribute: attributeLayout{columns: 26, size: 112, length: 76, modifier: 88, align: 93, hasMissing: 98},
	},
	15: {
		classColumns: 33, indexColumns: 21, databaseColumns: 16, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI",
		typeColumns: 32, rangeColumns: 7, typeElement: 92, indexPrimary: 14, controlNextXID: 64,
		attribute: attributeLayout{columns: 26, size: 112, length: 76, modifier: 88, align: 93, hasMissing: 98},
	},
	16: {
		classColumns: 33, indexColumns: 21, databaseColumns: 17, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI",
		typeColumns: 32, rangeColumns: 7, typeElement: 92, indexPrimary: 14, controlNextXID: 64,
		attribute: attributeLayout{columns: 26, size: 108, length: 72, modifier: 80, align: 87, hasMissing: 92},
	},
	17: {
		classColumns: 33, indexColumns: 21, databaseColumns: 18, classFlags: 112, connectionLimit: 80, relkinds: "riStvmcfpI",
		typeColumns: 32, rangeColumns: 7, typeElement: 92, indexPrimary: 14, controlNextXID: 64,
		attribute: attributeLayout{columns: 26, size: 104, length: 72, modifier: 80, align: 87, hasMissing: 92},
	},
	18: {
		classColumns: 34, indexColumns: 21, databaseColumns: 18, classFlags: 116, connectionLimit: 80, relkinds: "riStvmcfpI",
		typeColumns: 32, rangeColumns: 7, typeElement: 92, indexPrimary: 14, controlNextXID: 64,
		attribute: attributeLayout{columns: 25, size: 100, length: 72, modifier: 76, align: 83, hasMissing: 88},
	},
	19: {
		classColumns: 34, indexColumns: 21, databaseColumns: 18, classFlags: 116, connectionLimit: 80, relkinds: "riStvmcfpIg",
		typeColumns: 32, rangeColumns: 12, typeElement: 92, indexPrimary: 14, controlNextXID: 72,
		attribute: attributeLayout{columns: 25, size: 100, length: 72, modifier: 76, align: 83, hasMissing: 88},
	},
}

// layoutOf returns a major's layout, which is all zeros if it has no payloads.
func layoutOf(v xlog.Version) *layout {
	if !v.HasPayloads() {
		v = 0
	}
	return &layouts[v]
}
