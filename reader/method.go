package reader

import (
	"fmt"
	"strings"

	"github.com/walsift/walsift/reader/internal/readpath"
)

// Method is a way to read a file. If the system or the file system lacks the
// method, opening a file fails with an error that matches [errors.ErrUnsupported].
type Method uint8

// The read methods.
const (
	Pread  = Method(readpath.Pread)  // one pread call for each block
	Seek   = Method(readpath.Seek)   // lseek, then read
	Mmap   = Method(readpath.Mmap)   // a copy out of a mapping of the file
	Direct = Method(readpath.Direct) // pread that bypasses the page cache: O_DIRECT, or F_NOCACHE on macOS

	Uring       = Method(readpath.Uring)       // Linux's io_uring, which takes reads in batches if Options.Depth allows
	UringDirect = Method(readpath.UringDirect) // io_uring with O_DIRECT
)

// Methods returns every read method, whether or not this system has it.
func Methods() []Method {
	all := make([]Method, readpath.MethodCount)
	for i := range all {
		all[i] = Method(i)
	}
	return all
}

// IsDirect reports whether the method bypasses the page cache.
func (m Method) IsDirect() bool { return readpath.Method(m).IsDirect() }

// ParseMethod reads the name of one of the [Methods], such as "pread" or "uring-direct".
func ParseMethod(name string) (Method, error) {
	m, ok := readpath.MethodNamed(name)
	if !ok {
		var names []string
		for _, m := range Methods() {
			names = append(names, m.String())
		}
		last := len(names) - 1
		return 0, fmt.Errorf("%q is not a read method: use %s or %s", name, strings.Join(names[:last], ", "), names[last])
	}
	return Method(m), nil
}

// String returns the name that [ParseMethod] reads.
func (m Method) String() string { return readpath.Method(m).String() }

// MarshalText makes a Method a string in JSON.
func (m Method) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads what [ParseMethod] reads.
func (m *Method) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMethod(string(text))
	return err
}
