package rusage

import "golang.org/x/sys/unix"

// InMemory reports whether path is known to lie on a file system that has no
// device behind it, such as tmpfs.
func InMemory(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && (uint32(fs.Type) == unix.TMPFS_MAGIC || uint32(fs.Type) == unix.RAMFS_MAGIC)
}
