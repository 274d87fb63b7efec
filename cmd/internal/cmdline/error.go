package cmdline

import "fmt"

// UsageError is a fault in the command line. It is reported with a pointer to --help.
type UsageError struct {
	Err        error
	Suggestion string // what was probably meant, if anything
}

// Errorf returns a [*UsageError].
func Errorf(format string, args ...any) error {
	return &UsageError{Err: fmt.Errorf(format, args...)}
}

func (e *UsageError) Unwrap() error { return e.Err }
func (e *UsageError) Error() string { return e.Err.Error() }
