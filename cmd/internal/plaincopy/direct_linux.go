package plaincopy

import (
	"os"
	"path/filepath"
	"syscall"
)

// allowsDirect reports whether a file in dir can be opened with O_DIRECT.
func allowsDirect(dir string) bool {
	path := filepath.Join(dir, "probe")
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_DIRECT, 0o600)
	return err == nil && f.Close() == nil && os.Remove(path) == nil
}
