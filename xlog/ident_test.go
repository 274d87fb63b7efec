package xlog

import (
	"encoding/json"
	"testing"
)

func TestPrecedesWrapsAround(t *testing.T) {
	for _, pair := range [][2]XID{{3, 4}, {1<<31 - 1, 1 << 31}, {1<<32 - 1, FirstNormalXID}, {1000, 1000 + 1<<31 - 1}} {
		older, same, newer := pair[0], pair[0], pair[1]
		if !older.Precedes(newer) || newer.Precedes(older) || older.Precedes(same) {
			t.Errorf("%d must precede %d, and nothing precedes itself", older, newer)
		}
		if got := [3]int{older.Compare(newer), older.Compare(same), newer.Compare(older)}; got != [3]int{-1, 0, 1} {
			t.Errorf("%d and %d compare as %v", older, newer, got)
		}
	}
}

func TestRelationAsText(t *testing.T) {
	want := map[Relation]int{{1663, 5, 1<<32 - 1}: 1}
	var got map[Relation]int
	text, err := json.Marshal(want)
	if err != nil || json.Unmarshal(text, &got) != nil || got[Relation{1663, 5, 1<<32 - 1}] != 1 {
		t.Errorf("%s reads back as %v (%v)", text, got, err)
	}
	for _, bad := range []string{"", "1/2", "1/2/3/4", "1/2/x", "1//3", "1/2/-3", "1/2/4294967296"} {
		if err := new(Relation).UnmarshalText([]byte(bad)); err == nil {
			t.Errorf("%q is taken for a relation", bad)
		}
	}
}
