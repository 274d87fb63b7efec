package rows_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows"
)

func Example() {
	wal, err := reader.Open("../../testdata/confirmed/shop-18", reader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer wal.Close()
	r := rows.NewReader(wal, rows.Options{Ops: []rows.Op{rows.Update}})
	schema, err := os.Open("../../testdata/confirmed/shop-18/shop.schema")
	if err == nil {
		defer schema.Close()
		err = r.Catalog().ReadSchema(schema, wal.Format())
	}
	if err == nil {
		_, err = r.Each(context.Background(), func(c *rows.Change) error {
			for i, column := range c.Table.Definition.Columns {
				if before, after := c.Old.Values[i], c.New.Values[i]; string(before.Text) != string(after.Text) {
					fmt.Printf("%v.%s was %s, and became %s\n", c.Table.Name, column.Name, before.Text, after.Text)
				}
			}
			return nil
		})
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// public.orders.status was new, and became paid
	// public.customers.email was orders@acme.example, and became new@acme.example
	// public.customers.email was zoe@cafe.example, and became new@acme.example
	// public.customers.email was shop@oneill.example, and became new@acme.example
}
