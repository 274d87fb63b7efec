package readpath

import (
	"fmt"
	"slices"
)

// Method is a way to read a file. The values are those of reader.Method.
type Method uint8

// The read methods.
const (
	Pread Method = iota
	Seek
	Mmap
	Direct
	Uring
	UringDirect
)

// NoReadahead may be added to a Method, to turn off the kernel's read-ahead for the file.
const NoReadahead Method = 1 << 7

// methodSpec is a row of the one table of read methods.
type methodSpec struct {
	name   string
	direct bool // it bypasses the page cache
	open   func(path string, readahead bool) (File, error)
	queue  func(depth int) Queue
}

var methodTable = [...]methodSpec{
	Pread:       {"pread", false, openPread, newThreadQueue},
	Seek:        {"seek", false, openSeek, newThreadQueue},
	Mmap:        {"mmap", false, openMapped, newThreadQueue},
	Direct:      {"direct", true, openDirect, newThreadQueue},
	Uring:       {"uring", false, openUring, newUringQueue},
	UringDirect: {"uring-direct", true, openUringDirect, newUringQueue},
}

// MethodCount is how many methods there are. Their values are those below it.
const MethodCount = len(methodTable)

// spec returns the method's row, which is empty if there is no such method.
func (m Method) spec() methodSpec {
	if m &^= NoReadahead; int(m) < MethodCount {
		return methodTable[m]
	}
	return methodSpec{}
}

// MethodNamed returns the method whose String is name, if there is one.
func MethodNamed(name string) (Method, bool) {
	i := slices.IndexFunc(methodTable[:], func(s methodSpec) bool { return s.name == name })
	return Method(max(i, 0)), i >= 0
}

// IsDirect reports whether the method bypasses the page cache.
func (m Method) IsDirect() bool { return m.spec().direct }

func (m Method) String() string {
	switch name := m.spec().name; {
	case name == "":
		return fmt.Sprintf("Method(%d)", uint8(m))
	case m&NoReadahead != 0:
		return name + " without read-ahead"
	default:
		return name
	}
}
