package main

import (
	"bytes"
	"fmt"
	"io"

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
		schemaFlag(),
	}
}

func schemaFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "schema", Usage: "take names and columns from `FILE`; see walsift rows --schema-sql"}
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
		if err := readSchemaFile(c, path, of, known); err != nil {
			return fmt.Errorf("--schema %s: %w", path, err)
		}
	}
	return nil
}

// readSchemaFile keeps what it reads from a pipe, since find may need it again.
func readSchemaFile(c *cli.Context, path string, of xlog.Format, known *catalog.Catalog) error {
	key := "schema " + path
	if kept, ok := c.App.Metadata[key].(*bytes.Buffer); ok {
		return known.ReadSchema(bytes.NewReader(kept.Bytes()), of)
	}
	f, err := openFile(c, path)
	if err != nil {
		return err
	}
	defer f.Close()
	text := names.AsUTF8(f)
	if info, err := statPath(c, path); err != nil || !info.Mode().IsRegular() {
		kept := new(bytes.Buffer)
		c.App.Metadata[key], text = kept, io.TeeReader(text, kept)
	}
	return known.ReadSchema(text, of)
}
