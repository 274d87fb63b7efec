package names

import (
	"fmt"
	"iter"
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// entry is one span of one file, as the JSON has it.
type entry struct {
	File     xlog.Relation `json:"relfilenode"`
	Name     string        `json:"name"`
	Schema   string        `json:"schema,omitzero"`
	Kind     string        `json:"kind,omitzero"`
	Table    string        `json:"table,omitzero"`
	Unlogged bool          `json:"unlogged,omitzero"`
	Database string        `json:"database,omitzero"`
	From     xlog.LSN      `json:"from_lsn,omitzero"`
	Until    xlog.LSN      `json:"until_lsn,omitzero"`

	bare string // the name without its schema
}

type entries []*entry

// SplitJSON implements [render.LongJSON].
func (list entries) SplitJSON() (any, iter.Seq[any]) {
	return map[string]entries{"relations": {}}, render.Elements(list)
}

func (list entries) table() *render.Table {
	return &render.Table{
		Columns: []render.Column{
			{Title: "Relfilenode"}, {Title: "Name"},
			{Key: "tablespace"}, {Key: "database"}, {Key: "relfilenode"}, {Key: "schema"}, {Key: "name"},
			{Title: "Kind", Key: "kind", Minor: true}, {Title: "Table", Key: "table", Minor: true},
			{Title: "From", Key: "from_lsn"}, {Title: "Until", Key: "until_lsn"},
		},
		Len: len(list),
		Row: func(i int) []render.Cell {
			e := list[i]
			return []render.Cell{
				render.Text(e.File.String()), render.Text(e.Name),
				render.ID(e.File.Tablespace), render.ID(e.File.Database), render.ID(e.File.FileNode), render.Text(e.Schema), render.Text(e.bare),
				render.Text(e.Kind), render.Text(e.Table), render.LSN(e.From), render.LSN(e.Until),
			}
		},
	}
}

// Document lists the names. Its CSV is what [ReadCSV] reads.
func Document(c *catalog.Catalog) *render.Document {
	var all, shown entries
	for _, file := range c.Files() {
		for _, s := range c.Spans(file) {
			e := &entry{file, s.Name.String(), s.Name.Schema, s.Kind.String(), s.Table.String(), s.Unlogged, s.Database, s.From, s.Until, s.Name.Name}
			if all = append(all, e); file.FileNode >= xlog.FirstUserOID {
				shown = append(shown, e)
			}
		}
	}
	d := &render.Document{Title: "Relation names", JSON: all, CSV: all.table()}
	if len(shown) == 0 {
		d.Say("No user relation has a known name. --pgdata or --names can supply names.")
	} else {
		d.Add(shown.table())
	}
	if slices.ContainsFunc(shown, func(e *entry) bool { return e.Schema == "" }) {
		d.Add(render.Note("A name without a schema is in one that the WAL does not name."))
	}
	if hidden := len(all) - len(shown); hidden > 0 {
		d.Add(render.Note(fmt.Sprintf("JSON and CSV also list %s that initdb made.", render.Plural(hidden, "file"))))
	}
	if n := c.Condensed(); n > 0 {
		d.Add(render.Note(fmt.Sprintf("The system catalogs of the last %s are left out.", render.Plural(n, "dropped database"))))
	}
	if text := EncodingNote(c); text != "" {
		d.Add(render.Note(text))
	}
	return d
}
