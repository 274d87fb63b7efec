package rows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// role is what a file's changes are to the reader.
type role uint8

const (
	ignored role = iota // a system catalog, or a table that is not selected
	selected
	toast
	unnamed // it is not selected, but only a name could tell
	materializedView
	largeObjects
)

func (r *Reader) roleOf(file xlog.Relation, known catalog.Relation) role {
	const largeObjectData xlog.OID = 2613
	wanted := func() bool { return r.options.Table == nil || r.options.Table(file, known) }
	switch oid := cmp.Or(known.TableOID, known.OID); {
	case known.OID == largeObjectData && wanted():
		return largeObjects
	case file.FileNode < xlog.FirstUserOID || file.Database == 0 || oid != 0 && oid < xlog.FirstUserOID:
		return ignored
	case known.Kind == catalog.Toast:
		return toast
	case !wanted() && known.Name.Name == "":
		return unnamed
	case !wanted():
		return ignored
	case known.Kind == catalog.MaterializedView:
		return materializedView
	}
	return selected
}

// tableID identifies a table, whichever its file.
type tableID struct{ database, oid xlog.OID }

// chooseFiles decides what the second pass replays: the selected tables and their TOAST.
// It also words what that leaves out.
func (s *surveyor) chooseFiles() {
	s.follow = map[xlog.Relation]bool{}
	start := s.checkpoints.start()
	tables, owners := map[tableID]bool{}, map[xlog.Relation][]tableID{}
	leftOut := map[role][]string{}
	for file, use := range s.files {
		if use.last < start || use.first > s.lastCommit || s.onlyTops && !use.byAsked {
			continue
		}
		// A relfilenode that is used again is of several relations in turn.
		times := []xlog.LSN{use.first, use.last}
		for _, span := range s.catalog.Spans(file) {
			times = append(times, min(max(span.From, use.first), use.last))
		}
		for _, at := range times {
			known, _ := s.catalog.Lookup(file, at)
			switch role := s.roleOf(file, known); role {
			case ignored:
			case selected:
				s.survey.Files = append(s.survey.Files, file)
				s.follow[file], tables[tableID{file.Database, known.OID}] = true, true
				if s.options.Table != nil {
					s.follow[s.catalog.Definition(file, at, 0).Toast] = true
				}
			case toast:
				owners[file] = append(owners[file], tableID{file.Database, known.TableOID})
				if known.KindGuessed && s.options.Table == nil {
					leftOut[role] = append(leftOut[role], file.String())
				}
			default:
				leftOut[role] = append(leftOut[role], cmp.Or(known.Name.String(), file.String()))
			}
		}
	}
	for file, ids := range owners {
		if slices.ContainsFunc(ids, func(id tableID) bool { return id.oid == 0 || tables[id] || s.options.Table == nil }) {
			s.follow[file] = true
		}
	}
	slices.SortFunc(s.survey.Files, func(a, b xlog.Relation) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.FileNode, b.FileNode), cmp.Compare(a.Tablespace, b.Tablespace))
	})
	s.survey.Files = slices.Compact(s.survey.Files)
	s.note(leftOut[unnamed], "Rows changed in files that have no known name, so one of them may be a table that was asked for: %s.")
	s.note(leftOut[toast], "These files are taken for TOAST tables by the look of their rows, and their changes are not listed: %s.")
	s.note(leftOut[materializedView], "Changes to materialized views are not listed: %s.")
	s.note(leftOut[largeObjects], "Large objects changed in this WAL, and changes to %s are not listed.")
}

func (s *surveyor) note(names []string, format string) {
	const maxListed = 5
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	if len(names) > 0 {
		s.survey.Notes = append(s.survey.Notes, fmt.Sprintf(format, strings.Join(names, ", ")))
	}
}

// storageCommit is a selected commit that deleted files.
type storageCommit struct {
	catalog.Commit
	tx Transaction
}

// listRemovals pairs each deleted file with the created file of the same table, if there is one.
func (s *surveyor) listRemovals() {
	for _, c := range s.storage {
		created, successors := map[xlog.Relation]bool{}, map[tableID]RemovalKind{}
		for _, file := range c.Created {
			known, _ := s.catalog.Lookup(file, c.LSN-1)
			id := tableID{file.Database, known.OID}
			if created[file] = true; known.OID == 0 || successors[id] == Truncated {
				continue
			}
			moved := known.Origin == catalog.UnknownOrigin &&
				!slices.ContainsFunc(c.Dropped, func(old xlog.Relation) bool { return old.Tablespace == file.Tablespace })
			if successors[id] = Truncated; moved || known.Origin == catalog.Rewritten {
				successors[id] = Rewritten
			}
		}
		for _, file := range c.Dropped {
			known, _ := s.catalog.Lookup(file, c.LSN-1)
			if known.KindGuessed {
				known.Kind = catalog.Unknown
			}
			mayBeTable := known.Kind == catalog.Table || known.Kind == catalog.Unknown
			if role := s.roleOf(file, known); created[file] || !mayBeTable || role != selected && role != unnamed {
				continue
			}
			kind := successors[tableID{file.Database, known.OID}]
			if known.Dropped == c.LSN {
				kind = Dropped
			}
			s.survey.Removals = append(s.survey.Removals, Removal{Kind: kind, Transaction: c.tx, File: file, Name: known.Name})
		}
	}
	s.storage = nil
}
