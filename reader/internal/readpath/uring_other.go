//go:build !linux

package readpath

import (
	"io/fs"
	"runtime"
)

func openUring(path string, _ bool) (File, error) {
	return nil, &fs.PathError{Op: "open", Path: path, Err: unsupported("io_uring is part of Linux, and this is " + runtime.GOOS)}
}

func openUringDirect(path string, readahead bool) (File, error) { return openUring(path, readahead) }

// No file opens, so the queue never gets a read.
func newUringQueue(int) Queue { return threadQueue{} }

type ringState = struct{}
