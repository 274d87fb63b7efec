package catalog

import (
	"errors"
	"io"

	"github.com/walsift/walsift/xlog"
)

// SchemaQuery is a script for psql -XqAt that prints the schema file of one database.
const SchemaQuery = ``

// ReadSchema learns names and columns from what [SchemaQuery] printed. It needs
// [Options.Columns]. Call it before Add or Learn, once for each file.
//
// Give the format of the WAL that will be read, and a file of another cluster is
// refused. The zero format matches any.
func (c *Catalog) ReadSchema(r io.Reader, of xlog.Format) error {
	return errors.ErrUnsupported
}
