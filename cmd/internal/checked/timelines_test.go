package checked

import (
	"slices"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

func TestLeftBehind(t *testing.T) {
	for _, c := range []struct {
		name     string
		timeline xlog.Timeline
		want     []xlog.Timeline
	}{
		{"incident-18", 0, nil},
		{"promotion-18", 0, nil},
		{"promotion-gzip-18", 0, nil},
		{"promotion-18", 1, []xlog.Timeline{2}},
		{"diverged-18", 0, []xlog.Timeline{1}},
		{"diverged-18", 2, []xlog.Timeline{1}},
		{"diverged-18", 1, []xlog.Timeline{2}},
	} {
		a, err := reader.Open("../../../testdata/"+c.name, reader.Options{Timeline: c.timeline})
		if err != nil {
			t.Fatal(err)
		}
		if got := LeftBehind(a); !slices.Equal(got, c.want) {
			t.Errorf("%s, timeline %d: got %v, want %v", c.name, c.timeline, got, c.want)
		}
		a.Close()
	}
}
