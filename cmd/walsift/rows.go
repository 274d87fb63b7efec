package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/rowtext"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

func rowsCommand() *cli.Command {
	return &cli.Command{
		Name:      "rows",
		Usage:     "print the rows that were inserted, updated and deleted",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe("Prints committed changes to users' tables, with their old and new values, in the order of their commits. "+
			"Old values come from the page images in the WAL, so wal_level need not be logical. "+
			"Columns come from --pgdata or --schema, unless the WAL has the table's CREATE TABLE.\n\n"+
			"A value is exact, or it is flagged unknown. If any is unknown, the exit status is 3, and a message says what would help.",
			"walsift rows /backups/wal --xid 1062 --pgdata $PGDATA",
			"walsift rows $PGDATA --pgdata $PGDATA --since 1h --table orders --op delete --format csv",
			"# with no data directory at hand\nwalsift rows --schema-sql | psql -XqAt shop > shop.schema",
			"walsift rows /backups/wal --schema shop.schema --format jsonl"),
		Flags: slices.Concat([]cli.Flag{
			cmdline.ListFlag("op", "only these `KINDS` of change: insert, update or delete", "", "insert", "update", "delete"),
			cmdline.FormatFlag("jsonl", "csv", "sql"),
			&cli.BoolFlag{Name: "verbatim", Usage: "in CSV, put no apostrophe before text that a spreadsheet would run; for COPY"},
			schemaSQLFlag(),
		}, scriptFlags("in SQL, "), rowsInputFlags()),
		Action: runRows,
	}
}

func parseOp(s string) (rows.Op, error) {
	for _, op := range []rows.Op{rows.Insert, rows.Update, rows.Delete} {
		if strings.EqualFold(strings.TrimSpace(s), op.String()) {
			return op, nil
		}
	}
	return 0, fmt.Errorf("%q is not insert, update or delete", s)
}

func runRows(c *cli.Context) error {
	if c.Bool("schema-sql") {
		return printSchemaQuery(c)
	}
	ops, err := cmdline.List(c, "op", parseOp)
	o := rowtext.Options{Format: c.String("format"), Verbatim: c.Bool("verbatim")}
	switch {
	case err != nil:
		return err
	case o.Format == "csv" && len(c.StringSlice("table")) != 1:
		return cmdline.Errorf("--format csv has the columns of one table, so it needs one --table")
	case o.Format != "csv" && o.Verbatim:
		return cmdline.Errorf("--verbatim is for --format csv")
	case o.Format == "sql":
		return writeScript(c, rows.Options{Ops: ops}, true)
	case c.Bool("partial") || c.Bool("skip-conflicts"):
		return cmdline.Errorf("--partial and --skip-conflicts are for --format sql")
	}
	q, err := openRows(c, rows.Options{Ops: ops})
	if err != nil {
		return err
	}
	defer q.close()
	if o.Terminal = isTerminal(q.out); o.Format == "csv" {
		if o.Columns, err = q.csvColumns(); err != nil {
			return err
		}
	}
	var tally rowtext.Tally
	summary, err := rowtext.Write(c.Context, q.out, q.reader, o, &tally)
	if err == nil {
		q.noteRemovals(c)
	}
	if err == nil && summary.Changes == 0 {
		note(c, "no selected change was committed in %s", q.coverage())
	}
	return q.conclude(c, &tally, err)
}

// noteRemovals tells of the rows that went without a record each.
func (q *rowsQuery) noteRemovals(c *cli.Context) {
	const maxNotes = 10
	removals := slices.DeleteFunc(slices.Clone(q.survey.Removals), func(r rows.Removal) bool { return r.Kind == rows.Rewritten })
	for _, r := range removals[:min(len(removals), maxNotes)] {
		name := rowtext.TableName(r.Name, r.File)
		if r.Kind == rows.Deleted {
			name = "the file " + name + " (perhaps a table's)"
		}
		note(c, `transaction %d %v %s, which logs none of its rows; "walsift find --xid %[1]d" says where to recover to`, r.Transaction.XID, r.Kind, name)
		if r.Kind == rows.Deleted && r.Transaction.MayBeginEarlier && r.Name.Name != "" {
			note(c, "if transaction %d was rewriting %v where the WAL read begins, the rows that it copied are listed as inserts", r.Transaction.XID, r.Name)
		}
	}
	if more := len(removals) - maxNotes; more > 0 {
		note(c, `%d more tables were dropped or truncated; "walsift find" lists them`, more)
	}
}

// csvColumns returns the columns of --table, which must name one table or the partitions of one.
func (q *rowsQuery) csvColumns() ([]string, error) {
	known, text, end := q.reader.Catalog(), q.tables[0], q.survey.WAL.End
	files := q.survey.Files
	if len(files) == 0 {
		files, _ = tableFiles(known, text, end)
		files = files[:min(len(files), 1)]
	}
	var tables []string
	var latest []*catalog.Definition
	for _, file := range files {
		r, _ := known.Lookup(file, end)
		d := known.Definition(file, end, 0)
		if last := known.Latest(d); last.Doubt == "" {
			d = last
		}
		name := cmp.Or(d.Name, r.Name)
		if i := slices.IndexFunc(r.Parents, func(n catalog.Name) bool { return tablename.Matches(n, text) }); i >= 0 {
			name = r.Parents[i]
		}
		tables, latest = append(tables, describeTable(name, file, r)), append(latest, d)
	}
	if slices.Sort(tables); len(slices.Compact(slices.Clone(tables))) > 1 {
		return nil, fmt.Errorf("--table %s names several tables, and CSV has the columns of one: %s; add the schema, or give a relfilenode",
			text, strings.Join(slices.Compact(tables), ", "))
	}
	return rowtext.CSVColumns(latest), nil
}

func describeTable(name catalog.Name, file xlog.Relation, r catalog.Relation) string {
	return fmt.Sprintf("%s in database %s", rowtext.TableName(name, file), cmp.Or(r.Database, fmt.Sprint(file.Database)))
}
