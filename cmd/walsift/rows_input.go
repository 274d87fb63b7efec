package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime/debug"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/getopt"
	"github.com/walsift/walsift/cmd/internal/names"
	"github.com/walsift/walsift/cmd/internal/outfile"
	"github.com/walsift/walsift/cmd/internal/rowtext"
	"github.com/walsift/walsift/cmd/internal/subset"
	"github.com/walsift/walsift/cmd/internal/tablename"
	"github.com/walsift/walsift/cmd/internal/units"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// rowsInputFlags declares the options that rows and undo share.
func rowsInputFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.StringSliceFlag{Name: "xid", Aliases: []string{"x"}, Usage: "only the transactions `XIDS`, with commas between them"},
		&cli.StringSliceFlag{Name: "table", Usage: "only table `NAME`, such as orders or public.orders, or a relfilenode; may be repeated"},
		&cli.StringFlag{Name: "since", Usage: "only transactions that committed at or after `TIME`, such as '2026-10-01 14:00', 14:00 or 1h (ago)"},
		&cli.StringFlag{Name: "until", Usage: "only transactions that committed at or before `TIME`"},
	}, columnsFlags(), []cli.Flag{outputFlag()}, inputFlags())
}

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "output", Usage: "write to a new `FILE`, which appears only once it is complete"}
}

// output is standard output, or the file of outputFlag.
type output struct {
	out  io.Writer
	file *outfile.File
}

func openOutput(c *cli.Context) (output, error) {
	switch path := c.String("output"); {
	case !c.IsSet("output"):
		return output{out: c.App.Writer}, nil
	case path == "":
		return output{}, cmdline.Errorf("--output needs the name of a file")
	default:
		file, err := outfile.Create(path)
		return output{file, file}, err
	}
}

func (o *output) commit() error {
	if o.file == nil {
		return nil
	}
	return o.file.Commit()
}

// discard sees to it that no file appears, unless it has been committed.
func (o *output) discard() {
	if o.file != nil {
		o.file.Discard()
		o.file = nil
	}
}

// openReplay opens the input of a command that replays pages, and which reads past every
// fault. The command's own options are those that share a name with a filter of pg_waldump.
func openReplay(c *cli.Context, own ...string) (*input, error) {
	inv := invocationOf(c)
	inv.settings = slices.DeleteFunc(inv.settings, func(s getopt.Setting) bool { return slices.Contains(own, s.Name) })
	in, err := openInput(c)
	if err != nil {
		return nil, err
	}
	in.scan.OnError = func(fault *reader.Error) error {
		in.report(fault)
		if fault.Resume != 0 {
			note(c, "going on at %v; from there, a page is known only once it has a new image", fault.Resume)
		}
		in.status = max(in.status, statusOf(fault))
		return nil
	}
	return in, nil
}

// isTrouble reports whether a pass ended otherwise than at the end of WAL or at a fault in it.
// No answer may then be given.
func (in *input) isTrouble(err error) bool {
	_, inWAL := errors.AsType[*reader.Error](err)
	return err != nil && !inWAL || in.inv.remotes.failure() != nil
}

// dataDirectory returns --pgdata, or nil.
func dataDirectory(c *cli.Context) (fs.FS, error) {
	if !c.IsSet("pgdata") {
		return nil, nil
	}
	fsys, err := openDirectory(c, c.String("pgdata"))
	if err != nil {
		return nil, fmt.Errorf("--pgdata %s: %w", c.String("pgdata"), err)
	}
	return fsys, nil
}

// rowsQuery is the input of rows or undo, after the first pass.
type rowsQuery struct {
	*input
	output
	reader *rows.Reader
	survey *rows.Survey
	tables []string
}

// openRows opens the input of a command that has rowsInputFlags, and makes the first pass.
// It sets the options that those flags decide.
func openRows(c *cli.Context, o rows.Options) (*rowsQuery, error) {
	q := &rowsQuery{tables: c.StringSlice("table")}
	err := q.readSelection(c, &o)
	if err != nil {
		return nil, err
	}
	if q.input, err = openReplay(c, "xid"); err != nil {
		return nil, err
	}
	if q.output, err = openOutput(c); err == nil {
		err = q.start(c, o)
	}
	if err != nil {
		q.close()
		return nil, err
	}
	return q, nil
}

func (q *rowsQuery) close() {
	q.discard()
	q.input.close()
}

func (q *rowsQuery) readSelection(c *cli.Context, o *rows.Options) (err error) {
	for _, list := range c.StringSlice("xid") {
		xids, err := units.ParseList(list, parseXID)
		if err != nil {
			return cmdline.Errorf("--xid: %w", err)
		}
		for _, xid := range xids {
			if !slices.Contains(o.XIDs, xid) {
				o.XIDs = append(o.XIDs, xid)
			}
		}
	}
	if slices.Contains(q.tables, "") {
		return cmdline.Errorf("--table: the name is empty")
	}
	if len(q.tables) > 0 {
		o.Table = func(file xlog.Relation, known catalog.Relation) bool {
			return slices.ContainsFunc(q.tables, func(text string) bool { return tablename.MatchesFile(q.reader.Catalog(), file, known, text) })
		}
	}
	if o.Since, err = flagTime(c, "since"); err != nil {
		return err
	}
	if o.Until, err = flagTime(c, "until"); err == nil && !o.Until.IsZero() && o.Until.Before(o.Since) {
		err = cmdline.Errorf("--until is before --since")
	}
	return err
}

func (q *rowsQuery) start(c *cli.Context, o rows.Options) (err error) {
	if o.DataDirectory, err = dataDirectory(c); err != nil {
		return err
	}
	if !o.Since.IsZero() {
		if err := q.stepBack(c, &o); err != nil {
			return err
		}
	}
	o.Scan, o.OnMalformed = q.scan, q.reportMalformed
	q.reader = rows.NewReader(q.archive, o)
	if err := q.prepareNames(c, q.reader.Catalog()); err != nil {
		return err
	}
	q.survey, err = q.reader.Survey(c.Context)
	debug.SetGCPercent(10) // from here on most of the heap is pages, which cost the collector nothing
	if failure := q.inv.remotes.failure(); failure != nil {
		return failure
	}
	if stop, inWAL := errors.AsType[*reader.Error](err); inWAL {
		q.status = max(q.status, statusOf(stop)) // the second pass returns it again
	} else if err != nil {
		return err
	}
	q.noteSurvey(c)
	return q.checkTables(c)
}

// stepBack starts the scan at the checkpoint before the transactions that --since selects. An
// older base backup needs the WAL from its own start, both for its pages and for its catalogs.
func (q *rowsQuery) stepBack(c *cli.Context, o *rows.Options) error {
	whole := q.scan.Range
	start, err := subset.RedoBefore(c.Context, q.archive, whole, o.Since)
	if o.DataDirectory != nil {
		first, _ := q.archive.Bounds()
		if backup := rows.BackupStart(q.archive, o.DataDirectory); backup != 0 && backup >= max(first, whole.Start) {
			start = min(start, backup)
		}
	}
	q.scan.Range.Start = start
	return err
}

func (q *rowsQuery) noteSurvey(c *cli.Context) {
	for _, f := range q.survey.Fates {
		switch tx := f.Transaction; {
		case f.Aborted:
			note(c, "transaction %d was rolled back, so it changed nothing", f.Asked)
		case tx.XID == 0:
			note(c, "transaction %d does not commit in %s", f.Asked, q.coverage())
		case !f.Selected:
			note(c, "transaction %d committed at %v, outside --since and --until", f.Asked, tx.Time.In(localZone()).Format("2006-01-02 15:04:05.000000 MST"))
		case tx.XID != f.Asked:
			note(c, "%d is a subtransaction of %d, which is selected as a whole", f.Asked, tx.XID)
		}
	}
	for _, text := range q.survey.Notes {
		note(c, "%s", text)
	}
	if !c.IsSet("timeline") && !slices.ContainsFunc(q.survey.Fates, func(f rows.Fate) bool { return f.Selected }) {
		for _, timeline := range checked.LeftBehind(q.archive) {
			note(c, "timeline %d has WAL off the path that was read, as after a recovery or a promotion; --timeline %[1]d reads it", timeline)
		}
	}
}

// coverage names the WAL that was read.
func (q *rowsQuery) coverage() string {
	if q.survey.WAL.Records == 0 {
		return "the input, which has no records there"
	}
	return fmt.Sprintf("the WAL from %v to %v", q.survey.WAL.First, q.survey.WAL.End)
}

// tableFiles returns the files that a --table names, and what each last was.
func tableFiles(known *catalog.Catalog, text string, at xlog.LSN) (files []xlog.Relation, relations []catalog.Relation) {
	for _, file := range known.Files() {
		last, _ := known.Lookup(file, at)
		candidates := []catalog.Relation{last}
		for _, span := range known.Spans(file) {
			candidates = append(candidates, span.Relation)
		}
		if i := slices.IndexFunc(candidates, func(r catalog.Relation) bool {
			return !r.Kind.Dependent() && r.Kind != catalog.Sequence && tablename.MatchesFile(known, file, r, text)
		}); i >= 0 {
			files, relations = append(files, file), append(relations, candidates[i])
		}
	}
	return files, relations
}

func (q *rowsQuery) checkTables(c *cli.Context) error {
	known := q.reader.Catalog()
	for _, text := range q.tables {
		_, relations := tableFiles(known, text, q.survey.WAL.End)
		changed := slices.ContainsFunc(q.survey.Files, func(file xlog.Relation) bool {
			return tablename.MatchesFile(known, file, catalog.Relation{}, text)
		})
		if len(relations) == 0 && !changed {
			return unknownTable(c, known, text)
		}
		if slices.ContainsFunc(relations, func(r catalog.Relation) bool { return r.Unlogged }) {
			note(c, "%s is unlogged, or has been, and the WAL has no changes from that time", text)
		}
	}
	return nil
}

func unknownTable(c *cli.Context, known *catalog.Catalog, text string) error {
	if note := names.EncodingNote(known); note != "" {
		invocationOf(c).say("note", note)
	}
	if !c.IsSet("pgdata") && !c.IsSet("schema") && !c.IsSet("names") {
		return fmt.Errorf("--table %s: the WAL names no such table; it seldom names any, so give --pgdata", text)
	}
	return fmt.Errorf("--table %s: no such table is known", text)
}

// conclude takes what the second pass returned. It gives --output its name, says what
// is unknown and what would help, and returns the error to end the command with.
func (q *rowsQuery) conclude(c *cli.Context, tally *rowtext.Tally, err error) error {
	ending := q.finish(c, q.survey.WAL, err)
	if q.isTrouble(err) {
		return ending
	}
	if text := tally.Partial(); text != "" {
		note(c, "%s", text)
	}
	for _, text := range tally.Messages() {
		q.inv.say("warning", text)
	}
	if tally.Has(rows.NoPage) || tally.Has(rows.NoToast) {
		hintAtPages(c, q.survey.NoLoan)
	}
	switch {
	case !tally.Has(rows.NoSchema):
	case c.IsSet("pgdata") || c.IsSet("schema"):
		q.inv.say("hint", "For no_schema, give a --pgdata or a --schema from nearer the time of the changes, or all the WAL between the two. "+
			"A running server's files lag its WAL, so give its pg_wal too.")
	default:
		q.inv.say("hint", `For no_schema, give the data directory as --pgdata, or a --schema file; "walsift rows --schema-sql" prints its query.`)
	}
	if tally.Has(rows.BadEncoding) && !c.IsSet("pgdata") && !c.IsSet("schema") {
		q.inv.say("hint", "The WAL seldom gives a database's encoding, but --pgdata and --schema do.")
	}
	if tally.Has(rows.UnknownType) || tally.Has(rows.BadEncoding) || tally.Has(rows.Damaged) {
		q.inv.say("hint", `For type, encoding and damaged, "walsift rows --format jsonl" gives the value's bytes in hex.`)
	}
	if ending == nil && tally.Incomplete() {
		ending = exitStatus(statusUnknown)
	}
	return cmp.Or(q.commit(), ending)
}

// hintAtPages says how to come by pages that are not known.
func hintAtPages(c *cli.Context, noLoan string) {
	text := "For missing pages, give the WAL from the checkpoint before the changes, or a base backup as --pgdata with the WAL from its start. " +
		"If full_page_writes was off, only the backup will do."
	if c.IsSet("start") {
		text += " --start has left earlier WAL out."
	}
	if noLoan != "" {
		text += " This --pgdata lent no pages, because " + noLoan + "."
	}
	invocationOf(c).say("hint", text)
}
