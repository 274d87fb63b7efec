package redo

import "github.com/walsift/walsift/xlog"

// WarmRecords is how many records Warm looks at.
const WarmRecords = 64

// Warm brings the line pointers of the next records' pages into the processor's cache, and changes
// nothing. Here the processor waits for many pages at once, and in Apply it would wait for each.
func (p *Pages) Warm(next []xlog.Record) {
	c := &p.cache
	if c.allowed <= firstFrames { // the pages are not used at random
		return
	}
	var (
		places [WarmRecords]*place
		pages  [WarmRecords]*heapPage
	)
	count, found := 0, 0
	for i := range next[:min(len(next), WarmRecords)] {
		if blocks := next[i].Blocks; len(blocks) > 0 && isOfTable(&blocks[0]) {
			places[count] = c.placeOf(blocks[0].Relation, blocks[0].Number)
			count++
		}
	}
	for _, at := range places[:count] {
		if *at > 0 {
			pages[found] = c.frames[*at-1].page
			found++
		}
	}
	const line = 64
	var sum byte
	for _, page := range pages[:found] {
		sum += page[0] + page[line] + page[2*line] + page[3*line] + page[4*line] + page[5*line] + page[6*line]
	}
	p.warmed = sum
}
