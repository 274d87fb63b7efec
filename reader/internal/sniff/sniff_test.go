package sniff

import (
	"archive/tar"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func segment(t *testing.T) ([]byte, xlog.Format) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(100))
	return wal.FS[wal.Segments[0]].Data, wal.Format
}

// edited returns the head of a page, with some bytes replaced.
func edited(page []byte, at int, with ...byte) []byte {
	head := bytes.Clone(page[:HeadSize])
	copy(head[at:], with)
	return head
}

func TestIsWAL(t *testing.T) {
	data, format := segment(t)
	second := data[format.PageSize:]
	for name, c := range map[string]struct {
		head []byte
		want bool
	}{
		"first page":         {data, true},
		"later page":         {second[:xlog.PageHeaderSize], true},
		"half a long header": {data[:xlog.PageHeaderSize], false},
		"unknown magic":      {edited(second, 0, 0x34, 0x12), false},
		"unknown flag":       {edited(second, 2, 0x10), false},
		"timeline zero":      {edited(second, 4, 0), false},
		"address zero":       {edited(second, 8, 0, 0, 0, 0), false},
		"unaligned address":  {edited(second, 8, 8), false},
	} {
		if got := IsWAL(c.head); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyASegmentsFirstPageDeclaresTheFormat(t *testing.T) {
	data, format := segment(t)
	h, _ := PageHeader(data)
	if got, ok := DeclaredFormat(h); !ok || got != format {
		t.Errorf("got %+v, %t; want %+v", got, ok, format)
	}
	for name, head := range map[string][]byte{
		"later page":                 data[format.PageSize:],
		"long header in mid-segment": edited(data, 9, 0x20),
		"impossible segment size":    edited(data, 32, 1),
	} {
		h, _ := PageHeader(head)
		if got, ok := DeclaredFormat(h); ok {
			t.Errorf("%s declares %+v", name, got)
		}
	}
}

func TestOtherContents(t *testing.T) {
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "x"}); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		head             []byte
		tar, zeros, text bool
	}{
		"tar":              {head: header.Bytes(), tar: true},
		"cut tar header":   {head: header.Bytes()[:HeadSize-1]},
		"zeros":            {head: make([]byte, 100), zeros: true},
		"zeros, then data": {head: append(make([]byte, 100), 1)},
		"equal bytes":      {head: []byte{1, 1, 1}},
		"history":          {head: []byte("1\t0/2800000\tno recovery target specified\n"), text: true},
		"nothing":          {zeros: true, text: true},
	} {
		if IsTar(c.head) != c.tar || IsZeros(c.head) != c.zeros || IsText(c.head) != c.text {
			t.Errorf("%s: tar %t, zeros %t, text %t", name, IsTar(c.head), IsZeros(c.head), IsText(c.head))
		}
	}
}

func TestWhyNotWAL(t *testing.T) {
	data, _ := segment(t)
	for want, head := range map[string][]byte{
		"it is empty":           nil,
		"all zeros":             make([]byte, HeadSize),
		"5 bytes cannot hold":   []byte("hello"),
		"big-endian":            edited(data, 0, 0xD1, 0x18, 0, 2),
		"32-bit":                slices.Concat(data[:20], data[24:40], []byte{50, 0, 0, 0}),
		"9.6 or older":          edited(data, 0, 0x93, 0xD0),
		"that of no release":    edited(data, 0, 0x17, 0xD1),
		"its header is damaged": edited(data, 32, 1),
		"or it is encrypted":    bytes.Repeat([]byte("text"), 100),
	} {
		if err := WhyNotWAL(head); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q in it", err, want)
		}
	}
	if err := UnsupportedServer(data); err != nil {
		t.Errorf("a sound page is refused: %v", err)
	}
}
