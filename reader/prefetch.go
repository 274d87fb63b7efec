package reader

import (
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/xlog"
)

// A request to object storage takes far longer than a segment takes to decode. So the
// segments that a reader will come to are fetched while it works on an earlier one. Only
// the reader can choose them, since it knows the route and where its range ends.

const (
	// maxPrefetch and maxPrefetchBytes limit what is fetched ahead of one reader.
	maxPrefetch      = 8
	maxPrefetchBytes = 128 << 20
	// maxReach leaves room for every worker of a scan to have its segments.
	maxReach = 2 * maxPrefetch
)

// prefetcher belongs to a reader that goes through the WAL in order. It fetches nothing
// ahead until the reader proves to be a long one, so a look at one place costs one request.
type prefetcher struct {
	archive *Archive // nil if there is nothing to prefetch
	limit   xlog.LSN // no segment from here on is wanted
	at      xlog.LSN // the start of the furthest segment that the reader has been in
	reach   int      // how many segments after that one may be touched
}

func (a *Archive) newPrefetcher(limit xlog.LSN) prefetcher {
	if !a.store.HasRemote() {
		return prefetcher{}
	}
	return prefetcher{archive: a, limit: limit}
}

// enter is told that the reader is at pos.
func (p *prefetcher) enter(pos xlog.LSN) {
	if p.archive == nil {
		return
	}
	if start := p.archive.format.SegmentStart(pos); p.at == 0 {
		p.at = start
	} else if start > p.at {
		p.at = start
		p.widen(min(max(4*p.reach, 2), maxReach))
	}
}

// widen fetches up to reach segments ahead.
func (p *prefetcher) widen(reach int) {
	if p.archive == nil {
		return
	}
	p.reach = max(p.reach, reach)
	a, at, bytes := p.archive, p.at, int64(0)
	for i := range min(p.reach, maxPrefetch) {
		s, ok := a.route.Load().From(a.format.SegmentEnd(at))
		if !ok || s.Start >= p.limit {
			return
		}
		size, _ := a.store.RemoteSize(s.File)
		if at, bytes = s.Start, bytes+size; i > 0 && bytes > maxPrefetchBytes {
			return
		}
		if s.Loose == nil {
			a.store.Prefetch(s.File)
		}
	}
}

// allows reports whether a scan's workers may be sent to pos yet.
func (p *prefetcher) allows(pos xlog.LSN) bool {
	return p.archive == nil || pos < p.at+xlog.LSN(p.reach+1)*xlog.LSN(p.archive.format.SegmentSize)
}

// measureWhileCached learns what the audit will ask about a remote segment that has just
// been read. By then the cache may have lost it.
func (a *Archive) measureWhileCached(s route.Segment) {
	if a.observer != nil && s.Loose == nil && s.InTree() && a.store.IsRemote(s.Path) {
		a.observer.measure(s.File)
	}
}
