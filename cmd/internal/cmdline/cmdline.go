// Package cmdline is what walsift's command line needs beyond urfave/cli: kinds of
// flags, the bridge to GNU-style parsing, and suggestions for a mistyped name. It also
// writes the help, the manual page and the shells' completions, all from the same
// declarations of the commands.
package cmdline

import "github.com/urfave/cli/v2"

// About is what the help and the manual page say of the program as a whole.
type About struct {
	Version  string
	Majors   string   // such as "PostgreSQL 13 to 19"
	Statuses []string // the meaning of each exit status
}

func commandNames(app *cli.App) []string {
	var names []string
	for _, command := range app.Commands {
		names = append(names, command.Name)
	}
	return names
}
