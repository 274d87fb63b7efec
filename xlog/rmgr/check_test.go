package rmgr

import (
	"slices"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// Each real record is tried with its main data and its first block's data cut to
// every short length, and with every flag set.
func TestCheckAgreesWithDecode(t *testing.T) {
	var d Decoder
	shortcuts := 0
	for _, sample := range samples(t) {
		isHeap := sample.Rmgr == xlog.RmgrHeap && isUsualHeapRecord(sample)
		if !isHeap && !isUsualPrune(sample) && !isUsualCommit(sample) {
			continue // Check is Decode
		}
		shortcuts++
		r := *sample
		r.Blocks = slices.Clone(r.Blocks)
		for _, main := range [][]byte{sample.Main, slices.Repeat([]byte{0xFF}, 24), slices.Repeat([]byte{0xF3}, 24)} {
			for n := range (min(len(main), 24) + 1) * 16 {
				r.Main = main[:n/16]
				if len(r.Blocks) > 0 {
					data := sample.Blocks[0].Data
					r.Blocks[0].Data = data[:min(len(data), n%16)]
				}
				if _, err := d.Decode(&r); (d.Check(&r) == nil) != (err == nil) {
					t.Fatalf("%s with the main data %X and %d bytes in its block: Decode gives %v, and Check does not", describe(&r), r.Main, n%16, err)
				}
			}
		}
	}
	if shortcuts < 30 {
		t.Errorf("only %d samples take the shortcut", shortcuts)
	}
}
