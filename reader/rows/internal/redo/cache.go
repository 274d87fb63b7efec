package redo

import (
	"github.com/walsift/walsift/reader/internal/scratch"
	"github.com/walsift/walsift/xlog"
)

// cache holds pages: a bounded number in memory, and the rest in a temporary file.
// A page that it returns stays valid until a second other page has been asked for.
type cache struct {
	files map[xlog.Relation]*file
	// recent spares most records the map. It goes by the low bits of the relfilenode.
	recent [16]*file

	frames []frame
	// There may be allowed frames. That grows towards limit only as evicted pages are
	// needed again, since a mass delete gains nothing from more.
	allowed, limit int
	free           []int32 // frames that hold no page
	hand           int32   // the next frame that may be evicted
	pinned         int32   // the frame last returned
	fresh          []heapPage
	forecast       *Forecast // nil if there is none

	disk scratch.Slots
	err  error // the first failure of the temporary file
}

// firstFrames is how many frames are allowed at the start.
const firstFrames = 1024

type frame struct {
	page  *heapPage
	place *place // which points back to this frame
	key   Key    // the page's, in the forecast
	used  bool   // since the hand last passed
}

// place says where a page is: in frame n-1 if n is positive, and in the temporary
// file's slot firstSlot-n if n is at most firstSlot.
type place int32

const (
	unseen    place = 0
	lost      place = -1 // a record has changed it, so a base backup's copy is stale
	firstSlot place = -2
)

// groupSize is how many blocks' places are allocated together.
const groupSize = 128

type file struct {
	rel    xlog.Relation
	groups map[xlog.BlockNumber]*[groupSize]place // by their first block

	lastFirst xlog.BlockNumber
	last      *[groupSize]place
}

func (c *cache) placeOf(rel xlog.Relation, block xlog.BlockNumber) *place {
	recent := &c.recent[int(rel.FileNode)%len(c.recent)]
	f := *recent
	if f == nil || f.rel != rel {
		if f = c.files[rel]; f == nil {
			f = &file{rel: rel, groups: map[xlog.BlockNumber]*[groupSize]place{}}
			c.files[rel] = f
		}
		*recent = f
	}
	if first := block &^ (groupSize - 1); f.last == nil || f.lastFirst != first {
		if f.lastFirst, f.last = first, f.groups[first]; f.last == nil {
			f.last = new([groupSize]place)
			f.groups[first] = f.last
		}
	}
	return &f.last[block%groupSize]
}

// get returns the page at a place, or nil if there is none.
func (c *cache) get(at *place, key Key) *heapPage {
	switch where := *at; {
	case where > 0:
		f := &c.frames[where-1]
		f.used, c.pinned = true, int32(where-1)
		return f.page
	case where <= firstSlot:
		c.allowed = min(c.allowed+8, c.limit)
		*at = lost // so that the slot is not given away before it has been read
		p, slot := c.put(at, key), int32(firstSlot-where)
		if err := c.disk.Read(p[:], slot, len(p), 0); err != nil {
			c.fail(err)
			c.drop(at)
			return nil
		}
		c.disk.Free(slot)
		return p
	}
	return nil
}

// put returns memory for the page at a place, for the caller to overwrite.
func (c *cache) put(at *place, key Key) *heapPage {
	if *at <= 0 {
		c.drop(at)
		i := c.emptyFrame()
		*at, c.frames[i].place, c.frames[i].key = place(i+1), at, key
	}
	return c.get(at, key)
}

func (c *cache) drop(at *place) {
	switch where := *at; {
	case where > 0:
		c.free = append(c.free, int32(where-1))
	case where <= firstSlot:
		c.disk.Free(int32(firstSlot - where))
	}
	*at = lost
}

func (c *cache) emptyFrame() int32 {
	if n := len(c.free); n > 0 {
		i := c.free[n-1]
		c.free = c.free[:n-1]
		return i
	}
	if len(c.frames) < c.allowed {
		if len(c.fresh) == 0 {
			n := min(len(c.frames)+2, 128)
			if c.allowed > firstFrames { // in many steps, each would start the garbage collector
				n = c.limit - len(c.frames)
			}
			c.fresh = make([]heapPage, n)
		}
		c.frames, c.fresh = append(c.frames, frame{page: &c.fresh[0]}), c.fresh[1:]
		return int32(len(c.frames) - 1)
	}
	i := c.victim()
	f := &c.frames[i]
	if c.forecast != nil && c.forecast.counts[f.key] == 0 {
		*f.place = lost // no row on it will change again
		return i
	}
	slot, err := c.disk.Put(f.page[:])
	if *f.place = firstSlot - place(slot); err != nil {
		*f.place = lost
		c.fail(err)
	}
	return i
}

// candidates is how many frames are compared by the forecast.
const candidates = 16

// victim moves the hand past the frame to evict. That is the next one that has not been used
// since the hand last passed, unless fewer records are expected for another just after it.
func (c *cache) victim() int32 {
	i := c.hand
	for ; c.frames[i].used || i == c.pinned; i = c.after(i) {
		c.frames[i].used = false
	}
	best := i
	if c.forecast != nil {
		expected := func(i int32) remaining { return c.forecast.counts[c.frames[i].key] }
		for n, j := 1, c.after(i); n < candidates; n, j = n+1, c.after(j) {
			if j != c.pinned && expected(j) < expected(best) {
				best = j
			}
		}
	}
	for ; i != best; i = c.after(i) {
		c.frames[i].used = false
	}
	c.hand = c.after(best)
	return best
}

func (c *cache) after(i int32) int32 {
	if int(i+1) == len(c.frames) {
		return 0
	}
	return i + 1
}

func (c *cache) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// dropFrom drops a file's pages from a block on.
func (c *cache) dropFrom(rel xlog.Relation, from xlog.BlockNumber) {
	f := c.files[rel]
	if f == nil {
		return
	}
	for first, group := range f.groups {
		for i := range group {
			if first+xlog.BlockNumber(i) >= from {
				c.drop(&group[i])
			}
		}
	}
	if from == 0 {
		delete(c.files, rel)
		clear(c.recent[:])
	}
}

func (c *cache) dropAll() {
	clear(c.files)
	clear(c.recent[:])
	c.disk.FreeAll()
	c.free = c.free[:0]
	for i := range c.frames {
		c.frames[i].place, c.free = nil, append(c.free, int32(i))
	}
}
