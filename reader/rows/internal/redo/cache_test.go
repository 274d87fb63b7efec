package redo

import (
	"math/rand/v2"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// useAtRandom counts up a byte in each of some pages, and returns how often one had to be read back.
func useAtRandom(t *testing.T, blocks []xlog.Block, inMemory int, f *Forecast) (readBack int) {
	pages := New(inMemory)
	defer pages.Close()
	pages.Plan(f)
	uses := map[xlog.BlockNumber]byte{}
	for _, b := range blocks {
		if *pages.cache.placeOf(b.Relation, b.Number) <= firstSlot {
			readBack++
		}
		b.WillInit = uses[b.Number] == 0
		if f != nil {
			f.pass(KeyOf(&b))
		}
		v := pages.visit(&b)
		if v.page == nil || v.page[xlog.BlockSize-1] != uses[b.Number] {
			t.Fatalf("block %d is lost or stale after %d uses: %v", b.Number, uses[b.Number], pages.Err())
		}
		v.page[xlog.BlockSize-1]++
		uses[b.Number]++
	}
	return readBack
}

func TestForecastSparesTheTemporaryFile(t *testing.T) {
	const inMemory = firstFrames + 200 // so that the cache grows too
	random := rand.New(rand.NewPCG(1, 2))
	blocks := make([]xlog.Block, 20*inMemory)
	var right, wrong Forecast
	for i := range blocks {
		blocks[i] = xlog.Block{Relation: someFile, Number: xlog.BlockNumber(random.IntN(2 * inMemory))}
		right.Expect([]Key{KeyOf(&blocks[i])})
		wrong.Expect([]Key{KeyOf(&xlog.Block{Relation: someFile, Number: xlog.BlockNumber(random.IntN(2 * inMemory))})})
	}
	useAtRandom(t, blocks, inMemory, &wrong)
	if with, without := useAtRandom(t, blocks, inMemory, &right), useAtRandom(t, blocks, inMemory, nil); with > without*4/5 {
		t.Errorf("%d pages are read back with the forecast, and %d without", with, without)
	}
}
