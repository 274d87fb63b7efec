package main

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func namesCommand() *cli.Command {
	flags := append(inputFlags(), namesFlags()...)
	return &cli.Command{
		Name:      "names",
		Usage:     "list the relation names that can be learnt from the WAL",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe("A WAL record identifies a relation only by its relfilenode, but changes to pg_class are logged too. "+
			"This command lists each name that those rows give, and the LSNs between which the name was valid. "+
			"The commands stats and find learn the same names. All three take more names from --pgdata and --names.",
			"walsift names /backups/wal",
			"# add the names in a base backup\nwalsift names /backups/wal --pgdata /backups/base",
			"# make a list for --names from a running server\nwalsift names --sql | psql -Xq shop > names.csv"),
		Flags: append(flags,
			&cli.BoolFlag{Name: "sql", Usage: "print the query that makes a list for --names"},
			cmdline.FormatFlag("json", "csv", "html")),
		Action: runNames,
	}
}

// namesFlags declares the sources of names other than the WAL.
func namesFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "names", Usage: "take relation names from the CSV `FILE`; see walsift names --sql"},
		&cli.StringFlag{Name: "pgdata", Usage: "take relation names from the data directory or base backup `DIR`"},
	}
}

// prepareNames reads the sources of a command that has namesFlags, and sets up
// the scan that learns from the WAL.
func (in *input) prepareNames(c *cli.Context, known *catalog.Catalog) error {
	// At the default pace of collection, the heap would be twice what the catalog holds.
	debug.SetGCPercent(30)
	return readNameSources(c, in.archive.Format(), known)
}

func readNameSources(c *cli.Context, of xlog.Format, known *catalog.Catalog) error {
	if err := loadNames(c, of, known); err != nil {
		return err
	}
	for _, text := range known.Notes() {
		note(c, "%s", text)
	}
	return nil
}

func loadNames(c *cli.Context, of xlog.Format, known *catalog.Catalog) error {
	known.ConvertNames(names.Convert)
	if dir := c.String("pgdata"); c.IsSet("pgdata") {
		fsys, err := openDirectory(c, dir)
		if err == nil {
			err = known.ReadDataDirectory(fsys, of)
		}
		if err != nil {
			return fmt.Errorf("--pgdata %s: %w", dir, err)
		}
	}
	for _, path := range c.StringSlice("names") {
		entries, err := keptNamesList(c, path)
		if err != nil {
			return fmt.Errorf("--names %s: %w", path, err)
		}
		known.AddList(entries)
	}
	return nil
}

func readNamesList(c *cli.Context, path string) ([]catalog.Entry, error) {
	f, err := openFile(c, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return names.ReadCSV(f)
}

func runNames(c *cli.Context) error {
	if c.Bool("sql") {
		if c.NArg() > 0 {
			return cmdline.Errorf("--sql reads no WAL")
		}
		_, err := io.WriteString(c.App.Writer, names.Query)
		return err
	}
	known := catalog.New(catalog.Options{})
	noWAL := c.NArg() == 0 && !c.IsSet("path") && !c.IsSet("start")
	if noWAL && (c.IsSet("pgdata") || c.IsSet("names")) {
		if err := readNameSources(c, xlog.Format{}, known); err != nil {
			return err
		}
		known.Finish()
		return writeReport(c, names.Document(known))
	}
	in, err := openSearch(c, known)
	if err != nil {
		return err
	}
	defer in.close()
	summary, err := checked.Scan(c.Context, in.archive, in.checkedScan(), func() *catalog.Batch { return new(catalog.Batch) }, func(b *catalog.Batch) error {
		known.Learn(b)
		return nil
	})
	known.Finish()
	return in.concludeSearch(c, names.Document(known), summary, err)
}
