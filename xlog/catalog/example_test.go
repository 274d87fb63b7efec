package catalog_test

import (
	"fmt"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func Example() {
	wal, err := reader.Open("../../testdata/incident-18", reader.Options{})
	if err != nil {
		panic(err)
	}
	defer wal.Close()

	names := catalog.New(catalog.Options{})
	for record, err := range wal.Records(reader.Range{}) {
		if err != nil {
			panic(err)
		}
		if err := names.Add(record); err != nil {
			panic(err)
		}
	}
	names.Finish()

	file := xlog.Relation{Tablespace: 1663, Database: 16384, FileNode: 16406}
	if relation, ok := names.Lookup(file, 0x1100000); ok {
		fmt.Println(relation.Name, "is an", relation.Kind, "of", relation.Table)
	}
	// Output: public.orders_pkey is an index of public.orders
}
