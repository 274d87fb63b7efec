package waldump

import (
	"reflect"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

func TestOptionValues(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        Options
		junk        bool
	}{
		{"limit", "010", Options{Limit: 10}, false},
		{"limit", "5x", Options{Limit: 5}, true},
		{"limit", "-3", Options{Limit: -3}, false},
		{"start", "0x1/0x28", Options{Start: 1<<32 + 0x28, startText: "0x1/0x28"}, false},
		{"end", "0/1200028junk", Options{End: 0x1200028, endText: "0/1200028junk"}, true},
		{"timeline", "0x1F", Options{Timeline: 31}, false},
		{"xid", "0x10", Options{Filter: reader.Filter{XID: new(xlog.XID(0))}}, true},
		{"rmgr", "hEAP2", Options{Filter: reader.Filter{Rmgrs: []xlog.RmgrID{xlog.RmgrHeap2}}}, false},
		{"rmgr", "custom255", Options{Filter: reader.Filter{Rmgrs: []xlog.RmgrID{255}}}, false},
		{"relation", "1664/0/3000000000", Options{Filter: reader.Filter{Relation: &xlog.Relation{Tablespace: 1664, FileNode: 3e9}}}, false},
	} {
		var got Options
		err := got.Set(c.name, c.value)
		junk := len(got.Ignored) > 0
		if got.Ignored = nil; err != nil || junk != c.junk || !reflect.DeepEqual(got, c.want) {
			t.Errorf("--%s %s: got %+v, junk %t, %v", c.name, c.value, got, junk, err)
		}
	}
	for _, bad := range [][2]string{
		{"limit", "x"}, {"start", "1200028"}, {"timeline", "0"}, {"timeline", "1x"}, {"timeline", "0b1"}, {"fork", "VM"},
		{"rmgr", "custom127"}, {"rmgr", "Heap,Btree"}, {"relation", "0/5/6"}, {"relation", "1/2"}, {"block", "4294967295"},
	} {
		if new(Options).Set(bad[0], bad[1]) == nil {
			t.Errorf("--%s %s was accepted", bad[0], bad[1])
		}
	}
}

// FuzzOptions checks that what is accepted as an LSN agrees with the strict parser.
func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"0/1200028", " -0x1/+F", "custom128", "1663/5/16384x", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var o Options
		for _, name := range []string{"limit", "xid", "block", "relation", "fork", "rmgr", "timeline"} {
			if err := o.Set(name, value); err != nil && err.Error() == "" {
				t.Fatalf("--%s %q: an empty message", name, value)
			}
		}
		err := o.Set("start", value)
		if want, strict := xlog.ParseLSN(value); strict == nil && (err != nil || o.Start != want) {
			t.Fatalf("%q: got %v, %v; want %v", value, o.Start, err, want)
		}
	})
}
