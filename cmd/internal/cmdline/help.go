package cmdline

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/getopt"
)

const helpWidth = 80

// HelpCommand returns the command that prints the help.
func (a About) HelpCommand() *cli.Command {
	return &cli.Command{
		Name:        "help",
		Usage:       "list the commands, or describe one",
		ArgsUsage:   "[COMMAND]",
		Description: Describe("This is the same as --help.", "walsift help dump"),
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return a.WriteAppHelp(c.App.Writer, c.App)
			}
			command := c.App.Command(c.Args().First())
			if command == nil {
				return UnknownCommand(c.App, c.Args().First())
			}
			return WriteCommandHelp(c.App.Writer, command)
		},
	}
}

const examplesHeading = "\n\nExamples:\n"

// Describe makes a command's Description. Blank lines separate the paragraphs of
// text, which are wrapped unless indented. An example is a command line, perhaps
// after a "# comment\n".
func Describe(text string, examples ...string) string {
	return text + examplesHeading + strings.Join(examples, "\n")
}

// descriptionOf takes apart what Describe made.
func descriptionOf(command *cli.Command) (paragraphs, examples []string) {
	text, rest, _ := strings.Cut("\n\n"+command.Description, examplesHeading)
	for p := range strings.SplitSeq(text, "\n\n") {
		if p = strings.Trim(p, "\n"); p != "" {
			paragraphs = append(paragraphs, p)
		}
	}
	for line := range strings.Lines(rest) {
		examples = append(examples, strings.TrimSpace(line))
	}
	return paragraphs, examples
}

// WriteAppHelp lists the commands.
func (a About) WriteAppHelp(w io.Writer, app *cli.App) error {
	var b strings.Builder
	fmt.Fprintf(&b, "walsift: %s\n\nUsage:\n  walsift COMMAND [OPTION]... [PATH]...\n\nCommands:\n", app.Usage)
	for _, command := range app.Commands {
		wrap(&b, "  "+command.Name, 14, command.Usage)
	}
	b.WriteString(`
Options:
  -h, --help     show this help or, after a command, its options and examples
  -V, --version  show the version, and the PostgreSQL majors supported

Examples:
  walsift dump -n 20 $PGDATA/pg_wal
  walsift verify /backups/wal
  walsift find --kind drop /backups/wal

Exit status:
`)
	for status, meaning := range a.Statuses {
		wrap(&b, fmt.Sprint("  ", status), 5, meaning)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteCommandHelp describes a command and its options.
func WriteCommandHelp(w io.Writer, command *cli.Command) error {
	var b strings.Builder
	wrap(&b, "", 0, "walsift "+command.Name+": "+command.Usage)
	fmt.Fprintf(&b, "\nUsage:\n  %s\n", synopsis(command))
	paragraphs, examples := descriptionOf(command)
	for _, p := range paragraphs {
		b.WriteByte('\n')
		if strings.HasPrefix(p, " ") {
			b.WriteString(p + "\n")
		} else {
			wrap(&b, "", 0, p)
		}
	}
	b.WriteString("\nOptions:\n")
	for _, o := range optionDocs(command) {
		wrap(&b, "  "+o.spelling(), 28, o.usage)
	}
	if len(examples) > 0 {
		b.WriteString(examplesHeading[1:] + "  " + strings.Join(examples, "\n  ") + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func synopsis(command *cli.Command) string {
	s := "walsift " + command.Name
	if len(command.Flags) > 0 {
		s += " [OPTION]..."
	}
	return strings.TrimSpace(s + " " + command.ArgsUsage)
}

// wrap writes a term, then text in a column that starts at indent.
func wrap(b *strings.Builder, term string, indent int, text string) {
	b.WriteString(term)
	column := len(term)
	if term != "" && column+2 > indent {
		b.WriteByte('\n')
		column = 0
	}
	words := strings.Fields(text)
	if i := slices.Index(words, "(default:"); i >= 0 && i+1 < len(words) { // stays with its value
		words = slices.Replace(words, i, i+2, words[i]+" "+words[i+1])
	}
	for _, word := range words {
		width := utf8.RuneCountInString(word)
		if column > indent && column+1+width >= helpWidth {
			b.WriteByte('\n')
			column = 0
		}
		gap := max(indent-column, min(column, 1))
		b.WriteString(strings.Repeat(" ", gap) + word)
		column += gap + width
	}
	b.WriteByte('\n')
}

// optionDoc is a flag as help, the manual and the completions present it.
type optionDoc struct {
	name, short string
	arity       getopt.Arity
	placeholder string // the `quoted` word of the flag's Usage
	usage       string // with the default
	words       []string
}

// spelling returns "-n, --limit N", with spaces for a missing short name.
func (o optionDoc) spelling() string {
	s := "    --" + o.name
	if o.short != "" {
		s = "-" + o.short + ", --" + o.name
	}
	switch o.arity {
	case getopt.Required:
		return s + " " + o.placeholder
	case getopt.Optional:
		return s + "[=" + o.placeholder + "]"
	default:
		return s
	}
}

func optionDocs(command *cli.Command) []optionDoc {
	var docs []optionDoc
	for _, f := range command.VisibleFlags() {
		o := optionDoc{name: f.Names()[0], short: shortNames(f), arity: arityOf(f), placeholder: "VALUE"}
		if w, ok := f.(*WordFlag); ok {
			o.words = w.Words
		}
		if d, ok := f.(cli.DocGenerationFlag); ok {
			if parts := strings.Split(d.GetUsage(), "`"); len(parts) > 2 {
				o.placeholder = parts[1]
			}
			o.usage = strings.ReplaceAll(d.GetUsage(), "`", "")
			value := strings.Trim(cmp.Or(d.GetDefaultText(), d.GetValue()), `"`)
			if o.arity != getopt.None && value != "" && value != "0" {
				o.usage += " (default: " + value + ")"
			}
		}
		docs = append(docs, o)
	}
	return append(docs, optionDoc{name: "help", short: "h", usage: "show this help"})
}
