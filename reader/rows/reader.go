package rows

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows/internal/datum"
	"github.com/walsift/walsift/reader/rows/internal/redo"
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

func (o *Options) covers(t time.Time) bool {
	return (o.Since.IsZero() || !t.Before(o.Since)) && (o.Until.IsZero() || !t.After(o.Until))
}

// Reader reads the row changes in an archive. It is for one goroutine at a time.
type Reader struct {
	archive *reader.Archive
	options Options
	catalog *catalog.Catalog

	surveyor   *surveyor // nil until the first pass begins
	surveyErr  error
	converters map[string]*datum.Converter // by encoding

	// These are fields so that tests can shrink them.
	pagesInMemory, chunksInMemory int
}

// With the scan's own buffers, these keep a Reader under 128 MB. Pages get the most,
// since they alone are used at random.
const (
	pageMemory  = 72 << 20
	spoolMemory = 4 << 20
	batchMemory = 1 << 20 // which allows two workers, and one goroutine's redo keeps no more busy
)

// NewReader returns a Reader. It reads nothing yet, and needs no closing.
func NewReader(a *reader.Archive, o Options) *Reader {
	o.Scan.Filter, o.Scan.Limit, o.Scan.Follow = reader.Filter{}, 0, false
	r := &Reader{archive: a, options: o, pagesInMemory: pageMemory / xlog.BlockSize, chunksInMemory: spoolMemory / chunkSize}
	r.converters = map[string]*datum.Converter{}
	r.catalog = catalog.New(catalog.Options{Columns: true, OnCommit: func(c catalog.Commit) {
		if r.surveyor != nil {
			r.surveyor.noteStorage(c)
		}
	}})
	return r
}

// Catalog returns the Reader's catalog. Give it a data directory or a schema file
// before anything is read. It is finished once [Reader.Survey] has returned.
func (r *Reader) Catalog() *catalog.Catalog { return r.catalog }

// BackupStart returns the LSN from which WAL must be read for a directory to lend
// pages: see [Options.DataDirectory]. It is zero if the directory can lend none.
func BackupStart(a *reader.Archive, dir fs.FS) xlog.LSN {
	b, err := redo.OpenBackup(dir, a.Format())
	if err != nil || !b.IsOnRoute(a) {
		return 0
	}
	return b.Start
}

// openBackup returns the backup, if it can lend pages to the WAL that was read.
// If not, it says why in words that can follow "because".
func openBackup(a *reader.Archive, dir fs.FS, read reader.Summary) (b *redo.Backup, whyNot string) {
	b, err := redo.OpenBackup(dir, a.Format())
	switch {
	case err != nil:
		return nil, err.Error()
	case b.Start < read.First:
		return nil, fmt.Sprintf("it was taken at %v, before the WAL that was read", b.Start)
	case b.Start > read.End:
		return nil, fmt.Sprintf("it was taken at %v, after the WAL that was read", b.Start)
	case !b.IsOnRoute(a):
		return nil, fmt.Sprintf("it was taken at %v on timeline %d, which the WAL that was read does not follow there", b.Start, b.Timeline)
	}
	return b, ""
}
