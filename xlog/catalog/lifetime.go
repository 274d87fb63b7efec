package catalog

import (
	"slices"
	"sort"

	"github.com/walsift/walsift/xlog"
)

// A fileLifetime is one use of a relfilenode, from its creation to its deletion.
type fileLifetime struct {
	from, until xlog.LSN // both included; zero means outside the WAL that was read
	created     xlog.LSN // the same as from if the creation was seen, and else zero
	creator     xlog.XID // zero if the creation was logged without one
	uncommitted bool     // the creator has not ended
	origin      Origin

	object       *object
	provisional  bool // no committed row has said that the file is the object's
	apparentKind Kind // what its pages look like, for when no catalog row says
	guessed      bool // apparentKind rests only on the shape of a row
}

func (l *fileLifetime) setKind(k Kind) { l.apparentKind, l.guessed = k, false }

func (l *fileLifetime) holds(at xlog.LSN) bool {
	return at >= l.from && (l.until == 0 || at <= l.until)
}

func (l *fileLifetime) beingCreatedBy(xid xlog.XID) bool {
	return l != nil && l.uncommitted && l.creator == xid
}

func (c *Catalog) lifetimeAt(rel xlog.Relation, at xlog.LSN) *fileLifetime {
	for _, l := range slices.Backward(c.lifetimes[rel]) {
		if l.holds(at) {
			return l
		}
	}
	return nil
}

// ensureLifetime is lifetimeAt for a file that is known to exist at an LSN. If its
// creation was not seen, the new lifetime reaches from the previous use of the
// relfilenode to the next.
func (c *Catalog) ensureLifetime(rel xlog.Relation, at xlog.LSN) *fileLifetime {
	if l := c.lifetimeAt(rel, at); l != nil {
		return l
	}
	lifetimes, l := c.lifetimes[rel], &fileLifetime{}
	i := sort.Search(len(lifetimes), func(i int) bool { return lifetimes[i].from > at })
	if i > 0 {
		l.from = lifetimes[i-1].until + 1
	}
	if i < len(lifetimes) {
		l.until = lifetimes[i].from - 1
	}
	c.lifetimes[rel] = slices.Insert(lifetimes, i, l)
	c.contentsOf(rel.Database).files[rel] = struct{}{}
	return l
}

// bind records that a committed row gave a file to an object.
func (c *Catalog) bind(rel xlog.Relation, at xlog.LSN, o *object) {
	l := c.ensureLifetime(rel, at)
	// ALTER TYPE drops an index and makes another, which takes over the file if it can.
	takenOver := l.object != nil && l.object.dropped == at && at == c.now
	if l.object == nil || l.provisional || takenOver {
		l.object, l.provisional = o, false
	}
}

// createFile starts a lifetime, and ends any earlier one whose deletion was missed.
func (c *Catalog) createFile(rel xlog.Relation, xid xlog.XID) {
	if before := c.lifetimeAt(rel, c.now); before != nil {
		if before.created != 0 && before.creator == xid && before.uncommitted {
			return // another fork of the same file
		}
		if before.created == 0 && before.creator == xid && xid != 0 { // the relation map announced it
			before.from, before.created = c.now, c.now
			c.setCreator(rel, before, xid)
			return
		}
		before.until = c.now - 1
	}
	delete(c.contentsOf(rel.Database).notToast, rel)
	l := &fileLifetime{from: c.now, created: c.now}
	c.lifetimes[rel] = append(c.lifetimes[rel], l)
	c.contentsOf(rel.Database).files[rel] = struct{}{}
	if h := c.mirrors[rel]; h != nil {
		c.dropPages(h)
	}
	if xid != 0 {
		c.setCreator(rel, l, xid)
	}
}

func (c *Catalog) setCreator(rel xlog.Relation, l *fileLifetime, xid xlog.XID) {
	l.creator, l.uncommitted = xid, true
	t := c.writer(xid)
	t.created = append(t.created, rel)
}

// deleteFile ends a lifetime.
func (c *Catalog) deleteFile(rel xlog.Relation) {
	c.ensureLifetime(rel, c.now).until = c.now
	c.dropMirror(rel)
	delete(c.contentsOf(rel.Database).notToast, rel)
}
