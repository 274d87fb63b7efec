package undo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// tableID is a table through all its names and files.
type tableID struct {
	database xlog.OID
	oid      xlog.OID // its filenode, if that is all that is known
}

// plan is how to write the changes of one version of a table.
type plan struct {
	quoter
	id     tableID
	source *rows.Table
	name   string // as SQL

	// obstacle, if set, is why no change can be written. described is false if the
	// columns or the name are not known.
	obstacle  obstacle
	described bool

	// columns has those of the change's time that the table still has.
	columns []column
	key     []*column // nil if there is none
	// unique says that the key names one row at every step, which a deferrable one need not.
	unique bool

	// insert begins an INSERT, and added ends each of its rows: see [plan.planInsert].
	insert insertion
	added  string
}

type column struct {
	index    int    // in Row.Values
	name     string // as SQL
	writable bool   // it is not generated
	identity bool   // GENERATED ALWAYS AS IDENTITY, which no UPDATE may set
	retyped  bool

	// textDiffers means that the literal is not what the server prints: see the type xml.
	textDiffers bool
	// needsType means that = cannot take an untyped literal.
	needsType bool
}

// insertion is the SQL that goes around the rows of an INSERT.
type insertion struct {
	table tableID
	head  string
	key   string // an expression for a row's key as text
	bare  bool   // there is no column to write, so each row needs a statement
}

// obstacle is a reason, other than an unknown value, why a change has no SQL.
type obstacle uint8

const (
	noObstacle obstacle = iota
	tableDropped
	columnRetyped
	obstacles // their number
)

func newPlan(t *rows.Table, terminal bool) *plan {
	then, now := t.Definition, t.Latest
	p := &plan{
		quoter: newQuoter(cmp.Or(now.Encoding, then.Encoding), terminal), source: t,
		id: tableID{t.File.Database, cmp.Or(now.OID, then.OID, t.File.FileNode)},
	}
	named := now.Name.Schema != "" && now.Name.Name != ""
	switch {
	case now.Dropped:
		p.obstacle = tableDropped
		return p
	case then.Doubt != "" || now.Doubt != "" || len(now.Columns) < len(then.Columns) || !named:
		return p
	}
	p.described, p.name = true, p.table(now.Name)
	for i := range then.Columns {
		was, is := &then.Columns[i], &now.Columns[i]
		if is.Dropped || was.Dropped || was.Generated == catalog.GeneratedVirtual {
			continue
		}
		base := baseOf(is.Type)
		p.columns = append(p.columns, column{
			index: i, name: p.identifier(is.Name),
			writable: is.Generated == catalog.NotGenerated, identity: is.Identity == catalog.IdentityAlways,
			retyped:     is.Retyped,
			textDiffers: holdsXML(is.Type, map[*catalog.Type]bool{}),
			needsType:   base.Kind == catalog.CompositeType || base.Kind == catalog.EnumType && base != is.Type,
		})
	}
	for _, index := range now.Key {
		i := slices.IndexFunc(p.columns, func(c column) bool { return c.index == index })
		if i < 0 { // the column was added since
			p.key = nil
			break
		}
		p.key = append(p.key, &p.columns[i])
	}
	p.unique = p.key != nil && !now.KeyDeferrable
	p.planInsert()
	return p
}

// planInsert lists the columns. One that was added since gets the value that it gave
// the rows that stayed, if there is one. Its default may have been changed or dropped.
func (p *plan) planInsert() {
	var list, key []string
	for _, c := range p.columns {
		if c.writable {
			list = append(list, c.name)
		}
	}
	added := p.source.Latest.Columns[len(p.source.Definition.Columns):]
	for i, v := range p.source.Added {
		if v.State == rows.Known && added[i].Generated == catalog.NotGenerated {
			if len(list) > 0 {
				p.added += ", "
			}
			list, p.added = append(list, p.identifier(added[i].Name)), p.added+p.literal(string(v.Text))
		}
	}
	for _, c := range p.key {
		key = append(key, c.name)
	}
	p.insert = insertion{table: p.id, key: "''::text", bare: list == nil, head: "INSERT INTO " + p.name}
	if key != nil {
		p.insert.key = "pg_catalog.concat_ws(', ', " + strings.Join(key, ", ") + ")"
	}
	if list != nil {
		p.insert.head += " (" + strings.Join(list, ", ") + ") OVERRIDING SYSTEM VALUE VALUES"
	}
}

func baseOf(t *catalog.Type) *catalog.Type {
	for t.Kind == catalog.DomainType {
		t = t.Element
	}
	return t
}

func holdsXML(t *catalog.Type, seen map[*catalog.Type]bool) bool {
	if t == nil || seen[t] {
		return false
	}
	seen[t] = true
	return t.Kind == catalog.BaseType && t.Name == "xml" || holdsXML(t.Element, seen) ||
		slices.ContainsFunc(t.Fields, func(f catalog.Column) bool { return holdsXML(f.Type, seen) })
}
