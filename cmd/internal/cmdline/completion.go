package cmdline

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/getopt"
)

var shells = []string{"bash", "zsh", "fish"}

// CompletionCommand returns the command that prints a completion script.
func CompletionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a completion script for bash, zsh or fish",
		ArgsUsage: strings.Join(shells, "|"),
		Description: Describe("The script completes commands, options and their values.",
			"source <(walsift completion bash)",
			"walsift completion zsh > ~/.zfunc/_walsift",
			"walsift completion fish > ~/.config/fish/completions/walsift.fish"),
		Action: func(c *cli.Context) error {
			write, ok := map[string]func(*strings.Builder, *cli.App){
				"bash": completeBash, "zsh": completeZsh, "fish": completeFish,
			}[c.Args().First()]
			if !ok || c.NArg() != 1 {
				return Errorf("name one shell: %s", OrList(shells))
			}
			var script strings.Builder
			write(&script, c.App)
			_, err := io.WriteString(c.App.Writer, script.String())
			return err
		},
	}
}

// candidates are what a value or an operand may be: some words, or a path.
type candidates struct {
	words       []string
	files, dirs bool
}

func valueCandidates(o optionDoc) candidates {
	if len(o.words) > 0 {
		return candidates{words: o.words}
	}
	return candidates{files: o.placeholder == "FILE" || o.placeholder == "PATH", dirs: o.placeholder == "DIR"}
}

func operandCandidates(app *cli.App, command *cli.Command) candidates {
	switch command.Name {
	case "help":
		return candidates{words: commandNames(app)}
	case "completion":
		return candidates{words: shells}
	}
	return candidates{files: command.ArgsUsage != ""}
}

const bashHead = `# bash completion for walsift

_walsift_paths() {
	local IFS=$'\n'
	compopt -o filenames 2>/dev/null
	COMPREPLY=($(compgen "$1" -- "$cur"))
}

# Offers words for the last item of a list such as pread,mmap.
_walsift_words() {
	local last=${cur##*,}
	COMPREPLY=($(compgen -P "${cur%"$last"}" -W "$1" -- "$last"))
}

_walsift() {
	local cur=$2 option=$3
	# bash makes three words of --name=value.
	if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
		option=$option= cur=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD-2]}=
	elif [[ $cur == -* ]]; then
		option=-
	fi
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_walsift_words 'COMMANDS --help --version'
		return
	fi
	case ${COMP_WORDS[1]} in
`

func completeBash(b *strings.Builder, app *cli.App) {
	b.WriteString(strings.Replace(bashHead, "COMMANDS", strings.Join(commandNames(app), " "), 1))
	for _, command := range app.Commands {
		fmt.Fprintf(b, "\t%s)\n\t\tcase $option in\n", command.Name)
		var names []string
		for _, o := range optionDocs(command) {
			names = append(names, "--"+o.name)
			if o.arity == getopt.None {
				continue
			}
			patterns := "--" + o.name + "="
			if o.arity == getopt.Required {
				patterns += " | --" + o.name
				if o.short != "" {
					patterns += " | -" + o.short
				}
			}
			fmt.Fprintf(b, "\t\t%s) %s;;\n", patterns, valueCandidates(o).bash())
		}
		fmt.Fprintf(b, "\t\t-) %s;;\n", candidates{words: names}.bash())
		fmt.Fprintf(b, "\t\t*) %s;;\n\t\tesac\n\t\t;;\n", operandCandidates(app, command).bash())
	}
	b.WriteString("\tesac\n}\n\ncomplete -F _walsift walsift\n")
}

func (c candidates) bash() string {
	switch {
	case c.files:
		return "_walsift_paths -f "
	case c.dirs:
		return "_walsift_paths -d "
	case c.words != nil:
		return "_walsift_words " + shellQuote(strings.Join(c.words, " ")) + " "
	}
	return ""
}

func completeZsh(b *strings.Builder, app *cli.App) {
	b.WriteString("#compdef walsift\n\n_walsift() {\n\tif ((CURRENT == 2)); then\n\t\tlocal -a subcommands=(\n")
	for _, command := range app.Commands {
		fmt.Fprintf(b, "\t\t\t%s\n", shellQuote(command.Name+":"+command.Usage))
	}
	b.WriteString("\t\t)\n\t\t_describe command subcommands || compadd -- --help --version\n\t\treturn\n\tfi\n")
	b.WriteString("\tshift words\n\t((CURRENT--))\n\tcase $words[1] in\n")
	brackets := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)
	for _, command := range app.Commands {
		fmt.Fprintf(b, "\t%s)\n\t\t_arguments -s -S", command.Name)
		for _, o := range optionDocs(command) {
			about := "[" + brackets.Replace(o.usage) + "]"
			value := ":" + strings.ReplaceAll(o.placeholder, ":", `\:`) + ":" + valueCandidates(o).zsh()
			short, long := about, about
			switch o.arity {
			case getopt.Required:
				short, long = "+"+about+value, "="+about+value
			case getopt.Optional:
				long = "=-" + about + ":" + value
			default:
			}
			if o.short != "" {
				fmt.Fprintf(b, " \\\n\t\t\t%s", shellQuote("*-"+o.short+short))
			}
			fmt.Fprintf(b, " \\\n\t\t\t%s", shellQuote("*--"+o.name+long))
		}
		if command.ArgsUsage != "" {
			fmt.Fprintf(b, " \\\n\t\t\t%s", shellQuote("*:operand:"+operandCandidates(app, command).zsh()))
		}
		b.WriteString("\n\t\t;;\n")
	}
	// The file may be autoloaded from fpath, or sourced.
	b.WriteString("\tesac\n}\n\nif [[ $funcstack[1] == _walsift ]]; then\n\t_walsift \"$@\"\nelse\n\tcompdef _walsift walsift\nfi\n")
}

func (c candidates) zsh() string {
	switch {
	case c.files:
		return "_files"
	case c.dirs:
		return "_files -/"
	case c.words != nil:
		return `{compset -P "*,"; compadd -- ` + strings.Join(c.words, " ") + "}"
	}
	return " "
}

const fishHead = `# fish completion for walsift

function __walsift_runs
	set -l words (commandline -opc)
	test "$words[2]" = "$argv[1]"
end

# Offers words for the last item of a list such as pread,mmap.
function __walsift_words
	set -l items (commandline -ct | string replace -r -- '^--[^=]*=|^-.' '' | string replace -r -- '[^,]*$' '')
	printf '%s\n' "$items"$argv
end

complete -c walsift -f
complete -c walsift -n __walsift_runs -s h -l help -d 'show help'
complete -c walsift -n __walsift_runs -s V -l version -d 'show the version'
`

func completeFish(b *strings.Builder, app *cli.App) {
	b.WriteString(fishHead)
	for _, command := range app.Commands {
		fmt.Fprintf(b, "\ncomplete -c walsift -n __walsift_runs -a %s -d %s\n", command.Name, fishQuote(command.Usage))
		prefix := "complete -c walsift -n '__walsift_runs " + command.Name + "'"
		if operands := operandCandidates(app, command).fish(); operands != " -f" {
			b.WriteString(prefix + operands + "\n")
		}
		for _, o := range optionDocs(command) {
			b.WriteString(prefix + " -l " + o.name)
			if o.short != "" {
				b.WriteString(" -s " + o.short)
			}
			if o.arity == getopt.Required {
				b.WriteString(" -r")
			}
			if o.arity != getopt.None {
				b.WriteString(valueCandidates(o).fish())
			}
			b.WriteString(" -d " + fishQuote(o.usage) + "\n")
		}
	}
}

func (c candidates) fish() string {
	switch {
	case c.files:
		return " -F"
	case c.dirs:
		return " -f -a '(__fish_complete_directories)'"
	case c.words != nil:
		return " -f -a " + fishQuote("(__walsift_words "+strings.Join(c.words, " ")+")")
	}
	return " -f"
}

// ShellWord returns text as one word of a POSIX shell, in quotes if it needs them.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return shellQuote(text)
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func fishQuote(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'"
}
