package readpath

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// openDirect uses F_NOCACHE, which takes requests of any alignment. Unlike
// O_DIRECT it still serves pages that are cached already.
func openDirect(path string, _ bool) (File, error) {
	f, err := openRegular(path, 0)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(f.f.Fd(), unix.F_NOCACHE, 1); err != nil {
		_ = f.Close()
		refused := unsupported("the file system refuses direct I/O (F_NOCACHE): " + err.Error())
		return nil, &fs.PathError{Op: "open", Path: path, Err: refused}
	}
	return f, nil
}
