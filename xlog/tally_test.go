package xlog

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// chain lays out records of the Heap resource manager from the LSN 64, each linked to the one before.
func chain(bodies ...[]byte) (wal []byte) {
	prev := 8
	for _, body := range bodies {
		raw := sealed(body)
		binary.LittleEndian.PutUint64(raw[8:], uint64(prev))
		raw[16], raw[17], prev = uint8(len(body))<<4, uint8(RmgrHeap), 64+len(wal)
		Seal(raw)
		wal = slices.Concat(wal, raw, make([]byte, -len(raw)&7))
	}
	return wal
}

func TestShortPrefixStopsAtAnyFlippedBit(t *testing.T) {
	if shortLimit == 0 {
		t.Skip("this processor has no instruction for the CRC")
	}
	random := rand.NewChaCha8([32]byte{2})
	for n := range shortLimit {
		body := make([]byte, n)
		if _, err := random.Read(body); err != nil {
			t.Fatal(err)
		}
		wal := chain(body[:n%70], body, body[:n%9])
		want := len(wal) - (8-n%9)&7
		if RecordHeaderSize+n >= shortLimit {
			want = RecordHeaderSize + n%70
		}
		if got := shortPrefix(wal); got != want {
			t.Fatalf("with a body of %d bytes: got %d, want %d", n, got, want)
		}
		for i := range min(len(wal), 200) {
			wal[i] ^= 1 << (i % 8)
			if got, want := shortPrefix(wal), portablePrefix(wal); got != want {
				t.Fatalf("with a body of %d bytes and byte %d changed: got %d, want %d", n, i, got, want)
			}
			wal[i] ^= 1 << (i % 8)
			if got, want := shortPrefix(wal[:i]), portablePrefix(wal[:i]); got != want {
				t.Fatalf("with a body of %d bytes, cut at %d: got %d, want %d", n, i, got, want)
			}
		}
	}
}

// FuzzTally requires that a tally counts just the records that the general decoder accepts, and
// that Decode's short cuts give what that does.
func FuzzTally(f *testing.F) {
	oneBlock := slices.Concat([]byte{0, blockHasData, 2, 0}, relationAndBlock, []byte{idMainShort, 1, 'd', 'd', 'm'})
	f.Add(oneBlock, []byte{idMainShort, 1, 'x'})
	f.Add(everyPart[RecordHeaderSize:], oneBlock)
	f.Add(oneBlock, oneBlock[:len(oneBlock)-1])
	for bit := range 8 * len(oneBlock) {
		changed := slices.Clone(oneBlock)
		changed[bit/8] ^= 1 << (bit % 8)
		f.Add(oneBlock, changed)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		wal := append(chain(first, second), make([]byte, oneBlockHeaders)...)
		var got, want Tally
		records, last, at := 0, LSN(8), 0
		quick := Record{Blocks: make([]Block, 1)}
		for _, body := range [][]byte{first, second} {
			r := Record{Version: 18, Raw: wal[at : at+RecordHeaderSize+len(body)]}
			err := r.decodeAny()
			sameBlock := func(a, b Block) bool { return reflect.DeepEqual(a, b) }
			if (quick.Decode(18, 0, r.Raw) == nil) != (err == nil) ||
				err == nil && (!slices.EqualFunc(quick.Blocks, r.Blocks, sameBlock) || !slices.Equal(quick.Main, r.Main)) {
				t.Fatalf("Decode gives %+v, and the general decoder %+v and %v", quick, r, err)
			}
			if err != nil || len(r.Raw) >= shortLimit {
				break
			}
			sums := &want.Types[r.Rmgr][r.Info>>4]
			sums.Records, sums.Bytes, sums.ImageBytes = sums.Records+1, sums.Bytes+int64(len(r.Raw)), sums.ImageBytes+int64(r.ImageBytes())
			records, last, at = records+1, LSN(64+at), at+(len(r.Raw)+7)&^7
			want.End = LSN(64 + at)
		}
		if n, l := got.Add(18, 64, 8, wal); n != records || l != last || got.Types != want.Types || got.End != want.End {
			t.Errorf("counted %d records, from %v to %v; want %d, from %v to %v", n, l, got.End, records, last, want.End)
		}
	})
}
