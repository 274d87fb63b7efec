//go:build !linux

package plaincopy

// allowsDirect is true where direct I/O does not depend on the file system.
func allowsDirect(string) bool { return true }
