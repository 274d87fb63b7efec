package main

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/pagereport"
	"github.com/walsift/walsift/cmd/internal/render"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func pageCommand() *cli.Command {
	return &cli.Command{
		Name:      "page",
		Usage:     "rebuild a table's page as it was at an LSN",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe("Replays the records of one block of a table, from its last page image or from a base backup, up to --end. "+
			"The text gives the block's history and its line pointers. "+
			"With --format raw the output is the 8,192 bytes of the page, with its LSN and a valid checksum, so that it can replace a corrupt block.\n\n"+
			"If there is nothing to build on, it prints nothing, and the exit status is 3.",
			"walsift page /backups/wal --relation 1663/5/16384 --block 7 --end 0/3000148",
			"walsift page $PGDATA --table orders --block 7 --pgdata $PGDATA --format json",
			"# after: invalid page in block 7 of relation base/5/16384\n"+
				"walsift page /backups/wal $PGDATA/pg_wal --relation base/5/16384 --block 7 --pgdata /backups/base --format raw --output block7"),
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "relation", Aliases: []string{"R"}, Usage: "the relation `T/D/R` (tablespace, database, relfilenode), or a path such as base/16384/16582"},
			&cli.StringFlag{Name: "table", Usage: "instead of --relation, the table `NAME`, such as orders or public.orders"},
			&cli.StringFlag{Name: "block", Aliases: []string{"B"}, Usage: "block number `N`, counted from the start of the relation"},
			&cli.StringFlag{Name: "pgdata", Usage: "take names from the data directory `DIR`; a base backup also lends the page, if the WAL has no image of it"},
			&cli.StringSliceFlag{Name: "names", Usage: "take relation names from the CSV `FILE`; see walsift names --sql"},
			cmdline.FormatFlag("json", "raw"), outputFlag(),
		}, inputFlags()),
		Action: runPage,
	}
}

func parseBlock(s string) (xlog.BlockNumber, error) {
	n, err := strconv.ParseUint(s, 10, 32)
	if err != nil || n == 1<<32-1 {
		return 0, fmt.Errorf("%q is not a block number", s)
	}
	return xlog.BlockNumber(n), nil
}

func checkPageFlags(c *cli.Context) (xlog.BlockNumber, error) {
	const blocksPerFile = 1 << 17
	block, err := cmdline.Value(c, "block", parseBlock)
	part, notPart := strconv.ParseUint(strings.TrimPrefix(path.Ext(c.String("relation")), "."), 10, 32)
	switch {
	case err != nil:
	case c.IsSet("relation") == c.IsSet("table"):
		err = cmdline.Errorf("give either --relation or --table")
	case !c.IsSet("block"):
		err = cmdline.Errorf("give the --block")
	case notPart == nil && uint64(block/blocksPerFile) != part:
		err = cmdline.Errorf("block %d is not in %s, which starts with block %d: --block counts from the start of the relation", block, c.String("relation"), part*blocksPerFile)
	case c.String("format") == "raw" && !c.IsSet("output") && isTerminal(c.App.Writer):
		err = cmdline.Errorf("a raw page is not for a terminal: give --output FILE, or redirect it")
	}
	return block, err
}

func runPage(c *cli.Context) error {
	block, err := checkPageFlags(c)
	if err != nil {
		return err
	}
	in, err := openReplay(c, "block")
	if err != nil {
		return err
	}
	defer in.close()
	out, err := openOutput(c)
	if err != nil {
		return err
	}
	defer out.discard()
	file, err := in.pageFile(c)
	if err != nil {
		return err
	}
	backup, err := dataDirectory(c)
	if err != nil {
		return err
	}
	var history pagereport.History
	result, err := rows.ReadPage(c.Context, in.archive, rows.PageOptions{
		File: file, Block: block, Scan: in.scan, OnMalformed: in.reportMalformed, DataDirectory: backup, OnStep: history.Add,
	})
	ending := in.finish(c, result.WAL, err)
	if in.isTrouble(err) {
		return ending
	}
	switch format := c.String("format"); {
	case result.Page == nil:
		in.inv.say("error", fmt.Sprintf("block %d of %v is not known at %v: %s", block, file, result.WAL.End, whyNoPage(&history, result.WAL)))
		if history.Lost != rows.Removed {
			hintAtPages(c, result.NoLoan)
		}
		return cmp.Or(ending, exitStatus(statusUnknown))
	case format == "raw":
		note(c, "this is the page as of %v; it may replace the block only if no later WAL changes it", result.WAL.End)
		_, err = out.out.Write(result.Page[:])
	default:
		err = render.Write(out.out, render.Format(format), pagereport.Document(file, block, result.Page, result.WAL.End, &history), render.TerminalOf(out.out))
	}
	if err == nil {
		err = out.commit()
	}
	return cmp.Or(err, ending)
}

func whyNoPage(h *pagereport.History, read reader.Summary) string {
	switch {
	case h.Lost == rows.Removed:
		return fmt.Sprintf("it was truncated or dropped at %v; --end %[1]v gives it as it last was", h.LostAt)
	case h.Lost == rows.Misfit:
		return fmt.Sprintf("the record at %v does not fit it, or it is not a table's page", h.LostAt)
	case h.Lost == rows.Gap:
		return fmt.Sprintf("WAL is missing before %v, and there is no image of it after that", h.LostAt)
	case h.Skipped > 0:
		return fmt.Sprintf("the WAL from %v has %s for it, but no image", read.First, render.Plural(h.Skipped, "record"))
	}
	return fmt.Sprintf("the WAL from %v has no record for it", read.First)
}

// pageFile returns the file of --relation, or that which --table has at the end of the range.
func (in *input) pageFile(c *cli.Context) (xlog.Relation, error) {
	if f := in.scan.Filter; f.Relation != nil {
		if f.Fork != nil && *f.Fork != xlog.MainFork {
			return xlog.Relation{}, cmdline.Errorf("--relation names a file of the %v fork, and only a table's main fork can be rebuilt", *f.Fork)
		}
		return *f.Relation, nil
	}
	known := catalog.New(catalog.Options{})
	if err := in.prepareNames(c, known); err != nil {
		return xlog.Relation{}, err
	}
	// Later WAL may name the file too. Faults are left for the next scan to report.
	scan := in.scan
	scan.Range.End, scan.OnError = 0, func(*reader.Error) error { return nil }
	read, err := reader.Scan(c.Context, in.archive, scan, func() *tolerantBatch { return new(tolerantBatch) }, func(b *tolerantBatch) error {
		known.Learn(&b.Batch)
		return nil
	})
	if known.Finish(); err != nil {
		return xlog.Relation{}, err
	}
	return fileOfTable(c, known, c.String("table"), cmp.Or(in.scan.Range.End, read.End)-1)
}

// tolerantBatch goes past malformed payloads without a word.
type tolerantBatch struct{ catalog.Batch }

func (b *tolerantBatch) Add(r *xlog.Record) error {
	_ = b.Batch.Add(r)
	return nil
}

// fileOfTable takes the file that has the name at an LSN. A rewrite's file counts only once
// the one before it is gone.
func fileOfTable(c *cli.Context, known *catalog.Catalog, text string, at xlog.LSN) (xlog.Relation, error) {
	type table struct{ database, oid xlog.OID }
	var (
		found   = map[table]xlog.Relation{}
		created = map[table]xlog.LSN{}
		gone    bool
	)
	for _, file := range known.Files() {
		for _, s := range known.Spans(file) {
			isHeap := s.Kind != catalog.Index && s.Kind != catalog.ToastIndex && s.Kind != catalog.Sequence
			if !isHeap || !tablename.Matches(s.Name, text) {
				continue
			}
			id := table{file.Database, cmp.Or(s.OID, file.FileNode)}
			if _, rival := found[id]; s.From > at || s.Until != 0 && s.Until <= at {
				gone = true
			} else if !rival || s.Created < created[id] {
				found[id], created[id] = file, s.Created
			}
		}
	}
	var choices []string
	for _, file := range found {
		if len(found) == 1 {
			return file, nil
		}
		r, _ := known.Lookup(file, at)
		choices = append(choices, fmt.Sprintf("%v is %s", file, describeTable(r.Name, file, r)))
	}
	switch slices.Sort(choices); {
	case len(choices) > 0:
		return xlog.Relation{}, fmt.Errorf("--table %s names several tables, so give --relation: %s", text, strings.Join(choices, ", "))
	case gone:
		return xlog.Relation{}, fmt.Errorf(`--table %s: no table has that name at %v; "walsift names" says when one had, for --end`, text, at+1)
	}
	return xlog.Relation{}, unknownTable(c, known, text)
}
