package waldump

import (
	"fmt"
	"slices"

	"github.com/walsift/walsift/cmd/internal/outfile"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// WithPages is a batch that also restores page images, for --save-fullpage.
type WithPages[B reader.Batch] struct {
	Batch B

	archive  *reader.Archive
	restorer page.Restorer
	names    []string
	pages    []byte // xlog.BlockSize for each name
}

// NewWithPages wraps a batch of records from an archive.
func NewWithPages[B reader.Batch](a *reader.Archive, batch B) *WithPages[B] {
	return &WithPages[B]{Batch: batch, archive: a}
}

// Add adds the record to the batch, and restores its images.
func (w *WithPages[B]) Add(r *xlog.Record) error {
	if err := w.Batch.Add(r); err != nil {
		return err
	}
	own := len(w.names)
	for i := range r.Blocks {
		b := &r.Blocks[i]
		if !b.HasImage {
			continue
		}
		name := fmt.Sprintf("%08X-%08X-%08X.%d.%d.%d.%d_%v", w.archive.TimelineAt(r.End-1), uint32(r.LSN>>32), uint32(r.LSN),
			b.Relation.Tablespace, b.Relation.Database, b.Relation.FileNode, b.Number, b.Fork)
		// If a record has one page twice, the later image is the one kept.
		n := len(w.names)
		if again := slices.Index(w.names[own:], name); again >= 0 {
			n = own + again
		}
		w.pages = slices.Grow(w.pages[:len(w.names)*xlog.BlockSize], xlog.BlockSize)
		if err := w.restorer.Restore((*page.Page)(w.page(n)), &b.Image); err != nil {
			return &PageError{LSN: r.LSN, Block: b.ID, Err: err, version: r.Version}
		}
		if n == len(w.names) {
			w.names = append(w.names, name)
		}
	}
	return nil
}

func (w *WithPages[B]) page(n int) []byte { return w.pages[n*xlog.BlockSize : (n+1)*xlog.BlockSize] }

// Size returns the bytes held by the batch and the pages.
func (w *WithPages[B]) Size() int { return w.Batch.Size() + len(w.names)*xlog.BlockSize }

// Reset empties the batch.
func (w *WithPages[B]) Reset() {
	w.Batch.Reset()
	w.names = w.names[:0]
}

// Save writes each page to a file of its own.
func (w *WithPages[B]) Save(dir *outfile.Dir) error {
	for n, name := range w.names {
		if err := dir.WriteFile(name, w.page(n)); err != nil {
			return err
		}
	}
	return dir.Commit()
}

// PageError is a page image that cannot be restored.
type PageError struct {
	LSN   xlog.LSN
	Block uint8 // the block reference's ID
	Err   error

	version xlog.Version
}

func (e *PageError) Unwrap() error { return e.Err }

func (e *PageError) Error() string {
	return fmt.Sprintf("could not decompress image at %s, block %d", position(e.version, e.LSN), e.Block)
}
