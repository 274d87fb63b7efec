package cmdline

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/getopt"
)

// UnknownCommand returns the error for a name that is no command.
func UnknownCommand(app *cli.App, name string) error {
	if strings.HasPrefix(name, "-") {
		return Errorf("a command must come before %q, as in: walsift dump %s", name, name)
	}
	suggestion := closest(name, commandNames(app))
	if _, err := os.Stat(name); err == nil && suggestion == "" {
		suggestion = "walsift dump " + name
	}
	return &UsageError{Err: fmt.Errorf("unknown command %q", name), Suggestion: suggestion}
}

// SuggestOption returns the option that was probably meant, or nothing.
func SuggestOption(options []getopt.Option, args []string, fault *getopt.Error) string {
	var names []string
	for _, o := range options {
		names = append(names, o.Name)
	}
	meant := ""
	if fault.Kind == getopt.Unknown {
		typed, _, _ := strings.Cut(fault.Option[2:], "=")
		meant = closest(typed, names)
	}
	if fault.Kind == getopt.UnknownShort { // perhaps a long option with one dash
		for _, arg := range args {
			typed, _, _ := strings.Cut(arg, "=")
			if strings.HasPrefix(typed, "-") && strings.Contains(typed, fault.Option) && slices.Contains(names, typed[1:]) {
				meant = typed[1:]
			}
		}
	}
	if meant == "" {
		return ""
	}
	return "--" + meant
}

// closest returns the name that typed is a misspelling or a part of, or nothing.
func closest(typed string, names []string) string {
	typed = strings.ToLower(typed)
	best, least := "", min(len(typed)/3, 2)+1
	for _, name := range names {
		if d := editDistance(typed, name); d < least {
			best, least = name, d
		}
	}
	for _, name := range names {
		overlaps := strings.Contains(name, typed) || strings.HasPrefix(typed, name)
		if best == "" && len(typed) > 1 && overlaps {
			best = name
		}
	}
	return best
}

// editDistance counts the letters added, dropped, changed or swapped.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case min(i, j) > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]: // two letters are swapped
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
