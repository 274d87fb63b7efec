package page

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// savedPages holds the SHA-256 of the page that pg_waldump 18 --save-fullpage
// wrote for each record in testdata, which PostgreSQL 18 logged.
var savedPages = map[string]string{
	"pglz": "b7267628df4c6627c79cfdbae2a35cab537b8387da56bf1597535be6702cce43",
	"lz4":  "c7d8e867ce97312a25db13787cf0c5a5c5a70febc4db79c86af229be09649025",
	"zstd": "29396eb5d8115faf2be07acd864e732e7c5f6ce4c3e83bb029fa120e2d4ad8d5",
}

func realImage(t testing.TB, method string) xlog.Image {
	t.Helper()
	raw, err := os.ReadFile("testdata/" + method + ".record")
	if err != nil {
		t.Fatal(err)
	}
	var r xlog.Record
	if err := r.Decode(18, 0, raw); err != nil {
		t.Fatal(err)
	}
	return r.Block(0).Image
}

func dirtyPage() *Page { return (*Page)(bytes.Repeat([]byte{0xFF}, xlog.BlockSize)) }

func TestRestoresWhatPostgreSQLSaves(t *testing.T) {
	var r Restorer
	for method, want := range savedPages {
		im := realImage(t, method)
		page := dirtyPage()
		if err := r.Restore(page, &im); err != nil {
			t.Fatalf("%s: %v", method, err)
		}
		if sum := sha256.Sum256(page[:]); hex.EncodeToString(sum[:]) != want {
			t.Errorf("%s: the page differs from pg_waldump's", method)
		}

		plain := im
		plain.Compression = xlog.Uncompressed
		plain.Data = append(bytes.Clone(page[:im.HoleOffset]), page[im.HoleOffset+im.HoleLength:]...)
		again := dirtyPage()
		if err := r.Restore(again, &plain); err != nil || *again != *page {
			t.Errorf("%s: the same page, uncompressed, differs (error %v)", method, err)
		}
	}
}

func TestRefusesAnImageOfTheWrongSize(t *testing.T) {
	var r Restorer
	page := new(Page)
	for method := range savedPages {
		for change, damage := range map[string]func(*xlog.Image){
			"cut short":     func(im *xlog.Image) { im.Data = im.Data[:len(im.Data)/2] },
			"smaller hole":  func(im *xlog.Image) { im.HoleLength -= 100 },
			"larger hole":   func(im *xlog.Image) { im.HoleLength += 100 },
			"hole too late": func(im *xlog.Image) { im.HoleOffset = xlog.BlockSize - 1 },
		} {
			im := realImage(t, method)
			damage(&im)
			if err := r.Restore(page, &im); err == nil {
				t.Errorf("%s, %s: no error", method, change)
			}
		}
	}
}

func TestPGLZ(t *testing.T) {
	for _, c := range []struct {
		src, want string
		err       error
	}{
		{"\x00abc", "abc", nil},
		{"\x04ab\x02\x02", "abababa", nil},
		{"\x02a\x0F\x01\x02", strings.Repeat("a", 21), nil},
		{"\x00abcdefgh\x01\x00\x08", "abcdefghabc", nil},
		{"\x02a\x00\x02", "a", errPGLZOffset},
		{"\x02a\x00\x00", "a", errPGLZOffset},
		{"\x02a\x00", "a", errPGLZCut},
		{"\x02a\x0F\x01", "a", errPGLZCut},
		{"\x02a\x0F\x01\xFFb", strings.Repeat("a", 32), errPGLZLong},
	} {
		dst := make([]byte, 32)
		n, err := ExpandPGLZ(dst, []byte(c.src))
		if string(dst[:n]) != c.want || !errors.Is(err, c.err) {
			t.Errorf("%q gives %q, %v; want %q, %v", c.src, dst[:n], err, c.want, c.err)
		}
	}
}

func FuzzRestore(f *testing.F) {
	for method := range savedPages {
		im := realImage(f, method)
		f.Add(im.Data, im.HoleOffset, im.HoleLength, uint8(im.Compression))
	}
	var r Restorer
	f.Fuzz(func(t *testing.T, data []byte, offset, length uint16, method uint8) {
		im := xlog.Image{Data: data, HoleOffset: offset, HoleLength: length, Compression: xlog.Compression(method % 5)}
		zeros, ones := new(Page), dirtyPage()
		if r.Restore(zeros, &im) != nil {
			return
		}
		if err := r.Restore(ones, &im); err != nil || *zeros != *ones {
			t.Errorf("the page depends on what its buffer held before (error %v)", err)
		}
	})
}
