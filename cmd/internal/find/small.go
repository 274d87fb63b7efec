package find

import "github.com/walsift/walsift/xlog"

// Small sums up deletes or updates that have fewer rows than Options.MinRows. What one
// transaction did to one table counts as one.
type Small struct {
	Count int64 `json:"count"`
	Rows  int64 `json:"rows"`

	// The first of the largest.
	LargestRows int64    `json:"largest_rows,omitzero"`
	LargestXID  xlog.XID `json:"largest_xid,omitzero"`
	largestAt   xlog.LSN // its commit
}

func (s *Small) add(more Small) {
	s.Count += more.Count
	s.Rows += more.Rows
	if more.LargestRows > s.LargestRows || more.LargestRows == s.LargestRows && more.largestAt < s.largestAt {
		s.LargestRows, s.LargestXID, s.largestAt = more.LargestRows, more.LargestXID, more.largestAt
	}
}

// addLater is add for one change that committed after all the others.
func (s *Small) addLater(rows int64, xid xlog.XID, commit xlog.LSN) {
	if rows == 0 {
		return
	}
	s.Count++
	s.Rows += rows
	if rows > s.LargestRows {
		s.LargestRows, s.LargestXID, s.largestAt = rows, xid, commit
	}
}

// smallChanges sums up by file the transactions that are not kept as suspects. Only at the
// end is it known which files hold a table's rows, and which of those were asked for.
type smallChanges struct {
	byFile map[xlog.Relation]*smallFile
	// recent finds a file by the low bits of its number. Nearly every commit comes
	// here, and a map lookup for each of its files would slow the whole search.
	recent [256]*smallFile
}

type smallFile struct {
	rel              xlog.Relation
	deletes, updates Small
}

func (s *smallChanges) add(rel xlog.Relation, n rowCounts, xid xlog.XID, commit xlog.LSN) {
	slot := &s.recent[uint8(rel.FileNode)]
	if *slot == nil || (*slot).rel != rel {
		if *slot = s.byFile[rel]; *slot == nil {
			*slot = &smallFile{rel: rel}
			s.byFile[rel] = *slot
		}
	}
	(*slot).deletes.addLater(n.deleted, xid, commit)
	(*slot).updates.addLater(n.updated, xid, commit)
}
