package layout

import (
	"path"
	"path/filepath"
	"strings"
)

// A path is either the operating system's or a URL such as s3://bucket/wal. Package
// filepath would take the URL's two slashes for one, so the functions here stand in for it.

// CutRoot divides a URL into its root, such as s3://bucket, and the rest. For any other
// path the root is "".
func CutRoot(name string) (root, rest string) {
	scheme := len(name) - len(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz0123456789"))
	if scheme < 2 || !strings.HasPrefix(name[scheme:], "://") { // one letter is a drive
		return "", name
	}
	host, _, _ := strings.Cut(name[scheme+len("://"):], "/")
	end := scheme + len("://") + len(host)
	return name[:end], name[end:]
}

// Clean is [filepath.Clean] for a path or a URL.
func Clean(name string) string {
	if root, rest := CutRoot(name); root != "" {
		return root + strings.TrimSuffix(path.Clean("/"+rest), "/")
	}
	return filepath.Clean(name)
}

// Dir is [filepath.Dir] for a path or a URL. A URL's root is its own directory.
func Dir(name string) string {
	if root, rest := CutRoot(name); root != "" {
		return root + strings.TrimSuffix(path.Dir("/"+rest), "/")
	}
	return filepath.Dir(name)
}

// Join is [filepath.Join] for a path or a URL.
func Join(dir, name string) string {
	if root, _ := CutRoot(dir); root != "" {
		return Clean(dir + "/" + name)
	}
	return filepath.Join(dir, name)
}
