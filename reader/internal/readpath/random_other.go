//go:build !linux

package readpath

import (
	"io/fs"
	"runtime"
)

const errReadaheadStays = unsupported("read-ahead cannot be turned off on " + runtime.GOOS)

func (f *file) disableReadahead() error {
	return &fs.PathError{Op: "open", Path: f.f.Name(), Err: errReadaheadStays}
}

func mapWithoutReadahead(*file) (mapping, error) { return nil, errReadaheadStays }
