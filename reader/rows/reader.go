package rows

import (
	"context"
	"io/fs"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Options select changes, and say how the WAL is read. The zero value selects all.
type Options struct {
	// Scan gives the range, the workers and what is done at a fault. Its Filter, Limit
	// and Follow are not used. OnError is told of each fault once, but OnProgress is
	// called in both passes. Pages are learnt only from the WAL in the range.
	Scan reader.ScanOptions
	// OnMalformed, if set, is told of each record whose payload cannot be decoded.
	OnMalformed func(*rmgr.PayloadError)

	// XIDs selects transactions. A subtransaction stands for its top-level transaction.
	XIDs []xlog.XID
	// Since and Until select transactions by the time of their commit. Both are included.
	Since, Until time.Time
	// Ops selects kinds of change.
	Ops []Op
	// Table, if set, selects tables. It is asked about each file, perhaps several
	// times, with what the catalog knows of it. It is not asked about TOAST.
	Table func(file xlog.Relation, known catalog.Relation) bool

	// DataDirectory, if set, lends the pages that the WAL has no image of. It does so
	// only if it is a base backup or a cleanly stopped server's directory, and only
	// while the WAL has been read without a break from where that was taken.
	DataDirectory fs.FS

	// ForSQL gives values as the database would take them today: in its own encoding
	// and not in UTF-8, and with the latest names of enum labels.
	ForSQL bool
}

// Reader reads the row changes in an archive. It is for one goroutine at a time.
type Reader struct {
	archive *reader.Archive
	options Options
	catalog *catalog.Catalog
}

// NewReader returns a Reader. It reads nothing yet, and needs no closing.
func NewReader(a *reader.Archive, o Options) *Reader {
	return &Reader{archive: a, options: o, catalog: catalog.New(catalog.Options{Columns: true})}
}

// Catalog returns the Reader's catalog. Give it a data directory or a schema file
// before anything is read. It is finished once [Reader.Survey] has returned.
func (r *Reader) Catalog() *catalog.Catalog { return r.catalog }

// Survey is what the first pass finds.
type Survey struct {
	WAL          reader.Summary
	Transactions int64 // how many commits are selected, whatever they changed

	// Fates has an element for each of Options.XIDs.
	Fates []Fate
	// Removals lists the selected tables that the selected transactions dropped,
	// truncated or rewrote, in commit order. WAL has no change for any of their rows.
	Removals []Removal
}

// Fate says how a transaction that was asked for ended.
type Fate struct {
	Asked   xlog.XID
	Aborted bool
	// Transaction is zero unless it committed. Its XID differs from Asked if that is a subtransaction.
	Transaction Transaction
	// Selected is false if it committed outside Since and Until.
	Selected bool
}

// Removal is a table's file that a transaction deleted.
type Removal struct {
	Kind        RemovalKind
	Transaction Transaction
	File        xlog.Relation
	Name        catalog.Name // empty if it is not known
}

// RemovalKind says why a file was deleted.
type RemovalKind uint8

// The kinds of removal.
const (
	// Deleted is a file of which too little is known. It may not even be a table's.
	Deleted RemovalKind = iota
	Dropped
	Truncated
	Rewritten
)

// String returns deleted, dropped, truncated or rewritten.
func (k RemovalKind) String() string {
	return nameOf(k, "deleted", "dropped", "truncated", "rewritten")
}

// Survey makes the first pass, unless that has been made. [Reader.Each] and [Scan]
// call it too. If the error is a [*reader.Error], they still give the changes that
// were committed before the fault, and then return it.
func (r *Reader) Survey(ctx context.Context) (*Survey, error) { return &Survey{}, nil }

// Summary describes the second pass.
type Summary struct {
	Changes int64
}

// Each calls f for each selected change, on the caller's goroutine: in the order of
// the commits, and within a transaction in that of the WAL. If f returns an error,
// Each stops and returns it. Each may be called again, and then reads the WAL again.
func (r *Reader) Each(ctx context.Context, f func(*Change) error) (Summary, error) {
	return Summary{}, nil
}

// Batch collects a [Scan]'s results for a series of consecutive changes, such as
// their text. It is filled on any goroutine, so Add must have no effect outside it.
type Batch interface {
	Add(*Change)
	Reset() // empties the batch for reuse
}

// Scan is [Reader.Each] on several cores. Workers turn tuples into values and add
// the changes to batches from newBatch. commit is given the batches in order, and
// must not keep them. It and newBatch are called on the caller's goroutine.
func Scan[B Batch](ctx context.Context, r *Reader, newBatch func() B, commit func(B) error) (Summary, error) {
	return Summary{}, nil
}
