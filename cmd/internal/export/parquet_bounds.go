package export

import (
	"slices"

	"github.com/parquet-go/parquet-go"
)

// longColumns can have values of megabytes, which must not be copied into the footer as
// bounds. parquet.SkipPageBounds leaves them out of a row group's statistics. But the library
// always writes a page index, which would then say that every value is empty, and Spark
// would skip every page. So their pages get bounds that hold for any value.
var longColumns = []string{"description", "fields"}

// withOpenBounds returns a row's node with those bounds for its long columns.
func withOpenBounds(row parquet.Node) parquet.Node {
	fields := slices.Clone(row.Fields())
	for i, f := range fields {
		if slices.Contains(longColumns, f.Name()) {
			fields[i] = openField{f}
		}
	}
	return nodeWithFields{row, fields}
}

type nodeWithFields struct {
	parquet.Node
	fields []parquet.Field
}

func (n nodeWithFields) Fields() []parquet.Field { return n.fields }

type openField struct{ parquet.Field }

func (f openField) Type() parquet.Type { return openType{f.Field.Type()} }

type openType struct{ parquet.Type }

func (t openType) NewColumnIndexer(sizeLimit int) parquet.ColumnIndexer {
	return openIndexer{t.Type.NewColumnIndexer(sizeLimit)}
}

type openIndexer struct{ parquet.ColumnIndexer }

func (x openIndexer) IndexPage(values, nulls int64, _, _ parquet.Value) {
	const afterAll = "\U0010FFFF" // no value begins with text from the WAL, so all sort before this
	x.ColumnIndexer.IndexPage(values, nulls, parquet.ByteArrayValue([]byte{}), parquet.ByteArrayValue([]byte(afterAll)))
}
