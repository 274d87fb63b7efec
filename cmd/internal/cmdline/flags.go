package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/getopt"
	"github.com/walsift/walsift/cmd/internal/units"
)

// WordFlag is a string flag whose values are known, for the shells to complete.
type WordFlag struct {
	*cli.StringFlag
	Words []string
	// Closed refuses any other value before the command runs.
	Closed bool
	// Bare, if set, makes the value optional, and is what the flag alone means.
	Bare string
}

// ChoiceFlag declares a flag that takes one of a few words; the first is its default.
func ChoiceFlag(name, usage string, words ...string) cli.Flag {
	return &WordFlag{StringFlag: &cli.StringFlag{Name: name, Usage: usage, Value: words[0]}, Words: words, Closed: true}
}

// ListFlag declares a flag that takes some words with commas between them.
func ListFlag(name, usage, value string, words ...string) cli.Flag {
	return &WordFlag{StringFlag: &cli.StringFlag{Name: name, Usage: usage, Value: value}, Words: words}
}

// FormatFlag declares --format with "text", its default, and the others given.
func FormatFlag(others ...string) cli.Flag {
	words := append([]string{"text"}, others...)
	return ChoiceFlag("format", "write `FORMAT`: "+OrList(words), words...)
}

// OrList joins words as "a, b or c".
func OrList(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// Value parses a string flag, and words a failure as bad usage. A flag that
// is not given and has no default yields the zero value.
func Value[T any](c *cli.Context, name string, parse func(string) (T, error)) (value T, err error) {
	text := c.String(name)
	if text == "" && !c.IsSet(name) {
		return value, nil
	}
	if value, err = parse(text); err != nil {
		err = Errorf("--%s: %w", name, err)
	}
	return value, err
}

// List is Value for values with commas between them.
func List[T comparable](c *cli.Context, name string, parse func(string) (T, error)) ([]T, error) {
	return Value(c, name, func(text string) ([]T, error) { return units.ParseList(text, parse) })
}

// Options declares a command's flags, and any others, to the GNU-style parser.
func Options(command *cli.Command, extra ...getopt.Option) []getopt.Option {
	var options []getopt.Option
	for _, f := range command.Flags {
		options = append(options, getopt.Option{Name: f.Names()[0], Short: shortNames(f), Value: arityOf(f)})
	}
	options = append(options, extra...)
	for i, o := range options {
		options[i].Abbreviable = pgWaldumpRank(o.Name) >= 0
	}
	slices.SortStableFunc(options, func(a, b getopt.Option) int { return cmp.Compare(pgWaldumpRank(a.Name), pgWaldumpRank(b.Name)) })
	return options
}

// pgWaldumpRank returns -1 unless pg_waldump has the option, and else its place
// in that program's message about an ambiguous prefix.
func pgWaldumpRank(name string) int {
	return slices.Index([]string{
		"bkp-details", "block", "end", "follow", "fork", "fullpage", "help", "limit", "path", "quiet",
		"relation", "rmgr", "start", "timeline", "xid", "version", "stats", "save-fullpage",
	}, name)
}

// shortNames returns the letters that are a flag's aliases.
func shortNames(f cli.Flag) string { return strings.Join(f.Names()[1:], "") }

func arityOf(f cli.Flag) getopt.Arity {
	if w, ok := f.(*WordFlag); ok && w.Bare != "" {
		return getopt.Optional
	}
	if d, ok := f.(cli.DocGenerationFlag); ok && !d.TakesValue() {
		return getopt.None
	}
	return getopt.Required
}

// CanonicalFlags checks each value, and spells each setting as --name=value.
func CanonicalFlags(command *cli.Command, settings []getopt.Setting) ([]string, error) {
	var args []string
	for _, s := range settings {
		i := slices.IndexFunc(command.Flags, func(f cli.Flag) bool { return f.Names()[0] == s.Name })
		value, err := canonicalValue(command.Flags[i], s)
		if err != nil {
			return nil, err
		}
		args = append(args, "--"+s.Name+"="+value)
	}
	return args, nil
}

func canonicalValue(f cli.Flag, s getopt.Setting) (string, error) {
	notA := func(what string) error { return Errorf("--%s: %q is not %s", s.Name, s.Value, what) }
	switch f := f.(type) {
	case *cli.BoolFlag:
		return "true", nil
	case *WordFlag:
		if !s.HasValue {
			return f.Bare, nil
		}
		if f.Closed && !slices.Contains(f.Words, s.Value) {
			return "", notA(OrList(f.Words))
		}
	case *cli.IntFlag, *cli.Int64Flag: // package flag would take 010 for octal
		n, err := strconv.ParseInt(s.Value, 10, 64)
		if err != nil {
			return "", notA("a whole number")
		}
		return fmt.Sprint(n), nil
	case *cli.UintFlag, *cli.Uint64Flag:
		n, err := strconv.ParseUint(s.Value, 10, 64)
		if err != nil {
			return "", notA("a whole number of 0 or more")
		}
		return fmt.Sprint(n), nil
	case *cli.Float64Flag:
		if _, err := strconv.ParseFloat(s.Value, 64); err != nil || strings.ContainsAny(s.Value, "nN") { // NaN, Inf
			return "", notA("a number")
		}
	}
	return s.Value, nil
}

// AboveZero makes a parser refuse zero, which a library would take for its default.
func AboveZero[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) {
		v, err := parse(s)
		if err == nil && v == 0 {
			err = errors.New("it must be above 0")
		}
		return v, err
	}
}
