//go:build !linux && !darwin

package readpath

import (
	"io/fs"
	"runtime"
)

func openDirect(path string, _ bool) (File, error) {
	return nil, &fs.PathError{Op: "open", Path: path, Err: unsupported("direct I/O is not supported on " + runtime.GOOS)}
}
