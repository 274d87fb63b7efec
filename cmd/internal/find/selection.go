package find

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// selection puts into a report the events that the options ask for, and accounts for
// all the others.
type selection struct {
	*Finder
	report *Report
	// databases has each database that something is known of, with its names.
	databases map[xlog.OID][]string
}

func (f *Finder) newSelection(report *Report) *selection {
	for _, name := range f.options.Tables {
		report.Tables = append(report.Tables, TableMatch{Name: name, Status: unknownTable})
	}
	return &selection{Finder: f, report: report, databases: map[xlog.OID][]string{}}
}

// add takes one transaction. If any of its events is selected, it returns those, and
// all else that the transaction destroyed.
func (s *selection) add(x *suspect) (selected, others []Event) {
	inTime, leftOut := s.options.covers(x.time), s.report.LeftOut
	for _, e := range s.events(x) {
		inDatabase := s.inDatabase(e.DatabaseOID, e.Database)
		onTable := inDatabase && s.onTable(e.Relations)
		wanted := s.options.wants(e.Kind)
		s.report.lacksName = s.report.lacksName || inTime && s.mayBeListed(&e, inDatabase)
		switch {
		case !inDatabase:
			leftOut.Database++
		case !onTable:
			if leftOut.Table++; wanted && inTime && e.unnamed() {
				s.report.Unnamed++
			}
		case !wanted:
			leftOut.Kind++
		case !inTime:
			leftOut.Time++
		default:
			selected = append(selected, e)
			continue
		}
		others = append(others, e)
	}
	for _, e := range x.small {
		for _, r := range e.Relations {
			if inTime {
				s.addSmall(e.Kind, r, Small{1, r.Rows, r.Rows, x.xid, x.commit})
			}
			if selected != nil {
				others = append(others, Event{Kind: e.Kind, Rows: r.Rows, Relations: []Relation{r}})
			}
		}
	}
	if selected == nil {
		s.report.LeftOut = leftOut
		return nil, nil
	}
	for i := range s.report.Tables {
		t := &s.report.Tables[i]
		for _, e := range selected {
			if s.matchesAny(e.Relations, t.Name) {
				t.Status = listedTable
			}
		}
	}
	for i := range others {
		e := &others[i]
		e.XID, e.FirstLSN, e.CommitLSN, e.CommitTime = x.xid, x.first, x.commit, selected[0].CommitTime
		e.OtherCommits, e.MayBeginEarlier = x.others, x.partial
		if len(e.Relations) > 0 {
			e.DatabaseOID, e.Database = e.Relations[0].File.Database, e.Relations[0].known.Database
		}
		s.report.lacksName = s.report.lacksName || e.lacksName()
	}
	return selected, others
}

// addSmallFile takes the sums of one file. Its largest changes stand for them, so that
// rowEvents alone decides whose rows count.
func (s *selection) addSmallFile(file *smallFile) {
	for kind, sum := range map[Kind]Small{Delete: file.deletes, Update: file.updates} {
		x := suspect{commit: sum.largestAt}
		x.count(file.rel, rowCounts{deleted: sum.LargestRows, updated: sum.LargestRows})
		if s.rowEvents(&x, kind); x.small != nil {
			s.addSmall(kind, x.small[0].Relations[0], sum)
		}
	}
}

func (s *selection) addSmall(kind Kind, r Relation, sum Small) {
	switch under := &s.report.UnderMinRows; {
	case !s.inDatabase(r.File.Database, r.known.Database):
	case !s.onTable([]Relation{r}):
		if r.Name == "" && s.options.wants(kind) {
			under.Unnamed += sum.Count
		}
	case !s.options.wants(kind):
	case kind == Delete:
		under.Deletes.add(sum)
	default:
		under.Updates.add(sum)
	}
}

// inDatabase reports whether a database is one of those asked for. Its name at the time
// counts, and so does its last one.
func (s *selection) inDatabase(oid xlog.OID, name string) bool {
	if len(s.options.Databases) == 0 {
		return true
	}
	if _, known := s.databases[oid]; !known {
		s.databases[oid] = []string{s.names.DatabaseName(oid, s.report.EndLSN)}
	}
	if !slices.Contains(s.databases[oid], name) {
		s.databases[oid] = append(s.databases[oid], name)
	}
	return slices.ContainsFunc(s.options.Databases, func(text string) bool { return s.isDatabase(oid, text) })
}

func (s *selection) isDatabase(oid xlog.OID, text string) bool {
	return text == fmt.Sprint(oid) || slices.ContainsFunc(s.databases[oid], func(name string) bool { return tablename.MatchesDatabase(name, text) })
}

// onTable reports whether one of the files is of a table that was asked for, and notes
// that such a table is known.
func (s *selection) onTable(files []Relation) bool {
	found := len(s.report.Tables) == 0
	for i := range s.report.Tables {
		if t := &s.report.Tables[i]; s.matchesAny(files, t.Name) {
			if found = true; t.Status == unknownTable {
				t.Status = quietTable
			}
			t.Unlogged = t.Unlogged || files[0].known.Unlogged
			t.Partitioned = t.Partitioned || slices.ContainsFunc(files, func(r Relation) bool { return tablename.MatchesAny(r.known.Parents, t.Name) })
		}
	}
	return found
}

func (s *selection) matchesAny(files []Relation, table string) bool {
	return slices.ContainsFunc(files, func(r Relation) bool { return tablename.MatchesFile(s.names, r.File, r.known, table) })
}

// finish looks in the catalog for the names that no change has matched, and reports those
// that are not there either.
func (s *selection) finish() {
	r := s.report
	if len(s.options.Databases) > 0 || slices.ContainsFunc(r.Tables, func(t TableMatch) bool { return t.Status == unknownTable }) {
		s.searchCatalog()
	}
	if r.Tables != nil {
		r.UnmatchedTables = []string{}
	}
	for i := range r.Tables {
		t := &r.Tables[i]
		if t.Status == listedTable || t.Status == quietTable {
			t.Similar = nil
		} else {
			r.UnmatchedTables = append(r.UnmatchedTables, t.Name)
		}
	}
	if len(s.options.Databases) == 0 {
		return
	}
	oids := slices.Sorted(maps.Keys(s.databases))
	r.UnmatchedDatabases = slices.DeleteFunc(slices.Clone(s.options.Databases), func(text string) bool {
		return slices.ContainsFunc(oids, func(oid xlog.OID) bool { return s.isDatabase(oid, text) })
	})
	for _, oid := range oids {
		if oid != 0 && slices.Max(s.databases[oid]) == "" {
			r.unnamedDatabases = append(r.unnamedDatabases, fmt.Sprint(oid))
		}
	}
}

func (s *selection) searchCatalog() {
	for _, file := range s.names.Files() {
		last, _ := s.names.Lookup(file, s.report.EndLSN)
		if !s.inDatabase(file.Database, last.Database) || s.report.Tables == nil {
			continue
		}
		s.onTable([]Relation{{File: file, known: last}})
		for _, span := range s.names.Spans(file) {
			if span.OID != last.OID || len(span.Parents) > 0 {
				s.onTable([]Relation{{File: file, known: span.Relation}})
			}
			if span.Kind == catalog.Table {
				s.noteSimilar(span.Name)
			}
		}
	}
}

// noteSimilar offers a table for each unknown name that its own begins with, as the name
// of a partition usually begins with its parent's.
func (s *selection) noteSimilar(name catalog.Name) {
	for i := range s.report.Tables {
		t := &s.report.Tables[i]
		bare := strings.ToLower(strings.Trim(t.Name[strings.LastIndexByte(t.Name, '.')+1:], `"`))
		isNew := len(t.Similar) < maxListed && !slices.Contains(t.Similar, name.String())
		if isNew && bare != "" && strings.HasPrefix(strings.ToLower(name.Name), bare) {
			t.Similar = append(t.Similar, name.String())
		}
	}
}
