package redo

import (
	"math/rand/v2"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// countUses counts up a byte in each record's pages, and returns how often one had to be read back.
func countUses(t *testing.T, records []xlog.Record, inMemory int, f *Forecast) (readBack int) {
	pages := New(inMemory)
	defer pages.Close()
	pages.Plan(f)
	uses := map[xlog.BlockNumber]int{}
	for _, r := range records {
		for _, b := range r.Blocks {
			if *pages.cache.placeOf(b.Relation, b.Number) <= firstSlot {
				readBack++
			}
			b.WillInit = uses[b.Number] == 0
			v := pages.visit(&b)
			if v.page == nil || v.page[xlog.BlockSize-1] != byte(uses[b.Number]) {
				t.Fatalf("block %d is lost or stale after %d uses: %v", b.Number, uses[b.Number], pages.Err())
			}
			v.page[xlog.BlockSize-1]++
			uses[b.Number]++
		}
		if f != nil {
			f.pass(&r)
		}
	}
	return readBack
}

func updateOf(blocks ...int) xlog.Record {
	r := xlog.Record{Version: 18, Rmgr: xlog.RmgrHeap, Info: 0x20}
	for id, n := range blocks {
		r.Blocks = append(r.Blocks, xlog.Block{ID: uint8(id), Relation: someFile, Number: xlog.BlockNumber(n)})
	}
	return r
}

func forecastOf(records []xlog.Record) *Forecast {
	f := new(Forecast)
	for i := range records {
		f.Expect(AppendKeys(nil, &records[i]))
	}
	return f
}

func TestForecastSparesTheTemporaryFile(t *testing.T) {
	const inMemory = firstFrames + 200 // so that the cache grows too
	random := rand.New(rand.NewPCG(1, 2))
	var records []xlog.Record
	for range 10 * inMemory {
		records = append(records, updateOf(random.IntN(2*inMemory), random.IntN(2*inMemory)))
	}
	if with, without := countUses(t, records, inMemory, forecastOf(records)), countUses(t, records, inMemory, nil); with > without*4/5 {
		t.Errorf("%d pages are read back with the forecast, and %d without", with, without)
	}
}

// Some pages share a count, and some have more changes than a count can hold.
func TestForecastLosesNoPageThatIsNeeded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	block := func() int { return random.IntN(1+random.IntN(300)) + random.IntN(8)/7<<forecastBits }
	var records []xlog.Record
	for range 3000 {
		records = append(records, updateOf(block(), block()), updateOf(random.IntN(4)))
	}
	countUses(t, records, 3, forecastOf(records))
}
