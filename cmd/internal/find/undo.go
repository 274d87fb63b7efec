package find

import (
	"slices"

	"github.com/walsift/walsift/cmd/internal/render"
)

// addUndoCommands gives a command for each transaction that deleted or updated a table's rows.
func (r *Report) addUndoCommands(d *render.Document, transactions [][]Event) {
	var commands render.Code
	for _, events := range transactions {
		if r.UndoCommand != nil && slices.ContainsFunc(events, canBeUndone) {
			commands = append(commands, r.UndoCommand(events[0].XID))
		}
	}
	if commands != nil {
		d.Add(render.Heading("To print SQL that undoes a delete or an update, with no restore"), commands)
	}
}

func canBeUndone(e Event) bool {
	return (e.Kind == Delete || e.Kind == Update) && slices.ContainsFunc(e.Relations, func(r Relation) bool { return !r.isSystem() })
}
