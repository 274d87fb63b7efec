package tablename

import "github.com/walsift/walsift/xlog/catalog"

// IsComplete reports whether a relation's name, schema, kind and table are all known, so that
// more WAL need not be read for them.
func IsComplete(r catalog.Relation) bool {
	whole := func(n catalog.Name) bool { return n.Name != "" && n.Schema != "" }
	return whole(r.Name) && whole(r.Table) && !r.KindGuessed
}
