package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/undo"
	"github.com/walsift/walsift/reader/rows"
	"github.com/walsift/walsift/xlog"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name:      "undo",
		Usage:     "print SQL that takes back a transaction's inserts, updates and deletes",
		ArgsUsage: "PATH...",
		Description: cmdline.Describe("Prints a psql script that puts rows back as they were before the transactions of --xid or --since. "+
			"It never connects to a server. The script does everything or nothing: if later work has changed one of the rows, it fails. "+
			"Its header, which is also written to standard error, says what it will do to each table.\n\n"+
			"If anything that the script needs is not known, no SQL is printed, the exit status is 3, and a message says what would help.",
			"walsift undo /backups/wal $PGDATA/pg_wal --xid 1062 --pgdata $PGDATA > undo.sql",
			"# all that was done to one table in the last ten minutes\nwalsift undo $PGDATA --pgdata $PGDATA --since 10m --table orders --output undo.sql"),
		Flags: slices.Concat(scriptFlags(""), rowsInputFlags()),
		Action: func(c *cli.Context) error {
			if !c.IsSet("xid") && !c.IsSet("since") {
				return cmdline.Errorf(`say what to undo, with --xid or --since; "walsift find" lists the likely transactions`)
			}
			return writeScript(c, rows.Options{}, false)
		},
	}
}

// scriptFlags declares the options of a script. Their help begins with a prefix.
func scriptFlags(prefix string) []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "partial", Usage: prefix + "print the script for the rows that are whole, even if others are not"},
		&cli.BoolFlag{Name: "skip-conflicts", Usage: prefix + "have the script skip rows that later work has changed, instead of failing"},
	}
}

// writeScript is undo or, forwards, rows --format sql.
func writeScript(c *cli.Context, o rows.Options, forwards bool) error {
	o.ForSQL = true
	q, err := openRows(c, o)
	if err != nil {
		return err
	}
	defer q.close()
	script := undo.New(q.reader, q.survey, undo.Options{
		Forwards: forwards, Partial: c.Bool("partial"), SkipConflicts: c.Bool("skip-conflicts"), Terminal: isTerminal(q.out),
	})
	defer script.Close()
	err = script.Read(c.Context)
	if q.isTrouble(err) {
		return err
	}
	q.progress.stop()
	damaged := err != nil || q.status != statusOK
	if databases := script.Databases(); len(databases) > 1 {
		return fmt.Errorf("a script is for one database, and the changes are in %s; choose with --xid or --table", strings.Join(databases, ", "))
	}
	if script.Empty() && !damaged && !forwards {
		return cmp.Or(q.finish(c, q.survey.WAL, nil), fmt.Errorf("there is nothing to undo: no selected change was committed in %s", q.coverage()))
	}

	gaps := script.Gaps()
	for _, text := range gaps {
		q.inv.say("warning", text)
	}
	if damaged {
		gaps = append(gaps, "some of the WAL could not be read")
	}
	gaps = append(gaps, script.Unknown.Messages()...)
	refused := len(gaps) > 0 && !c.Bool("partial")
	if refused {
		q.discard()
	} else if err := q.printScript(c, script, gaps); err != nil {
		return err
	}
	ending := q.conclude(c, &script.Unknown, err)
	if refused {
		q.inv.say("error", "no SQL was printed, because the script would not be whole")
	}
	if refused && script.HasSteps() {
		q.inv.say("hint", "--partial prints the script for the rows that are whole.")
	}
	if ending == nil && len(gaps) > 0 {
		return exitStatus(statusUnknown)
	}
	return ending
}

// printScript writes the script, and says on standard error what its header says.
func (q *rowsQuery) printScript(c *cli.Context, script *undo.Script, gaps []string) error {
	summary := script.Summary(localZone())
	if len(gaps) > 0 {
		summary = slices.Insert(summary, 0, "THIS SCRIPT IS PARTIAL.")
	}
	if len(q.tables) > 0 {
		summary = append(summary, "Changes to other tables than "+strings.Join(q.tables, ", ")+", such as those of cascades and triggers, are not selected.")
	}
	header := slices.Concat(summary, q.survey.Notes)
	for _, text := range gaps {
		header = append(header, "Not covered: "+text+".")
	}
	if err := script.Write(c.Context, q.out, slices.Concat(header, script.Advice())); err != nil {
		return err
	}
	for _, text := range slices.Concat(summary, script.Advice()) {
		note(c, "%s", text)
	}
	return nil
}

// undoCommandLine returns how to call undo on the input of the command that is running. The
// options that select or limit are left out, since old values may lie in earlier WAL.
func undoCommandLine(c *cli.Context) func(xlog.XID) string {
	operands, options := inputWords(c)
	return func(xid xlog.XID) string { return fmt.Sprintf("walsift undo%s --xid %d%s", operands, xid, options) }
}

// inputWords returns the operands of the command that is running, and its options that say
// where rows or undo find their input. Each word follows a space.
func inputWords(c *cli.Context) (operands, options string) {
	leftOut := []string{"xid", "table", "since", "until", "end", "output", "jobs", "read"}
	if c.NArg() > 0 { // otherwise it says which segment to open
		leftOut = append(leftOut, "start")
	}
	for _, operand := range c.Args().Slice() {
		if strings.HasPrefix(operand, "-") && operand != "-" {
			operand = "./" + operand
		}
		operands += " " + cmdline.ShellWord(operand)
	}
	flags := rowsInputFlags()
	for _, s := range invocationOf(c).settings {
		if slices.Contains(leftOut, s.Name) || !slices.ContainsFunc(flags, func(f cli.Flag) bool { return f.Names()[0] == s.Name }) {
			continue
		}
		if options += " --" + s.Name; s.HasValue {
			options += " " + cmdline.ShellWord(s.Value)
		}
	}
	return operands, options
}
