package catalog

import (
	"reflect"
	"testing"

	"github.com/walsift/walsift/xlog"
)

func TestEveryMajorHasAWholeLayout(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		for field, value := range reflect.ValueOf(*layoutOf(v)).Fields() {
			if value.IsZero() {
				t.Errorf("layouts has no %s for PostgreSQL %v", field.Name, v)
			}
		}
	}
	if got := *layoutOf(xlog.NewestVersion + 1); got != (layout{}) {
		t.Errorf("an unknown major has the layout %+v", got)
	}
}
