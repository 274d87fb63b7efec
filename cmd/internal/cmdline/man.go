package cmdline

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

// ManCommand returns the command that prints the manual page.
func (a About) ManCommand() *cli.Command {
	return &cli.Command{
		Name:  "man",
		Usage: "print the manual page",
		Description: Describe("Writes walsift(1), with every command and option, in the format that man reads.",
			"walsift man | man -l -",
			"walsift man > ~/.local/share/man/man1/walsift.1"),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return Errorf("unexpected argument %q", c.Args().First())
			}
			_, err := io.WriteString(c.App.Writer, a.manPage(c.App))
			return err
		},
	}
}

func (a About) manPage(app *cli.App) string {
	var m manual
	// No date, so that a build is reproducible; no hyphenation, which breaks options.
	fmt.Fprintf(&m, ".TH WALSIFT 1 \"\" \"walsift %s\" \"User Commands\"\n.nh\n.ad l\n", roff(a.Version))
	fmt.Fprintf(&m, ".SH NAME\nwalsift \\- %s\n", roff(app.Usage))
	m.WriteString(".SH SYNOPSIS\n.B walsift\n.I COMMAND\n[\\fIOPTION\\fR]... [\\fIPATH\\fR]...\n.SH DESCRIPTION\n")
	m.WriteString(roff("walsift reads the write-ahead log (WAL) of "+a.Majors+" from files, and needs no server. "+
		"The version and the segment size come from the WAL itself.") + "\n")
	m.paragraph("Given one segment file, walsift reads that file. Given two, it reads the range between them, and given more, it reads those files in order. " +
		"Given a directory or a tar, it reads all the WAL in it, from the oldest segment to the end of the newest timeline.")
	m.paragraph("Options may stand before or after operands, as -n5, --limit 5 or --limit=5. " +
		"Sizes take the units kB, MB and GB; durations take us, ms, s, min and h. " +
		"Data goes to standard output, and notes, errors and progress to standard error.")
	m.paragraph("Started through a link named pg_waldump, walsift runs dump, with that program's error messages and exit status.")

	m.WriteString(".SH COMMANDS\n")
	for _, command := range app.Commands {
		m.item(command.Name, command.Usage)
	}
	for _, command := range app.Commands {
		m.command(command)
	}

	m.WriteString(".SH EXIT STATUS\n")
	for status, meaning := range a.Statuses {
		m.item(fmt.Sprint(status), meaning)
	}
	m.WriteString(".SH ENVIRONMENT\n")
	m.item("NO_COLOR", "If not empty, turns colour off.")
	m.item("PGDATA", "Its pg_wal is the last place in which a segment is looked for, as in pg_waldump.")
	m.item("AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_PROFILE, AWS_REGION, AWS_ENDPOINT_URL", "How a path such as s3://BUCKET/PREFIX is reached.")
	m.item("PGBACKREST_REPO1_CIPHER_PASS, WALG_LIBSODIUM_KEY, WALG_PGP_KEY_PATH, WALG_PGP_KEY_PASSPHRASE", "What opens encrypted WAL, as for the tool that wrote it.")
	m.item("POSIXLY_CORRECT", "If set, the first operand ends the options.")
	m.item("TMPDIR", "Where input is unpacked if it cannot be read in place.")
	m.item("TZ", "The zone in which times are shown, and read if they name none.")
	m.WriteString(".SH SEE ALSO\n.BR pg_waldump (1)\n")
	return m.String()
}

// manual builds a page with the man(7) macros.
type manual struct{ strings.Builder }

func (m *manual) command(command *cli.Command) {
	fmt.Fprintf(m, ".SH WALSIFT %s\n\\fB%s\\fR\n", strings.ToUpper(command.Name), roff(synopsis(command)))
	paragraphs, examples := descriptionOf(command)
	for _, p := range paragraphs {
		if strings.HasPrefix(p, " ") {
			m.verbatim(strings.Split(p, "\n"))
		} else {
			m.paragraph(p)
		}
	}
	for _, o := range optionDocs(command) {
		if o.name != "help" {
			m.item(strings.TrimSpace(o.spelling()), o.usage)
		}
	}
	if len(examples) > 0 {
		m.WriteString(".SS Examples\n")
		m.verbatim(examples)
	}
}

func (m *manual) paragraph(text string) {
	fmt.Fprintf(m, ".PP\n%s\n", roff(strings.Join(strings.Fields(text), " ")))
}

func (m *manual) item(term, text string) {
	fmt.Fprintf(m, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(strings.Join(strings.Fields(text), " ")))
}

func (m *manual) verbatim(lines []string) {
	m.WriteString(".PP\n.nf\n")
	for _, line := range lines {
		m.WriteString(roff(line) + "\n")
	}
	m.WriteString(".fi\n")
}

// roff escapes one line, so that what is shown can be pasted into a shell.
func roff(line string) string {
	var b strings.Builder
	for i, r := range line {
		switch special := strings.IndexRune("\\-'`^~\"", r); {
		case special >= 0:
			b.WriteString([]string{`\e`, `\-`, `\(aq`, `\(ga`, `\(ha`, `\(ti`, `\(dq`}[special])
		case r > '~':
			fmt.Fprintf(&b, `\[u%04X]`, r)
		case r == '.' && i == 0:
			b.WriteString(`\&.`)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
