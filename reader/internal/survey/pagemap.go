package survey

import (
	"io"
	"slices"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// pageMap is what all the page headers of one file say.
type pageMap struct {
	file       *store.File
	size       int64 // in plain bytes
	compressed bool
	format     xlog.Format // without a long header, it has no segment size or system identifier
	firstUsed  int64       // the offset of the first page that is not all zeros; -1 if there is none
	runs       []run       // in the order of the file

	// firstConfirmed says that the records on the first valid page bear out its address.
	firstConfirmed bool
}

// run is a series of pages that follow one another in the file as they do in the
// WAL, on one timeline. There may be invalid pages among them.
type run struct {
	firstPage, lastPage int64    // the offsets of the first and the last valid page
	base                xlog.LSN // a page's address minus its offset, the same for all of them
	pages               int      // how many are valid
	timeline            xlog.Timeline
}

func (r run) agreesWith(other run) bool { return r.base == other.base && r.timeline == other.timeline }

const (
	mapBlockSize = 256 << 10
	// maxNonWAL is how far past a file's first data the search for a page goes.
	maxNonWAL = xlog.DefaultSegmentSize
	// maxSlowZeros is how far the search goes, even through zeros, in the formats
	// that are slow to inflate.
	maxSlowZeros = 64 << 20
)

// mapPages reads a whole file. The map that it returns has at least one run.
func mapPages(st *store.Store, f *store.File) (*pageMap, error) {
	m := &pageMap{file: f, firstUsed: -1, format: xlog.Format{PageSize: xlog.DefaultPageSize}}
	c, err := st.Open(f)
	if err == nil {
		defer c.Close()
		err = m.read(c)
	}
	if err != nil {
		return nil, store.InFile(f.Path, err)
	}
	return m, nil
}

func (m *pageMap) read(c *store.Contents) (err error) {
	// The size that gzip claims is meaningless while its stream is unfinished.
	if c.Codec() != codec.Gzip && c.ClaimedSize() > xlog.MaxSegmentSize {
		return store.ErrTooLarge
	}
	m.compressed = c.Compressed()
	slow := c.Codec() == codec.Bzip2 || c.Codec() == codec.XZ || c.Codec() == codec.LZMA
	block, head := readpath.Buffer(mapBlockSize), []byte(nil)
	for err == nil {
		var n int
		n, err = c.ReadAt(block, m.size)
		if m.size == 0 {
			head = slices.Clone(block[:min(n, sniff.HeadSize)])
			if refusal := m.begin(block[:n]); refusal != nil {
				return refusal
			}
		}
		for page := range slices.Chunk(block[:n], m.format.PageSize) {
			m.add(page)
		}
		if m.compressed && m.size > xlog.MaxSegmentSize {
			return store.ErrTooLarge
		}
		enoughData := m.firstUsed >= 0 && m.size > m.firstUsed+maxNonWAL
		enoughTime := slow && m.size > maxSlowZeros
		if m.runs == nil && (enoughData || enoughTime) {
			err = io.EOF
		}
	}
	// The pages before a corrupt spot in a compressed stream are still worth reading.
	// A reader meets the error when it gets there.
	salvaged := m.compressed && m.runs != nil
	switch {
	case !store.IsEnd(err) && !salvaged:
		return err
	case m.runs == nil && m.firstUsed > 0:
		return sniff.ErrNotWAL
	case m.runs == nil:
		return sniff.WhyNotWAL(head)
	}
	return nil
}

// begin looks at the start of the file. It takes the page size from a long header
// if the second page bears that size out, and refuses WAL of an unsupported server.
func (m *pageMap) begin(block []byte) error {
	first, firstValid := sniff.PageHeader(block)
	if format, declared := sniff.DeclaredFormat(first); firstValid && declared {
		second, ok := sniff.PageHeader(block[min(len(block), format.PageSize):])
		if ok && second.Address == first.Address+xlog.LSN(format.PageSize) {
			m.format.PageSize = format.PageSize
		}
		return nil
	}
	// A damaged magic can look like that of an unsupported server, but then the
	// second page is valid.
	if secondValid := sniff.IsWAL(block[min(len(block), m.format.PageSize):]); !firstValid && secondValid {
		return nil
	}
	return sniff.UnsupportedServer(block)
}

// add takes the next page of the file.
func (m *pageMap) add(page []byte) {
	offset := m.size
	m.size += int64(len(page))
	if m.firstUsed < 0 && !sniff.IsZeros(page) {
		m.firstUsed = offset
	}
	h, ok := sniff.PageHeader(page)
	if !ok || h.Address%xlog.LSN(m.format.PageSize) != 0 {
		return
	}
	if format, declared := sniff.DeclaredFormat(h); declared && m.format.SegmentSize == 0 && format.PageSize == m.format.PageSize {
		m.format = format
	} else if m.format.Version == 0 {
		m.format.Version, _ = xlog.VersionOf(h.Magic)
	}
	next := run{firstPage: offset, lastPage: offset, base: h.Address - xlog.LSN(offset), pages: 1, timeline: h.Timeline}
	n := len(m.runs)
	if n == 0 {
		m.firstConfirmed = recordsConfirmAddress(page, h)
	}
	// One odd page between two that agree is damaged, and does not end the run.
	if n > 1 && m.runs[n-1].pages == 1 && m.runs[n-2].agreesWith(next) {
		n--
		m.runs = m.runs[:n]
	}
	if n > 0 && m.runs[n-1].agreesWith(next) {
		m.runs[n-1].lastPage = offset
		m.runs[n-1].pages++
		return
	}
	m.runs = append(m.runs, next)
}

// stretch is a range of a file, and where in the WAL it belongs. The byte at offset
// n has the LSN base+n.
type stretch struct {
	from, to int64
	base     xlog.LSN
}

// stretches divides the file wherever its pages jump forward in the WAL, as they
// do in segments joined by cat with one left out. They come in order of LSN.
//
// A jump backward starts no stretch: such pages are left over in a recycled
// segment. The exception is a ring buffer that has wrapped around, in which the
// older pages at the end of the file lead up to the first page of the file.
func (m *pageMap) stretches() (all []stretch, wrapped bool) {
	first := m.runs[0]
	if m.firstAddressIsDamaged() {
		first = m.runs[1]
	}
	all = []stretch{{m.firstUsed, m.size, first.base}}
	for _, r := range m.runs {
		last := &all[len(all)-1]
		switch {
		case r.firstPage <= first.firstPage || r.base == last.base:
		case len(all) == 1 && m.firstUsed == 0 && m.wrapsInto(r, first):
			last.to = r.firstPage
			return []stretch{{r.firstPage, m.size, r.base}, *last}, true
		case r.pages > 1 && int64(r.base-last.base) > 0:
			last.to = r.firstPage
			all = append(all, stretch{r.firstPage, m.size, r.base})
		}
	}
	return all, false
}

// wrapsInto reports whether the run older, if it went on past the end of the file
// and around to its start, would become the run newer.
func (m *pageMap) wrapsInto(older, newer run) bool { return older.base == newer.base-xlog.LSN(m.size) }

// firstAddressIsDamaged reports whether the first valid page disagrees with the
// pages right after it, and nothing speaks for it.
func (m *pageMap) firstAddressIsDamaged() bool {
	if len(m.runs) < 2 || m.firstConfirmed {
		return false
	}
	first, second := m.runs[0], m.runs[1]
	outvoted := first.pages == 1 && second.pages > 1
	adjacent := second.firstPage == first.firstPage+int64(m.format.PageSize)
	return outvoted && adjacent && !m.wrapsInto(second, first)
}

// hasPageFrom reports whether a stretch has a valid page at or after an offset.
func (m *pageMap) hasPageFrom(s stretch, offset int64) bool {
	return slices.ContainsFunc(m.runs, func(r run) bool { return r.base == s.base && r.lastPage >= offset })
}

// timelineBefore returns the timeline of a stretch's last page before the offset
// end. Timelines never go down, so if a later page has a lower one, that counts.
func (m *pageMap) timelineBefore(s stretch, end int64) (tli xlog.Timeline) {
	for _, r := range m.runs {
		switch {
		case r.base != s.base:
		case r.firstPage < end || tli == 0:
			tli = r.timeline
		default:
			tli = min(tli, r.timeline)
		}
	}
	return tli
}
