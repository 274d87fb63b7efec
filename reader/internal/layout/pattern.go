package layout

import (
	"regexp"
	"sync"
)

// pattern compiles a regular expression when it is first used, and not as the program starts.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}
