package redo

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

func TestAnyOrderKeepsEachTupleAndTheFreeSpace(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		random := rand.New(rand.NewPCG(uint64(v), 0))
		exact, loose := &Pages{record: &xlog.Record{Version: v}}, &Pages{record: &xlog.Record{Version: v}, AnyOrder: true}
		var want, got heapPage
		want.initialize()
		got.initialize()
		var live []uint16
		take := func() uint16 {
			i := random.IntN(len(live))
			n := live[i]
			live = slices.Delete(live, i, i+1)
			return n
		}
		reordered := 0
		for step := range 2000 {
			switch choice := random.IntN(100); {
			case len(live) < 3 || choice < 50:
				n, length := uint16(1), 90+random.IntN(12)
				for want.has(n) && want.pointer(int(n)).state() != page.Unused {
					n++
				}
				a, b := want.add(n, length), got.add(n, length)
				for i := range a {
					a[i] = byte(random.Uint32())
				}
				if copy(b, a); a != nil {
					live = append(live, n)
				}
			case choice < 52: // pg_surgery leaves a hole
				n := []uint16{take()}
				want.mark(n, page.Unused)
				got.mark(n, page.Unused)
			default:
				var redirects []rmgr.Redirect
				var dead, unused []uint16
				if choice < 54 {
					from := take()
					redirects = []rmgr.Redirect{{From: from, To: live[0]}}
				} else if choice < 56 {
					dead = []uint16{take()}
				} else if unused = []uint16{take()}; choice < 60 {
					unused = append(unused, take())
				}
				if !exact.prune(&want, redirects, dead, unused) || !loose.prune(&got, redirects, dead, unused) {
					t.Fatalf("%v, step %d: the prune does not fit", v, step)
				}
			}
			a, b := inPointerOrder(&got), inPointerOrder(&want)
			a.setFlag(hasFreePointers, false)
			if b.setFlag(hasFreePointers, false); *a != *b {
				t.Fatalf("%v, step %d: %s", v, step, difference(a, b))
			}
			if !slices.Equal(got[pointersAt:got.get(lowerAt)], want[pointersAt:want.get(lowerAt)]) {
				reordered++
			}
		}
		if reordered < 100 {
			t.Errorf("%v: the order differed after only %d steps", v, reordered)
		}
	}
}
