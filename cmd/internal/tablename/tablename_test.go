package tablename

import (
	"testing"

	"github.com/walsift/walsift/xlog/catalog"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		name catalog.Name
		text string
		want bool
	}{
		{catalog.Name{Schema: "public", Name: "orders"}, "Public.ORDERS", true},
		{catalog.Name{Schema: "public", Name: "orders"}, "billing.orders", false},
		{catalog.Name{Schema: "public", Name: "Orders"}, `public."Orders"`, true},
		{catalog.Name{Schema: "public", Name: "Orders"}, "Orders", true},
		{catalog.Name{Schema: "public", Name: `My "Orders"`}, `PUBLIC."My ""Orders"""`, true},
		{catalog.Name{Schema: "public", Name: "orders"}, `"Orders"`, false},
		{catalog.Name{Schema: "public", Name: "old_orders"}, "orders", false},
		{catalog.Name{Name: "orders"}, "billing.orders", true},
		{catalog.Name{}, "billing.", false},
	} {
		if Matches(c.name, c.text) != c.want {
			t.Errorf("%v and %q: want %v", c.name, c.text, c.want)
		}
	}
}
