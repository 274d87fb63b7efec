package find

import (
	"cmp"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// This file decides whether a transaction dropped, truncated or rewrote a table.
//
// WAL does not say. In all three cases the commit record just lists the files to
// delete. What differs is whether the transaction also created files, and why:
//
//	DROP TABLE t    deletes t's files
//	TRUNCATE t      deletes them, and creates empty ones for the same relations
//	VACUUM FULL t   deletes them, and creates copies under a temporary relation
//
// So each deleted file is paired with a created file of the same relation, if there
// is one, and the catalog says why that was created. Take
//
//	BEGIN; DROP TABLE a; TRUNCATE b; COMMIT;
//
// where both tables have a primary key. The commit deletes four files, and two were
// created. The catalog saw a's row in pg_class deleted, so a is a drop. b's file pairs
// with a new one that started empty, so b is a truncate. Each index then joins the
// event of its table.
//
// If the WAL does not name the files, they cannot be paired, and only their numbers
// are left. With no created file, all were dropped. With as many created as deleted,
// all were replaced. Anything between is reported as a drop that is marked Unsure.

// identity tells relations apart: by their whole name, which is all that a list gives,
// or else by OID.
type identity struct {
	database xlog.OID
	oid      xlog.OID
	name     catalog.Name
}

func identify(database, oid xlog.OID, name catalog.Name) identity {
	switch {
	case name.Name != "" && (name.Schema != "" || oid == 0):
		return identity{database: database, name: name}
	case oid != 0:
		return identity{database: database, oid: oid}
	}
	return identity{}
}

func (r *Relation) identity() identity { return identify(r.File.Database, r.known.OID, r.known.Name) }

func (r *Relation) byName() identity {
	name := r.known.Name
	if r.known.Kind == catalog.Index { // it is always in its table's schema
		name.Schema = cmp.Or(name.Schema, r.known.Table.Schema)
	}
	return identify(r.File.Database, 0, name)
}

// owner identifies the table that the relation is, or is part of.
func (r *Relation) owner() identity {
	if r.known.Kind.Dependent() {
		return identify(r.File.Database, r.known.TableOID, r.known.Table)
	}
	return r.identity()
}

// fileClassifier sorts the files of one commit into events.
type fileClassifier struct {
	commit           xlog.LSN
	deleted, created []Relation
	replacements     map[identity]*Relation // in created, by relation
	newIndexes       map[string][]*Relation // in created, by name without the schema
	indexesMade      int                    // how many of those are new, on a table that is not
	events           []*Event
	byName           map[identity]*Event // as byTable, but also for a name without its schema
	byTable          map[identity]*Event
	lacksOldFile     *Event            // that of a table which is known only by its new file
	tablespaces      map[xlog.OID]bool // of the deleted files
}

// storageEvents returns the drops, truncates and rewrites.
func (f *Finder) storageEvents(x *suspect) (events []Event) {
	if len(x.storage.Dropped) == 0 {
		return nil
	}
	s := fileClassifier{
		commit: x.commit, tablespaces: map[xlog.OID]bool{},
		replacements: map[identity]*Relation{}, newIndexes: map[string][]*Relation{}, byTable: map[identity]*Event{}, byName: map[identity]*Event{},
	}
	for _, file := range x.storage.Dropped {
		s.deleted, s.tablespaces[file.Tablespace] = append(s.deleted, f.relation(x, file)), true
	}
	for _, file := range x.storage.Created {
		s.created = append(s.created, f.relation(x, file))
	}
	slices.SortFunc(s.deleted, compareRelations)
	slices.SortFunc(s.created, compareRelations)
	s.classify()
	for _, e := range s.events {
		slices.SortStableFunc(e.Relations, compareRelations)
		// A sequence gets a new file whenever it is altered, and loses nothing.
		harmless := e.Kind != Drop && (onlySequences(e.Relations) || onlySequences(s.created))
		if !harmless && !e.Relations[0].isSystem() {
			events = append(events, *e)
		}
	}
	return events
}

func onlySequences(files []Relation) bool {
	return !slices.ContainsFunc(files, func(r Relation) bool { return r.known.Kind != catalog.Sequence })
}

func (s *fileClassifier) classify() {
	newTables := map[xlog.OID]bool{}
	for i := range s.created { // tables come first
		switch r := &s.created[i]; {
		case r.identity() == (identity{}):
		case r.known.Origin != catalog.Fresh:
			if s.replacements[r.identity()] = r; r.known.Kind == catalog.Index { // a rewrite gives even a new index a second file
				s.newIndexes[r.known.Name.Name] = append(s.newIndexes[r.known.Name.Name], r)
			}
		case r.isTable():
			newTables[r.known.OID] = true
		case r.known.Kind == catalog.Index && !newTables[r.known.TableOID]:
			s.newIndexes[r.known.Name.Name] = append(s.newIndexes[r.known.Name.Name], r)
			s.indexesMade++
		}
	}
	var rest []Relation
	paired := map[identity]bool{}
	for _, r := range s.deleted {
		kind := s.knownFate(&r)
		paired[r.identity()] = kind != ""
		if kind != "" && r.isTable() {
			s.add(r.identity(), kind, r)
		} else {
			rest = append(rest, r)
		}
	}
	// A table may be known only by its new file.
	for _, r := range s.created {
		if r.New = true; r.known.Origin != catalog.Fresh && r.isTable() && !paired[r.identity()] {
			s.lacksOldFile = s.add(r.identity(), s.replacement(&r), r)
		}
	}
	s.classifyRest(rest)
}

// knownFate returns what the catalog shows to have become of a deleted file, or nothing.
func (s *fileClassifier) knownFate(r *Relation) Kind {
	if s.remade(r) {
		return Rewrite
	}
	if r.known.Dropped == s.commit {
		return Drop
	}
	if next := s.replacements[r.identity()]; next != nil {
		return s.replacement(next)
	}
	return ""
}

// remade reports whether a deleted file is of an index that the transaction made again
// under the same name, as ALTER TYPE does even when it leaves the table alone.
func (s *fileClassifier) remade(r *Relation) bool {
	if !r.isIndex() && r.known.Kind != catalog.Unknown {
		return false
	}
	return slices.ContainsFunc(s.newIndexes[r.known.Name.Name], func(next *Relation) bool {
		another := next.known.Origin == catalog.Fresh || r.known.OID != 0 && r.known.OID != next.known.OID
		return another && r.Name != "" && agree(r.known.Name.Schema, next.known.Name.Schema) && agree(r.known.TableOID, next.known.TableOID)
	})
}

// agree reports whether two facts are the same, as far as both are known.
func agree[T comparable](a, b T) bool {
	var unknown T
	return a == b || a == unknown || b == unknown
}

// mayBeRemade reports whether a new index may stand for a dropped one although their names
// differ. That is so if only one of the two could be converted from the database's encoding.
func (s *fileClassifier) mayBeRemade(r *Relation) bool {
	escaped := func(name string) bool { return strings.Contains(name, `\x`) }
	for name := range s.newIndexes {
		if r.known.Kind == catalog.Index && escaped(name) != escaped(r.known.Name.Name) {
			return true
		}
	}
	return false
}

// replacement says why a new file took the place of an old one.
func (s *fileClassifier) replacement(next *Relation) Kind {
	moved := next.known.Origin == catalog.UnknownOrigin && !s.tablespaces[next.File.Tablespace]
	if next.known.Origin == catalog.Rewritten || next.isIndex() || moved {
		return Rewrite
	}
	return Truncate
}

// add puts a file in the event of a table. Files whose table is not known share one
// event for each kind.
func (s *fileClassifier) add(table identity, kind Kind, r Relation) *Event {
	if table == (identity{}) {
		table.name.Schema = string(kind)
	}
	e := s.byTable[table]
	if e == nil {
		e = &Event{Kind: kind}
		s.byTable[table], s.events = e, append(s.events, e)
	}
	if r.isTable() {
		s.byName[r.byName()] = e
	}
	e.Relations = append(e.Relations, r)
	return e
}

// unexplained returns the created files that are not accounted for. Each must have
// replaced one of the deleted files whose fate is not known.
func (s *fileClassifier) unexplained() (files []*Relation) {
	known := map[identity]bool{}
	remade := map[identity]int{} // ALTER TYPE drops a table's indexes, and makes others
	for i := range s.deleted {
		if r := &s.deleted[i]; s.knownFate(r) != "" {
			known[r.identity()] = true
			if r.known.Dropped == s.commit || s.remade(r) {
				remade[r.owner()]++
			}
		}
	}
	for i := range s.created {
		r := &s.created[i]
		switch e := s.byTable[r.owner()]; {
		case known[r.identity()] && r.known.Origin != catalog.Fresh: // it is paired
		case r.known.Origin != catalog.Fresh && r.identity() == (identity{}):
			files = append(files, r)
		case r.known.Origin == catalog.Fresh && (e == nil || e.Kind == Drop): // a new relation, which replaces nothing
		case remade[r.owner()] > 0 && e != nil && e.Kind != Drop:
			remade[r.owner()]--
		default:
			files = append(files, r)
		}
	}
	return files
}

// classifyRest places the deleted files that classify has left: indexes, TOAST, and
// files whose kind or fate is not known.
func (s *fileClassifier) classifyRest(rest []Relation) {
	unpaired, undecided, remade := s.unexplained(), 0, 0
	for i := range rest {
		if s.remade(&rest[i]) {
			remade++
		}
		if s.knownFate(&rest[i]) == "" {
			undecided++
		}
	}
	// With too few new files to go round, some of the old ones were dropped.
	presumed, unsure := Drop, len(unpaired) > 0 && len(unpaired) < undecided
	if len(unpaired) >= undecided {
		presumed = s.presumeReplaced(unpaired)
		// Some of the files may be the indexes or the TOAST of a table that was rewritten.
		unsure = presumed == Truncate && slices.ContainsFunc(s.events, func(e *Event) bool { return e.Kind == Rewrite })
	}
	unknownTables := slices.ContainsFunc(rest, func(r Relation) bool { return r.known.Kind == catalog.Unknown })
	for _, r := range rest { // tables come first
		kind := s.knownFate(&r)
		// A new index may stand for one that was dropped, and whose name is not known.
		mayBeRemade := r.Name == "" && presumed == Drop && s.indexesMade > remade
		doubt := kind == "" && (unsure || mayBeRemade)
		kind = cmp.Or(kind, presumed)
		doubt = doubt || kind == Drop && s.byTable[r.owner()] == nil && s.mayBeRemade(&r)
		e := s.byTable[r.owner()]
		switch {
		case e != nil && r.owner() != (identity{}):
		case r.isTable(), r.isIndex() && r.owner() != (identity{}) && !unknownTables:
			s.add(r.owner(), kind, r).Unsure = doubt
			continue
		default:
			e = s.eventFor(kind, &r)
		}
		if e == nil {
			if r.known.Kind != catalog.Unknown && kind != Drop && unknownTables && (presumed == Truncate || unsure) {
				kind = presumed // an index is rebuilt for a truncate too
			}
			e = s.add(identity{}, kind, r)
		} else {
			e.Relations = append(e.Relations, r)
		}
		e.Unsure = e.Unsure || doubt
	}
}

// presumeReplaced says how the files of unknown fate were replaced. One new file that is
// neither a copy nor an index makes it a truncate, which must not pass for a mere rewrite.
func (s *fileClassifier) presumeReplaced(unpaired []*Relation) Kind {
	rewriting := slices.ContainsFunc(s.events, func(e *Event) bool { return e.Kind == Rewrite })
	emptied := func(r *Relation) bool {
		alteredWithTable := rewriting && r.known.Kind == catalog.Sequence
		return r.known.Origin != catalog.Fresh && s.replacement(r) == Truncate && !alteredWithTable
	}
	if slices.ContainsFunc(unpaired, emptied) {
		return Truncate
	}
	return Rewrite
}

// eventFor returns the event that a file goes with if its table is not known, or nil.
func (s *fileClassifier) eventFor(kind Kind, r *Relation) *Event {
	// PostgreSQL names a table's indexes and sequences after it.
	name := r.known.Name
	for end := strings.LastIndexByte(name.Name, '_'); end > 0; end = strings.LastIndexByte(name.Name, '_') {
		name.Name = name.Name[:end]
		if e := s.byName[identify(r.File.Database, 0, name)]; e != nil && r.known.Kind != catalog.Unknown {
			return e
		}
	}
	// A file of unknown kind may be a table itself. It joins another table's event only
	// if that table's old file has not been found, or if there is only one such event.
	fits := func(e *Event) bool { return e.Kind == kind || kind == Rewrite && e.Kind == Truncate }
	if s.lacksOldFile != nil && fits(s.lacksOldFile) {
		return s.lacksOldFile
	}
	var found *Event
	for _, e := range s.events {
		switch {
		case !fits(e):
		case r.known.Kind != catalog.Unknown:
			return e
		case found != nil:
			return nil
		default:
			found = e
		}
	}
	return found
}
