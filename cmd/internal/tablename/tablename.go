// Package tablename compares the name of a relation with one that a user typed.
package tablename

import (
	"fmt"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Matches compares as SQL would, or to the letter. A name whose schema is not
// known matches any schema: better one event too many than the one missed.
func Matches(n catalog.Name, text string) bool {
	if n.Name == "" {
		return false
	}
	for _, text := range []string{text, foldIdentifiers(text)} {
		anySchema := n.Schema == "" && strings.HasSuffix(text, "."+n.Name)
		if text == n.Name || text == n.String() || anySchema {
			return true
		}
	}
	return false
}

// MatchesFile reports whether the text names a file, which the catalog knows as known: by
// its relfilenode, its own name, its table's or a parent's. Any name that the relation ever
// had will do, since a table is often renamed before it is dropped.
func MatchesFile(c *catalog.Catalog, file xlog.Relation, known catalog.Relation, text string) bool {
	if text == file.String() || text == fmt.Sprint(file.FileNode) {
		return true
	}
	names := append([]catalog.Name{known.Name, known.Table}, known.Parents...)
	for _, span := range c.Spans(file) {
		if span.OID == known.OID {
			names = append(names, span.Name, span.Table)
		}
	}
	return MatchesAny(names, text)
}

// MatchesAny reports whether one of the names [Matches].
func MatchesAny(names []catalog.Name, text string) bool {
	return slices.ContainsFunc(names, func(n catalog.Name) bool { return Matches(n, text) })
}

// foldIdentifiers reads a name as SQL does: in lower case, but for what is in
// double quotes.
func foldIdentifiers(text string) string {
	parts := strings.Split(text, `"`)
	for i := 0; i < len(parts); i += 2 {
		if parts[i] == "" && i > 0 && i < len(parts)-1 {
			parts[i] = `"` // a doubled quote
		}
		parts[i] = strings.ToLower(parts[i])
	}
	return strings.Join(parts, "")
}

// MatchesDatabase is Matches for the name of a database.
func MatchesDatabase(name, text string) bool {
	return name != "" && (name == text || name == foldIdentifiers(text))
}
