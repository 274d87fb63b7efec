//go:build !linux

package rusage

// InMemory reports whether path is known to lie on a file system that has no
// device behind it. Only Linux tells.
func InMemory(string) bool { return false }
