package catalog

import (
	"cmp"
	"slices"

	"github.com/walsift/walsift/xlog"
)

// Latest describes the table of d as it was last known: at the end of the WAL, or in
// a data directory or a schema file if that is newer. A column has the same index in
// both. If the table has been dropped, the result is how it last was. If it is known to
// have been altered, but not how, the result has a Doubt.
func (c *Catalog) Latest(d *Definition) *Definition {
	latest := &Definition{File: d.File, OID: d.OID, Kind: d.Kind, Name: d.Name, DisplayName: d.DisplayName, Encoding: d.Encoding, Doubt: d.Doubt}
	if l := c.lifetimeAt(d.File, d.at); l != nil && l.object != nil {
		latest.Dropped = l.object.dropped != 0 && l.object.dropped < 1<<63 // see applyAt
	}
	if c.columns == nil {
		return latest
	}
	v := c.view(d.File.Database, 1<<63-1)
	v.latest, v.since, v.dropped = true, d.at, latest.Dropped
	h := v.history(pgClass, d.OID)
	r := v.row(h)
	switch {
	case r == nil && latest.Dropped:
		latest.Columns = d.Columns
		return latest
	case r == nil:
		latest.Doubt = cmp.Or(d.Doubt, v.doubt(h))
		return latest
	}
	class := valueOf[*classValue](r)
	latest.File, latest.Doubt = class.file, ""
	latest.Dropped = latest.Dropped || r.dead || c.columns.missingFromNewerSource(v.database, h, r)
	v.describe(latest, class, false)
	if latest.Name != d.Name {
		latest.DisplayName = Name{c.schemaName(v.database, class.schema, v.at, ""), c.text(class.name, "", v.database, d.at)}
	}
	if latest.Doubt == "" {
		v.markRetyped(d, latest, h)
	}
	return latest
}

// lastKnown is the last position at which a version is known to have been there.
func (r *rowVersion) lastKnown() xlog.LSN { return max(r.until, r.born, min(r.seen, r.fork())) }

// latestRow returns the version that a row ended with, as far as is known, or nil.
func (v *view) latestRow(h *rowHistory) *rowVersion {
	switch r := h.newest(); {
	case r == nil:
	case r.dead:
		if r.lastVersion {
			return r
		}
	case r.mirror.ended != 0 && !v.dropped: // The catalog was rewritten, and the row's copy was not seen.
	case r.lastKnown() > v.since:
		return r
	}
	return nil
}

// newest returns the last committed version of a row that is known, dead or not, or nil.
func (h *rowHistory) newest() *rowVersion {
	// One copy of a tuple may be known to be dead, and another not. A transaction that
	// updated its own tuple has made two, which that does not tell apart.
	dead := map[xlog.XID]*rowVersion{}
	for _, r := range h.versions {
		if ownUpdate := r.deleter.xid == r.inserter.xid && !r.lastVersion; r.dead && !ownUpdate {
			dead[r.inserter.xid] = r
		}
	}
	var alive, gone *rowVersion
	for _, r := range h.versions {
		switch {
		case r.from == endOfTime:
		case r.dead:
			if gone == nil || !gone.lastVersion || r.lastVersion {
				gone = r
			}
		case dead[r.inserter.xid] == nil || r.inserter.xid < xlog.FirstNormalXID && len(dead) == 0:
			if alive == nil || r.lastKnown() >= alive.lastKnown() {
				alive = r
			}
		}
	}
	if alive == nil || gone != nil && gone.from > alive.lastKnown() && gone.seen > alive.seen {
		return gone
	}
	return alive
}

// missingFromNewerSource reports whether a table was dropped in WAL that was not read.
// r is the newest version of its row.
func (k *rowHistories) missingFromNewerSource(database xlog.OID, h *rowHistory, r *rowVersion) bool {
	return slices.ContainsFunc(k.sources, func(s *source) bool {
		if !s.whole[database] || s.at > s.fork || s.at <= r.lastKnown() {
			return false
		}
		return !slices.ContainsFunc(h.versions, func(o *rowVersion) bool { return o.source == s && !o.dead })
	})
}

// markRetyped finds the columns whose type has been altered since d. ALTER COLUMN TYPE may
// keep the type and still compute new values, so a column also counts if its row was
// changed for no other known reason by a transaction that gave the table a new file.
func (v *view) markRetyped(d, latest *Definition, class *rowHistory) {
	rewrites := map[xlog.XID]bool{}
	file := d.File
	for _, r := range class.versions {
		if to := valueOf[*classValue](r).file; r.start() > d.at && r.from != endOfTime && to != file {
			file, rewrites[r.inserter.xid] = to, true
		}
	}
	for i := range min(len(d.Columns), len(latest.Columns)) {
		was, is := &d.Columns[i], &latest.Columns[i]
		if is.Dropped {
			continue
		}
		is.Retyped = is.Type.OID != was.Type.OID || is.Modifier != was.Modifier
		hadMissing := was.HasMissing // which every rewrite clears
		versions := v.attribute(d.OID, i+1).versions
		for _, r := range versions {
			if r.start() <= d.at || r.from == endOfTime {
				continue
			}
			// A source's copy of a row that the WAL has too is no further change.
			copied := r.source != nil && slices.ContainsFunc(versions, func(o *rowVersion) bool {
				return o.written != 0 && o != r && o.inserter.xid == r.inserter.xid
			})
			a := valueOf[*attributeValue](r)
			otherType := a.dataType != was.Type.OID || a.modifier != was.Modifier
			if is.Retyped = is.Retyped || otherType; !copied {
				is.Retyped = is.Retyped || rewrites[r.inserter.xid] && !hadMissing
				hadMissing = a.missingForm != noMissing
			}
		}
	}
}
