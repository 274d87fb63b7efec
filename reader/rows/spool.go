package rows

import (
	"cmp"
	"iter"
	"slices"

	"github.com/walsift/walsift/reader/internal/scratch"
)

// spool is where changes wait for their commit. It is one sequence of bytes for all
// transactions, in the order of the WAL, so a transaction and its subtransactions need
// no merging: each holds only the extents in which its entries lie.
//
// The bytes are kept in chunks. The newest are in memory and the others in a temporary
// file, and those that no open transaction has an extent in are freed now and then.
type spool struct {
	end      int64
	chunks   []chunk // in order; the last has the byte before end
	inMemory int     // how many of the last chunks are
	limit    int     // on that
	sweepAt  int     // the number of chunks at which to look for free ones
	spare    [][]byte
	disk     scratch.Slots

	// open iterates over what each open transaction holds.
	open iter.Seq[*holding]
}

const chunkSize = 128 << 10

type chunk struct {
	start int64
	data  []byte // nil if it is in the temporary file
	slot  int32
}

// extent is a part of the spool. It begins and ends between two entries.
type extent struct{ start, end int64 }

// holding says where a transaction's entries are. An extent may have those of other
// transactions too, which keeps the extents few.
type holding struct {
	last    extent
	earlier []extent
}

// slack returns how far apart two entries of one extent may lie. It is less than a
// chunk, so that joining them takes in none that has been freed.
func (h *holding) slack() int64 {
	if len(h.earlier) < 64 {
		return 2 << 10
	}
	return chunkSize / 2
}

func (h *holding) add(e extent) {
	switch {
	case h.last.end == 0:
		h.last = e
	case e.start >= h.last.start && e.start-h.last.end <= h.slack():
		h.last.end = max(h.last.end, e.end)
	default:
		h.earlier, h.last = append(h.earlier, h.last), e
	}
}

func (h *holding) all(yield func(extent) bool) {
	for _, e := range h.earlier {
		if !yield(e) {
			return
		}
	}
	if h.last.end != 0 {
		yield(h.last)
	}
}

// tidy sorts the extents, and joins those that overlap.
func (h *holding) tidy() {
	if len(h.earlier) > 0 {
		joined := join(append(h.earlier, h.last))
		h.earlier, h.last = joined[:len(joined)-1], joined[len(joined)-1]
	}
}

func join(extents []extent) []extent {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	joined := extents[:0]
	for _, e := range extents {
		if n := len(joined); n > 0 && e.start <= joined[n-1].end {
			joined[n-1].end = max(joined[n-1].end, e.end)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// append adds an entry, and gives it to a transaction.
func (s *spool) append(entry []byte, h *holding) error {
	h.add(extent{s.end, s.end + int64(len(entry))})
	for len(entry) > 0 {
		if s.end%chunkSize == 0 {
			if err := s.grow(); err != nil {
				return err
			}
		}
		n := copy(s.chunks[len(s.chunks)-1].data[s.end%chunkSize:], entry)
		entry, s.end = entry[n:], s.end+int64(n)
	}
	return nil
}

func (s *spool) grow() error {
	if len(s.chunks) >= s.sweepAt {
		s.sweep()
		s.sweepAt = len(s.chunks) + 4 + len(s.chunks)/4
	}
	if s.inMemory >= s.limit {
		oldest := &s.chunks[len(s.chunks)-s.inMemory]
		slot, err := s.disk.Put(oldest.data)
		if err != nil {
			return err
		}
		s.spare, oldest.data, oldest.slot = append(s.spare, oldest.data), nil, slot
		s.inMemory--
	}
	c := chunk{start: s.end}
	if n := len(s.spare); n > 0 {
		c.data, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		c.data = make([]byte, chunkSize)
	}
	s.chunks = append(s.chunks, c)
	s.inMemory++
	return nil
}

// sweep frees the chunks that no open transaction has an extent in.
func (s *spool) sweep() {
	var live []extent
	for h := range s.open {
		live = slices.AppendSeq(live, h.all)
	}
	live = join(live)
	s.chunks = slices.DeleteFunc(s.chunks, func(c chunk) bool {
		for len(live) > 0 && live[0].end <= c.start {
			live = live[1:]
		}
		switch {
		case len(live) > 0 && live[0].start < c.start+chunkSize:
			return false
		case c.data == nil:
			s.disk.Free(c.slot)
		default:
			s.spare = append(s.spare, c.data)
			s.inMemory--
		}
		return true
	})
}

// cursor reads a spool that is not being added to.
type cursor struct {
	spool  *spool
	window []byte // a part of one chunk
	start  int64  // of window
	loaded []byte // backs window for a chunk in the temporary file
	joined []byte
}

// reset must be called after the spool has changed.
func (c *cursor) reset(s *spool) { c.spool, c.window = s, nil }

// read returns n bytes at a position, which are valid until the next call. It reads
// ahead no further than end.
func (c *cursor) read(at int64, n int, end int64) ([]byte, error) {
	if i := at - c.start; i >= 0 && i+int64(n) <= int64(len(c.window)) {
		return c.window[i : i+int64(n)], nil
	}
	for c.joined = c.joined[:0]; len(c.joined) < n; {
		next := at + int64(len(c.joined))
		if next < c.start || next >= c.start+int64(len(c.window)) {
			if err := c.load(next, end); err != nil {
				return nil, err
			}
		}
		part := c.window[next-c.start:]
		if len(c.joined) == 0 && len(part) >= n {
			return part[:n], nil
		}
		c.joined = append(c.joined, part[:min(len(part), n-len(c.joined))]...)
	}
	return c.joined, nil
}

func (c *cursor) load(at, end int64) error {
	offset := at % chunkSize
	i, _ := slices.BinarySearchFunc(c.spool.chunks, at-offset, func(c chunk, start int64) int { return cmp.Compare(c.start, start) })
	from := &c.spool.chunks[i]
	if from.data != nil {
		c.start, c.window = from.start, from.data
		return nil
	}
	if c.loaded == nil {
		c.loaded = make([]byte, chunkSize)
	}
	c.start, c.window = at, c.loaded[:min(chunkSize-offset, end-at)]
	return c.spool.disk.Read(c.window, from.slot, chunkSize, int(offset))
}
