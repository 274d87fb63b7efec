package rows

import "github.com/walsift/walsift/reader/rows/internal/datum"

// addedValues returns [Table.Added].
func addedValues(t *Table, major int) (values []Value) {
	had := len(t.Definition.Columns)
	if len(t.Latest.Columns) <= had {
		return nil
	}
	latest := &Table{Definition: t.Latest, layout: datum.Compile(t.Latest, t.Latest, major), converter: t.converter}
	p := parcel{forSQL: true, fields: latest.layout.Missing()}
	for i := had; i < len(p.fields); i++ {
		if p.fields[i].State == datum.Null {
			values = append(values, Value{State: Null})
		} else {
			values = append(values, p.print(latest, i, nil))
		}
	}
	return values
}
