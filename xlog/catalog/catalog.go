package catalog

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/txn"
)

// Commit lists the files that a committed transaction created and deleted. The
// work of subtransactions that rolled back is not in it. The callee may keep it.
type Commit struct {
	LSN              xlog.LSN
	Created, Dropped []xlog.Relation
	Databases        []DroppedDatabase
}

// DroppedDatabase is a database that a transaction dropped.
type DroppedDatabase struct {
	OID xlog.OID
	// Invalidated is where DROP DATABASE marked the database unusable, or zero. The
	// mark is never rolled back, and may come before the transaction has an xid, so a
	// recovery must stop before it.
	Invalidated xlog.LSN
}

// Options configure a [Catalog]. The callbacks are called by Add and Learn.
type Options struct {
	// OnCommit is called for each commit that created or deleted files, or dropped
	// a database.
	OnCommit func(Commit)

	// OnDropColumn is called for each commit of a transaction that dropped a column. It
	// does not need Columns, as [Catalog.DroppedColumns] does to say which.
	OnDropColumn func(commit xlog.LSN)

	// ForgetTransient saves the memory of files that were deleted by the
	// transaction that created them. Such files then have no name.
	ForgetTransient bool

	// OnForget, if set, keeps memory level while tables come and go. When a file
	// with a name is deleted, the catalog hands it to OnForget and then drops it, so
	// that Lookup and Files do not know it any more. DROP DATABASE deletes files too.
	OnForget func(Forgotten)

	// Columns has the catalog follow columns, types and keys too, for
	// [Catalog.Definition]. Its batches must then come from [Catalog.NewBatch].
	Columns bool
}

// Catalog holds what has been learnt. It is not safe for concurrent use.
type Catalog struct {
	options Options
	notes   []string

	// What the names are.
	lifetimes     map[xlog.Relation][]*fileLifetime
	objects       map[objectKey]*object
	listed        map[xlog.Relation]*listing
	lastForgotten xlog.LSN              // where a file was last forgotten
	notPublic     map[xlog.OID]xlog.LSN // by database: from where OID 2200 cannot be taken for public

	contents         map[xlog.OID]*contents // by database
	droppedDatabases int

	convert     func(name, encoding string) (string, bool)
	unconverted map[xlog.OID]unconvertedName // one of each database

	// What it takes to follow the catalogs through the WAL.
	version          xlog.Version
	now              xlog.LSN // of the change being applied
	last             xlog.LSN // the last record read
	mirrors          map[xlog.Relation]*mirror
	classOf          map[xlog.OID]xlog.Relation // each database's pg_class, once it is known
	unconfirmedPages int                        // held of files that may not be catalogs
	tracker          txn.Tracker[*transaction]
	endings          endings
	deleting         []xlog.Relation // by the commit or abort that is being applied
	dataDirectory    []change        // its pages and the schema files, in order, until the WAL reaches them
	single           *Batch          // for Add

	columns      *rowHistories // nil without Options.Columns
	invalidating bool          // the commit that is being applied has invalidation messages
}

// New returns a catalog that knows only the system catalogs' original files.
func New(o Options) *Catalog {
	c := &Catalog{
		options:     o,
		lifetimes:   map[xlog.Relation][]*fileLifetime{},
		objects:     map[objectKey]*object{},
		listed:      map[xlog.Relation]*listing{},
		mirrors:     map[xlog.Relation]*mirror{},
		notPublic:   map[xlog.OID]xlog.LSN{},
		contents:    map[xlog.OID]*contents{},
		unconverted: map[xlog.OID]unconvertedName{},
		classOf:     map[xlog.OID]xlog.Relation{},
	}
	c.tracker.OnEnd = c.end
	if o.Columns {
		c.columns = newRowHistories()
	}
	return c
}

func (c *Catalog) followed() followed { return followed{columns: c.options.Columns} }

// Notes returns sentences about whatever could not be used in a data directory or
// a list. They are meant for the user.
func (c *Catalog) Notes() []string { return c.notes }
