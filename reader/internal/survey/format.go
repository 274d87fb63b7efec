package survey

import (
	"math/bits"
	"slices"

	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// FirstPage returns the format that a file's first page declares, and that page's
// address. If the file does not start like a segment, the error says why.
func FirstPage(st *store.Store, f *store.File) (xlog.Format, xlog.LSN, error) {
	head, err := st.Peek(f, sniff.HeadSize)
	if err != nil {
		return xlog.Format{}, 0, store.InFile(f.Path, err)
	}
	if h, ok := sniff.PageHeader(head); ok {
		if format, ok := sniff.DeclaredFormat(h); ok {
			return format, h.Address, nil
		}
	}
	return xlog.Format{}, 0, store.InFile(f.Path, sniff.WhyNotWAL(head))
}

// FormatAt returns the format of the segment that holds pos, if one of the files,
// which must be named like segments, is that segment.
func FormatAt(st *store.Store, files []*store.File, pos xlog.LSN) (xlog.Format, bool) {
	for _, f := range files {
		if !mayHold(f.Name.Segment, pos) {
			continue
		}
		if format, address, err := FirstPage(st, f); err == nil && format.SegmentStart(pos) == address {
			return format, true
		}
	}
	return xlog.Format{}, false
}

// mayHold reports whether the named segment holds pos at some segment size.
func mayHold(name xlog.SegmentName, pos xlog.LSN) bool {
	if name.High != uint32(pos>>32) {
		return false
	}
	for size := xlog.MinSegmentSize; size <= xlog.MaxSegmentSize; size *= 2 {
		if name.Number == uint32(pos)/uint32(size) {
			return true
		}
	}
	return false
}

const (
	// maxVoters limits how many files ElectFormat opens.
	maxVoters = 64
	// winningLead is how far ahead a format must be to end the election early. In a
	// sound archive that takes two files, however many there are.
	winningLead = 2
)

// ElectFormat returns the format that most of a sample of the files declare. There
// must be at least one file. If none of the sample starts like a segment, the
// error is that of the first.
func ElectFormat(st *store.Store, files []*store.File) (xlog.Format, error) {
	var votes election
	var firstErr error
	for _, i := range sample(len(files), maxVoters) {
		format, _, err := FirstPage(st, files[i])
		if err != nil {
			if firstErr == nil {
				firstErr = err
			}
		} else if votes.add(format) >= winningLead {
			break
		}
	}
	if votes == nil {
		return xlog.Format{}, firstErr
	}
	return votes.leader(), nil
}

// sample returns up to limit of the numbers below n: the first, the middle, the
// quarters and so on. Bad files tend to be neighbours, so the sample is spread out.
func sample(n, limit int) []int {
	var order []int
	for step := range uint8(255) {
		i := int(int64(bits.Reverse8(step)) * int64(n) >> 8)
		if len(order) < limit && !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	return order
}

// election counts votes for formats. The leader comes first, and keeps its place
// in a tie.
type election []candidate

type candidate struct {
	format xlog.Format
	votes  int
}

func (e election) leader() xlog.Format { return e[0].format }

// add counts one vote, and returns by how many votes the leader is ahead.
func (e *election) add(f xlog.Format) (lead int) {
	i := slices.IndexFunc(*e, func(c candidate) bool { return c.format == f })
	if i < 0 {
		i, *e = len(*e), append(*e, candidate{format: f})
	}
	all := *e
	all[i].votes++
	slices.SortStableFunc(all, func(x, y candidate) int { return y.votes - x.votes })
	if len(all) == 1 {
		return all[0].votes
	}
	return all[0].votes - all[1].votes
}

// GuessFormat works out a format from all the pages of a file. It is for a file
// whose first page is damaged or missing.
func GuessFormat(st *store.Store, f *store.File) (xlog.Format, error) {
	m, err := mapPages(st, f)
	if err != nil {
		return xlog.Format{}, err
	}
	return guessFormat([]*pageMap{m}), nil
}

// guessFormat returns the format that most of the files declare. If none of them
// has a long header, it picks a segment size that nothing contradicts.
func guessFormat(maps []*pageMap) xlog.Format {
	var votes election
	for _, m := range maps {
		if m.format.SegmentSize != 0 {
			votes.add(m.format)
		}
	}
	if votes != nil {
		return votes.leader()
	}
	m := maps[0]
	format, base := m.format, m.runs[0].base
	// A segment's name and its LSN together give the size.
	if name := m.file.Name.Segment; m.file.IsSegment() && name.Number != 0 {
		format.SegmentSize = int(uint32(base) / name.Number)
		if format.Validate() == nil && format.StartOf(name) == base {
			return format
		}
	}
	// The file may be exactly one segment.
	format.SegmentSize = int(m.size)
	if format.Validate() == nil && format.SegmentStart(base) == base {
		return format
	}
	// Take the default size, or the least larger one at which no segment would start
	// among the pages. A page that starts a segment would have had a long header.
	crossesSegmentStart := func(m *pageMap) bool {
		r := m.runs[0]
		return format.SegmentStart(r.base+xlog.LSN(r.lastPage)) >= r.base+xlog.LSN(r.firstPage)
	}
	format.SegmentSize = xlog.DefaultSegmentSize
	for format.SegmentSize < xlog.MaxSegmentSize && slices.ContainsFunc(maps, crossesSegmentStart) {
		format.SegmentSize *= 2
	}
	return format
}
