package xlog_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"reflect"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

var smallFormat = xlog.Format{Version: 18, SegmentSize: xlog.MinSegmentSize, PageSize: xlog.DefaultPageSize, SystemID: 7}

// segmentLog collects what a Writer writes, and can fail.
type segmentLog struct {
	bytes.Buffer
	created, closed int
	room            int // if set, writes fail beyond it
}

var errNoRoom = errors.New("no room")

func (s *segmentLog) create(xlog.SegmentName) (io.WriteCloser, error) {
	s.created++
	return s, nil
}

func (s *segmentLog) Write(p []byte) (int, error) {
	if s.room > 0 && s.Len()+len(p) > s.room {
		return 0, errNoRoom
	}
	return s.Buffer.Write(p)
}

func (s *segmentLog) Close() error {
	s.closed++
	return nil
}

func ExampleWriter() {
	create := func(name xlog.SegmentName) (io.WriteCloser, error) {
		fmt.Println("creating", name)
		return new(segmentLog), nil // or os.Create(name.String())
	}
	format := xlog.Format{Version: 18, SegmentSize: 1 << 20, PageSize: 8192}
	w, err := xlog.NewWriter(create, format, 1, 0x1FFF00)
	if err != nil {
		log.Fatal(err)
	}
	noop := &xlog.Record{Rmgr: xlog.RmgrXLOG, Info: 0x20, Main: make([]byte, 1000)}
	if err := errors.Join(w.Append(noop), w.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(noop.LSN, noop.End)
	// Output:
	// creating 000000010000000000000001
	// creating 000000010000000000000002
	// 0/1FFF00 0/200330
}

func TestWriterCoversTheGapBeforeItsStart(t *testing.T) {
	const base = 0x500000
	for start, want := range map[xlog.LSN]xlog.LSN{
		0: 40, 16: 40, 40: 40, 48: 48, 8184: 8184, 8192: 8216, 8200: 8216, 8216: 8216, 8224: 8224, 1<<20 - 8: 1<<20 - 8,
	} {
		var out segmentLog
		w, err := xlog.NewWriter(out.create, smallFormat, 3, base+start)
		if err != nil {
			t.Fatal(err)
		}
		r := &xlog.Record{Prev: 0x400028, Info: 0x20}
		if err := errors.Join(w.Append(r), w.Close()); err != nil {
			t.Fatal(err)
		}
		if r.LSN != base+want || r.Prev != 0x400028 {
			t.Errorf("start %v: the record is at %v and links to %v", start, r.LSN, r.Prev)
		}
		// Each page on the way must say how much of the gap is left.
		for page, left := xlog.LSN(0), smallFormat.Capacity(base, r.LSN); page <= want; page += 8192 {
			h, _ := xlog.ParsePageHeader(out.Bytes()[page:])
			if err := smallFormat.CheckPage(&h, base+page); err != nil {
				t.Fatal(err)
			}
			if int64(h.Remaining) != left || (h.Flags&xlog.PageContinues != 0) != (left > 0) || h.Timeline != 3 {
				t.Fatalf("start %v: page %v is %+v, with %d bytes left", start, page, h, left)
			}
			left -= int64(8192 - smallFormat.HeaderSize(page))
		}
		if out.created != out.closed || out.Len() != out.closed<<20 {
			t.Errorf("start %v: %d files created, %d closed, %d bytes", start, out.created, out.closed, out.Len())
		}
	}
}

func TestWriterNeverClosesAFileThatIsNotWhole(t *testing.T) {
	out := segmentLog{room: 3 << 19}
	w, err := xlog.NewWriter(out.create, smallFormat, 1, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{w.Append(&xlog.Record{Main: make([]byte, 2<<20)}), w.Append(&xlog.Record{}), w.Close()} {
		if !errors.Is(err, errNoRoom) {
			t.Errorf("got %v, want the file's error", err)
		}
	}
	if out.created != 2 || out.closed != 1 {
		t.Errorf("%d files created and %d closed, want 2 and 1", out.created, out.closed)
	}
}

func TestWriterRefuses(t *testing.T) {
	var out segmentLog
	start := func(f xlog.Format, tli xlog.Timeline, at xlog.LSN) error {
		_, err := xlog.NewWriter(out.create, f, tli, at)
		return err
	}
	w, err := xlog.NewWriter(out.create, smallFormat, 1, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	blocks := func(v xlog.Version, b ...xlog.Block) error {
		_, err := (&xlog.Record{Version: v, Blocks: b}).Encode(nil)
		return err
	}
	_, _, short := w.AppendRaw(make([]byte, 23))
	_, topXID := (&xlog.Record{Version: 13, TopXID: 5}).Encode(nil)
	for want, err := range map[string]error{
		"segment size":     start(xlog.Format{Version: 18}, 1, 0),
		"PostgreSQL 9":     start(xlog.Format{Version: 9, SegmentSize: 1 << 20, PageSize: 8192}, 1, 0),
		"numbered from 1":  start(smallFormat, 0, 0),
		"multiple of 8":    start(smallFormat, 1, 0x100029),
		"too few":          short,
		"top-level xid":    topXID,
		"off at 0/102008":  w.Abandon(0x102008),
		"off at 0/100000":  w.Abandon(0x100000),
		"must rise":        blocks(18, xlog.Block{ID: 1}, xlog.Block{ID: 1}),
		"no fork":          blocks(18, xlog.Block{Fork: 16}),
		"65536 bytes":      blocks(18, xlog.Block{Data: make([]byte, 1<<16)}),
		"add up to a page": blocks(18, xlog.Block{HasImage: true}),
		"have a hole":      blocks(18, xlog.Block{HasImage: true, Image: xlog.Image{HoleLength: 8}}),
		"has no lz4":       blocks(14, xlog.Block{HasImage: true, Image: xlog.Image{Compression: xlog.LZ4}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if err := w.Close(); err != nil || w.Close() != nil || w.Append(&xlog.Record{}) == nil {
		t.Errorf("a closed Writer must close again, and take no record (%v)", err)
	}
}

func TestEncodeIsTheInverseOfDecode(t *testing.T) {
	table := xlog.Relation{Tablespace: 1663, Database: 5, FileNode: 16384}
	for _, v := range []xlog.Version{14, 18, 19} {
		want := xlog.Record{
			LSN: 0x100028, Prev: 0xFFF00, XID: 9, TopXID: 8, Version: v, Rmgr: xlog.RmgrHeap, Info: 0x20, Origin: 2,
			Main: bytes.Repeat([]byte{1}, 256),
			Blocks: []xlog.Block{
				{ID: 0, Relation: table, Number: 3, WillInit: true, Data: []byte("row")},
				{ID: 2, Relation: table, Fork: xlog.VisibilityFork, Data: []byte{}, HasImage: true, Image: xlog.Image{
					Data: []byte("packed"), HoleOffset: 24, HoleLength: 100, Compression: xlog.PGLZ, Apply: true,
				}},
				{ID: 32, Data: []byte{7}, HasImage: true, Image: xlog.Image{Data: make([]byte, xlog.BlockSize)}},
			},
		}
		encoded, err := want.Encode([]byte("kept"))
		if err != nil {
			t.Fatal(err)
		}
		want.Raw = bytes.TrimPrefix(encoded, []byte("kept"))
		var got xlog.Record
		if err := got.Decode(v, want.LSN, want.Raw); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("PostgreSQL %v: the record does not decode to its parts (%v)", v, err)
		}
	}
}

func TestWriterDoesNotWrapAround(t *testing.T) {
	var files segmentLog
	w, err := xlog.NewWriter(files.create, smallFormat, 1, 1<<64-64)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Append(&xlog.Record{Main: make([]byte, 100)}); err == nil || files.created != 1 {
		t.Errorf("a record past the last LSN gives %v and %d files", err, files.created)
	}
}
