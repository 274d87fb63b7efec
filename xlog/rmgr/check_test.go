package rmgr

import (
	"slices"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// Each real record is tried with its main data and its first block's data cut to
// every short length, and with other flags set.
func TestCheckAgreesWithDecode(t *testing.T) {
	var d Decoder
	shortcuts := 0
	for _, sample := range samples(t) {
		isHeap := sample.Rmgr == xlog.RmgrHeap && isUsualHeapRecord(sample)
		isHeap2 := isUsualPrune(sample) || isWholeMultiInsert(sample)
		if !isHeap && !isHeap2 && !isUsualCommit(sample) {
			continue // Check is Decode
		}
		shortcuts++
		r := *sample
		r.Blocks = slices.Clone(r.Blocks)
		for _, main := range [][]byte{sample.Main, slices.Repeat([]byte{0xFF}, 24), slices.Repeat([]byte{0xF3}, 24)} {
			for n := range (min(len(main), 24) + 1) * 32 {
				r.Main = main[:n/32]
				if len(r.Blocks) > 0 {
					data := sample.Blocks[0].Data
					r.Blocks[0].Data = data[:min(len(data), n%16)]
					if n%32 >= 16 { // cut from the end instead
						r.Blocks[0].Data = data[:max(0, len(data)-n%16)]
					}
				}
				if _, err := d.Decode(&r); (d.Check(&r) == nil) != (err == nil) {
					t.Fatalf("%s with the main data %X and the blocks %v: Decode gives %v, and Check does not", describe(&r), r.Main, r.Blocks, err)
				}
			}
		}
	}
	if shortcuts < 30 {
		t.Errorf("only %d samples take the shortcut", shortcuts)
	}
}
