package main

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// columnsFlags declares the sources of columns other than the WAL. Like those of
// namesFlags, they are read by prepareNames.
func columnsFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "pgdata", Usage: "take names and columns from the data directory or base backup `DIR`"},
		&cli.StringSliceFlag{Name: "schema", Usage: "take names and columns from `FILE`; see walsift rows --schema-sql"},
	}
}

func schemaSQLFlag() cli.Flag {
	return &cli.BoolFlag{Name: "schema-sql", Usage: "print the query that makes a file for --schema"}
}

// printSchemaQuery is all that a command does if it is given --schema-sql.
func printSchemaQuery(c *cli.Context) error {
	if c.NArg() > 0 {
		return cmdline.Errorf("--schema-sql reads no WAL")
	}
	_, err := io.WriteString(c.App.Writer, catalog.SchemaQuery)
	return err
}

func readSchemaFiles(c *cli.Context, of xlog.Format, known *catalog.Catalog) error {
	for _, path := range c.StringSlice("schema") {
		f, err := os.Open(path)
		if err == nil {
			err = known.ReadSchema(names.AsUTF8(f), of)
			f.Close()
		}
		if err != nil {
			return fmt.Errorf("--schema %s: %w", path, err)
		}
	}
	return nil
}
