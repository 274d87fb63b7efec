package catalog

import (
	"slices"
	"sort"

	"github.com/walsift/walsift/xlog"
)

// An object is a relation, a schema or a database, from its creation to its drop.
// A relation gets a new file at each TRUNCATE or rewrite, so several fileLifetimes
// may point to one object.
type object struct {
	key      objectKey
	versions []version // committed, in order
	dropped  xlog.LSN
	// creationSeen means that the WAL showed all of its history. Once such an object
	// is dropped, no other source can add to what is known of it.
	creationSeen bool

	// provisional is what an unfinished transaction called it. That transaction may
	// roll back, so the name is used only for the files that it created itself.
	provisional version
	newest      *fileLifetime // the last file that was seen being created for it

	table    *object // the table whose index, TOAST table or new copy this is
	parent   parentLink
	listed   *listing
	database *databaseFacts // nil unless it is a database
}

type objectKey struct {
	catalog  catalogKind
	database xlog.OID // zero for what all databases share
	oid      xlog.OID
}

// version is what an object's row said from some LSN on.
type version struct {
	from     xlog.LSN
	name     string
	schema   xlog.OID
	kind     Kind
	unlogged bool
}

// parentLink is a row of pg_inherits, and the time for which it held.
type parentLink struct {
	object      *object
	from, until xlog.LSN
}

func (p parentLink) holds(at xlog.LSN) bool {
	detached := p.until != 0 && at >= p.until
	return p.object != nil && at >= p.from && !detached
}

// object returns the object that has an OID at an LSN, and adds one if none is known.
func (c *Catalog) object(key objectKey, at xlog.LSN) *object {
	o := c.objects[key]
	if o == nil || o.dropped != 0 && at > o.dropped {
		earlier := o
		o = &object{key: key}
		if key.catalog == pgDatabase {
			o.database = &databaseFacts{earlier: earlier}
		}
		c.objects[key], c.contentsOf(key.database).objects[key] = o, struct{}{}
	}
	return o
}

func (c *Catalog) removeObject(key objectKey) {
	delete(c.objects, key)
	if in := c.contents[key.database]; in != nil {
		delete(in.objects, key)
	}
}

func (o *object) history() []version {
	if o == nil {
		return nil
	}
	return o.versions
}

// versionsBy counts the versions that start at or before an LSN.
func (o *object) versionsBy(at xlog.LSN) int {
	return sort.Search(len(o.versions), func(i int) bool { return o.versions[i].from > at })
}

func (o *object) versionAt(at xlog.LSN) version {
	if len(o.history()) == 0 {
		return version{}
	}
	return o.versions[max(o.versionsBy(at), 1)-1]
}

// versionOr is versionAt, but falls back on an uncommitted name if provisional is set.
func (o *object) versionOr(at xlog.LSN, provisional bool) version {
	if len(o.versions) == 0 && provisional {
		return o.provisional
	}
	return o.versionAt(at)
}

// rowAt is versionOr, but knows the system catalogs without their rows.
func (o *object) rowAt(at xlog.LSN, provisional bool) version {
	if v := o.versionOr(at, provisional); v.name != "" {
		return v
	}
	return builtinRelation(o.key.oid).version
}

// record adds a version, unless it says nothing new.
func (o *object) record(v version) {
	i := o.versionsBy(v.from)
	same := func(other version) bool {
		other.from = v.from
		return other == v
	}
	switch {
	case i > 0 && same(o.versions[i-1]):
	case i < len(o.versions) && same(o.versions[i]):
		o.versions[i].from = v.from
	default:
		o.versions = slices.Insert(o.versions, i, v)
	}
}

func (o *object) renamed() bool {
	return slices.ContainsFunc(o.versions, func(v version) bool { return v.name != o.versions[0].name })
}

func (o *object) changedSchema() bool {
	return slices.ContainsFunc(o.versions, func(v version) bool { return v.schema != o.versions[0].schema })
}
