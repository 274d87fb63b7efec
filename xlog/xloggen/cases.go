package xloggen

import (
	"fmt"
	"io"

	"github.com/walsift/walsift/xlog"
)

// Case is a step with a name, for table tests.
type Case struct {
	Name string
	Step Step
}

// Cases returns the ready-made awkward cases. Each writes ordinary transactions
// before and after its oddity, and they can follow one another in this order.
func Cases() []Case {
	return []Case{
		{"split-header", SplitHeader},
		{"long-record", LongRecord},
		{"switch-at-page-end", SwitchAtPageEnd},
		{"switch-across-segments", SwitchAcrossSegments},
		{"overwritten-continuation", OverwrittenContinuation},
		{"timeline-fork", TimelineFork},
		{"recycled-tail", RecycledTail},
	}
}

// Commits returns a step of n transactions, each a logical message of up to
// 500 bytes and its commit.
func Commits(n int) Step {
	return func(g *Generator) {
		for i := 0; i < n && g.running(); i++ {
			g.Message(1 + int(g.random.Uint32()%500))
			g.Commit()
		}
	}
}

// ordinary writes a little more than a page of transactions.
func (g *Generator) ordinary() { Commits(30)(g) }

// boundary returns the next multiple of size that leaves room to pad up to just
// before it.
func (g *Generator) boundary(size int) xlog.LSN {
	const room = 128
	return (g.Position()+room)&^xlog.LSN(size-1) + xlog.LSN(size)
}

// SplitHeader writes three records whose headers are split: by a page boundary
// after 8 bytes, by one after 16, and by a segment boundary after 8.
func SplitHeader(g *Generator) {
	for _, split := range []struct{ size, before int }{
		{g.format.PageSize, 8}, {g.format.PageSize, 16}, {g.format.SegmentSize, 8},
	} {
		g.ordinary()
		g.PadTo(g.boundary(split.size) - xlog.LSN(split.before))
	}
	g.ordinary()
}

// LongRecord writes a message so long that no record starts or ends in one of
// its segments. With segments of 1 GB, PostgreSQL allows no such record.
func LongRecord(g *Generator) {
	g.ordinary()
	g.Message(int(g.format.SegmentEnd(g.Position())-g.Position()) + g.format.SegmentSize)
	g.Commit()
	g.ordinary()
}

// SwitchAtPageEnd writes a switch record whose last byte is a page's last, and
// then one whose last byte is a segment's last, which skips nothing.
func SwitchAtPageEnd(g *Generator) {
	for _, size := range []int{g.format.PageSize, g.format.SegmentSize} {
		g.ordinary()
		g.PadTo(g.boundary(size) - xlog.RecordHeaderSize)
		g.Switch()
	}
	g.ordinary()
}

// SwitchAcrossSegments writes a switch record that starts in one segment and
// ends in the next, which then holds nothing else.
func SwitchAcrossSegments(g *Generator) {
	g.ordinary()
	g.PadTo(g.boundary(g.format.SegmentSize) - 8)
	g.Switch()
	g.ordinary()
}

// OverwrittenContinuation writes what a crash and a restart leave: a record
// that lacks its last pages, and OVERWRITE_CONTRECORD in their place. It does so
// twice, at a page boundary and at a segment boundary. The records that were
// cut off are not counted, since readers skip them.
func OverwrittenContinuation(g *Generator) {
	for _, size := range []int{g.format.PageSize, g.format.SegmentSize} {
		g.ordinary()
		if !g.running() {
			return
		}
		cutOff := g.Position()
		g.fail(g.writer.Abandon(g.boundary(size)))
		g.emit(xlog.RmgrXLOG, opOverwrite, 0, g.appendTime(le.AppendUint64(g.main, uint64(cutOff))))
	}
	g.ordinary()
}

// TimelineFork writes what a promotion leaves: a history file, and a segment on
// each timeline that are alike up to a point in mid-page. From there the new one
// has END_OF_RECOVERY, and the old one a few commits that are not counted.
func TimelineFork(g *Generator) {
	g.ordinary()
	g.Switch()
	if !g.running() {
		return
	}
	// The old primary is a second server, which writes the same records at first.
	parent := g.timeline
	oldFiles := &files{create: g.files.create, format: g.format, timeline: parent}
	old := &Generator{format: g.format, random: g.random, files: oldFiles}
	if old.writer, g.err = xlog.NewWriter(oldFiles.open, g.format, parent, g.Position()); g.err != nil {
		return
	}
	g.files.timeline = parent + 1
	g.observer = func(r *xlog.Record) { _, _, old.err = old.writer.AppendRaw(r.Raw) }
	g.ordinary()
	g.observer = nil
	if !g.running() {
		return
	}
	old.last, old.timeline, old.now, old.nextXID = g.last, parent, g.now, g.nextXID
	Commits(3)(old)
	g.fail(old.err)
	g.fail(old.writer.Close())

	g.timeline++
	g.writeHistory(parent)
	g.writer.SetTimeline(g.timeline)
	m := appendUint32s(g.appendTime(g.main), uint32(g.timeline), uint32(parent))
	if g.format.Version >= 17 {
		m = appendUint32s(m, walLevelLogical, 0)
	}
	g.emit(xlog.RmgrXLOG, opEndOfRecovery, 0, m)
	g.ordinary()
}

func (g *Generator) writeHistory(parent xlog.Timeline) {
	if !g.running() {
		return
	}
	if len(g.history) > 0 {
		g.history = append(g.history, '\n')
	}
	switchPoint := g.summary.End.String()
	if g.format.Version >= 19 {
		switchPoint = fmt.Sprintf("%X/%08X", uint32(g.summary.End>>32), uint32(g.summary.End))
	}
	g.history = fmt.Appendf(g.history, "%d\t%s\tno recovery target specified\n", parent, switchPoint)
	file, err := g.files.create(fmt.Sprintf("%08X.history", g.timeline))
	if err == nil {
		_, err = file.Write(g.history)
	}
	if err == nil {
		err = file.Close()
	}
	g.fail(err)
}

// RecycledTail ends the WAL on a page boundary, in a file that was used before:
// the pages after the last record are sound, but were written for an older
// segment. One more such file follows. Any later step is skipped.
func RecycledTail(g *Generator) {
	g.ordinary()
	end := g.boundary(g.format.PageSize)
	if end == g.format.SegmentStart(end) {
		end += xlog.LSN(g.format.PageSize)
	}
	if g.PadTo(end); !g.running() {
		return
	}
	g.files.end, g.files.keepOpen = end, true
	g.fail(g.writer.Close())

	// The files held the two segments before the first, where there are two.
	size, current := xlog.LSN(g.format.SegmentSize), g.format.SegmentStart(end)
	oldStart := max(g.format.SegmentStart(g.summary.Start), 2*size) - 2*size
	if g.files.kept != nil {
		g.writeOldSegment(&tail{g.files.kept, int(end - current)}, oldStart)
	}
	if g.running() {
		var next io.WriteCloser
		if next, g.err = g.files.create(g.format.SegmentName(g.timeline, current+size).String()); g.err == nil {
			g.writeOldSegment(next, oldStart+size)
		}
	}
	g.ended = true
}

// writeOldSegment fills a file with transactions written for the segment at start.
func (g *Generator) writeOldSegment(file io.WriteCloser, start xlog.LSN) {
	if !g.running() {
		return
	}
	old := &Generator{format: g.format, random: g.random, cluster: newCluster()}
	create := func(xlog.SegmentName) (io.WriteCloser, error) { return file, nil }
	old.writer, old.err = xlog.NewWriter(create, g.format, 1, start)
	end := g.format.SegmentEnd(start)
	for old.running() && old.Position() < end-xlog.LSN(g.format.PageSize) {
		Commits(1)(old)
	}
	if old.running() {
		old.PadTo(end)
	}
	g.fail(old.err)
}
