package reader

import (
	"crypto/sha1"
	"fmt"
	"hash"
	"maps"
	"slices"
	"sync"

	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// observer watches the files while a scan reads them, and keeps what
// [Archive.Audit] will need. That saves reading and decompressing them twice.
type observer struct {
	archive *Archive
	copies  map[*store.File]bool // the files of each segment that has several

	mu       sync.Mutex
	measured map[*store.File]store.Measurement
	badPages map[xlog.LSN]Finding // the first of each segment, by the segment's start
}

func newObserver(a *Archive) *observer {
	o := &observer{
		archive: a, copies: map[*store.File]bool{},
		measured: map[*store.File]store.Measurement{}, badPages: map[xlog.LSN]Finding{},
	}
	all := a.route.Load().All
	for i := 1; i < len(all); i++ {
		if areCopies(all[i-1], all[i]) {
			o.copies[all[i-1].File], o.copies[all[i].File] = true, true
		}
	}
	return o
}

// areCopies reports whether two files should have the same plain bytes.
func areCopies(x, y route.Segment) bool {
	sameSegment := x.Start == y.Start && x.Timeline == y.Timeline
	return sameSegment && isWhole(x) && isWhole(y)
}

// isWhole reports whether a segment's file is meant to hold all of it, and no more.
func isWhole(s route.Segment) bool {
	if s.Loose != nil {
		return s.Loose.IsWholeFile()
	}
	return !s.Name.Partial
}

// hashFor returns a hash for a file if there is something to compare it with: the
// checksum in its name, or another copy. Otherwise it returns nil.
func (o *observer) hashFor(f *store.File) hash.Hash {
	if f.Name.SHA1 != "" || o.copies[f] {
		return sha1.New()
	}
	return nil
}

// opened is called when a segment's file has been opened, before any read.
func (o *observer) opened(s route.Segment, c *store.Contents) {
	if c.Compressed() {
		c.HashWith(o.hashFor(s.File))
	}
}

// closing is called before a segment's file is closed. If a reader has got well into
// a compressed file, finishing it now is cheaper than starting over later. A reader
// that only needed the first few pages leaves that to the worker that has the rest.
func (o *observer) closing(s route.Segment, c *store.Contents) {
	if _, done := o.measurementOf(s.File); done || !c.Compressed() {
		return
	}
	segmentSize := int64(o.archive.format.SegmentSize)
	if inflated, ended := c.Progress(); !ended && inflated < segmentSize/8 {
		return
	}
	m := c.Measure(segmentSize)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.measured[s.File] = m
}

func (o *observer) measurementOf(f *store.File) (store.Measurement, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	m, ok := o.measured[f]
	return m, ok
}

// measure returns a file's size and checksum, reading it now if the scan did not.
func (o *observer) measure(f *store.File) store.Measurement {
	if m, done := o.measurementOf(f); done {
		return m
	}
	c, err := o.archive.timedStore.Open(f)
	if err != nil {
		return store.Measurement{Err: err}
	}
	defer c.Close()
	c.HashWith(o.hashFor(f))
	return c.Measure(int64(o.archive.format.SegmentSize))
}

// read is called with the bytes p that were read at an LSN. It checks their page
// headers for two things that a [Reader] may let pass: a timeline that the history
// rules out, and another cluster's file in the midst of other damage.
func (o *observer) read(s route.Segment, p []byte, at xlog.LSN) {
	format, r := o.archive.format, o.archive.route.Load()
	firstPage := format.PageStart(at + xlog.LSN(format.PageSize-1))
	for i := int(firstPage - at); i < len(p); i += format.PageSize {
		page := at + xlog.LSN(i)
		h, _ := xlog.ParsePageHeader(p[i:])
		switch {
		case h.Address != page:
		case page == s.Start && isForeign(format, &h):
			o.noteBadPage(FindingForeign, s, page, fmt.Sprintf("the file is from another cluster: its system identifier is %d, not %d", h.SystemID, format.SystemID))
		case !r.AllowsTimeline(s, page, h.Timeline) && format.CheckPage(&h, page) == nil:
			o.noteBadPage(FindingDamage, s, page, fmt.Sprintf("the page at %v is on timeline %d, where timeline %d should be", page, h.Timeline, r.Ancestry.At(page)))
		}
	}
}

func (o *observer) noteBadPage(kind FindingKind, s route.Segment, page xlog.LSN, message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first, ok := o.badPages[s.Start]; !ok || page < first.LSN {
		o.badPages[s.Start] = Finding{Kind: kind, LSN: page, File: s.Path, Message: message, Blocks: true}
	}
}

// pageFindings returns the first bad page of each segment, in no order.
func (o *observer) pageFindings() []Finding {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.badPages))
}
