package rows

import "github.com/walsift/walsift/reader/rows/internal/datum"

// addedValues returns [Table.Added].
func addedValues(t *Table, major int) (values []Value) {
	had := len(t.Definition.Columns)
	if len(t.Latest.Columns) <= had {
		return nil
	}
	var p parcel
	layout := datum.Compile(t.Latest, t.Latest, major)
	for i, field := range layout.Missing()[had:] {
		if field.State == datum.Null {
			values = append(values, Value{State: Null})
		} else if text, fault := p.printer.Append(nil, layout, had+i, field, nil); fault == datum.OK {
			values = append(values, Value{State: Known, Text: text})
		} else {
			values = append(values, p.unknown(fault, field, nil))
		}
	}
	return values
}
