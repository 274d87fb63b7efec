package cmdline

import "github.com/urfave/cli/v2"

// WithNamesKept returns a copy of a command, for running it. urfave/cli asks each flag for
// its names once for every other flag, and runs a regular expression each time, which would
// take a tenth of a short run. The copy's flags have no actions, and none is required.
func WithNamesKept(command *cli.Command) *cli.Command {
	kept := *command
	kept.Flags = make([]cli.Flag, len(command.Flags))
	for i, flag := range command.Flags {
		if _, isList := flag.(*cli.StringSliceFlag); !isList { // only a bare one is told not to split at commas
			flag = &namedFlag{flag, flag.Names()}
		}
		kept.Flags[i] = flag
	}
	return &kept
}

type namedFlag struct {
	cli.Flag
	names []string
}

func (f *namedFlag) Names() []string { return f.names }
