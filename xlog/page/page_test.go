package page

import (
	"testing"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

func realPage(t testing.TB) *Page {
	t.Helper()
	p, im := new(Page), realImage(t, "lz4")
	if err := new(Restorer).Restore(p, &im); err != nil {
		t.Fatal(err)
	}
	return p
}

// The server packs tuples without gaps, so they must cover the page from Upper on.
func TestTuplesFillARealPage(t *testing.T) {
	p, im := realPage(t), realImage(t, "lz4")
	h := p.Header()
	if !p.IsHeap() || h.Lower != im.HoleOffset || h.Upper != im.HoleOffset+im.HoleLength {
		t.Fatalf("the header %+v does not match the hole of %d bytes at %d", h, im.HoleLength, im.HoleOffset)
	}
	used := 0
	for n, pointer := range p.LinePointers() {
		if pointer.State != Normal {
			continue
		}
		tuple, err := p.Tuple(pointer)
		if err != nil || tuple.Xmax == 0 && tuple.CTID.Offset != n || int(tuple.HeaderSize)+len(tuple.Columns()) != int(pointer.Length) {
			t.Errorf("line pointer %d, %+v, gives %+v, %v", n, pointer, tuple, err)
		}
		used += (int(pointer.Length) + 7) &^ 7
	}
	if used == 0 || used != xlog.BlockSize-int(h.Upper) {
		t.Errorf("the tuples take %d bytes from offset %d", used, h.Upper)
	}
}

func TestImpossibleTuples(t *testing.T) {
	var p Page
	p[100+22], p[200+22] = 40, rmgr.TupleHeaderSize-1
	for name, pointer := range map[string]LinePointer{
		"a redirect":            {Redirect, 3, 0},
		"past the page":         {Normal, xlog.BlockSize - 24, 32},
		"shorter than a header": {Normal, 100, 22},
		"a header past its end": {Normal, 100, 32},
		"too short a header":    {Normal, 200, 32},
	} {
		if tuple, err := p.Tuple(pointer); err == nil {
			t.Errorf("%s gives %+v", name, tuple)
		}
	}
	if p.IsHeap() {
		t.Error("a page that was never used is taken for a table's")
	}
}

func FuzzTuples(f *testing.F) {
	f.Add(realPage(f)[:])
	f.Add([]byte("a lower bound\xFF far past the end of the page"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Page
		copy(p[:], data)
		for n, pointer := range p.LinePointers() {
			if p.IsHeap() && n > MaxTuples {
				t.Fatalf("a table's page has line pointer %d", n)
			}
			if tuple, err := p.Tuple(pointer); err == nil && rmgr.TupleHeaderSize+len(tuple.Data) != int(pointer.Length) {
				t.Fatalf("%+v gives a tuple with %d bytes of data", pointer, len(tuple.Data))
			}
		}
	})
}
